"""Being a good guest: threads, fork, joblib, Ctrl-C and memory."""

import multiprocessing
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import fastreg as fr
from fastreg._machine import map_tasks, require_memory, run_tasks, thread_count

from .data.test_inputs import CONTAINERS
from .reference import parameters, regression


def test_results_merge_in_order():
    def task(i):
        time.sleep(0.01 * (i % 3 == 0))
        return i

    assert map_tasks(task, range(40), 4) == list(range(40))


def test_nested_tasks_finish():
    assert map_tasks(lambda i: sum(map_tasks(abs, range(i), 4)), [5] * 8, 4) == [10] * 8


def test_a_failure_in_any_thread_reaches_the_caller():
    def task(i):
        time.sleep(0.005)
        if threading.current_thread() is not threading.main_thread():
            raise KeyError(i)

    with pytest.raises(KeyError):
        run_tasks(task, range(200), 3)


def test_thread_counts(run_python):
    assert thread_count(3) == 3
    assert thread_count(-2) == max(1, thread_count(None) - 1)
    script = "from fastreg._machine import thread_count; print(thread_count(None))"
    assert run_python(script, NUMBA_NUM_THREADS="1") == "1"


def test_concurrent_fits_agree_and_leave_blas_as_it_was(rng):
    X, y = regression(rng, 20_000, 80)
    before = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        fits = list(pool.map(lambda _: parameters(fr.Ridge().fit(X, y)), range(18)))
    assert (np.array(fits) == parameters(fr.Ridge().fit(X, y))).all()
    assert threadpool_info() == before


def fit_in_threads(X, y):
    return parameters(fr.LinearRegression(n_jobs=3).fit(X, y))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_can_fit(rng):
    X, y = regression(rng, 50_000, 30)
    parent = fit_in_threads(X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(fit_in_threads, (X, y)).get(120) == parent).all()


def test_a_fit_at_shutdown_runs(run_python):
    script = """
        import atexit, numpy as np, fastreg as fr
        X = np.random.default_rng(0).random((200_000, 20))
        fit = lambda: print(fr.LinearRegression(n_jobs=2).fit(X, X[:, 0]).rank_)
        fit()
        atexit.register(fit)
    """
    assert run_python(script).split() == ["20", "20"]


def test_ctrl_c_stops_a_long_fit_and_keeps_the_model(run_python):
    script = """
        import os, signal, threading, numpy as np, fastreg as fr
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((3000, 300))
        model = fr.Ridge(n_jobs=2).fit(X, X[:, 0])
        before = model.coef_.copy()
        endless = np.broadcast_to(X[0], (10**9, 300))  # hours of work
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.fit(endless, endless[:, 0])
        except KeyboardInterrupt:
            print((model.coef_ == before).all())
    """
    assert run_python(script) == "True"


def test_a_job_too_large_for_memory_is_refused():
    for shape in [(10**6, 10**6), (10**6, 10**7)]:
        X = np.broadcast_to(1.0, shape)
        with pytest.raises(fr.MemoryLimitError, match=r"needs [\d,.]+ GiB"):
            fr.LinearRegression().fit(X, X[:, 0])


@pytest.mark.parametrize("kind", CONTAINERS)
def test_input_is_not_copied(rng, kind):
    X, y = regression(rng, 200_000, 50)
    held = CONTAINERS[kind](X)
    model = fr.LinearRegression(n_jobs=1).fit(held, y)
    tracemalloc.start()
    model.fit(held, y).evaluate(held, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * X.nbytes


def test_a_container_s_memory_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("fastreg._machine._CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    limit.write_text("max\n")
    require_memory(2**27, "This")
    limit.write_text(f"{2**27}\n")
    with pytest.raises(fr.MemoryLimitError, match=r"This needs 0\.1 GiB"):
        require_memory(2**27, "This")


def test_nothing_compiles_after_precompile(run_python):
    script = """
        import sys, fastreg as fr
        from bench.entries import ENTRIES, rows_for

        def loaded():
            modules = [x for name, x in sys.modules.items() if name.startswith("fastreg._kernels.")]
            things = [thing for module in modules for thing in vars(module).values()]
            counts = [len(x.signatures) for x in things if hasattr(x, "signatures")]
            return sum(counts), fr._kernels.pack.reader.cache_info().currsize

        fr.precompile()
        before = loaded()
        for entry in ENTRIES.values():
            for shape in ((400, 4), (30_000, 20)):
                X, y = rows_for(entry, *shape)
                entry.values(entry.run(X.astype("i2"), y), X)
        print(loaded() == before)
    """
    assert run_python(script) == "True"
