"""The recipe's `previous`: open that release, or what a version kept of it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import pydantic

from seamline.errors import CheckFailed, InputError
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.record import Record
from seamline.pipeline.stage import Component, ComponentClass
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.verify.opening import open_small
from seamline.services.hub.remote import is_address
from seamline.settings import Need, Settings, beside_recipe
from seamline.versions import storage
from seamline.versions.homes import homes
from seamline.versions.identity import parts_in
from seamline.versions.inherited_state import inherited_state
from seamline.versions.previous import Previous


def _location(value: str, info: pydantic.ValidationInfo) -> str:
    return value.strip() if is_address(value) else str(beside_recipe(value, info))


Location = Annotated[str, pydantic.Field(min_length=1), pydantic.AfterValidator(_location)]  # of a release


def hub_needs(*locations: str) -> list[Need]:
    return [Need("service", f"the Hub, for {where}") for where in locations if is_address(where)]


class PreviousSettings(Settings):
    release: Location
    """The previous release: a folder, or hf://datasets/owner/name@revision."""
    refit: bool = False
    """Recompute what a version normally inherits from the previous release: the selection, the shards,
    guessed speakers and statistics such as the buckets' boundaries. The splits, withdrawals, corrections and
    sample rate are still inherited."""

    def needs(self) -> list[Need]:
        return hub_needs(self.release)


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
    previous = evidence.context.previous
    if not previous or previous.digest != evidence.provenance["previous"]:
        yield f"{names.PROVENANCE}: its `previous` is not the release that {names.INPUTS}/ inherits from"
        return
    uids, parts = (
        evidence.manifest["uid"].to_pylist(),
        parts_in(evidence.manifest, evidence.sample_type, evidence.provenance),
    )
    for uid, split, home in zip(
        uids, evidence.manifest["split"].to_pylist(), homes(previous, uids, parts), strict=True
    ):
        if home not in (None, split):
            yield f"{names.MANIFEST}: {uid}: it was in {home} in an earlier version"


class Inherit(Component[PreviousSettings]):
    key, section = "previous", Annotated[PreviousSettings, shorthand("release")]
    purpose = "The dataset's previous release, whose split assignments and unchanged shards this one keeps."
    verified = CustomCheck(_check, "Every sample is in the split that inputs/ records for its audio.")

    def load(self, components: Sequence[ComponentClass]) -> tuple[Previous | None, Record]:
        out, where, path = self.output(), self.settings.release, Path(self.settings.release)
        if self.context.dry_run and is_address(where):
            out.summary.notes.append(f"{where} was not read, so what it excludes is still counted here.")
            return None, out
        if path.name == storage.PREVIOUS and path.is_file():
            previous = storage.read_previous(read_beside(path))
            assert previous
            if self.settings.refit != previous.refit:
                raise InputError(f"To change `refit`, name the previous release itself, and not {path.name}.")
        elif path.resolve() == self.context.output and not (path / names.SUMS).exists():
            out.summary.notes.append(f"{path} holds no release yet, so this is the first version.")
            return None, out
        else:
            previous = self._from_release(where, components)
        stored = f"{names.INPUTS}/{storage.PREVIOUS}"
        out.provenance.recipe["previous"] = {"release": stored, "refit": previous.refit}
        out.provenance.facts = {"previous": previous.digest, "version": previous.version + 1}
        return previous, out

    def _from_release(self, where: str, components: Sequence[ComponentClass]) -> Previous:
        release = open_small(where)
        if release.provenance.sample_type != self.sample_type:
            raise InputError(
                f"previous: {where} holds {release.provenance.builder}, not {self.sample_type.builder}."
            )
        previous = (
            None if release.inventory.problems else inherited_state(release, components, self.settings.refit)
        )
        if previous is None or release.inventory.problems:
            raise CheckFailed(f"The previous release, {where}, is damaged:", release.inventory.problems)
        return previous
