"""The ways to say a number or an abbreviation, and which of them was heard."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, product

import numpy as np

from seamline.sources.align.words import NOTE_MARK, WRAPPED_HYPHEN, Boundary, Word, letters
from seamline.stages.transcribe.numbers import NUMBER, number_readings

_MOST_READINGS = 64
_CONTEXT = 30  # letters on each side of a word, which find its place in what was heard
_ABBREVIATIONS = {
    "en": "Mr=Mister; Mrs=Missus; Ms=Miz; Messrs=Messieurs; Dr=Doctor,Drive; St=Saint,Street; Prof=Professor;"
    "Rev=Reverend; Capt=Captain; Col=Colonel; Gen=General; Lt=Lieutenant; Sgt=Sergeant; Hon=Honourable;"
    "Mt=Mount; Mme=Madame; Mlle=Mademoiselle; M=M,Monsieur; Jr=Junior; Sr=Senior; Esq=Esquire; Co=Company,Co;"
    "Ltd=Limited; No=No,Number; vol=volume; Vol=Volume; p=p,page; pp=pages; vs=versus; etc=et cetera;"
    "&c=et cetera; i.e=i e,that is; e.g=e g,for example; viz=viz,namely; lb=pounds,pound; lbs=pounds;"
    "oz=ounces,ounce; ft=feet,foot; km=kilometres,kilometre; kg=kilograms,kilogram; mph=miles per hour;"
    "&=and; %=percent; $=dollars,dollar; £=pounds,pound; €=euros,euro",
    "de": "Dr=Doktor; Hr=Herr; Fr=Frau; Nr=Nummer; St=Sankt; usw=und so weiter; z.B=zum Beispiel;"
    "d.h=das heißt; bzw=beziehungsweise; ca=circa; km=Kilometer; &=und; %=Prozent; €=Euro; $=Dollar",
    "es": "Sr=señor; Sra=señora; Srta=señorita; Dr=doctor; Ud=usted; Uds=ustedes; etc=etcétera;"
    "km=kilómetros; &=y; %=por ciento; €=euros,euro; $=dólares,pesos",
    "fr": "M=monsieur,M; Mme=madame; Mlle=mademoiselle; Dr=docteur; St=saint; etc=et cetera;"
    "km=kilomètres; &=et; %=pour cent; €=euros; $=dollars",
    "pt": "Sr=senhor; Sra=senhora; Dr=doutor; etc=et cetera; km=quilômetros; &=e; %=por cento; €=euros,euro;"
    "$=dólares,reais",
}
_ROMAN = re.compile(r"(?=.)M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|d|e|er|re|ème|º|ª")
_CURRENCIES = "$£€"


@cache
def _abbreviations(language: str) -> dict[str, list[str]]:
    entries = (entry.strip().partition("=") for entry in _ABBREVIATIONS.get(language, "").split(";") if entry)
    return {short: long.split(",") for short, _, long in entries}


def _with_digits(word: str, language: str) -> Iterator[str]:
    """`£5`, `3rd`, `1920s`, `12:30` and the like: each number in it, and what lies between."""
    known, parts = _abbreviations(language), NUMBER.split(word)
    if parts[0] and parts[0] in _CURRENCIES:
        parts[0], parts[-1] = "", parts[-1] or parts[0]
    ordinal, plural = (
        bool(_ORDINAL_ENDING.fullmatch(parts[-1])),
        language == "en" and parts[-1] in ("s", "'s"),
    )
    options = []
    for position, part in enumerate(parts[:-1] if ordinal or plural else parts):
        if position % 2:
            options.append(number_readings(part, language, ordinal and position == len(parts) - 2))
        else:
            dash = ["to"] if part == "-" and language == "en" else []
            options.append(known.get(part.strip()) or [part.strip("-:/. "), *dash])
    for choice in product(*(dict.fromkeys(forms) for forms in options)):
        reading = " ".join(filter(None, choice))
        yield re.sub("ys$", "ies", reading + "s") if plural else reading
    if language == "en" and (price := re.fullmatch(r"([$£€])([\d,]+)\.(\d\d)", word)):
        small = "pence" if price[1] == "£" else "cents"
        for whole in islice(_with_digits(price[1] + price[2], language), 2):
            cents = number_readings(price[3], language, False)[0]
            yield from (f"{whole} {cents}", f"{whole} {cents} {small}", f"{whole} and {cents} {small}")


@lru_cache(maxsize=2**14)
def readings(word: str, language: str) -> tuple[str, ...]:
    """The ways to say a word without punctuation. The first is the default."""
    forms = _abbreviations(language).get(word) or [word]
    if NUMBER.search(word):
        forms = list(islice(_with_digits(word, language), _MOST_READINGS))
    elif WRAPPED_HYPHEN.search(word):
        forms = [WRAPPED_HYPHEN.sub("", word), WRAPPED_HYPHEN.sub("-", word)]
    elif word != "I" and _ROMAN.fullmatch(word):
        values = [{"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}[char] for char in word]
        pairs = zip(values, [*values[1:], 0], strict=True)
        number = str(sum(-value if value < following else value for value, following in pairs))
        forms = [*forms, *number_readings(number, language, False), *number_readings(number, language, True)]
    return tuple(dict.fromkeys(forms))


def choose_readings(words: Sequence[Word], heard: str, language: str) -> None:
    """Set each word's `spoken` to the reading that, with its neighbours, is closest to a part of `heard`."""
    options = [readings(word.spoken, language) for word in words]
    for word, forms in zip(words, options, strict=True):
        word.spoken = forms[0]
    codes = np.frombuffer(f" {heard} ".encode(), np.uint8)
    for index, forms in enumerate(options):
        if len(forms) > 1:
            left, right = (
                " ".join(letters(word.spoken) for word in side)
                for side in (words[max(0, index - 8) : index], words[index + 1 : index + 9])
            )
            start = _extend(np.zeros(len(codes) + 1, int), f"{left[-_CONTEXT:]} ", codes)
            ends = [_extend(start, f"{letters(form)} {right[:_CONTEXT]}", codes).min() for form in forms]
            words[index].spoken = forms[int(np.argmin(ends))]


def _extend(costs: np.ndarray, pattern: str, codes: np.ndarray) -> np.ndarray:
    """Levenshtein's recurrence: the cost of ending at each place in `codes`, after `pattern` as well."""
    places = np.arange(len(costs))
    for code in pattern.encode():
        step = costs + 1
        step[1:] = np.minimum(step[1:], costs[:-1] + (codes != code))
        costs = np.minimum.accumulate(step - places) + places
    return costs


def normalized(text: str, words: Sequence[Word]) -> str:
    """The text of consecutive words with their readings, and without note marks or marks of italics."""
    parts, position = [], words[0].start
    for word in words:
        start, end = word.core
        parts += [text[position:start], word.spoken]
        abbreviated = word.spoken != text[start:end] and text[end : end + 1] == "."
        position = end + (abbreviated and word.after < Boundary.SENTENCE and word is not words[-1])
    parts.append(text[position : words[-1].end])
    return " ".join(re.sub("[_\xad]", "", NOTE_MARK.sub("", "".join(parts))).split())
