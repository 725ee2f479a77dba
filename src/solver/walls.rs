//! The physical propagator of domain-wall quarks.

use super::{Report, Solver, Tolerance, dirac::precise_parities, driver};
use crate::{DomainWall, Double2, Error, Propagator, Result, Sites, SpinorField};
use kernels::Shape;

/// The sites in all layers that keep a device busy.
const ENOUGH: usize = 1 << 22;
/// The midpoint's correlator may be this many tolerances off, as the pion's may.
const MIDPOINT_SLACK: f64 = 1e4;
/// The least tolerance that f64 rounding usually allows.
const TIGHTEST: f64 = 1e-14;

impl Solver {
    pub(super) fn between_walls(&mut self, walls: &DomainWall, sources: &SpinorField) -> Result<(Propagator, Report)> {
        sources.require_sites(Sites::All)?;
        let (mut field, mut midpoint) = (sources.zeros_like(Double2)?, sources.zeros_like(Double2)?);
        let columns = self.group_size(walls, sources)?;
        let mut group = SpinorField::with_shape(sources, Sites::All, Shape { columns, ..sources.shape() })?;
        let mut solve = |first: usize| {
            group.as_output().copy_columns(0, sources, first..first + columns)?;
            let (x, report) = self.solve_to_midpoint(walls, &walls.source(&group)?)?;
            field.as_output().copy_columns(first, &*walls.physical(&x)?, 0..columns)?;
            midpoint.as_output().copy_columns(first, &*walls.midpoint(&x)?, 0..columns).map(|()| report)
        };
        let (mut report, mut later) = (solve(0)?, (columns..sources.columns()).step_by(columns));
        later.try_for_each(|first| solve(first).map(|later| report.append(later)))?;
        Ok((Propagator { field, midpoint: Some(midpoint) }, report))
    }

    /// The most columns that are wanted, that fit, and that divide the sources.
    fn group_size(&mut self, walls: &DomainWall, sources: &SpinorField) -> Result<usize> {
        let (settings, kind) = (&self.driver.settings, walls.kind());
        let wanted = settings.batch.unwrap_or(ENOUGH / (sources.part().local.volume() * kind.layers()));
        let each = driver::column_bytes(sources.lattice(), kind, settings, [6 + precise_parities(kind), 1]);
        // A workspace that is kept holds memory, and has shown what fits.
        let room = self
            .driver
            .workspace
            .as_ref()
            .map_or(0, driver::Workspace::batch)
            .max(sources.device().free_bytes()? / each);
        Ok((1..=wanted.min(room).min(sources.columns())).rfind(|&n| sources.columns().is_multiple_of(n)).unwrap_or(1))
    }

    /// The walls make up nearly all of a solution. Where the midpoint is so much smaller that their error would swamp
    /// it, this goes on to a tighter tolerance, or as far as rounding allows.
    fn solve_to_midpoint(&mut self, walls: &DomainWall, b: &SpinorField) -> Result<(SpinorField, Report)> {
        let (x, mut report) = self.solve(b)?;
        let (middle, whole) = (walls.midpoint(&x)?.slice_norms_sqr()?.concat(), x.slice_norms_sqr()?.concat());
        let share = middle.iter().zip(whole).map(|(middle, whole)| (middle / whole).sqrt()).fold(1.0, f64::min);
        let asked = self.driver.tolerance;
        let needed = (asked.value() * MIDPOINT_SLACK * share).max(TIGHTEST);
        if needed >= asked.value() || !matches!(asked, Tolerance::Relative(_)) || b.device().is_rehearsing() {
            return Ok((x, report));
        }
        self.driver.tolerance = Tolerance::Relative(needed);
        let refined = self.solve_from(b, &x);
        self.driver.tolerance = asked;
        let (x, more) = match refined {
            Err(Error::NotConverged(failure)) if failure.report.true_residual < 10.0 * TIGHTEST => {
                (failure.solution, failure.report)
            }
            other => other?,
        };
        report.extend(more);
        Ok((x, report))
    }
}
