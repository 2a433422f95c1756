import pytest

from seamline.errors import InputError
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.stages.label.rubric import load_rubric


@pytest.mark.parametrize("sample_type", [TRANSITIONS, CLIPS])
def test_a_rubric_comes_back_from_a_release_unchanged(sample_type, tmp_path):
    rubric = load_rubric(None, sample_type)
    (path := tmp_path / "rubric.yaml").write_bytes(rubric.to_yaml())
    assert load_rubric(path, sample_type) == rubric
    assert list(rubric.main.levels) == [0, 1, 2, 3, 4, 5]


def test_prose_replaces_the_instructions_and_the_meanings_of_the_scale(tmp_path):
    (path := tmp_path / "mine.md").write_bytes("Hör genau hin.\r\n5 is best.\r\n".encode("utf-8-sig"))
    rubric = load_rubric(path, TRANSITIONS)
    assert (rubric.name, rubric.instructions) == ("mine", "Hör genau hin.\n5 is best.")
    assert [dimension.name for dimension in rubric.dimensions] == [
        "score",
        "same_speaker",
        "discontinuity",
        "why",
    ]
    assert rubric.main.scale == {0: "Worst.", 5: "Best."}


def test_every_fault_of_a_rubric_is_reported_at_once(tmp_path):
    (path := tmp_path / "bad.yaml").write_text("""
instructions: Listen.
dimensions:
  - {name: score, question: Q, scale: {1: low, 10: high}}
  - {name: uid, question: Q, type: text}
  - {name: why, question: Q, type: boolean}
  - {name: pace, question: Q}
  - {name: mood, question: Q, choices: [sad, Sad]}
  - {name: pitch, question: Q, scale: {1: low}}
  - {name: level, question: Q, scael: {1: low, 2: high}}
""")
    with pytest.raises(InputError) as caught:
        load_rubric(path, CLIPS)
    causes = ["0 to 5", "taken", "always", "exactly one", "different choices", "should span", "scale"]
    assert all(cause in problem for cause, problem in zip(causes, caught.value.problems, strict=True))


@pytest.mark.parametrize(
    "text", ["", "Just prose.", "{version: 2, instructions: A, pairwise: true}", "instructions: A"]
)
def test_what_is_no_rubric_is_refused(tmp_path, text):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.yaml is not valid"):
        load_rubric(path, CLIPS)


def test_an_unknown_dimension_lists_the_known():
    with pytest.raises(InputError, match="score, same_speaker, discontinuity"):
        load_rubric(None, TRANSITIONS).only("arousal")
