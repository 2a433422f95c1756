"""Keep the same audio off two sides of a split, and say what the splits still share."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples, rows_in
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.stages.select.sentences import sentence_keys
from seamline.stages.select.split import MOVED, Split, rank
from seamline.stages.select.splitter import VOICE_GROUP
from seamline.versions.identity import Parts, any_same_audio, labelled, merged, parts_in, parts_of
from seamline.versions.recognition import find_copies, fingerprints_of, landmarks_from_sources

KIND = "same audio in another split"
_TEXTS = ("text", "source_text")  # the second is that of the recording that a part was cut from


def _taken(parts: Parts, positions: np.ndarray) -> Parts:
    return {side: stretches.take(positions) for side, stretches in parts.items()}


def _known(parts: Parts, label: str) -> pa.Table:
    return merged(labelled(stretches, pa.repeat(label, len(stretches))) for stretches in parts.values())


def _check(release: Evidence) -> Iterator[str]:
    table = release.manifest
    parts, splits = parts_in(table, release.sample_type, release.provenance), table["split"]
    for split in sorted(splits.unique().to_pylist(), key=rank)[:-1]:
        own = np.asarray(pc.equal(splits, split))
        shared = (any_same_audio(_known(_taken(parts, np.flatnonzero(own)), split), parts) >= 0) & ~own
        for uid in compress(table["uid"].to_pylist(), shared):
            yield f"{names.MANIFEST}: {uid}: its audio is in {split} too"


class SeparateAudio(Stage[None]):
    """Where two splits hold the same audio, the held-out one keeps it."""

    rejects = (KIND,)
    verified = CustomCheck(
        _check,
        "No two splits share samples of audio, or overlap in a recording.",
        applies=lambda release: "same_audio_rejected" in release.provenance,
    )

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, splits = self.output(), samples.arrow("split")
        if len(present := sorted(splits.unique().to_pylist(), key=lambda split: (rank(split), split))) < 2:
            return out
        # A copy that only followed its audio into a split gives way to the samples that the source lists
        # there.
        moved = np.asarray(samples.arrow(MOVED).cast(pa.bool_()).fill_null(False))
        turns = 2 * np.asarray(pc.index_in(splits, pa.array(present))).astype(np.int64) + moved
        parts = parts_of(samples)
        for turn in np.unique(turns)[:-1]:
            own, later = np.flatnonzero(turns == turn), np.flatnonzero(turns > turn)
            split, theirs = present[turn // 2], _taken(parts, later)
            fingerprints = fingerprints_of(samples.take(own), _taken(parts, own))
            known = landmarks_from_sources(
                _known(_taken(parts, own), split), fingerprints, engine.store, coarse=False
            )
            copies = find_copies(known, fingerprints_of(samples.take(later), theirs), engine, coarse=False)
            shared = later[any_same_audio(pa.concat_tables([known, copies]), theirs) >= 0]
            out.rejections |= dict.fromkeys(shared.tolist(), f"{KIND}: {split} has it")
            turns[shared] = -1
        count = out.provenance.facts["same_audio_rejected"] = len(out.rejections)
        said = (
            f"{plural(count, 'candidate')} had audio that a held-out split holds too, and had to be rejected."
        )
        out.summary.notes += [said] * bool(count)
        out.card.method.append(
            "**No audio on two sides.** The splits were compared by their samples, by overlap within a "
            "recording, and by acoustic fingerprints." + f" {said}" * bool(count)
        )
        return out


class CheckSplits(Stage[None]):
    """Refuse an empty split, and say which speakers and recordings still lie on two sides."""

    on = "selected"
    verified = ()

    def reads(self) -> tuple[str, ...]:
        return "split", "file_sha256", "speaker", *_TEXTS

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, present = self.output(), samples.arrow("split").unique().to_pylist()
        for said in (*self._empty(samples, present), *(self._shared(samples) if len(present) > 1 else ())):
            out.summary.notes.append(said)
            out.card.caveats.append(said)
        if len(present) > 1 and (count := self._shared_sentences(samples)):
            out.card.caveats.append(
                f"The splits share {plural(count, 'sentence')}, which may flatter held-out figures."
            )
        return out

    def _empty(self, samples: Samples, present: list[str]) -> Iterator[str]:
        asked, previous, exclusions = (
            self.context.settings(Split),
            self.context.previous,
            self.context.exclusions,
        )
        wanted = set(asked.shares() if asked else ())
        before = {kept.split for kept in previous.samples.values()} if previous else set()
        if not (empty := " and ".join(sorted((wanted | before) - set(present)))):
            return
        never_filled = asked and asked.min_groups and before <= set(present)
        if exclusions and exclusions.rules and not never_filled:  # a withdrawal is always possible
            yield (
                f"The {empty} split is empty, now that the withdrawn samples are out. No released audio can "
                "move into it, so it stays empty until a version adds new audio."
            )
        elif asked and asked.shares().keys() - set(present):
            sides = samples.record.provenance.facts["split"]["groups"]
            groups = sum(sides.values())
            by = asked.by if isinstance(asked.by, str) else asked.by[0]
            alike = " Guessed speakers who sound alike count as one." * (VOICE_GROUP.name in samples.fields)
            enough = groups >= (asked.min_groups or len(wanted)) and wanted - sides.keys() and not previous
            if by == "speaker" and enough and any(samples.unrestricted()[VOICE_GROUP.name]):
                unsure = (
                    f"There is no {empty} split, since `diarize` cannot tell these voices apart well enough "
                    "to keep each person on one side. To get one, name the speakers in the source."
                )
                if not asked.min_groups:
                    raise InputError(f"{unsure} Or split by another column, or drop `split`.")
                yield unsure
                return
            if asked.min_groups:
                values = plural(groups, "distinct value")
                yield f"There is no {empty} split, since the samples have only {values} of `{by}`.{alike}"
                return
            raise InputError(
                f"The {empty} split would be empty: there are {groups} distinct values of {by} "
                f"and {len(samples)} selected samples.{alike} Split by another column, select more, or drop "
                "`split`." + " The previous version's groups cannot move." * bool(previous)
            )
        else:
            yield f"The {empty} split of the previous version is empty now."

    def _shared(self, samples: Samples) -> Iterator[str]:
        if count := self._on_two_sides(samples, "speaker"):
            whose = (
                "The splits" if self.context.settings(Split) else "The source's own splits are kept, and they"
            )
            yield (
                f"{whose} share {plural(count, 'speaker')}, so held-out figures say little about new "
                "speakers."
            )
        if count := self._on_two_sides(samples, "file_sha256"):
            yield (
                f"The splits hold different stretches of {plural(count, 'source file')}. They "
                "share its room and "
                "microphone, so held-out figures may be too good."
            )

    def _shared_sentences(self, samples: Samples) -> int:
        splits: dict[int, set[str]] = defaultdict(set)
        for column in (name + side for name in _TEXTS for side in self.sample_type.parts):
            for text, split in rows_in(samples.arrow(column), samples.arrow("split")):
                if keys := sentence_keys(text):
                    splits[min(keys)].add(split)
        return sum(len(own) > 1 for own in splits.values())

    def _on_two_sides(self, samples: Samples, name: str) -> int:
        columns = [name + side for side in self.sample_type.parts if name + side in samples.fields]
        tables = [
            pa.table({"value": samples.arrow(column).cast(pa.string()), "split": samples.arrow("split")})
            for column in columns
        ]
        if not tables:
            return 0
        counts = (
            pa.concat_tables(tables).drop_null().group_by("value").aggregate([("split", "count_distinct")])
        )
        return int(np.count_nonzero(np.asarray(counts["split_count_distinct"]) > 1))
