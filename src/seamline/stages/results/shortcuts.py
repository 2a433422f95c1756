"""What would give a sample away without telling anything about the voice: lengths, and the cut itself."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from seamline.audio.level import frame_powers, samples_in
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.pipeline.samples import Samples
from seamline.stages.measure.sensors import LEVELS

MEANINGS = {
    "duration_A": "Length of part A.",
    "duration_B": "Length of part B.",
    "duration_total": "Length of both parts together.",
    "duration_mismatch": "How unequal the parts are: the absolute log of the ratio of their lengths.",
    "window_length": "Length of an embedding window: the shorter part, up to 10 s.",
    "silence_A": "Silence at the end of A, up to 0.5 s.",
    "silence_B": "Silence at the start of B, up to 0.5 s.",
    "silence_total": "Both silences together: the pause at the seam.",
    "silence_mismatch": "The absolute difference between the two silences.",
    "sample_jump": "The step from A's last sample to B's first, ranked among the steps to B's later samples.",
    "sample_residual": "The same for the error of predicting three samples of B from A's last 16.",
}
EDGE_S = 0.5
SILENT_DB = -25  # against the part's own level
_FRAME_S = 0.005
_ORDER, _AHEAD, _OFFSETS, _HISTORY = 16, 3, 128, 512
_PAIRS_PER_ITEM = 64  # a cache entry for each pair would cost more than measuring it

Edge = tuple[Ref, float]  # a part and its level


def silence(edge: np.ndarray, level: float, rate: int) -> float:
    """Seconds before the first sound, in audio that starts at the cut."""
    frame = samples_in(_FRAME_S, rate)
    loud = frame_powers(edge, frame) > level**2 * 10 ** (SILENT_DB / 10)
    return float(loud.argmax() if loud.any() else len(loud)) * frame / rate


def continuity(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """How badly B's first samples follow A's last: 0 is better than any later start of B, 0.5 is typical.

    Ranking B against itself leaves out its level and colour, which are honest evidence.
    """
    past = sliding_window_view(a[-_HISTORY:], _ORDER + 1)
    sums = past.T @ past
    # The floor keeps digital silence solvable.
    weights = np.linalg.solve(sums[:-1, :-1] + np.eye(_ORDER) * (1e-6 * sums[0, 0] + 1e-12), sums[:-1, -1])
    starts = sliding_window_view(b[: _OFFSETS + _AHEAD], _AHEAD)
    spliced = np.hstack([np.broadcast_to(a[-_ORDER:], (len(starts), _ORDER)), starts])
    errors = sum(
        (spliced[:, at + _ORDER] - (spliced[:, at : at + _ORDER] * weights).sum(axis=1)) ** 2
        for at in range(_AHEAD)
    )
    return _rank_of_first(np.abs(starts[:, 0] - a[-1])), _rank_of_first(np.asarray(errors))


def _rank_of_first(values: np.ndarray) -> float:
    return float(1 + np.sign(values[0] - values[1:]).mean()) / 2


@dataclass(frozen=True)
class MeasureCuts(Step[list[tuple[Edge, Edge]]]):
    name = "cut-edges"
    title = "Looking for shortcuts"
    batch = 4

    def libraries(self) -> Sequence[str]:
        return ("numpy", "soundfile")

    def run(self, store: Store, item: list[tuple[Edge, Edge]]) -> Result:
        rows = []
        for (ref_a, level_a), (ref_b, level_b) in item:
            (a, rate), (b, _) = _edge(store.get(ref_a), last=True), _edge(store.get(ref_b), last=False)
            rows.append([silence(a[::-1], level_a, rate), silence(b, level_b, rate), *continuity(a, b)])
        return {"cuts": np.round(rows, 6).tolist()}


def _edge(flac: bytes, *, last: bool) -> tuple[np.ndarray, int]:
    """Decoding whole parts would cost ten times as much."""
    with soundfile.SoundFile(io.BytesIO(flac)) as sound:
        frames = min(sound.frames, samples_in(EDGE_S, sound.samplerate))
        if last:
            sound.seek(sound.frames - frames)
        return sound.read(frames), sound.samplerate


def measure(samples: Samples, engine: Engine) -> dict[str, np.ndarray]:
    """A column for each name in MEANINGS."""
    members = samples.sample_type.parts.values()
    edges = (
        zip(samples.audio(m), samples[level], strict=True) for m, level in zip(members, LEVELS, strict=True)
    )
    pairs = list(zip(*edges, strict=True))
    items = [pairs[start : start + _PAIRS_PER_ITEM] for start in range(0, len(pairs), _PAIRS_PER_ITEM)]
    cuts = np.concatenate([result["cuts"] for result in engine.stream(MeasureCuts(), items)])
    quiet_a, quiet_b, jump, residual = cuts.T
    a, b = (np.array(samples.audio(member, "frames")) / samples.sample_rate for member in members)
    columns = {
        "duration_A": a,
        "duration_B": b,
        "duration_total": a + b,
        "duration_mismatch": np.abs(np.log(a / b)),
        "window_length": np.minimum(np.minimum(a, b), 10),
        "silence_A": quiet_a,
        "silence_B": quiet_b,
        "silence_total": quiet_a + quiet_b,
        "silence_mismatch": np.abs(quiet_a - quiet_b),
        "sample_jump": jump,
        "sample_residual": residual,
    }
    return {name: np.round(values, 6) for name, values in columns.items()}
