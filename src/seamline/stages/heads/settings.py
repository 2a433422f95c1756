"""An entry of a recipe's `heads`, and the networks and encoder that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.errors import InputError, ServiceError, require
from seamline.models.encoders import ENCODERS, Encoder
from seamline.models.loading import check_remote_code
from seamline.models.location import Located, ModelName, Revision, locate, public_name
from seamline.settings import Need, Settings, suggestion
from seamline.stages.heads import outputs, published, trained
from seamline.stages.heads.encoder_match import ExpectedEncoder
from seamline.stages.heads.outputs import Output
from seamline.stages.measure.embed import EmbedSettings, EncoderKeys, resolved

# The keys that each kind must have, and those that it may have beside `encoder`.
_KEYS = {
    "voicenet": ((), ("model", "revision", "dimensions", "classify")),
    "genuineness": ((), ("model", "revision")),
    "blend": ((), ("model", "revision")),
    "emonet": (("emotions",), ("model", "revision")),
    "trained": (("model",), ("revision", "name")),
    "zero_shot": (("name", "levels"), ()),
}
_ALTERNATIVE = "The alternative is to leave this head out."
_EXPERT_GB = 0.3


@dataclass(frozen=True)
class Head:
    kind: str
    located: Located
    encoder: Encoder
    outputs: tuple[Output, ...]
    reads_pair: bool = False
    encoder_claim: str | None = None  # the commit that the recipe alone says a folder holds
    levels: tuple[tuple[int, str], ...] = ()  # of a zero-shot head

    @property
    def role(self) -> str:
        """The head's key in the provenance. It is unique, since no two heads share a column."""
        return f"heads.{self.outputs[0].field.name}"

    def pin(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.located.pin()}


def _chosen(typed: Any, known: Sequence[str]) -> Any:
    """`all`, one name or several, in any letter case."""
    names = [typed] if isinstance(typed, str) else typed
    if not isinstance(names, list | tuple):
        return typed
    spellings = {outputs.plain(name): name for name in known}
    spellings |= {column: code for code, column in published.PACE_COLUMNS.items() if code in known}
    names = [outputs.plain(str(name)) for name in names]
    if names == ["all"]:
        return tuple(known)
    if unknown := [name for name in names if name not in spellings]:
        raise ValueError("; ".join(f"no {name!r}: {suggestion(name, list(spellings))}" for name in unknown))
    if not names:
        raise ValueError("should name at least one, or be `all`")
    return tuple(output for output in known if output in {spellings[name] for name in names})


class HeadSettings(Settings):
    kind: Literal["voicenet", "genuineness", "blend", "emonet", "trained", "zero_shot"]
    """What the head predicts: `voicenet` (traits such as tempo), `genuineness` (how genuine the speech
    sounds), `blend` (how well laughs and sighs blend into speech), `emonet` (emotions), `trained` (a column
    that you trained it on) or `zero_shot` (a scale that you describe in `levels`)."""
    model: ModelName | None = None
    revision: Revision | None = None
    encoder: EncoderKeys = pydantic.Field(default_factory=EncoderKeys)
    """The head's encoder. Needed only to set `trust_remote_code`, or to use a local copy."""
    dimensions: tuple[str, ...] | None = None
    """For `voicenet`: codes of the traits to predict, or `all`. By default TEMP (tempo), CHNK (chunking:
    higher means fewer pauses) and DFLU (disfluency)."""
    classify: bool = False
    """For `voicenet`: also predict each trait as a discrete level, with a confidence."""
    emotions: tuple[str, ...] | None = None
    """For `emonet`: the emotions' names, or `all`."""
    name: trained.ColumnName | None = None
    """For `trained` and `zero_shot`: NAME in the column `head_NAME` or `zero_shot_NAME`."""
    levels: Annotated[dict[int, str], pydantic.Field(min_length=2)] | None = None
    """For `zero_shot`: maps each integer on the scale to a description of how it sounds."""

    @pydantic.field_validator("dimensions", "emotions", mode="before")
    @classmethod
    def _known(cls, typed: Any, info: pydantic.ValidationInfo) -> Any:
        return _chosen(
            typed, published.EMOTIONS if info.field_name == "emotions" else list(published.VOICENET)
        )

    @pydantic.model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        required, optional = _KEYS[self.kind]
        given = [key for key, value in self if value and key not in ("kind", "encoder")]
        if absent := [key for key in required if key not in given]:
            raise ValueError(f"`kind: {self.kind}` needs {' and '.join(absent)}")
        if others := [key for key in given if key not in required + optional]:
            raise ValueError(f"`kind: {self.kind}` takes no {' or '.join(others)}")
        try:
            self._check_encoder()
        except InputError as error:
            raise ValueError(f"{error.message} {'; '.join(error.problems)}".strip()) from None
        return self

    def _check_encoder(self) -> None:
        """A trained head's encoder is not known until its files are read."""
        given = self.encoder
        if self.kind in published.FAMILIES:
            self._published_on().check(given)
        elif self.kind == "zero_shot":
            if not given.kind or not ENCODERS[given.kind].reads_text or given.layer:
                raise InputError("needs an `encoder` with a text tower: clap or voiceclap, with no `layer`")
            if ENCODERS[given.kind].remote_code:
                model = given.model or ENCODERS[given.kind].default[0]
                check_remote_code(model, given.revision, given.trust_remote_code, "encoder")

    def _text_encoder(self) -> EmbedSettings:
        return EmbedSettings.model_validate(self.encoder.model_dump())

    def _published_on(self) -> ExpectedEncoder:
        family = published.FAMILIES[self.kind]
        other = published.OTHER_ENCODERS.get(self.model or "")
        model, commit = (other, None) if other else (family.encoder, family.encoder_commit)
        return ExpectedEncoder(
            f"The {family.title} head", family.encoder_kind, model, commit, any_commit=True
        )

    def _published_outputs(self) -> list[Output]:
        if self.kind == "voicenet":
            return outputs.voicenet(self._dimensions, self.classify)
        if self.kind == "emonet":
            return outputs.emonet(self.emotions or ())
        return [outputs.GENUINENESS if self.kind == "genuineness" else outputs.BLEND]

    @property
    def _dimensions(self) -> tuple[str, ...]:
        return self.dimensions or tuple(published.PACE_COLUMNS)

    def head(self) -> Head:
        """Find the head and its encoder, downloading what is missing. No network is loaded."""
        if self.levels:
            encoder, found = (
                self._text_encoder().encoder(),
                [outputs.zero_shot(self.name or "", [*self.levels])],
            )
            levels = tuple(sorted(self.levels.items()))
            return Head(self.kind, encoder.located, encoder, tuple(found), levels=levels)
        if self.kind == "trained":
            located, config = self._trained()
            on, found = config.encoder, [outputs.trained(config, self.name)]
            wanted = ExpectedEncoder(
                f"The head {self.model}", on.kind, on.model, on.revision, on.files, on.layer
            )
            reads_pair = config.reads == "pair"
        else:
            (located, found), wanted, reads_pair = self._published(), self._published_on(), False
        encoder, claimed = wanted.find(self.encoder)
        return Head(self.kind, located, encoder, tuple(found), reads_pair, wanted.commit if claimed else None)

    def _trained(self) -> tuple[Located, trained.HeadConfig]:
        files = (trained.CONFIG, trained.WEIGHTS)
        located = locate(self.model or "", self.revision, files, alternatives=_ALTERNATIVE)
        return located, trained.read_head_config(located)

    def _published(self) -> tuple[Located, list[Output]]:
        family, found = published.FAMILIES[self.kind], self._published_outputs()
        model = self.model or family.model
        revision = self.revision or (family.commit if model == family.model else None)
        if self.kind != "genuineness":
            return locate(
                model, revision, [output.file for output in found], alternatives=_ALTERNATIVE
            ), found
        located = locate(model, revision, ["genu*.pt"], alternatives=_ALTERNATIVE)
        for file in (found[0].file, outputs.OLDER_GENUINENESS_FILE):
            if (located.folder / file).is_file():
                return located, [replace(found[0], file=file)]
        raise ServiceError(f"Cannot load the model {model}: it has no {found[0].file}. {_ALTERNATIVE}")

    def names(self) -> list[str]:
        """The numeric columns that it fills from one part alone, without their suffix."""
        if self.kind == "zero_shot":
            return []
        if self.kind != "trained":
            found = self._published_outputs()
        else:
            config = self._trained()[1]
            found = [outputs.trained(config, self.name)] if config.reads == "part" else []
        return [field.name for output in found for field in output.fields() if field.type != "string"]

    def resolved(self) -> dict[str, Any]:
        """The head's entry in a release's recipe."""
        head = self.head()
        if head.levels:
            encoder = resolved(head.encoder)
            return {"kind": self.kind, "name": self.name, "levels": dict(head.levels), "encoder": encoder}
        own: dict[str, dict[str, Any]] = {
            "voicenet": {"dimensions": list(self._dimensions), "classify": self.classify},
            "emonet": {"emotions": list(self.emotions or ())},
            "trained": {"name": head.outputs[0].field.name.removeprefix("head_")},
        }
        encoder = resolved(head.encoder) | ({"revision": head.encoder_claim} if head.encoder_claim else {})
        return {"kind": self.kind, **head.located.resolved(), **own.get(self.kind, {}), "encoder": encoder}

    def pins(self) -> dict[str, dict[str, Any]]:
        """The head's and the encoder's entries in the provenance's `models`."""
        head = self.head()
        return {head.role: head.pin(), f"{head.role}.encoder": head.encoder.pin()}

    def needs(self) -> list[Need]:
        if self.kind == "zero_shot":
            return self._text_encoder().needs()
        if self.kind == "trained":
            model = f"{public_name(self.model or '')} (trained head), and the encoder that it names"
            return [Need("extra", "models"), Need("model", model)]
        family = published.FAMILIES[self.kind]
        needs = [
            Need("extra", "models"),
            Need("model", f"{public_name(self.model or family.model)} ({family.title} head)"),
            Need(
                "model",
                f"{self._published_on().named(self.encoder)} ({ENCODERS[family.encoder_kind].title} encoder)",
            ),
        ]
        if self.emotions:
            needs.append(Need("hardware", f"{_EXPERT_GB * len(self.emotions):.1f} GB of memory for EmoNet"))
        return needs

    def prepare(self) -> None:
        for module in ("torch", "transformers"):
            require(module, "models", "A voice head")
        self.head()
