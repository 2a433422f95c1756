"""What the figures allow one to say. The sentences are plain text, so every page can show them."""

from typing import Any

from seamline.stages.results.metrics import Figure

Outcome = dict[str, Any]  # one target's entry in results.json

METRICS = {"auc": "AUC", "spearman": "Spearman's ρ"}
MODEL_TITLES = {
    "sensors": "Sensors",
    "derived": "Derived features",
    "embeddings": "Embeddings",
    "all": "All together",
}
# How far above chance a shortcut may be and still be called near it.
NEAR_CHANCE = {"auc": 0.1, "spearman": 0.2}


def number(value: float, sign: str = "") -> str:
    return f"{round(value, 2) + 0.0:{sign if round(value, 2) else ''}.2f}".replace("-", "−")


def interval(figure: Figure, sign: str = "") -> str:
    return (
        f"{number(figure['value'], sign)} ({number(figure['low'], sign)} to {number(figure['high'], sign)})"
    )


def chosen(best: dict[str, Any]) -> list[str]:
    """The features that the folds chose as best, the commonest first."""
    return sorted(best["chosen"], key=lambda name: (-best["chosen"][name], name))


def _picked(best: dict[str, Any]) -> str:
    """Where the folds disagree, the figure is no one feature's, and so it gets no name."""
    return chosen(best)[0] if len(best["chosen"]) == 1 else "picked afresh for each fold"


def _selection_bias_note(best: dict[str, Any], features: list[dict[str, Any]]) -> str:
    """Why a table of each feature starts with another figure, if it does."""
    top = features[0]
    if number(top["figure"]["value"]) == number(best["figure"]["value"]):
        return ""
    return (
        f" With hindsight, {top['name']} gives {interval(top['figure'])}. But the highest of "
        f"{len(features)} figures is partly luck, so it does not count."
    )


def _measured(outcome: Outcome, figure: Figure) -> str:
    return f"{METRICS[outcome['metric']]} {interval(figure)}"


def _other_model(outcome: Outcome) -> str:
    """Why the verdict ignores a smaller model that the table shows above chance, if there is one."""
    other = max(outcome["models"], key=lambda entry: entry["figure"]["low"])
    if other["figure"]["low"] <= outcome["chance"]:
        return ""
    return (
        f" The {MODEL_TITLES[other['name']].lower()} alone give {interval(other['figure'])}, but the verdict "
        "rests on the full model, which was named in advance."
    )


def _answer(outcome: Outcome) -> str:
    # Named in advance: quoting whichever model did best would be a choice made on the test folds.
    model, best = outcome["models"][-1], outcome["best_feature"]
    clears = model["figure"]["low"] > outcome["chance"]
    if clears:
        narrowly = number(model["figure"]["low"]) == number(outcome["chance"])  # it would look like a tie
        opening = "Predictable without listening" + (", but only just" if narrowly else "")
    elif best["figure"]["low"] > outcome["chance"]:
        opening = "The best single feature beats chance, but the model is not shown to"
    else:
        opening = "Not shown to be predictable without listening"
    if model["gain"]["low"] > 0:
        comparison = "The model beats that feature"
    elif model["gain"]["high"] < 0:
        comparison = "The model is worse than that feature"
    else:
        comparison = "The data do not show that the model beats that feature"
    if clears:
        against = f"where chance is {outcome['chance']:g}."
    else:
        against = f"but that interval is not above chance ({outcome['chance']:g}).{_other_model(outcome)}"
    return (
        f"{opening}. The {'full' if model['name'] == 'all' else 'sensor'} model reaches "
        f"{_measured(outcome, model['figure'])}, {against}"
        f" The best single feature ({_picked(best)}) "
        f"reaches {interval(best['figure'])}. {comparison}: its gain is {interval(model['gain'], '+')}."
        + _selection_bias_note(best, outcome["features"])
    )


def _hypothesis(outcome: Outcome) -> dict[str, str]:
    figure = outcome["hypothesis"]["figure"]
    if figure is None:
        return {
            "verdict": "untested",
            "statement": "The step_concentration hypothesis was not tested. No sample has a value for it.",
        }
    if figure["low"] > outcome["chance"]:
        verdict, words = "held", "held. Worse joins put more of their movement into one step"
    elif figure["high"] < outcome["chance"]:
        verdict, words = "reversed", "did not hold, and the reverse did. Worse joins move more evenly"
    else:
        verdict, words = "not_shown", "did not hold. On these data it cannot be told from chance"
    return {
        "verdict": verdict,
        "statement": f"The step_concentration hypothesis {words}. "
        f"In the direction that it predicts, it gives {_measured(outcome, figure)}.",
    }


def _shortcuts(outcome: Outcome) -> dict[str, str]:
    check = outcome["shortcuts"]
    best = check["best_feature"]
    far = [
        figure
        for figure in (check["figure"], best["figure"])
        if figure["value"] > outcome["chance"] + NEAR_CHANCE[outcome["metric"]]
    ]
    figures = (
        f"Lengths, silence and continuity at the cut give {_measured(outcome, check['figure'])} together, "
        f"and the best of them ({_picked(best)}) {interval(best['figure'])} alone."
        + _selection_bias_note(best, check["features"])
    )
    if not far:
        wide = check["figure"]["high"] > outcome["chance"] + 2 * NEAR_CHANCE[outcome["metric"]]
        lowest = min(check["figure"]["value"], best["figure"]["value"])
        if below := lowest < outcome["chance"] - NEAR_CHANCE[outcome["metric"]]:
            figures += (
                " A figure below chance means no signal: the folds learnt noise, which pointed the wrong way."
            )
        opening = f"The shortcut check is {'no better than' if below else 'near'} chance"
        opening += ", but its interval is wide" if wide else ""
        return {"verdict": "near_chance", "statement": f"{opening}. {figures}"}
    if any(figure["low"] > outcome["chance"] for figure in far):
        warning = "A model could score well without hearing the voice, so compare other figures with these."
        return {"verdict": "found", "statement": f"There is a shortcut. {warning} {figures}"}
    return {"verdict": "unclear", "statement": f"A shortcut is neither shown nor ruled out. {figures}"}


def with_findings(outcome: Outcome) -> Outcome:
    return outcome | {
        "statement": _answer(outcome),
        "hypothesis": outcome["hypothesis"] | _hypothesis(outcome),
        "shortcuts": outcome["shortcuts"] | _shortcuts(outcome),
    }
