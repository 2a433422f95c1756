"""What a judged release says about its judge."""

from collections import Counter
from collections.abc import Sequence

from seamline.io import markup
from seamline.pipeline.record import Record
from seamline.release.ratings import OUTCOMES
from seamline.sample_types import SampleType
from seamline.stages.label.judge.answers import Heard, Verdict
from seamline.stages.label.judge.result import INPUT_NAME, CheckResult
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.rubric import INPUT_NAME as RUBRIC_NAME
from seamline.stages.label.rubric import Rubric

_PROOFS: dict[Heard, str] = {
    "usage": "the service counted audio tokens",
    "known_answer": "the service reported no count, but the model passed a known-answer test",
}


def describe(
    record: Record,
    sample_type: SampleType,
    settings: JudgeSettings,
    rubric: Rubric,
    verdicts: Sequence[Verdict],
    checked: CheckResult | None,
) -> None:
    model = markup.code(settings.model)
    heard = "part A, part B and the join, in that order" if len(sample_type.parts) > 1 else "each clip"
    record.card.method.append(
        f"The judge {model} heard {heard}, whole, as 48 kbps mono MP3, and was told nothing else about the "
        f"sample. It followed the rubric {markup.code(rubric.name)} (`inputs/{RUBRIC_NAME}`)."
    )
    record.card.caveats.append(
        f"The judge's labels are model judgements, not human ratings. They come from one model ({model}) "
        "and one prompt, whose biases they share. They are recorded, and asking again may give others."
    )
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    proofs = Counter(verdict.paid.heard for verdict in verdicts if verdict.paid and verdict.outcome == "ok")
    paragraphs = [
        f"These labels are model judgements by {model}. Only the outcome `ok` gives a label.",
        markup.table([f"`{name}`" for name in OUTCOMES], [[outcomes[name] for name in OUTCOMES]]),
    ]
    if proofs:
        counted = "; ".join(f"for {proofs[name]}, {why}" for name, why in _PROOFS.items() if proofs[name])
        paragraphs.append(f"Every label has a proof that audio reached the model: {counted}.")
    if checked:
        paragraphs += [
            f"`seamline judge check` gave this result (`inputs/{INPUT_NAME}`).",
            checked.to_markdown(),
        ]
        if checked.skipped:
            record.card.caveats.append(
                f"The judge is only partly checked. {markup.markdown(checked.headline())}"
            )
    else:
        paragraphs.append("The recipe names no result of `seamline judge check`, so this judge is unchecked.")
        record.card.caveats.append(
            "The judge is unchecked: nothing here shows that it tells good audio from bad."
        )
    record.card.sections["The judge"] = paragraphs
