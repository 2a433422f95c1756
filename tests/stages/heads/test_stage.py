import os
import shutil

import numpy as np
import pytest

import seamline
import support
from fakes import tiny_models
from fakes.tiny_models import EMONET_ENCODER_COMMIT, VOICECLAP_COMMIT
from seamline.engine.audio import store_audio
from seamline.engine.runner import Engine
from seamline.errors import InputError, ServiceError
from seamline.models import location
from seamline.settings import validated
from seamline.stages.heads import published
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.heads.stage import read_heads
from seamline.stages.heads.zero_shot import nearest

ENCODER = {
    "kind": "voiceclap",
    "model": "voiceclap",
    "revision": VOICECLAP_COMMIT,
    "trust_remote_code": True,
    "precision": "float32",
}
HEADS = [
    {"kind": "voicenet", "model": "voicenet", "classify": True, "encoder": ENCODER},
    {"kind": "genuineness", "model": "genuineness", "encoder": ENCODER},
    {"kind": "blend", "model": "blend", "encoder": ENCODER},
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    for name in ("voiceclap", "genuineness", "blend", "whisper"):
        getattr(tiny_models, name)(folder / name)
    tiny_models.voicenet(folder / "voicenet", published.VOICENET)
    return folder


@pytest.fixture(scope="module")
def summary(models):
    rows = support.write_pairs(models, 4, tasks=1, seconds=0.4)
    support.write_csv(models / "pairs.csv", [row | {"tempo_levelA": "theirs"} for row in rows])
    recipe = support.write_recipe(models, heads=HEADS, embed=ENCODER, select={"count": 2, "buckets": 2})
    return seamline.build(recipe, output=models / "out", cache=models / "cache", workers=1)


def settings(models, head):
    return validated(HeadSettings, head, models / "recipe.yaml")


def read(models, *heads, seconds=0.5):
    with Engine(models / "cache", workers=1) as engine:
        pcm = np.tile(np.int16(support.speech(0.5) * 32768), round(seconds * 2))
        ref = store_audio(engine.store, pcm, 16000)["ref"]
        return read_heads(engine, [settings(models, head) for head in heads], [ref])[0]


def upstream(path, vector):
    """The forward pass as the heads' authors describe it."""
    import torch
    from torch.nn.functional import gelu, linear

    checkpoint = torch.load(path, weights_only=False)
    state = checkpoint["state_dict"]
    standard = torch.from_numpy((vector - checkpoint["mu"][0]) / checkpoint["sd"][0])
    hidden = gelu(linear(standard, state["f1.weight"], state["f1.bias"]))
    return linear(hidden, state["f2.weight"], state["f2.bias"])


def resaved(models, tmp_path, change):
    import torch

    checkpoint = torch.load(models / "blend/blend_head_commercial.pt", weights_only=False)
    change(checkpoint)
    torch.save(checkpoint, tmp_path / "blend_head_commercial.pt")
    return HEADS[2] | {"model": str(tmp_path)}


def test_heads_fill_the_source_cards_columns(models, summary):
    release = seamline.open_release(models / "out")
    row = next(iter(release))
    a, b = release.embeddings(row["uid"])[6:8]
    files = {
        "tempo": "voicenet/regression/TEMP.pt",
        "chunk": "voicenet/regression/CHNK.pt",
        "dflu": "voicenet/regression/DFLU.pt",
        "genu": "genuineness/genuineness_head.pt",
        "blend": "blend/blend_head_commercial.pt",
    }
    for name, file in files.items():
        first, second = (upstream(models / file, vector).item() for vector in (a, b))
        assert [row[name + "A"], row[name + "B"]] == pytest.approx([first, second], abs=1e-5)
        assert row["d_" + name] == row[name + "B"] - row[name + "A"] != 0
    odds = upstream(models / "voicenet/classification/TEMP.pt", a).softmax(0)
    assert (row["tempo_levelA"], row["tempo_confidenceA"]) == (
        odds.argmax(),
        pytest.approx(odds.max().item()),
    )
    assert row["source_tempo_levelA"] == "theirs"


def test_heads_run_on_every_candidate_steer_the_proxy_and_share_one_embedding(models, summary):
    release = seamline.open_release(models / "out")
    assert release.table("candidates")["d_tempo"].null_count == 0
    assert set(release.recipe["select"]["weights"]) == {"spk_sim", "d_tempo", "d_chunk", "d_dflu", "level_db"}
    assert summary["steps"]["embed-parts"] == {"computed": 8, "cached": 4}
    assert "could not check that" in (models / "out/README.md").read_text("utf-8")
    assert support.cli("verify", models / "out", "--deep").code == 0


def test_the_released_recipe_names_the_same_heads(models, summary):
    released = seamline.open_release(models / "out").recipe["heads"]
    assert [settings(models, keys).head() for keys in released] == [settings(models, h).head() for h in HEADS]


def test_all_57_dimensions(models):
    head = HEADS[0] | {"dimensions": "all"}
    row = read(models, head)
    assert len(row) == 3 * 57 and set(row) == set(settings(models, head).names())
    assert 0 <= row["vn_expl"] <= 2 and row["vn_bkgn_level"] in range(5)


def test_dimensions_as_people_type_them(models):
    assert settings(models, HEADS[0] | {"dimensions": ["warm", "Tempo"]}).dimensions == ("TEMP", "WARM")
    with pytest.raises(InputError, match="did you mean r_chst"):
        settings(models, HEADS[0] | {"dimensions": "R_CHEST"})
    with pytest.raises(InputError, match="takes no dimensions"):
        settings(models, HEADS[1] | {"dimensions": "TEMP"})


def test_a_value_is_held_to_its_scale(models, tmp_path):
    head = resaved(models, tmp_path, lambda checkpoint: checkpoint["state_dict"]["f2.bias"].add_(50))
    assert read(models, head) == {"blend": 10}


def test_the_older_genuineness_file_and_numpy_1_pickles_load(models, tmp_path):
    import zipfile

    with (
        zipfile.ZipFile(models / "genuineness/genuineness_head.pt") as new,
        zipfile.ZipFile(tmp_path / "genu_commercial_best.pt", "w") as old,
    ):
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    assert read(models, HEADS[1] | {"model": str(tmp_path)}) == read(models, HEADS[1])


def test_a_checkpoint_runs_no_code(models, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    head = resaved(models, tmp_path, lambda checkpoint: checkpoint.update(arch=Call()))
    with pytest.raises(ServiceError, match="runs no code"):
        read(models, head)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [{"model": "laion/voiceclap-small"}, {"kind": "whisper"}, {"revision": None}, {"revision": "b" * 40}],
)
def test_the_wrong_encoder_is_refused_though_its_width_is_right(models, change):
    with pytest.raises(InputError, match="trained on the encoder laion/voiceclap-commercial"):
        settings(models, HEADS[1] | {"encoder": ENCODER | change}).head()


def test_a_downloaded_folder_speaks_for_itself(models, tmp_path):
    copy = shutil.copytree(models / "voiceclap", tmp_path / "copy")
    trace = copy / ".cache/huggingface/download/config.json.metadata"
    trace.parent.mkdir(parents=True)
    trace.write_text(f"{VOICECLAP_COMMIT}\netag\n0\n")
    unclaimed = HEADS[1] | {"encoder": ENCODER | {"model": str(copy), "revision": None}}
    assert settings(models, unclaimed).head().encoder_claim is None

    trace.write_text(f"{'c' * 40}\netag\n0\n")
    with pytest.raises(InputError, match="downloaded at the commit ccc"):
        settings(models, HEADS[1] | {"encoder": ENCODER | {"model": str(copy)}}).head()


def test_another_width_a_missing_file_and_a_repeat_are_named(models, tmp_path):
    with pytest.raises(InputError, match="reads 12 values"):
        read(models, HEADS[2] | {"model": str(tiny_models.blend(tmp_path, width=12))})
    with pytest.raises(ServiceError, match=r"has no regression/TEMP\.pt"):
        read(models, HEADS[0] | {"model": "blend"})
    with pytest.raises(InputError, match="More than one head fills genu"):
        read(models, HEADS[1], HEADS[1])


def test_emonet_reads_every_frame_of_its_own_padded_encoder(models):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    folder = tiny_models.emonet(models / "emonet", ["Anger", "Jealousy_&_Envy"])
    encoder = {"model": "whisper", "revision": EMONET_ENCODER_COMMIT, "precision": "float32"}
    head = {
        "kind": "emonet",
        "model": "emonet",
        "emotions": ["anger", "Jealousy_and_Envy"],
        "encoder": encoder,
    }
    whisper, expert = WhisperModel.from_pretrained(models / "whisper").encoder, tiny_models.expert_network()
    state = torch.load(folder / "model_Jealousy_&_Envy_best.pth")
    expert.load_state_dict({name.removeprefix("_orig_mod."): value for name, value in state.items()})

    def score(repeats):
        clip = np.tile(np.int16(support.speech(0.5) * 32768) / 32768, repeats)
        mel = WhisperFeatureExtractor()(clip, sampling_rate=16000, return_tensors="pt").input_features
        return expert(whisper(mel).last_hidden_state.flatten()).item()

    row = read(models, head, seconds=40)

    assert set(row) == {"emo_anger", "emo_jealousy_and_envy"}
    assert row["emo_jealousy_and_envy"] == pytest.approx(0.75 * score(60) + 0.25 * score(20), abs=1e-6)
    assert len(published.EMOTIONS) == 40


def test_zero_shot_is_not_captured_by_a_description_that_lies_near_everything():
    similarities = np.array([[0.9, 0.10, 0.1], [0.8, 0.30, 0.1], [0.8, 0.10, 0.2]])
    assert nearest(similarities).tolist() == [0, 1, 2]


def test_the_default_repositories_load_from_the_hubs_cache(models, tmp_path, monkeypatch):
    """As the Hub's client lays them out: each file of a snapshot is a link to a blob."""
    from huggingface_hub import constants

    family = published.FAMILIES["voicenet"]
    for name, repository, commit in (
        ("voiceclap", family.encoder, family.encoder_commit),
        ("voicenet", family.model, family.commit),
    ):
        root = tmp_path / f"models--{repository.replace('/', '--')}"
        (root / "blobs").mkdir(parents=True)
        for number, file in enumerate(path for path in (models / name).rglob("*") if path.is_file()):
            link = root / "snapshots" / commit / file.relative_to(models / name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(shutil.copy(file, root / "blobs" / str(number)))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    encoder = {"revision": VOICECLAP_COMMIT, "trust_remote_code": True, "precision": "float32"}
    head = {"kind": "voicenet", "classify": True, "encoder": encoder}
    try:
        assert read(models, head) == read(models, HEADS[0])
        assert settings(models, head).pins()["heads.tempo"]["revision"] == family.commit
    finally:
        location._snapshot.cache_clear()


@pytest.mark.parametrize(
    ("encoder", "message"),
    [({"kind": "whisper"}, "text tower"), ({"kind": "voiceclap"}, "true` in `encoder`")],
)
def test_zero_shot_needs_a_text_tower_that_may_run(models, encoder, message):
    with pytest.raises(InputError, match=message):
        settings(
            models, {"kind": "zero_shot", "name": "pace", "levels": {0: "a", 1: "b"}, "encoder": encoder}
        )
