"""A sample's audio and embeddings. Not by `numpy.load`, which believes the size that a file declares."""

import io
import zipfile
import zlib
from tokenize import TokenError

import numpy as np
import soundfile

from seamline.release.format import MAX_AUDIO_S
from seamline.release.parsing import Damage

UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
_MAX_HEADER_BYTES = 1024
_BLOCK_FRAMES = 1 << 20


def decode_pcm(data: bytes, rate: int) -> np.ndarray:
    """Decode FLAC in blocks, so that a false length in the header allocates nothing."""
    if not data.startswith(b"fLaC"):
        raise Damage("is not FLAC")
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if (file.subtype, file.channels, file.samplerate) != ("PCM_16", 1, rate):
                found = f"{file.subtype}, {file.channels} channels, {file.samplerate} Hz"
                raise Damage(f"is {found}, where the release has 16-bit mono at {rate} Hz")
            if not 0 < file.frames <= MAX_AUDIO_S * rate:
                raise Damage(f"declares an absurd size ({file.frames:,} samples)")
            blocks = []
            while len(block := file.read(_BLOCK_FRAMES, dtype="int16")):
                blocks.append(block)
            if sum(map(len, blocks)) != file.frames:
                raise Damage(f"is cut short: it declares {file.frames:,} samples")
    except soundfile.LibsndfileError as error:
        raise Damage(f"cannot be decoded ({error.error_string})") from None
    return np.concatenate(blocks)


def read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, shape: tuple[int, int]) -> np.ndarray:
    size = 4 * shape[0] * shape[1]
    # The other methods unpack without a bound.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damage("is packed in a way that numpy does not write")
    if max(entry.file_size, entry.compress_size) > 2 * size + _MAX_HEADER_BYTES:
        raise Damage(f"declares an absurd size ({entry.file_size:,} bytes for an array of shape {shape})")
    try:
        with archive.open(entry) as file:
            data = io.BytesIO(file.read(entry.file_size + 1))
        if data.getvalue().startswith(b"\x80"):
            raise Damage("is a pickle; it was not loaded")
        if np.lib.format.read_magic(data) != (1, 0):
            raise Damage("is not in version 1 of the .npy format")
        found, by_column, dtype = np.lib.format.read_array_header_1_0(data, max_header_size=_MAX_HEADER_BYTES)
    except (*UNREADABLE, SyntaxError, TokenError, TypeError, LookupError) as error:
        raise Damage(f"is damaged ({error})") from error
    if dtype.hasobject:
        raise Damage("is a pickle (an array of Python objects); it was not loaded")
    if (found, dtype) != (shape, np.dtype("<f4")):
        raise Damage(f"declares a {dtype} array of size {found}, where float32 {shape} belongs")
    if len(values := data.read()) != size:
        raise Damage(f"holds {len(values):,} bytes of values, where {size:,} belong")
    return np.frombuffer(values, "<f4").reshape(shape, order="F" if by_column else "C")
