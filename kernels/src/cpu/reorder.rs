//! Moving one plane of an f64 field from or to another program's array.

use super::{LANES, cache::prefetch};
use bytemuck::{cast_slice, cast_slice_mut};
use field_formats::{
    lane::{Precision, Real},
    order::{Direction, Route},
};
use rayon::{ThreadPool, prelude::*};
use std::array::from_fn;

/// The blocks in a task.
const TASK_BLOCKS: usize = 64;

/// Up to so many tasks are done by the time that other threads have woken.
const FEW_TASKS: usize = 4;

/// The slots between a prefetch and its use.
const AHEAD: usize = 2 * LANES;

/// The real and the imaginary parts of N numbers, in every lane.
type Block<const N: usize> = [[[f64; LANES]; 2]; N];

/// Calls the instance of a function that suits a route.
macro_rules! for_route {
    ($function:ident($route:ident, $($argument:expr),*)) => {
        match ($route.precision(), $route.mix(Direction::Import).len()) {
            (Precision::F64, 12) => $function::<f64, 12>($route, $($argument),*),
            (Precision::F64, 9) => $function::<f64, 9>($route, $($argument),*),
            (Precision::F64, _) => $function::<f64, 3>($route, $($argument),*),
            (Precision::F32, 12) => $function::<f32, 12>($route, $($argument),*),
            (Precision::F32, 9) => $function::<f32, 9>($route, $($argument),*),
            (Precision::F32, _) => $function::<f32, 3>($route, $($argument),*),
        }
    };
}

/// Fills a plane with `scale` times an array's values. `halves` has that plane for each parity of the route.
pub fn import(route: &Route, scale: f64, array: &[u8], halves: Vec<&mut [u32]>, pool: &ThreadPool) {
    for_route!(import_as(route, scale, array, halves, pool));
}

/// The reverse of [`import`].
pub fn export(route: &Route, scale: f64, array: &mut [u8], halves: Vec<&[u32]>, pool: &ThreadPool) {
    for_route!(export_as(route, scale, array, halves, pool));
}

fn import_as<T: Real, const N: usize>(
    route: &Route,
    scale: f64,
    array: &[u8],
    halves: Vec<&mut [u32]>,
    pool: &ThreadPool,
) {
    let (map, numbers) = (Map::<N>::new(route, Direction::Import, scale), cast_slice::<u8, [T; 2]>(array));
    let halves = halves.into_iter().map(|half| cast_slice_mut::<u32, Block<N>>(half).chunks_mut(TASK_BLOCKS));
    run(route, halves.collect(), pool, |first, blocks| {
        for (block, first) in blocks.iter_mut().zip((first..).step_by(LANES)) {
            for (lane, slot) in (first..first + LANES).enumerate() {
                let record = &numbers[map.start(slot, numbers)..][..N];
                let record = map.apply(slot, |i| record[i].map(T::into));
                for ([re, im], z) in block.iter_mut().zip(record) {
                    [re[lane], im[lane]] = z;
                }
            }
        }
    });
}

fn export_as<T: Real, const N: usize>(
    route: &Route,
    scale: f64,
    array: &mut [u8],
    halves: Vec<&[u32]>,
    pool: &ThreadPool,
) {
    let (map, numbers) = (Map::<N>::new(route, Direction::Export, scale), cast_slice_mut::<u8, [T; 2]>(array));
    let (address, len) = (numbers.as_mut_ptr().expose_provenance(), numbers.len());
    // Only for its address: a slice of the whole array could not live beside the writes.
    let numbers = &numbers[..0];
    let halves = halves.into_iter().map(|half| cast_slice::<u32, Block<N>>(half).chunks(TASK_BLOCKS));
    run(route, halves.collect(), pool, |first, blocks| {
        for (block, first) in blocks.iter().zip((first..).step_by(LANES)) {
            for (lane, slot) in (first..first + LANES).enumerate() {
                let (start, record) =
                    (map.start(slot, numbers), map.apply(slot, |i| [block[i][0][lane], block[i][1][lane]]));
                assert!(start + N <= len);
                let to = std::ptr::with_exposed_provenance_mut::<[T; 2]>(address).wrapping_add(start);
                // SAFETY: the record lies in the array, which is borrowed mutably. Each slot is in one task, and a
                // route gives no two slots the same numbers.
                unsafe { to.cast::<[[T; 2]; N]>().write(record.map(|z| z.map(T::round_from))) };
            }
        }
    });
}

/// Calls `work(first slot, blocks)` for each task. The parities alternate, since their sites may in the array.
fn run<B: Send>(
    route: &Route,
    halves: Vec<impl Iterator<Item = B>>,
    pool: &ThreadPool,
    work: impl Fn(usize, B) + Sync,
) {
    let half = route.places().len() / halves.len();
    let mut tasks = Vec::new();
    for (parity, pieces) in halves.into_iter().enumerate() {
        tasks.extend((parity * half..(parity + 1) * half).step_by(TASK_BLOCKS * LANES).zip(pieces));
    }
    tasks.sort_by_key(|&(first, _)| first % half);
    if tasks.len() <= FEW_TASKS {
        tasks.into_iter().for_each(|(first, blocks)| work(first, blocks));
    } else {
        pool.install(|| tasks.into_par_iter().for_each(|(first, blocks)| work(first, blocks)));
    }
}

/// One direction of a route.
struct Map<'a, const N: usize> {
    mix: [[(usize, f64); 2]; N],
    places: &'a [u32],
    spacing: [usize; 2],
    phases: &'a [[f64; 2]],
    /// −1 for the conjugate phases.
    turn: f64,
}

impl<'a, const N: usize> Map<'a, N> {
    fn new(route: &'a Route, direction: Direction, scale: f64) -> Self {
        Self {
            mix: from_fn(|i| route.mix(direction)[i].map(|(from, weight)| (from, weight * scale))),
            places: route.places(),
            spacing: route.spacing(),
            phases: cast_slice(route.phases()),
            turn: if direction == Direction::Import { 1.0 } else { -1.0 },
        }
    }

    /// Where a slot's record starts. It also asks for a later one, which in most orders no processor would foresee.
    #[inline(always)]
    fn start<T>(&self, slot: usize, numbers: &[T]) -> usize {
        let ([offset, stride], place) = (self.spacing, self.places[slot]);
        if let Some(&later) = self.places.get(slot + AHEAD) {
            prefetch(numbers, offset + stride * later as usize, N + 1);
        }
        assert_ne!(place, Route::PADDING, "the CPU's blocks are full");
        offset + stride * place as usize
    }

    /// The same operations as a GPU's, so the same bits.
    #[inline(always)]
    fn apply(&self, slot: usize, number: impl Fn(usize) -> [f64; 2]) -> [[f64; 2]; N] {
        let mut record = [[0.0; 2]; N];
        for (z, &[(i, u), (j, v)]) in record.iter_mut().zip(&self.mix) {
            let (a, b) = (number(i), number(j));
            *z = [u * a[0] + v * b[0], u * a[1] + v * b[1]];
        }
        if let Some(&[cos, sin]) = self.phases.get(slot) {
            let sin = self.turn * sin;
            for z in &mut record {
                *z = [cos * z[0] - sin * z[1], cos * z[1] + sin * z[0]];
            }
        }
        record
    }
}
