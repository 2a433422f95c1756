import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import seamline
from support import write_recipe

SOURCE = """
import numpy as np
from seamline.audio.pcm import encode_flac, to_int16
from seamline.engine.store import ref_sha256
from seamline.sources.source import SOURCES, Source
from seamline.sources.specs import SampleSpec, SourceFile, Span

@SOURCES.register("tones")
class Tones(Source):
    kind: str

    def read(self, out, engine):
        def tone(level):
            ref = engine.store.put(encode_flac(to_int16(level * np.sin(np.arange(8000) / 3)), 16000))
            return Span(SourceFile(f"{level}.flac", str(engine.store.path(ref)), ref_sha256(ref)))

        out.provenance.recipe["source"] = self.model_dump()
        out.provenance.sources.append({"name": "tones", "kind": "tones", "license": self.license})
        return out.finish([SampleSpec((tone(0.4), tone(0.3)), {"uid": "only"})])
"""
SENSOR = """
import numpy as np
from seamline.engine.audio import load_audio
from seamline.stages.measure.speakers import SPEAKERS, SpeakerSensor

@SPEAKERS.register("peaks")
class Peaks(SpeakerSensor):
    meaning = "Cosine of (peak, 0.3)."

    def vectors(self, samples, engine, context):
        for refs in samples.refs():
            yield [np.array([load_audio(engine.store, ref)[0].max(), 0.3]) for ref in refs]
"""
ENCODER = """
import numpy as np
from seamline.models.encoders import ENCODERS, Front, Network
from seamline.models.location import locate

@ENCODERS.register("moments")
class Moments(Network):
    title, column, default, alternatives = "Moments", "moment_vectors", ("none", None), ""
    extra, libraries = None, ()

    @classmethod
    def front(cls, located):
        return Front(16000, 16000)

    def __init__(self, encoder, device):
        pass

    @classmethod
    def locate(cls, model, revision):
        return locate(model, revision, ["config.json"])

    def encode(self, clips):
        return np.array([[clip.max(), 0.3] for clip in clips])
"""


def test_a_source_a_sensor_and_an_encoder_take_one_new_file_each(tmp_path):
    package = shutil.copytree(Path(seamline.__file__).parent, tmp_path / "src/seamline")
    (package / "sources/tones.py").write_text(SOURCE)
    (package / "stages/measure/speakers/named_otherwise.py").write_text(SENSOR)
    (package / "models/encoders/moments.py").write_text(ENCODER)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text('{"model_type": "moments"}')
    recipe = write_recipe(tmp_path, speaker={"kind": "Peaks"}, embed={"kind": "moments", "model": "./model"})
    recipe.write_text(recipe.read_text().replace("kind: pairs\n  path: pairs.csv", "kind: tones"))
    command = [sys.executable, "-m", "seamline", "build", recipe, "-o", tmp_path / "out", "--workers", "1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    (row,) = seamline.open_release(tmp_path / "out")
    assert row["spk_sim"] == pytest.approx((0.8 + 0.6) / 2**0.5, abs=1e-3)
    assert np.load(tmp_path / "out/moment_vectors.npz")["only"][6] == pytest.approx([0.8, 0.6], abs=1e-3)
    assert seamline.verify(tmp_path / "out", deep=True).samples == 1
