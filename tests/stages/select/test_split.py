from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import planted
from seamline.errors import InputError
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.stages.select.split import Split, SplitSettings


def divided(pairs, **settings):
    """The candidates that are left."""
    rows = [
        {"uid": f"u{n}", "speakerA": str(a), "speakerB": None if b is None else str(b)}
        for n, (a, b) in enumerate(pairs)
    ]
    samples = planted.table(TRANSITIONS, rows)
    return planted.run(samples, Split, SplitSettings(**{"by": "speaker", **settings})).within("candidates")


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15)), min_size=1, max_size=60))
def test_no_speaker_is_on_two_sides(pairs):
    sides = defaultdict(set)
    for sample in divided([*pairs, (0, 0)], validation=0.1):
        for side in "AB":
            sides[sample.row[f"speaker{side}"]].add(sample.row["split"])
    assert all(len(splits) == 1 for splits in sides.values())


def test_separate_groups_lose_nothing():
    samples = divided([(f"a{n % 10}", f"b{n % 10}") for n in range(100)], validation=0.1)
    assert Counter(samples["split"]) == {
        "train": 70,
        "test": 20,
        "validation": 10,
    }


def test_where_everyone_is_linked_the_links_are_rejected():
    samples = divided([(a, b) for a in range(10) for b in range(10)])
    assert Counter(samples["split"]) == {"train": 64, "test": 4}
    assert samples.record.provenance.facts["split"]["straddling"] == 32


def test_a_missing_speaker_or_column_is_named():
    with pytest.raises(InputError, match=r"no speakerA or no speakerB:\n  - u1"):
        divided([("a", "b"), ("a", None)])
    with pytest.raises(InputError, match="did you mean speaker"):
        divided([("a", "b")], by="speakr")


def guessed(voices, **settings):
    """From each voice's group, and its numbers of certain and of unsure clips."""
    rows = [
        {"uid": f"{name}{n}", "speaker": name, "voice_group": group, "speaker_certain": n < certain}
        for name, (group, certain, unsure) in voices.items()
        for n in range(certain + unsure)
    ]
    return planted.run(planted.table(CLIPS, rows), Split, SplitSettings(by="speaker", **settings))


def test_like_voices_share_a_side_and_only_certain_clips_are_held_out():
    voices = {"host": ("a", 40, 5), "guest": ("b", 5, 1), "hoarse": ("b", 4, 0), "mumbler": ("c", 0, 9)}
    samples = guessed(voices)
    kept = samples.within("candidates")
    assert Counter(zip(kept["speaker"], kept["split"], strict=True)) == {
        ("host", "train"): 45,
        ("mumbler", "train"): 9,
        ("guest", "test"): 5,
        ("hoarse", "test"): 4,
    }
    assert "1 candidate of held-out speakers" in samples.record.card.method[0]
    assert "test" in guessed(voices, min_groups=3)["split"]
    few = guessed(voices, min_groups=4).within("candidates")
    assert few["split"] == ["train"] * 64
