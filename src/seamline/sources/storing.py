"""Store the parts of a listing at one rate, and account for those that cannot be used."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from seamline.engine.audio import Stored, packing_outlines
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.engine.store import Store
from seamline.fields import Row
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.rowwise import map_results
from seamline.pipeline.samples import Column, Columns, Working, rows_in
from seamline.release.space import DiskSpace
from seamline.sample_types import CLIPS
from seamline.sources import specs
from seamline.sources.disk_space import require_for_parts
from seamline.sources.layouts.corpus import some
from seamline.sources.parts import BRIEF_S, MAX_SKEW_DB, MeasureLength, ReadRate, StoreParts
from seamline.sources.span_index import SpanIndex

STORED = Working("stored")
_BAD, _OFFSET = Working("bad", "string"), Working("offset", "number")
_BRIEF, _WHOLE_FILE = Working("brief", "boolean"), Working("whole file", "boolean")


def commonest_rate(engine: Engine, index: SpanIndex, shared: int | None) -> int:
    """That of the most audio, by duration. `shared` is the rate of every file, where that is known."""
    return min(max(shared or _longest_rate(engine, index), 8_000), 192_000)


def _longest_rate(engine: Engine, index: SpanIndex) -> int:
    """With no readable file any will do: the build will fail."""
    files = Repeatable(lambda: (work.spans[0].file for work in index))
    rates = [result["rate"] for result in engine.stream(ReadRate(), files)]
    seconds: dict[int, float] = dict.fromkeys(filter(None, rates), 0.0)
    if len(seconds) > 1:
        open_ended = Repeatable(lambda: (work.spans[0].file for work in index if _is_open(work.spans)))
        lengths = iter(engine.stream(MeasureLength(), open_ended))
        for work, rate in zip(index, rates, strict=True):
            whole = next(lengths)["seconds"] if _is_open(work.spans) else 0
            for span in work.spans if rate else ():
                seconds[rate] += max(0, (whole if span.end is None else span.end / rate) - span.start / rate)
        next(lengths, None)
    return max(seconds, key=lambda rate: (round(seconds[rate], 3), rate), default=16_000)


def _is_open(spans: Iterable[specs.Span]) -> bool:
    return any(span.end is None for span in spans)


def store_parts(
    engine: Engine, context: Context, step: StoreParts, index: SpanIndex, details: Iterable[Column]
) -> Columns:
    """A row for each span: `STORED`, the `details` of its result, and what `failures` takes out."""
    rows = partial(_rows, engine.store, context.sample_type == CLIPS)
    columns = [STORED, *details, _BAD, _BRIEF, _WHOLE_FILE, _OFFSET]
    check_space = partial(require_for_parts, DiskSpace(engine.store, context), step, index)
    return map_results(engine, step, index, rows, columns, pa.array(index.sizes), before=check_space)


def _rows(store: Store, outlined: bool, results: Iterator[Result], sizes: Iterator[Any]) -> Iterator[Row]:
    parts = (
        part
        for result, (size,) in zip(results, sizes, strict=True)
        for part in result.get("parts") or [result | {_WHOLE_FILE.name: True}] * size
    )
    for part in packing_outlines(store, parts) if outlined else parts:
        if "bad" in part:
            yield part | {_BAD.name: part["bad"], _BRIEF.name: "brief" in part}
        else:
            yield part | {STORED.name: Stored.of(part), _OFFSET.name: part.get("offset")}


def failures(out: Record, index: SpanIndex, parts: Columns, bad: dict[str, str]) -> dict[int, str]:
    """Why each unusable span is so, by its number. It adds to `bad` the files and segments at fault."""
    why, is_brief, is_whole, offsets = map(parts.pop, (_BAD, _BRIEF, _WHOLE_FILE, _OFFSET))
    failed, reasons, brief = np.flatnonzero(why.is_valid()), {}, []
    rows = zip(failed.tolist(), index.spans(failed), rows_in(why, is_brief, is_whole, at=failed), strict=True)
    for number, span, (reason, short, whole_file) in rows:
        reasons[number] = reason
        if span.title and short:
            brief.append(span.title)
        else:
            bad.setdefault(span.file.name if whole_file else span.title or span.file.name, reason)
    skewed = np.flatnonzero(offsets.is_valid())
    names = (span.file.name for span in index.spans(skewed))
    _note_offsets(out, dict(zip(names, offsets.take(skewed).to_pylist(), strict=True)))
    if brief:
        out.summary.notes.append(
            f"{len(brief)} segments under {BRIEF_S} s are silent or too short, and were rejected: "
            f"{some(brief, 3)}."
        )
    return reasons


def _note_offsets(out: Record, offsets: dict[str, float]) -> None:
    if offsets:
        named = ", ".join(f"{name} ({offset:+.3f})" for name, offset in sorted(offsets.items())[:5])
        out.summary.notes.append(
            f"{len(offsets)} files have a DC offset that adds over {MAX_SKEW_DB} dB to their "
            f"level, and skews a level match: {named}{', ...' * (len(offsets) > 5)}"
        )
