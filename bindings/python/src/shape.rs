//! The shapes of the arrays that hold fields.

use crate::{arguments::wrong, error::raise};
use pyo3::prelude::*;
use quarkstream::{Kind, Lattice, Sites};

/// As Python writes it.
pub fn tuple(shape: &[usize]) -> String {
    let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", extents.join(", "), if shape.len() == 1 { "," } else { "" })
}

const LINK: [usize; 3] = [4, 3, 3];

fn site(kind: Kind) -> &'static [usize] {
    if kind == Kind::Colours { &[3] } else { &[4, 3] }
}

pub fn of_gauge(lattice: Lattice) -> Vec<usize> {
    lattice.extents().into_iter().rev().chain(LINK).collect()
}

pub fn of_column(lattice: Lattice, kind: Kind, sites: Sites) -> Vec<usize> {
    let ([x, y, z, t], layers) = (lattice.extents(), Some(kind.layers()).filter(|&layers| layers > 1));
    [layers.as_slice(), &[t, z, y, x / 2 * sites.parities().len()], site(kind)].concat()
}

/// Fails unless a shape is that of some columns, each whole or flattened. SciPy also gives one as `(n, 1)`.
pub fn require_columns(shape: &[usize], column: &[usize]) -> PyResult<()> {
    let length = column.iter().product();
    if !shape.contains(&0) && (shape.ends_with(column) || shape.ends_with(&[length]) || shape == [length, 1]) {
        return Ok(());
    }
    let (given, column) = (tuple(shape), tuple(column));
    Err(wrong(format!("the array has the shape {given}, but must hold columns that end in {column} or ({length},)")))
}

pub fn lattice_of_gauge(shape: &[usize]) -> PyResult<Lattice> {
    match shape.strip_suffix(&LINK) {
        Some(&[t, z, y, x]) => Lattice::new([x, y, z, t]).map_err(raise),
        _ => Err(wrong(format!("the links have the shape {}, but need (T, Z, Y, X, 4, 3, 3)", tuple(shape)))),
    }
}

pub fn lattice_of_quarks(shape: &[usize], kind: Kind) -> PyResult<Lattice> {
    let Some(&[.., t, z, y, x]) = shape.strip_suffix(site(kind)) else {
        let (given, site) = (tuple(shape), tuple(site(kind)));
        return Err(wrong(format!("the quarks have the shape {given}, but need (..., T, Z, Y, X) + {site}")));
    };
    let lattice = Lattice::new([x, y, z, t]).map_err(raise)?;
    require_columns(shape, &of_column(lattice, kind, Sites::All)).map(|()| lattice)
}
