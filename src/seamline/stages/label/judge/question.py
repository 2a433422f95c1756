"""What a judge is sent, and how its reply is read. Nothing here can see a uid, an arm or a file name."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import soundfile

from seamline.audio.pcm import decode_flac, resample
from seamline.engine.audio import Stored
from seamline.engine.store import Store
from seamline.io.canonical import fingerprint
from seamline.sample_types import SampleType
from seamline.services.judges.protocol import Piece
from seamline.stages.label.rubric import Answer, Dimension, Rubric

CAPTIONS = {"partA": "Part A alone", "partB": "Part B alone", "concat": "A and B joined", "audio": "The clip"}
_MP3_RATES = (16000, 22050, 24000)
# libsndfile has no bit rate setting. At these rates, this level of compression is 48 kbps.
_48_KBPS = 0.73


@dataclass(frozen=True)
class Prompt:
    """Any change to this wording makes every stored answer stale, and users pay again."""

    instructions: str
    captions: tuple[str, ...]
    dimensions: tuple[Dimension, ...]

    @cached_property
    def text(self) -> str:
        lines = [self.instructions, "", "Reply with one JSON object and nothing else. Its keys:"]
        for dimension in self.dimensions:
            lines.append(f'- "{dimension.name}" ({dimension.expected()}): {dimension.question}')
            lines += [
                f"    {level}: {means}"
                for level, means in sorted((dimension.scale or {}).items(), reverse=True)
            ]
        return "\n".join(lines)

    @cached_property
    def schema(self) -> dict[str, Any]:
        properties = {dimension.name: dimension.json_schema() for dimension in self.dimensions}
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    @cached_property
    def sha256(self) -> str:
        return fingerprint(self.text, self.captions, self.schema)

    def pieces(self, clips: Sequence[Piece]) -> list[Piece]:
        heard = (
            item for caption, clip in zip(self.captions, clips, strict=True) for item in (f"{caption}:", clip)
        )
        return [self.text, *heard]

    def read(self, reply: str) -> dict[str, Answer]:
        """The answers in the reply's one JSON object, which may stand in a code fence or in prose."""
        reply = re.sub(r"^\s*<think>.*?</think>", "", reply, flags=re.S)
        start, end = reply.find("{"), reply.rfind("}") + 1
        if start < 0 or re.search(r"\[\s*$", reply[:start]):
            raise ValueError("the reply holds no JSON object")
        try:
            given = json.loads(reply[start:end], object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("the reply is not one JSON object") from None
        if missing := [dimension.name for dimension in self.dimensions if dimension.name not in given]:
            raise ValueError(f"the reply lacks {', '.join(missing)}")
        return {dimension.name: dimension.accept(given[dimension.name]) for dimension in self.dimensions}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("the reply gives a key twice")
    return dict(pairs)


def prompt_for(rubric: Rubric, sample_type: SampleType) -> Prompt:
    captions = tuple(CAPTIONS[column] for column in sample_type.members)
    if not rubric.pairwise:
        return Prompt(rubric.instructions, captions, tuple(rubric.dimensions))
    both = tuple(f"{which} candidate. {caption}" for which in ("First", "Second") for caption in captions)
    winner = Dimension(
        name="winner", question="Which candidate is the better?", choices=["first", "second", "tie"]
    )
    why = Dimension(name="why", question="In one sentence, what did you hear that decided it?", type="text")
    return Prompt(rubric.instructions, both, (winner, why))


@dataclass(frozen=True)
class Question:
    """`trial` tells deliberate repeats of one question apart. The judge does not see it."""

    prompt: Prompt
    clips: tuple[Stored, ...]
    rate: int
    trial: str = ""

    @property
    def seconds(self) -> float:
        return sum(clip.frames for clip in self.clips) / self.rate

    def key(self, identity: dict[str, Any]) -> str:
        audio = [clip.pcm_sha256 for clip in self.clips]
        return fingerprint(identity, self.prompt.sha256, audio, self.rate, self.trial)

    def pieces(self, store: Store) -> list[Piece]:
        return self.prompt.pieces([mp3(*decode_flac(store.get(clip.ref))) for clip in self.clips])


def mp3(samples: Any, rate: int) -> bytes:
    """The whole clip, as mono MP3 at 48 kbps."""
    target = next((allowed for allowed in _MP3_RATES if allowed >= rate), _MP3_RATES[-1])
    buffer = io.BytesIO()
    with soundfile.SoundFile(
        buffer, "w", target, 1, format="MP3", bitrate_mode="CONSTANT", compression_level=_48_KBPS
    ) as file:
        file.write(resample(samples, rate, target))
    return buffer.getvalue()
