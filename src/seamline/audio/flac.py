"""A source that is mono 16-bit FLAC already, whose frames can be stored without being encoded again."""

import hashlib
import io
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from seamline.audio.decode import MAX_PART_S, RATES

_MAGIC = b"fLaC"
_INFO_BYTES = 34  # STREAMINFO: the sizes of blocks and frames, the format, the length and the samples' MD5
_ONLY_INFO = _MAGIC + b"\x80" + _INFO_BYTES.to_bytes(3)
_BLOCKS = range(576, 4_609)  # in samples. Every player takes these
_MONO_16_BITS = 15


class BareFlac(NamedTuple):
    data: bytes  # the stream's description and its frames: no tag, picture, cue sheet or padding
    pcm: np.ndarray
    rate: int


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        return False  # or soundfile cuts a read at the declared length, and seeks after it


def read_bare(path: Path) -> BareFlac | None:
    """None unless the file proves to hold its declared samples and nothing else. `decode` judges the rest."""
    try:
        with path.open("rb") as file:
            return _read(file)
    except (OSError, soundfile.LibsndfileError):
        return None


def _read(file: BinaryIO) -> BareFlac | None:
    magic, header, info = file.read(4), file.read(4), file.read(_INFO_BYTES)
    if magic != _MAGIC or int.from_bytes(header) & 0x7FFFFFFF != _INFO_BYTES:
        return None
    packed = int.from_bytes(info[10:18])
    rate, layout, length = packed >> 44, packed >> 36 & 0xFF, packed & (2**36 - 1)
    plain = info[:2] == info[2:4] and int.from_bytes(info[:2]) in _BLOCKS and layout == _MONO_16_BITS
    if not (plain and rate in RATES and 0 < length <= MAX_PART_S * rate):
        return None
    while header and header[0] < 0x80:
        header = file.read(4)
        file.seek(int.from_bytes(header[1:]), io.SEEK_CUR)
    if len(frames := file.read(2 * length)) == 2 * length:  # saved without compression
        return None
    # Asked for one sample too many, the decoder reads on after the last frame, and fails on a tag there.
    with _Stream(io.BytesIO(_ONLY_INFO + info[:10] + (packed + 1).to_bytes(8) + info[18:] + frames)) as sound:
        pcm = sound.read(length + 1, dtype="int16")
    intact = len(pcm) == length and hashlib.md5(pcm, usedforsecurity=False).digest() == info[18:]
    return BareFlac(_ONLY_INFO + info + frames, pcm, rate) if intact else None
