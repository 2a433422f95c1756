"""Which files belong to a corpus, and why the others were passed over."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from seamline.audio.decode import SUFFIXES

Listing = tuple[list[str], dict[str, str]]  # the names, and the reason for file that was passed over

RELEASE_SIGNS = {"provenance.json", "SHA256SUMS"}
# What Seamline and other programs write, by the names that such a folder holds.
_OUTPUTS = {
    "a Seamline release": RELEASE_SIGNS,
    "a Seamline export": {"seamline-export.json"},
    "a rating study that Seamline wrote": {"index.html", "sheet.csv", "audio"},
    "a probe that Seamline wrote": {".written.json"},
    "Seamline's cache": {"blobs", "steps"},
    "a cache": {"CACHEDIR.TAG"},
}
_SIGNS = re.compile(f"/({'|'.join(re.escape(sign) for signs in _OUTPUTS.values() for sign in signs)})(?=/|$)")


def is_audio(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in SUFFIXES


def loose_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def is_hidden(name: str) -> bool:
    """Whether a file is hidden, like macOS's `._` files, and so no part of a corpus."""
    return "/." in (whole := f"/{name}/") or "/__MACOSX/" in whole


def is_inside(name: str) -> bool:
    """Whether a name stays inside its folder, on any system."""
    return not re.search(r"^[A-Za-z]:|\0|(^|[/\\])\.{0,2}([/\\]|$)", name)


def _output(held: set[str]) -> str | None:
    return next((f"is {what}" for what, signs in _OUTPUTS.items() if signs <= held), None)


def filter_names(names: Iterable[str]) -> Listing:
    """What `walk` would find in a folder that holds these files."""
    visible = sorted(name for name in names if not is_hidden(name) or name.endswith("/.written.json"))
    passed = {name: "is not a safe path" for name in visible if not is_inside(name)}
    held = defaultdict(set)
    for name in visible:
        for sign in _SIGNS.finditer(name):
            held[name[: sign.start()]].add(sign[1])
    outputs = {folder: reason for folder, signs in held.items() if (reason := _output(signs))}
    inside = tuple(f"{folder}/" for folder in outputs)
    kept = [name for name in visible if not (name in passed or name.startswith(inside) or is_hidden(name))]
    return kept, dict(sorted((passed | outputs).items()))


def is_release(folder: Path) -> bool:
    return all((folder / name).is_file() for name in RELEASE_SIGNS)


def walk(folder: Path) -> Listing:
    names: list[str] = []
    passed: dict[str, str] = {}
    seen: dict[str, str] = {}

    def relative(path: str) -> str:
        return Path(path).relative_to(folder).as_posix()

    def unreadable(error: OSError) -> None:
        passed[relative(error.filename)] = f"cannot be read ({error.strerror})"

    for root, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here, real, held = relative(root), os.path.realpath(root), {*folders, *files}
        reason = _output(held)
        if seen.setdefault(real, here) != here:
            reason = f"is the same folder as {seen[real]}"
        elif Path(os.path.realpath(folder)).is_relative_to(real):
            reason = "leads to a folder that holds the source"
        if reason and here != ".":
            passed[here] = reason
            folders.clear()
            continue
        folders[:] = sorted(child for child in folders if not is_hidden(child))
        for file in (file for file in files if file[0] != "."):
            name = file if here == "." else f"{here}/{file}"
            # Missing audio stays in the list, to be refused like any other bad file.
            if is_audio(file) or os.path.isfile(f"{root}/{file}"):  # noqa: PTH113
                names.append(name)
            else:
                passed[name] = "is a link to nothing, or not a file that can be read"
    return sorted(names), dict(sorted(passed.items()))
