"""What a release leaves to its next version, worked out from its small files alone."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from seamline.pipeline.checks import Evidence
from seamline.pipeline.context import Context
from seamline.pipeline.stage import ComponentClass
from seamline.release import names
from seamline.release.parsing.documents import yaml_document
from seamline.release.sharding import shard_key
from seamline.release.verify.opening import Opened, open_candidates
from seamline.sample_types import CLIPS
from seamline.versions import storage
from seamline.versions.identity import labelled, merged
from seamline.versions.previous import Previous, PreviousSample, hashed_id
from seamline.versions.recognition import released_parts


def released_audio(release: Opened) -> pa.Table:
    """Labelled with its split."""
    splits = release.manifest.table["split"]
    return merged(labelled(stretches, splits) for stretches in released_parts(release).values())


def inherited_state(release: Opened, components: Sequence[ComponentClass], refit: bool) -> Previous | None:
    """None where a file is damaged, which the inventory has then reported."""
    inventory, provenance, manifest = release.inventory, release.provenance, release.manifest
    recipe, candidates = inventory.read(names.RECIPE, yaml_document), open_candidates(release)
    earlier = storage.read_previous(inventory.read) if provenance.previous else None
    if recipe is None or candidates is None or (provenance.previous and not earlier):
        return None

    numbers = {shard.home: int(Path(shard.scalars).stem.rpartition("-")[2]) for shard in provenance.shards}
    length = "duration_s" if provenance.sample_type == CLIPS else "durCat"
    samples, rows = {}, defaultdict(list)
    for uid, split, home, bucket, row, seconds in zip(
        *map(manifest.column, ("uid", "split", "shard", "bucket", "json_sha256", length)), strict=True
    ):
        samples[hashed_id(uid)] = PreviousSample(split, numbers[home], bucket, row[:16], seconds)
        rows[home].append(row)
    columns = [[field.name, field.type] for field in manifest.fields]
    shards, next_shard = {}, dict(earlier.next_shard if earlier else {})
    for shard in provenance.shards:
        files = filter(None, (shard.tar, shard.scalars, shard.parquet))
        shards[shard_key(rows[shard.home], columns, recipe)] = {
            name: inventory.listed.get(name, "") for name in files
        }
        next_shard[shard.split] = max(next_shard.get(shard.split, 0), numbers[shard.home] + 1)

    choices, audio = dict(earlier.choices if earlier else {}), [released_audio(release)]
    if earlier and earlier.audio is None:  # format 1 knows the samples that are absent now by uid alone
        choices |= {f"home:{key}": kept.split for key, kept in earlier.samples.items() if key not in samples}
    elif earlier:
        audio.append(earlier.audio)
    state = Previous(
        release.digest,
        earlier.version + 1 if earlier else 1,
        provenance.sample_rate,
        recipe.get("split", {}).get("by"),
        {} if refit else provenance.frozen,
        shards,
        {} if refit else next_shard,
        refit,
        samples,
        choices,
        merged(audio),
        release,
    )
    steps = {name: step.version for name, step in provenance.steps.items()}
    context = Context(provenance.sample_type, previous=earlier, step_versions=steps)
    evidence = Evidence(context, provenance.as_json(), recipe, manifest.table, candidates)
    for component in components:
        state = component.inherit(evidence, state)
    return state
