"""Withdrawals with no audio to go by: take it from an older release, or refuse recordings that may be it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from seamline.errors import InputError
from seamline.io.markup import plural
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples, rows_in
from seamline.release.verify.opening import Opened
from seamline.versions.exclusions import REUSABLE, Exclusions, Rule
from seamline.versions.previous import hashed_id
from seamline.versions.recognition import candidates_of
from seamline.versions.renames import NEW


def _by_name_alone(found: Exclusions, context: Context) -> set[str]:
    """The rules of format 1 whose files were not all found, and those on speakers who had left the source."""
    pairs = found.audio.group_by(["label", "recording"]).aggregate([])
    counts, previous = Counter(pairs["label"].to_pylist()), context.previous
    return {
        key
        for key, rule in found.rules.items()
        if counts[key] < rule.recordings or (not counts[key] and previous and previous.choice("seen", key))
    }


def _never_heard(found: Exclusions) -> set[str]:
    """The rules with a recording that was never released, and left the source before it was withdrawn."""
    audio = found.audio
    heard = audio["recording"].filter(
        pc.or_(pc.not_equal(audio["pcm"], 0), pc.not_equal(audio["landmarks"], b""))
    )
    return set(audio["label"].filter(~np.isin(audio["recording"], heard)).to_pylist())


def with_earlier(found: Exclusions, release: Opened, context: Context) -> Exclusions:
    """The rules that hold by name alone gain the audio that had that name in this release."""
    if release.provenance.sample_type != context.sample_type:
        raise InputError(f"exclude.earlier: {release.inventory.title} was made by another builder.")
    unbound = {key for key, rule in found.rules.items() if rule.files or rule.stretches}
    wanted = _by_name_alone(found, context) | unbound
    named = Exclusions({key: Rule(column=found.rules[key].column, values={key}) for key in wanted})
    candidates, parts = candidates_of(release)
    named = named.bound(candidates, parts)
    usable = (
        candidates[f"file{side}"].filter(pc.not_equal(own["recording"], 0)) for side, own in parts.items()
    )
    had = {hashed_id("file", name) for names in usable for name in names.unique().to_pylist()}
    gained = found.holding(named.audio).copy()
    for rule in map(gained.rules.__getitem__, named.matched):  # other audio may have those names now
        rule.recordings = max(rule.recordings, len(rule.file_names()))
        rule.files, rule.stretches = rule.files - had, {cut for cut in rule.stretches if cut[0] not in had}
        rule.values = set() if rule.column in REUSABLE else rule.values
    return replace(gained, releases=[*found.releases, release])


def refuse_unchecked(found: Exclusions, samples: Samples) -> list[str]:
    """New audio may be withdrawn audio under another name, or a withdrawn voice. Returns the notes."""
    if not found.rules or samples.arrow(NEW).null_count == len(samples):
        return []
    new = samples.within("candidates")
    new = new.take(pc.indices_nonzero(new.arrow(NEW)))
    unchecked = _by_name_alone(found, samples.context) | _never_heard(found)
    if found.voiceless and not unchecked:
        new = new.take(pc.indices_nonzero(pc.equal(new.arrow("speaker_source"), "model")))
    if not (len(new) and (unchecked := unchecked | found.voiceless)):
        return []
    said = (
        f"Some audio of {plural(len(unchecked), 'withdrawal')} is in neither the source nor the previous "
        "release, so new recordings cannot be checked for that audio or that speaker."
    )
    if found.allow_unchecked:
        return [f"{said} They are released, as `exclude.allow_unchecked` asks."]
    files = rows_in(*(new.arrow(f"file{side}") for side in samples.sample_type.parts))
    older = "" if len(found.releases) > 1 else ", or name an older release that holds it as `exclude.earlier`"
    raise InputError(
        f"{said} Put it back in the source under its old name{older}. If you have no copy, check these new "
        "recordings yourself and set `exclude.allow_unchecked: true`:",
        sorted({name for names in files for name in names}),
    )
