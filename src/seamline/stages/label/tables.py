"""Labels from users' tables, joined on uid: one row per sample and rater, one column per dimension."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.errors import InputError, refuse_newer
from seamline.fields import Row
from seamline.io.canonical import to_json, to_json_lines
from seamline.io.markup import from_csv_cell
from seamline.io.tables import columns
from seamline.io.tables.reader import Table, find_header, read_table
from seamline.pipeline.samples import Samples, rows_in
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.release.parsing.documents import json_lines
from seamline.release.ratings import DISCONTINUITIES, By, rating
from seamline.settings import OneOrSeveral, RecipePath, Settings
from seamline.versions.previous import hashed_id
from seamline.versions.renames import NEW
from seamline.versions.withdrawal import filtered_out

FORMAT_VERSION = 1
_HASHES = tuple(f"{column}_pcm_sha256" for column in ("partA", "partB", "concat", "audio"))
ABOUT = ("uid", "rater", "rubric", "format_version", *_HASHES)
GUARDED_NA = "'NA"  # how `rate` writes the answer NA
_EDITS = {"text", "texta", "textb", "new_speaker"}
_STORED = re.compile(r"labels-\d+\.jsonl")
_GAPS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".", "?")


class LabelSettings(Settings):
    path: RecipePath
    """A table with a row for each sample and rater. It has the column `uid`, optionally `rater`, and a column
    for each label, such as `score`."""
    by: By = "unknown"
    """Who gave the ratings."""

    def read(self) -> Table:
        """The table with its answers in one spelling, checked as far as that needs no samples."""
        text = ("uid", "rater", "rubric", "same_speaker", "discontinuity", "why", "judge_raw", *_HASHES)
        table = read_table(self.path, required=["uid"], text=text, numbers=["score", "format_version"])
        if all(field.name in ABOUT for field in table.fields):
            raise InputError(f"{self.path} holds no labels. Add a column such as score.")
        columns_of = {field.name.lower() for field in table.fields}
        # `rate` writes a format version, and a release's own copy of a table must still build.
        if (
            (edits := columns_of & _EDITS)
            and "format_version" not in columns_of
            and not _STORED.fullmatch(self.path.name)
        ):
            raise InputError(
                f"{self.path} has a column {min(edits)}, and labels change no text or speaker. To correct "
                "them, name the table under `corrections`. To keep it as a label, rename the column."
            )
        if {"dimension", "value"} <= columns_of:
            raise InputError(
                f"{self.path} has a row for each dimension. Give each dimension a column instead."
            )
        for field in table.fields:
            if field.type == "string" and field.name not in text and not columns.is_identifier(field.name):
                _read_gaps(table, field.name)
        problems, seen = [], defaultdict(list)
        for index, row in enumerate(table.rows):
            refuse_newer(table.place(index), row.get("format_version"), FORMAT_VERSION)
            problems += [f"{table.place(index)}: {fault}" for fault in _tidy(row)]
            seen[row["uid"], row.get("rater"), row.get("rubric")].append(table.place(index))
        problems += [
            f"{' and '.join(places)} rate {uid} twice; name each rater in a `rater` column"
            for (uid, _, _), places in seen.items()
            if uid and len(places) > 1
        ]
        if problems:
            raise InputError(f"{self.path} has labels that cannot be used:", problems)
        return table

    def dimensions(self) -> list[str]:
        return [name.strip() for name in find_header(self.path, ["uid"]) if name.strip().lower() not in ABOUT]

    def prepare(self) -> None:
        self.read()


def _is_gap(table: Table, row: Row, name: str) -> bool:
    """`rate` leaves a gap empty, so in its rows `none` is an answer. R may have saved its CSV with NA."""
    cell = row[name]
    if row.get("format_version") and name != "score":
        return cell is None or (cell == "NA" and table.path.suffix.lower() == ".csv")
    return cell is None or cell.lower() in _GAPS


def _read_gaps(table: Table, name: str) -> None:
    """R, pandas and spreadsheets write a word for "no rating", which must not turn the ratings into text."""
    cells = [row[name] for row in table.rows]
    given = [None if _is_gap(table, row, name) else row[name] for row in table.rows]
    kind, values = columns.from_text(given, bool(columns.comma_decimals(given)))
    if kind != "string" and given != cells:
        table.notes.append(f"In {name} of {table.path.name}, cells such as NA count as no rating.")
        for row, value in zip(table.rows, values, strict=True):
            row[name] = value
    elif kind == "string" and name != "score":
        words = [cell for cell in given if cell and columns.from_text([cell], False)[0] == "string"]
        if words and 2 * len(words) < sum(map(bool, given)):
            table.notes.append(
                f"{name} of {table.path.name} holds {words[0]!r:.40} among numbers, so its ratings are "
                "categories, and are not averaged."
            )


def unguarded(cell: str) -> str:
    """A cell of the ratings file, without the quote that keeps it from being read as a formula or a gap."""
    return "NA" if cell == GUARDED_NA else from_csv_cell(cell)


def _score(value: Any) -> float | None:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number <= 5 else None


def _tidy(row: Row) -> Iterator[str]:
    """Bring a row's standard answers to one spelling, and yield what is wrong with it."""
    if row["uid"] is None:
        yield "it has no uid"
    if row.get("format_version"):  # `rate` wrote it, and guarded its text against spreadsheets
        row.update({name: unguarded(cell) for name, cell in row.items() if isinstance(cell, str)})
    readers: dict[str, tuple[Callable[[str], Any], str]] = {
        "score": (_score, "a number from 0 to 5"),
        "same_speaker": (lambda cell: columns.YES_NO.get(cell.lower()), "yes or no"),
        "discontinuity": ({level: level for level in DISCONTINUITIES}.get, ", ".join(DISCONTINUITIES)),
    }
    for name, (read, wanted) in readers.items():
        if (cell := row.get(name)) is not None:
            row[name] = read(str(cell).lower())
            if row[name] is None:
                yield f"{name} is {cell!r:.40}; it must be {wanted}, or empty"


def _rated_audio(samples: Samples, table: Table) -> dict[str, Row]:
    """For each rated uid, the audio hashes that the table has a column for."""
    uids = pa.array([row["uid"] for row in table.rows], pa.string())
    rated = samples.take(np.flatnonzero(pc.is_in(samples.arrow("uid"), uids)))
    members = [member for member in samples.sample_type.members if f"{member}_pcm_sha256" in table.rows[0]]
    rows = rows_in(rated.arrow("uid"), *(rated.detail(member, "pcm_sha256") for member in members))
    return {uid: dict(zip(members, hashes, strict=True)) for uid, *hashes in rows}


def _mismatch(row: Row, audio: Row | None) -> str | None:
    if audio is None:
        return f"no sample has the uid {row['uid']}"
    for column, stored in audio.items():
        if stored and (rated := row[f"{column}_pcm_sha256"]) and rated.lower() != stored:
            return f"it rates other audio than {row['uid']} now has ({column}_pcm_sha256 differs)"
    return None


def _once_per_rater(rows: dict[int, Row], table: Table) -> dict[int, Row]:
    """A sheet that was imported under two rubrics left two rows, and one holds all that the other says."""
    groups, repeated, differing = defaultdict(list), set(), set()
    for index, row in rows.items():
        if row.get("rater"):
            answers = {(name, cell) for name, cell in row.items() if name not in ABOUT and cell is not None}
            groups[row["uid"], row["rater"]].append((-len(answers), row.get("rubric") or "", index, answers))
    for (_, rater), group in groups.items():
        for (*_, fuller), (*_, index, other) in combinations(sorted(group), 2):
            if other <= fuller:
                repeated.add(index)
            elif (dict(other).keys() & dict(fuller).keys()) - {"why"}:
                differing.add(rater)
    if repeated:
        table.notes.append(
            f"{len(repeated)} rows of {table.path.name} repeat a rater's answers under another rubric, "
            "and count once."
        )
    if differing:
        table.notes.append(
            f"In {table.path.name}, {', '.join(sorted(differing))} answered one question under two rubrics, "
            "and both answers count. Delete the rows of one rubric if they should not."
        )
    return {index: row for index, row in rows.items() if index not in repeated}


def _rated_as_other_audio(samples: Samples) -> set[bytes]:
    """The previous release's ratings of uids that name other audio now."""
    if not ((previous := samples.context.previous) and previous.release):
        return set()
    new = samples.arrow("uid").filter(samples.arrow(NEW).cast(pa.bool_())).to_pylist()
    if not (other := {*previous.renamed, *filter(previous.sample, new)}):
        return set()
    inventory = previous.release.inventory
    tables = (name for name in inventory.listed if _STORED.fullmatch(name.removeprefix("inputs/")))
    rows = (row for name in tables for row in inventory.read(name, lambda path: list(json_lines(path))) or ())
    return {to_json(row) for row in rows if row.get("uid") in other}


class ImportLabels(Stage[Sequence[LabelSettings]]):
    key, section, default, on = "labels", Annotated[tuple[LabelSettings, ...], OneOrSeveral], (), "found"
    purpose = "Tables of ratings to import as labels."
    verified = ()  # plain `verify` holds labels.parquet to its tables

    def forecast(self, forecast: Forecast) -> None:
        for table in self.settings:
            table.read()

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, problems = self.output(resolved=[]), []
        withdrawn = samples.context.exclusions.uids() if samples.context.exclusions else set()
        previous = samples.context.previous
        if previous and filtered_out(samples.context.exclusions):  # which leaves no uid to tell them by
            withdrawn |= previous.samples.keys() - set(map(hashed_id, samples["uid"]))
            withdrawn -= set(map(hashed_id, previous.renamed.values()))
        stale = _rated_as_other_audio(samples)
        heirs = {was: uid for uid, was in previous.renamed.items()} if previous else {}
        for settings in self.settings:
            table, name = settings.read(), f"labels-{len(out.contents.inputs) + 1}.jsonl"
            audio = _rated_audio(samples, table)
            # Other audio may have taken a withdrawn uid. Only a hash shows that a row rates that audio.
            rows = {
                at: row
                for at, row in enumerate(table.rows)
                if hashed_id(row["uid"]) not in withdrawn
                or (any(map(row.get, _HASHES)) and not _mismatch(row, audio.get(row["uid"])))
            }
            if left := len(table.rows) - len(rows):
                out.summary.notes.append(
                    f"{left} rows of {settings.path.name} rate excluded samples, and were left out."
                )
            rows = _once_per_rater(rows, table)
            out.summary.notes += table.notes
            if not rows:
                continue
            out.contents.inputs[name] = to_json_lines(rows.values())
            out.provenance.recipe["labels"].append({"path": f"inputs/{name}", "by": settings.by})
            if "score" not in table.rows[0]:
                out.summary.notes.append(
                    f"{settings.path.name} has no column called score, so it does not fill `score`."
                )
            for index, row in rows.items():
                if fault := _mismatch(row, audio.get(row["uid"])):
                    heir = f"; its audio has the uid {heirs[row['uid']]} now" if row["uid"] in heirs else ""
                    problems.append(f"{table.place(index)}: {fault}{heir}")
                elif to_json(row) in stale and not any(map(row.get, _HASHES)):
                    problems.append(
                        f"{table.place(index)}: {row['uid']} was other audio when it got this rating. If "
                        f"the row is right, add the column {self.sample_type.whole}_pcm_sha256"
                    )
                about: Row = {
                    "origin": f"inputs/{name}",
                    "rater": row.get("rater"),
                    "rubric": row.get("rubric"),
                }
                out.contents.ratings += [
                    rating(row["uid"], dimension, answer, source=settings.by, **about)
                    for dimension, answer in row.items()
                    if dimension not in ABOUT and answer is not None
                ]
        if problems:
            raise InputError(
                "These labels do not belong to this build's audio. Correct or remove them:", problems
            )
        return out
