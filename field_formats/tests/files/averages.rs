//! The plaquette and the link trace.

use crate::samples::{field, times, unit_link};
use quarkstream_field_formats::{
    geometry::{Dims, Step},
    host::{HostGauge, Link},
};
use std::array::from_fn;

#[test]
fn unit_links_give_one() {
    let gauge = HostGauge::from_fn(Dims::new([1, 2, 3, 4]).unwrap(), |_, _| unit_link()).unwrap();
    assert_eq!((gauge.plaquette(), gauge.link_trace()), (1.0, 1.0));
}

#[test]
fn the_plaquette_follows_its_definition() {
    let gauge = field([3, 5, 7, 11]);
    let dims = gauge.dims();
    let adjoint = |link: &Link| from_fn(|i| from_fn(|j| link[j][i].conj()));
    let mut sum = 0.0;
    for site in (0..dims.volume()).map(|index| dims.coordinates(index)) {
        let ahead = |step, axis| gauge.link(dims.neighbour(site, Step::forward(step)), axis);
        for (mu, nu) in (0..4).flat_map(|mu| (0..mu).map(move |nu| (mu, nu))) {
            let sides = [*gauge.link(site, mu), *ahead(mu, nu), adjoint(ahead(nu, mu)), adjoint(gauge.link(site, nu))];
            let square = sides.into_iter().fold(unit_link(), times);
            sum += (0..3).map(|i| square[i][i].re).sum::<f64>();
        }
    }
    assert!((gauge.plaquette() - sum / (18 * dims.volume()) as f64).abs() < 1e-14);
}

#[test]
fn the_bits_do_not_depend_on_the_thread_count() {
    let gauge = field([10, 10, 10, 10]);
    let [one, others @ ..] = [1, 2, 3, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| [gauge.plaquette(), gauge.link_trace()].map(f64::to_bits))
    });
    assert_eq!(others, [one; 3]);
}
