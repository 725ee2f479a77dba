//! A number format of your own, in the Dslash and in a solver: 24-bit floats, four to three words.

use quarkstream::{
    field_formats::{format::Rounding, lane::Word},
    solver::Settings,
    *,
};

/// An f32 without its lowest byte.
#[derive(Clone, Copy)]
struct Float24;

impl Format for Float24 {
    const NAME: &'static str = "float24";
    const EPSILON: f64 = 1.0 / 65536.0;
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals - reals / 4
    }

    /// Each fourth real goes into the low bytes of the three before it.
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], rounding: &mut Rounding<W>) {
        for (index, &real) in reals.iter().enumerate() {
            let word = W::from_f32(rounding.snap_to_float(real, 8, 15));
            let (rounded, first) = (word.wrapping_add(word.bits(0x80)), index / 4 * 3);
            match index % 4 {
                3 => (0..3).for_each(|i| words[first + i] = words[first + i].pick_bytes(rounded, 0x3215 + i as u16)),
                place => words[first + place] = rounded,
            }
        }
    }

    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        for (index, real) in reals.iter_mut().enumerate() {
            let word = |place: usize| words[index / 4 * 3 + place];
            let bytes = if index % 4 < 3 {
                word(index % 4)
            } else {
                word(0).pick_bytes(word(1), 0x0400).pick_bytes(word(2), 0x4210)
            };
            *real = (bytes & bytes.bits(0xffff_ff00)).to_f32();
        }
        None
    }
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let case = bench::DslashCase::new(Lattice::new([if device.is_gpu() { 32 } else { 8 }; 4])?, Float24.any());
    let row = bench::sweep_dslash(&device, &[case], &[Default::default()], |_| {})?[0];
    println!(
        "{device}: a hop takes {:.1} µs, {:.0} GB/s, error {:.1e}",
        row.timing.seconds * 1e6,
        row.bandwidth() / 1e9,
        row.error
    );
    assert!(row.passed());

    let gauge = GaugeField::upload(&device, &random::gauge(Lattice::new([8; 4])?, 0.4, 1)?)?;
    let dirac = Wilson::new(&gauge, Mass::Kappa(0.13)).build()?;
    let mut settings = Settings::for_dirac(&device, dirac.parameters());
    (settings.inner, settings.escalate) = (Float24.any(), false);
    let (_, report) =
        Solver::with_settings(&dirac, Tolerance::Relative(1e-10), settings)?.propagator(&Source::point([0; 4]))?;
    println!("a solve takes {} iterations to {:.1e}", report.iterations, report.true_residual);
    Ok(())
}
