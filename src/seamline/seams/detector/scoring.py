"""Score one join or a table of them, and fit a detector to a release's labels."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seamline.audio.assemble import load_part
from seamline.audio.decode import RATES
from seamline.audio.join import refusal
from seamline.audio.level import SILENCE, is_flat, level
from seamline.errors import BadAudio, InputError
from seamline.io import progress
from seamline.seams.detector import evidence
from seamline.seams.detector.model import Detector, load, shipped
from seamline.seams.detector.parts import Part
from seamline.seams.detector.spectra import RATE, REACH_S

PathName = str | os.PathLike[str]
_COLUMNS = ("partA", "partB")
_SHORT_S = 0.5


def score(a: Any, b: Any, *, sample_rate: int | None = None, model: PathName | None = None) -> dict[str, Any]:
    """How likely is it that `b` does not continue the take of `a`?

    A part is a path, a pydub `AudioSegment`, or an array at `sample_rate`. `model` is a file from
    `fit_detector`. The result is what `seamline score --json` prints: `p_edit`, `evidence`, `cues`, `notes`.
    """
    detector = _detector(model)
    names = [
        str(part) if isinstance(part, str | os.PathLike) else name for part, name in ((a, "A"), (b, "B"))
    ]
    parts, problems = _load((a, b), names, sample_rate)
    if problems:
        raise InputError("These parts cannot be scored:", problems)
    return _assess(detector, *parts)


def score_pairs(table: PathName, *, model: PathName | None = None) -> list[dict[str, Any]]:
    """Score each row of a table with the columns `partA` and `partB`, in row order.

    Each result starts with its row's `partA` and `partB`, and its `uid` where the table has that column.
    """
    from seamline.io.files import FileTree
    from seamline.io.tables.reader import read_table

    detector = _detector(model)
    pairs = read_table(Path(table), required=_COLUMNS, text=("uid", *_COLUMNS))
    tree = FileTree.of(pairs.path.parent)
    results, problems = [], []
    with progress.bar("Scoring pairs", len(pairs.rows)) as advance:
        for index, row in enumerate(pairs.rows):
            paths = [tree.path(tree.find(row[column])) if row[column] else None for column in _COLUMNS]
            names = [f"{pairs.place(index)}: {column} {row[column] or ''}".rstrip() for column in _COLUMNS]
            parts, faults = _load(paths, names, None)
            problems += faults
            if not problems:
                named = {column: row[column] for column in ("uid", *_COLUMNS) if column in row}
                results.append(named | _assess(detector, *parts))
            advance(1)
    if problems:
        raise InputError(f"{table} names parts that cannot be scored:", problems)
    return results


def fit_detector(release: PathName, output: PathName, *, target: str | None = None) -> dict[str, Any]:
    """Fit a detector to a column of a release, save it as `output`, and say how it does out of fold.

    `target` is by default `true_continuous` or, where no sample has that, `score`. The first refits `p_edit`.
    Any other leaves `p_edit` as it is, and adds `predicted` to each result.
    """
    from seamline.seams.detector.fit import fit

    return fit(Path(release), Path(output), target)


def _detector(model: PathName | None) -> Detector:
    return shipped() if model is None else load(Path(model))


def _load(sources: Sequence[Any], names: Sequence[str], rate: int | None) -> tuple[list[Part], list[str]]:
    parts, problems = [], []
    for source, name, near_seam in zip(sources, names, (-1, 1), strict=True):
        try:
            if source is None:
                raise BadAudio("none is given")
            parts.append(usable(*load_part(source, rate), near_seam))
        except BadAudio as error:
            problems.append(f"{name}: {error.message}")
    return parts, problems


def usable(samples: np.ndarray, rate: int, direction: int) -> Part:
    if int(rate) != rate or int(rate) not in RATES:
        raise BadAudio(f"its sample rate of {rate} Hz is not a whole number from {RATES[0]} to {RATES[-1]}")
    rate = int(rate)
    read = samples[::direction][: REACH_S * rate][::direction]
    # One second nearly always shows that a part is not silent, and is quicker to measure.
    loudness = level(read[:rate], rate)
    loudness = loudness if loudness > SILENCE else level(read, rate)
    if reason := refusal(len(read), loudness, rate, flat=len(read) > 0 and is_flat(read)):
        raise BadAudio(reason + (f" in the {REACH_S} s next to the seam" if len(read) < len(samples) else ""))
    return read, rate


def _assess(detector: Detector, a: Part, b: Part) -> dict[str, Any]:
    reading = detector.read(a, b)
    terms, changes, weights = reading.terms, reading.changes, detector.weights(reading.terms)
    result: dict[str, Any] = {"p_edit": detector.p_edit(terms)}
    if prediction := detector.prediction:
        result["predicted"] = {prediction.target: float(prediction(evidence.with_sizes(terms, changes)))}
    return result | {
        "evidence": evidence.sentences(changes, weights),
        "cues": {name: round(weight, 3) for name, weight in weights.items()},
        "notes": _notes(a, b, reading.silent_seam),
    }


def _notes(a: Part, b: Part, silent_seam: bool) -> list[str]:
    notes = [
        f"{name} lasts {len(samples) / rate:.2f} s, which says little about its voice or its noise."
        for name, (samples, rate) in (("A", a), ("B", b))
        if len(samples) < _SHORT_S * rate
    ]
    if silent_seam:
        notes.append("Both parts are digital silence at the seam, so the seam itself is no evidence.")
    if a[1] != b[1] and (lower := min(a[1], b[1])) < RATE:
        notes.append(f"A is at {a[1]} Hz and B at {b[1]} Hz, so they were compared below {lower // 2} Hz.")
    return notes
