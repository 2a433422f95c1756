"""Which transcript a recording gets."""

import random
import unicodedata

import pytest

from corpora import lay_out
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.sources.layouts import labels, read_corpus
from seamline.sources.listing import list_folder


def cue(text):
    return f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"


def corpus_of(folder, *names, language=None, **contents):
    """Each subtitle file's one cue says `file N`, by its position."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(contents.get(name.rpartition(".")[2], cue(f"file {number}")), "utf-8")
    return read_corpus(FileTree.of(folder), language=language)


def texts(corpus):
    return [entry.row.get("text") for entry in corpus.entries]


@pytest.mark.parametrize(
    "name",
    [
        "A talk.en-US.vtt",
        "A talk.en-orig.vtt",
        "A talk.en-j3PyPqV-e1s.vtt",
        "A talk.eng.sdh.srt",
        "A talk.en.hi.srt",
        "A talk.English.default.srt",
        "A talk.mp4.en.srt",
        "A talk.transcript.vtt",
        "A talk.cc.vtt",
        "A talk_en.srt",
        "A talk - English (auto-generated).srt",
        "A talk_track3_[eng].srt",
        "a TALK.SRT",
        "A talk_transcript.txt",
        "subs/en/A talk.srt",
    ],
)
@pytest.mark.parametrize("language", [None, "en"])
def test_what_tools_add_to_a_name_is_passed_over(tmp_path, name, language):
    assert texts(corpus_of(tmp_path, "A talk.mp4", name, language=language)) == ["file 1"]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_names_match_across_normal_forms(tmp_path, forms):
    audio, text = (unicodedata.normalize(form, "Café/한글 für") for form in forms)
    assert texts(corpus_of(tmp_path, f"wav/{audio}.wav", f"txt/{text}.srt")) == ["file 1"]


def test_the_longest_name_takes_a_transcript(tmp_path):
    corpus = corpus_of(tmp_path, "a.wav", "a_de.wav", "b.wav", "a_de.srt", "b.srt")
    assert texts(corpus) == [None, "file 3", "file 4"]


@pytest.mark.parametrize(
    ("names", "language", "number"),
    [
        (["a.de.vtt", "a.en.srt"], "en", 2),
        (["a.ger.srt", "a.eng.srt"], "de", 1),
        (["a.zh-Hans.vtt", "a.pt-BR.vtt"], "pt", 2),
        (["german/a.srt", "english/a.srt"], "en", 2),
        (["a.de.vtt", "a.srt"], "en", 2),
        (["a.srt", "a.en.srt"], "en", 2),
        (["a.de.vtt", "a.en-orig.vtt"], None, 2),
        (["a.en.forced.vtt", "a.en.sdh.srt"], "en", 2),
        (["a.en-GB.vtt", "a.en-US.vtt"], "en", 1),
    ],
)
def test_the_spoken_language_chooses_among_subtitles(tmp_path, names, language, number):
    assert texts(corpus_of(tmp_path, "a.wav", *names, language=language)) == [f"file {number}"]


@pytest.mark.parametrize(
    ("names", "language", "message"),
    [
        (["a.de.vtt", "a.en.srt"], None, "several languages.*--language"),
        (["a.de.vtt"], "en", "no transcript in the recipe's language"),
        (["a.de-orig.vtt", "a.en.vtt"], "en", "spoken in `de`"),
        (["draft/a.srt", "checked/a.srt"], None, "fits both"),
    ],
)
def test_a_translation_or_a_tie_is_refused(tmp_path, names, language, message):
    with pytest.raises(InputError, match=message):
        corpus_of(tmp_path, "a.wav", *names, language=language)


def test_a_meetings_video_does_not_repeat_its_audio(tmp_path):
    corpus = corpus_of(tmp_path, "Recording.m4a", "Recording_1920x1080.mp4", "Recording.transcript.vtt")
    assert [entry.row["file_name"] for entry in corpus.entries] == ["Recording.m4a"]
    assert "Recording_1920x1080.mp4" in corpus.notes[0]


PHONES = [
    "#\n0.185 125 pau\n0.255 125 ao\n0.31 125 th\n",
    "separator ;\nnfields 1\n#\n  0.18500  26  pau\n  0.3 26 dh\n",
    "0 3125000 sil\n",
    "0 3125000 sil\n3125000 3525000 m\n3525000 4325000 i\n",
    "0 3125000 xx^xx-sil+m=i/A:xx\n3125000 3525000 xx^sil-m+i=z/A:-2\n",
    "xx^xx-sil+m=i/A:xx\nxx^sil-m+i=z/A:-2\n",
]


@pytest.mark.parametrize("phones", PHONES)
def test_phones_are_never_the_text(tmp_path, phones):
    corpus = corpus_of(tmp_path, "wav/a.wav", "lab/a.lab", "txt/a.txt", lab=phones, txt="Then go.")
    assert texts(corpus) == ["Then go."]
    (tmp_path / "txt/a.txt").unlink()
    assert texts(read_corpus(FileTree.of(tmp_path))) == [None]


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee  0:03\nThen go.\n\nBob Roy  0:09\nI will.",
        "0:00\nthen go\n0:04\nI will",
        "[00:01.20] Then go.\n[00:04.00] I will.",
        "[0.00s -> 2.50s] Then go.\n[2.50s -> 4.00s] I will.",
        "0 2500000 hello\n2500000 5000000 there",
    ],
)
def test_times_in_an_unknown_form_do_not_pass_for_words(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.txt (has times|line 1)"):
        corpus_of(tmp_path, "a.wav", "a.txt", txt=text)


def test_garbled_labels_give_cues_or_a_reason():
    rng = random.Random(0)
    for _ in range(500):
        text = list(rng.choice([*PHONES, "1,0\t2,5\tSay hi\n\\\t80\t900\n3\t4e0\tThen go\n"]))
        for _ in range(3):
            text[rng.randrange(len(text))] = rng.choice(["", "\t", "\n", "#", ".", "e", " ", "9" * 400])
        text = "".join(text)
        try:
            if not labels.are_phones(text) and labels.are_audacity_labels(text):
                assert all(cue.start_s >= 0 for cue in labels.audacity_labels("a.txt", text))
        except InputError as error:
            assert "a.txt line" in error.message


def test_forced_subtitles_are_never_the_text(tmp_path):
    """They translate the foreign lines of a film, or its signs."""
    files = {"a.mkv": [], "a.en.forced.srt": ["1", "00:00:01,000 --> 00:00:02,000", "Good morning."]}
    with pytest.raises(InputError, match=r"a\.en\.forced\.srt"):
        list_folder(lay_out(tmp_path, files), language="en")
