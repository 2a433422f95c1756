"""A real Dask scheduler and worker processes, on 127.0.0.1."""

import socket
import threading
import time

import pytest
from distributed import LocalCluster

import seamline
from support import write_pairs, write_recipe

OWN_STEP = """
import seamline

@seamline.step(fields=[seamline.Field("peak", "number", "The highest sample.")])
def peak(sample):
    return {"peak": sample.audio("partA")[0].max()}
"""


def test_a_cluster_gives_the_local_digest_though_a_worker_is_killed(tmp_path):
    import psutil

    write_pairs(tmp_path, 40)
    (tmp_path / "mine.py").write_text(OWN_STEP)
    recipe, cache = (
        write_recipe(tmp_path, steps=[{"use": "mine.py:peak"}], release={"shard_mb": 1}),
        tmp_path / "shared",
    )
    local = seamline.build(recipe, output=tmp_path / "local", workers=1)
    killed = []

    def kill_midway(worker):
        while not any(cache.glob("steps/parts/*")):
            time.sleep(0.005)
        psutil.Process(worker.pid).kill()
        killed.append(bool(list(cache.glob("steps/own-step/*"))))

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        threading.Thread(target=kill_midway, args=[cluster.workers[0]], daemon=True).start()
        result = seamline.build(
            recipe, output=tmp_path / "out", cache=cache, workers=1, scheduler=cluster.scheduler_address
        )
        assert cluster.scheduler.n_tasks > 10
    assert killed == [False]
    assert result["steps"]["shards"]["computed"] > 1
    assert (result["digest"], result["steps"]["own-step"]["computed"]) == (local["digest"], 40)


def test_an_absent_scheduler_is_a_clear_error(built, tmp_path, monkeypatch):
    monkeypatch.setattr("seamline.engine.cluster.Cluster.CONNECT_S", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(seamline.ServiceError, match="Cannot reach a Dask scheduler"):
            seamline.build(built.parent / "recipe.yaml", output=tmp_path / "out", scheduler=address)
