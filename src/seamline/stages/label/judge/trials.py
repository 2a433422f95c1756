"""The questions that `judge check` asks, made from the user's own samples."""

from collections import defaultdict
from dataclasses import dataclass, replace
from heapq import nsmallest
from statistics import fmean

from seamline.engine.audio import Stored
from seamline.engine.runner import Engine
from seamline.io.canonical import fingerprint
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Sample, Samples
from seamline.stages.join import JoinSettings
from seamline.stages.label.judge.degrade import ARMS, degraded, other_speaker, speaker_of
from seamline.stages.label.judge.question import Prompt, Question, prompt_for
from seamline.stages.label.rubric import Rubric
from seamline.stages.measure.sensors import spectra

CLIPS = 6
RUNS = 3
MOST_RATED = 30
_MOST_STRANGERS = 500
# What describes a sample without naming it or its arm.
_METADATA = ("scene", "caption", "text", "emotion", "language", "spk_sim", "level_db", "syllable_rate")


@dataclass(frozen=True)
class Trial:
    """`condition` is clean, an arm, metadata, rated, or for a pair of clean samples, neighbour.

    Of a pair's two runs, run 0 plays the sample first and run 1 plays it second.
    """

    uid: str
    condition: str
    run: int
    question: Question


@dataclass(frozen=True)
class Trials:
    trials: list[Trial]
    human: dict[str, float]  # uid -> the people's mean on the rubric's main dimension
    speakers_named: bool


def plan_trials(samples: Samples, rubric: Rubric, engine: Engine, address: str | None) -> Trials:
    """A clean clip and its degraded copies get the very same prompt, so only listening tells them apart."""
    record, selected = samples.record, samples.within("selected")

    def shuffled(sample: Sample) -> str:
        return fingerprint(samples.context.seed, "judge check", sample.uid)

    def cleanest(sample: Sample) -> tuple[bool, bool, int, str]:
        row = sample.row
        doubtful = not row.get("true_continuous"), row.get("true_same_speaker") is False
        return *doubtful, -(row.get("bucket") or 0), shuffled(sample)

    def clips_of(sample: Sample) -> tuple[Stored, ...]:
        return tuple(sample.audio[column] for column in samples.sample_type.members)

    def add(sample: Sample, condition: str, run: int, clips: tuple[Stored, ...], asked: Prompt) -> None:
        # These answers never become labels, and those of one endpoint never vouch for another.
        tag = f"check {0 if rubric.pairwise else run} {address or ''}"
        trials.append(Trial(sample.uid, condition, run, Question(asked, clips, samples.sample_rate, tag)))

    trials: list[Trial] = []
    prompt = prompt_for(rubric, samples.sample_type)
    chosen = nsmallest(CLIPS, selected, key=cleanest)
    others = nsmallest(_MOST_STRANGERS, samples.within("candidates"), key=shuffled)
    wanted = {sample.uid for sample in chosen + others}
    compared = samples.take([place for place, uid in enumerate(samples["uid"]) if uid in wanted])
    loudest = JoinSettings(**record.provenance.recipe.get("join", {})).loudest
    colours = dict(zip(compared["uid"], spectra(compared, engine, loudest), strict=True))
    for index, sample in enumerate(chosen):
        clean, other = clips_of(sample), other_speaker(sample, others, colours)
        rivals = {
            arm: degraded(sample, arm, other, samples, engine.store) for arm in ARMS if other or arm != "swap"
        }
        if rubric.pairwise:
            if index or len(chosen) > 2:  # close pairs, where an obvious winner cannot hide a bias
                rivals["neighbour"] = clips_of(chosen[index - 1])
            for condition, rival in rivals.items():
                add(sample, condition, 0, clean + rival, prompt)
                add(sample, condition, 1, rival + clean, prompt)
            continue
        for run in range(RUNS):
            add(sample, "clean", run, clean, prompt)
        for arm, rival in rivals.items():
            add(sample, arm, 0, rival, prompt)
        if note := _metadata(sample):
            add(
                sample, "metadata", 0, clean, replace(prompt, instructions=f"{prompt.instructions}\n\n{note}")
            )

    human = _human_means(record, rubric)
    for sample in sorted((sample for sample in selected if sample.uid in human), key=shuffled)[:MOST_RATED]:
        add(sample, "rated", 0, clips_of(sample), prompt)
    return Trials(
        trials,
        human,
        all(speaker_of(sample, next(iter(samples.sample_type.parts))) is not None for sample in chosen),
    )


def most_trials(rubric: Rubric, samples: int, rated: int) -> int:
    """How many trials a plan has at most, for a dry run that makes no audio."""
    if rubric.pairwise:
        return min(samples, CLIPS) * (len(ARMS) + 1) * 2
    return min(samples, CLIPS) * (RUNS + len(ARMS) + 1) + min(samples, rated, MOST_RATED)


def _metadata(sample: Sample) -> str | None:
    known = {name + side: sample.row.get(name + side) for name in _METADATA for side in ("", "A", "B")}
    lines = [
        f"{name}: {round(value, 2) if isinstance(value, float) else ' '.join(str(value).split())}"
        for name, value in known.items()
        if value is not None
    ]
    return "\n".join(["The catalogue says of this recording:", *lines]) if lines else None


def _human_means(record: Record, rubric: Rubric) -> dict[str, float]:
    given = defaultdict(list)
    for rating in record.contents.ratings:
        wanted = rubric.main and rating["dimension"] == rubric.main.name
        if wanted and rating["source"] == "human" and rating["value"] is not None:
            given[rating["uid"]].append(rating["value"])
    return {uid: fmean(values) for uid, values in given.items()}
