"""The conditions under which a part follows the one before it, and what each needs of a back end."""

from dataclasses import dataclass
from typing import Literal

from seamline.models.tts.backend import CAPABILITIES, Backend, Capability, adapter_set

PACE_RATIO = 1.3
TAIL_S = 4
HOT_SCALE = 0.9
CONTINUITY = (
    "The same speaker continues straight on from the audio before, in the same room and on the same "
    "microphone: no cut, no new narrator."
)
SNAP = "The voice snaps hard out of {} and into the new feeling, all at once."


@dataclass(frozen=True)
class Arm:
    needs: frozenset[Capability]
    meaning: str
    continuous: bool | None = False
    same_speaker: bool | None = None  # a model that is conditioned on a voice can still lose it
    conditioning: Literal["reference", "continuation"] | None = None


_CONTINUES: frozenset[Capability] = frozenset({"continuation", "caption"})
ARMS: dict[str, Arm] = {
    "one_take": Arm(
        frozenset({"alignment"}),
        "All parts are one take, cut in the pause between their texts with 10 ms dropped.",
        continuous=True,
        same_speaker=True,
    ),
    "second_take": Arm(frozenset({"voice"}), "B is a separate take by the same voice.", same_speaker=True),
    "pace_change": Arm(
        frozenset({"voice", "pace"}),
        f"B is a separate take by the same voice, set {PACE_RATIO:g} times faster or slower than A.",
        same_speaker=True,
    ),
    "other_voice": Arm(frozenset({"voice"}), "B is spoken by another voice.", same_speaker=False),
    "cont_anchor": Arm(
        _CONTINUES,
        f"B continues the anchor (the first part) and the last {TAIL_S} s of A, and its caption says that "
        "the same speaker continues.",
        continuous=None,
        conditioning="continuation",
    ),
    "cont_notext": Arm(
        _CONTINUES,
        f"B continues the anchor and the last {TAIL_S} s of A, with no sentence on continuity.",
        continuous=None,
        conditioning="continuation",
    ),
    "cont_hot": Arm(
        _CONTINUES | {"adapters"},
        f"As cont_anchor, but B's strongest emotion adapter is at {HOT_SCALE:g}, and its caption demands "
        "a hard snap out of A's emotion.",
        continuous=None,
        conditioning="continuation",
    ),
    "reference": Arm(
        frozenset({"reference", "caption"}),
        "B is a new take with A as its reference audio.",
        conditioning="reference",
    ),
    "independent": Arm(
        frozenset({"any_speaker", "caption"}),
        "B is conditioned on no audio: a new draw of an unspecified speaker.",
    ),
}


def unsupported_reason(arm: str, backend: Backend) -> str | None:
    """Why the back end cannot honour an arm, if it cannot."""
    if lacking := [
        what for name, what in CAPABILITIES.items() if name in ARMS[arm].needs - backend.capabilities()
    ]:
        return f"it cannot {' or '.join(lacking)}"
    if arm == "other_voice" and len(backend.cast()) < 2:
        return "it needs two or more `voices`"
    return None


def possible(backend: Backend) -> list[str]:
    return [arm for arm in ARMS if unsupported_reason(arm, backend) is None]


def heated(adapters: dict[str, float]) -> dict[str, float] | None:
    """The adapters with the strongest emotion forced to 0.9. None where there is no emotion among them."""
    emotions = sorted(name for name in adapters if adapter_set(name)[0] == "emotion")
    return adapters | {max(emotions, key=adapters.__getitem__): HOT_SCALE} if emotions else None


def appended(caption: str | None, *sentences: str) -> str:
    """Add to the general section of a caption, which is all that comes before its script."""
    general, marker, script = (caption or "").partition("SCRIPT:")
    general = " ".join(filter(None, (general.rstrip(), *sentences)))
    return f"{general}\n{marker}{script}" if marker else general
