from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drafts import Draft, Sample
from seamline.errors import InputError
from seamline.fields import Field
from seamline.sample_types import TRANSITIONS
from seamline.stages.select.split import Split, SplitSettings


def drafted(pairs, **settings):
    draft = Draft(TRANSITIONS)
    draft.declare(Field(name, "string", "") for name in ("speakerA", "speakerB"))
    draft.found = [
        Sample({"uid": f"u{n}", "speakerA": str(a), "speakerB": None if b is None else str(b)})
        for n, (a, b) in enumerate(pairs)
    ]
    draft.run(Split, SplitSettings(**{"by": "speaker", **settings}))
    return draft


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15)), min_size=1, max_size=60))
def test_no_speaker_is_on_two_sides(pairs):
    sides = defaultdict(set)
    for sample in drafted([*pairs, (0, 0)], validation=0.1).candidates:
        for side in "AB":
            sides[sample.row[f"speaker{side}"]].add(sample.row["split"])
    assert all(len(splits) == 1 for splits in sides.values())


def test_separate_groups_lose_nothing():
    draft = drafted([(f"a{n % 10}", f"b{n % 10}") for n in range(100)], validation=0.1)
    assert Counter(candidate.row["split"] for candidate in draft.candidates) == {
        "train": 70,
        "test": 20,
        "validation": 10,
    }


def test_where_everyone_is_linked_the_links_are_rejected():
    draft = drafted([(a, b) for a in range(10) for b in range(10)])
    assert Counter(candidate.row["split"] for candidate in draft.candidates) == {"train": 64, "test": 4}
    assert draft.record.provenance.facts["split"]["straddling"] == 32


def test_a_missing_speaker_or_column_is_named():
    with pytest.raises(InputError, match=r"no speakerA or no speakerB:\n  - u1"):
        drafted([("a", "b"), ("a", None)])
    with pytest.raises(InputError, match="did you mean speaker"):
        drafted([("a", "b")], by="speakr")
