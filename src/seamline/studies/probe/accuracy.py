"""Score the answers to a question about a label, beside what could be had without listening."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from seamline.studies.probe.clips import Clip, pivots
from seamline.studies.probe.conditions import GOLD, OWN
from seamline.studies.probe.paired import Scores, mean_of, paired
from seamline.studies.probe.reward import read_choice
from seamline.studies.probe.study import Key, Study


def _counts(clips: Sequence[Clip], key: Callable[[Clip], object]) -> list[Counter[str | None]]:
    groups: dict[object, Counter[str | None]] = defaultdict(Counter)
    for clip in clips:
        groups[key(clip)][clip.label] += 1
    return list(groups.values())


def _hit(counts: Counter[str | None], label: str | None) -> float:
    """The chance that guessing the commonest label gives this one, with ties broken at random."""
    best = [label for label, count in counts.items() if count == max(counts.values())]
    return best.count(label) / len(best)


def baselines(clips: Sequence[Clip], training: Sequence[Clip], choices: Sequence[str]) -> dict[str, float]:
    prior = Counter(clip.label for clip in training)
    speakers = _counts(clips, lambda clip: clip.speaker)
    left_out = sum(
        count * _hit(counts - Counter([label]) or prior, label)
        for counts in speakers
        for label, count in counts.items()
    )
    return {
        "chance": 1 / len(choices),
        "majority": fmean(_hit(prior, clip.label) for clip in clips),
        "speaker_only": sum(max(counts.values()) for counts in speakers) / len(clips),
        "speaker_only_left_out": left_out / len(clips),
        "words_only": sum(max(count.values()) for count in _counts(clips, lambda clip: clip.flat))
        / len(clips),
    }


def _chosen(study: Study, replies: Mapping[Key, str]) -> dict[Key, str | None]:
    return {key: read_choice(reply, study.wording.choices) for key, reply in replies.items()}


def clip_scores(study: Study, replies: Mapping[Key, str]) -> dict[str, Scores]:
    """A reply that names no single choice is counted as unreadable, and is neither right nor wrong."""
    chosen = _chosen(study, replies)
    return {
        condition: {
            clip.uid: given.count(str(clip.label)) / len(given)
            for clip in study.asked
            if (given := [pick for seed in study.seeds if (pick := chosen[clip.uid, condition, seed])])
        }
        for condition in study.conditions
    }


def _check(study: Study, chosen: Mapping[Key, str | None]) -> dict[str, Any]:
    """Can the model do the task? Told the label, it must get halfway from chance to always being right.

    Each label weighs the same, so always naming the commonest fails. So does a reply that cannot be read.
    """
    hits: dict[str | None, list[bool]] = defaultdict(list)
    for clip in study.asked:
        hits[clip.label] += [chosen[clip.uid, GOLD, seed] == clip.label for seed in study.seeds]
    gold, chance = fmean(map(fmean, hits.values())), 1 / len(hits)
    needed = (1 + chance) / 2
    return {"informative": len(hits) > 1 and gold >= needed, "gold": gold, "chance": chance, "needed": needed}


def _order(study: Study, chosen: Mapping[Key, str | None]) -> dict[str, Any]:
    first = [
        choice == study.wording.order(trial.clip, trial.seed)[0]
        for trial in study.trials
        if (choice := chosen[trial.key])
    ]
    return {
        "balanced": len(study.seeds) % len(study.wording.choices) == 0,
        "first_listed": fmean(first) if first else None,
    }


def _by_speaker(study: Study, scores: Mapping[str, Scores]) -> dict[str, Any]:
    spoken = defaultdict(list)
    for clip in study.asked:
        spoken[str(clip.speaker)].append(clip)
    return {
        speaker: {
            "clips": len(clips),
            "accuracy": {name: mean_of(clips, scores[name]) for name in study.conditions},
        }
        for speaker, clips in sorted(spoken.items())
    }


def score_labels(study: Study, replies: Mapping[Key, str]) -> dict[str, Any]:
    chosen, scores = _chosen(study, replies), clip_scores(study, replies)

    def on(clips: Sequence[Clip]) -> dict[str, Any]:
        by_condition = {}
        for condition in study.conditions:
            answers = Counter(chosen[clip.uid, condition, seed] for clip in clips for seed in study.seeds)
            by_condition[condition] = {
                "accuracy": mean_of(clips, scores[condition]),
                "unreadable": answers[None],
                "answers": {choice: answers[choice] for choice in study.wording.choices},
            }
        return {
            "clips": len(clips),
            "conditions": by_condition,
            "baselines": baselines(clips, study.training, study.wording.choices),
            "fitted": {name: mean_of(clips, scores) for name, scores in study.fitted.items()},
            "own_cues_minus": {name: paired(clips, scores[OWN], scores[name]) for name in study.controls},
        }

    pivot = pivots(study.asked)
    return {
        "check": _check(study, chosen),
        "order": _order(study, chosen),
        "held_out": on(study.asked),
        "by_speaker": _by_speaker(study, scores),
        "pivot": on(pivot) if pivot else None,
    }
