"""Write a trained head: its weights, what they mean, and a model card."""

import json
from pathlib import Path
from typing import Any

from seamline.io.canonical import sha256, to_readable_json
from seamline.io.markup import code, markdown, plural, table
from seamline.io.tables.yaml_file import to_yaml
from seamline.licenses import HUB_LICENSES
from seamline.models.heads.small import SmallHead
from seamline.release import staging
from seamline.release.reader import Release
from seamline.stages.heads.trained import CONFIG, FORMAT, WEIGHTS, HeadConfig, TrainedOn
from seamline.studies.heads.evaluation import remarks, rows_of
from seamline.studies.heads.examples import Examples

_CARD = "README.md"
_SHARED_LABELS = ("score", "same_speaker", "discontinuity")  # `label_source` says who gave them


def _own_files(folder: Path) -> staging.OwnFiles | None:
    files = dict.fromkeys(name for name in (CONFIG, WEIGHTS, _CARD) if (folder / name).exists())
    try:
        return files if not files or json.loads((folder / CONFIG).read_bytes())["format"] == FORMAT else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


HEAD = staging.Product("a head", _own_files, shared=True)


def write_head(
    folder: Path, head: SmallHead, examples: Examples, evaluation: dict[str, Any], release: Release
) -> None:
    from safetensors.numpy import save

    weights = save(head.tensors)
    classes = examples.classes
    config = HeadConfig(
        name=examples.name,
        target=examples.field.name if examples.reads == "pair" else examples.name,
        reads=examples.reads,
        classes=[str(label).lower() for label in classes]
        if classes and examples.field.type == "boolean"
        else classes,
        ordered=examples.ordered,
        minimum=examples.field.minimum,
        maximum=examples.field.maximum,
        weights_sha256=sha256(weights),
        encoder=TrainedOn.model_validate(release.provenance["models"]["embed"]),
        release_digest=release.digest,
        evaluation=evaluation,
    )
    with staging.writing(folder, HEAD) as staged:
        (staged / CONFIG).write_bytes(to_readable_json(config.model_dump()))
        (staged / WEIGHTS).write_bytes(weights)
        (staged / _CARD).write_bytes(_card(config, head, examples, release).encode())


def _card(config: HeadConfig, head: SmallHead, examples: Examples, release: Release) -> str:
    evaluation, encoder, provenance = config.evaluation, config.encoder, release.provenance
    header = {
        "license": provenance["license"] if provenance["license"] in HUB_LICENSES else "other",
        "pipeline_tag": "audio-classification",
        "tags": ["seamline", "speech"],
    } | ({"base_model": encoder.model} if encoder.revision else {})
    pin = f"the commit `{encoder.revision}`" if encoder.revision else f"the file hashes in `{CONFIG}`"
    hidden, outputs = head.tensors["f2.weight"].shape[::-1]
    reads = "a clip's or a part's unit vector" if config.reads == "part" else "`e_A`, `e_B` and `|e_B − e_A|`"
    gives = "the value itself, in the target's units"
    if config.classes:
        gives = "logits of " + ", ".join(
            code(f"{c:g}" if isinstance(c, float) else c) for c in config.classes
        )
    first, *rows = rows_of(evaluation)
    credits = [
        f"- {markdown(source.get('name', 'source'))}, licence {code(source.get('license'))}"
        + (f": {markdown(source['credit'])}" if source.get("credit") else "")
        for source in provenance["sources"]
    ]
    paragraphs = [
        f"---\n{to_yaml(header).decode()}---",
        f"# A head for {markdown(config.target)}",
        f"It predicts {code(config.target)} from a frozen speech encoder. {markdown(examples.field.meaning)}",
        "## Encoder",
        f"{code(encoder.model)} ({encoder.kind}{f', layer {encoder.layer}' if encoder.layer else ''}, "
        f"{encoder.precision}), pinned by {pin}. On any other encoder its output is meaningless.",
        "## Data",
        f"{plural(evaluation['examples'], 'example')} from every split of "
        f"the release {code(provenance['name'])}, "
        f"whose digest is `{config.release_digest}`. {_labelled_by(examples, release)} Its sources:",
        "\n".join(credits),
        "## Results",
        f"Out of fold, in {plural(evaluation['folds'], 'fold')} over "
        f"{plural(evaluation['groups'], 'group')} of "
        f"{code(evaluation['group'])}. The saved head was then trained on "
        + ("the `train` split alone." if examples.held_out.any() else "all of them."),
        table(first, rows),
        " ".join(remarks(evaluation)),
        "## Use",
        "In a Seamline recipe, with this folder or its Hub id as `model`:",
        f"```yaml\nheads:\n  - {{kind: trained, model: ./{config.name}}}\n```",
        f"It reads {reads}. Subtract `mu`, divide by `sd`, then apply `f1` ({head.width} to {hidden}), "
        f"an exact GELU and `f2` ({hidden} to {outputs}), all in `{WEIGHTS}`. That gives {gives}.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _labelled_by(examples: Examples, release: Release) -> str:
    name = examples.field.name
    sources = {row.get("label_source") for row in release} if name in _SHARED_LABELS else set()
    if name.startswith("judge_") or "model" in sources:
        judge = release.provenance["models"].get("judge", {}).get("model")
        return (
            f"The targets are {'partly ' if 'human' in sources else ''}model-labelled"
            f"{f' (by {code(judge)})' if judge else ''}"
            ", so the figures show agreement with a model, not with people."
        )
    return "Its card says where the targets came from."
