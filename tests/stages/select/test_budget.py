from collections import Counter

import pytest

import seamline
from corpus_of_takes import TAKE_S, Corpus


def spoken(version):
    seconds = Counter()
    for row in version.rows:
        for side, part in zip(("",) if "file" in row else "AB", version.parts(row), strict=True):
            seconds[row[f"speaker{side}"]] += part.end_s - part.start_s
    return seconds


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_budgets_hold_and_a_next_version_keeps_its_samples(tmp_path, data, builder):
    corpus = Corpus(tmp_path, data, builder=builder, audio={"sample_rate": 8000})
    for speaker, count in {"ann": 5, "bob": 3, "cy": 1}.items():
        corpus.add(speaker, count)
    limits = {"hours": 13 / 3600, "speaker_hours": 6 / 3600}
    first = corpus.build(select=limits)
    assert 13 - TAKE_S < spoken(first).total() <= 13 and max(spoken(first).values()) <= 6 + 1e-6
    assert "0.00166667 h of each speaker" in first.card
    corpus.add("dee", 3)
    larger = corpus.build(select=limits | {"hours": 19 / 3600})
    assert larger.summary["changes"]["removed"] == 0
    assert 19 - TAKE_S < spoken(larger).total() <= 19 and max(spoken(larger).values()) <= 6 + 1e-6
    corpus.check_last()
    smaller = corpus.build(select={"hours": 7 / 3600})
    assert spoken(smaller).total() <= 7 and smaller.summary["changes"]["added"] == 0


def test_a_budget_that_cannot_be_met_is_refused(tmp_path, data):
    corpus = Corpus(tmp_path, data)
    corpus.add(None, name="one.wav")
    with pytest.raises(seamline.InputError, match="have no speaker"):
        corpus.build(select={"speaker_hours": 1})
    with pytest.raises(seamline.InputError, match="every candidate is longer"):
        corpus.build(select={"hours": 1 / 3600})
