"""Where a release may be written, and what a rebuild must leave alone."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from seamline.errors import InputError
from seamline.release import in_place, staging
from support import cli


def rebuild(built, output, *options):
    return cli("build", built.parent / "recipe.yaml", "-o", output, "--workers", 1, *options)


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["README.md", "RESULTS.md", "recipe.yaml"])
def test_a_file_that_was_edited_by_hand_is_not_erased(built, release, name):
    edited = (release / name).read_text() + "\n# Thanks\n"
    (release / name).write_text(edited)
    run = rebuild(built, release)
    assert run.code == 2 and f"- {name}" in run.err and "`card:`" in run.err
    assert (release / name).read_text() == edited
    (release / name).unlink()
    assert rebuild(built, release).code == 0 and contents(release) == contents(built)


@pytest.mark.parametrize("mode", [0o700, 0o2770])
def test_the_folder_keeps_its_mode(built, tmp_path, mode):
    (output := tmp_path / "out").mkdir()
    output.chmod(mode)
    assert rebuild(built, output).code == 0
    assert stat.S_IMODE(output.stat().st_mode) == mode


def test_a_real_mount_point_is_filled(built, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("this system lets no user mount a folder")
    volume, mounted = tmp_path / "volume", tmp_path / "mounted"
    (volume / "lost+found").mkdir(parents=True)
    mounted.mkdir()
    script = 'mount --bind "$1" "$2" && exec "$3" -m seamline build "$4" -o "$2" --workers 1'
    arguments = [volume, mounted, sys.executable, built.parent / "recipe.yaml"]
    subprocess.run(["unshare", "-Urm", "sh", "-c", script, "sh", *arguments], check=True, capture_output=True)
    assert contents(volume) == contents(built) | {"lost+found": False}


def test_the_working_folder_stays_the_working_folder(built, release, monkeypatch):
    (release / ".git").mkdir()
    (release / "manifest.parquet").unlink()
    monkeypatch.chdir(release)
    assert rebuild(built, ".").code == 0
    assert contents(Path()) == contents(built) | {".git": False}


def test_a_move_that_was_killed_at_any_step_is_finished(tmp_path, monkeypatch):
    def fill(folder, *files):
        for name in (*files, "provenance.json"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f'"seamline" {files}')
        staging.write_sums(folder)
        return contents(folder)

    def dying(real):
        def call(*arguments, **keywords):
            if next(lives, None) is None:
                raise KeyboardInterrupt
            return real(*arguments, **keywords)

        return call

    monkeypatch.setattr(in_place, "is_needed", lambda _: True)
    for steps in range(100):
        output = tmp_path / str(steps)
        fill(output, "both", "old/a", "old/b")
        lives = iter(range(steps))
        try:
            with monkeypatch.context() as patch, staging.staged(output) as folder:
                new = fill(folder, "both", "new/a")
                for name in ("replace", "unlink"):
                    patch.setattr(os, name, dying(getattr(os, name)))
            break
        except KeyboardInterrupt:
            assert steps < 2 or not (output / "SHA256SUMS").exists()
        staging.check_replaceable(output)
        with staging.locked(output):
            assert contents(output) == new
    assert steps > 8 and contents(output) == new


@pytest.mark.parametrize("by_option", [True, False])
def test_a_cache_inside_the_output_is_refused_first(built, tmp_path, monkeypatch, by_option):
    cache = tmp_path / "out/cache"
    if not by_option:
        monkeypatch.setenv("SEAMLINE_CACHE", str(cache))
    run = rebuild(built, tmp_path / "out", *(["--cache", cache] if by_option else []))
    assert run.code == 2 and "lies inside the output" in run.err and not list(tmp_path.iterdir())


def test_an_output_that_cannot_be_made_is_refused_first(built, tmp_path):
    (tmp_path / "file").touch()
    run = rebuild(built, tmp_path / "file/out", "--cache", tmp_path / "cache")
    assert run.code == 2 and "is a file" in run.err and not (tmp_path / "cache").exists()


@pytest.mark.parametrize("how", ["new", "exchange", "two renames", "in place"])
def test_all_is_on_the_disk_before_the_earlier_release_is_touched(built, release, monkeypatch, how):
    if how == "new":
        shutil.rmtree(release)
    else:
        (release / "manifest.parquet").unlink()
    earlier, calls = {path.stat().st_ino for path in release.rglob("*")}, []

    def record(owner, name, subject):
        real = getattr(owner, name)

        def call(first, *rest, **keywords):
            calls.append((name, subject(first, **keywords)))
            return real(first, *rest, **keywords)

        monkeypatch.setattr(owner, name, call)

    if how == "two renames":
        monkeypatch.setattr(staging, "_exchange", lambda *_: False)
    monkeypatch.setattr(in_place, "is_needed", lambda _: how == "in place")
    record(os, "fsync", lambda descriptor: os.fstat(descriptor).st_ino)
    record(
        os,
        "unlink",
        lambda path, dir_fd=None: (
            os.access(path, os.F_OK, dir_fd=dir_fd) and os.stat(path, dir_fd=dir_fd).st_ino in earlier
        ),
    )
    for owner, name in ((os, "rename"), (staging, "_exchange")):
        record(owner, name, lambda path: "staging" in Path(path).name)
    assert rebuild(built, release).code == 0

    swap = next(at for at, call in enumerate(calls) if call in (("rename", True), ("_exchange", True)))
    flushed = {inode for name, inode in calls[:swap] if name == "fsync"}
    staged = [path for path in (release, *release.rglob("*")) if path.is_file() or how != "in place"]
    assert {path.stat().st_ino for path in staged} <= flushed
    assert ("unlink", True) not in calls[:swap]
    deletion = len(calls) if how == "new" else calls.index(("unlink", True))
    assert ("fsync", (release if how == "in place" else release.parent).stat().st_ino) in calls[swap:deletion]


def test_a_shared_folder_keeps_the_users_files(tmp_path):
    product = staging.Product("a thing", lambda _: {"old/a": None, "b": None}, shared=True)
    staging.write_files(tmp_path / "out", [("old/a", b"1"), ("b", b"1"), ("notes", b"mine")])
    with staging.writing(tmp_path / "out", product) as folder:
        (folder / "b").write_bytes(b"2")
    assert contents(tmp_path / "out") == {"b": b"2", "notes": b"mine"}
    with pytest.raises(InputError, match="- notes"), staging.writing(tmp_path / "out", product) as folder:
        (folder / "notes").write_bytes(b"ours")
    assert contents(tmp_path / "out") == {"b": b"2", "notes": b"mine"}
