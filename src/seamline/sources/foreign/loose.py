"""A dataset of loose audio files, read through its layout. Nothing outside the dataset is followed.

A segment is a member of its file, as in a shard: stored uids and withdrawals depend on its name and bytes.
"""

import io
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from seamline.audio import decode
from seamline.audio.spans import cut_out, frames_of, is_cut_already
from seamline.errors import BadAudio, InputError
from seamline.io.files import FileTree
from seamline.sources.foreign.records import Audio, DamagedShard, Record
from seamline.sources.layouts import read_corpus, recognise
from seamline.sources.layouts.audiofolder import is_table
from seamline.sources.layouts.corpus import Corpus, Entry, some
from seamline.sources.layouts.unread import has_text, unread_transcripts

Cut = tuple[float | None, float | None, int | None]  # the start and end in seconds, and the channel
WHOLE: Cut = (None, None, None)


@dataclass(frozen=True)
class Loose:
    corpus: Corpus
    entries: list[Entry]  # those of the chosen files
    absent: list[str]
    unlisted: list[str]
    unread_transcripts: list[str]

    def only(self, names: Collection[str]) -> "Loose":
        return replace(self, entries=[entry for entry in self.entries if entry.span[0] in names])

    def cuts(self) -> dict[str, tuple[Cut, ...]]:
        """Each file to read, with no cut where it is taken whole."""
        cuts: dict[str, dict[Cut, None]] = defaultdict(dict)
        for entry in self.entries:
            cuts[entry.span[0]][cut_of(entry)] = None
        return {name: () if list(cuts[name]) == [WHOLE] else tuple(cuts[name]) for name in sorted(cuts)}

    def tables(self) -> list[str]:
        """The files that describe these entries."""
        idle = {entry.manifest for entry in self.corpus.entries} - {entry.manifest for entry in self.entries}
        return [name for name in self.corpus.read if name not in idle]


def cut_of(entry: Entry) -> Cut:
    return entry.stretch[1:] if entry.is_segment else (None, None, entry.channel)


def read_loose(tree: FileTree, chosen: Sequence[str], layout: str | None) -> Loose:
    # The Hub reads one of a folder's tables. A second is the same rows in another format.
    tables = {posixpath.dirname(name): name for name in sorted(filter(is_table, tree), reverse=True)}
    names = (name for name in tree if not is_table(name) or tables[posixpath.dirname(name)] == name)
    tree = replace(tree.subset(names), chosen=None)  # the user may have chosen one recording
    found = layout or recognise(tree, {})
    # Each transcript may be a download, so those of other audio are not even looked at.
    corpus = read_corpus(tree.subset([*chosen, *tree.others]) if found == "transcripts" else tree, found)
    for entry in corpus.entries:
        entry.row["file_name"] = tree.find(entry.row["file_name"])
    wanted, listed = set(chosen), {entry.span[0] for entry in corpus.entries}
    entries = [entry for entry in corpus.entries if entry.span[0] in wanted]
    lost = (entry for entry in corpus.entries if entry.span[0] not in tree)
    absent = list(dict.fromkeys(f"{entry.span[0]} (listed in {entry.manifest})" for entry in lost))
    if not entries:
        lists = f"{some(corpus.read, 3)} of {tree.location}"
        raise InputError(f"{lists} names none of its audio, but:", absent[:20])
    textless = [entry.span[0] for entry in entries if not has_text(entry) and layout != "folders"]
    unread = unread_transcripts(tree, corpus.unread, textless)
    return Loose(corpus, entries, absent, [name for name in chosen if name not in listed], unread)


def key_of(cut: Cut) -> str:
    start, end, channel = cut
    times = f"{start or 0:.10g}-{'' if end is None else f'{end:.10g}'}" if start or end else "all"
    return times if channel is None else f"{times}-ch{channel}"


def loose_records(path: Path, cuts: Sequence[Cut]) -> Iterator[Record]:
    """The file, or each cut as a WAV of its decoded samples: on the channel that it names, or on all."""
    from scipy.io import wavfile  # libsndfile would write the time of day into it

    faults = []
    try:
        is_mono = bool(cuts) and all(track.channels == 1 for track in decode.tracks(path))
        cuts = list(
            dict.fromkeys((start, end, None if is_mono and not on else on) for start, end, on in cuts)
        )
        alone = len(cuts) == 1 and cuts[0][2] is None
        if not cuts or (alone and (cuts[0] == WHOLE or is_cut_already(decode.blocks(path), *cuts[0][:2]))):
            yield Record("", audio={"audio": Audio("", path.read_bytes())})
            return
        rate, at_once = decode.sample_rate(path), Counter(cut[:2] for cut in cuts)
        for channel in dict.fromkeys(cut[2] for cut in cuts):
            own = [cut for cut in cuts if cut[2] == channel]
            blocks = decode.blocks(path, channel) if is_mono or channel is not None else _every_channel(path)
            for index, piece in cut_out(blocks, [frames_of(start, end, rate) for start, end, _ in own]):
                key, times = key_of(own[index]), own[index][:2]
                if isinstance(piece, BadAudio):
                    faults.append(f"its segment {key} s is {piece.message}")
                    continue
                wavfile.write(data := io.BytesIO(), piece[1], piece[0])
                name = key if at_once[times] > 1 else key_of((*times, None))
                yield Record(key, audio={"audio": Audio(f"{name}.wav", data.getvalue())})
    except BadAudio as error:
        faults.append(error.message)
    if faults:
        raise DamagedShard(some(faults, 3))


def _every_channel(path: Path) -> Iterator[decode.Block]:
    rate = 0
    for channels, rate in decode.channel_blocks(path):
        yield channels.T, rate
    if not rate:
        raise BadAudio("empty: it holds no samples")
