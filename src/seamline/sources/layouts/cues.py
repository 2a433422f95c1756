"""What every kind of transcript gives: texts, and when they are spoken."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

PAUSE_S = 0.5  # between single words, so long a pause ends an utterance
LONGEST_S = 30

# Thai, Lao, Tibetan, Myanmar, Khmer, and Chinese and Japanese with their punctuation. Korean has spaces.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3001-\u312f\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f"
    "\U00020000-\U0003ffff"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class TranscriptCue:
    """A text with its times. Without an end, it is the text of the whole recording."""

    text: str
    start_s: float = 0.0
    end_s: float | None = None
    speaker: str | None = None
    tier: str | None = None
    channel: int | None = None

    @property
    def until(self) -> float:
        return self.end_s or 0.0

    @property
    def seconds(self) -> float:
        return self.until - self.start_s


def joined(lines: Iterable[str]) -> str:
    """A line break is a space, except in a script that has none between its words."""
    pieces: list[str] = []
    for line in filter(None, (" ".join(line.split()) for line in lines)):
        spaced = pieces and not _UNSPACED.search(pieces[-1][-1] + line[0])
        pieces.append(f" {line}" if spaced else line)
    return "".join(pieces)


def are_words(cues: Sequence[TranscriptCue]) -> bool:
    """Whether each cue is one short word, as an aligner writes them."""
    short = len(cues) > 1 and median(cue.seconds for cue in cues) < 0.7
    return short and not any(" " in cue.text for cue in cues)


def utterances(words: Sequence[TranscriptCue]) -> Iterator[TranscriptCue]:
    utterance = words[0]
    for word in words[1:]:
        paused = word.start_s - utterance.until >= PAUSE_S
        if paused or word.speaker != utterance.speaker or word.until - utterance.start_s > LONGEST_S:
            yield utterance
            utterance = word
        else:
            utterance = replace(utterance, text=joined([utterance.text, word.text]), end_s=word.end_s)
    yield utterance
