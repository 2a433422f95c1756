"""Each back end against its library's own documented call, on a tiny model of the real layout."""

import json
import shutil

import numpy as np
import pytest
import soxr

from fakes import tiny_models
from seamline.audio.pcm import to_int16
from seamline.engine.audio import load_audio, store_audio
from seamline.engine.runner import Engine
from seamline.errors import InputError, ServiceError
from seamline.models.location import locate_transformers
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.measure.embed import EmbedSettings
from seamline.stages.measure.speakers.ecapa import Ecapa
from seamline.stages.measure.vectors import embed_parts
from support import speech


def unit(vector):
    vector = np.asarray(vector, np.float64).ravel()
    return vector / np.linalg.norm(vector)


def encoder(kind, folder, **keys):
    keys = {"precision": "float32", "device": "cpu", "trust_remote_code": kind == "voiceclap"} | keys
    return EmbedSettings(kind=kind, model=str(folder), **keys).encoder()


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return tiny_models.whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def voiceclap(tmp_path_factory):
    return tiny_models.voiceclap(tmp_path_factory.mktemp("voiceclap"))


def test_whisper_is_the_mean_of_that_layers_states(whisper):
    from transformers import WhisperFeatureExtractor, WhisperModel

    clip = np.tile(speech(3), 10)  # at 30 s the library adds no padding either
    mel = WhisperFeatureExtractor()(clip, sampling_rate=16000, return_tensors="pt").input_features
    states = WhisperModel.from_pretrained(whisper).encoder(mel, output_hidden_states=True).hidden_states
    for layer in (1, 2):
        (vector,) = encoder("whisper", whisper, layer=layer).embed([clip], 16000)
        assert vector.dtype == np.float32
        np.testing.assert_allclose(vector, unit(states[layer].detach().mean(1)), atol=1e-5)


def test_long_audio_is_its_chunks_weighed_by_length_and_repeats_run_once(whisper, monkeypatch):
    ours = encoder("whisper", whisper)
    first, rest, blip = np.tile(speech(3), 10), np.tile(speech(2, voice=3), 5), speech(0.001)
    a, b, c = (ours.embed([clip], 16000)[0] for clip in (first, rest, blip))
    network, passes = ours.network(), []
    encode = network.encode
    monkeypatch.setattr(network, "encode", lambda clips: passes.append(np.shape(clips)) or encode(clips))

    vectors = ours.embed([np.concatenate([first, rest]), rest, rest[::-1], blip, rest], 16000)

    np.testing.assert_allclose(vectors[[0, 1, 3, 4]], [unit(3 * a + b), b, c, b], atol=1e-6)
    assert passes == [(1, 80, 3000), (2, 80, 1000), (1, 80, 2)]


@pytest.mark.parametrize("fusion", [False, True])
def test_clap_is_resampled_and_never_cropped_at_random(tmp_path, fusion):
    from transformers import ClapFeatureExtractor, ClapModel

    folder = tiny_models.clap(tmp_path, fusion=fusion)
    model, extractor = ClapModel.from_pretrained(folder), ClapFeatureExtractor.from_pretrained(folder)

    def library(clip):
        inputs = extractor(clip, sampling_rate=48000, return_tensors="pt")
        return unit(model.get_audio_features(**inputs).pooler_output.detach())

    clip = np.concatenate([np.tile(speech(2), 5), speech(2.5, voice=2)])
    wide = soxr.resample(clip, 16000, 48000)
    short = [speech(1, voice=1), speech(1, voice=4)]
    expected = [unit(4 * library(wide[:480000]) + library(wide[480000:]))]
    expected += [library(soxr.resample(clip, 16000, 48000)) for clip in short]
    ours = encoder("clap", folder)
    np.testing.assert_allclose(ours.embed([clip, *short], 16000), expected, atol=1e-5)

    together = ours.embed_texts(["slow", "very fast speech"])
    assert together.shape == (2, tiny_models.WIDTH)
    np.testing.assert_allclose(together[0], ours.embed_texts(["slow"])[0], atol=1e-5)


def test_voiceclap_runs_its_own_code_at_16_khz(voiceclap):
    import torch

    from fakes.voiceclap_code import VoiceClap

    clip = speech(1, rate=22050)
    at_16k = torch.from_numpy(soxr.resample(clip, 22050, 16000))
    expected = VoiceClap.from_pretrained(voiceclap).encode_waveform(at_16k).detach()
    np.testing.assert_allclose(encoder("voiceclap", voiceclap).embed([clip], 22050), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["whisper", "voiceclap"])
def test_bfloat16_changes_the_vectors_a_little_and_the_pin(kind, request):
    full, reduced = (
        encoder(kind, request.getfixturevalue(kind), precision=precision)
        for precision in ("float32", "bfloat16")
    )
    difference = np.linalg.norm(full.embed([speech()], 16000) - reduced.embed([speech()], 16000))
    assert 0 < difference < 0.02
    assert (full.pin()["precision"], reduced.pin()["precision"]) == ("float32", "bfloat16")


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"revision": "a" * 40}, "trust_remote_code: true"),
        ({"trust_remote_code": True}, "40-character commit"),
        ({"trust_remote_code": True, "revision": "main"}, "40-character commit"),
    ],
)
def test_remote_code_needs_consent_and_a_commit(keys, remedy):
    with pytest.raises(ValueError, match=remedy):
        EmbedSettings(kind="voiceclap", **keys)


def test_code_from_a_second_repository_is_refused(voiceclap, tmp_path):
    copy = shutil.copytree(voiceclap, tmp_path / "copy")
    config = json.loads((copy / "config.json").read_text())
    config["auto_map"]["AutoModel"] = "someone/else--modeling.Model"
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="another repository"):
        encoder("voiceclap", copy)


def test_a_model_of_another_kind_or_depth_is_refused(whisper, voiceclap):
    with pytest.raises(InputError, match="Set `kind: whisper`"):
        encoder("clap", whisper)
    with pytest.raises(InputError, match="not clap"):
        encoder("clap", voiceclap)
    with pytest.raises(InputError, match="past the 3 encoder layers"):
        encoder("whisper", whisper, layer=4)


@pytest.mark.parametrize("damage", ["truncated", "incomplete", "nan"])
def test_damaged_weights_are_an_error_and_never_random_ones(whisper, tmp_path, damage):
    from safetensors.numpy import load_file, save_file

    weights = shutil.copytree(whisper, tmp_path / "copy") / "model.safetensors"
    tensors = load_file(weights)
    if damage == "incomplete":
        del tensors["model.encoder.conv1.weight"]
    tensors["model.encoder.conv2.bias"] = tensors["model.encoder.conv2.bias"] * (
        np.nan if damage == "nan" else 1
    )
    save_file(tensors, weights)
    if damage == "truncated":
        weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(ServiceError, match="NaN" if damage == "nan" else "Cannot load.*alternatives"):
        encoder("whisper", weights.parent).embed([speech()], 16000)


def test_ecapa_loads_from_its_folder_alone_and_takes_the_shortest_part(tmp_path):
    import torch
    from hyperpyyaml import load_hyperpyyaml

    folder = tiny_models.ecapa(tmp_path / "a folder: odd")
    parts = load_hyperpyyaml((folder / "hyperparams.yaml").read_text())
    network = parts["embedding_model"].eval()
    network.load_state_dict(torch.load(folder / "embedding_model.ckpt"))
    features = parts["compute_features"](torch.from_numpy(speech())[None])
    expected = unit(network(features - features.mean(1)).detach())

    vectors = Ecapa(model=str(folder)).encoder().embed([speech(), speech(0.025)], 16000)

    assert vectors.shape == (2, 192)
    np.testing.assert_allclose(vectors[0], expected, atol=1e-5)


def test_ecapas_yaml_cannot_call_other_code(tmp_path):
    folder = tiny_models.ecapa(tmp_path / "ecapa")
    with (folder / "hyperparams.yaml").open("a") as file:
        file.write(f"extra: !apply:os.mkdir ['{tmp_path / 'ran'}']\n")
    with pytest.raises(ServiceError, match=r"os\.mkdir.*spectral"):
        Ecapa(model=str(folder)).encoder().embed([speech()], 16000)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["whisper", "voiceclap", "clap"])
def test_as_on_a_gpu_parts_of_any_length_share_a_pass_and_keep_their_vectors(
    kind, request, tmp_path, monkeypatch
):
    ours = encoder(
        kind, tiny_models.clap(tmp_path / "clap") if kind == "clap" else request.getfixturevalue(kind)
    )
    clips = [speech(seconds, voice=voice) for voice, seconds in enumerate((1.01, 0.3, 2, 0.62))]
    network, passes = ours.network(), []
    encode = network.encode
    with Engine(tmp_path / "cache", 1) as engine:
        refs = [store_audio(engine.store, to_int16(clip), 16000)["ref"] for clip in clips]
        alone = [ours.embed([load_audio(engine.store, ref)[0]], 16000) for ref in refs]
        monkeypatch.setattr(network, "encode", lambda clips: passes.append(len(clips)) or encode(clips))
        monkeypatch.setattr("seamline.stages.measure.vectors.on_cpu", lambda device: False)
        found = embed_parts(engine, ours, refs)
        np.testing.assert_allclose(
            [engine.store.get_array(found[r]["vectors"]) for r in refs], alone, atol=1e-6
        )
    assert passes == [4]


def test_as_on_a_gpu_the_workers_read_the_audio_for_the_one_process_with_the_model(
    voiceclap, tmp_path, monkeypatch
):
    ours = encoder("voiceclap", voiceclap)
    with Engine(tmp_path / "cache", 2) as engine:
        refs = [store_audio(engine.store, to_int16(speech(0.5, n)), 16000)["ref"] for n in range(5)]
        alone = [ours.embed([load_audio(engine.store, ref)[0]], 16000) for ref in refs]
        network, passes = ours.network(), []
        encode = network.encode
        monkeypatch.setattr(network, "encode", lambda clips: passes.append(len(clips)) or encode(clips))
        monkeypatch.setattr("seamline.stages.measure.vectors.on_cpu", lambda device: False)
        monkeypatch.setattr("seamline.stages.measure.vectors._SHARING", 2)
        monkeypatch.setattr("seamline.stages.measure.vectors.load_audio", None)  # in this process only
        found = embed_parts(engine, ours, refs)
        vectors = [engine.store.get_array(found[ref]["vectors"]) for ref in refs]
    np.testing.assert_allclose(vectors, alone, atol=1e-6)
    assert sorted(passes) == [1, 2, 2]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_sparse_padding_computes_few_frames_and_stays_near(precision, tmp_path):
    real = locate_transformers("openai/whisper-tiny", None).folder
    folder = tiny_models.voiceclap(tmp_path, whisper_weights=real)
    full, sparse = (encoder("voiceclap", folder, padding=e, precision=precision) for e in ("full", "sparse"))
    clips, frames = [speech(2), speech(2, 1, voice=3)], []
    layer = sparse.network().model.encoder.layers[1].fc1
    layer.register_forward_hook(lambda _, given, out: frames.append(out.shape[1]))
    exact, near = (model.embed(clips, 16000) for model in (full, sparse))
    assert max(frames) < 250
    assert 0 < np.linalg.norm(exact - near, axis=1).max() < 0.2
    assert np.linalg.norm(near[0] - near[1]) == pytest.approx(np.linalg.norm(exact[0] - exact[1]), rel=0.3)
    assert sparse.pin() == full.pin() | {"padding": "sparse"}


def test_sparse_padding_is_exact_where_there_is_no_padding(voiceclap):
    clip = np.tile(speech(3), 10)
    full, sparse = (
        encoder("voiceclap", voiceclap, padding=e).embed([clip], 16000) for e in ("full", "sparse")
    )
    assert (full == sparse).all()


def test_sparse_padding_is_refused_where_it_cannot_hold(whisper, voiceclap, tmp_path):
    with pytest.raises(ValueError, match="no `padding`"):
        encoder("whisper", whisper, padding="sparse")
    with pytest.raises(ValueError, match="padding"):
        HeadSettings(
            kind="blend", encoder={"model": str(voiceclap), "trust_remote_code": True, "padding": "sparse"}
        )
    copy = shutil.copytree(voiceclap, tmp_path / "copy")
    code = copy / "modeling_voiceclap.py"
    code.write_text(
        code.read_text().replace("(**config.audio)", "(**config.audio, attn_implementation='eager')")
    )
    with pytest.raises(ServiceError, match="scaled_dot_product_attention"):
        encoder("voiceclap", copy, padding="sparse").network()
