"""Which Dask worker gets which task. The scheduler and the workers are real, in threads on 127.0.0.1."""

import threading
from contextlib import contextmanager

import pytest
from distributed import LocalCluster, Status

from fakes.steps import OnGpu, WhoRuns
from seamline.engine.cluster import Cluster
from seamline.engine.runner import Engine
from seamline.errors import ServiceError


@pytest.fixture
def started(tmp_path, monkeypatch):
    import dask

    monkeypatch.setattr(Cluster, "LOOK_S", 0.05)

    @contextmanager
    def start(count):
        options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
        # No stealing and no resuming: only Seamline can then move a task.
        config = {"distributed.scheduler.work-stealing": False, "distributed.worker.memory.pause": False}
        with (
            dask.config.set(config),
            LocalCluster(
                n_workers=count,
                threads_per_worker=2,
                processes=False,
                protocol="tcp://",
                host="127.0.0.1",
                **options,
            ) as cluster,
            Engine(tmp_path, 1, cluster.scheduler_address) as engine,
        ):
            yield cluster, engine, sorted(cluster.workers.values(), key=lambda worker: worker.address)

    return start


def pause(worker):
    worker.loop.add_callback(setattr, worker, "status", Status.paused)


def soon_after_the_first_result(tmp_path, action):
    def watch():
        while not any(tmp_path.glob("steps/*/*")):
            threading.Event().wait(0.002)
        action()

    threading.Thread(target=watch, daemon=True).start()


def test_one_worker_of_a_machine_holds_a_gpu_model_and_runs_one_task_at_a_time(started):
    with started(3) as (_, engine, _):
        results = engine.map(OnGpu(), range(8))
        assert len({result["worker"] for result in results}) == 1
        assert {result["together"] for result in results} == {1}
        assert len({result["worker"] for result in engine.map(WhoRuns(), range(24))}) > 1


def test_workers_that_declare_a_gpu_each_hold_a_copy(started):
    with started(3) as (cluster, engine, workers):
        for worker in workers[1:]:
            cluster.sync(worker.set_resources, GPU=1)
        used = {result["worker"] for result in engine.map(OnGpu(), range(20))}
        assert used == {worker.address for worker in workers[1:]}


def test_another_worker_takes_over_from_a_lost_holder(started, tmp_path):
    with started(2) as (_, engine, workers):
        soon_after_the_first_result(tmp_path, lambda: workers[0].loop.add_callback(workers[0].close))
        results = engine.map(OnGpu(), range(20))
        assert results[-1]["worker"] == workers[1].address


def test_the_tasks_of_a_paused_worker_go_to_another(started, tmp_path):
    with started(2) as (_, engine, workers):
        soon_after_the_first_result(tmp_path, lambda: pause(workers[0]))
        assert engine.map(WhoRuns(), range(40))[-1]["worker"] == workers[1].address


@pytest.mark.parametrize("step", [WhoRuns(), OnGpu()])
def test_a_cluster_that_stays_paused_stops_the_build(started, tmp_path, monkeypatch, step):
    monkeypatch.setattr(Cluster, "PAUSED_S", 0.3)
    with started(1) as (_, engine, workers):
        soon_after_the_first_result(tmp_path, lambda: pause(workers[0]))
        with pytest.raises(ServiceError, match=r"paused.*more memory"):
            engine.map(step, range(100))
