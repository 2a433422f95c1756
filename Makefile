# Each target sets up all that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint schemas guides

demo: .venv/demo.stamp
	$(BIN)/seamline build builders/demo.yaml -o shards/demo
	$(BIN)/seamline verify shards/demo
	@echo "Open shards/demo/report/index.html to listen. The dataset card is shards/demo/README.md."

test: .venv/dev.stamp
	scripts/tools/install_test_programs.sh
	$(BIN)/python -m compileall -q src  # or, where Python writes no bytecode, every process compiles it again
	$(BIN)/pytest -n 2 --dist loadfile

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
