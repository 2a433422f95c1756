import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.io.markup import plural

if TYPE_CHECKING:
    from seamline.versions.diff import Changes, Difference

app = App()

_MOST = 40  # lines in a section
_MOST_VALUES = 3  # of a sample with more changes, only the fields are named
_MOST_TEXT = 300  # characters
_WORDS = ("text", "textA", "textB")


def _value(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):
        return value[:12] + "..."
    text = "null" if value is None else repr(value)
    return text if len(text) <= 70 else text[:67] + "..."


def _values(changes: "Changes") -> list[str]:
    return [f"{name}: {_value(change['old'])} -> {_value(change['new'])}" for name, change in changes.items()]


def _who(about: dict[str, Any]) -> str:
    files, speakers = (
        " + ".join(
            dict.fromkeys(str(about[key]) for key in about if key.startswith(name) and about[key] is not None)
        )
        for name in ("file", "speaker")
    )
    return f"({files}{f', speaker {speakers}' if speakers else ''})"


def _words(name: str, old: Any, new: Any) -> Iterator[str]:
    """Whole or, where one is long, from a little before the first difference."""
    texts = ["(none)" if value is None else " ".join(str(value).split()) for value in (old, new)]
    shared = next((at for at, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0)
    start = max(0, shared - 60) if max(map(len, texts)) > _MOST_TEXT else 0
    for title, text in zip(("was", "now"), texts, strict=True):
        end = start + _MOST_TEXT
        yield f"    {name} {title}: {'...' * bool(start)}{text[start:end]}{'...' * (len(text) > end)}"


def _sample(uid: str, changes: "Changes", about: dict[str, Any]) -> list[str]:
    others = {name: change for name, change in changes.items() if name not in _WORDS}
    what = "; ".join(_values(others)) if len(others) <= _MOST_VALUES else ", ".join(others)
    words = [line for name in _WORDS if name in changes for line in _words(name, **changes[name])]
    return ["  ".join(filter(None, (uid, what, _who(about)))), *words]


def _section(title: str, entries: Sequence[str | list[str]]) -> Iterator[str]:
    if entries:
        yield from ("", f"{title}:")
    for entry in entries[:_MOST]:
        yield from (f"  {line}" for line in ([entry] if isinstance(entry, str) else entry))
    if len(entries) > _MOST:
        yield f"  and {len(entries) - _MOST} more; --json lists all"


def _lines(found: "Difference") -> Iterator[str]:
    if found.identical:
        yield f"The releases are identical: {plural(found.unchanged, 'sample')}, digest {found.old_digest}."
        return
    yield (
        f"Samples: {len(found.added)} added, {len(found.removed)} removed, {len(found.changed)} changed, "
        f"{found.unchanged} unchanged."
    )
    yield from (f"Old digest: {found.old_digest}", f"New digest: {found.new_digest}")
    counts = Counter(field for changes in found.changed.values() for field in changes)
    # Changed words come first, since they are what a person changed.
    uids = sorted(found.changed, key=lambda uid: found.changed[uid].keys().isdisjoint(_WORDS))
    changed = [_sample(uid, found.changed[uid], found.about[uid]) for uid in uids]
    moved = [f"{move}  {_who(found.about[move.value])}" for move in found.moved if move.column == "uid"]
    groups = [str(move) for move in found.moved if move.column != "uid"]
    yield from _section("Groups moved between splits", groups)
    yield from _section("Samples moved between splits", moved)
    yield from _section("Settings", _values(found.settings))
    yield from _section("Pins", _values(found.pins))
    yield from _section("Fields added", found.fields_added)
    yield from _section("Fields removed", found.fields_removed)
    yield from _section("Samples added", [_sample(uid, {}, found.about[uid]) for uid in found.added])
    yield from _section("Samples removed", [_sample(uid, {}, found.about[uid]) for uid in found.removed])
    yield from _section("Samples changed, by field", [f"{name}: {n}" for name, n in counts.most_common()])
    yield from _section("Samples changed", changed)
    yield from _section("Files", [f"{name}: {what}" for name, what in found.files.items()])


@app.command()
def main(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="A folder, or hf://datasets/owner/name@revision.")
    ],
    new: Annotated[
        str,
        typer.Argument(metavar="NEW", help="The release to compare with OLD: a folder or an hf:// address."),
    ],
    as_json: Json = False,
) -> None:
    """List the samples, splits, settings and model versions that differ between two releases."""
    from seamline.versions.diff import diff

    found = diff(old, new)
    if as_json:
        say_json({"identical": found.identical, **asdict(found)})
    else:
        say(*_lines(found))
