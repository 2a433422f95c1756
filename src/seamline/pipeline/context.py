"""What the recipe, the command line and the previous version give to every part of a build."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from seamline.sample_types import SampleType

if TYPE_CHECKING:
    from seamline.pipeline.stage import Component
    from seamline.versions.corrections.edits import Corrections
    from seamline.versions.exclusions import Exclusions
    from seamline.versions.previous import Previous

Section = TypeVar("Section")
LOUDEST = 0.6


@dataclass(frozen=True)
class Context:
    sample_type: SampleType
    seed: int = 0
    language: str | None = None
    loudest: float = LOUDEST  # the share of the loudest frames over which the level of speech is measured
    max_samples: int | None = None  # `select.count`
    min_clip_s: float = 0  # `segment.min_s`

    output: Path = Path()
    audio_folder: Path | str | None = None  # --sources. A URL is a string
    audio_folders: Mapping[str, Path | str] = field(default_factory=dict)  # --sources NAME=PATH
    skip_bad: bool = False
    trust_code: bool = False
    dry_run: bool = False
    is_rebuild: bool = False  # of a release, from its own recipe

    previous: "Previous | None" = None
    exclusions: "Exclusions | None" = None
    corrections: "Corrections | None" = None
    step_versions: Mapping[str, int] = field(default_factory=dict)  # of the release that `verify` checks
    sections: Callable[[str], Any] = lambda key: None  # the recipe's, by key: read them with `settings`

    def settings(self, component: "type[Component[Section]]") -> Section | None:
        """A component's section of the recipe, or None where the recipe leaves it off."""
        section: Section | None = self.sections(component.key) if component.key else None
        return section
