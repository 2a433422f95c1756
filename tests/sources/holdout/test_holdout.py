"""`holdout`, and `audit --holdout`. The audio is the example speech, since a buzz has no landmarks."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
import soxr

import corpora
import seamline
import tampering
from fakes.foreign import encoded, write_parquet, write_tar
from seamline.engine.runner import Engine
from seamline.io.canonical import sha256
from seamline.sources.holdout.reading import read_benchmark
from seamline.sources.holdout.settings import BenchmarkSettings
from seamline.stages.select.sentences import sentence_keys
from support import RATE, ROOT, build, cli, speech, write_audio, write_csv, write_recipe, write_recordings

FERRY, GATE = "The ferry won't wait on a Sunday.", "Somebody has painted the old gate."
CLIPS = {"builder": "clips", "source": {"kind": "recordings", "path": "corpus"}}
HELD = [{"name": "exam", "path": "exam"}]


def said(name):
    samples, rate = soundfile.read(ROOT / f"examples/speech/{name}.flac", dtype="float32")
    return 0.8 * soxr.resample(samples, rate, RATE)


def write_corpus(folder, clips):
    """`clips` maps a file's name to its samples, its text and perhaps its rate."""
    for name, (samples, _, *rate) in clips.items():
        write_audio(folder / name, samples, *rate)
    rows = [{"file_name": name, "uid": name[:-4], "text": clip[1]} for name, clip in clips.items()]
    write_csv(folder / "metadata.csv", [row | {"speaker": row["uid"]} for row in rows])


def lay_out(folder):
    write_corpus(folder / "exam", {"a.wav": (said("john/1"), FERRY), "b.wav": (said("john/2"), GATE)})
    clips = {
        "resampled.wav": (0.5 * soxr.resample(said("john/1"), RATE, 22_050), "", 22_050),
        "inside.wav": (np.concatenate([said("kristin/1"), said("john/2")]), "Bees, and a gate."),
        "reread.wav": (said("ljspeech/1"), "THE FERRY WONT WAIT - ON A SUNDAY"),
        "longer.wav": (said("john/3"), f"{GATE} Twice."),
        "other.wav": (said("kristin/2"), "The last bus."),
    }
    write_corpus(folder / "corpus", clips)
    return folder


def rejections(release):
    rows = pq.read_table(release / "candidates.parquet").to_pylist()
    return {row["uid"]: row["rejection"] for row in rows if row["rejection"]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = lay_out(tmp_path_factory.mktemp("holdout"))
    return folder, build(folder, **CLIPS, holdout=HELD, normalize={"lufs": -23, "trim": True})


def test_the_same_audio_and_the_same_words_are_rejected_and_the_card_says_so(built):
    folder, summary = built
    audio, words = "holdout: the same audio as exam", "holdout: the same words as exam"
    assert rejections(folder / "out") == {"resampled": audio, "inside": audio, "reread": words}
    hashes = sorted(sha256(path.read_bytes()) for path in (folder / "exam").iterdir())
    digest = sha256("".join(f"{line}\n" for line in hashes).encode())
    card = (folder / "out/README.md").read_text()
    assert f"| exam | `{digest}` | 2 | 2 | 1 |" in card and "1 candidate with no text" in card
    assert "Held out exam: 2 candidates had its audio, and 1 its words." in summary["notes"]
    assert not any(b"painted" in path.read_bytes() for path in (folder / "out/inputs/holdout/1").iterdir())


def test_the_release_builds_again_and_verifies_without_the_benchmark(built, tmp_path):
    folder, summary = built
    release = shutil.copytree(folder / "out", tmp_path / "copy")
    again = seamline.build(
        release / "recipe.yaml", output=tmp_path / "out", sources=folder / "corpus", workers=1
    )
    assert again["digest"] == summary["digest"]
    run = cli("verify", release, "--deep")
    assert run.code == 0 and run.out.count("held-out benchmark") == 2


def test_verify_finds_a_claim_that_is_not_true(built, tmp_path):
    """A release that held out something else is given the first one's index and hash."""
    lay_out(tmp_path)
    shutil.copy(tmp_path / "exam/a.wav", tmp_path / "corpus/other.wav")
    write_corpus(tmp_path / "exam", {"a.wav": (said("john/4"), "Boots."), "b.wav": (said("john/5"), "Maps.")})
    build(tmp_path, **CLIPS, holdout=HELD)
    shutil.copytree(built[0] / "out/inputs/holdout", tmp_path / "out/inputs/holdout", dirs_exist_ok=True)
    tampering.rehash(tmp_path / "out")
    found = tampering.problems(tmp_path / "out", deep=True)
    for words in [
        ("resampled", "holds audio of exam"),
        ("inside", "holds audio of exam"),
        ("other", "has the same audio as exam"),
        ("reread", "has the same words as exam"),
        ("README.md", "lacks the hash"),
        ("provenance.json", "`holdout` does not fit"),
    ]:
        tampering.assert_named(found, *words)
    assert not any("longer" in problem for problem in found)


def test_a_version_inherits_the_benchmark_until_it_is_lifted(tmp_path):
    keys = CLIPS | {"previous": "out"}
    build(lay_out(tmp_path), **keys)
    second = build(tmp_path, **keys, holdout=HELD)
    assert "The previous version holds 3 of the samples that are now held out." in second["notes"]
    shutil.rmtree(tmp_path / "exam")
    shutil.copytree(tmp_path / "out", tmp_path / "second")
    (tmp_path / "corpus/inside.wav").rename(tmp_path / "corpus/renamed.wav")
    tampering.replace_text(tmp_path / "corpus/metadata.csv", "inside", "renamed", 3)
    build(tmp_path, **keys)
    assert rejections(tmp_path / "out").keys() == {"resampled", "renamed", "reread"}
    seamline.verify(tmp_path / "out", previous=tmp_path / "second", deep=True)
    assert build(tmp_path, **keys, holdout={"name": "exam", "lift": True})["samples"] == 5
    assert not (tmp_path / "out/inputs/holdout").exists()


def test_a_pair_goes_with_either_part_or_with_their_words_together(built, tmp_path):
    corpus = built[0] / "corpus"
    pairs = {
        "audio": ("other", "resampled", "", ""),
        "words": ("other", "longer", "No.", GATE.lower()),
        "halves": ("longer", "other", "Somebody has painted", "the old gate"),
        "clean": ("longer", "reread", "Somebody has painted", "a fence"),
    }
    rows = [
        {"uid": uid, "partA": corpus / f"{a}.wav", "partB": corpus / f"{b}.wav", "textA": one, "textB": two}
        for uid, (a, b, one, two) in pairs.items()
    ]
    write_csv(tmp_path / "pairs.csv", rows)
    build(tmp_path, holdout={"name": "exam", "path": str(built[0] / "exam")})
    assert rejections(tmp_path / "out").keys() == {"audio", "words", "halves"}
    seamline.verify(tmp_path / "out", deep=True)


def test_a_pair_that_is_cut_from_recordings_goes_with_the_words_of_either(tmp_path):
    write_recordings(tmp_path / "corpus", speakers=2, takes=3)
    write_corpus(tmp_path / "exam", {"a.wav": (said("john/1"), "Sentence number 1.")})
    build(tmp_path, source=CLIPS["source"], holdout=HELD)
    rows = pq.read_table(tmp_path / "out/candidates.parquet").to_pylist()
    held = {row["uid"] for row in rows if "/1.wav" in row["fileA"] + row["fileB"]}
    assert held and rejections(tmp_path / "out").keys() == held


def test_a_release_is_a_benchmark_also_where_only_its_hashes_tell(built, tmp_path):
    clips = {"x.wav": (speech(seed=1), "One."), "y.wav": (speech(seed=2), "Two.")}
    write_corpus(tmp_path / "first/corpus", {"x.wav": (clips["x.wav"][0], "")})
    build(tmp_path / "first", **CLIPS, normalize={"lufs": -30})
    write_corpus(tmp_path / "corpus", clips | {"z.wav": (said("kristin/2")[3000:], "Bus.")})
    held = [{"name": "first", "path": "first/out"}, {"name": "other", "path": str(built[0] / "out")}]
    build(tmp_path, **CLIPS, holdout=held)
    assert rejections(tmp_path / "out") == {
        "x": "holdout: the same audio as first",
        "z": "holdout: the same audio as other",
    }


def test_a_segment_holds_out_only_its_stretch_and_its_channel(tmp_path):
    call = write_audio(tmp_path / "corpus/call.wav", np.stack([speech(4, 1), speech(4, 2, voice=1)], axis=1))
    turns = {"overlaps": (0.5, 1.5, 0), "after": (2, 3, 0), "other_side": (1, 2, 1)}
    columns = ("start_s", "end_s", "channel")
    rows = [
        {"file_name": "call.wav", "uid": uid, **dict(zip(columns, turn, strict=True))}
        for uid, turn in turns.items()
    ]
    write_csv(tmp_path / "corpus/metadata.csv", rows)
    turn = {"file_name": str(call), "start_s": 1, "end_s": 2, "channel": 0}
    write_csv(tmp_path / "exam/metadata.csv", [turn])
    for path in ("exam", "exam/metadata.csv"):
        build(tmp_path, **CLIPS, holdout={"name": "exam", "path": path})
        assert rejections(tmp_path / "out").keys() == {"overlaps"}


def benchmark(path, **keys):
    with Engine(None, 1) as engine:
        return read_benchmark(BenchmarkSettings(name="exam", path=path, **keys), engine)[0]


@pytest.mark.parametrize("layout", corpora.LAYOUTS)
def test_a_benchmark_is_read_in_its_own_layout(tmp_path, layout):
    (tmp_path / "exam").mkdir()
    corpora.LAYOUTS[layout][0](tmp_path / "exam")
    found, texts = benchmark(tmp_path / "exam"), [utterance.text for utterance in corpora.SAID]
    assert found.facts.samples == len(texts) and found.sentences >= set().union(*map(sentence_keys, texts))


def test_shards_and_archives_are_read_and_a_split_or_a_column_can_be_chosen(tmp_path):
    for split, text in (("train", GATE), ("test", FERRY)):
        row = {"audio": encoded(speech()), "sentence": text, "gloss": "Other words"}
        write_parquet(tmp_path / f"exam/data/{split}-00000-of-00001.parquet", [row])
    write_tar(tmp_path / "shard.tar", [("a.flac", encoded(speech())), ("a.txt", GATE)])
    packed = shutil.make_archive(str(tmp_path / "packed"), "zip", tmp_path / "exam")
    assert benchmark(packed).sentences == sentence_keys(GATE) | sentence_keys(FERRY)
    assert benchmark(tmp_path / "exam", split="Test").sentences == sentence_keys(FERRY)
    assert benchmark(tmp_path / "exam", text_column="gloss").sentences == sentence_keys("other words")
    assert benchmark(tmp_path / "shard.tar").sentences == sentence_keys(GATE)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"name": "exam", "path": "nowhere"}], "nowhere does not exist"),
        ([{"name": "exam"}], "give `path`"),
        (HELD * 2, "a name of its own"),
        ([HELD[0] | {"split": "dev"}], "The benchmark exam: It has no split dev. It has: train."),
        ([HELD[0] | {"text_column": "words"}], "no column words"),
        ([{"name": "exam", "path": "cut"}], "b.wav: "),
        ([{"name": "exam", "path": "gone"}], "b.wav: missing"),
        ([{"name": "all", "path": "corpus"}], "Every candidate was rejected"),
    ],
)
def test_a_benchmark_that_cannot_be_held_out_stops_the_build(built, tmp_path, entries, message):
    for name in ("corpus", "exam", "cut", "gone"):
        shutil.copytree(built[0] / ("corpus" if name == "corpus" else "exam"), tmp_path / name)
    (tmp_path / "cut/b.wav").write_bytes(b"RIFF")
    (tmp_path / "gone/b.wav").unlink()
    recipe = write_recipe(tmp_path, **CLIPS, holdout=entries)
    run = cli("build", recipe, "-o", tmp_path / "out", "--workers", 1, "--skip-bad")
    assert run.code == 2 and message in run.err and not (tmp_path / "out").exists()


def test_audit_looks_for_a_benchmark_too(built):
    def finding(dataset, benchmark):
        run = cli("audit", built[0] / dataset, "--holdout", built[0] / benchmark, "--workers", 1, "--json")
        return next(found for found in json.loads(run.out)["findings"] if found["check"] == "holdout")

    found = finding("corpus", "exam")
    assert found["level"] == "quarantine" and "in 2 of 5 samples, and its words are in 1." in found["summary"]
    assert [line.split()[0] for line in found["evidence"][:3]] == [
        "inside.wav",
        "resampled.wav",
        "reread.wav",
    ]
    assert finding("out", "exam")["level"] == "ok"
