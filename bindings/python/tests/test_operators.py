from typing import Any, Literal

import numpy as np
import pytest
import scipy.sparse.linalg

import quarkstream as qs
from common import ACTIONS, distance, noise

GAMMAS = np.array(
    [
        [[0, 0, 0, 1j], [0, 0, 1j, 0], [0, -1j, 0, 0], [-1j, 0, 0, 0]],
        [[0, 0, 0, -1], [0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0]],
        [[0, 0, 1j, 0], [0, 0, 0, -1j], [-1j, 0, 0, 0], [0, 1j, 0, 0]],
        [[0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0]],
    ]
)


def test_the_wilson_operator_is_the_manuals_formula(gauge: qs.Gauge) -> None:
    angles = [0.1, 0.0, 0.3, np.pi]
    dirac = qs.wilson(gauge, mass=0.2, mu=0.1, twist=angles[:3])
    psi, links = noise(*dirac.column_shape()), gauge.array()
    hop = np.zeros_like(psi)
    for mu, (gamma, angle) in enumerate(zip(GAMMAS, angles, strict=True)):
        axis, link = 3 - mu, links[..., mu, :, :].copy()
        np.moveaxis(link, axis, 0)[-1] *= np.exp(1j * angle)
        hop += (np.eye(4) - gamma) @ np.roll(psi, -1, axis) @ link.swapaxes(-1, -2)
        hop += (np.eye(4) + gamma) @ np.roll(psi @ link.conj(), 1, axis)
    assert distance(dirac.hop(psi), hop) < 1e-14
    assert distance(dirac.apply(psi), 4.2 * psi + 0.1j * np.diag([1, 1, -1, -1]) @ psi - hop / 2) < 1e-14


def test_one_parity_holds_every_other_site_along_x(dirac: qs.Dirac) -> None:
    psi = noise(*dirac.column_shape())
    is_even = np.indices(psi.shape[:4]).sum(axis=0) % 2 == 0
    half = dirac.column_shape("even")
    assert half == (8, 6, 2, 2, 4, 3)
    assert distance(dirac.hop(psi[~is_even].reshape(half), sites="even"), dirac.hop(psi)[is_even].reshape(half)) < 1e-14


@pytest.mark.parametrize("sites", ["all", "odd"])
@pytest.mark.parametrize("action", ACTIONS)
def test_every_action_has_an_adjoint_and_an_inverse(gauge: qs.Gauge, action: str, sites: Literal["all", "odd"]) -> None:
    dirac = ACTIONS[action](gauge)
    a, b = noise(2, 2, *dirac.column_shape(sites))
    assert np.vdot(a, dirac.apply(b, sites=sites)) == pytest.approx(
        np.vdot(dirac.apply(a, dagger=True, sites=sites), b)
    )
    x, report = dirac.solve(b, sites=sites, tol=1e-8)
    assert distance(dirac.apply(x, sites=sites), b) <= 1.01 * report.true_residual <= 1.01e-8


def test_given_long_links_are_used(gauge: qs.Gauge) -> None:
    naive = qs.staggered(gauge, mass=0.3)
    psi, zero = noise(*naive.column_shape()), qs.Gauge(0 * gauge.array(), device="cpu")
    one_step = qs.staggered(gauge, mass=0.3, long_links=zero).hop(psi)
    three_steps = qs.staggered(zero, mass=0.3, long_links=gauge).hop(psi)
    assert distance(one_step, naive.hop(psi)) < 1e-14
    assert distance(qs.staggered(gauge, mass=0.3, long_links=gauge).hop(psi) - one_step, three_steps) < 1e-14


def test_scipy_takes_the_operator_itself(dirac: qs.Dirac) -> None:
    b = noise(dirac.shape[0])
    x, status = scipy.sparse.linalg.gmres(dirac, b, rtol=1e-10)
    assert status == 0
    assert distance(x, dirac.solve(b)[0]) < 1e-8
    vectors, operator = noise(dirac.shape[0], 2), scipy.sparse.linalg.aslinearoperator(dirac)
    assert distance(operator.H @ vectors, dirac.apply(vectors.T, dagger=True).T) < 1e-14


def test_linear_operators_compose(dirac: qs.Dirac) -> None:
    schur = dirac.linear_operator("even")
    b = noise(schur.shape[0], 3)
    assert distance(schur @ b, dirac.apply(b.T, sites="even").T) == 0
    assert distance(schur @ b[:, :1], (schur @ b)[:, :1]) < 1e-14
    x, status = scipy.sparse.linalg.cg(schur.H @ schur, schur.H @ b[:, 0], rtol=1e-10)
    assert status == 0
    assert distance(x, dirac.solve(b[:, 0], sites="even")[0]) < 1e-8


@pytest.mark.parametrize(
    ("function", "keywords", "words"),
    [
        (qs.wilson, {}, "either mass or kappa"),
        (qs.wilson, {"mass": 0.1, "kappa": 0.1}, "either mass or kappa"),
        (qs.wilson, {"kappa": float("nan")}, "kappa is NaN"),
        (qs.wilson, {"kappa": 0.1, "cf": 1.0}, "needs time_boundary"),
        (qs.wilson, {"kappa": 0.1, "time_boundary": "closed"}, "one of antiperiodic, periodic, open"),
        (qs.hisq, {"mass": 0.1, "time_boundary": "open"}, "for this action"),
        (qs.domain_wall, {"mass": 0.1, "m5": 1.8, "ls": 10**15}, "at most 128"),
        (qs.domain_wall, {"mass": 0.1, "m5": 1.8, "ls": 4, "b5": [1, 2]}, "takes 1 or 4"),
    ],
)
def test_bad_parameters_are_named(gauge: qs.Gauge, function: Any, keywords: dict[str, Any], words: str) -> None:
    with pytest.raises(ValueError, match=words):
        function(gauge, **keywords)


def test_reprs_say_what_and_where(gauge: qs.Gauge) -> None:
    dirac = qs.wilson(gauge, kappa=0.12, csw=1.5)
    assert repr(dirac).startswith("<Dirac clover, kappa=0.12, csw=1.5, 4x2x6x8 on cpu")
    assert repr(dirac.gauge).startswith("<Gauge 4x2x6x8 on cpu")
    assert repr(dirac.source("wall:0")).startswith("<Quarks (12, 8, 6, 2, 4, 4, 3) on cpu")


def test_what_would_pass_for_something_else_is_refused(gauge: qs.Gauge) -> None:
    walls = qs.domain_wall(gauge, mass=0.1, m5=1.5, ls=12)
    with pytest.raises(TypeError, match="propagator"):
        walls.solve(walls.source((0, 0, 0, 0)))
    with pytest.raises(ValueError, match="as a float"):
        qs.wilson(gauge, kappa=0.1, time_boundary=-1)
