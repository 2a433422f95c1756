"""All that the page knows of the samples, a list for each column. assets/clips.js is the other end."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.io.markup import plural
from seamline.pages.report.funnel import fate_of, funnel
from seamline.pages.review.settled import Settled
from seamline.pages.review.trust import by_trust
from seamline.pipeline.samples import REJECTION, SELECTED, Samples, kind_of
from seamline.stages.clean import dedupe, filter
from seamline.stages.correct.apply import ABOUT_SPEAKER, ABOUT_TEXT, DROPPED, uncorrected
from seamline.stages.transcribe.stage import UNTRANSCRIBED, Transcribe
from seamline.versions.corrections.load import speaker_column
from seamline.versions.identity import cuts_of
from seamline.versions.withdrawal import filtered_out

_SAME_AUDIO = ("recording", "channel", "start_s", "end_s")


def column(samples: Samples, name: str) -> list[Any]:
    """A column's values before the corrections, with null for numbers that JSON cannot hold."""
    values = uncorrected(samples, name)
    if samples.fields[name].type != "number":
        return values
    return [value if value is not None and math.isfinite(value) else None for value in values]


def audio_ids(samples: Samples) -> list[str]:
    """A short name for each sample's audio, which no renaming changes."""
    ids = np.zeros(len(samples), np.uint64)
    for cuts in cuts_of(samples).values():
        for name in _SAME_AUDIO:
            ids = (ids ^ np.asarray(cuts[name]).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            ids ^= ids >> np.uint64(29)
    return [f"{number >> 16:x}" for number in ids.tolist()]


def _rule_key(test: filter.Test) -> str:
    return f"{filter.KIND} {test.name}"


def _lines(samples: Samples, tests: list[filter.Test], early: set[str]) -> list[dict[str, Any]]:
    """The build's funnel, with a line for each fate that a correction could lead to or from.

    An `unlisted` line has nothing to play.
    """
    by_name, private = {test.name: test for test in tests}, filtered_out(samples.context.exclusions)
    lines: dict[str, dict[str, Any]] = {}
    for line in funnel(samples, tests):
        step, test = line["step"], by_name.get(line.get("column", ""))
        lines[_rule_key(test) if test else step] = {
            "title": f"fails {test.title}" if test else step,
            "samples": line["samples"],
            "seconds": 3600 * line["hours"],
            "unlisted": test.name in private if test else not line["samples"] and step != dedupe.KIND,
        }
    kept = lines.pop("kept")
    for key in sorted({*early, DROPPED} - lines.keys()):
        lines[key] = {"title": key, "samples": 0, "seconds": 0}
    return [{"key": key} | line for key, line in (lines | {"kept": kept}).items()]


def _rule(samples: Samples, test: filter.Test, tested: np.ndarray) -> dict[str, Any]:
    """`failing` are those that fail whatever the bounds. An untested sample's null is only not measured."""
    unbounded = test.rule.model_copy(update={"min": None, "max": None})
    values = {name: column(samples, name) for name in test.columns}
    failing = {
        name: [at for at, _ in unbounded.faults(own) if tested[at] or own[at] is not None]
        for name, own in values.items()
    }
    bounds = {"min": test.rule.min, "max": test.rule.max}
    return {"key": _rule_key(test), "name": test.name, "title": test.title, "failing": failing} | bounds


def _notes(samples: Samples) -> list[str]:
    exclusions, notes = samples.context.exclusions, []
    if private := sum(count for count, _ in filtered_out(exclusions).values()):
        notes.append(
            f"Not offered: {plural(private, 'sample')} that the filter removes by speaker or source column."
        )
    if exclusions and exclusions.left_out:
        notes.append(f"Not offered or counted: {plural(exclusions.left_out, 'withdrawn sample')}.")
    return notes


def _places(samples: Samples) -> np.ndarray:
    """Each sample's place in the order of the recordings."""
    side = next(iter(samples.sample_type.parts))
    table = pa.table([samples.arrow(name + side) for name in ("file", "start")], ["file", "start"])
    return np.argsort(
        np.asarray(pc.sort_indices(table, [(name, "ascending") for name in table.column_names]))
    )


def _seconds(samples: Samples) -> np.ndarray:
    frames = (samples.detail(member, "frames").fill_null(0) for member in samples.sample_type.parts.values())
    return np.asarray(np.sum([np.asarray(own) for own in frames], axis=0) / samples.sample_rate).round(2)


def listing(samples: Samples, measured: Samples, settled: Settled) -> dict[str, Any]:
    """`measured` are the same samples as they reached the filter."""
    sides, recipe = list(samples.sample_type.parts), samples.record.provenance.recipe
    tests = filter.applied(samples)
    rejections, tested = samples[REJECTION], np.asarray(measured.arrow(REJECTION).is_null())
    # What rejects a sample ahead of the filter, if it is not dropped and has no typed text.
    reasons = [
        first or (later if later and kind_of(later) != DROPPED else None)
        for first, later in zip(uncorrected(measured, REJECTION), measured[REJECTION], strict=True)
    ]
    lines = _lines(samples, tests, {kind_of(reason) for reason in reasons if reason})
    numbers = {line["key"]: number for number, line in enumerate(lines)}
    fates = [
        _rule_key(tests[broken]) if (fate := fate_of(rejection, selected)) == filter.KIND else fate
        for rejection, selected, broken in zip(
            rejections, samples[SELECTED], samples[filter.BROKEN], strict=True
        )
    ]
    public = [test for test in tests if not filter.is_private(test, samples.fields)]
    doubts, ranks, weakest = by_trust(samples)
    shown = ["uid", *(key.column for key in doubts), *(name for test in public for name in test.columns)]
    # A merge of speakers from two splits costs clips, once those splits are released.
    splits_speakers = "speaker" in np.atleast_1d(recipe.get("split", {}).get("by", ""))
    columns = {name: column(samples, name) for name in shown + ["split"] * splits_speakers}
    for side in sides:
        columns |= {f"text{side}": settled.texts(side), f"speaker{side}": settled.speakers(side)}
    fields = {name: [field.type, field.meaning] for name, field in samples.fields.items()}
    untranscribed = np.array(samples[UNTRANSCRIBED], bool)
    later = {
        "doubts about texts that are not written yet": (tested & untranscribed).any(),
        "new duplicates": "dedupe" in recipe,
        "the selection": "not selected" in numbers,
    }
    return {
        "name": recipe["name"],
        "sides": sides,
        "sharesSpeaker": len(sides) > 1 and speaker_column(samples.fields, sides[0]) == "speaker",
        "splitsSpeakers": splits_speakers,
        "fields": {name: ["string", ""] for name in columns} | fields,
        "columns": columns,
        "audio": audio_ids(samples),
        "seconds": _seconds(samples).tolist(),
        "places": _places(samples).tolist(),
        "doubts": doubts,
        "ranks": ranks.tolist(),
        "weakest": weakest.tolist(),
        "lines": lines,
        "fates": [numbers[fate] for fate in fates],
        "early": {at: numbers[kind_of(reason)] for at, reason in enumerate(reasons) if reason},
        "rejections": {at: why for at, own in enumerate(rejections) if (why := reasons[at] or own)},
        "rules": [_rule(samples, test, tested & ~untranscribed) for test in public],
        "settled": settled.marks(),
        # The filter does not hold what a model said of a value against its correction.
        "about": {
            name + side: cell + side
            for cell, names in (("text", ABOUT_TEXT), ("new_speaker", ABOUT_SPEAKER))
            for name in names
            for side in sides
        },
        "dropped": DROPPED,
        "ofWords": [Transcribe.key, "fidelity"],  # the rejections that typed words answer
        "laterSteps": " and ".join(step for step, runs in later.items() if runs),
        "notes": _notes(samples),
    }
