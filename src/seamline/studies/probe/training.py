"""`--train`: teach one adapter with own cues and one with shuffled cues, then probe both and their base."""

from dataclasses import replace
from functools import partial
from typing import Any

from seamline.engine.runner import Engine
from seamline.io import progress
from seamline.io.canonical import to_readable_json
from seamline.models.chat.adapter import Adapter, adapter_files, locate_adapter
from seamline.models.chat.lessons import GRPO, SETTINGS, WARM_START, Trained
from seamline.models.chat.training import train
from seamline.models.location import Located
from seamline.release.reader import Release
from seamline.studies.probe import export
from seamline.studies.probe.accuracy import clip_scores, score_labels
from seamline.studies.probe.adapter_card import card
from seamline.studies.probe.asking import Subject
from seamline.studies.probe.clips import pivots
from seamline.studies.probe.conditions import OWN, SHUFFLED
from seamline.studies.probe.curriculum import Curriculum
from seamline.studies.probe.curves import best_phase, phases_of, plot
from seamline.studies.probe.paired import Scores, mean_of, paired
from seamline.studies.probe.reward import label_reward
from seamline.studies.probe.verdict import ACCURACY, main_test, verdict
from seamline.versions.previous import hashed_id

UNTRAINED = "untrained"
_AFTER = {phase: f"{OWN}-{phase}" for phase in (WARM_START, GRPO)}  # the adapter at the end of each phase
# The adapter with its own cues, minus each of these models under a condition. The first is the test.
_RIVALS = {
    "control": (SHUFFLED, SHUFFLED),
    "control_given_own_cues": (SHUFFLED, OWN),
    "itself_given_shuffled_cues": (OWN, SHUFFLED),
    UNTRAINED: (UNTRAINED, OWN),
    **{phase: (name, OWN) for phase, name in _AFTER.items()},
}


def _train_both(engine: Engine, curriculum: Curriculum, base: Located) -> dict[str, Trained]:
    return {
        name: engine.repairing_cache(
            partial(train, engine.store, base, curriculum.lessons(name), label_reward, title)
        )
        for name, title in ((OWN, "Adapter"), (SHUFFLED, "Control"))
    }


def _write_adapters(
    release: Release, curriculum: Curriculum, base: Located, both: dict[str, Trained], folder: export.Folder
) -> dict[str, Adapter]:
    adapters, chance = {}, 1 / len(curriculum.study.wording.choices)
    for condition, trained in both.items():
        kept = {condition: best_phase(trained.history)}
        if condition == OWN and len(trained.weights) > 1:
            kept |= {name: phase for phase, name in _AFTER.items()}
        for name, phase in kept.items():
            files = _files(release, curriculum, base, trained, condition, phase)
            folder.add((f"{export.ADAPTERS}/{name}/{file}", data) for file, data in files.items())
            adapters[name] = locate_adapter(str((folder.path / export.ADAPTERS / name).absolute()), None)
        folder.add([(f"training-{condition}.svg", plot(condition, trained.history, chance))])
    return adapters


def train_and_probe(
    engine: Engine,
    release: Release,
    curriculum: Curriculum,
    base: Located,
    folder: export.Folder,
    tokens: int,
) -> dict[str, Any]:
    study, both = curriculum.study, _train_both(engine, curriculum, base)
    # Only now, so that a model that cannot be trained costs no earlier adapter.
    folder.add([(export.PLAN, to_readable_json(curriculum.plan))])
    models: dict[str, Located | Adapter] = {UNTRAINED: base}
    models |= _write_adapters(release, curriculum, base, both, folder)
    histories = {condition: trained.history for condition, trained in both.items()}

    probes = {}
    scores: dict[str, dict[str, Scores]] = {}
    for name, located in models.items():
        asked = replace(study, conditions=(OWN,)) if name in _AFTER.values() else study
        progress.log.info("Probing model %d of %d: %s", len(scores) + 1, len(models), name)
        subject = Subject.of(engine, located)
        replies = subject.replies(asked, tokens)
        folder.add([(f"trials/{name}.jsonl", export.trial_lines(asked, replies))])
        scores[name] = clip_scores(asked, replies)
        if asked is study:
            found = score_labels(study, replies)
            probes[name] = found | {"model": subject.described(study, tokens), "test": main_test(found)}

    rivals = {name: scores[model][shown] for name, (model, shown) in _RIVALS.items() if model in scores}
    rivals["cue_words"] = study.fitted["cue_words"]
    gaps = {
        part: {name: paired(clips, scores[OWN][OWN], rival) for name, rival in rivals.items()}
        if clips
        else None
        for part, clips in (("held_out", study.asked), ("pivot", pivots(study.asked)))
    }
    return {
        "model": probes[UNTRAINED]["model"],
        "check": probes[OWN]["check"],
        "test": verdict(paired(study.asked, scores[OWN][OWN], rivals["control"]), ACCURACY),
        "adapter_minus": gaps,
        "probes": probes,
        **{
            f"{phase}_accuracy": mean_of(study.asked, scores[name][OWN]) if name in scores else None
            for phase, name in _AFTER.items()
        },
        "kept_phase": {condition: best_phase(history) for condition, history in histories.items()},
        "phases": {condition: phases_of(history) for condition, history in histories.items()},
        "history": histories,
    }


def _files(
    release: Release, curriculum: Curriculum, base: Located, trained: Trained, condition: str, last: str
) -> dict[str, bytes]:
    study, phases = curriculum.study, phases_of(trained.history)
    phases = phases[: [phase["phase"] for phase in phases].index(last) + 1]
    facts: dict[str, Any] = {
        "release_digest": release.digest,
        "label": study.wording.column,
        "choices": list(study.wording.choices),
        "condition": condition,
        "speakers": sorted({hashed_id(clip.speaker) for clip in study.training}),
        "training": {"settings": SETTINGS, "phases": phases},
    }
    files = adapter_files(base, trained.lora, trained.weights[last], **facts)
    return files | {"README.md": card(release, curriculum, base, condition, phases).encode()}
