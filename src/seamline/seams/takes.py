"""The table of takes that `stitch` chooses from."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from seamline.audio.decode import decode
from seamline.audio.join import refusal
from seamline.audio.level import is_flat, level
from seamline.errors import BadAudio, InputError
from seamline.io.files import FileTree
from seamline.io.tables.reader import read_table
from seamline.seams.detector.parts import Part
from seamline.seams.order import order_parts

COLUMNS = ("part", "file_name", "text")


@dataclass(frozen=True, eq=False)
class Take:
    """`fault` says why it cannot be joined, if it cannot."""

    part: str
    file_name: str
    path: Path
    rate: int
    text: str | None
    fault: str | None

    def audio(self) -> Part:
        return decode(self.path)


def read_takes(path: Path) -> tuple[list[list[Take]], list[str]]:
    """The takes of each part, and notes for the user. No audio is kept, since a book has hours of takes."""
    table = read_table(path, required=COLUMNS[:2], text=COLUMNS)
    tree, problems = FileTree.of(path.parent), []
    parts: dict[str, list[Take]] = {}
    for index, row in enumerate(table.rows):
        label, name = (row["part"] or "").strip(), row["file_name"]
        if not (label and name):
            problems.append(f"{table.place(index)}: it has no {'file_name' if label else 'part'}")
            continue
        try:
            samples, rate = decode(tree.path(tree.find(name)))
        except BadAudio as error:
            problems.append(f"{table.place(index)}: {name}: {error.message}")
            continue
        fault = refusal(len(samples), level(samples, rate), rate, flat=is_flat(samples))
        take = Take(
            label, name, tree.path(tree.find(name)), rate, (row.get("text") or "").strip() or None, fault
        )
        parts.setdefault(_key(label), []).append(take)
    if problems:
        raise InputError(f"{path} names takes that cannot be read:", problems)
    if len(parts) < 2:
        raise InputError(f"{path} has takes of one part only, so there is nothing to join.")
    if lost := [take for takes in parts.values() if all(take.fault for take in takes) for take in takes]:
        raise InputError(
            "Some parts have no take that can be joined:",
            [f"part {take.part}: {take.file_name}: {take.fault}" for take in lost],
        )
    notes = list(table.notes)
    if unread := [field.name for field in table.fields if field.name not in COLUMNS]:
        notes.append(f"These columns were not used: {', '.join(unread)}.")
    return [_with_texts(parts[key]) for key in order_parts(list(parts))], notes


def _key(label: str) -> str:
    """One spelling for a part: 02 and a spreadsheet's 2.0 are both 2."""
    if re.fullmatch(r"\d+([.,]\d+)*", label):
        return ".".join(str(int(number)) for number in re.split("[.,]", re.sub(r"[.,]0+$", "", label)))
    return label.casefold()


def _with_texts(takes: list[Take]) -> list[Take]:
    """A text that is written once for a part is that of all its takes."""
    texts = {take.text for take in takes if take.text}
    if len(texts) > 1 and (textless := [take.file_name for take in takes if not take.text]):
        raise InputError(
            f"Part {takes[0].part} has several texts, so each take needs its own. These have none:", textless
        )
    return [replace(take, text=take.text or min(texts, default=None)) for take in takes]
