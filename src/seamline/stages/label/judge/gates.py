"""The gates of `judge check`: from verdicts to figures, and from figures to passed or failed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import comb
from statistics import fmean, pstdev

from seamline.stages.label.judge.answers import Verdict
from seamline.stages.label.judge.degrade import ARMS
from seamline.stages.label.judge.result import Gate
from seamline.stages.label.judge.trials import Trial, Trials
from seamline.stages.label.rubric import Rubric
from seamline.stats import spearman

LEAST_GAP = 0.5
MOST_SPREAD = 0.5
LEAST_SPEARMAN = 0.3
LEAST_P = 0.05
_SPOILT = {"noise": "noise at −10 dB SNR", "slow": "0.7× speed", "swap": "a swapped speaker"}

Judged = Sequence[tuple[Trial, Verdict]]


def _gate(
    name: str, rule: str, finding: str, ok: bool | None, value: float | None = None, n: int = 0
) -> Gate:
    binding = name in ("hearing", "refusals") or name.startswith("discrimination")
    status = {True: "passed", False: "failed", None: "not_run" if value is None else "reported"}[ok]
    given = {"name": name, "binding": binding, "status": status, "rule": rule, "finding": finding}
    return Gate.model_validate(given | {"value": None if value is None else round(value, 6), "n": n})


def hearing(finding: str, ok: bool | None) -> Gate:
    return _gate("hearing", "Audio reaches the model.", finding, ok)


def evaluate(plan: Trials, verdicts: Sequence[Verdict], rubric: Rubric) -> list[Gate]:
    judged = list(zip(plan.trials, verdicts, strict=True))
    proofs = Counter(verdict.paid.heard for verdict in verdicts if verdict.paid and verdict.outcome == "ok")
    found = (
        f"{proofs['usage']} answers count audio tokens, and {proofs['known_answer']} rest on a known answer."
    )
    gates = [hearing(found, True if proofs else None), _refusals(judged)]
    gates += [_discrimination(judged, arm, rubric, plan.speakers_named) for arm in ARMS]
    if rubric.main is None:
        return [*gates, _position(judged)]
    return [
        *gates,
        _spread(judged, rubric),
        _human_rank(_scores(judged, "rated", rubric.main.name), plan.human, rubric.main.name),
        _metadata(judged, rubric.main.name),
    ]


def _scores(judged: Judged, condition: str, dimension: str) -> dict[str, float]:
    """One condition's scores in the first run, by uid."""
    return {
        trial.uid: float(verdict.answers[dimension])
        for trial, verdict in judged
        if (trial.condition, trial.run, verdict.outcome) == (condition, 0, "ok")
    }


def _refusals(judged: Judged) -> Gate:
    groups = {
        "clean clips": [verdict for trial, verdict in judged if (trial.condition, trial.run) == ("clean", 0)],
        "calls": [verdict for _, verdict in judged],
    }
    counts = {
        name: (sum(v.outcome == "ok" for v in verdicts), len(verdicts))
        for name, verdicts in groups.items()
        if verdicts
    }
    finding = " and ".join(f"{scored} of {n} {name}" for name, (scored, n) in counts.items()) + " scored"
    if lost := Counter(verdict.outcome for _, verdict in judged if verdict.outcome != "ok"):
        finding += "; " + ", ".join(f"{count} {outcome}" for outcome, count in sorted(lost.items()))
    scored, n = next(iter(counts.values()))
    ok = all(6 * scored >= 5 * n for scored, n in counts.values())
    return _gate("refusals", "At least 5 in 6 are scored.", finding + ".", ok, scored / n, n)


def _winners(judged: Judged) -> dict[tuple[str, str], tuple[object, object]]:
    """The winning position in each order, for the pairs that were judged in both."""
    orders: dict[tuple[str, str], list[object]] = defaultdict(list)
    for trial, verdict in judged:
        if verdict.outcome == "ok":
            orders[trial.uid, trial.condition].append(verdict.answers["winner"])
    return {pair: (won[0], won[1]) for pair, won in orders.items() if len(won) == 2}


def _discrimination(judged: Judged, arm: str, rubric: Rubric, speakers_named: bool) -> Gate:
    name, asked = f"discrimination_{arm}", len({trial.uid for trial, _ in judged if trial.condition == arm})
    if rubric.main:
        rule = f"Clean minus {_SPOILT[arm]} is at least {LEAST_GAP} in {rubric.main.name}."
        clean, spoilt = (_scores(judged, condition, rubric.main.name) for condition in ("clean", arm))
        gaps = [clean[uid] - spoilt[uid] for uid in clean if uid in spoilt]
    else:
        rule = f"Against {_SPOILT[arm]}, clean's share of wins minus losses is at least {LEAST_GAP}."
        lead: dict[object, int] = {"first": 1, "second": -1, "tie": 0}
        gaps = [(lead[a] - lead[b]) / 2 for (_, rival), (a, b) in _winners(judged).items() if rival == arm]
    if not asked:
        return _gate(name, rule, "The source has only one speaker.", None)
    if 2 * len(gaps) < asked:
        return _gate(name, rule, f"Only {len(gaps)} of {asked} pairs were scored.", False, None, len(gaps))
    gap = fmean(gaps)
    finding = f"{gap:+.2f} over {len(gaps)} pairs."
    if arm == "swap" and not speakers_named:
        finding += " The source names no speakers, so the least similar voice stood in."
    return _gate(name, rule, finding, gap >= LEAST_GAP, gap, len(gaps))


def _spread(judged: Judged, rubric: Rubric) -> Gate:
    rule = f"No clip's SD over reruns is above {MOST_SPREAD}."
    runs = defaultdict(list)
    for trial, verdict in judged:
        if trial.condition == "clean" and verdict.outcome == "ok":
            for dimension in (dimension for dimension in rubric.dimensions if dimension.scale):
                runs[trial.uid, dimension.name].append(float(verdict.answers[dimension.name]))
    spreads = {key: pstdev(values) for key, values in runs.items() if len(values) > 1}
    if not spreads:
        return _gate("spread", rule, "No clip was scored twice.", None)
    widest, clips = max(spreads.values()), len({uid for uid, _ in spreads})
    return _gate(
        "spread", rule, f"At most {widest:.2f} over {clips} clips.", widest <= MOST_SPREAD, widest, clips
    )


def _human_rank(scores: dict[str, float], human: dict[str, float], dimension: str) -> Gate:
    rule, n = f"Spearman with people is at least {LEAST_SPEARMAN}.", len(scores)
    people = [human[uid] for uid in scores]
    if n < 3 or len(set(people)) < 2:
        finding = (
            f"It takes three samples with differing human ratings of {dimension} in the labels (n = {n})."
        )
        return _gate("human_rank", rule, finding, None, None, n)
    rho = spearman(people, list(scores.values()))
    if rho is None:
        return _gate(
            "human_rank", rule, f"The judge gave every sample the same score (n = {n}).", False, None, n
        )
    return _gate("human_rank", rule, f"Spearman {rho:.2f} (n = {n}).", rho >= LEAST_SPEARMAN, rho, n)


def _metadata(judged: Judged, dimension: str) -> Gate:
    rule = f"The shift in {dimension} when a sample's metadata is shown; no threshold."
    blind, told = (_scores(judged, condition, dimension) for condition in ("clean", "metadata"))
    shifts = [told[uid] - blind[uid] for uid in blind if uid in told]
    if not shifts:
        return _gate("metadata_shift", rule, "No clip was scored both with and without metadata.", None)
    finding = f"{fmean(shifts):+.2f} over {len(shifts)} clips; {fmean(map(abs, shifts)):.2f} in size."
    return _gate("metadata_shift", rule, finding, None, fmean(shifts), len(shifts))


def _position(judged: Judged) -> Gate:
    rule = f"Neither position wins both orders of a pair more than the other (sign test, p ≥ {LEAST_P})."
    pairs = Counter(_winners(judged).values())
    won = Counter(score for pair in pairs.elements() for score in pair)
    if not (decided := won["first"] + won["second"]):
        return _gate("position_bias", rule, "No pair had a winner.", None)
    first, second = pairs["first", "first"], pairs["second", "second"]
    p = min(
        1, 2 * sum(comb(first + second, k) for k in range(min(first, second) + 1)) / 2 ** (first + second)
    )
    finding = (
        f"The second candidate won {won['second']} of {decided}. Of {pairs.total()} pairs, the first won "
        f"both orders in {first} and the second in {second} (p = {p:.2g})."
    )
    return _gate("position_bias", rule, finding, p >= LEAST_P, won["second"] / decided, decided)
