"""The card's header, which tells `datasets` what to load, against the files; and its counts."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from seamline.fields import card_features
from seamline.pipeline.findings import disagreements, listing, show
from seamline.release import names
from seamline.release.format import Document, Provenance
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import record, small_file
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import IN_MANIFEST, Manifest

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_MAX_HEADER_BYTES = 1 << 20
_MAX_DEPTH = 32
# Checked where the card words them so. The format fixes its header alone.
_COUNTS = re.compile(
    r"^Of (?P<found>\d[\d,]{0,15}) found, (?P<candidates>\d[\d,]{0,15}) were candidates "
    r"and (?P<selected>\d[\d,]{0,15}) were selected\.$",
    re.MULTILINE,
)


class _Files(Document):
    split: str
    path: str


class _Config(Document):
    config_name: str
    data_files: list[_Files]


class _Feature(Document):
    name: str
    dtype: Any


class _Split(Document):
    name: str
    num_examples: Annotated[int, pydantic.Field(ge=0, lt=2**63)]


class _Info(Document):
    config_name: str
    features: list[_Feature]
    splits: list[_Split]


class _Header(Document):
    license: str
    license_name: str | None = None
    configs: list[_Config]
    dataset_info: list[_Info]


def _read(path: Path) -> tuple[_Header, str]:
    before, _, rest = small_file(path).replace(b"\r\n", b"\n").partition(b"---\n")
    header, closed, body = rest.partition(b"\n---\n")
    if before or not closed:
        raise Damage("has no YAML header, so `datasets` would load the wrong files")
    return record(_Header, _parse(header)), body.decode(errors="replace")


def _parse(header: bytes) -> Any:
    """Parse the header as `datasets` does, after limiting its size, depth and aliases."""
    if len(header) > _MAX_HEADER_BYTES:
        raise Damage(f"has a header of an absurd size ({len(header):,} bytes)")
    depth = 0
    try:
        for event in yaml.parse(header, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise Damage("has a header with YAML aliases, or one that is nested too deeply")
        return yaml.load(header, _LOADER)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise Damage(f"has a header that is not valid YAML ({str(error).splitlines()[0]})") from None


def card_problems(path: Path, inventory: Inventory, manifest: Manifest, provenance: Provenance) -> list[str]:
    header, body = _read(path)
    where = f"in {names.PROVENANCE}"
    license = (header.license == "other" and header.license_name) or header.license
    problems = disagreements({"its license": license}, {"its license": provenance.license}, where)
    for stated in list(_COUNTS.finditer(body))[-1:]:
        counts = {name: int(count.replace(",", "")) for name, count in stated.groupdict().items()}
        problems += [f"its count of {key}" for key in disagreements(counts, dict(provenance.counts), where)]
    for section in (header.configs, header.dataset_info):
        if (configs := sorted(config.config_name for config in section)) != ["default", "manifest"]:
            problems.append(f"has the configs {listing(configs)}, where default and manifest belong")
    for config in header.configs:
        problems += _file_problems(config, inventory, provenance)
    for info in header.dataset_info:
        problems += _info_problems(info, manifest, provenance)
    return list(dict.fromkeys(problems))


def _file_problems(config: _Config, inventory: Inventory, provenance: Provenance) -> Iterator[str]:
    splits = {shard.split for shard in provenance.shards}
    present = {*inventory.listed, *inventory.tree}
    for split in sorted(splits | {file.split for file in config.data_files}):
        patterns = [file.path for file in config.data_files if file.split == split]
        shards = [shard for shard in provenance.shards if shard.split == split]
        expected = [shard.parquet if config.config_name == "default" else shard.scalars for shard in shards]
        loaded = [
            name for pattern in patterns for name in {*present, *expected} if fnmatchcase(name, pattern)
        ]
        whole = config.config_name == "manifest" and splits == {split} and loaded == [names.MANIFEST]
        if outside := [pattern for pattern in patterns if not names.is_inside(pattern)]:
            yield f"the config {config.config_name} names {show(outside[0])}, a path outside the release"
        elif not shards or not (whole or sorted(loaded) == sorted(expected)):
            yield (
                f"the config {config.config_name} would load {listing(sorted(loaded)) or 'nothing'} "
                f"as {split}, where the release has {listing(expected) or 'no such split'}"
            )


def _info_problems(info: _Info, manifest: Manifest, provenance: Provenance) -> Iterator[str]:
    stated, counted = {split.name: split.num_examples for split in info.splits}, manifest.splits
    for split in sorted({*stated, *counted}):
        if stated.get(split, 0) != counted[split]:
            yield (
                f"num_examples of {split} in the config {info.config_name} is {stated.get(split, 0)}, "
                f"but {counted[split]} {IN_MANIFEST}"
            )
    default = info.config_name == "default"
    features = card_features(manifest.fields if default else manifest.all_fields)
    expected = {feature["name"]: feature["dtype"] for feature in features}
    if default and (embedding := provenance.embedding):
        expected[embedding.name] = {"array2_d": {"shape": list(embedding.shape), "dtype": "float32"}}
    if default and provenance.audio != "tar":
        expected |= dict.fromkeys(provenance.sample_type.members, "audio")
    found = {feature.name: feature.dtype for feature in info.features}
    if wrong := [name for name in {**expected, **found} if found.get(name) != expected.get(name)]:
        yield f"the features of the config {info.config_name} differ from the schema in {listing(wrong)}"
