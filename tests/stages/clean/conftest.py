from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from support import RATE, cli, write_audio, write_csv, write_recipe

CLEANING = {
    "builder": "clips",
    "source": {"kind": "recordings", "path": "raw"},
    "audio": {"sample_rate": RATE},
    "quality": None,
    "dedupe": {},
    "filter": {"snr_db": {"min": 15}, "clipped_share": {"max": 0.001}, "mood": {"not_in": ["<b>bored"]}},
    "normalize": {"lufs": -26, "trim": True},
}


@pytest.fixture(scope="session")
def takes(data):
    """Short real recordings, each of another sentence."""
    paths = sorted((data / "speech/emodb/03").glob("03a*N*.flac"))
    return [0.5 * soundfile.read(path, dtype="float32")[0] for path in paths]


@pytest.fixture(scope="session")
def cleaned(takes, tmp_path_factory):
    """A build of clips whose uids name what was planted in them."""
    folder, (one, two, three, four, five) = tmp_path_factory.mktemp("cleaned"), takes[:5]
    hiss = np.random.default_rng(0).standard_normal(len(one)) * one.std()
    clips = {
        "clean": one,
        "noisy": one + hiss / 2,  # a copy too, which must not oust the clean one
        "padded": soxr.resample(np.pad(two, (RATE, RATE // 2)) / 4, RATE, 22_050),
        "clipped": (10 * three).clip(-1, 1),
        "original": four,
        "excerpt": four[3000:-3000] / 2,
        "bored": five,
    }
    rows = []
    for uid, samples in clips.items():
        write_audio(folder / f"raw/{uid}.wav", samples, 22_050 if uid == "padded" else RATE)
        rows.append({"file_name": f"{uid}.wav", "uid": uid, "mood": "<b>bored" if uid == "bored" else "calm"})
    write_csv(folder / "raw/metadata.csv", rows)
    run = cli("build", write_recipe(folder, **CLEANING), "-o", folder / "out", "--workers", 1)
    assert run.code == 0, run.err
    return SimpleNamespace(folder=folder, out=folder / "out", printed=run.out, clips=clips, recipe=CLEANING)
