"""What the terminal and the page both say of a scan."""

BLIND_SPOTS = (
    "The scan cannot see edits the size of a word, or those of a neural speech editor (it found 0 of 56). "
    "It also misses many longer edits within one voice. So finding none is not an all-clear."
)


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{f'{minutes // 60}:' if minutes >= 60 else ''}{minutes % 60:02}:{hundredths / 100:05.2f}"
