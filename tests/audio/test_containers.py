"""A file gives all of its audio, or is refused."""

import io
import struct
from functools import cache

import av
import numpy as np
import pytest
import soundfile

from seamline.audio.decode import blocks, decode, sample_rate
from seamline.audio.pcm import to_float, to_int16
from seamline.errors import BadAudio
from support import RATE, speech

PCM = to_int16(speech(3))
BY_FFMPEG = {
    "webm": ("webm", "libopus", {}),
    "live webm": ("webm", "libopus", {"live": "1"}),
    "mka": ("matroska", "pcm_s16le", {}),
    "alac caf": ("caf", "alac", {}),
    "m4a": ("mp4", "aac", {}),
    "tagged mp3": ("mp3", "libmp3lame", {}),
}
COUNTED = ["WAV", "RF64", "AIFF", "CAF", "W64", "AU", "NIST"]


def by_soundfile(kind, samples=PCM, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format=kind, **options)
    return buffer.getvalue()


@cache
def encoded(kind):
    if kind not in BY_FFMPEG:
        return by_soundfile(kind)
    container, codec, options = BY_FFMPEG[kind]
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container, options=options) as file:
        stream = file.add_stream(codec, RATE, layout="mono")
        for start in range(0, len(PCM), 4000):
            frame = av.AudioFrame.from_ndarray(PCM[None, start : start + 4000], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, start
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return buffer.getvalue()


def wav(size, tail=b""):
    """A 44-byte header that counts `size` bytes, all the PCM, and `tail`."""
    data = encoded("WAV")
    return (
        data[:4]
        + struct.pack("<I", size and min(size + 36, 2**32 - 1))
        + data[8:40]
        + struct.pack("<I", size)
        + data[44:]
        + tail
    )


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in COUNTED]
    + [("AU", {"endian": "LITTLE"}), ("NIST", {"endian": "BIG"}), ("CAF", {"subtype": "ALAC_16"})],
)
def test_lossless_files_come_back_exactly(kind, options):
    data = by_soundfile(kind, **options)
    assert np.array_equal(decode(data)[0], to_float(PCM)) and sample_rate(data) == RATE


@pytest.mark.parametrize("kind", [*COUNTED, *BY_FFMPEG])
def test_a_cut_file_is_refused(kind):
    samples, rate = decode(data := encoded(kind))
    assert len(samples) / rate == pytest.approx(3, abs=0.02)
    with pytest.raises(BadAudio, match="truncated"):
        decode(data[: len(data) // 2])


@pytest.mark.parametrize("kind", ["webm", "live webm", "mka", "FLAC"])
@pytest.mark.parametrize("where", [0.3, 0.5, 0.7])
def test_a_zeroed_stretch_is_refused(kind, where):
    data = bytearray(encoded(kind))
    if kind == "FLAC":
        data[22:26] = bytes(4)  # as when streamed: it declares no length
    start = int(where * len(data))
    data[start : start + 2000] = bytes(2000)
    with pytest.raises(BadAudio, match="corrupt"):
        decode(bytes(data))


@pytest.mark.parametrize(
    "size", [0, 0x7FFFFFFF, 0xFFFFFFFF, 2_000_000_000, 999_999_999, 10**8 - 36, 2**30 - 1]
)
def test_a_streamed_wav_gives_all_its_frames(size):
    assert np.array_equal(decode(wav(size))[0], to_float(PCM))
    with pytest.raises(BadAudio, match="end to end"):
        decode(wav(size) * 2)


@pytest.mark.parametrize("size", [115_200_000, 1_382_400_000, 1_000_000])
def test_a_long_wav_that_was_cut_short_is_not_taken_for_a_streamed_one(size):
    with pytest.raises(BadAudio, match="truncated"):
        decode(wav(size))


def test_a_header_that_counts_a_third_is_named():
    with pytest.raises(BadAudio, match="counts 32000 bytes of audio, and 64000 more follow"):
        decode(wav(32_000))


@pytest.mark.parametrize(
    "tail",
    [
        b"TAG" + b"x" * 125,
        bytes(4096),
        b"ID3\3" + b"x" * 900,
        b"LIST\xff\xff\0\0" + b"x" * 900,
        b"iXML\x85\3\0\0" + b"x" * 901 + b"cue \xe8\3\0\0" + b"x" * 1000,
    ],
    ids=["ID3v1", "padding", "ID3v2", "cut list", "unpadded chunk"],
)
def test_tags_after_a_wavs_audio_are_not_audio(tail):
    assert np.array_equal(decode(wav(96_000, tail))[0], to_float(PCM))


@pytest.mark.parametrize("kind", ["MP3", "tagged mp3", "OGG", "FLAC", "webm", "live webm", "m4a"])
def test_files_saved_end_to_end_are_all_read(kind):
    data = encoded(kind) + (b"TAG" + bytes(125) if kind == "tagged mp3" else b"")
    assert np.array_equal(decode(data * 3)[0], np.tile(decode(data)[0], 3))


@pytest.mark.parametrize("kind", COUNTED)
def test_counted_files_saved_end_to_end_are_named(kind):
    with pytest.raises(BadAudio, match="end to end"):
        decode(encoded(kind) * 2)


def test_compressed_sphere_names_its_converter():
    data = encoded("NIST").replace(b"-s3 pcm\n", b"-s26 pcm,embedded-shorten-v2.00\n")
    with pytest.raises(BadAudio, match="sph2pipe"):
        decode(data)


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_channels_that_cancel_are_named_and_one_can_be_picked(kind):
    noise = np.random.default_rng(0).integers(-10, 10, len(PCM), dtype=np.int16)
    data = by_soundfile(kind, np.stack([PCM, noise - PCM], axis=1))
    with pytest.raises(BadAudio, match="channels cancel"):
        decode(data)
    for channel, expected in enumerate([PCM, noise - PCM]):
        assert np.array_equal(
            np.concatenate([block for block, _ in blocks(data, channel)]), to_float(expected)
        )
    with pytest.raises(BadAudio, match="no channel 2"):
        list(blocks(data, 2))
    one_sided = by_soundfile(kind, np.stack([PCM, 0 * PCM], axis=1))
    assert np.array_equal(decode(one_sided)[0], to_float(PCM) / 2)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "W64", "CAF", "NIST", "webm", "m4a", "tagged mp3"])
def test_a_garbled_header_gives_audio_or_a_reason(kind):
    rng = np.random.default_rng(0)
    for _ in range(12):
        data = bytearray(encoded(kind))
        data[(start := rng.integers(4, 100)) : start + 4] = rng.choice(
            [bytes(4), b"\xff" * 4, rng.bytes(4)]
        ).ljust(4, b"\0")
        try:
            assert np.isfinite(decode(bytes(data))[0]).all()
        except BadAudio as error:
            assert error.message
