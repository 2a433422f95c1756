"""A cue's small network. All bands share its first layers, so it cannot learn one microphone by heart."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from seamline.seams.detector.spectra import BANDS

Layer = tuple[np.ndarray, np.ndarray]
# Averages over the low, the middle and the high bands, which overlap.
_TRIANGLES = np.maximum(0, 1 - np.abs(np.linspace(0, 2, BANDS) - np.arange(3)[:, None]))
ZONES = (_TRIANGLES / _TRIANGLES.sum(axis=1, keepdims=True)).astype(np.float32)
# Before any cue: even odds of an edit, of which three in five keep the speaker.
PRIOR = np.log([0.6, 0.4])


@dataclass(frozen=True)
class CueFeatures:
    """A row per join: a table with a row per band, and a few figures for the whole spectrum.

    A `blank` cue had nothing to measure, and gets no weight.
    """

    bands: np.ndarray
    whole: np.ndarray
    blank: np.ndarray = field(default_factory=lambda: np.array(False))

    @staticmethod
    def together(cues: Sequence["CueFeatures"]) -> "CueFeatures":
        return CueFeatures(*map(np.concatenate, zip(*(vars(cue).values() for cue in cues), strict=True)))

    def __getitem__(self, rows: np.ndarray) -> "CueFeatures":
        return CueFeatures(self.bands[rows], self.whole[rows], self.blank[rows])


@dataclass(frozen=True)
class Network:
    """Gives two log-odds against a continuous take: of another take, and of another speaker."""

    per_band: list[Layer]
    overall: list[Layer]

    @property
    def layers(self) -> list[Layer]:
        return [*self.per_band, *self.overall]

    def trace(self, cues: CueFeatures) -> list[np.ndarray]:
        """The input and each layer's output for a stack of cues; training needs them all."""
        values, joined = [], cues.whole
        if self.per_band:
            values.append(cues.bands.reshape(-1, cues.bands.shape[-1]))
            for weights, bias in self.per_band:
                values.append(np.maximum(values[-1] @ weights + bias, 0))
            zones = ZONES @ values[-1].reshape(len(joined), BANDS, -1)
            joined = np.hstack([zones.reshape(len(joined), -1), joined])
        (hidden, hidden_bias), (last, last_bias) = self.overall
        inner = np.maximum(joined @ hidden + hidden_bias, 0)
        return [*values, joined, inner, inner @ last + last_bias]

    def log_odds(self, cues: CueFeatures) -> np.ndarray:
        """The log-odds of an edit of either kind, by this network alone."""
        return np.asarray(np.logaddexp(*(PRIOR + self.trace(cues)[-1]).T))

    def inputs(self) -> tuple[int, int]:
        """How many figures it reads per band, and for the whole. ValueError where the layers do not fit."""
        per_band = len(self.per_band[0][0]) if self.per_band else 0
        whole = len(self.overall[0][0]) - (len(ZONES) * len(self.per_band[-1][1]) if self.per_band else 0)
        if self.trace(CueFeatures(np.zeros((1, BANDS, per_band)), np.zeros((1, whole))))[-1].shape != (
            1,
            len(PRIOR),
        ):
            raise ValueError("it does not give one figure per kind of edit")
        return per_band, whole


def log_odds_terms(networks: dict[str, Network], cues: dict[str, CueFeatures]) -> np.ndarray:
    """A row per join, which sums to the log-odds of an edit of either kind: a term per cue, then the rest.

    A cue's term is its two outputs, each weighed by how likely that kind of edit is given all the cues.
    """
    outputs = np.stack([networks[name].trace(cue)[-1] for name, cue in cues.items()], axis=1)
    outputs[np.stack([cue.blank for cue in cues.values()], axis=1)] = 0
    kinds = PRIOR + outputs.sum(axis=1)
    total = np.logaddexp(*kinds.T)
    terms = (outputs * np.exp(kinds - total[:, None])[:, None]).sum(axis=2)
    return np.column_stack([terms, total - terms.sum(axis=1)])
