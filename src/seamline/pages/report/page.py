"""The text of report/index.html."""

from collections.abc import Sequence
from typing import Any

from seamline.pages.common.bundle import templates
from seamline.pages.report import funnel, rows, summaries, worst
from seamline.pages.report.plots import Plot
from seamline.pages.report.prose import to_html
from seamline.pipeline.samples import Samples
from seamline.release.card import PROSE, caveats
from seamline.stages.results import Results, findings, text

# By the column that makes each worth explaining.
_TERMS = {
    "seam_s": ("Seam", "The place where part A meets part B."),
    "task": (
        "Task",
        "A group of samples, such as a scene or a set of speakers. Selection is even over tasks.",
    ),
    "arm": (
        "Arm",
        "The condition under which a sample was made, such as one take cut in two, or two speakers.",
    ),
    "proxy": ("Proxy", "A formula's guess at how well two parts join: higher is better. It is not a label."),
    "bucket": ("Bucket", "A band of the candidates, ranked by {by}. 0 is the lowest."),
    "step0": (
        "Trajectory",
        "How far a speech model's embedding has moved at each of six windows, w0 to w5, across the seam. "
        "One take should drift along the dashed diagonal, and an edit should jump.",
    ),
}
_METRICS = {
    "auc": "How often a good join is ranked above a bad one: 0.5 is chance, and 1 is perfect.",
    "spearman": "How well the predicted order follows the scores: 0 is chance, and 1 is perfect.",
}


def _terms(samples: Samples, results: Results | None) -> dict[str, str]:
    def is_used(name: str) -> bool:
        column = samples.arrow(name)
        if name in ("task", "arm", "bucket"):
            return len(column.unique()) > 1
        return bool(column.null_count < len(samples))

    by = samples.record.provenance.facts.get("selection", {}).get("by") or "proxy"
    terms = {term: meaning.format(by=by) for name, (term, meaning) in _TERMS.items() if is_used(name)}
    metrics = [
        target["metric"] for target in (results["targets"] if results else ()) if target["status"] == "ok"
    ]
    return terms | {findings.METRICS[metric]: _METRICS[metric] for metric in metrics}


def render(samples: Samples, listed: int, distribution: Plot, scripts: Sequence[str], **more: Any) -> str:
    record, sample_type = samples.record, samples.sample_type
    environment = templates(str(__package__))
    environment.filters |= {"interval": findings.interval, "panel": summaries.panel, "scope": text.scope}
    environment.filters["verdict"] = lambda statement: statement.partition(". ")[0]
    fields = rows.shown_fields(samples)
    return environment.get_template("index.html.j2").render(
        name=record.provenance.recipe["name"],
        joins=len(sample_type.parts) > 1,
        count=len(samples),
        tasks=len(samples.arrow("task").unique()),
        minutes=samples.seconds().sum() / 60,
        prose=to_html(record.contents.inputs.get(PROSE, b"").decode()),
        caveats="".join(to_html("\n".join(f"- {caveat}" for caveat in caveats(samples)))),
        method="".join(to_html("\n\n".join(record.card.method))),
        terms=_terms(samples, more["results"]),
        funnel=funnel.cells(record.provenance.facts["funnel"])
        if "funnel" in record.provenance.facts
        else None,
        no_target=text.NO_TARGET,
        hypothesis=text.HYPOTHESIS,
        metrics=findings.METRICS,
        directions=text.DIRECTIONS,
        scripts=scripts,
        release={
            "fields": [
                [field.name, field.type, field.meaning, field.role, field.difference] for field in fields
            ],
            "members": sample_type.members,
            "whole": sample_type.whole,
            "rate": samples.sample_rate,
            "count": len(samples),
            "listed": listed,
            "worst": worst.keys(samples),
            "trajectories": len(sample_type.parts) > 1 and record.provenance.embedding is not None,
            "distribution": distribution,
        },
        **more,
    )
