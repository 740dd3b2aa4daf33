import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import netuq as nq
from netuq.runtime import workers
from netuq.runtime.blocks import run_blocks


def numbers(task, count, *, threads=False, **options):
    return [int(block["n"]) for block in run_blocks(task, range(count), options, label="", threads=threads)]


def study(samples=20_000, **options):
    given = nq.load("mechano"), nq.load_experiments("mechano")
    return nq.uq.parameters(*given, vary={"w": "uniform(0.8, 1)"}, samples=samples, seed=1, **options)


def dying_task(marker=None):
    """Its process dies at block 20: each time, or only until the marker is there."""

    def task(block):
        if block == 20 and not (marker and marker.exists()):
            if marker:
                marker.touch()
            os._exit(1)
        return {"n": np.array(block)}

    return task


def counting_task(log):
    """Notes the process each time that it is unpacked."""

    def unpack():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return lambda block: time.sleep(0.01) or {"n": np.array(block)}

    class Task:
        def __reduce__(self):
            return unpack, ()

    return Task()


def test_one_worker_two_and_an_executor_agree():
    with ThreadPoolExecutor(3) as threads:
        tables = [
            study(**options).table for options in ({"workers": 1}, {"workers": 2}, {"executor": threads})
        ]
    assert tables[0].equals(tables[1])
    assert tables[0].equals(tables[2])


def test_results_come_in_order_and_few_wait():
    started = []

    def task(block):
        started.append(block)
        time.sleep(0.002 * (block % 3))
        return {"n": np.array(block), "bulk": np.empty(2**20)}

    for at, block in enumerate(run_blocks(task, range(100), {"workers": 2}, label="", threads=True)):
        assert block["n"] == at
        assert len(started) - at < 10


def test_threads_take_turns_at_a_task_that_cannot_be_shared():
    busy = threading.Lock()

    def task(block):
        assert busy.acquire(blocking=False)
        time.sleep(0.002)
        busy.release()
        return {"n": np.array(block)}

    with ThreadPoolExecutor(4) as threads:
        assert numbers(task, 20, executor=threads) == list(range(20))


def test_something_else_is_no_executor():
    with pytest.raises(nq.InputError, match="executor takes"):
        study(executor=4)


@pytest.mark.slow
def test_a_process_pool_unpacks_the_task_once_and_reports_a_death(tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert numbers(counting_task(tmp_path / "log"), 100, executor=pool) == list(range(100))
        unpacked = (tmp_path / "log").read_text().split()
        assert len(unpacked) == len(set(unpacked))
        with pytest.raises(nq.SimulationError, match="A worker died"):
            numbers(dying_task(), 40, executor=pool)


@pytest.mark.slow
def test_local_processes_survive_a_death_but_not_endless_ones(tmp_path):
    assert numbers(dying_task(tmp_path / "died"), 40, workers=2) == list(range(40))
    assert (tmp_path / "died").exists()
    with pytest.raises(nq.SimulationError, match="keep dying"):
        numbers(dying_task(), 40, workers=2)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals to a group of processes")
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_local_processes_end_quietly_with_their_parent(how):
    script = """
import os, time
from netuq.runtime.blocks import run_blocks
task = lambda block: os.write(1, b"x") and time.sleep(100)
try:
    list(run_blocks(task, range(9), {"workers": 2}, label="", threads=False))
except KeyboardInterrupt:
    pass
"""
    default = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", default + script], start_new_session=True, **pipes)
    assert process.stdout.read(2) == b"xx"
    if how == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    # The pipes close only when the workers have ended too.
    assert b"Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    # The scheduler would otherwise serve HTTP on port 8787 of every interface.
    where = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **where) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connection:
        connection.wait_for_workers(2)
        yield connection


@pytest.mark.slow
class TestDask:
    def test_agrees_with_one_worker(self, client):
        assert study(executor=client).table.equals(study(workers=1).table)

    def test_the_command_line_takes_an_address(self, cluster, cli, tmp_path):
        command = [
            "uq",
            "parameters",
            "mechano",
            "mechano",
            "--vary",
            "n=uniform(1,3)",
            "--seed",
            1,
            "--json",
        ]
        where = ["--scheduler", cluster.scheduler_address, "--checkpoint", tmp_path]
        before = cluster.scheduler.n_tasks
        assert cli(*command, *where).json == cli(*command).json
        assert cluster.scheduler.n_tasks > before

    def test_a_study_file_gives_the_same_results(self, cluster, cli, tmp_path):
        file = tmp_path / "study.yaml"
        file.write_text("{model: mechano, experiments: mechano, seed: 1, analyses: [uq.gates]}")
        before = cluster.scheduler.n_tasks
        far = cli("run", file, "-o", tmp_path / "far", "--json", "--scheduler", cluster.scheduler_address)
        assert far.json["analyses"] == cli("run", file, "-o", tmp_path / "near", "--json").json["analyses"]
        assert cluster.scheduler.n_tasks > before

    def test_each_worker_gets_the_task_once(self, client, tmp_path):
        assert numbers(counting_task(tmp_path / "log"), 300, executor=client) == list(range(300))
        unpacked = (tmp_path / "log").read_text().split()
        assert len(unpacked) == len(set(unpacked)) == 2

    def test_an_error_on_a_worker_is_raised_here(self, client):
        with pytest.raises(nq.InputError, match="Unknown bundled model"):
            numbers(lambda block: nq.load("nothing"), 4, executor=client)

    def test_a_worker_with_another_netuq_is_refused(self, client, monkeypatch):
        monkeypatch.setattr(workers, "source_hash", lambda: "another")
        with pytest.raises(nq.InputError, match="another version"):
            study(executor=client)

    def test_a_worker_killed_midway_changes_nothing(self, client, monkeypatch):
        import psutil

        def result(pool, future, batch):
            if batch[0] > 50_000 and not killed:
                # The worker that holds the task, so that the other may have to fetch it anew.
                holder = client.who_has([pool._sent])[pool._sent.key][0]
                killed.append(client.run(os.getpid, workers=[holder])[holder])
                psutil.Process(killed[0]).kill()
            return wait(pool, future, batch)

        wait, killed = workers._Cluster.result, []
        monkeypatch.setattr(workers._Cluster, "result", result)
        assert study(200_000, executor=client).table.equals(study(200_000, workers=1).table)
        assert killed

    def test_a_lost_scheduler_stops_a_study_which_then_resumes(self, client, monkeypatch, tmp_path):
        from distributed import Future
        from distributed.comm import CommClosedError

        def lost(*_arguments):
            raise CommClosedError

        file = tmp_path / "study.yaml"
        file.write_text("{model: mechano, experiments: mechano, analyses: [{run: uq.gates, figures: []}]}")
        with monkeypatch.context() as patch:
            patch.setattr(Future, "result", lost)
            with pytest.raises(nq.SimulationError, match=r"^The connection .* was lost"):
                nq.run_study(file, tmp_path / "out", executor=client)
        assert not (tmp_path / "out/report.html").exists()
        assert nq.run_study(file, tmp_path / "out", executor=client)["uq-gates"].record.status == "done"

    @pytest.mark.parametrize("listens", [False, True])
    def test_an_unreachable_scheduler_fails_soon(self, cli, listens, monkeypatch):
        pytest.importorskip("distributed")
        monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.5)
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            if listens:
                silent.listen()
            address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
            finished = cli("uq", "gates", "mechano", "mechano", "--scheduler", address)
        assert finished.code == 2
        assert f"Cannot reach a Dask scheduler at {address}" in finished.err
