"""What makes one take better than another: a weighted sum of fidelity, the seam detector and heads."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field
from seamline.models.asr import AsrSettings
from seamline.sample_types import TRANSITIONS
from seamline.seams.detector.stage import ScoreSeam
from seamline.settings import Settings, suggestion
from seamline.sources.generate.takes import Order, Spoken
from seamline.sources.specs import ListingBuilder
from seamline.stages.gates.fidelity import compare_with_text
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.heads.stage import read_heads

REWARD = Field("reward", "number", "The reward of the take that was kept. It was selected on.")
Scores = dict[str, float]


class BestOf(Settings):
    takes: int = pydantic.Field(ge=2, le=64)
    """How many times each part is spoken."""
    reward: dict[str, float]
    """The measures that rank the takes, each with a weight, as in `{fidelity: 1, seam: 0.5}`. A measure is
    `fidelity` (1 minus word error rate), `seam` (1 minus `p_edit`) or a column that `heads` predicts. The
    take with the highest weighted sum is kept."""
    asr: AsrSettings | None = None
    """The Whisper model that scores `fidelity`."""
    heads: tuple[HeadSettings, ...] = ()
    """The heads that predict the columns used in `reward`."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fidelity_brings_whisper(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("reward"), dict) and "fidelity" in data["reward"]:
            return data | {"asr": data.get("asr") or {}}
        return data

    @pydantic.field_validator("heads", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, dict) else value

    @pydantic.model_validator(mode="after")
    def _every_term_is_measured(self) -> Self:
        if not self.reward or not all(self.reward.values()):
            raise ValueError("`reward` needs one or more terms, and none of weight 0")
        if self.asr and "fidelity" not in self.reward:
            raise ValueError("`asr` is unused, since `reward` has no `fidelity`")
        # A trained head's name is in its files, which reading a recipe does not fetch.
        if all(head.kind != "trained" for head in self.heads) and (mismatch := self._mismatch()):
            raise ValueError(mismatch)
        return self

    def _mismatch(self) -> str | None:
        names = [head.names() for head in self.heads]
        known = ["fidelity", "seam", *(name for group in names for name in group)]
        problems = [
            f"neither `best_of.heads` nor a built-in term measures {name!r}; {suggestion(name, known)}"
            for name in self.reward
            if name not in known
        ]
        problems += [
            f"heads[{index}] is unused, since `reward` names nothing that it measures on one part"
            for index, name in enumerate(names)
            if not self.reward.keys() & set(name)
        ]
        problems += [f"two heads fill {name!r}" for name in self.reward if known.count(name) > 1]
        return "; ".join(problems) or None

    def prepare(self) -> None:
        if mismatch := self._mismatch():
            raise InputError(f"source.best_of: {mismatch}.")

    @property
    def _head_terms(self) -> list[str]:
        return sorted(self.reward.keys() - {"fidelity", "seam"})

    def total(self, scores: Scores) -> float:
        return sum(self.reward[name] * scores[name] for name in sorted(scores))

    def score(self, engine: Engine, takes: Sequence[tuple[Order, list[Spoken]]]) -> list[Scores]:
        """Each term's mean over a take's parts or seams. A take with no seam has no such term."""
        values: list[dict[str, list[float]]] = [{} for _ in takes]

        def add(name: str, owners: Sequence[int], measured: Sequence[float]) -> None:
            for owner, value in zip(owners, measured, strict=True):
                values[owner].setdefault(name, []).append(value)

        owners = [index for index, (_, parts) in enumerate(takes) for _ in parts]
        refs = [part.ref for _, parts in takes for part in parts]
        if self.asr:
            heard = compare_with_text(
                engine, self.asr, refs, [text for order, _ in takes for text in order.texts]
            )
            add("fidelity", owners, [max(0.0, 1 - transcript.errors.wer) for transcript in heard])
        if self.heads:
            rows = read_heads(engine, self.heads, refs)
            for name in self._head_terms:
                add(name, owners, [row[name] for row in rows])
        if "seam" in self.reward:
            seams = [
                (index, (before.ref, after.ref))
                for index, (order, parts) in enumerate(takes)
                for before, after in zip([order.follows, *parts], parts, strict=False)
                if before
            ]
            results = engine.map(ScoreSeam(), [pair for _, pair in seams])
            add("seam", [index for index, _ in seams], [1 - result["p_edit"] for result in results])
        return [{name: fmean(values) for name, values in terms.items()} for terms in values]

    def resolved(self, out: ListingBuilder) -> dict[str, Any]:
        """Pin the models and mark what was selected on. Returns the section as resolved."""
        section: dict[str, Any] = {"takes": self.takes, "reward": dict(sorted(self.reward.items()))}
        columns = {"reward"}
        if self.asr:
            section["asr"] = self.asr.resolved()
            out.provenance.models["reward.transcription"] = self.asr.pin()
            columns |= {"wer", "insertions", "deletions", "added_words"}
        if self.heads:
            section["heads"] = [head.resolved() for head in self.heads]
            out.provenance.models |= {
                f"reward.{role}": pin for head in self.heads for role, pin in head.pins().items()
            }
            columns.update(self._head_terms)
            if out.sample_type == TRANSITIONS:
                out.provenance.selected_on |= {f"d_{name}" for name in self._head_terms}
        if "seam" in self.reward:
            out.provenance.selected_on.add("p_edit")
        out.provenance.selected_on |= {name + side for name in columns for side in out.sample_type.parts}
        return section
