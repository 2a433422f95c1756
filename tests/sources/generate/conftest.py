import json
from types import SimpleNamespace

import pytest

from fakes import tiny_moss
from seamline.engine.runner import Engine
from seamline.pipeline.context import Context
from seamline.sample_types import TRANSITIONS
from seamline.settings import validated
from seamline.sources.generate import Generate
from seamline.sources.specs import ListingBuilder


@pytest.fixture
def source(tmp_path):
    """The recipe's section for these plans: a list, or the name of a file in the test's folder."""

    def make(plans, **section):
        if not isinstance(plans, str):
            (tmp_path / "plans.yaml").write_text(json.dumps(plans))
            plans = "plans.yaml"
        return validated(Generate, {"path": plans, "license": "cc0-1.0"} | section, tmp_path / "recipe.yaml")

    return make


@pytest.fixture
def speak(tmp_path, source):
    """Run the source. Its samples come back in the order of their plans, each with its parts' PCM."""
    import soundfile

    def run(plans, *, sample_type=TRANSITIONS, seed=0, cache="cache", **section):
        out = ListingBuilder(Context(sample_type, seed))
        with Engine(tmp_path / cache, workers=1) as engine:
            listing = source(plans, **section).read(out, engine)
        specs = list(listing.specs())
        audio = [[soundfile.read(s.file.path, dtype="int16")[0] for s in spec.spans] for spec in specs]
        rows = [spec.row for spec in specs]
        return SimpleNamespace(rows=rows, audio=audio, specs=specs, listing=listing, out=out, engine=engine)

    return run


@pytest.fixture(scope="session")
def moss_files(tmp_path_factory):
    return tiny_moss.build(tmp_path_factory.mktemp("moss"), ["Anger", "Fear", "Relief", "bursts/sigh"])


@pytest.fixture
def moss(moss_files, tmp_path, monkeypatch):
    """`.tts` is the recipe's section, and `.calls()` is what has reached the model."""
    monkeypatch.setenv("TINY_MOSS_LOG", str(tmp_path / "calls.jsonl"))
    sets = moss_files["adapters"] | {"burst": moss_files["adapters"]["emotion"] | {"folder": "bursts"}}
    tts = moss_files | {"kind": "moss", "trust_remote_code": True, "device": "cpu", "adapters": sets}
    return SimpleNamespace(tts=tts, calls=lambda: tiny_moss.calls(tmp_path / "calls.jsonl"))


@pytest.fixture
def piper():
    voices = ["en_US-john-medium", "en_US-kristin-medium"]
    return {"revision": "787e2bde51f316fdd6727dbe37b765f37c766413", "voices": voices}
