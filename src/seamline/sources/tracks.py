"""Choose each source file's audio track."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio.decode import VIDEO_SUFFIXES
from seamline.audio.tracks import Track, UnclearTrack, choose_track
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.errors import InputError
from seamline.fields import Row
from seamline.pipeline.context import Context
from seamline.pipeline.rowwise import map_results
from seamline.pipeline.samples import Working, rows_in
from seamline.sources.ingest import AudioSettings, Ingest
from seamline.sources.parts import ReadRate
from seamline.sources.specs import SourceFile

_RATE, _TRACKS = Working("rate", "integer"), Working("tracks", "string")


def _headers(results: Iterator[Result], _: Any) -> Iterator[Row]:
    for header in results:
        tracks = json.dumps(header["tracks"]) if "tracks" in header else None
        yield {_RATE.name: header["rate"], _TRACKS.name: tracks}


class ChosenTracks(Mapping[str, SourceFile]):
    """The files by name, each with its `track`.

    `named` gives single files a track, and `languages` the language of their subtitles.
    """

    def __init__(
        self,
        context: Context,
        engine: Engine,
        files: Mapping[str, SourceFile],
        named: Mapping[str, int] | None = None,
        languages: Mapping[str, str] | None = None,
    ) -> None:
        self._files, self._numbers = files, dict[str, int]()
        self.multichannel: dict[str, Track] = {}
        self.unreadable: set[str] = set()
        self.per_file: dict[
            str, int
        ] = {}  # the choices that the recipe's `audio` and `language` do not explain
        named, languages, unclear = named or {}, languages or {}, []
        setting = (context.settings(Ingest) or AudioSettings()).track
        names, every = pa.array(list(files), pa.string()), Repeatable(lambda: iter(files.values()))
        headers = map_results(engine, ReadRate(), every, _headers, [_RATE, _TRACKS], pa.nulls(len(names)))
        # Nearly every file has one track, in mono, and leaves nothing to choose.
        plain = pc.and_(headers[_RATE].is_valid(), headers[_TRACKS].is_null())
        chosen = np.asarray(pc.is_in(names, pa.array(list(named), pa.string()))) | bool(setting)
        unusual = np.flatnonzero(chosen | ~np.asarray(plain))
        for name, rate, listed in rows_in(names, headers[_RATE], headers[_TRACKS], at=unusual):
            if not (rate or listed):
                self.unreadable.add(name)
                continue
            tracks = [Track(*track) for track in (json.loads(listed) if listed else [(rate, 1)])]
            has_choice = len(tracks) > 1 or posixpath.splitext(name)[1].lower() in VIDEO_SUFFIXES
            try:
                wanted = named.get(name, setting if has_choice else None)
                number = choose_track(tracks, wanted, context.language or languages.get(name))
            except UnclearTrack as error:
                unclear.append(f"{name} {error.message}")
                continue
            if len(tracks) > 1:
                self._numbers[name] = number
                if name in named or (wanted is None and not context.language and name in languages):
                    self.per_file[name] = number
            if tracks[number].channels > 1:
                self.multichannel[name] = tracks[number]
        if unclear:
            raise InputError("It is not clear which audio track of these files to read:", unclear)
        rates = headers[_RATE].drop_null().unique().to_pylist()
        # The rate that all the files share, if they do. A header gives only that of the default track.
        self.rate: int | None = rates.pop() if len(rates) == 1 and not self._numbers else None

    def __getitem__(self, name: str) -> SourceFile:
        file = self._files[name]
        return replace(file, track=self._numbers[name]) if name in self._numbers else file

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    @property
    def all_plain(self) -> bool:
        """Whether each file has one track, in mono."""
        return not self._numbers and not self.multichannel
