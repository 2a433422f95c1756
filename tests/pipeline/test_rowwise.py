import numpy as np
import pytest

import seamline
from seamline.engine import hashes, results
from seamline.pipeline import rowwise
from support import speech, write_audio, write_pairs, write_recipe, write_recordings


def clips(folder):
    """With a file that cannot be read, a silent one and one with an offset."""
    write_recordings(folder / "audio", speakers=2, takes=5, seconds=0.5)
    (folder / "audio/metadata.csv").unlink()
    speaker = min(path for path in (folder / "audio").iterdir() if path.is_dir())
    (speaker / "broken.wav").write_bytes(b"no audio")
    write_audio(speaker / "silent.wav", np.zeros(8_000))
    write_audio(speaker / "skewed.wav", speech(0.5, seed=77) + 0.3)
    return write_recipe(folder, builder="clips", source={"kind": "recordings", "path": "audio"})


def pairs(folder):
    write_pairs(folder, 7, seconds=0.5)
    return write_recipe(folder)


def in_small_blocks(monkeypatch):
    monkeypatch.setattr(rowwise, "BLOCK_ROWS", 3)
    monkeypatch.setattr(hashes, "_BLOCK", 4)
    monkeypatch.setattr(results, "_READ_AT_ONCE", 1_000)


@pytest.mark.parametrize(("source", "workers"), [(clips, 2), (pairs, 1)])
def test_rows_that_are_shared_out_in_blocks_give_the_same_release(tmp_path, monkeypatch, source, workers):
    def built(name, workers):
        options = {"output": tmp_path / name, "cache": tmp_path / f"{name}-cache", "workers": workers}
        return seamline.build(recipe, skip_bad=True, **options) | {"output": None}

    recipe = source(tmp_path)
    whole = built("whole", 1)
    in_small_blocks(monkeypatch)
    assert built("blocks", workers) == whole
    if source is clips:
        assert len(whole["skipped"]) == 2 and any("skewed.wav (+0.3" in note for note in whole["notes"])


def test_a_damaged_result_in_a_block_is_made_again(tmp_path, monkeypatch):
    recipe, options = pairs(tmp_path), {"cache": tmp_path / "cache", "workers": 1}
    digest = seamline.build(recipe, output=tmp_path / "first", **options)["digest"]
    (log,) = (tmp_path / "cache/steps/sensors").glob("*.log")
    log.write_bytes(log.read_bytes().replace(b"level", b"bevel", 1))
    in_small_blocks(monkeypatch)
    again = seamline.build(recipe, output=tmp_path / "second", **options)
    assert again["digest"] == digest and again["steps"]["sensors"]["computed"] == 1
