"""Each shard's three files against the manifest, sample by sample."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from seamline.fields import Field, Row
from seamline.io.canonical import sha256
from seamline.pipeline.findings import disagreements, listing, show
from seamline.release.format import MAX_TEXT_BYTES, Provenance, Shard
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import json_object
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import as_rows
from seamline.release.verify.embeddings import Hashes
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import IN_MANIFEST, Manifest, Report
from seamline.release.verify.schema import column_problems, conformed
from seamline.release.verify.tars import Member, tar_samples

# From a sample's row and its FLAC files, by column, to what is wrong with them.
Listener = Callable[[Row, dict[str, bytes]], Iterator[str]]

_AUDIO = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


@dataclass(frozen=True)
class Shards:
    """`vectors` is the hash of each sample's embeddings in the .npz. `listen` is given for `--deep`."""

    inventory: Inventory
    provenance: Provenance
    manifest: Manifest
    vectors: Hashes | None
    listen: Listener | None

    def check(self, shard: Shard) -> None:
        expected = self.manifest.in_shard(shard.home)
        for name, check in (
            (shard.tar, self._tar),
            (shard.parquet, self._default),
            (shard.scalars, self._scalars),
        ):
            if name:
                report = partial(self.inventory.report, name)
                self.inventory.read(name, partial(check, expected=expected, report=report))

    def _tar(self, path: Path, expected: list[str], report: Report) -> None:
        columns = {suffix: column for column, suffix in self.provenance.sample_type.members.items()} | {
            "json": "json"
        }
        seen: dict[str, set[str]] = defaultdict(set)
        before, moved = len(self.inventory.problems), []
        for uid, members in tar_samples(path, report):
            suffixes = [member.suffix for member in members]
            if repeated := sorted(
                {suffix for suffix in suffixes if suffix in seen[uid] or suffixes.count(suffix) > 1}
            ):
                report(f"{uid}: is a duplicate key: the tar holds its {listing(repeated)} more than once")
            elif seen[uid]:
                report(
                    f"{uid}: its members are interleaved with another sample's, so readers get it in pieces"
                )
            seen[uid].update(suffixes)
            if uid in self.manifest.index:
                row = self.manifest.row(uid)
                moved += [uid] if row["offset"] != members[0].offset else []
                for problem in self._members(row, members, columns):
                    report(f"{uid}: {problem}")
        for problem in self.manifest.uid_differences(list(seen), expected):
            report(problem)
        for uid in expected:
            if uid in seen and (
                absent := [f"{uid}.{suffix}" for suffix in columns if suffix not in seen[uid]]
            ):
                report(f"{uid}: the member {listing(absent)} is missing")
        # Any other damage moves all that follows it, which is not worth a line.
        if len(self.inventory.problems) == before and (moved or list(seen) != expected):
            report(
                f"holds samples at another offset or in another order than {IN_MANIFEST}: {listing(moved)}"
            )

    def _members(self, row: Row, members: list[Member], columns: dict[str, str]) -> Iterator[str]:
        audio = {}
        for member in members:
            name = f"{member.key}.{member.suffix}"
            if not (column := columns.get(member.suffix)):
                yield f"the member {show(name)} does not belong in a sample"
                continue
            if member.sha256() != row[f"{column}_sha256"]:
                yield f"the member {name} has changed: its SHA-256 is not the {column}_sha256 {IN_MANIFEST}"
            if column == "json":
                yield from self._json(row, member)
            elif self.listen:
                audio[column] = member.read()
        if self.listen:
            yield from self.listen(row, audio)

    def _json(self, row: Row, member: Member) -> Iterator[str]:
        """The manifest has been held to the schema, so a member that equals its row obeys it too."""
        try:
            if member.size > MAX_TEXT_BYTES:
                raise Damage(f"has an absurd size ({member.size:,} bytes)")
            found = json_object(member.read())
        except Damage as damage:
            yield f"its JSON member {damage}"
            return
        expected = {field.name: row[field.name] for field in self.manifest.fields}
        if found == expected and [type(found[name]) for name in expected] == [*map(type, expected.values())]:
            return
        if missing := sorted(expected.keys() - found.keys()):
            yield f"its JSON member lacks {listing(missing)}, which the schema requires"
        if extra := sorted(found.keys() - expected.keys()):
            yield f"its JSON member has {listing(extra)}, which the schema does not allow"
        if phrases := disagreements(found, expected, IN_MANIFEST):
            yield f"in its JSON member, {'; '.join(phrases)}"

    def _scalars(self, path: Path, expected: list[str], report: Report) -> None:
        for _ in self._rows(Parquet(path), self.manifest.all_fields, [], expected, report):
            pass

    def _default(self, path: Path, expected: list[str], report: Report) -> None:
        """Each value has a copy or a hash elsewhere, which names the sample, unlike a page checksum."""
        file, embedding = Parquet(path, checksums=False), self.provenance.embedding
        types = (
            {}
            if self.provenance.audio == "tar"
            else dict.fromkeys(self.provenance.sample_type.members, _AUDIO)
        )
        if embedding:
            types[embedding.name] = pa.list_(pa.list_(pa.float32(), embedding.shape[1]), embedding.shape[0])
        sound = [name for name in types if name in file.names and file.schema.field(name).type == types[name]]
        for name in types:
            if name in file.names and name not in sound:
                report(f"the column {name} holds {file.schema.field(name).type}, where {types[name]} belongs")
        audio = [name for name in sound if types[name] == _AUDIO]
        # With tars, the same bytes have been heard already.
        listen = self.listen if self.provenance.audio == "parquet" else None
        read, index = None if listen else ["uid", *(f"{name}_sha256" for name in audio)], self.manifest.index
        for uids, group in self._rows(file, self.manifest.fields, list(types), expected, report):
            known = [at for at, uid in enumerate(uids) if uid in index]
            rows = as_rows(self.manifest.table.take([index[uids[at]] for at in known], read))
            cells = {name: group[name].to_pylist() for name in audio}
            for at, row in zip(known, rows, strict=True):
                uid = row["uid"]
                for problem in self._audio(row, {name: cells[name][at] for name in audio}, listen):
                    report(f"{uid}: {problem}")
                if (
                    embedding
                    and embedding.name in sound
                    and self.vectors
                    and (due := self.vectors[index[uid]])
                ):
                    cell = group[embedding.name][at]
                    values = cell.values.flatten().to_numpy(zero_copy_only=False) if cell.is_valid else []
                    if sha256(np.asarray(values, "<f4").tobytes()) != due:
                        report(f"{uid}: its {embedding.name} differ from those in {embedding.file}")

    def _audio(self, row: Row, cells: dict[str, Row | None], listen: Listener | None) -> Iterator[str]:
        audio = {}
        for column, cell in cells.items():
            value = cell or {}
            audio[column] = value.get("bytes") or b""
            if sha256(audio[column]) != row[f"{column}_sha256"]:
                yield f"its {column} audio has changed: its SHA-256 is not the {column}_sha256 {IN_MANIFEST}"
            if value and value["path"] != f"{row['uid']}.{self.provenance.sample_type.members[column]}":
                yield f"its {column} audio has the wrong path, {show(value['path'])}"
        if listen:
            yield from listen(row, audio)

    def _rows(
        self, file: Parquet, fields: Sequence[Field], further: list[str], expected: list[str], report: Report
    ) -> Iterator[tuple[list[str], pa.Table]]:
        """Compare the scalars, and hand each row group on with its uids."""
        for problem in column_problems(file.schema, fields, further):
            report(problem)
        found: list[str] = []
        for group in file.groups([*(field.name for field in fields), *further]):
            scalars = conformed(group, fields)
            if "uid" not in scalars.column_names:
                raise Damage("was not compared with the manifest, for want of its uids")
            for problem in self.manifest.differences(scalars):
                report(problem)
            found += (uids := scalars["uid"].to_pylist())
            yield uids, group
        problems = list(self.manifest.uid_differences(found, expected))
        if not problems and found != expected:
            problems = [f"holds its samples in another order than {IN_MANIFEST}"]
        for problem in problems:
            report(problem)
