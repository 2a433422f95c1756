"""A stage says what it is set by, reads, writes and needs. The recipe and the dry run derive from that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from seamline.engine.audio import EarlyStep
from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.pipeline.checks import UNDECLARED, Verified
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Columns, Samples, Scope
from seamline.sample_types import SampleType
from seamline.settings import Need, sections_of

Section = TypeVar("Section")


@dataclass(frozen=True)
class Build:
    """What the recipe and the command line give to every stage."""

    sample_type: SampleType
    recipe: Any
    seed: int = 0
    skip_bad: bool = False
    audio_folder: Path | None = None  # --sources
    output: Path = Path()
    trust_code: bool = False
    dry_run: bool = False
    early_steps: list[EarlyStep] = field(default_factory=list)  # gathered from the stages


@dataclass
class Output(Record):
    columns: Columns = field(default_factory=dict)  # a value for each sample that the stage was given
    rejections: dict[int, str] = field(default_factory=dict)  # by position: "kind: the figures"
    removed: list[int] = field(default_factory=list)  # by position: they leave no trace, unlike the rejected
    again_from: "type[Stage[Any]] | None" = None  # the build goes back to that stage, and drops this output


@dataclass
class Forecast:
    """A dry run's view of the build. Each stage corrects it in turn."""

    candidates: int
    samples: int
    seconds_each: float
    notes: list[str]
    summary: dict[str, Any] = field(default_factory=dict)
    tasks: int | None = None  # known where the audio is on disk


class Stage(ABC, Generic[Section]):
    key: ClassVar[str | None] = None  # its key in the recipe, such as `embed` or `gates.fidelity`
    section: ClassVar[Any] = None  # the type of that key's value
    default: ClassVar[Any] = None  # with None, it runs only where the recipe names it
    always: ClassVar[bool] = False  # it runs without its key too, and then has None for settings
    empty_means_default: ClassVar[bool] = False  # whether the key with nothing after it asks for the defaults
    owned_keys: ClassVar[tuple[str, ...]] = ()  # keys in a shared section that have no use without it

    on: ClassVar[Scope] = "candidates"  # the samples that it is given
    open_ended: ClassVar[bool] = False  # whether the data or a model decides on further fields
    fills: ClassVar[tuple[str, ...]] = ()  # the user's columns that it completes. Others make way for its own
    # Whether its names are kept from users' columns even where it is off. In a new stage that would rename
    # columns in old recipes' releases.
    reserves: ClassVar[bool] = False

    verified: ClassVar[Verified | tuple[Verified, ...]] = UNDECLARED  # how `verify --deep` checks it
    version: ClassVar[int] = 1  # raise it when its own code, outside its steps, would give other values
    alters_audio: ClassVar[bool] = False  # so that what was measured before it cannot be measured again

    def __init__(self, settings: Section, build: Build) -> None:
        self.settings, self.build, self.sample_type = settings, build, build.sample_type

    @classmethod
    def instances(cls, settings: Any, build: Build) -> Sequence[Self]:
        return [] if cls.key and not cls.always and settings in (None, ()) else [cls(settings, build)]

    @classmethod
    def called(cls) -> str:
        return cls.key or cls.__name__.lower()

    @property
    def title(self) -> str:
        return self.called()

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        """What it can write, as far as that is known without a recipe."""
        return []

    @classmethod
    def reserved(cls, sample_type: SampleType) -> Iterable[str]:
        return [each.name for each in cls.fields(sample_type)] if cls.reserves else []

    def writes(self) -> list[Field]:
        return self.fields(self.sample_type)

    def reads(self) -> Iterable[str] | None:
        """The fields that it may read beside `uid` and the audio, each with its sides. None means all."""
        return ()

    def early_steps(self) -> Sequence[EarlyStep]:
        """Steps that it will run on every part or pair, which ingest may run while that is in memory."""
        return []

    def needs(self) -> list[Need]:
        """Extras, models, hardware and money, found with no download and no call."""
        return [need for section in sections_of(self.settings) for need in section.needs()]

    def checks(self) -> list[Any]:
        """Calls that fail before any work, on a missing extra, model, key or table."""
        return [section.prepare for section in sections_of(self.settings)]

    def forecast(self, forecast: Forecast) -> None:
        """Say what it would do, with no download and no call."""

    @abstractmethod
    def run(self, samples: Samples, engine: Engine) -> Output: ...

    def output(self, columns: Columns | None = None, resolved: Any = None) -> Output:
        """`resolved` is its section of the release's recipe, which must give the same result again."""
        out = Output(self.sample_type, self.build.seed, columns=columns or {})
        if resolved is not None and self.key:
            group, _, key = self.key.partition(".")
            out.recipe[group] = {key: resolved} if key else resolved
        return out
