"""provenance.json: what a release was made from, and how."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from seamline.engine.step import library_version
from seamline.pipeline.samples import REJECTION, Samples, kind_of
from seamline.release.format import Provenance
from seamline.release.names import FORMAT_VERSION, ShardName

_WRITERS = ("jinja2", "numpy", "pyarrow", "pyyaml")


def counts(samples: Samples) -> dict[str, Any]:
    found, candidates, selected = samples.table, samples.within("candidates"), samples.within("selected")
    return {
        "found": len(found),
        "rejected": len(found) - len(candidates),
        "candidates": len(candidates),
        "selected": len(selected),
        "splits": dict(Counter(selected["split"])),
    }


def rejections(samples: Samples) -> dict[str, int]:
    """Counted by kind. candidates.parquet has each in full."""
    kinds = Counter(kind_of(reason) for reason in samples.within("found")[REJECTION] if reason)
    return dict(sorted(kinds.items()))


def provenance(
    samples: Samples, steps: dict[str, Any], shards: Sequence[tuple[ShardName, int]], audio: str
) -> dict[str, Any]:
    record = samples.record
    libraries = {name: library_version(name) for name in _WRITERS}
    for step in steps.values():
        libraries.update(step["libraries"])
    document = {
        **record.provenance.facts,
        "format_version": FORMAT_VERSION,
        "seamline": library_version("seamline"),
        "builder": samples.sample_type.builder,
        "name": record.provenance.recipe["name"],
        "license": record.provenance.recipe["license"],
        "sample_rate": samples.sample_rate,
        "audio": audio,
        "sources": record.provenance.sources,
        "models": record.provenance.models,
        "steps": steps,
        "libraries": libraries,
        "embedding": asdict(record.provenance.embedding) if record.provenance.embedding else None,
        "selected_on": sorted(record.provenance.selected_on),
        "passed_through": [field.name for field in samples.having("source")],
        "counts": counts(samples),
        "rejections": rejections(samples),
        "skipped": record.provenance.skipped,
        "shards": [
            {
                "split": name.split,
                "samples": count,
                "tar": None if audio == "parquet" else name.tar,
                "scalars": name.scalars,
                "parquet": name.parquet,
            }
            for name, count in shards
        ],
    }
    return Provenance.model_validate(document).as_json()
