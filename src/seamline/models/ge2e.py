"""Resemble AI's GE2E speaker encoder: a three-layer LSTM over 40 mel bands.

Only the weights are read from their package. A rule on the level replaces its voice detector.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.fft import rfft
from scipy.ndimage import maximum_filter1d

_FRAME, _HOP, _BANDS, _WIDTH = 400, 160, 40, 256
_WINDOW = 160  # frames: it was trained on 1.6 s
# It reads powers, not their logarithms, so every clip is brought to one level.
_LEVEL_DB = -26
_SILENT_DB = -30  # below the clip's loud frames
_KEPT_AROUND_SPEECH = 9  # frames


def _mel_filters(rate: int) -> np.ndarray:
    """(bins, bands): triangles of equal area on Slaney's scale, which is linear up to mel 15 at 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2000) / step, _BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hz, corners = np.fft.rfftfreq(_FRAME, 1 / rate), np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hz, own, (0, 2 / (own[2] - own[0]), 0)) for own in corners], np.float32).T


class Network(torch.nn.Module):  # type: ignore[misc]
    rate = 16000

    def __init__(self, weights: Path, device: str = "cpu") -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(_BANDS, _WIDTH, 3, batch_first=True)
        self.linear = torch.nn.Linear(_WIDTH, _WIDTH)
        state = torch.load(weights, map_location="cpu", weights_only=True)["model_state"]
        self.load_state_dict({name: state[name] for name in self.state_dict()})
        self.to(device).eval()
        self.filters = _mel_filters(self.rate)
        self.taper = np.hanning(_FRAME + 1)[:-1].astype(np.float32)

    def _windows(self, clip: np.ndarray) -> list[np.ndarray]:
        """The spectrogram without its long pauses, in windows that overlap by half or more."""
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, _FRAME // 2), _FRAME)[::_HOP]
        powers = np.einsum("ij,ij->i", frames, frames) / _FRAME
        loud = powers >= np.quantile(powers, 0.95) * 10 ** (_SILENT_DB / 10)
        kept = maximum_filter1d(loud, 2 * _KEPT_AROUND_SPEECH + 1)
        bands = np.abs(rfft(frames[kept] * self.taper)) ** 2 @ self.filters
        bands *= np.float32(10 ** (_LEVEL_DB / 10) / max(float(powers[kept].mean()), 1e-12))
        spare = max(0, len(bands) - _WINDOW)
        starts = np.linspace(0, spare, 1 - (-spare // (_WINDOW // 2))).round().astype(int)
        return [bands[start : start + _WINDOW] for start in starts]

    @torch.inference_mode()
    def encode(self, clips: np.ndarray) -> np.ndarray:
        windows = [self._windows(clip) for clip in clips]
        flat = [torch.from_numpy(window) for own in windows for window in own]
        padded = torch.nn.utils.rnn.pad_sequence(flat, batch_first=True).to(self.linear.weight.device)
        last = self.lstm(padded)[0][range(len(flat)), [len(window) - 1 for window in flat]]
        vectors = torch.nn.functional.normalize(self.linear(last).relu()).cpu()
        return np.stack([own.mean(0).numpy() for own in vectors.split(list(map(len, windows)))])
