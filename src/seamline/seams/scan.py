"""Scan files for edits, and write what was found as Audacity label tracks and as a page."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from seamline.audio.decode import Block, blocks, sample_rate
from seamline.errors import BadAudio, InputError
from seamline.io import progress
from seamline.seams.detector.scanner import THRESHOLD, shipped
from seamline.seams.detector.scoring import PathName


def scan(
    files: PathName | Iterable[PathName],
    *,
    threshold: float = THRESHOLD,
    labels: PathName | None = None,
    page: PathName | None = None,
) -> list[dict[str, Any]]:
    """Find the edits in finished takes. The result is what `seamline scan --json` prints.

    Each file, in their order, has `file`, `duration_s` and the `seams` whose `p_edit` reaches `threshold`.
    `labels` is a folder for Audacity label tracks, and `page` an HTML file in which each seam can be played.
    A seam's `end_s` exceeds its `time_s` where a short stretch was replaced. An empty list is not an
    all-clear: most deleted words are not seen, nor a new word in a take that was generated anew as a whole.
    """
    names = [os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not names:
        raise InputError("Give at least one audio file.")
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability, from 0 to 1, not {threshold}.")
    if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write the page {page}: its name must end in .html.")
    # A mistyped name is found before hours of audio are read.
    _refuse([f"{name}: {fault}" for name in names if (fault := _fault(name))])
    for folder in filter(None, (labels and Path(labels), page and Path(page).parent)):
        Path(folder).mkdir(parents=True, exist_ok=True)

    results, problems = [], []
    with progress.bar("Scanning files", len(names)) as advance:
        for name in names:
            try:
                results.append(_scan(name, threshold))
            except BadAudio as error:
                problems.append(f"{name}: {error.message}")
            advance(1)
    _refuse(problems)
    if labels is not None:
        for result, name in zip(results, _label_names(names), strict=True):
            (Path(labels) / name).write_text(_label_track(result["seams"]), encoding="utf-8")
    if page is not None:
        from seamline.pages.scan.page import write_page

        write_page(Path(page), results, threshold)
    return results


def _fault(name: str) -> str | None:
    try:
        sample_rate(Path(name))
    except BadAudio as error:
        return error.message
    return None


def _refuse(problems: list[str]) -> None:
    if problems:
        raise InputError("These files cannot be scanned:", problems)


def _scan(name: str, threshold: float) -> dict[str, Any]:
    seconds = 0.0

    def counted() -> Iterator[Block]:
        nonlocal seconds
        for samples, rate in blocks(Path(name)):
            seconds += len(samples) / rate
            yield samples, rate

    seams = [
        {
            "time_s": round(find.time_s, 3),
            "end_s": round(find.end_s, 3),
            "p_edit": find.p_edit,
            "evidence": find.evidence,
        }
        for find in shipped().finds(counted(), threshold)
    ]
    return {"file": name, "duration_s": round(seconds, 6), "seams": seams}


def _label_names(names: Sequence[str]) -> Iterator[str]:
    """Name the label tracks NAME.seams.txt, since NAME.txt is often a transcript. Number repeats."""
    taken: set[str] = set()
    for stem in (Path(name).stem for name in names):
        choices = (stem + (f"-{number}" if number > 1 else "") for number in range(1, len(names) + 1))
        free = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(free.casefold())
        yield f"{free}.seams.txt"


def _label_track(seams: Sequence[dict[str, Any]]) -> str:
    return "".join(
        f"{seam['time_s']:.6f}\t{seam['end_s']:.6f}\tp_edit {seam['p_edit']:.2f}\n" for seam in seams
    )
