"""From a row's times in seconds to a span of its file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seamline.audio import decode
from seamline.audio.spans import MAX_OVERSHOOT_S, frames_of, is_cut_already
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result, Step
from seamline.engine.store import Store
from seamline.sample_types import CLIPS
from seamline.sources.layouts.corpus import Entry
from seamline.sources.layouts.subtitles.timing import letters
from seamline.sources.parts import MeasureLength, ReadRate, check_unchanged
from seamline.sources.specs import ListingBuilder, SourceFile, Span

_LINGERS_S = 5
_BRISK_PACE = 22  # letters a second

Timed = tuple[SourceFile, float | None, float | None]


@dataclass(frozen=True)
class CompareLength(Step[Timed]):
    name = "cut-already"
    title = "Comparing lengths"

    def libraries(self) -> Sequence[str]:
        return decode.LIBRARIES

    def inputs(self, item: Timed) -> Any:
        return item[0].sha256, item[0].track, *item[1:]

    def run(self, store: Store, item: Timed) -> Result:
        whole = is_cut_already(decode.blocks(Path(item[0].path), 0, item[0].track), *item[1:])
        check_unchanged(store, item[0])
        return {"whole": whole}


def end_last_cues(engine: Engine, entries: Sequence[Entry], files: Mapping[str, SourceFile]) -> None:
    """A last caption may stay up after the audio ends. If its words do not fit, the audio was cut short."""
    last = {entry.span[0]: entry.row for entry in entries if entry.is_caption and entry.span[0] in files}
    lengths = engine.stream(MeasureLength(), [files[name] for name in last]) if last else ()
    for row, length in zip(last.values(), lengths, strict=True):
        seconds = length["seconds"]
        fits = letters(row["text"] or "") < _BRISK_PACE * (seconds - row["start_s"])
        if fits and MAX_OVERSHOOT_S < row["end_s"] - seconds <= _LINGERS_S:
            row["end_s"] = round(seconds, 3)


def _place(entry: Entry) -> tuple[str, int | None]:
    return entry.span[0], entry.channel


def spans_of(
    out: ListingBuilder,
    engine: Engine,
    entries: Sequence[Entry],
    numbers: Sequence[int],
    files: Mapping[str, SourceFile],
) -> Iterable[Span]:
    """`numbers` are the entries' rows. A span is made each time it is read, as there may be millions."""
    timed = [entry for entry in entries if entry.is_segment and entry.span[0] in files]
    # By channel, so that withdrawing one channel's row changes nothing of another's.
    counts = Counter(map(_place, entries)) if timed else {}
    alone = [entry for entry in timed if counts[_place(entry)] == 1]
    items = [(files[entry.span[0]], *entry.span[1:]) for entry in alone]
    results = engine.stream(CompareLength(), items) if alone else ()
    whole = {
        _place(entry): entry.span[1] for entry, result in zip(alone, results, strict=True) if result["whole"]
    }
    if later := list(dict.fromkeys(name for (name, _), start in whole.items() if start)):
        out.summary.notes.append(
            f"{len(later)} files, such as {later[0]}, are as long as their segments. "
            "They were cut already, and are taken whole."
        )
    names = dict.fromkeys(entry.span[0] for entry in timed if _place(entry) not in whole)
    cut = [files[name] for name in names]
    results = engine.stream(ReadRate(), cut) if cut else ()
    # A file with no rate is named when it is decoded. Until then its segments only have to differ.
    rates = {file.name: result["rate"] or 1000 for file, result in zip(cut, results, strict=True)}

    def span_of(entry: Entry, number: int) -> Span:
        name, start, end = entry.span
        file = files.get(name) or SourceFile.absent(name)
        if entry.place and out.sample_type != CLIPS:  # a clip has its own place
            out.places.setdefault(name, entry.place)
        if not (start or end) or _place(entry) in whole:
            return Span(file, channel=entry.channel, row=number)
        title = f"{name} from {start or 0:.10g} s" + ("" if end is None else f" to {end:.10g} s")
        title += "" if entry.channel is None else f" on channel {entry.channel}"
        out.places[title] = str(entry.place)
        frames = frames_of(start, end, rates.get(name, 1000))
        return Span(file, *frames, title=title, channel=entry.channel, row=number)

    return Repeatable(lambda: map(span_of, entries, numbers))
