"""RESULTS.md, and its summary on the card."""

from typing import Any

from seamline.io.markup import markdown, table
from seamline.stages.results.findings import METRICS, MODEL_TITLES, Outcome, chosen, interval
from seamline.stages.results.shortcuts import MEANINGS

NO_TARGET = (
    "This release has no judge score, human score or known truth, so there is nothing to predict and no "
    "figure is given. The proxy is a formula over the sensors, not a label."
)
HYPOTHESIS = (
    "The step_concentration hypothesis is that a continuous performance drifts through embedding space, "
    "while a cut puts the movement into one step."
)
FEW_TASKS = 5
DIRECTIONS = {"higher": "higher", "lower": "lower", "mixed": "no steady direction"}
METHOD = """\
- **Folds.** GroupKFold by task, in up to five folds; results.json lists them. Every figure comes from tasks
  that had no part in the fit, the scaling, the tuning, a feature's direction or the choice of the best
  feature.
- **Figures.** AUC for a yes-or-no target, Spearman's ρ for a score. Each is computed within a held-out task
  and then averaged, larger tasks counting more. So a feature that only identifies the task scores exactly
  chance. The figures say how well joins are ranked, not whether one threshold suits every task.
- **Intervals.** In brackets, at {confidence:.0%}: Student's t times the standard error from {resamples:,}
  bootstrap draws of whole tasks. Each draw chooses directions and the best feature again. The models keep
  their fits, so their spread is widened for the training data that folds share (Nadeau and Bengio's
  correction). A gain compares model and feature on the same draws. No interval is corrected for the number
  of features: about one useless feature in forty will clear chance. An interval of no width means that
  every task gave the same figure, not that every future task will.
- **Below chance.** Where there is no signal, what the training folds find is noise, and it often points the
  wrong way on the held-out tasks. Read a figure below chance as no signal.
- **Models.** Ridge regression on inputs centred within each task, with the penalty tuned by leaving out
  each training fold in turn. The embedding inputs are each dimension's absolute movement across the seam.
  Labels, truth columns and the source's own columns are never inputs.
- **Hypothesis.** It holds if the interval for `step_concentration` lies above chance, with a low value
  taken to mean a good join.
- **Shortcuts.** These tell how a sample was cut, not how it sounds. They are called near chance up to an
  AUC of 0.6 or a ρ of 0.2. For a score, a shortcut can also be a real preference of the rater's, as for a
  short pause.
"""


def _name(name: str) -> str:
    return "`" + name.replace("|", "\\|") + "`"


def _summary(results: dict[str, Any]) -> list[str]:
    blocks = [] if results["targets"] else [NO_TARGET]
    for outcome in results["targets"]:
        lines = [f"**{outcome['title']}** (`{outcome['name']}`). {markdown(outcome['statement'])}"]
        if outcome["status"] == "ok":
            checks = ["hypothesis", "shortcuts"] if results["embedding"] else ["shortcuts"]
            lines += ["", *(f"- {markdown(outcome[check]['statement'])}" for check in checks)]
        blocks.append("\n".join(lines))
    if not results["embedding"]:
        blocks.append("The `step_concentration` hypothesis was not tested: this release has no embeddings.")
    elif not any(outcome["status"] == "ok" for outcome in results["targets"]):
        blocks.append("The `step_concentration` hypothesis was not tested: no target has enough data.")
    else:
        blocks.append(HYPOTHESIS)
    return blocks


def scope(outcome: Outcome) -> str:
    """What a target's figures rest on."""
    words = f"{outcome['samples']:,} samples in {outcome['tasks']:,} tasks and {len(outcome['folds'])} folds."
    if left := outcome["labelled"] - outcome["samples"]:
        words += f" Another {left:,} are left out, because the value does not vary within their task."
    if outcome["tasks"] < FEW_TASKS:
        words += " With so few tasks, the intervals are rough."
    return words


def _picking(best: dict[str, Any], what: str) -> str:
    """Why the summary's figure is not the first of the table below."""
    picks = ", ".join(f"{_name(name)} in {best['chosen'][name]}" for name in chosen(best))
    return (
        f"Each row below is for one {what}, used in every fold. The best single {what}, at "
        f"{interval(best['figure'])}, is measured otherwise: every fold, and every bootstrap draw, uses the "
        f"one that did best on the other folds. That was {picks} of the {sum(best['chosen'].values())} folds."
    )


def _details(outcome: Outcome) -> list[str]:
    metric, best, check = METRICS[outcome["metric"]], outcome["best_feature"], outcome["shortcuts"]
    direction = "Goes with yes" if outcome["metric"] == "auc" else "Goes with a high score"
    features = [
        [
            _name(feature["name"]) + (" †" if feature["used_by_selection"] else ""),
            feature["family"],
            DIRECTIONS[feature["direction"]],
            interval(feature["figure"]),
            feature["missing"] or "",
        ]
        for feature in outcome["features"]
    ]
    models = [
        [MODEL_TITLES[model["name"]], interval(model["figure"]), interval(model["gain"], "+")]
        for model in outcome["models"]
    ]
    cues = [
        [_name(feature["name"]), DIRECTIONS[feature["direction"]], interval(feature["figure"])]
        for feature in check["features"]
    ]
    blocks = [
        f"## {outcome['title']}",
        f"`{outcome['name']}`: {scope(outcome)} Chance is {outcome['chance']:g}.",
        "### Each feature alone",
        _picking(best, "feature"),
        table(["Feature", "Family", direction, metric, "Nulls"], features),
    ]
    if any(feature["used_by_selection"] for feature in outcome["features"]):
        blocks.append(
            "† Selection used this feature, so its spread is by design. Its figure may differ on other data."
        )
    if fixed := outcome["hypothesis"]["figure"]:
        blocks.append(
            "Here the folds choose each feature's direction. The hypothesis fixes that of "
            f"`step_concentration` as lower, so its figure, {interval(fixed)}, can differ from the table's."
        )
    return [
        *blocks,
        "### Models",
        table(
            ["Inputs", metric, "Gain over the best single feature"],
            [["Best single feature", interval(best["figure"]), ""], *models],
        ),
        "### Shortcut check",
        _picking(check["best_feature"], "shortcut"),
        table(["Shortcut", direction, metric], [["All together", "", interval(check["figure"])], *cues]),
    ]


def page(results: dict[str, Any]) -> str:
    blocks = ["# Results", "Can a bad join be detected without listening?", *_summary(results)]
    answered = [outcome for outcome in results["targets"] if outcome["status"] == "ok"]
    if answered:
        blocks += [block for outcome in answered for block in _details(outcome)]
        blocks += [
            "## Method",
            METHOD.format(**results).rstrip(),
            table(["Shortcut", "Meaning"], [[_name(name), meaning] for name, meaning in MEANINGS.items()]),
        ]
    return "\n\n".join(blocks) + "\n"


def card_section(results: dict[str, Any]) -> str:
    blocks = _summary(results)
    if any(outcome["status"] == "ok" for outcome in results["targets"]):
        blocks.append(
            f"All figures are out of fold under GroupKFold by task, with {results['confidence']:.0%} "
            "bootstrap intervals over tasks. [RESULTS.md](RESULTS.md) has every feature and the method."
        )
    return "\n\n".join(blocks)
