"""Check the byte counts in the headers of WAV, RF64, AIFF, W64, CAF, AU, SPHERE and AVI."""

import re
from dataclasses import dataclass
from typing import Literal

from seamline.audio.window import Window
from seamline.errors import BadAudio

_NAME = re.compile(rb"[A-Za-z0-9_][ -~]{3}")
# Editors leave these cut short or with a wrong size, and the audio is whole all the same.
_TAGS = (b"LIST", b"id3 ", b"ID3", b"APETAGEX")
_HEADER_BYTES = 100  # what a writer may add to a placeholder size, or take from it
_SPARE_BYTES = 512  # after the audio: padding, or an ID3v1 tag


@dataclass(frozen=True)
class _ChunkFormat:
    """A chunk is a name, a size and a body. `first` is where the first one starts."""

    order: Literal["little", "big"]
    audio: bytes = b"data"
    first: int = 12
    name_bytes: int = 4
    size_bytes: int = 4
    align: int = 2
    counts_header: bool = False

    @property
    def header(self) -> int:
        return self.name_bytes + self.size_bytes

    def chunk(self, file: Window, position: int) -> tuple[bytes, int]:
        """The name of the chunk at a position, and the size of its body."""
        header = file.at(position, self.header)
        size = int.from_bytes(header[self.name_bytes :], self.order)
        return header[:4], max(0, size - self.header * self.counts_header)

    def fits(self, file: Window, position: int) -> bool:
        name, size = self.chunk(file, position)
        return bool(_NAME.fullmatch(name)) and position + self.header + size <= file.size

    def after(self, file: Window, position: int, size: int) -> int:
        end = position + self.header + size
        padded = end + -size % self.align
        unpadded = padded > end and (self.fits(file, end) or file.at(end, 4) == self.audio)
        return end if unpadded else padded  # some writers forget the padding


_LAYOUTS = {
    b"RIFF": _ChunkFormat("little"),
    b"RF64": _ChunkFormat("little"),
    b"RIFX": _ChunkFormat("big"),
    b"FORM": _ChunkFormat("big", b"SSND"),
    b"caff": _ChunkFormat("big", first=8, size_bytes=8, align=1),
    b"riff": _ChunkFormat("little", first=40, name_bytes=16, size_bytes=8, align=8, counts_header=True),
}


def checked(file: Window) -> Window:
    """Check the headers, and return the bytes that a decoder should see. Other formats pass unchecked."""
    magic = file.at(0, 4)
    if is_avi(file):
        return _avi(file)
    if magic in _LAYOUTS:
        return _chunked(file, _LAYOUTS[magic])
    if magic in (b".snd", b"dns."):
        order: Literal["little", "big"] = "big" if magic == b".snd" else "little"
        start, size = (int.from_bytes(file.at(position, 4), order) for position in (4, 8))
        if size and not _is_placeholder(size):
            _check_count(size, file.size - start)
            _check_rest(file, size, start + size)
        else:
            _check_single(file)
    elif magic == b"NIST":
        _sphere(file)
    return file


def is_avi(file: Window) -> bool:
    return file.at(0, 4) == b"RIFF" and file.at(8, 4) == b"AVI "


def _avi(file: Window) -> Window:
    """Check an AVI file. Above a gigabyte it continues in further RIFF chunks."""
    position = 0
    while (chunk := _LAYOUTS[b"RIFF"].chunk(file, position))[0] == b"RIFF" and not _is_placeholder(chunk[1]):
        if position and file.at(position + 8, 4) == b"AVI ":
            raise BadAudio("corrupt: it has a second header. Several files were saved end to end")
        _check_count(chunk[1], file.size - position - 8)
        position += 8 + chunk[1] + chunk[1] % 2
    return file


def _is_placeholder(size: int) -> bool:
    """A writer that streams cannot know the size. It leaves the largest, or a large round one."""
    round_sizes = (round(size, -8), 1 << size.bit_length(), 1 << size.bit_length() >> 1)
    is_round = size > 10**8 // 2 and any(abs(size - near) <= _HEADER_BYTES for near in round_sizes)
    return is_round or 0x7F000000 <= size <= 0xFFFFFFFF or size >= 1 << 62


def _check_count(declared: int, present: int) -> None:
    if present + 1 < declared:
        raise BadAudio(f"truncated: it declares {declared} bytes of audio and holds {max(present, 0)}")


def _check_rest(file: Window, declared: int, position: int) -> None:
    rest = range(position, file.size, 1 << 20)
    if file.size - position <= _SPARE_BYTES or file.at(position, 8).startswith(_TAGS):
        return
    if any(file.at(start, rest.step).strip(b"\0") for start in rest):
        raise BadAudio(
            f"corrupt: its header counts {declared} bytes of audio, and {file.size - position} more follow. "
            "The header was never finished, or several files were saved end to end"
        )


def _check_single(file: Window) -> Window:
    """Refuse concatenated files: without a byte count, the second header would play as a click."""
    header = re.compile(re.escape(file.at(0, 4)) + b"...." + re.escape(file.at(8, 8)), re.S)
    if any(header.search(file.at(start, (1 << 20) + 16)) for start in range(16, file.size, 1 << 20)):
        raise BadAudio("corrupt: it has a second header. Several files were saved end to end")
    return file


def _chunked(file: Window, layout: _ChunkFormat) -> Window:
    position = layout.first
    while (chunk := layout.chunk(file, position))[0] != layout.audio:
        if not layout.fits(file, position):
            return file  # the decoder finds its way, or says what is wrong
        position = layout.after(file, position, chunk[1])
    size, size_at = chunk[1], position + layout.name_bytes
    present = file.size - position - layout.header
    if file.at(0, 4) == b"RF64" and file.at(12, 4) == b"ds64":
        size, size_at = int.from_bytes(file.at(28, 8), "little"), 28
    elif _is_placeholder(size) and size > present:
        return _check_single(file)
    _check_count(size, present)
    position = layout.after(file, position, size)
    # The start of a second file looks like a chunk too.
    while layout.fits(file, position) and file.at(position, 4) != file.at(0, 4):
        position = layout.after(file, position, layout.chunk(file, position)[1])
    if not size and file.size - position > _SPARE_BYTES:  # streamed, with 0 for "unknown"
        _check_single(file)
        if layout.audio == b"data" and layout.size_bytes == 4:
            width = 8 if size_at == 28 and file.at(0, 4) == b"RF64" else 4
            return file.patched(size_at, min(present, 256**width - 1).to_bytes(width, layout.order))
        return file
    _check_rest(file, size, position)
    return file


def _sphere(file: Window) -> None:
    header = file.at(0, 1024).partition(b"end_head")[0]
    if re.search(rb"^sample_coding .*embedded-", header, re.M):
        raise BadAudio("undecodable: it is compressed SPHERE. Convert it with sph2pipe")
    fields = dict(re.findall(rb"^(\w+) -(?:i|s\d+) (\d{1,18})\s*$", header, re.M))
    start = file.at(8, 8).strip()
    if start.isdigit() and int(fields.get(b"sample_count", 0)):
        size = int(fields[b"sample_count"]) * int(fields.get(b"sample_n_bytes", 1))
        size *= int(fields.get(b"channel_count", 1))
        _check_count(size, file.size - int(start))
        if file.at(int(start) + size, 4) == b"NIST":
            _check_rest(file, size, int(start) + size)
