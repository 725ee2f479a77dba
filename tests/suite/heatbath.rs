//! Quenched fields against known plaquettes.

use crate::common::*;
use quarkstream::{
    heatbath::{Heatbath, Start},
    *,
};

on_both_devices!(plaquettes_are_the_known_ones, a_chain_depends_on_its_seed_alone, noise_is_philox_by_site);

fn plaquettes_are_the_known_ones(device: &Device) {
    // The first is the strong-coupling series β/18 + β²/216, and the others are the published values.
    for (beta, start, known, slack) in
        [(0.5, Start::Cold, 0.028935, 0.001), (5.7, Start::Hot, 0.549, 0.003), (6.0, Start::Cold, 0.5937, 0.0015)]
    {
        let mut chain = Heatbath::new(device, lattice([8; 4]), beta, 1, start).unwrap().overrelaxation(2);
        let mut plaquette = || chain.sweep().and_then(|()| chain.field()?.download()).unwrap().plaquette();
        let plaquettes: Vec<f64> = (0..120).map(|_| plaquette()).collect();
        let mean = plaquettes[40..].iter().sum::<f64>() / 80.0;
        assert!((mean - known).abs() < slack, "{mean} at beta {beta}");
        chain.field().unwrap().convert_within(Double2, Rows8, 1e-14).expect("the links should be in SU(3)");
    }
}

fn a_chain_depends_on_its_seed_alone(device: &Device) {
    let field = |device: &Device, seed, overrelaxation| {
        let mut chain = Heatbath::new(device, lattice([2, 4, 6, 4]), 6.0, seed, Start::Cold)
            .unwrap()
            .overrelaxation(overrelaxation);
        chain.sweep().and_then(|()| chain.field()?.download()).unwrap()
    };
    let first = field(device, 1, 0);
    assert!(field(device, 1, 0) == first && field(device, 1 + (1 << 32), 0) != first);
    assert!((field(&Device::cpu_with_threads(1).unwrap(), 1, 0).plaquette() - first.plaquette()).abs() < 1e-10);
    let reflected = field(device, 1, 3);
    assert!(reflected != first && (reflected.plaquette() - first.plaquette()).abs() < 1e-13);
    assert_refused(Heatbath::new(device, lattice([2; 4]), f64::NAN, 1, Start::Hot), "beta");
}

fn noise_is_philox_by_site(device: &Device) {
    let (lattice, site) = (lattice([2, 4, 6, 4]), [1, 3, 4, 2]);
    let mut field = SpinorField::zeros(device, lattice, Sites::All, 2, Double2).unwrap();
    field.randomise(7 << 32 | 5).unwrap();
    let words = (0..6).flat_map(|draw| rand_philox::philox4x32_10([lattice.index(site) as u32, 1, draw, 0], [5, 7]));
    let reals: Vec<f64> = words.map(|word| (f64::from(word) + 0.5) / 2f64.powi(31) - 1.0).collect();
    assert_eq!(field.at(1, site).unwrap(), field_formats::basis::from_stored(&bytemuck::cast_slice(&reals)[0]));
}
