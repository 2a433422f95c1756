"""Catch a text that is not what was said: words for no speech, loops, omissions and translations."""

import re

from seamline.engine.step import Result
from seamline.models.whisper import MAX_NO_SPEECH
from seamline.stages.transcribe.words import UNSPACED, words

MAX_UNTRANSCRIBED_S = 0.8  # a token seldom lasts half a second
_MOST_LETTERS_PER_S = 32  # twice the pace of reading aloud
# People say a word three times over, or a phrase twice.
_FEWEST_REPEATS, _FEWEST_REPEATS_OF_A_WORD, _LONGEST_PHRASE = 4, 8, 20
_LONGEST_UNSPACED_WORD = 3  # letters
_STUTTER = re.compile(r"([^\W\d_]{1,4})\1{11,}")
# A strong accent can bring the given language's probability down to a few hundredths.
_LEAST_GIVEN_ODDS, _LEAST_DETECTED_ODDS = 0.02, 0.7
# Whisper cannot be relied on to tell these apart, so their probabilities count together.
_CLOSE_LANGUAGES = [
    group.split()
    for group in (
        "hi ur mr ne sa pa sd",
        "bn as",
        "bs hr sr sl",
        "bg mk",
        "ru be uk",
        "cs sk",
        "no nn da sv",
        "is fo",
        "es gl",
        "pt gl",
        "ca oc",
        "fr ht",
        "de lb yi",
        "nl af",
        "id ms jw su",
        "zh yue",
        "th lo",
        "fa tg ps",
        "tr az tk uz",
        "tt ba kk",
    )
]


def repeated(spoken: list[str]) -> tuple[str, int] | None:
    """A phrase that follows itself too often, and how many times."""
    for size in range(1, min(_LONGEST_PHRASE, len(spoken) // _FEWEST_REPEATS) + 1):
        run = longest = end = 0
        for place in range(size, len(spoken)):
            run = run + 1 if spoken[place] == spoken[place - size] else 0
            longest, end = max((longest, end), (run, place + 1))
        times, phrase = longest // size + 1, spoken[end - size : end]
        unspaced = all(map(UNSPACED.fullmatch, phrase))
        one_word = size <= (_LONGEST_UNSPACED_WORD if unspaced else 1)
        if times >= (_FEWEST_REPEATS_OF_A_WORD if one_word else _FEWEST_REPEATS):
            return ("" if unspaced else " ").join(phrase), times
    return None


def rejection_reason(result: Result, seconds: float) -> str | None:
    """Why Whisper's transcript cannot be a clip's text."""
    spoken = words(result["text"])
    letters = sum(map(len, spoken))
    if not spoken:
        return "no words"
    if result["steady"]:
        return "no speech, since the level never moves"
    if result["no_speech"] > MAX_NO_SPEECH:
        return f"no speech, with a probability of {result['no_speech']:.2f} (limit {MAX_NO_SPEECH})"
    if loop := repeated(spoken):
        return f'a loop that says "{loop[0]}" {loop[1]} times'
    if not result["finished"] or _STUTTER.search(result["text"]):
        return "a loop that does not end"
    if letters > _MOST_LETTERS_PER_S * max(1, seconds):
        return f"{letters} letters, more than can be said in {seconds:.1f} s"
    if result["untranscribed_s"] > MAX_UNTRANSCRIBED_S:
        return f"words left out: {result['untranscribed_s']:.1f} s of speech has no text"
    return None


def wrong_language(result: Result, given: bool) -> str | None:
    """Why the text may not be in the language that was spoken. Told the wrong one, Whisper translates."""
    language, odds = result["language"], result["language_odds"]
    close = {language}.union(*(group for group in _CLOSE_LANGUAGES if language in group))
    own = sum(odds.get(code, 0) for code in close)
    if not given:
        unsure = f"unknown language: {language} has a probability of only {own:.2f}. Set `language`"
        return unsure if own < _LEAST_DETECTED_ODDS else None
    likeliest = max(odds, key=odds.__getitem__)
    if own < _LEAST_GIVEN_ODDS and odds[likeliest] > 0.5:
        return f"another language: {likeliest}, not {language}, with a probability of {odds[likeliest]:.2f}"
    return None
