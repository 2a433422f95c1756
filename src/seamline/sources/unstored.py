"""The audio of samples that a build rejected without storing all of it, straight from their sources."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio import pcm
from seamline.audio.decode import MAX_PART_S
from seamline.engine.runner import Engine
from seamline.errors import BadAudio
from seamline.pipeline.samples import REJECTION, SOURCE_ROW, Samples, Working
from seamline.sources import specs
from seamline.sources.ingest import Ingest
from seamline.sources.parts import source_blocks
from seamline.sources.segment.stage import NO_SPEECH
from seamline.sources.source import Sources
from seamline.versions.identity import short_hashes


def _unstored(samples: Samples, side: str) -> dict[tuple[str, int | None], list[str]]:
    """The uids, by file and row of the source. Of a recording with no speech, only the opening is stored."""
    wanted = pc.or_(
        samples.arrow(Working(samples.sample_type.parts[side])).is_null(),
        pc.starts_with(samples.arrow(REJECTION), NO_SPEECH).fill_null(False),
    )
    own, found = samples.take(np.flatnonzero(wanted)), dict[tuple[str, int | None], list[str]]()
    if exclusions := samples.context.exclusions:  # the rest of the recording may be withdrawn
        recordings = short_hashes(own.arrow(f"file_sha256{side}"))
        own = own.take(np.flatnonzero(~np.isin(recordings, exclusions.audio["recording"])))
    for uid, file, row in zip(own["uid"], own[f"file{side}"], own[SOURCE_ROW.of(side)], strict=True):
        found.setdefault((file, row), []).append(uid)
    return found


def unstored_audio(samples: Samples, engine: Engine) -> Callable[[str, str], tuple[np.ndarray, int] | None]:
    """For a uid and a side: 16-bit samples, up to the longest that a part may be, or None if it is stored."""
    context, sides = samples.context, list(samples.sample_type.parts)
    wanted, spans = {side: _unstored(samples, side) for side in sides}, dict[tuple[str, str], specs.Span]()
    if any(wanted.values()):
        (sources,) = Sources.instances(context.settings(Sources), context)
        table = sources.read(engine).spans
        files = pa.array({file for own in wanted.values() for file, _ in own}, pa.string())
        places = np.flatnonzero(pc.is_in(table[specs.NAME.name], files))
        for place, span in zip(places, specs.spans_in(table, places), strict=True):
            side = sides[place % len(sides)]
            spans |= {(uid, side): span for uid in wanted[side].get((span.file.name, span.row), ())}
    settings = context.settings(Ingest)

    def read(uid: str, side: str) -> tuple[np.ndarray, int] | None:
        if not ((span := spans.get((uid, side))) and span.file.path):
            return None
        pieces, position = [], 0
        for block, rate in source_blocks(span, settings.channel_number if settings else None):
            end = min(span.end or np.inf, span.start + MAX_PART_S * rate)
            pieces.append(pcm.to_int16(block[max(0, span.start - position) : int(end) - position]))
            if (position := position + len(block)) >= end:
                break
        if not sum(map(len, pieces)):
            raise BadAudio("the file ends before it")
        return np.concatenate(pieces), rate

    return read
