"""The cues in words: what was measured, and which way the model takes it."""

from dataclasses import dataclass

import numpy as np

# In log-odds: a weight under the first is not worth a sentence.
_WEAK, _CLEAR, _STRONG = 0.3, 1.0, 2.5
_SLIGHT = 0.25
# The floor is the quietest tenth of a part, so this much digital silence decides it.
_SILENT_SHARE = 0.05


@dataclass(frozen=True)
class Change:
    """`size` is 1 where a step is worth a mention, whatever its weight."""

    size: float
    words: str


@dataclass(frozen=True)
class Summary:
    """One side, in bels. `mean` is relative to `level`; it, `seam` and `floor` are per band."""

    level: float
    mean: np.ndarray
    seam: np.ndarray
    floor: np.ndarray
    pace: np.ndarray
    pitch_hz: float | None
    silent_share: float


def changes(a: Summary, b: Summary) -> dict[str, Change]:
    """One for each cue, in their order."""
    # A band that neither part uses would only dilute the means.
    used = np.maximum(a.mean, b.mean) >= min(-6, a.mean.max())
    seam = 10 * np.abs(b.seam - a.seam)[used].mean()
    timbre = 10 * (b.mean - a.mean)[used].std()
    pace = float(np.exp(b.pace - a.pace).mean() - 1)
    level = 10 * (b.level - a.level)
    return {
        "seam": Change(seam / 12, f"The spectrum moves by {seam:.1f} dB across the seam"),
        "noise_floor": _noise_floor(a, b, used),
        "timbre": Change(timbre / 6, f"The timbre differs by {timbre:.1f} dB in the mean spectrum of speech"),
        "pitch": _pitch(a, b),
        "pace": Change(
            abs(pace) / 0.2, f"The pace is {abs(pace):.0%} {'quicker' if pace > 0 else 'slower'} in B"
        ),
        "level": Change(abs(level) / 6, f"The level steps {_way(level)} dB"),
    }


def with_sizes(terms: np.ndarray, found: dict[str, Change]) -> np.ndarray:
    """What a label is predicted from. A listener may mind a step that says nothing about an edit."""
    return np.concatenate([terms, np.log1p([change.size for change in found.values()])])


def sentences(found: dict[str, Change], weights: dict[str, float]) -> list[str]:
    """The weightiest first, and never none."""
    ranked = sorted(weights, key=lambda name: -abs(weights[name]))
    told = [name for name in ranked if abs(weights[name]) >= _WEAK or found[name].size >= 1] or ranked[:1]
    return [_sentence(found[name], weights[name]) for name in told]


def _sentence(change: Change, weight: float) -> str:
    if weight >= _CLEAR and change.size < _SLIGHT:  # the model reads more of a cue than this one figure
        return f"{change.words}, which is little; the model takes its finer pattern for {_reading(weight)}."
    return f"{change.words}: {_reading(weight)}."


def _reading(weight: float) -> str:
    if abs(weight) < _WEAK:
        return "this adds little to the other cues"
    strength = "strong" if abs(weight) >= _STRONG else "clear" if abs(weight) >= _CLEAR else "weak"
    return f"a {strength} sign of {'an edit' if weight > 0 else 'one take'}"


def _way(step: float) -> str:
    return f"{'up' if step > 0 else 'down'} by {abs(step):.1f}"


def _noise_floor(a: Summary, b: Summary, used: np.ndarray) -> Change:
    silent = [side.silent_share >= _SILENT_SHARE for side in (a, b)]
    if all(silent):
        return Change(0, "The noise floor is digital silence in both parts")
    if any(silent):
        return Change(2, f"The noise floor is digital silence in {'A' if silent[0] else 'B'} alone")
    step = 10 * (b.floor - a.floor)[used]
    words = f"The noise floor steps {_way(step.mean())} dB, and its colour changes by {step.std():.1f} dB"
    return Change(np.hypot(step.mean(), step.std()) / 8, words)


def _pitch(a: Summary, b: Summary) -> Change:
    if a.pitch_hz is None or b.pitch_hz is None:
        unvoiced = [name for name, side in (("A", a), ("B", b)) if side.pitch_hz is None]
        return Change(0, f"No pitch was found in {' or '.join(unvoiced)}")
    words = f"The pitch goes from {a.pitch_hz:.0f} to {b.pitch_hz:.0f} Hz"
    return Change(3 * abs(np.log2(b.pitch_hz / a.pitch_hz)), words)
