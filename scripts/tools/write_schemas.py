"""Write schemas/ and docs/reference.md from the code: `python -m scripts.tools.write_schemas [ROOT]`."""

# ruff: noqa: E402

import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from seamline.settings import Settings

# Reading each class's source is slow, so only this script does it. It must come before the classes exist.
Settings.model_config["use_attribute_docstrings"] = True

from scripts.tools.reference import reference
from seamline.builders.recipe import BUILDERS, Recipe
from seamline.fields import json_schema
from seamline.io.canonical import to_readable_json
from seamline.pipeline.runner import declared_names
from seamline.release.ratings import RATING_FIELDS
from seamline.sample_types import SAMPLE_TYPES, SampleType


def sample(sample_type: SampleType) -> dict[str, Any]:
    stages = BUILDERS[sample_type.builder].components
    always = [stage for stage in stages if not (stage.key or stage.fills) or stage.default not in (None, ())]
    ours = declared_names(stages, sample_type)
    fields = [field for stage in stages for field in stage.fields(sample_type) if field.name in ours]
    return json_schema(f"A sample of a Seamline {sample_type.builder} release", fields) | {
        "description": "What all such releases share. A release's own schema.json is exact and closed.",
        "required": [
            field.name
            for stage in always
            for field in stage.fields(sample_type)
            if field.role != "truth" and not field.name.startswith(("file_channel", "file_track"))
        ],
        "additionalProperties": True,
    }


def recipe() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **Recipe.model_json_schema()}


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2]
    for folder in ("schemas", "docs"):
        (root / folder).mkdir(exist_ok=True)
    schemas = {name: sample(sample_type) for name, sample_type in SAMPLE_TYPES.items()}
    schemas |= {"recipe": recipe(), "rating": json_schema("A row of labels.parquet", RATING_FIELDS)}
    for name, schema in schemas.items():
        (root / f"schemas/{name}.json").write_bytes(to_readable_json(schema))
    (root / "docs/reference.md").write_text(reference(schemas["recipe"]), "utf-8")
