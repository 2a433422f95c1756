"""Corpora that record each take with several microphones, such as VCTK, TORGO and AMI."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from seamline.errors import InputError
from seamline.sources.layouts.corpus import Entry, some

ALL = "all"

# AMI has a headset for each person. Together they count as one microphone, `Headset`.
_MICROPHONE = re.compile(
    r"(?i)[-_.](mic[-_]?\d+|(?:head|array|close|far|room)[-_]?mic|mix-headset|mix-lapel|array\d-\d\d"
    r"|(headset|lapel)-\d)(?=[./]|$)"
)


def take_of(name: str) -> str:
    """A file's path without its microphone and its suffix."""
    return _MICROPHONE.sub("", posixpath.splitext(name)[0])


def _microphone(name: str) -> str | None:
    match = _MICROPHONE.search(name)
    return match and (match[2] or match[1])


def _preference(microphone: str) -> tuple[bool, bool, str]:
    """The mix of all headsets, then a microphone near the mouth, then the first."""
    name = microphone.lower()
    return not name.startswith("mix"), not name.startswith(("head", "close")), name


def _repeated(entries: Sequence[Entry]) -> set[str]:
    """The microphones that hold the same take as another. Other words or speakers make another take."""
    by_take = defaultdict(set)
    for entry in entries:
        name, start, end = entry.span
        if microphone := _microphone(name):
            by_take[take_of(name), start, end, entry.row.get("text"), entry.row.get("speaker")].add(
                microphone
            )
    return {name for names in by_take.values() if len(names) > 1 for name in names}


def choose_microphone(
    entries: list[Entry], setting: str | None, notes: list[str]
) -> tuple[list[Entry], str | None]:
    """The entries of one microphone, with those that name none; and that microphone."""
    if setting and setting.lower() == ALL:
        return entries, ALL
    if setting:
        names = {name for entry in entries if (name := _microphone(entry.span[0]))}
        chosen = next((name for name in names if name.casefold() == setting.casefold()), None)
        if not chosen:
            found = ", ".join(sorted(names)) or "none"
            raise InputError(f"source.microphone: no file is named for {setting}. The files name: {found}.")
    elif names := _repeated(entries):
        chosen = min(names, key=_preference)
    else:
        return entries, None
    others = names - {chosen}
    kept = [entry for entry in entries if _microphone(entry.span[0]) not in others]
    if others:
        notes.append(
            f"Only the microphone {chosen} is used, not {', '.join(sorted(others))}. "
            f"`source.microphone` names another, or `{ALL}`."
        )
        takes = {take_of(entry.span[0]) for entry in kept}
        if lost := sorted({take_of(entry.span[0]) for entry in entries} - takes):
            notes.append(f"These takes were not recorded with {chosen}, and were left out: {some(lost, 5)}.")
    return kept, chosen
