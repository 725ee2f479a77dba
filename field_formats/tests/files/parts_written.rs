//! Writing across ranks gives the file of one rank, or an error on all and no file.

use crate::{
    jobs::{job, job_on},
    parts_read::*,
    samples::*,
    *,
};
use quarkstream_field_formats::ranks::{Grid, Ranks, Threads};
use std::{fs, path::Path};
use tempfile::tempdir;

fn create(path: &Path, ranks: &Ranks) -> GaugeWriter {
    GaugeWriter::create_shared(path, replacing(OutputFormat::Ildg), ranks).unwrap()
}

fn entries(folder: impl AsRef<Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// The label is "rank 0" on that rank, and of another length elsewhere.
pub fn written_in_parts(gauge: &HostGauge, format: OutputFormat, grid: Grid) -> Vec<u8> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    on_grid(grid, |ranks| {
        let writer = GaugeWriter::create_shared(&path, format, &ranks).unwrap();
        writer.write_part(&part_of(gauge, &ranks), &format!("rank {}", 1_000_000_000 * ranks.rank())).unwrap();
        assert!(path.exists() && entries(&folder) == 1);
    });
    fs::read(path).unwrap()
}

#[test]
fn every_grid_writes_the_bytes_of_one_rank() {
    let (small, large) = (divisible_field(), field([12, 12, 8, 4]));
    let several_pieces = [OutputFormat::Milc, OutputFormat::Ildg, OutputFormat::OpenQcd].map(|format| (&large, format));
    for (gauge, format) in OutputFormat::ALL.map(|format| (&small, format)).into_iter().chain(several_pieces) {
        let expected = written(gauge, format, "rank 0");
        for grid in grids() {
            assert!(written_in_parts(gauge, format, grid) == expected, "{format} on {grid}");
        }
    }
}

#[test]
fn openqcd_takes_links_from_the_rank_behind() {
    let gauge = field([6; 4]);
    for grid in ["3x1x1x1", "1x3x1x1", "1x1x3x1", "1x1x1x3"] {
        assert!(written_in_parts(&gauge, OutputFormat::OpenQcd, grid.parse().unwrap()) == openqcd(&gauge), "{grid}");
    }
}

#[test]
fn a_bad_destination_on_any_rank_is_refused_on_all() {
    let (folder, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let (good, absent) = (folder.path().join("cfg"), folder.path().join("absent/cfg"));
    let taken = elsewhere.path().join("taken/cfg");
    fs::create_dir_all(&taken).unwrap();
    for (odd_rank, odd_path, cause) in [
        (0, absent, "No such file"),
        (0, taken.clone(), "it is a directory"),
        (3, taken, "it is a directory"),
        (2, elsewhere.path().join("cfg"), "all ranks must share the folder"),
        (1, folder.path().join("other"), "rank 0: cfg as ildg; rank 1: other as ildg"),
    ] {
        let outcomes = job(4, |ranks| {
            let path = if ranks.rank() == odd_rank { &odd_path } else { &good };
            let outcome = GaugeWriter::create_shared(path, OutputFormat::Ildg, &ranks);
            assert_eq!((entries(&folder), entries(&elsewhere)), (0, 1));
            outcome
        });
        assert_all_fail(outcomes, cause);
    }
}

#[test]
fn a_failure_on_one_rank_leaves_the_old_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("cfg");
    fs::write(&path, "old").unwrap();
    let gauge = divisible_field();
    for (fault, cause) in [
        ("NaN", "a link at the site [2, 2, 0, 6] is not finite"),
        ("extents", "2x2x2x2 links were given"),
        ("whole", "16 ranks must each give a part"),
    ] {
        let outcomes = on_grid(grids()[8], |ranks| {
            let (writer, mut mine) = (create(&path, &ranks), part_of(&gauge, &ranks));
            let fault = if ranks.rank() == 11 { fault } else { "" };
            match fault {
                "NaN" => mine.links.links_mut()[0][1][2][0].im = f64::NAN,
                "extents" => mine.links = field([2; 4]),
                _ => {}
            }
            let outcome = if fault == "whole" { writer.write(&gauge, "") } else { writer.write_part(&mine, "") };
            assert_eq!((fs::read(&path).unwrap(), entries(&folder)), (b"old".into(), 1));
            outcome
        });
        assert_all_fail(outcomes, cause);
    }
}

#[test]
fn a_failed_rename_reaches_all_ranks() {
    let (folder, gauge) = (tempdir().unwrap(), divisible_field());
    let path = folder.path().join("cfg");
    let outcomes = job(4, |ranks| {
        let writer = create(&path, &ranks);
        fs::create_dir_all(&path).unwrap();
        writer.write_part(&part_of(&gauge, &ranks), "")
    });
    assert_all_fail(outcomes, "Is a directory");
    assert_eq!(entries(&folder), 1);
}

#[test]
fn a_rank_that_leaves_stops_the_others() {
    let (folder, gauge) = (tempdir().unwrap(), divisible_field());
    for leaving in [0, 2] {
        let outcomes = job(4, |ranks| {
            let writer = create(&folder.path().join("cfg"), &ranks);
            (ranks.rank() != leaving).then(|| writer.write_part(&part_of(&gauge, &ranks), ""))
        });
        assert_all_fail(outcomes.into_iter().flatten().collect(), "cannot communicate");
        assert_eq!(entries(&folder), 0);
    }
}

#[test]
fn a_file_from_several_machines_passes_its_reading_back() {
    let (gauge, folder) = (divisible_field(), tempdir().unwrap());
    let path = folder.path().join("cfg");
    job_on(Threads::group(2).into_iter().map(|rank| OnNode(rank, 1)).collect(), |ranks| {
        create(&path, &ranks).write_part(&part_of(&gauge, &ranks), "far").unwrap();
    });
    assert!(fs::read(path).unwrap() == written(&gauge, OutputFormat::Ildg, "far") && entries(&folder) == 1);
}
