"""The part of a recipe that `init --curate` writes."""

from collections.abc import Collection

from seamline.audio.quality import MAX_CLIPPED_SHARE, MIN_LUFS, MIN_SNR_DB
from seamline.models.whisper.choice import SMALL, best_whisper
from seamline.sources.advice import Advice
from seamline.sources.align.settings import MIN_SCORE

EXTRAS = {"models": "ctranslate2"}  # with a module of it
MAX_OVERLAP_S, MAX_BACKGROUND_DB, MAX_REVERB_DB = 0.2, -16, -10
MIN_SPEAKER_CONFIDENCE, MIN_TEXT_CONFIDENCE = 0.8, 0.6
MIN_SPEAKERS = 4  # for a split by speaker
_SEGMENT = "segment: {min_s: 2, max_s: 20}  # cut in pauses, and at changes of speaker"


def _align(keys: str, off: str) -> tuple[str, str]:
    """The section with these YAML `keys`, and its rule for the filter."""
    whose, nulls = (
        ("this text's", "") if keys.startswith("text") else ("each recording's own", ", nulls: keep")
    )
    return (
        f"{off}align: {{{keys}}}  # cut at {whose} sentences",
        f"  {off}align_score: {{min: {MIN_SCORE:g}{nulls}}}  # under it, the reader departs from the text",
    )


def cutting_lines(with_models: bool, align_keys: str, cutters: Collection[str]) -> list[str]:
    """What recordings that are too long for one clip need, even without `--curate`."""
    off = "" if with_models else "# "
    section, rule = _align(align_keys, off)
    return [section, f"{off}filter:", rule] * ("align" in cutters) + [_SEGMENT] * ("segment" in cutters)


def lines(with_models: bool, align_keys: str = "", cutters: Collection[str] = ()) -> list[str]:
    """The recipe's lines. `text` aligns all recordings to one book, and `aligned` each to its own text."""
    off, text = "" if with_models else "# ", align_keys.startswith("text")
    aligned, (align, departures) = text or "align" in cutters, _align(align_keys, off)
    overlap = f"overlap_s: {{max: {MAX_OVERLAP_S:g}}}"
    whisper = best_whisper() if with_models else SMALL
    transcribe = f"{off}transcribe: {{model: {whisper}}}  # fills `text`. --dry-run says how long it takes"
    sure_text = f"  {off}text_confidence: {{min: {MIN_TEXT_CONFIDENCE:g}, nulls: keep}}  # null where given"
    return [
        *([align] if aligned else []),
        _SEGMENT,
        f"{off}diarize: {{kind: ge2e}}  # fills `speaker`. Add `speakers: N` if you know how many there are",
        *([] if text else [transcribe]),
        "quality: {}",
        "dedupe: {}",
        "filter:  # changing a threshold measures nothing again",
        *([departures] if aligned else []),
        f"  snr_db: {{min: {MIN_SNR_DB:g}}}",
        f"  clipped_share: {{max: {MAX_CLIPPED_SHARE:g}}}",
        f"  lufs: {{min: {MIN_LUFS:g}}}",
        f"  # {overlap}  # readers of a book take turns" if text else f"  {overlap}",
        f"  background_db: {{max: {MAX_BACKGROUND_DB:g}}}",
        f"  reverb_db: {{max: {MAX_REVERB_DB:g}}}",
        f"  {off}speaker_confidence: {{min: {MIN_SPEAKER_CONFIDENCE:g}, nulls: keep}}  # null where given",
        *([] if text else [sure_text]),
        "normalize: {lufs: -23, trim: true}",
    ]


def split_line(advice: Advice, with_models: bool) -> str | None:
    """None where the source has its own splits, or too few speakers. The build counts guessed ones."""
    enough = with_models if advice.nameless else len(advice.speakers) >= MIN_SPEAKERS
    if not (advice.unsplit and enough):
        return None
    return (
        f"split: {{by: speaker, test: 0.1, min_groups: {MIN_SPEAKERS}}}  # with fewer speakers, all is train"
    )
