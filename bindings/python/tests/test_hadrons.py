import pickle

import numpy as np
import pytest

import quarkstream as qs
from common import ORIGIN, distance


def test_a_point_source_has_a_column_for_each_spin_and_colour(dirac: qs.Dirac) -> None:
    wanted = np.zeros((12, *dirac.column_shape()))
    wanted[:, 7, 5, 1, 2] = np.eye(12).reshape(12, 4, 3)
    assert distance(dirac.source((2, 1, 5, 7)), wanted) < 1e-15
    assert distance(dirac.source("point:2,1,5,7"), wanted) < 1e-15
    with pytest.raises(ValueError, match="wall:T"):
        dirac.source("wall")
    with pytest.raises(TypeError, match="a source is a site"):
        dirac.source((0, 0, 0))


def test_a_smeared_source_is_the_source_smeared(dirac: qs.Dirac) -> None:
    gaussian = qs.Gaussian(1.5, links="ape:0.5,2,xyz")
    assert repr(gaussian) == "Gaussian(1.5, steps=5, links='ape:0.5,2,xyz')"
    point, smeared = dirac.source(ORIGIN), dirac.source(ORIGIN, smear=gaussian)
    assert distance(dirac.smear(point, gaussian), smeared) < 1e-14
    assert distance(point, smeared) > 1


def test_contractions_agree_with_numpy_and_with_the_full_measurement(dirac: qs.Dirac) -> None:
    site, momenta = (1, 0, 2, 3), [(0, 0, 0), (0, 0, 1)]
    propagator, _ = dirac.propagator(site)
    density = (abs(propagator.array()) ** 2).sum(axis=(0, 3, 4, 5, 6))
    assert distance(propagator.pion(), density.sum(axis=1)) < 1e-14
    assert propagator.midpoint() is None
    mesons = qs.mesons(propagator, channels=["g5", ("gx", "gx")], momenta=momenta, origin=site)
    assert distance(mesons[0, 1], density @ np.exp(-2j * np.pi * (np.arange(6) - 2) / 6)) < 1e-14

    measured = dirac.correlators(site, momenta=1)
    assert distance(measured["gx", (0, 0, 1)], np.roll(mesons[1, 1], -3)) < 1e-14
    assert distance(measured["nucleon_plus"][:5], qs.nucleon(propagator, origin=site)[0, 0, 3:]) < 1e-14


def test_two_flavours_of_staggered_quarks_make_a_pion(gauge: qs.Gauge) -> None:
    light, heavy = (qs.staggered(gauge, mass=mass).propagator(ORIGIN)[0] for mass in (0.2, 0.5))
    wanted = np.einsum("ctzyxa,ctzyxa->t", light.array(), heavy.array().conj())
    assert distance(qs.mesons(light, heavy, channels=["g5"])[0, 0], wanted) < 1e-14
    with pytest.raises(ValueError, match="is needed"):
        qs.mesons(light, channels=["gx"])


def test_effective_masses_find_a_single_state() -> None:
    time = np.arange(16)
    assert qs.effective_mass(np.cosh(0.4 * (time - 8))) == pytest.approx([0.4] * 15)
    assert qs.effective_mass(np.exp(-0.4 * time), periodic=False) == pytest.approx([0.4] * 15)


def test_an_ensemble_gives_masses_with_errors() -> None:
    gauges = (qs.Gauge.random((2, 2, 4, 8), roughness=0.3, seed=seed, device="cpu") for seed in range(3))
    ensemble = [
        qs.wilson(gauge, kappa=0.12).correlators((0, 0, 0, t), smear=qs.Gaussian(1), smear_sink=True, momenta=1)
        for t, gauge in enumerate(gauges)
    ]
    levels = qs.spectrum(pickle.loads(pickle.dumps(ensemble)), window=(2, 3))
    pion, values = levels["pion"], [(one["g5"][1] + one["g5"][-1]).real / 2 for one in ensemble]
    assert pion.correlator[1] == pytest.approx(np.mean(values))
    assert pion.correlator_error[1] == pytest.approx(np.std(values, ddof=1) / 3**0.5)
    assert pion.fitted == [2, 3]
    assert 0 < pion.error < pion.mass < levels["nucleon"].mass
    assert qs.spectrum(ensemble, window=(2, 3), momentum_squared=1)["pion"].mass > pion.mass
    with pytest.raises(ValueError, match="one or more configurations"):
        qs.spectrum([])
