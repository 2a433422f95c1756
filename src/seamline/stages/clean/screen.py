"""Find the clips that the filter is sure to reject, so that Whisper need not hear them."""

from collections.abc import Sequence
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.fields import TEXT
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage, StageClass
from seamline.stages.clean.filter import Filter, tests_so_far
from seamline.stages.correct.apply import overruled
from seamline.stages.custom.stage import CustomStep
from seamline.stages.gates.fidelity import FidelityGate
from seamline.stages.gates.separation import SeparationGate
from seamline.stages.heads.stage import Heads
from seamline.stages.transcribe.stage import UNTRANSCRIBED, Transcribe
from seamline.versions.corrections.edits import Outcome
from seamline.versions.corrections.match import Matcher
from seamline.versions.exclusions import column_name

# These run before the filter, and read every text or compare the candidates with each other.
_NEED_EVERY_TEXT: tuple[StageClass, ...] = (FidelityGate, SeparationGate, Heads, CustomStep)


class Screen(Stage[None]):
    """It rejects nothing: the filter does that later, with all of its reasons."""

    on, verified = "found", ()  # `filter` checks the rejections, and `transcribe` the released texts

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        useful = context.settings(Transcribe) and context.settings(Filter)
        return [cls(None, context)] if useful and not any(map(context.settings, _NEED_EVERY_TEXT)) else []

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        known = set(map(column_name, samples.fields)) - {TEXT.name}
        rules = self.context.exclusions.rules.values() if self.context.exclusions else ()
        if any(rule.column not in known for rule in rules):  # it may withdraw a clip by its words
            return self.output()
        failing, texts = set(), samples[TEXT.name]
        exempt = overruled(self._corrected(samples, engine), samples.arrow("uid"))
        for test in tests_so_far(samples):
            if samples.fields[test.name].role == "measure":
                faults = test.rule.model_copy(update={"nulls": "keep"}).faults(samples[test.name])
                failing |= {position for position, _ in faults if not exempt(position, test.name)}
        marks = [position in failing and not (text or "").strip() for position, text in enumerate(texts)]
        return self.output({UNTRANSCRIBED: marks})

    def _corrected(self, samples: Samples, engine: Engine) -> Outcome:
        corrections = self.context.corrections
        return Outcome.of(Matcher(corrections, samples, engine).matched().edits if corrections else ())
