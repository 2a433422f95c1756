"""The room on the disk that a build takes, and the refusal to go on with what cannot fit.

The estimate of a release only warns. A refusal counts the least audio to be written, and nothing else.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import ServiceError
from seamline.io.markup import size
from seamline.io.progress import log
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import staging
from seamline.release.settings import release_settings

# What a sample takes beside its audio, for each of its audio files: measured on model-free builds.
_IN_TAR, _IN_TABLES = 1_450, 450


def _copies(context: Context) -> int:
    return 2 if release_settings(context).audio == "both" else 1


def audio_bytes(samples: Samples, members: Iterable[str]) -> int:
    return sum(int(samples.detail(member, "size").to_numpy().sum()) for member in members)


def estimated_release(context: Context, samples: int, sample_bytes: float) -> float:
    """`sample_bytes` is the size of a sample's parts, which a join holds once more."""
    sample_type = context.sample_type
    beside: int = len(sample_type.members) * (
        _IN_TABLES + _IN_TAR * (release_settings(context).audio != "parquet")
    )
    return samples * (sample_bytes * (2 if len(sample_type.parts) > 1 else 1) * _copies(context) + beside)


def ways_to_shrink(context: Context) -> list[str]:
    halve = ["`release: {audio: parquet}` stores the audio once, which halves the release"]
    return [
        *(halve if _copies(context) == 2 else []),
        "`select: {count: N}` keeps fewer samples",
        "`audio: {sample_rate: 16000}` shrinks audio of a higher rate, in the cache too",
        "`--cache DIR` and `-o DIR` can name other disks, and `seamline cache --prune` empties the cache",
    ]


def _free(path: Path) -> float:
    usage = shutil.disk_usage(path)
    if not usage.total:  # some network file systems report no size at all
        return float("inf")
    # Root may also fill the blocks that are reserved.
    return usage.total - usage.used if os.name == "posix" and os.geteuid() == 0 else usage.free


@dataclass(frozen=True)
class DiskSpace:
    """The disks of a build's cache and output, which may be one."""

    store: Store
    context: Context

    def shortfalls(self, cache: float, release: float) -> list[str]:
        """A sentence for each disk that lacks the room for so many more bytes."""
        disks: dict[int, list[tuple[str, Path, float]]] = defaultdict(list)
        for what, path, need in (
            ("cache", self.store.root, cache),
            ("release", self.context.output, release),
        ):
            if need > 0:
                there = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
                disks[there.stat().st_dev].append((f"{size(need)} for the {what} in {path}", there, need))
        return [
            f"{' and '.join(said for said, _, _ in needs)}, on a disk with {size(free)} free"
            for needs in disks.values()
            if (free := _free(needs[0][1])) < sum(need for _, _, need in needs)
        ]

    def shards(self, samples: Samples) -> int:
        """The least that the shards of these samples take: their audio, which is stored as it is."""
        return audio_bytes(samples, self.context.sample_type.members) * _copies(self.context)

    def minus_existing(self, release: float) -> float:
        """What lies in the output folder, or was left by a stopped build, may serve again or be removed."""
        for folder in (self.context.output, self.store.shards, *staging.leftovers(self.context.output)):
            for path in folder.rglob("*"):
                with suppress(OSError):  # another build has moved it
                    release -= path.lstat().st_size
        return release

    def warning_for(self, cache: float, release: float) -> str | None:
        """A warning, where the estimates do not fit."""
        lacking = self.shortfalls(cache, release) and self.shortfalls(cache, self.minus_existing(release))
        return f"The build may not fit. It can take about {'; '.join(lacking)}." if lacking else None

    def require(self, cache: float, release: float) -> None:
        if lacking := self.shortfalls(cache, release):
            raise ServiceError(
                f"There is not enough room for this build. It needs at least {'; '.join(lacking)}. "
                "Free some space and run it again to resume, or make it smaller:",
                ways_to_shrink(self.context),
            )


class EstimateDiskSpace(Stage[None]):
    """Warns, before any model runs, if the release may not fit. Later stages may shrink it."""

    verified = ()

    def run(self, samples: Samples, engine: Engine) -> Output:
        context = self.context
        sample_bytes = audio_bytes(samples, self.sample_type.parts.values()) / len(samples)
        count = min(len(samples), context.max_samples or len(samples))
        estimate = estimated_release(context, count, sample_bytes)
        if said := DiskSpace(engine.store, context).warning_for(0, estimate):
            log.warning("%s", "\n  ".join([said, *ways_to_shrink(context)]))
        return self.output()


class CheckDiskSpace(Stage[None]):
    """Refuses a release that cannot fit, before the embeddings and the judge are paid for."""

    on, verified = "selected", ()

    def run(self, samples: Samples, engine: Engine) -> Output:
        disk_space = DiskSpace(engine.store, self.context)
        if disk_space.shortfalls(0, release := disk_space.shards(samples)):
            disk_space.require(0, disk_space.minus_existing(release))
        return self.output()
