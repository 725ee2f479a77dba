//! Lattices shared among ranks. Here the ranks are threads, or one that is its own neighbour.

use crate::common::*;
use quarkstream::{
    check::{Case, Subject},
    device::{Choice, Launch, Transport},
    field_formats::geometry::Shift,
    heatbath::{Heatbath, Start},
    kernels::{Input, Kernel, Output, Program, Site},
    ranks::{Ranks, Threads},
    solver::{Method, Settings},
    *,
};
use std::thread;

on_both_devices!(
    every_operator_agrees_with_the_reference_on_every_axis,
    every_format_travels,
    a_split_hop_has_the_bits_of_a_whole_one,
    every_solver_gives_every_rank_the_same_solution,
    a_split_heatbath_makes_the_same_field,
    a_stencil_may_reach_past_corners_and_whole_boxes,
    an_error_on_one_rank_reaches_all,
);

fn choice(like: &Device) -> Choice {
    if like.is_gpu() { Choice::Gpu(0) } else { Choice::Cpu }
}

/// What `work` returns on each rank of a grid.
pub fn on_grid<T: Send>(like: &Device, grid: &str, work: impl Fn(&Device) -> T + Sync) -> Vec<T> {
    let grid: ranks::Grid = grid.parse().unwrap();
    let open = |threads| Device::open(choice(like), &Ranks::new(threads).with_grid(grid), Transport::Auto).unwrap();
    thread::scope(|scope| {
        let start = |threads| scope.spawn(|| work(&open(threads)));
        let running: Vec<_> = Threads::group(grid.0.volume()).into_iter().map(start).collect();
        running.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

fn looped(like: &Device, transport: Transport) -> Device {
    Device::open(choice(like), &Ranks::default().with_loopback([true; 4]), transport).unwrap()
}

fn operators() -> Vec<Case> {
    let mut twisted = WilsonParameters::new(Mass::Bare(0.1));
    (twisted.boundaries, twisted.csw, twisted.spatial_hop) = ([0.4, -0.9, 1.7, 3.0].map(Boundary::Twisted), 1.0, 0.7);
    let mut doublet = WilsonParameters::new(Mass::Bare(0.1));
    (doublet.boundaries[3], doublet.csw, doublet.mu, doublet.epsilon) =
        (Boundary::Open([1.1, 0.9]), 1.2, 0.3, Some(0.2));
    let subjects = [
        Subject::Dirac(Compression::Rows12, twisted),
        Subject::Dirac(Compression::Rows18, doublet),
        Subject::Blas,
        Subject::Staggered(Compression::Rows12, Improvement::Hisq { naik_epsilon: 0.0 }),
        Subject::DomainWall(4),
    ];
    subjects.map(|subject| Case { subject, format: Double2.any() }).into()
}

/// A split device takes its cases in turn, so each gets devices of its own.
fn every_operator_agrees_with_the_reference_on_every_axis(device: &Device) {
    side_by_side(&operators(), |&case| {
        side_by_side(&["2x1x2x1", "1x3x1x2"], |grid| {
            on_grid(device, grid, |device| assert_all_pass(device, lattice([4, 12, 4, 8]), &[case]));
        })
    });
}

fn assert_format_travels(device: &Device, format: AnyFormat) {
    let case = bench::DslashCase { columns: 3, ..bench::DslashCase::new(lattice([6, 20, 6, 16]), format) };
    let mut hop = bench::DslashFields::new(device, case).unwrap().pack(case).unwrap();
    hop.run().unwrap();
    assert!(hop.error().unwrap() <= case.error_limit(), "{case}");
}

fn every_format_travels(device: &Device) {
    let formats: Vec<_> = AnyFormat::BUILT_IN.into_iter().chain([Short4.any().stochastic()]).collect();
    side_by_side(&formats, |&format| assert_format_travels(&looped(device, Transport::Host), format));
}

#[test]
#[ignore = "needs a GPU and NCCL"]
fn nccl_carries_halos_on_a_gpu() {
    let gpu = Device::gpu(0).unwrap();
    let device = looped(&gpu, Transport::Nccl);
    assert!(device.to_string().ends_with("NCCL"));
    assert_format_travels(&device, Half8.any());
    assert!(fingerprint(&device).1.iter().zip(fingerprint(&gpu).1).all(|(a, b)| (a / b - 1.0).abs() < 1e-6));
    assert!(clover_on_noise(&device) == clover_on_noise(&gpu));
    let shared = |threads| Device::open(Choice::Gpu(0), &Ranks::new(threads), Transport::Nccl);
    thread::scope(|scope| {
        for threads in Threads::group(2) {
            scope.spawn(|| assert_refused(shared(threads), "some share one"));
        }
    });
}

fn clover_on_noise(device: &Device) -> Vec<Spinor> {
    let lattice = lattice([8, 16, 12, 12]);
    let links = GaugeField::upload(device, &random::gauge(lattice, 1.0, 1).unwrap()).unwrap();
    apply(&Wilson::new(&links, Mass::Bare(0.1)).clover(1.3).build().unwrap(), &noise(lattice, 1), Dagger::Yes)
}

fn a_split_hop_has_the_bits_of_a_whole_one(device: &Device) {
    let whole = clover_on_noise(device);
    assert!(clover_on_noise(&looped(device, Transport::Host)) == whole);
    for grid in ["2x1x2x1", "1x2x1x2"] {
        assert!(on_grid(device, grid, clover_on_noise).iter().all(|split| *split == whole), "{grid}");
    }
}

fn every_solver_gives_every_rank_the_same_solution(device: &Device) {
    let (lattice, mass) = (lattice([4, 4, 4, 8]), Mass::Bare(0.05));
    let (links, b) =
        (random::gauge(lattice, 0.5, 1).unwrap(), [noise(lattice, 1), noise(lattice, 2), noise(lattice, 3)]);
    let solutions = on_grid(device, "1x1x2x2", |device| {
        let (dirac, sources) = (wilson(device, &links, mass), upload(device, lattice, &[&b[0], &b[1], &b[2]]));
        let solve = |(method, batch)| {
            let mut settings = Settings::for_dirac_with(device, method);
            settings.batch = batch;
            let mut solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-10), settings).unwrap();
            solver.solve(&sources).unwrap().0.download(2).unwrap()
        };
        let tolerance = Tolerance::Relative(1e-10);
        let shifted = solver::multi_shift(
            Normal::new(dirac.clone()),
            &sources,
            &[0.1, 2.0],
            tolerance,
            Settings::for_device(device),
        );
        assert!(shifted.unwrap().iter().all(|(_, report)| report.true_residual <= 1e-10));
        [(Method::Bicgstab, None), (Method::NormalCg, None), (Method::Gcr(6), Some(2))].map(solve)
    });
    assert!(solutions.iter().all(|solution| *solution == solutions[0]));
    assert!(solutions[0].iter().all(|x| true_residual(&links, mass, x, &b[2]) <= 1.001e-10));
}

fn a_split_heatbath_makes_the_same_field(device: &Device) {
    let field = |device: &Device| {
        let mut chain = Heatbath::new(device, lattice([4, 4, 4, 8]), 5.8, 3, Start::Hot).unwrap().overrelaxation(1);
        (0..2).for_each(|_| chain.sweep().unwrap());
        chain.field().unwrap().download().unwrap()
    };
    let whole = field(device);
    for grid in ["2x2x1x1", "1x1x2x2"] {
        assert!(on_grid(device, grid, field).iter().all(|split| *split == whole), "{grid}");
    }
}

#[derive(Hash)]
struct Shifted(Shift);

impl Program for Shifted {
    const NAME: &'static str = "shifted";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let reals: [_; 24] = site.read(Input(0), 0, self.0);
        site.write(Output(0), 0, reals);
    }
}

fn a_stencil_may_reach_past_corners_and_whole_boxes(device: &Device) {
    let lattice = lattice([4, 4, 4, 8]);
    let shift_all = |device: &Device| {
        let psi = upload(device, lattice, &[&noise(lattice, 1), &noise(lattice, 2)]);
        let (mut out, before) = (psi.zeros_like(Double2).unwrap(), psi.download(1).unwrap());
        for shift in [[0, 0, 0, 3, 0], [0, 0, -2, -5, 0], [1, -1, 1, -1, 0], [-3, 1, 0, 0, 0]].map(Shift) {
            Launch::new(Kernel::new(Shifted(shift))).run(&[&psi], &mut [out.as_output()]).unwrap();
            let wanted = |index| before[lattice.index(lattice.shifted(lattice.coordinates(index), shift))];
            assert!(out.download(1).unwrap() == (0..lattice.volume()).map(wanted).collect::<Vec<_>>(), "{shift:?}");
        }
    };
    on_grid(device, "1x1x1x4", shift_all);
    on_grid(device, "2x1x2x1", shift_all);
    shift_all(&looped(device, Transport::Host));
}

fn an_error_on_one_rank_reaches_all(device: &Device) {
    let (small, unit) = (lattice([4, 4, 4, 8]), random::link(0, 0.0, 0, 0));
    on_grid(device, "1x1x1x2", |device| {
        let nan = |site, _| if site == [1, 2, 3, 7] { [[Complex64::new(f64::NAN, 0.0); 3]; 3] } else { unit };
        assert_refused(GaugeField::from_fn(device, small, nan), "holds a NaN");
        assert_refused(SpinorField::zeros(device, lattice([128; 4]), Sites::All, 4096, Double2), "out of");
        let listed =
            "the grid 1x1x1x2 does not divide the 4x4x4x6 lattice into even extents; grids that fit: 1x1x2x1, ";
        assert_refused(SpinorField::zeros(device, lattice([4, 4, 4, 6]), Sites::All, 1, Double2), listed);

        // The ranks are still in step.
        let dirac = wilson(device, &random::gauge(small, 0.5, 1).unwrap(), Mass::Bare(0.1));
        let solved = Solver::new(&dirac, Tolerance::Relative(1e-30))
            .and_then(|mut s| s.propagator(&Source::point([0, 0, 0, 5])));
        assert!(matches!(solved, Err(Error::NotConverged(_) | Error::Parameter { .. })));
    });
}

#[test]
fn a_rank_that_stops_is_an_error_for_the_others() {
    let results = on_grid(&Device::cpu().unwrap(), "1x1x1x2", |device| {
        let field = SpinorField::zeros(device, lattice([4; 4]), Sites::All, 1, Double2).unwrap();
        (device.ranks().rank() == 0).then(|| field.norm_sqr())
    });
    assert_refused(results.into_iter().flatten().next().unwrap(), "the connection to rank 1 has ended");
}
