"""What the card says below its header, against the samples. The maintainer's own prose is left out."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from seamline.io import markup
from seamline.pipeline.checks import DeepEvidence, Evidence
from seamline.pipeline.samples import Samples
from seamline.release.card import figures
from seamline.release.card.groups import Groups
from seamline.release.names import CARD

_ADMISSIONS = {"model": "model judgements, not human ratings", "unknown": "labels of unknown origin"}
_MAX_BUCKETS = 1_000


def _version_1_statements(
    samples: Samples, frames: np.ndarray, facts: Mapping[str, Any]
) -> dict[str, str | None]:
    """The statements as version 1 of the stage `release` worded them."""
    rate, splits = facts["sample_rate"], Groups(samples, "split").counts()
    seconds = frames.sum() / rate
    length = f"{seconds / 3600:.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"
    return {
        "number of samples": f"\n{len(samples)} {samples.sample_type.builder} ",
        "length": f" {rate} Hz, {length} in all.",
        "licence": f" Licence: {markup.markdown(facts['license'])}.",
        "splits": "\n".join(f"| {name} | {splits[name]} |" for name in sorted(splits, reverse=True)),
        "arms": figures.tally(samples, "arm"),
        "tasks and buckets": figures.strata(samples, facts["selection"]["buckets"]),
        "sources": figures.sources(facts["sources"]),
    }


def _statements(samples: Samples, frames: np.ndarray, release: Evidence) -> dict[str, str | None]:
    facts = release.provenance
    if facts["selection"]["buckets"] > _MAX_BUCKETS:
        raise LookupError("selection.buckets")
    if facts.get("stages", {}).get("release", 1) == 1:
        return _version_1_statements(samples, frames, facts)
    return figures.statements(samples, frames, facts, release.recipe)


def check_card(release: DeepEvidence) -> Iterator[str]:
    prose = release.text(release.recipe["card"]) if release.recipe.get("card") else ""
    generated = release.text(CARD).replace(f"\n\n{prose}\n\n", "\n\n", 1)
    for problem in _misstatements(generated, release.samples(), release, release.frames()):
        yield f"{CARD}: {problem}"


def _misstatements(
    text: str, samples: Samples, release: DeepEvidence, frames: np.ndarray | None
) -> Iterator[str]:
    """A true statement must be there, so that taking one out fails like changing it.

    `frames` is the length of each sample's take. It is None where some audio is damaged, and reported so.
    """
    try:
        statements = {} if frames is None else _statements(samples, frames, release)
    except (LookupError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
        yield f"cannot be compared with provenance.json, which is incomplete ({error!r:.200})"
        return
    for what, statement in statements.items():
        if statement and statement not in text:
            line = next((line for line in statement.splitlines() if line not in text), statement)
            yield f"does not give the {what} correctly: it should have {' '.join(line.split())!r:.200}"
    labels = release.labels
    given = labels["source"].filter(pc.equal(labels["outcome"], "ok")) if labels else None
    raters = set(given.unique().to_pylist() if given else ())
    for source, admission in _ADMISSIONS.items():
        if source in raters and admission not in text:
            yield f"does not say that it holds {admission}"
    if "human" not in raters and re.search(r"\b(are|is) (a )?human rating", text):
        yield "speaks of human ratings, and no person rated any sample"
