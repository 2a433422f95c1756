"""What the terminal and the page both say of a scan."""

from typing import Any

BLIND_SPOTS = (
    "The scan cannot see most deleted words, or a new word in a take that was then generated anew as a "
    "whole, as many neural speech editors do. It misses about half of other replaced words, and of longer "
    "edits within one voice. So finding none is not an all-clear."
)


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{f'{minutes // 60}:' if minutes >= 60 else ''}{minutes % 60:02}:{hundredths / 100:05.2f}"


def place(seam: dict[str, Any]) -> str:
    """When a seam is: a time, or a stretch's start and end."""
    return " to ".join(dict.fromkeys(clock(seam[key]) for key in ("time_s", "end_s")))
