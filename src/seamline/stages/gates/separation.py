"""The treatment gate: the deliveries of one text must differ measurably, and in the intended direction."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Annotated

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field, Row
from seamline.io import markup
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.findings import TOLERANCE, disagreements
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings
from seamline.stages.gates.intent import INTENT, Cue, Intent, intent_text
from seamline.stages.gates.rejection import Share, reject

# The least difference that counts, and its unit.
MARGINS: dict[Cue, tuple[float, str]] = {
    "f0_median_hz": (1.5, "semitones"),
    "f0_std_st": (1.0, "semitones"),
    "f0_final_slope": (10.0, "semitones/s"),
    "rms_db": (3.0, "dB"),
    "words_per_min": (12.0, "%"),
    "pause_count": (1.0, "pauses"),
}
# With no direction to go by, only these count: the others differ between any two takes.
STEADY: tuple[Cue, ...] = ("f0_median_hz", "rms_db", "words_per_min")
_LEVELS = {"higher": 1, None: 0, "lower": -1}

SEPARATION = Field(
    "separation",
    "number",
    "How far the clip's prosody is from this speaker's most similar other delivery of the text, as a "
    "multiple of the required margin. A value of 1 or more passes.",
)


class SeparationSettings(Settings):
    expect: dict[str, Intent] = {}  # noqa: RUF012 (pydantic copies defaults)
    """For each delivery of recorded speech, the columns that should be `higher` or `lower` than in other
    deliveries."""
    margins: dict[Cue, Annotated[float, pydantic.Field(gt=0)]] = {}  # noqa: RUF012
    """For each column, the minimum difference between deliveries, in the column's unit (but semitones for
    `f0_median_hz`, percent for `words_per_min`)."""
    max_rejected: Share = 0.25
    """The build stops if this check rejects more than this fraction of the samples."""

    def margin(self, cue: Cue) -> float:
        return self.margins.get(cue, MARGINS[cue][0])


def difference(cue: Cue, first: Row, second: Row) -> float | None:
    """The first clip's value less the second's, in the margin's unit. Swapping them only changes the sign."""
    a, b = first.get(cue), second.get(cue)
    if a is None or b is None:
        return None
    if cue == "f0_median_hz":
        return 12 * math.log2(a / b)
    return float(100 * (a - b) / min(a, b) if cue == "words_per_min" else a - b)


def contrast(first: Row, second: Row, settings: SeparationSettings) -> tuple[float, str]:
    """How far apart two deliveries are, in margins, and the figures behind that."""
    a, b = (json.loads(row.get(INTENT.name) or "{}") for row in (first, second))
    leads = {cue: _LEVELS[a.get(cue)] - _LEVELS[b.get(cue)] for cue in MARGINS}
    intended = {cue: math.copysign(1, lead) for cue, lead in leads.items() if lead}
    if (
        not intended
        and (same := first.get("delivery_fingerprint"))
        and same == second.get("delivery_fingerprint")
    ):
        return 0.0, "both were made with the same settings and prompt"

    figures = []
    for cue in intended or STEADY:
        gap, margin, unit = difference(cue, first, second), settings.margin(cue), MARGINS[cue][1]
        if gap is None:
            figures.append((0.0, f"{cue} could not be measured"))
        elif intended:
            needs = f"{intended[cue] * margin:+g}"
            figures.append((intended[cue] * gap / margin, f"{cue} {gap:+z.1f} {unit} (needs {needs})"))
        else:
            figures.append((abs(gap) / margin, f"{cue} {gap:+z.1f} {unit} (needs ±{margin:g})"))
    # Every intended difference must show. With none intended, any one will do.
    score = (min if intended else max)(score for score, _ in figures)
    return score + 0.0, ", ".join(text for _, text in figures)


def _pairs(rows: Sequence[Row]) -> Iterator[tuple[int, int]]:
    groups = defaultdict(list)
    for place, row in enumerate(rows):
        if row.get("text_group") and row.get("delivery") is not None:
            groups[row["text_group"], row.get("speaker")].append(place)
    for group in groups.values():
        yield from ((a, b) for a, b in combinations(group, 2) if rows[a]["delivery"] != rows[b]["delivery"])


def _check_expectations(samples: Samples, settings: SeparationSettings) -> None:
    names = sorted(set(samples.within("found")["delivery"]) - {None})
    if not names:
        raise InputError(
            "The separation gate needs each clip's delivery. Set `delivery` to the column that names it, "
            "such as `delivery: emotion`."
        )
    if unknown := sorted(settings.expect.keys() - names):
        raise InputError(
            f"`gates.separation.expect` names deliveries that no clip has. There are: {', '.join(names)}.",
            unknown,
        )


def _check(release: Evidence) -> Iterator[str]:
    settings, found = SeparationSettings(**release.recipe["gates"]["separation"]), release.candidates
    rows, scores = found.filter(found[SEPARATION.name].is_valid()).to_pylist(), defaultdict(list)
    for pair in _pairs(rows):
        for own, other in (pair, pair[::-1]):
            scores[own].append(contrast(rows[own], rows[other], settings)[0])
    for place, row in enumerate(rows):
        least = min(scores[place], default=None)
        expected = {SEPARATION.name: least} | ({"selected": False} if round(least or 0, 9) < 1 else {})
        for phrase in disagreements(row, expected, "when recomputed", TOLERANCE):
            yield f"candidates.parquet: {row['uid']}: {phrase}"


class SeparationGate(Stage[SeparationSettings]):
    """Both clips of a failing pair are rejected: the figures cannot say which of them missed its mark."""

    key, section, empty_means_default = "gates.separation", SeparationSettings, True
    purpose = (
        "Reject clips in which a speaker's deliveries (speaking styles) of one text do not differ"
        " as intended."
    )
    verified = CustomCheck(_check, "Each clip's `separation` follows from the candidates' prosody.")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [INTENT, SEPARATION]

    def reads(self) -> Iterable[str]:
        return ("file", "speaker", "text_group", "delivery", "delivery_fingerprint", INTENT.name, *MARGINS)

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, rows = self.settings, [sample.row for sample in samples]
        _check_expectations(samples, settings)
        theirs = samples.fields.get(INTENT.name, INTENT).role == "source"
        for row in rows:
            if theirs or row["delivery"] in settings.expect:
                row[INTENT.name] = intent_text(settings.expect.get(row["delivery"], {}))
        reasons: dict[int, str] = {}
        for pair in _pairs(rows):
            for place, partner in (pair, pair[::-1]):
                own, other = rows[place], rows[partner]
                score, figures = contrast(own, other, settings)
                if score < own.get(SEPARATION.name, math.inf):
                    own[SEPARATION.name] = score
                    if round(score, 9) < 1:
                        reasons[place] = (
                            f"{own['delivery']} against {other['delivery']} ({other['uid']}): {figures}"
                        )
        if not (checked := sum(SEPARATION.name in row for row in rows)):
            raise InputError(
                "The separation gate has nothing to compare: no speaker says one text in two deliveries. "
                "Check `delivery` and the texts, or leave the gate out."
            )

        out = self.output(tabulate(self.writes(), rows))
        remedy = "Make the deliveries differ more, or correct what they `expect`."
        reject(out, samples, "separation", reasons, checked, settings.max_rejected, remedy)
        out.provenance.facts["gates"]["separation"]["without_partner"] = len(rows) - checked
        _describe(out, settings, rows, checked)
        return out


def _describe(out: Output, settings: SeparationSettings, rows: Sequence[Row], checked: int) -> None:
    rejected, alone = len(out.rejections), len(rows) - checked
    margins = {cue: settings.margin(cue) for cue in MARGINS}
    out.provenance.recipe.setdefault("gates", {})["separation"] = settings.model_dump(mode="json") | {
        "margins": margins
    }
    intended = {cue for row in rows for cue in json.loads(row.get(INTENT.name) or "{}")}
    used = [cue for cue in MARGINS if cue in intended or cue in STEADY]
    out.provenance.selected_on |= {*used, SEPARATION.name}
    listed = ", ".join(f"{markup.code(cue)} {margins[cue]:g} {MARGINS[cue][1]}" for cue in used)
    out.card.method.append(
        f"**Treatment separation.** {plural(checked, 'clip', 'were')} compared "
        "with the same speaker's other deliveries "
        "of the same text. Every intended difference had to reach its margin in the intended direction; "
        f"where none was intended, pitch, level or pace had to. The margins: {listed}. Both clips of a "
        f"failing pair were rejected, {rejected} in all."
    )
    out.card.caveats.append(
        "The separation gate kept the deliveries that differ, so their contrast here is larger than in the "
        "source. It shows a measured difference, not that a listener hears the intended meaning."
    )
    if alone:
        out.card.caveats.append(
            f"{plural(alone, 'clip')} had no other delivery to compare with, so `separation` is null."
        )
