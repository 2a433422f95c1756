"""Recognise a withdrawn speaker in new recordings after their own audio has left the source.

A release keeps no voiceprint, so the voice is taken from the shards of an earlier release.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from seamline.audio.pcm import to_int16
from seamline.engine.audio import Stored, store_audio
from seamline.engine.runner import Engine
from seamline.pipeline.samples import Samples, Working
from seamline.release.shard_audio import parts_at
from seamline.stages.diarize.clustering import cluster
from seamline.stages.diarize.stage import SPEAKER_SOURCE, Diarize, DiarizeSettings, name_voices
from seamline.versions.exclusions import Exclusions, rule_hash
from seamline.versions.identity import labelled, parts_of, same_audio, with_label
from seamline.versions.recognition import refuse_unreadable, released_parts
from seamline.versions.renames import NEW

_ENOUGH_S = 30  # of speech to know a voice by, unless that is over half of all that was withdrawn


def with_withdrawn_voices(samples: Samples, engine: Engine) -> Samples:
    """The context's exclusions gain the new clips in those voices, and note the voices that none has."""
    found, settings = samples.context.exclusions, samples.context.settings(Diarize)
    if not (found and found.rules and settings and SPEAKER_SOURCE.name in samples.fields):
        return samples
    clips = samples.within("candidates")
    guessed = np.array(clips[SPEAKER_SOURCE.name]) == "model"
    asked = guessed & np.array(clips[NEW], bool)
    if not asked.any():
        return samples
    held_s, rules = defaultdict(float, found.in_source), found.rules.items()
    enough = {key: min(_ENOUGH_S, rule.seconds / 2) for key, rule in rules if rule.column == "speaker"}
    absent = {key for key in enough if held_s[key] <= enough[key]}
    heard = list(_released_clips(found, absent, engine))
    for key, stored in heard:
        held_s[key] += stored.frames / samples.sample_rate
    found = replace(found, voiceless=frozenset(key for key in absent if held_s[key] <= enough[key]))
    if heard:
        keys = {value: key for key in absent for value in found.rules[key].values}
        voices = _voices(settings, clips, guessed, asked, heard, engine)
        voices = [keys.get(rule_hash("speaker", voice), voice) for voice in voices]
        theirs = [position for position in np.flatnonzero(asked) if voices[position] in absent]
        found = found.holding(labelled(parts_of(clips.take(theirs))[""], [voices[at] for at in theirs]))
    return replace(samples, context=replace(samples.context, exclusions=found))


def _released_clips(found: Exclusions, keys: set[str], engine: Engine) -> Iterator[tuple[str, Stored]]:
    """The clips of these rules, each from the first release that has it."""
    audio, taken = with_label(found.audio, *keys), set[int]()
    for release in found.releases if keys else ():
        own, rate = released_parts(release)[""], release.provenance.sample_rate
        hits = np.where(np.isin(own["pcm"], list(taken)), -1, same_audio(audio, own))
        labels, places = audio["label"].to_pylist(), [(at, "") for at in np.flatnonzero(hits >= 0).tolist()]
        with refuse_unreadable(release):
            for (position, _), sound in parts_at(release, places):
                yield labels[hits[position]], Stored.of(store_audio(engine.store, to_int16(sound), rate))
        taken |= set(own["pcm"].filter(hits >= 0).to_pylist())


def _voices(
    settings: DiarizeSettings,
    clips: Samples,
    guessed: np.ndarray,
    asked: np.ndarray,
    heard: Sequence[tuple[str, Stored]],
    engine: Engine,
) -> list[str]:
    """Each clip's voice, had the withdrawn clips been in the source. Their voices are their rules' keys."""
    sensor, member = settings.sensor(), Working(clips.sample_type.parts[""])
    theirs = Samples(clips.context, clips.record).plus({member: [stored._asdict() for _, stored in heard]})
    vectors = [parts[0] for own in (clips, theirs) for parts in sensor.vectors(own, engine, clips.context)]
    seconds = np.append(clips.seconds(), theirs.seconds())
    groups = cluster(np.array(vectors), seconds, settings.likeness()).tolist()
    speakers = clips["speaker"]
    given = [None if guess else name for name, guess in zip(speakers, guessed, strict=True)]
    earlier = [name if old else None for name, old in zip(speakers, guessed & ~asked, strict=True)]
    names = name_voices(groups, given + [None] * len(heard), earlier + [key for key, _ in heard], groups)
    return [names[group] for group in groups]
