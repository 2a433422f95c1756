"""`filter`: reject the samples whose columns break a rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import DTYPES, Field
from seamline.io.markup import markdown
from seamline.models.mos import PREDICTORS
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import suggestion
from seamline.stages.clean import quality
from seamline.stages.clean.rules import Rule, is_withheld, shown
from seamline.stages.correct.apply import outcome_of, overruled
from seamline.stages.transcribe.stage import UNTRANSCRIBED
from seamline.versions.corrections.edits import Outcome
from seamline.versions.corrections.match import applied_to

KIND = "filter"
# The number of the first rule that a sample broke, or -1. Null where it was rejected before the filter.
BROKEN = Working("broken rule", "integer")


class Test(NamedTuple):
    """A rule with its columns: the one that it names or, in a pair, that of each part."""

    name: str
    columns: list[str]
    rule: Rule

    @property
    def title(self) -> str:
        return self.rule.described(self.name)


def applied(samples: Samples) -> list[Test]:
    """What the filter did, for the stages after it."""
    return _tests(samples.record.provenance.recipe.get("filter", {}), samples.fields, samples.sample_type)


def tests_so_far(samples: Samples) -> list[Test]:
    """For the stages before the filter: its rules on the columns that exist already."""
    present = {name for column in samples.fields for name in (column, column[:-1])}
    rules = {
        typed: rule
        for typed, rule in (samples.context.settings(Filter) or {}).items()
        if {typed, typed.lower()} & present
    }
    return _tests(rules, samples.fields, samples.sample_type)


def _tests(rules: Mapping[str, Any], fields: Mapping[str, Field], sample_type: SampleType) -> list[Test]:
    """Match rules to columns, sorted by name so that their order in the recipe changes nothing."""
    found, problems = [], []
    for typed, rule in sorted(rules.items()):
        sided = (
            (name, [name + side for side in sides])
            for name in (typed, typed.lower())
            for sides in ([""], sample_type.parts)
        )
        name, columns = next((option for option in sided if fields.keys() >= {*option[1]}), (typed, []))
        try:
            if not columns:
                raise ValueError(f"the candidates have no such column; {_remedy(typed, list(fields))}")
            found.append(Test(name, columns, Rule.model_validate(rule).fitted(fields[columns[0]])))
        except ValueError as error:
            problems.append(f"{typed}: {error}")
    if problems:
        raise InputError("The filter cannot be applied:", problems)
    return found


def is_private(test: Test, fields: Mapping[str, Field]) -> bool:
    """A rule on the speaker or on a source's column, such as consent. What it removes leaves no trace."""
    return test.name == "speaker" or fields[test.columns[0]].role == "source"


def private_failures(samples: Samples, guessed_speakers: bool) -> tuple[dict[str, np.ndarray], list[str]]:
    """For each side and sample, the first private rule that it fails; and notes for the user.

    With `guessed_speakers`, a sample with no speaker has only not been heard yet.
    """
    sample_type, notes = samples.sample_type, list[str]()
    marks = {side: np.full(len(samples), None) for side in sample_type.parts}
    tests = [test for test in tests_so_far(samples) if is_private(test, samples.fields)]
    for test in reversed(tests):
        _refuse_corrected_names(test, samples)
        values = {column: samples[column] for column in test.columns}
        notes += _unmatched(test, values.values())
        rule = (
            test.rule.model_copy(update={"nulls": "keep"})
            if guessed_speakers and test.name == "speaker"
            else test.rule
        )
        for column, own in values.items():
            failing = [position for position, _ in rule.faults(own)]
            for side in [column.removeprefix(test.name)] if column != test.name else marks:
                marks[side][failing] = test.name
    failed = np.any([own.astype(bool) for own in marks.values()], axis=0)
    if failed.all():
        titles = [test.title for test in tests]
        raise InputError(f"The filter rejects all {len(samples)} candidates. Widen it:", titles)
    return marks if failed.any() else {}, notes


def _refuse_corrected_names(test: Test, samples: Samples) -> None:
    """The release may keep no such name, so a later build would not know whom to leave out."""
    if test.name != "speaker" or not (corrections := samples.context.corrections):
        return
    renames = [edit for edit in corrections.edits if edit.new_speaker]
    names = {name for edit in renames for name in (edit.name, edit.new_speaker)}
    if named := names.intersection(test.rule.not_in or ()):
        raise InputError(
            "filter.speaker removes speakers whom `corrections` renames. "
            "Withdraw them with `exclude`, or `drop` them in the corrections:",
            sorted(map(str, named)),
        )


def _remedy(typed: str, columns: list[str]) -> str:
    if any(field.name == typed.lower() for field in quality.FIELDS):
        return "add `quality: {}` to the recipe"
    for kind, predictor in PREDICTORS.all().items():
        if any(field.name == typed.lower() for field in predictor.fields):
            return f"add `quality: {{mos: {kind}}}` to the recipe"
    return suggestion(typed, columns)


def _check(evidence: Evidence) -> Iterator[str]:
    table, types = evidence.candidates, {pa.type_for_alias(alias): name for name, alias in DTYPES.items()}
    fields = {column.name: Field(column.name, types[column.type], "") for column in table.schema}  # type: ignore[arg-type]
    try:
        tests = _tests(evidence.recipe["filter"], fields, evidence.sample_type)
    except InputError as error:
        yield from (f"recipe.yaml: filter.{problem}" for problem in error.problems)
        return
    exempt = overruled(outcome_of(evidence.context), table["uid"])
    faults = {
        place: f"{column} {fault}"
        for test in tests
        for column in test.columns
        for place, fault in test.rule.faults(table[column].to_pylist())
        if not exempt(place, column)
    }
    outcomes = zip(table["uid"].to_pylist(), table["rejection"].to_pylist(), strict=True)
    for place, (uid, rejection) in enumerate(outcomes):
        if rejection is None and place in faults:
            yield f"{uid}: should have been filtered out: {faults[place]}"
        elif rejection and rejection.startswith(f"{KIND}:") and place not in faults:
            yield f"{uid}: was filtered out, and breaks no rule in recipe.yaml"


class Filter(Stage[dict[str, Rule]]):
    key, section = "filter", dict[str, Rule]
    purpose = "For each column, the rule that a sample must pass."
    verified = CustomCheck(
        _check, "Every sample passes the filter, and every candidate that it rejected fails."
    )

    def reads(self) -> Iterable[str]:
        return dict.fromkeys(name for typed in self.settings for name in (typed, typed.lower()))

    def forecast(self, forecast: Forecast) -> None:
        forecast.notes.append("The counts are before the filter, which needs the audio to be measured.")

    def run(self, samples: Samples, engine: Engine) -> Output:
        tests, broken = _tests(self.settings, samples.fields, self.sample_type), [-1] * len(samples)
        resolved = dict(sorted(self.settings.items()))
        for number, (typed, test) in enumerate(zip(resolved, tests, strict=True)):
            if is_private(test, samples.fields):
                present = {value for column in test.columns for value in samples.within("found")[column]}
                resolved[typed] = test.rule.withholding(present)
                tests[number] = test._replace(rule=resolved[typed])
        out = self.output(resolved={name: rule.resolved() for name, rule in resolved.items()})
        reasons: dict[int, list[str]] = defaultdict(list)
        exempt = overruled(Outcome.of(applied_to(samples)), samples.arrow("uid"))
        untranscribed = samples[UNTRANSCRIBED]  # their nulls were never measured, and another rule fails
        for number, test in enumerate(tests):
            values = {column: samples[column] for column in test.columns}
            out.summary.notes += [] if is_private(test, samples.fields) else _unmatched(test, values.values())
            for column in test.columns:
                for place, fault in test.rule.faults(values[column]):
                    if exempt(place, column) or (untranscribed[place] and values[column][place] is None):
                        continue
                    broken[place] = broken[place] if reasons[place] else number
                    reasons[place].append(f"{column} {fault}")
        if len(reasons) == len(samples):
            counts = Counter(broken).items()
            raise InputError(
                f"The filter rejects all {len(samples)} candidates. Widen it; what was measured is kept:",
                [
                    f"{tests[number].title} rejects {count}, as where {reasons[broken.index(number)][0]}"
                    for number, count in sorted(counts)
                ],
            )
        out.columns = {BROKEN: broken}
        out.rejections = {place: f"{KIND}: {'; '.join(faults)}" for place, faults in reasons.items()}
        out.provenance.selected_on = {
            column for n, test in enumerate(tests) if n in broken for column in test.columns
        }
        if tests:
            rules = "; ".join(markdown(test.title) for test in tests)
            each_part = " A rule on a part's column holds for both parts." * (len(self.sample_type.parts) > 1)
            but = " that the corrections do not exempt" * bool(self.context.corrections)
            out.card.method.append(
                f"**Filter.** Every sample{but} has {rules}. "
                f"A null fails unless the rule allows it.{each_part}"
            )
        return out


def _unmatched(test: Test, columns: Iterable[list[object]]) -> Iterator[str]:
    """A value that no sample has is often a slip, and in `not_in` it would let the unwanted through."""
    if not (listed := [*(test.rule.among or ()), *(test.rule.not_in or ())]):
        return
    present = {value for column in columns for value in column}
    folded = {value.strip().casefold(): value for value in listed if isinstance(value, str)}
    unlisted = sorted(value for value in present.difference(listed) if isinstance(value, str))
    if twins := [(twin, value) for value in unlisted if (twin := folded.get(value.strip().casefold()))]:
        raise InputError(
            f"filter.{test.name}: values are compared exactly, and the column spells these in another way. "
            "Spell them alike, or list each spelling:",
            [f"{shown(twin)} is {shown(value)} there" for twin, value in twins],
        )
    absent = [value for value in listed if value not in present and not is_withheld(value)]
    if test.name == "speaker" and (full := [name for name in unlisted if name.partition("/")[2] in absent]):
        raise InputError("filter.speaker: write each speaker's whole name, with the source before it:", full)
    if absent:
        more = ", ..." * (len(absent) > 5)
        yield f"filter.{test.name} lists {', '.join(map(shown, absent[:5]))}{more}, which no candidate has."
