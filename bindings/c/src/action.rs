//! The parameters of Dirac operators.

use crate::{
    arguments::{code, initialise, list, natural, pick, wrong},
    gauge::qs_gauge,
    status::{Result, guard, qs_error, qs_status},
};
use quarkstream::{
    Boundary, DiracParameters, DomainWallParameters, Improvement, Mass, StaggeredParameters, WilsonParameters,
    foreign::{ForeignDirac, Transfer},
};
use std::{ffi::c_int, mem::MaybeUninit, ptr};

/// `action`: Wilson quarks, with a clover term and a twisted mass unless those are zero.
pub const QS_WILSON: c_int = 0;
/// `action`: the same for a doublet, whose flavours are two layers.
pub const QS_DOUBLET: c_int = 1;
/// `action`: naive staggered quarks.
pub const QS_STAGGERED: c_int = 2;
/// `action`: asqtad quarks.
pub const QS_ASQTAD: c_int = 3;
/// `action`: HISQ quarks.
pub const QS_HISQ: c_int = 4;
/// `action`: staggered quarks whose gauge field is the caller's fat links.
pub const QS_FAT_LINKS: c_int = 5;
/// `action`: Shamir or Moebius quarks, in Grid's normalisation and with the DeGrand-Rossi gamma5 in every layout.
pub const QS_DOMAIN_WALL: c_int = 6;

/// `boundaries`: psi(x + L) = psi(x).
pub const QS_PERIODIC: c_int = 0;
/// `boundaries`: psi(x + L) = -psi(x).
pub const QS_ANTIPERIODIC: c_int = 1;
/// `boundaries`: psi(x + L) = exp(i angle) psi(x).
pub const QS_TWISTED: c_int = 2;
/// `boundaries`: open, as in openQCD. For time and Wilson-type quarks only.
pub const QS_OPEN: c_int = 3;

fn boundaries(angle: f64, c_f: [f64; 2]) -> [Boundary; 4] {
    [Boundary::Periodic, Boundary::Antiperiodic, Boundary::Twisted(angle), Boundary::Open(c_f)]
}

/// An operator, beside its links. Start with qs_dirac_params_init. An action reads only what applies to it.
#[repr(C)]
pub struct qs_dirac_params {
    /// sizeof(qs_dirac_params).
    pub size: usize,
    /// From QS_WILSON to QS_DOMAIN_WALL.
    pub action: c_int,
    /// The bare mass.
    pub mass: f64,
    /// Wilson-type: 1 / (2 mass + 8). Set this or the mass; the layout decides the normalisation.
    pub kappa: f64,
    /// From QS_PERIODIC to QS_OPEN, for each axis.
    pub boundaries: [c_int; 4],
    /// For QS_TWISTED, in radians.
    pub angles: [f64; 4],
    /// For QS_OPEN, at each end. Tree level is 1.
    pub c_f: [f64; 2],
    /// Wilson-type: the clover coefficient.
    pub csw: f64,
    /// Wilson-type: that of the spatial planes, or null for the same.
    pub spatial_csw: *const f64,
    /// Wilson-type and domain-wall: the weight of the hops in space.
    pub spatial_hop: f64,
    /// Wilson-type: the twisted mass, with the layout's gamma5. It is mu, not 2 kappa mu.
    pub mu: f64,
    /// QS_DOUBLET: the mass splitting, likewise.
    pub epsilon: f64,
    /// QS_ASQTAD: the tadpole factor.
    pub u0: f64,
    /// QS_HISQ: the correction to the Naik term.
    pub naik_epsilon: f64,
    /// QS_FAT_LINKS: the long links, or null for none.
    pub long_links: *const qs_gauge,
    /// QS_DOMAIN_WALL: the height of the walls.
    pub m5: f64,
    /// QS_DOMAIN_WALL: the layers.
    pub ls: c_int,
    /// QS_DOMAIN_WALL: b5 and then c5, for each layer. Shamir's are 1 and 0.
    pub coefficients: *const f64,
}

impl qs_dirac_params {
    /// # Safety
    /// Its pointers must be null, or to what they say.
    pub(crate) unsafe fn build(&self, transfer: &Transfer, qs_gauge(gauge): &qs_gauge) -> Result<ForeignDirac> {
        let boundary = |axis: usize| pick(boundaries(self.angles[axis], self.c_f), self.boundaries[axis], "boundaries");
        let boundaries = [boundary(0)?, boundary(1)?, boundary(2)?, boundary(3)?];
        if (0..4).any(|axis| self.angles[axis] != 0.0 && self.boundaries[axis] != QS_TWISTED) {
            return Err(wrong("an angle needs the boundary QS_TWISTED".into()));
        }
        let staggered = |improvement| {
            let mut parameters = StaggeredParameters::new(self.mass, improvement);
            parameters.boundaries = boundaries;
            parameters
        };
        let parameters = match pick(QS_WILSON..=QS_DOMAIN_WALL, self.action, "action")? {
            QS_STAGGERED => DiracParameters::Staggered(staggered(Improvement::Naive)),
            QS_ASQTAD => DiracParameters::Staggered(staggered(Improvement::Asqtad { u0: self.u0 })),
            QS_HISQ => DiracParameters::Staggered(staggered(Improvement::Hisq { naik_epsilon: self.naik_epsilon })),
            QS_FAT_LINKS => {
                // SAFETY: the caller vouches for the pointer.
                let long = unsafe { self.long_links.as_ref() }.map(|long| &long.0);
                return Ok(ForeignDirac::from_links(transfer, (gauge, long), &staggered(Improvement::Given))?);
            }
            QS_DOMAIN_WALL => {
                // SAFETY: as above.
                let pairs = unsafe { list(self.coefficients.cast(), natural(self.ls, "ls")?, "coefficients") }?;
                let mut parameters = DomainWallParameters::new(self.mass, self.m5, pairs.to_vec());
                (parameters.boundaries, parameters.spatial_hop) = (boundaries, self.spatial_hop);
                DiracParameters::DomainWall(parameters)
            }
            _ if self.kappa != 0.0 && self.mass != 0.0 => return Err(wrong("set `mass` or `kappa`, not both".into())),
            QS_WILSON if self.epsilon != 0.0 => return Err(wrong("`epsilon` needs the action QS_DOUBLET".into())),
            action => {
                let mass = if self.kappa == 0.0 { Mass::Bare(self.mass) } else { Mass::Kappa(self.kappa) };
                let mut parameters = WilsonParameters::new(mass);
                (parameters.boundaries, parameters.spatial_hop) = (boundaries, self.spatial_hop);
                // SAFETY: as above.
                (parameters.csw, parameters.spatial_csw) = (self.csw, unsafe { self.spatial_csw.as_ref() }.copied());
                (parameters.mu, parameters.epsilon) = (self.mu, (action == QS_DOUBLET).then_some(self.epsilon));
                DiracParameters::Wilson(parameters)
            }
        };
        Ok(ForeignDirac::new(transfer, gauge, &parameters)?)
    }
}

/// Starts an action's parameters: periodic in space, antiperiodic in time, isotropic, u0 and c_f 1, and all else 0.
/// `size` is sizeof(qs_dirac_params).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qs_dirac_params_init(
    params: *mut qs_dirac_params,
    size: usize,
    action: c_int,
    error: Option<&mut MaybeUninit<qs_error>>,
) -> qs_status {
    guard(error, || {
        let plain = WilsonParameters::new(Mass::Bare(0.0));
        let start = qs_dirac_params {
            size,
            action: pick(QS_WILSON..=QS_DOMAIN_WALL, action, "action")?,
            mass: 0.0,
            kappa: 0.0,
            boundaries: plain.boundaries.map(|boundary| code(boundaries(0.0, [0.0; 2]), &boundary)),
            angles: [0.0; 4],
            c_f: [1.0; 2],
            csw: plain.csw,
            spatial_csw: ptr::null(),
            spatial_hop: plain.spatial_hop,
            mu: plain.mu,
            epsilon: 0.0,
            u0: 1.0,
            naik_epsilon: 0.0,
            long_links: ptr::null(),
            m5: 0.0,
            ls: 0,
            coefficients: ptr::null(),
        };
        // SAFETY: the header's contract.
        unsafe { initialise(params, size, start, "params") }
    })
}
