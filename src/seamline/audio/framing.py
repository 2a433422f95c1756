"""Walk a compressed file from its first byte to its last, for what FFmpeg would skip without a word."""

import zlib
from collections.abc import Iterator

from seamline.audio.window import Window
from seamline.errors import BadAudio

_EBML, _SEGMENT, _CLUSTER, _CRC = 0x1A45DFA3, 0x18538067, 0x1F43B675, 0xBF
_ASF = b"\x30\x26\xb2\x75"
# Ogg's CRC is zlib's with every bit order reversed.
_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Of layer III, for MPEG-1 and for the later versions.
_KBPS = (
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
)


def streams(file: Window) -> Iterator[Window]:
    """Each whole file that this one holds: speech servers send several, end to end."""
    magic, start = file.at(0, 4), 0
    if magic == b"OggS":
        later = _ogg(file)
    elif int.from_bytes(magic) == _EBML:
        later = _matroska(file)
    elif file.at(4, 4) == b"ftyp":
        later = _mp4(file)
    elif magic == _ASF:
        later = _asf(file)
    else:
        later = _mp3(file)
    for end in later:
        yield file.part(start, end)
        start = end
    yield file.part(start, file.size)


def _ogg(file: Window) -> Iterator[int]:
    """Ogg declares no length: so every page must arrive, up to the last."""
    position, ended = 0, False
    while len(header := file.at(position, 27)) == 27 and header.startswith(b"OggS"):
        if ended and header[5] & 2:
            yield position
        lengths = file.at(position + 27, header[26])
        body = file.at(position + 27 + len(lengths), sum(lengths))
        page = header[:22] + bytes(4) + header[26:] + lengths + body
        crc = (zlib.crc32(page.translate(_MIRROR), 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4, "big")
        if crc.translate(_MIRROR) != header[22:26]:
            raise BadAudio("truncated or corrupt: an Ogg page fails its checksum")
        position, ended = position + len(page), bool(header[5] & 4)
    if not ended:
        raise BadAudio("truncated: the Ogg stream has no last page")


def _element(file: Window, position: int) -> tuple[int, int, int | None]:
    """A Matroska element's id, where its body starts, and where it ends. A live recording's may not say."""
    header = file.at(position, 12).ljust(12, b"\0")
    id_bytes = 9 - header[0].bit_length()
    size_bytes = 9 - header[min(id_bytes, 4)].bit_length()
    if id_bytes > 4 or size_bytes > 8:
        raise BadAudio(f"truncated or corrupt: its Matroska structure breaks at byte {position}")
    unknown, body = (1 << 7 * size_bytes) - 1, position + id_bytes + size_bytes
    size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown
    if size != unknown and body + size > file.size:
        raise BadAudio(f"truncated: it declares {body + size} bytes and holds {file.size}")
    return int.from_bytes(header[:id_bytes]), body, None if size == unknown else body + size


def _matroska(file: Window) -> Iterator[int]:
    position, segment_end, cluster_end = 0, None, None
    while position < file.size:
        if position == segment_end and int.from_bytes(file.at(position, 4)) != _EBML:
            return  # a tag, or padding
        name, body, end = _element(file, position)
        if name == _EBML and position:
            yield position
        elif name == _SEGMENT:
            segment_end = end
        elif name == _CLUSTER:
            cluster_end = end
        elif name == _CRC and end and cluster_end and end <= cluster_end:
            crc = 0
            for start in range(end, cluster_end, 1 << 20):
                crc = zlib.crc32(file.at(start, min(1 << 20, cluster_end - start)), crc)
            if crc.to_bytes(4, "little") != file.at(body, 4):
                raise BadAudio("corrupt: a Matroska cluster fails its checksum")
        position = body if end is None or name in (_SEGMENT, _CLUSTER) else end


def _mp4(file: Window) -> Iterator[int]:
    position = 0
    while len(header := file.at(position, 16)) >= 8 and header[4:8].isalnum():
        if header[4:8] == b"ftyp" and position:
            yield position
        size = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        if size < 8:  # 0 runs to the end
            return
        if position + size > file.size and header[4:8] in (b"mdat", b"moof"):
            raise BadAudio(f"truncated: it declares {position + size} bytes and holds {file.size}")
        position += size


def _asf(file: Window) -> Iterator[int]:
    position = 0
    while (size := int.from_bytes(file.at(position + 16, 8), "little")) >= 24:
        position += size
        if file.at(position, 4) == _ASF:
            yield position


def _mp3(file: Window) -> Iterator[int]:
    """A new file starts at a tag or at an encoder's header frame. FFmpeg judges what is no frame."""
    position, heard, boundary = 0, False, None
    while len(header := file.at(position, 42)) >= 10:
        if header.startswith(b"ID3"):
            boundary = boundary or position
            position += 10 + sum(byte << 7 * (3 - index) for index, byte in enumerate(header[6:10]))
            position += 10 * bool(header[5] & 0x10)
        elif header.startswith(b"TAG"):
            position += 128
            boundary = position
        elif length := _mp3_frame_length(header):
            if heard and (boundary or _is_encoders_header(header)):
                yield boundary or position
            position, heard, boundary = position + length, True, None
        else:
            return


def _mp3_frame_length(header: bytes) -> int:
    """The frame's length in bytes, or 0 if the header is not that of a layer III frame."""
    version, rate_index = header[1] >> 3 & 3, header[2] >> 2 & 3
    if header[0] != 0xFF or header[1] & 0xE6 != 0xE2 or version == 1 or rate_index == 3:
        return 0
    later = version != 3
    rate = (44_100, 48_000, 32_000)[rate_index] >> {3: 0, 2: 1, 0: 2}[version]
    length = (72_000 if later else 144_000) * _KBPS[later][header[2] >> 4] // rate
    return length and length + (header[2] >> 1 & 1)


def _is_encoders_header(header: bytes) -> bool:
    """Whether this is a Xing, LAME or VBRI header, which follows all-zero side information."""
    return header[6:].lstrip(b"\0").startswith((b"Xing", b"Info", b"VBRI"))
