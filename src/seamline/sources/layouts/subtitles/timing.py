"""From the times at which captions are shown to the times at which they are spoken."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from seamline.sources.layouts.cues import UNSPACED, TranscriptCue, joined

_USUAL_PACE, _FASTEST_PACE = 14, 40  # letters a second
_TOUCHING_S = 0.05
_SHORTEST_S = 0.25
_HIGHLIGHT_GAP_S = 1
_HIGHLIGHT = re.compile(r"(?i)<u>|<b>|<font |\{\\")


def letters(text: str) -> int:
    """A character of Chinese takes as long to say as three letters."""
    return len(text) + 2 * len(re.findall(f"(?![\u0e00-\u17ff])[{UNSPACED}]", text))


def _runs(
    cues: Sequence[TranscriptCue], markups: Sequence[str]
) -> Iterator[tuple[list[TranscriptCue], bool]]:
    """Cues in a row that have one text, and whether a highlight moves through them."""
    run: list[TranscriptCue] = []
    highlights: set[str] = set()
    for cue, markup in zip(cues, markups, strict=True):
        highlight = {markup.strip()} if _HIGHLIGHT.search(markup) else set()
        if run:
            moves = len(highlights | highlight) > 1
            near = cue.start_s - run[-1].until <= (_HIGHLIGHT_GAP_S if moves else _TOUCHING_S)
            starts_again = moves and highlight & highlights
            if (cue.text, cue.speaker) != (run[-1].text, run[-1].speaker) or starts_again or not near:
                yield run, len(highlights) > 1
                run, highlights = [], set()
        run.append(cue)
        highlights |= highlight
    if run:
        yield run, len(highlights) > 1


def without_repeats(cues: Sequence[TranscriptCue], markups: Sequence[str]) -> Iterator[TranscriptCue]:
    """One text in several cues was spoken once, unless each of them is long enough to say it."""
    runs = list(_runs(cues, markups))
    paces = [letters(run[0].text) / run[0].seconds for run, _ in runs if len(run) == 1 and run[0].seconds > 0]
    usual = median(paces) if len(paces) >= 5 else _USUAL_PACE
    for run, highlighted in runs:
        whole = replace(run[0], end_s=max(cue.until for cue in run))
        overlap = sum(cue.seconds for cue in run) > whole.seconds + _TOUCHING_S * len(run)
        brief = min(cue.seconds for cue in run) < _SHORTEST_S
        # Whether the pace of saying it once is nearer to the usual one than that of saying it each time.
        once = letters(whole.text) * len(run) ** 0.5 >= usual * whole.seconds
        yield from [whole] if highlighted or overlap or brief or once else run


def without_overlaps(cues: Sequence[TranscriptCue]) -> list[TranscriptCue]:
    """A caption stays up after its words, so it ends where the next begins. Two people may overlap, though.

    Where that would leave too little time for its words, the two become one cue.
    """
    kept: list[TranscriptCue] = []
    latest: dict[str | None, int] = {}  # each speaker's last cue, by its position
    for cue in cues:
        latest = {speaker: at for speaker, at in latest.items() if kept[at].until > cue.start_s}
        merged = False
        for speaker, at in latest.items():
            if speaker and cue.speaker and speaker != cue.speaker:
                continue
            earlier = kept[at]
            if (cue.start_s - earlier.start_s) * _FASTEST_PACE > letters(earlier.text):
                kept[at] = replace(earlier, end_s=cue.start_s)
            elif not merged:
                merged, same = True, speaker if speaker == cue.speaker else None
                kept[at] = TranscriptCue(
                    joined([earlier.text, cue.text]), earlier.start_s, max(earlier.until, cue.until), same
                )
        if not merged:
            latest[cue.speaker] = len(kept)
            kept.append(cue)
    return kept
