import pydantic
import pytest

import planted
from seamline.errors import InputError
from seamline.pipeline.samples import REJECTION
from seamline.sample_types import CLIPS
from seamline.stages.clean.filter import Filter
from seamline.stages.clean.rules import Rule

COLUMNS = {
    "uid": ["a", "b", "c", "d"],
    "score": [0.5, 2.0, 3.0, None],
    "voice": ["7", "Ann", "true", None],
    "checked": [True, False, True, None],
}


def filtered(**rules):
    rows = [dict(zip(COLUMNS, values, strict=True)) for values in zip(*COLUMNS.values(), strict=True)]
    return planted.run(
        planted.table(CLIPS, rows), Filter, {name: Rule.model_validate(r) for name, r in rules.items()}
    )


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"score": {"min": 2}}, "bc"),
        ({"score": {"Min": "0.50", "max": 2}}, "ab"),
        ({"score": {"max": 2, "nulls": "keep"}}, "abd"),
        ({"score": {"nulls": "reject"}}, "abc"),
        ({"score": {"in": ["0.50", 3]}}, "ac"),
        ({"voice": {"in": [7, True]}}, "ac"),
        ({"voice": {"not-in": "Ann"}}, "ac"),
        ({"checked": {"in": "yes"}, "score": {"min": 1}}, "c"),
    ],
)
def test_rules(rules, kept):
    assert "".join(filtered(**rules).within("candidates")["uid"]) == kept


def test_a_rejection_names_every_broken_rule_and_a_value_that_nobody_has_is_noted():
    samples = filtered(voice={"not_in": ["Bob"]}, score={"max": 2.5})
    assert samples[REJECTION][2:] == [
        "filter: score is 3, over the maximum of 2.5",
        "filter: score is null; voice is null",
    ]
    assert samples.record.summary.notes == ["filter.voice lists 'Bob', which no candidate has."]


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ({"scor": {"min": 1}}, "did you mean score"),
        ({"voice": {"min": 1}}, "voice holds text"),
        ({"score": {"in": ["high"]}}, "'high' is not"),
        ({"voice": {"not_in": ["ann"]}}, "'ann' is 'Ann' there"),
        ({"voice": {"not_in": ["Ann", "TRUE"]}}, "'TRUE' is 'true' there"),
        ({"score": {"min": 9}}, "score ≥ 9 rejects 4, as where score is 0.5"),
    ],
)
def test_slips_are_named(rules, said):
    with pytest.raises(InputError, match=said):
        filtered(**rules)


@pytest.mark.parametrize("rule", [{}, {"nulls": "keep"}, {"min": 2, "max": 1}, {"in": []}, {"in": [None]}])
def test_a_rule_that_cannot_both_pass_and_fail_is_refused(rule):
    with pytest.raises(pydantic.ValidationError):
        Rule.model_validate(rule)
