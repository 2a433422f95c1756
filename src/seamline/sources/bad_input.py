"""The files and uids that ingest cannot use, each named with the place where the user listed it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.errors import InputError
from seamline.fields import UID
from seamline.pipeline.samples import Samples
from seamline.sources.specs import PLACE

_UID = "^[A-Za-z0-9_-]{1,200}$"


@dataclass(frozen=True)
class BadInput:
    """What ingest could not use. The builder refuses it, unless it turns out to be withdrawn."""

    uids: list[str]
    files: list[str]
    unlisted: Sequence[str]

    def refuse(self, samples: Samples) -> None:
        files = [] if samples.context.skip_bad else self.files
        if self.uids or files:
            unlisted = [
                f"{name}: unlisted: it is in the folder, and not in the table" for name in self.unlisted
            ]
            remedy = "Fix them, or leave the bad files out with --skip-bad" if files else "Fix them"
            raise InputError(f"Some inputs cannot be used. {remedy}:", self.uids + files + unlisted)
        if not len(samples.within("candidates")):
            raise InputError("No usable sample is left, so there is nothing to build.", self.files)


def bad_files(bad: dict[str, str], places: dict[str, str], names: Any, rows: Any, sides: int) -> list[str]:
    """A line for each bad file, with the first row that lists it."""
    unplaced = list(bad.keys() - places.keys())
    firsts = pc.index_in(pa.array(unplaced, pa.string()), names).to_pylist() if unplaced else []
    for name, first in zip(unplaced, firsts, strict=True):
        if first is not None and (place := rows[first // sides].as_py()) and not name.startswith(place):
            places[name] = place
    return [
        f"{name}{f' ({places[name]})' if name in places else ''}: {reason}"
        for name, reason in sorted(bad.items())
    ]


def bad_uids(columns: dict[str, Any], names: Any, sides: int) -> list[str]:
    def among(mask: Any) -> Iterator[tuple[str, str]]:
        for at in np.flatnonzero(mask).tolist():
            files = " + ".join(names.slice(at * sides, sides).to_pylist())
            yield uids[at].as_py(), columns[PLACE.name][at].as_py() or files

    uids, repeated = columns[UID.name], defaultdict(list)
    problems = [
        f"{place}: the uid {uid[:60]!r} must be 1 to 200 of A-Z, a-z, 0-9, _ and -"
        for uid, place in among(pc.invert(pc.match_substring_regex(uids, _UID)))
    ]
    numbers = np.asarray(uids.combine_chunks().dictionary_encode().indices)
    for uid, place in among(np.bincount(numbers)[numbers] > 1):
        repeated[uid].append(place)
    return problems + [
        f"duplicate uid {uid}: {' and '.join(places)}. Remove a row, or give each its own uid"
        for uid, places in repeated.items()
    ]
