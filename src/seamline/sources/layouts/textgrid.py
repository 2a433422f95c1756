"""Praat's TextGrids, as people and forced aligners write them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import median

from seamline.errors import InputError
from seamline.sources.layouts.subtitles import Cue

WHOLE_S = 30  # aligned words that end by then are one utterance
PAUSE_S = 0.5

# The Montreal Forced Aligner calls its tiers `words` and `phones`, or `SPEAKER - words` for each of several.
_WORDS = re.compile(r"(?i)(?:(.+) - )?words?")
_BELOW_WORDS = re.compile(r"(?i)(?:.+ - )?(phones?|phonemes?|syllables?|tones?)")
_SILENCE = ("sil", "sp", "SP", "AP", "<eps>", "<sil>", "<p:>")
_DECLARED = (
    r'"IntervalTier"\s+(?:name *= *)?".*"\s+(?:(?:xm.. *= *)?\S+\s+){2}(?:intervals: *size *= *)?(\d+)'
)


def _tiers(path: Path, text: str) -> tuple[dict[str, list[Cue]], list[str]]:
    """The tiers of intervals that hold any text, and the names of the tiers of points that do."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    found: dict[str, list[Cue]] = {}
    try:
        tiers = parseTextgridStr(text.strip() + "\n", includeEmptyIntervals=True)["tiers"]
        spans = [tier for tier in tiers if tier["class"] == "IntervalTier"]
        for tier in spans:
            for start, end, label in tier["entries"]:
                if label and label not in _SILENCE:
                    cue = Cue(" ".join(label.split()), float(start), float(end), tier=tier["name"])
                    found.setdefault(tier["name"], []).append(cue)
    except (PraatioException, ValueError, LookupError, AttributeError):
        raise InputError(f"{path} cannot be read as a TextGrid. Save it from Praat as a text file.") from None
    # The parser stops without a word where a file does.
    held, declared = sum(len(tier["entries"]) for tier in spans), sum(map(int, re.findall(_DECLARED, text)))
    if held < declared:
        raise InputError(f"{path} declares {declared} intervals, and holds {held}.")
    return found, [tier["name"] for tier in tiers if tier not in spans and tier["entries"]]


def _length(cue: Cue) -> float:
    return (cue.end_s or 0) - (cue.start_s or 0)


def _are_words(name: str, cues: list[Cue]) -> bool:
    short = len(cues) > 1 and median(map(_length, cues)) < 0.7
    return not any(" " in cue.text for cue in cues) and (short or bool(_WORDS.fullmatch(name)))


def _utterances(words: list[Cue]) -> Iterator[Cue]:
    said = words[0]
    for word in words[1:]:
        if (word.start_s or 0) - (said.end_s or 0) >= PAUSE_S:
            yield said
            said = word
        else:
            said = replace(said, text=f"{said.text} {word.text}", end_s=word.end_s)
    yield said


def _are_layers(one: list[Cue], other: list[Cue]) -> bool:
    """People take turns. A translation or a comment lies on top of the words."""
    edges = sorted(edge for cue in one + other for edge in ((cue.start_s or 0, 1), (cue.end_s or 0, -1)))
    both = open_cues = previous = 0.0
    for time, step in edges:
        both += (time - previous) * (open_cues > 1)
        open_cues, previous = open_cues + step, time
    return both > 0.8 * min(sum(map(_length, one)), sum(map(_length, other)))


def textgrid(path: Path, text: str, chosen: str | None) -> tuple[list[Cue], list[str]]:
    """The utterances, and the tiers that were not read."""
    tiers, points = _tiers(path, text)
    if chosen:
        names = [name for name in tiers if name.casefold() == chosen.casefold()]
        if not names:
            raise InputError(f"{path} has no text in a tier {chosen}. It has: {', '.join(tiers) or 'none'}.")
    else:
        names = [name for name in tiers if not _BELOW_WORDS.fullmatch(name)]
        names = [name for name in names if _WORDS.fullmatch(name)] or names
        if any(_are_layers(tiers[one], tiers[other]) for one, other in combinations(names, 2)):
            raise InputError(
                f"{path} has the tiers {', '.join(names)} at the same times. "
                "Name the one with the words: `columns: {text: TIER}`."
            )
    cues: list[Cue] = []
    for name in names:
        found, aligned = tiers[name], _WORDS.fullmatch(name)
        if _are_words(name, found):
            whole = len(names) == 1 and (found[-1].end_s or 0) <= WHOLE_S
            found = (
                [Cue(" ".join(cue.text for cue in found), tier=name)] if whole else list(_utterances(found))
            )
        cues += [replace(cue, speaker=aligned[1] if aligned else None) for cue in found]
    return cues, [name for name in (*tiers, *points) if name not in names]
