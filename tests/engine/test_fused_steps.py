import numpy as np
import pytest

import seamline
from seamline.audio.pcm import resample
from seamline.builders.recipe import load_recipe
from seamline.engine import fused_steps
from seamline.engine.runner import Engine
from seamline.pipeline.samples import FINGERPRINT
from seamline.sources import fingerprints
from seamline.sources.ingest import Ingest
from seamline.stages.measure.prosody import MeasureProsody
from support import RATE, speech, write_audio, write_csv, write_recipe

CLIPS = {"builder": "clips", "source": {"kind": "recordings", "path": "audio"}}


def ingested(recipe, engine):
    return load_recipe(recipe).start().run(engine, through=Ingest)


def test_a_recording_is_fingerprinted_alike_as_it_is_cut_and_on_its_own(tmp_path, monkeypatch):
    wave = np.tile(speech(1.1), 9)  # several of the decoder's blocks
    write_audio(tmp_path / "audio/a.flac", wave)
    write_audio(tmp_path / "audio/b.wav", resample(wave[::-1].copy(), RATE, 44_100), 44_100)
    recipe = write_recipe(tmp_path, **CLIPS, split={"by": "task", "test": 0.5})
    with monkeypatch.context() as patch:
        patch.setattr(fingerprints, "source_blocks", lambda *_: pytest.fail("decoded again"))
        fused = ingested(recipe, Engine(tmp_path / "fused", 1))[FINGERPRINT]
    monkeypatch.setattr(fused_steps, "_MOST_HELD", 1)
    assert all(fused) and ingested(recipe, Engine(tmp_path / "apart", 1))[FINGERPRINT] == fused


def test_the_clips_of_one_recording_are_left_for_all_workers_to_measure(tmp_path):
    write_audio(tmp_path / "audio/long.wav", speech(3))
    rows = [{"file_name": "long.wav", "start_s": at / 2, "end_s": at / 2 + 0.5} for at in range(6)]
    write_csv(tmp_path / "audio/metadata.csv", rows)
    recipe, digests = write_recipe(tmp_path, **CLIPS), set()
    for workers in (1, 2):
        with Engine(cache := tmp_path / f"cache{workers}", workers) as engine:
            measured = engine.recalled(MeasureProsody(), ingested(recipe, engine).audio("audio"))
        assert [bool(result) for result in measured] == [workers == 1] * 6
        digests.add(
            seamline.build(recipe, output=tmp_path / f"out{workers}", cache=cache, workers=1)["digest"]
        )
    assert len(digests) == 1
