"""Store the corrections with the release, count them, and check them in `verify --deep`."""

from collections.abc import Iterator, Sequence

import numpy as np

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import TEXT
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, Evidence, rows_of
from seamline.pipeline.samples import REJECTION, SELECTED, Samples, kind_of
from seamline.pipeline.stage import Output
from seamline.release import names
from seamline.stages.correct.apply import CORRECTED, DROPPED, CorrectionStage, outcome_of
from seamline.stages.diarize.stage import SPEAKER, SPEAKER_SOURCE
from seamline.stages.transcribe.stage import TEXT_SOURCE
from seamline.versions.corrections.edits import STORED, Corrections, Outcome, files_of
from seamline.versions.corrections.load import speaker_column
from seamline.versions.corrections.match import as_stored
from seamline.versions.exclusions import Exclusions, rule_hash
from seamline.versions.previous import hashed_id


def _counts(found: Outcome, released: set[str], rejections: Sequence[str | None]) -> dict[str, int]:
    return {
        "texts": sum(uid in released for uid, _ in found.text),
        "speakers": sum(uid in released for uid, _ in found.speaker),
        "dropped": sum(kind_of(reason) == DROPPED for reason in rejections if reason),
        "kept": len(found.kept & released),
    }


def _check(release: Evidence) -> Iterator[str]:
    found, table, theirs = (
        outcome_of(release.context),
        release.candidates,
        release.provenance["passed_through"],
    )
    for side in release.sample_type.parts:
        shared = speaker_column(table.column_names, side).removeprefix(SPEAKER.name)
        for column, source, due in (
            (TEXT.name + side, TEXT_SOURCE.name + side, found.text),
            (SPEAKER.name + shared, SPEAKER_SOURCE.name + shared, found.speaker),
        ):
            for row in rows_of(table, ("uid", column, source)) if due or source in table.column_names else ():
                value, marked = due.get((row["uid"], side)), row.get(source) == CORRECTED
                if value is not None and not (marked and row.get(column) == value):
                    yield f"{row['uid']}: its {column} or {source} is not as {STORED} corrects it"
                elif value is None and marked and source not in theirs and (shared or not side):
                    yield f"{row['uid']}: its {source} is {CORRECTED}, and {STORED} does not correct it"
    uids, rejections = (table[name].to_pylist() for name in ("uid", "rejection"))
    for uid, reason in zip(uids, rejections, strict=True):
        if (reason is None) if uid in found.dropped else (reason and kind_of(reason) == DROPPED):
            yield f"{uid}: whether it was dropped is not as {STORED} says"
    edits = release.context.corrections.edits if release.context.corrections else []
    if unknown := {uid for edit in edits for uid, _ in (*edit.parts, *edit.copies)}.difference(uids):
        yield f"{STORED}: corrects {min(unknown)}, which is no candidate"
    counts = _counts(found, set(release.manifest["uid"].to_pylist()), rejections)
    if release.provenance.get("corrections", counts if not edits else None) != counts:
        yield f"{names.PROVENANCE}: its counts of `corrections` are not those of {STORED}"


class RecordCorrections(CorrectionStage):
    """Stores the corrections, after the selection and without the words of withdrawn samples."""

    verified = CustomCheck(
        _check,
        "The corrected values and the dropped samples are exactly those that inputs/ lists.",
        applies=lambda release: (
            "corrections" in release.recipe
            or "corrections" in release.provenance
            or any(
                name.startswith((TEXT_SOURCE.name, SPEAKER_SOURCE.name))
                for name in release.manifest.column_names
            )
        ),
    )

    def run(self, samples: Samples, engine: Engine) -> Output:
        given = self.context.corrections
        assert given
        out, stored = self.output(), as_stored(given, samples, engine)
        out.summary.notes += self._idle(given, stored)
        out.provenance.recipe["corrections"], out.contents.inputs = STORED, files_of(stored)
        found, rejections = Outcome.of(stored.edits), samples[REJECTION]
        released = set(samples.take(np.flatnonzero(samples.arrow(SELECTED).fill_null(False)))["uid"])
        counts = _counts(found, released, rejections)
        out.provenance.facts["corrections"] = out.summary.values["corrections"] = counts
        said = (
            f"The maintainer corrected {plural(counts['texts'], 'text')} and the speaker of "
            f"{plural(counts['speakers'], 'clip' if '' in self.sample_type.parts else 'part')}, dropped "
            f"{plural(counts['dropped'], 'sample')}, and exempted {counts['kept']} from the filter."
        )
        out.summary.notes.append(said)
        out.card.method.append(
            f"**Corrections.** {said} A corrected value has `{CORRECTED}` in `text_source` or "
            f"`speaker_source`, and `{STORED}` lists them all."
        )
        outcomes = zip(samples["uid"], rejections, strict=True)
        if lost := [f"{uid} ({kind_of(why)})" for uid, why in outcomes if why and uid in found.kept]:
            out.summary.notes.append(
                f"`keep` overrules only the filter, and these are still rejected: {', '.join(lost[:10])}."
            )
        return out

    def _idle(self, given: Corrections, stored: Corrections) -> Iterator[str]:
        """A misspelt name must not pass for a correction."""
        reaching = {edit.key for edit in stored.edits if edit.parts} | given.passing
        known, exclusions = set(given.audio["label"].to_pylist()), self.context.exclusions or Exclusions()
        withdrawn = exclusions.uids() | exclusions.rules.keys()
        idle = [edit for edit in given.edits if edit.key not in reaching]
        if unknown := [
            given.title(edit)
            for edit in idle
            if edit.key in given.new
            and edit.key not in known
            and withdrawn.isdisjoint(
                [hashed_id(edit.name), *(rule_hash("speaker", own) for own in (edit.name, edit.new_speaker))]
            )
        ]:
            raise InputError(
                "These corrections name no sample. Correct or remove the rows. A sample that the filter "
                "removes by its speaker or a source's column cannot be corrected or kept:",
                dict.fromkeys(unknown),
            )
        if gone := {given.title(edit) for edit in idle if edit.name}:
            yield (
                f"The audio of {plural(len(gone), 'correction')} is withdrawn or no longer in the source, "
                f"such as {min(gone)}."
            )
