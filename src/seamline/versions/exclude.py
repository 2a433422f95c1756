"""The recipe's `exclude`: read it with what was inherited, and record in the release what it reached."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import CheckFailed, InputError
from seamline.fields import SOURCE
from seamline.io.markup import code, plural
from seamline.io.tables import workbook
from seamline.io.tables.reader import NoRows, find_header, read_table
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Component, Output, Stage
from seamline.release import names
from seamline.release.verify.opening import Opened, open_small
from seamline.services.hub.remote import is_address
from seamline.settings import Need, OneOrSeveral, RecipePath, Settings, suggestion
from seamline.versions import storage
from seamline.versions.exclusions import REUSABLE, Exclusions, Rule, column_name, rule_hash
from seamline.versions.identity import any_same_audio, labelled, merged, parts_in, with_label
from seamline.versions.inherit import Location, hub_needs, read_beside, shorthand
from seamline.versions.previous import Previous, choice_key, hashed_id
from seamline.versions.recognition import candidates_of
from seamline.versions.unchecked import refuse_unchecked, with_earlier
from seamline.versions.withdrawal import filtered_out

_STORED = f"{names.INPUTS}/{storage.EXCLUDED}"
_NAMING = ("uid", "file", "speaker")


class ExcludeSettings(Settings):
    path: RecipePath | None = None
    """A table in which each row names a `uid`, `file` or `speaker` to withdraw, in the column of that
    name."""
    lift: RecipePath | None = None
    """A table of earlier withdrawals to undo, with the same columns as the table in `exclude.path`."""
    earlier: Annotated[tuple[Location, ...], OneOrSeveral] = ()
    """Older releases that contain withdrawn audio whose files you have since removed from the source. The
    build reads that audio from them, to recognise it in new recordings."""
    allow_unchecked: bool = False
    """Accept new recordings even though the build cannot check them for withdrawn audio or speakers, because
    it has no copy of the withdrawn audio."""

    @pydantic.model_validator(mode="after")
    def _names_a_table(self) -> Self:
        if not (self.path or self.lift or self.earlier or self.allow_unchecked):
            raise ValueError("should name a table, or one to `lift`")
        return self

    def needs(self) -> list[Need]:
        return hub_needs(*self.earlier)


def _rules(path: Path, notes: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each row's hash, column and place. A row goes by its uid, file or speaker, else by its first cell."""
    if path.suffix.lower() in workbook.SUFFIXES and len(sheets := workbook.sheets(path)) > 1:
        raise InputError(
            f"{path} has several sheets, and no withdrawal may go unread. Put them on one:", sheets
        )
    required = [name for name in find_header(path, (*_NAMING, "file_name")) if column_name(name) in _NAMING]
    try:
        header = [field.name for field in read_table(path, required=required).fields]
    except NoRows:
        if not required:
            raise InputError(
                f"{path} has one line, which names no column. Put uid, file or speaker above it."
            ) from None
        notes.append(f"{path.name} has no rows.")
        return
    table, used = read_table(path, required=required, text=header), set()
    notes += table.notes
    for index, row in enumerate(table.rows):
        cells = {column_name(name): cell for name, cell in row.items() if cell is not None}
        named = [name for name in _NAMING if name in cells]
        if len(named) > 1 and "speaker" in named:
            raise InputError(
                f"{table.place(index)} has both a speaker and a {named[0]}. For all of that speaker, empty "
                f"the {named[0]}. For that {named[0]} alone, empty the speaker."
            )
        for column in (named or list(cells))[:1]:
            used.add(column)
            yield rule_hash(column, cells[column]), column, f"{table.place(index)}: {column} {cells[column]}"
    if used and (others := [name for name in header if column_name(name) not in used]):
        notes.append(f"{path.name} is matched on {', '.join(sorted(used))}, not on {', '.join(others)}.")


def _in_release(exclusions: Exclusions, release: Opened) -> Exclusions:
    """New rules name the audio that had their labels in this release. It may have left the source."""
    candidates, parts = candidates_of(release)
    found = exclusions.bound(candidates, parts)
    if (
        "duplicate_of" in set(candidates.column_names) - set(release.provenance.passed_through)
        and "" in parts
    ):
        found = _with_duplicates(found, candidates, parts[""], exclusions)
    hits = any_same_audio(found.audio, parts)
    keys = found.audio["label"].take(hits[hits >= 0]).to_pylist()
    for key, uid in zip(keys, candidates["uid"].filter(hits >= 0).to_pylist(), strict=True):
        found.rules[key].samples.add(hashed_id(uid))
    return found


def _with_duplicates(
    found: Exclusions, candidates: Any, stretches: pa.Table, unbound: Exclusions
) -> Exclusions:
    """`dedupe` found these to be the same audio as the clips that the rules name."""
    uids, originals = candidates["uid"].to_pylist(), candidates["duplicate_of"].to_pylist()
    family = [original or uid for uid, original in zip(uids, originals, strict=True)]
    keys = {
        family[at]: key
        for hits in unbound.named(candidates, [""])
        for at, key in zip(hits.positions, hits.keys, strict=True)
    }
    copies = np.array([at for at, original in enumerate(family) if original in keys], np.int64)
    return replace(
        found,
        audio=merged([found.audio, labelled(stretches.take(copies), [keys[family[at]] for at in copies])]),
    )


class Exclude(Component[ExcludeSettings | None]):
    key, section, always = "exclude", Annotated[ExcludeSettings, shorthand("path")], True
    purpose = "The samples, files or speakers to withdraw from this and all later versions."
    verified = ()  # with `RecordExclusions`

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        columns = {"speaker", "speakerA", "speakerB"}.intersection(release.manifest.column_names)
        named = (release.manifest[column].unique().drop_null() for column in columns)
        speakers = {name for own in named for name in own.to_pylist()}
        return state.choosing({choice_key("seen", rule_hash("speaker", name)): "yes" for name in speakers})

    def load(self) -> tuple[Exclusions, Record]:
        out, found = Record(), Exclusions()
        path, lift = (self.settings.path, self.settings.lift) if self.settings else (None, None)
        release = self.context.previous.release if self.context.previous else None
        if path and path.name == storage.EXCLUDED:
            found, path = replace(storage.read_exclusions(read_beside(path)) or found, frozen=True), None
        elif release:
            inherited = storage.exclusions_of(release)
            if release.inventory.problems:
                raise CheckFailed("The previous release is damaged:", release.inventory.problems)
            found = replace(inherited, lifted=inherited.lifted if lift else frozenset(), filtered={})
        if lift:
            found = _lifted(found, {key: place for key, _, place in _rules(lift, out.summary.notes)})
        if not found.frozen:
            found = _typed(found, list(_rules(path, out.summary.notes)) if path else [])
        if found.new and release:
            found = _in_release(found, release)
        elif any(found.rules[key].column == "uid" for key in found.new):
            found = self._with_last_build(found)
        allowed = bool(self.settings and self.settings.allow_unchecked)
        found = replace(found, releases=[release] if release else [], allow_unchecked=allowed)
        for where in self.settings.earlier if self.settings else ():
            if not (self.context.dry_run and is_address(where)):
                found = with_earlier(found, open_small(where), self.context)
        return found, out

    def _with_last_build(self, found: Exclusions) -> Exclusions:
        """With no previous version, the user took the uids from the release that this build replaces."""
        with suppress(InputError, CheckFailed):  # then there is none
            last = open_small(self.context.output)
            uids = Exclusions({key: rule for key, rule in found.rules.items() if rule.column == "uid"})
            excluded, seen = storage.exclusions_of(last).audio, uids.bound(*candidates_of(last)).audio
            return replace(found, last_meant=pa.concat_tables([seen, with_label(excluded, *uids.rules)]))
        return found


def _lifted(found: Exclusions, places: dict[str, str]) -> Exclusions:
    if unknown := [
        place for key, place in places.items() if key not in found.rules and key not in found.lifted
    ]:
        raise InputError("exclude.lift: no earlier version excluded these, in this way:", unknown)
    rules = {key: rule for key, rule in found.rules.items() if key not in places}
    return replace(found, rules=rules, audio=with_label(found.audio, *rules), lifted=frozenset(places))


def _typed(found: Exclusions, rows: list[tuple[str, str, str]]) -> Exclusions:
    """A row is new unless the previous version's table had it as often. So a table may simply grow."""
    counts, new = Counter(key for key, _, _ in rows), set()
    for key, column, place in rows:
        if key in found.lifted:
            raise InputError(f"{place} is both excluded and lifted. Take it out of one of the tables.")
        if key not in found.rules or (column in REUSABLE and counts[key] > found.rules[key].listed):
            new.add(key)
    inherited = frozenset(found.rules)
    for key, column, _ in rows:
        found.rules.setdefault(key, Rule(column=column)).values |= {key} & new
    for key, rule in found.rules.items():
        rule.listed = counts[key] if rule.column in REUSABLE else 0
    return replace(found, typed={key: place for key, _, place in rows}, new=frozenset(new), matched=inherited)


def _check(evidence: Evidence) -> Iterator[str]:
    exclusions = evidence.context.exclusions or Exclusions()
    if evidence.provenance.get("excluded", 0) != len(exclusions.uids()):
        yield f"{names.PROVENANCE}: `excluded` is not the count of {_STORED}"
    for name, table in ((names.CANDIDATES, evidence.candidates), (names.MANIFEST, evidence.manifest)):
        if exclusions.rules:
            reached = exclusions.reached(table, parts_in(table, evidence.sample_type, evidence.provenance))
            for uid in compress(table["uid"].to_pylist(), reached):
                yield f"{name}: {uid}: it is excluded by {_STORED}"


class RecordExclusions(Stage[None]):
    on = "found"
    verified = CustomCheck(_check, "No sample is one that inputs/ excludes.")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, found = self.output(), self.context.exclusions or Exclusions()
        self._refuse_idle(found, samples)
        out.summary.notes += refuse_unchecked(found, samples)
        if filtered := {column: count for column, (count, _) in filtered_out(found).items()}:
            out.provenance.facts["filtered_out"] = out.summary.values["filtered_out"] = filtered
            out.provenance.selected_on = {
                name for name in samples.fields if {name, name[:-1]} & filtered.keys()
            }
            said = "; ".join(
                f"{plural(count, 'sample')} by {{{n}}}" for n, count in enumerate(filtered.values())
            )
            said = f"The filter left out {said}. The release holds nothing of them but this count."
            out.summary.notes.append(said.format(*filtered))
            out.card.method.append(f"**Left out.** {said.format(*map(code, filtered))}")
        if not (found.rules or found.lifted or found.filtered):
            return out
        out.provenance.recipe["exclude"], out.contents.inputs = _STORED, storage.exclusion_files(found)
        count = out.provenance.facts["excluded"] = out.summary.values["excluded"] = len(found.uids())
        if found.rules:
            gone = f"{plural(count, 'sample')} {'is' if count == 1 else 'are'} excluded"
            out.card.method.append(f"**Exclusions.** {gone}. `{names.INPUTS}/` has only hashes of them.")
            out.summary.notes.append(
                f"{gone}, by this version or an earlier one. That removed {found.left_out} from "
                "the source as it is now."
            )
            out.summary.notes += self._reused(found, samples)
            if unheard := len(found.rules.keys() - set(found.audio["label"].to_pylist())):
                out.summary.notes.append(
                    f"{plural(unheard, 'exclusion', 'hold')} by name alone, because the source no longer has "
                    "that audio under that name. If you renamed it, withdraw it again by its new name."
                )
        return out

    def _reused(self, found: Exclusions, samples: Samples) -> Iterator[str]:
        typed = {key: Rule(column=found.rules[key].column, values={key}) for key in found.typed}
        hits = Exclusions(typed).named(samples.table.select(list(samples.fields)), self.sample_type.parts)
        for key in sorted({key for hit in hits for key in hit.keys}):
            yield (
                f"{found.typed[key]} is withdrawn. Other audio has that name now, and stays. "
                "To withdraw that too, list the name a second time in the next version."
            )

    def _refuse_idle(self, found: Exclusions, samples: Samples) -> None:
        """A misspelt name must not pass for a withdrawal."""
        columns, problems = sorted({column_name(name) for name in samples.fields}), []
        previous = self.context.previous
        for key in (key for key in found.typed if key not in found.matched):
            column = found.rules[key].column
            if previous and previous.choice("seen", key):  # a speaker who has left the source
                continue
            absent = not {column, f"{column}a"} & set(columns)
            advice = f" (its header names no such column; {suggestion(column, columns)})" if absent else ""
            if column in ("speaker", "file") and samples.fields.get(SOURCE.name) == SOURCE:
                advice = " (with several sources, it starts with its source's name and a slash)"
            problems.append(found.typed[key] + advice)
        if problems:
            raise InputError(
                "These exclusions reach no sample, in the source or in the previous release. "
                "Correct them, or remove the rows. To withdraw a file that has left the source, put it back:",
                problems,
            )
