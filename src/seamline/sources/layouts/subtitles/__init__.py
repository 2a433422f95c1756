"""Subtitles are written to be read on a screen. These are the words that were spoken, each once."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

from seamline.errors import InputError
from seamline.languages import script_of
from seamline.sources.layouts.cues import TranscriptCue, are_words, utterances
from seamline.sources.layouts.subtitles.formats import Caption, read_captions
from seamline.sources.layouts.subtitles.rolling import unrolled
from seamline.sources.layouts.subtitles.speech import spoken_cues
from seamline.sources.layouts.subtitles.timing import without_overlaps, without_repeats

# A script goes by the first three letters of its characters' names, which most ISO 15924 codes share.
_SCRIPTS = {"HIR": "CJK", "KAT": "CJK"}
_ISO_SCRIPTS = {"Hans": "CJK", "Hant": "CJK", "Jpan": "CJK", "Kore": "HAN"}


def subtitles(name: str, text: str, language: str | None = None) -> tuple[list[TranscriptCue], list[float]]:
    """The cues, and the times of those that were left out because they hold no speech."""
    captions = sorted(read_captions(name, text), key=lambda caption: caption.start_s)
    if backwards := next((caption for caption in captions if caption.end_s < caption.start_s), None):
        raise InputError(
            f"{name}: a cue starts at {backwards.start_s:g} s and ends at {backwards.end_s:g} s."
        )
    silent = [caption.start_s for caption in captions if not caption.lines and caption.markup.strip()]
    captions = _together([caption for caption in captions if caption.lines])
    captions = unrolled(_in_one_script(name, captions, language))
    cues = spoken_cues(captions)
    silent += [cue.start_s for cue in cues if not cue.text]
    markups = [caption.markup for caption, cue in zip(captions, cues, strict=True) if cue.text]
    cues = [cue for cue in cues if cue.text]
    if are_words(cues) and len({cue.text for cue in cues}) > 1 and median(len(cue.text) for cue in cues) < 10:
        return list(utterances(cues)), sorted(silent)
    return without_overlaps(list(without_repeats(cues, markups))), sorted(silent)


def _together(captions: Sequence[Caption]) -> list[Caption]:
    """Captions with the same times are the lines of one, and a caption that is there twice counts once."""
    merged = []
    for _, group in groupby(captions, key=lambda caption: (caption.start_s, caption.end_s)):
        same = list(group)
        texts = dict.fromkeys(caption.lines for caption in same)
        merged.append(replace(same[0], lines=tuple(line for lines in texts for line in lines)))
    return merged


def _script(text: str) -> str:
    """That of most letters, apart from Latin ones, which occur in every script's texts."""
    if text.isascii():
        return "LAT" if any(map(str.isalpha, text)) else ""
    names = Counter(unicodedata.name(letter, "")[:3] for letter in text if letter.isalpha())
    script = max(names, key=lambda name: names[name] * (1 if name == "LAT" else 4), default="")
    return _SCRIPTS.get(script, script)


def _in_one_script(name: str, captions: list[Caption], language: str | None) -> list[Caption]:
    """Bilingual subtitles have a translation under each line."""
    scripts = [[_script(line.text) for line in caption.lines] for caption in captions]
    if sum(len(set(found) - {""}) > 1 for found in scripts) < max(2, 0.6 * len(captions)):
        return captions
    code = (language and script_of(language)) or ""
    wanted = _ISO_SCRIPTS.get(code, code[:3].upper())
    if not wanted or not any(wanted in found for found in scripts):
        raise InputError(
            f"{name} has each cue in two scripts, and so holds a translation. "
            "Set `language` in the recipe (for `init`, --language) to the one that is spoken."
        )
    kept = (
        replace(caption, lines=tuple(line for line in caption.lines if _script(line.text) in (wanted, "")))
        for caption in captions
    )
    return [caption for caption in kept if caption.lines]
