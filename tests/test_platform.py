"""A fit gives its usual result under forks, threads, odd installs and any torch settings."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.inference.isolation import isolated, usual_torch
from bgat_pyro.models.kernels import threads

ROOT = Path(__file__).parents[1]
GRAPH, _ = problem(90)
MODEL = quick(inference=bp.SVI(steps=5, draws=2), training=bp.Training(epochs=3))

HOMELESS = """
import multiprocessing, joblib, numpy as np, torch
torch.set_num_threads(3)
import bgat_pyro as bp
from bgat_pyro.models.kernels import kernels_are_cached, message_kernels, threads

# Even this small a graph then starts the threads that a child does not inherit.
threads.GRAIN, threads.thread_count = 64, lambda: 2
graph = bp.load_dataset("karate").keep_labels([0, 1, 32, 33])
model = bp.BGAT(inference=bp.SVI(steps=5, draws=2), training=bp.Training(epochs=3))

def fit():
    return model.fit(graph).probabilities

usual = fit()
if np.isfinite(usual).all() and not (message_kernels.drop.stats.cache_path or kernels_are_cached()):
    print("no cache", flush=True)
if torch.get_num_threads() == 3:
    print("thread count", flush=True)
with multiprocessing.get_context("fork").Pool(1) as pool:
    if np.array_equal(pool.apply_async(fit).get(120), usual):
        print("forked pool", flush=True)
with joblib.parallel_config("multiprocessing", n_jobs=2):
    if np.array_equal(fit(), usual):
        print("joblib's multiprocessing", flush=True)
"""

FIRST_RUN = """
import sys
from bgat_pyro.models.kernels import compiling_ahead, kernels_are_cached
from bgat_pyro.models.kernels.compiling import DECLARED

with compiling_ahead() as first_run:
    assert first_run
with compiling_ahead() as first_run:
    assert kernels_are_cached() and not first_run
assert "torch" not in sys.modules
declared = [kernel for kernel, _ in DECLARED]

import numpy as np, scipy.sparse as sp, torch
from bgat_pyro.models.kernels import arc_softmax, dropout, pair_dots, patterns, products, row_dots

edges = np.array([[0, 1], [1, 2]])
graph, values = patterns.Adjacency(edges, 3), torch.ones(3, 1, requires_grad=True)
weights = dropout.dropout(arc_softmax.attend(graph, values, values), 0.5)
products.aggregate(graph, weights, values).sum().backward()
pair_dots.pair_dots(values, values, *torch.as_tensor(edges.T))
row_dots.row_dots(sp.eye_array(3, format="csr"), edges)
used = [kernel for kernel in declared if kernel.stats.cache_hits]
assert len(used) >= 10 and not any(kernel.stats.cache_misses for kernel in declared), used
"""


def run(script, folder, settings):
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, cwd=folder, env=settings, capture_output=True, text=True, timeout=600
    )


@pytest.fixture(scope="module")
def homeless(tmp_path_factory):
    """One process for several checks. A file in each cache's place stops even root."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    site = tmp_path_factory.mktemp("site")
    for folder, place in {"bgat_pyro": "", "models": "models", "inference": "inference"}.items():
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, site / "bgat_pyro" / place, ignore=caches)
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (site / "home").touch()
    settings = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    return run(HOMELESS, site, settings | {"HOME": str(site / "home"), "PYTHONPATH": str(site)})


@pytest.mark.parametrize(
    "check",
    ["no cache", "thread count", "forked pool", "joblib's multiprocessing"],
)
def test_a_read_only_install_fits_and_forks(homeless, check):
    assert check in homeless.stdout.splitlines(), homeless.stderr


def test_a_second_process_compiles_what_the_operations_then_load(tmp_path):
    done = run(FIRST_RUN, ROOT, os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr


def test_a_cached_kernel_follows_its_callees_file_and_outlives_an_emptied_cache(tmp_path):
    head = "from bgat_pyro.models.kernels.compiling import kernel\n"
    (tmp_path / "outer.py").write_text(f"{head}from inner import one\nf = kernel(lambda: one())")

    def result(value):
        (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef one(): return {value}")
        done = run("import outer; print(outer.f())", tmp_path, os.environ)
        return done.stdout.strip() or done.stderr

    assert (result("1"), result("2.5")) == ("1", "2.5")
    assert [path.write_bytes(b"") for path in tmp_path.rglob("*.nbi")]
    assert result("2.5") == "2.5"


@contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


SETTINGS = {
    "float64": doubles,
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu"),
    "device": lambda: torch.device("meta"),
}


def torch_settings():
    made = torch.ones(2, 2, requires_grad=True)
    product = made @ made
    return product.dtype, product.device.type, product.requires_grad, product.is_inference()


@pytest.mark.parametrize("block", [usual_torch, lambda: isolated(0)], ids=["usual", "isolated"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_a_users_torch_settings_stop_at_a_block_and_outlive_it(setting, block):
    usual = torch_settings()
    with SETTINGS[setting]():
        own = torch_settings()
        with pytest.raises(KeyError), block():
            inside = torch_settings()
            raise KeyError
        assert inside == usual != own == torch_settings()


@pytest.fixture(scope="module")
def usual_result():
    return MODEL.fit(GRAPH).probabilities


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_users_torch_settings_do_not_change_a_fit(setting, usual_result):
    with SETTINGS[setting]():
        np.testing.assert_array_equal(MODEL.fit(GRAPH).probabilities, usual_result)


def test_a_block_that_ends_first_leaves_another_threads_dtype_alone():
    entered, ended, seen = threading.Event(), threading.Event(), []

    def other():
        with isolated(0):
            entered.set()
            ended.wait(60)
            seen.append(torch.get_default_dtype())

    with doubles():
        worker = threading.Thread(target=other)
        with usual_torch():
            worker.start()
            assert entered.wait(60)
        ended.set()
        worker.join()
        assert (seen, torch.get_default_dtype()) == ([torch.float32], torch.float64)


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "GRAIN", 8)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    threads._pool.cache_clear()
    yield
    threads._pool()[0].shutdown()
    threads._pool.cache_clear()


def test_threads_do_not_change_a_fit(usual_result, three_threads):
    np.testing.assert_array_equal(MODEL.fit(GRAPH).probabilities, usual_result)


@pytest.mark.parametrize(
    "rows, expected",
    [
        (15, [(0, 15)]),
        (16, [(0, 8), (8, 16)]),
        (90, [(0, 30), (30, 60), (60, 90)]),
        (np.array([0, 10, 15, 20, 20, 30, 30]), [(0, 1), (1, 3), (3, 6)]),
    ],
)
def test_only_large_work_is_spread_and_by_its_arcs(three_threads, rows, expected):
    ranges = []
    threads.spread(lambda *bounds: ranges.append(bounds), rows, 1)
    assert sorted(ranges) == expected


@pytest.mark.parametrize(
    "numba, openmp, expected", [("", "", 6), ("2", "4", 2), ("", "4,2", 4), ("99", "", 6)]
)
def test_the_thread_count_heeds_the_environment_and_the_cores(monkeypatch, numba, openmp, expected):
    with monkeypatch.context() as patch:
        patch.setattr(threads.joblib, "cpu_count", lambda: 6)
        patch.setenv("NUMBA_NUM_THREADS", numba)
        patch.setenv("OMP_NUM_THREADS", openmp)
        assert threads.thread_count() == expected
