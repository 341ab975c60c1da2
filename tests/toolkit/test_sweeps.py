import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack

import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import FIXTURES

import neuromata as nm
from neuromata.experiments import tomita
from neuromata.experiments.executors import open_executor

TARGET = nm.named_machine("tomita4")
SAMPLE = nm.make_sample(TARGET, 80, max_length=9)


def sweep(path, **options):
    settings = [nm.TrainingSettings(), nm.TrainingSettings(units=16)]
    grid = {
        "methods": ["dolce", "quantize"],
        "settings": settings,
        "seeds": range(3),
        "target": TARGET,
    }
    return nm.sweep({"t4": SAMPLE}, path, **grid, **options)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    trials = sweep(tmp_path_factory.mktemp("sweep") / "r.jsonl")
    assert len(trials) == 12 and all(trial.exact for trial in trials if trial.method == "dolce")
    return trials


def test_a_stopped_sweep_resumes_on_other_workers(reference, tmp_path):
    def stop(done, _):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(path := tmp_path / "r.jsonl", progress=stop)
    path.write_text(path.read_text() + '{"key": "cut sh')
    counts = []
    with open_executor(workers=1) as processes:
        assert (
            sweep(path, executor=processes, progress=lambda done, _: counts.append(done))
            == reference
        )
    assert (counts, len(path.read_text().splitlines())) == (list(range(5, 13)), 12)


@pytest.mark.parametrize("content", ["precious", "precious\n", '{"other": 1}\n'])
def test_another_file_is_left_alone(file, content):
    with pytest.raises(nm.NeuromataError, match="other than a sweep"):
        sweep(path := file("r.jsonl", content))
    assert path.read_text() == content


@pytest.mark.slow
def test_on_dask_with_a_worker_ended_in_mid_run(reference, tmp_path):
    with ExitStack() as stack:
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        address, workers = cluster.scheduler_address, []
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--host",
            "127.0.0.1",
        ]
        for _ in range(2):
            options = ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
            workers.append(stack.enter_context(subprocess.Popen(command + options, cwd=tmp_path)))
            stack.callback(workers[-1].kill)
        with Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        executor = stack.enter_context(open_executor(address))
        trials = sweep(
            tmp_path / "r.jsonl",
            executor=executor,
            progress=lambda done, _: done == 2 and workers[0].kill(),
        )
        assert trials == reference and workers[0].poll() is not None
        assert nm.train(SAMPLE, executor=executor).history == nm.train(SAMPLE).history


def test_the_tomita_experiment(monkeypatch, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    monkeypatch.setattr(tomita, "PROTOCOL", {"tomita2": tomita.PROTOCOL["tomita2"]})
    with ThreadPoolExecutor(1) as pool:
        cells = tomita.tomita_table(pool, nm.TrainingSettings(), 1, 0, lambda *_: None)
    assert [cell.method for cell in cells] == list(tomita.COLUMNS) and cells[-1].errors == [0]
    words = {tuple(map(str, row[row >= 0])) for row in tomita._test_words("tomita2", 0)}
    assert words.isdisjoint(tomita.training_sample("tomita2", 0).words)
    tomita.plot_tomita(cells).save(tmp_path / "figure.png")


def once(path, **options):
    even = nm.Sample(["", "a", "aa", "aaa"], labels=[True, False, True, False])
    settings = [nm.TrainingSettings(units=4, restarts=1, fits=1)]
    return nm.sweep({"even": even}, path, settings=settings, **options)[0]


def test_a_limit_is_honoured_and_leaves_the_trial_undone(tmp_path):
    stopped = once(path := tmp_path / "r.jsonl", limits=nm.Limits(dense_weights=1))
    assert "dense_weights" in stopped.problem and not path.read_text()
    assert once(path, seeds=np.arange(1)).problem is None


def test_two_sweeps_do_not_share_a_file(tmp_path):
    def second(*_):
        with pytest.raises(nm.NeuromataError, match="another sweep"):
            once(tmp_path / "r.jsonl")

    pytest.importorskip("fcntl")
    once(tmp_path / "r.jsonl", progress=second)
    assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 1


def test_stored_results_still_count_even_when_edited(file):
    line = (FIXTURES / "sweep-v1.jsonl").read_text()
    trial = once(path := file("r.jsonl", line), progress=pytest.fail)
    assert (trial.converged, trial.states) == (True, 2)
    path.write_text(line.replace('"units": 4', '"typo": 4').strip())
    assert once(path, progress=pytest.fail) == trial
    path.write_text(line + line.replace('"converged": true', '"converged": "yes"'))
    with pytest.raises(nm.NeuromataError, match="line 2 holds something other"):
        once(path)


def test_a_dead_worker_is_a_clear_error(tmp_path):
    with pytest.raises(nm.NeuromataError, match="a worker died"), open_executor(workers=1) as pool:
        pool.submit(os._exit, 1).result()


def test_results_survive_a_dead_worker(tmp_path):
    class Failing(Executor):
        def submit(self, function, trial, *arguments):
            future = Future()
            if trial.seed:
                future.set_result(function(trial, *arguments))
            else:
                future.set_exception(BrokenExecutor())
            return future

    with pytest.raises(nm.NeuromataError, match="keeps 1 of 2 trials"):
        once(tmp_path / "r.jsonl", seeds=[0, 1], executor=Failing())
    assert '"seed": 1' in (tmp_path / "r.jsonl").read_text()


def test_a_cluster_without_workers_is_noticed(caplog):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as cluster, open_executor(cluster.scheduler_address):
        deadline = time.monotonic() + 30
        while "has no workers" not in caplog.text:
            assert time.monotonic() < deadline
            time.sleep(0.05)
