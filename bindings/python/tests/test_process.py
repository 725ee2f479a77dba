"""How calls get on with the rest of the process: signals, threads, forks and memory."""

import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Timer

import numpy as np
import pytest

import quarkstream as qs
from common import ORIGIN, noise

# Each would take far longer than the test lets it.
LONG_CALLS: dict[str, Callable[[qs.Dirac], Callable[[], object]]] = {
    "solver": lambda dirac: partial(dirac.propagator, ORIGIN, method="cg"),
    "shifts": lambda dirac: partial(dirac.solve_shifts, noise(12, dirac.shape[0]), [0.0, 0.1]),
    "heatbath": lambda dirac: partial(qs.Heatbath(dirac.gauge.dims, beta=6.0, seed=1, device="cpu").sweep, 10**5),
    "flow": lambda dirac: partial(dirac.gauge.flow, step=1e-3, steps=10**5),
    "links": lambda dirac: partial(dirac.gauge.smear, "ape:0.5,100000,xyzt"),
    "quarks": lambda dirac: partial(dirac.source, ORIGIN, smear=qs.Gaussian(200)),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_long_calls_let_threads_run_and_stop_on_ctrl_c(name: str) -> None:
    # So far beyond the critical mass, solves take thousands of iterations.
    dirac = qs.wilson(qs.Gauge.random((8, 8, 8, 8), roughness=9.0, seed=1, device="cpu"), mass=-3.0)
    call, (first, second) = LONG_CALLS[name](dirac), [Timer(0.01, signal.raise_signal, [signal.SIGINT]) for _ in "12"]

    # A timer's thread needs the interpreter's lock. The second starts only if the call runs the handler of the first.
    def arm(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        second.start()

    signal.signal(signal.SIGINT, arm)
    first.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert dirac.solve(np.ones(dirac.shape[0]), tol=0.9, per_slice=False, method="cg")[1].true_residual <= 0.9


def test_a_signal_handler_cannot_use_the_operator_that_it_interrupted() -> None:
    dirac = qs.wilson(qs.Gauge.random((8, 8, 8, 8), roughness=9.0, seed=1, device="cpu"), mass=-3.0)
    previous = signal.signal(signal.SIGUSR1, lambda *_: dirac.apply(np.ones(dirac.shape[0])))
    Timer(0.2, signal.raise_signal, [signal.SIGUSR1]).start()
    with pytest.raises(RuntimeError, match="signal handler"):
        dirac.propagator(ORIGIN, method="cg")
    signal.signal(signal.SIGUSR1, previous)


def test_threads_can_share_an_operator(dirac: qs.Dirac) -> None:
    sources = noise(4, *dirac.column_shape())
    with ThreadPoolExecutor(4) as pool:
        together = [x for x, _ in pool.map(dirac.solve, sources)]
    assert np.array_equal(together, [dirac.solve(b)[0] for b in sources])


def test_running_out_of_memory_is_an_exception(dirac: qs.Dirac) -> None:
    with pytest.raises(MemoryError, match="out of host memory"):
        qs.Heatbath((256, 256, 256, 128), beta=6.0, seed=1, device="cpu")
    with pytest.raises(MemoryError, match="out of host memory"):
        dirac.solve_shifts(noise(100, dirac.shape[0]), [0.1] * 200_000)
    assert dirac.propagator(ORIGIN)[1].true_residual <= 1e-10


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_fails_where_it_would_hang(gauge: qs.Gauge) -> None:
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="'spawn'"):
        pool.apply(qs.Device, ["cpu"])


def test_devices_are_shared_by_name(gauge: qs.Gauge, dirac: qs.Dirac) -> None:
    assert qs.Device("cpu") == gauge.device
    assert qs.Device() == qs.Device("gpu" if qs.Device().is_gpu else "cpu")
    apart = qs.Device("cpu", threads=3)
    assert "3 threads" in repr(apart)
    assert apart.free_bytes() > 0
    with pytest.raises(ValueError, match="different devices"):
        dirac.propagator(qs.Quarks(dirac.source(ORIGIN), device=apart))
    with pytest.raises(qs.GpuError, match="GPU"):
        qs.Device("gpu:99")
    with pytest.raises(ValueError, match="auto, cpu, gpu or gpu:N"):
        qs.Device("cuda")
