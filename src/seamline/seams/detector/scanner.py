"""Find the edits in finished audio of any length, a few minutes of it at a time."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import soxr

from seamline.io.canonical import to_json
from seamline.seams.detector import model
from seamline.seams.detector.finds import Find, merged
from seamline.seams.detector.long import CUES, LongEdits
from seamline.seams.detector.short import ShortEdits
from seamline.seams.detector.spectra import CONTEXT_S, RATE
from seamline.seams.detector.track import Track

SHIPPED = Path(__file__).with_name("scanner.json")
# Expected before any evidence: edits between long parts, and replaced words and deleted words each.
EDITS_PER_MINUTE, SHORT_PER_MINUTE = 2, 1
# It gives about one false alarm a minute on the readers who were set aside for tuning.
THRESHOLD = 0.26
# Whole numbers of long frames, so that every piece has the frames that the whole would have.
_PIECE, _MARGIN = 120 * RATE, CONTEXT_S * RATE


@dataclass(frozen=True)
class Scanner:
    long: LongEdits
    short: ShortEdits

    def finds(self, blocks: Iterable[tuple[np.ndarray, int]], threshold: float = 0) -> Iterator[Find]:
        """Yield the edits in time order. With no threshold there is one for every second or two."""
        for samples, offset, within in _pieces(blocks):
            track, offset_s = Track(samples), offset / RATE
            found = [*self.long.finds(track, within, threshold), *self.short.finds(track, threshold)]
            for find in merged(found):
                if within.start <= find.time_s * RATE < within.stop:
                    yield replace(find, time_s=find.time_s + offset_s, end_s=find.end_s + offset_s)

    def to_bytes(self) -> bytes:
        long, short = self.long, self.short
        networks = {"screen": long.screen, "sieve": long.sieve, "placing": long.placing} | long.networks
        lines = {"long": long.calibration, "stretch": short.stretch_calibration, "cut": short.cut_calibration}
        content = {
            "networks": {name: model.plain_network(network) for name, network in networks.items()},
            "listener": dict(zip(short.layers, model.plain_layers([*short.layers.values()], 3), strict=True)),
            "calibrations": {name: model.plain_line(line) for name, line in lines.items()},
        }
        return to_json(content) + b"\n"


@cache
def shipped() -> Scanner:
    return parse(SHIPPED.read_bytes())


def parse(data: bytes) -> Scanner:
    content = json.loads(data)
    networks = {name: model.parse_network(network) for name, network in content["networks"].items()}
    lines = {name: model.parse_line(line, -1) for name, line in content["calibrations"].items()}
    layers = dict(zip(content["listener"], model.parse_layers(content["listener"].values()), strict=True))
    cues = {name: networks[name] for name in CUES}
    return Scanner(
        LongEdits(networks["screen"], networks["sieve"], cues, networks["placing"], lines["long"]),
        ShortEdits(layers, lines["stretch"], lines["cut"]),
    )


def _pieces(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[tuple[np.ndarray, int, slice]]:
    """Samples with context on both sides, where they start in the whole, and which of them to examine."""
    held: list[np.ndarray] = []
    offset = done = 0
    for block in _at_rate(blocks):
        held.append(block)
        while sum(map(len, held)) >= (end := done + _PIECE) + _MARGIN:
            samples = np.concatenate(held)
            yield samples[: end + _MARGIN], offset, slice(done, end)
            held, offset, done = [samples[end - _MARGIN :]], offset + end - _MARGIN, _MARGIN
    if len(samples := np.concatenate(held)):
        yield samples, offset, slice(done, len(samples))


def _at_rate(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    stream = None
    for samples, rate in blocks:
        if rate != RATE:
            stream = stream or soxr.ResampleStream(rate, RATE, 1)
        yield stream.resample_chunk(samples) if stream else samples
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)
