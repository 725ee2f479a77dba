//! What a solver is asked for, and how it goes about it.

use crate::{
    AnyDirac, AnyFormat, Compression, Device, DiracParameters, Double2, Error, Float4, FormatChoice, Half8, Result,
    Short4,
};
use field_formats::lane::Precision;
use kernels::Kind;
use std::fmt;

/// When a solution is good enough.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tolerance {
    /// `|b − M x| ≤ tolerance |b|` for each column. For a Dirac operator, the residual on each time slice is also at
    /// most a thousand times the tolerance, relative to the solution there, so that a correlator is right where it is
    /// tiny too.
    Relative(f64),
    /// The first of those two conditions alone.
    Overall(f64),
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::Relative(1e-10)
    }
}

impl Tolerance {
    /// The number.
    pub fn value(self) -> f64 {
        let (Self::Relative(tolerance) | Self::Overall(tolerance)) = self;
        tolerance
    }

    /// Fails unless the tolerance is between 0 and 1.
    pub fn validate(self) -> Result<()> {
        Error::require(self.value() > 0.0 && self.value() < 1.0, "the tolerance", self.value(), "between 0 and 1")
    }
}

/// The Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// BiCGStab with a random shadow vector. The fastest, but it can fail beyond the critical mass and with a twist.
    Bicgstab,
    /// Conjugate gradients, for an operator that is Hermitian and positive.
    Cg,
    /// Conjugate gradients on the normal equations, for any operator that has an inverse.
    NormalCg,
    /// Flexible GCR, restarted after this many iterations. It keeps two vectors for each.
    Gcr(usize),
}

impl Method {
    /// GCR with the usual restart length.
    pub const GCR: Self = Self::Gcr(8);
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bicgstab => f.pad("BiCGStab"),
            Self::Cg => f.pad("CG"),
            Self::NormalCg => f.pad("CG on the normal equations"),
            Self::Gcr(restart) => f.pad(&format!("GCR({restart})")),
        }
    }
}

/// What happens to the iteration when the residual is recomputed in f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Updates {
    /// It keeps its search directions.
    Reliable,
    /// It starts again.
    DefectCorrection,
}

/// How to iterate. Start from [`Settings::for_device`] or [`Settings::for_dirac`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The Krylov method.
    pub method: Method,
    /// The format of the Krylov vectors.
    pub inner: AnyFormat,
    /// The format of the links that act on them. By default it is `inner`, or wider if that cannot hold the links.
    pub links: Option<AnyFormat>,
    /// The compression of those links. By default it is 12 reals; 8 for one column of a large lattice on a GPU, where
    /// links are most of the traffic; and 18 for links that are not in SU(3).
    pub compression: Option<Compression>,
    /// The format of the clover term that acts on them. By default it is `inner`.
    pub clover: Option<AnyFormat>,
    /// The format in which the steps between two updates are added up. By default it is somewhat finer than `inner`.
    pub accumulator: Option<AnyFormat>,
    /// See [`Updates`].
    pub updates: Updates,
    /// The residual is recomputed in f64 when it has fallen by this factor from its peak since the last time.
    pub delta: f64,
    /// The highest degree of the [`Polynomial`](super::Polynomial) preconditioner; 0 for none.
    pub polynomial: usize,
    /// Whether a solve that stalls or overflows goes on in a wider format, and then with CG on the normal equations.
    pub escalate: bool,
    /// The most iterations for one column.
    pub max_iterations: usize,
    /// The most columns that are solved together. By default it is as many as fit in memory.
    pub batch: Option<usize>,
}

/// A method and a format that a solve may use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Stage {
    pub method: Method,
    pub inner: AnyFormat,
    pub accumulator: AnyFormat,
    /// Whether a preconditioner is used.
    pub preconditioned: bool,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{} in {}", if self.preconditioned { "preconditioned " } else { "" }, self.method, self.inner)
    }
}

impl Stage {
    fn new(method: Method, inner: AnyFormat) -> Self {
        let accumulator = match inner.precision() {
            Precision::F64 => Double2.any(),
            Precision::F32 if inner.epsilon() > 16.0 * Short4.any().epsilon() => Short4.any(),
            Precision::F32 => Float4.any(),
        };
        Self { method, inner, accumulator, preconditioned: false }
    }

    /// Whether it converges for every operator that it applies to, given enough digits.
    pub(super) fn is_sure(self) -> bool {
        matches!(self.method, Method::Cg | Method::NormalCg) && !self.preconditioned
    }

    /// The format that holds the true residual on its way to the inner one.
    pub(super) fn residual(self) -> AnyFormat {
        if self.inner.precision() == Precision::F64 { Double2.any() } else { Float4.any() }
    }
}

impl Settings {
    /// BiCGStab with reliable updates, in `half8` on a GPU and in `float4` on the CPU.
    pub fn for_device(device: &Device) -> Self {
        Self {
            method: Method::Bicgstab,
            inner: if device.is_gpu() { Half8.any() } else { Float4.any() },
            links: None,
            compression: None,
            clover: None,
            accumulator: None,
            updates: Updates::Reliable,
            delta: 0.1,
            polynomial: 0,
            escalate: true,
            max_iterations: 100_000,
            batch: None,
        }
    }

    /// The same, with the method and the preconditioner that suit a Dirac operator.
    pub fn for_dirac(device: &Device, parameters: impl Into<DiracParameters>) -> Self {
        match parameters.into() {
            DiracParameters::Wilson(wilson) if wilson.is_twisted() => Self::for_dirac_with(device, Method::NormalCg),
            DiracParameters::Wilson(_) => Self::for_dirac_with(device, Method::Bicgstab),
            other => {
                // These systems are too ill-conditioned for fp16's digits, and a polynomial does not help them.
                let method = if other.kind() == Kind::Colours { Method::Cg } else { Method::NormalCg };
                let inner = if device.is_gpu() { Short4.any() } else { Float4.any() };
                Self { method, inner, ..Self::for_device(device) }
            }
        }
    }

    /// The same, for a Wilson-type operator and a method of the caller's choice.
    pub fn for_dirac_with(device: &Device, method: Method) -> Self {
        // A polynomial trades passes over vectors for applications of the operator, which a CPU is too slow at.
        let polynomial = match method {
            _ if !device.is_gpu() => 0,
            Method::Bicgstab | Method::Gcr(_) => 8,
            // Without one, the normal equations take twice the iterations in fp16.
            Method::NormalCg => 4,
            Method::Cg => 0,
        };
        Self { method, polynomial, ..Self::for_device(device) }
    }

    /// The same, for any operator. [`Method::NormalCg`] stands for the kind of CG that suits it.
    pub fn for_method(device: &Device, parameters: &DiracParameters, method: Method) -> Self {
        match parameters {
            DiracParameters::Wilson(_) => Self::for_dirac_with(device, method),
            _ if method == Method::NormalCg => Self::for_dirac(device, parameters),
            _ => Self { method, ..Self::for_dirac(device, parameters) },
        }
    }

    /// Fails on a value that is out of range.
    pub fn validate(&self) -> Result<()> {
        Error::require(self.delta > 0.0 && self.delta < 1.0, "delta", self.delta, "between 0 and 1")?;
        Error::require(self.polynomial <= 32, "the degree of the polynomial", self.polynomial, "at most 32")?;
        Error::require(self.batch != Some(0), "the size of a batch", 0, "positive")?;
        if let Method::Gcr(restart) = self.method {
            Error::require((1..=256).contains(&restart), "the restart length", restart, "1 to 256")?;
        }
        Error::require(self.max_iterations > 0, "the iteration limit", self.max_iterations, "positive")
    }

    /// Fails on a method or a preconditioner that cannot solve for an operator.
    pub(crate) fn require_suits(&self, dirac: &AnyDirac) -> Result<()> {
        let is_staggered = matches!(dirac, AnyDirac::Staggered(_));
        let requirement = "one that suits an operator that is not Hermitian, such as CG on the normal equations";
        Error::require(self.method != Method::Cg || is_staggered, "the method", self.method, requirement)?;
        let suits = self.polynomial == 0 || !is_staggered;
        Error::require(suits, "the degree of the polynomial", self.polynomial, "0 for staggered quarks")
    }

    /// What a solve starts with, and what it moves on to each time it fails.
    pub(super) fn stages(&self, preconditioned: bool) -> Vec<Stage> {
        let first = Stage { preconditioned, ..Stage::new(self.method, self.inner) };
        let mut stages = vec![Stage { accumulator: self.accumulator.unwrap_or(first.accumulator), ..first }];
        if self.escalate {
            let single = first.residual();
            let surest = if self.method == Method::Cg { Method::Cg } else { Method::NormalCg };
            stages.push(Stage { preconditioned, ..Stage::new(self.method, single) });
            stages.extend([Stage::new(surest, single), Stage::new(surest, Double2.any())]);
            stages.dedup();
        }
        stages
    }
}
