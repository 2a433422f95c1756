"""Video: a track's samples lie where a player plays them, and the right track is read."""

import numpy as np
import pytest
from scipy.signal import correlate

from films import Sound, write_film
from seamline.audio.decode import SUFFIXES, blocks, decode, sample_rate, tracks
from seamline.audio.pcm import resample
from seamline.audio.tracks import Track, UnclearTrack, choose_track
from seamline.errors import BadAudio
from support import RATE, speech

FIRST, SECOND = speech(1, 1, voice=1), speech(1, 2, voice=2)


def whole(path, **options):
    pieces = list(blocks(path, **options))
    return resample(np.concatenate([piece for piece, _ in pieces]), pieces[0][1], RATE)


def time_of(piece, samples):
    return (np.argmax(correlate(samples, piece)) - len(piece) + 1) / RATE


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", {}),
        ("a.mkv", {"start_s": 10}),
        ("a.mkv", {"codec": "libopus", "rate": 48_000}),
        ("a.m4v", {"codec": "aac", "container": "mp4"}),
        ("a.flv", {"codec": "aac", "video": "flv"}),
        ("a.ts", {"codec": "aac", "video": "mpeg2video", "start_s": 5_000}),
        ("a.mpg", {"codec": "mp2", "video": "mpeg2video", "rate": 48_000}),
    ],
)
def test_an_offset_and_a_gap_are_kept_as_silence(tmp_path, name, options):
    path = write_film(tmp_path / name, Sound({8: FIRST, 11: SECOND}), **options)
    samples = whole(path)
    assert [time_of(FIRST, samples), time_of(SECOND, samples)] == pytest.approx([8, 11], abs=0.011)
    assert not samples[: 7 * RATE].any() and sample_rate(path) == options.get("rate", RATE)


def test_samples_that_overlap_do_not_delay_what_follows(tmp_path):
    # As where pieces were joined, and each is a little longer than its share of the clock.
    pieces = {0.012 * number: FIRST[:320] for number in range(50)} | {0.6: SECOND}
    samples = whole(write_film(tmp_path / "a.mkv", Sound(pieces), codec="pcm_s16le"))
    assert time_of(SECOND, samples) == pytest.approx(0.6, abs=0.05)


def test_sound_alone_starts_at_zero(tmp_path):
    path = write_film(tmp_path / "a.mka", Sound({3: FIRST}), video=None, container="matroska")
    assert time_of(FIRST, whole(path)) == 0


def test_a_gap_of_hours_is_refused(tmp_path):
    path = write_film(tmp_path / "a.mkv", Sound({0: FIRST, 10**6: SECOND}), video=None)
    with pytest.raises(BadAudio, match="gaps of more than 7200 s"):
        decode(path)


def test_a_broadcast_may_be_joined_from_captures_and_end_inside_a_frame(tmp_path):
    one, two = (
        write_film(tmp_path / "a.ts", Sound({0: np.tile(piece, 2)}), codec="aac", video=None).read_bytes()
        for piece in (FIRST, SECOND)
    )
    samples, _ = decode(one + two[: -3 * 188])
    assert time_of(SECOND, samples[: int(3.3 * RATE)]) == pytest.approx(2.2, abs=0.1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.m4b", {"codec": "aac", "video": None, "container": "ipod"}),
        ("a.avi", {"codec": "libmp3lame"}),
        ("a.avi", {"codec": "pcm_s16le"}),
        ("a.3gp", {"codec": "aac"}),
        ("a.wmv", {"codec": "mp2", "video": "wmv2"}),
        ("a.m2ts", {"codec": "ac3", "video": "mpeg2video", "rate": 48_000}),
        ("a.nut", {"codec": "pcm_s16le"}),
        ("a.mp2", {"codec": "mp2", "video": None}),
        ("a.ac3", {"codec": "ac3", "video": None, "rate": 48_000}),
        ("a.tta", {"codec": "tta", "video": None}),
    ],
)
def test_other_containers_are_read(tmp_path, name, options):
    path = write_film(tmp_path / name, Sound({0: np.concatenate([FIRST, SECOND])}), **options)
    assert path.suffix in SUFFIXES and time_of(SECOND, whole(path)) == pytest.approx(1, abs=0.08)


def test_an_avi_that_was_cut_short_is_refused(tmp_path):
    data = write_film(tmp_path / "a.avi", Sound({0: FIRST}), codec="pcm_s16le").read_bytes()
    with pytest.raises(BadAudio, match="truncated"):
        decode(data[: len(data) * 2 // 3])


def test_the_default_track_is_read_unless_another_is_named(tmp_path):
    path = write_film(tmp_path / "a.mkv", Sound({0: FIRST}, "ger"), Sound({0.5: SECOND}, "eng", "default"))
    assert tracks(path) == [Track(RATE, 1, "ger"), Track(RATE, 1, "eng", default=True)]
    assert np.allclose(whole(path)[RATE // 2 :][:RATE], SECOND, atol=1e-4)
    assert np.allclose(whole(path, track=0)[:RATE], FIRST, atol=1e-4)


def described(text):
    """Tracks from words such as `eng*`, the default, and `eng!`, a commentary."""
    return [Track(RATE, 2, word.strip("*!-") or None, "*" in word, "!" in word) for word in text.split()]


@pytest.mark.parametrize(
    ("found", "wanted", "language", "number"),
    [
        ("ger* eng", None, "en", 1),
        ("ger* eng", None, None, 0),
        ("ger* eng", 1, "de", 1),
        ("fre deu* en-GB", "fr", "en", 0),
        ("eng!* eng", None, "en", 1),
        ("eng eng* ger", None, "en", 1),
        ("ger -*", None, "en", 1),
        ("eng", None, "de", 0),
        ("ger* gsw", None, "gsw", 1),
    ],
)
def test_a_track_is_chosen_by_the_setting_the_language_or_the_flag(found, wanted, language, number):
    assert choose_track(described(found), wanted, language) == number


@pytest.mark.parametrize(
    ("found", "wanted", "language"),
    [
        ("ger eng", None, None),
        ("-* -*", None, None),
        ("ger* fre", None, "en"),
        ("ger* eng eng", None, "en"),
        ("ger* eng!", None, "en"),
        ("eng", 1, None),
    ],
)
def test_an_unclear_track_is_refused(found, wanted, language):
    with pytest.raises(UnclearTrack, match=r"It has track 0.*`audio: \{track: 0\}`"):
        choose_track(described(found), wanted, language)
