"""Praat's TextGrids, as people and forced aligners write them."""

import re
from dataclasses import replace
from itertools import combinations

from seamline.errors import InputError
from seamline.sources.layouts.cues import LONGEST_S, TranscriptCue, are_words, joined, utterances

# The Montreal Forced Aligner calls its tiers `words` and `phones`, or `SPEAKER - words` for each of several.
_WORDS = re.compile(r"(?i)(?:(.+) - )?words?")
_BELOW_WORDS = re.compile(r"(?i)(?:.+ - )?(phones?|phonemes?|syllables?|tones?)")
_CHANNEL = re.compile(
    r"(?i)(?:.*[-_ (\[])?"
    r"(?:(?:channel|chan|ch|kanal)[-_ ]?(\d{1,2}|[ablr])|(left|right)(?:[-_ ]channel)?)[)\]]?"
)
_SILENCE = ("sil", "sp", "SP", "AP", "<eps>", "<sil>", "<p:>")
_DECLARED = (
    r'"IntervalTier"\s+(?:name *= *)?".*"\s+(?:(?:xm.. *= *)?\S+\s+){2}(?:intervals: *size *= *)?(\d+)'
)


def _tiers(file: str, text: str) -> tuple[dict[str, list[TranscriptCue]], list[str]]:
    """The tiers of intervals that hold any text, and the names of the tiers of points that do."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    found: dict[str, list[TranscriptCue]] = {}
    try:
        tiers = parseTextgridStr(text.strip() + "\n", includeEmptyIntervals=True)["tiers"]
        spans = [tier for tier in tiers if tier["class"] == "IntervalTier"]
        for tier in spans:
            for start, end, label in tier["entries"]:
                if label and label not in _SILENCE:
                    cue = TranscriptCue(
                        joined(label.split("\n")), float(start), float(end), tier=tier["name"]
                    )
                    found.setdefault(tier["name"], []).append(cue)
    except (PraatioException, ValueError, LookupError, AttributeError):
        raise InputError(f"{file} cannot be read as a TextGrid. Save it from Praat as a text file.") from None
    # The parser stops without a word where a file does.
    held, declared = sum(len(tier["entries"]) for tier in spans), sum(map(int, re.findall(_DECLARED, text)))
    if held < declared:
        raise InputError(f"{file} declares {declared} intervals, and holds {held}.")
    return found, [tier["name"] for tier in tiers if tier not in spans and tier["entries"]]


def _channels(names: list[str]) -> dict[str, int]:
    """The channel of each tier that is named for one. Numbers count from 1, unless one is 0."""
    matches = {name: _CHANNEL.fullmatch(re.sub(r"(?i) - words?$", "", name)) for name in names}
    marks = {name: (match[1] or match[2][0]).lower() for name, match in matches.items() if match}
    first = min([1, *(int(mark) for mark in marks.values() if mark.isdigit())])
    return {name: int(mark) - first if mark.isdigit() else int(mark in "br") for name, mark in marks.items()}


def _are_layers(one: list[TranscriptCue], other: list[TranscriptCue]) -> bool:
    """People take turns. A translation or a comment lies on top of the words."""
    edges = sorted(edge for cue in one + other for edge in ((cue.start_s, 1), (cue.until, -1)))
    both = open_cues = previous = 0.0
    for time, step in edges:
        both += (time - previous) * (open_cues > 1)
        open_cues, previous = open_cues + step, time
    return both > 0.8 * min(sum(cue.seconds for cue in cues) for cues in (one, other))


def textgrid(file: str, text: str, chosen: str | None) -> tuple[list[TranscriptCue], list[str]]:
    """The utterances, and the tiers that were not read."""
    tiers, points = _tiers(file, text)
    channels = _channels(list(tiers))
    if chosen:
        names = [name for name in tiers if name.casefold() == chosen.casefold()]
        if not names:
            raise InputError(f"{file} has no text in a tier {chosen}. It has: {', '.join(tiers) or 'none'}.")
    else:
        names = [name for name in tiers if not _BELOW_WORDS.fullmatch(name)]
        names = [name for name in names if _WORDS.fullmatch(name)] or names
        if any(
            _are_layers(tiers[one], tiers[other])
            for one, other in combinations(names, 2)
            if not {one, other} <= channels.keys() or channels[one] == channels[other]
        ):
            raise InputError(
                f"{file} has the tiers {', '.join(names)} at the same times. "
                "Name the one with the words: `columns: {text: TIER}`."
            )
    cues: list[TranscriptCue] = []
    for name in names:
        found, aligned = tiers[name], _WORDS.fullmatch(name)
        if are_words(found) or (aligned and not any(" " in cue.text for cue in found)):
            whole = len(names) == 1 and found[-1].until <= LONGEST_S
            found = (
                [TranscriptCue(joined(cue.text for cue in found), tier=name)]
                if whole
                else list(utterances(found))
            )
        speaker = aligned[1] if aligned else None
        cues += [replace(cue, speaker=speaker, channel=channels.get(name)) for cue in found]
    return cues, [name for name in (*tiers, *points) if name not in names]
