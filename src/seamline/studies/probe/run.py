"""Study, ask, score, write."""

import math
import os
from pathlib import Path
from typing import Any

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io.canonical import to_readable_json
from seamline.models.chat.local import locate_chat
from seamline.models.chat.server import ChatServer
from seamline.models.chat.training import require_training
from seamline.models.location import Located
from seamline.models.sentences import DEFAULT_MODEL, locate_encoder
from seamline.release.reader import open_release
from seamline.studies.probe import export
from seamline.studies.probe.accuracy import score_labels
from seamline.studies.probe.asking import Subject
from seamline.studies.probe.curriculum import make_curriculum
from seamline.studies.probe.similarity import score_replies
from seamline.studies.probe.study import FORMAT_VERSION, make_study
from seamline.studies.probe.summary import summary
from seamline.studies.probe.training import train_and_probe
from seamline.studies.probe.verdict import main_test

Place = str | os.PathLike[str]


def probe(
    release: Place,
    *,
    model: str,
    revision: str | None = None,
    base_url: str | None = None,
    label: str | None = None,
    gold: str | None = None,
    question: str | None = None,
    contrast: bool = False,
    seeds: int | None = None,
    limit: int | None = None,
    max_tokens: int = 64,
    embedding_model: str | None = DEFAULT_MODEL,
    output: Place | None = None,
    cache: Place | None = None,
    budget_usd: float | None = None,
    max_calls: int | None = None,
    train: bool = False,
    steps: int | None = None,
    warm_steps: int | None = None,
) -> dict[str, Any]:
    """Test whether a language model uses the `cues` of a clips release.

    With `label`, the model is asked for that column's value; without, for a free reply. `model` is a Hub id
    or a folder or, with `base_url`, its name on a chat server. Returns `results.json`, with its `folder`.
    `budget_usd` and `max_calls` cap what one run asks of a server. `train` first teaches the model with
    own cues and, as a control, with shuffled ones, for `steps` each, of which `warm_steps` are supervised.
    """
    faults = {
        "--model is empty": not model.strip(),
        "--label is empty": label == "",
        "--gold is for free replies: with --label, the gold condition gives that label": label and gold,
        "--seeds must be at least 1": seeds is not None and seeds < 1,
        "--limit must be at least 2, or no clip has another's cues to borrow": limit is not None
        and limit < 2,
        "--max-tokens must be at least 1": max_tokens < 1,
        "--train needs --label: the reward is for naming it": train and label is None,
        "--train runs the model here, so it cannot go with --base-url": train and base_url is not None,
        "--steps and --warm-steps need --train": not train and (steps, warm_steps) != (None, None),
    }
    if problems := [fault for fault, present in faults.items() if present]:
        raise InputError("The probe cannot start:", problems)
    if train:
        require_training()
    server = _server(base_url, model, revision, budget_usd, max_calls)
    opened = open_release(release)
    study = make_study(
        opened, label=label, gold=gold, question=question, seeds=seeds, limit=limit, contrast=contrast
    )
    curriculum = make_curriculum(study, steps, warm_steps) if train else None
    plan = curriculum.plan if curriculum else study.record
    default = Path("probes", f"{opened.folder.resolve().name}-{'train' if train else plan['task']}")
    folder = export.Folder(Path(output or default), opened, training=train)
    encoder = locate_encoder(_hub_id_or_folder(embedding_model)) if embedding_model and not label else None
    source = server or locate_chat(_hub_id_or_folder(model), revision)

    with Engine(Path(cache) if cache else None, workers=1) as engine:
        if curriculum:
            if not isinstance(source, Located):
                raise InputError(
                    f"{model} is an adapter. --train starts from a whole model, such as its base."
                )
            results = train_and_probe(engine, opened, curriculum, source, folder, max_tokens)
        else:
            subject = Subject.of(engine, source)
            folder.add([(export.PLAN, to_readable_json(plan))])
            replies = subject.replies(study, max_tokens)
            results = (
                score_labels(study, replies) if label else score_replies(study, replies, engine, encoder)
            )
            results |= {"model": subject.described(study, max_tokens), "test": main_test(results)}
            folder.add([("trials.jsonl", export.trial_lines(study, replies))])
            if not label:
                folder.add(export.blind_files(study, replies, opened))

    results |= {"format_version": FORMAT_VERSION, "plan": plan, "embedding_model": encoder and encoder.pin()}
    if label:
        folder.add(export.grpo_files(study))
    folder.add(
        [
            ("results.json", to_readable_json(results)),
            ("RESULTS.md", f"# Probe\n\n{summary(results)}\n".encode()),
        ]
    )
    return results | {"folder": str(folder.path)}


def _server(
    base_url: str | None, model: str, revision: str | None, usd: float | None, calls: int | None
) -> ChatServer | None:
    caps = [cap for cap in (usd, calls) if cap is not None]
    if not all(0 <= cap < math.inf for cap in caps):
        raise InputError("--budget-usd and --max-calls must be numbers of 0 or more.")
    if base_url is None and caps:
        raise InputError("--budget-usd and --max-calls cap what a server is paid, so they need --base-url.")
    return None if base_url is None else ChatServer(base_url.strip(), model, revision, usd, calls)


def _hub_id_or_folder(model: str) -> str:
    path = Path(model).expanduser()
    return str(path.absolute()) if path.is_dir() or model.startswith(".") else model
