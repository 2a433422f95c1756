"""A take is a cached step: a request goes in, and its parts come out as FLAC in the store."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from seamline.audio.cut import envelope, halves
from seamline.audio.level import SILENCE, level, samples_in
from seamline.audio.pcm import encode_flac, headroom_gain, peak, to_int16
from seamline.engine.audio import load_audio
from seamline.engine.executors import Executor
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store, ref_sha256
from seamline.fields import Field, Row
from seamline.io.canonical import derive_seed, fingerprint, to_json
from seamline.models.tts.backend import Audio, Request, Speech, Synthesizer
from seamline.sources.generate.arms import TAIL_S
from seamline.sources.specs import SourceFile, Span

TRIES = 3
SHORTEST_S = 0.1
EMPTY = f"the model gave no speech in {TRIES} tries; change the text or the recipe's seed"

MODEL_FIELDS = [
    Field("tts_model", "string", "The text-to-speech model."),
    Field(
        "tts_revision",
        "string",
        "Its commit. For a model in a folder, provenance.json has the files' hashes.",
    ),
]
TAKE_FIELDS = [
    Field("speaker", "string", "The named voice that spoke it, where the model has voices."),
    Field("prompt", "string", "JSON: the text, caption and audio conditioning that the model was given."),
    Field("settings", "string", "JSON: the settings of the take and, if it was cut, the samples kept."),
    Field("seed", "integer", "The seed of the take.", None, 0),
]


@dataclass(frozen=True)
class Spoken:
    """A part in the store, and how it came to be."""

    ref: Ref
    name: str
    request: Request
    settings: dict[str, Any]
    context: tuple[str, ...]  # the names of the parts that conditioned it
    reward: float | None = None

    def span(self, store: Store) -> Span:
        return Span(SourceFile(self.name, str(store.path(self.ref)), ref_sha256(self.ref)))

    def row(self, side: str) -> Row:
        request = self.request
        prompt = {"text": request.text, "caption": request.caption, request.conditioning: list(self.context)}
        values: Row = {
            "speaker": request.voice,
            "prompt": to_json({key: value for key, value in prompt.items() if value}).decode(),
            "settings": to_json(self.settings).decode(),
            "seed": request.seed,
        }
        if self.reward is not None:
            values["reward"] = self.reward
        return {name + side: value for name, value in values.items()}


@dataclass(frozen=True)
class Order:
    """A take that is wanted. `label` says which, in names and messages."""

    label: str
    request: Request
    context: tuple[Spoken, ...] = ()  # a reference, or the anchor and the part to continue
    follows: Spoken | None = None  # the part on the other side of its seam
    gain_db: float = 0
    only: int | None = None  # the one text to keep, where the others only lead into and out of it

    @property
    def kept(self) -> slice:
        return slice(None) if self.only is None else slice(self.only, self.only + 1)

    @property
    def texts(self) -> tuple[str, ...]:
        return self.request.texts[self.kept]


@dataclass(frozen=True)
class Speak(Step[Order]):
    synthesizer: Synthesizer

    name = "speak"
    title = "Speaking"
    batch = 8

    def libraries(self) -> tuple[str, ...]:
        return self.synthesizer.libraries

    def inputs(self, item: Order) -> Any:
        context = [part.ref for part in item.context]
        identity = self.synthesizer.identity(item.request)
        return [identity, asdict(item.request), context, float(item.gain_db), item.only]

    def parallel(self) -> bool:
        return self.synthesizer.parallel()

    def executor(self, engine: Engine) -> Executor | None:
        return self.synthesizer.executor(engine)

    def run(self, store: Store, item: Order) -> Result:
        context = _context(store, item)
        for attempt in range(TRIES):
            seed = derive_seed(item.request.seed, "retry", attempt) if attempt else item.request.seed
            speech = self.synthesizer.speak(replace(item.request, seed=seed), context)
            if _audible(speech):
                return {"seed": seed, "parts": _store(store, speech, item.gain_db, item.kept)}
        return {"parts": []}

    def parts(self, order: Order, result: Result) -> list[Spoken]:
        """A name never comes to mean other audio, and so neither does the uid that derives from it."""
        parts = []
        for index, part in enumerate(result["parts"]):
            same = self.inputs(order) if self.synthesizer.repeatable else part["audio"]
            name = f"takes/{order.label}-{fingerprint(same, index)[:12]}.flac"
            request = replace(order.request, seed=result["seed"])
            context = tuple(take.name for take in order.context)
            parts.append(Spoken(part["audio"], name, request, part["settings"], context))
        return parts


def _context(store: Store, order: Order) -> Audio | None:
    if not order.context:
        return None
    (first, rate), *rest = (load_audio(store, part.ref) for part in order.context)
    return np.concatenate([first, *(samples[-samples_in(TAIL_S, rate) :] for samples, _ in rest)]), rate


def _audible(speech: Speech) -> bool:
    samples = speech.samples
    if len(samples) < SHORTEST_S * speech.rate or not np.isfinite(samples).all():
        return False
    return level(samples, speech.rate) > SILENCE


def _store(store: Store, speech: Speech, gain_db: float, kept: slice) -> list[Result]:
    samples = speech.samples * 10 ** (gain_db / 20)
    headroom = headroom_gain(peak(samples))
    pcm = to_int16(samples * headroom)
    settings = speech.settings | ({"gain_db": gain_db} if gain_db else {})
    settings |= {"headroom_gain": headroom} if headroom != 1 else {}

    sound = envelope([(samples, speech.rate)])
    edges = [0, *(edge for gap in speech.gaps for edge in halves(sound, *gap)), len(pcm)]
    return [
        {
            "audio": store.put(encode_flac(pcm[start:end], speech.rate)),
            "settings": settings | ({"start": start, "end": end} if speech.gaps else {}),
        }
        for start, end in zip(edges[::2][kept], edges[1::2][kept], strict=True)
    ]
