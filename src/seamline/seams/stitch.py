"""Pick the chain of takes that says its text and joins best, join it, and say why each other take lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from seamline.audio.assemble import Pauses, check_output, check_settings, join_parts, save
from seamline.errors import InputError
from seamline.io import progress
from seamline.seams.detector.chain import READINGS, Choice, seam_odds
from seamline.seams.detector.scoring import PathName
from seamline.seams.takes import Take, read_takes
from seamline.seams.words import TranscriptCheck, transcribe_takes

# A chosen take with a higher word error rate gets a note. Whisper mishears a word now and then.
GARBLED = 0.25
# The cost of a take that has more word errors than another of its part: no good seam makes up for it.
_NEVER = 1e6
# Costs this near are a tie. Two copies of a take differ by rounding, so a take's place costs more than that.
_TIE, _PLACE = 0.005, 1e-4


def stitch(
    takes: PathName,
    output: PathName,
    *,
    pause_ms: Pauses = None,
    crossfade_ms: float = 25,
    asr: str | None = None,
    language: str | None = None,
    ignore_text: bool = False,
    cache: PathName | None = None,
) -> dict[str, Any]:
    """Join the best chain from a table of `part`, `file_name` and optionally `text`, into `output`.

    Where the table has texts, Whisper checks the takes' words, unless `ignore_text` is set. `asr` names
    another model than openai/whisper-small. `pause_ms` is the whole gap between speech. The result is what
    `seamline stitch --json` prints: `takes`, `seams`, `rejected` and `notes`.
    """
    if ignore_text and (asr or language):
        raise InputError("--ignore-text checks no words, so it takes no --asr or --language.")
    offered, notes = read_takes(Path(takes))
    check_output(Path(output), [take.path for part in offered for take in part])
    check_settings(len(offered) - 1, pause_ms, crossfade_ms=crossfade_ms)
    parts = [[take for take in part if not take.fault] for part in offered]
    usable = [take for part in parts for take in part]
    said = {} if ignore_text else transcribe_takes(usable, asr, language, cache, notes)
    readings = _seams(parts)
    shares = [reading.share for reading in READINGS]
    contest = _Contest(parts, [np.average(odds, 0, shares) for odds in readings], said)

    chain = [part[index] for part, index in zip(parts, contest.choice.best, strict=True)]
    paths = [take.path for take in chain]
    joined, rate = join_parts(paths, None, pause_ms, crossfade_ms=crossfade_ms)
    save(joined.samples, rate, Path(output), paths)
    notes += [
        f"{take.file_name} is the best take of part {take.part}, but {said[take].complaint}."
        for take in chain
        if take in said and said[take].errors.wer > GARBLED
    ]
    notes += [
        f"{take.file_name} was resampled from {take.rate} Hz to {rate} Hz, and may sound dull."
        for take in chain
        if take.rate < rate
    ]
    return {
        "takes": [take.file_name for take in chain],
        "seams": [
            {"time_s": seam / rate, "p_edit": float(expit(odds[0][pair]))}
            for seam, odds, pair in zip(
                joined.seam_samples, readings, pairwise(contest.choice.best), strict=True
            )
        ],
        "rejected": [
            {
                "part": take.part,
                "file_name": take.file_name,
                "reason": take.fault or contest.reason(number, take),
            }
            for number, part in enumerate(offered)
            for take in part
            if take is not chain[number]
        ],
        "notes": notes,
    }


def _seams(parts: Sequence[Sequence[Take]]) -> list[np.ndarray]:
    tables = []
    with progress.bar("Scoring seams", len(parts) - 1) as advance:
        for before, after in pairwise([take.audio() for take in part] for part in parts):
            tables.append(np.array([seam_odds(before, after, reading) for reading in READINGS]))
            advance(1)
    return tables


@dataclass(frozen=True)
class _Contest:
    parts: Sequence[Sequence[Take]]
    seams: Sequence[np.ndarray]
    said: dict[Take, TranscriptCheck]

    @cached_property
    def choice(self) -> Choice:
        costs = [
            np.array([_NEVER * self._misspoken(part, take) for take in part]) + _PLACE * np.arange(len(part))
            for part in self.parts
        ]
        return Choice(costs, self.seams)

    def odds(self, chain: Sequence[int]) -> list[float]:
        return [float(table[pair]) for table, pair in zip(self.seams, pairwise(chain), strict=True)]

    def reason(self, number: int, take: Take) -> str:
        """What the best chain through this take does worse than the one that won."""
        part, best = self.parts[number], self.choice.best
        winner, rival = part[best[number]], self.choice.through(number, part.index(take))
        if self._misspoken(part, take):
            return f"{self.said[take].complaint}, against {self._errors(winner)} in {winner.file_name}"
        ours, theirs = self.odds(rival), self.odds(best)
        if sum(ours) >= sum(theirs) + _TIE:
            worst = int(np.argmax(np.subtract(ours, theirs)))
            pair = " to ".join(self.parts[index][rival[index]].file_name for index in (worst, worst + 1))
            return (
                f"its best chain joins worse, by {sum(ours) - sum(theirs):.2f} in the log-odds of an edit, "
                f"most of all from {pair}"
            )
        first = ", which comes first" if best[number] < rival[number] else ""
        return f"it ties with {winner.file_name}{first}"

    def _errors(self, take: Take) -> int:
        return self.said[take].count if take in self.said else 0

    def _misspoken(self, part: Sequence[Take], take: Take) -> bool:
        return self._errors(take) > min(map(self._errors, part))
