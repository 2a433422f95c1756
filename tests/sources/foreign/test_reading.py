import datetime
import io
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
import soundfile

from fakes import foreign
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.release.parsing.card import Card, matches
from seamline.services.hub.remote import parse_address
from seamline.services.redaction import redact
from seamline.sources.foreign import survey as surveys
from seamline.sources.foreign.files import open_dataset
from seamline.sources.foreign.reading import read
from seamline.sources.foreign.specs import Unpack

FLAC = foreign.encoded(foreign.voice(0, 0.3))


def contents(path):
    with Engine(workers=1) as engine:
        return read(surveys.survey(open_dataset(path, engine.store)), Unpack(), engine)


def stored(item, column="audio"):
    return Engine(workers=1).store.get(item.audio[column][1])


def test_a_tar_as_other_tools_write_it(tmp_path):
    fields = {"n": 1, "nan": float("nan"), "tags": ["a"], "ref": "blob:" + "0" * 64, "half": "\ud83d"}
    members = [("./s1/._a.json", b"\0"), ("./s1/a.parta.FLAC", FLAC), ("./s1/a.json", fields)]
    members += [("./s1/a.txt", "\ufeffHello"), ("./s1/a.pkl", b"\x80\x04never loaded"), ("LICENSE", "text")]
    found = contents(foreign.write_tar(tmp_path / "a.tar.gz", members))
    [item] = found.items
    assert item.values == fields | {
        "__key__": "s1/a",
        "nan": None,
        "tags": '["a"]',
        "half": "?",
        "txt": "Hello",
    }
    assert (stored(item, "partA"), found.left_out, found.damaged) == (FLAC, {"pkl"}, {})


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data, at: data[:at], "cut short"),
        (lambda data, at: data[: at + 100], "cut short"),
        (lambda data, at: data[: at + 700], "cut short"),
        (flip, "bad checksum"),
        (lambda data, at: data[:at] + bytes(512) + data[at + 512 :], "after its end mark"),
        (lambda data, at: data[:at] + data, "the key k0 comes twice"),
        (lambda data, at: data.replace(b'{"n": 2}', b'{"n": 2,'), "k2.json is not JSON"),
        (lambda data, at: b"", "cut short"),
        (lambda data, at: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_damage_that_tarfile_passes_over_is_named(tmp_path, damage, said):
    members = [member for n in range(3) for member in ((f"k{n}.flac", FLAC), (f"k{n}.json", {"n": n}))]
    path = foreign.write_tar(tmp_path / "a.tar", members)
    path.write_bytes(damage(path.read_bytes(), path.read_bytes().index(b"k2.flac")))
    assert said in contents(path).damaged["a.tar"]


def test_parquet_columns_of_every_kind(tmp_path):
    wave = {"array": [0.0, 0.5, -0.25], "sampling_rate": 8000}
    row = {"audio": FLAC, "wave": wave, "image": b"\x89PNG", "mood": 1, "day": datetime.date(2020, 1, 2)}
    features = {"mood": {"_type": "ClassLabel", "names": ["calm", "angry"]}}
    rows = [row | {"vector": [0.1] * 100}, row | {"audio": None, "mood": -1, "vector": None}]
    found = contents(foreign.write_parquet(tmp_path / "a.parquet", rows, features))
    first, second = found.items
    assert (first.values, second.values["mood"]) == ({"mood": "angry", "day": "2020-01-02"}, None)
    assert (stored(first), list(second.audio), found.left_out) == (FLAC, ["wave"], {"image", "vector"})
    samples, rate = soundfile.read(io.BytesIO(stored(first, "wave")))
    assert (samples.tolist(), rate) == (wave["array"], 8000)


def test_a_flipped_bit_in_a_parquet_page_is_damage(tmp_path):
    path = foreign.write_parquet(tmp_path / "a.parquet", [{"audio": FLAC}])
    path.write_bytes(flip(path.read_bytes(), 2000))
    assert "CRC" in contents(path).damaged["a.parquet"]


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_arrow_shards_with_plain_bytes(tmp_path, writer):
    table = pa.table({"wav": [FLAC], "text": ["hello"]})
    with writer(str(tmp_path / "data-00000.arrow"), table.schema) as out:
        out.write_table(table)
    [item] = contents(tmp_path).items
    assert (stored(item, "wav"), item.values) == (FLAC, {"text": "hello"})


def test_a_table_of_paths_is_not_followed(tmp_path):
    rows = [{"audio": {"bytes": None, "path": str(tmp_path / "a.flac")}}]
    (tmp_path / "a.flac").write_bytes(FLAC)
    with pytest.raises(InputError, match="hold no audio"):
        contents(foreign.write_parquet(tmp_path / "a.parquet", rows))


def test_a_shard_is_never_all_in_memory(tmp_path):
    noise = np.random.default_rng(0)
    path = foreign.write_tar(tmp_path / "a.tar", ((f"{n}.wav", noise.bytes(200_000)) for n in range(60)))
    contents(foreign.write_tar(tmp_path / "warm.tar", [("a.flac", FLAC)]))
    tracemalloc.start()
    count, peak = len(contents(path).items), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60 and peak < path.stat().st_size / 4


def test_the_card_chooses_the_shards_and_names_the_splits(tmp_path):
    for name in ("en/a.parquet", "en/b.parquet", "de/test.parquet"):
        foreign.write_parquet(tmp_path / name, [{"audio": FLAC}])
    files = [{"split": "dev.clean", "path": "en/a*"}, {"split": "train", "path": ["en/[b-z].parquet"]}]
    configs = [{"config_name": "en", "data_files": files}, {"config_name": "de", "data_dir": "de"}]
    foreign.write_card(tmp_path, configs=configs)

    def shards(*choice):
        return {
            shard.name: shard.split
            for shard in surveys.survey(open_dataset(tmp_path, Store(tmp_path / ".cache")), *choice).shards
        }

    assert shards("en") == {"en/a.parquet": "dev.clean", "en/b.parquet": "train"}
    assert shards("de") == shards(None, ["**/test.*"]) == {"de/test.parquet": "test"}
    with pytest.raises(InputError, match="several configs"):
        shards()


@pytest.mark.parametrize(
    "front", ["license: [", "- a list", "configs: 3\ndataset_info: [x]", "configs: [{data_files: {a: 1}}]"]
)
def test_a_card_of_any_shape_can_be_asked(front):
    card = Card.parse(f"\ufeff---\r\n{front}\r\n---\r\nSome prose.".encode())
    assert (card.license, card.counts(None), card.prose.strip()) == ("unknown", {}, "Some prose.")
    assert not any(card.configs.values())


def test_globs_stay_inside_a_folder_unless_doubled():
    assert matches("data/a.tar", "./data/*.tar") and matches("a.tar", "**/*.tar") and matches("x/y/a", "x/**")
    assert not matches("data/old/a.tar", "data/*.tar") and not matches("data/axtar", "data/a.tar")


def test_addresses_as_people_paste_them():
    assert parse_address("hf://datasets/a/b.c@refs%2Fpr%2F1") == ("a/b.c", "refs/pr/1")
    assert parse_address(" https://huggingface.co/datasets/a/b/tree/v1/ ") == ("a/b", "v1")
    assert parse_address("a/b/") == ("a/b", None)


def test_secrets_are_taken_out_of_messages():
    said = "PUT https://me:pw@s3.example/a?X-Sig=abc failed: b'Bearer xyz' hf_" + "a" * 34
    assert redact(said) == "PUT https://***@s3.example/a?*** failed: b'Bearer ***' ***"


def test_a_linked_folder_is_read_once_and_a_loop_is_not_followed(tmp_path):
    foreign.write_tar(tmp_path / "disk/a.tar", [("a.flac", FLAC)])
    (tmp_path / "set").mkdir()
    (tmp_path / "set/data").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(tmp_path / "set")
    (tmp_path / "set/up").symlink_to(tmp_path)
    assert list(open_dataset(tmp_path / "set", Store(tmp_path / ".cache"))) == ["data/a.tar"]


def test_a_gzipped_tar_is_held_to_its_checksum(tmp_path):
    path = foreign.write_tar(tmp_path / "a.tar.gz", [("a.wav", np.random.default_rng(0).bytes(100_000))])
    path.write_bytes(flip(path.read_bytes(), 50_000))
    assert "CRC" in contents(path).damaged["a.tar.gz"]
