"""Files of timed labels: Audacity's, which hold words, and Festival's and HTK's, which hold phones."""

import re
from statistics import median

from seamline.errors import InputError
from seamline.sources.layouts.cues import TranscriptCue

_TIME = r"[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?"
_LABEL = re.compile(rf"\s*({_TIME})\t({_TIME})(?:\t(.*))?")
_LIKE_A_LABEL = re.compile(r'\s*("?[0-9]+[.,][0-9]+"?[\t;]){2}|\s*("?[0-9]+\.[0-9]+"?,){2}')
# Festival's `END COLOUR LABEL` and HTK's `START END LABEL`, which may go on with a score.
_TWO_NUMBERS = re.compile(r"\s*[0-9.]+\s+[0-9.]+\s+(\S+)(?:\s+-?[0-9.]+(?:\s+\S+)?)?\s*")
_IN_CONTEXT = re.compile(r"\S*-[^\s+]+\+")  # HTS's `a^b-c+d=e`, and a triphone


def are_audacity_labels(text: str) -> bool:
    """Whether a text holds Audacity labels, even as a spreadsheet has saved them."""
    return any(_LABEL.fullmatch(line) or _LIKE_A_LABEL.match(line) for line in text.split("\n", 50)[:50])


def audacity_labels(name: str, text: str) -> list[TranscriptCue]:
    cues = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := _LABEL.fullmatch(line):
            start, end = (float(time.replace(",", ".")) for time in match.groups()[:2])
            cues.append(TranscriptCue((match[3] or "").strip(), start, end))
        elif line.strip() and not line.startswith("\\"):  # that is the label's range of frequencies
            raise InputError(f"{name} line {number} is no label: a start, an end and a text, between tabs.")
    return cues


def are_phones(text: str) -> bool:
    """Whether a file labels phones, which are no transcript."""
    body = re.split(r"(?m)^[ \t]*#[ \t]*$", text, maxsplit=1)[-1]  # after Festival's header
    lines = [line for line in body.split("\n") if line.strip()]
    if lines and all(map(_IN_CONTEXT.match, lines)):
        return True
    labels = [match[1] for line in lines if (match := _TWO_NUMBERS.fullmatch(line))]
    if not labels or len(labels) < len(lines):
        return False
    if all(map(_IN_CONTEXT.match, labels)) or {"sil", "pau", "h#"} >= set(labels):
        return True
    # A few short words are as likely, in a file that Audacity wrote.
    enough = 10 if are_audacity_labels(text) else 2
    return len(labels) >= enough and median(map(len, labels)) <= 2 + bool({"sil", "pau"} & set(labels))
