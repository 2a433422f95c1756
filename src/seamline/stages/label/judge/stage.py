"""The judge stage: a model listens to each selected sample and rates it by a rubric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import SHA256_PATTERN, Field, Row, in_role
from seamline.io.canonical import to_json
from seamline.io.markup import plural
from seamline.pipeline.checks import NotRepeated
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.release.ratings import JUDGE, OUTCOMES, rating
from seamline.sample_types import SampleType
from seamline.services.prices import cost, today
from seamline.stages.label.judge import card, result
from seamline.stages.label.judge.answers import Verdict
from seamline.stages.label.judge.asking import JudgeResults, ask
from seamline.stages.label.judge.question import Prompt, Question, prompt_for
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.judge.tokens import likely_usage, most_usage
from seamline.stages.label.rubric import INPUT_NAME, Rubric, load_rubric
from seamline.versions.withdrawal import filtered_out

FIELDS = in_role(
    "label",
    Field(
        "judge_outcome",
        "string",
        "The outcome of the request to the judge. Only `ok` gives labels.",
        choices=OUTCOMES,
    ),
    Field("judge_model", "string", "The version of the judge, as its service named it."),
    Field(
        "judge_prompt_sha256", "string", "The hash of the judge's prompt and schema.", pattern=SHA256_PATTERN
    ),
    Field("judge_usage", "string", "The tokens that the reply was billed for, as JSON."),
    Field(
        "judge_heard",
        "string",
        "How the build confirmed that the judge received audio: the service counted audio tokens (`usage`), "
        "or the model identified test sounds (`known_answer`).",
        choices=("usage", "known_answer"),
    ),
)


class Judge(Stage[JudgeSettings]):
    key, section, on = "judge", JudgeSettings, "selected"
    purpose = "A model that listens to each sample and rates it."
    verified = NotRepeated("a judge is never asked again; its ratings are compared with labels.parquet")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    def forecast(self, forecast: Forecast) -> None:
        prompt = prompt_for(_rating_rubric(self.settings, self.sample_type), self.sample_type)
        seconds = seconds_heard(self.sample_type, forecast.seconds_each)
        forecast.summary["judge"] = estimate(self.settings, prompt, forecast.samples, seconds)

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, out = self.settings, self.output()
        rubric = _rating_rubric(settings, self.sample_type)
        prompt, rate = prompt_for(rubric, self.sample_type), samples.sample_rate
        checked = result.load_passed_check(settings, prompt)
        questions = [Question(prompt, tuple(sample.audio.values()), rate, "") for sample in samples]
        asked = ask(questions, settings, engine)

        out.columns = tabulate(FIELDS, (_row(verdict, prompt) for verdict in asked.verdicts))
        for uid, verdict in zip(samples["uid"], asked.verdicts, strict=True):
            out.contents.ratings += _ratings(uid, verdict, settings.model, rubric)
        out.contents.inputs[INPUT_NAME] = rubric.to_yaml()
        out.provenance.recipe["judge"] = settings.identity() | {
            "max_output_tokens": settings.max_output_tokens,
            "rubric": f"inputs/{INPUT_NAME}",
        }
        if checked:
            out.contents.inputs[result.INPUT_NAME] = _without_withdrawn(checked, samples).to_json()
            out.provenance.recipe["judge"]["check"] = f"inputs/{result.INPUT_NAME}"
        versions = sorted(
            {verdict.paid.model_version or "" for verdict in asked.verdicts if verdict.paid} - {""}
        )
        out.provenance.models["judge"] = {"model": settings.model, "revision": ", ".join(versions) or None}
        outcomes = Counter(verdict.outcome for verdict in asked.verdicts)
        out.provenance.facts["judge"] = {
            "prompt_sha256": prompt.sha256,
            "outcomes": {name: outcomes[name] for name in OUTCOMES},
        }
        card.describe(out, self.sample_type, settings, rubric, asked.verdicts, checked)
        out.summary.notes += _notes(asked, questions, settings)
        return out


def _without_withdrawn(checked: result.CheckResult, samples: Samples) -> result.CheckResult:
    """The gates' figures stay, but not the answers about a sample that must leave no trace."""
    exclusions = samples.context.exclusions
    if not (exclusions and (exclusions.rules or filtered_out(exclusions))):
        return checked
    present = set(samples.within("found")["uid"])
    return checked.model_copy(update={"trials": [row for row in checked.trials if row.get("uid") in present]})


def seconds_heard(sample_type: SampleType, take_seconds: float) -> float:
    """A join is heard twice: as its parts, and whole."""
    return take_seconds * (2 if len(sample_type.parts) > 1 else 1)


def estimate(settings: JudgeSettings, prompt: Prompt, calls: int, seconds: float) -> dict[str, Any]:
    prices, limit = settings.known_prices, settings.max_output_tokens
    likely = calls * cost(prices, likely_usage(prompt, seconds, settings.vendor.audio_tokens_per_s, limit))
    most = calls * cost(prices, most_usage(prompt, seconds, limit))
    return {
        "model": settings.model,
        "prompt": "\n\n".join(map(str, prompt.pieces(["<audio>"] * len(prompt.captions)))),
        "schema": prompt.schema,
        "calls": calls,
        "estimated_cost_usd": round(likely, 6) if prices else None,
        "max_cost_usd": round(most, 6) if prices else None,
        "budget_usd": settings.cap_usd,
        "prices": prices.model_dump() if prices else None,
        "prices_as_of": today() if prices and not settings.prices else None,
    }


def describe_estimate(plan: dict[str, Any]) -> list[str]:
    """A preview as lines for the terminal."""
    lines = ["The judge's prompt:", "", *(f"    {line}".rstrip() for line in plan["prompt"].splitlines()), ""]
    lines.append(f"The reply's schema: {to_json(plan['schema']).decode()}")
    lines.append(f"Calls to {plan['model']}: {plan['calls']}, less any whose answers are stored.")
    if plan["prices"] is None:
        return [
            *lines,
            "Estimated cost: unknown, since the model has no listed price and the recipe gives none.",
        ]
    dated = f"prices of {plan['prices_as_of']}" if plan["prices_as_of"] else "the recipe's prices"
    return [
        *lines,
        f"Estimated cost: ${plan['estimated_cost_usd']:.3f} at {dated}, or "
        f"${plan['max_cost_usd']:.3f} if every reply runs to its limit.",
        f"The budget is ${plan['budget_usd']:g} a run.",
    ]


def _rating_rubric(settings: JudgeSettings, sample_type: SampleType) -> Rubric:
    rubric = load_rubric(settings.rubric, sample_type)
    if rubric.pairwise:
        raise InputError(
            f"{settings.rubric} is pairwise: it picks one of two candidates, and a build needs a "
            "rating of each sample. Use it with `seamline judge check`, or give it dimensions."
        )
    return rubric


def _row(verdict: Verdict, prompt: Prompt) -> Row:
    row: Row = {"judge_outcome": verdict.outcome, "judge_prompt_sha256": prompt.sha256}
    if paid := verdict.paid:
        row |= {
            "judge_model": paid.model_version,
            "judge_usage": to_json(asdict(paid.usage)).decode(),
            "judge_heard": paid.heard if paid.heard != "unproven" else None,
        }
    return row


def _ratings(uid: str, verdict: Verdict, model: str, rubric: Rubric) -> list[Row]:
    given: Row = {dimension.name: verdict.answers.get(dimension.name) for dimension in rubric.dimensions}
    given |= {"judge_raw": verdict.paid.text} if verdict.paid else {}
    about = {"origin": JUDGE, "rater": model, "rubric": rubric.name, "outcome": verdict.outcome}
    return [rating(uid, name, answer, source="model", **about) for name, answer in given.items()]


def _notes(asked: JudgeResults, questions: Sequence[Question], settings: JudgeSettings) -> list[str]:
    spent = f" for ${asked.spent_usd:.4f}" if settings.known_prices else ""
    notes = [
        f"The judge made {plural(asked.calls, 'call')}{spent}, and "
        f"{plural(asked.reused, 'stored answer', 'were')} reused."
    ]
    remedies = {
        "refused": "A refusal is final.",
        "truncated": "Raise judge.max_output_tokens, or lower judge.thinking.",
        "unparseable": "Running again asks again, twice at most.",
        "service_error": "Running again asks again.",
    }
    for outcome, remedy in remedies.items():
        if failed := [verdict for verdict in asked.verdicts if verdict.outcome == outcome]:
            notes.append(
                f"{plural(len(failed), 'sample', 'have')} no judge's label: "
                f"{outcome} ({failed[0].detail}). {remedy}"
            )
    thin = sum(
        0 < (verdict.paid.usage.audio or 0) < settings.vendor.fewest_audio_tokens_per_s * question.seconds
        for question, verdict in zip(questions, asked.verdicts, strict=True)
        if verdict.paid
    )
    if thin:
        notes.append(
            f"{thin} replies count fewer audio tokens than their audio should give: is a proxy cutting it?"
        )
    return notes
