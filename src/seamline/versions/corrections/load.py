"""The recipe's `corrections`: read the table with what was inherited, and bind each new row to its audio."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.errors import CheckFailed, InputError
from seamline.pipeline.record import Record
from seamline.pipeline.stage import Component
from seamline.release.verify.opening import Opened, open_small
from seamline.settings import RecipePath, Settings
from seamline.versions.corrections.edits import EDITS, STORED, Corrections, Edit, read_stored
from seamline.versions.corrections.table import Correction, pinned, read_corrections
from seamline.versions.identity import labelled, merged, with_label
from seamline.versions.inherit import read_beside, shorthand
from seamline.versions.previous import hashed_id
from seamline.versions.recognition import candidate_cuts, landmarks_from_release

Typed = dict[str, tuple[Edit, Correction]]  # by the edit's key


class CorrectionSettings(Settings):
    path: RecipePath
    """A table in which each row names a `uid` or a `speaker`. The columns `text`, `new_speaker`, `drop` and
    `keep` give the change to make."""
    inherit: bool = True
    """Whether earlier versions' corrections apply too."""


def speaker_column(names: Any, side: str) -> str:
    """A table of pairs may give one speaker for both parts."""
    return "speaker" if "speaker" in names and f"speaker{side}" not in names else f"speaker{side}"


def stored_in(release: Opened | None) -> Corrections:
    if not (release and release.inventory.has(STORED)):
        return Corrections()
    found = read_stored(release.inventory.read)
    if release.inventory.problems:
        raise CheckFailed(f"The release {release.inventory.title} is damaged:", release.inventory.problems)
    return found


class LoadCorrections(Component[CorrectionSettings | None]):
    key, section, always = "corrections", Annotated[CorrectionSettings, shorthand("path")], True
    purpose = "A table that corrects transcripts and speakers, drops samples, or exempts them from `filter`."
    verified = ()  # by the stage that applies them

    def load(self) -> tuple[Corrections | None, Record]:
        out, settings, previous = Record(), self.settings, self.context.previous
        if settings and settings.path.name == EDITS:
            return replace(read_stored(read_beside(settings.path)), frozen=True), out
        release = previous.release if previous else None
        inherited, rows = stored_in(release), read_corrections(settings.path) if settings else []
        if unused := sorted({name for row in rows for name in row.other}):
            out.summary.notes.append(f"The corrections' columns {', '.join(unused)} change nothing.")
        typed = self._typed([row for row in rows if not row.is_empty], inherited)
        inherits = not settings or settings.inherit
        edits = {
            edit.key: edit.model_copy(update={"listed": False, "parts": [], "copies": []})
            for edit in (inherited.edits if inherits else ())
            if edit.values()
        }
        edits |= {key: edit for key, (edit, _) in typed.items()}
        if not edits:
            return None, out
        audio, new = self._bound(typed, list(edits), inherited, release)
        places = {key: row.place for key, (_, row) in typed.items()}
        given = {name for row in rows for name in (row.new_speaker, row.new_speakerA, row.new_speakerB)}
        passing = frozenset(key for key, edit in edits.items() if edit.name in given and not edit.is_flag)
        return Corrections(list(edits.values()), audio, places, new, passing), out

    def _typed(self, rows: list[Correction], inherited: Corrections) -> Typed:
        """A row that the previous version's table had too is no new one. So a table may simply grow."""
        version = self.context.previous.version + 1 if self.context.previous else 1
        listed = {edit.key: edit for edit in inherited.edits if edit.listed}
        typed: Typed = {}
        for row in rows:
            for values, sides in self._split(row):
                by, name = ("uid", row.uid) if row.uid else ("speaker", row.speaker)
                key = hashed_id(by, name, values, sides, row.audio)
                edit = Edit(key=key, version=version, by=by, name=name, sides=sides, **values)
                if old := listed.get(key):
                    edit = edit.model_copy(update=old.values() | {"version": old.version})
                typed.setdefault(key, (edit, row))
        fresh = [own for own in typed.values() if own[0].version == version]
        _refuse_contradictions(fresh)
        _follow_renames([edit for edit, _ in fresh])
        return typed

    def _split(self, row: Correction) -> Iterator[tuple[dict[str, Any], list[str]]]:
        cells, sides = row.cells(), list(self.sample_type.parts)
        if row.text is not None and sides != [""]:
            raise InputError(f"{row.place}: a pair has two texts. Use the column textA or textB.")
        if sides == [""] and (sided := [name for name in cells if name.endswith(("A", "B"))]):
            raise InputError(f"{row.place}: a clip has no {sided[0]}. Use the column {sided[0][:-1]}.")
        if row.audio and len(pinned(row.audio)) != len(sides):
            raise InputError(f"{row.place}: its audio is that of another kind of dataset.")
        for own in [[side] for side in sides] if row.uid else [sides]:
            values = {name: cells.get(name + own[0], cells.get(name)) for name in ("text", "new_speaker")}
            if values := {name: value for name, value in values.items() if value is not None}:
                yield values, own
        if flags := {name: value for name, value in cells.items() if name in ("drop", "keep")}:
            yield flags, sides

    def _bound(
        self, typed: Typed, keys: list[str], inherited: Corrections, release: Opened | None
    ) -> tuple[pa.Table, frozenset[str]]:
        """A row means what it meant before, or what its pin says, or what its name was in the last release.

        The release that this build replaces counts too: a user may correct a version before publishing it.
        """
        draft, drafted = None, Corrections()
        with suppress(InputError, CheckFailed):  # then there is none
            drafted = stored_in(found := open_small(self.context.output))
            draft = found if found.provenance.sample_type == self.sample_type else None
        version = self.context.previous.version if self.context.previous else 0
        old = [key for key in keys if key not in typed or typed[key][0].version <= version]
        tables, unbound = [with_label(inherited.audio, *old)], set(keys) - set(old)

        def bind(found: pa.Table) -> None:
            tables.append(found)
            unbound.difference_update(found["label"].to_pylist())

        if draft and draft.provenance.previous == (release.digest if release else None):
            bind(with_label(drafted.audio, *unbound))
        new, sides = frozenset(unbound), list(self.sample_type.parts)
        for key, (edit, row) in typed.items():
            if key in unbound and row.audio:
                own = pinned(row.audio).take(list(map(sides.index, edit.sides)))
                bind(labelled(own, [key] * len(own)))
        for seen, columns in ((release, ("uid", "speaker")), (draft, ("uid",))):
            wanted = [typed[key][0] for key in unbound if typed[key][0].by in columns]
            if seen and wanted:
                bind(_named_in(seen, wanted))
        bind(with_label(inherited.audio, *unbound))
        audio = merged(tables)
        # The draft is about to be replaced, and may be the last place that has a file as the user heard it.
        by_uid = pa.array([key for key in new if typed[key][0].by == "uid"], pa.string())
        if not (release or self.context.dry_run):
            with suppress(CheckFailed):
                audio = landmarks_from_release(audio, draft, np.asarray(pc.is_in(audio["label"], by_uid)))
        return audio, new


def _named_in(release: Opened, edits: list[Edit]) -> pa.Table:
    table, parts = candidate_cuts(release)
    found = []
    for side, stretches in parts.items():
        for by, column in (("uid", "uid"), ("speaker", speaker_column(table.column_names, side))):
            rows = [(edit.name, edit.key) for edit in edits if edit.by == by and side in edit.sides]
            if rows and column in table.column_names:
                named = stretches.append_column("name", table[column].cast(pa.string()))
                both = named.join(
                    pa.table(list(zip(*rows, strict=True)), ["name", "key"]), "name", join_type="inner"
                )
                found.append(labelled(both, both["key"]))
    return merged(found)


def _refuse_contradictions(typed: list[tuple[Edit, Correction]]) -> None:
    said: dict[tuple[Any, ...], dict[Any, str]] = defaultdict(dict)
    for edit, row in typed:
        values = edit.values() | ({"drop": False} if edit.keep else {})
        for column, value in values.items():
            said[edit.by, edit.name, row.audio, column, *edit.sides].setdefault(value, row.place)
    if problems := [
        f"{' and '.join(places.values())}: {by} {name}, in {column}"
        for (by, name, _, column, *_), places in said.items()
        if len(places) > 1
    ]:
        raise InputError("These corrections contradict each other. Remove one row of each:", problems)


def _follow_renames(edits: list[Edit]) -> None:
    """With a to b and b to c, both become c. Names that go round in a circle are exchanged."""
    renames = {edit.name: edit.new_speaker for edit in edits if edit.by == "speaker" and edit.new_speaker}
    for edit in edits:
        name, passed = edit.new_speaker, set()
        while renames.get(name, name) != name and name not in passed:
            passed.add(name)
            name = renames[name]
        if name not in passed:
            edit.new_speaker = name
