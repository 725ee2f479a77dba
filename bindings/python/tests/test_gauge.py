import numpy as np
import pytest

import quarkstream as qs
from common import distance, noise


def test_a_chain_thermalises_and_can_be_resumed() -> None:
    chain = qs.Heatbath((4, 4, 4, 4), beta=6.0, seed=1, start="cold", overrelaxation=1, device="cpu")
    assert chain.sweep(0).plaquette() == 1
    gauge = chain.sweep(20)
    assert gauge.plaquette() == pytest.approx(0.597, abs=0.02)
    resumed = qs.Heatbath.resume(gauge, beta=6.0, seed=1, sweeps=chain.sweeps, overrelaxation=1)
    assert np.array_equal(resumed.sweep(), chain.sweep())
    assert "after 21 sweeps" in repr(resumed)


def test_the_polyakov_loop_is_the_product_around_time(gauge: qs.Gauge) -> None:
    line = np.eye(3)
    for links in gauge.array():
        line = line @ links[..., 3, :, :]
    assert gauge.polyakov_loop() == pytest.approx(np.einsum("...ii", line).mean() / 3)


def test_the_flow_smooths_as_stout_smearing_does(gauge: qs.Gauge) -> None:
    flow = gauge.flow(step=0.01, steps=5, every=2)
    assert flow.time == pytest.approx([0, 0.02, 0.04, 0.05])
    assert (np.diff(flow.plaquette) > 0).all()
    last = flow.gauge.observables()
    assert (flow.energy[-1], flow.charge[-1]) == (last.spatial_energy + last.temporal_energy, last.charge)
    assert distance(gauge.smear("stout:0.001,50,xyzt"), flow.gauge) < 1e-3 < distance(gauge, flow.gauge)
    assert (flow.t0, flow.w0) == (None, None)


def test_scales_are_where_the_curves_cross() -> None:
    time = np.linspace(0.1, 3, 30)
    assert qs.flow_scales(time, 0.2 / time) == pytest.approx((1.5, 1.5**0.5))


@pytest.mark.parametrize("name", qs.formats())
def test_each_format_rounds_as_it_says(name: str) -> None:
    quarks = qs.Quarks(noise(2, 2, 2, 2, 4, 3), device="cpu")
    epsilon = qs.formats()[name].epsilon
    assert epsilon / 100 - 1e-16 < distance(quarks.rounded(name), quarks) < 4 * epsilon


def test_rounding_takes_a_seed_and_a_compression(gauge: qs.Gauge) -> None:
    quarks = qs.Quarks(noise(2, 2, 2, 2, 4, 3), device="cpu")
    first, second, again = (quarks.rounded("char4+stochastic", seed=seed) for seed in (1, 2, 1))
    assert distance(first, again) == 0 < distance(first, second)
    assert distance(gauge.rounded("short4"), gauge) < distance(gauge.rounded("short4", compression=12), gauge) < 1e-4
    assert qs.formats()["short4"].spinor_bytes == 52
