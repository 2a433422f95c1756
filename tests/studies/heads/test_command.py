import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import seamline
import support
from fakes import tiny_models
from seamline.errors import InputError
from seamline.models.heads.small import load_small_head
from seamline.models.location import locate
from seamline.stages.heads import outputs
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.heads.trained import read_head_config
from seamline.studies.heads.examples import read_examples

EMBED = {"kind": "whisper", "model": "whisper", "precision": "float32"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Pairs of three speakers' loud and soft parts. Each part is in two pairs."""
    folder = tmp_path_factory.mktemp("trained")
    tiny_models.whisper(folder / "whisper")
    rows = []
    for voice in range(3):
        for take in range(4):
            level = (0.005, 0.9)[take % 2]
            support.write_audio(
                folder / f"{voice}{take}.wav", support.speech(0.3, take, voice=voice, level=level)
            )
            row = {
                "uid": f"u{voice}{take}",
                "task": f"t{voice}",
                "rise": 1 - take % 2,
                "note": f"n{voice}{take}",
            }
            for side, number in zip("AB", (take, (take + 1) % 4), strict=True):
                row |= {f"part{side}": f"{voice}{number}.wav", f"speaker{side}": f"s{voice}"}
                row[f"volume{side}"] = ("soft", "*loud*")[number % 2]
            rows.append(row | {"rise": None} if (voice, take) == (0, 0) else row)
    support.write_csv(folder / "pairs.csv", rows)
    support.build(folder, embed=EMBED)
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    arguments = ("--target", "volume", "--group", "speaker", "-o", folder / "volume", "--json")
    run = support.cli("heads", "train", folder / "out", *arguments)
    assert run.code == 0, run.err
    return run.json


def test_each_part_is_one_example_and_the_card_names_what_it_learnt_from(folder, trained):
    assert (trained["examples"], trained["groups"], trained["accuracy"]) == (12, 3, 1)
    assert trained["baselines"]["constant"] == {"accuracy": 0.5}
    release, card = seamline.open_release(folder / "out"), (folder / "volume/README.md").read_text("utf-8")
    assert release.digest in card and r"\*loud\*" in card and str(folder) not in card
    config = json.loads((folder / "volume/config.json").read_text())
    assert config["encoder"]["files"] == release.provenance["models"]["embed"]["files"]


def test_the_saved_head_learns_nothing_from_the_test_split(folder, tmp_path):
    def weights(name, test_volumes):
        with (folder / "pairs.csv").open() as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            row["split"] = "test" if row["task"] == "t2" else "train"
            for side in "AB":
                row[f"part{side}"] = folder / row[f"part{side}"]
                if row["split"] == "test":
                    row[f"volume{side}"] = test_volumes.get(row[f"volume{side}"], row[f"volume{side}"])
        support.write_csv(tmp_path / name / "pairs.csv", rows)
        support.build(tmp_path / name, embed=EMBED | {"model": str(folder / "whisper")})
        head = tmp_path / name / "head"
        seamline.train_heads(tmp_path / name / "out", target="volume", group="speaker", output=head)
        assert "the `train` split alone" in (head / "README.md").read_text("utf-8")
        return (head / "model.safetensors").read_bytes()

    assert weights("true", {}) == weights("swapped", {"soft": "*loud*", "*loud*": "soft"})


def test_trained_heads_of_parts_and_of_pairs_are_sensors(folder, trained):
    result = seamline.train_heads(folder / "out", target="rise", group="speaker", output=folder / "rise")
    assert (result["examples"], result["unlabelled"]) == (11, 1) and result["mae"] < 0.25
    heads = [{"kind": "trained", "model": name, "encoder": EMBED} for name in ("volume", "rise")]

    seamline.build(support.write_recipe(folder, heads=heads), output=folder / "sensed", workers=1)

    for row in seamline.open_release(folder / "sensed"):
        assert (row["head_volumeA"], row["head_volumeB"]) == (row["volumeA"], row["volumeB"])
        assert 0.5 < row["head_volume_confidenceA"] <= 1
        assert (row["head_rise"] > 0.5) == (row["volumeA"] == "soft")


def test_a_trained_head_refuses_other_weights_and_another_layer(folder, trained, tmp_path):
    def head(**encoder):
        return HeadSettings(kind="trained", model=str(folder / "volume"), encoder=encoder).head()

    with pytest.raises(InputError, match="whose files differ"):
        head(model=str(tiny_models.whisper(tmp_path, seed=1)))
    with pytest.raises(InputError, match="meaningless values on layer 1"):
        head(model=str(folder / "whisper"), layer=1)
    with pytest.raises(InputError, match=r"Set `encoder\.model`"):
        head()


def test_one_sides_column_reads_that_sides_vector_and_levels_are_ordered(folder):
    release = seamline.open_release(folder / "out")
    found = read_examples(release, "volumeB", "task", ["soft", " *loud*"])
    np.testing.assert_array_equal(found.vectors, [release.embeddings(row["uid"])[7] for row in release])
    assert (found.name, found.ordered, found.targets[:4].tolist()) == ("volume", True, [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--target", "volumes", "--group", "task"), "did you mean volume"),
        (("--target", "volume", "--group", "split"), "gives 1 separate group"),
        (("--target", "volume", "--group", "speakerA"), "Use --group speaker"),
        (("--target", "split", "--group", "task"), "nothing to learn"),
        (("--target", "note", "--group", "task"), "too many for categories"),
        (("--target", "score", "--group", "task"), "has both a score and a task"),
        (("--target", "volume", "--group", "task", "--levels", "soft,loud"), "leaves out"),
        (("--target", "rise", "--group", "task", "--levels", "no,yes"), "should be numbers"),
    ],
)
def test_bad_usage_is_named(folder, tmp_path, arguments, message):
    run = support.cli("heads", "train", folder / "out", *arguments, "-o", tmp_path / "head")
    assert run.code == 2 and message in run.err
    assert not (tmp_path / "head").exists()


@pytest.mark.parametrize("output", ["whisper", "out", "out/head", "pairs.csv"])
def test_the_output_never_overwrites_a_model_or_a_release(folder, output):
    with pytest.raises(InputError, match="lies in the release" if output.startswith("out") else "Give -o"):
        seamline.train_heads(folder / "out", target="volume", group="task", output=folder / output)


def test_changed_or_absent_embeddings_are_refused(folder, built, tmp_path):
    copy = shutil.copytree(folder / "out", tmp_path / "copy")
    with (copy / "whisper_embeddings.npz").open("ab") as file:
        file.write(b"0")
    arguments = ("--target", "arm", "--group", "task", "-o", tmp_path / "head")
    assert support.cli("heads", "train", copy, *arguments).code == 1
    assert "has no embeddings" in support.cli("heads", "train", built, *arguments).err


def test_a_kept_head_of_format_1_still_reads(tmp_path):
    """Its weights are simple: two classes, whose logits are -GELU(z) and GELU(z), with z = (x - 1) / 2."""
    located = locate(str(Path(__file__).with_name("kept")), None)
    output = outputs.trained(read_head_config(located), None)
    row = output.values(load_small_head(located, output.file, 2)(np.array([3.0])))
    assert row == {
        "head_mood": "tense",
        "head_mood_confidence": pytest.approx(1 / (1 + np.exp(-2 * 0.8413447))),
    }

    copy = shutil.copytree(located.folder, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"others")
    with pytest.raises(InputError, match="is not the one"):
        read_head_config(locate(str(copy), None))
    (copy / "config.json").write_text('{"format": "seamline-head", "format_version": 2}')
    with pytest.raises(InputError, match="upgrade Seamline"):
        read_head_config(locate(str(copy), None))
