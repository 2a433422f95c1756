"""Run heads on stored audio. A part is embedded once for each encoder, however many heads read it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.errors import InputError, ServiceError
from seamline.fields import Field, Row, paired
from seamline.io.markup import code
from seamline.models.heads.small import load_small_head, pair_vector
from seamline.pipeline.checks import Recompute
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import CLIPS, SampleType
from seamline.settings import OneOrSeveral
from seamline.stages.heads import outputs, published
from seamline.stages.heads.settings import Head, HeadSettings
from seamline.stages.heads.zero_shot import guess
from seamline.stages.measure.sensors import by_side
from seamline.stages.measure.vectors import EncoderStep, embed_parts


def _identity(heads: Sequence[Head]) -> list[Any]:
    return [[head.pin(), [asdict(output) for output in head.outputs]] for head in heads]


@dataclass(frozen=True)
class SmallHeads(Step[tuple[Ref, ...]]):
    """An item is the vector of a part, or those of both parts for heads of a pair."""

    name, title, batch = "heads", "Reading heads", 256
    heads: tuple[Head, ...]

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy")

    def settings(self) -> Any:
        return _identity(self.heads)

    def run(self, store: Store, item: tuple[Ref, ...]) -> Result:
        vectors = [store.get_array(ref)[0] for ref in item]
        vector = pair_vector(*vectors) if len(vectors) == 2 else vectors[0]
        row: Row = {}
        for head in self.heads:
            for output in head.outputs:
                network = load_small_head(head.located, output.file, len(output.classes) or 1)
                if network.width != len(vector):
                    raise InputError(
                        f"{output.file} of {head.located.model} reads {network.width} values, and "
                        f"{head.encoder.located.model} gives {len(vector)}: it needs another encoder."
                    )
                row |= output.values(network(vector))
        return row


@dataclass(frozen=True)
class Experts(EncoderStep[Ref]):
    """Runs EmoNet's experts with their encoder, whose frames are too large to cache."""

    name, title, batch = "emonet", "Reading EmoNet", 2
    heads: tuple[Head, ...]

    def settings(self) -> Any:
        return [self.encoder.pin(), _identity(self.heads)]

    def run(self, store: Store, item: Ref) -> Result:
        from seamline.models.heads.experts import ask_experts

        experts = {
            output.field.name: (head.located, output.file) for head in self.heads for output in head.outputs
        }
        scores = ask_experts(self.encoder, list(experts.values()), *load_audio(store, item))
        if not all(map(math.isfinite, scores)):
            raise ServiceError(f"An expert of {self.heads[0].located.model} gave NaN. Check its weights.")
        return dict(zip(experts, scores, strict=True))


def _found(settings: Sequence[HeadSettings]) -> list[Head]:
    heads = [entry.head() for entry in settings]
    names = Counter(field.name for head in heads for output in head.outputs for field in output.fields())
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"More than one head fills {', '.join(twice)}. List each once, or give a trained head a `name`."
        )
    return heads


def _read(
    engine: Engine, heads: Sequence[Head], items: Sequence[tuple[Ref, ...]]
) -> dict[tuple[Ref, ...], Row]:
    rows: dict[tuple[Ref, ...], Row] = {item: {} for item in items}
    for encoder in dict.fromkeys(head.encoder for head in heads):
        readers = [head for head in heads if head.encoder == encoder]
        results = []
        if experts := tuple(head for head in readers if head.kind == "emonet"):
            results.append(engine.map(Experts(encoder, experts), [ref for (ref,) in rows]))
        if small := tuple(head for head in readers if head.kind != "emonet" and not head.levels):
            parts = embed_parts(engine, encoder, [ref for item in rows for ref in item])
            vectors = [tuple(parts[ref]["vectors"] for ref in item) for item in rows]
            results.append(engine.map(SmallHeads(small), vectors))
        for head in (head for head in readers if head.levels):
            levels, texts = zip(*head.levels, strict=True)
            guesses = guess(engine, encoder, texts, [ref for (ref,) in rows])
            results.append([{head.outputs[0].field.name: levels[index]} for index in guesses])
        for result in results:
            for row, values in zip(rows.values(), result, strict=True):
                row.update(values)
    return rows


def read_heads(engine: Engine, settings: Sequence[HeadSettings], audio: Sequence[Ref]) -> list[Row]:
    """Each FLAC's values, by their unsuffixed names, from the heads that read one part alone."""
    items = [(ref,) for ref in audio]
    rows = _read(engine, [head for head in _found(settings) if not (head.reads_pair or head.levels)], items)
    return [dict(rows[item]) for item in items]


def _absolute(settings: Sequence[HeadSettings], models: bool) -> tuple[HeadSettings, ...]:
    """A zero-shot head ranks a clip among all the candidates."""
    return tuple(entry for entry in settings if entry.kind != "zero_shot")


class Heads(Stage[Sequence[HeadSettings]]):
    key, section, default = "heads", Annotated[tuple[HeadSettings, ...], OneOrSeveral], ()
    purpose = "Small networks that predict columns, such as tempo or emotion, from embeddings."
    verified = Recompute(narrowed=_absolute)

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        usual = [*outputs.voicenet(list(published.PACE_COLUMNS), False), outputs.GENUINENESS, outputs.BLEND]
        return _columns(usual, sample_type)

    def writes(self) -> list[Field]:
        """A head's own files name its columns, and a dry run downloads none."""
        heads = [] if self.context.dry_run else _found(self.settings)
        return [
            field for head in heads for field in _columns(head.outputs, self.sample_type, head.reads_pair)
        ]

    def run(self, samples: Samples, engine: Engine) -> Output:
        heads, pairs = _found(self.settings), samples.refs()
        of_parts, of_pairs = (
            [head for head in heads if head.reads_pair == of_pair] for of_pair in (False, True)
        )
        if of_pairs and self.sample_type == CLIPS:
            raise InputError(f"The head {of_pairs[0].located.model} reads two parts, and a clip has one.")
        parts = _read(engine, of_parts, [(ref,) for pair in pairs for ref in pair])
        wholes = _read(engine, of_pairs, pairs)

        def row(pair: tuple[Ref, ...]) -> Row:
            first, *second = (parts[ref,] for ref in pair)
            return (by_side(first, first, *second) if second else first) | wholes[pair]

        out = self.output(
            tabulate(self.writes(), map(row, pairs)), [entry.resolved() for entry in self.settings]
        )
        for entry in self.settings:
            out.provenance.models.update(entry.pins())
        _describe(out, heads)
        return out


def _columns(
    networks: Sequence[outputs.Output], sample_type: SampleType, reads_pair: bool = False
) -> list[Field]:
    """A head of a pair was trained on what the results would predict, so it is no sensor."""
    fields = [field for network in networks for field in network.fields()]
    if reads_pair or sample_type == CLIPS:
        return fields
    return [
        column
        for field in fields
        for column in (
            sample_type.sided(field) if field.type == "string" else paired(replace(field, role="sensor"))
        )
    ]


def _describe(out: Output, heads: Sequence[Head]) -> None:
    sentences = []
    for head in heads:
        names = [code(output.field.name) for output in head.outputs]
        listed = ", ".join(names if len(names) <= 6 else [*names[:5], f"and {len(names) - 5} more"])
        reader = "similarity to each level's description" if head.levels else head.located.described()
        sentences.append(f"{listed}: {reader}, on {head.encoder.described()}.")
    out.card.method.append("**Voice heads**, for every candidate:\n\n- " + "\n- ".join(sentences))
    out.card.caveats.append("The voice heads' columns are models' predictions, not measurements or ratings.")
    for name, commit in dict.fromkeys((head.encoder.located.name, head.encoder_claim) for head in heads):
        if commit:
            out.card.caveats.append(
                f"The recipe says that the encoder in {code(name)} is a copy of the commit `{commit[:12]}`, "
                "on which its heads were trained. The build could not check that; its hashes are recorded."
            )
