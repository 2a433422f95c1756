"""A release is held to what the repository has withdrawn, and to its splits."""

import shutil
import tarfile
from pathlib import Path

import pytest
import soundfile
import soxr
import yaml

import seamline
from support import cli, write_audio, write_csv, write_recipe

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")

REPO, MOVING = "me/set", "--allow-moved-splits"
WRITES = r"^PUT|/commit/|/tag/|/preupload/|/lfs/|POST .*/discussions"
SPEECH = Path(__file__).parents[3] / "examples/speech"
SPLITS = {"ann": "train", "bob": "train", "cat": "test", "dan": "test"}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Builds a release by its name on first use. `withdrawn` follows `first`, and withdraws bob."""
    folder = tmp_path_factory.mktemp("versions")
    for number, name in enumerate(SPLITS, 1):
        samples, rate = soundfile.read(SPEECH / f"john/{number}.flac")
        write_audio(folder / f"audio/{name}.wav", samples[: 2 * rate], rate)
        copy = soxr.resample(samples[: 2 * rate], rate, 24_000)
        write_audio(folder / f"audio/{name}-copy.flac", 0.8 * copy, 24_000)
    write_csv(folder / "bob.csv", [{"speaker": "bob"}])
    everyone = {f"{name}.wav": (name, split) for name, split in SPLITS.items()}

    def without(name):
        return {file: row for file, row in everyone.items() if row[0] != name}

    recipes = {
        "first": (everyone, {}),
        "withdrawn": (everyone, {"previous": "first", "exclude": "bob.csv"}),
        "stale": (without("dan"), {"previous": "first"}),
        "stale without bob": (without("bob"), {"previous": "first"}),
        "bob as eve": (without("bob") | {"bob-copy.flac": ("eve", "train")}, {}),
        "lifted": (everyone, {"previous": "withdrawn", "exclude": {"lift": "bob.csv"}}),
        "withdrawn again": (everyone, {"previous": "lifted", "exclude": "bob.csv"}),
        "after withdrawn": (without("dan"), {"previous": "withdrawn"}),
        "afresh without dan": (without("dan"), {}),
        "dan in train": (without("dan") | {"dan-copy.flac": ("eve", "train")}, {}),
        "ann": ({"ann.wav": ("ann", "train")}, {}),
        "bob": ({"bob.wav": ("bob", "train")}, {}),
    }

    def release(name):
        if not (folder / name).exists():
            files, keys = recipes[name]
            if "previous" in keys:
                release(keys["previous"])
            rows = [
                {"file_name": file, "speaker": who, "split": split} for file, (who, split) in files.items()
            ]
            write_csv(folder / "audio/metadata.csv", rows)
            recipe = write_recipe(
                folder, builder="clips", source={"kind": "recordings", "path": "audio"}, **keys
            )
            seamline.build(recipe, output=folder / name, workers=1)
        return folder / name

    return release


def refusal(hub, release, *flags):
    hub.requests.clear()
    run = cli("publish", release, REPO, *flags)
    assert (run.code, hub.count(WRITES)) == (1, 0), run.err
    return run.err


def dry_run(release, **options):
    return seamline.publish(release, REPO, dry_run=True, **options)


@pytest.mark.parametrize("name", ["first", "stale", "bob as eve"])
def test_withdrawn_audio_never_goes_out_again(hub, versions, name):
    head = hub.put_folder(REPO, versions("withdrawn"))
    for flags in (["--dry-run"], ["--create-pr"], [MOVING, "--ignore-license"]):
        said = refusal(hub, versions(name), *flags)
        assert "holds 1 sample that me/set has withdrawn" in said and f"{REPO}@{head}" in said


def test_a_release_without_the_audio_must_still_keep_the_withdrawal(hub, versions):
    hub.put_folder(REPO, versions("withdrawn"))
    assert "drops withdrawals" in refusal(hub, versions("stale without bob"), MOVING)


def test_a_lift_counts_only_in_a_release_that_was_built_on_the_head(hub, versions):
    hub.put_folder(REPO, versions("withdrawn"))
    hub.repos[REPO].tags["v2"] = hub.head(REPO)
    assert seamline.publish(versions("lifted"), REPO, download=False).warnings == []
    seamline.publish(versions("withdrawn again"), REPO, download=False)
    assert "lifts 1 exclusion of a release that it was not built on" in refusal(hub, versions("lifted"))


def test_a_version_may_follow_one_that_was_never_published(hub, versions):
    hub.put_folder(REPO, versions("first"))
    assert dry_run(versions("after withdrawn")).moved == []


def test_absent_audio_keeps_its_split(hub, versions):
    hub.put_folder(REPO, versions("stale"))  # it lacks dan, and remembers that he was in test
    assert "test -> train" in refusal(hub, versions("dan in train"))
    assert "no record of 1 clip" in refusal(hub, versions("afresh without dan"))
    assert (
        "no record of 1 clip" in dry_run(versions("afresh without dan"), allow_moved_splits=True).warnings[0]
    )
    assert dry_run(versions("first")).warnings == []


def test_a_dataset_that_never_had_a_second_split_may_be_replaced(hub, versions):
    hub.put_folder(REPO, versions("ann"))
    assert "no record of 1 clip" in dry_run(versions("bob")).warnings[0]


@pytest.mark.parametrize("content", [b"cut", None])
@pytest.mark.parametrize(
    "name",
    [
        *("SHA256SUMS", "provenance.json", "manifest.parquet", "inputs/excluded.json"),
        *("inputs/excluded-audio.parquet", "inputs/previous-audio.parquet"),
    ],
)
def test_a_head_that_cannot_be_read_is_refused_until_it_is_restored(hub, versions, name, content):
    hub.put_folder(REPO, versions("withdrawn"))
    hub.commit(REPO, {name: content})
    said = refusal(hub, versions("stale"), MOVING)
    assert "cannot be read" in said and name in said
    assert dry_run(versions("withdrawn")).added == [name]


def test_an_edited_card_and_an_extra_file_do_not_hide_the_head(hub, versions):
    hub.put_folder(REPO, versions("first"))
    hub.commit(REPO, {"README.md": b"edited", "NOTES.md": b"mine"})
    assert "test -> train" in refusal(hub, versions("dan in train"))


def test_an_outage_while_reading_the_head_is_no_pass(hub, versions, waits):
    hub.put_folder(REPO, versions("withdrawn"))
    hub.on("/resolve/.*/excluded.json", 503, times=10_000)
    assert (cli("publish", versions("stale"), REPO).code, hub.count(WRITES)) == (3, 0)


def test_an_emptied_main_is_held_to_the_latest_tagged_release(hub, versions):
    for tag, name in (("z-old", "first"), ("a-new", "withdrawn")):
        hub.put_folder(REPO, versions(name))
        hub.repos[REPO].tags[tag] = hub.head(REPO)
        hub.commit(REPO, dict.fromkeys(hub.files(REPO)))
    assert "has withdrawn" in refusal(hub, versions("stale"))
    assert dry_run(versions("withdrawn")).added


def test_a_withdrawal_that_waits_in_a_pull_request_is_named(hub, versions):
    hub.put_folder(REPO, versions("first"))
    seamline.publish(versions("withdrawn"), REPO, create_pr=True, download=False)
    assert dry_run(versions("stale")).warnings == ["refs/pr/1 withdraws 1 sample that this release holds."]


@pytest.mark.parametrize("flags", [[], ["--create-pr"]])
def test_a_withdrawal_that_arrives_during_the_upload_wins(hub, versions, flags):
    hub.put_folder(REPO, versions("first"))
    withdrawn = versions("withdrawn")
    hub.on("/preupload/", lambda: hub.put_folder(REPO, withdrawn))
    assert cli("publish", versions("stale"), REPO, *flags).code == 3
    assert hub.files(REPO)["SHA256SUMS"] == (withdrawn / "SHA256SUMS").read_bytes()
    assert hub.repos[REPO].requests == {}
    assert "has withdrawn" in refusal(hub, versions("stale"), *flags)


def test_releases_made_by_48a69c1_hold_and_are_held(hub, data, tmp_path):
    kept = data / "kept/48a69c1"
    with tarfile.open(kept / "releases.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    hub.put_folder(REPO, tmp_path / "clips")
    assert seamline.publish(tmp_path / "second", REPO, download=False).moved == []
    assert "has withdrawn" in refusal(hub, tmp_path / "clips", MOVING)

    shutil.copytree(kept / "speech", tmp_path / "speech")
    recipe = Path(shutil.copy(kept / "clips.yaml", tmp_path))
    seamline.build(recipe, output=tmp_path / "afresh", workers=1)
    assert "has withdrawn" in refusal(hub, tmp_path / "afresh", MOVING)
    recipe.write_text(
        yaml.safe_dump(yaml.safe_load(recipe.read_text()) | {"previous": f"hf://datasets/{REPO}"})
    )
    seamline.build(recipe, output=tmp_path / "third", workers=1)
    assert seamline.publish(tmp_path / "third", REPO, download=False).moved == []
    assert "drops withdrawals" in refusal(hub, tmp_path / "second")  # it knows them by name only
