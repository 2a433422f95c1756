"""A release as `datasets`, `webdataset`, `sha256sum` and the card's own examples see it."""

import io
import json
import re
import subprocess
import tarfile

import datasets
import jsonschema
import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
import webdataset
import yaml
from huggingface_hub import DatasetCard

import seamline
from support import ROOT, build, write_csv, write_pairs

HOSTILE = '<script>alert(1)</script> | *x* [a](b) {{ 7 }}\n---\n"q": #\x1b[31m'


@pytest.fixture(autouse=True)
def _own_datasets_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")


@pytest.fixture(scope="module", params=["both", "tar", "parquet"])
def sharded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    write_pairs(folder)
    release = {"audio": request.param, "shard_mb": 0.3, "row_group_mb": 0.15}
    build(folder, split={"by": "task", "test": 0.3}, release=release)
    return seamline.open_release(folder / "out")


def test_both_configs_and_streaming_give_the_right_rows_and_audio(sharded):
    folder = str(sharded.folder)
    loaded, manifest = datasets.load_dataset(folder), datasets.load_dataset(folder, "manifest")
    streamed = datasets.load_dataset(folder, streaming=True)
    assert loaded.num_rows == manifest.num_rows == {"train": 8, "test": 4}
    header = yaml.safe_load((sharded.folder / "README.md").read_text().split("---\n")[1])
    for info, config in zip(header["dataset_info"], (loaded, manifest), strict=True):
        stated = {split["name"]: split["num_bytes"] for split in info["splits"]}
        assert stated == pytest.approx({name: rows.data.nbytes for name, rows in config.items()}, rel=0.1)
    for split in loaded:
        expected = [row for row in sharded if row["split"] == split]
        assert list(manifest[split]) == expected
        for rows in (loaded[split], streamed[split]):
            for row, fields in zip(rows, expected, strict=True):
                assert (row["uid"], row["proxy"]) == (fields["uid"], fields["proxy"])
                assert ("partB" in row) == (sharded.provenance["audio"] != "tar")
                if "partB" in row:
                    source = soundfile.read(sharded.folder.parent / row["fileB"], dtype="float32")[0]
                    assert np.array_equal(row["partB"]["array"], source)


def test_the_cards_examples_run(sharded, monkeypatch):
    monkeypatch.chdir(sharded.folder)
    examples = re.findall(r"```python\n(.*?)```", (sharded.folder / "README.md").read_text(), re.S)
    names = {"__name__": "__main__"}
    exec("\n".join(examples), names)
    assert len(names["dataset"]) == len(names["manifest"]) == 8
    if sharded.provenance["audio"] != "parquet":
        assert len(names["shards"]) > 1 and len(names["audio"]) == len(names["fields"])
        last = names["fields"][0]
        assert np.array_equal(names["audio"][0, : names["lengths"][0]], sharded.audio(last["uid"])[0])


def test_shards_are_bounded_and_keep_samples_whole(sharded):
    tars = sorted(sharded.folder.glob("data/*.tar"))
    assert bool(tars) == (sharded.provenance["audio"] != "parquet")
    for path in tars:
        assert path.stat().st_size <= 300_000
        with tarfile.open(path) as tar:
            suffixes = [name.split(".", 1)[1] for name in tar.getnames()]
        assert suffixes == ["partA.flac", "partB.flac", "concat.flac", "json"] * (len(suffixes) // 4)
    for path in sharded.folder.glob("parquet/*"):
        metadata = pq.read_metadata(path)
        assert all(metadata.row_group(n).total_byte_size < 150_000 for n in range(metadata.num_row_groups))


def test_webdataset_gives_samples_that_fit_both_schemas(built):
    schemas = [
        json.loads(path.read_text()) for path in (built / "schema.json", ROOT / "schemas/transitions.json")
    ]
    samples = list(webdataset.WebDataset([str(built / "data/transitions-0000.tar")], shardshuffle=False))
    assert [sample["__key__"] for sample in samples] == [f"u{n:03d}" for n in range(12)]
    for sample in samples:
        a, b, joined = (
            soundfile.read(io.BytesIO(sample[f"{name}.flac"]))[0] for name in ("parta", "partb", "concat")
        )
        assert len(joined) == len(a) + len(b) - 400
    for schema in schemas:
        jsonschema.validate(json.loads(samples[0]["json"]), schema)


def test_sha256sum_checks_every_file(built):
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=built, capture_output=True, check=True)
    assert len(checked.stdout.splitlines()) == sum(path.is_file() for path in built.rglob("*")) - 1


def test_users_text_stays_text_in_the_card(tmp_path):
    column = "<b>odd</b> | name: x"
    write_csv(
        tmp_path / "pairs.csv",
        [row | {"task": HOSTILE, "arm": HOSTILE, column: 1} for row in write_pairs(tmp_path, 2)],
    )
    build(tmp_path, name="no: <i>#1", license="unknown", source={"credit": HOSTILE})
    card = DatasetCard.load(tmp_path / "out/README.md")
    assert (card.data.pretty_name, card.data.license) == ("no: <i>#1", "unknown")
    assert not re.search(r"<script|<b>|<i>|\x1b|[^\\]\[a\]\(b\)|\n---\n", card.text)
    assert "A licence is unknown" in card.text
    row = datasets.load_dataset(str(tmp_path / "out"), "manifest", split="train")[0]
    assert (row["task"], row[column]) == (HOSTILE, 1)
