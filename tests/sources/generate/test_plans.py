"""What is settled or refused before any model is fetched."""

from collections import Counter

import pytest

from seamline.errors import InputError
from seamline.models.tts.piper import Piper
from seamline.pipeline.context import Context
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.sources.generate.performances import assign
from seamline.sources.generate.plans import Plan, read_plans
from seamline.sources.specs import ListingBuilder

MOSS = {"kind": "moss", "model": "./moss", "codec": {"model": "./codec"}, "trust_remote_code": True}
ADAPTED = MOSS | {"adapters": {"emotion": {"model": "./loras"}}}
SERVER = {"kind": "openai", "model": "m", "base_url": "http://127.0.0.1:1/v1"}


def plan(*texts, **keys):
    return {"parts": [{"text": text} for text in texts]} | keys


def refusal(source, plans, sample_type=TRANSITIONS, **section):
    with pytest.raises(InputError) as error:
        source(plans, **section).estimate(ListingBuilder(Context(sample_type)), None)
    return str(error.value)


@pytest.mark.parametrize(
    ("tts", "arms"),
    [
        ({}, ["one_take", "second_take", "pace_change", "other_voice"]),
        ({"voices": ["a", "a.onnx"]}, ["one_take", "second_take", "pace_change"]),
        (ADAPTED, ["cont_anchor", "cont_notext", "cont_hot", "reference", "independent"]),
        (MOSS, ["cont_anchor", "cont_notext", "reference", "independent"]),
        (SERVER | {"server": "sglang-omni"}, ["reference", "independent"]),
        (SERVER | {"server": "openai", "voices": ["a", "b"]}, ["second_take", "pace_change", "other_voice"]),
        (SERVER | {"voices": ["a"]}, ["second_take"]),
    ],
)
def test_a_back_end_has_the_arms_that_it_can_honour_and_refuses_the_rest(source, tts, arms):
    from seamline.sources.generate.arms import ARMS

    assert source([], tts=tts).dealt() == arms
    message = refusal(source, [], tts=tts, arms=list(ARMS))
    assert {arm for arm in ARMS if f"the arm {arm} (" in message} == ARMS.keys() - set(arms)
    assert message.endswith(f"Its arms are {', '.join(arms)}")


@pytest.mark.parametrize(
    ("section", "sample_type", "expected"),
    [
        ({"arms": ["second_tak"]}, TRANSITIONS, "did you mean second_take?"),
        ({"tts": {"kind": "pipr"}}, TRANSITIONS, "did you mean piper?"),
        ({"tts": {"voice": "a"}}, TRANSITIONS, "tts.voice: unknown key; did you mean voices?"),
        ({"tts": "piper"}, TRANSITIONS, "tts: should be keys and values"),
        ({"deliveries": {"slow": {"pace": 0.5}}}, TRANSITIONS, "source.deliveries"),
        ({"arms": "one_take"}, CLIPS, "source.arms"),
        ({"best_of": {"takes": 2, "reward": {"seam": 1}}}, CLIPS, "source.best_of.reward.seam"),
        ({"best_of": {"takes": 2, "reward": {"seem": 1}}}, TRANSITIONS, "did you mean seam?"),
        ({"best_of": {"takes": 2, "reward": {"genu": 1}}}, TRANSITIONS, "neither `best_of.heads` nor"),
        ({"best_of": {"takes": 2, "reward": {}}}, TRANSITIONS, "one or more terms"),
        (
            {"deliveries": {"sad": {"caption": "sadly"}}},
            CLIPS,
            "the delivery sad (it cannot follow a caption)",
        ),
        ({"tts": ADAPTED, "arms": "cont_hot"}, TRANSITIONS, "cont_hot needs an emotion in parts[1].adapters"),
    ],
)
def test_a_recipe_that_cannot_be_honoured_is_refused(source, section, sample_type, expected):
    assert expected in refusal(source, [plan("One.", "Two.")], sample_type, **section)


def test_every_bad_plan_is_named_at_once(source):
    message = refusal(source, [plan("...", "Two."), plan("One.", "x " * 600, scen="s")])
    for expected in (
        "plans[0].parts[0].text: has no words",
        "plans[1].parts[1].text: is longer",
        "mean scene?",
    ):
        assert expected in message
    message = refusal(source, [plan("A", id="x", task="t"), plan(*"ABCDE", id="x")])
    for expected in (
        "plans[0] (x): a plan has 2 to 4 parts, not 1",
        "not 5",
        "the same id",
        "it has no task",
    ):
        assert expected in message
    assert "did you mean" in refusal(source, [plan("A", "B", voice="en_us-jon-medium")])
    parts = [{"text": "A", "adapters": {"burst/sigh": 1}}, {"text": "B"}]
    assert "add `burst` to" in refusal(source, [{"parts": parts}], tts=ADAPTED)
    assert "has no plans" in refusal(source, [])


def test_a_table_names_its_bad_lines(source, tmp_path):
    (tmp_path / "plans.csv").write_text("textA,textB,textC\nOne.,Two.,\nOne.,,Three.\n?,Two.,\n")
    message = refusal(source, "plans.csv")
    assert "line 3: textB: has no words" in message and "line 4: textA: has no words" in message
    assert "line 2" not in message


def test_an_estimate_counts_seams_and_clips_with_no_model(source):
    plans = [plan("a b c", "d e f"), plan("a b c", "d e f", "g h i", "j k l")]
    estimate = source(plans, tts=MOSS, rounds=3).estimate(ListingBuilder(Context(TRANSITIONS)), None)
    assert (estimate.candidates, estimate.seconds_each) == (12, pytest.approx(6 / 2.7))
    clips = source(plans, tts={"model": "./absent"}, deliveries={"a": {}, "b": {"pace": 2}})
    assert clips.estimate(ListingBuilder(Context(CLIPS)), None).candidates == 6 * 2 * 2


@pytest.mark.parametrize(
    ("name", "head", "entries"),
    [
        ("plans.csv", "id,textA,textB,n\n", ['007,"No, 1.10",Né,1\n', "NA,yes,no,2.5\n"]),
        (
            "plans.yml",
            "",
            ["- {id: 007, parts: [{text: 1.10}, {text: no}]}\n", "- parts: [{text: é}, {text: b}]\n"],
        ),
    ],
)
def test_the_kept_plans_ignore_order_and_read_back_the_same(tmp_path, name, head, entries):
    read = []
    for order in (entries, entries[::-1]):
        (tmp_path / name).write_text(head + "".join(order), encoding="utf-8")
        read.append(read_plans(tmp_path / name, clips=False))
    assert read[0].as_file() == read[1].as_file()
    assert read[0].plans[0].id == "007"
    (tmp_path / read[0].as_file()[0]).write_bytes(read[0].as_file()[1])
    again = read_plans(tmp_path / read[0].as_file()[0], clips=False)
    assert (again.plans, again.as_file()) == (read[0].plans, read[0].as_file())


@pytest.mark.parametrize(
    ("count", "rounds", "width"), [(7, 1, 4), (2, 2, 4), (1, 7, 3), (6, 4, 4), (5, 3, 2)]
)
def test_arms_are_dealt_evenly_over_all_and_within_each_plan(count, rounds, width):
    arms = ["one_take", "second_take", "pace_change", "other_voice"][:width]
    plans = [Plan.model_validate(plan("A", "B", id=str(number))) for number in range(count)]
    dealt = assign(dict(enumerate(plans)), arms, rounds, Piper(), 0)
    for group in (
        dealt,
        *([performance for performance in dealt if performance.plan is one] for one in plans),
    ):
        counts = Counter(performance.arm for performance in group)
        assert max(counts.values()) - min(counts[arm] for arm in arms) <= 1
    assert len({performance.seed for performance in dealt}) == count * rounds
