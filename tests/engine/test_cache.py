"""Results lie many to a file, and a file's hash is remembered until the file changes."""

import os
import random
import shutil
import time
from dataclasses import dataclass

import pytest

from fakes.steps import Fed
from seamline.engine import hashes, results, upkeep
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Step
from seamline.engine.store import DamagedCache, Store
from seamline.io.canonical import file_sha256, fingerprint, sha256


@dataclass(frozen=True)
class Square(Step):
    name = title = "square"
    stop_at: int | None = None

    def run(self, store, item):
        if item == self.stop_at:
            raise KeyboardInterrupt
        return {"square": item * item}


@dataclass(frozen=True)
class Keep(Step):
    name = title = "keep"

    def run(self, store, item):
        return {"ref": store.put(item.encode())}


def squares(cache, items, step=None):
    with Engine(cache, 1) as engine:
        assert [result["square"] for result in engine.map(step or Square(), items)] == [n * n for n in items]
    return engine.computed["square"], engine.reused["square"]


def test_many_results_share_few_files_and_each_is_computed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "_MOST_ENTRIES", 400)
    assert squares(tmp_path, [*range(1_000), 5, 5]) == (1_000, 0)
    assert len(list(tmp_path.glob("steps/square/*"))) == 2 * 3
    assert squares(tmp_path, Repeatable(lambda: range(1_010, 989, -1))) == (11, 10)


def test_a_stopped_batch_keeps_what_it_had_finished(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        squares(tmp_path, range(20), Square(stop_at=7))
    assert squares(tmp_path, range(20)) == (13, 7)


@pytest.mark.parametrize("seed", range(12))
def test_any_damage_to_a_log_or_its_index_costs_only_work(tmp_path, seed):
    rng = random.Random(seed)
    squares(tmp_path, range(50))
    path = sorted(tmp_path.glob("steps/square/*"))[seed % 2]
    data = bytearray(path.read_bytes())
    for at in rng.sample(range(len(data)), 5):
        data[at] ^= 1 << rng.randrange(8)
    path.unlink() if seed < 2 else path.write_bytes(data[: rng.randrange(len(data)) if seed < 6 else None])
    assert squares(tmp_path, range(50))[0] > 0
    assert squares(tmp_path, range(50)) == (0, 50)


def test_a_cache_with_a_file_for_each_result_is_still_read(tmp_path):
    key, body = fingerprint(fingerprint("square", 1, {}, {}), 3), b'{"square":9}'
    (path := tmp_path / "steps/square" / key[:2] / key).parent.mkdir(parents=True)
    path.write_bytes(sha256(key.encode() + body).encode() + body)
    assert squares(tmp_path, [2, 3]) == (1, 1)


def test_a_run_that_a_lost_blob_stopped_is_followed_by_one_that_makes_it_again(tmp_path):
    def read():
        with Engine(tmp_path, 1) as engine:
            return engine.store.get(engine.map(Keep(), ["words"])[0]["ref"])

    read()
    shutil.rmtree(tmp_path / "blobs")
    with pytest.raises(DamagedCache):
        read()
    assert read() == b"words" and not Store(tmp_path).damage_mark.exists()


def test_using_a_log_keeps_it_and_its_blobs_from_being_pruned(tmp_path):
    for words in ("used", "unused"):
        Engine(tmp_path, 1).map(Keep(), [words])
    for path in tmp_path.glob("*/*/*"):
        os.utime(path, (0, 0))
    Engine(tmp_path, 1).map(Keep(), ["used"])
    assert upkeep.prune(Store(tmp_path), 30)["files"] == 3
    assert [path.read_bytes() for path in tmp_path.glob("blobs/*/*")] == [b"used"]


def test_workers_prepare_whole_batches_for_the_process_that_holds_the_model(tmp_path):
    with Engine(tmp_path, 2) as engine:
        done = engine.map(Fed(), range(7))
    assert [result["batch"] for result in done] == [[0, 1, 2]] * 3 + [[3, 4, 5]] * 3 + [[6]]
    assert {result["finished"] for result in done} == {os.getpid()}
    assert os.getpid() not in {result["prepared"] for result in done}


def test_a_file_is_read_again_only_while_it_is_young_or_after_it_changed(tmp_path, monkeypatch):
    path, store, reads = tmp_path / "take.wav", Store(tmp_path / "cache"), []
    monkeypatch.setattr(hashes, "file_sha256", lambda name: reads.append(name) or file_sha256(name))

    def reads_for(content):
        reads.clear()
        assert list(hashes.file_hashes(store, [str(path)])) == [sha256(content)]
        return len(reads)

    path.write_bytes(b"first")
    monkeypatch.setattr(hashes, "_TICK_NS", 10**12)
    assert [reads_for(b"first") for _ in range(2)] == [1, 1]
    monkeypatch.setattr(hashes, "_TICK_NS", 0)
    time.sleep(0.02)
    assert [reads_for(b"first") for _ in range(2)] == [1, 0]
    before = path.stat()
    path.write_bytes(b"other")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reads_for(b"other") == 1
