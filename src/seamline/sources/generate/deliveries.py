"""Plans as clips: every text, by every voice, in every delivery."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import pydantic

from seamline.fields import Field, Row
from seamline.io.canonical import derive_seed, fingerprint, to_json
from seamline.models.tts.backend import Backend, Capability, Request
from seamline.settings import Settings
from seamline.sources.generate.performances import ADAPTERS, CAPTION, RUN, SCENE
from seamline.sources.generate.plans import Adapters, Columns, Part, Plan, Words
from seamline.sources.generate.recorder import Recorder
from seamline.sources.generate.takes import Order, Spoken
from seamline.sources.specs import SampleSpec
from seamline.stages.gates.intent import DELIVERY, INTENT, TEXT_GROUP, Intent, intent_text
from seamline.stages.transcribe.words import text_group

FIELDS = [
    replace(TEXT_GROUP, meaning="Shared by all deliveries of one text by one voice."),
    DELIVERY,
    Field(
        "delivery_fingerprint", "string", "A hash of the model, voice, prompt and settings, but not the seed."
    ),
    INTENT,
    RUN,
    SCENE,
    CAPTION,
    ADAPTERS,
]


class Delivery(Settings):
    pace: float = pydantic.Field(1.0, ge=0.25, le=4)
    """The speaking rate, as a multiple of the voice's normal rate."""
    gain_db: float = pydantic.Field(0.0, ge=-20, le=20)
    """The level in dB, relative to the other deliveries. A positive value lowers the others instead of
    amplifying this one."""
    caption: Words | None = None
    """A style prompt that replaces each plan's `caption`."""
    adapters: Adapters = pydantic.Field(default_factory=dict)
    """LoRA adapters and their scales, applied in addition to each plan's."""
    expect: Intent = pydantic.Field(default_factory=dict)
    """The columns that `gates.separation` expects to be `higher` or `lower` in this delivery."""
    columns: Columns = pydantic.Field(default_factory=dict)
    """Extra columns and their values for this delivery's clips."""

    def requires(self) -> set[Capability]:
        asked: dict[Capability, object] = {
            "pace": self.pace != 1,
            "caption": self.caption,
            "adapters": self.adapters,
        }
        return {name for name, value in asked.items() if value}

    def intent(self) -> Intent:
        implied: Intent = {}
        if self.pace != 1:
            implied["words_per_min"] = "higher" if self.pace > 1 else "lower"
        if self.gain_db:
            implied["rms_db"] = "higher" if self.gain_db > 0 else "lower"
        return implied | self.expect


@dataclass(frozen=True)
class Line:
    """One text by one voice."""

    plan: Plan
    index: int
    voice: str | None

    @property
    def part(self) -> Part:
        return self.plan.parts[self.index]


def lines(plans: Sequence[Plan], backend: Backend) -> list[Line]:
    everyone: Sequence[str | None] = backend.cast() or [None]
    return [
        Line(plan, index, voice)
        for plan in plans
        for index in range(len(plan.parts))
        for voice in ([plan.voice] if plan.voice else everyone)
    ]


def deliver(
    texts: Sequence[Line], deliveries: dict[str, Delivery], backend: Backend, recorder: Recorder, seed: int
) -> list[SampleSpec]:
    # Gains are differences. Raising a take would meet full scale, so the others are lowered instead.
    loudest = max(0.0, *(delivery.gain_db for delivery in deliveries.values()))
    can = backend.capabilities()

    def order(line: Line, name: str, reference: Sequence[Spoken] = ()) -> Order:
        delivery, part = deliveries[name], line.part
        caption = backend.write_caption(
            line.plan.character, delivery.caption or part.caption, part.script or part.text
        )
        request = Request(
            (part.text,),
            # One seed for all deliveries, so that they differ by what the recipe changes and by nothing else.
            derive_seed(seed, line.plan.run, line.index, line.voice),
            line.voice,
            delivery.pace,
            caption if "caption" in can else None,
            part.adapters | delivery.adapters if "adapters" in can else {},
            "reference" if reference else None,
        )
        label = "-".join(filter(None, (f"{line.plan.run}/part{line.index}", line.voice, name)))
        return Order(label, request, tuple(reference), gain_db=delivery.gain_db - loudest)

    def record(wanted: Sequence[tuple[Line, str, Sequence[Spoken]]]) -> list[list[Spoken]]:
        orders = [order(*arguments) for arguments in wanted]
        takes = recorder.record(orders)
        for (line, name, _), asked, parts in zip(wanted, orders, takes, strict=True):
            for spoken in parts:
                row = _row(line, name, deliveries[name], spoken) | {
                    "delivery_fingerprint": _fingerprint(asked, recorder)
                }
                extra = line.plan.columns | deliveries[name].columns
                specs.append(SampleSpec((spoken.span(recorder.engine.store),), row, extra))
        return takes

    specs: list[SampleSpec] = []
    baseline, *others = by_plainness(deliveries)
    if backend.cast():
        record([(line, name, ()) for line in texts for name in (baseline, *others)])
    else:
        # With no named voices, each take would be another speaker's. The plainest is the others' reference.
        first = record([(line, baseline, ()) for line in texts])
        record(
            [
                (line, name, parts)
                for line, parts in zip(texts, first, strict=True)
                if parts
                for name in others
            ]
        )
    return specs


def by_plainness(deliveries: dict[str, Delivery]) -> list[str]:
    return sorted(
        deliveries,
        key=lambda name: (bool(deliveries[name].intent()), bool(deliveries[name].requires()), name),
    )


def _fingerprint(order: Order, recorder: Recorder) -> str:
    """Hash a delivery's request without the reference audio, which sets only the voice."""
    request = asdict(replace(order.request, seed=0, conditioning=None))
    return fingerprint(recorder.step.synthesizer.identity(order.request), request, order.gain_db)


def _row(line: Line, name: str, delivery: Delivery, spoken: Spoken) -> Row:
    plan, part = line.plan, line.part
    row: Row = {"task": plan.task} if plan.task else {}
    return (
        row
        | spoken.row("")
        | {
            "text": part.text,
            "text_group": fingerprint(text_group(part.text), line.voice or plan.run)[:12],
            "delivery": name,
            "delivery_intent": intent_text(delivery.intent()),
            "run": plan.run,
            "scene": plan.scene,
            "caption": spoken.request.caption or part.caption,
            "adapters": to_json(spoken.request.adapters).decode(),
        }
    )
