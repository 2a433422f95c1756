"""The one shape that every layout gives, and what all readers share."""

import math
import posixpath
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.files import FileTree
from seamline.io.tables.reader import NoRows, Renames, Table, cell_fault, read_table, renamed
from seamline.kinds import Kinds
from seamline.sources.layouts.splits import guess_splits, is_ambiguous

TEXT_COLUMNS = ("file_name", "speaker", "text", "task", "arm", "uid", "split")
TIMES = ("start_s", "end_s")

_UID = re.compile(r"[A-Za-z0-9_-]{1,200}")
_PAPERWORK = re.compile(
    r"(?i)(readme|licen[cs]e|copying|citation|changelog|sources|credits|attributions?|authors|notice)(\..*)?|.*\.(md|ya?ml|py|sh|ipynb)"
    r"|sha256sums(\.sig)?|seamline-export\.json|sample-licenses\.csv|thumbs\.db|desktop\.ini"
)
_NAMED = 20
_SIDES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}


def is_documentation(name: str) -> bool:
    return bool(_PAPERWORK.fullmatch(posixpath.basename(name)))


def some(names: Sequence[str], count: int = _NAMED) -> str:
    return ", ".join(names[:count]) + (f" and {len(names) - count} more" if len(names) > count else "")


@dataclass(slots=True)
class Entry:
    """An utterance. Its row has `file_name`; with `start_s` or `end_s` it is a segment of that file."""

    row: Row
    manifest: str | None = None
    place: str | None = None  # for messages only
    subset: str | None = None  # the folder or list, such as `dev-clean`, whose name suggests the split
    language: str | None = None  # that its transcript is marked with
    is_caption: bool = False  # its times say when it is shown

    @property
    def span(self) -> tuple[str, float | None, float | None]:
        return self.row["file_name"], self.row.get("start_s"), self.row.get("end_s")

    @property
    def channel(self) -> int | None:
        """Counted from 0. None where the row names none."""
        return self.row.get("channel")

    @property
    def stretch(self) -> tuple[str, float | None, float | None, int | None]:
        """Two rows with the same stretch are the same audio."""
        return *self.span, self.channel

    @property
    def is_segment(self) -> bool:
        return bool(self.row.get("start_s") or self.row.get("end_s"))


@dataclass(frozen=True)
class Corpus:
    layout: str
    entries: list[Entry]
    read: list[str]  # the tables, manifests and transcripts that the entries come from
    unread: list[str]  # other files that are not audio, apart from the likes of a README
    notes: list[str]
    folders_may_be_speakers: bool  # true where no table covers the corpus


class Reader(ABC):
    """Reads one corpus, once. It reports all faulty rows together."""

    title: ClassVar[str]  # as in "Found ..."
    expects: ClassVar[str] = ""
    # Lower is tried first. The reader of one corpus keeps 0, ahead of the formats that many corpora share.
    rank: ClassVar[int] = 0
    # Whether lists are found by their contents, so that unlisted audio may be in one that was missed.
    lists_by_id: ClassVar[bool] = False
    folders_may_be_speakers = False

    def __init__(self, tree: FileTree, renames: Renames | None = None, language: str | None = None) -> None:
        self.tree, self.renames, self.language = tree, dict(renames or {}), language
        self.used: set[str] = set()
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._renamed = False

    @abstractmethod
    def find(self) -> list[str]:
        """The files that describe the audio. Empty where the tree is not in this layout."""

    @abstractmethod
    def entries(self, names: list[str]) -> Iterator[Entry]: ...

    def fits(self) -> bool:
        """Whether to take this layout where the user names none."""
        return bool(self.find())

    def corpus(self, layout: str) -> Corpus:
        names = self.find()
        if self.expects and not names:
            where = self.tree.chosen or self.tree.location
            raise InputError(f"{where} is not in the layout {layout}, which needs {self.expects}.")
        if self.tree.is_remote:  # several at a time, since there may be one for each recording
            self.tree.fetch(names)
        entries = list(self.entries(names))
        self._guess_splits(entries)
        if not self._renamed and not self.problems:
            self._rename(entries)
        for entry in entries:
            self._check(entry)
        self._count_channels(entries)
        if self.problems:
            raise InputError(f"Parts of {self.title} cannot be used:", self.problems)
        entries = self._merged(entries)
        if names and not entries:
            raise InputError(f"{some(names, 3)} lists no audio.", self.notes)
        unread = [name for name in self.tree.others if name not in self.used and not is_documentation(name)]
        notes = [*self.notes, *self._unread_notes(unread)]
        return Corpus(layout, entries, sorted(self.used), unread, notes, self.folders_may_be_speakers)

    def table(self, name: str, renames: Renames | None = None, **options: Any) -> Iterator[Entry]:
        """The rows of a table. `renames` is the layout's own, and the user's come before it."""
        self.used.add(name)
        self._renamed = True
        usual = {
            ours: theirs for ours, theirs in (renames or {}).items() if theirs not in self.renames.values()
        }
        try:
            table: Table = read_table(
                self.tree.path(name),
                required=["file_name"],
                known=["channel", *options.pop("known", ())],
                text=TEXT_COLUMNS,
                numbers=[*TIMES, *options.pop("numbers", ())],
                renames=usual | self.renames,
                **options,
            )
        except NoRows:
            self.notes.append(f"{name} has no rows.")
            return
        self.notes += table.notes
        shown = table.path.name if posixpath.isabs(name) else name
        for row, position in zip(table.rows, table.positions, strict=True):
            place = f"{shown} {table.unit} {position}"
            if row["file_name"] is None:
                self.problems.append(f"{place} has no file_name")
            else:
                yield Entry(row, name, place)

    def seconds(self, value: Any, place: str | None) -> float | None:
        if value is None:
            return None
        try:
            if 0 <= (number := float(str(value).replace(",", "."))) < math.inf:
                return round(number, 9)  # a sum of two times has noise in its last digits
        except ValueError:
            pass
        self.problems.append(f"{place}: {value!r:.40} is not a time in seconds, from 0 up")
        return None

    def lasting(self, start: Any, duration: Any, place: str | None) -> Row:
        start, duration = self.seconds(start, place) or 0.0, self.seconds(duration, place)
        return {"start_s": start, "end_s": None if duration is None else start + duration}

    def _check(self, entry: Entry) -> None:
        row, place = entry.row, entry.place or entry.row["file_name"]
        row.update({time: self.seconds(row[time], place) for time in TIMES if time in row})
        name, start, end = entry.span
        if "\0" in name:
            self.problems.append(f"{place}: the file's name holds a NUL character")
        if end is not None and end <= (start or 0):
            self.problems.append(f"{place}: it starts at {start or 0:g} s and ends at {end:g} s")
        if not self._renamed:  # a table has checked its own
            texts = (
                (name, cell) for name, cell in row.items() if isinstance(cell, str) and name != "file_name"
            )
            self.problems += [f"{place}: {name} {why}" for name, cell in texts if (why := cell_fault(cell))]

    def _guess_splits(self, entries: list[Entry]) -> None:
        """A row's own split comes first. A subset such as `train_dev` keeps its name until it is settled."""
        splits = guess_splits({entry.subset for entry in entries if entry.subset})
        for entry in entries:
            if entry.row.get("split") or (self._renamed and "split" in self.renames):
                entry.subset = None
            elif entry.subset and (splits[entry.subset] or is_ambiguous(entry.subset)):
                entry.row["split"] = splits[entry.subset] or entry.subset

    def _count_channels(self, entries: list[Entry]) -> None:
        """Make `channel` a number from 0. A column of YouTube channels or the like steers nothing."""
        given = [entry for entry in entries if entry.row.get("channel") is not None]
        channels = [_channel(entry.row["channel"]) for entry in given]
        if 2 * channels.count(None) > len(channels):
            self.notes.append("The column channel names no audio channels, and is kept as source_channel.")
            for entry in (entry for entry in entries if "channel" in entry.row):
                entry.row["source_channel"] = entry.row.pop("channel")
            return
        for entry, channel in zip(given, channels, strict=True):
            if channel is None:
                cell = entry.row["channel"]
                self.problems.append(f"{entry.place}: {cell!r:.40} is no channel, such as 0 or left")
            entry.row["channel"] = channel

    def _rename(self, entries: list[Entry]) -> None:
        if "file_name" in self.renames:
            raise InputError(f"In {self.title}, no column names the files. Remove it from `source.columns`.")
        if self.renames:
            old = list(dict.fromkeys(name for entry in entries for name in entry.row))
            new = dict(zip(old, renamed(old, self.renames, "The corpus"), strict=True))
            for entry in entries:
                entry.row = {new[name]: cell for name, cell in entry.row.items()}

    def _merged(self, entries: list[Entry]) -> list[Entry]:
        """A corpus may list an utterance in its whole and again in a split, or in a subset of that split."""
        ordered = sorted(_without_unions(entries), key=lambda entry: not entry.row.get("split"))
        if len({entry.manifest for entry in entries}) < 2:
            return ordered
        first: dict[Any, Entry] = {}
        kept = []
        for entry in ordered:
            earlier = first.setdefault(entry.stretch, entry)
            repeats = (
                earlier.manifest != entry.manifest
                and entry.row.get("split") in (None, earlier.row.get("split"))
                and all(entry.row.get(name) in (None, earlier.row.get(name)) for name in ("text", "speaker"))
            )
            if not repeats:
                kept.append(entry)
        if len(kept) < len(entries):
            self.notes.append(
                f"Rows that repeat those of another list count once: {len(entries) - len(kept)}."
            )
        return kept

    def _unread_notes(self, unread: list[str]) -> Iterator[str]:
        by_suffix = defaultdict(list)
        for name in unread:
            by_suffix[posixpath.splitext(name)[1].lower()].append(name)
        if unread:
            listed = "; ".join(map(some, by_suffix.values()))
            yield f"These files were not read, as audio or as part of {self.title}: {listed}"
        for name, reason in self.tree.passed.items():
            yield f"{name} {reason}, and was left out."
        if self.tree.moved:
            moved = some(sorted(self.tree.moved), 3)
            yield f"The audio that is listed under {moved} was found in the source's folder."


def with_ids(entries: Iterable[Entry]) -> Iterator[Entry]:
    """An entry's `uid` is the corpus's own id. Where one cannot be a uid, they are all kept in a column."""
    entries = list(entries)
    spans = Counter(uid for uid, _ in {(entry.row["uid"], entry.stretch) for entry in entries})
    unfit = {uid for uid, count in spans.items() if count > 1 or not _UID.fullmatch(uid)}
    for entry in entries if unfit else ():
        uid = entry.row["utterance_id"] = entry.row["uid"]
        entry.row["uid"] = None if uid in unfit else uid
    return iter(entries)


def _channel(cell: Any) -> int | None:
    typed = str(cell).strip().lower()
    return int(match[1]) if (match := re.fullmatch(r"([0-9]{1,3})([.,]0+)?", typed)) else _SIDES.get(typed)


def _without_unions(entries: list[Entry]) -> list[Entry]:
    """Drop a list that smaller subsets cover: ESPnet's data/train is tr_no_dev, dev and eval1 together."""
    sizes = Counter(entry.manifest for entry in entries)
    if len(sizes) < 3 or not any(entry.subset for entry in entries):
        return entries

    def key(entry: Entry) -> tuple[Any, ...]:
        return *entry.stretch, entry.row.get("text"), entry.row.get("speaker")

    smallest: dict[tuple[Any, ...], int] = {}
    for entry in entries:
        if entry.row.get("split"):
            smallest[key(entry)] = min(sizes[entry.manifest], smallest.get(key(entry), len(entries)))
    needed = {e.manifest for e in entries if smallest.get(key(e), len(entries)) >= sizes[e.manifest]}
    return [entry for entry in entries if entry.manifest in needed]


READERS: Kinds[Reader] = Kinds("seamline.sources.layouts")
