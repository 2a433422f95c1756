"""The split that a file's or a folder's name stands for."""

import posixpath
import re
import sys
import unicodedata
from collections.abc import Iterable

from seamline.errors import InputError

UNASSIGNED = "unassigned"  # not `train`: such a row may well be by a speaker of the test split
_WORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_PATTERNS = {
    split: re.compile(rf"(?:^|[-._ 0-9])(?:{words})(?:$|[-._ 0-9])") for split, words in _WORDS.items()
}

# Beyond the Hub's words: ESPnet's tr_no_dev, CHiME's tr05, dt05 and et05, and words that are run together.
_ANY_WORD = "|".join(_WORDS.values())
_WITHOUT = re.compile(rf"(?<![a-z])(?:no|non|not|without)[-_]?(?:{_ANY_WORD})(?![a-z])")
_JOINED = re.compile(rf"(?<![a-z])({_ANY_WORD})({_ANY_WORD}|set|data|list)(?![a-z])")
_SHORT = {
    "train": re.compile(r"^tr(?:_?no|\d\d)"),
    "validation": re.compile(r"^dt\d\d"),
    "test": re.compile(r"^et\d\d"),
}


def _splits_named(name: str) -> set[str]:
    name = name.lower()
    words = _JOINED.sub(r"\1_\2", _WITHOUT.sub("", name))
    return {split for split in _WORDS if _PATTERNS[split].search(words) or _SHORT[split].match(name)}


def guess_split(name: str) -> str | None:
    """The split that one folder's or list's name stands for, if it is clear."""
    found = _splits_named(name)
    return found.pop() if len(found) == 1 else None


def is_ambiguous(name: str) -> bool:
    """Kaldi's `train_dev` is a validation set, and `trainval` elsewhere a training set."""
    return len(_splits_named(name)) > 1


def guess_splits(names: Iterable[str]) -> dict[str, str | None]:
    """Map subsets to splits. Beside `test` and with no `dev`, `evaluation` means validation."""
    splits = {name: guess_split(name) for name in sorted(names)}
    if "test" in map(str.lower, splits) and "validation" not in splits.values():
        splits |= {name: "validation" for name in splits if name.lower() in ("eval", "evaluation")}
    return splits


def subset_in(manifest: str) -> str | None:
    """The first folder of a list's path that names a split, or else its own name if that does."""
    *folders, file = (posixpath.basename(manifest) if posixpath.isabs(manifest) else manifest).split("/")
    return next(filter(_splits_named, [*folders, without_suffixes(file)]), None)


def without_suffixes(file: str) -> str:
    return re.sub(r"(?i)\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|list|lst|stm|rttm|scp)(\.gz)?$", "", file)


def split_in(name: str) -> str | None:
    """What the Hub reads in a path: the folders first."""
    found = (split for piece in name.split("/") for split, word in _PATTERNS.items() if word.search(piece))
    return next(found, None)


def are_splits(folders: Iterable[str]) -> bool:
    """Dev and Val are also people, so among other names it takes `train` or `test` to tell."""
    names = {name.lower() for name in folders}
    return bool(names) and (all(map(_splits_named, names)) or bool(names & {"train", "test"}))


def check_split_names(splits: Iterable[str]) -> None:
    names = {split: unicodedata.normalize("NFKC", split) for split in set(splits)}
    if unfit := sorted(split for split, name in names.items() if not re.search("[a-zA-Z0-9]", name)):
        raise InputError(
            "A split's name becomes part of file names, and needs a Latin letter or a digit:", unfit
        )


def split_name(given: str) -> str:
    """A split's name that is safe in file names. The Hub reserves `all`."""
    name = re.sub(r"[^a-z0-9]+", "_", unicodedata.normalize("NFKC", given).lower()).strip("_")[:60]
    return "train" if name in ("", "all") else name


def folder_subsets(names: Iterable[str]) -> dict[str, str | None]:
    """Each file's folder at the highest level that holds splits. Empty where there is none."""
    folders = {name: sys.intern(name[: name.rfind("/") + 1]) for name in names}
    paths = {folder: folder.split("/")[:-1] for folder in set(folders.values())}
    branched = False
    for depth in range(max(map(len, paths.values()), default=0)):
        branches = {tuple(path[: depth + 1]) for path in paths.values() if len(path) > depth}
        level = {branch[-1] for branch in branches}
        # Further down, as in ESD's 0011/Angry/train/, a folder must hold splits and nothing else.
        divided = len(branches) > len({branch[:-1] for branch in branches}) and all(map(_splits_named, level))
        if are_splits(level) and (not branched or (divided and "train" in map(guess_split, level))):
            found = {folder: path[depth] if len(path) > depth else None for folder, path in paths.items()}
            return {name: found[folder] for name, folder in folders.items()}
        branched |= len(level) > 1
    return {}
