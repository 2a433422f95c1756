"""Whether each take says its text, by the transcription that builds use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seamline.audio.pcm import encode_flac, headroom_gain, peak, to_int16
from seamline.errors import InputError, SeamlineError
from seamline.seams.detector.scoring import PathName
from seamline.seams.takes import Take
from seamline.stages.transcribe.words import WordErrors


@dataclass(frozen=True)
class TranscriptCheck:
    transcript: str
    errors: WordErrors

    @property
    def count(self) -> int:
        return self.errors.substitutions + self.errors.deletions + self.errors.insertions

    @property
    def complaint(self) -> str:
        errors = f"{self.count} word error{'s' * (self.count != 1)} in {self.errors.words} words"
        return f'it was heard as "{self.transcript}", with {errors}'


def transcribe_takes(
    takes: Sequence[Take], model: str | None, language: str | None, cache: PathName | None, notes: list[str]
) -> dict[Take, TranscriptCheck]:
    """Compare each take that has a text with its transcript. Skipped checks go into `notes`."""
    written = [take for take in takes if take.text]
    if not written:
        if model or language:
            raise InputError("--asr and --language are for checking texts, and the table has no text.")
        return {}
    if textless := dict.fromkeys(take.part for take in takes if not take.text):
        notes.append(f"These parts have no text, so their words were not checked: {', '.join(textless)}.")

    from seamline.engine.runner import Engine
    from seamline.models.asr import AsrSettings
    from seamline.settings import validated
    from seamline.stages.gates.fidelity import compare_with_text

    chosen = {"language": language} | ({} if model is None else {"model": model})
    settings = validated(AsrSettings, chosen, Path("--asr"))
    try:
        settings.prepare()
    except SeamlineError as error:
        raise type(error)(
            "The table has texts, but Whisper cannot check the takes against them. Fix the following, or add "
            "--ignore-text to choose by the seams alone, which can pick a take with wrong words:",
            [str(error)],
        ) from error
    with Engine(None if cache is None else Path(cache), workers=1) as engine:
        refs = [engine.store.put(_flac(take)) for take in written]
        heard = compare_with_text(engine, settings, refs, [str(take.text) for take in written])
    return {
        take: TranscriptCheck(said.transcript, said.errors) for take, said in zip(written, heard, strict=True)
    }


def _flac(take: Take) -> bytes:
    samples, rate = take.audio()
    return encode_flac(to_int16(samples * headroom_gain(peak(samples))), rate)
