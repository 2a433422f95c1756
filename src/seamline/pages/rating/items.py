"""The samples as a rater meets them: shuffled, and under names that say nothing."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import soundfile

from seamline.audio.pcm import encode_wav
from seamline.errors import InputError
from seamline.io.canonical import fingerprint
from seamline.release import names
from seamline.release.reader import Release
from seamline.sample_types import SAMPLE_TYPES, SampleType
from seamline.stages.label.rubric import INPUT_NAME, Rubric, load_rubric

# The name of each audio column on the page and in an export.
TRACKS = {"partA": "A", "partB": "B", "concat": "join", "audio": "clip"}


@dataclass(frozen=True)
class Item:
    code: str
    uid: str
    pcm_sha256: str
    seam_s: float | None  # None for a clip


class Study:
    """A release and the rubric that it is rated by."""

    def __init__(self, release: Release, rubric: Path | None, seed: int) -> None:
        self.release, self.seed = release, seed
        self.sample_type: SampleType = SAMPLE_TYPES[release.provenance["builder"]]
        own = release.folder / names.INPUTS / INPUT_NAME
        self.rubric: Rubric = load_rubric(rubric or (own if own.is_file() else None), self.sample_type)
        if self.rubric.pairwise:
            raise InputError(
                f"{rubric} is pairwise, and people rate one sample at a time. Give it dimensions."
            )
        self.hash_column = f"{self.sample_type.whole}_pcm_sha256"
        self.tracks = {TRACKS[column]: column for column in self.sample_type.members}
        # A letter first, so that a spreadsheet takes no code for a number.
        items = (
            Item(
                "s" + fingerprint(seed, row["uid"], row[self.hash_column])[:10],
                row["uid"],
                row[self.hash_column],
                row["seam_s"] if len(self.tracks) > 1 else None,
            )
            for row in release
        )
        self.items = {item.code: item for item in items}

    @cached_property
    def identity(self) -> dict[str, Any]:
        """An open page compares it, to notice a server that was restarted for something else."""
        samples = fingerprint(sorted((item.uid, item.pcm_sha256) for item in self.items.values()))
        return {"release": samples[:16], "rubric": fingerprint(self.form())[:16], "seed": str(self.seed)}

    def order(self, rater: str) -> list[Item]:
        """Each rater has an order of their own, so that tiredness does not fall on the same samples."""
        return sorted(self.items.values(), key=lambda item: fingerprint(self.seed, rater, item.uid))

    def wav(self, item: Item, track: str) -> bytes:
        """WAV, because every browser and player can seek in it."""
        pcm, rate = soundfile.read(io.BytesIO(self.release.flac(item.uid, self.tracks[track])), dtype="int16")
        return encode_wav(pcm, rate)

    def form(self) -> dict[str, Any]:
        """What the page needs to ask the rubric's questions."""
        dimensions = []
        for dimension in self.rubric.dimensions:
            options: list[dict[str, Any]]
            if dimension.scale:
                options = [
                    {"value": n, "label": str(n), "means": dimension.scale.get(n)} for n in dimension.levels
                ]
            elif dimension.type == "boolean":
                options = [{"value": True, "label": "Yes"}, {"value": False, "label": "No"}]
            else:
                options = [{"value": choice, "label": choice} for choice in dimension.choices or ()]
            dimensions.append(
                {
                    "name": dimension.name,
                    "question": dimension.question,
                    "kind": dimension.kind,
                    "options": options,
                }
            )
        return {
            "instructions": self.rubric.instructions,
            "dimensions": dimensions,
            "required": self.rubric.required,
            "tracks": {column: track for track, column in self.tracks.items()},
        }
