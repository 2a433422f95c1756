import pytest

from corpora import lhotse_recording, write
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.sources.layouts import read_corpus
from support import speech, write_audio


def corpus_of(folder, files, layout=None, **renames):
    """Readers never open audio, so an empty file will do."""
    for name, lines in files.items():
        write(folder / name, *([lines] if isinstance(lines, str | dict) else lines))
    return read_corpus(FileTree.of(folder), layout, renames)


def cells(corpus, *columns):
    return sorted((tuple(entry.row.get(name) for name in columns) for entry in corpus.entries), key=str)


WAVS = {"wavs/a.wav": [], "wavs/b.wav": []}


@pytest.mark.parametrize(
    ("lines", "layout", "rows"),
    [
        (["a|One.", "b|Two."], "ljspeech", [(None, "One."), (None, "Two.")]),
        (["a.wav|One.", "wavs/b.wav|Two."], "ljspeech", [(None, "One."), (None, "Two.")]),
        (["Mine", "id|text", "a|One.", "", "b|Two.|"], "ljspeech", [(None, "One."), (None, "Two.")]),
        (["a|In 1984|In nineteen eighty-four", "b|Yes|Yes"], "ljspeech", [(None, "In 1984"), (None, "Yes")]),
        (['a|"Hi"', 'b|"""Hi"", I said"'], "ljspeech", [(None, '"Hi"'), (None, '"Hi", I said')]),
        (['"a"|"One."', '"b"|"Two."'], "ljspeech", [(None, "One."), (None, "Two.")]),
        (
            ["audio_file|text|speaker_name", "a|I go|ann", "b|I stay|bob"],
            "ljspeech",
            [("ann", "I go"), ("bob", "I stay")],
        ),
        (["a|ann|One.", "b|bob|Two."], "piper", [("ann", "One."), ("bob", "Two.")]),
        (["a|Ann Lee|One.", "b|Ann Lee|Two."], "piper", [("Ann Lee", "One."), ("Ann Lee", "Two.")]),
    ],
)
def test_ljspeech_and_piper_are_told_apart(tmp_path, lines, layout, rows):
    corpus = corpus_of(tmp_path, WAVS | {"metadata.csv": lines})
    assert (corpus.layout, cells(corpus, "speaker", "text")) == (layout, rows)
    assert cells(corpus, "uid", "file_name") == [("a", "wavs/a.wav"), ("b", "wavs/b.wav")]


def test_columns_choose_ljspeechs_normalized_text(tmp_path):
    corpus = corpus_of(tmp_path, WAVS | {"metadata.csv": "a|Dr. No|Doctor No"}, text="normalized_text")
    assert cells(corpus, "text", "source_text") == [("Doctor No", "Dr. No")]


def test_a_list_of_everything_does_not_repeat_the_splits(tmp_path):
    tables = {"metadata.csv": ["a|One", "b|Two"], "metadata_test.csv": "b|Two"}
    assert cells(corpus_of(tmp_path, WAVS | tables), "uid", "split") == [("a", None), ("b", "test")]


def test_kaldi_without_segments_speakers_or_a_plain_id(tmp_path):
    files = {
        "wav.scp": ["a.1 wavs/a.wav", f"b {tmp_path}/wavs/b.wav"],
        "utt2spk": ["a.1 a.1", "b bob"],
        "spk2gender": "bob m",
        "text": ["b  two words ", "c lost"],
        "feats.scp": "b x.ark:2",
    }
    corpus = corpus_of(tmp_path, WAVS | files)
    assert cells(corpus, "file_name", "uid", "utterance_id", "speaker", "gender", "text") == [
        ("wavs/a.wav", None, "a.1", None, None, None),
        ("wavs/b.wav", "b", "b", "bob", "m", "two words"),
    ]
    assert corpus.unread == ["feats.scp"]
    assert "have no audio, and were left out: c." in corpus.notes[0] and "no line for: a.1" in corpus.notes[1]


def test_a_kaldi_segment_may_run_to_the_end(tmp_path):
    corpus = corpus_of(tmp_path, WAVS | {"wav.scp": "r wavs/a.wav", "segments": "u r 1.5 -1"})
    assert cells(corpus, "start_s", "end_s") == [(1.5, None)]


def test_a_command_is_never_run(tmp_path):
    with pytest.raises(InputError, match=r"wav.scp line 2 is a command"):
        corpus_of(tmp_path, WAVS | {"wav.scp": ["a wavs/a.wav", f"b touch {tmp_path}/ran |"]})
    assert not (tmp_path / "ran").exists()


def test_a_moved_corpus_is_found_by_its_paths_and_never_by_a_name_alone(tmp_path):
    lines = ["a /old/home/wavs/a.wav", "b /old/home/others/b.wav"]
    corpus = corpus_of(tmp_path, WAVS | {"wav.scp": lines})
    assert cells(corpus, "file_name") == [("old/home/others/b.wav",), ("wavs/a.wav",)]
    assert "listed under /old/home was found" in corpus.notes[0]


def test_nemo_cuts_only_files_that_have_an_offset(tmp_path):
    lines = [
        {"audio_filepath": "wavs/a.wav", "duration": 1.0, "text_filepath": "first.txt"},
        {"audio_filepath": "wavs/a.wav", "offset": 2, "duration": 1.5, "text": "second"},
        {"audio_filepath": "wavs/b.wav", "duration": 3.0, "normalized_text": "whole"},
    ]
    corpus = corpus_of(tmp_path, WAVS | {"metadata.jsonl": lines, "first.txt": "first"})
    assert cells(corpus, "text", "start_s", "end_s") == [
        ("first", 0, 1),
        ("second", 2, 3.5),
        ("whole", None, None),
    ]


@pytest.mark.parametrize(("duration", "end"), [(2.9, None), (1.5, 1.5)])
def test_nemo_takes_no_more_than_the_duration(tmp_path, duration, end):
    write_audio(tmp_path / "a.wav", speech(3))
    corpus = corpus_of(tmp_path, {"all.json": {"audio_filepath": "a.wav", "duration": duration}})
    assert cells(corpus, "end_s") == [(end,)]


RECORDING = lhotse_recording("r", "wavs/a.wav")
SUPERVISION = {"id": "u", "recording_id": "r", "start": 0.5, "duration": 1.0, "channel": 0, "text": "Hi"}
CUT = {"id": "c", "start": 2.0, "duration": 2.0, "channel": 0, "recording": RECORDING, "type": "MonoCut"}


def test_a_supervision_counts_from_the_start_of_its_cut(tmp_path):
    cuts = [CUT | {"supervisions": [SUPERVISION | {"custom": {"age": 3}}]}, CUT | {"start": 0.0}]
    corpus = corpus_of(tmp_path, WAVS | {"cuts_test.jsonl": cuts})
    assert cells(corpus, "uid", "start_s", "end_s", "text", "age", "split") == [
        ("c", 0, 2, None, None, "test"),
        ("u", 2.5, 3.5, "Hi", 3, "test"),
    ]


def test_a_supervision_takes_the_file_of_its_channel(tmp_path):
    second = {"type": "file", "channels": [1], "source": "wavs/b.wav"}
    files = {
        "recordings.jsonl": RECORDING | {"sources": [*RECORDING["sources"], second]},
        "supervisions.jsonl": SUPERVISION | {"channel": 1, "start": 0, "duration": 4.0},
    }
    assert cells(corpus_of(tmp_path, WAVS | files), "file_name", "end_s") == [("wavs/b.wav", None)]


def recorded(**changes):
    return {"recordings.jsonl": RECORDING | changes, "supervisions.jsonl": SUPERVISION}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"metadata.csv": ["a|One", "b|Two|three", "c|Four"]}, "line 2 has 3 cells, not 2"),
        ({"wav.scp": "r wavs/a.wav", "segments": "u r 2 1"}, "line 1: it starts at 2 s and ends at 1 s"),
        ({"wav.scp": "r wavs/a.wav", "segments": "u q 0 1"}, "has no recording q"),
        ({"wav.scp": ["r wavs/a.wav", "r wavs/b.wav"]}, "line 2 repeats the id r"),
        ({"wav.scp": "r wavs/a.wav", "segments": ""}, "segments is empty"),
        ({"metadata.csv": ["a;One", "b;Two"]}, "has no header"),
        ({"metadata.csv": ["file_name,start_s,end_s", "wavs/a.wav,,2"]}, "an end and no start"),
        ({"wavs/a.txt": "0.5,1.5,One"}, "line 1 is no label"),
        ({"wav.scp": "r all.ark:17"}, "a place in an archive"),
        ({"metadata.csv": ["file_name,start_s,end_s", "wavs/a.wav,0:01,2"]}, "'0:01' is not a time"),
        (recorded(sources=[{"type": "command", "channels": [0], "source": "x"}]), "is a command"),
        (recorded(transforms=[{"name": "Speed", "kwargs": {}}]), "would apply Speed"),
        (recorded(id="q"), "no manifest has the recording r"),
        ({"cuts.jsonl": [CUT, {"id": "m", "tracks": [], "type": "MixedCut"}]}, "line 2: this MixedCut"),
        ({"wavs/a.txt": ["0\t1\tOne", "two"]}, "line 2 is no label"),
        ({"wavs/a.srt": "1\n00:00:00,000 --> 00:00:01,000\nA\n\n2\n00:01 -> 00:02\nB"}, "line 6: the times"),
        ({"wavs/a.TextGrid": "nothing"}, "cannot be read as a TextGrid"),
    ],
)
def test_faults_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        corpus_of(tmp_path, WAVS | files)


def grid(short=False, **tiers):
    """As Praat's manual lays out its two text formats."""
    lines = ["xmin = 0", "xmax = 60", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", "xmax = 60"]
        lines.append(f"intervals: size = {len(intervals)}")
        for index, (start, end, text) in enumerate(intervals, 1):
            lines += [f"intervals [{index}]:", f"xmin = {start}", f"xmax = {end}", f'text = "{text}"']
    if short:
        lines = [line.split(" = ")[-1].removeprefix("tiers? ") for line in lines if not line.endswith(":")]
    return ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *lines]


SAID = [(0, 1, ""), (1, 2.5, 'Say ""hi""'), (3, 4, "Then go")]
TIMED = [('Say "hi"', 1, 2.5), ("Then go", 3, 4)]
WORDS = [(0, 0.2, "sil"), (0.2, 0.5, "then"), (0.5, 0.9, "go")]


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.lab", ["Then", "go "], [("Then go", None, None)]),
        ("a.TXT", "0 46797 Then go", [("Then go", None, None)]),
        ("a.txt", ['1,0\t2,5\tSay "hi"', "\\\t80\t900", "2.7\t2.7\tmark", "3\t4\tThen go"], TIMED),
        (
            "a.en.srt",
            '1\n00:00:01,000 --> 00:00:02,500\n<i>Say</i>\n"hi"\n\n2\n00:00:03,000 --> 00:00:04,000\nThen go',
            TIMED,
        ),
        (
            "a.vtt",
            "WEBVTT\n\nx\n00:01.000 --> 00:02.500\nSay &quot;hi&quot;\n\nNOTE no\n\n"
            "00:03.000 --> 00:04.000\nThen go",
            TIMED,
        ),
        ("a.TextGrid", grid(speech=SAID), TIMED),
        ("a.TextGrid", grid(short=True, speech=SAID), TIMED),
        ("a.TextGrid", grid(words=WORDS, phones=[(0.2, 0.3, "DH")]), [("then go", None, None)]),
        ("a.TextGrid", grid(words=[*WORDS, (40, 41, "on")]), [("on", 40, 41), ("then go", 0.2, 0.9)]),
    ],
)
def test_each_kind_of_transcript(tmp_path, name, content, rows):
    corpus = corpus_of(tmp_path, {"a.wav": [], name: content})
    assert (corpus.layout, corpus.unread, cells(corpus, "text", "start_s", "end_s")) == (
        "transcripts",
        [],
        rows,
    )


@pytest.mark.parametrize("short", [False, True])
def test_a_textgrid_that_is_cut_short_is_refused(tmp_path, short):
    with pytest.raises(InputError, match="declares 3 intervals, and holds 2"):
        corpus_of(tmp_path, {"a.wav": [], "a.TextGrid": grid(short, speech=SAID)[: -3 if short else -4]})


def test_tiers_are_speakers_only_where_that_is_said(tmp_path):
    files = {"a.wav": [], "a.TextGrid": grid(Ann=SAID[:2], Bob=SAID[2:])}
    assert cells(corpus_of(tmp_path, files), "speaker", "tier") == [(None, "Ann"), (None, "Bob")]
    assert cells(corpus_of(tmp_path, files, speaker="tier"), "speaker") == [("Ann",), ("Bob",)]
    files["a.TextGrid"] = grid(**{"Ann - words": WORDS, "Bob - words": [(2, 3, "no")]})
    assert cells(corpus_of(tmp_path, files), "speaker", "text") == [("Ann", "then go"), ("Bob", "no")]


def test_tiers_on_top_of_each_other_need_a_choice(tmp_path):
    files = {"a.wav": [], "a.TextGrid": grid(german=[(1, 2.5, "Sag hallo")], english=SAID)}
    with pytest.raises(InputError, match="german, english at the same times"):
        corpus_of(tmp_path, files)
    corpus = corpus_of(tmp_path, files, text="german")
    assert cells(corpus, "text") == [("Sag hallo",)] and "not read: english" in corpus.notes[0]


def test_a_numbered_voice_is_not_one_person_in_two_files(tmp_path):
    cue = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v {}>Hi".format
    corpus = corpus_of(tmp_path, WAVS | {"wavs/a.vtt": cue("Ann"), "wavs/b.vtt": cue("Speaker 1")})
    assert cells(corpus, "speaker", "voice") == [("Ann", None), (None, "Speaker 1")]


@pytest.mark.parametrize(
    ("audio", "others", "texts"),
    [
        (["wav/ann/1.wav", "wav/bob/1.wav"], ["txt/ann/1.txt", "txt/bob/1.txt"], [0, 1]),
        (["wav48/p1/p1_1_mic1.flac", "wav48/p1/p1_1_mic2.flac"], ["txt/p1/p1_1.txt"], [0, 0]),
        (["ann/1.wav", "bob/1.wav"], ["ann/text/1.txt", "text/bob/1.txt"], [0, 1]),
        (["wavs/1.wav"], ["1.txt"], [0]),
        (["1.wav"], ["1.original.txt", "1.normalized.txt"], [1]),
        (["ann/1.wav", "bob/1.wav"], ["ann/1.txt"], [0, None]),
        (["ann/1.wav", "bob/1.wav"], ["txt/1.txt"], [None, None]),
    ],
)
def test_a_transcript_is_taken_only_where_no_other_fits(tmp_path, audio, others, texts):
    corpus = corpus_of(tmp_path, dict.fromkeys(audio, ()) | {name: name for name in others})
    assert [entry.row.get("text") for entry in corpus.entries] == [
        n if n is None else others[n] for n in texts
    ]
    assert set(corpus.unread) == {name for index, name in enumerate(others) if index not in texts}


@pytest.mark.parametrize(
    "names", [("left", "Right"), ("channel 1", "channel 2"), ("ch0", "ch1"), ("Ann (ch A)", "Bob (ch B)")]
)
def test_a_tier_may_name_its_channel(tmp_path, names):
    tiers = {names[0]: [(1, 3, "Say hi")], names[1]: [(1.1, 3, "Then go")]}
    corpus = corpus_of(tmp_path, {"a.wav": [], "a.TextGrid": grid(**tiers)})
    assert cells(corpus, "text", "channel") == [("Say hi", 0), ("Then go", 1)]
