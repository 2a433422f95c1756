"""What a release leaves to its next version, worked out from its small files alone."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from seamline.release import names
from seamline.release.parsing.documents import yaml_document
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import LazyTable
from seamline.release.verify.opening import Opened
from seamline.sample_types import CLIPS
from seamline.stages.diarize.stage import masked
from seamline.stages.measure import cues, prosody
from seamline.stages.select.proxy import moments
from seamline.stages.select.strata import edges_of
from seamline.versions import storage
from seamline.versions.exclusions import rows_of
from seamline.versions.previous import Previous, PreviousSample, choice_key, hashed_id


def inherited_state(opened: Opened) -> Previous | None:
    """None where a file is damaged, which the inventory has then reported."""
    inventory, provenance, manifest = opened.inventory, opened.provenance, opened.manifest
    recipe = inventory.read(names.RECIPE, yaml_document)
    candidates = inventory.read(names.CANDIDATES, _table)
    earlier = storage.read_previous(inventory.read) if provenance.previous else None
    if recipe is None or candidates is None or (provenance.previous and not earlier):
        return None
    ranked = candidates.filter(pc.or_(candidates["rejection"].is_null(), candidates["bucket"].is_valid()))

    numbers = {each.home: int(Path(each.scalars).stem.rpartition("-")[2]) for each in provenance.shards}
    length = "duration_s" if provenance.sample_type == CLIPS else "durCat"
    samples, rows = {}, defaultdict(list)
    for uid, split, home, bucket, row, seconds in zip(
        *map(manifest.column, ("uid", "split", "shard", "bucket", "json_sha256", length)), strict=True
    ):
        samples[hashed_id(uid)] = PreviousSample(split, numbers[home], bucket, row[:16], seconds)
        rows[home].append(row)
    columns = [[each.name, each.type] for each in manifest.fields]
    shards, next_shard = {}, dict(earlier.next_shard if earlier else {})
    for shard in provenance.shards:
        files = filter(None, (shard.tar, shard.scalars, shard.parquet))
        key = storage.shard_key(rows[shard.home], columns, recipe)
        shards[key] = {name: inventory.listed.get(name, "") for name in files}
        next_shard[shard.split] = max(next_shard.get(shard.split, 0), numbers[shard.home] + 1)

    choices = _choices(candidates, provenance.split.columns if provenance.split else [])
    if earlier:  # what is absent now may come back
        absent = {f"home:{key}": each.split for key, each in earlier.samples.items() if key not in samples}
        choices = earlier.choices | absent | choices
    frozen = provenance.frozen or _statistics(ranked, manifest.table, recipe["select"])
    if (tracker := prosody_version(opened)) > 1:
        frozen = frozen | {"prosody": tracker}
    return Previous(
        opened.digest,
        earlier.version + 1 if earlier else 1,
        provenance.sample_rate,
        recipe.get("split", {}).get("by"),
        frozen,
        shards,
        next_shard,
        samples=samples,
        choices=choices,
        release=opened,
    )


def prosody_version(opened: Opened) -> int:
    step = opened.provenance.steps.get(prosody.MeasureProsody.name)
    return step.version if step else 1


def for_prosody(previous: Previous, version: int) -> Previous:
    """Without the statistics that another version of that step measured, which must not judge this one's."""
    if previous.refit or previous.frozen.get("prosody", 1) == version:
        return previous
    frozen: dict[str, Any] = previous.frozen | {"cues": {}}
    measured = ["separation", *(each.name for each in prosody.FIELDS)]
    if (scale := frozen.get("buckets")) and scale["setting"][0] in measured:
        del frozen["buckets"]
    return replace(previous, frozen=frozen)


def _table(path: Path) -> pa.Table:
    file = Parquet(path)
    return pa.concat_tables(file.groups(file.names))


def _statistics(ranked: pa.Table, manifest: LazyTable, select: dict[str, Any]) -> dict[str, Any]:
    """Of a first version, which records none: it computed just these."""
    weights = select.get("weights") or {}
    frozen: dict[str, Any] = {"proxy": {name: moments(name, ranked[name].to_pylist()) for name in weights}}
    if by := "proxy" if weights else select.get("by"):
        edges = edges_of(ranked[by].to_pylist(), ranked["bucket"].to_pylist(), select["buckets"])
        frozen["buckets"] = {"setting": [by, select["buckets"], weights], "edges": edges}
    if not weights:
        spoken = manifest.select([name for name in cues.READS if name in manifest.column_names])
        frozen["cues"] = cues.references(spoken.to_pylist(), {})
    return frozen


def _choices(candidates: pa.Table, split_columns: list[str]) -> dict[str, str]:
    """Those of all candidates, selected or not."""
    wanted: tuple[str, ...] = (
        "split",
        "task",
        "arm",
        "rejection",
        "speakerA",
        "fileA",
        "startA",
        "fileB",
        "startB",
    )
    wanted += ("uid", "speaker", "speaker_source")
    present = [name for name in dict.fromkeys((*wanted, *split_columns)) if name in candidates.column_names]
    choices: dict[str, str] = {}
    for row in rows_of(candidates.select(present)):
        if row["rejection"] is None:
            choices |= {choice_key("split", str(row[name])): row["split"] for name in split_columns}
        if row.get("speakerA") is not None and (dealt := re.fullmatch(r"(.*)(speakers-\d)", row["task"])):
            choices[choice_key("task", dealt[1], row["speakerA"])] = dealt[2]
        if row.get("speaker_source") == "model" and (voice := masked(row.get("speaker"), row["uid"])):
            choices[choice_key("speaker", row["uid"])] = voice
        if row.get("startB") is not None:
            head = choice_key("partner", row["arm"], row["fileA"], row["startA"])
            choices[head] = hashed_id(row["fileB"], row["startB"])
    return choices
