import pytest

import quarkstream as qs


@pytest.fixture(scope="session")
def gauge() -> qs.Gauge:
    """Its extents differ, so that axes cannot be mixed up unseen."""
    return qs.Gauge.random((4, 2, 6, 8), roughness=0.3, seed=1, device="cpu")


@pytest.fixture
def dirac(gauge: qs.Gauge) -> qs.Dirac:
    return qs.wilson(gauge, kappa=0.12)
