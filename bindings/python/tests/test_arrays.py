"""NumPy's arrays take the same way, through DLPack, as those on a GPU."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import quarkstream as qs
from common import distance, noise


def misaligned(array: Any) -> Any:
    return np.frombuffer(b"?" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS: dict[str, Callable[[Any], Any]] = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">c16"),
    "complex64": lambda array: array.astype(np.complex64),
    "real": lambda array: array.real,
    "integer": lambda array: array.real.astype(np.int8),
    "read-only": lambda array: np.broadcast_to(array, array.shape),
    "misaligned": misaligned,
    "list": lambda array: array.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_type_is_taken(dirac: qs.Dirac, form: str) -> None:
    given = FORMS[form](noise(*dirac.column_shape()))
    result = dirac.apply(given)
    assert result.dtype == np.complex128
    assert np.array_equal(result, dirac.apply(np.array(given, np.complex128, order="C")))


def test_leading_axes_count_columns(dirac: qs.Dirac) -> None:
    psi = noise(2, 3, *dirac.column_shape())
    result = dirac.apply(psi)
    assert distance(result[1, 2], dirac.apply(psi[1, 2])) < 1e-15
    assert np.array_equal(dirac.apply(psi.reshape(6, -1)), result.reshape(6, -1))
    assert distance(dirac.apply(psi[None, 1, 2]), result[None, 1, 2]) < 1e-15


def test_out_is_written_in_place_even_if_it_is_the_input(dirac: qs.Dirac) -> None:
    psi = noise(*dirac.column_shape())
    original, wanted = psi.copy(), dirac.apply(psi)
    assert dirac.apply(psi, out=psi) is psi
    assert np.array_equal(psi, wanted)
    assert dirac.solve(psi, out=psi)[0] is psi
    assert distance(psi, original) < 1e-8


def test_unsuitable_arrays_are_refused(dirac: qs.Dirac) -> None:
    wrong: Any
    out: Any
    psi = noise(*dirac.column_shape())
    for wrong in (psi.swapaxes(0, 1), psi[None][:0], psi.ravel()[:-1], 1.0):
        with pytest.raises(ValueError, match=r"must hold columns that end in \(8, 6, 2, 4, 4, 3\) or \(4608,\)"):
            dirac.apply(wrong)
    for wrong in (None, "psi"):
        with pytest.raises(TypeError, match="array of numbers"):
            dirac.apply(wrong)
    for out, words in [
        (psi.astype(np.complex64), "complex128"),
        (np.asfortranarray(psi), "C-contiguous"),
        (psi.ravel(), "has the shape"),
        (np.broadcast_to(psi, psi.shape), "read-?only"),
    ]:
        with pytest.raises((ValueError, BufferError), match=words):
            dirac.apply(psi, out=out)
    with pytest.raises(ValueError, match="share memory"):
        dirac.solve(psi, guess=psi.copy(), out=psi)


def test_producers_from_before_dlpack_1_work(dirac: qs.Dirac) -> None:
    class Old:
        def __dlpack__(self, stream: None = None) -> Any:
            return result.__dlpack__(stream=stream)

        def __dlpack_device__(self) -> tuple[int, int]:
            return result.__dlpack_device__()

    psi = noise(*dirac.column_shape())
    result = np.zeros_like(psi)
    dirac.apply(psi, out=Old())
    assert np.array_equal(result, dirac.apply(psi))


def test_another_librarys_gpu_array_is_not_fetched_to_the_host(dirac: qs.Dirac) -> None:
    class Foreign:
        def __dlpack_device__(self) -> tuple[int, int]:
            return 2, 0

    with pytest.raises(TypeError, match="from_dlpack"):
        dirac.apply(Foreign())


def test_no_array_is_held_after_a_call(dirac: qs.Dirac) -> None:
    psi = noise(*dirac.column_shape())
    references = [weakref.ref(psi), weakref.ref(dirac.solve(psi, guess=psi)[0])]
    del psi
    assert [reference() for reference in references] == [None, None]


def test_fields_come_back_as_they_went(gauge: qs.Gauge) -> None:
    links = noise(8, 6, 2, 4, 4, 3, 3)
    assert np.array_equal(qs.Gauge(links, device="cpu"), links)
    kinds: list[tuple[Any, tuple[int, ...]]] = [
        ("wilson", (5, 8, 6, 2, 4, 4, 3)),
        ("staggered", (5, 8, 6, 2, 4, 3)),
        ("doublet", (5, 2, 8, 6, 2, 4, 4, 3)),
    ]
    for kind, shape in kinds:
        quarks = qs.Quarks(noise(*shape), kind=kind, device="cpu")
        assert (quarks.shape, quarks.dims, quarks.device) == (shape, gauge.dims, gauge.device)
        assert distance(quarks.array(), noise(*shape)) < 1e-15


def test_unsuitable_fields_are_refused(gauge: qs.Gauge) -> None:
    for links, words in [
        (noise(4, 4, 4, 4, 3, 3), "T, Z, Y, X"),
        (gauge.array()[1:], "t extent"),
        (np.nan * gauge.array(), "NaN"),
    ]:
        with pytest.raises(ValueError, match=words):
            qs.Gauge(links, device="cpu")
    with pytest.raises(ValueError, match="for a field on a GPU cupy"):
        gauge.array("cupy")
    with pytest.raises(ValueError, match="always a copy"):
        gauge.__array__(copy=False)
