"""For `init`: whether a folder holds several corpora, or the speakers, splits or sessions of one."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.io.files.archives import SUFFIX, is_archive
from seamline.io.files.listing import loose_name
from seamline.languages import language_code
from seamline.sources.foreign.survey import kind_of
from seamline.sources.foreign.tars import TarKind, tar_kind
from seamline.sources.layouts import recognise
from seamline.sources.layouts.corpus import READERS, is_documentation
from seamline.sources.layouts.speakers import UNKNOWN, are_things, guess_pattern, known_pattern, speakers_of
from seamline.sources.layouts.splits import are_splits, guess_split
from seamline.sources.mustard import find_annotations

# Any folder of a corpus may look like one of these.
_BESIDE_AUDIO = {"folders", "transcripts", "json", "rttm", "stm"}
_ANY_LIST = {"audiofolder", "table", "list"}  # of which one corpus may have one in each folder
_FEW = 12
_NUMBERED = re.compile(r"(?i)\d\.tar$|\d{4}\.t\w+(\.\w+)?$")  # as shards are


def _inside(tree: FileTree, folder: str, names: list[str]) -> FileTree:
    root = tree.root and tree.root / folder
    return replace(
        tree, file=lambda name: tree[f"{folder}/{name}"], listing=lambda: (names, {}), root=root, moved=set()
    )


def _layout(tree: FileTree, language: str | None) -> str:
    try:
        return recognise(tree, {}, language)
    except InputError:  # reading it will say what is wrong
        return "folders"


def _archives(tree: FileTree, folders: dict[str, FileTree]) -> list[str]:
    """The archives that are neither shards of one dataset nor already unpacked beside themselves."""
    unpacked = {loose_name(piece) for name in tree.audio for piece in name.split("/")[:2]}
    archives = [
        name
        for name in filter(is_archive, tree)
        if name.partition("/")[0] not in folders
        and loose_name(SUFFIX.sub("", name.rpartition("/")[2])) not in unpacked
    ]

    def is_corpus(name: str) -> bool:
        if kind_of(name) != "tar":
            return True
        if tree[name].needs_download:  # there may be thousands, so the name has to tell
            return not (name.lower().endswith(".tar") or _NUMBERED.search(name))
        return tar_kind(tree, name) is TarKind.CORPUS

    numbered = [name for name in archives if kind_of(name) == "tar" and _NUMBERED.search(name)]
    if not (folders or any(map(is_corpus, [*sorted(set(archives) - {*numbered})[:20], *numbered[:1]]))):
        return []
    return sorted(set(archives) - set(numbered if numbered and not is_corpus(numbered[0]) else ()))


def _have_own_paperwork(folders: dict[str, FileTree], layouts: Counter[str]) -> bool:
    """The speakers of some corpora have a README each too, but they are many, or read the same prompts."""
    names = Counter(name for own in folders.values() for name in own.audio)
    same_prompts = max(names.values()) > 1 and not layouts.keys() <= {"audiofolder", "table"}
    return (len(folders) <= _FEW and not same_prompts) and all(
        any("/" not in name and is_documentation(name) for name in own.others) for own in folders.values()
    )


def _are_corpora(tree: FileTree, folders: dict[str, FileTree], layouts: Counter[str]) -> bool:
    if len(folders) < 2 or are_splits(folders) or known_pattern(tree.audio):
        return False
    listed = {layout: count for layout, count in layouts.items() if layout not in _BESIDE_AUDIO}
    # Among many folders that are alike, one without its list is no other corpus.
    if len(listed) > 1 or (len(layouts) > 1 and 0 < sum(listed.values()) < 3):
        return True
    is_series = len({re.sub(r"\d+", "", name) for name in folders}) == 1
    if is_series or any(map(guess_split, folders)) or all(map(language_code, folders)):
        return False
    if len(layouts) > 1 and not listed and len(folders) <= _FEW:  # such as VCTK, and plain recordings
        speakers = (speakers_of(own.audio, guess_pattern(own.audio) or UNKNOWN) for own in folders.values())
        if any(len(set(named.values())) > 1 for named in speakers):
            return True
    return bool(listed.keys() - _ANY_LIST and not are_things({*folders})) or _have_own_paperwork(
        folders, layouts
    )


def corpora_in(tree: FileTree, language: str | None) -> list[str]:
    """The folders and archives that may each be a corpus. Empty where the tree is one.

    The name of the tree's own folder is the empty string, for audio that belongs to none of them.
    """
    if tree.chosen or tree.is_release or "pairs.csv" in tree:
        return []
    below = defaultdict(list)
    for top, _, rest in (name.partition("/") for name in tree if "/" in name):
        below[top].append(rest)
    folders = {top: own for top, names in below.items() if (own := _inside(tree, top, names)).audio}
    archives, loose = _archives(tree, folders), any("/" not in name for name in tree.audio)
    if len(folders) + len(archives) < 2:
        return []
    layouts = Counter(_layout(own, language) for own in folders.values())
    if not (archives or _are_corpora(tree, folders, layouts)):
        return []
    if find_annotations(tree):
        return []
    layout = _layout(tree, language) if folders else "folders"
    lists = [] if layout in _BESIDE_AUDIO else READERS[layout](tree, {}, language).find()
    if any(
        name.partition("/")[0] not in folders for name in lists
    ):  # a list beside the folders is of them all
        return []
    if not _are_corpora(tree, folders, layouts) and len(folders) > 1:
        return ["", *archives]
    return [*[""] * loose, *sorted([*folders, *archives])]
