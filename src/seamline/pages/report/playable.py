"""Which samples' audio the report carries. It is copied, not encoded again, so it is what the shards hold."""

from dataclasses import dataclass

from seamline.engine.store import Ref, ref_sha256
from seamline.pipeline.samples import Samples, Working

MAX_BYTES = 48_000_000
MAX_SAMPLES = 400  # or very short clips would add thousands of files


@dataclass(frozen=True)
class Playable:
    places: dict[int, dict[str, str]]  # a place in the listing -> the path of each of its audio columns
    files: dict[str, Ref]  # by their path under report/
    size: int


def audio_path(ref: Ref) -> str:
    """Named by content, so that a part shared by several samples is carried once."""
    return f"audio/{ref_sha256(ref)[:16]}.flac"


def choose(listed: Samples) -> Playable:
    places: dict[int, dict[str, str]] = {}
    files: dict[str, Ref] = {}
    size, members = 0, listed.sample_type.members
    first = listed.take(range(min(len(listed), MAX_SAMPLES)))
    for place, stored in enumerate(zip(*(first[Working(member)] for member in members), strict=True)):
        paths = [audio_path(audio["ref"]) for audio in stored]
        new = {path: audio for path, audio in zip(paths, stored, strict=True) if path not in files}
        more = sum(audio["size"] for audio in new.values())
        # One long take must not shut out the rest, nor may the shortest ones crowd in at the end.
        if more > MAX_BYTES / 2:
            continue
        if size + more > MAX_BYTES:
            break
        places[place] = dict(zip(members, paths, strict=True))
        files |= {path: audio["ref"] for path, audio in new.items()}
        size += more
    return Playable(places, files, size)
