//! Plane waves and other separable functions, which shape sources and weigh sums over time slices.

use crate::{
    Complex64, Coordinates, Field, Lattice, Momentum, Result,
    device::{Launch, Scalars},
    hadrons::Slices,
};
use field_formats::geometry::TIME;
use kernels::{contraction::Project, source::Separable};
use std::f64::consts::TAU;

/// `exp(2πi n x / extent)`.
pub fn wave(n: i32, x: usize, extent: usize) -> Complex64 {
    Complex64::cis(TAU * (i64::from(n) * x as i64).rem_euclid(extent as i64) as f64 / extent as f64)
}

/// The scalars of a column, up to the end of a [`Separable`] function with the factors `factor(axis, coordinate)`.
pub fn separable(lattice: Lattice, factor: impl Fn(usize, usize) -> Complex64) -> Vec<f64> {
    let mut row = vec![0.0; Separable::FIRST.0];
    for (axis, extent) in lattice.extents().into_iter().enumerate() {
        row.extend((0..extent).map(|x| factor(axis, x).re).chain((0..extent).map(|x| factor(axis, x).im)));
    }
    row
}

/// The sums of the first `count` numbers of a density, for each number and momentum.
pub fn project(density: &Field, count: usize, origin: Coordinates, momenta: &[Momentum]) -> Result<Vec<Vec<Slices>>> {
    let (extents, mut all) = (density.lattice().extents(), vec![Vec::new(); count]);
    let (program, slices) = (Project { count, weight: Separable { extents } }, extents[TIME]);
    let scalars = Scalars::zeros(density.device(), 1, program.sums(count).0)?;
    for momentum in momenta {
        let mut row = separable(density.lattice(), |axis, x| {
            let apart = x + extents[axis] - origin[axis];
            momentum.get(axis).map_or(Complex64::ONE, |&n| wave(n, apart, extents[axis]).conj())
        });
        row.resize(program.sums(count).0, 0.0);
        scalars.upload(&row)?;
        Launch::new(program.kernel()).scalars(&scalars).run(&[density], &mut [])?;
        for (sums, of_number) in scalars.download()?[program.sums(0).0..].chunks(2 * slices).zip(&mut all) {
            of_number.push((0..slices).map(|t| Complex64::new(sums[t], sums[slices + t])).collect());
        }
    }
    Ok(all)
}
