"""Damage a copy of a release with ordinary tools, and with none of Seamline's own code."""

import hashlib
import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import seamline

KEPT = Path(__file__).parent / "release" / "kept" / "format-1"
TAR = "data/transitions-0000.tar"
PARQUET = "parquet/train-0000.parquet"
SCALARS = "data/transitions-0000.parquet"
NPZ = "whisper_embeddings.npz"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def kept_copy(folder, name="transitions"):
    """A signed release with labels, embeddings, two splits and a real selection."""
    return Path(shutil.copytree(KEPT / name, folder / name))


def problems(release, **options):
    with pytest.raises(seamline.CheckFailed) as failure:
        seamline.verify(release, **options)
    return failure.value.problems


def assert_named(found, *words):
    assert any(all(word in problem for word in words) for problem in found), (words, found)


def uids(release, name="manifest.parquet"):
    return pq.read_table(release / name)["uid"].to_pylist()


def rehash(release):
    files = sorted(path for path in release.rglob("*") if path.is_file() and "SHA256SUMS" not in path.name)
    lines = [f"{sha256(path.read_bytes())}  {path.relative_to(release).as_posix()}\n" for path in files]
    (release / "SHA256SUMS").write_text("".join(lines))


def flip(path, position, bit=0):
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << bit
    path.write_bytes(data)


def replace_text(path, old, new, count=1):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, count), "utf-8")


def edit_json(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    path.write_text(json.dumps(value))


def tar_headers(path):
    with tarfile.open(path) as tar:
        return tar.getmembers()


def read_tar(path):
    with tarfile.open(path) as tar:
        return [(member.name, tar.extractfile(member).read()) for member in tar]


def write_tar(path, members):
    with tarfile.open(path, "w") as tar:
        for name, data in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))


def edit_rows(path, change):
    """`change` takes the list of rows, and alters it."""
    table = pq.read_table(path)
    rows = table.to_pylist()
    change(rows)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path)


def set_values(path, uid, values):
    def change(rows):
        for row in rows:
            if row["uid"] == uid:
                row.update({name: value for name, value in values.items() if name in row})

    edit_rows(path, change)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def set_entry(path, name, data):
    """Add or replace an entry of a zip archive, or with None remove it."""
    with zipfile.ZipFile(path) as archive:
        entries = {member: archive.read(member) for member in archive.namelist()} | {name: data}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in entries.items():
            if content is not None:
                archive.writestr(member, content)


def flac(pcm, rate):
    buffer = io.BytesIO()
    soundfile.write(buffer, pcm, rate, format="FLAC", subtype="PCM_16")
    return buffer.getvalue()


def forge(release, uid, values=(), *, audio=(), flacs=(), vectors=None):
    """Change a sample in every copy, and rewrite every hash and offset to match.

    `audio` maps a column to 16-bit samples. `flacs` maps one to a file, and leaves its PCM hash alone.
    """
    row = next(row for row in pq.read_table(release / "manifest.parquet").to_pylist() if row["uid"] == uid)
    values, flacs = dict(values), dict(flacs)
    for column, pcm in dict(audio).items():
        flacs[column] = flac(pcm, row["sample_rate"])
        values[f"{column}_pcm_sha256"] = sha256(pcm.astype("<i2").tobytes())
    files = {column: f"{uid}.flac" if column == "audio" else f"{uid}.{column}.flac" for column in flacs}
    cells = values | {f"{column}_sha256": sha256(data) for column, data in flacs.items()}
    cells |= {column: {"bytes": data, "path": files[column]} for column, data in flacs.items()}
    if vectors is not None:
        cells["whisper_embeddings"] = vectors.tolist()
        set_entry(release / NPZ, f"{uid}.npy", npy(vectors))
    offsets = {}
    if row["offset"] is not None:
        members = dict(read_tar(release / row["shard"]))
        members[f"{uid}.json"] = json.dumps(json.loads(members[f"{uid}.json"]) | values).encode()
        cells["json_sha256"] = sha256(members[f"{uid}.json"])
        write_tar(release / row["shard"], (members | {files[c]: data for c, data in flacs.items()}).items())
        offsets = {
            header.name.split(".")[0]: header.offset for header in tar_headers(release / row["shard"])[::-1]
        }

    def change(rows):
        for row in rows:
            new = (cells if row["uid"] == uid else {}) | {
                "offset": offsets.get(row["uid"], row.get("offset"))
            }
            row.update({name: value for name, value in new.items() if name in row})

    for path in release.rglob("*.parquet"):
        if path.name != "labels.parquet" and path.parent.name != "inputs":
            edit_rows(path, change)
    rehash(release)


def pcm_of(release, uid, column):
    return soundfile.read(io.BytesIO(seamline.open_release(release).flac(uid, column)), dtype="int16")[0]
