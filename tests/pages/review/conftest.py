import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pytest

from seamline.builders.review import review_server
from support import RATE, speech, write_audio, write_csv, write_recordings

CLIPS = """\
# My own notes.
name: small
builder: clips
license: cc0-1.0
source: {kind: recordings, path: raw, license: cc0-1.0}  # and these
"""
CLEANING = """\
segment: {min_s: 2, max_s: 20}
quality: {}
dedupe: {}
normalize: {}
exclude: gone.csv
filter:
  snr_db: {min: 15}
  lufs: {min: -45}
  consent: {in: [given]}
"""


@pytest.fixture(scope="session")
def _plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    rows = write_recordings(folder / "raw", speakers=4, takes=4, seconds=0.5)
    write_csv(folder / "raw/metadata.csv", [row | {"uid": f"c{n:02d}"} for n, row in enumerate(rows)])
    (folder / "recipe.yaml").write_text(CLIPS)
    return folder


@pytest.fixture
def plain(_plain, tmp_path):
    """The recipe of 16 clips, c00 to c15, four by each of the speakers s0 to s3."""
    return shutil.copytree(_plain, tmp_path / "plain") / "recipe.yaml"


@pytest.fixture(scope="session")
def _curated(tmp_path_factory, data):
    import soundfile

    folder, noise = tmp_path_factory.mktemp("curated"), np.random.default_rng(0).standard_normal(45 * RATE)
    takes = [0.5 * soundfile.read(path)[0] for path in sorted((data / "speech/emodb/03").glob("03*N*.flac"))]
    long = np.resize(np.concatenate(takes[6:9]), 25 * RATE)
    original = np.concatenate(takes[:3])
    clips = {
        "clean": takes[3],
        "original": original,
        "excerpt": original[int(1.5 * RATE) : 4 * RATE] / 2,
        "hissing": takes[4] + noise[: len(takes[4])] * takes[4].std() / 3,
        "long-noisy": long + noise[: len(long)] * long.std() / 1.5,
        "faint": takes[5] / 1500,  # too faint to have a loudness
        "private": speech(2, 1),
        "withdrawn": speech(2, 2),
        "untold-hum": 0.02 * noise,
        "untold-word": np.pad(takes[9][: int(0.6 * RATE)], RATE),
    }
    rows = []
    for uid, samples in clips.items():
        write_audio(folder / f"raw/{uid}.wav", samples)
        text, consent = (
            "" if "untold" in uid else f"<b>{uid}</b> said",
            "refused" if uid == "private" else "given",
        )
        rows.append(
            {"file_name": f"{uid}.wav", "uid": uid, "text": text, "speaker": "Ann", "consent": consent}
        )
    write_csv(folder / "raw/metadata.csv", rows)
    write_csv(folder / "gone.csv", [{"uid": "withdrawn"}])
    (folder / "recipe.yaml").write_text(CLIPS + CLEANING)
    return folder


@pytest.fixture
def curated(_curated, tmp_path):
    """The recipe of clips whose uids say what becomes of them."""
    return shutil.copytree(_curated, tmp_path / "curated") / "recipe.yaml"


@pytest.fixture(scope="module")
def _window(browser):
    """Small, and with no animation frames, since drawing is most of what these tests cost."""
    with browser.new_context(viewport={"width": 880, "height": 120}) as made:
        made.set_default_timeout(60_000)
        made.add_init_script("requestAnimationFrame = () => 0")
        made.new_page()  # which keeps it open
        yield made


@pytest.fixture
def context(_window):
    errors = []
    _window.on("weberror", lambda error: errors.append(error.error))
    yield _window
    for page in _window.pages[1:]:
        page.close()
    assert not errors


@pytest.fixture
def serve():
    """Start a review of a recipe. Its `stop` ends it early."""
    with ExitStack() as stack:

        def start(recipe, **options):
            server = review_server(recipe, workers=1, output=recipe.parent / "out", **options)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            server.stop = lambda: (server.shutdown(), server.server_close())
            stack.callback(server.stop)
            return server

        yield start
