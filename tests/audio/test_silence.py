"""Files with no sound in them, a constant offset, and the choice of a channel: in whole builds."""

import numpy as np
import pytest

import seamline
from support import RATE, build, cli, speech, write_audio, write_csv, write_recipe, write_recordings

_DITHER = np.random.default_rng(0).integers(-1, 2, RATE)
# Name -> samples, rate and encoding. The rates that differ are resampled, which makes a constant ring.
SILENT = {
    "dc": (np.full(44_100, 0.25), 44_100, "PCM_16"),
    "dithered-dc": ((_DITHER + 900).astype(np.int16), RATE, "PCM_16"),
    "alaw": (np.zeros(8_000), 8_000, "ALAW"),
    "idle-alaw": (_DITHER / 32_768, 8_000, "ALAW"),
    "u8-127": (np.full(RATE, -1 / 128), RATE, "PCM_U8"),
    "u8-dithered": (_DITHER / 128, RATE, "PCM_U8"),
}
RECORDINGS = {"kind": "recordings", "path": "raw"}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The silent files, and quiet speech in the same encodings."""
    folder = tmp_path_factory.mktemp("silence")
    for name, (samples, rate, subtype) in SILENT.items():
        write_audio(folder / f"raw/{name}.wav", samples, rate, subtype)
    for seed, (subtype, level) in enumerate([("PCM_16", 0.002), ("ALAW", 0.004), ("PCM_U8", 0.05)]):
        write_audio(
            folder / f"raw/speech{seed}.wav", speech(1.5, seed, voice=seed, level=level), RATE, subtype
        )
    write_csv(folder / "raw/metadata.csv", [{"file_name": path.name} for path in folder.glob("raw/*.wav")])
    return folder


@pytest.mark.parametrize(
    "source", [RECORDINGS, {"kind": "pairs", "path": "raw/pairs.csv"}], ids=["cut", "whole"]
)
def test_a_build_refuses_them_as_silent(mixed, source, tmp_path):
    names = [*SILENT, "speech0", "speech1", "speech2"]
    write_csv(mixed / "raw/pairs.csv", [{"partA": "speech0.wav", "partB": f"{name}.wav"} for name in names])
    recipe = write_recipe(mixed, source=source, audio={"sample_rate": RATE})
    with pytest.raises(seamline.InputError) as caught:
        seamline.build(recipe, output=tmp_path / "out", workers=1)
    (mixed / "raw/pairs.csv").unlink()
    assert {problem.split(".wav")[0] for problem in caught.value.problems} == set(SILENT)
    assert all(": silent" in problem for problem in caught.value.problems)


def test_the_audit_names_them(mixed):
    findings = cli("audit", mixed / "raw", "--workers", 1, "--json").json["findings"]
    (audio,) = [finding for finding in findings if finding["check"] == "audio"]
    assert len(audio["evidence"]) == len(SILENT)
    assert all("silent" in line and "speech" not in line for line in audio["evidence"])


def test_a_silent_stretch_of_a_long_call_is_left_out_and_an_offset_is_noted(tmp_path):
    write_recordings(tmp_path / "raw", 2, 2)
    write_audio(
        tmp_path / "raw/s0/0.wav",
        np.concatenate([np.zeros(26 * 8_000), speech(26, rate=8_000)]),
        8_000,
        "ALAW",
    )
    write_audio(tmp_path / "raw/s1/0.wav", speech(1.6, 5, voice=1) + 0.3)
    write_audio(tmp_path / "raw/s1/1.wav", speech(1.6, 6, voice=1) + 0.002)
    notes = build(tmp_path, source=RECORDINGS)["notes"]
    assert any("silent stretches" in note for note in notes)
    (offset,) = [note for note in notes if "offset" in note]
    assert "s1/0.wav (+0.30" in offset and "s1/1.wav" not in offset


def test_a_recipe_picks_a_channel_where_they_cancel(tmp_path):
    left = {}
    for row in write_recordings(tmp_path / "raw", 2, 2):
        left[row["file_name"]] = samples = np.round(speech(1.5, len(left), voice=len(left) // 2) * 32_768)
        write_audio(
            tmp_path / "raw" / row["file_name"], np.stack([samples, -samples], axis=1).astype(np.int16)
        )
    with pytest.raises(seamline.InputError, match="channels cancel"):
        build(tmp_path, source=RECORDINGS)
    for channel, sign in ((0, 1), (1, -1)):
        build(tmp_path, source=RECORDINGS, audio={"channel": channel}, quality={})
        release = seamline.open_release(tmp_path / "out")
        assert release.recipe["audio"]["channel"] == channel
        for row in release:
            expected = sign * left[row["fileA"]][row["startA"] : row["endA"]]
            assert np.array_equal(release.audio(row["uid"], "partA")[0] * 32_768, expected)
    shown = seamline.verify(tmp_path / "out", sources=tmp_path / "raw").shown
    assert any("from the source files" in line for line in shown)
