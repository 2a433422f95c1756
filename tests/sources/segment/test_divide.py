"""The cuts themselves, on real speech whose turns are known."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from seamline.audio.pcm import resample
from seamline.builders.curation import MAX_OVERLAP_S
from seamline.models import conditions
from seamline.sources.segment import divide
from seamline.sources.segment.divide import Divider
from seamline.sources.segment.kinds.silero import Silero
from seamline.sources.segment.plan import pause_costs, plan
from support import RATE
from talk import chords, clip, joined, overlap


def spans(segments, verdict="speech"):
    return [(found.start / 100, found.end / 100) for found in segments if found.verdict == verdict]


@pytest.fixture(scope="module")
def conversation(data):
    """Its turns are 0.25 s apart, which is less than many pauses inside them."""
    return joined(*(clip(data, speaker, number) for number in range(3) for speaker in (121, 1284, 260)))


def check(segments, turns):
    found, short = spans(segments), spans(segments, "short")
    assert sum(end - start for start, end in short) < 0.04 * turns[-1][1]
    assert all(2 <= end - start <= 20 for start, end in found)
    assert all(sorted(overlap(span, turn) for turn in turns)[-2] < 0.1 for span in found)
    found = sorted(found + short)
    assert all(before[1] <= after[0] for before, after in pairwise(found))
    for start, end in turns:  # no turn loses its first or its last sound
        assert any(a <= start + 0.02 < b for a, b in found) and any(a < end - 0.02 <= b for a, b in found)


def test_no_clip_holds_two_voices_and_no_turn_loses_an_end(conversation):
    wave, turns = conversation
    check(Divider(2, 20).stretch(wave), turns)


def test_a_quiet_recording_at_another_rate_is_cut_in_stretches_as_it_arrives(conversation, monkeypatch):
    monkeypatch.setattr(divide, "STRETCH_S", 5)
    wave, turns = joined(conversation[0], conversation[0], pause=0)
    turns = [(start + at, end + at) for at, _ in turns for start, end in conversation[1]]
    wave, read = resample(wave, RATE, 22_050) * 0.05, []

    def blocks():
        for start in range(0, len(wave), 50_000):
            read.append(start)
            yield wave[start : start + 50_000], 22_050

    segments = Divider(2, 20).recording(blocks())
    first = next(segments)
    assert read[-1] < 70 * 22_050 < len(wave)
    check([first, *segments], turns)


@pytest.mark.parametrize("detector", [lambda: None, lambda: Silero().detector()], ids=["energy", "silero"])
def test_music_silence_and_noise_are_left_out(data, detector):
    noise = 0.03 * np.random.default_rng(0).standard_normal(5 * RATE, np.float32)
    sounds = clip(data, 260, 0), chords(6), clip(data, 260, 1), 0 * noise, clip(data, 260, 2), noise
    wave, times = joined(*sounds, pause=0.5)
    found = Divider(2, 20, detect=detector()).stretch(wave)
    kept = [sum(overlap(span, (start, end)) for span in spans(found)) / (end - start) for start, end in times]
    assert min(kept[::2]) > 0.85 and max(kept[1::2]) < 0.05
    assert sum(overlap(span, times[1]) for span in spans(found, "other")) > 5


def test_overlap_is_cut_out_of_a_turn_and_the_rest_of_the_turn_stays(data):
    wave = joined(*(clip(data, 260, number) for number in range(4)))[0][: 14 * RATE]
    wave[6 * RATE : 8 * RATE] += 0.7 * clip(data, 1284, 0, 2)
    found = Divider(2, 20).stretch(wave)
    assert sum(overlap(span, (6, 8)) for span in spans(found)) < 0.3
    assert sum(overlap(span, (6, 8)) for span in spans(found, "overlap")) > 1.5
    assert all(sum(overlap(span, side) for span in spans(found)) > 4 for side in ((0, 6), (8, 14)))
    assert all(before.end <= after.start for before, after in pairwise(found))
    assert not spans(Divider(2, 20, keep_overlap=True).stretch(wave), "overlap")


def test_a_creaky_voice_is_not_taken_for_two(data):
    """The network was not trained on this reader. Her pitch often halves within a vowel."""
    wave, rate = soundfile.read(data / "audiobook/17.mp3", dtype="float32", always_2d=True)
    wave = resample(wave.mean(axis=1), rate, RATE)
    found = list(Divider(2, 20).recording([(wave, RATE)]))
    kept = [
        end - start
        for start, end in spans(found)
        if conditions.estimate(wave[int(start * RATE) : int(end * RATE)], RATE).overlap_s() <= MAX_OVERLAP_S
    ]
    assert sum(kept) > 0.99 * sum(segment.end - segment.start for segment in found) / 100


def test_a_short_answer_after_a_long_pause_is_not_added_to_the_question():
    pieces = np.array([(100, 200), (205, 330), (460, 500)])
    groups = plan(pieces, (0, 600), [], 0, 200, 2000, pause_costs(pieces, by_speaker=True))
    assert [(group.first, group.last) for group in groups] == [(0, 2), (2, 3)]


def test_music_can_be_kept():
    wave, _ = joined(chords(3), chords(3))
    assert not spans(Divider(2, 20).stretch(wave)) and spans(Divider(2, 20, keep_music=True).stretch(wave))


@pytest.mark.parametrize("samples", [0, 1, 159, 160, 500, 3_000])
def test_next_to_nothing_gives_no_clip(samples):
    wave = np.random.default_rng(0).standard_normal(samples, np.float32)
    assert not spans(Divider(2, 20).recording([(wave, RATE)]))


def test_a_cut_falls_in_the_long_pause_and_keeps_a_fifth_of_a_second():
    pieces = np.array([(100, 250), (260, 410), (470, 620), (628, 780)])
    groups = plan(pieces, (0, 900), [], 0, shortest=200, longest=500)
    assert [(group.start, group.end) for group in groups] == [(80, 430), (450, 800)]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 199), st.integers(1, 160)), min_size=1, max_size=25),
    st.integers(0, 199),
    st.integers(200, 900),
)
def test_every_piece_is_whole_in_one_group_of_at_most_the_longest(lengths, shortest, longest):
    pieces = np.cumsum(lengths).reshape(-1, 2)
    groups = plan(pieces, (0, pieces[-1, 1] + 7), [], 0, shortest, longest)
    assert all(sum(g.start <= start and end <= g.end for g in groups) == 1 for start, end in pieces)
    assert all(g.end - g.start <= longest for g in groups)
    edges = [0, *(edge for g in groups for edge in (g.start, g.end)), pieces[-1, 1] + 7]
    assert edges == sorted(edges)
