import os
import pickle
import subprocess
import sys

import pytest

import seamline
from support import cli
from tampering import PARQUET, TAR, assert_named, edit_json, flip, problems, rehash, replace_text, sha256


def digest_of(release):
    return sha256((release / "SHA256SUMS").read_bytes())


def test_an_intact_release_passes_and_says_how_little_that_shows(built):
    report = seamline.verify(built)
    listed = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=built, capture_output=True, check=True)
    assert (report.digest, report.samples) == (digest_of(built), 12)
    assert report.files == len(listed.stdout.splitlines())
    assert report.self_consistent_only
    assert "self-consistency only" in cli("verify", built).out
    assert "self-consistency" not in cli("verify", built, "--digest", report.digest).out


def test_changed_missing_and_extra_files_are_named_together(release):
    flip(release / "RESULTS.md", 3)
    (release / "results.json").unlink()
    (release / "report" / ".DS_Store").write_text("x")
    run = cli("verify", release, "--json")
    assert run.code == 1
    assert sorted(problem.split(":")[:2] for problem in run.json["problems"]) == [
        ["RESULTS.md", " has changed"],
        ["report/.DS_Store", " is an extra file"],
        ["results.json", " is missing"],
    ]


@pytest.mark.parametrize(
    "name",
    [TAR, PARQUET, "manifest.parquet", "candidates.parquet", "README.md", "schema.json", "provenance.json"],
)
def test_a_needed_file_is_missed_even_when_the_list_forgets_it(release, name):
    (release / name).unlink()
    rehash(release)
    assert problems(release) == [f"{name}: is missing"]


def test_only_the_files_of_a_checkout_are_outside_the_hashes(release):
    for name in (".gitattributes", ".git/config", ".cache/huggingface/download/x.lock"):
        (release / name).parent.mkdir(parents=True, exist_ok=True)
        (release / name).write_text("x")
    assert seamline.verify(release).samples == 12
    extra = [".cache/other", ".gitignore", "data/.gitattributes", "data/SHA256SUMS"]
    for name in extra:
        (release / name).write_text("x")
    assert [problem.split(":")[0] for problem in problems(release)] == extra


def test_a_stale_shard_fails_even_when_it_is_listed(release):
    (release / "parquet/train-0001.parquet").write_bytes((release / PARQUET).read_bytes())
    rehash(release)
    found = problems(release)
    assert_named(found, "parquet/train-0001.parquet", "extra file")
    assert_named(found, "README.md", "would load", "train-0001")


@pytest.mark.parametrize("path", ["../pipe", "data/../../pipe", "{}/pipe", "..\\pipe", "C:/pipe"])
def test_a_listed_path_outside_is_never_followed(release, tmp_path, path):
    os.mkfifo(tmp_path / "pipe")  # opening it would block for ever
    with (release / "SHA256SUMS").open("a") as sums:
        sums.write(f"{'0' * 64}  {path.format(tmp_path)}\n")
    (found,) = problems(release)
    assert "outside the release" in found


def test_a_shard_outside_is_never_followed(release, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    edit_json(release / "provenance.json", lambda facts: facts["shards"][0].update(tar="../pipe"))
    rehash(release)
    assert_named(problems(release), "provenance.json", "../pipe", "outside the release")


def test_links_out_and_special_files_are_not_opened(release, tmp_path):
    (release / "RESULTS.md").rename(tmp_path / "RESULTS.md")
    (release / "RESULTS.md").symlink_to(tmp_path / "RESULTS.md")
    (release / TAR).unlink()
    os.mkfifo(release / TAR)
    (release / "loop").symlink_to("loop")
    assert problems(release) == [
        "RESULTS.md: is a link to something outside the release, and was not followed",
        f"{TAR}: is not a regular file, and was not opened",
        "loop: is a link to nothing",
    ]


def test_a_listed_pickle_fails(release):
    (release / "inputs/extra.bin").write_bytes(pickle.dumps({"a": 1}))
    rehash(release)
    assert_named(problems(release), "inputs/extra.bin", "pickle")


def test_faults_of_a_git_checkout_name_their_remedy(release):
    (release / TAR).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    (release / "SHA256SUMS").write_bytes((release / "SHA256SUMS").read_bytes().replace(b"\n", b"\r\n"))
    found = problems(release)
    assert_named(found, TAR, "git lfs pull")
    assert_named(found, "SHA256SUMS", "autocrlf")


def test_a_malformed_list_is_named_by_line(release):
    lines = (release / "SHA256SUMS").read_text().splitlines()
    (release / "SHA256SUMS").write_text("\n".join([lines[0], "oops", *lines]) + "\n")
    assert problems(release) == [
        "SHA256SUMS: lists README.md twice",
        "SHA256SUMS: line 2 is not a SHA-256 and a file name",
    ]


def test_a_release_without_its_list_fails_and_another_folder_is_misuse(release, tmp_path):
    (release / "SHA256SUMS").unlink()
    assert problems(release) == ["SHA256SUMS: is missing"]
    assert [cli("verify", path).code for path in (tmp_path, tmp_path / "absent", release / TAR)] == [2, 2, 2]


def test_a_later_format_asks_for_an_upgrade_unless_it_is_damage(release):
    replace_text(release / "provenance.json", '"format_version": 1', '"format_version": 3')
    assert_named(problems(release), "provenance.json", "has changed")
    rehash(release)
    with pytest.raises(seamline.InputError, match=r"version 3.*upgrade"):
        seamline.verify(release)


@pytest.mark.parametrize("form", ["{}", " {}\n", "sha256:{}", "{}  SHA256SUMS", "{}  out/SHA256SUMS"])
def test_a_digest_is_taken_as_people_paste_it(built, form):
    assert not seamline.verify(built, digest=form.format(digest_of(built).upper())).self_consistent_only


@pytest.mark.parametrize("length", [0, 12, 63])
def test_an_empty_or_shortened_digest_is_refused(built, length):
    assert cli("verify", built, "--digest", digest_of(built)[:length]).code == 2


def test_a_file_name_cannot_drive_the_terminal(release):
    (release / "\x1b[2Jnotes").write_text("x")
    run = cli("verify", release)
    assert "\\x1b[2Jnotes" in run.err
    assert "\x1b" not in run.err


def test_a_deep_check_loads_no_heavy_library(built):
    code = "import sys, seamline; seamline.verify(sys.argv[1], deep=True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, built], text=True).split()
    assert "pyarrow" in loaded
    assert not {"torch", "transformers", "sklearn", "matplotlib", "datasets", "huggingface_hub"} & {*loaded}
