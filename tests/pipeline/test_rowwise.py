import pytest

import seamline
from seamline.pipeline import rowwise
from support import write_recipe, write_recordings


@pytest.mark.parametrize("workers", [1, 2])
def test_rows_that_are_shared_out_in_blocks_give_the_same_release(tmp_path, monkeypatch, workers):
    write_recordings(tmp_path / "audio", speakers=2, takes=5, seconds=0.5)
    recipe = write_recipe(tmp_path, builder="clips", source={"kind": "recordings", "path": "audio"})
    whole = seamline.build(recipe, output=tmp_path / "whole", workers=1)
    monkeypatch.setattr(rowwise, "BLOCK_ROWS", 3)
    assert seamline.build(recipe, output=tmp_path / "blocks", workers=workers)["digest"] == whole["digest"]
