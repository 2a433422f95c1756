"""Well-known corpora as they ship, through the recipe that `init` writes. Listing opens no audio."""

import json

import pytest

from corpora import cells_of, lay_out, listed, recipe_source
from seamline.errors import InputError
from seamline.sources.listing import list_folder

ONE, TWO = "The first thing said.", "And then, a second one!"


def said(listing):
    return cells_of(listing, "text", "speaker", "split")


def kaldi(**subsets):
    files = {}
    for subset, ids in subsets.items():
        files |= {f"wavs/{key}.wav": [] for key in ids}
        files[f"data/{subset}/wav.scp"] = [f"{key} wavs/{key}.wav" for key in ids]
    return files


@pytest.mark.parametrize(
    "subsets",
    [
        {"tr_no_dev": "ab", "dev": "c", "eval1": "d"},
        {"train": "abcd", "deveval": "cd", "tr_no_dev": "ab", "dev": "c", "eval1": "d"},
        {"train_nodev": "ab", "valid": "c", "eval2000": "d"},
        {"tr05_real": "ab", "dt05_real": "c", "et05_real": "d"},
        {"trainset": "ab", "evaluation": "c", "test": "d"},
    ],
)
def test_kaldi_folders_get_their_splits_in_the_recipe(tmp_path, subsets):
    listing = listed(tmp_path, kaldi(**subsets))
    assert cells_of(listing, "uid", "split") == [
        ("a", "train"),
        ("b", "train"),
        ("c", "validation"),
        ("d", "test"),
    ]
    assert sorted(recipe_source(tmp_path)["splits"].values()) == ["test", "train", "validation"]
    assert not listing.guessed_splits
    assert "were taken for splits" in " ".join(list_folder(tmp_path / "corpus").notes)


@pytest.mark.parametrize("unclear", ["train_dev", "test_dev93", "trainval", "cv", "heldout"])
def test_an_unclear_split_is_refused_until_the_recipe_settles_it(tmp_path, unclear):
    with pytest.raises(InputError, match=f"not clear which split is meant by {unclear}"):
        listed(tmp_path, kaldi(train_nodev="a", test="b", **{unclear: "c"}))
    assert recipe_source(tmp_path)["splits"][unclear] is None
    assert cells_of(list_folder(tmp_path / "corpus", splits={unclear: "mine"}), "split") == [
        ("mine",),
        ("test",),
        ("train",),
    ]


def test_a_test_set_inside_the_training_set_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than once"):
        listed(tmp_path, kaldi(train="abc", test="c", dev="d"))


def test_splits_can_name_any_folder(tmp_path):
    folder = lay_out(tmp_path, {"main/a.wav": [], "Kept back/b.wav": []})
    listing = list_folder(folder, splits={"main": "train", "kept back": "test", "gone": "x"})
    assert cells_of(listing, "file_name", "split") == [("Kept back/b.wav", "test"), ("main/a.wav", "train")]
    assert "source.splits names gone" in " ".join(listing.notes)


def arctic(voice):
    home = f"cmu_us_{voice}_arctic"
    return {
        **{f"{home}/{folder}/arctic_a000{n}.wav": [] for n in (1, 2) for folder in ("wav", "orig")},
        **{f"{home}/lab/arctic_a000{n}.lab": ["#", "0.185 125 pau", "0.3 125 ao"] for n in (1, 2)},
        f"{home}/etc/txt.done.data": [
            f'( arctic_a0001 "{ONE}" )',
            f'( arctic_a0002 "Say \\"{voice}\\" now." )',
        ],
    }


def mls(split, speaker, text):
    key = f"{speaker}_77_000000"
    return {
        f"mls_german/{split}/audio/{speaker}/77/{key}.flac": [],
        f"mls_german/{split}/transcripts.txt": f"{key}\t{text}",
        f"mls_german/{split}/segments.txt": f"{key}\thttp://127.0.0.1/book_01.mp3\t10.5\t22.1",
        f"mls_german/{split}/limited_supervision/9hr/handles.txt": key,
    }


def esd(speaker):
    parts = {"train": ONE, "evaluation": TWO, "test": "A third."}
    return {
        **{f"{speaker}/Angry/{part}/{speaker}_00035{n}.wav": [] for n, part in enumerate(parts)},
        f"{speaker}/{speaker}.txt": [
            f"{speaker}_00035{n}\t{text}\tAngry" for n, text in enumerate(parts.values())
        ],
    }


def jsut(subset, text):
    key = f"{subset.upper()}_0001"
    return {
        f"{subset}/wav/{key}.wav": [],
        f"{subset}/transcript_utf8.txt": f"{key}:{text}",
        f"{subset}/recording_info.txt": f"{key}:recorded on day 3",
    }


def jvs(speaker, *numbers):
    lines = [f"VOICEACTRESS100_00{n}:{speaker}の文{n}です。" for n in (1, 2)]
    audio = {f"{speaker}/parallel100/wav24kHz16bit/VOICEACTRESS100_00{n}.wav": [] for n in numbers}
    return audio | {f"{speaker}/parallel100/transcripts_utf8.txt": lines}


def fleurs(split, file, text):
    cells = ["1", file, text, text.lower()[:-1], " ".join(text.replace(" ", "|")), "16000", "FEMALE"]
    return {f"audio/{split}/{file}": [], f"{split}.tsv": "\t".join(cells)}


def emilia(speaker, text):
    key = f"EN_B00000_{speaker}_W000000"
    content = {"id": key, "wav": f"x/{key}.mp3", "text": f" {text}", "speaker": speaker, "dnsmos": 3.1}
    return {f"EN-B000000/{key}.mp3": [], f"EN-B000000/{key}.json": json.dumps(content, indent=1)}


TWO_FILES = {"wavs/a1.wav": [], "wavs/a2.wav": []}
NO_SPEAKERS = [(TWO, None, None), (ONE, None, None)]
SHIPPED = {
    "CMU ARCTIC": (
        arctic("bdl") | arctic("slt"),
        [
            ('Say "bdl" now.', "bdl", None),
            ('Say "slt" now.', "slt", None),
            (ONE, "bdl", None),
            (ONE, "slt", None),
        ],
    ),
    "MLS": (
        mls("train", "10087", ONE) | mls("dev", "252", TWO) | {"mls_german/metainfo.txt": "252 | F | dev"},
        [(TWO, "252", "validation"), (ONE, "10087", "train")],
    ),
    "ESD": (
        esd("0011") | esd("0012"),
        [
            (text, speaker, split)
            for text, split in (("A third.", "test"), (TWO, "validation"), (ONE, "train"))
            for speaker in ("0011", "0012")
        ],
    ),
    "JSUT": (
        jsut("basic5000", "水を買う。") | jsut("travel1000", "時刻は10:30です。"),
        [("時刻は10:30です。", None, None), ("水を買う。", None, None)],
    ),
    "JVS": (
        jvs("jvs001", 1) | jvs("jvs002", 2),
        [("jvs001の文1です。", "jvs001", None), ("jvs002の文2です。", "jvs002", None)],
    ),
    "FLEURS": (
        fleurs("train", "1004.wav", ONE) | fleurs("dev", "2231.wav", TWO),
        [(TWO, None, "validation"), (ONE, None, "train")],
    ),
    "Emilia": (emilia("S00000", ONE) | emilia("S00001", TWO), [(TWO, "S00001", None), (ONE, "S00000", None)]),
    "Emilia's first form": (
        {
            "EN/B0/S0/mp3/a1.mp3": [],
            "EN/B0/S1/mp3/a2.mp3": [],
            "EN/B0.jsonl": [
                {"id": "a1", "wav": "B0/S0/mp3/a1.mp3", "text": ONE, "speaker": "S0"},
                {"id": "a2", "wav": "B0/S1/mp3/a2.mp3", "text": TWO, "speaker": "S1"},
            ],
        },
        [(TWO, "S1", None), (ONE, "S0", None)],
    ),
    "AISHELL-1": (
        {
            "wav/train/S0002/BAC009S0002W0122.wav": [],
            "wav/test/S0764/BAC009S0764W0121.wav": [],
            "transcript/aishell_transcript_v0.8.txt": [
                "BAC009S0002W0122 今天 下雨",
                "BAC009S0724W0001 不在 这里",
                "BAC009S0764W0121  明天 天晴",
            ],
        },
        [("今天 下雨", "S0002", "train"), ("明天 天晴", "S0764", "test")],
    ),
    "AISHELL-3": (
        {
            "train/wav/SSB0005/SSB00050001.wav": [],
            "train/content.txt": "SSB00050001.wav\t下 xia4 雨 yu3",
            "train/label_train-set.txt": ["# id|pinyin|text", "SSB00050001|xia4 yu3 $|下雨$"],
        },
        [("下雨", "SSB0005", "train")],
    ),
    "MagicData": (
        {
            "dev/38_5/38_5_01.wav": [],
            "dev/TRANS.txt": ["UtteranceID\tSpeakerID\tTranscription", "38_5_01.wav\t38_5\t下雨"],
        },
        [("下雨", "38_5", "validation")],
    ),
    "DeepSpeech's tables": (
        TWO_FILES
        | {
            f"{split}.csv": ["wav_filename,wav_filesize,transcript", f'/data/wavs/{key}.wav,44,"{text}"']
            for split, key, text in (("train", "a1", ONE), ("test", "a2", TWO))
        },
        [(TWO, None, "test"), (ONE, None, "train")],
    ),
    "OpenSLR": (
        TWO_FILES | {"utt_spk_text.tsv": [f"a1\t7f3\t{ONE}", f"a2\t9c1\t{TWO}"]},
        [(TWO, "9c1", None), (ONE, "7f3", None)],
    ),
    "GPT-SoVITS": (
        {
            "slices/0.wav": [],
            "slices/1.wav": [],
            "slices.list": [
                "/data/voice/slices/0.wav|Ann Lee|EN|Yes",
                f"C:\\voice\\slices\\1.wav|Ann Lee|EN|{ONE}",
            ],
        },
        [(ONE, "Ann Lee", None), ("Yes", "Ann Lee", None)],
    ),
    "VITS": (
        TWO_FILES
        | {
            "filelists/train_filelist.txt": f"DUMMY2/a1.wav|83|{ONE}",
            "filelists/val_filelist.txt": f"DUMMY2/a2.wav|4|{TWO}",
        }
        | {"filelists/val_filelist.txt.cleaned": "DUMMY2/a2.wav|4|ænd ðɛn"},
        [(TWO, "4", "validation"), (ONE, "83", "train")],
    ),
    "GPT-SoVITS in Chinese": (
        TWO_FILES | {"asr.list": ["wavs/a1.wav|小林|ZH|你好。", "wavs/a2.wav|旅行者|ZH|我们走吧"]},
        [("你好。", "小林", None), ("我们走吧", "旅行者", None)],
    ),
    "CSS10": (
        {"alpen/alpen_0.wav": [], "meer/meer_0.wav": []}
        | {"transcript.txt": [f"alpen/alpen_0.wav|{ONE}|{ONE}|2.5", f"meer/meer_0.wav|{TWO}|{TWO}|3.1"]},
        NO_SPEAKERS,
    ),
    "VoxPopuli": (
        TWO_FILES | {"asr.tsv": ["id\traw_text\tspeaker_id", f"a1\t{ONE}\t12", f"a2\t{TWO}\tNone"]},
        [(TWO, None, None), (ONE, "12", None)],
    ),
    "Sphinx": (TWO_FILES | {"etc/an4.transcription": [f"<s> {ONE} </s> (a1)", f"{TWO} (a2)"]}, NO_SPEAKERS),
    "VoxForge": (
        {
            "wav/a1.wav": [],
            "wav/a2.wav": [],
            "etc/PROMPTS": ["ann-2008/mfc/a1 THE FIRST THING SAID", "ann-2008/mfc/a2 AND THEN A SECOND ONE"],
            "etc/prompts-original": [f"a1 {ONE}", f"a2 {TWO}"],
        },
        NO_SPEAKERS,
    ),
    "a JSON object of texts": (
        TWO_FILES | {"texts.json": json.dumps({"a1": ONE, "a2": TWO}, indent=2)},
        NO_SPEAKERS,
    ),
    "an AudioFolder of ids": (
        TWO_FILES | {"metadata.csv": ["file_name,text", f"a1,{ONE}", f'a2,"{TWO}"']},
        NO_SPEAKERS,
    ),
    "a table of speakers, and transcripts": (
        TWO_FILES
        | {
            "metadata.csv": ["file_name,speaker", "wavs/a1.wav,ann", "wavs/a2.wav,bob"],
            "wavs/a1.txt": ONE,
            "wavs/a2.txt": TWO,
        },
        [(TWO, "bob", None), (ONE, "ann", None)],
    ),
    "an unpacked WebDataset": (
        {"a1.flac": [], "a1.json": {"speaker_id": 7}, "a1.txt": ONE},
        [(ONE, "7", None)],
    ),
    "Speech Commands": (
        {
            **{f"{name}_nohash_0.wav": [] for name in ("yes/0a7c2a8d", "marvin/0a7c2a8d", "yes/ffd2ba2f")},
            "_background_noise_/pink_noise.wav": [],
            "testing_list.txt": "yes/ffd2ba2f_nohash_0.wav",
        },
        [("marvin", "0a7c2a8d", "train"), ("yes", "0a7c2a8d", "train"), ("yes", "ffd2ba2f", "test")],
    ),
}


@pytest.mark.parametrize("corpus", SHIPPED)
def test_texts_speakers_and_splits(tmp_path, corpus):
    files, expected = SHIPPED[corpus]
    assert said(listed(tmp_path, files)) == sorted(expected, key=str)
    assert said(list_folder(tmp_path / "corpus")) == sorted(expected, key=str)


def test_a_list_keeps_its_other_cells(tmp_path):
    listing = listed(tmp_path, fleurs("train", "1004.wav", ONE))
    assert cells_of(listing, "column_1", "normalized_text", "gender") == [("1", ONE.lower()[:-1], "FEMALE")]
    folder = lay_out(tmp_path / "esd", esd("0011"))
    assert set(cells_of(list_folder(folder, renames={"task": "column_3"}), "task")) == {("Angry",)}


def test_a_sentences_number_is_not_taken_for_a_file(tmp_path):
    listing = listed(
        tmp_path, {"1.wav": [], "2.wav": [], "all.tsv": [f"2\t1.wav\t{ONE}", f"1\t2.wav\t{TWO}"]}
    )
    assert cells_of(listing, "file_name", "text") == [("1.wav", ONE), ("2.wav", TWO)]


def test_each_list_means_the_ids_of_its_own_folder(tmp_path):
    files = {"train/1.wav": [], "test/1.wav": [], "test/2.wav": []}
    lists = {"train.txt": [f"1\t{ONE}", "2\tA lost recording."], "test.txt": f"1\t{TWO}"}
    listing = listed(tmp_path, files | lists)
    assert cells_of(listing, "file_name", "text") == [("test/1.wav", TWO), ("train/1.wav", ONE)]
    assert listing.unlisted == ["test/2.wav"] and "have no audio, and were left out: 2" in " ".join(
        listing.notes
    )


def test_reported_clips_of_spontaneous_speech_stay_out(tmp_path):
    header = "client_id\taudio_id\taudio_file\tprompt\ttranscription\tsplit"
    rows = [
        f"c1\t1\t1.mp3\tWhy so?\t{ONE}\tdev",
        "c2\t2\t2.mp3\tWhy so?\t\t",
        f"c2\t3\t3.mp3\tWhy so?\t{TWO}\ttrain",
    ]
    reports = [
        "client_id\taudio_file\treason",
        *(f"c9\t{n}.mp3\tpersonally_identifiable_information" for n in (3, 4)),
    ]
    files = {f"audios/{n}.mp3": [] for n in range(1, 5)} | {
        "ss-corpus-en.tsv": [header, *rows],
        "ss-reported-audios-en.tsv": reports,
    }
    expected = [("audios/1.mp3", ONE, "c1", "validation"), ("audios/2.mp3", None, "c2", "unassigned")]
    for listing in (
        listed(tmp_path, files),
        list_folder(tmp_path / "corpus", tmp_path / "corpus/ss-corpus-en.tsv"),
    ):
        assert cells_of(listing, "file_name", "text", "speaker", "split") == expected


VCTK = {
    **{f"wav48_silence_trimmed/p225/p225_001_mic{n}.flac": [] for n in (1, 2)},
    "wav48_silence_trimmed/p280/p280_001_mic1.flac": [],
    "txt/p225/p225_001.txt": ONE,
    "txt/p280/p280_001.txt": ONE,
}


def test_one_microphone_is_taken_and_the_recipe_can_choose(tmp_path):
    def files(listing):
        return [entry.span[0].rpartition("/")[2] for entry in listing.entries]

    listing, folder = listed(tmp_path, VCTK), tmp_path / "corpus"
    assert recipe_source(tmp_path)["microphone"] == "mic1" and said(listing) == [
        (ONE, "p225", None),
        (ONE, "p280", None),
    ]
    assert files(listing) == files(list_folder(folder)) == ["p225_001_mic1.flac", "p280_001_mic1.flac"]
    second = list_folder(folder, microphone="MIC2")
    assert files(second) == ["p225_001_mic2.flac"] and "p280_001" in " ".join(second.notes)
    assert len(files(list_folder(folder, microphone="all"))) == 3
    with pytest.raises(InputError, match="The files name: mic1, mic2"):
        list_folder(folder, microphone="mic3")


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        (
            {f"ES2002a/audio/ES2002a.{name}.wav": [] for name in ("Array1-01", "Headset-0", "Mix-Headset")},
            ["ES2002a/audio/ES2002a.Mix-Headset.wav"],
        ),
        ({"F01/wav_arrayMic/1.wav": [], "F01/wav_headMic/1.wav": []}, ["F01/wav_headMic/1.wav"]),
        (
            {"a_mic1.wav": [], "a_mic2.wav": [], "a_mic1.txt": ONE, "a_mic2.txt": TWO},
            ["a_mic1.wav", "a_mic2.wav"],
        ),
    ],
)
def test_microphones_of_other_corpora(tmp_path, files, kept):
    assert [entry.span[0] for entry in listed(tmp_path, files).entries] == kept


def test_gigaspeech(tmp_path):
    def recording(key, subset, *texts):
        segments = [
            {
                "sid": f"{key}_S{n}",
                "speaker": "N/A",
                "begin_time": n,
                "end_time": n + 0.5,
                "text_tn": text,
                "subsets": [subset],
            }
            for n, text in enumerate(texts)
        ]
        return {"aid": key, "path": f"audio/podcast/P0001/{key}.opus", "segments": segments}

    recordings = [
        recording("POD1", "{XL}", "WELL <COMMA> YES <PERIOD>", "<MUSIC>"),
        recording("POD2", "{DEV}", "NO"),
        recording("POD3", "{XL}", "GONE"),
    ]
    files = {f"audio/podcast/P0001/POD{n}.opus": [] for n in (1, 2)}
    listing = listed(
        tmp_path,
        files | {"GigaSpeech.json": json.dumps({"dataset": "GigaSpeech", "audios": recordings}, indent=4)},
    )
    assert cells_of(listing, "uid", "end_s", "text", "speaker", "split") == [
        ("POD1_S0", 0.5, "WELL, YES.", None, "train"),
        ("POD2_S0", 0.5, "NO", None, "validation"),
    ]
    assert "POD3" in " ".join(listing.notes) and "POD1_S1" in " ".join(listing.notes)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "settings",
    [
        {"audio": {"sample_rate": 22050}, "path": "out"},
        {"audio": "wavs/a1.wav", "text": "Hello there"},
        {"data": [{"path": "x"}]},
    ],
)
def test_a_programs_settings_are_no_table(tmp_path, settings, indent):
    listing = listed(tmp_path, TWO_FILES | {"config.json": json.dumps(settings, indent=indent)})
    assert (listing.corpus.layout, len(listing.entries), listing.corpus.unread) == (
        "folders",
        2,
        ["config.json"],
    )


@pytest.mark.parametrize(
    "others",
    [
        {"wavs/a1.docx": "PK"},
        {"wavs/a1.wav.trn": [ONE, "dh ah f er s t"]},
        {"wavs/a1.json": {"results": {"transcripts": [{"transcript": ONE}]}}},
        {"words/a1.A.words.xml": '<root><w starttime="1.0">The</w></root>'},
        {"transcripts.txt": [ONE, TWO]},
        {"Transcriptions/first one.txt": ONE},
        {"final cut.srt": "1\n00:00:01,000 --> 00:00:02,000\nHi"},
        {"train.lst": [f"a1 /x/wavs/a1.wav 1200.5 {ONE}", f"a2 /x/wavs/a2.wav 900 {TWO}"]},
        {"text": [f"a1 spk1 {ONE}", f"a2 spk2 {TWO}"]},
        {
            "dialog/Ses01F_impro01.txt": [
                "a1 [006.2901-008.2357]: Excuse me.",
                "a2 [009.0100-011.3925]: Not now.",
            ]
        },
        {"all.ctm": ["a1 1 0.1 0.2 the", "a2 1 0.1 0.2 and"]},
        {"timed.txt": [f"a1 0.5 2.5 {ONE}", f"a2 0.5 2.5 {TWO}"]},
        {"meta.json": json.dumps({"a1": {"text": ONE}, "a2": {"text": TWO}}, indent=1)},
        {"one.tsv": f"a1\t{ONE}", "two.tsv": f"x\ty\ta2\t{TWO}"},
    ],
    ids=lambda others: list(others)[-1],
)
def test_a_transcript_that_is_not_understood_stops_the_build(tmp_path, others):
    with pytest.raises(InputError, match="seem to be transcripts") as caught:
        listed(tmp_path, TWO_FILES | others)
    assert list(others)[-1] in caught.value.problems and "skip-bad" not in str(caught.value)
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("# ignore:", "ignore:"))
    assert list_folder(tmp_path / "corpus", ignore=recipe_source(tmp_path)["ignore"]).entries


@pytest.mark.parametrize(
    "others",
    [
        {"notes.txt": "a1 was recorded in the kitchen"},
        {"book.txt": [ONE, TWO]},
        {"ratings.csv": ["clip,score,why", "a1,4,Clear and calm", "a2,2,Too much echo"]},
        {"CREDITS.txt": ["a1.wav by Ann Lee", "a2.wav by Bob Ray"]},
        {"labels.csv": ["a1,happy", "a2,sad"]},
        {"translations.tsv": ["a1\tDas Erste, was gesagt wird.", "a2\tUnd dann das Zweite."]},
        {"wavs/a1.json": {"snr": 12.5}},
        {"wavs/a1.info.json": {"title": "A talk", "comments": [{"text": "Nice one"}]}},
        {"f0/a1.csv": ["time,f0", "0.01,220.5"]},
        {"lab/a1.lab": ["0 3125000 sil", "3125000 4000000 a"]},
    ],
    ids=lambda others: next(iter(others)),
)
def test_other_files_give_no_text_and_stop_nothing(tmp_path, others):
    assert cells_of(listed(tmp_path, TWO_FILES | others), "text") == [(None,), (None,)]


def test_a_table_that_names_none_of_the_audio_is_not_a_case_for_skip_bad(tmp_path):
    with pytest.raises(InputError, match=r"names none of the audio .* relative to `source.path`"):
        listed(tmp_path, TWO_FILES | {"metadata.csv": ["file_name,text", f"take one,{ONE}"]})


def test_ignore_leaves_out_audio_and_lists(tmp_path):
    folder = lay_out(
        tmp_path, kaldi(train="ab") | {"data/train_sp/wav.scp": "x sox wavs/a.wav - speed 0.9 |"}
    )
    listing = list_folder(folder, ignore=["data/train_sp/", "*/B.wav"])
    assert (cells_of(listing, "uid"), listing.unlisted) == ([("a",)], [])


@pytest.mark.parametrize("table", [[], ["client\tfile", "c\ta.mp3"]])
def test_reported_clips_stay_out_when_the_corpus_table_is_damaged(tmp_path, table):
    files = {
        "audios/a.mp3": [],
        "ss-corpus-en.tsv": table,
        "ss-reported-audios-en.tsv": ["audio_file", "a.mp3"],
    }
    with pytest.raises(InputError, match="ss-corpus-en"):
        listed(tmp_path, files)


def test_a_later_json_segment_needs_its_start(tmp_path):
    segments = [{"start": 0, "end": 1, "text": "One"}, {"start": None, "end": 2, "text": "Two"}]
    with pytest.raises(InputError, match="segment 2 has no start"):
        listed(tmp_path, {"a.wav": [], "a.json": {"segments": segments}})
