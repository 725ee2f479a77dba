//! Square complex matrices over a lane.

use field_formats::{complex::Complex, lane::Lane};

/// Indexed `[row][column]`.
pub type Square<L, const N: usize> = [[Complex<L>; N]; N];

/// `a†`.
#[inline(always)]
pub fn adjoint<L: Lane, const N: usize>(a: &Square<L, N>) -> Square<L, N> {
    let mut result = *a;
    for (row, column) in entries::<N>() {
        result[row][column] = a[column][row].conj();
    }
    result
}

/// `a b`.
#[inline(always)]
pub fn product<L: Lane, const N: usize>(a: &Square<L, N>, b: &Square<L, N>) -> Square<L, N> {
    let mut result = *a;
    for (row, column) in entries::<N>() {
        let mut sum = a[row][0] * b[0][column];
        for inner in 1..N {
            sum = a[row][inner].mul_add(b[inner][column], sum);
        }
        result[row][column] = sum;
    }
    result
}

/// `a * factor + term`, for a real factor.
#[inline(always)]
pub fn scale_add<L: Lane, const N: usize>(a: &Square<L, N>, factor: L, mut term: Square<L, N>) -> Square<L, N> {
    for (row, column) in entries::<N>() {
        term[row][column] = a[row][column].scale_add(factor, term[row][column]);
    }
    term
}

/// The zero matrix, from a lane that tells where it will be used. It is −0, which the recorder adds for free.
#[inline(always)]
pub fn zero<L: Lane, const N: usize>(beside: L) -> Square<L, N> {
    [[Complex { re: beside.literal(-0.0), im: beside.literal(-0.0) }; N]; N]
}

/// Inverts a Hermitian matrix by sweeping out one pivot after another, and returns the largest inverse pivot.
#[inline(always)]
pub fn invert_hermitian<L: Lane, const N: usize>(a: &mut Square<L, N>) -> L {
    let zero = a[0][0].re.literal(0.0);
    let mut largest = zero;
    for pivot in 0..N {
        let (inverse, line) = (zero.literal(1.0) / a[pivot][pivot].re, a[pivot]);
        largest = largest.max(inverse.abs());
        for row in 0..N {
            let factor = line[row].conj().scale(inverse);
            for column in 0..=row {
                a[row][column] = match (row == pivot, column == pivot) {
                    (true, true) => Complex { re: -inverse, im: zero },
                    (true, false) => line[column].scale(inverse),
                    (false, true) => factor,
                    (false, false) => line[column].mul_add(-factor, a[row][column]),
                };
                a[column][row] = a[row][column].conj();
            }
        }
    }
    for (row, column) in entries::<N>() {
        a[row][column] = -a[row][column];
    }
    largest
}

/// Every row and column.
#[inline(always)]
pub fn entries<const N: usize>() -> impl Iterator<Item = (usize, usize)> {
    (0..N * N).map(|index| (index / N, index % N))
}
