"""Releases that every later version must open and verify. Never make them again so that a test passes."""

import json
from pathlib import Path

import numpy as np
import pytest

import seamline
from seamline.release.names import FORMAT_VERSION
from tampering import sha256

KEPT = Path(__file__).parent / "kept"
RELEASES = [
    pytest.param(digests.parent / name, digest, id=f"{digests.parent.name}-{name}")
    for digests in sorted(KEPT.glob("*/digests.json"))
    for name, digest in json.loads(digests.read_text()).items()
]


def test_every_format_version_is_kept():
    versions = {seamline.open_release(case.values[0]).provenance["format_version"] for case in RELEASES}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize(("release", "digest"), RELEASES)
def test_it_verifies(release, digest):
    report = seamline.verify(release, deep=True, digest=digest, signers=release.parent / "allowed_signers")
    assert (report.signer, report.self_consistent_only) == ("fixture", False)


@pytest.mark.parametrize(("release", "digest"), RELEASES)
def test_it_opens(release, digest):
    opened = seamline.open_release(release)
    assert (opened.digest, len(opened)) == (digest, {"transitions": 5, "clips": 3}[release.name])
    column = "concat" if release.name == "transitions" else "audio"
    with np.load(release / "whisper_embeddings.npz") as vectors:
        for row in opened:
            samples, rate = opened.audio(row["uid"])
            assert rate == 8000
            assert sha256((samples * 32768).astype("<i2").tobytes()) == row[f"{column}_pcm_sha256"]
            assert np.array_equal(opened.embeddings(row["uid"]), vectors[row["uid"]])
            assert row["score"] == (2.5 if release.name == "transitions" else None)
