"""Subtitles as tools write them give the words that were spoken, each once."""

import random
from itertools import pairwise

import pytest

from seamline.errors import InputError
from seamline.sources.layouts.subtitles import subtitles

A, B, C = "the ferry leaves at half past six", "so bring a coat and some change", "we can eat on the way over"
LINES = [(A, 1, 3), (B, 3, 5), (C, 5, 7)]


def clock(seconds, mark=","):
    return f"00:{int(seconds // 60):02d}:{seconds % 60:06.3f}".replace(".", mark)


def srt(*cues):
    return "".join(
        f"{number}\n{clock(start)} --> {clock(end)}\n{text}\n\n"
        for number, (text, start, end) in enumerate(cues, 1)
    )


def vtt(*cues):
    blocks = (
        f"{clock(start, '.')} --> {clock(end, '.')} align:start\n{text}\n\n" for text, start, end in cues
    )
    return "WEBVTT\nKind: captions\n\n" + "".join(blocks)


def read(text, language=None):
    return [(cue.text, cue.start_s, cue.end_s) for cue in subtitles("a.srt", text, language)[0]]


def in_turn(*texts):
    """The text and speaker of each cue, where they follow each other with pauses."""
    cues, _ = subtitles("a.srt", srt(*((text, 4 * at, 4 * at + 3) for at, text in enumerate(texts))))
    return [(cue.text, cue.speaker) for cue in cues]


ASS = """[Script Info]
Title: Ferry
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,not shown
Dialogue: 0,0:00:00.50,0:00:09.00,Signs,,0,0,0,,HARBOUR
Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,{\\i1}the ferry{\\i0} leaves\\Nat half{check this} past six
Dialogue: 1,0:00:01.00,0:00:03.00,Default,,0,0,0,,{\\blur2}the ferry leaves\\Nat half past six
Dialogue: 0,0:00:05.00,0:00:07.00,Default,,0,0,0,,we can eat\\hon the way over
Dialogue: 0,0:00:03.00,0:00:05.00,Default,,0,0,0,,so bring a coat and some change
"""
TTML = f"""<?xml version="1.0" encoding="utf-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="http://www.w3.org/ns/ttml#parameter" ttp:tickRate="1000"
  ttp:frameRate="25"><body><div>
<p begin="00:00:01.000" end="00:00:03:00">the <span>ferry</span> leaves<br/>at half
   past six</p>
<div begin="2s"><p begin="1000t" dur="2000ms">{B}</p><p begin="75f" end="5s">{C}</p></div>
</div></body></tt>"""
SAVED = {
    "srt": srt(*LINES),
    "vtt": vtt(*LINES),
    "sbv": "".join(f"0:00:0{start}.000,0:00:0{end}.000\n{text}\n\n" for text, start, end in LINES),
    "ass": ASS,
    "ttml": TTML,
    "whisper's console": "".join(
        f"[00:0{start}.000 --> 00:0{end}.000]  {text}\n" for text, start, end in LINES
    ),
    "dots": srt(*LINES).replace(",", "."),
    "short times": srt(*LINES).replace("00:00:0", "0:0:").replace(",000", ",0"),
    "no fractions": srt(*LINES).replace(",000", ""),
    "tight arrows": srt(*LINES).replace(" --> ", "->"),
    "no numbers": vtt(*LINES).partition("\n\n")[2],
    "no blank lines": srt(*LINES).replace("\n\n", "\n"),
    "doubled line ends": srt(*LINES).replace("\n", "\n\n"),
    "doubled line ends in vtt": vtt(*LINES).replace("\n", "\n\n"),
    "padded": "\n\n" + srt(*LINES).replace("\n", " \t\n  "),
    "a title": "The ferry\n\n" + srt(*LINES).rstrip(),
    "out of order": srt(*reversed(LINES)),
    "twice": srt(*LINES) + "\ufeff" + srt(*LINES),
    "named cues and notes": vtt(*LINES).replace("\n\n00", "\n\nNOTE a\nremark\n\n7f3a-1/0\n00"),
    "markup": srt(
        (f'{{\\an8}}<font color="red">{A}</font>', 1, 3),
        ("\u202bso bring a&nbsp;coat<br>and some change", 3, 5),
        (f"<i>{C}</I>", 5, 7),
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_cues(form):
    assert read(SAVED[form]) == LINES


def test_text_that_looks_like_structure_stays():
    texts = ["42", "if a < b & c > d", "NOTE the time", "-5 degrees at 10:30", "R&D, AT&T and &copy"]
    assert in_turn(*texts) == [(text, None) for text in texts]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (srt(*LINES).replace("00:00:03,000 -->", "00:0x:03,000 -->"), "line 6: the times"),
        (srt(*LINES).replace("00:00:03,000 --> 00:00:05,000\n", ""), "has no line of times"),
        (srt(*LINES).partition("5,000 --> ")[0], "has no line of times"),
        (srt((A, 3, 1)), "starts at 3 s and ends at 1 s"),
        ("<html>Not found</html>", "holds no cue"),
        (TTML[:-9], "cannot be read as TTML"),
        (ASS.replace("0:00:05.00,0", "soon,0"), "line 9 is no Dialogue"),
    ],
)
def test_a_cue_is_never_lost_without_a_word(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def timed(line):
    return line.replace(" ", "<00:00:01.500><c> ") + "</c>"


YOUTUBE = [
    (f" \n{timed(A)}", 1, 3),
    (f"{A}\n ", 3, 3.01),
    (f"{A}\n{timed(B)}", 3.01, 5),
    (f"{B}\n ", 5, 5.01),
    (f"{B}\n{timed(C)}", 5.01, 7),
    (f"{C}\n ", 7, 7.01),
]


@pytest.mark.parametrize("write", [vtt, srt])
def test_youtubes_rolling_captions_give_each_line_once(write):
    assert read(write(*YOUTUBE)) == [(A, 1, 3), (B, 3.01, 5), (C, 5.01, 7)]


@pytest.mark.parametrize(
    "shown",
    [
        [A, f"{A}\n{B}", f"{B}\n{C}"],
        [A, f"{A}\n{B}", f"{A}\n{B}\n{C}"],
        [A, f"{A} {B}", f"{B} {C}"],
        [A, f"{A.capitalize()}.\n{B}", f"{B},\n{C}"],
    ],
    ids=["two rows", "three rows", "joined rows", "revised"],
)
def test_rows_that_roll_up_are_read_once(shown):
    assert read(srt(*((text, 1 + 2 * at, 3 + 2 * at) for at, text in enumerate(shown)))) == LINES


def test_a_caption_that_grows_is_one_cue():
    cues = [
        (" ".join(words[:count]), start + 2 * (count - 1) / len(words), start + 2 * count / len(words))
        for text, start, _ in LINES
        for words in [text.split()]
        for count in range(1, len(words) + 1)
    ]
    assert read(srt(*cues)) == LINES


def test_a_highlight_that_moves_through_a_line_is_one_cue():
    cues = [
        (
            text.replace(word, f"<u>{word}</u>", 1),
            start + 2 * at / len(words),
            start + 2 * (at + 1) / len(words),
        )
        for text, start, _ in LINES
        for words in [text.split()]
        for at, word in enumerate(words)
    ]
    assert read(srt(*cues)) == LINES


def test_a_cue_that_was_split_between_two_segments_of_a_stream_is_one():
    assert read(vtt((A, 1, 2), (A, 2, 3), (B, 3, 5), (B, 3, 5), (C, 5, 7))) == LINES


@pytest.mark.parametrize(
    "cues",
    [
        [("No, no.", 1, 2), ("No, no.", 2, 3), (A, 3, 5)],
        [(A, 1, 3), (A, 4, 6), (B, 7, 9)],
        [(A, 1, 3.5), (A, 3.5, 6)],
        [("Thank you.", 1, 2), ("Thank you. Good night.", 3, 5)],
        [("I said that", 1, 2), ("that was the end", 2, 4), ("of it", 4, 5)],
    ],
)
def test_what_is_said_twice_stays_twice(cues):
    assert read(srt(*cues)) == cues


def test_a_line_that_is_said_twice_stays_twice_where_captions_roll():
    shown = [(A, 1, 3), (f"{A}\n{B}", 3, 5.5), (f"{B}\n{B}", 5.5, 8), (f"{B}\n{C}", 8, 10)]
    assert [text for text, _, _ in read(srt(*shown))] == [A, B, B, C]


def test_a_cue_ends_where_the_next_begins():
    assert read(srt((A, 1, 5), (B, 3, 7), (C, 5, 7))) == LINES


def test_cues_that_start_together_are_one():
    assert read(srt((A, 1, 3), (B, 1.1, 5), (C, 5, 7))) == [(f"{A} {B}", 1, 5), (C, 5, 7)]


def test_two_people_may_speak_at_once():
    cues = [(f"<v Ann>{A}", 1, 6), (f"<v Bob>{B}", 2, 4), (f"<v Ann>{C}", 5, 7)]
    assert read(vtt(*cues)) == [(A, 1, 5), (B, 2, 4), (C, 5, 7)]


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("[{}]: ", ("SPEAKER_00", "SPEAKER_01")),
        ("[{}] ", ("SPEAKER_00", "SPEAKER_01")),
        ("{}: ", ("Speaker 1", "Speaker 2")),
        ("{}\n", ("Speaker A", "SPEAKER_B")),
        ("{}:", ("spk_0", "spk_1")),
        ("({}) ", ("speaker 0", "speaker 1")),
        ("{}: ", ("Ann van Dijk", "Dr. O'Hara (she/her)")),
        ("{}: ", ("ann's phone", "bob")),
        ("{}:\n", ("ANN", "MAN 2")),
        (">> {}: ", ("Ann", "Bob")),
        ("- [{}] ", ("Ann", "Bob")),
        ("({})\n", ("Ann Lee", "Bob Roy")),
        ("{}：", ("张三", "李四")),
        ("<v.loud {}>", ("Ann Lee", "Bob")),
    ],
)
def test_a_label_is_the_speaker_and_no_part_of_the_text(form, names):
    expected = [(A, names[0]), (B, names[1]), (C, names[0])]
    assert in_turn(*(form.format(name) + text for text, name in expected)) == expected


@pytest.mark.parametrize(
    "texts",
    [
        [f"Note: {A}", B, C],
        [f"Step 1: {A}", f"Step 2: {B}", f"Step 3: {C}"],
        [A, f"He told me: {B}", f"She said: {C}"],
        [f"NASA: {A}", B, C],
        [A, f"Star Wars: {B}", C, "See https://example.org at 10:30"],
    ],
)
def test_a_colon_alone_makes_no_speaker(texts):
    assert in_turn(*texts) == [(text, None) for text in texts]


def test_a_speaker_is_known_only_where_the_captions_say_so():
    assert in_turn(f"ANN: {A}", B, f"- ANN: {C}\n- BOB: Yes.") == [(A, "ANN"), (B, None), (f"{C} Yes.", None)]
    assert in_turn(f">> Ann: {A}", B, f">> {C}") == [(A, "Ann"), (B, "Ann"), (C, None)]


def test_sounds_and_songs_are_not_speech():
    texts = ["[Music]", f"[door\nopens] {A}", "♪ far over the sea ♪", f"{B} (laughs)", "(THUNDER)", "..."]
    cues, silent = subtitles("a.srt", srt(*((text, 4 * at, 4 * at + 3) for at, text in enumerate(texts))))
    assert ([cue.text for cue in cues], silent) == ([A, B], [0, 8, 16, 20])
    kept = ["we met (as you know) in May", "he said [inaudible] and left"]
    assert in_turn(*kept) == [(text, None) for text in kept]


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        ("渡轮六点\n半出发", "渡轮六点半出发"),
        ("<ruby>船<rt>ふね</rt></ruby>は、\nフェ\nリーです", "船は、フェリーです"),
        ("เรือออก\nตอนเช้า", "เรือออกตอนเช้า"),
        ("渡 轮 六 点 半", "渡轮六点半"),
        ("好的 我们走吧", "好的 我们走吧"),
        ("배는 여섯\n시에 떠나요", "배는 여섯 시에 떠나요"),
    ],
)
def test_a_line_break_is_a_space_only_where_the_script_has_spaces(shown, text):
    assert in_turn(shown) == [(text, None)]


def test_bilingual_cues_keep_the_language_that_is_spoken():
    both = srt((f"渡轮六点半出发\n{A}", 1, 3), (f"带上外套\n{B}", 3, 5))
    assert read(both, "en") == LINES[:2]
    assert read(both, "zh") == [("渡轮六点半出发", 1, 3), ("带上外套", 3, 5)]
    with pytest.raises(InputError, match=r"two scripts.*--language"):
        read(both)


def test_single_words_are_joined_up_to_a_pause():
    words = [("The", 1, 1.2), ("ferry", 1.2, 1.6), ("leaves.", 1.7, 2), ("Go", 3, 3.2), ("now.", 3.2, 3.5)]
    assert read(srt(*words)) == [("The ferry leaves.", 1, 2), ("Go now.", 3, 3.5)]


@pytest.mark.parametrize("form", ["srt", "named cues and notes", "sbv", "ass", "ttml", "markup", "rolling"])
def test_a_garbled_file_gives_cues_or_a_reason(form):
    rng, whole = random.Random(0), SAVED.get(form) or vtt(*YOUTUBE)
    scraps = [
        "\n",
        "\n\n",
        ":",
        ",",
        "-->",
        "<",
        ">",
        "<v Ann>",
        "[",
        "]",
        "{",
        "9" * 30,
        "٣",
        "²",
        "\0",
        "渡",
        ">> ",
    ]
    for _ in range(300):
        text = whole
        for _ in range(rng.randint(1, 4)):
            at, other = rng.randrange(len(text)), rng.randrange(len(text))
            text = text[:at] + rng.choice([*scraps, text[other : other + 60]]) + text[at + rng.randrange(6) :]
        try:
            cues = read(text, rng.choice([None, "en"]))
        except InputError as error:
            assert "a.srt" in error.message
            continue
        assert all(words == words.strip() != "" and 0 <= start <= end for words, start, end in cues)
        assert all(one[1] <= other[1] for one, other in pairwise(cues))
