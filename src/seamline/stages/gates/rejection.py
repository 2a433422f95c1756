"""What the gates share: reject with the figures, and stop a build that loses too much."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from seamline.errors import CheckFailed
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output

Share = Annotated[float, Field(ge=0, le=1)]


def reject(
    out: Output,
    samples: Samples,
    gate: str,
    reasons: Mapping[int, str],
    checked: int,
    max_rejected: float,
    remedy: str,
) -> None:
    """`reasons` maps each failing sample's position to its figures. The stage must read `file`."""
    failed = sorted(reasons)
    emptied = len(failed) == len(samples)
    if emptied or len(failed) / max(1, checked) > max_rejected:
        limit = (
            "which leaves none" if emptied else f"and `gates.{gate}.max_rejected` allows {max_rejected:.0%}"
        )
        raise CheckFailed(
            f"The {gate} gate rejected {len(failed)} of {checked} samples, {limit}. {remedy}",
            [
                f"{sample.title}: {reasons[at]}"
                for at, sample in zip(failed, samples.take(failed), strict=True)
            ],
        )
    out.rejections = {place: f"{gate}: {reason}" for place, reason in reasons.items()}
    out.provenance.facts.setdefault("gates", {})[gate] = {"checked": checked, "rejected": len(failed)}
    if failed:
        out.summary.notes.append(
            f"The {gate} gate rejected {len(failed)} of {checked} samples: see candidates.parquet."
        )
