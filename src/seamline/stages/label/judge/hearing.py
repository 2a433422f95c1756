"""The known-answer test, for a server that does not say whether audio reached the model.

The model names six sounds. Guessing gets them all once in 729 tries, and a fixed reply never does.
"""

from collections.abc import Iterator

import numpy as np

from seamline.audio.level import frame_powers
from seamline.audio.pcm import decode_flac
from seamline.engine.store import Store
from seamline.errors import ServiceError
from seamline.services.judges.protocol import Piece
from seamline.stages.label.judge.question import Prompt, Question, mp3
from seamline.stages.label.rubric import Dimension

SOUNDS = ("tone", "speech", "hiss", "speech", "hiss", "tone")
SECONDS = 3
_RMS = 0.08


class NotHeard(ServiceError):
    """Nothing shows that the audio reached the model, so its answers are not labels."""

    def __init__(self, finding: str) -> None:
        self.finding = finding
        super().__init__(
            f"The judge cannot hear, so its answers are not labels. {finding} Use an endpoint that passes "
            "audio on to the model; for Gemini, that is `kind: gemini`."
        )


def rounds(like: Question, store: Store) -> Iterator[tuple[Prompt, list[Piece], dict[str, str]]]:
    """Requests with their right answers. Each holds as many clips as `like`, since some servers keep one."""
    speech = _loudest(*decode_flac(store.get(like.clips[-1].ref)))
    # All three last and weigh the same, so that neither size nor token count gives one away.
    sounds = {
        "speech": speech,
        "tone": np.sin(2 * np.pi * 880 * np.arange(len(speech)) / like.rate),
        "hiss": np.random.default_rng(0).standard_normal(len(speech)),
    }
    clips = {name: mp3(_levelled(sound), like.rate) for name, sound in sounds.items()}
    count = len(like.clips)
    for start in range(0, len(SOUNDS), count):
        played = SOUNDS[start : start + count]
        right = {f"clip_{number}": sound for number, sound in enumerate(played, 1)}
        prompt = Prompt(
            "Each clip holds one of three sounds: a person's speech, a steady tone, or a hiss like radio "
            "static. A sound can come more than once. Say which each clip holds.",
            tuple(f"Clip {number}" for number in range(1, len(played) + 1)),
            tuple(
                Dimension(name=name, question="Which sound is it?", choices=sorted(sounds)) for name in right
            ),
        )
        yield prompt, prompt.pieces([clips[sound] for sound in played]), right


def _loudest(samples: np.ndarray, rate: int) -> np.ndarray:
    if len(samples) <= SECONDS * rate:
        return np.resize(samples, SECONDS * rate)
    start = int(np.convolve(frame_powers(samples, rate), np.ones(SECONDS), "valid").argmax()) * rate
    return samples[start : start + SECONDS * rate]


def _levelled(samples: np.ndarray) -> np.ndarray:
    gain = _RMS / max(float(np.sqrt(np.mean(np.square(samples)))), 1e-9)
    return np.asarray(np.clip(samples * gain, -0.99, 0.99), np.float32)
