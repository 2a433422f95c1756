"""`dedupe`: keep one of each recording."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

import pydantic

from seamline.audio import copies
from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.fields import Field
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings
from seamline.stages.select.split import precedence

KIND = "duplicate"
DUPLICATE_OF = Field(
    "duplicate_of",
    "string",
    "For a rejected duplicate, the uid of the sample that was kept.",
    role="provenance",
)
_LOSSY = {".mp3", ".m4a", ".mp4", ".aac", ".ogg", ".oga", ".opus", ".webm", ".wma"}
_LOSSY_DISCOUNT = 0.9


class DedupeSettings(Settings):
    min_overlap: Annotated[float, pydantic.Field(ge=0.1, le=0.95)] = copies.MIN_OVERLAP
    """Reject a sample if at least this fraction of its duration, not counting pauses, duplicates audio that
    is kept."""


@dataclass(frozen=True)
class Fingerprint(Step[Ref]):
    name, title = "fingerprints", "Fingerprinting"

    def libraries(self) -> Sequence[str]:
        return copies.LIBRARIES

    def run(self, store: Store, item: Ref) -> Result:
        marks = copies.fingerprint(*load_audio(store, item))
        return {"marks": store.put_array(marks), "sound_s": copies.sound_s(marks)}


def _check(evidence: Evidence) -> Iterator[str]:
    hashes, seen = (
        [f"{member}_pcm_sha256" for member in evidence.sample_type.parts.values()],
        dict[object, str](),
    )
    for row in evidence.rows(*hashes):
        if (first := seen.setdefault(tuple(map(row.get, hashes)), row["uid"])) != row["uid"]:
            yield f"{row['uid']}: has the audio of {first}, though the recipe has `dedupe`"
    uids, originals, rejections = (
        evidence.candidates[name].to_pylist() for name in ("uid", DUPLICATE_OF.name, "rejection")
    )
    kept = {uid for uid, original in zip(uids, originals, strict=True) if not original}
    for uid, original, rejection in zip(uids, originals, rejections, strict=True):
        if original and not (rejection and original in kept):
            yield f"{uid}: is a copy of {original}, so it should be rejected and that one kept"


class Dedupe(Stage[DedupeSettings]):
    """Rejects copies. It follows the filter, so that it never keeps a copy that the filter removes."""

    key, section, empty_means_default = "dedupe", DedupeSettings, True
    purpose = "Reject samples that duplicate another sample's audio."
    verified = CustomCheck(
        _check, "No two samples have the same PCM, and each rejected copy names one that was kept."
    )

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [DUPLICATE_OF]

    def reads(self) -> Iterable[str]:
        return ("file",)

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, uids = self.output(resolved=self.settings.model_dump()), samples["uid"]
        found = self._copies(samples, engine)
        originals = [None] * len(uids)
        for place, (side, copy) in found.items():
            originals[place] = uids[copy.of]
            what = f"{copy.overlap:.0%} of {f'part {side}' if side else 'it'} repeats"
            out.rejections[place] = f"{KIND}: {what} {uids[copy.of]}"
        out.columns = {DUPLICATE_OF: originals}
        out.card.method.append(
            f"**Duplicates.** A {'sample' if len(self.sample_type.parts) == 1 else 'pair'} "
            "is rejected where an "
            f"acoustic fingerprint finds {self.settings.min_overlap:.0%} or more of "
            f"{'it' if len(self.sample_type.parts) == 1 else 'either part'} in audio that is kept. In "
            "`candidates.parquet`, `duplicate_of` names the original."
        )
        return out

    def _parts(self, samples: Samples, engine: Engine) -> tuple[list[Ref], list[Ref]]:
        """The distinct parts and their fingerprints: the longest first, and lossless before lossy."""
        # Rejected samples too, so that a wider filter finds their fingerprints in the cache.
        refs = [*dict.fromkeys(ref for refs in samples.within("found").refs() for ref in refs if ref)]
        prints = dict(zip(refs, engine.stream(Fingerprint(), refs), strict=True))
        by_file: dict[str, dict[Ref, float]] = defaultdict(dict)
        for side, member in self.sample_type.parts.items():
            for ref, file in zip(samples.audio(member), samples[f"file{side}"], strict=True):
                worth = _LOSSY_DISCOUNT if PurePosixPath(file).suffix.lower() in _LOSSY else 1
                by_file[file][ref] = worth * prints[ref]["sound_s"]
        # File by file, or two copies of a long recording, cut differently, would each keep some clips.
        files = (by_file[file] for file in sorted(by_file, key=lambda f: (-sum(by_file[f].values()), f)))
        parts = [*dict.fromkeys(ref for held in files for ref in sorted(held, key=held.__getitem__)[::-1])]
        return parts, [prints[ref]["marks"] for ref in parts]

    def _copies(self, samples: Samples, engine: Engine) -> dict[int, tuple[str, copies.Copy]]:
        """For each copy's position, its side that repeats, and the position of the sample that is kept."""
        parts, prints = self._parts(samples, engine)
        index, numbers = copies.Index(prints, engine.store.get_array), {ref: n for n, ref in enumerate(parts)}
        held = [tuple(numbers[ref] for ref in refs) for refs in samples.refs()]
        files = samples[f"file{next(iter(self.sample_type.parts))}"]
        owners: dict[int, int] = {}  # a kept part -> the first sample that holds it
        whole: dict[tuple[int, ...], int] = {}
        found = {}
        first = precedence(samples.unrestricted())
        for place in sorted(range(len(held)), key=lambda at: (first[at], max(held[at]), files[at])):
            if held[place] in whole:
                found[place] = ("", copies.Copy(whole[held[place]], 1.0))
                continue
            for side, part in zip(self.sample_type.parts, held[place], strict=True):
                # The very same part may serve in many pairs.
                if part not in owners and (copy := index.copy(part, owners, self.settings.min_overlap)):
                    found[place] = (side, copies.Copy(owners[copy.of], copy.overlap))
                    break
            else:
                whole[held[place]] = place
                owners |= {part: owners.get(part, place) for part in held[place]}
        return found
