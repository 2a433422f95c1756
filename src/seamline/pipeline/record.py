"""What a build knows beside its table of samples, and what the release will say of itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from seamline.engine.store import Ref
from seamline.fields import Row
from seamline.sample_types import Embedding, SampleType
from seamline.versions.exclusions import Exclusions
from seamline.versions.previous import Previous


@dataclass
class Record:
    """Each stage fills one of its own, and the runner adds them up.

    All but `offer`, `notes` and `summary` ends up in the release, so none of it may hold a time, a host, an
    absolute path, a secret or a line number, or depend on the order of a user's rows.
    """

    sample_type: SampleType
    seed: int = 0
    sample_rate: int = 0
    channel: int | None = None  # `audio.channel`, in the record that a source is given
    segmented: bool = False  # whether `segment` will cut what that source offers
    offer: Any = None  # a source's `Offer`, on its way to ingest
    previous: Previous | None = None
    exclusions: Exclusions | None = None
    embedding: Embedding | None = None
    ratings: list[Row] = field(default_factory=list)  # all that were gathered
    labels: list[Row] = field(default_factory=list)  # the selected samples' ratings: labels.parquet
    recipe: dict[str, Any] = field(default_factory=dict)  # each section, as resolved
    inputs: dict[str, bytes] = field(default_factory=dict)  # file name under inputs/ -> content
    sources: list[dict[str, Any]] = field(default_factory=list)  # name, kind, license, credit, pins
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # role -> model, revision, files
    facts: dict[str, Any] = field(default_factory=dict)  # further sections of provenance.json
    skipped: dict[str, str] = field(default_factory=dict)  # bad source file -> reason
    selected_on: set[str] = field(default_factory=set)  # fields that steered a choice of samples or takes
    method: list[str] = field(default_factory=list)  # Markdown paragraphs of the card
    caveats: list[str] = field(default_factory=list)  # Markdown bullets of the card
    sections: dict[str, list[str]] = field(default_factory=dict)  # more of the card: title -> paragraphs
    files: dict[str, Ref] = field(default_factory=dict)  # further files of the release, by their path in it
    # Those that are made from each shard's path and uids, which only the writer knows.
    shard_files: dict[str, Callable[[Iterable[tuple[str, Any]]], bytes]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # plain text for the closing summary only
    summary: dict[str, Any] = field(default_factory=dict)  # keys of what `build --json` prints

    def plus(self, later: "Record") -> "Record":
        given = {each.name: value for each in fields(Record) if (value := getattr(later, each.name))}
        return replace(self, **{name: _sum(getattr(self, name), value) for name, value in given.items()})


def _sum(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _sum(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list):
        return first + second
    return first | second if isinstance(first, set) else second
