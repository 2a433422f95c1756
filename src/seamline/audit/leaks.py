"""Checks for what flatters a test score: sentences in two splits, and a benchmark's audio or words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from seamline.audit.findings import Finding, Level, shorten
from seamline.engine.runner import Engine
from seamline.io.markup import plural
from seamline.sources.foreign.reading import Contents, Item, read
from seamline.sources.foreign.survey import Survey
from seamline.sources.holdout.benchmark import Benchmark
from seamline.sources.holdout.matching import keys_of
from seamline.sources.holdout.reading import FingerprintShards, as_table, fingerprints_in, stretches_of
from seamline.sources.layouts.names import text_columns
from seamline.stages.select.split import rank
from seamline.versions.identity import same_audio


def _sentences(contents: Contents) -> list[set[int]]:
    columns = text_columns(contents.columns)
    return list(keys_of(columns, ([item.values.get(name) for name in columns] for item in contents.items)))


def _quoted(item: Item) -> str:
    texts = (item.values[name] for name in text_columns(list(item.values)))
    return f'"{shorten(" / ".join(dict.fromkeys(text for text in texts if isinstance(text, str))))}"'


def check_sentences(contents: Contents) -> Finding:
    if len({item.split for item in contents.items}) < 2:
        return Finding("split_text", "ok", "There is one split.")
    told = [(item, keys) for item, keys in zip(contents.items, _sentences(contents), strict=True) if keys]
    totals = Counter(item.split for item, _ in told)
    if len(totals) < 2:
        return Finding("split_text", "unchecked", "No two splits have a text column.")
    splits = defaultdict(set)
    for item, keys in told:
        for key in keys:
            splits[key].add(item.split)
    # A shared sentence counts against the split that is held out.
    order, counts, evidence = sorted(totals, key=lambda split: (rank(split), split)), Counter[str](), []
    for item, keys in told:
        sharing = {split for key in keys for split in splits[key]}
        if others := [split for split in order[order.index(item.split) + 1 :] if split in sharing]:
            counts[item.split] += 1
            evidence.append(f"{item.name} ({item.split}): {_quoted(item)} is also in {' and '.join(others)}")
    if not evidence:
        return Finding("split_text", "ok", "No sentence is in two splits.")
    shares = " and ".join(
        f"{counts[split]} of {totals[split]} in {split}" for split in order if counts[split]
    )
    return Finding(
        "split_text", "caution", f"Some samples' sentences are in another split: {shares}.", evidence
    )


def check_holdout(
    found: Survey, benchmarks: Sequence[tuple[str, Benchmark]], engine: Engine
) -> Iterator[Finding]:
    if not benchmarks:
        return
    contents = read(found, FingerprintShards(), engine)
    items, sentences = contents.items, _sentences(contents)
    owned = [(position, stretch) for position, item in enumerate(items) for stretch in stretches_of(item)]
    stretches, fingerprints = as_table(stretch for _, stretch in owned), fingerprints_in(items)
    for name, benchmark in benchmarks:
        hits = np.flatnonzero(same_audio(benchmark.audio_in(fingerprints, engine), stretches) >= 0)
        audio = {owned[hit][0] for hit in hits}
        words = {at for at, keys in enumerate(sentences) if not keys.isdisjoint(benchmark.sentences)}
        evidence = [f"{items[at].name} ({items[at].split}): the same audio" for at in sorted(audio)]
        evidence += [
            f"{items[at].name} ({items[at].split}): the same words, {_quoted(items[at])}"
            for at in sorted(words - audio)
        ]
        level: Level = "quarantine" if audio else "caution" if words else "ok"
        compared = benchmark.sentences and any(sentences)
        summary = f"The audio of {name} is in {len(audio)} of {plural(len(items), 'sample')}" + (
            f", and its words are in {len(words)}."
            if compared
            else ". One of the two has no text to compare."
        )
        yield Finding("holdout", level, summary, [*evidence, f"its SHA-256 is {benchmark.facts.sha256}"])
