"""The part of a recipe that `init --curate` writes."""

from seamline.audio.quality import MAX_CLIPPED_SHARE, MIN_LUFS, MIN_SNR_DB
from seamline.sources.align.settings import MIN_SCORE

EXTRAS = {"models": "transformers", "ge2e": "resemblyzer"}  # with a module of each


def align_line(text: str | None, with_models: bool) -> str:
    """`text` is the book's path, as YAML."""
    if text:
        return f"align: {{text: {text}}}  # cut at this text's sentences"
    return f"{'' if with_models else '# '}align: {{}}  # cut each recording at its own text's sentences"


def lines(with_models: bool, text: str | None = None, aligned: bool = False) -> list[str]:
    """With a `text` all recordings are aligned to it, and with only `aligned` those that have their own."""
    off, nulls = "" if with_models else "# ", "" if text else ", nulls: keep"
    departures = (
        f"  {off}align_score: {{min: {MIN_SCORE:g}{nulls}}}  # under it, the reader departs from the text"
    )
    transcribe = f"{off}transcribe: {{model: openai/whisper-base}}  # fills `text`. whisper-small errs less"
    return [
        *([align_line(text, with_models)] if aligned else []),
        "segment: {min_s: 2, max_s: 20}  # cut in pauses, and at changes of speaker",
        f"{off}diarize: {{kind: ge2e}}  # fills `speaker`. Add `speakers: N` if you know how many there are",
        *([] if text else [transcribe]),
        "quality: {}",
        "dedupe: {}",
        "filter:  # changing a threshold measures nothing again",
        *([departures] if aligned else []),
        f"  snr_db: {{min: {MIN_SNR_DB:g}}}",
        f"  clipped_share: {{max: {MAX_CLIPPED_SHARE:g}}}",
        f"  lufs: {{min: {MIN_LUFS:g}}}",
        "normalize: {lufs: -23, trim: true}",
    ]
