"""The probe's folder: its plan, its replies, a blind sheet with a separate key, and prompts for GRPO."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from seamline.engine.store import write_atomically
from seamline.errors import InputError
from seamline.io.canonical import file_sha256, fingerprint, sha256, to_json, to_readable_json
from seamline.io.markup import csv_cell
from seamline.release.reader import Release
from seamline.studies.probe.study import FORMAT_VERSION, Key, Study

PLAN = "plan.json"
WRITTEN = ".written.json"
ADAPTERS = "adapters"


class Folder:
    """Remembers what it wrote, so that a later probe replaces those files and never a person's work."""

    def __init__(self, path: Path, release: Release, *, training: bool = False) -> None:
        self.path = path
        if path.resolve().is_relative_to(release.folder.resolve()):
            raise InputError(
                f"{path} is inside the release, which would then fail `verify`. Choose another -o."
            )
        self._earlier = self._read_list()
        if path.exists() and not self._earlier and any(path.iterdir()):
            raise InputError(f"{path} is neither empty nor the folder of a probe. Choose another -o.")
        present = {each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file()}
        self._earlier = {name: known for name, known in self._earlier.items() if name in present}
        if not training and any(name.startswith(f"{ADAPTERS}/") for name in self._earlier):
            raise InputError(
                f"{path} holds trained adapters, which this probe would remove. Choose another -o."
            )
        if edited := [name for name, known in self._earlier.items() if file_sha256(path / name) != known]:
            raise InputError(f"These files in {path} were edited. Move them, or choose another -o:", edited)

    def _read_list(self) -> dict[str, str]:
        try:
            kept = json.loads((self.path / WRITTEN).read_bytes())
            if kept["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {kept['format_version']}: upgrade Seamline."
                )
            return dict(kept["files"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return {}

    def replace(self, contents: Iterable[tuple[str, bytes]]) -> None:
        """Make these the probe's only files."""
        for name in self._earlier:
            (self.path / name).unlink(missing_ok=True)
        self._earlier = {}
        self.add(contents)

    def add(self, contents: Iterable[tuple[str, bytes]]) -> None:
        try:
            for name, data in contents:
                self._earlier[name] = sha256(data)
                write_atomically(self.path / name, data)
        finally:
            listed = {"format_version": FORMAT_VERSION, "files": self._earlier}
            write_atomically(self.path / WRITTEN, to_readable_json(listed))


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
