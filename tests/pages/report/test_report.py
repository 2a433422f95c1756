import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import planted
from seamline.engine.runner import Engine
from seamline.pages.report import Report, listing, playable, rows, summaries
from seamline.pipeline.samples import SELECTED

BUILD = """
import sys
from pathlib import Path
import numpy as np
import planted
from seamline.io.canonical import fingerprint
from seamline.engine.runner import Engine

with Engine(Path(sys.argv[1]), workers=int(sys.argv[2])) as engine:
    samples = planted.joins(engine.store, 90, tasks=3)
    samples = planted.embed(samples, engine.store, np.random.default_rng(0).normal(size=(90, 9, 128)))
    samples = planted.rate(samples, samples.numbers("spk_sim"))
    samples = planted.rate(samples, samples.numbers("level_db"), by="model")
    samples = planted.report(samples, engine)
made = samples.record.contents.files, samples.record.card.sections
print(fingerprint(*made), bool({"sklearn", "scipy"} & sys.modules.keys()))
"""


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path / "cache", workers=1)


def test_the_bytes_ignore_workers_and_threads_and_a_rerun_imports_little(tmp_path):
    def build(cache, workers, **variables):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
        command = [sys.executable, "-c", BUILD, tmp_path / cache, workers]
        return subprocess.run(
            command, env=environment, check=True, capture_output=True, text=True
        ).stdout.split()

    digest, imported = build("one", "1", OPENBLAS_NUM_THREADS="2", PYTHONHASHSEED="1")
    assert imported == "True"
    assert build("two", "2", PYTHONHASHSEED="2")[0] == digest
    assert build("one", "1") == [digest, "False"]


def test_the_card_shows_plots_that_exist_and_keep_an_arms_name_as_text(engine):
    samples = planted.joins(engine.store, 90, tasks=3)
    samples = planted.rate(samples, samples.numbers("spk_sim"))
    arms = ["<script>alert(1)</script>", "$x^{$", "_怒り\x07"]
    samples = planted.fill(samples, "arm", arms * 30)
    samples = planted.report(samples, engine)
    images = re.findall(r"!\[.*?]\((.*?)\)", "\n".join(map("".join, samples.record.card.sections.values())))
    assert images == ["report/plots/models.svg", "report/plots/distribution.svg"]
    models, scores = (
        set(ElementTree.fromstring(engine.store.get(samples.record.contents.files[image])).itertext())
        for image in images
    )
    assert {"Human score: Spearman's ρ", "Sensors", "Best single feature", "Shortcuts"} <= models
    assert {"Score distribution, by arm", *arms[:2], "_怒り\\x07"} <= scores


@pytest.mark.parametrize(
    ("scores", "counts"),
    [
        ([0, 5, 5, None, 3, 3], [1, 0, 0, 2, 0, 2]),
        ([0.2, 0.25, 4.8, 5, 2.5, None], [1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 2]),
    ],
)
def test_scores_fall_in_the_nearest_bin(engine, scores, counts):
    samples = planted.joins(engine.store, 6)
    samples = planted.fill(samples, "score", scores)
    assert summaries.distribution(samples)["counts"] == [counts]


def test_with_no_score_the_plot_says_that_it_shows_the_proxy(engine):
    samples = planted.joins(engine.store, 1)
    samples = planted.report(samples, engine)
    assert "![Proxy distribution]" in "".join(samples.record.card.sections["Listening report"])
    assert "![" not in "".join(samples.record.card.sections["Results"])
    assert np.sum(summaries.distribution(samples)["counts"]) == 1


def test_audio_is_bounded_in_bytes_and_the_page_says_so(engine, monkeypatch):
    monkeypatch.setattr(playable, "MAX_BYTES", 100_000)
    samples = planted.clips(engine.store, 12)
    samples = planted.report(samples, engine)
    sizes = [
        len(engine.store.get(ref))
        for name, ref in samples.record.contents.files.items()
        if name.endswith(".flac")
    ]
    assert 100_000 - 32_000 < sum(sizes) <= 100_000  # no clip is larger than 32 kB
    note = f"lists all 12 samples, and carries the audio of {len(sizes)} of them"
    assert note in engine.store.get(samples.record.contents.files["report/index.html"]).decode()
    assert note in "".join(samples.record.card.sections["Listening report"])


def listed(samples, store):
    """Each row of the page's scripts."""
    scripts = (store.get(ref) for name, ref in samples.record.contents.files.items() if "/samples/" in name)
    return [row for script in scripts for row in json.loads(script[len("addSamples(") : -len(");\n")])]


def test_playable_samples_cover_each_task_and_arm_and_share_their_parts(engine, monkeypatch):
    monkeypatch.setattr(playable, "MAX_SAMPLES", 24)
    samples = planted.joins(engine.store, 240, tasks=8)
    samples = planted.fill(samples, "proxy", [None] * 240)  # so that none is the worst

    def carried(reported):
        return {values[0] for values, *_, files in listed(reported, engine.store) if files}

    reported = planted.run(samples, Report, engine=engine)
    uids = carried(reported)
    kept = [sample for sample in samples if sample.uid in uids]
    assert list(Counter((sample.row["task"], sample.row["arm"]) for sample in kept).values()) == [1] * 24
    assert sorted(
        ref for name, ref in reported.record.contents.files.items() if name.endswith(".flac")
    ) == sorted({audio.ref for sample in kept for audio in sample.audio.values()})
    backwards = replace(samples, table=samples.table[::-1])
    assert carried(planted.run(backwards, Report, engine=engine)) == uids


def test_a_long_list_is_cut_says_so_and_keeps_the_worst(engine, monkeypatch):
    monkeypatch.setattr(listing, "MAX_LISTED", 40)
    monkeypatch.setattr(playable, "MAX_SAMPLES", 8)
    samples = planted.joins(engine.store, 400, tasks=8)
    samples = planted.fill(samples, "proxy", -np.arange(400.0))
    samples = planted.fill(samples, "score", [4, 0, 1] + [None] * 397)
    samples = planted.fill(samples, SELECTED, [True] * 399 + [False])
    samples = planted.run(samples, Report, engine=engine)
    found = {values[0]: files for values, *_, files in listed(samples, engine.store)}
    assert len(found) == 40 and "s00399" not in found
    assert {f"s{index:05d}" for index in (1, 2, 398, 397, 396, 395)} <= found.keys()
    assert found["s00001"] and found["s00398"]  # the lowest score and the lowest proxy can be heard
    assert len({int(uid[1:]) % 8 for uid in found}) == 8
    for text in (
        engine.store.get(samples.record.contents.files["report/index.html"]).decode(),
        str(samples.record.card.sections),
    ):
        assert "lists 40 of the 399 samples" in text
    assert np.sum(summaries.distribution(samples.within("selected"))["counts"]) == 3


def test_long_texts_shorten_the_list(engine, monkeypatch):
    monkeypatch.setattr(rows, "SAMPLES_PER_FILE", 4)
    monkeypatch.setattr(playable, "MAX_SAMPLES", 3)
    monkeypatch.setattr(rows, "MAX_BYTES", 12_000)
    samples = planted.clips(engine.store, 12)
    samples = planted.fill(samples, "text", ["word " * 1000] * 12)
    samples = planted.report(samples, engine)
    assert [len(values[3]) for values, *_ in listed(samples, engine.store)] == [2002] * 8
    assert "lists 8 of the 12 samples" in str(samples.record.card.sections)


def test_numbers_keep_six_digits_and_their_whole_part(engine):
    samples = planted.clips(engine.store, 7)
    samples = planted.fill(samples, "x", [0.0, 1 / 3, -2e-9 / 3, 123456789.4, 1e300, None, 0.1 + 0.2])
    samples = planted.report(samples, engine)
    values = [values[-1] for values, *_ in sorted(listed(samples, engine.store), key=lambda row: row[0][0])]
    assert values == [0, 0.333333, -6.66667e-10, 123456789, 1e300, None, 0.3]
