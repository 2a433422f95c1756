"""The dataset card, generated from the data."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.io import markup
from seamline.io.markup import code, markdown, plural
from seamline.io.tables.text import read_text
from seamline.io.tables.yaml_file import to_yaml
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.release.card import figures
from seamline.release.card.citation import bibtex
from seamline.release.card.header import header
from seamline.settings import RecipePath

PROSE = "card.md"
_AUDIO = {
    "audio": "The clip.",
    "concat": "The two parts, joined.",
    "partA": "The speech before the seam.",
    "partB": "The speech after the seam, before its level was matched to A's.",
}
_LABEL_CAVEATS = {
    "model": "The labels of {} samples are model judgements, not human ratings, with that model's biases.",
    "unknown": "{} samples have labels of unknown origin: nobody has said whether a person gave them.",
}


class Prose(Stage[Path]):
    """The maintainer's own words, which open the card."""

    key, section, on = "card", RecipePath, "found"
    purpose = "A Markdown file with your own text for the dataset card."
    verified = ()  # the maintainer may say anything

    def checks(self) -> list[Any]:
        return [self._text]

    def _text(self) -> str:
        return read_text(self.settings, 2**20)

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output(resolved=f"{names.INPUTS}/{PROSE}")
        out.contents.inputs[PROSE] = self._text().encode()
        return out


def _type(field: Field) -> str:
    if field.choices:
        return ", ".join(map(markdown, field.choices))
    bounded = field.minimum is not None and field.maximum is not None
    limits = f", {field.minimum:g} to {field.maximum:g}" if bounded else ""
    return field.type + (f", {markdown(field.unit)}" if field.unit else "") + limits


def _meaning(text: str) -> str:
    """A column's name in backticks stays code."""
    return re.sub(r"\\`([\w.]+)\\`", r"`\1`", markdown(text))


def _fields(samples: Samples, facts: dict[str, Any]) -> tuple[str, str]:
    """The table of those that have a value, and the names of the others."""
    sample_type = samples.sample_type
    rows = {name: ["audio", _AUDIO[name]] for name in sample_type.members if facts["audio"] != "tar"}
    empty = [name for name in samples.fields if samples.arrow(name).null_count == len(samples)]
    rows |= {name: [_type(f), _meaning(f.meaning)] for name, f in samples.fields.items() if name not in empty}
    if embedding := samples.record.provenance.embedding:
        rows[embedding.name] = [
            f"float32, {embedding.shape[0]} × {embedding.shape[1]}",
            _meaning(embedding.meaning),
        ]
    lines = [[code(name), *rows[name]] for name in sample_type.viewer_order(rows)]
    return markup.table(["Field", "Type", "Meaning"], lines), ", ".join(map(code, empty))


def _models(record: Record) -> str | None:
    rows = [
        [
            markdown(role),
            code(pin["model"]),
            code(pin["revision"]) if pin.get("revision") else "see provenance.json",
        ]
        for role, pin in sorted(record.provenance.models.items())
        if pin.get("model")
    ]
    return figures.capped(["Role", "Model", "Revision"], rows, len(rows)) if rows else None


def caveats(samples: Samples) -> list[str]:
    """Markdown, one for each bullet."""
    record = samples.record
    caveats = list(record.card.caveats)
    rated = Counter(
        source
        for source, _ in {(r["source"], r["uid"]) for r in record.contents.labels if r["outcome"] == "ok"}
    )
    if not rated:
        caveats.append("No sample has been rated, so `score` and the other label fields are null.")
    elif rated["model"] and any("model judgements" in caveat for caveat in caveats):
        del rated["model"]
    caveats += [text.format(rated[source]) for source, text in _LABEL_CAVEATS.items() if rated[source]]
    if "unknown" in (
        record.provenance.recipe["license"],
        *(source["license"] for source in record.provenance.sources),
    ):
        caveats.append(
            "**A licence is unknown**, of the dataset or of a source. Do not assume that you may use it."
        )
    if record.provenance.skipped:
        caveats.append(
            f"{plural(len(record.provenance.skipped), 'source file', 'were')} unusable and skipped; "
            "provenance.json names them."
        )
    return list(dict.fromkeys(caveats))


def card(samples: Samples, facts: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"count": "{:,}".format, "text": markdown, "code": code}
    template = environment.from_string(Path(__file__).with_name("card.md.jinja").read_text("utf-8"))
    record = samples.record
    frames = np.rint(samples.seconds() * samples.sample_rate)
    fields, empty = _fields(samples, facts)
    return template.render(
        figures.statements(samples, frames, facts, record.provenance.recipe),
        header=to_yaml(header(samples, facts)).decode().strip(),
        facts=facts,
        sample_type=samples.sample_type,
        first=facts["shards"][0],
        spoken="text" if figures.with_text(samples) and len(samples.sample_type.parts) == 1 else "uid",
        prose=record.contents.inputs.get(PROSE, b"").decode().strip(),
        rejections=", ".join(f"{markdown(kind)} ({count:,})" for kind, count in facts["rejections"].items()),
        method=record.card.method,
        sections=record.card.sections,
        fields=fields,
        empty=empty,
        models=_models(record),
        caveats=caveats(samples),
        citation=bibtex(
            record.provenance.recipe, samples.context.previous.version + 1 if samples.context.previous else 1
        ),
    )
