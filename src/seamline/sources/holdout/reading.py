"""Read a benchmark, in any layout, and index its audio and its sentences."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from seamline.audio import copies, decode, landmarks, pcm
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import BadAudio, InputError
from seamline.io.canonical import sha256
from seamline.io.files import FileTree
from seamline.io.markup import plural
from seamline.release.parsing.card import Card
from seamline.sample_types import SAMPLE_TYPES
from seamline.services.locations import open_tree
from seamline.sources.files import relative_names
from seamline.sources.foreign.files import open_dataset
from seamline.sources.foreign.loose import Cut, Loose, key_of
from seamline.sources.foreign.reading import Item, ShardStep, read
from seamline.sources.foreign.records import Audio
from seamline.sources.foreign.survey import METADATA, Shard, Survey, kind_of, survey
from seamline.sources.holdout.benchmark import Benchmark, Facts
from seamline.sources.holdout.settings import BenchmarkSettings
from seamline.sources.layouts import read_corpus
from seamline.sources.layouts.corpus import some
from seamline.sources.layouts.names import text_columns
from seamline.sources.layouts.splits import split_in, split_name
from seamline.stages.select.sentences import sentence_keys
from seamline.versions.identity import (
    ALL_CHANNELS,
    ORIGIN,
    STRETCH,
    WHOLE_S,
    labelled,
    merged,
    parts_in,
    short_hashes,
)
from seamline.versions.recognition import Fingerprints, landmarks_from_sources

_WINDOW_S = 3  # a recording is indexed in pieces, so that an excerpt of it is found too

Stretch = tuple[str, int, float, float, str | None]  # as in `STRETCH`, with the hashes in full


@dataclass(frozen=True)
class FingerprintShards(ShardStep):
    """Each piece of audio as a recording: its mix and, where it has several, each channel."""

    name, title, recorded = "shard-fingerprints", "Fingerprinting audio", False

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *copies.LIBRARIES})

    def take(self, store: Store, column: str, audio: Audio) -> dict[str, Any]:
        digest, lengths = hashlib.sha256(), []

        def mix() -> Iterator[decode.Block]:
            for samples, rate in decode.blocks(audio.data):
                digest.update(pcm.to_int16(samples).tobytes())
                lengths.append(len(samples) / rate)
                yield samples, rate

        try:
            words, count = [landmarks.of_recording(mix())], len(next(decode.channel_blocks(audio.data))[0])
            words += [landmarks.of_recording(decode.blocks(audio.data, n)) for n in range(count) if count > 1]
        except BadAudio as error:
            return {"fault": error.message}
        return {
            "sha256": sha256(audio.data),
            "pcm": digest.hexdigest(),
            "seconds": math.fsum(lengths),
            "words": list(map(store.put_array, words)),
        }


def _recordings(items: Iterable[Item]) -> Iterator[dict[str, Any]]:
    return (made for item in items for _, made in item.own_audio.values() if "fault" not in made)


def _channels(made: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """Yield each channel with its fingerprint, skipping one that equals the mix."""
    for channel, words in enumerate(made["words"], ALL_CHANNELS):
        if channel == ALL_CHANNELS or words != made["words"][0]:
            yield channel, words


def fingerprints_in(items: Sequence[Item]) -> Fingerprints:
    found = [(made["sha256"], *channel) for made in _recordings(items) for channel in _channels(made)]
    recordings = short_hashes(pa.array([digest for digest, _, _ in found], pa.string())).tolist()
    return {(recording, channel): ref for recording, (_, channel, ref) in zip(recordings, found, strict=True)}


def as_table(stretches: Iterable[Stretch]) -> pa.Table:
    rows = list(stretches)
    files, channels, starts, ends, samples = ([row[at] for row in rows] for at in range(len(STRETCH)))
    files_short, samples_short = (short_hashes(pa.array(hashes, pa.string())) for hashes in (files, samples))
    return pa.table([files_short, channels, starts, ends, samples_short], schema=STRETCH)


@lru_cache(1)
def _cuts(cuts: tuple[Cut, ...]) -> dict[str, Cut]:
    """Index cuts by an item's key, which names no channel in a mono file."""
    return {key_of((*cut[:2], None)): cut for cut in cuts} | {key_of(cut): cut for cut in cuts}


def _in_file(item: Item) -> Iterator[Stretch]:
    """Where a segment lies in the loose file that it was cut from."""
    if cut := item.key and _cuts(item.shard.cuts).get(item.key):
        start, end, channel = cut
        yield (
            item.shard.sha256,
            ALL_CHANNELS if channel is None else channel,
            start or 0,
            end or WHOLE_S,
            None,
        )


def stretches_of(item: Item) -> Iterator[Stretch]:
    yield from _in_file(item)
    for made in _recordings([item]):
        yield made["sha256"], ALL_CHANNELS, 0, made["seconds"], made["pcm"]


def _windows(made: dict[str, Any]) -> Iterator[Stretch]:
    edges = np.linspace(0, made["seconds"], math.ceil(made["seconds"] / _WINDOW_S) + 1).round(3).tolist()
    for channel, _ in _channels(made):
        yield from ((made["sha256"], channel, start, end, made["pcm"]) for start, end in pairwise(edges))


def _in_sources(found: Survey, items: Sequence[Item]) -> Iterable[pa.Table]:
    """Where the samples of a release lie in the files that it was built from."""
    if not (found.release and (sample_type := SAMPLE_TYPES.get(found.release["builder"]))):
        return ()
    columns = [name + side for name in ORIGIN for side in sample_type.parts]
    table = pa.table({name: [item.values.get(name) for item in items] for name in columns})
    return parts_in(table, sample_type, found.release).values()


def _listed(tree: FileTree, layout: str | None) -> Survey:
    """The audio that a corpus's lists name, wherever it lies."""
    corpus = read_corpus(tree, layout)
    base, names = relative_names([], tree, (entry.row["file_name"] for entry in corpus.entries))
    for entry in corpus.entries:
        entry.row["file_name"] = names[entry.row["file_name"]]
    loose = Loose(corpus, corpus.entries, [name for name in names.values() if not base.has(name)], [], [])
    shards = [
        Shard(name, base[name], base[name].sha256(), split_in(name), cuts)
        for name, cuts in loose.cuts().items()
        if base.has(name)
    ]
    if not shards:
        raise InputError(f"{tree.location} holds no audio, and lists none that exists.", loose.absent[:20])
    return Survey(tree, Card(), None, shards, [], None, True, loose)


def _open(settings: BenchmarkSettings, store: Store) -> Survey:
    """Survey a benchmark. Unlike a dataset's, its lists may name audio outside its folder."""
    assert settings.path
    tree = open_dataset(settings.path, store)
    is_list = tree.chosen and (not kind_of(tree.chosen) or tree.chosen in METADATA)
    whole = not (settings.files or settings.config)
    if not is_list and (any(map(kind_of, tree)) or not whole):
        found = survey(tree, settings.config, settings.files, settings.layout)
        if not (found.loose and found.loose.absent and found.whole and tree.root):
            return found
    elif not whole:
        raise InputError("`files` and `config` choose among a folder's files, and `path` names one list.")
    return _listed(open_tree(settings.path, store), settings.layout)


def _items(found: Survey, split: str | None, engine: Engine) -> list[Item]:
    """A sample that cannot be read could not be held out, so none is skipped."""
    contents = read(found, FingerprintShards(), engine)
    items = [item for item in contents.items if not split or split_name(item.split) == split_name(split)]
    problems = [f"{name}: {damage}" for name, damage in contents.damaged.items()]
    problems += [f"{name}: missing" for name in contents.absent]
    problems += [
        f"{name}: {made['fault']}" for item in items for name, made in item.audio.values() if "fault" in made
    ]
    if problems:
        raise InputError("Some of it cannot be read. Repair it, or choose the rest with `files`:", problems)
    if not items:
        present = ", ".join(sorted({item.split for item in contents.items}))
        raise InputError(f"It has no split {split}. It has: {present}.")
    return items


def _text_columns(found: Survey, items: Sequence[Item], chosen: str | None) -> list[str]:
    columns = list(dict.fromkeys(name for item in items for name in item.values))
    if found.loose and found.loose.unread_transcripts:
        raise InputError(
            "Some files seem to be transcripts, and were not read. Convert them to a table with file_name "
            "and text. To compare only the audio, set `layout: folders`.",
            found.loose.unread_transcripts,
        )
    if chosen and chosen not in columns:
        raise InputError(f"It has no column {chosen}. It has: {', '.join(columns) or 'none'}.")
    return [chosen] if chosen else text_columns(columns)


def read_benchmark(settings: BenchmarkSettings, engine: Engine) -> tuple[Benchmark, list[str]]:
    """Read a benchmark, and return it with notes for the user."""
    try:
        found = _open(settings, engine.store)
        items = _items(found, settings.split, engine)
        columns = _text_columns(found, items, settings.text_column)
    except InputError as error:
        raise InputError(f"The benchmark {settings.name}: {error.message}", error.problems) from None

    def known(stretches: pa.Table) -> pa.Table:
        return labelled(stretches, pa.repeat("", len(stretches)))

    windows = merged([known(as_table(window for made in _recordings(items) for window in _windows(made)))])
    windows = landmarks_from_sources(windows, fingerprints_in(items), engine.store, coarse=True)
    origins = [as_table(stretch for item in items for stretch in _in_file(item)), *_in_sources(found, items)]
    keys = [{key for name in columns for key in sentence_keys(item.values.get(name))} for item in items]
    tables = [found.tree[name].sha256() for name in (found.loose.corpus.read if found.loose else ())]
    facts = Facts(
        sha256=sha256("".join(f"{line}\n" for line in sorted({*found.pins().values(), *tables})).encode()),
        split=settings.split and split_name(settings.split),
        samples=len(items),
        with_text=sum(map(bool, keys)),
    )
    notes = []
    if found.loose and (unlisted := found.loose.unlisted):
        count = plural(len(unlisted), "audio file")
        notes.append(f"No list of {settings.name} names {count}, so not held out: {some(unlisted, 3)}.")
    audio = merged([windows, *map(known, origins)])
    return Benchmark(facts, audio, frozenset().union(*keys)), notes
