"""The samples as scripts, because a page opened from a folder may run a script but not fetch a file."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from seamline.engine.audio import Stored
from seamline.engine.store import Store, ref_sha256
from seamline.fields import Field
from seamline.io.canonical import to_json
from seamline.pages.report.listing import Listing
from seamline.pages.report.playable import Playable
from seamline.pipeline.samples import Samples, Working, rows_in

SAMPLES_PER_FILE = 500  # more than can be playable, so those are always listed
MAX_CHARACTERS = 2000
MAX_BYTES = 24_000_000  # no file is begun after this
_HASH_DIGITS = 12  # tar.js keeps as many
_DIGITS = 6
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a float holds exactly


def shown_fields(samples: Samples) -> list[Field]:
    return [field for name, field in samples.fields.items() if not name.endswith("_sha256")]


def _rounded(numbers: np.ndarray) -> list[float | None]:
    """Round to six significant digits, but keep the whole integer part."""
    with np.errstate(divide="ignore"):
        decimals = np.nan_to_num(_DIGITS - 1 - np.floor(np.log10(np.abs(numbers))))
    scale = _POWERS[decimals.clip(0, len(_POWERS) - 1).astype(int)]
    return list(np.where(np.isfinite(numbers), np.rint(numbers * scale) / scale, np.array(None)))


def _values(samples: Samples, field: Field) -> list[Any]:
    if field.type == "number":
        return _rounded(samples.numbers(field.name))
    values = samples[field.name]
    if field.type == "string":
        return [f"{v[:MAX_CHARACTERS]} …" if v and len(v) > MAX_CHARACTERS else v for v in values]
    return [str(v) if v and abs(v) > 2**53 else v for v in values]  # JavaScript would round it


def _hashes(samples: Samples, member: str) -> list[list[str]]:
    """The FLAC hashes of each sample, with which the page checks a tar that the user picks.

    An unchanged shard keeps the previous version's bytes, which may encode the same samples differently.
    """
    hashes = [[ref_sha256(ref)[:_HASH_DIGITS]] for ref in samples.audio(member)]
    if (previous := samples.context.previous) and previous.release:
        table = previous.release.manifest.table
        then = table[f"{member}_pcm_sha256"]
        same = pc.is_in(then, samples.detail(member, "pcm_sha256"))
        earlier = defaultdict(set)
        for pcm, flac in rows_in(then.filter(same), table[f"{member}_sha256"].filter(same)):
            earlier[pcm].add(flac[:_HASH_DIGITS])
        for own, pcm in zip(hashes, samples.audio(member, "pcm_sha256"), strict=True):
            own += sorted(earlier[pcm] - set(own))
    return hashes


def scripts(listing: Listing, playable: Playable, store: Store) -> Iterator[tuple[bytes, int]]:
    """Each script and how many samples it adds, as samples.js reads them."""
    listed, size = listing.samples, 0
    hashes = {member: _hashes(listed, member) for member in listed.sample_type.members}
    for start in range(0, len(listed), SAMPLES_PER_FILE):
        places = range(start, min(start + SAMPLES_PER_FILE, len(listed)))
        some = listed.take(places)
        values = zip(*(_values(some, field) for field in shown_fields(listed)), strict=True)
        takes = [Stored(**stored) for stored in some[Working(listed.sample_type.whole)]]
        outlines = (base64.b64encode(take.outline(store)).decode() for take in takes)
        flacs = ({member: column[place] for member, column in hashes.items()} for place in places)
        rows = [
            [own, outline, take.frames, digests, listing.mixed[place], playable.places.get(place)]
            for place, own, take, outline, digests in zip(places, values, takes, outlines, flacs, strict=True)
        ]
        # Inert even if a tool inlines the script into the page.
        script = b"addSamples(%s);\n" % to_json(rows).replace(b"<", rb"\u003c")
        yield script, len(rows)
        if (size := size + len(script)) >= MAX_BYTES:
            return


def where(silent: Any, shards: Iterable[tuple[str, Any]]) -> bytes:
    """The script that tells which shard holds each of the uids in `silent`."""
    held = {name: uids.filter(pc.is_in(uids, silent)).to_pylist() for name, uids in shards}
    return b"placeSamples(%s);\n" % to_json({name: uids for name, uids in held.items() if uids})
