//! Solving.

use crate::{
    arguments::{code, given, initialise, list, natural, pick, require_sized, sized, text, wrong},
    array::{inputs, outputs, qs_array},
    dirac::{QS_ALL, SITES, qs_dirac},
    status::{Result, guard, qs_error, qs_status},
};
use quarkstream::{
    Error, Solver, Tolerance,
    foreign::{ForeignDirac, Start, Task},
    solver::{Method, Report},
};
use std::{
    ffi::{c_char, c_int},
    mem::MaybeUninit,
};

/// `method`: BiCGStab.
pub const QS_BICGSTAB: c_int = 0;
/// `method`: conjugate gradients, for staggered quarks.
pub const QS_CG: c_int = 1;
/// `method`: conjugate gradients on the normal equations.
pub const QS_NORMAL_CG: c_int = 2;
/// `method`: GCR.
pub const QS_GCR: c_int = 3;

fn methods(restart: usize) -> [Method; 4] {
    [Method::Bicgstab, Method::Cg, Method::NormalCg, Method::Gcr(restart)]
}

/// Which system to solve, and how. Start with qs_solve_params_init.
#[repr(C)]
pub struct qs_solve_params {
    /// sizeof(qs_solve_params).
    pub size: usize,
    /// The most that |b - A x| / |b| may be, in double, for each column.
    pub tolerance: f64,
    /// Whether that is all. Otherwise qs_solve on QS_ALL also makes each time slice accurate, however small it is.
    pub overall: c_int,
    /// QS_ALL, QS_EVEN or QS_ODD: A is QS_DIRAC on these sites.
    pub sites: c_int,
    /// Whether qs_solve starts from what `x` holds.
    pub guess: c_int,
    /// From QS_BICGSTAB to QS_GCR.
    pub method: c_int,
    /// The iterations between restarts of GCR.
    pub restart: c_int,
    /// The number format of the iterations, such as "float4", or null for the library's choice.
    pub inner: *const c_char,
    /// The residual is recomputed in double whenever it has fallen by this factor.
    pub delta: f64,
    /// The highest degree of the polynomial preconditioner, or 0 for none.
    pub polynomial: c_int,
    /// Whether a solve that stalls goes on in a wider format, or with a surer method.
    pub escalate: c_int,
    /// The most iterations for one column.
    pub max_iterations: c_int,
    /// The most columns that are solved together, or 0 for as many as fit.
    pub batch: c_int,
}

impl qs_solve_params {
    /// # Safety
    /// `inner` must be null, or a string.
    unsafe fn task(&self, dirac: &ForeignDirac) -> Result<Task> {
        let mut settings = dirac.settings();
        settings.method = pick(methods(natural(self.restart, "restart")?), self.method, "method")?;
        if !self.inner.is_null() {
            // SAFETY: the caller vouches for the string.
            let name = unsafe { text(self.inner, "inner") }?.to_string_lossy();
            settings.inner = name.parse().map_err(|error| wrong(format!("{error}")))?;
        }
        (settings.delta, settings.escalate) = (self.delta, self.escalate != 0);
        settings.polynomial = natural(self.polynomial, "polynomial")?;
        settings.max_iterations = natural(self.max_iterations, "max_iterations")?;
        settings.batch = Some(natural(self.batch, "batch")?).filter(|&batch| batch > 0);
        let tolerance = if self.overall == 0 { Tolerance::Relative } else { Tolerance::Overall }(self.tolerance);
        Ok(Task { sites: pick(SITES, self.sites, "sites")?, tolerance, settings })
    }
}

/// How a solve went. Set `size` before the call.
#[repr(C)]
pub struct qs_report {
    /// sizeof(qs_report).
    pub size: usize,
    /// The most iterations that a column took.
    pub iterations: usize,
    /// The most applications of the inner operator that a column took.
    pub applications: usize,
    /// How often the solver moved to a wider format or a surer method.
    pub escalations: usize,
    /// The worst column's |b - A x| / |b|, in double.
    pub true_residual: f64,
    /// The time of the solve, without that to move arrays or compile kernels.
    pub seconds: f64,
}

/// Room for some reports, or none.
struct Reports<'a>(&'a mut [MaybeUninit<qs_report>]);

impl Reports<'_> {
    /// # Safety
    /// Unless it is null, the pointer must be to so many structs that start with their size.
    unsafe fn new(first: *mut qs_report, count: usize) -> Result<Self> {
        if first.is_null() {
            return Ok(Self(&mut []));
        }
        // SAFETY: the caller vouches for the structs, and each is reached only if those before it have our size.
        unsafe {
            (0..count).try_for_each(|index| require_sized(first.add(index), "report"))?;
            Ok(Self(std::slice::from_raw_parts_mut(first.cast(), count)))
        }
    }

    fn write(&mut self, index: usize, outcome: std::result::Result<&Report, &Error>) {
        let report = match outcome {
            Ok(report) => report,
            Err(Error::NotConverged(failure)) => &failure.report,
            Err(_) => return,
        };
        let Some(room) = self.0.get_mut(index) else { return };
        room.write(qs_report {
            size: size_of::<qs_report>(),
            iterations: report.iterations,
            applications: report.applications,
            escalations: report.escalations.len(),
            true_residual: report.true_residual,
            seconds: report.time.as_secs_f64(),
        });
    }
}

/// Starts with the library's settings for an operator, on all sites and with no guess.
/// `size` is sizeof(qs_solve_params).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_solve_params_init(
    params: *mut qs_solve_params,
    size: usize,
    dirac: Option<&qs_dirac>,
    tolerance: f64,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let settings = given(dirac, "dirac")?.0.settings();
        let start = qs_solve_params {
            size,
            tolerance,
            overall: 0,
            sites: QS_ALL,
            guess: 0,
            method: code(methods(0), &settings.method),
            restart: if let Method::Gcr(restart) = Method::GCR { restart as c_int } else { 0 },
            inner: std::ptr::null(),
            delta: settings.delta,
            polynomial: settings.polynomial as c_int,
            escalate: settings.escalate.into(),
            max_iterations: settings.max_iterations as c_int,
            batch: settings.batch.unwrap_or(0) as c_int,
        };
        // SAFETY: the header's contract.
        unsafe { initialise(params, size, start, "params") }
    })
}

/// Solves A x = b for each column of `b`. Each list has `count` arrays. `report` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_solve(
    dirac: Option<&mut qs_dirac>,
    params: *const qs_solve_params,
    count: usize,
    x: *const qs_array,
    b: *const qs_array,
    report: *mut qs_report,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    guard(error, || unsafe {
        let (qs_dirac(dirac), params) = (given(dirac, "dirac")?, sized(params, "params")?);
        let (task, mut report) = (params.task(dirac)?, Reports::new(report, 1)?);
        let start = if params.guess == 0 { Start::Zero } else { Start::Guess };
        let solved = dirac.solve(&task, &mut outputs(x, count, "x")?, &inputs(b, count, "b")?, start);
        report.write(0, solved.as_ref());
        Ok(solved.map(drop)?)
    })
}

/// Solves (A^dagger A + shift) x = b for each of some shifts, by one CG recurrence. For staggered quarks on one parity
/// it solves (A + shift) x = b. `b` has `count` arrays, and `x` as many for each shift in turn. `reports` is null, or
/// has one for each shift.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_solve_shifts(
    dirac: Option<&mut qs_dirac>,
    params: *const qs_solve_params,
    shift_count: usize,
    shifts: *const f64,
    count: usize,
    x: *const qs_array,
    b: *const qs_array,
    reports: *mut qs_report,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    guard(error, || unsafe {
        let (qs_dirac(dirac), params) = (given(dirac, "dirac")?, sized(params, "params")?);
        if params.guess != 0 {
            return Err(wrong("a solve for many shifts cannot start from a guess".into()));
        }
        let (task, shifts) = (params.task(dirac)?, list(shifts, shift_count, "shifts")?);
        let (mut x, b) = (outputs(x, count.saturating_mul(shift_count), "x")?, inputs(b, count, "b")?);
        let mut reports = Reports::new(reports, shift_count)?;
        let solved = dirac.solve_shifts(&task, shifts, &mut x, &b);
        for index in 0..shift_count {
            match &solved {
                Ok(all) => reports.write(index, Ok(&all[index])),
                Err(Error::ShiftsNotConverged(failure)) => {
                    reports.write(index, failure.results[index].as_ref().map(|(_, report)| report))
                }
                Err(_) => {}
            }
        }
        Ok(solved.map(drop)?)
    })
}

/// The least device memory, over all ranks and beside the operator's, that solving a propagator's columns takes.
/// With no more than that, they are solved one by one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_solve_least_bytes(
    dirac: Option<&qs_dirac>,
    params: *const qs_solve_params,
    bytes: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let qs_dirac(dirac) = given(dirac, "dirac")?;
        // SAFETY: the header's contract.
        let Task { settings, .. } = unsafe { sized(params, "params")?.task(dirac) }?;
        settings.validate()?;
        given(bytes, "bytes")?.write(Solver::least_bytes(
            dirac.transfer().part().whole,
            dirac.dirac().parameters(),
            &settings,
        ));
        Ok(())
    })
}
