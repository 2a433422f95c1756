"""A detector, and the JSON file that holds all of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from seamline.errors import InputError, refuse_newer
from seamline.io.canonical import file_sha256, to_json
from seamline.seams.detector import evidence, parts, v1
from seamline.seams.detector.cues import NAMES
from seamline.seams.detector.network import CueFeatures, Layer, Network, log_odds_terms
from seamline.seams.detector.spectra import RATE

FORMAT = "seamline-detector"
# Weights only mean something with the cues that they were fitted on: a change to a cue is a new version.
FORMAT_VERSION = 3
_READERS: dict[int, Callable[..., Any]] = {1: v1.read, 3: parts.read}
SHIPPED = Path(__file__).with_name("model.json")
_TERMS = len(NAMES) + 1
# Beyond these log-odds a probability would round to 1, and joins could no longer be ranked.
_SUREST = 30


@dataclass(frozen=True)
class Line:
    weights: np.ndarray
    bias: float

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(inputs @ self.weights + self.bias)


@dataclass(frozen=True)
class Prediction:
    """Predicts a user's label from the terms and each cue's step. A boolean has no `limits`."""

    target: str
    line: Line
    limits: tuple[float, float] | None

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(
            np.clip(self.line(inputs), *self.limits) if self.limits else expit(self.line(inputs))
        )


@dataclass(frozen=True)
class Reading:
    """One join's result: each cue's term of the log-odds, then the rest; and each cue's step in words."""

    terms: np.ndarray
    changes: dict[str, evidence.Change]
    silent_seam: bool


@dataclass(frozen=True)
class Detector:
    networks: dict[str, Network]
    calibration: Line
    fitted_on: dict[str, Any]
    prediction: Prediction | None = None
    version: int = FORMAT_VERSION

    def read(self, a: parts.Part, b: parts.Part) -> Reading:
        cues, *summaries = _READERS[self.version](a, b)
        terms = log_odds_terms(self.networks, cues)[0]
        return Reading(terms, evidence.changes(*summaries), bool(cues["seam"].blank[0]))

    def log_odds(self, cues: dict[str, CueFeatures]) -> np.ndarray:
        return np.asarray(self.calibration(log_odds_terms(self.networks, cues)).clip(-_SUREST, _SUREST))

    def p_edit(self, terms: np.ndarray) -> float:
        return float(expit(np.clip(self.calibration(terms), -_SUREST, _SUREST)))

    def weights(self, terms: np.ndarray) -> dict[str, float]:
        """What each cue adds to the log-odds of an edit."""
        return dict(zip(NAMES, (terms * self.calibration.weights).tolist(), strict=False))

    def to_bytes(self) -> bytes:
        content: dict[str, Any] = {
            "format": FORMAT,
            "format_version": self.version,
            "fitted_on": self.fitted_on,
            "calibration": plain_line(self.calibration),
            "networks": {name: plain_network(network) for name, network in self.networks.items()},
        }
        if extra := self.prediction:
            content["prediction"] = {
                "target": extra.target,
                "limits": extra.limits,
                **plain_line(extra.line),
            }
        return to_json(content) + b"\n"


@cache
def shipped(path: Path = SHIPPED) -> Detector:
    return _parse(path.read_bytes(), path)


@cache
def version() -> str:
    """For cache keys: it changes whenever a score can, since other cues need other weights."""
    return file_sha256(SHIPPED)[:16]


def load(path: Path) -> Detector:
    try:
        detector = _parse(path.read_bytes(), path)
        if [network.inputs() for network in detector.networks.values()] != _inputs(detector.version):
            raise ValueError("its networks read other cues")
    except OSError as error:
        raise InputError(f"Cannot read the detector {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise InputError(f"{path} is not a whole detector. `seamline score --fit` writes one.") from None
    return detector


# A loop that names its model on every call parses it once.
@lru_cache(maxsize=4)
def _parse(data: bytes, path: Path) -> Detector:
    content = json.loads(data)
    if content["format"] != FORMAT:
        raise ValueError("another format")
    refuse_newer(path, number := content["format_version"], FORMAT_VERSION)
    if number not in _READERS:
        raise InputError(
            f"{path} has format version {number}, which no release wrote. Fit the detector again."
        )
    networks = {name: parse_network(content["networks"][name]) for name in NAMES}
    prediction = None
    if extra := content.get("prediction"):
        limits = None if extra["limits"] is None else tuple(_numbers(extra["limits"]).reshape(2).tolist())
        prediction = Prediction(str(extra["target"]), parse_line(extra, _TERMS + len(NAMES)), limits)
    return Detector(
        networks, parse_line(content["calibration"], _TERMS), content["fitted_on"], prediction, number
    )


@cache
def _inputs(number: int) -> list[tuple[int, int]]:
    """How many figures each cue of a version gives, per band and for the whole."""
    noise = np.random.default_rng(0).normal(size=RATE // 4), RATE
    return [(cue.bands.shape[-1], cue.whole.shape[-1]) for cue in _READERS[number](noise, noise)[0].values()]


def parse_network(content: dict[str, Any]) -> Network:
    return Network(parse_layers(content["per_band"]), parse_layers(content["overall"]))


def plain_network(network: Network) -> dict[str, Any]:
    return {"per_band": plain_layers(network.per_band), "overall": plain_layers(network.overall)}


def _numbers(values: Any) -> np.ndarray:
    numbers = np.array(values, np.float64)
    if not (np.abs(numbers) < 1e30).all():
        raise ValueError("not finite")
    return numbers


def parse_line(content: dict[str, Any], inputs: int) -> Line:
    return Line(_numbers(content["weights"]).reshape(inputs), float(_numbers(content["bias"])))


def parse_layers(content: list[dict[str, Any]]) -> list[Layer]:
    return [
        (_numbers(layer["weights"]).astype("f4"), _numbers(layer["bias"]).astype("f4")) for layer in content
    ]


def _plain(numbers: Any, digits: int) -> Any:
    return np.vectorize(lambda number: float(f"{number:.{digits}g}"))(numbers).tolist()


def plain_line(line: Line) -> dict[str, Any]:
    return {"weights": _plain(line.weights, 8), "bias": _plain(line.bias, 8)}


def plain_layers(layers: list[Layer], digits: int = 4) -> list[dict[str, Any]]:
    return [{"weights": _plain(weights, digits), "bias": _plain(bias, digits)} for weights, bias in layers]
