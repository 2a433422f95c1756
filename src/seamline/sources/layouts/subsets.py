"""Give each row its split: from the recipe's `splits`, the row itself, or the name of its list or folder."""

from collections.abc import Mapping, Sequence

from seamline.sources.layouts.corpus import Entry, some
from seamline.sources.layouts.splits import (
    UNASSIGNED,
    check_split_names,
    folder_subsets,
    guess_splits,
    is_ambiguous,
    without_suffixes,
)


def _names(entry: Entry) -> list[str]:
    """The names by which `source.splits` may refer to a row."""
    manifest = (entry.manifest or "").split("/")
    names = [entry.subset or entry.row.get("split"), *manifest, without_suffixes(manifest[-1])]
    return [name.casefold() for name in (*names, *entry.span[0].split("/")[:-1]) if name]


def fill_splits(
    entries: Sequence[Entry], setting: Mapping[str, str | None], guess: bool, notes: list[str]
) -> tuple[bool, dict[str, str | None]]:
    """Whether every row now has its `split`, and the guess for each subset that needed one."""
    subsets = [entry.subset if guess else None for entry in entries]
    by_folder = guess and not any(entry.row.get("split") for entry in entries)
    if by_folder and (of_file := folder_subsets(entry.span[0] for entry in entries)):
        subsets = [of_file[entry.span[0]] for entry in entries]
    else:
        by_folder = False
    guesses = guess_splits(set(filter(None, subsets)))
    given = {name.casefold(): split for name, split in setting.items() if split}
    splits: list[str | None] = []
    guessed, used = {}, set()
    for entry, subset in zip(entries, subsets, strict=True):
        names = [subset.casefold(), *_names(entry)] if given and subset else _names(entry) if given else []
        if named := next(filter(given.get, names), None):
            used.add(named)
            splits.append(given[named])
        elif subset:
            # A folder such as extra/ is outside the splits. A Kaldi data folder is always one of them.
            outside = by_folder and not is_ambiguous(subset)
            guessed[subset] = guesses[subset] or (UNASSIGNED if outside else None)
            splits.append(guessed[subset])
        else:
            splits.append(entry.row.get("split"))
    if unused := [name for name, split in setting.items() if split and name.casefold() not in used]:
        notes.append(f"source.splits names {some(unused)}, and no row is in a folder or list of that name.")
    if not any(splits) and not any(map(is_ambiguous, guessed)):
        return False, {}
    check_split_names(filter(None, splits))
    guessed = dict(sorted(guessed.items()))
    if pairs := [f"{name} as {split}" for name, split in guessed.items() if split]:
        notes.append(f"These names were taken for splits: {some(pairs, 8)}. `source.splits` overrules that.")
    lacking = [
        entry for entry, subset, split in zip(entries, subsets, splits, strict=True) if not (split or subset)
    ]
    if lacking:
        example = lacking[0].span[0]
        notes.append(f"Rows in no split go to `{UNASSIGNED}`: {len(lacking)}, such as that of {example}.")
    for entry, split in zip(entries, splits, strict=True):
        entry.row["split"] = split or UNASSIGNED
    return True, guessed
