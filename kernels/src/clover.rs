//! The clover term: building it, inverting it and applying it.
//!
//! On each chirality it is a Hermitian 6×6 block over two spins and three colours,
//!
//! ```text
//! −(c/2) Σ_{μ<ν} γ_μ γ_ν F_μν  =  Σ_k σ_k ⊗ H_k  =  [ X  Y† ]        H_k = −(i/2) (c_s F_ij ∓ c_t F_kt)
//!                                                    [ Y  −X ]        X = H_z,  Y = H_x + i H_y
//! ```
//!
//! with ijk cyclic. So the term takes 54 reals a site. Its inverse has two unrelated diagonal blocks, and takes 72.
//! Both are stored less the unit matrix, which saves 16-bit formats a digit.

use crate::{
    Input, Kernel, Kind, Output, Program, Reduction, Site, Slot,
    links::Links,
    matrix::{self, Square, entries},
    site_term::SiteTerm,
    spinor::Spinor,
};
use field_formats::{
    complex::{Complex, Phase},
    compression::{Compression, Matrix, Rows18},
    geometry::{Shift, TIME},
    lane::Lane,
    unroll,
};

/// The term: Y for each chirality, then both X in one record.
pub const TERM: Kind = Kind::Matrices(3);
/// The inverse: Y for each chirality, then for each chirality its two diagonal blocks in one record.
pub const INVERSE: Kind = Kind::Matrices(4);

/// The `which`th of the two Hermitian matrices in a record: real parts below the diagonal, imaginary parts above.
#[inline(always)]
fn hermitian<L: Lane>(record: &[L; 18], which: usize) -> Matrix<L> {
    let mut x = matrix::zero(record[0]);
    unroll!(entry in [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)] => {
        let (row, column) = entry;
        x[row][column].re = record[9 * which + 3 * row + column];
        if column < row {
            x[row][column].im = record[9 * which + 3 * column + row];
            x[column][row] = x[row][column].conj();
        }
    });
    x
}

/// The reverse of [`hermitian`].
#[inline(always)]
fn put_hermitian<L: Lane>(x: &Matrix<L>, record: &mut [L; 18], which: usize) {
    for (row, column) in entries::<3>() {
        record[9 * which + 3 * row + column] = if column <= row { x[row][column].re } else { x[column][row].im };
    }
}

/// An input that holds [`TERM`] or [`INVERSE`].
#[derive(Clone, Copy, Debug)]
pub struct Blocks(pub Input, pub Kind);

impl Blocks {
    #[inline(always)]
    fn block<S: Site>(self, site: &mut S, chirality: usize) -> Square<S::Lane, 6> {
        let y = Rows18::expand(&site.read(self.0, chirality, Shift::HERE));
        let record = site.read(self.0, if self.1 == TERM { 2 } else { 2 + chirality }, Shift::HERE);
        let upper = hermitian(&record, if self.1 == TERM { chirality } else { 0 });
        let lower = hermitian(&record, 1);
        let mut block = matrix::zero(record[0]);
        unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => {
            block[row][column] = upper[row][column];
            block[3 + row][column] = y[row][column];
            block[column][3 + row] = y[row][column].conj();
            block[3 + row][3 + column] = if self.1 == TERM { -upper[row][column] } else { lower[row][column] };
        }));
        block
    }

    /// `sum + blocks ψ`. In the stored basis the chiralities are the upper spins plus and minus the lower ones.
    #[inline(always)]
    pub fn mul_add<S: Site>(self, site: &mut S, psi: &Spinor<S::Lane>, mut sum: Spinor<S::Lane>) -> Spinor<S::Lane> {
        for chirality in 0..2 {
            let sign = if chirality == 0 { 1.0 } else { -1.0 };
            let (block, mut chiral) = (self.block(site, chirality), [Complex::at(&psi.0, 0); 6]);
            for (index, entry) in chiral.iter_mut().enumerate() {
                *entry = Complex::at(&psi.0, 6 + index).scale_add(site.literal(sign), Complex::at(&psi.0, index));
            }
            unroll!(row in [0, 1, 2, 3, 4, 5] => {
                let mut value = chiral[row].scale(block[row][row].re);
                for other in 0..5 {
                    let column = other + usize::from(other >= row);
                    value = chiral[column].mul_add(block[row][column], value);
                }
                unroll!(target in [(row, 0.5), (6 + row, 0.5 * sign)] => {
                    let (index, weight) = target;
                    value.scale_add(site.literal(weight), Complex::at(&sum.0, index)).put(&mut sum.0, index);
                });
            });
            site.settle(&mut sum);
        }
        sum
    }
}

/// Adds one plane's part to the [`TERM`] in the output. The input is the links, and the constant is the coefficient.
#[derive(Hash)]
pub struct AddPlane {
    /// How the links are packed.
    pub compression: Compression,
    /// The k of `H_k`.
    pub k: usize,
    /// Whether the plane is kt, or else ij.
    pub electric: bool,
    /// Whether to leave out the first and last time slices.
    pub open: bool,
}

impl Program for AddPlane {
    const NAME: &'static str = "clover_plane";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let axes = if self.electric { [self.k, TIME] } else { [(self.k + 1) % 3, (self.k + 2) % 3] };
        let leaves = Links(Input(0), self.compression).leaves(site, axes);
        // F is (Q − Q†) / 8. H has a factor −i/2, and enters Y with another i if k is y.
        let field = matrix::scale_add(&matrix::adjoint(&leaves), site.literal(-1.0), leaves);
        let mut weight = site.constant(0) * site.literal(1.0 / 16.0);
        if self.open {
            weight = SiteTerm::at_edges(site, site.literal(0.0), weight);
        }
        let mut part = field;
        for (row, column) in entries::<3>() {
            part[row][column] = field[row][column].turn(if self.k == 1 { Phase::One } else { Phase::MinusI });
        }

        let weights = [if self.electric { -weight } else { weight }, weight];
        if self.k == 2 {
            let mut record = site.read_output(Output(0), 2);
            for (chirality, weight) in weights.into_iter().enumerate() {
                put_hermitian(&matrix::scale_add(&part, weight, hermitian(&record, chirality)), &mut record, chirality);
            }
            site.write(Output(0), 2, record);
        } else {
            for (chirality, weight) in weights.into_iter().enumerate() {
                let y = matrix::scale_add(&part, weight, Rows18::expand(&site.read_output(Output(0), chirality)));
                site.write(Output(0), chirality, Rows18::compress(&y));
            }
        }
    }
}

/// From the [`TERM`] to one chirality of the [`INVERSE`] that a [`SiteTerm`] needs. The constants are that term's.
#[derive(Hash)]
#[allow(missing_docs)]
pub struct Invert {
    pub term: SiteTerm,
    pub chirality: usize,
}

impl Invert {
    /// Where the largest inverse pivot goes. If it is huge, the inverse is worthless.
    pub const INVERSE_PIVOT: Slot = Slot(1);
}

impl Program for Invert {
    const NAME: &'static str = "clover_inverse";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut block, scalars) = (Blocks(Input(0), TERM).block(site, self.chirality), self.term.scalars(site));
        add_to_diagonal(&mut block, scalars.diagonal);
        if self.term.twisted {
            block = matrix::product(&block, &block);
            add_to_diagonal(&mut block, scalars.twist * scalars.twist - scalars.splitting * scalars.splitting);
        }
        let inverse_pivot = matrix::invert_hermitian(&mut block);
        site.reduce(Reduction::Max, Self::INVERSE_PIVOT, inverse_pivot);
        add_to_diagonal(&mut block, site.literal(-1.0));

        let [mut upper, mut y, mut lower] = [matrix::zero(inverse_pivot); 3];
        for (row, column) in entries::<3>() {
            upper[row][column] = block[row][column];
            y[row][column] = block[3 + row][column];
            lower[row][column] = block[3 + row][3 + column];
        }
        let mut record = Rows18::compress(&y);
        site.write(Output(0), self.chirality, record);
        put_hermitian(&upper, &mut record, 0);
        put_hermitian(&lower, &mut record, 1);
        site.write(Output(0), 2 + self.chirality, record);
    }
}

#[inline(always)]
fn add_to_diagonal<L: Lane>(block: &mut Square<L, 6>, value: L) {
    for (index, row) in block.iter_mut().enumerate() {
        row[index].re = row[index].re + value;
    }
}

/// Copies a field with this many matrices a site, in the output's format.
#[derive(Hash)]
pub struct CopyMatrices(pub usize);

impl Program for CopyMatrices {
    const NAME: &'static str = "copy_matrices";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        for component in 0..self.0 {
            let record: [_; 18] = site.read(Input(0), component, Shift::HERE);
            site.write(Output(0), component, record);
        }
    }
}

crate::instantiate!(AddPlane, Invert, CopyMatrices);
