//! The caller's order of fields.

use crate::{
    arguments::{code, create, four, free, given, initialise, list, pick, sized, write_four},
    device::qs_device,
    status::{Result, guard, qs_error, qs_status},
};
use quarkstream::{
    Lattice, Order,
    field_formats::lane::Precision,
    foreign::Transfer,
    order::{Basis, Eta, LinkOrder, Normalisation, Numbering},
};
use std::{ffi::c_int, mem::MaybeUninit, sync::Arc};

/// `preset`: the library's own. Quarks are [column][t][z][y][x][spin][colour], and links [t][z][y][x][axis][row][col].
pub const QS_PRESET_NATIVE: c_int = 0;
/// `preset`: QDP++ and Chroma.
pub const QS_PRESET_QDP: c_int = 1;
/// `preset`: MILC, with no phases in the links.
pub const QS_PRESET_MILC: c_int = 2;
/// `preset`: MILC after rephase(ON).
pub const QS_PRESET_MILC_STAGGERED: c_int = 3;
/// `preset`: CPS's CANONICAL order.
pub const QS_PRESET_CPS: c_int = 4;
/// `preset`: CPS's WILSON order.
pub const QS_PRESET_CPS_WILSON: c_int = 5;
/// `preset`: tmLQCD.
pub const QS_PRESET_TMLQCD: c_int = 6;
/// `preset`: openQCD. Set `table` to ipt, and `table_length` to VOLUME.
pub const QS_PRESET_OPENQCD: c_int = 7;
const PRESETS: [fn() -> Order; 8] = [
    Order::native,
    Order::qdp,
    Order::milc,
    Order::milc_staggered,
    Order::cps,
    Order::cps_wilson,
    Order::tmlqcd,
    || Order::openqcd([]),
];

/// `qs_order.precision`: float.
pub const QS_F32: c_int = 0;
/// `qs_order.precision`: double.
pub const QS_F64: c_int = 1;
const PRECISIONS: [Precision; 2] = [Precision::F32, Precision::F64];

/// `qs_order.sites`: x + Lx (y + Ly (z + Lz t)).
pub const QS_SITES_LEXICOGRAPHIC: c_int = 0;
/// `qs_order.sites`: the even sites, then the odd ones, each in lexicographic order.
pub const QS_SITES_EVEN_ODD: c_int = 1;
/// `qs_order.sites`: the odd sites, then the even ones.
pub const QS_SITES_ODD_EVEN: c_int = 2;
/// `qs_order.sites`: z + Lz (y + Ly (x + Lx t)).
pub const QS_SITES_Z_FASTEST: c_int = 3;
/// `qs_order.sites`: as `table` says.
pub const QS_SITES_TABLE: c_int = 4;

fn numberings(table: Arc<[u32]>) -> [Numbering; 5] {
    [Numbering::Lexicographic, Numbering::EvenOdd, Numbering::OddEven, Numbering::ZFastest, Numbering::Table(table)]
}

/// `qs_order.basis`: DeGrand-Rossi.
pub const QS_BASIS_DEGRAND_ROSSI: c_int = 0;
/// `qs_order.basis`: their negatives, which is what MILC's exchanged projectors come to.
pub const QS_BASIS_NEGATED: c_int = 1;
/// `qs_order.basis`: that of tmLQCD and openQCD.
pub const QS_BASIS_CHIRAL: c_int = 2;
const BASES: [Basis; 3] = [Basis::DeGrandRossi, Basis::Negated, Basis::Chiral];

/// `qs_order.links`: [site][axis].
pub const QS_LINKS_BY_SITE: c_int = 0;
/// `qs_order.links`: [axis][site], in one array or four.
pub const QS_LINKS_BY_AXIS: c_int = 1;
/// `qs_order.links`: [odd site n][axis][2], with U(n) and then U(n - axis).
pub const QS_LINKS_BY_ODD_SITE: c_int = 2;
const LINK_ORDERS: [LinkOrder; 3] = [LinkOrder::BySite, LinkOrder::ByAxis, LinkOrder::ByOddSite];

/// `qs_order.normalisation`: 4 + m - D / 2.
pub const QS_NORMALISATION_MASS: c_int = 0;
/// `qs_order.normalisation`: 1 - kappa D.
pub const QS_NORMALISATION_KAPPA: c_int = 1;
const NORMALISATIONS: [Normalisation; 2] = [Normalisation::Mass, Normalisation::Kappa];

/// `qs_order.eta`: -1 to the sum of the coordinates before the axis, in the order x, y, z, t.
pub const QS_ETA_TIME_LAST: c_int = 0;
/// `qs_order.eta`: the same in the order t, x, y, z.
pub const QS_ETA_TIME_FIRST: c_int = 1;
const ETAS: [Eta; 2] = [Eta::TimeLast, Eta::TimeFirst];

/// How a program keeps the fields of one rank's box, and its conventions. Start with qs_order_init.
/// Quarks are [column][layer][site][spin][colour]. An array of one parity keeps the order of its sites.
#[repr(C)]
pub struct qs_order {
    /// sizeof(qs_order).
    pub size: usize,
    /// QS_F32 or QS_F64.
    pub precision: c_int,
    /// The QS_SITES order of quarks.
    pub sites: c_int,
    /// The QS_SITES order of links.
    pub link_sites: c_int,
    /// For QS_SITES_TABLE, each site's place, listed with z fastest. Even sites take the first half. It is copied.
    pub table: *const c_int,
    /// Its entries.
    pub table_length: usize,
    /// Whether a spinor is [colour][spin] instead.
    pub colour_first: c_int,
    /// A QS_BASIS.
    pub basis: c_int,
    /// A QS_LINKS grouping.
    pub links: c_int,
    /// Whether links run t, x, y, z.
    pub time_first: c_int,
    /// Whether a link is [column][row].
    pub transposed: c_int,
    /// The QS_NORMALISATION of Wilson-type operators.
    pub normalisation: c_int,
    /// The staggered operator is this times m + D / 2.
    pub staggered_factor: f64,
    /// The QS_ETA staggered phases.
    pub eta: c_int,
    /// Whether the links have been multiplied by those.
    pub links_have_eta: c_int,
    /// The boundary condition psi(x + L) = exp(i angle) psi(x), where `spread` or `links_have_angles` is set.
    pub angles: [f64; 4],
    /// Whether quarks are periodic, and each forward hop has exp(i angle / L). If not, the hop that wraps has it all.
    pub spread: [c_int; 4],
    /// Whether the links have been multiplied by the phases of their hops.
    pub links_have_angles: c_int,
}

impl From<Order> for qs_order {
    fn from(order: Order) -> Self {
        Self {
            size: size_of::<Self>(),
            precision: code(PRECISIONS, &order.precision),
            sites: code(numberings([].into()), &order.sites),
            link_sites: code(numberings([].into()), &order.link_sites),
            table: std::ptr::null(),
            table_length: 0,
            colour_first: order.colour_first.into(),
            basis: code(BASES, &order.basis),
            links: code(LINK_ORDERS, &order.links),
            time_first: order.time_first.into(),
            transposed: order.transposed.into(),
            normalisation: code(NORMALISATIONS, &order.normalisation),
            staggered_factor: order.staggered_factor,
            eta: code(ETAS, &order.eta),
            links_have_eta: order.links_have_eta.into(),
            angles: order.angles,
            spread: order.spread.map(c_int::from),
            links_have_angles: order.links_have_angles.into(),
        }
    }
}

impl qs_order {
    /// # Safety
    /// The table, if it is used, must be as [`list`] asks.
    unsafe fn order(&self) -> Result<Order> {
        let has_table = [self.sites, self.link_sites].contains(&QS_SITES_TABLE);
        // SAFETY: the caller vouches for the table. A negative entry becomes one that is too large.
        let table = if has_table { unsafe { list(self.table.cast(), self.table_length, "table") }? } else { &[] };
        let numberings = numberings(table.into());
        Ok(Order {
            precision: pick(PRECISIONS, self.precision, "precision")?,
            sites: pick(numberings.clone(), self.sites, "sites")?,
            link_sites: pick(numberings, self.link_sites, "link_sites")?,
            colour_first: self.colour_first != 0,
            basis: pick(BASES, self.basis, "basis")?,
            links: pick(LINK_ORDERS, self.links, "links")?,
            time_first: self.time_first != 0,
            transposed: self.transposed != 0,
            normalisation: pick(NORMALISATIONS, self.normalisation, "normalisation")?,
            staggered_factor: self.staggered_factor,
            eta: pick(ETAS, self.eta, "eta")?,
            links_have_eta: self.links_have_eta != 0,
            angles: self.angles,
            spread: self.spread.map(|flag| flag != 0),
            links_have_angles: self.links_have_angles != 0,
        })
    }
}

/// An order on a lattice and a device, with the tables that reordering needs. Make it once.
pub struct qs_layout(pub(crate) Transfer);

/// Fills an order from a QS_PRESET: in double, with angles that are antiperiodic in time. `size` is sizeof(qs_order).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_order_init(
    order: *mut qs_order,
    size: usize,
    preset: c_int,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    // SAFETY: the header's contract.
    guard(error, || unsafe { initialise(order, size, pick(PRESETS, preset, "preset")?().into(), "order") })
}

/// Makes a layout. `dims` has the four extents of the whole lattice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_layout_create(
    device: Option<&qs_device>,
    dims: *const c_int,
    order: *const qs_order,
    layout: Option<&mut MaybeUninit<*mut qs_layout>>,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    let make = || {
        // SAFETY: the header's contract.
        let (dims, order) = unsafe { (four(dims, "dims")?, sized(order, "order")?.order()?) };
        Ok(qs_layout(Transfer::new(&given(device, "device")?.device, Lattice::new(dims)?, order)?))
    };
    guard(error, || create(layout, "layout", make))
}

/// Writes the four coordinates of the first site of this rank's box, and its four extents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_layout_box(
    layout: Option<&qs_layout>,
    origin: *mut c_int,
    extents: *mut c_int,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let part = given(layout, "layout")?.0.part();
        // SAFETY: the header's contract.
        unsafe { write_four(origin, part.origin, "origin").and(write_four(extents, part.local.extents(), "extents")) }
    })
}

/// Frees a handle, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_layout_free(layout: *mut qs_layout) {
    // SAFETY: the header's contract.
    unsafe { free(layout) }
}
