"""For `verify --deep`: the samples against what the release keeps of their source."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from seamline.audio.decode import MAX_PART_S
from seamline.fields import SOURCE, Row
from seamline.io.tables.columns import from_values
from seamline.pipeline.checks import CannotCheck, DeepEvidence, Evidence
from seamline.pipeline.findings import disagreements
from seamline.release import names
from seamline.release.licensing import license_columns, sample_license
from seamline.sources.channels import changes_on_channel
from seamline.sources.combine import SPEAKERS
from seamline.stages.correct.apply import outcome_of, replaced

_TABLES = {"pairs": "path", "recordings": "metadata"}  # the key that names it
_TRUTHS = ("true_continuous", "true_same_speaker")
_OF_CUT_TAKES = {
    "continuous": (True, True),
    "same_speaker": (False, True),
    "other_speaker": (False, False),
    "other_recording": (False, None),
}


def _said(row: Row, expected: Row, where: str) -> Iterator[str]:
    if phrases := disagreements(row, expected, where):
        yield f"{names.MANIFEST}: {row['uid']}: {'; '.join(phrases)}"


def _rows_of(release: Evidence, source: Row, *columns: str) -> Iterable[Row]:
    if not release.lists_sources:
        return release.rows(*columns)
    return (row for row in release.rows(*columns, SOURCE.name) if row[SOURCE.name] == source["name"])


def licenses(release: Evidence) -> Iterator[str]:
    columns = license_columns(release.provenance["passed_through"])
    for source, entry in zip(release.sources, release.provenance["sources"], strict=True):
        expected = {"license": source["license"]}
        expected |= {"name": source["name"], "prefix": f"{source['name']}/"} if release.lists_sources else {}
        for phrase in disagreements(entry, expected, f"in {names.RECIPE}"):
            yield f"{names.PROVENANCE}: a source's {phrase}"
        own = columns if entry.get("own_licenses") else []
        for row in _rows_of(release, source, "license", *own):
            license = sample_license(source["license"], (row[column] for column in own))
            yield from _said(row, {"license": license}, f"for the source in {names.RECIPE}")
    if release.lists_sources:
        listed, files = {source["name"] for source in release.sources}, release.sample_type.parts
        for row in release.rows(SOURCE.name, *(f"file{side}" for side in files)):
            if {row[f"file{side}"].partition("/")[0] for side in files} != {row[SOURCE.name]} & listed:
                yield f"{names.MANIFEST}: {row['uid']}: its file is not of the source that it names"


def truths(release: Evidence) -> Iterator[str]:
    """Each arm fixes the truth. Of recordings, the cuts and the speakers show which arm a pair is of."""
    ours = set(release.manifest.column_names) - set(release.provenance["passed_through"])
    for source in release.sources if ours.issuperset(_TRUTHS) else ():
        yield from _truths(release, source)


def _truths(release: Evidence, source: Row) -> Iterator[str]:
    from seamline.sources.generate.arms import ARMS

    generated = {name: (arm.continuous, arm.same_speaker) for name, arm in ARMS.items()}
    # The pairs of an earlier release come with their truths, and without the recordings they were cut from.
    whole = source["kind"] == "pairs" or "partA" in (source.get("columns") or ())
    cut_here = not whole and source["kind"] != "generate"
    arms = _OF_CUT_TAKES if cut_here else (_OF_CUT_TAKES if whole else {}) | generated
    columns = [name + side for name in ("speaker", "speaker_source", "file", "start", "end") for side in "AB"]
    for row in _rows_of(release, source, "arm", "file_rateA", *_TRUTHS, *columns):
        if whole and (source["kind"] == "pairs" or row[_TRUTHS[0]] is None):  # another source has the columns
            yield from _said(row, dict.fromkeys(_TRUTHS), "for its source")
            continue
        if row["arm"] not in arms:
            yield f"{names.MANIFEST}: {row['uid']}: its source has no arm {row['arm']!r:.60}"
            continue
        yield from _said(row, dict(zip(_TRUTHS, arms[row["arm"]], strict=True)), f"in the arm {row['arm']}")
        if cut_here:
            gap = (row["startB"] - row["endA"]) / row["file_rateA"]
            shown: Row = {"true_continuous": row["fileA"] == row["fileB"] and 0 <= gap <= 0.02}
            if row["true_continuous"] is False and shown["true_continuous"]:
                shown = {}  # two stretches of a long recording can touch
            if not row["true_continuous"] and row["true_same_speaker"] is not None:
                shown["true_same_speaker"] = row.get("speakerA") == row.get("speakerB")
            yield from _said(row, shown, "by its cuts and speakers")


def table(release: DeepEvidence) -> Iterator[str]:
    """Each part has the values of a row that names its file, and of several the segment that holds it."""
    unexplained, paths, untabled = set(release.provenance["passed_through"]), [], []
    for source, entry in zip(release.sources, release.provenance["sources"], strict=True):
        if source["kind"] not in _TABLES:
            untabled.append(source["kind"])
            continue
        paths.append(path := source[_TABLES[source["kind"]]])
        rows = release.lines(path)
        rows = [_qualified(row, entry) for row in rows] if release.lists_sources else rows
        yield from _table(release, source, path, rows, unexplained)
    if untabled:
        raise CannotCheck(
            f"the release keeps no table of its {untabled[0]} source to hold the samples' values to"
        )
    if lacking := ", ".join(sorted(unexplained)):
        yield f"{', '.join(paths)}: lacks the columns {lacking} that the samples have from it"


def _qualified(row: Row, source: Row) -> Row:
    """A table's row, with the names that a list of sources gives."""
    prefixes = dict.fromkeys(("file_name", "partA", "partB", *SPEAKERS), source["prefix"])
    prefixes |= {"uid": source.get("uid_prefix", "")}
    return row | {name: f"{prefix}{row[name]}" for name, prefix in prefixes.items() if row.get(name)}


def _table(
    release: DeepEvidence, source: Row, path: str, rows: list[Row], unexplained: set[str]
) -> Iterator[str]:
    """Takes the columns that this table gave out of `unexplained`."""
    sample_type = release.sample_type
    own: tuple[str, ...]
    if source["kind"] == "pairs":
        own = ("uid", "task", "arm", "textA", "textB")
        ways = [("", {"partA": "fileA", "partB": "fileB"})]
    else:
        own = ("uid", "task", "arm", "text") if "" in sample_type.parts else ()
        ways = [(side, {"file_name": f"file{side}"}) for side in sample_type.parts]
    theirs = {name for row in rows for name in row}
    for side, keys in ways:
        found = {
            name: _column(name, side, theirs, release, source) for name in sorted(theirs - {*own, *keys})
        }
        columns = {name: column for name, column in found.items() if column}
        unexplained -= {*columns.values()}
        columns |= {name: name for name in own if name in theirs}
        _widen(rows, columns, release)
        by_file = defaultdict(list)
        for row in sorted(rows, key=_start_s) if source["kind"] == "recordings" else rows:
            by_file[tuple(row.get(key) for key in keys)].append(row)
        corrected = replaced(outcome_of(release.context))
        origins = {name: f"{name}_source{side}" for name in columns}
        cut = [name + side for name in ("start", "end", "file_rate") if source["kind"] == "recordings"]
        channels = [name for name in [f"file_channel{side}"] if name not in unexplained]
        by_channel: dict[tuple[object, ...], list[Row]] = {}
        for sample in _rows_of(
            release, source, *keys.values(), *columns.values(), *origins.values(), *cut, *channels
        ):
            files = tuple(sample[column] for column in keys.values())
            listed, channel = by_file[files], sample.get(channels[0]) if channels else None
            if channel is not None:
                if (*files, channel) not in by_channel:
                    by_channel[*files, channel] = [
                        row for row in listed if row.get("channel") in (None, channel)
                    ]
                listed = by_channel[*files, channel]
            if cut and len(listed) > 1:
                listed = _around(listed, *(sample[name] for name in cut))
            if channel is not None:  # a row that names none may have been split between the channels
                whole = [row for row in listed if row.get("channel") is None and not row.get("text")]
                listed = [*listed, *(row | changes_on_channel(row, channel) for row in whole)]
            guessed = {name for name in columns if sample.get(origins[name]) == "model"}
            if release.recipe.keys() & {"align", "segment"}:
                listed = [_as_cut(row, sample, release) for row in listed]
            given = {name: own for name, own in columns.items() if (sample["uid"], own) not in corrected}
            differences = [list(_said(sample, _values(row, given, guessed), f"in {path}")) for row in listed]
            yield from min(
                differences,
                key=lambda value: len(str(value)),
                default=[f"{path}: has no row for {sample['uid']}"],
            )


def _widen(rows: list[Row], columns: dict[str, str], release: Evidence) -> None:
    """Where another source has text in a column, this one's numbers became text."""
    schema = release.manifest.schema
    for name, column in columns.items() if release.lists_sources else ():
        if column in schema.names and schema.field(column).type == pa.string():
            for row, cell in zip(rows, from_values([row.get(name) for row in rows], True)[1], strict=True):
                row[name] = cell


def _as_cut(row: Row, sample: Row, release: Evidence) -> Row:
    """A clip that was cut has its row's uid with a number after it, and not its text."""
    numbered = row.get("uid") and re.fullmatch(rf"{re.escape(row['uid'])}-\d{{4,}}", sample["uid"])
    lost = sample.get("text") is None or sample.get("text_source") == "model"
    if "align" in release.recipe:  # which checks the text against its passages
        return row | {"text": sample.get("text")} | ({"uid": sample["uid"]} if numbered else {})
    dropped = lost and release.recipe["segment"]["with_text"] == "cut"
    return row | ({"uid": sample["uid"]} if numbered else {}) | ({"text": None} if dropped else {})


def _start_s(row: Row) -> float:
    return float(row.get("start_s") or 0)


def _around(segments: list[Row], start: int, end: int, rate: int) -> list[Row]:
    """The segments, of a file's sorted ones, that contain these frames."""
    after = bisect_right(segments, (start + 1) / rate, key=_start_s)
    earliest = bisect_left(segments, start / rate - MAX_PART_S, key=_start_s)
    near = segments[min(earliest, max(0, after - 1)) : after]
    return [row for row in near if row.get("end_s") is None or end - 1 <= row["end_s"] * rate]


def _column(name: str, side: str, theirs: set[str], release: Evidence, source: Row) -> str | None:
    """A source column's name in the release, where a clash may have prefixed it with `source_`."""
    fold = str.casefold if release.lists_sources else str  # a list joins columns whatever their case
    passed = {fold(column): column for column in release.provenance["passed_through"]}
    found = [
        passed[fold(moved + side)]
        for moved in ("source_" * count + name for count in range(4))
        if fold(moved + side) in passed and (moved == name or moved not in theirs)
    ]
    if release.lists_sources and len(found) > 1:
        found.sort(key=lambda column: all(row[column] is None for row in _rows_of(release, source, column)))
    return next(iter(found), None)


def _values(row: Row, columns: dict[str, str], guessed: set[str]) -> Row:
    """An empty uid or task gets one of ours, and a model may fill what is empty."""
    return {
        column: row.get(name)
        for name, column in columns.items()
        if row.get(name) is not None or not (column in ("uid", "task") or name in guessed)
    }
