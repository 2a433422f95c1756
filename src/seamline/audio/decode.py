"""Decode other people's audio to mono float32, and refuse what is damaged.

soundfile reads WAV, AIFF, AU and SPHERE, because FFmpeg misreads some of them. PyAV reads the rest, because
soundfile drops a third of some MP3s and cannot open M4A or several kinds of FLAC. Both read most damaged
files without complaint, so `chunks` and `framing` check the container.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from seamline.audio import chunks, framing
from seamline.audio.window import Window
from seamline.errors import BadAudio

LIBRARIES = ("av", "numpy", "soundfile")
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (  # noqa: SIM905
        "wav wave flac mp3 m4a mp4 aac ogg oga opus aif aiff aifc webm mka mkv mov wma caf "
        "w64 rf64 au snd sph nist amr wv"
    ).split()
)
MAX_PART_S = 600
RATES = range(4_000, 384_001)

Block = tuple[np.ndarray, int]
_BLOCK_FRAMES = 1 << 17
_SOUNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"NIST", b".snd", b"dns.")
# Self-contained formats only: a playlist would have FFmpeg open other files and hosts.
_CONTAINERS = "flac,mp3,ogg,mov,aac,matroska,asf,caf,w64,amr,wv"
# Lossy codecs pad and trim a frame or two at each end.
_LOSSY_SLACK_S = 0.15
# In these FFmpeg skips a damaged stretch, and only the next frame's time shows it.
_GAP_SLACK_S = {"flac": 0.001, "asf": 0.25}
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


def blocks(source: Path | bytes, channel: int | None = None) -> Iterator[Block]:
    """A file in pieces, so that its length costs no memory. Damage may be raised after the last piece.

    The channels are averaged, unless `channel` picks one. The first is 0.
    """
    frames = first_rate = 0
    apart = together = 0.0
    with _opened(source) as (file, plain):
        for raw, rate in _soundfile_blocks(file) if plain else _av_blocks(file):
            if _check_rate(rate) != (first_rate := first_rate or rate):
                raise BadAudio("its sample rate changes partway through")
            if channel is not None and channel >= len(raw):
                raise BadAudio(f"has no channel {channel}: the first is 0, and it has {len(raw)}")
            samples = _mono(raw if channel is None else raw[channel : channel + 1])
            if not np.isfinite(samples).all():
                raise BadAudio("holds NaN or infinite samples")
            if channel is None and len(raw) > 1:
                apart += sum(_energy(_mono(each[None, ::_STRIDE])) for each in raw)
                together += _energy(samples[::_STRIDE]) * len(raw) ** 2
            frames += len(samples)
            yield samples, rate
    if not frames:
        raise BadAudio("empty: it holds no samples")
    if together < _CANCELLED * apart and frames > first_rate // 10:
        raise BadAudio(
            "its channels cancel: one is the other upside down, so their average loses the sound. "
            "In a recipe, `audio: {channel: 0}` picks the first"
        )


def _energy(samples: np.ndarray) -> float:
    """Without the constant offset."""
    return float(samples.var(dtype=np.float64)) * len(samples)


def sample_rate(source: Path | bytes) -> int:
    """The rate, from the header alone."""
    with _opened(source) as (file, plain):
        if plain:
            return _check_rate(soundfile.info(chunks.checked(file)).samplerate)
        if (header := file.at(0, 21)).startswith(b"fLaC"):  # a thirtieth of the time that FFmpeg takes
            return _check_rate(int.from_bytes(header[18:]) >> 4)
        with _av_stream(file) as stream:
            return _check_rate(stream.codec_context.sample_rate)


def _check_rate(rate: int) -> int:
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
            yield window, window.at(0, 4) in _SOUNDFILE_MAGIC
    except FileNotFoundError:
        raise BadAudio("missing: no such file") from None
    except soundfile.LibsndfileError as error:
        raise BadAudio(f"undecodable: {error.error_string}") from None
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise BadAudio(f"unreadable: {error.strerror}") from None


def _soundfile_blocks(file: Window) -> Iterator[Block]:
    with soundfile.SoundFile(chunks.checked(file)) as sound:
        while len(block := sound.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
            yield block.T, sound.samplerate


@contextmanager
def _av_stream(file: Any) -> Iterator[Any]:
    import av

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    # Before 19, which Python 3.11 cannot have, PyAV fails on a tag that is not UTF-8 unless told otherwise.
    tags: Any = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    try:
        container = av.open(file, "r", container_options=options, **tags)
    except av.FFmpegError:
        raise BadAudio("undecodable: not a whole file in an audio format that we read") from None
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise BadAudio("undecodable: it has no audio track that we can read")
        stream = container.streams.audio[0]
        # Without these, FFmpeg conceals a damaged frame and carries on.
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
        if (container.format.name, stream.codec_context.name) == ("caf", "alac"):
            # Or it trims padding from a last packet that has none.
            stream.codec_context.options |= {"flags2": "+skip_manual"}
        stream.codec_context.thread_count = 1
        try:
            yield stream
        except av.FFmpegError as error:
            raise BadAudio(f"corrupt or truncated: {error.strerror}") from None


def _av_blocks(file: Window) -> Iterator[Block]:
    for stream in framing.streams(chunks.checked(file)):
        yield from _av_stream_blocks(stream)


def _av_stream_blocks(file: Window) -> Iterator[Block]:
    import av

    with _av_stream(file) as stream:
        # Frames are gathered inside FFmpeg: converting each small one costs as much as decoding it.
        pending, shape = av.AudioFifo(), None
        frames = rate = 0
        slack, due = _GAP_SLACK_S.get(stream.container.format.name), 0.0
        for frame in stream.container.decode(stream):
            if slack:
                time = due if frame.time is None else frame.time
                if frames and time and abs(time - due) > slack:  # 0 starts a further file
                    raise BadAudio(f"corrupt: its frames jump from {due:.3f} s to {time:.3f} s")
                due = time + frame.samples / frame.sample_rate
            now = (frame.format.name, frame.layout.name, frame.sample_rate)
            if shape and (now != shape or pending.samples >= _BLOCK_FRAMES):
                if pending.samples:
                    yield _channels(pending.read())
                pending = av.AudioFifo()
            frames, rate, shape, frame.pts = frames + frame.samples, frame.sample_rate, now, None
            pending.write(frame)
        if pending.samples:
            yield _channels(pending.read())
        if frames:
            _check_length(stream, frames, rate)


def _channels(frame: Any) -> tuple[np.ndarray, int]:
    raw = frame.to_ndarray()
    return raw if frame.format.is_planar else raw.reshape(frame.samples, -1).T, frame.sample_rate


def _mono(raw: np.ndarray) -> np.ndarray:
    samples = raw[0].astype(np.float32, copy=False) if len(raw) == 1 else raw.mean(axis=0, dtype=np.float32)
    if raw.dtype.kind == "u":
        samples -= 128
    if raw.dtype.kind != "f":
        samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return np.asarray(samples)


def _check_length(stream: Any, frames: int, rate: int) -> None:
    """Hold a file to the length that it declares, where it really declares one."""
    container = stream.container.format.name
    declares = container in ("flac", "wv") or "mp4" in container or (container == "mp3" and stream.start_time)
    if declares and stream.duration:
        declared = float(stream.duration * stream.time_base)
        if declared - frames / rate > (0.5 / rate if container == "flac" else _LOSSY_SLACK_S):
            raise BadAudio(
                f"truncated or corrupt: it declares {declared:.3f} s and holds {frames / rate:.3f} s"
            )
