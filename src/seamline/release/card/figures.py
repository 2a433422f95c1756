"""What the card states about the samples. `verify --deep` works the same words out, and looks for them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from seamline.fields import SPLITS
from seamline.io import markup
from seamline.io.markup import code, markdown
from seamline.pipeline.samples import Samples
from seamline.release.card.groups import Groups
from seamline.sample_types import CLIPS

MAX_ROWS = 40
MAX_SPEAKERS = 20
_MAX_LANGUAGES = 200
_LEAST_HEARD = 0.05  # of the samples: Whisper takes the odd short clip for another language
_LANGUAGE = re.compile(r"([a-z]{2})([-_]\w+)*")
_VOICE = {"f0_median_hz": "Pitch, Hz", "words_per_min": "Words a minute"}
_QUALITY = {
    "snr_db": ("Signal to noise, dB", ".0f"),
    "bandwidth_hz": ("Bandwidth, Hz", ",.0f"),
    "lufs": ("Loudness before any normalizing, LUFS", ".0f"),
    "dnsmos": ("DNSMOS, 1 to 5", ".2f"),
    "wer": ("Word error rate of Whisper against the text", ".2f"),
}
_FEW_VALUES = 8
_MAX_CATEGORIES = 8


def length(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} seconds"
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"


def capped(header: Sequence[Any], rows: Sequence[Sequence[Any]], count: int) -> str:
    """`rows` are the first of `count`."""
    more = f"\n\nAnd {count - MAX_ROWS} more rows." if count > MAX_ROWS else ""
    return markup.table(header, rows[:MAX_ROWS]) + more


def sources(listed: Sequence[Mapping[str, Any]]) -> str:
    rows = [
        [
            markdown(source["name"]),
            markdown(source["license"]),
            markdown(source.get("credit") or "none given"),
        ]
        for source in listed
    ]
    return capped(["Source", "Licence", "Credit"], rows, len(rows))


def _by_source(samples: Samples, speakers: Groups, frames: np.ndarray, facts: Mapping[str, Any]) -> str:
    listed = facts["sources"]
    if not any(source.get("prefix") or source.get("own_licenses") for source in listed):
        return sources(listed)
    licenses, rows = Groups(samples, "license"), []
    names = samples.arrow("source") if listed[0].get("prefix") else None
    for source in listed:
        own = np.ones(len(samples), bool) if names is None else np.asarray(pc.equal(names, source["name"]))
        counts = {licenses.name(at): int(count) for at, count in enumerate(licenses.total(own)) if count}
        terms = [markdown(name) + f" ({count:,})" * (len(counts) > 1) for name, count in counts.items()]
        rows.append(
            [
                markdown(source["name"]),
                ", ".join(terms) or markdown(source["license"]),
                f"{own.sum():,}",
                length(frames[own].sum() / facts["sample_rate"]),
                *[np.count_nonzero(speakers.total(own)) or "not known"] * bool(speakers),
                markdown(source.get("credit") or "none given"),
            ]
        )
    return markup.table(
        ["Source", "Licence", "Samples", "Audio", *["Speakers"] * bool(speakers), "Credit"], rows
    )


def tally(samples: Samples, column: str) -> str | None:
    groups = Groups(samples, column)
    rows = [[code(groups.name(at)), size] for at, size in enumerate(groups.sizes[:MAX_ROWS])]
    return capped([column.capitalize(), "Samples"], rows, len(groups)) if rows else None


def strata(samples: Samples, buckets: int) -> str:
    tasks, found, rows = Groups(samples, "task"), Groups(samples, "bucket"), []
    numbers = list(found.counts())
    for task in range(min(len(tasks), MAX_ROWS)):
        sizes = dict(zip(numbers, found.within(tasks, task).tolist(), strict=True))
        cells = [sizes.get(str(bucket), 0) for bucket in range(buckets)]
        rows.append([markdown(tasks.name(task)), *cells, sum(cells)])
    return capped(["Task", *(f"Bucket {bucket}" for bucket in range(buckets)), "All"], rows, len(tasks))


def languages(samples: Samples, recipe: Mapping[str, Any]) -> tuple[list[str], str]:
    """The codes, commonest first, and whose word they are where it is not the recipe's."""
    if recipe.get("language"):
        return [str(recipe["language"])], ""
    for column in ("language", "locale", "text_language"):
        groups, heard = Groups(samples, column), column == "text_language"
        counts = groups.counts() if len(groups) <= _MAX_LANGUAGES else {}
        least = _LEAST_HEARD * sum(counts.values()) if heard else 0
        common = [name for name in sorted(counts, key=lambda name: -counts[name]) if counts[name] >= least]
        codes = [found[1] for name in common if (found := _LANGUAGE.fullmatch(name.lower()))]
        if codes and len(codes) == len(common):
            return list(
                dict.fromkeys(codes)
            ), " (as a model heard it)" if heard else f" (from the column `{column}`)"
    return [], ""


def with_text(samples: Samples) -> int:
    """How many samples have the words of every part."""
    texts = [samples.arrow("text" + side) for side in samples.sample_type.parts]
    return int(len(samples) - max(text.null_count for text in texts))


def _by_model(samples: Samples, column: str) -> int:
    return Groups(samples, f"{column}_source").counts().get("model", 0)


def _share(count: int, whole: int) -> str:
    return "all" if count == whole else f"{count:,}"


def _of_clips(samples: Samples, speakers: Groups) -> list[tuple[str, str]]:
    count, named, texts = len(samples), int(speakers.sizes.sum()), with_text(samples)
    who = f"{len(speakers):,}" if named else "Not known"
    if 0 < named < count:
        who += f", and not known for {count - named:,} of the clips"
    if guessed := _by_model(samples, "speaker"):
        who += f". A model named the speaker of {_share(guessed, count)} of the clips"
    words = f"For {_share(texts, count)} of the clips" if texts else "None"
    if heard := _by_model(samples, "text"):
        words += f". A model wrote {_share(heard, texts)} of them"
    return [("Speakers", who), ("Transcripts", words)]


def _splits(splits: Groups, speakers: Groups, frames: np.ndarray, rate: int) -> str:
    names, seconds = list(splits.counts()), splits.total(frames) / rate
    order = sorted(range(len(names)), key=lambda at: SPLITS.index(names[at]) if names[at] in SPLITS else 99)
    rows = [
        [markdown(names[at]), f"{splits.sizes[at]:,}", length(seconds[at])]
        + [f"{np.count_nonzero(speakers.within(splits, at)):,}"] * bool(speakers)
        for at in order[:MAX_ROWS]
    ]
    return capped(["Split", "Samples", "Audio", *["Speakers"] * bool(speakers)], rows, len(names))


def _short(name: str) -> str:
    """Common Voice calls its speakers by 128 digits."""
    return name if len(name) <= 40 else name[:24] + "…"


def _speakers(samples: Samples, splits: Groups, speakers: Groups, frames: np.ndarray, rate: int) -> str:
    seconds = speakers.total(frames) / rate
    order = np.argsort(-seconds, kind="stable")
    measures = {title: samples.arrow(name) for name, title in _VOICE.items() if name in samples.fields}
    measures = {title: values for title, values in measures.items() if values.null_count < len(values)}
    rows = []
    for at in order[:MAX_SPEAKERS].tolist():
        homes = np.flatnonzero(splits.within(speakers, at))[:MAX_ROWS].tolist()
        medians = (speakers.median(at, values) for values in measures.values())
        rows.append(
            [
                markdown(_short(speakers.name(at))),
                ", ".join(markdown(splits.name(split)) for split in homes),
                f"{speakers.sizes[at]:,}",
                length(seconds[at]),
                *("" if median is None else f"{median:.0f}" for median in medians),
            ]
        )
    remarks = ["Each measure is the median over a speaker's clips."] * bool(measures)
    if len(rest := order[MAX_SPEAKERS:]):
        remarks.append(
            f"These are the {MAX_SPEAKERS} with the most audio. The other {len(rest):,} have "
            f"{speakers.sizes[rest].sum():,} clips and {length(seconds[rest].sum())} between them."
        )
    table = markup.table(["Speaker", "Split", "Clips", "Audio", *measures], rows)
    return "\n\n".join(filter(None, [table, " ".join(remarks)]))


def _is_category(column: Any) -> bool:
    """The first rows spare a long column of names from being counted."""
    if pc.count_distinct(column.slice(0, 100)).as_py() > _FEW_VALUES:
        return False
    most = min(_FEW_VALUES, (len(column) - column.null_count) / 2)
    return bool(1 < pc.count_distinct(column).as_py() <= most)


def _categories(samples: Samples, frames: np.ndarray, rate: int) -> str | None:
    """The source's own columns that have few values, such as an emotion or an accent."""
    theirs = {field.name for field in samples.having("source") if field.type == "string"}
    found = [name for name in sorted(theirs - {"speaker", "delivery"}) if _is_category(samples.arrow(name))]
    rows = []
    for name in found[:_MAX_CATEGORIES]:
        groups = Groups(samples, name)
        seconds = groups.total(frames) / rate
        values = [
            f"{markdown(_short(groups.name(at)))} ({groups.sizes[at]:,}; {length(seconds[at])})"
            for at in np.argsort(-seconds, kind="stable").tolist()
        ]
        rows.append([code(name), ", ".join(values)])
    return markup.table(["The source's column", "Its values (clips; audio)"], rows) if rows else None


def _quality(samples: Samples) -> str | None:
    rows = []
    theirs = {field.name for field in samples.having("source")}
    for name, (title, form) in _QUALITY.items():
        values = samples.arrow(name)
        if name not in theirs and values.null_count < len(values):
            points = pc.quantile(values, q=[0.05, 0.5, 0.95]).to_pylist()
            rows.append([title, *(format(point, form) for point in points)])
    return markup.table(["Quality", "5th percentile", "Median", "95th percentile"], rows) if rows else None


def statements(
    samples: Samples, frames: np.ndarray, facts: Mapping[str, Any], recipe: Mapping[str, Any]
) -> dict[str, str | None]:
    """Markdown, or None where there is nothing to say. `frames` is the length of each sample's take."""
    sample_type, rate, buckets = (
        samples.sample_type,
        facts["sample_rate"],
        facts["selection"]["buckets"],
    )
    splits, speakers = Groups(samples, "split"), Groups(samples, "speaker" if sample_type == CLIPS else "")
    codes, authority = languages(samples, recipe)
    least, middle, most = (figure(frames) / rate for figure in (np.min, np.median, np.max))
    summary = [
        (
            sample_type.builder.capitalize(),
            f"{len(samples):,}, of {least:.1f} to {most:.1f} s (median {middle:.1f} s)",
        ),
        ("Audio", f"{length(frames.sum() / rate)}, as mono 16-bit FLAC at {rate} Hz"),
        *(_of_clips(samples, speakers) if sample_type == CLIPS else []),
        ("Language", ", ".join(map(markdown, codes)) + authority or "Not stated"),
        ("Licence", markdown(facts["license"])),
    ]
    several = len(Groups(samples, "task")) > 1
    return {
        "summary": markup.table(["At a glance", ""], summary),
        "splits": _splits(splits, speakers, frames, rate),
        "speakers": _speakers(samples, splits, speakers, frames, rate) if speakers else None,
        "categories": _categories(samples, frames, rate) if sample_type == CLIPS else None,
        "quality": _quality(samples) if sample_type == CLIPS else None,
        "arms": tally(samples, "arm"),
        "deliveries": tally(samples, "delivery"),
        "tasks": strata(samples, buckets) if buckets > 1 else tally(samples, "task") if several else None,
        "sources": _by_source(samples, speakers, frames, facts),
    }
