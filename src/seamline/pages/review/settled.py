"""Tell the corrections that the page can change from those that are settled.

The page lays the table's new rows over the samples by uid and by name. Everything else that the build
applied is settled: what earlier versions corrected, and what a row reached by following its audio.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from seamline.fields import Row
from seamline.pipeline.samples import Samples
from seamline.stages.correct.apply import uncorrected
from seamline.versions.corrections.edits import Outcome
from seamline.versions.corrections.load import speaker_column
from seamline.versions.corrections.match import applied_to
from seamline.versions.corrections.table import Correction

Key = tuple[str, str]  # "uid" or "speaker", and which


class Settled:
    """`rows` are those of the table that the samples were built with."""

    def __init__(self, samples: Samples, rows: Sequence[Correction]) -> None:
        self._samples, self.positions = samples, {uid: at for at, uid in enumerate(samples["uid"])}
        given, previous = samples.context.corrections, samples.context.previous
        edits, version = applied_to(samples), previous.version if previous else 0
        earlier = [edit for edit in edits if edit.version <= version]
        self.outcome = Outcome.of(earlier)
        names = {side: self.speakers(side) for side in samples.sample_type.parts}
        followed = []
        for edit in (edit for edit in edits if edit.version > version):
            by_name = edit.by == "uid" or edit.is_flag
            others = [p for p in edit.parts if not by_name and names[p[1]][self.positions[p[0]]] != edit.name]
            followed.append(edit.model_copy(update={"parts": others}))
        self.outcome = Outcome.of([*earlier, *followed])

        by_place = {row.place: row for row in rows}
        self._keys: dict[tuple[Any, ...], Key | None] = {}
        self.cells: dict[Key, Row] = defaultdict(dict)  # those that the previous version's table had too
        for edit in edits:
            if not (given and (row := by_place.get(given.places.get(edit.key, "")))):
                continue
            reached = edit.parts or edit.copies
            key: Key | None = None
            if reached or edit.key in given.passing:
                key = (edit.by, reached[0][0] if row.uid else str(row.speaker))
            self._keys[_identity(row)] = self._keys.get(_identity(row)) or key
            if key and edit.version <= version:
                own = {name + side for name in edit.values() for side in ("", *edit.sides)}
                self.cells[key] |= {name: cell for name, cell in row.cells().items() if name in own}

    def key_of(self, row: Correction) -> Key | None:
        """What the row corrects now. None where its audio is withdrawn or gone."""
        if _identity(row) in self._keys:
            return self._keys[_identity(row)]
        if row.uid:
            return ("uid", row.uid) if row.uid in self.positions else None
        return ("speaker", row.speaker) if row.speaker else None

    def texts(self, side: str) -> list[Any]:
        return self._with(f"text{side}", side, self.outcome.text)

    def speakers(self, side: str) -> list[Any]:
        return self._with(speaker_column(self._samples.fields, side), side, self.outcome.speaker)

    def _with(self, column: str, side: str, corrected: dict[tuple[str, str], str]) -> list[Any]:
        values = [None if value is None else str(value) for value in uncorrected(self._samples, column)]
        for (uid, own), value in corrected.items():
            if own == side:
                values[self.positions[uid]] = value
        return values

    def marks(self) -> dict[str, list[str]]:
        """For each sample, the columns of the table that a settled correction fills."""
        found, outcome = defaultdict(list), self.outcome
        for name, parts in (("text", outcome.text), ("new_speaker", outcome.identified)):
            for uid, side in parts:
                found[uid].append(name + side)
        for name, uids in (("drop", outcome.dropped), ("keep", outcome.kept)):
            for uid in uids:
                found[uid].append(name)
        return {uid: sorted(found[uid]) for uid in sorted(found)}


def _identity(row: Correction) -> tuple[Any, ...]:
    return row.uid, row.speaker, row.audio
