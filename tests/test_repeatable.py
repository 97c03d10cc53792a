"""One seed, one result: across fits, threads, workers and interruptions."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.inference.training.learner import Learner

GRAPH, _ = problem()

FIT_AND_COMPARE_STATE = """
import hashlib, random, warnings
import numba, numpy as np, pyro, threadpoolctl, torch
from planted import problem, quick

def state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return pools, {
        "seeds": (random.getstate(), np.random.get_state()[1].tolist()),
        "torch seed": torch.get_rng_state().tolist(),
        "store": {name: value.item() for name, value in pyro.get_param_store().items()},
        "threads": torch.get_num_threads(),
        "filters": list(warnings.filters),
        "checks": (pyro.poutine.is_validation_enabled(), torch.is_grad_enabled()),
    }

pyro.param("mine", torch.tensor(3.0))
graph, model = problem(4500, features=140, degree=5)[0], quick()
pools, before = state()
fit = model.fit(graph, seed=5)
later_pools, after = state()
changed = [name for name in before if before[name] != after[name]]
assert not changed, changed
assert pools.items() <= later_pools.items()
print(hashlib.sha256(fit.probabilities.tobytes() + fit.state.edges.p_real.tobytes()).hexdigest())
"""


def test_any_thread_count_gives_one_result_and_leaves_global_state_alone():
    def digest(threads):
        counts = dict.fromkeys(
            ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads
        )
        done = subprocess.run(
            [sys.executable, "-c", FIT_AND_COMPARE_STATE],
            cwd=Path(__file__).parent,
            env=os.environ | counts | {"OMP_WAIT_POLICY": "passive"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert digest("1") == digest("3")


def test_fits_in_one_process_leave_each_other_alone():
    first = quick().fit(GRAPH, seed=1)
    kept, other = first.probabilities, quick().fit(GRAPH, seed=2)
    with joblib.parallel_config("threading", n_jobs=2):
        again = quick().fit(GRAPH, seed=1)
    np.testing.assert_array_equal(first.probabilities, kept)
    np.testing.assert_array_equal(again.probabilities, kept)
    assert not np.array_equal(other.probabilities, kept)


@pytest.mark.parametrize("refit_every", [None, 8])
def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, monkeypatch, refit_every):
    model = quick(training=bp.Training(epochs=25, refit_every=refit_every))
    whole, step, steps = model.fit(GRAPH), Learner.step, []

    def counted(self, inputs, generator):
        steps.append(None)
        if len(steps) == 15:
            raise KeyboardInterrupt
        step(self, inputs, generator)

    monkeypatch.setattr(Learner, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(GRAPH, checkpoint=tmp_path)
    resumed = model.fit(GRAPH, checkpoint=tmp_path)
    assert len(steps) == 15 + 15, "it goes on from step 10"
    np.testing.assert_array_equal(resumed.probabilities, whole.probabilities)
    with pytest.raises(ValueError, match="another graph, model, seed"):
        model.fit(GRAPH, seed=1, checkpoint=tmp_path)


def test_a_truncated_checkpoint_names_its_file(tmp_path):
    quick().fit(GRAPH, checkpoint=tmp_path)
    whole = (path := tmp_path / "training.zip").read_bytes()
    for size in (0, len(whole) // 2):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"training\.zip is truncated.*Delete"):
            quick().fit(GRAPH, checkpoint=tmp_path)


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_result():
    distributed = pytest.importorskip("distributed")
    model = quick(inference=bp.SVI(steps=5, draws=2, restarts=2))

    def work():
        return bp.cross_validate(model, GRAPH, folds=2).predictions, model.fit(GRAPH).probabilities

    serial, killed = work(), []
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker():
            for _ in range(6000):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    os.kill(pids[busy[0]], 9)
                    return killed.append(busy[0])
                time.sleep(0.01)
            return None

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        with joblib.parallel_config("dask"):
            spread = work()
        killer.join()
    assert killed
    assert spread[0].equals(serial[0])
    np.testing.assert_array_equal(spread[1], serial[1])
