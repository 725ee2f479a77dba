//! Dirac operators.

use crate::{
    action::qs_dirac_params,
    arguments::{create, free, given, pick, sized},
    array::{inputs, outputs, qs_array},
    gauge::qs_gauge,
    layout::qs_layout,
    status::{guard, qs_error, qs_status},
};
use quarkstream::{
    Dagger, Sites,
    foreign::{ForeignDirac, Operator},
};
use std::{ffi::c_int, mem::MaybeUninit};

/// `sites`: the even ones.
pub const QS_EVEN: c_int = 0;
/// `sites`: the odd ones.
pub const QS_ODD: c_int = 1;
/// `sites`: all.
pub const QS_ALL: c_int = 2;
pub(crate) const SITES: [Sites; 3] = [Sites::Even, Sites::Odd, Sites::All];

/// `operation`: M on all sites. On one parity p, M_pp - M_pq M_qq^-1 M_qp, or for staggered quarks M^dagger M.
pub const QS_DIRAC: c_int = 0;
/// `operation`: the adjoint of QS_DIRAC.
pub const QS_DIRAC_DAGGER: c_int = 1;
/// `operation`: the hop D, with no factor. For a result on one parity, it acts on the other.
pub const QS_HOP: c_int = 2;
/// `operation`: the adjoint of QS_HOP.
pub const QS_HOP_DAGGER: c_int = 3;

/// An operator in the conventions of a layout. It keeps its workspace and its last solver between calls.
pub struct qs_dirac(pub(crate) ForeignDirac);

/// Makes an operator, and its clover term or its fat and long links.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_dirac_create(
    layout: Option<&qs_layout>,
    gauge: Option<&qs_gauge>,
    params: *const qs_dirac_params,
    dirac: Option<&mut MaybeUninit<*mut qs_dirac>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    let make = || unsafe { sized(params, "params")?.build(&given(layout, "layout")?.0, given(gauge, "gauge")?) };
    guard(error, || create(dirac, "dirac", || make().map(qs_dirac)))
}

/// Makes an operator anew, from links and parameters that may each be the old ones. If that fails, it stays as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_dirac_update(
    dirac: Option<&mut qs_dirac>,
    gauge: Option<&qs_gauge>,
    params: *const qs_dirac_params,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let qs_dirac(dirac) = given(dirac, "dirac")?;
        dirac.release();
        // SAFETY: the header's contract.
        *dirac = unsafe { sized(params, "params")?.build(dirac.transfer(), given(gauge, "gauge")?) }?;
        Ok(())
    })
}

/// Applies an operation to each column of `psi`. `sites` are those of `out`, and each list has `count` arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_dirac_apply(
    dirac: Option<&mut qs_dirac>,
    operation: c_int,
    sites: c_int,
    count: usize,
    out: *const qs_array,
    psi: *const qs_array,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let sites = pick(SITES, sites, "sites")?;
        let operations = [Operator::Dirac(sites), Operator::Hop(sites)].map(|op| [(op, Dagger::No), (op, Dagger::Yes)]);
        let &(operator, dagger) = pick(operations.as_flattened(), operation, "operation")?;
        // SAFETY: the header's contract.
        let (mut out, psi) = unsafe { (outputs(out, count, "out")?, inputs(psi, count, "psi")?) };
        Ok(given(dirac, "dirac")?.0.apply(operator, dagger, &mut out, &psi)?)
    })
}

/// The size of one column on some sites of this rank's box, in an array.
#[unsafe(no_mangle)]
pub extern "C" fn qs_dirac_column_bytes(
    dirac: Option<&qs_dirac>,
    sites: c_int,
    bytes: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let qs_dirac(dirac) = given(dirac, "dirac")?;
        given(bytes, "bytes")?.write(dirac.transfer().column_bytes(dirac.kind(), pick(SITES, sites, "sites")?));
        Ok(())
    })
}

/// Frees the workspace and the solver that an operator keeps. The next call makes them again.
#[unsafe(no_mangle)]
pub extern "C" fn qs_dirac_release(
    dirac: Option<&mut qs_dirac>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || given(dirac, "dirac").map(|dirac| dirac.0.release()))
}

/// Frees a handle, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_dirac_free(dirac: *mut qs_dirac) {
    // SAFETY: the header's contract.
    unsafe { free(dirac) }
}
