//! Seeded fields for tests and benchmarks. Numbers are counted by site, so a site's value depends on nothing else.

use crate::{Complex64, Error, HostGauge, HostPart, Lattice, Link, Result, Spinor, ranks::Part};
use rand_philox::philox4x32_10;
use std::array::from_fn;

/// Complex numbers uniform on the square from −1 − i to 1 + i: Philox with the counter (site, stream, position).
fn uniform<const N: usize>(seed: u64, stream: u32, site: u64) -> [Complex64; N] {
    let mut numbers = [Complex64::ZERO; N];
    for (position, pair) in numbers.chunks_mut(2).enumerate() {
        let counter = [site as u32, (site >> 32) as u32, stream, position as u32];
        let reals = philox4x32_10(counter, [seed as u32, (seed >> 32) as u32])
            .map(|bits| (f64::from(bits) + 0.5) / f64::from(1u32 << 31) - 1.0);
        pair.iter_mut().zip(reals.chunks(2)).for_each(|(z, parts)| *z = Complex64::new(parts[0], parts[1]));
    }
    numbers
}

/// The spinor of one column at the site with a lexicographic index. Its reals are uniform in (−1, 1).
pub fn spinor(seed: u64, column: usize, site: usize) -> Spinor {
    bytemuck::cast(uniform::<12>(seed, 4 + column as u32, site as u64))
}

/// An SU(3) link: the unit matrix plus `roughness` times uniform noise, orthonormalised.
pub fn link(seed: u64, roughness: f64, site: usize, axis: usize) -> Link {
    let noise = uniform::<6>(seed, axis as u32, site as u64);
    let [a, b]: [[Complex64; 3]; 2] = from_fn(|row| from_fn(|i| noise[3 * row + i] * roughness + f64::from(i == row)));
    let unit = |row: [Complex64; 3]| {
        let length = row.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
        row.map(|entry| entry / length)
    };
    let a = unit(a);
    let overlap: Complex64 = (0..3).map(|i| a[i].conj() * b[i]).sum();
    let b = unit(from_fn(|i| b[i] - overlap * a[i]));
    [a, b, from_fn(|i| (a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]).conj())]
}

/// A field of such links. A roughness of 0 gives unit links and 0.4 a plaquette near 0.56; it is no thermal ensemble.
pub fn gauge(lattice: Lattice, roughness: f64, seed: u64) -> Result<HostGauge> {
    Ok(gauge_part(Part::whole(lattice), roughness, seed)?.links)
}

/// One rank's part of [`gauge`].
pub fn gauge_part(part: Part, roughness: f64, seed: u64) -> Result<HostPart> {
    Error::require((0.0..=1e6).contains(&roughness), "the roughness", roughness, "from 0 to 1e6")?;
    let link = |site, axis| link(seed, roughness, part.whole.index(part.global(site)), axis);
    Ok(HostPart { part, links: HostGauge::from_fn(part.local.dims(), link)? })
}
