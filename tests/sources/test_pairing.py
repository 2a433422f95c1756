"""The quick search for partners against a plain statement of the rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seamline.io.canonical import fingerprint
from seamline.sources import pairing
from seamline.sources.pairing import Take, pair
from seamline.sources.specs import SourceFile, Span


def take(number, speaker, file, tail_s, task="a", content=None):
    source = SourceFile(f"{file}.wav", "", f"hash of {file if content is None else content}")
    return Take(Span(source, 10 * number), Span(source, 10 * number + 5), tail_s, speaker, task)


def plain_partner(head, arm, takes, seed, reach):
    pool = [take for take in takes if take.task == head.task]
    pool = [take for take in pool if take.speaker == head.speaker] if arm == "same_speaker" else pool
    pool.sort(key=lambda take: (take.tail_s, take.key))
    elsewhere = [take for take in pool if take.tail.file.sha256 != head.tail.file.sha256]
    others = [take for take in pool if take.speaker not in (head.speaker, None)]
    choices = {
        "other_recording": [elsewhere],
        "same_speaker": [elsewhere, [take for take in pool if take.tail.start != head.tail.start]],
        "other_speaker": [
            [take for take in others if take in elsewhere],
            [take for take in others if take.tail.file.name == head.tail.file.name],
        ],
    }
    for fitting in filter(None, choices[arm]):
        steps = [pool.index(take) - pool.index(head) for take in fitting]
        steps = [step for step in steps if abs(step) < reach] or steps
        steps = [step for step in steps if step < 0][-3:] + [step for step in steps if step > 0][:3]
        near = [pool[pool.index(head) + step] for step in steps]
        near.sort(key=lambda take: (abs(take.tail_s - head.tail_s), take.key))
        return min(near[:3], key=lambda take: fingerprint(seed, arm, head.key, take.key))
    return None


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.integers(1, 30), st.sampled_from([2, 5, 200]))
def test_the_partners_are_those_of_the_plain_rule(rng, count, reach):
    speakers, files = rng.choices(["ann", "bo", "cy", None], k=5), rng.choices(range(5), k=rng.randint(1, 5))
    takes = []
    for number in range(count):
        file, task = rng.choice(files), rng.choice("aaaab")
        # Two files are copies of each other, and many tails are of one length.
        takes.append(take(number, rng.choice(speakers), file, rng.randrange(12) / 4, task, max(file, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairing, "_REACH", reach)
        found = list(pair(takes, seed=count))
    assert len(found) == sum(2 if take.speaker is None else 3 for take in takes)
    for arm, head, lender in found:
        assert lender is (head if arm == "continuous" else plain_partner(head, arm, takes, count, reach))


def test_a_dominant_speaker_is_never_looked_through():
    class Name(str):
        comparisons = 0

        def __eq__(self, other):
            Name.comparisons += 1
            return super().__eq__(other)

        __hash__ = str.__hash__

    takes = [take(number, Name("ann"), number, number) for number in range(1_000)]
    guest = take(1_000, Name("bo"), 1_000, 5_000)
    lenders = [lender for arm, _, lender in pair([*takes, guest], 0) if arm == "other_speaker"]
    assert all(lender is guest for lender in lenders[:-1])
    assert Name.comparisons < 20 * len(takes)
