"""Find the samples of a build that each correction means."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.pipeline.samples import Columns, Samples, Working
from seamline.versions.corrections.edits import Corrections, Edit, Outcome, Part
from seamline.versions.corrections.load import speaker_column
from seamline.versions.identity import KNOWN, cuts_of, labelled, merged, same_audio, same_cuts, with_label
from seamline.versions.recognition import (
    find_copies,
    fingerprints_of,
    landmarks_from_release,
    landmarks_from_sources,
)

_REACHED = Working("corrections", "string")
Places = set[int]  # of parts: all of the first side's, then all of the next


class Matcher:
    def __init__(self, corrections: Corrections, samples: Samples, engine: Engine) -> None:
        self._corrections, self._samples, self._engine = corrections, samples, engine
        self._sides, parts = list(samples.sample_type.parts), cuts_of(samples)
        self._cuts, self._fingerprints = pa.concat_tables(parts.values()), fingerprints_of(samples, parts)
        self._uids = samples["uid"]
        self._position = {uid: position for position, uid in enumerate(self._uids)}

    def matched(self) -> Corrections:
        """With the parts that each edit reaches."""
        edits = [edit.model_copy() for edit in self._corrections.edits]
        self._match_samples([edit for edit in edits if edit.by == "uid"])
        by_speaker = sorted((edit for edit in edits if edit.by == "speaker"), key=lambda edit: edit.version)
        for version, own in groupby(by_speaker, lambda edit: edit.version):
            earlier, now = [edit for edit in edits if edit.version < version], list(own)
            before = Outcome.of(earlier)
            self._match_speakers([edit for edit in now if not edit.is_flag], before)
            # `drop` and `keep` name a speaker as this version's renames leave them, or else as they were.
            flags = [edit for edit in now if edit.is_flag]
            renames = [edit for edit in edits if edit.version == version and not edit.is_flag]
            self._match_speakers(flags, Outcome.of([*earlier, *renames]))
            self._match_speakers([edit for edit in flags if not edit.parts], before)
        return replace(self._corrections, edits=edits)

    def _parts(self, places: Places) -> list[Part]:
        count = len(self._uids)
        return sorted((self._uids[place % count], self._sides[place // count]) for place in places)

    def _places(self, parts: list[Part]) -> list[int]:
        return [self._sides.index(side) * len(self._uids) + self._position[uid] for uid, side in parts]

    def _same_cuts(self, known: pa.Table, by_samples: bool = False) -> dict[str, Places]:
        """By label. With `by_samples`, also the parts in other recordings that have the very samples."""
        found: dict[str, Places] = defaultdict(set)
        labels, pairs = known["label"].to_pylist(), same_cuts(known, self._cuts)
        theirs, ours = np.asarray(known["recording"]), np.asarray(self._cuts["recording"])
        for position, place in pairs[:, by_samples | (theirs[pairs[0]] == ours[pairs[1]])].T.tolist():
            found[labels[position]].add(place)
        return found

    def _whole(self, edit: Edit, places: Places) -> Places:
        """To drop or keep a pair, both of its parts must be the ones that were named."""
        count, sides = len(self._uids), range(len(self._sides))
        return {p for p in places if not edit.is_flag or all(p % count + n * count in places for n in sides)}

    def _match_samples(self, edits: list[Edit]) -> None:
        corrections, store, previous = self._corrections, self._engine.store, self._samples.context.previous
        keys, bound = [edit.key for edit in edits], set(corrections.audio["label"].to_pylist())
        tables = [corrections.audio]
        for edit in edits:
            if edit.key not in bound and not corrections.frozen and edit.name in self._position:
                places = self._places([(str(edit.name), side) for side in edit.sides])
                tables.append(labelled(self._cuts.take(places), [edit.key] * len(places)))
        audio = merged(tables)
        known = landmarks_from_sources(with_label(audio, *keys), self._fingerprints, store, coarse=True)
        known = landmarks_from_release(known, previous.release if previous else None)
        everywhere = pa.concat_tables([known, find_copies(known, self._fingerprints, self._engine, True)])
        direct, anywhere = self._same_cuts(known), self._same_cuts(everywhere, by_samples=True)
        for edit in edits:
            every = self._whole(edit, anywhere[edit.key])
            own = self._whole(edit, direct[edit.key]) or every
            edit.parts, edit.copies = self._parts(own), self._parts(every - own)
        lost = [edit for edit in edits if edit.values() and not anywhere[edit.key]]
        if problems := list(self._cut_differently(lost, everywhere)):
            raise InputError(
                "The audio of these corrections is now cut differently, or their uid names other audio. "
                "Cut it as before, or remove the rows and correct the new samples with `seamline review`. "
                "To give up those of earlier versions, set `corrections.inherit: false`:",
                problems,
            )
        if problems := list(self._contradictions(edits)):
            raise InputError("These corrections give one piece of audio different values:", problems)

    def _cut_differently(self, edits: list[Edit], known: pa.Table) -> Iterator[str]:
        known = with_label(known, *[edit.key for edit in edits])
        hits = same_audio(self._cuts, known).tolist()
        now = {key: place for key, place in zip(known["label"].to_pylist(), hits, strict=True) if place >= 0}
        for edit in edits:
            if edit.key in now:
                yield f"{self._corrections.title(edit)} now overlaps {self._parts({now[edit.key]})[0][0]}"
            elif edit.key in self._corrections.new and edit.name in self._position:
                yield f"{self._corrections.title(edit)} is other audio now"

    def _contradictions(self, edits: list[Edit]) -> Iterator[str]:
        first: dict[tuple[int, str, Part], Edit] = {}
        for edit in edits:
            rivals = {
                other.key: other
                for column, value in edit.values().items()
                for part in edit.parts
                if getattr(other := first.setdefault((edit.version, column, part), edit), column) != value
            }
            yield from (" and ".join(map(self._corrections.title, (o, edit))) for o in rivals.values())

    def _match_speakers(self, edits: list[Edit], so_far: Outcome) -> None:
        """A row means whoever has its name, unless its audio has left that name: then it follows that."""
        if not edits:
            return
        if self._corrections.frozen:
            for edit in edits:
                edit.parts = [part for part in edit.parts if part[0] in self._position]
            return
        samples, previous = self._samples, self._samples.context.previous
        columns = [speaker_column(samples.fields, side) for side in self._sides]
        names = np.array([name for column in columns for name in samples[column]], object)
        names[self._places(list(so_far.speaker))] = list(so_far.speaker.values())
        encoded = pa.array(names, pa.string()).dictionary_encode()
        speakers, numbers = encoded.dictionary.to_pylist(), np.asarray(encoded.indices.fill_null(-1))
        guessed = np.array([source == "model" for column in columns for source in samples[_source(column)]])
        follows = numbers >= 0
        follows[self._places(list(so_far.identified))] = False
        seconds = np.asarray(pc.subtract(self._cuts["end_s"], self._cuts["start_s"]))
        earlier = previous.audio if previous and previous.audio is not None else KNOWN.empty_table()
        seen = same_audio(earlier, self._cuts) >= 0 if previous else np.ones(len(names), bool)
        for edit in edits:
            known = with_label(self._corrections.audio, edit.key)
            if previous and not (same_audio(known, self._cuts) >= 0).any():  # it may be in other files now
                known = landmarks_from_release(known, previous.release)
                known = merged([known, find_copies(known, self._fingerprints, self._engine, True)])
            own = (same_audio(known, self._cuts) >= 0) & follows
            named = numbers == (speakers.index(edit.name) if edit.name in speakers else -2)
            if own.any() and not (own & named).any():
                theirs, others = (
                    np.bincount(numbers[mask], seconds[mask], len(speakers))
                    for mask in (own, seen & follows & ~own)
                )
                named = np.isin(numbers, np.flatnonzero(theirs > others))
            # A model may group the clips otherwise than it did when the user heard them.
            heard = {place for place in self._same_cuts(known)[edit.key] if guessed[place] and follows[place]}
            edit.parts = self._parts(heard | set(np.flatnonzero(named).tolist()))


def _source(column: str) -> str:
    return column.replace("speaker", "speaker_source")


def as_columns(matched: Corrections, samples: Samples) -> Columns:
    """The numbers of the edits that reach each part, for the later stages. A copy's have a minus."""
    numbers: dict[Part, list[int]] = defaultdict(list)
    for number, edit in enumerate(matched.edits, 1):
        for signed, parts in ((number, edit.parts), (-number, edit.copies)):
            for part in parts:
                numbers[part].append(signed)
    return {
        _REACHED.of(side): [
            " ".join(map(str, numbers.get((uid, side), ()))) or None for uid in samples["uid"]
        ]
        for side in samples.sample_type.parts
    }


def applied_to(samples: Samples) -> list[Edit]:
    """The edits, with the parts of these samples that they reach."""
    given = samples.context.corrections.edits if samples.context.corrections else []
    edits = [edit.model_copy(update={"parts": [], "copies": []}) for edit in given]
    for side in samples.sample_type.parts if edits else ():
        own = samples.take(np.flatnonzero(samples.arrow(_REACHED.of(side)).is_valid()))
        for uid, numbers in zip(own["uid"], own[_REACHED.of(side)], strict=True):
            for number in map(int, numbers.split()):
                edit = edits[abs(number) - 1]
                (edit.parts if number > 0 else edit.copies).append((uid, side))
    return edits


def as_stored(corrections: Corrections, samples: Samples, engine: Engine) -> Corrections:
    """For these samples alone. Of audio that is gone, as a withdrawal's is, no word and no name is kept."""
    parts, position = cuts_of(samples), {uid: at for at, uid in enumerate(samples["uid"])}
    edits, idle, rows = [], [], defaultdict(list)
    texts = Outcome.of(applied := applied_to(samples)).text
    for edit in applied:
        own, copies = edit.parts, edit.copies
        if edit.text and not edit.listed and all(texts[part] != edit.text for part in (*own, *copies)):
            edit.text = None  # a later row overrules it
        gone = {} if own or copies else {"name": None, "text": None, "new_speaker": None, "keep": None}
        edit = edit.model_copy(update={"parts": own or copies, "copies": copies if own else []} | gone)
        if not (edit.listed or edit.values()):
            continue
        edits.append(edit)
        idle += [edit.key] * bool(gone)
        for uid, side in edit.parts:
            rows[side].append((position[uid], edit.key))
    audio = merged(
        labelled(parts[side].take([at for at, _ in own]), [key for _, key in own])
        for side, own in rows.items()
    )
    by_uid = pa.array([edit.key for edit in edits if edit.by == "uid"], pa.string())
    wanted = np.asarray(pc.is_in(audio["label"], by_uid))
    audio = landmarks_from_sources(audio, fingerprints_of(samples, parts), engine.store, True, wanted)
    return replace(corrections, edits=edits, audio=merged([audio, with_label(corrections.audio, *idle)]))
