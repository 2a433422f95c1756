import pytest

import seamline
from seamline.stages.select.sentences import sentence_keys
from support import build, write_csv, write_recordings


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("It’s a well-known fact.", "ITS A WELLKNOWN FACT", True),
        ("He left (at last).", "he left, at last", True),
        ("Fine [laughs] then", "Fine, then!", True),
        ("Straße, café", "STRASSE CAFE\u0301", True),
        ("今天，天气很好。", "今天 天气 很好", True),
        ("Room 12", "Room 21", False),
        ("The ferry waits", "The ferry waits here", False),
        ("[noise]", "[noise]", False),
        ("...", "", False),
        (None, None, False),
    ],
)
def test_sentences_are_the_same_whatever_their_case_and_punctuation(one, other, same):
    assert bool(sentence_keys(one) & sentence_keys(other)) is same


def test_audit_and_the_card_count_the_sentences_that_splits_share(tmp_path):
    rows = write_recordings(tmp_path / "corpus", speakers=2, takes=3, seconds=0.5)
    for row, text in zip(rows, ["One.", "Two.", "Three.", "ONE!", "two", "Four."], strict=True):
        row |= {"text": text, "split": "train" if row["speaker"] == "s0" else "test"}
    write_csv(tmp_path / "corpus/metadata.csv", rows)
    source = {"kind": "recordings", "path": "corpus"}
    build(tmp_path, builder="clips", source=source)
    assert "The splits share 2 sentences" in (tmp_path / "out/README.md").read_text()
    audit = seamline.audit_dataset(tmp_path / "out", workers=1)
    found = next(finding for finding in audit.findings if finding.check == "split_text")
    assert (found.level, len(found.evidence)) == ("caution", 2) and "2 of 3 in test" in found.summary
    assert any('"ONE!" is also in train' in line for line in found.evidence)


def test_a_split_by_text_holds_for_pairs_that_are_cut_from_recordings(tmp_path):
    write_recordings(tmp_path / "corpus", speakers=6, takes=4, seconds=1.2)
    split = {"by": ["speaker", "text"], "test": 0.4}
    build(tmp_path, source={"kind": "recordings", "path": "corpus"}, split=split)
    said = {"train": set(), "test": set()}
    for row in seamline.open_release(tmp_path / "out"):
        said[row["split"]] |= {row["source_textA"], row["source_textB"]}
    assert all(said.values()) and said["train"].isdisjoint(said["test"])
    seamline.verify(tmp_path / "out", deep=True)
