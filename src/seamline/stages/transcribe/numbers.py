"""The ways to say a number that is written in digits."""

import re
from contextlib import suppress
from functools import cache
from itertools import product

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from seamline.stages.transcribe.words import words

NUMBER = re.compile(r"(\d+(?:[.,\s]\d{3}(?!\d))*(?:[.,]\d+)?)")
_MOST_DIGITS = 12


@cache
def _engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None


def _spelled(number: int | str, language: str, *purposes: FormatPurpose) -> list[str]:
    """Spell a number in every gender and case that the Unicode CLDR knows, the usual form first."""
    engine, forms = _engine(language), []
    for purpose in purposes if engine else ():
        assert engine
        names = [name for name in engine.rulesets if FormatPurpose.from_ruleset_name(name) == purpose]
        public = [name for name in names if not engine.rulesets[name].is_private]
        with suppress(RbnfError, ValueError):  # no rule, as for the ordinal of a fraction
            result = engine.format_number(number, purpose, public)
            forms += [result.text, *result.text_by_ruleset.values()]
    return [form.replace(",", "") for form in forms]


def number_readings(written: str, language: str, ordinal: bool) -> list[str]:
    groups = re.split(r"[.,\s]", written)
    digits, forms = "".join(groups), []
    cardinal, year = FormatPurpose.CARDINAL, FormatPurpose.YEAR
    if len(digits) <= _MOST_DIGITS:
        if all(len(group) == 3 for group in groups[1:]):
            purposes = [year, cardinal] if len(written) == 4 else [cardinal]
            forms += _spelled(int(digits), language, *([] if ordinal else purposes), FormatPurpose.ORDINAL)
        if len(groups) > 1:
            whole, fraction = "".join(groups[:-1]), groups[-1]
            forms += _spelled(f"{whole}.{fraction}", language, cardinal)
            # As in a price or a time.
            parts = (_spelled(int(part), language, cardinal)[:1] for part in (whole, fraction))
            forms += map(" ".join, product(*parts))
    if forms and ordinal:
        return forms + ([f"the {form}" for form in forms] if language == "en" else [])
    if all(singly := [_spelled(int(digit), language, cardinal)[:1] for digit in digits]):
        forms.append(" ".join(name for (name,) in singly))
    if language == "en":
        forms += [re.sub("^one (?=hundred|thousand|million)", "a ", form) for form in forms]
        forms += [form.replace("zero", "oh") for form in forms]
        forms += [f"the {form}" for form in _spelled(digits[:3], language, FormatPurpose.ORDINAL)[:1]]
        if len(written) == 4 and written.isdigit() and written[1] != "0" and written[2:] != "00":
            high, low = (_spelled(int(half), language, cardinal)[0] for half in (written[:2], written[2:]))
            forms.append(f"{high} hundred and {low}")
        if written == "00":
            forms += ["o'clock", ""]
    return forms or [written]


def spelled_as_in(text: str, other: str, language: str) -> str:
    """`text`, with each number in words where `other` has it so."""
    there = f" {' '.join(words(other))} "

    def spelled(number: re.Match[str]) -> str:
        if f" {' '.join(words(number[0]))} " in there:
            return number[0]
        forms = (f" {' '.join(words(form))} " for form in number_readings(number[0], language, False))
        return max((form for form in forms if form in there), key=len, default=number[0])

    return NUMBER.sub(spelled, text)
