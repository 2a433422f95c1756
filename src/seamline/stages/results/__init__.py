"""Can a bad join be detected without listening? RESULTS.md and results.json answer for one release."""

from typing import Any

import numpy as np

from seamline.engine.runner import Engine
from seamline.io.canonical import derive_seed, to_readable_json
from seamline.pipeline.checks import NotRepeated
from seamline.pipeline.samples import (
    EMBEDDINGS,
    Samples,
)
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.stages.results import columns, metrics, shortcuts, text
from seamline.stages.results.findings import Outcome, with_findings
from seamline.stages.results.step import Evaluate, Question
from seamline.stats import CONFIDENCE

FORMAT_VERSION = 1
FILE = "results.json"
Results = dict[str, Any]


class Analyse(Stage[None]):
    on = "selected"
    verified = NotRepeated("only the hashes of RESULTS.md and results.json are checked")

    def reads(self) -> None:
        return None

    def forecast(self, forecast: Forecast) -> None:
        lacks = []
        if forecast.samples < columns.MIN_SAMPLES:
            remedy = "raise select.count" if forecast.candidates >= columns.MIN_SAMPLES else "add audio"
            lacks.append(f"{columns.MIN_SAMPLES} samples, and there will be {forecast.samples} ({remedy})")
        if forecast.tasks is not None and forecast.tasks < columns.MIN_TASKS:
            lacks.append(
                f"{columns.MIN_TASKS} tasks, and the source has {forecast.tasks} (give it a `task` column)"
            )
        if lacks:
            needs = "; and ".join(lacks)
            forecast.notes.append(f"Too small for results: RESULTS.md will have no figure. It needs {needs}.")

    def run(self, samples: Samples, engine: Engine) -> Output:
        results, out = analyse(samples, engine), self.output()
        out.contents.files[FILE] = engine.store.put(to_readable_json(results))
        out.contents.files["RESULTS.md"] = engine.store.put(text.page(results).encode())
        out.card.sections["Results"] = [text.card_section(results)]
        return out


def analyse(samples: Samples, engine: Engine) -> Results:
    """What results.json holds."""
    record = samples.record
    names, tasks = np.unique(np.array(samples["task"], dtype=object), return_inverse=True)

    outcomes: dict[str, Outcome] = {}
    questions: dict[str, Question] = {}
    for target in columns.targets(samples):
        values = target.values(samples)
        kept, shortage = columns.comparable(values, tasks), columns.shortage(target, values, tasks)
        outcomes[target.name] = {
            "name": target.name,
            "title": target.title,
            "metric": "auc" if target.binary else "spearman",
            "chance": 0.5 if target.binary else 0.0,
            "labelled": int((~np.isnan(values)).sum()),
            "samples": int(kept.sum()),
            "tasks": len(np.unique(tasks[kept])),
            "status": "too_few" if shortage else "ok",
            "statement": shortage,
        }
        if not shortage:
            questions[target.name] = Question(
                engine.store.put_array(np.where(kept, values, np.nan)), target.binary
            )

    if questions:
        features = columns.features(samples)
        used = {feature.name for feature in features if feature.column in record.provenance.selected_on}
        step = _evaluation(samples, engine, tasks, features)
        for name, result in zip(questions, engine.map(step, list(questions.values())), strict=True):
            result["folds"] = [[names[task] for task in fold] for fold in result["folds"]]
            for feature in result["features"]:
                feature["used_by_selection"] = feature["name"] in used
            outcomes[name] = with_findings(outcomes[name] | result)

    return {
        "format_version": FORMAT_VERSION,
        "samples": len(samples),
        "tasks": len(names),
        "embedding": record.provenance.embedding.name if record.provenance.embedding else None,
        "confidence": CONFIDENCE,
        "resamples": metrics.RESAMPLES,
        "targets": list(outcomes.values()),
    }


def _evaluation(
    samples: Samples, engine: Engine, tasks: np.ndarray, features: list[columns.Feature]
) -> Evaluate:
    put = engine.store.put_array
    stored = [(feature.name, feature.family, put(feature.values(samples))) for feature in features]
    stored += [
        (name, "shortcuts", put(values)) for name, values in shortcuts.measure(samples, engine).items()
    ]
    embeddings = (
        put(np.array(samples[EMBEDDINGS], dtype="S")) if samples.record.provenance.embedding else None
    )
    return Evaluate(put(tasks), tuple(stored), embeddings, derive_seed(samples.context.seed, "results"))
