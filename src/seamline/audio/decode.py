"""Decode other people's audio to mono float32, and refuse what is damaged.

soundfile reads WAV, AIFF, AU and SPHERE, because FFmpeg misreads some of them. PyAV reads the rest, because
soundfile drops a third of some MP3s and cannot open M4A or several kinds of FLAC. Both read most damaged
files without complaint, so `chunks` and `framing` check the container.
"""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from seamline.audio import chunks, containers, framing
from seamline.audio.containers import BLOCK_FRAMES, Channels
from seamline.audio.tracks import Track, choose_track
from seamline.audio.window import Window
from seamline.errors import BadAudio

LIBRARIES = ("av", "numpy", "soundfile")
_AUDIO = (
    "wav wave bwf w64 rf64 aif aiff aifc caf au snd sph nist voc sox flac wv ape tta tak shn dsf mlp thd "
    "mp3 mp2 mpa mpga m4a m4b m4r f4a 3ga aac adts ogg oga opus spx weba mka wma amr awb ac3 eac3 ec3 dts "
    "mpc oma ra dss qcp"
)
_VIDEO = (
    "mp4 m4v mov qt 3gp 3gpp 3g2 f4v mkv webm avi divx ts m2ts mts m2t mpg mpeg vob flv wmv asf ogv ogm "
    "mxf nut rm rmvb wtv dv"
)
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _VIDEO.split())
SUFFIXES = VIDEO_SUFFIXES | {f".{suffix}" for suffix in _AUDIO.split()}
MAX_PART_S = 600
RATES = range(4_000, 384_001)

Block = tuple[np.ndarray, int]
_SOUNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"NIST", b".snd", b"dns.")
# The energy of the channels' sum over the sum of their energies. It is 1 plus their correlation.
_CANCELLED = 0.2
_STRIDE = 7  # every seventh sample tells that as well as all


def decode(source: Path | bytes, max_seconds: float = MAX_PART_S) -> Block:
    """The whole of a file, and its rate."""
    pieces, frames = [], 0
    for samples, rate in blocks(source):
        pieces.append(samples)
        frames += len(samples)
        if frames > max_seconds * rate:
            raise too_long(max_seconds)
    return np.concatenate(pieces), rate


def too_long(max_seconds: float) -> BadAudio:
    return BadAudio(f"longer than the {max_seconds:g} s that a part may last; cut it first")


def blocks(
    source: Path | bytes, channel: int | None = None, track: int | None = None, on_clock: bool = True
) -> Iterator[Block]:
    """A file in pieces, so that its length costs no memory. Damage may be raised after the last piece.

    The channels are averaged, unless `channel` picks one. Without `track`, the default track is read. Both
    count from 0. Silence fills the track's offset and its gaps, unless `on_clock` is false.
    """
    frames, apart, together = 0, 0.0, 0.0
    for raw, rate in _raw_blocks(source, track, on_clock):
        if channel is not None and channel >= len(raw):
            raise BadAudio(f"has no channel {channel}: the first is 0, and it has {len(raw)}")
        samples = _mono(raw if channel is None else raw[channel : channel + 1])
        if not np.isfinite(samples).all():
            raise BadAudio("holds NaN or infinite samples")
        if channel is None and len(raw) > 1:
            apart += sum(_energy(_mono(row[None, ::_STRIDE])) for row in raw)
            together += _energy(samples[::_STRIDE]) * len(raw) ** 2
        frames += len(samples)
        yield samples, rate
    if not frames:
        raise BadAudio("empty: it holds no samples")
    if together < _CANCELLED * apart and frames > rate // 10:
        raise BadAudio(
            "its channels cancel: one is the other upside down, so their average loses the sound. "
            "In a recipe, `audio: {channel: 0}` picks the first"
        )


def channel_blocks(source: Path | bytes, track: int | None = None) -> Generator[Block, None, None]:
    """Decode like `blocks`, but with a row for each channel."""
    for raw, rate in _raw_blocks(source, track, on_clock=True):
        yield np.stack([_mono(row[None]) for row in raw]), rate


def _raw_blocks(source: Path | bytes, track: int | None, on_clock: bool) -> Iterator[Channels]:
    first_rate = 0
    with _opened(source) as (file, plain):
        for raw, rate in _soundfile_blocks(file, track) if plain else _av_blocks(file, track, on_clock):
            if checked_rate(rate) != (first_rate := first_rate or rate):
                raise BadAudio("its sample rate changes partway through")
            yield raw, rate


def _energy(samples: np.ndarray) -> float:
    """The sum of squares, without the DC offset."""
    return float(samples.var(dtype=np.float64)) * len(samples)


def tracks(source: Path | bytes) -> list[Track]:
    """The audio tracks, from the header alone."""
    with _opened(source) as (file, plain):
        if plain:
            info = soundfile.info(chunks.checked(file))
            return [Track(info.samplerate, info.channels)]
        if (header := file.at(0, 21)).startswith(b"fLaC"):  # a thirtieth of the time that FFmpeg takes
            bits = int.from_bytes(header[18:])
            return [Track(bits >> 4, (bits >> 1 & 7) + 1)]
        return containers.tracks(file)


def sample_rate(source: Path | bytes, track: int | None = None) -> int:
    found = tracks(source)
    return checked_rate(found[choose_track(found, track)].rate)


def checked_rate(rate: int) -> int:
    if rate not in RATES:
        raise BadAudio(f"its sample rate of {rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")
    return rate


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[Window, bool]]:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            window = Window(file)
            if not window.size:
                raise BadAudio("empty: the file has 0 bytes")
            yield window, window.at(0, 4) in _SOUNDFILE_MAGIC and not chunks.is_avi(window)
    except FileNotFoundError:
        raise BadAudio("missing: no such file") from None
    except soundfile.LibsndfileError as error:
        raise BadAudio(f"undecodable: {error.error_string}") from None
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise BadAudio(f"unreadable: {error.strerror}") from None


def _soundfile_blocks(file: Window, track: int | None) -> Iterator[Channels]:
    with soundfile.SoundFile(chunks.checked(file)) as sound:
        choose_track([Track(sound.samplerate, sound.channels)], track)
        while len(block := sound.read(BLOCK_FRAMES, dtype="float32", always_2d=True)):
            yield block.T, sound.samplerate


def _av_blocks(file: Window, track: int | None, on_clock: bool) -> Iterator[Channels]:
    for stream in framing.streams(chunks.checked(file)):
        yield from containers.channel_blocks(stream, track, on_clock)


def _mono(raw: np.ndarray) -> np.ndarray:
    samples = raw[0].astype(np.float32, copy=False) if len(raw) == 1 else raw.mean(axis=0, dtype=np.float32)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return np.asarray(samples)
