"""`detector: {}` in a recipe: the shipped detector's `p_edit` for each join of a release."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seamline.audio.pcm import LIBRARIES
from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.fields import Field
from seamline.pipeline.checks import Recompute
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings

P_EDIT = Field(
    "p_edit",
    "number",
    "The seam detector's probability that B does not continue A's take.",
    None,
    0,
    1,
    role="sensor",
)


class DetectorSettings(Settings):
    """The detector has no settings."""


@dataclass(frozen=True)
class ScoreSeam(Step[tuple[Ref, ...]]):
    """Computes `p_edit` for two stored parts, as `score` and `stitch` do."""

    name = "seam"
    title = "Scoring seams"

    def libraries(self) -> Sequence[str]:
        return (*LIBRARIES, "scipy")

    def settings(self) -> Any:
        from seamline.seams.detector.model import version

        return version()

    def run(self, store: Store, item: tuple[Ref, ...]) -> Result:
        from scipy.special import expit

        from seamline.seams.detector.chain import seam_odds

        a, b = (load_audio(store, ref) for ref in item)
        return {"p_edit": float(expit(seam_odds([a], [b])[0, 0]))}


class Detect(Stage[DetectorSettings]):
    """Scores only the selected samples, so that the selection cannot depend on `p_edit`."""

    key, section, empty_means_default, on = "detector", DetectorSettings, True, "selected"
    purpose = "Add `p_edit`, the seam detector's probability of an edit."
    version, verified = 2, Recompute(tolerance=1e-3)

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [P_EDIT]

    def run(self, samples: Samples, engine: Engine) -> Output:
        from seamline.seams.detector.model import shipped, version

        # Its last digits depend on the CPU's vector instructions.
        scores = [round(result["p_edit"], 5) for result in engine.stream(ScoreSeam(), samples.refs())]
        out, fitted_on = self.output({P_EDIT: scores}, {}), shipped().fitted_on["speech"]
        out.card.method.append(
            f"**Seam detector.** `p_edit` is from the detector that Seamline ships (weights "
            f"`{version()}`). It read the two parts of each sample once the selection was made. "
            f"It was fitted on {fitted_on}."
        )
        out.card.caveats.append(
            "`p_edit` says how much a join looks like an edit, not how it sounds. Its figures flatter on any "
            "speaker that the detector was fitted on."
        )
        return out
