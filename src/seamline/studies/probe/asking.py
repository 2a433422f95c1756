"""Put a study's prompts to one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.io.canonical import derive_seed
from seamline.models.chat import TEMPERATURE, Turn
from seamline.models.chat.adapter import Adapter
from seamline.models.chat.local import LocalChat
from seamline.models.chat.server import ChatServer
from seamline.models.location import Located
from seamline.studies.probe.study import Key, Study
from seamline.versions.previous import hashed_id


@dataclass(frozen=True)
class Subject:
    ask: Callable[[Sequence[Turn]], list[str]]
    pin: dict[str, Any]
    met: Sequence[str] = ()  # the speakers that an adapter was trained or validated on, as hashes

    @classmethod
    def of(cls, engine: Engine, source: ChatServer | Located | Adapter) -> Self:
        if isinstance(source, ChatServer):
            pin = {"model": source.model, "revision": source.revision, "backend": "server"}
            return cls(lambda turns: source.ask(engine.store, turns), pin)
        return cls(
            lambda turns: [result["text"] for result in engine.map(LocalChat(source), turns)],
            source.pin() | {"backend": "local"},
            source.record.speakers if isinstance(source, Adapter) else (),
        )

    def described(self, study: Study, max_tokens: int) -> dict[str, Any]:
        likeliest = study.wording.choices and self.pin["backend"] == "local"
        known = sorted({str(clip.speaker) for clip in study.asked if hashed_id(clip.speaker) in self.met})
        return (
            self.pin
            | {"temperature": 0 if likeliest else TEMPERATURE, "max_tokens": max_tokens}
            | ({"trained_on_speakers": known} if known else {})
        )

    def replies(self, study: Study, max_tokens: int) -> dict[Key, str]:
        """The seed follows the words: conditions differ in the prompt alone, and each is asked once."""
        choices = study.wording.choices
        turns = {
            trial.key: Turn(trial.prompt, derive_seed(trial.seed, trial.clip.flat), max_tokens, choices)
            for trial in study.trials
        }
        # Scored prompts share the work on a common beginning, and sampled ones of one length need no padding.
        distinct = sorted(
            set(turns.values()), key=lambda turn: (0 if choices else len(turn.prompt), turn.prompt, turn.seed)
        )
        replies = dict(zip(distinct, self.ask(distinct), strict=True))
        return {key: replies[turn] for key, turn in turns.items()}
