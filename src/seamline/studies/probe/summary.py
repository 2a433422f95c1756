"""A probe's results as Markdown, which also reads well in a terminal."""

from collections.abc import Sequence
from typing import Any

from seamline.io import markup
from seamline.models.chat.lessons import PHASE_NAMES
from seamline.studies.probe.conditions import GOLD, HEAD, OWN, SHUFFLED
from seamline.studies.probe.paired import FEWEST_GROUPS

_BASELINES = {
    "chance": "chance",
    "majority": "the training speakers' commonest label",
    "speaker_only": "each speaker's commonest label",
    "speaker_only_left_out": "the same, without the clip itself",
    "words_only": "the most that the words alone allow",
    "cue_words": "logistic regression on the cues' words",
    "head": "the head on the embeddings, alone",
}
_RIVALS = {
    "control": "the control",
    "control_given_own_cues": f"the control given {OWN}",
    "itself_given_shuffled_cues": f"itself given {SHUFFLED}",
    "untrained": "the untrained model",
    "warm_start": "its warm start",
    "grpo": "its weights after GRPO",
    "cue_words": "the regression on words",
}


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _gap(gap: dict[str, Any]) -> str:
    if gap["difference"] is None:
        return "n/a"
    interval = "[{:+z.3f}, {:+z.3f}]".format(*gap["interval"]) if gap["interval"] else "(too few clips)"
    return f"{gap['difference']:+z.3f} {interval}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows)
    top, _, *rest = markup.table(header, body).split("\n")
    return "\n".join([top, "|" + "|".join("-" * (width + 2) for width in widths) + "|", *rest])


def phase_cells(phase: dict[str, Any]) -> list[str]:
    return [
        PHASE_NAMES[phase["phase"]],
        str(phase["steps"]),
        *(_number(phase[k]) for k in ("reward", "validation")),
    ]


def _sets(scores: dict[str, Any]) -> dict[str, Any]:
    names = ("held_out",) if _all_pivots(scores) else ("held_out", "pivot")
    return {f"{name} ({part['clips']} clips)": part for name in names if (part := scores[name])}


def _all_pivots(scores: dict[str, Any]) -> bool:
    return bool(scores["pivot"] and scores["pivot"]["clips"] == scores["held_out"]["clips"])


def _baseline_rows(parts: Sequence[dict[str, Any]]) -> list[list[str]]:
    known = [part["baselines"] | part["fitted"] for part in parts]
    return [
        [title, *(_number(figures[name]) for figures in known)]
        for name, title in _BASELINES.items()
        if name in known[0]
    ]


def _label_notes(scores: dict[str, Any], plan: dict[str, Any]) -> list[str]:
    notes = [f"Held out by the {plan['held_out_by']}: {_names(plan['held_out_speakers'])}."]
    if not scores["pivot"]:
        notes.append("There is no pivot set: none of these clips shares its words with one of another label.")
    elif _all_pivots(scores):
        notes.append("The pivot set is all of these clips.")
    if HEAD not in plan["conditions"]:
        notes.append(f"There is no {HEAD}: it needs a release with `embed`, and two training speakers.")
    if not scores["order"]["balanced"]:
        notes.append(
            f"The choices' order is not balanced: give --seeds a multiple of {len(plan['choices'])}."
        )
    return notes


def _few_speakers(own: dict[str, Any], shuffled: dict[str, Any]) -> list[str]:
    """The interval cannot be grouped by so few, so show how they differ."""
    if len(speakers := own["by_speaker"]) >= FEWEST_GROUPS:
        return []
    listed = "; ".join(
        f"{markup.markdown(name)} ({figures['clips']} clips) {_number(figures['accuracy'][OWN])} against "
        f"{_number(shuffled['by_speaker'][name]['accuracy'][SHUFFLED])}"
        for name, figures in speakers.items()
    )
    return [
        f"With under {FEWEST_GROUPS} speakers, the interval says nothing of other voices. "
        f"Own cues against shuffled ones: {listed}."
    ]


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(markup.markdown, names))


def _label_tables(results: dict[str, Any]) -> list[str]:
    sets = _sets(results)
    parts, overall = list(sets.values()), results["held_out"]
    rows = [["Accuracy", *sets, "unreadable replies"]]
    for name, figures in overall["conditions"].items():
        rows.append(
            [name, *(_number(p["conditions"][name]["accuracy"]) for p in parts), str(figures["unreadable"])]
        )
    rows += [[*row, ""] for row in _baseline_rows(parts)]
    for name in overall["own_cues_minus"]:
        rows.append([f"{OWN} minus {name}", *(_gap(p["own_cues_minus"][name]) for p in parts), ""])
    notes = _label_notes(results, results["plan"])
    if (first := results["order"]["first_listed"]) is not None:
        notes.append(f"{first:.0%} of the answers were the choice that was listed first.")
    return [_table(rows), " ".join(notes), *_few_speakers(results, results)]


def _training_tables(results: dict[str, Any]) -> list[str]:
    probes, plan, tables = results["probes"], results["plan"], []
    titles = {"untrained": "untrained", OWN: "adapter", SHUFFLED: "control"}
    for title in (sets := _sets(probes[OWN])):
        part = title.split()[0]
        rows = [[f"Accuracy, {title}", *titles.values()]]
        for name in plan["conditions"]:
            rows.append(
                [name, *(_number(probes[model][part]["conditions"][name]["accuracy"]) for model in titles)]
            )
        if part == "held_out":
            first = (_number(probes[model]["order"]["first_listed"]) for model in titles)
            rows.append(["share of answers listed first", *first])
        tables.append(_table(rows))
    rows = [["Baselines and differences", *sets], *_baseline_rows(list(sets.values()))]
    gaps = [results["adapter_minus"][title.split()[0]] for title in sets]
    rows += [[f"adapter minus {_RIVALS[name]}", *(_gap(gap[name]) for gap in gaps)] for name in gaps[0]]

    phases = [["Training", "phase", "steps", "reward", "validation", "held out"]]
    for name, training in results["phases"].items():
        accuracy = {phase: results[f"{phase}_accuracy"] for phase in plan["training"]["steps"] if name == OWN}
        for phase, model in ((None, "untrained"), (results["kept_phase"][name], name)):
            accuracy[phase] = probes[model]["held_out"]["conditions"][name]["accuracy"]
        phases += [[titles[name], *phase_cells(end), _number(accuracy.get(end["phase"]))] for end in training]
    kept = {name: PHASE_NAMES[phase] for name, phase in results["kept_phase"].items()}
    validators = plan["training"]["validation"]["speakers"]
    notes = [
        f"The adapter was trained with {OWN} and the control with {SHUFFLED}. The test keeps to that.",
        f"Trained on: {_names(plan['training']['taught']['speakers'])}.",
        f"Validated on: {_names(validators)}.",
        f"Each keeps the phase that validated best: {kept[OWN]} for the adapter, and {kept[SHUFFLED]} for "
        "the control." + " One validation speaker makes that choice uncertain." * (len(validators) == 1),
        *_label_notes(probes[OWN], plan),
        *(
            f"The {'untrained model' if name == 'untrained' else titles[name]}'s column is uninformative. "
            + _told(probes[name]["check"])
            for name in ("untrained", SHUFFLED)
            if not probes[name]["check"]["informative"]
        ),
    ]
    if untaught := plan["training"]["labels_not_taught"]:
        notes.append(f"No clip that the adapters learnt from has the label {_names(untaught)}.")
    few = _few_speakers(probes[OWN], probes[SHUFFLED])
    return [*tables, _table(rows), _table(phases), " ".join(notes), *few]


def _reply_tables(results: dict[str, Any]) -> list[str]:
    columns = {
        f"{name}, to {reference}": part
        for reference, measures in results["similarity"].items()
        for name, part in measures.items()
    }
    parts = list(columns.values())
    rows = [["Similarity of replies", *columns, "empty"]]
    for name, empty in results["empty"].items():
        rows.append([name, *(_number(part["conditions"][name]) for part in parts), str(empty)])
    for name in parts[0]["own_cues_minus"]:
        rows.append([f"{OWN} minus {name}", *(_gap(part["own_cues_minus"][name]) for part in parts), ""])
    note = "A condition's similarity to itself is between seeds: replies vary that much anyway."
    if GOLD not in results["empty"]:
        note += " There is no gold condition, as the release has no `delivery`: name a column with --gold."
    if results["check"]["informative"] is None:
        note += " Whether the model can do the task was not checked: that needs gold and two seeds."
    return [_table(rows), note]


def _told(check: dict[str, Any]) -> str:
    if "gold_minus_flat" in check:
        return f"The label itself was not shown to move the replies: {_gap(check['gold_minus_flat'])}."
    if check["chance"] == 1:
        return "All the clips that were asked about have one label."
    return (
        f"Told the label, the model scores {_number(check['gold'])}, where chance is "
        f"{_number(check['chance'])} and the check asks for {_number(check['needed'])}."
    )


def _warnings(results: dict[str, Any]) -> list[str]:
    """What must be read before the finding."""
    warnings = []
    if results["check"]["informative"] is False:
        warnings.append(f"**This run is uninformative.** {_told(results['check'])}")
    if known := results["model"].get("trained_on_speakers"):
        warnings.append(
            f"**This is no held-out result**: the adapter was trained on speakers named {_names(known)}."
        )
    return warnings


def summary(results: dict[str, Any]) -> str:
    plan, test = results["plan"], results["test"]
    finding = {
        "own_cues_better": "A clip's own cues did better than another clip's",
        "shuffled_better": "A clip's own cues did worse than another clip's",
        "no_difference_shown": "No difference was shown between a clip's own cues and another clip's",
        "too_few_clips": "Too few clips have a usable reply to compare own cues with shuffled ones",
    }[test["finding"]]
    tables = _training_tables if "training" in plan else _label_tables if "choices" in plan else _reply_tables
    paragraphs = [
        *_warnings(results),
        f"**{finding}**: {_gap(test)} in {test['measure']}.",
        f"{markup.code(results['model']['model'])} answered on {len(plan['clips'])} clips with "
        f"{plan['seeds']} seed{'s' * (plan['seeds'] > 1)}. Intervals are 95 % and paired by clip. "
        "Only the difference above is the test."
        + (f" {plan['unusable_clips']} clips lack a text or a label." if plan["unusable_clips"] else ""),
        *tables(results),
    ]
    for name, shares in plan["overlap"].items():
        label = (
            ""
            if shares["label"] is None
            else f", and {shares['label']:.0%} came from a clip with the same label"
        )
        paragraphs.append(
            f"In {name}, the borrowed cues shared {shares['cue_words']:.0%} of their words{label}."
        )
    return "\n\n".join(paragraphs)
