"""Lists of segments (STM, RTTM and a recogniser's JSON), and the channels that rows name."""

import json

import pytest

from corpora import cells_of, lay_out, lhotse_recording, listed, recipe_source
from seamline.errors import InputError
from seamline.sources.listing import list_folder

TIMED = ("file_name", "start_s", "end_s", "speaker", "text")


def turn(file, start, duration, speaker, channel=1):
    return f"SPEAKER {file} {channel} {start} {duration} <NA> <NA> {speaker} <NA> <NA>"


def test_ted_lium(tmp_path):
    files = {
        "dev/sph/AnnLee_2009.sph": [],
        "dev/stm/AnnLee_2009.stm": [
            ';; LABEL "o" "Overall" "All of it"',
            "AnnLee_2009 1 inter_segment_gap 0 1.5 <o,,unknown> ignore_time_segment_in_scoring",
            "AnnLee_2009 1 Ann_Lee 1.5 4 <o,f0,female> <sil> so the(2) end (AnnLee_2009-1.5-4-F0_F-S1)",
        ],
        "train/sph/Bob_2010.sph": [],
        "train/stm/Bob_2010.stm": [
            "Bob_2010 1 Bob_2010 2 3 <NA> <unk> well",
            "Bob_2010 1 Bob_2010 3 4 <unk> no",
        ],
    }
    assert cells_of(listed(tmp_path, files), *TIMED, "split") == [
        ("dev/sph/AnnLee_2009.sph", 1.5, 4, "Ann_Lee", "so the end", "validation"),
        ("train/sph/Bob_2010.sph", 2, 3, "Bob_2010", "<unk> well", "train"),
        ("train/sph/Bob_2010.sph", 3, 4, "Bob_2010", "<unk> no", "train"),
    ]


@pytest.mark.parametrize(
    ("name", "written"), [("talk", "talk"), ("talk", "waveform"), ("my talk", "my talk")]
)
def test_pyannotes_turns_of_one_file(tmp_path, name, written):
    lines = [
        turn(written, 0.5, 1.25, "SPEAKER_00"),
        turn(written, 2, 1, "SPEAKER_01"),
        turn(written, 3, 0, "SPEAKER_00"),
    ]
    listing = listed(tmp_path, {f"{name}.wav": [], f"{name}.rttm": lines})
    assert cells_of(listing, *TIMED[1:], "channel") == [
        (0.5, 1.75, "SPEAKER_00", None, None),
        (2, 3, "SPEAKER_01", None, None),
    ]


@pytest.mark.parametrize("label", ["SPEAKER_00", "spk00", "A"])
def test_the_first_voice_of_two_files_is_not_one_person(tmp_path, label):
    listing = listed(
        tmp_path, {"a.wav": [], "b.wav": [], "all.rttm": [turn("a", 0, 1, label), turn("b", 0, 1, label)]}
    )
    assert recipe_source(tmp_path)["speakers"] == "voices"
    assert cells_of(listing, "speaker") == [(f"a/{label}",), (f"b/{label}",)]
    assert cells_of(list_folder(tmp_path / "corpus"), "speaker", "voice") == [(None, label)] * 2


def test_an_rttm_keeps_a_corpus_wide_speaker_and_its_words(tmp_path):
    words = [
        f"LEXEME a 1 {at} 0.2 {word} lex FEE005 <NA>"
        for at, word in ((0.5, "there"), (0.1, "hi"), (5, "far"))
    ]
    both = [turn("b", 2, 1, "FEE005"), turn("b", 2, 1, "MEE006")]
    lines = [
        "SPKR-INFO a 1 <NA> <NA> <NA> unknown FEE005 <NA>",
        turn("a", 0, 1, "FEE005"),
        turn("b", 0, 1, "FEE005"),
    ]
    listing = listed(
        tmp_path, {"a.Mix-Headset.wav": [], "b.wav": [], "rttms/test.rttm": lines + words + both}
    )
    assert cells_of(listing, "speaker", "text", "split") == [
        ("FEE005", "hi there", "test"),
        ("FEE005", None, "test"),
    ]
    assert "two speakers from start to end" in " ".join(listing.notes)


@pytest.mark.parametrize(
    "content",
    [
        {
            "text": " Hi. Bye.",
            "segments": [
                {"start": 0, "end": 1.5, "text": " Hi.", "tokens": [1]},
                {"start": 61, "end": 62, "text": " Bye."},
            ],
        },
        {
            "text": " Hi. Bye.",
            "chunks": [{"timestamp": [0, 1.5], "text": " Hi."}, {"timestamp": [61, 62], "text": " Bye."}],
        },
        {
            "transcription": [
                {"timestamps": {"from": "00:00:00,000", "to": "00:00:01,500"}, "text": " Hi."},
                {"timestamps": {"from": "00:01:01,000", "to": "00:01:02,000"}, "text": "Bye."},
            ]
        },
        [
            {"start_time": "0:00:00.00", "end_time": "0:00:01.50", "words": "Hi."},
            {"start_time": "61", "end_time": "62", "words": "Bye."},
        ],
    ],
    ids=["whisper", "transformers", "whisper.cpp", "chime"],
)
def test_a_recognisers_json(tmp_path, content):
    listing = listed(tmp_path, {"a.mp3": [], "a.json": json.dumps(content)})
    assert cells_of(listing, "start_s", "end_s", "text") == [(0, 1.5, "Hi."), (61, 62, "Bye.")]


def test_corrected_subtitles_beat_the_json_beside_them(tmp_path):
    files = {
        "a.mp3": [],
        "a.json": {"segments": [{"start": 0, "end": 1, "text": "High"}]},
        "a.srt": "1\n00:00:00,000 --> 00:00:01,000\nHi",
    }
    assert cells_of(listed(tmp_path, files), "text") == [("Hi",)]


STEREO = lhotse_recording("call", "call.wav") | {
    "sources": [{"type": "file", "channels": [2, 3], "source": "call.wav"}]
}
SIDES = (("Hi", 0), ("Yes", 1))
CALLS = {
    "lhotse": {
        "recordings.jsonl": STEREO,
        "supervisions.jsonl": [
            {"id": text, "recording_id": "call", "start": 1, "duration": 1, "channel": side + 2, "text": text}
            for text, side in SIDES
        ],
    },
    "stm, by letter": {"call.stm": ["call A ann 1 2 Hi", "call B bob 1 2 Yes"]},
    "stm, from 1": {"call.stm": ["call 1 ann 1 2 Hi", "call 2 bob 1 2 Yes"]},
    "rttm, from 0": {
        "call.rttm": [f"SPEAKER call {side} 1 1 {text} <NA> s{side} <NA>" for text, side in SIDES]
    },
    "kaldi": {
        "wav.scp": ["call-A call.wav", "call-B call.wav"],
        "reco2file_and_channel": ["call-A call A", "call-B call B"],
        "text": ["call-A Hi", "call-B Yes"],
    },
    "a table": {"metadata.csv": ["file_name,Channel,text", "call.wav,0,Hi", "call.wav,1.0,Yes"]},
    "a table, by side": {"metadata.csv": ["file_name,channel,text", "call.wav,Left,Hi", "call.wav,R,Yes"]},
}


@pytest.mark.parametrize("layout", CALLS)
def test_rows_that_differ_in_their_channel_alone(tmp_path, layout):
    listing = listed(tmp_path, CALLS[layout] | {"call.wav": []})
    assert cells_of(listing, "text", "channel") == list(SIDES)
    assert [field.type for field in listing.fields if field.name == "channel"] == ["integer"]


def test_a_side_that_kaldi_saved_by_itself_names_no_channel(tmp_path):
    files = {"call-B.wav": [], "wav.scp": "call-B call-B.wav", "reco2file_and_channel": "call-B call B"}
    assert cells_of(listed(tmp_path, files), "channel") == [(None,)]


def test_a_youtube_channel_is_no_audio_channel(tmp_path):
    listing = listed(tmp_path, {"a.wav": [], "metadata.csv": ["file_name,channel", "a.wav,Cooking at Home"]})
    assert cells_of(listing, "channel", "source_channel") == [(None, "Cooking at Home")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.stm": "a 1 ann 2"}, "line 1 should be: file, channel"),
        ({"a.stm": "a 1 ann 0:01 2 hi"}, "'0:01' is not a time"),
        ({"a.stm": "a left ann 1 2 hi"}, "'left' is no channel"),
        ({"a.rttm": "a 1 2 ann"}, "line 1 should be: SPEAKER"),
        ({"a.json": '{"text": "Hi"'}, "a.json is not JSON"),
        ({"a.json": {"segments": [{"text": "Hi"}]}}, "segment 1 has no start and end"),
        (
            {
                "a.json": {
                    "utterances": [
                        {"start": 0, "end": 900, "text": "Hi"},
                        {"start": 950, "end": 2000, "text": "Yes"},
                    ]
                }
            },
            "milliseconds",
        ),
        (
            {"metadata.csv": ["file_name,channel", "a.wav,0", "a.wav,1", "a.wav,-1"]},
            "line 4: -1 is no channel",
        ),
        ({"text.tsv": ["a\tA sentence that", "goes on here"]}, "line 2 has no id"),
        ({"x/b1.wav": [], "y/b1.wav": [], "text.tsv": "b1\tWhich one?"}, "b1 could be x/b1.wav, y/b1.wav"),
    ],
)
def test_faults_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        list_folder(lay_out(tmp_path, {"a.wav": []} | files))
