"""Bring a dataset's labels along as ratings, with who or what gave them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from seamline.errors import InputError
from seamline.fields import Row
from seamline.release.names import LABELS
from seamline.release.ratings import (
    DISCONTINUITIES,
    JUDGE,
    OUTCOMES,
    RATING_FIELDS,
    SCORE_FIELDS,
    SEAM_FIELDS,
    SOURCES,
    By,
    rating,
    sample_labels,
)
from seamline.settings import Settings
from seamline.sources.foreign.reading import Item
from seamline.sources.foreign.records import DamagedShard
from seamline.sources.foreign.survey import Survey
from seamline.sources.specs import ListingBuilder

ORIGIN = "source"  # never JUDGE: a judge of this build is not averaged with the source's
_RAW = ("judge_raw", "gemini_raw")
_YES_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class ImportedLabels(Settings):
    by: By = "unknown"
    """Who gave the ratings."""
    rater: str | None = None
    """The name to record for the rater."""


def detect(found: Survey, columns: Sequence[str], roles: dict[str, str]) -> ImportedLabels | None:
    """A bare `score` may be on any scale, so it is a label only beside a judge's reply or two parts."""
    if "gemini_raw" in columns:
        named = set(re.findall(r"\bgemini-\d[\w.-]*\w", found.card.prose.lower()))
        return ImportedLabels(by="model", rater=named.pop() if len(named) == 1 else None)
    if "judge_raw" in columns:
        return ImportedLabels(by="model")
    return ImportedLabels() if {"score", "partA", "partB"} <= roles.keys() else None


def _answer(dimension: str, cell: Any) -> float | bool | str | None:
    word = str(cell).strip().lower()
    if dimension == "score":
        return float(word) if re.fullmatch(r"[0-4](\.\d+)?|5(\.0+)?", word) else None
    if dimension == "same_speaker":
        return _YES_NO.get(word.removesuffix(".0"))
    if dimension == "discontinuity":
        return word if word in DISCONTINUITIES else None
    return str(cell)


def from_columns(
    out: ListingBuilder, rated: Sequence[tuple[str, Item]], roles: dict[str, str], settings: ImportedLabels
) -> set[str]:
    """Add the ratings, and return the columns that they replace. One that did not parse throughout stays."""
    dimensions = {name: name for name in ("same_speaker", "discontinuity", "why")}
    dimensions |= dict.fromkeys(_RAW, "judge_raw") | ({roles["score"]: "score"} if "score" in roles else {})
    unparsed: dict[str, Any] = {}
    for uid, item in rated:
        for column, dimension in dimensions.items():
            if (cell := item.values.get(column)) not in (None, ""):
                if (answer := _answer(dimension, cell)) is None:
                    unparsed.setdefault(column, cell)
                outcome = "unparseable" if answer is None else "ok"
                about = {"origin": ORIGIN, "rater": settings.rater, "outcome": outcome}
                out.contents.ratings.append(rating(uid, dimension, answer, source=settings.by, **about))  # type: ignore[arg-type]
    out.summary.notes += [
        f"Some of the source's {column} values, such as {cell!r:.40}, are not on our scale and give no label."
        for column, cell in unparsed.items()
    ]
    return dimensions.keys() - unparsed.keys()


def from_release(out: ListingBuilder, rated: Sequence[tuple[str, Item]], found: Survey) -> set[str]:
    """Add every single rating of a Seamline release, and return the columns that derive from them."""
    by_uid: dict[str, list[Row]] = {}
    for row in _release_ratings(found):
        by_uid.setdefault(row["uid"], []).append(row)
    derived = {field.name for field in (*SCORE_FIELDS, *SEAM_FIELDS)}
    for uid, item in rated:
        ratings = by_uid.get(item.values.get("uid", ""), [])
        derived |= sample_labels(ratings).keys()
        # Another model's ratings, which the release's own judge overruled, would now be averaged with it.
        judged = {
            rating["dimension"]
            for rating in ratings
            if rating["origin"] == JUDGE and rating["outcome"] == "ok"
        }
        out.contents.ratings += [
            rating | {"uid": uid, "origin": ORIGIN}
            for rating in ratings
            if rating["source"] != "model" or rating["origin"] == JUDGE or rating["dimension"] not in judged
        ]
    return derived


def _release_ratings(found: Survey) -> Iterator[Row]:
    from seamline.sources.foreign.columnar import columnar_records

    if LABELS not in found.tree:
        return
    try:
        for stored in columnar_records(found.tree.path(LABELS), "parquet"):
            row = {field.name: stored.values.get(field.name) for field in RATING_FIELDS}
            if row["source"] not in SOURCES or row["outcome"] not in OUTCOMES or not row["dimension"]:
                raise DamagedShard("does not hold ratings")
            yield row
    except DamagedShard as error:
        raise InputError(f"{LABELS} of {found.tree.location} {error}. `seamline verify` says more.") from None
