import io

import numpy as np
import pytest
import soundfile

import seamline
from seamline.audio import flac
from seamline.audio.decode import decode
from seamline.audio.flac import read_bare
from seamline.audio.pcm import decode_flac, to_float, to_int16
from seamline.io.canonical import sha256
from seamline.sources.parts import StoreParts
from support import RATE, build, speech, write_audio

SECRET = b"recorded at 12 Elm Street"
PCM = to_int16(speech(1.0))
RECORDINGS = {"builder": "clips", "source": {"kind": "recordings", "path": "audio"}}


def encoded(samples=PCM, rate=RATE, subtype="PCM_16"):
    """With a comment, and at a level that is not ours."""
    buffer, channels = io.BytesIO(), samples.ndim
    with soundfile.SoundFile(
        buffer, "w", rate, channels, subtype, format="FLAC", compression_level=1
    ) as file:
        file.comment = SECRET.decode()
        file.write(samples)
    return buffer.getvalue()


def frames_of(data):
    return data[data.index(b"\xff\xf8", 42) :]


def released(folder, data, **keys):
    (folder / "audio").mkdir()
    (folder / "audio/a.flac").write_bytes(data)
    build(folder, **RECORDINGS, **keys)
    release = seamline.open_release(folder / "out")
    return release.flac(next(iter(release))["uid"], "audio")


def test_a_release_holds_the_sources_frames_and_not_its_tags(tmp_path):
    source = encoded()
    stored = released(tmp_path, source)
    assert SECRET in source and stored[42:] == frames_of(source) and stored[8:42] == source[8:42]
    assert np.array_equal(decode_flac(stored)[0], to_float(PCM))
    assert np.array_equal(decode(stored)[0], to_float(PCM))
    seamline.verify(tmp_path / "out", deep=True, sources=tmp_path / "audio")


def test_a_tag_after_the_frames_stays_out_of_a_release(tmp_path):
    stored = released(tmp_path, encoded() + b"TAG" + SECRET.ljust(125))
    assert SECRET not in stored and np.array_equal(decode_flac(stored)[0], to_float(PCM))


def test_a_shard_that_was_encoded_anew_keeps_its_bytes_and_the_report_knows_them(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(flac, "read_bare", lambda path: None)
        earlier.setattr(StoreParts, "version", 5)
        stored = released(tmp_path, encoded())
    (tmp_path / "out").rename(tmp_path / "v1")
    write_audio(tmp_path / "audio/b.flac", speech(1.0, seed=1, voice=1))
    build(tmp_path, **RECORDINGS, previous="v1")
    assert stored[42:] != frames_of(encoded())
    assert stored in (tmp_path / "out/data/clips-0000.tar").read_bytes()
    assert sha256(stored)[:12] in (tmp_path / "out/report/samples/0000.js").read_text()
    assert seamline.verify(tmp_path / "out", deep=True).samples == 2


def test_another_rate_is_encoded_anew(tmp_path):
    samples, rate = decode_flac(released(tmp_path, encoded(), audio={"sample_rate": 8_000}))
    assert (len(samples), rate) == (8_000, 8_000)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


NOT_BARE = {
    "stereo": lambda data: encoded(np.stack([PCM, PCM], axis=1)),
    "24 bits": lambda data: encoded(subtype="PCM_24"),
    "a tag in front": lambda data: b"ID3\4\0\0\0\0\0\0" + data,
    "a byte behind": lambda data: data + b"x",
    "bytes before the frames": lambda data: data.removesuffix(frames_of(data)) + SECRET + frames_of(data),
    "more frames than declared": lambda data: data + frames_of(data),
    "two files": lambda data: data + data,
    "no checksum": lambda data: data[:26] + bytes(16) + data[42:],
    "a flipped bit": lambda data: flipped(data, len(data) // 2),
    "cut in the frames": lambda data: data[:-1],
    "cut in the tags": lambda data: data[:60],
    "cut in the header": lambda data: data[:20],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("change", NOT_BARE)
def test_anything_but_intact_mono_frames_is_left_to_the_decoder(tmp_path, change):
    (path := tmp_path / "a.flac").write_bytes(encoded())
    assert read_bare(path)
    path.write_bytes(NOT_BARE[change](encoded()))
    assert read_bare(path) is None
