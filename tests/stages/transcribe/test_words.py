from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seamline.stages.transcribe.words import flat_text, text_group, tidy, word_errors, words


@pytest.mark.parametrize(
    ("text", "flat"),
    [
        ("Oh, GREAT... (sighs) it’s *Monday*!", "oh great it's monday"),
        ("'Well' — [laughs] no?", "well no"),
        ("Das schwarze Stu\u0308ck.", "das schwarze stück"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("?!", ""),
    ],
)
def test_flat_text_keeps_the_words_and_nothing_else(text, flat):
    assert flat_text(text) == flat


def test_a_script_without_spaces_counts_characters():
    assert words("你好, OK 吗？") == ["你", "好", "ok", "吗"]


@pytest.mark.parametrize("units", ["ที่ นี่ ดี", "ไม่ รู้ จำ", "ເຈົ້າ ດີ", "ខ្ញុំ ទៅ", "မြို့ ကြီး"])
def test_vowels_and_tone_marks_belong_to_their_letter(units):
    assert words(units.replace(" ", "")) == tidy(units).split()


def test_a_text_group_follows_the_words():
    assert text_group("You did THAT?") == text_group(" you did that. ") != text_group("You did this?")


@pytest.mark.parametrize(
    ("expected", "heard", "changed", "missing", "inserted", "added"),
    [
        ("the cat sat down", "the cat sat down", 0, 0, 0, 0),
        ("the cat sat down", "the dog sat", 1, 1, 0, 0),
        ("the cat sat down", "the cat never sat down", 0, 0, 1, 1),
        ("the cat sat down", "so the cat sat down down", 0, 0, 2, 2),
        ("the cat sat down", "the hat quietly sat down", 1, 0, 1, 1),
        ("the tiresome product", "the tires and product", 1, 0, 1, 0),
        ("everyone came to day", "every one came today", 0, 0, 0, 0),
        ("red green", "green red", 2, 0, 0, 0),
        ("the cat", "", 0, 2, 0, 0),
        ("", "thank you", 0, 0, 2, 2),
    ],
)
def test_errors_by_kind(expected, heard, changed, missing, inserted, added):
    got = word_errors(expected.split(), heard.split())
    assert (got.substitutions, got.deletions, got.insertions, got.added) == (
        changed,
        missing,
        inserted,
        added,
    )


@given(*[st.lists(st.sampled_from("abcd"), max_size=9)] * 2)
def test_the_rate_is_the_textbook_edit_distance(expected, heard):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        change = distance(i - 1, j - 1) + (expected[i - 1] != heard[j - 1])
        return min(change, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    errors = word_errors(expected, heard)
    assert errors.wer == distance(len(expected), len(heard)) / max(1, len(expected))
    assert min(errors.substitutions, errors.deletions, errors.insertions - errors.added) >= 0
