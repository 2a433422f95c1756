"""The .npz is packed by hand, so `zipfile` and numpy are the measure of it."""

import zipfile
from contextlib import closing

import numpy as np
import pytest

from seamline.release.parsing import Damage
from seamline.release.vectors import Vectors, write_vectors
from tampering import flip, npy

SHAPE = (2, 3)
ARRAYS = {uid: np.full(SHAPE, at, np.float32) for at, uid in enumerate(["file", "a-longer_uid", "7"])}


@pytest.fixture(params=[{}, {"ZIP64_LIMIT": 250}, {"ZIP_FILECOUNT_LIMIT": 2}], ids=["small", "long", "many"])
def written(request, tmp_path, monkeypatch):
    for name, limit in request.param.items():
        monkeypatch.setattr(zipfile, name, limit)
    write_vectors(tmp_path / "ours.npz", ((uid, npy(array)) for uid, array in ARRAYS.items()))
    return tmp_path / "ours.npz"


def test_the_bytes_are_those_that_zipfile_writes(written):
    with zipfile.ZipFile(theirs := written.with_name("theirs.npz"), "w") as archive:
        for uid, array in ARRAYS.items():
            member = zipfile.ZipInfo(f"{uid}.npy")
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, npy(array))
    assert written.read_bytes() == theirs.read_bytes()


def test_our_own_file_is_read_without_zipfile(written, monkeypatch):
    monkeypatch.delattr(zipfile, "ZipFile")
    vectors = Vectors(written, SHAPE, list(ARRAYS))
    assert vectors.names() is None
    for at, (uid, array) in enumerate(ARRAYS.items()):
        assert np.array_equal(vectors.read(uid, at), array)


def test_no_flipped_byte_gives_what_numpy_would_not(written):
    for position in range(written.stat().st_size):
        flip(written, position)
        with closing(Vectors(written, SHAPE, list(ARRAYS))) as vectors:
            try:
                found = {uid: vectors.read(uid, at) for at, uid in enumerate(ARRAYS)}
            except Damage:
                found = {}
        if found:
            with np.load(written) as theirs:
                assert all(np.array_equal(theirs[uid], array) for uid, array in found.items()), position
        flip(written, position)
