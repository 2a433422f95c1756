"""What a build says of itself beside its samples. Each component fills a record, and they are added up.

All but the summary goes into the release. So none of that may hold a time, a host, an absolute path, a secret
or a line number, or depend on the order of a user's rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from seamline.engine.store import Ref
from seamline.fields import Row
from seamline.sample_types import Embedding


@dataclass
class ProvenanceEntries:
    """A component's entries in provenance.json and recipe.yaml."""

    recipe: dict[str, Any] = field(default_factory=dict)  # each section, as resolved
    sample_rate: int = 0
    embedding: Embedding | None = None
    sources: list[dict[str, Any]] = field(default_factory=list)  # name, kind, license, credit, pins
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # role -> model, revision, files
    skipped: dict[str, str] = field(default_factory=dict)  # bad source file -> reason
    selected_on: set[str] = field(default_factory=set)  # fields that steered a choice of samples or takes
    facts: dict[str, Any] = field(default_factory=dict)  # further keys of provenance.json


@dataclass
class CardText:
    """Markdown for the dataset card."""

    method: list[str] = field(default_factory=list)  # paragraphs
    caveats: list[str] = field(default_factory=list)  # bullets
    sections: dict[str, list[str]] = field(default_factory=dict)  # title -> paragraphs


@dataclass
class Contents:
    """The release's other files."""

    inputs: dict[str, bytes] = field(default_factory=dict)  # by name under inputs/
    files: dict[str, Ref] = field(default_factory=dict)  # by path in the release; they wait in the store
    # Those that are made from each shard's path and uids, which only the writer knows.
    shard_files: dict[str, Callable[[Iterable[tuple[str, Any]]], bytes]] = field(default_factory=dict)
    ratings: list[Row] = field(default_factory=list)  # all that were gathered
    labels: list[Row] = field(default_factory=list)  # the selected samples' ratings: labels.parquet


@dataclass
class Summary:
    """What the build prints. None of it goes into the release."""

    notes: list[str] = field(default_factory=list)  # plain text
    values: dict[str, Any] = field(default_factory=dict)  # keys of what `build --json` prints


@dataclass(kw_only=True)
class Record:
    provenance: ProvenanceEntries = field(default_factory=ProvenanceEntries)
    card: CardText = field(default_factory=CardText)
    contents: Contents = field(default_factory=Contents)
    summary: Summary = field(default_factory=Summary)

    def plus(self, later: "Record") -> "Record":
        return Record(**{part.name: _sum(vars(self)[part.name], vars(later)[part.name]) for part in _PARTS})


_PARTS = fields(Record)


def _sum(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _sum(first.get(key), value) for key, value in second.items()}
    if is_dataclass(first) and not isinstance(first, Embedding):
        given = {name: value for name, value in vars(second).items() if value}
        return type(first)(**_sum(vars(first), given))  # type: ignore[misc]
    if isinstance(first, list):
        return first + second
    return first | second if isinstance(first, set) else second
