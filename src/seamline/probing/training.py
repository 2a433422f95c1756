"""`--train`: teach one adapter with own cues and one with shuffled cues, then probe both and their base."""

from dataclasses import replace
from functools import partial
from typing import Any

from seamline.engine.runner import Engine
from seamline.models.chat.adapter import Adapter, adapter_files, locate_adapter
from seamline.models.chat.lessons import SETTINGS, WARM_START, Trained
from seamline.models.chat.training import train
from seamline.models.location import Located
from seamline.pipeline.previous import hidden
from seamline.probing import export
from seamline.probing.accuracy import clip_scores, score_labels
from seamline.probing.adapter_card import card
from seamline.probing.asking import Subject
from seamline.probing.clips import pivots
from seamline.probing.conditions import OWN, SHUFFLED
from seamline.probing.curriculum import Curriculum
from seamline.probing.curves import phases_of, plot
from seamline.probing.paired import mean_of, paired
from seamline.probing.reward import label_reward
from seamline.probing.verdict import ACCURACY, main_test, verdict
from seamline.release.reader import Release

UNTRAINED, WARM = "untrained", f"{OWN}-{WARM_START}"
# The adapter with its own cues, minus each of these models under a condition. The first is the test.
_RIVALS = {
    "control": (SHUFFLED, SHUFFLED),
    "control_given_own_cues": (SHUFFLED, OWN),
    "itself_given_shuffled_cues": (OWN, SHUFFLED),
    UNTRAINED: (UNTRAINED, OWN),
    WARM_START: (WARM, OWN),
}


def train_and_probe(
    engine: Engine,
    release: Release,
    curriculum: Curriculum,
    base: Located,
    folder: export.Folder,
    tokens: int,
) -> dict[str, Any]:
    study = curriculum.study
    models: dict[str, Located | Adapter] = {UNTRAINED: base}
    histories = {}
    for condition in (OWN, SHUFFLED):
        lessons = curriculum.lessons(condition)
        trained = engine.healing(partial(train, engine.store, base, lessons, label_reward, condition))
        histories[condition], last = trained.history, list(trained.weights)[-1]
        kept = {condition: last} | (
            {WARM: WARM_START} if condition == OWN and len(trained.weights) > 1 else {}
        )
        for name, phase in kept.items():
            files = _files(release, curriculum, base, trained, condition, phase)
            folder.add((f"{export.ADAPTERS}/{name}/{file}", data) for file, data in files.items())
            models[name] = locate_adapter(str((folder.path / export.ADAPTERS / name).absolute()), None)
        folder.add(
            [(f"training-{condition}.svg", plot(condition, trained.history, 1 / len(study.wording.choices)))]
        )

    probes, scores = {}, {}
    for name, located in models.items():
        asked = replace(study, conditions=(OWN,)) if name == WARM else study
        subject = Subject.of(engine, located)
        replies = subject.replies(asked, tokens)
        folder.add([(f"trials/{name}.jsonl", export.trial_lines(asked, replies))])
        scores[name] = clip_scores(asked, replies)
        if name != WARM:
            found = score_labels(study, replies)
            probes[name] = found | {"model": subject.described(study, tokens), "test": main_test(found)}

    rivals = {name: scores[model][shown] for name, (model, shown) in _RIVALS.items() if model in scores}
    rivals["cue_words"] = study.fitted["cue_words"]
    gaps = {
        part: {name: paired(clips, scores[OWN][OWN], each) for name, each in rivals.items()}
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
        "warm_start_accuracy": mean_of(study.asked, scores[WARM][OWN]) if WARM in scores else None,
        "phases": {condition: phases_of(history) for condition, history in histories.items()},
        "history": histories,
    }


def _files(
    release: Release, curriculum: Curriculum, base: Located, trained: Trained, condition: str, last: str
) -> dict[str, bytes]:
    study, phases = curriculum.study, phases_of(trained.history)
    phases = phases[: [each["phase"] for each in phases].index(last) + 1]
    facts: dict[str, Any] = {
        "release_digest": release.digest,
        "label": study.wording.column,
        "choices": list(study.wording.choices),
        "condition": condition,
        "speakers": sorted({hidden(clip.speaker) for clip in study.training}),
        "training": {"settings": SETTINGS, "phases": phases},
    }
    files = adapter_files(base, trained.lora, trained.weights[last], **facts)
    return files | {"README.md": card(release, curriculum, base, condition, phases).encode()}
