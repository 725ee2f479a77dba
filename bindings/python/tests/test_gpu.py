"""CuPy's and PyTorch's arrays. PyTorch's on the host need no GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import quarkstream as qs
from common import ACTIONS, ORIGIN, distance, noise

Upload = Callable[[Any], Any]


@pytest.fixture(scope="module")
def device() -> qs.Device:
    if not qs.Device().is_gpu:
        pytest.skip("there is no GPU")
    return qs.Device()


@pytest.fixture(params=["cupy", "torch", "torch on the host"])
def place(request: pytest.FixtureRequest) -> tuple[Any, qs.Device]:
    device = qs.Device("cpu") if "host" in request.param else request.getfixturevalue("device")
    return pytest.importorskip(request.param.split()[0]), device


@pytest.fixture
def upload(place: tuple[Any, qs.Device]) -> Upload:
    library, device = place
    if library.__name__ == "cupy":
        return lambda array: library.array(array)
    return lambda array: library.tensor(array, device="cuda" if device.is_gpu else "cpu")


@pytest.fixture
def there(gauge: qs.Gauge, place: tuple[Any, qs.Device], upload: Upload) -> qs.Gauge:
    return qs.Gauge(upload(gauge.array()), device=place[1])


def download(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array.cpu().numpy()


@pytest.mark.parametrize("action", ["wilson", "staggered", "domain wall"])
def test_results_stay_where_the_input_is(gauge: qs.Gauge, there: qs.Gauge, upload: Upload, action: str) -> None:
    reference, dirac = ACTIONS[action](gauge), ACTIONS[action](there)
    psi = noise(2, *dirac.column_shape())
    given = upload(psi)
    b = dirac.apply(given)
    assert (type(b), b.device) == (type(given), given.device)
    assert distance(download(b), reference.apply(psi)) < 1e-14
    assert distance(dirac.apply(psi), reference.apply(psi)) < 1e-14
    x, _ = dirac.solve(b)
    assert distance(download(x), psi) < 1e-8
    assert dirac.solve(b, guess=x)[1].iterations == 0


def test_any_layout_and_type_is_taken(dirac: qs.Dirac, there: qs.Gauge, upload: Upload) -> None:
    psi, operator = noise(dirac.shape[0], 2).astype(np.complex64), qs.wilson(there, kappa=0.12)
    assert distance(download(operator.apply(upload(psi).T)), dirac.apply(psi.T)) < 1e-14
    # PyTorch only marks such an array as conjugate.
    column = noise(dirac.shape[0])
    assert distance(download(operator.apply(upload(column).conj())), dirac.apply(column.conj())) < 1e-14


def test_fields_come_out_on_their_device(there: qs.Gauge, place: tuple[Any, qs.Device]) -> None:
    library, device = place
    assert np.array_equal(download(there.array(library.__name__)), there.array())
    propagator, _ = qs.wilson(there, kappa=0.12).propagator(ORIGIN)
    values = propagator.array(library.__name__)
    assert values.__dlpack_device__()[0] == (2 if device.is_gpu else 1)
    assert distance(qs.Quarks(values, device=device).pion(), propagator.pion()) < 1e-14


def test_work_that_is_queued_on_another_stream_comes_first(
    device: qs.Device, place: tuple[Any, qs.Device], upload: Upload, dirac: qs.Dirac
) -> None:
    if place[1] != device:
        pytest.skip("the host has no streams")
    operator, cuda = qs.wilson(qs.Gauge(dirac.gauge, device=device), kappa=0.12), place[0].cuda
    psi = noise(dirac.shape[0])
    given, ballast = upload(psi), upload(np.ones(1 << 26))
    operator.apply(given)
    with cuda.stream(cuda.Stream()) if place[0].__name__ == "torch" else cuda.Stream(non_blocking=True):
        for _ in range(200):
            ballast += 1
        given *= 2
        assert distance(download(operator.apply(given)), dirac.apply(2 * psi)) < 1e-14


def test_the_cpu_refuses_an_array_on_a_gpu(device: qs.Device, dirac: qs.Dirac) -> None:
    with pytest.raises(ValueError, match="the array is on GPU 0"):
        dirac.apply(pytest.importorskip("cupy").asarray(noise(dirac.shape[0])))


def test_a_solve_works_after_the_gpu_ran_out_of_memory(device: qs.Device, gauge: qs.Gauge) -> None:
    with pytest.raises(MemoryError, match="out of GPU memory"):
        qs.Heatbath((256, 256, 128, 64), beta=6.0, seed=1, device=device)
    assert qs.wilson(qs.Gauge(gauge, device=device), kappa=0.12).propagator(ORIGIN)[1].true_residual <= 1e-10
