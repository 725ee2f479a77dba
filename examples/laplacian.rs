//! A stencil of your own: the covariant Laplacian in space, written once, checked and timed on any device.

use quarkstream::{
    device::Launch,
    field_formats::{geometry::Step, unroll},
    kernels::{Input, Kernel, Output, Program, Site, links::Links, spinor},
    *,
};

/// `(Δ ψ)(x) = Σ_i [U_i(x) ψ(x+i) + U_i(x−i)† ψ(x−i)] − 6 ψ(x)`, from links of 12 reals and ψ.
#[derive(Hash)]
struct Laplacian;

impl Program for Laplacian {
    const NAME: &'static str = "laplacian";

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (links, psi) = (Links(Input(0), Compression::Rows12), Input(1));
        let mut sum = spinor::Spinor::read(site, psi).scale(site.literal(-6.0));
        for &step in &Step::all()[..6] {
            let link = links.transporter(site, step);
            let (neighbour, norm) = spinor::Spinor::read_neighbour(site, psi, step);
            unroll!(spin in [0, 1, 2, 3] => sum.add_to_spin(spin, neighbour.spin(spin).transport(&link), norm));
        }
        sum.write(site, Output(0));
    }
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let lattice = Lattice::new([if device.is_gpu() { 32 } else { 8 }; 4])?;
    let host_links = random::gauge(lattice, 1.0, 1)?;
    let links = GaugeField::upload(&device, &host_links)?.convert(Float4, Rows12)?;
    let mut psi = SpinorField::zeros(&device, lattice, Sites::All, 1, Float4)?;
    psi.randomise(1)?;
    let mut out = SpinorField::zeros(&device, lattice, Sites::Even, 1, Float4)?;

    let kernel = Kernel::new(Laplacian);
    let timing = bench::time(&device, || Launch::new(kernel.clone()).run(&[&links, &psi], &mut [out.as_output()]))?;
    // For each even site: six links, one odd spinor, its own spinor and the result.
    let bandwidth = (4 * (6 * 12 + 3 * 24) * lattice.volume() / 2) as f64 / timing.seconds;
    let share = bandwidth / bench::roofline(&device)?.bandwidth();
    println!("{device}: {:.1} µs, {:.0}% of the roofline", timing.seconds * 1e6, 100.0 * share);

    let site = [1, 0, 7, 2];
    let mut wanted = reference::to_matrix(&psi.at(0, site)?).scale(-6.0);
    for &step in &Step::all()[..6] {
        let there = lattice.neighbour(site, step);
        let link = host_links.link(if step.forward { site } else { there }, step.axis);
        let link = nalgebra::Matrix3::from_fn(|row, column| link[row][column]);
        wanted +=
            reference::to_matrix(&psi.at(0, there)?) * if step.forward { link.transpose() } else { link.conjugate() };
    }
    let error = reference::relative_error(&[out.at(0, site)?], &[reference::from_matrix(&wanted)]);
    println!("error {error:.1e}");
    assert!(error < 1e-6);
    Ok(())
}
