"""What the stage and its check agree on: which texts are compared, and how a match is recorded."""

from collections.abc import Iterable, Iterator, Sequence

from seamline.release import names
from seamline.stages.select.sentences import sentence_keys

KEY = "holdout"  # in the recipe and the provenance, and the kind of rejection
MATCHES = {"same_audio": "the same audio as", "same_words": "the same words as"}


def folder_of(number: int) -> str:
    return f"{names.INPUTS}/{KEY}/{number}"


def keys_of(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[set[int]]:
    """The sentence keys of each row's texts. A pair also gets those of its two texts joined."""
    for row in rows:
        texts = dict(zip(columns, row, strict=True))
        halves = [text for text in map(texts.get, ("textA", "textB")) if isinstance(text, str)]
        yield {key for text in {*row, " ".join(halves)} for key in sentence_keys(text)}


def reason(matches: Iterable[tuple[str, str]]) -> str:
    """`matches` have a key of `MATCHES` and a benchmark's name."""
    return f"{KEY}: " + "; ".join(f"{MATCHES[how]} {name}" for how, name in matches)


def count_of(how: str, name: str, reasons: Iterable[str | None]) -> int:
    own = (why.removeprefix(f"{KEY}: ") for why in reasons if why and why.startswith(f"{KEY}: "))
    return sum(f"{MATCHES[how]} {name}" in why.split("; ") for why in own)
