"""Embeddings of the selected samples: nine for a transition, with their features, or one for a clip."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pydantic

from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.engine.store import Ref, Store
from seamline.errors import InputError
from seamline.fields import Field
from seamline.models.device import Device, Precision, choose_precision
from seamline.models.encoders import ENCODERS, Encoder, Network, Padding
from seamline.models.loading import check_remote_code, read_config
from seamline.models.location import ModelName, Revision
from seamline.pipeline.checks import CustomCheck, DeepEvidence, Recompute
from seamline.pipeline.findings import TOLERANCE, disagreements
from seamline.pipeline.samples import EMBEDDINGS, Samples, batches, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import CLIPS, Embedding, SampleType
from seamline.settings import Need, Settings
from seamline.stages.measure import derived
from seamline.stages.measure.vectors import VectorStep, embed_parts

WINDOW_S = 10
WINDOW_SAMPLES = Field(
    "window_samples",
    "integer",
    f"Length of each embedded window: {WINDOW_S} s, or less if either side of the seam is shorter.",
    "samples",
    1,
)


def _kinds() -> list[str]:
    return [name for name, family in ENCODERS.all().items() if family.column]


def _known(typed: str) -> str:
    if not ENCODERS[typed].column:
        raise ValueError(f"{typed} is a speaker model; choose from {', '.join(_kinds())}")
    return typed.lower()


Kind = Annotated[
    str,
    pydantic.AfterValidator(_known),
    pydantic.GetPydanticSchema(None, lambda *_: {"type": "string", "enum": _kinds()}),
]


class EncoderKeys(Settings):
    """A head's `encoder` has the keys of `embed`, so that one YAML anchor serves both."""

    kind: Kind | None = None
    """The encoder: `clap`, `voiceclap` or `whisper`."""
    model: ModelName | None = None
    revision: Revision | None = None
    trust_remote_code: bool = False
    """Run the model's own code, as VoiceCLAP needs. `revision` must then be a full commit hash."""
    layer: Annotated[int, pydantic.Field(ge=1)] | None = None
    """For Whisper: the encoder layer from which embeddings are taken, counted from 1. By default 2, or for a
    head, the layer that it was trained on."""
    precision: Precision = "auto"
    """The number format. `auto` is `bfloat16` where the hardware has it."""
    device: Device = "auto"


class EmbedSettings(EncoderKeys):
    kind: Kind
    """The encoder: `clap`, `voiceclap` or `whisper`."""
    padding: Padding = "full"  # no head's `encoder` has this key: heads read the vectors they were trained on
    """For VoiceCLAP, which pads audio to 30 s: `sparse` skips most padding, for faster, approximate
    results."""

    @pydantic.model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        if self.layer is not None and self.family.default_layer is None:
            raise ValueError(f"`kind: {self.kind}` has no `layer` to choose")
        if self.padding != "full" and not self.family.pads:
            raise ValueError(f"`kind: {self.kind}` does not pad to 30 s, so it has no `padding` to choose")
        if self.family.remote_code:
            try:
                check_remote_code(self.name, self.revision, self.trust_remote_code, "embed")
            except InputError as error:
                raise ValueError(f"{error.message} {'; '.join(error.problems)}") from None
        return self

    @property
    def family(self) -> type[Network]:
        return ENCODERS[self.kind]

    @property
    def name(self) -> str:
        return self.model or self.family.default[0]

    def encoder(self) -> Encoder:
        """Find the model, and check that it is of the kind that the release will call it."""
        located, layer = self.family.find(self.model, self.revision), self.family.default_layer
        if (found := self.family.type_of(located)) != self.kind:
            remedy = f"Set `kind: {found}`." if found in _kinds() else "Choose another model."
            raise InputError(f"The model {self.name} is of the type {found}, not {self.kind}. {remedy}")
        if layer is not None:
            depth = read_config(located).get("encoder_layers", 4)
            if (layer := self.layer or min(layer, depth)) > depth:
                raise InputError(f"`layer: {layer}` is past the {depth} encoder layers of {self.name}.")
        wanted = self.family.auto_precision if self.precision == "auto" else self.precision
        precision = choose_precision(wanted, self.device)
        return Encoder(self.kind, located, layer, precision, self.device, self.padding)

    def needs(self) -> list[Need]:
        return self.family.needs(self.model)

    def prepare(self) -> None:
        self.family.require()
        self.encoder()


def windows(frames: int, seam: int, rate: int) -> list[slice]:
    """Where w0 to w5 and e_boundary lie in the joined take. A half sample rounds to after the seam."""
    length = min(WINDOW_S * rate, seam, frames - seam)
    after = [(tenths * length + 5) // 10 for tenths in (0, 2, 4, 6, 8, 10, 5)]
    return [slice(seam + offset - length, seam + offset) for offset in after]


class Seam(NamedTuple):
    take: Ref
    position: int
    part_vectors: tuple[Ref, ...]


@dataclass(frozen=True)
class EmbedWindows(VectorStep[Seam]):
    name, title, batch = "embed-windows", "Embedding windows", 2

    def clips(self, store: Store, item: Seam) -> tuple[list[np.ndarray], int]:
        take, rate = load_audio(store, item.take)
        return [take[window] for window in windows(len(take), item.position, rate)], rate

    def result(self, store: Store, item: Seam, lengths: list[int], vectors: np.ndarray) -> Result:
        nine = np.concatenate([vectors[:6], *map(store.get_array, item.part_vectors), vectors[6:]])
        row = {"window_samples": lengths[0], **derived.derived_features(nine)}
        return {"vectors": store.put_array(nine), "row": row}


def _check_derived(release: DeepEvidence) -> Iterator[str]:
    file = f"{release.provenance['embedding']['name']}.npz"
    for rows in batches(release.rows(*(field.name for field in derived.FIELDS))):
        stored = release.vectors([row["uid"] for row in rows])
        for row in rows:
            vectors = stored.get(row["uid"])
            if vectors is None or not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
                continue  # that is reported already
            if phrases := disagreements(
                row, derived.derived_features(vectors), "from these vectors", TOLERANCE
            ):
                yield (
                    f"{file}: {row['uid']}: its derived features do not follow from its embeddings: "
                    f"{'; '.join(phrases)}"
                )


class Embed(Stage[EmbedSettings]):
    key, section, on = "embed", EmbedSettings, "selected"
    purpose = "Add embeddings from an audio encoder."
    verified = (
        Recompute(),
        CustomCheck(
            _check_derived,
            "The derived features follow from the embeddings.",
            (EmbedWindows,),
            applies=lambda release: release.sample_type != CLIPS and release.provenance["embedding"],
        ),
    )

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [] if sample_type == CLIPS else [WINDOW_SAMPLES, *derived.FIELDS]

    def reads(self) -> Iterable[str]:
        return ("seam_sample",)

    def run(self, samples: Samples, engine: Engine) -> Output:
        encoder, refs = self.settings.encoder(), samples.refs()
        parts = embed_parts(engine, encoder, [ref for of_sample in refs for ref in of_sample])
        vectors = [tuple(parts[ref]["vectors"] for ref in of_sample) for of_sample in refs]
        out = self.output({EMBEDDINGS: [vector[0] for vector in vectors]}, resolved(encoder))
        rows = ("clip",) if self.sample_type == CLIPS else derived.ROWS
        if self.sample_type != CLIPS:
            seams = list(map(Seam, samples.audio("concat"), samples["seam_sample"], vectors))
            results = engine.stream(EmbedWindows(encoder), seams)
            cells = (result["row"] | {EMBEDDINGS.name: result["vectors"]} for result in results)
            out.columns = tabulate([*self.writes(), EMBEDDINGS], cells)
        shape = (len(rows), next(iter(parts.values()))["width"])
        meaning = f"Unit vectors of {encoder.title}: {', '.join(rows)}."
        out.provenance.embedding = Embedding(str(encoder.family.column), shape, rows, meaning)
        out.provenance.models["embed"] = encoder.pin()
        _describe(out, self.sample_type, encoder, samples.sample_rate)
        return out


def resolved(encoder: Encoder) -> dict[str, Any]:
    """The section of a recipe that gives this encoder again."""
    section = {key: value for key, value in encoder.pin().items() if key != "files"}
    return section | ({"trust_remote_code": True} if encoder.family.remote_code else {})


def _describe(out: Output, sample_type: SampleType, encoder: Encoder, rate: int) -> None:
    chunks = "Audio longer than the encoder's input is the mean of consecutive chunks, weighed by length."
    if encoder.padding == "sparse":
        out.card.caveats.append(
            "The embeddings are approximate, since most of the encoder's padding was not computed. Compare "
            "them only with each other, and give them to no head that was trained on the exact encoder."
        )
    if sample_type == CLIPS:
        out.card.method.append(
            f"**Embeddings.** One unit vector for each clip, from {encoder.described()}. {chunks}"
        )
        return
    out.card.method.append(
        f"**Embeddings.** Nine unit vectors for each sample, from {encoder.described()}. `w0` to `w5` are "
        "windows of the joined take with 0/5 to 5/5 of their length after the seam, `e_A` and `e_B` are the "
        f"stored parts, and `e_boundary` is a window centred on the seam. {chunks}"
    )
    out.card.caveats.append(
        "The parts differ in length, so features of `e_A` and `e_B` carry that confound along with the voice."
    )
    lengths = np.asarray(out.columns[WINDOW_SAMPLES])
    if short := int((lengths < WINDOW_S * rate).sum()):
        out.card.caveats.append(
            f"{short} of {len(lengths)} samples have windows shorter than {WINDOW_S} s "
            "(`window_samples`). Shorter windows tend to give larger steps, so compare like with like."
        )
