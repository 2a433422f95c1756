"""Transcripts that say when each text is spoken: subtitles and Audacity's labels."""

import html
import io
import re
from dataclasses import dataclass
from pathlib import Path

from seamline.errors import InputError

_TIME = r"[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?"
_LABEL = re.compile(rf"\s*({_TIME})\t({_TIME})(?:\t(.*))?")
_LIKE_A_LABEL = re.compile(r'\s*("?[0-9]+[.,][0-9]+"?[\t;]){2}|\s*("?[0-9]+\.[0-9]+"?,){2}')


@dataclass(frozen=True)
class Cue:
    """With no times, it is the whole recording's."""

    text: str
    start_s: float | None = None
    end_s: float | None = None
    speaker: str | None = None
    tier: str | None = None


def are_labels(text: str) -> bool:
    """Also where a spreadsheet has saved them its own way: their times must not pass for spoken words."""
    return any(_LABEL.fullmatch(line) or _LIKE_A_LABEL.match(line) for line in text.split("\n", 50)[:50])


def labels(path: Path, text: str) -> list[Cue]:
    cues = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := _LABEL.fullmatch(line):
            start, end = (float(time.replace(",", ".")) for time in match.groups()[:2])
            cues.append(Cue((match[3] or "").strip(), start, end))
        elif line.strip() and not line.startswith("\\"):  # that is the label's range of frequencies
            raise InputError(f"{path} line {number} is no label: a start, an end and a text, between tabs.")
    return cues


def subtitles(path: Path, text: str) -> list[Cue]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    kind = path.suffix.lower()[1:]
    try:
        captions = webvtt.from_buffer(
            io.StringIO("\n".join(map(str.strip, text.strip().split("\n")))), format=kind
        ).captions
    except (MalformedFileError, MalformedCaptionError) as error:
        raise InputError(f"{path} cannot be read as {kind.upper()} subtitles: {error}.") from None
    # The parser passes over a cue that it cannot read.
    if len(captions) < (count := len(re.findall(r"(?m)^\s*[0-9].*--?>", text))):
        raise InputError(f"{path}: only {len(captions)} of its {count} cues have times that can be read.")
    cues = []
    for each in captions:
        words = html.unescape(each.text) if kind == "vtt" else re.sub(r"\{\\.*?\}", "", each.text)
        voices = set(re.findall(r"<v[.\s][^>]*>", each.raw_text))
        start, end = (time.in_milliseconds() / 1000 for time in (each.start_time, each.end_time))
        cues.append(Cue(" ".join(words.split()), start, end, each.voice if len(voices) == 1 else None))
    return cues
