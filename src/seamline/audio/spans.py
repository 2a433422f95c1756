"""Many spans of one recording, from one pass over it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from seamline.audio.decode import MAX_PART_S, Block, too_long
from seamline.errors import BadAudio

# Times in a manifest are rounded, and a codec's padding moves a file's end. Kaldi allows as much.
MAX_OVERSHOOT_S = 0.5
TRAINABLE_S = 30  # Whisper's window, and more than most speech synthesis is trained on

Frames = tuple[int, int | None]  # with no end, to the recording's last


def frames_of(start_s: float | None, end_s: float | None, rate: int) -> Frames:
    return round((start_s or 0) * rate), None if end_s is None else round(end_s * rate)


def is_cut_already(blocks: Iterable[Block], start_s: float | None, end_s: float | None) -> bool:
    """Whether a recording is as long as its segment, whose times then say where it once came from."""
    if end_s is None:
        return False
    # Near the start, a segment that is a little shorter than its recording is a real one.
    wanted, slack, seconds = end_s - (start_s or 0), 0.1 if (start_s or 0) > 0.2 else 0.01, 0.0
    try:
        for block, rate in blocks:
            if (seconds := seconds + len(block) / rate) > wanted + slack:
                return False
    except BadAudio:
        return False
    return seconds >= wanted - slack


def cut_out(blocks: Iterable[Block], spans: Sequence[Frames]) -> Iterator[tuple[int, Block | BadAudio]]:
    """Each span's position, with its samples or with why it has none. Only the open spans are held."""
    waiting = deque(sorted(range(len(spans)), key=lambda index: spans[index][0]))
    held: dict[int, list[np.ndarray]] = {}
    position = rate = refused = 0
    for block, rate in blocks:
        after = position + len(block)
        while waiting and spans[waiting[0]][0] < after:
            held[waiting.popleft()] = []
        for index, pieces in list(held.items()):
            start, end = spans[index]
            pieces.append(block[max(0, start - position) : None if end is None else end - position])
            if min(after, after if end is None else end) - start > MAX_PART_S * rate:
                del held[index]
                yield index, too_long(MAX_PART_S)
                if (refused := refused + 1) == len(spans):  # no need to decode hours for nothing
                    return
            elif end is not None and end <= after:
                yield index, (np.concatenate(held.pop(index)), rate)
        position = after
    for index in (*held, *waiting):
        if index in held and (spans[index][1] or 0) <= position + MAX_OVERSHOOT_S * rate:
            yield index, (np.concatenate(held[index]), rate)
        else:
            yield (
                index,
                BadAudio(f"too short: the file ends at {position / rate:.3f} s, before the segment does"),
            )
