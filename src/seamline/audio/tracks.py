"""A file's audio tracks, and which of them to read."""

from collections.abc import Sequence
from typing import NamedTuple

from seamline.errors import BadAudio
from seamline.languages import language_code, same_language


class Track(NamedTuple):
    rate: int
    channels: int
    language: str | None = None  # as the container spells it
    default: bool = False
    commentary: bool = False  # or audio description: speech that the subtitles do not hold
    surround: bool = False  # its channels are a mix for loudspeakers, and not a person each


class UnclearTrack(BadAudio):
    """The file is sound, and the user has to choose."""


def choose_track(
    tracks: Sequence[Track], wanted: int | str | None = None, language: str | None = None
) -> int:
    """A track's number, from 0. `wanted` is `audio.track`: a number or a language.

    Otherwise the spoken `language` decides, then the default flag. A lone track's language tag is not
    trusted, since many encoders write `eng` unasked.
    """
    if isinstance(wanted, int):
        if wanted >= len(tracks):
            raise UnclearTrack(f"has no audio track {wanted}. It has {_listed(tracks)}")
        return wanted
    numbers, language = list(range(len(tracks))), wanted or language
    numbers = [number for number in numbers if not tracks[number].commentary] or numbers
    if language and len(tracks) > 1:
        tags = {number: tracks[number].language or "" for number in numbers}
        numbers = [number for number, tag in tags.items() if same_language(tag, language)] or [
            number for number, tag in tags.items() if not language_code(tag) and tracks[number].default
        ]
        if not numbers:
            raise UnclearTrack(f"has no audio track that is marked as `{language}`. It has {_listed(tracks)}")
    if len(numbers) > 1:
        numbers = [number for number in numbers if tracks[number].default]
    if len(numbers) != 1:
        raise UnclearTrack(f"does not say which audio track to read. It has {_listed(tracks)}")
    return numbers[0]


def _listed(tracks: Sequence[Track]) -> str:
    def describe(number: int, track: Track) -> str:
        facts = [track.language, "default" * track.default, "commentary" * track.commentary]
        return f"track {number}" + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")

    listed = ", ".join(describe(number, track) for number, track in enumerate(tracks))
    return f"{listed}. Choose one in the recipe, as in `audio: {{track: 0}}`"
