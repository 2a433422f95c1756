"""Score free replies: do a clip's own cues move them towards those of a model that was told more?"""

from collections.abc import Callable, Mapping
from itertools import permutations
from statistics import fmean
from typing import Any

from seamline.engine.runner import Engine
from seamline.models.location import Located
from seamline.models.sentences import EmbedSentence
from seamline.stages.transcribe.words import words
from seamline.studies.probe.conditions import FLAT, GOLD, ORIGINAL, OWN
from seamline.studies.probe.paired import Scores, mean_of, paired
from seamline.studies.probe.study import Key, Study

Measure = Callable[[str, str], float]


def lexical(first: str, second: str) -> float:
    """Jaccard's index: the words in both, over the words in either."""
    a, b = set(words(first)), set(words(second))
    return len(a & b) / len(a | b)


def _cosine(engine: Engine, encoder: Located, texts: list[str]) -> Measure:
    results = engine.map(EmbedSentence(encoder), texts)
    vectors = {
        text: engine.store.get_array(result["ref"]) for text, result in zip(texts, results, strict=True)
    }
    return lambda first, second: round(float(vectors[first] @ vectors[second]), 6)


def score_replies(
    study: Study, replies: Mapping[Key, str], engine: Engine, encoder: Located | None
) -> dict[str, Any]:
    """A reply with no words is counted as empty, and is compared with nothing."""
    said = {key: reply for key, reply in replies.items() if words(reply)}
    measures: dict[str, Measure] = {"lexical": lexical}
    if encoder:
        measures["embedding"] = _cosine(
            engine, encoder, sorted(set(said.values()), key=lambda t: (len(t), t))
        )
    scores = {
        reference: {name: _against(study, said, reference, measure) for name, measure in measures.items()}
        for reference in (GOLD, ORIGINAL)
        if reference in study.conditions
    }
    return {
        "check": _check(study, scores[GOLD][list(measures)[-1]] if GOLD in scores else None),
        "empty": {name: sum(key[1] == name for key in replies.keys() - said) for name in study.conditions},
        "similarity": {
            reference: {name: _figures(study, scores) for name, scores in by_measure.items()}
            for reference, by_measure in scores.items()
        },
    }


def _check(study: Study, to_gold: Mapping[str, Scores] | None) -> dict[str, Any]:
    """Can the model do the task? If the label itself does not move its replies, no cue can."""
    if to_gold is None or len(study.seeds) < 2:
        return {"informative": None, "gold_minus_flat": None}
    gap = paired(study.asked, to_gold[GOLD], to_gold[FLAT])
    return {"informative": bool(gap["interval"] and gap["interval"][0] > 0), "gold_minus_flat": gap}


def _against(study: Study, said: Mapping[Key, str], reference: str, measure: Measure) -> Mapping[str, Scores]:
    # Replies with one seed share their random draws, and would look alike for that reason alone.
    seed_pairs = list(permutations(study.seeds, 2)) or [(0, 0)]
    scores: dict[str, dict[str, float]] = {condition: {} for condition in study.conditions}
    for condition in study.conditions:
        for clip in study.asked:
            keys = [
                ((clip.uid, condition, ours), (clip.uid, reference, theirs)) for ours, theirs in seed_pairs
            ]
            if values := [measure(said[a], said[b]) for a, b in keys if a != b and a in said and b in said]:
                scores[condition][clip.uid] = fmean(values)
    return scores


def _figures(study: Study, scores: Mapping[str, Scores]) -> dict[str, Any]:
    return {
        "conditions": {condition: mean_of(study.asked, scores[condition]) for condition in study.conditions},
        "own_cues_minus": {name: paired(study.asked, scores[OWN], scores[name]) for name in study.controls},
    }
