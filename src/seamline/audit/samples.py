"""Checks on the samples: can they be read, are they clean, do they repeat, and do the splits leak?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from seamline.audio import quality
from seamline.audio.copies import find_copies
from seamline.audit.findings import Finding, Level
from seamline.engine.store import Store
from seamline.io.markup import plural
from seamline.sources.foreign.reading import Contents, Item
from seamline.sources.foreign.survey import Survey
from seamline.sources.layouts.names import SPEAKERS, usual

MAX_BAD_SHARE = 0.01
_TELEPHONE_HZ = 4500
_NAMED = 4


def check_shards(found: Survey, contents: Contents) -> Finding:
    evidence = [f"{name}: {damage}" for name, damage in contents.damaged.items()]
    evidence += [f"{name} is in no shard" for name in contents.absent]
    counts = Counter(item.split for item in contents.items)
    for split, declared in found.card.counts(found.config).items() if found.whole else []:
        if counts[split] != declared:
            evidence.append(
                f"README.md declares {plural(declared, 'sample')} in "
                f"{split}, and the data has {counts[split]}"
            )
    if evidence:
        return Finding("shards", "quarantine", "Shards are damaged, or samples are lost or added.", evidence)
    if contents.tables:
        return Finding(
            "shards", "caution", "Some shards hold no audio, and were not counted.", contents.tables
        )
    return Finding("shards", "ok", f"Every shard reads to its end ({len(found.shards)} in all).")


def check_audio(contents: Contents) -> Finding:
    evidence, bad = [], 0
    columns = contents.audio_columns
    for item in contents.items:
        faults = [f"{item.name}: has no {column}" for column in columns if column not in item.audio]
        faults += [f"{name}: {made['fault']}" for name, made in item.audio.values() if "fault" in made]
        evidence += faults
        bad += bool(faults)
    total = len(contents.items)
    if not total:
        return Finding("audio", "unchecked", "No sample could be read.")
    if bad:
        level: Level = "quarantine" if bad > MAX_BAD_SHARE * total else "caution"
        return Finding("audio", level, f"{bad} of {total} samples have unusable audio.", evidence)
    minutes = sum(made["seconds"] for item in contents.items for _, made in item.audio.values()) / 60
    return Finding("audio", "ok", f"The audio of all {total} samples decodes ({minutes:.1f} minutes).")


def _faults(measured: dict[str, float | None], rate: int) -> Iterator[tuple[str, str]]:
    snr, clipped, lufs, bandwidth = map(measured.get, ("snr_db", "clipped_share", "lufs", "bandwidth_hz"))
    if snr is not None and snr < quality.MIN_SNR_DB:
        yield "noisy", f"snr_db is {snr:g}"
    if clipped and clipped > quality.MAX_CLIPPED_SHARE:
        yield "clipped", f"clipped_share is {clipped:.2g}"
    if lufs is None or lufs < quality.MIN_LUFS:
        yield "nearly silent", f"lufs is {'under -70' if lufs is None else f'{lufs:.1f}'}"
    elif bandwidth and bandwidth < min(_TELEPHONE_HZ, 0.3 * rate):
        yield "narrow-band", f"bandwidth_hz is {bandwidth:g}, in a file of {rate} Hz"


def check_quality(contents: Contents) -> Finding:
    heard = [audio for item in contents.items for audio in item.own_audio.values() if "quality" in audio[1]]
    if not heard:
        return Finding("quality", "unchecked", "No audio could be measured.")
    faults = [
        (name, found) for name, made in heard if (found := dict(_faults(made["quality"], made["rate"])))
    ]
    if not faults:
        return Finding("quality", "ok", "No recording is noisy, clipped, nearly silent or narrow-band.")
    counts = Counter(kind for _, found in faults for kind in found)
    summary = f"{len(faults)} of {len(heard)} recordings have a fault: "
    evidence = [f"{name}: " + ", ".join(f"{k} ({v})" for k, v in found.items()) for name, found in faults]
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    return Finding("quality", "caution", f"{summary}{tally}.", evidence)


def _names(labels: Iterable[str]) -> str:
    labels = list(labels)
    return ", ".join(labels[:_NAMED]) + (f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else "")


def _recordings(contents: Contents, store: Store) -> tuple[dict[str, list[tuple[Item, str]]], dict[str, str]]:
    """Each distinct sound with where it occurs, and for each the sound that it is a copy of, or itself."""
    uses, results = defaultdict(list), {}
    for item in contents.items:
        for name, made in item.own_audio.values():
            if "pcm" in made:
                uses[made["pcm"]].append((item, name))
                results[made["pcm"]] = made
    sounds = sorted(uses, key=lambda sound: -results[sound]["sound_s"])
    found = find_copies([results[sound]["fingerprint"] for sound in sounds], store.get_array)
    like = {sounds[position]: sounds[copy.of] for position, copy in found.items()}
    return uses, {sound: like.get(sound, sound) for sound in uses}


def check_copies(contents: Contents, store: Store) -> Iterator[Finding]:
    uses, like = _recordings(contents, store)
    yield _duplicates(contents, like)
    if len({item.split for item in contents.items}) < 2:
        yield Finding("split_audio", "ok", "There is one split.")
        return
    families = defaultdict(list)
    for sound, family in like.items():
        families[family].append(sound)

    def leak(sounds: list[str]) -> str | None:
        first = {item.split: name for sound in sounds for item, name in reversed(uses[sound])}
        return " = ".join(f"{first[split]} ({split})" for split in sorted(first)) if len(first) > 1 else None

    exact = [line for sound in uses if (line := leak([sound]))]
    near = [
        f"probably {line}"
        for sounds in families.values()
        if not any(leak([sound]) for sound in sounds) and (line := leak(sounds))
    ]
    if exact or near:
        summary = (
            f"{plural(len(exact), 'recording', 'are')} in more than one "
            f"split, and {len(near)} more probably are."
        )
        yield Finding("split_audio", "quarantine" if exact else "caution", summary, exact + near)
    else:
        yield Finding("split_audio", "ok", "No recording is in two splits.")


def _duplicates(contents: Contents, like: dict[str, str]) -> Finding:
    """Samples of one split with all their audio in common. One part may serve in many joins."""
    groups = defaultdict(list)
    for item in contents.items:
        sounds = tuple((column, made.get("pcm")) for column, (_, made) in sorted(item.own_audio.items()))
        if sounds and all(sound for _, sound in sounds):
            groups[item.split, *((column, like[sound]) for column, sound in sounds)].append((item, sounds))
    repeated = [group for group in groups.values() if len(group) > 1]
    evidence = [
        f"{'the same' if len({sounds for _, sounds in group}) == 1 else 'probably the same'} audio: "
        + _names(item.name for item, _ in group)
        for group in repeated
    ]
    if not evidence:
        return Finding("duplicates", "ok", "No sample repeats another within its split.")
    extra = sum(len(group) - 1 for group in repeated)
    repeats = (
        "1 sample repeats another within its"
        if extra == 1
        else f"{plural(extra, 'sample', 'repeat')} another within the same"
    )
    return Finding("duplicates", "caution", f"{repeats} split.", evidence)


def check_speakers(contents: Contents) -> Finding:
    if len({item.split for item in contents.items}) < 2:
        return Finding("split_speakers", "ok", "There is one split.")
    # Columns of two names may number speakers in two ways, so only the likeliest is used.
    options = (usual((name, f"{name}A", f"{name}B"), contents.columns) for name in SPEAKERS)
    columns = next(filter(None, options), [])
    splits: dict[str, Counter[str]] = defaultdict(Counter)
    for item in contents.items:
        for speaker in {
            str(item.values[column]) for column in columns if item.values.get(column) not in (None, "")
        }:
            splits[speaker][item.split] += 1
    if not splits:
        return Finding("split_speakers", "unchecked", "No column names the speakers.")
    evidence = [
        f"{speaker}: " + ", ".join(f"{counts[split]} in {split}" for split in sorted(counts))
        for speaker, counts in sorted(splits.items())
        if len(counts) > 1
    ]
    where = f"of the {len(splits)} speakers in {' and '.join(columns)}"
    if evidence:
        summary = f"{len(evidence)} {where} are in more than one split, which flatters a test score."
        return Finding("split_speakers", "caution", summary, evidence)
    return Finding("split_speakers", "ok", f"None {where} is in two splits.")
