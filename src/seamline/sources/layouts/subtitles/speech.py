"""What is spoken in a caption, and by whom: without speakers' labels and descriptions of sounds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seamline.sources.layouts.cues import UNSPACED, TranscriptCue, joined
from seamline.sources.layouts.subtitles.formats import Caption

_TURN = re.compile(r"(>>+|[-‐–—](?![-\d]))\s*")  # marks a change of speaker
_NUMBERED = (
    r"(?i:(?:speaker|spk|spkr|sprecher|locuteur|说话人|話者)[-_ #]*(?:\d{1,3}|(?<![a-z])[a-z]\b|\?|unknown))"
)
_LABELS = (
    re.compile(r"[\[(【（]\s*(?P<name>[^\[\]()【】（）]{1,40}?)\s*[\])】）]\s*(?P<colon>[:：])?\s*"),
    re.compile(rf"(?P<name>{_NUMBERED})\s*(?P<colon>[:：|]|(?<= )-(?= )|$)\s*"),
    re.compile(r"(?P<name>[^\W\d_][^:：!?]{0,49}?)\s*(?P<colon>：|:(?![\d/]))\s*"),
)
_HEADING = re.compile(
    r"(?i)(note|nb|ps|tip|hint|warning|caution|attention|important|remember|reminder|example|update|summary"
    r"|(step|part|chapter|lesson|rule|day|number|section|question|answer|option|verse|act|scene|episode)\b.*"
    r"|first|second|third|next|then|finally|one|two|three|look|listen|so|well|yes|no|ok|okay|problem|solution"
    r"|result|source|title|translator|reviewer|transcriber|achtung|hinweis|beispiel|frage|antwort|注意|例如)"
)
_SOUND = (
    r"(?i:\b(?:music|applau|laugh|chuckl|giggl|sigh|cough|gasp|groan|grunt|cheer|sob|scream|whisper|silence"
    r"|clears throat|noise|musi[kq]|música)|音乐|音楽|拍手|掌声|笑)"
)
# It stands for words that were spoken, so a text without it would look complete.
_UNKNOWN_WORDS = r"\s*(?i:_+|inaudible|unintelligible|indistinct|crosstalk|bleep|\.\.\.|…|\?)"
_DESCRIPTION = re.compile(
    rf"[\[【](?!{_UNKNOWN_WORDS})[^\[\]【】]*[\]】]|[(（](?=[^()（）]{{0,30}}{_SOUND})[^()（）]{{0,40}}[)）]"
)
_CAPITALS = re.compile(r"(?:^|(?<=[.!?] ))\([A-Z][A-Z ,'-]+\)")
_NO_SPEECH = re.compile(r"[♪♫].*|.*[♪♫]|#\s.*#|\*[^*]*\*|[(（][^()（）]*[)）]|\[[^\[\]]*\]|[\W_]*")


class _Turn(NamedTuple):
    """A line, or its part after a mark of a new speaker, and the label that it may start with."""

    mark: str
    text: str
    voice: str | None
    name: str = ""
    rest: str = ""
    brackets: bool = False
    colon: bool = False


def _turns(caption: Caption) -> Iterator[_Turn]:
    for line in caption.lines:
        dashes = r"|(?<=[.!?]) (?=- ?\D)" if line.text.startswith("-") else ""
        for text in re.split(rf" (?=>>){dashes}", line.text):
            mark = _TURN.match(text)
            turn = _Turn(mark[1] if mark else "", text[mark.end() if mark else 0 :], line.voice)
            if label := next(filter(None, (pattern.match(turn.text) for pattern in _LABELS)), None):
                rest, brackets = turn.text[label.end() :], label.re is _LABELS[0]
                turn = turn._replace(
                    name=label["name"], rest=rest, brackets=brackets, colon=bool(label["colon"])
                )
            yield turn


def _is_name(name: str) -> bool:
    words = re.sub(r"\(.*\)|\b(van|von|de[nrl]?|da|di|la|le|bin|al)\b", "", name).split()
    if re.search(f"[{UNSPACED}]", name):
        return len(name) <= 6 and not re.search("[，。说道是]", name)
    return 0 < len(words) <= 4 and not any(word[0].islower() for word in words)


def _labels(captions: Sequence[Sequence[_Turn]]) -> set[str]:
    """The names that are speakers' labels. `Note:` looks like one, so the whole file has to show it."""
    turns = [turn for caption in captions for turn in caption if turn.name]
    labels = {
        turn.name for turn in turns if re.fullmatch(_NUMBERED, turn.name) or (turn.brackets and turn.colon)
    }
    starts = [turn for caption in captions for at, turn in enumerate(caption) if not at or turn.mark]
    alone = {caption[0].name for caption in captions if len(caption) == 1 and not caption[0].rest}
    candidates = [turn for turn in starts if turn.name and not _HEADING.fullmatch(turn.name)]
    colons = Counter(turn.name for turn in candidates if turn.colon and not turn.voice)
    names = {name for name in colons if _is_name(name)}
    named = sum(colons[name] for name in names)
    capitals = [turn.name for turn in turns if turn.colon and turn.name.isupper() and not turn.rest.isupper()]
    capitals = [name for name in capitals if _is_name(name) and not _HEADING.fullmatch(name)]

    labels |= {turn.name for turn in candidates if turn.mark.startswith(">") and turn.name in names}
    labels |= set(capitals if len(capitals) > 1 else ())  # subtitles for the deaf
    opens_with_name = bool(starts) and starts[0].name in names
    if named >= max(2, 0.6 * len(captions)) or (len(names) > 1 and opens_with_name):
        labels |= names
    elif len(recurring := {name for name in names if colons[name] > 1}) > 1:
        labels |= recurring
    if colons.total() >= 0.9 * len(captions) and colons.total() > len(colons):  # a meeting's, typed any way
        labels |= set(colons)
    bracketed = [
        turn.name
        for turn in candidates
        if turn.brackets
        and _is_name(turn.name)
        and turn.name not in alone
        and not re.search(_SOUND, turn.name)
    ]
    return labels | set(bracketed if len(bracketed) >= max(2, 0.6 * len(captions)) else ())


def _spoken(lines: Sequence[str]) -> str:
    lines = [line if line.isupper() else _CAPITALS.sub("", line) for line in lines]
    text = joined(_DESCRIPTION.sub("\n", "\n".join(lines)).split("\n"))
    return "" if _NO_SPEECH.fullmatch(text) else text


def spoken_cues(captions: Sequence[Caption]) -> list[TranscriptCue]:
    """A cue for each caption. One with no speech has no text, and one with several voices no speaker."""
    parsed = [list(_turns(caption)) for caption in captions]
    labels, cues, announced = _labels(parsed), [], None
    for caption, turns in zip(captions, parsed, strict=True):
        said: list[tuple[str | None, list[str]]] = []
        for turn in turns:
            name = turn.name if turn.name in labels else None
            # Only `>>` marks every change, so only after it does a name hold for the captions that follow.
            announced = name if turn.mark.startswith(">") else None if name or turn.mark else announced
            if not said or turn.mark or name or (turn.voice and turn.voice != said[-1][0]):
                said.append((turn.voice or name or announced, []))
            said[-1][1].append(turn.rest if name else turn.text)
        texts = [(speaker, text) for speaker, lines in said if (text := _spoken(lines))]
        speakers = {speaker for speaker, _ in texts}
        speaker = speakers.pop() if len(speakers) == 1 else None
        known = speaker and not re.search(
            r"(?i)\b(unknown|unidentified)\b|_unknown|\?$|^(none|null)$", speaker
        )
        text = joined(text for _, text in texts)
        cues.append(TranscriptCue(text, caption.start_s, caption.end_s, speaker if known else None))
    return cues
