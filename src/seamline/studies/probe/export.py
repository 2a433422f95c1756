"""The probe's folder: its plan, its replies, a blind sheet with a separate key, and prompts for GRPO."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from seamline.errors import InputError, refuse_newer
from seamline.io.canonical import file_sha256, fingerprint, to_json, to_readable_json
from seamline.io.markup import csv_cell
from seamline.release import staging
from seamline.release.names import hashed_files
from seamline.release.reader import Release
from seamline.studies.probe.study import FORMAT_VERSION, Key, Study

PLAN = "plan.json"
WRITTEN = ".written.json"
ADAPTERS = "adapters"


def _own_files(folder: Path) -> staging.OwnFiles | None:
    try:
        record = json.loads((folder / WRITTEN).read_bytes())
        refuse_newer(folder, record["format_version"], FORMAT_VERSION)
        return {**record["files"], WRITTEN: None}
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


PROBE = staging.Product("the folder of a probe", _own_files, shared=True)


class Folder:
    """A probe's output. It lists its files, so that a later probe replaces only those."""

    def __init__(self, path: Path, release: Release, *, training: bool = False) -> None:
        self.path, self._hashes = path, dict[str, str]()
        staging.check_outside(path, release.folder)
        earlier = staging.check_replaceable(path, PROBE)
        if not training and any(name.startswith(f"{ADAPTERS}/") for name in earlier):
            raise InputError(
                f"{path} holds trained adapters, which this probe would remove. Choose another -o."
            )

    def add(self, contents: Iterable[tuple[str, bytes]]) -> None:
        """The first call also removes an earlier probe's files."""
        with staging.writing(self.path, PROBE, adding=bool(self._hashes)) as staged:
            staging.write_files(staged, contents)
            self._hashes |= {name: file_sha256(staged / name) for name in hashed_files(staged)}
            record = {"format_version": FORMAT_VERSION, "files": self._hashes}
            (staged / WRITTEN).write_bytes(to_readable_json(record))


def _lines(rows: Iterable[object]) -> bytes:
    return b"".join(to_json(row) + b"\n" for row in rows)


def _sheet(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([csv_cell(cell) for cell in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles all but English


def trial_lines(study: Study, replies: Mapping[Key, str]) -> bytes:
    return _lines(
        {
            "uid": trial.clip.uid,
            "condition": trial.condition,
            "seed": trial.seed,
            "cues_from": trial.donor.uid if trial.condition.endswith("_cues") else None,
            "label": trial.clip.label,
            "prompt": trial.prompt,
            "reply": replies[trial.key],
        }
        for trial in study.trials
    )


def blind_files(study: Study, replies: Mapping[Key, str], release: Release) -> Iterator[tuple[str, bytes]]:
    """A clip's replies are adjacent, in a shuffled order. No uid goes in: it can name the delivery."""
    order = sorted(study.asked, key=lambda clip: fingerprint("blind", clip.uid))
    audio = {clip.uid: f"audio/clip{number:04d}.flac" for number, clip in enumerate(order, 1)}
    trials = sorted(study.trials, key=lambda trial: (audio[trial.clip.uid], fingerprint("blind", trial.key)))
    named = [(f"r{number:05d}", trial) for number, trial in enumerate(trials, 1)]
    rows = ((name, audio[trial.clip.uid], trial.clip.flat, replies[trial.key], "") for name, trial in named)
    yield "blind/replies.csv", _sheet(("id", "audio", "words", "reply", "rating"), rows)
    yield from ((f"blind/{name}", release.flac(uid)) for uid, name in audio.items())
    yield "key.csv", _sheet(("id", "uid", "condition", "seed"), ((name, *trial.key) for name, trial in named))


def grpo_files(study: Study) -> Iterator[tuple[str, bytes]]:
    """Every condition, so that training on shuffled cues can be the control for training on true ones."""
    yield "grpo/reward.py", files(__package__).joinpath("reward.py").read_bytes()
    for split, clips in (("train", study.training), ("test", study.held_out)):
        for condition in study.conditions if len(clips) > 1 else ():
            rows = (
                {
                    "prompt": [{"role": "user", "content": trial.prompt}],
                    "answer": trial.clip.label,
                    "choices": study.wording.choices,
                    "uid": trial.clip.uid,
                }
                for trial in study.trials_of(clips, condition, range(1))
            )
            yield f"grpo/{condition}/{split}.jsonl", _lines(rows)
