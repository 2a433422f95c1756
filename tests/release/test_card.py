"""The card of a clips release, and its figures against values worked out by hand."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

import seamline
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples
from seamline.release.card import figures
from seamline.release.card.citation import bibtex
from seamline.sample_types import CLIPS
from support import cli, speech, write_audio, write_csv, write_recipe
from tampering import rehash, replace_text

CITATION = {"authors": ["Lee, A.", "Bo & Co"], "year": 2026, "doi": "10.1/a_b"}
FACTS = {"sample_rate": 100, "license": "mit", "selection": {"buckets": 1}, "sources": []}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """ann has 0.5 + 1 + 1.5 s and bo 2 s in train, and cy 0.5 s in test."""
    folder, rows = tmp_path_factory.mktemp("card"), []
    for n, (speaker, seconds) in enumerate([("ann", 0.5), ("ann", 1), ("ann", 1.5), ("bo", 2), ("cy", 0.5)]):
        write_audio(folder / f"{n}.wav", speech(seconds, n))
        split = "test" if speaker == "cy" else "train"
        rows.append({"file_name": f"{n}.wav", "speaker": speaker, "text": f"line {n}", "split": split})
        rows[-1] |= {"mood": "calm" if n % 2 else "sad|low", "room": "one", "note": f"take {n}"}
    write_csv(folder / "metadata.csv", rows)
    source = {"kind": "recordings", "path": ".", "layout": "audiofolder"}
    recipe = write_recipe(
        folder, builder="clips", source=source, language="de", citation=CITATION, quality={}
    )
    seamline.build(recipe, output=folder / "out", workers=1)
    return folder / "out"


@pytest.fixture(scope="module")
def card(clips):
    return DatasetCard.load(clips / "README.md")


def table(**columns):
    return Samples(
        Context(CLIPS), table=pa.table({"split": ["train"] * len(next(iter(columns.values()))), **columns})
    )


def test_the_hub_can_find_it_by_task_and_language(card):
    assert card.data.task_categories == ["text-to-speech", "automatic-speech-recognition"]
    assert card.data.language == ["de"] and "| Language | de |" in card.text


def test_speakers_and_hours(card):
    assert "| Clips | 5, of 0.5 to 2.0 s (median 1.0 s) |\n| Audio | 5.5 seconds, " in card.text
    assert "| train | 4 | 5.0 seconds | 2 |\n| test | 1 | 0.5 seconds | 1 |\n" in card.text
    rows = re.findall(r"^\| (ann|bo|cy) \| (\w+) \| (\d) \| (\S+) seconds \|", card.text, re.M)
    assert rows == [("ann", "train", "3", "3.0"), ("bo", "train", "1", "2.0"), ("cy", "test", "1", "0.5")]


def test_the_sources_own_categories(card):
    values = "calm (2; 3.0 seconds), sad\\|low (3; 2.5 seconds)"
    assert f"| Its values (clips; audio) |\n| --- | --- |\n| `mood` | {values} |\n\n" in card.text


def test_the_spread_of_the_quality_that_was_measured():
    samples = table(snr_db=[*map(float, range(101)), None], dnsmos=pa.nulls(102, pa.float64()))
    said = figures.statements(samples, np.full(102, 100), FACTS, {})["quality"]
    assert said.splitlines()[2:] == ["| Signal to noise, dB | 5 | 50 | 95 |"]


def test_no_table_of_one_task_and_one_bucket(card, built):
    assert "Bucket" not in card.text and "| Task" not in card.text and "| Arm" not in card.text
    assert "| Task | Bucket 0 | Bucket 1 " in (built / "README.md").read_text()


def test_audio_and_text_come_first_and_empty_fields_stand_apart(card, clips):
    features = [feature["name"] for feature in card.data.to_dict()["dataset_info"][0]["features"]]
    section = card.text.partition("## Fields")[2]
    listed = re.findall(r"^\| `(\w+)`", section, re.M)
    assert features[:4] == listed[:4] == ["audio", "text", "speaker", "uid"]
    assert features == pq.read_schema(clips / "parquet/train-0000.parquet").names
    rows = list(seamline.open_release(clips))
    empty = [name for name in features[1:] if all(row[name] is None for row in rows)]
    assert {"arm", "score"} <= set(empty) and listed == [name for name in features if name not in empty]
    assert f"null in every sample: `{'`, `'.join(empty)}`." in section


def test_the_citation(card, clips):
    assert (
        "@misc{small,\n  title = {{small}},\n  author = {Lee, A. and Bo \\& Co},\n  year = {2026},\n"
        "  doi = {10.1/a_b},\n  note = {Speech dataset, version 1},\n}\n"
    ) in card.text
    assert seamline.open_release(clips).recipe["citation"] == CITATION
    assert bibtex({"name": "5 % {é}"}, 3) == (
        "@misc{5,\n  title = {{5 \\% \\textbraceleft{}é\\textbraceright{}}},\n"
        "  note = {Speech dataset, version 3},\n}"
    )


def test_a_citation_that_would_break_its_entry_is_refused(tmp_path):
    run = cli("build", write_recipe(tmp_path, citation={"url": "https://a.example/}"}), "--dry-run")
    assert run.code == 2 and "citation.url" in run.err


def test_two_workers_train_on_one_shard(card, clips, monkeypatch):
    monkeypatch.chdir(clips)
    names = {"__name__": "example"}
    exec(re.search(r"## Train on it.*?```python\n(.*?)```", card.text, re.S)[1], names)
    assert (len(names["shards"]), names["loader"].num_workers) == (1, 2)
    ((audio, lengths, fields),) = names["loader"]
    assert audio.shape == (4, 32_000)
    found = {field["text"]: int(length) for field, length in zip(fields, lengths, strict=True)}
    assert found == {"line 0": 8_000, "line 1": 16_000, "line 2": 24_000, "line 3": 32_000}


def test_verify_holds_the_card_to_the_samples(clips, tmp_path):
    assert any("card" in line for line in seamline.verify(clips, deep=True).shown)
    copy = Path(shutil.copytree(clips, tmp_path / "copy"))
    for old in ("| Speakers | ", "| train | 4 | ", "| ann | train | ", "calm (", "| Bandwidth, Hz | "):
        replace_text(copy / "README.md", old, old + "1")
    rehash(copy)
    with pytest.raises(seamline.CheckFailed) as failure:
        seamline.verify(copy, deep=True)
    named = [
        re.search(r"README.md: does not give the (\w+)", problem)[1] for problem in failure.value.problems
    ]
    assert named == ["summary", "splits", "speakers", "categories", "quality"]


@pytest.mark.parametrize(
    ("columns", "codes"),
    [
        ({"language": ["de", "en-GB", "en_US", "en-GB", None]}, ["en", "de"]),
        ({"locale": ["zh-CN"]}, ["zh"]),
        ({"language": ["German", "de"]}, []),
        ({"text_language": ["en"] * 30 + ["cy"]}, ["en"]),
        ({"language": [1, 2]}, []),
    ],
)
def test_the_language_comes_from_a_column_only_where_it_holds_codes(columns, codes):
    assert figures.languages(table(**columns), {})[0] == codes


def test_what_a_model_gave_and_what_is_missing_is_said():
    samples = table(
        speaker=["a|b", "a|b", None],
        speaker_source=["model", "given", None],
        text=["x", "y", None],
        text_source=["model", "model", None],
    )
    said = figures.statements(samples, np.full(3, 100), FACTS, {})
    assert (
        "| 1, and not known for 1 of the clips. A model named the speaker of 1 of the clips |"
        in said["summary"]
    )
    assert "| For 2 of the clips. A model wrote all of them |\n| Language | Not stated |" in said["summary"]
    assert "| a\\|b | train | 2 | 2.0 seconds |" in said["speakers"]


def test_long_tables_are_cut_and_pandas_is_not_imported(tmp_path):
    names = [f"s{n:04d}" for n in range(1_000)]
    pq.write_table(table(speaker=names, task=names, arm=names).table, tmp_path / "t.parquet")
    script = f"""
import sys, numpy, pyarrow.parquet
from seamline.release.card.figures import CLIPS, Samples, statements
from seamline.pipeline.context import Context
samples = Samples(Context(CLIPS), table=pyarrow.parquet.ParquetFile("t.parquet").read())
print(*statements(samples, 100 * numpy.arange(1, 1001), {FACTS}, {{}}).values(), "pandas" in sys.modules)
"""
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert said.endswith(" False\n") and len(said) < 4_000
    assert (
        "| train | 1,000 | 139.0 hours | 1,000 |" in said and "| s0999 | train | 1 | 16.7 minutes |" in said
    )
    # 1 + 2 + ... + 980 seconds
    assert "The other 980 have 980 clips and 133.5 hours between them." in said
    assert said.count("And 960 more rows.") == 2
