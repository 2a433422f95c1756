"""`cues`: a clip's prosody as one line of text that a language model can read. It names no emotion."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import lshift, mul
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.fields import Field, Row
from seamline.pipeline.checks import Evidence, Recompute
from seamline.pipeline.rowwise import map_rows
from seamline.pipeline.samples import Samples, rows_in
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.stages.measure import prosody
from seamline.versions.previous import Previous, hashed_id

FEWEST_CLIPS = 5
FIELDS = [
    Field(
        "cues", "string", "A text description of the clip's prosody, relative to other clips in its split."
    ),
    Field(
        "cues_reference",
        "string",
        "What `cues` is relative to: the speaker's clips in the split (`speaker`), the whole split if "
        "the speaker has under 5 clips there (`dataset`), or nothing if the split has under 5 (`none`).",
        choices=("speaker", "dataset", "none"),
    ),
]
_LEVEL_ST_PER_S = 4


@dataclass(frozen=True)
class Scale:
    """`least_spread` keeps a speaker who hardly varies from being called high or low for a trifle."""

    field: str
    name: str
    below: str
    above: str
    least_spread: float
    figure: str  # formatted with `value`, and with its `offset` from the reference's mean
    alone: str  # the figure where there is no reference

    def position(self, value: float | None) -> float | None:
        return 12 * math.log2(value) if value and self.field == "f0_median_hz" else value


# Pitch and level are given as offsets: in Hz and dBFS they would mostly tell who speaks, and into what.
SCALES = (
    Scale("f0_median_hz", "pitch", "low", "high", 1.5, "{offset:+z.1f} st", "{value:.0f} Hz"),
    Scale("f0_std_st", "pitch range", "narrow", "wide", 1.0, "{value:.1f} st", "{value:.1f} st"),
    Scale("rms_db", "volume", "quiet", "loud", 3.0, "{offset:+z.1f} dB", "{value:.0f} dBFS"),
    Scale("energy_std_db", "dynamics", "even", "uneven", 2.0, "{value:.1f} dB", "{value:.1f} dB"),
    Scale("words_per_min", "pace", "slow", "fast", 20.0, "{value:.0f} wpm", "{value:.0f} wpm"),
)
READS = ("split", "speaker", "f0_final_slope", "pause_count", "pause_longest_s", *(s.field for s in SCALES))
Reference = dict[str, tuple[float, float]]  # field -> mean and spread


def deviation(values: np.ndarray) -> float:
    """`statistics.pstdev` to the last bit, and several times as quick: the sums are of exact integers."""
    fractions, exponents = np.frexp(values)
    lowest, count = int(exponents.min()), len(values)
    whole = list(map(lshift, (fractions * 2**53).astype(np.int64).tolist(), (exponents - lowest).tolist()))
    square = (count * sum(map(mul, whole, whole)) - sum(whole) ** 2) << 256
    root = math.isqrt(square // count**2)
    root |= (root * count) ** 2 != square  # an inexact root must not be rounded as a tie
    return math.ldexp(root, lowest - 53 - 128)


def calibrate(positions: np.ndarray) -> Reference:
    """Compute a reference from a row for each of `SCALES` and a column for each clip. NaN is unknown."""
    reference = {}
    for scale, row in zip(SCALES, positions, strict=True):
        if len(values := row[~np.isnan(row)]) >= FEWEST_CLIPS:
            reference[scale.field] = fmean(values.tolist()), max(deviation(values), scale.least_spread)
    return reference


def describe(row: Row, reference: Reference) -> str:
    phrases = [] if row.get("f0_median_hz") else ["unvoiced"]
    for scale in SCALES:
        if (position := scale.position(row.get(scale.field))) is None:
            continue
        if scale.field not in reference:
            phrases.append(f"{scale.name} {scale.alone.format(value=row[scale.field])}")
            continue
        mean, spread = reference[scale.field]
        z = (position - mean) / spread
        word = (
            "usual" if abs(z) < 0.5 else "very " * (abs(z) >= 1.5) + (scale.above if z > 0 else scale.below)
        )
        phrases.append(
            f"{scale.name} {word} ({scale.figure.format(value=row[scale.field], offset=position - mean)})"
        )
    if (slope := row.get("f0_final_slope")) is not None:
        word = "level" if abs(slope) < _LEVEL_ST_PER_S else "rising" if slope > 0 else "falling"
        phrases.append(f"ending {word} ({slope:+z.0f} st/s)")
    if (count := row["pause_count"]) > 1:
        phrases.append(f"{count} pauses (longest {row['pause_longest_s']:.1f} s)")
    else:
        phrases.append(f"1 pause ({row['pause_longest_s']:.1f} s)" if count else "no pauses")
    return "; ".join(phrases)


def grades(cues: str) -> dict[str, int]:
    """Read the words of `describe` back: from -2 for very low to 2 for very high, by what they describe."""
    found = {}
    ends = [(scale.name, scale.below, scale.above) for scale in SCALES] + [("ending", "falling", "rising")]
    for name, below, above in ends:
        if match := re.search(rf"{name} (very )?({below}|{above}|usual|level) \(", cues):
            found[name] = {below: -1, above: 1}.get(match[2], 0) * (2 if match[1] else 1)
    pauses = re.search(r"(\d+) pause", cues)
    return found | {"pauses": min(2, int(pauses[1])) if pauses else 0}


def references(column: Callable[[str], Any], frozen: dict[str, Any]) -> dict[str, Any]:
    """For each split, the reference of `all` and of its `speakers`, by hash: None for one who borrows.

    `column` gives the clips' values of a field. What `frozen` holds stays as it is.
    """
    positions = np.array(
        [np.array(list(map(scale.position, column(scale.field).to_pylist())), float) for scale in SCALES]
    )
    splits, speakers, found = column("split"), column("speaker"), {}
    for split in splits.unique().to_pylist():
        clips = np.flatnonzero(pc.equal(splits, split))
        earlier = frozen.get(split) or {"all": calibrate(positions[:, clips]), "speakers": {}}
        table = pa.table({"speaker": speakers.take(clips), "clips": clips}).drop_null()
        grouped = table.group_by("speaker").aggregate([("clips", "list")])
        own = {
            hashed_id(name): calibrate(positions[:, spoken]) if len(spoken) >= FEWEST_CLIPS else None
            for name, spoken in rows_in(grouped["speaker"], grouped["clips_list"])
        }
        found[split] = earlier | {
            "speakers": {key: earlier["speakers"].get(key, own[key]) for key in sorted(own)}
        }
    return found


def _cued(found: dict[str, Any], *values: Any) -> Row:
    row = dict(zip(READS, values, strict=True))
    overall, own = found[row["split"]]["all"], found[row["split"]]["speakers"].get(hashed_id(row["speaker"]))
    return {
        "cues": describe(row, overall if own is None else own),
        "cues_reference": "speaker" if own is not None else "dataset" if overall else "none",
    }


class Cues(Stage[None]):
    """Writes `cues`. It runs after the split, so that no test clip affects a training clip's cues."""

    on = "selected"
    verified = Recompute(audio=False)

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        if state.refit or release.context.previous:  # a later version stores its references
            return state
        table = release.manifest

        def column(name: str) -> Any:
            return table[name] if name in table.column_names else pa.nulls(len(table))

        return state.freezing(cues=references(column, {}))

    def reads(self) -> Iterable[str]:
        return READS

    def run(self, samples: Samples, engine: Engine) -> Output:
        previous = samples.context.previous
        inherited = previous and not prosody.is_remeasured(self.context) and previous.frozen.get("cues")
        found = references(samples.arrow, inherited or {})
        columns = map_rows(engine, partial(_cued, found), FIELDS, *map(samples.arrow, READS))
        borrowed = pc.sum(pc.equal(columns[FIELDS[1]], "dataset")).as_py()
        out = self.output(columns)
        out.provenance.facts = {"frozen": {"cues": found}} if previous else {}
        out.card.method.append(
            f"**Cues.** `cues` compares a clip with its speaker's clips in the same split, or with the whole "
            f"split for a speaker with fewer than {FEWEST_CLIPS} there. A value within half a standard "
            'deviation is called "usual", and one 1.5 or more away gets "very". The line describes the '
            "sound and infers no emotion."
        )
        if borrowed:
            out.card.caveats.append(
                f"The cues of {borrowed} clips compare them with other speakers, so high and low there "
                "partly describe the voice and the recording, not the delivery."
            )
        return out
