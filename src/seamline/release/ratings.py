"""Single ratings, and how they become a sample's label fields. No formula ever stands in for one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from seamline.fields import UID, Field, Row, in_role

By = Literal["human", "model", "unknown"]
SOURCES = ("human", "model", "unknown")
OUTCOMES = ("ok", "refused", "truncated", "unparseable", "service_error")
DISCONTINUITIES = ("none", "mild", "severe")
JUDGE = "judge"  # the origin of the judge step's ratings

RATING_FIELDS = [
    UID,
    Field("source", "string", "What kind of rater gave it.", choices=SOURCES, nullable=False),
    Field("rater", "string", "The person or model that gave it."),
    Field("rubric", "string", "The rubric that the rater followed."),
    Field("dimension", "string", "What was rated.", nullable=False),
    Field("value", "number", "The rating, where it is a number; yes is 1 and no is 0."),
    Field("text", "string", "The rating, where it is a category or a sentence."),
    Field("outcome", "string", "Only `ok` carries a rating.", choices=OUTCOMES, nullable=False),
    Field("origin", "string", "`judge`, or the table that it came from.", nullable=False),
]

SCORE_FIELDS = in_role(
    "label",
    Field(
        "score",
        "number",
        "The sample's rating: by people if any rated it, else by the judge model, else imported.",
        None,
        0,
        5,
    ),
    Field("label_source", "string", "What kind of rater gave `score`.", choices=SOURCES),
    Field("label_rater", "string", "The people or the model that gave `score`."),
    Field("human_score", "number", "The mean score from human raters.", None, 0, 5),
    Field("judge_score", "number", "The score from a judge model.", None, 0, 5),
    Field("why", "string", "The rater's reason for the score."),
    Field("judge_raw", "string", "The judge's reply, verbatim."),
)
SEAM_FIELDS = in_role(
    "label",
    Field("same_speaker", "boolean", "Whether the rater heard one person throughout."),
    Field(
        "discontinuity",
        "string",
        "How strong a break the rater heard at the join: `none`, `mild` or `severe`.",
        choices=DISCONTINUITIES,
    ),
)
# A rating of the dimension `judge_raw` holds the verbatim reply in `text`, whatever its outcome.
STANDARD_DIMENSIONS = ("score", "same_speaker", "discontinuity", "why", "judge_raw")
_OURS = re.compile(r"label_(source|rater)|judge_(raw|outcome|model|prompt_sha256|usage|heard)")


def rating(
    uid: str,
    dimension: str,
    answer: float | bool | str | None,
    *,
    source: By,
    origin: str,
    rater: str | None = None,
    rubric: str | None = None,
    outcome: str = "ok",
) -> Row:
    return {
        "uid": uid,
        "source": source,
        "rater": rater,
        "rubric": rubric,
        "dimension": dimension,
        "value": None if answer is None or isinstance(answer, str) else float(answer),
        "text": answer if isinstance(answer, str) else None,
        "outcome": outcome,
        "origin": origin,
    }


def consensus(ratings: Sequence[Row]) -> Any:
    """The mean of numbers, or the commonest text; a tie between texts has no answer."""
    if values := [rating["value"] for rating in ratings if rating["value"] is not None]:
        return fmean(values)
    top = Counter(rating["text"] for rating in ratings).most_common(2)
    return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None


def label_column(source: str, dimension: str) -> str:
    name = {"human": "human_", "model": "judge_", "unknown": "label_"}[source] + dimension
    return f"source_{name}" if _OURS.fullmatch(name) else name


def sample_labels(ratings: Iterable[Row]) -> Row:
    """One sample's label fields. `score` and its reasons come from one kind of rater."""
    given: dict[str, dict[str, list[Row]]] = {source: defaultdict(list) for source in SOURCES}
    ratings = list(ratings)
    # A table of another model's labels does not mix with the judge's own.
    judged = {r["dimension"] for r in ratings if r["origin"] == JUDGE and r["outcome"] == "ok"}
    raws = []
    for rating in ratings:
        if rating["dimension"] == "judge_raw":
            raws.append((rating["origin"] != JUDGE, rating["text"] or ""))
        elif rating["outcome"] == "ok" and (
            rating["source"] != "model" or rating["origin"] == JUDGE or rating["dimension"] not in judged
        ):
            given[rating["source"]][rating["dimension"]].append(rating)

    row: Row = {
        label_column(source, dimension): consensus(ratings)
        for source, dimensions in given.items()
        for dimension, ratings in dimensions.items()
        if dimension not in STANDARD_DIMENSIONS
    }
    row["judge_raw"] = min(raws)[1] if raws else None
    row["human_score"] = consensus(given["human"]["score"])
    row["judge_score"] = consensus(given["model"]["score"])
    for wanted in (("score",), STANDARD_DIMENSIONS):
        for source, answers in given.items():
            if deciding := [answer for dimension in wanted for answer in answers[dimension]]:
                same = consensus(answers["same_speaker"])
                return row | {
                    "score": consensus(answers["score"]),
                    "label_source": source,
                    "label_rater": ", ".join(
                        sorted({answer["rater"] for answer in deciding if answer["rater"]})
                    )
                    or None,
                    "same_speaker": None if same in (None, 0.5) else same > 0.5,
                    "discontinuity": consensus(answers["discontinuity"]),
                    "why": " / ".join(sorted({answer["text"] for answer in answers["why"]})) or None,
                }
    return row
