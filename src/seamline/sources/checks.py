"""For `verify --deep`: the samples against what the release keeps of their source."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from seamline.audio.decode import MAX_PART_S
from seamline.fields import Row
from seamline.pipeline.checks import CannotCheck, DeepEvidence, Evidence
from seamline.pipeline.findings import disagreements
from seamline.release import names
from seamline.sources.channels import changes_on_channel
from seamline.stages.correct.apply import outcome_of, replaced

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


def licenses(release: Evidence) -> Iterator[str]:
    license = release.recipe["source"]["license"]
    for source in release.provenance["sources"]:
        for phrase in disagreements(source, {"license": license}, f"in {names.RECIPE}"):
            yield f"{names.PROVENANCE}: a source's {phrase}"
    for row in release.rows("license"):
        yield from _said(row, {"license": license}, f"for the source in {names.RECIPE}")


def truths(release: Evidence) -> Iterator[str]:
    """Each arm fixes the truth. Of recordings, the cuts and the speakers show which arm a pair is of."""
    from seamline.sources.generate.arms import ARMS

    ours = set(release.manifest.column_names) - set(release.provenance["passed_through"])
    if not ours.issuperset(_TRUTHS):
        return
    generated = release.recipe["source"]["kind"] == "generate"
    arms = (
        {name: (arm.continuous, arm.same_speaker) for name, arm in ARMS.items()}
        if generated
        else _OF_CUT_TAKES
    )
    columns = [name + side for name in ("speaker", "speaker_source", "file", "start", "end") for side in "AB"]
    for row in release.rows("arm", "file_rateA", *_TRUTHS, *columns):
        if row["arm"] not in arms:
            yield f"{names.MANIFEST}: {row['uid']}: its source has no arm {row['arm']!r:.60}"
            continue
        yield from _said(row, dict(zip(_TRUTHS, arms[row["arm"]], strict=True)), f"in the arm {row['arm']}")
        if not generated:
            gap = (row["startB"] - row["endA"]) / row["file_rateA"]
            shown: Row = {"true_continuous": row["fileA"] == row["fileB"] and 0 <= gap <= 0.02}
            if row["true_continuous"] is False and shown["true_continuous"]:
                shown = {}  # two stretches of a long recording can touch
            if not row["true_continuous"] and row["true_same_speaker"] is not None:
                shown["true_same_speaker"] = row.get("speakerA") == row.get("speakerB")
            yield from _said(row, shown, "by its cuts and speakers")


def table(release: DeepEvidence) -> Iterator[str]:
    """Each part has the values of a row that names its file, and of several the segment that holds it."""
    source, sample_type = release.recipe["source"], release.sample_type
    own: tuple[str, ...]
    if source["kind"] == "pairs":
        path, own = source["path"], ("uid", "task", "arm", "textA", "textB")
        ways = [("", {"partA": "fileA", "partB": "fileB"})]
    elif source["kind"] == "recordings":
        path, own = source["metadata"], ("uid", "task", "arm", "text") if "" in sample_type.parts else ()
        ways = [(side, {"file_name": f"file{side}"}) for side in sample_type.parts]
    else:
        raise CannotCheck(
            f"the release keeps no table of its {source['kind']} source to hold the samples' values to"
        )
    rows = release.lines(path)
    theirs = {name for row in rows for name in row}
    unexplained = set(release.provenance["passed_through"])
    for side, keys in ways:
        found = {name: _column(name, side, theirs, release) for name in sorted(theirs - {*own, *keys})}
        columns = {name: column for name, column in found.items() if column}
        unexplained -= {*columns.values()}
        columns |= {name: name for name in own if name in theirs}
        by_file = defaultdict(list)
        for row in sorted(rows, key=_start_s) if source["kind"] == "recordings" else rows:
            by_file[tuple(row.get(key) for key in keys)].append(row)
        corrected = replaced(outcome_of(release.context))
        origins = {name: f"{name}_source{side}" for name in columns}
        cut = [name + side for name in ("start", "end", "file_rate") if source["kind"] == "recordings"]
        channels = [name for name in [f"file_channel{side}"] if name not in unexplained]
        by_channel: dict[tuple[object, ...], list[Row]] = {}
        for sample in release.rows(*keys.values(), *columns.values(), *origins.values(), *cut, *channels):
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
    if lacking := ", ".join(sorted(unexplained)):
        yield f"{path}: lacks the columns {lacking} that the samples have from it"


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
    """Of a file's segments in their order, those that hold these frames."""
    after = bisect_right(segments, (start + 1) / rate, key=_start_s)
    earliest = bisect_left(segments, start / rate - MAX_PART_S, key=_start_s)
    near = segments[min(earliest, max(0, after - 1)) : after]
    return [row for row in near if row.get("end_s") is None or end - 1 <= row["end_s"] * rate]


def _column(name: str, side: str, theirs: set[str], release: Evidence) -> str | None:
    """Its name in the release, where it may have made way for one of ours."""
    for moved in ("source_" * count + name for count in range(4)):
        if moved + side in release.provenance["passed_through"] and (moved == name or moved not in theirs):
            return moved + side
    return None


def _values(row: Row, columns: dict[str, str], guessed: set[str]) -> Row:
    """An empty uid or task gets one of ours, and a model may fill what is empty."""
    return {
        column: row.get(name)
        for name, column in columns.items()
        if row.get(name) is not None or not (column in ("uid", "task") or name in guessed)
    }
