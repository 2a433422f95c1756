"""The keys of `segment`. Each module here is a kind: a way to tell speech from all else."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from seamline.audio.decode import MAX_PART_S
from seamline.kinds import Kinds
from seamline.settings import Settings
from seamline.sources.segment.divide import Detect


class Segmenter(Settings):
    other: ClassVar[str]  # what it calls a sound that is not speech
    libraries: ClassVar[Sequence[str]] = ()

    kind: str
    min_s: Annotated[float, pydantic.Field(ge=0)] = 2
    """The minimum length of a clip, in seconds."""
    max_s: Annotated[float, pydantic.Field(ge=2, le=MAX_PART_S)] = 20
    """The maximum length of a clip, in seconds."""
    with_text: Literal["keep", "cut"] = "keep"
    """Whether a recording that is longer than `max_s` and has a transcript stays whole, or is cut and loses
    the transcript."""
    keep_music: bool = False
    """Do not remove what sounds like music. Set it for singing. Only for the kind `energy`."""
    keep_overlap: bool = False
    """Do not cut out the stretches in which two people speak."""

    @pydantic.model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_s >= self.max_s:
            raise ValueError(f"min_s ({self.min_s:g}) must be below max_s ({self.max_s:g})")
        return self

    def detector(self) -> Detect | None:
        """None where the level and the spectrum decide alone."""
        return None

    def parallel(self) -> bool:
        return True

    def for_dry_run(self) -> "Segmenter":
        """One that needs no download."""
        return self

    def resolved(self) -> dict[str, Any]:
        """The keys of a release's recipe."""
        return self.model_dump(mode="json")

    def pin(self) -> dict[str, Any] | None:
        return None

    def described(self) -> str:
        """Markdown: what finds the speech."""
        return "its level and spectrum"


SEGMENTERS = Kinds[Segmenter](__name__)
