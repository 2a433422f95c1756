"""The parts of a builder declare their settings, columns and needs. The recipe's schema derives from that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from seamline.engine.audio import EarlyStep
from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.pipeline.checks import UNDECLARED, Evidence, Verified
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Columns, Samples, Scope
from seamline.sample_types import SampleType
from seamline.settings import Need, sections_of

if TYPE_CHECKING:
    from seamline.versions.previous import Previous

Section = TypeVar("Section")


@dataclass
class Output(Record):
    columns: Columns = field(default_factory=dict)  # a value for each sample that the stage was given
    rejections: dict[int, str] = field(default_factory=dict)  # by position: "kind: the figures"


@dataclass
class Forecast:
    """A dry run's view of the build. Each stage corrects it in turn."""

    candidates: int
    samples: int
    seconds_each: float
    notes: list[str]
    summary: dict[str, Any] = field(default_factory=dict)
    tasks: int | None = None  # known where the audio is on disk


class Component(Generic[Section]):
    """Any part of a builder: its sources, ingest, or a stage. Every declaration has a default."""

    key: ClassVar[str | None] = None  # its key in the recipe, such as `embed` or `gates.fidelity`
    purpose: ClassVar[str] = ""  # a sentence about that key, for the reference
    section: ClassVar[Any] = None  # the type of that key's value
    default: ClassVar[Any] = None  # with None, it runs only where the recipe names it
    always: ClassVar[bool] = False  # it runs without its key too, and then has None for settings
    empty_means_default: ClassVar[bool] = False  # the key with nothing after it turns it on
    owned_keys: ClassVar[tuple[str, ...]] = ()  # keys in a shared section that have no use without it

    fills: ClassVar[tuple[str, ...]] = ()  # the source's columns that it completes
    rejects: ClassVar[tuple[str, ...]] = ()  # its kinds of rejection, for `Evidence.reached`
    verified: ClassVar[Verified | tuple[Verified, ...]] = UNDECLARED  # how `verify --deep` checks it
    version: ClassVar[int] = 1  # raise it when its own code, outside its steps, would give other values
    alters_audio: ClassVar[bool] = False  # so that what was measured before it cannot be measured again

    def __init__(self, settings: Section, context: Context) -> None:
        self.settings, self.context, self.sample_type = settings, context, context.sample_type

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        return [] if cls.key and not cls.always and settings in (None, ()) else [cls(settings, context)]

    @classmethod
    def called(cls) -> str:
        return cls.key or cls.__name__.lower()

    @property
    def title(self) -> str:
        return self.called()

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        """The columns that it can write with any recipe. A source's column never keeps one of these names."""
        return []

    def writes(self) -> list[Field]:
        """The columns that it writes with this recipe."""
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

    @classmethod
    def inherit(cls, release: Evidence, state: "Previous") -> "Previous":
        """Add the statistics and choices that it made in that release, for the next version to keep."""
        return state

    def output(self, columns: Columns | None = None, resolved: Any = None) -> Output:
        """`resolved` is its section of the release's recipe, which must give the same result again."""
        out = Output(columns or {})
        if resolved is not None and self.key:
            group, _, key = self.key.partition(".")
            out.provenance.recipe[group] = {key: resolved} if key else resolved
        return out


class Stage(Component[Section], ABC):
    """Gets the table of samples, and returns columns and rejections.

    A new stage needs `fields`, `reads`, `run` and `verified`, and a `key` and `section` if it has settings.
    """

    on: ClassVar[Scope] = "candidates"  # the samples that it is given
    open_ended: ClassVar[bool] = False  # whether the data or a model decides on further fields

    @abstractmethod
    def run(self, samples: Samples, engine: Engine) -> Output: ...


ComponentClass = type[Component[Any]]
StageClass = type[Stage[Any]]
