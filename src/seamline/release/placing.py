"""Bring each shard's files into a release, and write only those that exist nowhere.

A shard is known by its key. The cache gives the hashes of the files that were written for that key, and any
intact files with those hashes serve: in the output folder, the previous version or a stopped build's work.

No two releases ever share a file's bytes on the disk. A file is linked only from the folder that the new
release replaces, and only if that is its one name. From anywhere else it is copied.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from seamline.engine.hashes import file_hashes
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.errors import InputError, ServiceError
from seamline.io.canonical import file_sha256, fingerprint
from seamline.pipeline.context import Context
from seamline.release import staging
from seamline.release.sharding import Shard
from seamline.release.shards import Contents, Format, WriteShard, rename_scalars
from seamline.release.space import DiskSpace


def _can_move_between(first: Path, second: Path) -> bool:
    """Whether a file that is made in one folder, and moved to the other, is as if it were made there."""

    def traits(folder: Path) -> object:
        state, lists = folder.stat(), []
        with suppress(AttributeError, OSError):  # no access lists on this system
            lists = [os.getxattr(folder, name) for name in sorted(os.listxattr(folder))]
        return state.st_gid, state.st_mode & 0o2000, lists

    (probe := first / "probe").touch()
    try:
        probe.rename(second / probe.name).unlink()
    except OSError:  # another file system, or another mount of this one
        probe.unlink()
        return False
    return traits(first) == traits(second)


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


class Placer:
    """Use it while the output is locked. `folder` is where the release is being put together."""

    def __init__(self, engine: Engine, form: Format, folder: Path, context: Context) -> None:
        self._disk_space, self._previous, output = (
            DiskSpace(engine.store, context),
            context.previous,
            context.output,
        )
        self.engine, self.form, self.folder, self.output = engine, form, folder, output
        # In the cache a cluster's workers can reach them, and they outlast a build that is stopped.
        self.work = engine.store.shards / fingerprint(os.fsencode(output).hex())
        self.work.mkdir(parents=True, exist_ok=True)
        self._movable = _can_move_between(self.work, folder)
        if not (self._movable or engine.on_cluster):
            shutil.rmtree(self.work)
            self.work, self._movable = folder / "unfinished", True
            self.work.mkdir()
        release = self._previous.release if self._previous else None
        homes = [home for home in (release.inventory.tree.root if release else None, output) if home]
        self._listed = {
            hashed: home / name for home in homes for name, hashed in staging.listed(home).items()
        }
        self._hashed_at: dict[Path, int | None] = {}  # the times that files had before they were hashed
        self._linked: dict[Path, Path] = {}
        self._changed: list[Path] = []

    def place(self, shards: Sequence[Shard], row_hashes: Sequence[str]) -> dict[str, str]:
        """Return the hashes of the files."""
        step, hashes = WriteShard(self.form, self.work), dict[str, str]()
        for name in ("data", "parquet"):
            (self.folder / name).mkdir()
        items = [Contents(shard.name, hashed, None) for shard, hashed in zip(shards, row_hashes, strict=True)]
        stems = [step.stem(item) for item in items]
        wanted = set(stems)
        for stale in (path for path in self.work.iterdir() if path.stem not in wanted):
            stale.unlink(missing_ok=True)
        known = self.engine.recalled(step, items)
        found = list(self._find(stems, known))
        lacking = [
            (shard, item) for shard, item, paths in zip(shards, items, found, strict=True) if not paths
        ]
        new = sum(self._disk_space.shards(shard.samples) for shard, _ in lacking)
        self._disk_space.require(0 if self._movable else new, new)
        self.engine.reused[step.name] += len(shards) - len(lacking)
        for shard, result, paths in zip(shards, known, found, strict=True):
            if result and paths:
                hashes |= self._take(shard, result, {k: v for k, v in paths.items() if v.parent != self.work})
        contents = Repeatable(lambda: (item._replace(rows=shard.rows()) for shard, item in lacking))
        written = iter(self.engine.map(step, contents, afresh=True))
        # Only now do files leave the cache, so that a build that is stopped sooner loses none.
        for shard, stem, result, paths in zip(shards, stems, known, found, strict=True):
            if not (result and paths):
                result = next(written)
                paths = {kind: self.work / f"{stem}.{kind}" for kind in result["hashes"]}
            hashes |= self._take(shard, result, {k: v for k, v in paths.items() if v.parent == self.work})
            hashes |= self._previous_bytes(shard, hashes)
        shutil.rmtree(self.work)
        return hashes

    def _find(self, stems: Sequence[str], known: Sequence[Result | None]) -> Iterator[dict[str, Path]]:
        """For each shard, an intact copy of every one of its files, or else nothing."""
        options = [
            {
                kind: left if (left := self.work / f"{stem}.{kind}").exists() else self._listed.get(hashed)
                for kind, hashed in (result["hashes"] if result else {}).items()
            }
            for stem, result in zip(stems, known, strict=True)
        ]
        paths = [path for option in options if all(option.values()) for path in option.values()]
        self._hashed_at = {path: _modified(path) for path in paths if path and path.parent != self.work}
        hashes = dict(zip(paths, file_hashes(self.engine.store, map(str, paths)), strict=True))
        for option, result in zip(options, known, strict=True):
            intact = result and {kind: hashes.get(path) for kind, path in option.items()} == result["hashes"]
            yield {kind: path for kind, path in option.items() if path and intact}

    def _take(self, shard: Shard, result: Result, paths: dict[str, Path]) -> dict[str, str]:
        hashes = {}
        for kind, source in paths.items():
            name = getattr(shard.name, kind)
            if kind == "scalars" and result["home"] != self.form.home(shard.name):
                rename_scalars(source, self.folder / name, self.form.home(shard.name))
                hashes[name] = file_sha256(self.folder / name)
            else:
                self._move_link_or_copy(source, self.folder / name)
                hashes[name] = result["hashes"][kind]
            if source in self._hashed_at and _modified(source) != self._hashed_at[source]:
                self._changed.append(source)
        return hashes

    def _move_link_or_copy(self, source: Path, target: Path) -> None:
        try:
            state = source.lstat()
        except FileNotFoundError:
            raise ServiceError(f"{source} was removed while the build ran. Run it again.") from None
        if source.parent == self.work and self._movable:
            source.rename(target)
            return
        if source.parent.parent == self.output and state.st_nlink == 1 and not source.is_symlink():
            with suppress(OSError):  # a file system without links
                target.hardlink_to(source)
                self._linked[target] = source
                return
        shutil.copyfile(source, target)

    def _previous_bytes(self, shard: Shard, hashes: Mapping[str, str]) -> dict[str, str]:
        """Put back the previous version's files where a newer library wrote the same shard as other bytes.

        They need no upload then. Return the hashes of the files that were replaced.
        """
        if not (self._previous and self._previous.release):
            return {}
        files, earlier = self._previous.release.inventory.tree, self._previous.shards.get(shard.key, {})
        differing = dict(earlier.items() - hashes.items())
        if not all(name in hashes and name in files for name in differing):
            return {}
        paths = {name: files.path(name) for name in differing}
        if any(file_sha256(paths[name]) != expected for name, expected in differing.items()):
            return {}
        # The key does not cover the vectors, and they must agree with the .npz.
        if self.form.embedding and (name := shard.name.parquet) in paths:
            columns = [self.form.embedding.name]
            old, new = (pq.read_table(path, columns=columns) for path in (paths[name], self.folder / name))
            if not old.equals(new):
                return {}
        for name, path in paths.items():
            (self.folder / name).unlink()  # it may be a link into the release that is being replaced
            shutil.copyfile(path, self.folder / name)
        return differing

    def check_untouched(self) -> None:
        """Until the swap, a write to the old release would reach the new one through a link."""
        self._changed += (
            source
            for target, source in self._linked.items()
            if target.stat().st_nlink > 1 and _modified(target) != self._hashed_at[source]
        )
        if self._changed:
            raise InputError(
                "These files changed during the build. Run it again:", map(str, dict.fromkeys(self._changed))
            )
