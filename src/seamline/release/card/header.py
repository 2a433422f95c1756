"""The card's YAML header, which tells the Hub what the dataset is for and `datasets` what to load."""

import math
from typing import Any

import numpy as np
import pyarrow.compute as pc

from seamline.fields import card_features
from seamline.licenses import PUBLIC_DOMAIN
from seamline.pipeline.samples import Samples
from seamline.release import names
from seamline.release.card import figures
from seamline.sample_types import CLIPS

_LOCATION_BYTES = 56  # of a manifest's shard, offset and row
_SIZES = [
    (10**3, "n<1K"),
    (10**4, "1K<n<10K"),
    (10**5, "10K<n<100K"),
    (10**6, "100K<n<1M"),
    (10**7, "1M<n<10M"),
]


def _tasks(samples: Samples) -> list[str]:
    if samples.sample_type != CLIPS or not figures.with_text(samples):
        return ["audio-classification"]
    labelled = any(samples.arrow(name).null_count < len(samples) for name in ("delivery", "score"))
    return ["text-to-speech", "automatic-speech-recognition", *["audio-classification"] * labelled]


def _default_features(samples: Samples, facts: dict[str, Any]) -> list[dict[str, Any]]:
    record = samples.record
    dtypes = {feature["name"]: feature["dtype"] for feature in card_features(samples.fields.values())}
    if embedding := record.provenance.embedding:
        dtypes[embedding.name] = {"array2_d": {"shape": list(embedding.shape), "dtype": "float32"}}
    if facts["audio"] != "tar":
        dtypes |= dict.fromkeys(samples.sample_type.members, "audio")
    return [{"name": name, "dtype": dtypes[name]} for name in samples.sample_type.viewer_order(dtypes)]


def _sample_bytes(samples: Samples, facts: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """About how much each sample takes once `datasets` has loaded it, in either config.

    Arrow's own count would depend on how the table is chunked, and the card must not.
    """
    fields = np.zeros(len(samples), np.int64)
    for name, field in samples.fields.items():
        if field.type == "string":
            fields += 4 + np.asarray(pc.binary_length(samples.arrow(name).cast("string")).fill_null(0))
        else:
            fields += 1 if field.type == "boolean" else 8
    embedding = samples.record.provenance.embedding
    default = fields + (4 * math.prod(embedding.shape) if embedding else 0)
    for member in samples.sample_type.members if facts["audio"] != "tar" else ():
        default += np.asarray(samples.detail(member, "size"))
    hashes = (len(samples.sample_type.members) + 1) * (4 + 64)
    return default, fields + hashes + _LOCATION_BYTES


def header(samples: Samples, facts: dict[str, Any]) -> dict[str, Any]:
    """The header. Only Parquet is a config, since `datasets` reads all with the first one's reader."""
    sample_type, counts = samples.sample_type, facts["counts"]
    order = list(dict.fromkeys(shard["split"] for shard in facts["shards"]))

    def scalars(split: str) -> str:
        first = names.ShardName(sample_type.builder, split, 0).scalars
        return names.MANIFEST if len(order) == 1 else first.replace("-0000.", "-[0-9][0-9][0-9][0-9].")

    def counted(sizes: np.ndarray) -> list[dict[str, Any]]:
        own = {split: np.asarray(pc.equal(samples.arrow("split"), split)) for split in order}
        return [
            {"name": split, "num_examples": counts["splits"][split], "num_bytes": int(sizes[rows].sum())}
            for split, rows in own.items()
        ]

    default, manifest = _sample_bytes(samples, facts)
    license = {"license": facts["license"]}
    if facts["license"] == PUBLIC_DOMAIN:
        license = {"license": "other", "license_name": PUBLIC_DOMAIN}
    languages, _ = figures.languages(samples, samples.record.provenance.recipe)
    return {
        "pretty_name": facts["name"],
        **license,
        **({"language": languages} if languages else {}),
        "task_categories": _tasks(samples),
        "tags": ["audio", "speech", "seamline", sample_type.builder],
        "size_categories": [next((n for limit, n in _SIZES if counts["selected"] < limit), "10M<n<100M")],
        "configs": [
            {
                "config_name": "default",
                "default": True,
                "data_files": [{"split": split, "path": f"parquet/{split}-*.parquet"} for split in order],
            },
            {"config_name": "manifest", "data_files": [{"split": s, "path": scalars(s)} for s in order]},
        ],
        "dataset_info": [
            {
                "config_name": "default",
                "features": _default_features(samples, facts),
                "splits": counted(default),
            },
            {
                "config_name": "manifest",
                "features": card_features([*samples.fields.values(), *names.manifest_fields(sample_type)]),
                "splits": counted(manifest),
            },
        ],
    }
