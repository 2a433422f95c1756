"""A sample's home is the split that its audio had in an earlier version."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.io.canonical import fingerprint
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.versions import storage
from seamline.versions.identity import (
    Parts,
    any_same_audio,
    labelled,
    merged,
    parts_of,
    with_label,
    without_pcm,
)
from seamline.versions.previous import Previous
from seamline.versions.recognition import (
    find_copies,
    fingerprints_of,
    landmarks_from_release,
    landmarks_from_sources,
)

HOME = Working("home", "string")
SEVERAL = "several splits"  # the home of a sample that holds audio of more than one


def homes(previous: Previous, uids: Sequence[str], parts: Parts) -> list[str | None]:
    """By the hashes of the recordings, which a release's candidates have too."""
    if previous.audio is None:
        return [
            kept.split if (kept := previous.sample(uid)) else previous.choice("home", uid) for uid in uids
        ]
    parts = {side: without_pcm(own) for side, own in parts.items()}
    splits = sorted(previous.audio["label"].unique().to_pylist())
    held = np.array([any_same_audio(with_label(previous.audio, split), parts) >= 0 for split in splits])
    by_uid = any(key.startswith("home:") for key in previous.choices)
    found: list[str | None] = []
    for uid, column in zip(uids, held.reshape(len(splits), len(uids)).T.tolist(), strict=True):
        own = [split for split, is_held in zip(splits, column, strict=True) if is_held]
        if len(own) > 1:  # an earlier release may have had its audio on two sides
            found.append(kept.split if (kept := previous.sample(uid)) and kept.split in own else SEVERAL)
        else:
            found.append(own[0] if own else previous.choice("home", uid) if by_uid else None)
    return found


class FindHomes(Stage[None]):
    """Recognise earlier audio in the new recordings, and store with the release all that it inherited."""

    verified = ()  # with `Inherit`

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        if not (previous := self.context.previous):
            return self.output()
        parts = parts_of(samples)
        # A release's own recipe brings the result of this search with it.
        searched = fingerprint(
            sorted({r for own in parts.values() for r in own["recording"].unique().to_pylist()})
        )
        if previous.audio is not None and previous.searched != searched:
            audio = self._recognised(previous, samples, parts, engine)
            previous = replace(previous, audio=audio, searched=searched)
        out = self.output({HOME: homes(previous, samples["uid"], parts)})
        present = samples.within("found")["uid"] if previous.renamed else []  # not the withdrawn
        renamed = {uid: previous.renamed[uid] for uid in present if uid in previous.renamed}
        out.contents.inputs = storage.previous_files(replace(previous, renamed=renamed))
        return out

    def _recognised(self, previous: Previous, samples: Samples, parts: Parts, engine: Engine) -> pa.Table:
        """The earlier audio, with landmarks for what this version lacks, and with its copies in new files."""
        everything = samples.within("found")
        audio, fingerprints = previous.audio, fingerprints_of(everything, parts_of(everything))
        assert audio is not None
        now = pa.concat_tables(parts.values())
        pcm, released = np.asarray(audio["pcm"]), np.asarray(audio["pcm"]) != 0
        absent = released & ~np.isin(pcm, now["pcm"])
        audio = _sharing_landmarks(audio, self.context.exclusions.audio) if self.context.exclusions else audio
        audio = landmarks_from_sources(audio, fingerprints, engine.store, coarse=True, wanted=absent)
        audio = landmarks_from_release(audio, previous.release, wanted=absent)

        known = set(audio["recording"].filter(released).to_pylist())
        new = {key: ref for key, ref in fingerprints.items() if key[0] not in known}
        if not new:
            return audio
        present = audio.filter(released & (np.asarray(pc.binary_length(audio["landmarks"])) == 0))
        present = landmarks_from_sources(present, fingerprints, engine.store, coarse=False)
        copies = [
            find_copies(audio, new, engine, coarse=True),
            find_copies(present, new, engine, coarse=False),
        ]
        return merged([audio, *copies, _same_samples(audio.filter(released), now, known)])


class KeepLandmarks(Stage[None]):
    """Earlier audio that this version rejects is in no shard, so the next one needs its landmarks."""

    on, verified = "selected", ()

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output()
        if stored := samples.record.contents.inputs.get(storage.AUDIO):
            audio, found = storage.parquet_table(stored), samples.within("found")
            released = pa.concat_tables(parts_of(samples).values())["pcm"]
            left = (np.asarray(audio["pcm"]) != 0) & ~np.isin(audio["pcm"], released)
            if not left.any():
                return out
            fingerprints = fingerprints_of(found, parts_of(found))
            audio = landmarks_from_sources(audio, fingerprints, engine.store, coarse=True, wanted=left)
            previous = self.context.previous
            audio = landmarks_from_release(audio, previous.release if previous else None, left)
            out.contents.inputs[storage.AUDIO] = storage.parquet_bytes(audio)
        return out


def _sharing_landmarks(audio: pa.Table, withdrawn: pa.Table) -> pa.Table:
    """Withdrawn audio has its landmarks already, and keeps its split in case it is lifted."""
    if not len(withdrawn):
        return audio
    theirs = withdrawn.filter(pc.not_equal(withdrawn["pcm"], 0))
    landmarks = theirs["landmarks"].take(pc.index_in(audio["pcm"], theirs["pcm"].combine_chunks()))
    shared = audio.drop_columns("landmarks").append_column("landmarks", landmarks.fill_null(b""))
    return merged([audio, shared])


def _same_samples(audio: pa.Table, now: pa.Table, known: set[int]) -> pa.Table:
    """The stretches of new recordings that have the very samples of earlier ones."""
    new = now.filter(~np.isin(now["recording"], list(known)))
    copies = new.join(audio.select(["pcm", "label"]), "pcm", join_type="inner", use_threads=False)
    return labelled(without_pcm(copies), copies["label"])
