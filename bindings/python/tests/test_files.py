from pathlib import Path

import numpy as np
import pytest

import quarkstream as qs
from common import distance


@pytest.mark.parametrize("format", ["nersc", "ildg", "scidac", "milc", "openqcd", "npy"])
def test_a_gauge_field_survives_each_format(gauge: qs.Gauge, tmp_path: Path, format: str) -> None:
    gauge.save(tmp_path / "first.lime")
    written = qs.convert(tmp_path / "first.lime", tmp_path / "second", format=format)
    assert (written.format, written.bytes) == (format, (tmp_path / "second").stat().st_size)
    change = qs.Gauge.load(str(tmp_path / "second"), device="cpu").array() - gauge.array()
    assert abs(change.view(float)).max() == written.largest_change < 1e-7
    info = qs.info(tmp_path / "second")
    assert isinstance(info, qs.GaugeInfo)
    assert (info.format, info.dims) == (format, gauge.dims)
    assert info.plaquette == pytest.approx(gauge.plaquette())


def test_options_reach_the_file(gauge: qs.Gauge, tmp_path: Path) -> None:
    path = tmp_path / "field.nersc"
    gauge.save(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        gauge.save(path)
    gauge.save(path, bits=32, byte_order="little", rows=2, label="a label", overwrite=True)
    assert all(words in path.read_bytes() for words in (b"IEEE32LITTLE", b"4D_SU3_GAUGE\n", b"a label"))
    with pytest.raises(ValueError, match="only 32-bit"):
        gauge.save(tmp_path / "field.milc", bits=64)
    with pytest.raises(ValueError, match="names no format"):
        qs.convert(path, tmp_path / "field.dat")


def test_a_propagator_keeps_its_sources(dirac: qs.Dirac, tmp_path: Path) -> None:
    source, path = dirac.source("z2:1,7"), tmp_path / "propagator.lime"
    propagator, _ = dirac.propagator(source)
    propagator.save(path, sources=source)
    assert qs.info(path) == qs.QuarksInfo("scidac", dirac.gauge.dims, 64, "ok", "wilson", 12, has_sources=True)
    assert distance(qs.Quarks.load(path, device="cpu"), propagator) < 1e-15
    assert distance(qs.Quarks.load(path, sources=True, device="cpu"), source) < 1e-15
    assert qs.Quarks.load(path, kind="doublet", device="cpu").shape[:2] == (6, 2)
    qs.convert(path, tmp_path / "propagator.npy")
    assert distance(np.load(tmp_path / "propagator.npy"), propagator) < 1e-15


def test_bad_files_are_errors(gauge: qs.Gauge, tmp_path: Path) -> None:
    path = tmp_path / "field.lime"
    with pytest.raises(FileNotFoundError, match=r"field\.lime"):
        qs.Gauge.load(path, device="cpu")
    checksum = gauge.save(path).checksums[0].split()[0].encode()
    path.write_bytes(path.read_bytes().replace(checksum, b"1" * len(checksum)))
    with pytest.raises(qs.FileFormatError, match="checksum"):
        qs.info(path)
    assert qs.info(path, ignore_checksum=True).checksum == "mismatch"
    with pytest.raises(qs.FileFormatError, match="extents"):
        qs.Gauge.load(path, dims=(4, 4, 4, 6), ignore_checksum=True, device="cpu")
