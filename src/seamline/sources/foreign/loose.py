"""A dataset of loose audio files, read through its layout. Nothing outside the dataset is followed."""

import io
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seamline.audio import decode
from seamline.audio.spans import cut_out, frames_of, is_cut_already
from seamline.errors import BadAudio, InputError
from seamline.io.files import FileTree
from seamline.sources.foreign.records import Audio, DamagedShard, Record
from seamline.sources.layouts import read_corpus, recognise
from seamline.sources.layouts.audiofolder import is_table
from seamline.sources.layouts.corpus import Corpus, Entry, some

Times = tuple[float | None, float | None]
WHOLE: Times = (None, None)


@dataclass(frozen=True)
class Loose:
    corpus: Corpus
    entries: list[Entry]  # those of the chosen files
    segments: dict[str, tuple[Times, ...]]  # each file to read, with none where it is taken whole
    read: list[str]
    absent: list[str]
    unlisted: list[str]


def times_of(entry: Entry) -> Times:
    return entry.span[1:] if entry.is_segment else WHOLE


def read_loose(tree: FileTree, chosen: Sequence[str], layout: str | None) -> Loose:
    # The Hub reads one of a folder's tables. A second is the same rows in another format.
    tables = {posixpath.dirname(n): n for n in sorted(filter(is_table, tree), reverse=True)}
    names = [n for n in tree if not is_table(n) or tables[posixpath.dirname(n)] == n]
    everything = tree.subset(names)
    layout = layout or recognise(everything, {})
    # Each transcript is a download, so those of other audio are not even looked at.
    some_audio = layout == "transcripts" and len(chosen) < len(everything.audio)
    corpus = read_corpus(tree.subset([*chosen, *everything.others]) if some_audio else everything, layout)

    wanted, entries, absent = set(chosen), [], []
    times: dict[str, dict[Times, None]] = defaultdict(dict)
    for entry in corpus.entries:
        name = entry.row["file_name"] = everything.find(entry.row["file_name"])
        if name in wanted:
            entries.append(entry)
            times[name][times_of(entry)] = None
        elif name not in tree:
            absent.append(f"{name} (listed in {entry.manifest})")
    if not entries:
        raise InputError(
            f"{some(corpus.read, 3)} of {tree.location} names none of its audio, but:", absent[:20]
        )
    segments = {n: () if list(times[n]) == [WHOLE] else tuple(times[n]) for n in chosen if n in times}
    idle = {entry.manifest for entry in corpus.entries} - {entry.manifest for entry in entries}
    read = [name for name in corpus.read if name not in idle]
    return Loose(
        corpus, entries, segments, read, list(dict.fromkeys(absent)), [n for n in chosen if n not in times]
    )


def key_of(times: Times) -> str:
    return "" if times == WHOLE else f"{times[0] or 0:.10g}-{'' if times[1] is None else f'{times[1]:.10g}'}"


def loose_records(path: Path, segments: Sequence[Times]) -> Iterator[Record]:
    """The file, or each of its segments as a WAV of its decoded samples."""
    from scipy.io import wavfile  # libsndfile would write the time of day into it

    if not segments or (len(segments) == 1 and is_cut_already(decode.blocks(path), *segments[0])):
        yield Record("", audio={"audio": Audio("", path.read_bytes())})
        return
    faults = []
    try:
        rate = decode.sample_rate(path)
        for index, piece in cut_out(decode.blocks(path), [frames_of(*each, rate) for each in segments]):
            key = key_of(segments[index]) or "all"
            if isinstance(piece, BadAudio):
                faults.append(f"its segment {key} s is {piece.message}")
            else:
                wavfile.write(data := io.BytesIO(), piece[1], piece[0])
                yield Record(key, audio={"audio": Audio(f"{key}.wav", data.getvalue())})
    except BadAudio as error:
        faults.append(error.message)
    if faults:
        raise DamagedShard(some(faults, 3))
