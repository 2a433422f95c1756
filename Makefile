# Each target sets up all that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

# The tests that need no model, browser or cluster, and little time.
QUICK := $(addprefix tests/,audio io/tables pipeline builders/test_clips.py builders/test_recipe.py \
	engine/test_cache.py sources/layouts \
	release/test_format.py release/test_kept.py sources/test_ingest.py sources/test_recordings.py \
	stages/clean/test_filter.py stages/select/test_selection.py stages/select/test_split.py)

.PHONY: check demo test lint schemas guides

demo: .venv/demo.stamp
	$(BIN)/seamline build builders/demo.yaml -o shards/demo
	$(BIN)/seamline verify shards/demo
	@echo "Open shards/demo/report/index.html to listen. The dataset card is shards/demo/README.md."

check: lint
	$(BIN)/pytest -q -n 2 --dist loadfile $(QUICK)

test: .venv/dev.stamp
	scripts/tools/install_test_programs.sh
	$(BIN)/python -m compileall -q src  # or, where Python writes no bytecode, every process compiles it again
	$(BIN)/pytest -n 3 --dist loadfile  # on two cores: the browser and server tests mostly wait

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/dev.stamp
	$(BIN)/python -m scripts.tools.write_schemas

guides: .venv/dev.stamp
	$(BIN)/python tests/guides.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[piper,models]"
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@
