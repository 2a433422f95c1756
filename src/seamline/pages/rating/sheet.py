"""The ratings file: a CSV with one row per sample and rater, which a recipe's `labels` reads as it is."""

import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from seamline.engine.store import write_atomically
from seamline.errors import InputError, refuse_newer
from seamline.fields import Row
from seamline.io.tables.columns import YES_NO
from seamline.io.tables.reader import Table, read_table
from seamline.io.tables.writer import to_csv
from seamline.pages.rating.items import Item, Study
from seamline.stages.label.rubric import Answer, Dimension
from seamline.stages.label.tables import ABOUT, FORMAT_VERSION, GUARDED_NA, unguarded

MOST_TEXT = 2000
_PATIENCE_S = 20  # another server may have been suspended while it held the lock
Answers = dict[str, Answer]


def rater_name(text: object) -> str:
    """Normalize a name like `tidyName` in assets/sign-in.js. Of invisible marks, two joiners stay."""
    given = text if isinstance(text, str) else ""
    seen = "".join(char for char in given if unicodedata.category(char) != "Cf" or char in "\u200c\u200d")
    name = unicodedata.normalize("NFC", " ".join(seen.split()))
    if not name[:1].isalnum() or len(name) > 60 or {"Cc", "Cs"} & set(map(unicodedata.category, name)):
        raise InputError("A rater's name starts with a letter or a digit, and has at most 60 characters.")
    return name


def _answer(dimension: Dimension, cell: str) -> Answer:
    value: object = cell
    if dimension.type == "boolean":
        value = YES_NO.get(cell.strip().lower(), cell)
    elif dimension.scale:
        with suppress(ValueError):
            value = float(cell.replace(",", "."))
    return dimension.accept(value)


def answers_in(row: Row, dimensions: Sequence[Dimension], problems: list[str], place: str) -> Answers:
    """A row's answers as people type them. What is wrong with any is added to `problems`."""
    answers = {}
    for dimension in dimensions:
        if (cell := row.get(dimension.name)) is not None:
            try:
                answers[dimension.name] = _answer(dimension, unguarded(str(cell)))
            except ValueError as error:
                problems.append(f"{place}: {error}")
    return answers


def check_version(table: Table, newest: int = FORMAT_VERSION) -> None:
    for index, row in enumerate(table.rows):
        refuse_newer(table.place(index), row.get("format_version"), newest)


def _replacement(row: Row, before: Answers, after: Answers) -> Row:
    return {name: row.get(name) for name in ("rater", "uid", "rubric")} | {"before": before, "after": after}


class Sheet:
    """Rows and columns that are not this study's are kept as they are. Several processes can share a file."""

    def __init__(self, path: Path, study: Study) -> None:
        if path.suffix.lower() != ".csv":
            raise InputError(f"The ratings file is a CSV, so {path} should end in .csv.")
        self.path, self.study = path, study
        self._items = {item.uid: item for item in study.items.values()}
        self._lock = threading.Lock()
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=_PATIENCE_S)
        self._stamp: object = None
        self._columns: list[str] = []
        self._rows: list[Row] = []
        self._answers: dict[tuple[str, str], Answers] = {}
        self._refresh()

    def check_writable(self) -> None:
        """Fail before anyone has spent time on a rating."""
        with self._file_lock:
            pass

    def raters(self) -> dict[str, int]:
        """How many samples each has rated."""
        with self._lock:
            self._refresh()
            answers = self._answers
        required = set(self.study.rubric.required)
        done = Counter(rater for (rater, _), given in answers.items() if required <= given.keys())
        return {name: done[name] for name in sorted({rater for rater, _ in answers if rater})}

    def known_as(self, rater: str) -> str:
        """`ann` resumes the work of `Ann`, and does not become a second person."""
        return next((name for name in self.raters() if name.casefold() == rater.casefold()), rater)

    def sign_in(self, rater: str) -> bool:
        """Note that the name is in use, and say whether it already was.

        A name with no answers yet is not in the ratings, so a hidden file lists the names for all servers.
        """
        listed = self.path.with_name(f".{self.path.name}.names")
        with self._lock, self._file_lock, listed.open("a+", encoding="utf-8") as file:
            file.seek(0)
            signed_in = rater.casefold() in file.read().splitlines()
            if not signed_in:
                file.write(rater.casefold() + "\n")
        return signed_in or self.known_as(rater) in self.raters()

    def answers_of(self, rater: str) -> dict[str, Answers]:
        """One rater's answers, by uid."""
        with self._lock:
            self._refresh()
            return {uid: given for (name, uid), given in self._answers.items() if name == rater}

    def save(self, ratings: Mapping[tuple[str, Item], Answers]) -> list[Row]:
        """Replace these raters' answers, and list what that changed. No answers removes the row."""
        with self._lock, self._file_lock:
            self._refresh()
            return self._write(ratings, self._under_a_wrong_rubric(ratings))

    def change(self, rater: str, item: Item, changes: Mapping[str, Answer | None]) -> Answers:
        """Set these answers, or with None remove them, and keep the others. Returns them all."""
        with self._lock, self._file_lock:
            self._refresh()
            merged = {**self._answers.get((rater, item.uid), {}), **changes}
            answers = {name: answer for name, answer in merged.items() if answer is not None and answer != ""}
            self._write({(rater, item): answers}, {})
            return answers

    def _under_a_wrong_rubric(self, ratings: Mapping[tuple[str, Item], Answers]) -> dict[int, Answers]:
        """The rows of an earlier import of these ratings: a rater's every row of a rubric repeats them."""
        others: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, row in enumerate(self._rows):
            if row["uid"] in self._items and not self._key(row):
                others[row.get("rater") or "", row["rubric"]].append(index)

        def repeated(row: Row) -> Answers:
            answers = answers_in(row, self.study.rubric.dimensions, [], "")
            given = ratings.get((row.get("rater") or "", self._items[row["uid"]]), {})
            filled = sum(cell is not None for name, cell in row.items() if name not in ABOUT)
            return answers if len(answers) == filled and answers.items() <= given.items() else {}

        groups = ({index: repeated(self._rows[index]) for index in group} for group in others.values())
        return {index: answers for group in groups if all(group.values()) for index, answers in group.items()}

    def _write(self, ratings: Mapping[tuple[str, Item], Answers], stale: Mapping[int, Answers]) -> list[Row]:
        rubric, asked = self.study.rubric.name, [dimension.name for dimension in self.study.rubric.dimensions]
        rows = {self._key(row) or index: row for index, row in enumerate(self._rows)}
        answers, replaced = dict(self._answers), []
        for index, before in stale.items():
            row = rows.pop(index)
            replaced.append(_replacement(row, before, ratings[row["rater"], self._items[row["uid"]]]))
        for (rater, item), given in ratings.items():
            key = rater, item.uid
            if answers.get(key, given) != given:
                replaced.append(_replacement(rows[key], answers[key], given))
            row = rows.get(key, {}) | dict.fromkeys(asked) | given
            row |= {"uid": item.uid, "rater": rater, "rubric": rubric, "format_version": FORMAT_VERSION}
            row |= {name: GUARDED_NA for name, answer in given.items() if answer == "NA"}
            rows[key], answers[key] = row | {self.study.hash_column: item.pcm_sha256}, given
            if not given:
                del rows[key], answers[key]
        ours = ["uid", "rater", *asked, "rubric", self.study.hash_column, "format_version"]
        columns = list(dict.fromkeys([*self._columns, *ours]))
        if rows:
            write_atomically(self.path, to_csv(columns, rows.values()), durable=True)
        else:  # a table with no rows is an error to every reader
            self.path.unlink(missing_ok=True)
        self._columns, self._rows, self._answers = columns, list(rows.values()), answers
        self._stamp = self._current_stamp()
        return replaced

    def _key(self, row: Row) -> tuple[str, str] | None:
        ours = row["uid"] in self._items and row.get("rubric") in (None, self.study.rubric.name)
        return (row.get("rater") or "", row["uid"]) if ours else None

    def _current_stamp(self) -> object:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None

    def _refresh(self) -> None:
        if (stamp := self._current_stamp()) == self._stamp:
            return
        columns, rows, answers = self._read() if stamp else ([], [], {})
        self._columns, self._rows, self._answers, self._stamp = columns, rows, answers, stamp

    def _read(self) -> tuple[list[str], list[Row], dict[tuple[str, str], Answers]]:
        dimensions, hash_column = self.study.rubric.dimensions, self.study.hash_column
        text = ["uid", "rater", "rubric", hash_column, *(dimension.name for dimension in dimensions)]
        table = read_table(self.path, required=["uid"], text=text)
        columns = [field.name for field in table.fields]
        if "rater" not in columns or {"rubric", *(dimension.name for dimension in dimensions)}.isdisjoint(
            columns
        ):
            raise InputError(
                f"{self.path} exists and is not a ratings file, which has the columns uid, rater and "
                f"{dimensions[0].name}. Name another file with -o."
            )
        check_version(table)
        problems: list[str] = []
        answers: dict[tuple[str, str], Answers] = {}
        for index, row in enumerate(table.rows):
            if key := self._key(row):
                place, uid = table.place(index), row["uid"]
                if row.get(hash_column) not in (None, self._items[uid].pcm_sha256):
                    problems.append(f"{place}: it rates other audio than {uid} has in this release")
                if key in answers:
                    problems.append(f"{place}: the same rater has rated {uid} above")
                answers[key] = answers_in(row, dimensions, problems, place)
        if problems:
            raise InputError(f"{self.path} cannot be continued. Correct it, or name another file:", problems)
        return columns, table.rows, answers
