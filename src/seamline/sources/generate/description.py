"""What the card and the provenance say of generated speech."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from seamline.io import markup
from seamline.io.markup import plural
from seamline.models.tts.backend import CAPABILITIES, Backend, Capability
from seamline.sources.generate.arms import ARMS
from seamline.sources.generate.deliveries import Delivery, by_plainness
from seamline.sources.generate.performances import LEAD_WORDS, Performance
from seamline.sources.generate.plans import Plan
from seamline.sources.generate.reward import BestOf
from seamline.sources.specs import ListingBuilder, SampleSpec

_TERMS = {"fidelity": "1 − Whisper's word error rate", "seam": "1 − the seam detector's `p_edit`"}


def describe_performances(out: ListingBuilder, backend: Backend, performances: Sequence[Performance]) -> None:
    seams: Counter[str] = Counter()
    for performance in performances:
        seams[performance.arm] += max(0, len(performance.spoken) - 1)
    plans = len({performance.plan.run for performance in performances})
    rows = [(markup.code(arm), count, ARMS[arm].meaning) for arm, count in seams.items()]
    out.card.method.append(
        f"**Generation.** {markup.markdown(backend.title)} gave {len(performances)} performances of {plans} "
        "plans, which are under `inputs/`. Arms were dealt to the performances in turn, and each seam is one "
        "candidate.\n\n" + markup.table(("Arm", "Seams", "How part B follows part A"), rows)
    )
    if len(seams) > 1:
        out.card.caveats.append(
            "The arms are a designed mix. The share of bad joins is not the model's rate of failure."
        )
    if len(performances) > plans or any(len(performance.plan.parts) > 2 for performance in performances):
        out.card.caveats.append(
            "Samples of one plan share texts, and one seam's B is the next seam's A. Hold out whole "
            "tasks or whole values of `run`, never single rows."
        )
    if "alignment" in backend.capabilities():
        out.card.method.append(
            f"Every arm is cut alike. A separate take also speaks the {LEAD_WORDS} nearest words of the "
            "parts around it, and they are cut off in the pause, with 10 ms dropped."
        )
    if any(ARMS[arm].same_speaker is None for arm in seams):
        out.card.caveats.append(
            "Conditioning does not guarantee a voice, so `true_same_speaker` is null in the acted arms, "
            "as is `true_continuous` for a continuation."
        )


def describe_deliveries(
    out: ListingBuilder, backend: Backend, deliveries: dict[str, Delivery], lines: int
) -> None:
    def changes(delivery: Delivery) -> str:
        values = delivery.model_dump(exclude_defaults=True, exclude={"expect", "columns"})
        return markup.markdown("; ".join(f"{name} {value}" for name, value in values.items())) or "none"

    def intent(delivery: Delivery) -> str:
        return ", ".join(f"{way} `{cue}`" for cue, way in sorted(delivery.intent().items())) or "baseline"

    rows = [(markup.code(name), changes(delivery), intent(delivery)) for name, delivery in deliveries.items()]
    reference = markup.code(by_plainness(deliveries)[0])
    out.card.method.append(
        f"**Generation.** {markup.markdown(backend.title)} spoke {lines} pairings of a text and a voice "
        "in each delivery below. The texts are under `inputs/`."
        + (
            ""
            if backend.cast() or len(rows) < 2
            else f" The {reference} take was the others' reference audio."
        )
        + "\n\n"
        + markup.table(("Delivery", "Settings", "Intended"), rows)
    )
    out.card.caveats.append(
        "A delivery's name says what was asked of the model, not what a listener would hear."
    )


def describe_takes(
    out: ListingBuilder, backend: Backend, plans: Sequence[Plan], specs: Sequence[SampleSpec]
) -> None:
    out.card.caveats.insert(0, "All audio is synthetic, including any apparent room, microphone or emotion.")
    parts = [part for plan in plans for part in plan.parts]
    planned: dict[Capability, bool] = {
        "caption": any(part.caption or part.script for part in parts)
        or any(plan.character for plan in plans),
        "adapters": any(part.adapters for part in parts),
    }
    if ignored := [
        CAPABILITIES[name] for name, used in planned.items() if used and name not in backend.capabilities()
    ]:
        sentence = f"cannot {' or '.join(ignored)}, so those parts of the plans did not shape the audio."
        out.card.caveats.append(f"{markup.markdown(backend.title)} {sentence}")
        out.summary.notes.append(f"{backend.title} {sentence}")
    cut_off = {
        span.file.name
        for spec in specs
        for span, side in zip(spec.spans, out.sample_type.parts, strict=True)
        if '"reached_max_frames":true' in spec.row[f"settings{side}"]
    }
    if cut_off:
        sentence = (
            f"{plural(len(cut_off), 'take')} reached the model's limit on "
            "frames, and may stop before the end of the text."
        )
        out.card.caveats.append(sentence)
        out.summary.notes.append(sentence)


def describe_best_of(out: ListingBuilder, best_of: BestOf, contests: dict[str, list[dict[str, Any]]]) -> None:
    out.provenance.facts["best_of"] = {"takes": best_of.takes, "weights": best_of.reward, "scores": contests}
    formula = " + ".join(
        f"{weight:g} × ({_TERMS.get(name) or markup.code(name)})"
        for name, weight in sorted(best_of.reward.items())
    )
    text = f"**Best of {best_of.takes}.** Each part is the take with the highest reward: {formula}."
    if pools := [takes for takes in contests.values() if len(takes) > 1]:
        kept = fmean(max(take["reward"] for take in takes) for takes in pools)
        single = fmean(fmean(take["reward"] for take in takes) for takes in pools)
        text += f" The kept takes average {kept:.3f}, and all takes {single:.3f}."
    out.card.method.append(f"{text} `provenance.json` has every take's scores.")
    out.card.caveats.append(
        "Takes were selected on the reward, so its terms look better here than on single takes, and are no "
        "independent evidence of quality."
    )
