"""From a corpus in any layout to one table: names as on disk, one type to a column, speakers and splits."""

import glob
import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, groupby
from pathlib import Path

from seamline.audio.decode import SUFFIXES
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.files import FileTree, is_release, loose_name
from seamline.io.tables.columns import from_values, is_identifier
from seamline.io.tables.reader import Renames
from seamline.sources.files import relative_names
from seamline.sources.layouts import read_corpus
from seamline.sources.layouts.corpus import READERS, TEXT_COLUMNS, Corpus, Entry, some
from seamline.sources.layouts.microphones import choose_microphone
from seamline.sources.layouts.speakers import ONE, PLACEHOLDER, UNKNOWN, VOICES, guess_pattern, speakers_of
from seamline.sources.layouts.subsets import fill_splits
from seamline.sources.layouts.unread import has_text, unread_transcripts, with_transcripts

_LISTS_OF_FILES = ("audiofolder", "table", "kaldi", "lhotse", "nemo")
HOW_TO_NAME_SPEAKERS = (
    f'To name them, set `source.speakers` to a pattern of the paths, such as "{PLACEHOLDER}/" or '
    f'"*/{PLACEHOLDER}_", or to `{ONE}`; or add a metadata.csv with file_name and speaker.'
)


@dataclass(frozen=True)
class Listing:
    """Every row has every field. The entries are in the order of their files and times."""

    tree: FileTree  # which the names are relative to
    corpus: Corpus
    fields: list[Field]
    entries: list[Entry]
    unlisted: list[str]
    speakers: str | None  # `source.speakers`, as given or as found. None where tables name them
    has_splits: bool
    notes: list[str]
    microphone: str | None  # `source.microphone`, as given or as found
    guessed_splits: dict[str, str | None]  # by subset. None where its name is unclear
    unread_transcripts: list[str]

    def check(self) -> None:
        """Refuse a corpus that would build wrong. `init` writes its recipe, for the user to complete."""
        if self.unread_transcripts:
            patterns = json.dumps(patterns_for(self.unread_transcripts), ensure_ascii=False)
            raise InputError(
                "Some files seem to be transcripts, and were not read. Convert them to subtitles, or to a "
                "table with file_name and text. Where two fit one recording, keep one. To build without "
                f"their texts, set `source.ignore: {patterns}`.",
                self.unread_transcripts,
            )
        if unclear := [name for name, split in self.guessed_splits.items() if not split]:
            raise InputError(
                f"It is not clear which split is meant by {some(unclear)}. Give each train, validation, "
                f"test or a name of your own, as in `source.splits: {{{unclear[0]}: train}}`."
            )


def patterns_for(names: Sequence[str]) -> list[str]:
    """What `source.ignore` would need for these files: a few by name, and many by their suffix."""
    suffixes = sorted({posixpath.splitext(name)[1] for name in names})
    return (
        list(map(glob.escape, names))
        if len(names) <= 3 or "" in suffixes
        else [f"*{end}" for end in suffixes]
    )


def _is_ignored(name: str, patterns: Sequence[str]) -> bool:
    """A pattern fits a whole path, or a folder above it."""
    name = loose_name(name)
    patterns = [loose_name(pattern).replace("\\", "/").removeprefix("./").rstrip("/") for pattern in patterns]
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)


def has_release_table(tree: FileTree) -> bool:
    return bool(tree.chosen and is_release(tree.path(tree.chosen).parent.parent))


def list_folder(
    folder: Path | FileTree,
    metadata: Path | None = None,
    layout: str | None = None,
    renames: Renames | None = None,
    speakers: str | None = None,
    keep: Callable[[list[Entry]], list[Entry]] | None = None,
    *,
    language: str | None = None,
    splits: Mapping[str, str | None] | None = None,
    microphone: str | None = None,
    ignore: Sequence[str] = (),
    check: bool = True,
) -> Listing:
    """`metadata` goes with a local folder. A tree has its table `chosen`."""
    tree, renames = FileTree.of(folder, metadata) if isinstance(folder, Path) else folder, renames or {}
    if tree.is_release and not tree.chosen:
        raise InputError(
            f"{tree.location} is a Seamline release. To build from it, use the source kind `dataset`."
        )
    if ignore:
        tree = tree.without(name for name in tree if _is_ignored(name, ignore))
    # A release's own table is final: its first build made every choice.
    rebuilding = has_release_table(tree)
    wants_text = not rebuilding and layout != "folders" and renames.get("text", True) is not None
    corpus = read_corpus(tree, layout, renames, language)
    if wants_text:
        corpus = with_transcripts(tree, corpus, lambda rest: read_corpus(rest, language=language))
    entries, notes = corpus.entries, list(corpus.notes)
    base = tree
    if corpus.read:
        base, names = relative_names(notes, tree, (entry.row["file_name"] for entry in entries))
        for entry in entries:
            entry.row["file_name"] = names[entry.row["file_name"]]
    if ignore:
        entries = [entry for entry in entries if not _is_ignored(entry.span[0], ignore)]
    if not entries:
        raise InputError(f"{tree.location} holds no audio files ({' '.join(sorted(SUFFIXES))}).", notes)
    listed = {entry.row["file_name"] for entry in entries}
    unlisted = [name for name in tree.audio if name not in listed] if base is tree else []
    if unlisted and not rebuilding and not any(map(tree.has, listed)):
        raise InputError(
            f"{some(corpus.read, 3)} names none of the audio in {tree.location}: it has {min(listed)}, "
            f"and the folder has {unlisted[0]}. Write the paths relative to `source.path`."
        )
    # A table's author chose its files, so only the recipe can leave any of them out.
    if microphone or not (rebuilding or corpus.layout in _LISTS_OF_FILES):
        entries, microphone = choose_microphone(entries, microphone, notes)
    entries.sort(key=_order)
    _refuse_repeats(entries)
    unread = []
    if wants_text and corpus.unread:
        textless = [entry.span[0] for entry in entries if not has_text(entry)]
        textless += unlisted if READERS[corpus.layout].lists_by_id and not tree.chosen else []
        unread = unread_transcripts(tree, corpus.unread, textless)

    speakers = _fill_speakers(entries, speakers, corpus.folders_may_be_speakers, notes)
    # A release's recipe names the layout exactly when its build took the splits from its table.
    has_splits, guessed = False, dict[str, str | None]()
    if layout or not rebuilding:
        has_splits, guessed = fill_splits(entries, splits or {}, "split" not in renames, notes)
    entries = keep(entries) if keep else entries
    fields = _typed(entries)
    listing = Listing(
        base, corpus, fields, entries, unlisted, speakers, has_splits, notes, microphone, guessed, unread
    )
    if check:
        listing.check()
    return listing


def _order(entry: Entry) -> tuple[str, float, float, int, str]:
    name, start, end = entry.span
    return name, start or 0, end or 0, entry.channel or 0, str(entry.row.get("uid"))


def _refuse_repeats(entries: Sequence[Entry]) -> None:
    """`entries` are in the order of their files."""
    places = defaultdict(list)
    by_file = (list(own) for _, own in groupby(entries, lambda entry: entry.row["file_name"]))
    for entry in chain.from_iterable(own for own in by_file if len(own) > 1):
        # Two people may speak at the same time, where each utterance has its id.
        places[entry.stretch, entry.row.get("uid") if entry.is_segment else None].append(str(entry.place))
    if twice := [f"{key[0]}: {' and '.join(rows)}" for (key, _), rows in places.items() if len(rows) > 1]:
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
    if setting == VOICES:
        for entry in lacking:
            voice = entry.row.get("voice")
            entry.row["speaker"] = voice and f"{posixpath.splitext(entry.span[0])[0]}/{voice}"
        return setting
    if setting is None and by_folder and len(lacking) == len(entries):
        setting = guess_pattern(names) or UNKNOWN
        if setting != UNKNOWN:
            found = sorted(set(speakers_of(names, setting).values()))
            notes.append(
                f"These names in the paths were taken for speakers: {some(found, 5)}. "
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
