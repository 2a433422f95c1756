"""Train a small head on a release's embeddings, and say how well it does on groups that it never saw."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seamline.errors import require
from seamline.release import staging
from seamline.release.reader import open_release
from seamline.studies.heads import folder
from seamline.studies.heads.evaluation import evaluate, fit_head
from seamline.studies.heads.examples import read_examples


def train_heads(
    release: str | os.PathLike[str],
    *,
    target: str,
    group: str,
    output: str | os.PathLike[str] | None = None,
    levels: Sequence[str | float] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Train a head that predicts the column `target`, and return what `heads train --json` prints.

    Text gives a classifier and numbers a regression. `levels` lists ordered classes, from the lowest.
    The head is written to `output`, by default `heads/<target>`.
    """
    for module in ("torch", "safetensors"):
        require(module, "models", "Training a head")
    opened = open_release(release)
    examples = read_examples(opened, target, group, levels)
    destination = Path(output or Path("heads", examples.name))
    staging.check_outside(destination, opened.folder)
    staging.check_replaceable(destination, folder.HEAD)
    evaluation = evaluate(examples, seed)
    head = fit_head(examples, ~examples.held_out, seed)
    folder.write_head(destination, head, examples, evaluation, opened)
    return {
        "target": target,
        **evaluation,
        "column": f"head_{examples.name}",
        "release_digest": opened.digest,
        "output": str(destination),
    }
