"""The parts of scripts/tools/fit_detector.py. The whole of it takes minutes."""

import numpy as np
import pytest

from scripts.tools.detector_fit import (
    channel,
    corpora,
    evaluation,
    finished,
    joins,
    listening,
    training,
    vocoders,
    words,
)
from seamline.seams.detector import listener
from seamline.seams.detector.network import CueFeatures, Network, log_odds_terms
from support import speech


@pytest.fixture(scope="module")
def recordings():
    return [
        corpora.Recording("made", f"s{voice}", speech(1.2, 10 * voice + take, voice=voice))
        for voice in range(4)
        for take in range(3)
    ]


def test_the_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(size=shape), rng.normal(size=shape[1])) for shape in ((3, 4), (4, 2), (8, 5), (5, 2))
    ]
    network = Network(layers[:2], layers[2:])
    cue, slope = CueFeatures(rng.normal(size=(6, 32, 3)), rng.normal(size=(6, 2))), rng.normal(size=(6, 2))
    gradients = training.gradients_of(network, network.trace(cue), slope)
    before = network.trace(cue)[-1]
    for array, gradient in zip((array for layer in layers for array in layer), gradients, strict=True):
        nudge = 1e-7 * rng.normal(size=array.shape)
        array += nudge
        change = ((network.trace(cue)[-1] - before) * slope).sum()
        array -= nudge
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def test_a_fit_learns_repeats_exactly_and_can_be_resumed(recordings):
    def fit():
        made = joins.Joins.together(joins.scene(recordings, 0))
        made = joins.Joins.together([made] * 4)
        return made, training.train(made, epochs=12)

    (made, first), (_, second) = fit(), fit()
    scores = log_odds_terms(first, made.cues).sum(axis=1)
    assert np.array_equal(scores, log_odds_terms(second, made.cues).sum(axis=1))
    assert evaluation.auc(scores, made.arms, joins.OTHER_SPEAKER) > 0.95
    resumed = training.train(made, epochs=1, start=first, step=0)
    assert log_odds_terms(resumed, made.cues).sum(axis=1) == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize("assembler", finished.ASSEMBLERS)
def test_an_assembler_knows_where_its_seam_is(assembler):
    parts = [np.full(8000, 0.25, np.float32), np.full(4000, -0.25, np.float32)]
    samples, (seam,) = finished.assemble(parts, assembler, True, np.random.default_rng(0))
    assert seam == pytest.approx(
        (np.flatnonzero(samples > 0)[-1] + np.flatnonzero(samples < 0)[0]) / 2, abs=2
    )


@pytest.mark.parametrize("length", [0, 3000])
def test_a_word_is_put_where_its_edit_says(length):
    piece = np.full(length and length + 2 * words.MARGIN, -1, np.float32)
    host = np.arange(1, 20_001, dtype=np.float32)
    take = words.put(host, slice(6000, 11_000), piece, np.random.default_rng(0))
    assert (list(take.seams), take.length) == ([6000], length)
    wanted, fades = np.r_[host[:6000], [-1] * length, host[11_000:]], np.array([6000, 6000 + length])
    assert (np.abs(np.flatnonzero(take.samples != wanted)[:, None] - fades).min(axis=1) <= 320).all()


def test_numpy_runs_the_listener_that_torch_fitted():
    torch = pytest.importorskip("torch")
    samples, chance = speech(3), np.random.default_rng(0)
    span = slice(16_000, 28_000)
    piece = vocoders.source_filter(words.widened(samples, span), chance)
    (example,) = listening.examples(words.put(samples, span, piece, chance))
    layers = listening.train([example], epochs=60, width=16, step=0.02)
    inputs = [figures[None] / np.float32(32) for figures in (example.bands, example.whole)]
    odds = listener.listen(layers, *inputs)
    tensors = {name: [torch.tensor(array) for array in layer] for name, layer in layers.items()}
    assert listener.listen(tensors, *map(torch.tensor, inputs), torch).numpy() == pytest.approx(
        odds, abs=1e-3
    )
    inside, truth = odds[0, :, listener.INSIDE], example.truth[:, listener.INSIDE]
    assert inside[truth == 1].mean() > 0 > inside[truth == 0].mean()


def test_nobody_is_both_tuned_on_and_held_out():
    assert not corpora.HELD_OUT & corpora.TUNING


def test_takes_share_a_channel_and_not_its_noise():
    take, shared = speech(), []
    for setup in range(12):
        one, other = (channel.transmit(take, setup, np.random.default_rng(seed)) for seed in (0, 1))
        assert np.corrcoef(one, other)[0, 1] > 0.8
        shared.append(np.array_equal(one, other))
    assert any(shared) and not all(shared)


def test_calibration_error_by_hand():
    p, edits = np.array([0.05, 0.05, 0.95, 0.95]), np.array([0, 1, 1, 1])
    assert evaluation.calibration_error(p, edits, np.full(4, 0.25)) == pytest.approx(0.45 / 2 + 0.05 / 2)
