"""Find the recording that an id stands for, wherever the list that names it lies."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from seamline.io.files import is_audio, loose_name
from seamline.sources.layouts.microphones import take_of

_TOKEN = re.compile(r"""[^\s"'<>()\[\]{}|,;:=]+""")
_PREFERRED = (".wav", ".flac")  # of one recording in several formats


def _pieces(typed: str) -> list[str]:
    """The folders and the stem of an id or a path, as they are compared."""
    path = loose_name(typed.strip()).replace("\\", "/")
    *folders, stem = (posixpath.splitext(path)[0] if is_audio(path) else path).split("/")
    return [*(folder for folder in folders if folder not in ("", ".", "..")), stem]


def _shared_folders(one: list[str], other: list[str]) -> int:
    pairs = zip(reversed(one[:-1]), reversed(other[:-1]), strict=False)
    return next((count for count, (a, b) in enumerate([*pairs, ("", "/")]) if a != b))


class AudioIndex:
    """Recordings by their stem. An id may have folders and a suffix, in any letter case."""

    def __init__(self, audio: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._folders = {""}
        for name in sorted(audio):
            for stem in {_pieces(name)[-1], loose_name(posixpath.basename(take_of(name)))}:
                self._by_stem[stem].append(name)
            while (name := posixpath.dirname(name)) not in self._folders:
                self._folders.add(name)

    def knows(self, typed: str) -> bool:
        return _pieces(typed)[-1] in self._by_stem

    def is_named_in(self, text: str) -> bool:
        return any(map(self.knows, _TOKEN.findall(text)))

    def owners(self, sidecar: str) -> list[str]:
        """The recordings that a file is named after, as `a.json` and `a.en.ass` are after `a.wav`."""
        stem, scope = loose_name(posixpath.basename(sidecar)), self.scope(sidecar)
        while "." in stem:
            stem = stem.rpartition(".")[0]
            if found := self._within(stem, scope):
                return found
        return []

    def _within(self, stem: str, scope: str) -> list[str]:
        names = self._by_stem.get(stem, [])
        return names[bisect_left(names, scope) : bisect_left(names, f"{scope}\U0010ffff")]

    def scope(self, manifest: str) -> str:
        """The nearest folder around a list that holds audio. Other folders may use the same ids again."""
        folder = "" if posixpath.isabs(manifest) else posixpath.dirname(manifest)
        while folder not in self._folders:
            folder = posixpath.dirname(folder)
        return folder and f"{folder}/"

    def resolve(self, ids: Iterable[str], manifest: str) -> dict[str, list[str]]:
        """The files of each id that has any: one for each microphone, or several takes if it is ambiguous."""
        scope = self.scope(manifest)
        # train.txt means the `1` of train/1.wav, and not that of test/1.wav.
        hints = set(_pieces(posixpath.splitext(manifest.removeprefix(scope))[0]))
        best = {
            typed: found for typed in ids if (found := max(self._scored(typed, scope, hints), default=None))
        }
        # Where the folders agree for most ids, a name alone in another folder is another recording.
        strict = 2 * sum(any(score) for score, _ in best.values()) >= len(best)
        return {
            typed: _best_copies(names, typed)
            for typed, (score, names) in best.items()
            if any(score) or not strict
        }

    def _scored(self, typed: str, scope: str, hints: set[str]) -> Iterator[tuple[tuple[int, int], list[str]]]:
        wanted, by_score = _pieces(typed), defaultdict(list)
        for name in self._within(wanted[-1], scope):
            whole = _pieces(name)
            inside = whole[scope.count("/") :]
            exact = len(wanted) > 1 and inside == wanted
            by_score[_shared_folders(wanted, whole) + exact, len(hints.intersection(inside[:-1]))].append(
                name
            )
        yield from by_score.items()


def _best_copies(names: list[str], typed: str) -> list[str]:
    """One format of each recording. CMU ARCTIC keeps its masters in orig/, beside wav/."""
    if len(names) == 1:
        return names
    if len({tuple(name.split("/")[:-2]) for name in names}) == 1 and any(
        "orig" in name.split("/")[-2:-1] for name in names
    ):
        names = [name for name in names if name.split("/")[-2:-1] in (["wav"], ["wavs"])] or names
    order = [posixpath.splitext(typed)[1].lower(), *_PREFERRED]
    by_stem: dict[str, str] = {}
    for name in sorted(names, key=lambda name: [posixpath.splitext(name)[1].lower() != end for end in order]):
        by_stem.setdefault(posixpath.splitext(name)[0], name)
    return sorted(by_stem.values())
