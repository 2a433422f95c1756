import hashlib
import io

import numpy as np
import pytest
import soundfile
import soxr
import yaml

import seamline
from fakes import foreign
from fakes.foreign import encoded, utterances, voice, write_corpus
from fakes.hub_server import Hub
from support import build, cli

TRAIN, TEST = "data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"


def findings(dataset, **options):
    return {
        finding.check: finding for finding in seamline.audit_dataset(dataset, workers=1, **options).findings
    }


def write_sums(folder):
    lines = [f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()} *./{n}\r\n" for n in (TRAIN, TEST)]
    (folder / "SHA256SUMS").write_text("".join(lines))


def test_a_sound_dataset_on_the_hub_is_usable_at_its_commit_and_its_pins_build(tmp_path):
    with Hub() as hub, hub.connected(tmp_path):
        commit = hub.put_folder("them/corpus", write_corpus(tmp_path / "theirs"))
        moving = cli("audit", "hf://datasets/them/corpus", "--workers", 1, "-o", tmp_path / "pins.yaml")
        assert moving.code == 0 and f"main is now {commit}" in moving.out and "Verdict: caution" in moving.out
        hub.commit("them/corpus", {TEST: b"replaced"})
        fixed = cli("audit", f"hf://datasets/them/corpus@{commit}", "--workers", 1, "--json").json
        assert (fixed["verdict"], fixed["samples"]) == ("usable", {"train": 4, "test": 2})
        assert {finding["level"] for finding in fixed["findings"]} == {"ok"}
        pins = yaml.safe_load((tmp_path / "pins.yaml").read_text())["source"]
        assert pins == fixed["pins"] and pins["revision"] == commit
        assert pins["hashes"][TEST] == hashlib.sha256((tmp_path / "theirs" / TEST).read_bytes()).hexdigest()
        assert build(tmp_path, builder="clips", source=pins)["samples"] == 6


def test_a_hub_that_serves_other_bytes_than_it_lists_is_a_quarantine(tmp_path):
    corpus = write_corpus(tmp_path / "theirs")
    with Hub() as hub, hub.connected(tmp_path):
        hub.put_folder("them/corpus", corpus)
        data = (corpus / TEST).read_bytes()
        hub.objects[hashlib.sha256(data).hexdigest()] = data[::-1]
        run = cli("audit", "hf://datasets/them/corpus", "--workers", 1, "--cache", tmp_path / "cache")
        assert run.code == 1 and TEST in run.out
        missing = cli("audit", "hf://datasets/them/corpus@v9", "--workers", 1)
        assert missing.code == 2 and "them/corpus@v9" in missing.err


def test_local_pins_are_relative_to_their_file_and_replace_nothing_else(tmp_path, monkeypatch):
    write_corpus(tmp_path / "theirs")
    monkeypatch.setattr("seamline.cli.audit._MAX_INLINE", 2)
    for _ in range(2):
        assert cli("audit", tmp_path / "theirs", "--workers", 1, "-o", tmp_path / "work/pins.yaml").code == 0
    pins = yaml.safe_load((tmp_path / "work/pins.yaml").read_text())["source"]
    assert (pins["path"], pins["hashes"]) == ("../theirs", "pins.yaml.hashes.jsonl")
    assert build(tmp_path / "work", builder="clips", source=pins)["samples"] == 6
    recipe = (tmp_path / "work/recipe.yaml").read_text()
    assert cli("audit", tmp_path / "theirs", "-o", tmp_path / "work/recipe.yaml").code == 2
    assert (tmp_path / "work/recipe.yaml").read_text() == recipe


@pytest.mark.parametrize(
    ("card", "level"),
    [
        ({"license": "CC BY 4.0"}, "ok"),
        ({"license": ["cc-by-nc-4.0"]}, "caution"),
        ({"license": "other"}, "caution"),
        ({"license": ["mit", "cc-by-4.0"]}, "caution"),
        ({"license": None, "prose": "It is licensed under terms of our own."}, "caution"),
        ({"license": "unknown"}, "quarantine"),
        ({"license": None}, "quarantine"),
    ],
)
def test_the_licence(tmp_path, card, level):
    run = cli("audit", write_corpus(tmp_path, **card), "--workers", 1, "--json")
    [finding] = [finding for finding in run.json["findings"] if finding["check"] == "license"]
    assert (finding["level"], run.code) == (level, int(level == "quarantine")) and finding["evidence"]


def test_a_local_copy_is_held_to_its_list_of_hashes(tmp_path):
    before = findings(write_corpus(tmp_path))
    assert (before["hashes"].level, before["revision"].level) == ("caution", "caution")
    write_sums(tmp_path)
    assert seamline.audit_dataset(tmp_path, workers=1).verdict == "usable"
    foreign.write_parquet(tmp_path / "data/train-extra.parquet", utterances([8]))
    assert findings(tmp_path)["hashes"].evidence == ["data/train-extra.parquet"]
    foreign.write_parquet(tmp_path / TRAIN, utterances([9]))
    (tmp_path / TEST).unlink()
    changed = findings(tmp_path)["hashes"]
    assert (changed.level, [line.split(":")[0] for line in changed.evidence]) == ("quarantine", [TRAIN, TEST])


RECORDED = {"tts_model": "x/voice", "tts_revision": "abc1234", "voice": "ann", "seed": 0}


@pytest.mark.parametrize(
    ("prose", "columns", "level", "said"),
    [
        ("Recorded for training TTS systems. None of it is synthetic.", {}, "ok", "Neither"),
        ("", {}, "caution", "Nothing says how"),
        ("The speech is synthetic.", {}, "quarantine", "its model, revision, seed"),
        ("The clips were generated with Kokoro.", {}, "caution", "its revision, seed"),
        ("Synthesised by x/voice at revision `abc1234`, with seed 7.", {}, "ok", "is recorded"),
        ("Speech.", RECORDED, "ok", "is recorded"),
        ("Speech.", RECORDED | {"seed": None}, "caution", "its seed"),
    ],
)
def test_how_synthetic_audio_was_made(tmp_path, prose, columns, level, said):
    write_corpus(tmp_path, [row | columns for row in utterances([0])], prose=prose)
    finding = findings(tmp_path)["synthesis"]
    assert finding.level == level and said in finding.summary


@pytest.mark.parametrize(
    ("card", "columns", "level"),
    [
        ({}, {}, "caution"),
        ({"annotations_creators": ["crowdsourced"]}, {}, "ok"),
        ({"prose": "Each clip was rated by five listeners."}, {}, "ok"),
        ({}, {"label_source": "model"}, "ok"),
        ({}, {"label_source": "unknown"}, "caution"),
    ],
)
def test_where_labels_came_from(tmp_path, card, columns, level):
    write_corpus(tmp_path, [row | {"emotion": "calm"} | columns for row in utterances([0])], **card)
    finding = findings(tmp_path)["labels"]
    assert finding.level == level and "emotion" in finding.summary


def test_the_source_cards_layout(tmp_path):
    foreign.write_acting_transitions(tmp_path)
    found = findings(tmp_path)
    assert (found["synthesis"].level, found["labels"].level, found["audio"].level) == ("caution", "ok", "ok")
    assert "revision, seed" in found["synthesis"].summary and "all 4 samples" in found["audio"].summary


def test_unusable_audio_and_lost_samples_are_named(tmp_path):
    rows = utterances(range(5))
    for row, data in zip(
        rows, (rows[0]["audio"][:-900], b"junk", None, encoded(np.zeros(800))), strict=False
    ):
        row["audio"] = data
    info = {"splits": [{"name": "train", "num_examples": 6}, {"name": "test", "num_examples": 2}]}
    found = findings(write_corpus(tmp_path, rows, utterances([8, 9]), dataset_info=info))
    assert found["shards"].evidence == ["README.md declares 6 samples in train, and the data has 5"]
    assert (found["audio"].level, found["audio"].summary) == (
        "quarantine",
        "4 of 7 samples have unusable audio.",
    )
    for line, start in zip(
        found["audio"].evidence, ("0.audio", "1.audio", "2: has no", "3.audio: silent"), strict=True
    ):
        assert line.startswith(f"{TRAIN}/{start}")


def test_one_bad_clip_in_hundreds_is_a_caution(tmp_path):
    members = [(f"{n}.wav", encoded(np.sin(np.arange(80)) * n / 400, "WAV")) for n in range(1, 150)]
    assert (
        findings(foreign.write_tar(tmp_path / "a.tar", [*members, ("x.wav", b"")]))["audio"].level
        == "caution"
    )


def test_copies_and_speakers_across_splits(tmp_path):
    train, test = utterances(range(4)), utterances([4, 5])
    train[3]["audio"] = train[2]["audio"]
    as_wav = encoded(soundfile.read(io.BytesIO(train[0]["audio"]), dtype="int16")[0], "WAV")
    test[0] |= {"audio": as_wav, "speaker_id": 0}
    test[1]["audio"] = encoded(0.5 * soxr.resample(np.pad(voice(1), 3000), 16_000, 24_000), "MP3", 24_000)
    found = findings(write_corpus(tmp_path, train, test))
    assert found["duplicates"].evidence == [f"the same audio: {TRAIN}/2, {TRAIN}/3"]
    assert found["split_audio"].evidence == [
        f"{TEST}/0.audio (test) = {TRAIN}/0.audio (train)",
        f"probably {TEST}/1.audio (test) = {TRAIN}/1.audio (train)",
    ]
    assert found["split_speakers"].evidence == ["0: 1 in test, 2 in train"]
    levels = [found[check].level for check in ("duplicates", "split_audio", "split_speakers")]
    assert levels == ["caution", "quarantine", "caution"]


def test_a_copy_from_late_in_a_long_recording_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("seamline.audit.sound._MEASURED_S", 2)
    train, test = utterances([0]), utterances([1])
    train[0]["audio"] = encoded(np.concatenate([voice(seed, 1.6) for seed in (2, 3, 4)]))
    test[0]["audio"] = encoded(0.5 * voice(4, 1.6))
    assert findings(write_corpus(tmp_path, train, test))["split_audio"].evidence == [
        f"probably {TEST}/0.audio (test) = {TRAIN}/0.audio (train)"
    ]


def test_speakers_that_no_column_names_are_unchecked_not_fine(tmp_path):
    rows = [[{"audio": row["audio"]} for row in utterances([seed])] for seed in (0, 1)]
    assert findings(write_corpus(tmp_path, *rows))["split_speakers"].level == "unchecked"


def test_noisy_clipped_quiet_and_narrow_audio_is_named(tmp_path):
    rows, hiss = utterances(range(5)), np.random.default_rng(0).standard_normal(len(voice(0)))
    narrow = soxr.resample(soxr.resample(voice(3), 16_000, 8000), 8000, 16_000)
    faulty = [voice(0) + 0.5 * voice(0).std() * hiss, (20 * voice(1)).clip(-1, 1), voice(2) / 30, narrow]
    for row, samples in zip(rows, faulty, strict=False):
        row["audio"] = encoded(samples)
    finding = findings(write_corpus(tmp_path, rows))["quality"]
    assert finding.level == "caution" and finding.summary.startswith("4 of 7 recordings")
    assert [line.split(" (")[0] for line in finding.evidence] == [
        f"{TRAIN}/{index}.audio: {fault}"
        for index, fault in enumerate(("noisy", "clipped", "nearly silent", "narrow-band"))
    ]


def test_our_own_release_is_verified(release):
    assert seamline.audit_dataset(release, workers=1).verdict != "quarantine"
    (release / "candidates.parquet").unlink()
    finding = findings(release)["hashes"]
    assert finding.level == "quarantine" and "candidates.parquet" in finding.evidence[0]


def test_real_whisper_finds_a_text_that_the_audio_does_not_say(data, tmp_path):
    lines = {"0002": "in being comparatively modern.", "0008": "has never been surpassed."}
    rows = [
        {
            "audio": (data / f"speech/ljspeech/LJ001-{number}.flac").read_bytes(),
            "text": text,
            "raw_text": text,
        }
        for number, text in lines.items()
    ]
    options = {"spot_check": 5, "asr_model": "openai/whisper-tiny"}
    assert (
        findings(foreign.write_parquet(tmp_path / "a.parquet", rows), **options)["transcripts"].level == "ok"
    )
    rows[1]["text"] = "Oh, wonderful, another meeting."
    finding = findings(foreign.write_parquet(tmp_path / "a.parquet", rows), **options)["transcripts"]
    assert finding.level == "quarantine" and finding.summary.startswith("1 of 2")
    assert finding.evidence[-1].startswith("a.parquet/1.audio") and "matches raw_text" in finding.evidence[-1]


@pytest.mark.parametrize(
    "arguments", [["nowhere"], ["."], [".", "--spot-check", "-1"], [".", "--asr-model", "x/y"]]
)
def test_bad_usage_is_exit_2(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert cli("audit", *arguments).code == 2
