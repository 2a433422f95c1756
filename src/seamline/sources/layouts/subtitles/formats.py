"""The captions of a subtitle file, as they are shown: SubRip, WebVTT, SBV, SubStation and TTML."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from seamline.errors import InputError
from seamline.sources.layouts.cues import UNSPACED

SUFFIXES = (".vtt", ".srt", ".sbv", ".ass", ".ssa", ".ttml", ".dfxp")

_CLOCK = r"\d{1,4}:\d\d?:\d\d?(?:[.,]\d{1,9}|:\d{3})?|\d{1,4}:\d\d?[.,]\d{1,9}"
_ARROW = r"(?:[-–—][- ]?>|→)"
# Whisper prints its times in brackets, before the text. After other times come the cue's settings.
_TIMING = re.compile(
    rf"\[({_CLOCK}) *{_ARROW} *({_CLOCK})\](.*)|({_CLOCK})(?:\s*{_ARROW}\s*|,)({_CLOCK})(?:\s.*)?"
)
_LIKE_A_TIMING = re.compile(rf"\[?-?\d+:\S*\s*{_ARROW}|.*-->\s*\d+:\d|\d+:\d\d:[\d.]+,\d+:")
_NO_CUE = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")

_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^<>]*)>")
_MARKUP = re.compile(
    r"<r[tp]>[^<]*|</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{(?:\\|[a-zA-Z]:)[^{}]*\}"
    r"|[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
)
_SPELLED_APART = re.compile(rf"(?:[{UNSPACED}] ){{3,}}[{UNSPACED}]")  # by a tool that splits words at spaces
_NOT_DIALOGUE = re.compile(r"(?i)(?<![a-z])(signs?|titles?|songs?|karaoke|lyrics|op|ed|credits?)(?![a-z])")


class Line(NamedTuple):
    text: str
    voice: str | None = None


@dataclass(frozen=True)
class Caption:
    start_s: float
    end_s: float
    lines: tuple[Line, ...]
    markup: str = ""  # as it was written, which shows whether a word is highlighted


def has_timings(text: str) -> bool:
    return any(_LIKE_A_TIMING.match(line.strip()) for line in text.split("\n", 50)[:50])


def read_captions(name: str, text: str) -> list[Caption]:
    """The content decides the format, since people rename these files."""
    if re.search(r"(?m)^\s*Dialogue:", text) and re.search(r"(?mi)^\s*\[(events|script info)\]", text):
        return list(_substation(name, text))
    if text.lstrip().startswith("<") and re.search(r"<(\w+:)?tt[\s>]", text):
        return _ttml(name, text)
    captions = list(_timed_blocks(name, text))
    if not captions and not (text.lstrip().startswith("WEBVTT") and not re.search(r"\d:\d\d[.,]", text)):
        raise InputError(
            f"{name} holds no cue that can be read. A cue starts with a line such as "
            "`00:00:01,000 --> 00:00:02,500`."
        )
    return captions


def _seconds(clock: str) -> float:
    fields = re.split("[:.,]", clock)
    fraction = fields.pop() if len(fields) == 4 or re.search("[.,]", clock) else "0"
    whole = sum(int(field) * 60**power for power, field in enumerate(reversed(fields)))
    return float(f"{whole}.{int(fraction):0{len(fraction)}d}")


def _caption(start_s: float, end_s: float, markup: str, voice: str | None = None) -> Caption:
    lines = []
    for number, piece in enumerate(_VOICE.split(markup)):
        if number % 2:
            voice = " ".join(html.unescape(piece).split()) or None
            continue
        plain = re.sub(r"&#?\w{1,12};", lambda entity: html.unescape(entity[0]), _without_markup(piece))
        for line in plain.replace("\\h", " ").split("\n"):
            if line := " ".join(line.split()):
                lines.append(Line(line.replace(" ", "") if _SPELLED_APART.fullmatch(line) else line, voice))
    return Caption(start_s, end_s, tuple(lines), markup)


def _without_markup(markup: str) -> str:
    return _MARKUP.sub("", re.sub(r"(?i)<br\s*/?>|\\n", "\n", markup))


def _timed_blocks(name: str, text: str) -> Iterator[Caption]:
    """SubRip, WebVTT and SBV: a line of times, and the text up to the next one."""
    lines = [line.strip().lstrip("\ufeff") for line in text.split("\n")]
    timings = {}
    for number, line in enumerate(lines):
        if match := _TIMING.fullmatch(line):
            timings[number] = [group for group in match.groups() if group is not None]
        elif _LIKE_A_TIMING.match(line) and not _NO_CUE.match(line):
            raise InputError(
                f"{name} line {number + 1}: the times in {line!r:.70} cannot be read. "
                "Write them as `00:00:01,000 --> 00:00:02,500`."
            )
    header = [line for line in lines[: min(timings, default=0)] if line]
    is_vtt = bool(header) and header[0].startswith("WEBVTT")
    numbered = bool(header) and header[-1].isdecimal()
    for (at, (start, end, *first)), until in zip(timings.items(), [*timings, len(lines)][1:], strict=True):
        body = "\n".join([*first, *lines[at + 1 : until]]).rstrip("\n" if numbered else "")
        if until < len(lines):  # the next cue's number or name
            body = re.sub(r"(^|\n)\d+\Z" if numbered else r"(^\n|\n\n).+\Z" if is_vtt else "$", "", body)
        words, *later = re.split(r"\n\n+", body.strip("\n"))
        if is_vtt:
            words = "" if body.startswith("\n") and _NO_CUE.match(words) else words
            later = [block for block in later if not _NO_CUE.match(block)]
        if lost := [block for block in later if re.match(r"\d+(\n|$)" if numbered else r"\d+:\d\d", block)]:
            raise InputError(f"{name}: after line {at + 1}, the cue {lost[0]!r:.50} has no line of times.")
        yield _caption(_seconds(start), _seconds(end), "\n".join([words, *later]))


def _substation(name: str, text: str) -> Iterator[Caption]:
    columns = ["layer", "start", "end", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
    for number, line in enumerate(text.split("\n"), 1):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and rest.strip().casefold().endswith("text"):
            columns = [column.strip().casefold() for column in rest.split(",")]
        if kind != "Dialogue":
            continue
        event = dict(zip(columns, map(str.strip, rest.split(",", len(columns) - 1)), strict=False))
        times = [event.get(column, "") for column in ("start", "end")]
        if "text" not in event or not all(re.fullmatch(_CLOCK, time) for time in times):
            raise InputError(f"{name} line {number} is no Dialogue with a start, an end and a text.")
        # A drawing, a sign or a song has no lines, and so is counted with the cues that hold no speech.
        spoken = not re.search(r"\\p[1-9]", event["text"]) and not _NOT_DIALOGUE.search(
            event.get("style", "")
        )
        voice = event.get("name") or event.get("actor")
        words = re.sub(r"\{[^{}\\]*\}", "", event["text"]) * spoken  # an editor's remarks
        yield _caption(
            _seconds(times[0]), _seconds(times[1]), words, None if voice == "NTP" else voice or None
        )


def _ttml(name: str, text: str) -> list[Caption]:
    try:
        root = ElementTree.fromstring(text.lstrip())
        for element in root.iter():  # without their namespaces, which differ between the format's versions
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        numerator, denominator = map(int, root.get("frameRateMultiplier", "1 1").split())
        frame_s = denominator / numerator / int(root.get("frameRate", 30))
        units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": frame_s, "t": 1 / int(root.get("tickRate", 1))}
        return list(_paragraphs(root, 0, units))
    except (ElementTree.ParseError, ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as TTML: {error}.") from None


def _paragraphs(element: ElementTree.Element, origin: float, units: dict[str, float]) -> Iterator[Caption]:
    def seconds(key: str) -> float:
        value = element.get(key, "0s").strip()
        if match := re.fullmatch(r"(\d{1,18}(?:\.\d+)?)(h|m|s|ms|f|t)", value):
            return float(match[1]) * units[match[2]]
        if match := re.fullmatch(rf"({_CLOCK})(?::(\d\d))?", value):
            return _seconds(match[1]) + int(match[2] or 0) * units["f"]
        raise ValueError(f"{value!r:.30} is not a time")

    if element.get("timeContainer") == "seq":
        raise ValueError("its times are in sequence. Convert it to SRT")
    start = origin + seconds("begin")
    if element.tag != "p":
        for child in element:
            yield from _paragraphs(child, start, units)
    elif "end" in element.attrib or "dur" in element.attrib:
        end = origin + seconds("end") if "end" in element.attrib else start + seconds("dur")
        yield _caption(round(start, 6), round(end, 6), _ttml_text(element), element.get("agent"))
    else:
        raise ValueError(f"the paragraph at {start:g} s has no end")


def _ttml_text(element: ElementTree.Element) -> str:
    def plain(text: str | None) -> str:
        return html.escape(re.sub(r"\s+", " ", text or ""))

    if element.tag == "br":
        return "\n"
    if element.tag == "metadata" or element.get("ruby") in ("text", "delimiter"):
        return ""
    return plain(element.text) + "".join(_ttml_text(child) + plain(child.tail) for child in element)
