"""A phase's last checkpoint, as one file in the cache: a kill cannot cut it short, and damage shows."""

import io
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seamline.engine.store import write_atomically
from seamline.io import progress
from seamline.io.canonical import to_json

History = list[dict[str, Any]]
_HISTORY = "history.json"


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    def save(self, folder: Path, history: History) -> None:
        """Take over the folder that the trainer wrote."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(_HISTORY, to_json(history))
            for file in folder.iterdir():
                archive.write(file, file.name)
        write_atomically(self.path, packed.getvalue())
        shutil.rmtree(folder)

    def restore(self, folder: Path) -> History | None:
        """Fill the folder for the trainer. None where there is nothing to resume from."""
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                archive.extractall(folder)
            return list(json.loads((folder / _HISTORY).read_bytes()))
        except zipfile.BadZipFile:
            progress.log.warning("The checkpoint %s is damaged, so its phase starts again.", self.path)
            return None
