"""Two ways to run Whisper, and what they share. Both decode greedily, with no hint of the expected text."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seamline.audio.decode import decode
from seamline.audio.level import frame_powers
from seamline.audio.pcm import resample
from seamline.engine.step import Result
from seamline.engine.store import Ref, Store
from seamline.models import conditions

RATE = 16_000
WINDOW = 30 * RATE
FRAME = 320  # samples in one state of the encoder
# Whisper's own probability. A short clip of speech reaches 0.55, and silence, noise and music start at 0.7.
MAX_NO_SPEECH = 0.68
# The tokenizer spells Telugu, Georgian and many other scripts byte by byte, at up to 40 tokens a second.
# Without a limit, a model that starts to repeat itself runs to its longest output.
_TOKENS_PER_S, _MOST_TOKENS = 64, 440
_LONGEST_UNDIVIDED = 8 * RATE  # of a take whose text does not end
_UNSPACED = ("bo", "ja", "km", "lo", "my", "yue", "zh")
_PHRASE_TOKENS = 16
_DIGIT_S = 0.6  # "77" is one token and five syllables


class Decoding(NamedTuple):
    """What one pass over up to 30 s gives."""

    text: str
    language: str
    language_odds: dict[str, float]
    no_speech: float
    finished: bool
    tokens: Sequence[str]
    probabilities: Sequence[float]  # of each token
    starts: np.ndarray  # the frame at which each token starts, by the decoder's attention


def read_take(store: Store, ref: Ref) -> np.ndarray:
    return resample(*decode(store.get(ref)), RATE)


def steady(take: np.ndarray) -> bool:
    """Silence, hum or hiss. Some Whisper models never give `no_speech` a high probability."""
    powers = frame_powers(take - take.mean(), RATE // 20)
    return len(powers) >= 10 and bool(powers.max() <= 2.5 * np.quantile(powers, 0.1) + 1e-9)


def most_tokens(samples: int) -> int:
    return min(_MOST_TOKENS, 20 + _TOKENS_PER_S * samples // RATE)


def capitalized_start(text: str) -> str | None:
    """For a text in lower case with no punctuation, its first word with a capital.

    Whisper keeps the style in which it began, so decoding again from this word gives a punctuated text.
    The capital is our choice, so the word keeps the probability that Whisper gave it in lower case.
    """
    if not text.islower() or any(mark in text for mark in ".,?!"):
        return None
    first = text.split()[0]
    return f" {first.capitalize()}" if first.capitalize() != first else None


def confidence(probabilities: Sequence[float]) -> float:
    """The geometric mean of the tokens' probabilities, in the least likely run of 16.

    A mean over the whole text would hide one made-up sentence among three right ones.
    """
    if not len(probabilities):
        return 0.0
    size = min(_PHRASE_TOKENS, len(probabilities))
    return float(
        np.exp(np.convolve(np.log(np.add(probabilities, 1e-9)), np.ones(size), "valid").min() / size)
    )


def untranscribed_s(speaking: np.ndarray, tokens: Sequence[str], starts: np.ndarray) -> float:
    """The most speech that falls to one token. Where Whisper skips words, a neighbour takes it all."""
    edges = np.r_[0, starts[1:], len(speaking)].clip(max=len(speaking)).astype(int)
    seconds = np.diff(np.r_[0, np.cumsum(speaking)][edges]) * FRAME / RATE
    digits = np.array([sum(map(str.isdigit, token)) for token in tokens] or [0])
    allowance = _DIGIT_S * np.convolve(digits, np.ones(3))[1:-1]
    return float((seconds - allowance).max().clip(0))


def as_result(take: np.ndarray, decoding: Decoding) -> Result:
    found = conditions.estimate(take, RATE)
    speaking = (found.power > np.quantile(found.power, 0.95) / 300) & (found.background < 0.5)
    return {
        "text": decoding.text.strip(),
        "language": decoding.language,
        "language_odds": {
            code: round(odds, 3) for code, odds in decoding.language_odds.items() if odds > 0.001
        },
        "no_speech": round(decoding.no_speech, 3),
        "steady": steady(take),
        "finished": decoding.finished,
        "confidence": round(confidence(decoding.probabilities), 3),
        "untranscribed_s": round(untranscribed_s(speaking, decoding.tokens, decoding.starts), 2),
    }


def transcribe_whole(
    take: np.ndarray, one_pass: Callable[[np.ndarray], Result], first: Result | None = None
) -> Result:
    """A take with more audio or more text than one pass holds is halved at its quietest point.

    `first` is the result of `one_pass(take)`, where the caller has it.
    """
    if len(take) <= WINDOW:
        result = first or one_pass(take)
        if result["finished"] or len(take) <= _LONGEST_UNDIVIDED:
            return result
    level = np.convolve(frame_powers(take, FRAME), np.hanning(15), "same")
    quarter = len(level) // 4
    halves = np.split(take, [(quarter + int(level[quarter:-quarter].argmin())) * FRAME])
    results = [transcribe_whole(half, one_pass) for half in halves]
    spoken = [result for result in results if not result["steady"] and result["no_speech"] <= MAX_NO_SPEECH]
    joined = _joined(*spoken) if len(spoken) == 2 else (spoken or results)[0]
    return joined | ({"context": "divided"} if "context" in joined else {})


def _joined(first: Result, second: Result) -> Result:
    odds: dict[str, float] = defaultdict(float)
    for code, value in (*first["language_odds"].items(), *second["language_odds"].items()):
        odds[code] = round(odds[code] + value / 2, 3)
    longer = max(first, second, key=lambda result: len(result["text"]))
    return longer | {
        "text": ("" if longer["language"] in _UNSPACED else " ")
        .join([first["text"], second["text"]])
        .strip(),
        "language_odds": dict(odds),
        "finished": first["finished"] and second["finished"],
        "confidence": min(first["confidence"], second["confidence"]),
        "untranscribed_s": max(first["untranscribed_s"], second["untranscribed_s"]),
    }
