"""The recipe's `previous`: open that release, or what a version kept of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import CheckFailed, InputError
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.verify.opening import open_small
from seamline.sample_types import CLIPS
from seamline.services.hub.remote import is_address
from seamline.settings import Need, Settings, beside_recipe
from seamline.stages.measure.prosody import MeasureProsody
from seamline.versions import storage
from seamline.versions.inherited_state import for_prosody, inherited_state
from seamline.versions.previous import Previous

_OTHER_TRACKER = (
    "The previous version's prosody came from another pitch tracker. Every clip is measured again, and the "
    "cues' references and any buckets of a prosody column are fitted again. Splits and the selection stay."
)


def _location(value: str, info: pydantic.ValidationInfo) -> str:
    return value.strip() if is_address(value) else str(beside_recipe(value, info))


class PreviousSettings(Settings):
    release: Annotated[str, pydantic.Field(min_length=1), pydantic.AfterValidator(_location)]
    refit: bool = False

    def needs(self) -> list[Need]:
        return [Need("service", f"the Hub, for {self.release}")] if is_address(self.release) else []


def shorthand(key: str) -> pydantic.BeforeValidator:
    """A bare path stands for the section's main key."""
    return pydantic.BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


def read_beside(file: Path) -> storage.Read:
    """For a release's own recipe, which names a file of its inputs/."""

    def read(name: str, parse: Callable[[Path], Any]) -> Any:
        try:
            return parse(path := file.with_name(Path(name).name))
        except Damage as damage:
            raise InputError(f"{path} {damage}.") from None

    return read


def _check(evidence: Evidence) -> Iterator[str]:
    previous = evidence.previous
    if not previous or previous.digest != evidence.provenance["previous"]:
        yield f"{names.PROVENANCE}: its `previous` is not the release that {names.INPUTS}/ inherits from"
        return
    for row in evidence.rows("split"):
        if (home := previous.home(row["uid"])) not in (None, row["split"]):
            yield f"{names.MANIFEST}: {row['uid']}: it was in {home} in an earlier version"


class Inherit(Stage[PreviousSettings]):
    key, section, on = "previous", Annotated[PreviousSettings, shorthand("release")], "found"
    verified = CustomCheck(_check, "Every sample has the split that inputs/ says it had before.")

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, where = self.output(), self.settings.release
        path = Path(where)
        if self.build.dry_run and is_address(where):
            out.notes.append(f"{where} was not read, so what it excludes is still counted here.")
            return out
        if path.name == storage.PREVIOUS and path.is_file():
            previous = storage.read_previous(read_beside(path))
            assert previous
            if self.settings.refit != previous.refit:
                raise InputError(f"To change `refit`, name the previous release itself, and not {path.name}.")
            out.inputs = {name: path.with_name(name).read_bytes() for name in storage.FILES}
        elif path.resolve() == self.build.output and not (path / names.SUMS).exists():
            out.notes.append(f"{path} holds no release yet, so this is the first version.")
            return out
        else:
            previous = self._from_release(where)
            out.inputs = storage.to_files(previous)
        if (
            self.sample_type == CLIPS
            and (fit := for_prosody(previous, MeasureProsody.version)) is not previous
        ):
            previous, out.inputs = fit, storage.to_files(fit)
            out.notes.append(_OTHER_TRACKER)
            out.caveats.append(_OTHER_TRACKER)
        out.previous = previous
        out.recipe["previous"] = {
            "release": f"{names.INPUTS}/{storage.PREVIOUS}",
            "refit": previous.refit,
        }
        out.facts = {"previous": previous.digest, "version": previous.version + 1}
        self._check_split(previous)
        return out

    def _from_release(self, where: str) -> Previous:
        opened = open_small(where)
        if opened.provenance.sample_type != self.sample_type:
            raise InputError(
                f"previous: {where} holds {opened.provenance.builder}, not {self.sample_type.builder}."
            )
        previous = None if opened.inventory.problems else inherited_state(opened)
        if previous is None or opened.inventory.problems:
            raise CheckFailed(f"The previous release, {where}, is damaged:", opened.inventory.problems)
        if not self.settings.refit:
            return previous
        kept = {key: choice for key, choice in previous.choices.items() if not key.startswith("partner:")}
        return replace(previous, refit=True, frozen={}, choices=kept, next_shard={})

    def _check_split(self, previous: Previous) -> None:
        split = self.build.recipe.split
        if previous.split_by and previous.split_by != (split and split.by):
            raise InputError(
                f"The previous release is split by {previous.split_by}, and a version keeps its splits. "
                f"Set `split: {{by: {previous.split_by}}}`, or start afresh without `previous`."
            )
