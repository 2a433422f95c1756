"""A separate part as one side of a seam, whatever silence it was left with or padded with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seamline.audio.silence import sounding
from seamline.seams.detector import cues
from seamline.seams.detector.evidence import Summary
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.sides import Context, Edge, context, edge
from seamline.seams.detector.spectra import CONTEXT_S, RATE, REACH_S, resampled
from seamline.seams.detector.track import Track

Part = tuple[np.ndarray, int]
# What lies this far under the loudest 100 ms is cut from both ends. Cutting more costs accuracy.
TRIM_DB = 34


@dataclass(frozen=True)
class Side:
    edge: Edge
    context: Context

    def summary(self, row: int = 0) -> Summary:
        near, far = self.edge[row], self.context[row]
        voiced = far.octaves[np.isfinite(far.octaves)]
        return Summary(
            level=float(far.level[-1]),
            mean=far.mean[-1] - far.level[-1],
            seam=near.bands[2],
            floor=far.floor[-1],
            pace=far.pace[-1, :2],
            pitch_hz=float(100 * 2 ** np.median(voiced)) if len(voiced) > len(far.octaves) / 10 else None,
            silent_share=float(far.hollow),
        )

    def __getitem__(self, rows: np.ndarray) -> "Side":
        return Side(self.edge[rows], self.context[rows])

    @staticmethod
    def together(sides: Sequence["Side"]) -> "Side":
        return Side(
            Edge.together([part.edge for part in sides]), Context.together([part.context for part in sides])
        )


def side(outward: np.ndarray, rate: int, narrowest: int = RATE, trim_db: float = TRIM_DB) -> Side:
    """Analyse a part whose samples are ordered by their distance from the seam: A is read backwards.

    What a rate of `narrowest` cannot hold is left out, so that parts of two rates meet on equal terms.
    """
    samples = np.ascontiguousarray(outward[: REACH_S * rate], np.float32)
    samples = samples[sounding(samples, rate, trim_db)][: CONTEXT_S * rate]
    through = min(rate, narrowest, RATE)
    track, start = Track(resampled(resampled(samples, rate, through), through, RATE)), np.zeros(1, int)
    return Side(edge(track, start, 1), context(track, start, 1))


def read(a: Part, b: Part) -> tuple[dict[str, CueFeatures], Summary, Summary]:
    narrowest = min(a[1], b[1])
    before, after = side(a[0][::-1], a[1], narrowest), side(*b, narrowest)
    return compare(before, after), before.summary(), after.summary()


def compare(a: Side, b: Side) -> dict[str, CueFeatures]:
    found = {"seam": cues.seam(a.edge, b.edge)} | cues.beyond(a.context, b.context)
    return found | {"timbre": cues.with_grain(found["timbre"], a.context, b.context)}
