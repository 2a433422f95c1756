"""What is withdrawn: rules, as hashes of the labels that name it, and the audio that they have reached."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pydantic

from seamline.pipeline.samples import rows_in
from seamline.versions.identity import (
    ALL_CHANNELS,
    KNOWN,
    SLACK_S,
    WHOLE_S,
    Parts,
    any_same_audio,
    labelled,
    merged,
    without_pcm,
)
from seamline.versions.previous import hashed_id

if TYPE_CHECKING:
    from seamline.release.verify.opening import Opened

# Labels that may pass to other audio. Once a rule on one has found its audio, it follows that alone.
REUSABLE = ("uid", "file")


def column_name(typed: str) -> str:
    name = typed.strip().lower().removeprefix("source_")
    return "file" if name in ("file_name", "file name") else name


def rule_hash(column: str, value: Any) -> str:
    """Spelling is folded, since missing a withdrawn speaker is the worse mistake."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return hashed_id(column, text.replace("\\", "/").removeprefix("./") if column == "file" else text)


class Rule(pydantic.BaseModel):
    """One row of a user's table. Its key is the `rule_hash` of that row."""

    column: str
    values: set[str] = set()  # the hashes of the labels that it matches now
    listed: int = 0  # how often this version's table names it, where its label is reusable
    samples: set[str] = set()  # the hashed uids that it has removed
    # Made before the recipe listed its sources: those in which its speaker now has a longer name.
    sources: set[str] = set()
    seconds: int = 0  # the most that one version had of its speaker's clips
    # Format 1 knew audio by hashed file names and frames. The next version turns these into audio.
    files: set[str] = set()
    stretches: set[tuple[str, int, int]] = set()
    recordings: int = 0  # how many it had reached in format 1. Until as many are found, some may be renamed

    def file_names(self) -> set[str]:
        """The hashed names by which format 1 knew its audio."""
        return self.files | {name for name, _, _ in self.stretches}

    @pydantic.field_serializer("values", "samples", "sources", "files", "stretches")
    def _in_order(self, hashes: set[Any]) -> list[Any]:
        return sorted(hashes)


class ExclusionsFile(pydantic.BaseModel):
    """inputs/excluded.json."""

    format_version: Literal[1, 2] = 2
    rules: dict[str, Rule] = {}
    lifted: list[str] = []  # inherited rules that this version gave up
    # By a filter's column: the count and the seconds of the samples whose rows it took out of inputs/.
    filtered: dict[str, tuple[pydantic.NonNegativeInt, pydantic.NonNegativeFloat]] = {}


@dataclass(frozen=True)
class Hits:
    """The parts on one side that rules name."""

    side: str
    positions: list[int]
    keys: list[str]  # the rule of each


def _with_places(stretches: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Each stretch is kept a second time as a mere place in its recording: see `recognition._filled`."""
    return stretches, labelled(without_pcm(stretches), stretches["label"])


@dataclass(frozen=True)
class Exclusions:
    rules: dict[str, Rule] = field(default_factory=dict)
    lifted: frozenset[str] = frozenset()
    filtered: Mapping[str, tuple[int, float]] = field(default_factory=dict)
    audio: pa.Table = field(default_factory=KNOWN.empty_table)  # labelled with the rule's key

    # The rest is known to one build only, and is not stored.
    typed: Mapping[str, str] = field(default_factory=dict)  # where the user's table names each rule
    new: frozenset[str] = frozenset()  # the rules that this version adds
    matched: frozenset[str] = frozenset()  # those whose label it has met
    frozen: bool = False  # they come from a release's own inputs/
    last_meant: pa.Table = field(default_factory=KNOWN.empty_table)  # each uid's audio in the output folder
    omitted_rows: frozenset[int] = frozenset()  # of the source's table
    redacted_rows: frozenset[int] = frozenset()  # those that stay, without their words
    filtered_clips: Mapping[str, tuple[int, float]] = field(default_factory=dict)  # of rows that stay
    left_out: int = 0  # samples of the source
    releases: Sequence["Opened"] = ()  # the previous one and `exclude.earlier`: they may hold that audio
    allow_unchecked: bool = False
    in_source: Mapping[str, float] = field(default_factory=dict)  # the seconds of each rule's audio there
    voiceless: frozenset[str] = frozenset()  # those on speakers of whom `diarize` has too little audio

    def copy(self) -> "Exclusions":
        return replace(self, rules={key: rule.model_copy(deep=True) for key, rule in self.rules.items()})

    def holding(self, stretches: pa.Table) -> "Exclusions":
        """With more audio, labelled with its rules' keys."""
        keys = frozenset(stretches["label"].to_pylist())
        return replace(self, audio=merged([self.audio, *_with_places(stretches)]), new=self.new | keys)

    def uids(self) -> set[str]:
        return {uid for rule in self.rules.values() for uid in rule.samples}

    def named(self, table: Any, sides: Any) -> Iterator[Hits]:
        """By their labels. A column with no side, such as `uid`, names both parts of a pair."""
        rules, columns = defaultdict(list), set()
        for key, rule in self.rules.items():
            for value in rule.values:
                rules[value].append(key)
                columns.add(rule.column)
        suffixes = {side.lower(): [side] for side in sides} | {"": list(sides)}
        for name in table.column_names:
            for column in sorted(columns):
                folded = column_name(name)
                if not folded.startswith(column) or (suffix := folded[len(column) :]) not in suffixes:
                    continue
                encoded = table[name].combine_chunks().dictionary_encode()
                found = [self._matching(rules, column, value) for (value,) in rows_in(encoded.dictionary)]
                numbers = np.asarray(encoded.indices.fill_null(len(found)))
                positions = np.flatnonzero(np.array([*map(bool, found), False])[numbers]).tolist()
                hits = [(position, key) for position in positions for key in found[numbers[position]]]
                for side in suffixes[suffix] if hits else ():
                    yield Hits(side, *map(list, zip(*hits, strict=True)))

    def _matching(self, rules: Mapping[str, list[str]], column: str, value: Any) -> list[str]:
        source, _, bare = str(value).partition("/")
        earlier = rules.get(rule_hash(column, bare), []) if bare and column == "speaker" else []
        return rules.get(rule_hash(column, value), []) + [
            k for k in earlier if source in self.rules[k].sources
        ]

    def reached(self, table: Any, parts: Parts) -> np.ndarray:
        """Which rows of a release's table are excluded, by a label or by the hashes of their audio."""
        found = any_same_audio(self.audio, parts) >= 0
        for hits in self.named(table, parts):
            found[hits.positions] = True
        for hits in self.named_in_format_1(table, parts):
            found[hits.positions] = True
        return found

    def named_in_format_1(self, table: Any, parts: Parts) -> Iterator[Hits]:
        """The parts that lie in a file, or overlap frames of one, that format 1 knew by its name."""
        known = defaultdict(list)
        for key, rule in self.rules.items():
            for name, start, end in (*rule.stretches, *((name, 0, np.inf) for name in rule.files)):
                known[name].append((start, end, key))
        for side in parts if known else ():
            rows = rows_in(*(table[name + side] for name in ("file", "start", "end", "file_rate")))
            hits = [
                (position, key)
                for position, (name, first, last, rate) in enumerate(rows)
                for start, end, key in known.get(hashed_id("file", name), ())
                if end == np.inf or (rate and min(end, last) - max(start, first) > SLACK_S * rate)
            ]
            if hits:
                yield Hits(side, *map(list, zip(*hits, strict=True)))

    def bound(self, table: Any, parts: Parts, last: bool = False) -> "Exclusions":
        """With the audio that the rules' labels name in this table.

        In the `last` table that is searched, a rule that has audio already gives up its label even unmatched.
        """
        found, tables, matched = self.copy(), [self.audio], set()
        for hits in self.named(table, parts):
            stretches = self._as_meant(labelled(parts[hits.side].take(hits.positions), hits.keys))
            files = stretches.filter(
                [self.rules[key].column == "file" for key in stretches["label"].to_pylist()]
            )
            whole = {"channel": ALL_CHANNELS, "start_s": 0, "end_s": WHOLE_S, "pcm": 0}
            tables += [
                *_with_places(stretches),
                pa.Table.from_pylist([row | whole for row in files.to_pylist()], KNOWN),
            ]
            matched |= set(hits.keys)
            spoken = defaultdict[str, float](float)
            for key, start_s, end_s in rows_in(*stretches.select(["label", "start_s", "end_s"]).columns):
                spoken[key] += end_s - start_s
            for key in (key for key in spoken if self.rules[key].column == "speaker" and not hits.side):
                found.rules[key].seconds = max(found.rules[key].seconds, round(spoken[key]))
        audio = merged(tables)
        for key in audio["label"].unique().to_pylist():
            if found.rules[key].column in REUSABLE and (key in matched or last):
                found.rules[key].values = set()
        return replace(found, audio=audio, matched=self.matched | matched)

    def _as_meant(self, stretches: pa.Table) -> pa.Table:
        """A uid means the stretch that it had when the user last saw it, however the recording is cut now."""
        if not len(self.last_meant):
            return stretches
        meant = {(row["label"], row["recording"]): row for row in self.last_meant.to_pylist()}
        rows = stretches.to_pylist()
        for position, row in enumerate(rows):
            earlier = meant.get((row["label"], row["recording"]), row)
            if max(abs(earlier[time] - row[time]) for time in ("start_s", "end_s")) > SLACK_S:
                rows[position] = earlier
        return pa.Table.from_pylist(rows, KNOWN)
