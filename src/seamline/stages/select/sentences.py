"""Tell whether two texts are the same sentence."""

import hashlib
import re

from seamline.stages.transcribe.words import words

_BRACKET = re.compile(r"[()\[\]<>]")


def sentence_keys(text: object) -> set[int]:
    """Texts with the same letters and digits share a key, whatever their case, spaces and punctuation.

    Brackets may hold a note, such as [laughs], or spoken words, so there is a key for either reading.
    """
    if not isinstance(text, str) or not (spoken := words(text)):
        return set()
    readings = [spoken, words(_BRACKET.sub(" ", text))] if _BRACKET.search(text) else [spoken]
    digests = (hashlib.sha256("".join(reading).replace("'", "").encode()).digest() for reading in readings)
    return {int.from_bytes(digest[:8], signed=True) for digest in digests}
