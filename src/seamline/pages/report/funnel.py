"""The funnel: how many samples and hours were found, what removed each of the others, and what is kept."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seamline.engine.runner import Engine
from seamline.io.markup import markdown, table
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import REJECTION, SELECTED, Samples, Working, kind_of
from seamline.pipeline.stage import Output, Stage
from seamline.stages.clean import dedupe, filter
from seamline.stages.clean.normalize import UNNORMALIZED
from seamline.versions.withdrawal import filtered_out

TITLE = "What was kept"
_CLEANING = ("align", "segment", "transcribe", "quality", "filter", "dedupe", "normalize", "corrections")

Line = dict[str, Any]  # step, samples and hours; for a filter also column and rule


def _frames(samples: Samples, member: str) -> np.ndarray:
    if Working(member).name not in samples.table.column_names:
        return np.full(len(samples), np.nan)
    return np.array(samples.audio(member, "frames"), dtype=np.float64)


def fate_of(rejection: str | None, selected: bool | None) -> str:
    return kind_of(rejection) if rejection else "kept" if selected else "not selected"


def funnel(found: Samples, tests: Sequence[filter.Test]) -> Iterator[Line]:
    """The first line is all that was found, the last what is kept, and those between make the difference."""
    per_hour = 3600 * found.sample_rate
    now = np.nansum([_frames(found, member) for member in found.sample_type.parts.values()], axis=0)
    before = np.fmax(_frames(found, UNNORMALIZED.title), now)
    places: dict[str | int, list[int]] = defaultdict(list)
    outcomes = zip(found[REJECTION], found[filter.BROKEN], found[SELECTED], strict=True)
    for place, (rejection, broken, selected) in enumerate(outcomes):
        fate = fate_of(rejection, selected)
        places[broken if fate == filter.KIND else fate].append(place)

    def line(step: str, count: int, frames: float) -> Line:
        return {"step": step, "samples": count, "hours": round(float(frames) / per_hour, 6)}

    def removed(step: str, key: str | int) -> Line:
        return line(step, len(places[key]), before[places[key]].sum())

    kept, last = places.pop("kept", []), (dedupe.KIND, "not selected")
    # What lies between the clips of a long recording never became a sample.
    cutters = (found.record.provenance.facts.get(name, {}) for name in ("align", "segment"))
    between = sum(facts.get("seconds", {}).get("silence", 0) for facts in cutters) * found.sample_rate
    private = filtered_out(found.context.exclusions)
    counts, seconds = (sum(own[at] for own in private.values()) for at in (0, 1))
    yield line("found", len(found) + int(counts), before.sum() + between + seconds * found.sample_rate)
    if between:
        yield line("pauses between clips", 0, between)
    yield from (
        removed(kind, kind) for kind in sorted(k for k in places if isinstance(k, str) and k not in last)
    )
    for number, test in enumerate(tests):
        count, length_s = private.get(test.name, (0, 0))
        frames = before[places[number]].sum() + length_s * found.sample_rate
        yield line(filter.KIND, len(places[number]) + count, frames) | {
            "column": test.name,
            "rule": test.title,
        }
    if "dedupe" in found.record.provenance.recipe:
        yield removed(dedupe.KIND, dedupe.KIND)
    if "not selected" in places:
        yield removed("not selected", "not selected")
    if trimmed := (before - now)[kept].sum():
        yield line("trimmed silence", 0, trimmed)
    yield line("kept", len(kept), now[kept].sum())


def cells(lines: Sequence[Line]) -> list[tuple[str, str, str]]:
    """What, how many and how long, as plain text. Less than an hour in all is given in minutes."""
    scale, unit = (1, "h") if lines[0]["hours"] >= 1 else (60, "min")
    rows = []
    for line in lines:
        what = f"fails {line['rule']}" if "rule" in line else line["step"]
        sign = "" if what in ("found", "kept") else "-"
        count, length = f"{sign * bool(line['samples'])}{line['samples']:,}", scale * line["hours"]
        rows.append((what, count, f"{sign * bool(length)}{length:,.2f} {unit}"))
    return rows


def _check(evidence: Evidence) -> Iterator[str]:
    if lines := evidence.provenance.get("funnel"):
        outcomes = (evidence.candidates[name].to_pylist() for name in ("rejection", "selected"))
        counted, claimed = Counter(map(fate_of, *outcomes)), Counter[str]()
        private = sum(evidence.provenance.get("filtered_out", {}).values())
        counted.update({"found": len(evidence.candidates) + private, filter.KIND: private})
        for line in lines:
            claimed[line["step"]] += line["samples"]
        for step in sorted(name for name in counted | claimed if counted[name] != claimed[name]):
            yield f"provenance.json: its funnel has {claimed[step]} as {step}, not {counted[step]}"


class Funnel(Stage[None]):
    on = "found"
    verified = CustomCheck(_check, "Any funnel in provenance.json counts the candidates as they are.")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, recipe = self.output(), samples.record.provenance.recipe
        if not recipe.keys() & _CLEANING:
            return out
        lines = list(funnel(samples, filter.applied(samples)))
        out.provenance.facts["funnel"] = out.summary.values["funnel"] = lines
        rows = [(markdown(what), *figures) for what, *figures in cells(lines)]
        out.card.sections[TITLE] = [table(["", "Samples", "Audio"], rows)]
        if recipe.get("filter"):
            out.card.sections[TITLE].append(
                "A sample that fails several rules counts under the first of them."
            )
        return out
