from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import planted
from seamline.errors import InputError
from seamline.pipeline.context import Context
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.stages.select.split import Split, SplitSettings
from seamline.stages.select.splitter import Splitter
from seamline.versions.previous import Previous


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


def isolated(voices, **context):
    """From each voice's isolation and number of clips, the voices in test."""
    rows = [
        {"speaker": name, "voice_group": name, "voice_isolation": isolation}
        for name, (isolation, clips) in voices.items()
        for _ in range(clips)
    ]
    found = Splitter(
        [["speaker"]],
        lambda column: [row.get(column) for row in rows],
        [None] * len(rows),
        {"train": 0.8, "test": 0.2},
        Context(CLIPS, **context),
    ).assign()
    return {row["speaker"] for row, split in zip(rows, found.splits, strict=True) if split == "test"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("previous", [None, Previous("digest", 1, 16000, "speaker")])
def test_the_most_isolated_voices_are_held_out_whatever_the_seed(seed, previous):
    voices = {name: (0.3 + place / 100, 10) for place, name in enumerate("abcdefghij")}
    held = isolated(voices, seed=seed, previous=previous)
    assert len(held) == 2 and held <= set("ghij" if previous else "ij")


def test_a_doubtful_voice_does_not_fill_up_a_split_that_has_half_its_share():
    voices = {"clear": (0.5, 12), "host": (0.4, 80), "doubtful": (0.3, 8)}
    assert isolated(voices, seed=0) == {"clear"}
    assert isolated(voices | {"clear": (0.5, 5)}, seed=0) == {"clear", "doubtful"}
