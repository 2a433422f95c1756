"""Audio known by its content: a stretch of one channel of one recording, in seconds.

Tables of stretches hold no name. A recording is 64 bits of its file's hash, and `pcm` 64 bits of the hash of
the stored samples; either is 0 where it is not known.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.pipeline.samples import Samples
from seamline.sample_types import SampleType

ALL_CHANNELS = -1
MIXTURE = -2  # a stretch as it sounds in the average of its recording's channels. It overlaps no one channel
WHOLE_S = 1e9  # the end of a stretch that is all of its recording
SLACK_S = 0.05  # by which a corpus's neighbouring segments may overlap
STRETCH = pa.schema(
    {
        "recording": pa.int64(),
        "channel": pa.int64(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "pcm": pa.int64(),
    }
)
# `label` is a split, or the key of an exclusion. `landmarks` is empty until the audio has to be found
# elsewhere.
KNOWN = STRETCH.append(pa.field("label", pa.string())).append(pa.field("landmarks", pa.binary()))
ORIGIN = ("file_sha256", "file_channel", "file_rate", "start", "end")  # the columns that locate a part

Parts = dict[str, pa.Table]  # by side: a stretch for each sample


def short_hashes(hashes: Any) -> np.ndarray:
    digits = pc.utf8_slice_codeunits(hashes.cast(pa.string()), 16, 32)
    digits = pc.if_else(pc.match_substring_regex(digits, "^[0-9a-f]{16}$"), digits, "0" * 16).fill_null(
        "0" * 16
    )
    pieces = (digits.slice(start, 50_000).to_pylist() for start in range(0, len(digits), 50_000))
    return np.frombuffer(b"".join(bytes.fromhex("".join(piece)) for piece in pieces), ">i8").astype(np.int64)


def _stretches(columns: Mapping[str, Any], pcm: Any, channel: Any) -> pa.Table:
    def numbers(name: str, default: float) -> np.ndarray:
        return np.asarray(columns[name].cast(pa.float64(), safe=False).fill_null(default))

    rate = np.maximum(numbers("file_rate", 1), 1)
    start, end = numbers("start", 0) / rate, numbers("end", 0) / rate
    channels = numbers("file_channel", channel if isinstance(channel, int) else ALL_CHANNELS)
    recordings = short_hashes(columns["file_sha256"]) * (end > start)  # an unreadable part is no audio
    return pa.table([recordings, channels.astype(np.int64), start, end, short_hashes(pcm)], schema=STRETCH)


def parts_of(samples: Samples) -> Parts:
    channel = samples.record.provenance.facts.get("channel")
    ours = {name for name, field in samples.fields.items() if field.role != "source"}
    return {
        side: _stretches(
            {
                name: samples.arrow(name + side) if name + side in ours else pa.nulls(len(samples))
                for name in ORIGIN
            },
            samples.detail(member, "pcm_sha256"),
            channel,
        )
        for side, member in samples.sample_type.parts.items()
    }


def parts_in(table: Any, sample_type: SampleType, provenance: Mapping[str, Any]) -> Parts:
    """Of a release's manifest or candidates."""
    ours = set(table.column_names) - set(provenance["passed_through"])

    def column(name: str) -> Any:
        return table[name] if name in ours else pa.nulls(len(table))

    return {
        side: _stretches(
            {name: column(name + side) for name in ORIGIN},
            column(f"{member}_pcm_sha256"),
            provenance.get("channel"),
        )
        for side, member in sample_type.parts.items()
    }


def as_cut(parts: Parts, column: Callable[[str], Any]) -> Parts:
    """With the silence that `normalize` trimmed. `column` is null throughout for a name that is absent."""
    if "" not in parts:
        return parts
    rate, head, tail = (
        np.asarray(column(name).cast(pa.float64()).fill_null(0))
        for name in ("file_rate", "trimmed_start", "trimmed_end")
    )
    own = {name: np.asarray(parts[""][name]) for name in STRETCH.names}
    own |= {"start_s": own["start_s"] - head / rate.clip(1), "end_s": own["end_s"] + tail / rate.clip(1)}
    return {"": pa.table(own, schema=STRETCH)}


def cuts_of(samples: Samples) -> Parts:
    return as_cut(parts_of(samples), samples.arrow)


def same_cuts(known: pa.Table, stretches: pa.Table) -> np.ndarray:
    """Two rows of positions: known stretches, and the stretches that have their samples or their place."""

    def numbered(table: pa.Table, name: str, shift_s: float = 0) -> pa.Table:
        second = np.floor(np.asarray(table["start_s"]) + shift_s).astype(np.int64)
        keys = {"recording": table["recording"], "second": second, "pcm": table["pcm"]}
        return pa.table(keys | {name: np.arange(len(table))})

    def pairs(theirs: pa.Table, keys: list[str]) -> np.ndarray:
        theirs = theirs.filter(pc.not_equal(theirs[keys[0]], 0)).select([*keys, "known"])
        both = ours.select([*keys, "own"]).join(theirs, keys, join_type="inner", use_threads=False)
        return np.stack([np.asarray(both["known"]), np.asarray(both["own"])])

    ours = numbered(stretches, "own")
    around = pa.concat_tables(numbered(known, "known", shift_s) for shift_s in (-SLACK_S, SLACK_S))
    near = pairs(around, ["recording", "second"])
    starts, ends, channels = (
        np.stack([np.asarray(known[name])[near[0]], np.asarray(stretches[name])[near[1]]])
        for name in ("start_s", "end_s", "channel")
    )
    alike = (np.ptp(starts, axis=0) <= SLACK_S) & (np.ptp(ends, axis=0) <= SLACK_S)
    alike &= (channels[0] == channels[1]) | (channels == ALL_CHANNELS).any(axis=0)
    return np.unique(np.hstack([near[:, alike], pairs(numbered(known, "known"), ["pcm"])]), axis=1)


def labelled(stretches: pa.Table, labels: Any) -> pa.Table:
    """As known audio. `labels` has one for each stretch."""
    more = [
        pa.array(labels, pa.string()) if isinstance(labels, list) else labels,
        pa.repeat(b"", len(stretches)),
    ]
    return pa.table([*stretches.select(STRETCH.names).columns, *more], schema=KNOWN)


def without_pcm(stretches: pa.Table) -> pa.Table:
    return stretches.set_column(stretches.column_names.index("pcm"), "pcm", pa.repeat(0, len(stretches)))


def merged(tables: Iterable[pa.Table]) -> pa.Table:
    """Each known stretch once, in an order that depends on nothing else."""
    table, keys = pa.concat_tables([KNOWN.empty_table(), *tables]), KNOWN.names[:-1]
    table = table.filter(pc.not_equal(table["recording"], 0))
    table = table.group_by(keys, use_threads=False).aggregate([("landmarks", "max")])
    return (
        table.rename_columns({"landmarks_max": "landmarks"})
        .select(KNOWN.names)
        .sort_by([(key, "ascending") for key in keys])
    )


def same_audio(known: pa.Table, stretches: pa.Table) -> np.ndarray:
    """For each stretch, the position of a known one that has its samples or overlaps it, or else -1."""
    pcm = stretches["pcm"]
    found = np.where(np.asarray(pcm) != 0, pc.index_in(pcm, known["pcm"].combine_chunks()).fill_null(-1), -1)
    theirs, ours = np.asarray(known["channel"]), np.asarray(stretches["channel"])
    for channel in np.unique(ours):
        heard = np.flatnonzero((theirs == channel) | (theirs == ALL_CHANNELS) | (channel == ALL_CHANNELS))
        asked = np.flatnonzero((ours == channel) & (found < 0))
        if len(heard) and len(asked):
            hits = _overlapping(known.select(STRETCH.names).take(heard), stretches.take(asked))
            found[asked[hits >= 0]] = heard[hits[hits >= 0]]
    return found


def _overlapping(known: pa.Table, stretches: pa.Table) -> np.ndarray:
    """Lay the recordings end to end. Of the known stretches that start early enough, try the last to end."""
    recordings = [np.asarray(table["recording"]) for table in (known, stretches)]
    numbers = np.split(np.unique(np.concatenate(recordings), return_inverse=True)[1], [len(known)])
    (starts, ends), (first, last) = (
        [
            (number << 36) + np.rint(np.clip(table[name], 0, 6e6) * 1e4).astype(np.int64)
            for name in ("start_s", "end_s")
        ]
        for table, number in zip((known, stretches), numbers, strict=True)
    )
    order = np.argsort(starts, kind="stable")
    reach = np.maximum.accumulate(ends[order])
    longest = order[np.maximum.accumulate(np.where(ends[order] == reach, np.arange(len(order)), 0))]
    slack = np.minimum(round(SLACK_S * 1e4), (last - first) // 2)
    before = np.searchsorted(starts[order], last - slack) - 1
    return np.where(
        (before >= 0) & (reach[before] > first + slack) & (recordings[1] != 0), longest[before], -1
    )


def any_same_audio(known: pa.Table, parts: Parts) -> np.ndarray:
    """For each sample, through whichever of its parts."""
    return np.asarray(np.max([same_audio(known, stretches) for stretches in parts.values()], axis=0))


def with_label(known: pa.Table, *labels: str) -> pa.Table:
    return known.filter(pc.is_in(known["label"], pa.array(labels, pa.string())))
