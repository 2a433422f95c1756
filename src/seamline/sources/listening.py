"""What `init` finds by opening some of the recordings: calls, videos whose track is unclear, and chapters."""

import heapq
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import accumulate, islice

from seamline.audio import decode
from seamline.audio.channels import ChannelLevels
from seamline.audio.tracks import UnclearTrack, choose_track
from seamline.errors import BadAudio
from seamline.io.files import FileTree
from seamline.sources.layouts.corpus import Entry, some
from seamline.sources.long_clips import LONGEST_CLIP_S

# The build checks every file, so a miss here costs only a refusal that names the remedy.
_FILES, _COMPARED, _BLOCKS, _DOWNLOAD_BYTES = 100, 20, 100, 200 * 2**20


def _sample(tree: FileTree, names: Sequence[str]) -> Iterator[str]:
    """One of each top folder and format first, then others from all over."""
    kinds = {(name.partition("/")[0] * ("/" in name), posixpath.splitext(name)[1]): name for name in names}
    spread, budget = names[:: 1 + len(names) // _FILES], _DOWNLOAD_BYTES
    for name in filter(tree.__contains__, dict.fromkeys([*islice(kinds.values(), _FILES), *spread])):
        if (cost := tree[name].size if tree[name].needs_download else 0) <= budget:
            budget -= cost
            yield name


def listen(
    tree: FileTree, entries: Sequence[Entry], language: str | None
) -> tuple[dict[str, str], list[str]]:
    """The recipe's `audio`, and notes."""
    languages = {entry.span[0]: entry.language for entry in entries}
    unnamed = {entry.span[0] for entry in entries if entry.channel is None}
    calls, unclear, compared = list[str](), [], 0
    for name in _sample(tree, list(languages)):
        with suppress(BadAudio):  # the build names it
            tracks = decode.tracks(tree.path(name))
            try:
                number = choose_track(tracks, language=language or languages[name])
            except UnclearTrack as error:
                unclear.append(f"The build will stop until you edit the recipe: {name} {error.message}.")
                continue
            may_be_call = name in unnamed and tracks[number].channels > 1 and not tracks[number].surround
            if may_be_call and not calls and (compared := compared + 1) <= _COMPARED:
                with closing(decode.channel_blocks(tree.path(name), number)) as blocks:
                    calls += [name] * ChannelLevels(islice(blocks, _BLOCKS)).differ()
    notes = [f"The channels of {some(calls)} hold different speech, so the recipe takes each on its own."]
    return {"channel": "each"} if calls else {}, [*notes * bool(calls), *unclear[:3]]


def any_too_long(tree: FileTree, entries: Sequence[Entry]) -> bool:
    """For one clip. Only the largest files are opened, and only as far as the limit."""
    starts = {}
    for name, start_s, end_s in (entry.span for entry in entries):
        if end_s is not None and end_s - (start_s or 0) > LONGEST_CLIP_S:
            return True
        if end_s is None and name in tree:
            starts[name] = start_s or 0
    for name in _sample(tree, heapq.nlargest(10, starts, key=lambda name: tree[name].size)):
        with suppress(BadAudio), closing(decode.channel_blocks(tree.path(name), 0)) as blocks:
            lengths = accumulate(block.shape[1] / rate for block, rate in blocks)
            if any(length - starts[name] > LONGEST_CLIP_S for length in lengths):
                return True
    return False
