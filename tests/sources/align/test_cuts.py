"""Cutting, on a reader whose every word has a known time."""

import random
from itertools import pairwise

import numpy as np
import pytest

from seamline.sources.align.book import reflow
from seamline.sources.align.cuts import NOT_IN_TEXT, TOO_SHORT, Cutter, TimedWord
from seamline.sources.align.departures import Comparison
from seamline.sources.align.search import Index
from seamline.sources.align.settings import MIN_SCORE
from seamline.sources.align.speech import HeardWord, snapped


def sentences(count, seed=0):
    generator = random.Random(seed)

    def word():
        return "".join(
            generator.choice("bdfklmnprst") + generator.choice("aeiou")
            for _ in range(generator.randint(1, 3))
        )

    return [
        " ".join(word() for _ in range(generator.randint(8, 14))).capitalize() + "." for _ in range(count)
    ]


def read_aloud(text, errors=0.0):
    """A letter takes 60 ms. The reader pauses at punctuation, and at each `|`."""
    generator, heard, pieces, now, opened = random.Random(0), [], [], 30, 30
    for word in text.split():
        spelt = "".join("x" if generator.random() < errors else char for char in word if char.isalpha())
        heard.append(HeardWord(spelt, now + 2, now + 6 * len(spelt)))
        now += 6 * len(spelt) + 3
        if not word[-1].isalpha():
            pieces.append((opened, now))
            opened = now = now + (50 if word[-1] in ".”" else 25)
    return heard, np.array(pieces), now


def cut(book, spoken, errors=0.0, max_s=20):
    return list(Cutter(Index(reflow(book)), "en", 2, max_s).recording(*read_aloud(spoken, errors)))


def texts(cuts):
    return [found.text for found in cuts if not found.reason]


def test_a_long_reading_finds_its_passages_and_is_cut_in_the_pauses():
    book = sentences(600)
    read = [*book[400:460], *book[30:70]]
    spoken = " ".join([*sentences(2, seed=1), *read])
    cuts, (heard, pieces, _) = cut(" ".join(book), spoken, errors=0.1), read_aloud(spoken)
    assert texts(cuts) == read
    assert {found.reason for found in cuts} == {None, NOT_IN_TEXT}
    assert all(last.end <= following.start for last, following in pairwise(cuts))
    clips = [found for found in cuts if not found.reason]
    for clip, (start, end) in zip(clips, pieces[2:], strict=True):
        assert start - 25 <= clip.start < start and end < clip.end <= end + 25
    timed = [word for clip in clips for word in clip.words]
    assert all(
        abs(word.start - true.start) <= 7 for word, true in zip(timed, heard[-len(timed) :], strict=True)
    )


@pytest.mark.parametrize("stray", ["Oh.", "He ran away.", sentences(1, seed=2)[0]])
def test_a_sentence_that_only_one_side_has_stays_out(stray):
    a, b, c, d = sentences(4)
    for book, spoken in [
        ([a, stray, b, c, d], [a, b, c, d]),
        ([a, b, c, d], [a, b, stray, c, d]),
        ([a, b, c, stray, d], [a, b, c, "Something quite different was said here.", d]),
    ]:
        cuts = cut(" ".join(book), " ".join(spoken))
        assert texts(cuts) == [a, b, c, d]
        said = [word.heard.strip() for found in cuts for word in found.words]
        assert said == " ".join([a, b, c, d]).lower().replace(".", "").split()


def test_a_false_start_a_retake_and_a_heading_stay_out():
    a, b, c = sentences(3)
    false_start = " ".join(b.split()[:4]) + "|"
    cuts = cut(
        f"The Long Title of a Chapter\n\n{a} {b} {c}",
        f"The long title of a chapter. {a} {false_start} {b} {c} {c}",
    )
    assert texts(cuts) == [a, b, c]
    assert [found.reason for found in cuts].count(NOT_IN_TEXT) == 3


def test_an_aside_inside_a_sentence_costs_only_its_clause():
    a, b, c = (sentence.rstrip(".").lower() for sentence in sentences(3))
    head, tail = b.split(" ", 1)
    cuts = cut(f"{a}; {b}, {c}.", f"{a}; {head}| excuse me while I turn the page over| {tail}, {c}.")
    assert texts(cuts) == [f"{a};", f"{c}."]


def test_a_long_sentence_is_cut_at_its_strongest_punctuation_and_a_short_one_joins_a_neighbour():
    a, b, c, d, e = (sentence.rstrip(".").lower() for sentence in sentences(5))
    book = f"{a}, {b}; {c}, {d}. No. “{e.capitalize()}.”"
    first, second, *rest = texts(cut(book, book, max_s=10))
    assert first == f"{a}, {b};" and second.startswith(f"{c}, {d}.")
    assert " ".join([first, second, *rest]) == book and len(rest) == 1
    assert [found.reason for found in cut("Not at all.", "Not at all.")] == [TOO_SHORT]


def test_a_text_without_punctuation_is_cut_in_pauses():
    spoken = " ".join(sentences(50))
    book = spoken.replace(".", "").lower()
    assert " ".join(texts(cut(book, spoken))) == book


def test_another_book_and_silence_give_no_clips():
    assert texts(cut(" ".join(sentences(300)), " ".join(sentences(40, seed=1)))) == []
    assert list(Cutter(Index("Some words."), "en", 2, 20).recording([], np.empty((0, 2), int), 500)) == []


def test_rough_word_times_move_into_the_pause():
    rough = [HeardWord("one", 0, 50), HeardWord("two,", 50, 90), HeardWord("three", 90, 260)]
    exact = [HeardWord("one", 10, 50), HeardWord("two,", 50, 100), HeardWord("three", 180, 240)]
    assert snapped(rough, np.array([[10, 100], [180, 240]])) == exact


BOOK = "the old hare came into the garden with Hindoos for twelve days"


@pytest.mark.parametrize(
    ("first", "second", "departures"),
    [
        (("old", "young"), ("old", "young"), [("old", "young")]),
        (("old", "yung"), ("old", "young"), [("old", "yung")]),
        (("into the", "into"), ("into the", "into"), [("the", "")]),
        (("came", "came up"), ("came", "came up"), [("", "up")]),
        (("twelve", "twenty"), ("twelve", "20"), [("twelve", "twenty")]),
        (("came", "came came"), ("", ""), [("", "came")]),  # Whisper tidies a repetition away
        (("garden", "house"), ("garden", "pulse"), [("garden", "house")]),
        (("old", "all"), ("twelve", "12"), []),
        (("old", "all"), ("garden", "pardon"), []),
        (("hare", "hair"), ("hare", "hair"), []),
        (("Hindoos", "indus"), ("Hindoos", "Indus"), []),
    ],
)
def test_a_departure_is_what_both_recognisers_heard(first, second, departures):
    words = [TimedWord(word, word, "", 0, 0) for word in BOOK.split()]
    words[0] = TimedWord("the", "the", BOOK.replace(*first).lower(), 0, 0)
    score, found = Comparison(words, "en").judge(BOOK.replace(*second), independent=True)
    assert [(" ".join(BOOK.split()[at.first : at.last]), at.heard) for at in found] == departures
    assert (score < MIN_SCORE) == bool(departures)
