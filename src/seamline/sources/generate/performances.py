"""Plans as transitions: each is performed under one arm, part by part, and gives one sample per seam."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, Field, Row
from seamline.io.canonical import derive_seed, fingerprint, to_json
from seamline.models.tts.backend import Backend, Request
from seamline.sources.generate.arms import ARMS, CONTINUITY, PACE_RATIO, SNAP, appended, heated
from seamline.sources.generate.plans import Plan
from seamline.sources.generate.recorder import Recorder
from seamline.sources.generate.takes import Order, Spoken
from seamline.sources.specs import SampleSpec

LEAD_WORDS = 3

RUN = Field("run", "string", "The plan's id.")
SCENE = Field("scene", "string", "The situation, as the plan gives it.")
CAPTION = Field("caption", "string", "The caption as the model got it or, if it reads none, as planned.")
ADAPTERS = Field("adapters", "string", "JSON: the adapters that were applied, and their scales.")
_OF_PART = [
    CAPTION,
    ADAPTERS,
    Field("targets", "string", "JSON: the emotions that the plan aims at."),
    Field("tempo_target", "number", "The planned tempo, on VoiceNet's scale. Not measured.", None, 0, 6),
    Field("chunk_target", "number", "The planned chunking, on VoiceNet's scale. Not measured.", None, 0, 6),
]
FIELDS = [
    TRUE_CONTINUOUS,
    TRUE_SAME_SPEAKER,
    RUN,
    Field("rnd", "integer", "Which performance of the plan, from 1.", None, 1),
    Field("pi", "integer", "Part B's position in the plan, from 0.", None, 1, 3),
    SCENE,
    *(field.of(side) for field in _OF_PART for side in "AB"),
    Field("turn_from", "string", "The emotions that B turns away from: A's targets."),
    Field("prosody_turn", "string", "The change of delivery that the plan declares for B."),
]


@dataclass
class Performance:
    plan: Plan
    round: int
    arm: str
    seed: int
    backend: Backend
    voice: str | None
    spoken: list[Spoken] = field(default_factory=list)

    def next_order(self) -> Order:
        index, plan = len(self.spoken), self.plan
        part, can = plan.parts[index], self.backend.capabilities()
        label = f"{plan.run}/round{self.round}"
        request = Request((part.text,), derive_seed(self.seed, index), self.voice)
        if self.arm == "one_take":
            return Order(label, replace(request, texts=tuple(part.text for part in plan.parts)))
        if "caption" in can:
            caption = self.backend.write_caption(plan.character, part.caption, part.script or part.text)
            request = replace(request, caption=caption)
        if "adapters" in can:
            request = replace(request, adapters=part.adapters)
        if self.arm == "pace_change":
            # Faster and slower alternate, and either may open, so that B is as often one as the other.
            request = replace(request, pace=PACE_RATIO ** (0.5 if (self.seed + index) % 2 else -0.5))
        order = Order(f"{label}-part{index}", request)
        if "alignment" in can:
            order = self._cut_alike(order)
        return self._following(order) if index else order

    def _cut_alike(self, order: Order) -> Order:
        """Speak a part between its neighbours' nearest words, to be cut out as `one_take` is.

        Spoken alone it would end with less silence, and that alone would tell an edit.
        """
        index, parts = len(self.spoken), self.plan.parts
        before = [" ".join(_first_words(parts[index - 1].text.split()[::-1])[::-1])] if index else []
        after = [" ".join(_first_words(part.text.split())) for part in parts[index + 1 : index + 2]]
        texts = (*before, parts[index].text, *after)
        return replace(order, request=replace(order.request, texts=texts), only=len(before))

    def _following(self, order: Order) -> Order:
        """What the arm does to a part that follows another."""
        index, request = len(self.spoken), order.request
        anchor, previous = self.spoken[0], self.spoken[-1]
        conditioning = ARMS[self.arm].conditioning
        request = replace(request, conditioning=conditioning)
        context: tuple[Spoken, ...] = ()
        if conditioning == "reference":
            context = (previous,)
        elif conditioning == "continuation":
            context = (anchor, previous)
            request = replace(request, said=tuple(part.text for part in self.plan.parts[:index]))

        if self.arm == "other_voice":
            others = [voice for voice in self.backend.cast() if voice != previous.request.voice]
            request = replace(
                request, voice=min(others, key=lambda name: fingerprint(self.seed, index, name))
            )
        elif self.arm == "cont_anchor":
            request = replace(request, caption=appended(request.caption, CONTINUITY))
        elif self.arm == "cont_hot":
            feeling = " and ".join(self.plan.parts[index - 1].targets).replace("_", " ").lower()
            caption = appended(request.caption, CONTINUITY, SNAP.format(feeling or "the previous emotion"))
            request = replace(request, caption=caption, adapters=heated(request.adapters) or {})
        return replace(order, request=request, context=context, follows=previous)

    def rows(self) -> Iterator[tuple[Spoken, Spoken, Row]]:
        plan, arm = self.plan, ARMS[self.arm]
        for index in range(1, len(self.spoken)):
            row: Row = {"task": plan.task} if plan.task else {}
            row |= {
                "arm": self.arm,
                "true_continuous": arm.continuous,
                "true_same_speaker": arm.same_speaker,
                "run": plan.run,
                "rnd": self.round,
                "pi": index,
                "scene": plan.scene,
                "turn_from": ", ".join(plan.parts[index - 1].targets) or None,
                "prosody_turn": plan.parts[index].prosody_turn,
            }
            for side, position in (("A", index - 1), ("B", index)):
                part, spoken = plan.parts[position], self.spoken[position]
                row |= spoken.row(side) | {
                    f"text{side}": part.text,
                    f"caption{side}": spoken.request.caption or part.caption,
                    f"adapters{side}": to_json(spoken.request.adapters).decode(),
                    f"targets{side}": to_json(part.targets).decode(),
                    f"tempo_target{side}": part.tempo_target,
                    f"chunk_target{side}": part.chunk_target,
                }
            yield self.spoken[index - 1], self.spoken[index], row


def _first_words(tokens: list[str]) -> list[str]:
    """Punctuation that stands alone comes along, and does not count."""
    words = [index for index, token in enumerate(tokens) if any(map(str.isalnum, token))]
    return tokens[: words[:LEAD_WORDS][-1] + 1]


def assign(
    plans: Mapping[int, Plan], arms: Sequence[str], rounds: int, backend: Backend, seed: int
) -> list[Performance]:
    """Deal the arms in turn over each plan's rounds, then over the plans by their numbers."""
    performances: list[Performance] = []
    for turn, plan in plans.items():
        for number in range(1, rounds + 1):
            own = derive_seed(seed, plan.run, number)
            voice = plan.voice or min(backend.cast(), key=lambda name: fingerprint(own, name), default=None)
            arm = arms[(turn * rounds + number - 1) % len(arms)]
            performances.append(Performance(plan, number, arm, own, backend, voice))
    return performances


def perform(performances: Sequence[Performance], recorder: Recorder) -> list[SampleSpec]:
    """Every performance's next part at once, since a part may depend on the take that was kept before it."""
    going = list(performances)
    while going:
        takes = recorder.record([performance.next_order() for performance in going])
        for performance, parts in zip(going, takes, strict=True):
            performance.spoken += parts
        going = [
            performance
            for performance, parts in zip(going, takes, strict=True)
            if parts and len(performance.spoken) < len(performance.plan.parts)
        ]
    store = recorder.engine.store
    return [
        SampleSpec((a.span(store), b.span(store)), row, dict(performance.plan.columns))
        for performance in performances
        for a, b, row in performance.rows()
    ]
