"""Stereo of one voice, against a person on each channel."""

import csv

import numpy as np
import pytest
from scipy.signal import fftconvolve

from seamline.audio.channels import ChannelLevels
from seamline.audio.decode import channel_blocks
from support import RATE, speech

NOISE = np.random.default_rng(0).standard_normal((2, 4 * RATE)).astype(np.float32)
QUIET = np.zeros(2 * RATE, np.float32)
ANN = np.concatenate([speech(2, 1, voice=1), QUIET])
BOB = np.concatenate([QUIET, speech(2, 2, voice=2, syllables=3)])
ROOM = 0.02 * NOISE[0, :RATE] * 10 ** (-3 * np.arange(RATE) / RATE) + np.eye(1, RATE, 90)[0]


def levels_of(*channels):
    samples = np.stack(channels).astype(np.float32) + 1e-4 * NOISE[np.arange(len(channels)) % 2]
    return ChannelLevels((samples[:, at : at + 7_001], RATE) for at in range(0, 4 * RATE, 7_001))


@pytest.mark.parametrize(
    ("channels", "apart"),
    [
        ((ANN, BOB), [0, 1]),
        ((ANN, 0.08 * BOB), [0, 1]),
        ((ANN + 0.2 * BOB, BOB + 0.2 * ANN), [0, 1]),
        ((speech(4, 1, voice=1), speech(4, 2, voice=2, syllables=2.7)), [0, 1]),
    ],
    ids=["turns", "a quiet caller", "crosstalk", "at once"],
)
def test_a_person_on_each_channel_is_found(channels, apart):
    levels = levels_of(*channels)
    assert levels.differ() and levels.apart() == apart


@pytest.mark.parametrize(
    ("channels", "apart"),
    [
        ((ANN, ANN), []),
        ((ANN, 0.3 * np.roll(ANN, 40)), []),
        ((ANN, fftconvolve(ANN, ROOM)[: len(ANN)]), []),
        ((ANN + 0.6 * BOB, BOB + 0.6 * ANN), []),
        ((0 * ANN, ANN), [1]),
        ((ANN, 0.01 * NOISE[1]), [0]),
    ],
    ids=["dual mono", "two microphones", "a room", "panned", "one side", "hiss on the other"],
)
def test_ordinary_stereo_holds_one_sound(channels, apart):
    levels = levels_of(*channels)
    assert not levels.differ() and levels.apart() == apart


def test_of_many_channels_the_silent_and_the_repeated_are_left():
    assert levels_of(ANN, 0 * ANN, BOB, 0.5 * ANN).apart() == [0, 2]


def test_a_file_shorter_than_a_frame_has_nothing_to_compare():
    levels = ChannelLevels([(NOISE[:, :9], RATE)])
    assert not levels.differ() and levels.apart() == []


def test_real_calls_differ_and_each_turn_leads_on_its_own_channel(data):
    with (data / "calls/turns.csv").open() as file:
        turns = [turn for turn in csv.DictReader(file) if len(turn["text"].split()) > 2]
    calls = {path.name: ChannelLevels(channel_blocks(path)) for path in (data / "calls").glob("*.flac")}
    assert len(calls) == 6 and all(levels.differ() for levels in calls.values())
    for turn in turns:
        seconds = calls[turn["file_name"]].seconds_leading(
            [0, 1], float(turn["start_s"]), float(turn["end_s"])
        )
        assert np.argmax(seconds) == int(turn["channel"]), turn
