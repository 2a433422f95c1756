"""Captions that roll or grow show a line several times. Keep it where it first appears."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from seamline.sources.layouts.cues import UNSPACED, joined
from seamline.sources.layouts.subtitles.formats import Caption, Line

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_TOUCHING_S = 0.25
_SURE_WORDS = 4  # so many words are not said again by chance
_GROWTH_WORDS, _GROWN_S = 3, 10  # a caption that adds few words goes on with the cue before, up to a length
_BLINK_S = 0.05  # YouTube shows each finished line alone for 10 ms
_MAX_WORDS = 200  # on one screen


class _Carry(NamedTuple):
    """What a caption still shows of the one before."""

    words: int
    whole_lines: bool
    new: tuple[Line, ...]
    gap_s: float

    @property
    def is_sure(self) -> bool:
        return self.whole_lines and bool(self.new) and self.words >= _SURE_WORDS and self.gap_s <= 1

    @property
    def is_likely(self) -> bool:
        return self.words >= _SURE_WORDS or (self.words > 0 and self.gap_s <= _TOUCHING_S)


def _words(lines: Sequence[Line]) -> list[tuple[str, int, int]]:
    """Each word, with its line and its place in that line. Live captions revise case and punctuation."""
    return [
        (word[0].casefold().strip(".,?!;:") or word[0], number, word.start())
        for number, line in enumerate(lines)
        for word in _WORD.finditer(line.text)
    ]


def _carry(before: Caption, caption: Caption) -> _Carry:
    old, new, gap_s = (
        _words(before.lines)[-_MAX_WORDS:],
        _words(caption.lines),
        caption.start_s - before.end_s,
    )
    old_words, new_words = ([word for word, _, _ in words] for words in (old, new))
    other_voice = old and new and before.lines[-1].voice not in {line.voice for line in caption.lines}
    for count in range(0 if other_voice else min(len(old), len(new)), 0, -1):
        from_line_start = old[-count][2] == 0
        if old_words[-count:] == new_words[:count] and (from_line_start or count >= _SURE_WORDS):
            if count == len(new):
                return _Carry(count, from_line_start, (), gap_s)
            _, number, position = new[count]
            rest = caption.lines[number]._replace(text=caption.lines[number].text[position:])
            return _Carry(
                count, from_line_start and not position, (rest, *caption.lines[number + 1 :]), gap_s
            )
    return _Carry(0, False, caption.lines, gap_s)


def unrolled(captions: Sequence[Caption]) -> list[Caption]:
    """People do repeat themselves, so a short repeat is removed only in a file that rolls throughout."""
    carries = [_carry(before, caption) for before, caption in pairwise(captions)]
    likely = [carry for carry in carries if carry.is_likely]
    rolls = 2 * len(likely) >= len(carries) and (
        sum(bool(carry.new) for carry in likely) > 1
        or any(carry.new and carry.whole_lines and carry.gap_s <= _TOUCHING_S for carry in likely)
        or any(caption.end_s - caption.start_s <= _BLINK_S for caption in captions)
    )
    kept, blinked = list(captions[:1]), False
    for caption, carry in zip(captions[1:], carries, strict=True):
        last, blink = kept[-1], caption.end_s - caption.start_s <= _BLINK_S
        # After a blink or a pause, the same line alone is spoken again.
        said_again = not carry.new and not blink and (blinked or carry.gap_s > _TOUCHING_S)
        blinked = blink and not carry.new
        if not carry.words or not (rolls or carry.is_sure) or said_again:
            kept.append(caption)
        elif not carry.new:
            kept[-1] = last if blink else replace(last, end_s=max(last.end_s, caption.end_s))
        elif (
            not carry.whole_lines
            and carry.gap_s <= _TOUCHING_S
            and len(_words(carry.new)) <= _GROWTH_WORDS
            and caption.end_s - last.start_s <= _GROWN_S
        ):
            grown = last.lines[-1]._replace(text=joined([last.lines[-1].text, carry.new[0].text]))
            kept[-1] = replace(last, end_s=caption.end_s, lines=(*last.lines[:-1], grown, *carry.new[1:]))
        else:
            kept.append(replace(caption, lines=carry.new))
    return kept
