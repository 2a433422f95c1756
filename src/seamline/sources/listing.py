"""From a corpus in any layout to one table: names as on disk, one type to a column, speakers and splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from seamline.audio.decode import SUFFIXES
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.files import FileTree, is_release
from seamline.io.tables.columns import from_values, is_identifier
from seamline.io.tables.reader import Renames
from seamline.sources.files import relative_names
from seamline.sources.layouts import read_corpus
from seamline.sources.layouts.corpus import TEXT_COLUMNS, Corpus, Entry, some
from seamline.sources.layouts.speakers import ONE, PLACEHOLDER, UNKNOWN, folder_pattern, speakers_of
from seamline.sources.layouts.splits import UNASSIGNED, folder_splits

HOW_TO_NAME_SPEAKERS = (
    f'To name them, set `source.speakers` to a pattern of the paths, such as "{PLACEHOLDER}/" or '
    f'"*/{PLACEHOLDER}_", or to `{ONE}`; or add a metadata.csv with file_name and speaker.'
)


@dataclass(frozen=True)
class Listing:
    """Every row has every field. The entries are in the order of their files and times."""

    folder: Path
    corpus: Corpus
    fields: list[Field]
    entries: list[Entry]
    unlisted: list[str]
    speakers: str | None  # `source.speakers`, as given or as found. None where tables name them
    has_splits: bool
    notes: list[str]


def list_folder(
    folder: Path,
    metadata: Path | None = None,
    layout: str | None = None,
    renames: Renames | None = None,
    speakers: str | None = None,
    keep: Callable[[Path, list[Entry]], list[Entry]] | None = None,
    language: str | None = None,
) -> Listing:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. The source kind `recordings` needs a folder of audio.")
    if is_release(folder) and not metadata:
        raise InputError(f"{folder} is a Seamline release. To build from it, use the source kind `dataset`.")
    tree = FileTree.of(folder, metadata)
    corpus = read_corpus(tree, layout, renames, language)
    entries, notes = corpus.entries, list(corpus.notes)
    if not entries:
        raise InputError(f"{folder} holds no audio files ({' '.join(sorted(SUFFIXES))}).", notes)
    base = folder
    if corpus.read:
        base, names = relative_names(notes, folder, (entry.row["file_name"] for entry in entries))
        for entry in entries:
            entry.row["file_name"] = names[entry.row["file_name"]]
    entries.sort(
        key=lambda entry: (entry.span[0], entry.span[1] or 0, entry.span[2] or 0, str(entry.row.get("uid")))
    )
    _refuse_repeats(entries)
    listed = {entry.row["file_name"] for entry in entries}
    unlisted = [name for name in tree.audio if name not in listed] if base == folder else []

    speakers = _fill_speakers(entries, speakers, corpus.folders_may_be_speakers, notes)
    entries = keep(base, entries) if keep else entries
    # A release's recipe names the layout exactly when its build took the splits from its table.
    unsplit_release = metadata and not layout and is_release(metadata.parent.parent)
    has_splits = not unsplit_release and _fill_splits(entries, "split" not in (renames or {}), notes)
    return Listing(base, corpus, _typed(entries), entries, unlisted, speakers, has_splits, notes)


def _refuse_repeats(entries: Sequence[Entry]) -> None:
    places = defaultdict(list)
    for entry in entries:
        # Two people may speak at the same time, where each utterance has its id.
        places[entry.span, entry.row.get("uid") if entry.is_segment else None].append(str(entry.place))
    if twice := [f"{span[0]}: {' and '.join(each)}" for (span, _), each in places.items() if len(each) > 1]:
        raise InputError(
            "The source lists these files more than once. Rows that are segments of a file need start_s and "
            "end_s (`source.columns` maps other names), and `source.metadata` chooses one list of several:",
            twice,
        )


def _fill_speakers(
    entries: Sequence[Entry], setting: str | None, by_folder: bool, notes: list[str]
) -> str | None:
    lacking = [entry for entry in entries if entry.row.get("speaker") is None]
    names = sorted({entry.row["file_name"] for entry in lacking})
    if setting is None and by_folder and len(lacking) == len(entries):
        setting = folder_pattern(names) or UNKNOWN
        if setting != UNKNOWN:
            found = sorted(set(speakers_of(names, setting).values()))
            notes.append(
                f"These folders were taken for speakers: {some(found, 5)}. "
                f"If they are something else, set `source.speakers: {UNKNOWN}`."
            )
        elif len({name.rpartition("/")[0] for name in names}) > 1:
            notes.append(f"The folders may not be speakers, so those are not known. {HOW_TO_NAME_SPEAKERS}")
    if setting in (None, UNKNOWN) or not lacking:
        return setting
    speakers = speakers_of(names, str(setting))
    if not speakers and len(lacking) == len(entries):
        raise InputError(f"source.speakers: {setting} fits no file's path, such as {names[0]}.")
    if unfit := [name for name in names if name not in speakers]:
        notes.append(f"These paths do not fit {setting}, so their speakers are not known: {some(unfit, 5)}.")
    for entry in lacking:
        entry.row["speaker"] = speakers.get(entry.row["file_name"])
    return setting


def _fill_splits(entries: Sequence[Entry], by_folder: bool, notes: list[str]) -> bool:
    """Whether the column `split` now gives every row's split."""
    splits = [entry.row.get("split") for entry in entries]
    if by_folder and not any(splits):
        of_file = folder_splits(entry.row["file_name"] for entry in entries)
        splits = [of_file.get(entry.row["file_name"]) for entry in entries]
    if not any(splits):
        return False
    if unfit := sorted(
        {each for each in splits if each and not re.search("[a-zA-Z0-9]", normalize("NFKC", each))}
    ):
        raise InputError(
            "A split's name becomes part of file names, and needs a Latin letter or a digit:", unfit
        )
    if lacking := [entry for entry, split in zip(entries, splits, strict=True) if not split]:
        example = lacking[0].row["file_name"]
        notes.append(
            f"{len(lacking)} rows, such as that of {example}, are in no split, and go to `{UNASSIGNED}`."
        )
    for entry, split in zip(entries, splits, strict=True):
        entry.row["split"] = split or UNASSIGNED
    return True


def _typed(entries: Sequence[Entry]) -> list[Field]:
    """Several tables may spell a column, or type it, in several ways."""
    spellings = defaultdict(list)
    for name in sorted({name for entry in entries for name in entry.row}):
        spellings[name.strip().casefold()].append(name)
    fields, columns = [], {}
    for names in spellings.values():
        values = [entry.row.get(names[0]) for entry in entries]
        for other in names[1:]:
            values = [entry.row.get(other, value) for entry, value in zip(entries, values, strict=True)]
        kind, columns[names[0]] = from_values(values, names[0] in TEXT_COLUMNS or is_identifier(names[0]))
        fields.append(Field(names[0], kind, "From the source's table."))
    for index, entry in enumerate(entries):
        entry.row = {name: values[index] for name, values in columns.items()}
    return fields
