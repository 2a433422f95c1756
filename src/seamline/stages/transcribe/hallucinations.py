"""Catch the text that Whisper makes up: words for audio that has none, and loops."""

import re

from seamline.engine.step import Result
from seamline.stages.transcribe.words import words

# Whisper's own probability. A short clip of speech reaches 0.55, and silence, noise and music start at 0.7.
MAX_NO_SPEECH = 0.68
_MOST_LETTERS_PER_S = 32  # twice the pace of reading aloud
# People say a word three times over, or a phrase twice.
_FEWEST_REPEATS, _FEWEST_REPEATS_OF_A_WORD, _LONGEST_PHRASE = 4, 8, 20
_STUTTER = re.compile(r"([^\W\d_]{1,4})\1{11,}")


def repeated(spoken: list[str]) -> tuple[str, int] | None:
    """A phrase that follows itself too often, and how many times."""
    for size in range(1, min(_LONGEST_PHRASE, len(spoken) // _FEWEST_REPEATS) + 1):
        run = longest = end = 0
        for place in range(size, len(spoken)):
            run = run + 1 if spoken[place] == spoken[place - size] else 0
            longest, end = max((longest, end), (run, place + 1))
        times = longest // size + 1
        if times >= (_FEWEST_REPEATS if size > 1 else _FEWEST_REPEATS_OF_A_WORD):
            return " ".join(spoken[end - size : end]), times
    return None


def rejection_reason(heard: Result, seconds: float) -> str | None:
    """Why what Whisper heard cannot be a clip's text."""
    spoken = words(heard["text"])
    letters = sum(map(len, spoken))
    if not spoken:
        return "no words"
    if heard["steady"]:
        return "no speech, since the level never moves"
    if (heard["no_speech"] or 0) > MAX_NO_SPEECH:
        return f"no speech, with a probability of {heard['no_speech']:.2f} (limit {MAX_NO_SPEECH})"
    if loop := repeated(spoken):
        return f'a loop that says "{loop[0]}" {loop[1]} times'
    if not heard["finished"] or _STUTTER.search(heard["text"]):
        return "a loop that does not end"
    if letters > _MOST_LETTERS_PER_S * max(1, seconds):
        return f"{letters} letters, more than can be said in {seconds:.1f} s"
    return None
