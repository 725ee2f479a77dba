use nalgebra::Matrix3;
use quarkstream::{field_formats::geometry::Step, reference::relative_error, *};

pub fn lattice(extents: [usize; 4]) -> Lattice {
    Lattice::new(extents).unwrap()
}

pub fn noise(lattice: Lattice, seed: u64) -> Vec<Spinor> {
    (0..lattice.volume()).map(|site| random::spinor(seed, 0, site)).collect()
}

pub fn upload(device: &Device, lattice: Lattice, columns: &[&[Spinor]]) -> SpinorField {
    let mut field = SpinorField::zeros(device, lattice, Sites::All, columns.len(), Double2).unwrap();
    field.upload(columns).unwrap();
    field
}

pub fn dense(link: &Link) -> Matrix3<Complex64> {
    Matrix3::from_fn(|row, column| link[row][column])
}

pub fn sparse(link: &Matrix3<Complex64>) -> Link {
    link.transpose().into()
}

/// A random gauge transformation at the site with an index.
pub fn rotation(site: usize) -> Matrix3<Complex64> {
    dense(&random::link(7, 5.0, site, 0))
}

pub fn gauge_rotated(links: &HostGauge) -> HostGauge {
    let dims = links.dims();
    let rotate = |site, mu| {
        let [here, ahead] = [site, dims.neighbour(site, Step::forward(mu))].map(|site| rotation(dims.index(site)));
        sparse(&(here * dense(links.link(site, mu)) * ahead.adjoint()))
    };
    HostGauge::from_fn(dims, rotate).unwrap()
}

pub fn wilson(device: &Device, links: &HostGauge, mass: Mass) -> Wilson {
    Wilson::new(&GaugeField::upload(device, links).unwrap(), mass).build().unwrap()
}

pub fn apply(dirac: &Wilson, psi: &[Spinor], dagger: Dagger) -> Vec<Spinor> {
    let psi = upload(dirac.links().device(), dirac.links().lattice(), &[psi]);
    let mut out = psi.zeros_like(Double2).unwrap();
    dirac.apply(&mut out, &psi, dagger).unwrap();
    out.download(0).unwrap()
}

pub fn scaled(psi: &[Spinor], factor: f64) -> Vec<Spinor> {
    psi.iter().map(|site| site.map(|spin| spin.map(|z| z * factor))).collect()
}

/// `|b − M x| / |b|` by the reference, with the default boundaries.
pub fn true_residual(links: &HostGauge, mass: Mass, x: &[Spinor], b: &[Spinor]) -> f64 {
    relative_error(&reference::Wilson::new(links, mass, Boundary::DEFAULT).apply(x, Dagger::No).unwrap(), b)
}

#[track_caller]
pub fn assert_close(got: &[Spinor], wanted: &[Spinor], limit: f64) {
    let error = relative_error(got, wanted);
    assert!(error <= limit, "the relative error is {error:e}, over {limit:e}");
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("this should have failed").to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}

/// A solve's every bit depends on every hop and every sum.
pub fn fingerprint(device: &Device) -> (Vec<Spinor>, Vec<f64>) {
    let lattice = lattice([6, 10, 12, 6]);
    let dirac = wilson(device, &random::gauge(lattice, 0.5, 1).unwrap(), Mass::Bare(0.1));
    let b = upload(device, lattice, &[&noise(lattice, 1), &noise(lattice, 2), &noise(lattice, 3)]);
    let (x, _) = Solver::new(&dirac, Tolerance::Relative(1e-8)).unwrap().solve(&b).unwrap();
    (x.download(2).unwrap(), x.slice_norms_sqr().unwrap().concat())
}

pub fn assert_all_pass(device: &Device, lattice: Lattice, cases: &[check::Case]) {
    let findings = check::run(device, lattice, cases, || {}).unwrap();
    assert_eq!(findings.len(), cases.len());
    for finding in findings {
        assert!(finding.passed(), "on {lattice}: {finding:?}");
    }
}

/// Checks each case on a thread of its own, so that a GPU's kernels compile at the same time.
pub fn side_by_side<T: Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    std::thread::scope(|scope| cases.iter().for_each(|case| drop(scope.spawn(|| check(case)))));
}
