"""From `init` to `verify --deep --sources`: subtitles on the right audio, track and channel."""

import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
import yaml

import seamline
from films import Sound, write_film
from seamline.errors import InputError
from support import RATE, build, cli, speech, write_audio, write_csv

ANN, BOB = speech(2, 1, voice=1), speech(2, 2, voice=2, syllables=3)
QUIET = np.zeros(RATE, np.float32)
CLIPS = {"builder": "clips", "source": {"kind": "recordings", "path": "in"}}


def write_srt(path, *cues):
    path.parent.mkdir(exist_ok=True)
    blocks = (f"00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n\n" for text, start, end in cues)
    path.write_text("".join(blocks), "utf-8")


def write_call(path):
    """Ann is on channel 0 from 1 s to 3 s, and Bob on channel 1 from 2.5 s to 4.5 s."""
    samples = np.zeros((5 * RATE, 2), np.float32)
    samples[RATE : 3 * RATE, 0], samples[5 * RATE // 2 : 9 * RATE // 2, 1] = ANN, BOB
    return write_audio(path, samples)


def initialised(folder, *flags):
    recipe = folder / "recipe.yaml"
    run = cli("init", folder / "in", "--models", "none", "--license", "cc0-1.0", "-o", recipe, *flags)
    assert run.code == 0, run.err
    seamline.build(recipe, output=folder / "out", workers=1)
    return yaml.safe_load(recipe.read_text())


def checked(folder, member="audio"):
    """The rows in their order in the sources, each with its `samples`, once they replay and rebuild."""
    run = cli("verify", folder / "out", "--deep", "--sources", folder / "in")
    assert run.code == 0 and re.search("parts? replays? from", run.out), run.out + run.err
    run = cli(
        "build",
        folder / "out/recipe.yaml",
        "--sources",
        folder / "in",
        "-o",
        folder / "again",
        "--workers",
        1,
    )
    assert run.code == 0, run.err
    assert (folder / "again/SHA256SUMS").read_text() == (folder / "out/SHA256SUMS").read_text()
    release = seamline.open_release(folder / "out")
    rows = [row | {"samples": release.audio(row["uid"], member)[0]} for row in release]
    return sorted(
        rows,
        key=lambda row: (
            (row.get("file"), row.get("start"), row.get("file_channel") or 0) if member == "audio" else ()
        ),
    )


def is_voice(row, voice):
    return len(row["samples"]) == len(voice) and np.allclose(row["samples"], voice, atol=1e-3)


def test_cues_are_cut_on_the_containers_clock(tmp_path):
    write_film(tmp_path / "in/film.mkv", Sound({3: ANN, 7: np.concatenate([BOB, QUIET])}))
    write_srt(tmp_path / "in/film.srt", ("[SPEAKER_00]: Hello there", 3, 5), ("[SPEAKER_01]: Good day", 7, 9))
    initialised(tmp_path, "--builder", "clips")
    first, second = checked(tmp_path)
    assert is_voice(first, ANN) and is_voice(second, BOB) and "file_track" not in first
    assert (first["text"], second["text"]) == ("Hello there", "Good day") and first["speaker"] != second[
        "speaker"
    ]


def test_a_release_from_before_the_clock_still_replays(tmp_path, monkeypatch):
    from seamline.audio import decode
    from seamline.sources import parts, tracks

    write_film(tmp_path / "in/film.mkv", Sound({1: ANN}, "ger"), Sound({0: BOB}, "eng", "default"))
    with monkeypatch.context() as old:
        old.setattr(parts.StoreParts, "version", 4)
        old.setattr(tracks.ChosenTracks, "__getitem__", lambda self, name: self._files[name])
        old.setattr(
            parts, "source_blocks", lambda span, _: decode.blocks(tmp_path / "in/film.mkv", None, 0, False)
        )
        build(tmp_path, **CLIPS)
    run = cli("verify", tmp_path / "out", "--deep", "--sources", tmp_path / "in")
    assert run.code == 0 and "1 part replays" in run.out, run.out


@pytest.mark.parametrize(
    ("subtitles", "keys", "track"),
    [
        ("film.srt", {}, 0),
        ("film.srt", {"language": "en"}, 1),
        ("film.en.srt", {}, 1),
        ("film.srt", {"language": "de", "audio": {"track": 1}}, 1),
    ],
)
def test_the_track_is_chosen_and_replayed(tmp_path, subtitles, keys, track):
    sounds = (Sound({0: np.tile(ANN, 2)}, "ger", "default"), Sound({0: np.tile(BOB, 2)}, "eng"))
    write_film(tmp_path / "in/film.mkv", *sounds)
    write_srt(tmp_path / "in" / subtitles, ("Hello there", 2, 4))
    build(tmp_path, **CLIPS, **keys)
    (row,) = checked(tmp_path)
    assert row["file_track"] == track and is_voice(row, (ANN, BOB)[track])


def test_an_unclear_track_is_refused_and_never_skipped(tmp_path):
    write_film(tmp_path / "in/film.mkv", Sound({0: ANN}, "ger"), Sound({0: BOB}, "fre"))
    with pytest.raises(InputError, match=r"track 0 \(ger\), track 1 \(fre\)") as refusal:
        build(tmp_path, **CLIPS, language="en")
    assert "skip-bad" not in str(refusal.value)


def test_init_takes_the_subtitles_of_its_language_and_the_last_may_linger(tmp_path):
    write_audio(tmp_path / "in/A talk.wav", np.concatenate([QUIET, ANN]))
    write_srt(tmp_path / "in/A talk.en.vtt", ("Hello there", 1, 5))
    write_srt(tmp_path / "in/A talk.de.vtt", ("Guten Tag", 1, 3))
    initialised(tmp_path, "--builder", "clips", "--language", "en")
    (row,) = checked(tmp_path)
    assert row["text"] == "Hello there" and is_voice(row, ANN)


def test_a_last_cue_whose_words_are_cut_off_is_refused(tmp_path):
    write_audio(tmp_path / "in/a.wav", np.concatenate([QUIET, ANN]))
    write_srt(
        tmp_path / "in/a.srt", ("Hello there", 1, 2), ("These are more words than one second holds", 2, 5)
    )
    with pytest.raises(InputError, match=r"the file ends at 3\.000 s"):
        build(tmp_path, **CLIPS)


def test_an_audiobook_is_curated(tmp_path):
    sound = Sound({0: np.concatenate([QUIET, ANN, QUIET])})
    write_film(tmp_path / "in/book.m4b", sound, codec="aac", video=None, container="ipod")
    initialised(tmp_path, "--curate")
    assert [round(row["duration_s"]) for row in checked(tmp_path)] == [2]


def test_init_takes_each_channel_of_a_call_and_averages_ordinary_stereo(tmp_path):
    write_call(tmp_path / "in/call.wav")
    write_audio(tmp_path / "in/mono.wav", BOB)
    write_audio(tmp_path / "in/stereo.wav", np.stack([1.5 * ANN, 0.5 * ANN], axis=1))
    assert initialised(tmp_path, "--builder", "clips")["audio"] == {"channel": "each"}
    rows = checked(tmp_path)
    assert [row["file_channel"] for row in rows] == [0, 1, None, None] and is_voice(rows[3], ANN)
    call = soundfile.read(tmp_path / "in/call.wav")[0]
    assert is_voice(rows[0], call[:, 0]) and is_voice(rows[1], call[:, 1])

    build(tmp_path, **CLIPS, audio={"channel": "mix"})
    mixed = pq.read_table(tmp_path / "out/manifest.parquet")
    assert "file_channel" not in mixed.column_names
    assert {row["uid"] for row in rows} & set(mixed["uid"].to_pylist()) == {rows[2]["uid"], rows[3]["uid"]}


@pytest.mark.parametrize("kind", ["recordings", "pairs", "dataset"])
def test_a_build_that_names_no_channel_refuses_a_call(tmp_path, kind):
    write_call(tmp_path / "in/call.wav")
    write_csv(tmp_path / "pairs.csv", [{"partA": "in/call.wav", "partB": "in/call.wav"}])
    keys = {} if kind == "pairs" else {"builder": "clips", "source": {"kind": kind, "path": "in"}}
    with pytest.raises(InputError, match=r"different speech(.|\n)*call\.wav") as refusal:
        build(tmp_path, **keys)
    assert "skip-bad" not in str(refusal.value) and ("channel: each" in str(refusal.value)) == bool(keys)
    assert build(tmp_path, **keys, audio={"channel": "each" if keys else 1})["samples"] == (2 if keys else 1)


def test_a_call_is_cut_channel_by_channel(tmp_path):
    write_call(tmp_path / "in/call.wav")
    write_csv(tmp_path / "in/metadata.csv", [{"file_name": "call.wav", "uid": "call", "speaker": "agent"}])
    build(tmp_path, **CLIPS, audio={"channel": "each"}, segment={})
    rows = checked(tmp_path)
    assert [(row["uid"], row["speaker"]) for row in rows] == [
        ("call-ch0-0000", None),
        ("call-ch1-0000", None),
    ]
    assert [row["start"] / RATE for row in rows] == pytest.approx([1, 2.5], abs=0.3)


def test_each_supervision_has_its_own_channel(tmp_path):
    write_call(tmp_path / "in/call.wav")
    source = {"type": "file", "channels": [0, 1], "source": "call.wav"}
    recording = {
        "id": "call",
        "sources": [source],
        "sampling_rate": RATE,
        "num_samples": 5 * RATE,
        "duration": 5,
    }
    (tmp_path / "in/recordings.jsonl").write_text(json.dumps(recording))
    said = [
        {
            "id": f"u{side}",
            "recording_id": "call",
            "start": start,
            "duration": 2,
            "channel": side,
            "text": "Hi",
        }
        for side, start in enumerate((1, 2.5))
    ]
    (tmp_path / "in/supervisions.jsonl").write_text("\n".join(map(json.dumps, said)))
    assert "audio" not in initialised(tmp_path, "--builder", "clips")
    first, second = checked(tmp_path)
    assert (first["uid"], second["uid"]) == ("u0", "u1") and is_voice(first, ANN) and is_voice(second, BOB)


def test_a_text_goes_to_the_channel_that_speaks_it(tmp_path):
    write_call(tmp_path / "in/call.wav")
    write_srt(tmp_path / "in/call.srt", ("<v Ann>Hello there", 1, 3), ("<v Bob>Good day", 2.5, 4.5))
    write_call(tmp_path / "in/whole.wav")
    (tmp_path / "in/whole.txt").write_text("Hello there. Good day.")
    summary = build(tmp_path, **CLIPS, audio={"channel": "each"})
    ann, bob, whole = checked(tmp_path)
    assert (ann["speaker"], bob["speaker"]) == ("Ann", "Bob") and is_voice(ann, ANN) and is_voice(bob, BOB)
    assert whole["file_channel"] is None and any("averaged for 1 row" in note for note in summary["notes"])


def test_a_table_that_counts_channels_from_one_is_refused(tmp_path):
    write_call(tmp_path / "in/call.wav")
    write_csv(tmp_path / "in/metadata.csv", [{"file_name": "call.wav", "channel": side} for side in (1, 2)])
    with pytest.raises(InputError, match="has 2 channels, and no channel 2") as refusal:
        build(tmp_path, **CLIPS)
    assert "skip-bad" not in str(refusal.value)


def test_transitions_keep_each_part_on_its_channel(tmp_path):
    write_audio(tmp_path / "in/call.wav", np.stack([ANN, BOB], axis=1))
    rows = [{"file_name": "call.wav", "channel": side, "speaker": name} for side, name in enumerate("xy")]
    write_csv(tmp_path / "in/metadata.csv", rows)
    build(tmp_path, source=CLIPS["source"])
    pairs = checked(tmp_path, "partB")
    assert {(row["arm"], row["file_channelA"], row["file_channelB"]) for row in pairs} == {
        *(("continuous", side, side) for side in (0, 1)),
        *(("other_speaker", side, 1 - side) for side in (0, 1)),
    }
    assert all(is_voice(row, (ANN, BOB)[row["file_channelB"]][row["startB"] : row["endB"]]) for row in pairs)


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_a_click_that_a_calls_table_lists_stops_nothing(tmp_path, builder):
    write_call(tmp_path / "in/call.wav")
    turns = [(0, 1, 3, "ann"), (1, 2.5, 4.5, "bob"), (1, 0.5, 0.53, "bob")]
    keys = ("channel", "start_s", "end_s", "speaker")
    rows = [{"file_name": "call.wav"} | dict(zip(keys, turn, strict=True)) for turn in turns]
    write_csv(tmp_path / "in/metadata.csv", rows)
    summary = build(tmp_path, **CLIPS | {"builder": builder})
    assert "call.wav from 0.5 s to 0.53 s" in " ".join(summary["notes"]) and not summary["skipped"]
    seamline.verify(tmp_path / "out", deep=True, sources=tmp_path / "in")
    write_csv(tmp_path / "in/metadata.csv", [*rows, rows[2] | {"end_s": 2}])
    with pytest.raises(InputError, match=r"to 2 s on channel 1.*silent"):
        build(tmp_path, **CLIPS | {"builder": builder})
