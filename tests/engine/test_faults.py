"""Whatever stops a build, the previous release stays whole and a rerun reaches the same digest."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial

import psutil
import pytest

import seamline
from fakes.steps import Crash, LoadLate
from seamline.engine import hashes
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.io.canonical import file_sha256
from seamline.release import shards, staging
from seamline.sources import parts
from support import cli, write_pairs, write_recipe


@dataclass
class Job:
    folder: object
    digest: str = ""

    def arguments(self, workers=1):
        paths = [self.folder / "recipe.yaml", "-o", self.folder / "out", "--cache", self.folder / "cache"]
        return ["build", *map(str, paths), "--workers", str(workers), "--json"]

    def start(self, workers=2):
        command = [sys.executable, "-m", "seamline", *self.arguments(workers)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A script's background job ignores Ctrl-C, and the build would inherit that.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, **pipes, process_group=0, preexec_fn=heed)

    def on_disk(self):
        seamline.verify(self.folder / "out")
        return seamline.open_release(self.folder / "out").digest

    def finishes(self):
        assert cli(*self.arguments()).json["digest"] == self.digest == self.on_disk()
        assert not [path for path in self.folder.glob(".out*") if path.is_dir()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("job"))
    write_pairs(job.folder, 16)
    write_recipe(job.folder, release={"shard_mb": 0.2})
    job.digest = cli(*job.arguments()).json["digest"]
    return job


@pytest.fixture
def job(finished, built, tmp_path):
    """A build still to do, with another release in its place. Only its audio steps are not cached."""
    folder = shutil.copytree(
        finished.folder, tmp_path / "job", ignore=shutil.ignore_patterns("out", "parts", "join")
    )
    shutil.copytree(built, folder / "out")
    return Job(folder, finished.digest)


@pytest.fixture
def previous(built):
    return seamline.open_release(built).digest


def wait_for(process, text):
    assert any(text in line for line in process.stderr), f"the build never said {text!r}"


@pytest.mark.parametrize(
    ("stage", "how"),
    [("Storing parts", signal.SIGINT), ("Writing shards", signal.SIGKILL)],
)
def test_a_stopped_build_leaves_no_process_and_no_partial_release(job, previous, stage, how):
    with job.start() as process:
        wait_for(process, stage)
        children = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        assert "Traceback" not in process.stderr.read()  # it ends when the workers have gone too
    assert process.returncode in (130, -9)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 2)[1])
    assert job.on_disk() in (previous, job.digest)
    job.finishes()


def test_two_builds_share_a_cache_and_an_output(job):
    processes = [job.start(1), job.start(1)]
    assert all(job.digest in process.communicate()[0] for process in processes)
    job.finishes()


def test_a_worker_that_loads_a_model_is_not_restarted(tmp_path):
    with Engine(tmp_path, 2) as engine:
        assert len({result["pid"] for result in engine.map(LoadLate(), range(16))}) <= 2


def test_a_crashed_worker_stops_the_build_with_a_remedy(tmp_path):
    with Engine(tmp_path, 2) as engine, pytest.raises(seamline.ServiceError, match="worker process died"):
        engine.map(Crash(), [1, 2, 3])
    assert (tmp_path / "crashed").exists()


@pytest.mark.parametrize(("owner", "name"), [(Store, "put"), (shards, "_end_tar")])
def test_a_full_disk(job, previous, monkeypatch, owner, name):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, full)
        run = cli(*job.arguments())
    assert run.code == 3 and "No space left" in run.err
    assert job.on_disk() == previous
    job.finishes()


def test_a_damaged_cache_heals(job):
    job.finishes()
    rng = random.Random(0)
    for path in sorted((job.folder / "cache").rglob("*")):
        if path.is_file() and (fate := rng.random()) < 0.3:
            data = path.read_bytes()
            path.unlink() if fate < 0.1 else path.write_bytes(
                data[:-1] + bytes([data[-1] ^ 1]) if fate < 0.2 else b""
            )
    shutil.rmtree(job.folder / "out")
    job.finishes()


@pytest.mark.parametrize("tick_ns", [10**12, 0], ids=["young", "settled"])
def test_a_source_that_changes_during_the_build_poisons_nothing(job, previous, monkeypatch, tick_ns):
    source, read = job.folder / "audio/003B.wav", parts.cut_out
    original, before = source.read_bytes(), source.stat()
    monkeypatch.setattr(hashes, "_TICK_NS", tick_ns)

    def meddle(path, spans):
        source.write_bytes(original[:-2] + bytes(255 - byte for byte in original[-2:]))
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
        return read(path, spans)

    with monkeypatch.context() as patch:
        patch.setattr(parts, "cut_out", meddle)
        run = cli(*job.arguments())
    assert run.code == 2 and "audio/003B.wav changed during the build" in run.err
    assert job.on_disk() == previous
    source.write_bytes(original)
    job.finishes()


@pytest.mark.parametrize(("tick_ns", "again"), [(10**12, True), (0, False)], ids=["young", "settled"])
def test_only_a_young_source_is_hashed_again_as_it_is_decoded(job, monkeypatch, tick_ns, again):
    reads = []
    monkeypatch.setattr(hashes, "_TICK_NS", tick_ns)
    monkeypatch.setattr(parts, "file_sha256", lambda path: reads.append(path) or file_sha256(path))
    assert cli(*job.arguments()).code == 0
    assert bool(reads) == again


@pytest.mark.parametrize("exchange", [True, False])
def test_a_checkout_survives_a_new_release(job, monkeypatch, exchange):
    if not exchange:
        monkeypatch.setattr(staging, "_exchange", lambda *_: False)
    (job.folder / "out/.git").mkdir()
    (job.folder / "out/.git/HEAD").write_text("mine")
    job.finishes()
    assert (job.folder / "out/.git/HEAD").read_text() == "mine"


def test_a_swap_that_was_killed_halfway_is_undone(job, previous):
    (job.folder / "out").rename(job.folder / ".out.seamline-previous")
    with staging.locked(job.folder / "out"):
        assert job.on_disk() == previous


@pytest.mark.parametrize("is_release", [True, False])
def test_other_peoples_files_are_never_deleted(job, is_release):
    (job.folder / "out/notes.txt").write_text("mine")
    if not is_release:
        (job.folder / "out/provenance.json").unlink()
    run = cli(*job.arguments())
    assert run.code == 2 and ("notes.txt" if is_release else "not a release") in run.err
    assert (job.folder / "out/notes.txt").read_text() == "mine"


def test_pruning_keeps_paid_answers_recent_work_and_foreign_files(job):
    job.finishes()
    cache = job.folder / "cache"
    paid, foreign = cache / "paid/ab" / f"{'ab' * 32}.json", cache / "blobs/notes.txt"
    paid.parent.mkdir(parents=True)
    for path in (paid, foreign):
        path.write_text("{}")
    long_ago = time.time() - 40 * 86_400
    for path in (*cache.glob("blobs/*/*"), *cache.glob("steps/join/*"), paid):
        os.utime(path, (long_ago, long_ago))

    recent = cli("cache", "--cache", cache, "--prune", "--older-than", 30, "--json").json
    assert "join" not in recent["steps"]
    assert cli(*job.arguments()).json["steps"]["parts"]["computed"] == 0
    emptied = cli("cache", "--cache", cache, "--prune", "--json").json
    assert (emptied["bytes"], emptied["paid"]["files"]) == (2, 1)
    assert cli("cache", "--cache", cache, "--prune", "--paid", "--json").json["bytes"] == 0
    assert foreign.exists()
