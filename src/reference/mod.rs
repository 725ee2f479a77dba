//! The operators once more, as plainly as they can be written: dense gamma matrices, f64, one site at a time.
//!
//! This shares no arithmetic and no indexing with the kernels, so it can judge them, and a caller's code too. Fields
//! are slices in lexicographic order, in the DeGrand–Rossi basis. A field with layers is one layer after another.

mod domain_wall;
mod staggered;
mod wilson;

use crate::{Complex64, Coordinates, Dims, Link, Spinor};
use bytemuck::{Pod, cast_slice};
pub use domain_wall::DomainWall;
use nalgebra::{Matrix4, Matrix4x3, matrix};
pub use staggered::{Staggered, staggered_links};
use std::array::from_fn;
pub use wilson::Wilson;

type Links<'a> = Box<dyn Fn(Coordinates, usize) -> Link + Sync + 'a>;

fn moved(dims: Dims, mut site: Coordinates, mu: usize, steps: isize) -> Coordinates {
    site[mu] = (site[mu] as isize + steps).rem_euclid(dims.extents()[mu] as isize) as usize;
    site
}

/// The DeGrand–Rossi matrices γx, γy, γz and γt.
pub fn gammas() -> [Matrix4<Complex64>; 4] {
    let (o, l, i) = (Complex64::ZERO, Complex64::ONE, Complex64::I);
    [
        matrix![o, o, o, i; o, o, i, o; o, -i, o, o; -i, o, o, o],
        matrix![o, o, o, -l; o, o, l, o; o, l, o, o; -l, o, o, o],
        matrix![o, o, i, o; o, o, o, -i; -i, o, o, o; o, i, o, o],
        matrix![o, o, l, o; o, o, o, l; l, o, o, o; o, l, o, o],
    ]
}

/// γ₅ = γx γy γz γt.
pub fn gamma5() -> Matrix4<Complex64> {
    gammas().into_iter().product()
}

/// A spinor as a matrix with a row for each spin: gamma matrices act from the left, transposed links from the right.
pub fn to_matrix(psi: &Spinor) -> Matrix4x3<Complex64> {
    Matrix4x3::from_fn(|spin, colour| psi[spin][colour])
}

/// The reverse of [`to_matrix`].
pub fn from_matrix(psi: &Matrix4x3<Complex64>) -> Spinor {
    from_fn(|spin| from_fn(|colour| psi[(spin, colour)]))
}

/// `‖got − wanted‖ / ‖wanted‖` for spinors, colour vectors or links, or NaN if the lengths differ.
pub fn relative_error<V: Pod>(got: &[V], wanted: &[V]) -> f64 {
    let [a, b] = [got, wanted].map(cast_slice::<V, f64>);
    let difference: f64 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
    let size: f64 = b.iter().map(|real| real * real).sum();
    match () {
        _ if got.len() != wanted.len() => f64::NAN,
        _ if difference == 0.0 => 0.0,
        _ => (difference / size).sqrt(),
    }
}

/// `a x + b y`.
pub fn combine(a: f64, x: &[Spinor], b: f64, mut y: Vec<Spinor>) -> Vec<Spinor> {
    for (y, x) in y.iter_mut().zip(x) {
        *y = from_matrix(&(to_matrix(x).scale(a) + to_matrix(y).scale(b)));
    }
    y
}
