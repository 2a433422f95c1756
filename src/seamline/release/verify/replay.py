"""Decode a sample's audio, hold it to its hashes and lengths, and make its join again."""

from collections.abc import Generator, Iterator

import numpy as np

from seamline.audio.join import join
from seamline.audio.pcm import pcm_sha256, to_float, to_int16
from seamline.errors import BadAudio
from seamline.fields import Row
from seamline.pipeline.findings import TOLERANCE, disagreements
from seamline.release.format import Join, Provenance
from seamline.release.parsing import Damage
from seamline.release.parsing.arrays import decode_pcm
from seamline.release.verify.manifest import IN_MANIFEST
from seamline.sample_types import CLIPS

_ROUNDING_S = 1e-4


def listen(
    provenance: Provenance, settings: Join | None, cuts: bool, row: Row, flacs: dict[str, bytes]
) -> Generator[str, None, dict[str, int]]:
    """Yield the problems, and return the length of each member that decodes."""
    rate, audio = provenance.sample_rate, {}
    for column, data in flacs.items():
        try:
            audio[column] = decode_pcm(data, rate)
        except Damage as damage:
            yield f"its {column} {damage}"
            continue
        if pcm_sha256(audio[column]) != row[f"{column}_pcm_sha256"]:
            yield f"its {column} decodes to other samples than the {column}_pcm_sha256 {IN_MANIFEST}"
    for side, column in provenance.sample_type.parts.items():
        cut, file_rate = row[f"end{side}"] - row[f"start{side}"], row[f"file_rate{side}"]
        # A resampler may round a length either way.
        if cuts and column in audio and abs(len(audio[column]) * file_rate - cut * rate) > 2 * file_rate:
            yield f"the length of its {column} does not fit the cut from start{side} to end{side}"
    if provenance.sample_type == CLIPS and (clip := audio.get(CLIPS.whole)) is not None:
        yield from disagreements(row, {"duration_s": len(clip) / rate}, "by its audio", _ROUNDING_S)
    if settings and audio.keys() == {"partA", "partB", "concat"}:
        yield from _replay(row, audio, rate, settings)
    return {column: len(samples) for column, samples in audio.items()}


def _replay(row: Row, audio: dict[str, np.ndarray], rate: int, settings: Join) -> Iterator[str]:
    parts, stored = [to_float(audio["partA"]), to_float(audio["partB"])], audio["concat"]
    try:
        take = join(parts, rate, names=("partA", "partB"), **settings.model_dump())
    except BadAudio as error:
        yield f"its join cannot be replayed: {'; '.join(error.problems)}"
        return
    unlike = "its concat is not the join of its partA and partB"
    if len(take.samples) != len(stored):
        yield f"{unlike}: it has {len(stored):,} samples, and the replay {len(take.samples):,}"
    elif (steps := np.abs(to_int16(take.samples).astype(np.int32) - stored)).max() > 1:
        first = int(np.argmax(steps > 1))
        yield f"{unlike}: the replay differs by up to {steps.max()} 16-bit steps, from sample {first:,}"
    replayed = {
        "durA": len(parts[0]) / rate,
        "durB": len(parts[1]) / rate,
        "durCat": len(take.samples) / rate,
        "seam_sample": take.seam_samples[0],
        "seam_s": take.seam_samples[0] / rate,
        "level_db": take.levels_db[0],
        "gain_db": take.gains_db[0],
        "peak_gain": take.peak_gain,
    }
    if phrases := disagreements(row, replayed, "in the replay", TOLERANCE):
        yield "; ".join(phrases)
