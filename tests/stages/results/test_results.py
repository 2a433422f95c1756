import numpy as np
import pytest

import planted
from planted import analyse, fill, rate
from seamline.engine.runner import Engine
from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, Field
from seamline.stages.results import Analyse
from seamline.stages.results.findings import interval
from seamline.stages.select.proxy import Proxy
from seamline.stages.select.stage import SelectSettings
from support import cli, speech, write_audio, write_csv, write_recipe


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path, workers=1)


@pytest.fixture
def samples(engine):
    return planted.joins(engine.store)


def noise(count=240, seed=9):
    return np.random.default_rng(seed).normal(size=count)


def named(entries):
    return {entry["name"]: entry for entry in entries}


def only(samples, engine):
    (outcome,) = analyse(samples, engine)["targets"]
    return outcome


def record(samples, engine):
    return planted.run(samples, Analyse, engine=engine).record


def page(samples, engine):
    return engine.store.get(record(samples, engine).contents.files["RESULTS.md"]).decode()


def test_a_planted_signal_is_found_with_its_direction(samples, engine):
    samples = rate(samples, -samples.numbers("d_run_length") + noise())
    samples.record.provenance.selected_on = {"d_run_length"}
    outcome = only(samples, engine)
    first = outcome["features"][0]
    # Two normal variables with r = 1/sqrt(2) have a rank correlation of 6/pi * asin(r/2) = 0.69.
    assert (first["name"], first["direction"]) == ("d_run_length", "lower")
    assert first["figure"]["value"] == pytest.approx(0.69, abs=0.08)
    assert outcome["best_feature"] == {"chosen": {"d_run_length": 5}, "figure": first["figure"]}
    assert outcome["models"][0]["gain"]["low"] < 0
    assert outcome["statement"].startswith("Predictable")
    marked = {feature["name"] for feature in outcome["features"] if feature["used_by_selection"]}
    assert marked == {"d_run_length", "|d_run_length|"}
    assert "| `\\|d_run_length\\|` † |" in page(samples, engine)
    assert sorted(task for fold in outcome["folds"] for task in fold) == [f"task {n}" for n in range(8)]


def test_a_model_gains_where_the_signal_is_spread(samples, engine):
    samples = rate(
        samples,
        sum(samples.numbers(name) for name in ("spk_sim", "level_db", "run_lengthB", "d_filler_rate")),
    )
    outcome = only(samples, engine)
    assert outcome["models"][0]["figure"]["low"] > 0.95
    assert outcome["models"][0]["gain"]["value"] == pytest.approx(0.52, abs=0.12)
    assert "The model beats that feature" in outcome["statement"]


def test_shuffled_labels_give_chance(samples, engine):
    signal, values, claims = samples.numbers("spk_sim"), [], 0
    for seed in range(12):
        samples = rate(samples, np.random.default_rng(seed).permutation(signal))
        outcome = only(samples, engine)
        values.append([outcome["models"][0]["figure"]["value"], outcome["best_feature"]["figure"]["value"]])
        claims += not outcome["statement"].startswith("Not shown")
    assert np.mean(values, axis=0) == pytest.approx([0, 0], abs=0.06)
    assert claims <= 1


def test_a_feature_that_only_identifies_the_task_gives_chance(samples, engine):
    task = np.arange(240) % 8
    samples = fill(samples, "spk_sim", task / 10)
    samples = rate(samples, task + 0.1 * noise())
    assert np.corrcoef(samples.numbers("spk_sim"), samples.numbers("score"))[0, 1] > 0.99
    outcome = only(samples, engine)
    assert named(outcome["features"])["spk_sim"]["figure"] == {"value": 0, "low": 0, "high": 0}
    assert outcome["models"][0]["figure"]["value"] == pytest.approx(0, abs=0.15)
    assert outcome["statement"].startswith("Not shown")


def test_labels_truth_and_the_users_columns_are_never_features(samples, engine):
    samples = rate(samples, noise())
    copies = ("mos", "d_mos", "mosA", "mosB", "step_concentration", "judge_pace")
    for column in (
        *(Field(name, "number", "From the source.", role="source") for name in copies),
        "judge_score",
    ):
        samples = fill(samples, column, samples["score"])
    samples = planted.run(samples, Proxy, select=SelectSettings(weights={"spk_sim": 0.01, "mos": 1}))
    for outcome in analyse(samples, engine)["targets"]:
        assert not named(outcome["features"]).keys() & {*copies, "score", "human_score", "judge_score"}
        assert outcome["models"][-1]["figure"]["value"] < 0.2
        assert outcome["hypothesis"]["verdict"] == "untested"


def test_a_users_text_column_is_no_target(samples, engine):
    samples = fill(samples, Field("true_continuous", "string", "From the source."), ["maybe"] * 240)
    assert analyse(samples, engine)["targets"] == []
    assert "nothing to predict" in page(samples, engine)


def test_every_target_is_answered_and_retakes_are_held_apart(samples, engine):
    arm = np.array(samples["arm"])
    samples = fill(samples, TRUE_CONTINUOUS, arm == "calm")
    samples = fill(samples, TRUE_SAME_SPEAKER, arm != "other")
    samples = fill(samples, "spk_sim", (arm != "other") + 0.01 * noise())
    samples = rate(samples, noise(seed=2), by="model")
    samples = rate(samples, noise(seed=3), by="unknown")
    results = analyse(samples, engine)
    assert results["format_version"] == 1
    figures = {
        target["name"]: named(target["features"])["spk_sim"]["figure"]["value"]
        for target in results["targets"]
    }
    assert figures == pytest.approx(
        {
            "judge_score": 0,
            "imported_score": 0,
            "true_same_speaker": 1,
            "true_continuous": 0.75,  # half of the edits are told for certain, and half not at all
            "true_continuous_same_speaker": 0.5,
        },
        abs=0.15,
    )


@pytest.mark.parametrize(
    ("sign", "verdict", "words"),
    [(-1, "held", "hypothesis held"), (1, "reversed", "the reverse did"), (0, "not_shown", "did not hold")],
)
def test_the_hypothesis_gets_a_verdict_in_words(samples, engine, sign, verdict, words):
    samples = planted.embed(samples, engine.store, np.zeros((240, 9, 2)))
    samples = rate(samples, 3 * sign * samples.numbers("step_concentration") + noise())
    assert only(samples, engine)["hypothesis"]["verdict"] == verdict
    assert words in page(samples, engine)
    assert words in "".join(record(samples, engine).card.sections["Results"])
    assert "hypothesis is that a continuous performance drifts" in "".join(
        record(samples, engine).card.sections["Results"]
    )
    assert "The hypothesis fixes that of `step_concentration`" in page(samples, engine)


def test_a_signal_in_one_embedding_dimension_is_found(samples, engine):
    nines = np.random.default_rng(0).normal(size=(240, 9, 32))
    samples = planted.embed(samples, engine.store, nines)
    samples = rate(samples, -np.abs(nines[:, 7, 11] - nines[:, 6, 11]))
    models = {
        name: model["figure"]["value"] for name, model in named(only(samples, engine)["models"]).items()
    }
    assert min(models["embeddings"], models["all"]) > 0.45
    assert max(models["sensors"], models["derived"]) < 0.2


def test_nulls_are_counted_and_an_empty_feature_is_left_out(samples, engine):
    samples = rate(samples, samples.numbers("spk_sim"))
    samples = fill(samples, "filler_rateA", [None] * 240)
    samples = fill(samples, "spk_sim", [None] * 24 + samples["spk_sim"][24:])
    outcome = only(samples, engine)
    assert "filler_rateA" not in named(outcome["features"])
    assert (outcome["features"][0]["name"], outcome["features"][0]["missing"]) == ("spk_sim", 24)
    assert outcome["models"][0]["figure"]["value"] > 0.85


@pytest.mark.parametrize(
    ("count", "tasks", "values", "words"),
    [
        (29, 5, np.arange, "Too few samples: 29 with a value"),
        (60, 1, np.arange, "Too few groups: the samples with a value lie in 1 task,"),
        (60, 2, np.arange, "Too few groups: the samples with a value lie in 2 tasks,"),
        (60, 60, np.arange, "varies within 0 of the 60 tasks"),
        (60, 6, lambda count: np.arange(count) % 6, "varies within 0 of the 6 tasks"),
        (60, 6, np.ones, "the same value"),
        (60, 6, lambda count: np.arange(count) < 5, "Too few samples: 5 with the rarer answer"),
    ],
)
def test_too_little_data_gets_a_reason_and_no_figure(engine, count, tasks, values, words):
    samples = planted.joins(engine.store, count, tasks)
    samples = fill(samples, TRUE_CONTINUOUS if values(count).dtype == bool else "human_score", values(count))
    outcome = only(samples, engine)
    assert outcome["status"] == "too_few"
    assert "models" not in outcome
    assert words in page(samples, engine)
    assert "|" not in page(samples, engine)


def test_three_tasks_suffice_and_unrated_samples_are_left_out(engine):
    samples = planted.joins(engine.store, 120, tasks=4)
    samples = rate(samples, samples.numbers("spk_sim"))
    samples = fill(
        samples, "human_score", [score if at % 4 else None for at, score in enumerate(samples["score"])]
    )
    outcome = only(samples, engine)
    assert (outcome["samples"], sorted(outcome["folds"])) == (90, [["task 1"], ["task 2"], ["task 3"]])
    assert outcome["best_feature"]["figure"] == {"value": 1, "low": 1, "high": 1}
    assert "the intervals are rough" in page(samples, engine)


def test_the_page_says_beside_each_table_why_the_best_figure_is_not_its_first(samples, engine):
    samples = rate(samples, noise())
    outcome = only(samples, engine)
    summary, _, details = page(samples, engine).partition("### Each feature alone")
    for found, section in zip(
        (outcome, outcome["shortcuts"]), details.split("### Shortcut check"), strict=True
    ):
        best, top = found["best_feature"], found["features"][0]
        assert top["figure"]["value"] > best["figure"]["value"] + 0.01
        assert f"gives {interval(top['figure'])}. But the highest" in summary
        assert f"at {interval(best['figure'])}, is measured otherwise" in section.partition("\n| ")[0]


@pytest.mark.parametrize(
    ("pairs", "tasks", "count", "words"),
    [
        (30, 3, 29, "It needs 30 samples, and there will be 29 (raise select.count)."),
        (4, 2, 50, "there will be 4 (add audio); and 3 tasks, and the source has 2"),
        (30, 3, 30, None),
    ],
)
def test_the_dry_run_warns_of_a_selection_too_small_for_results(tmp_path, pairs, tasks, count, words):
    parts = [write_audio(tmp_path / f"{n}.wav", speech(0.3, n)).name for n in range(6)]
    rows = [{"partA": parts[n % 6], "partB": parts[n // 6], "task": f"t{n % tasks}"} for n in range(pairs)]
    write_csv(tmp_path / "pairs.csv", rows)
    said = cli("build", write_recipe(tmp_path, select={"count": count}), "--dry-run", "--workers", 1).out
    assert said.startswith("The recipe is valid")
    assert words in said if words else "Too small" not in said
