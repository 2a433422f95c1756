"""Labels such as `SPEAKER_00`, which tell voices apart within one recording and mean nothing beyond it."""

import re
from collections import defaultdict
from collections.abc import Sequence

from seamline.sources.layouts.corpus import Entry

_NUMBERED = re.compile(
    r"(?i)(speaker|spkr?|sprecher|locuteur|说话人|話者|voice|participant|s)?[-_ #]*(\d{1,3}|[a-z])"
)
_ROLE = re.compile(
    r"(?i)(interviewe[re]|host|guest|narrator|unknown|announcer|moderator|reporter|audience|agent|caller|customer"
    r"|teacher|student|doctor|patient|man|woman|boy|girl|male|female|you|me|all|both)([-_ #]*\d+)?"
)
_DIARIZED = re.compile(r"SPEAKER_\d\d|[A-Z]")


def is_local_name(label: str) -> bool:
    """The first voice of one file is not the first voice of the next."""
    return bool(_NUMBERED.fullmatch(label) or _ROLE.fullmatch(label))


def mark_voices(entries: Sequence[Entry], numbered: bool) -> None:
    """Move such labels from `speaker` to `voice`.

    A corpus may number its people throughout, so numbers move only if `numbered`, and if each file restarts.
    """
    by_file = defaultdict(set)
    for entry in entries:
        if speaker := entry.row.get("speaker"):
            by_file[entry.row["file_name"]].add(speaker)
    if len({entry.row["file_name"] for entry in entries}) < 2:
        return
    labels = {label for found in by_file.values() for label in found}
    local = {label for label in labels if _DIARIZED.fullmatch(label) or _ROLE.fullmatch(label)}
    counted = set(filter(_NUMBERED.fullmatch, labels))
    if numbered and counted and all(min(counted) in found for found in by_file.values() if found & counted):
        local |= counted
    for entry in entries:
        if entry.row.get("speaker") in local:
            entry.row["voice"] = entry.row.pop("speaker")
