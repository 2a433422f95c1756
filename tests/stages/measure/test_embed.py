import json
import subprocess
import sys

import numpy as np
import pytest

import seamline
import support
from fakes import tiny_models
from seamline.stages.measure.derived import derived_features
from seamline.stages.measure.embed import EmbedSettings, windows
from seamline.stages.measure.speakers.ecapa import Ecapa

WHISPER = {"kind": "whisper", "model": "models/whisper", "precision": "float32"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three arms that share one part A, built with an encoder and a speaker model in folders."""
    folder = tmp_path_factory.mktemp("embedded")
    tiny_models.whisper(folder / "models/whisper")
    tiny_models.ecapa(folder / "models/ecapa")
    for name, voice, seconds in (("a", 0, 1.0), ("same", 0, 1.0), ("short", 1, 0.6), ("long", 2, 1.5)):
        support.write_audio(folder / f"{name}.wav", support.speech(seconds, voice=voice))
    rows = [{"uid": name, "partA": "a.wav", "partB": f"{name}.wav"} for name in ("same", "short", "long")]
    support.write_csv(folder / "pairs.csv", rows)
    recipe = support.write_recipe(folder, embed=WHISPER, speaker={"kind": "ecapa", "model": "models/ecapa"})
    summary = seamline.build(recipe, output=folder / "out", cache=folder / "cache", workers=1)
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def test_ten_second_windows_are_the_source_cards():
    seconds = [(window.start / 100, window.stop / 100) for window in windows(3500, 2000, 100)]
    assert seconds == [(10, 20), (12, 22), (14, 24), (16, 26), (18, 28), (20, 30), (15, 25)]


def test_windows_shrink_together_to_the_shorter_side():
    assert [window.start for window in windows(107, 100, 100)] == [93, 94, 96, 97, 99, 100, 97]
    assert [window.stop for window in windows(107, 7, 100)] == [7, 8, 10, 11, 13, 14, 11]


def test_the_nine_vectors_are_of_the_right_audio_in_the_right_order(folder):
    release = seamline.open_release(folder / "out")
    encoder = EmbedSettings(**WHISPER | {"model": str(folder / "models/whisper")}).encoder()
    take, seam, length = release.audio("short")[0], 15800, 9400  # 0.6 s of B, less half the fade
    cuts = [take[seam - length + after : seam + after] for after in (0, 1880, 3760, 5640, 7520, 9400, 4700)]
    clips = [*cuts[:6], release.audio("short", "partA")[0], release.audio("short", "partB")[0], cuts[6]]

    stored = np.load(folder / "out/whisper_embeddings.npz")["short"]

    assert stored.dtype == np.float32
    np.testing.assert_allclose(stored, [encoder.embed([clip], 16000)[0] for clip in clips], atol=1e-6)
    assert release["short"]["window_samples"] == length
    assert derived_features(stored).items() <= release["short"].items()
    assert support.cli("verify", folder / "out", "--deep").code == 0


def test_spk_sim_is_the_cosine_of_ecapas_vectors(folder):
    release = seamline.open_release(folder / "out")
    encoder = Ecapa(model=str(folder / "models/ecapa")).encoder()
    a, b = encoder.embed([release.audio("long", part)[0] for part in ("partA", "partB")], 16000)
    assert release["same"]["spk_sim"] == 1
    assert release["long"]["spk_sim"] == pytest.approx(a @ b, abs=1e-6)
    assert release["long"]["spk_sim"] < 1


def test_a_part_that_several_samples_share_is_embedded_once(folder):
    steps = json.loads((folder / "summary.json").read_text())["steps"]
    assert [steps[name]["computed"] for name in ("speaker", "embed-parts", "embed-windows")] == [3, 3, 3]


def test_the_release_pins_its_models_and_calls_them_what_they_are(folder):
    release = seamline.open_release(folder / "out")
    assert release.recipe["embed"] == {
        "kind": "whisper",
        "model": "./whisper",
        "layer": 2,
        "precision": "float32",
    }
    assert "model.safetensors" in release.provenance["models"]["embed"]["files"]
    assert "embedding_model.ckpt" in release.provenance["models"]["speaker"]["files"]
    for name in ("README.md", "schema.json", "provenance.json", "recipe.yaml"):
        text = (folder / "out" / name).read_text("utf-8")
        assert "clap" not in text.lower() and str(folder) not in text


def test_an_unchanged_rerun_loads_no_model_library(folder):
    script = (
        "import sys, seamline\n"
        "print(seamline.build('recipe.yaml', output='out', cache='cache')['digest'])\n"
        "print({'torch', 'transformers', 'speechbrain'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == [seamline.open_release(folder / "out").digest, "set()"]


def test_a_clip_has_one_vector(tmp_path):
    tiny_models.clap(tmp_path / "clap")
    support.write_recordings(tmp_path / "speech", 2, 1, seconds=0.5)
    source = {"kind": "recordings", "path": "speech"}
    support.build(tmp_path, builder="clips", source=source, embed={"kind": "clap", "model": "clap"})
    vectors = list(np.load(tmp_path / "out/clap_embeddings.npz").values())
    assert [vector.shape for vector in vectors] == [(1, tiny_models.WIDTH)] * 2
    assert np.linalg.norm(vectors, axis=2) == pytest.approx(1, abs=1e-6)


def test_a_missing_model_stops_the_build_before_any_work(tmp_path):
    support.write_pairs(tmp_path, 1)
    recipe = support.write_recipe(tmp_path, speaker={"kind": "ecapa", "model": "./absent"})
    run = support.cli("build", recipe, "-o", tmp_path / "out")
    assert run.code == 3 and "kind: spectral" in run.err
    assert not (tmp_path / "out").exists()


def test_the_spectral_sensor_tells_voices_apart_and_is_not_called_ecapa(built):
    rows = list(seamline.open_release(built))
    same, other = ([row["spk_sim"] for row in rows if row["arm"] == arm] for arm in ("same", "other"))
    assert min(same) > max(other)
    assert "ECAPA" not in (built / "schema.json").read_text("utf-8")


def test_real_whisper_puts_a_speakers_clips_together(data):
    import soundfile

    clips = [
        soundfile.read(file, 48000, dtype="float32")[0]
        for speaker in sorted(path for path in (data / "speech/librispeech").iterdir() if path.is_dir())[:4]
        for file in sorted(speaker.glob("*.flac"))[:3]
    ]
    vectors = EmbedSettings(kind="whisper", model="openai/whisper-tiny").encoder().embed(clips, 16000)
    nearest = (vectors @ vectors.T - np.eye(12)).argmax(axis=1)
    assert (nearest // 3 == np.arange(12) // 3).sum() >= 8  # chance gives 2


def test_features_do_not_depend_on_batching_beyond_the_stated_tolerance(folder):
    release = seamline.open_release(folder / "out")
    encoder = EmbedSettings(**WHISPER | {"model": str(folder / "models/whisper")}).encoder()
    row, nine, take = release["long"], release.embeddings("long").copy(), release.audio("long")[0]
    cuts = windows(len(take), row["seam_sample"], 16000)
    nine[[0, 1, 2, 3, 4, 5, 8]] = [encoder.embed([take[cut]], 16000)[0] for cut in cuts]
    for name, value in derived_features(nine).items():
        assert value == pytest.approx(
            row[name], abs=1e-4 if name in ("curvature", "step_concentration") else 1e-6
        )
