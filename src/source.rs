//! The right-hand sides that propagators start from.

use crate::{
    Complex64, Coordinates, Device, DiracParameters, Double2, Error, Kind, Lattice, Result, Sites, Spinor, SpinorField,
    device::{Launch, Scalars},
    waves::{separable, wave},
};
use field_formats::{basis, geometry::TIME};
use kernels::source::{Draw, Separable, Spread};
use std::{fmt, str::FromStr};

/// A momentum in space, in units of 2π over each extent.
pub type Momentum = [i32; 3];

/// A right-hand side for each spin and colour: twelve, or three for staggered quarks. Each is the identity in spin and
/// colour, times a function on one time slice. [`Smearing`](crate::Smearing) spreads any of them along the links.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Source {
    /// 1 at one site.
    Point(Coordinates),
    /// 1 on all of the slice.
    Wall { time: usize },
    /// `exp(i p·x)`.
    Momentum { time: usize, momentum: Momentum },
    /// A random sign for each site and colour, which the four spins share. Every device and grid draws the same.
    Z2 { time: usize, seed: u64 },
    /// `exp(−r² / radius²)`, at the shortest distance r from a site. It takes no links, and so suits a fixed gauge.
    Profile { centre: Coordinates, radius: f64 },
}

impl Source {
    /// The number of columns, for quarks of a kind.
    pub fn columns(kind: Kind) -> usize {
        kind.reals() / 2
    }

    /// A point source at x, y, z, t.
    pub fn point(site: Coordinates) -> Self {
        Self::Point(site)
    }

    /// Its centre, or if it fills a slice the first site of that.
    pub fn origin(&self) -> Coordinates {
        match *self {
            Self::Point(centre) | Self::Profile { centre, .. } => centre,
            Self::Wall { time } | Self::Momentum { time, .. } | Self::Z2 { time, .. } => [0, 0, 0, time],
        }
    }

    /// Fails if the source does not lie on the lattice.
    pub fn validate(&self, lattice: Lattice) -> Result<()> {
        if let Self::Profile { radius, .. } = *self {
            Error::require((1e-3..=1e6).contains(&radius), "the source's radius", radius, "from 0.001 to 1e6")?;
        }
        Ok(lattice.checked_index(self.origin()).map(drop)?)
    }

    /// Fails also if the source lies where an operator's quarks vanish: on the end of an open lattice.
    pub fn validate_for(&self, lattice: Lattice, parameters: impl Into<DiracParameters>) -> Result<()> {
        let (t, is_open) = (self.origin()[TIME], parameters.into().is_open());
        self.validate(lattice)?;
        Error::require(
            !is_open || (t > 0 && t + 1 < lattice.extents()[TIME]),
            "the source's time",
            t,
            "off the first and last slices, where open boundaries have no quarks",
        )
    }

    /// The source as a batch. Column `3 s + c` has spin `s` and colour `c`.
    pub fn field(&self, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        self.field_of(Kind::Spinor, device, lattice)
    }

    /// The source as a batch of staggered quarks, or in the first layer of a batch that has several.
    pub fn field_of(&self, kind: Kind, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        self.validate(lattice)?;
        match *self {
            Self::Point(site) => point(site, kind, device, lattice),
            _ => with_spins(self.colours(device, lattice)?, kind),
        }
    }

    fn colours(&self, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        let (extents, origin) = (lattice.extents(), self.origin());
        let factors = separable(lattice, |axis, x| match *self {
            _ if axis == TIME => f64::from(x == origin[TIME]).into(),
            Self::Momentum { momentum, .. } => wave(momentum[axis], x, extents[axis]),
            Self::Profile { radius, .. } => {
                let apart = x.abs_diff(origin[axis]);
                (-(apart.min(extents[axis] - apart) as f64 / radius).powi(2)).exp().into()
            }
            _ => Complex64::ONE,
        });
        let scalars = Scalars::from_rows(device, &[0, 1, 2].map(|colour| [&factors[..], &unit(colour)].concat()))?;
        let seed = if let Self::Z2 { seed, .. } = *self { Some(seed) } else { None };
        let draw = Draw { profile: Separable { extents }, noise: seed.is_some() };
        let mut field = SpinorField::of_kind(Kind::Colours, device, lattice, Sites::All, 3, Double2)?;
        let launch = Launch::new(draw.kernel()).scalars(&scalars).seed(seed.unwrap_or(0), origin[TIME] as u32);
        launch.run(&[], &mut [field.as_output()]).map(|()| field)
    }
}

/// It touches one site, and needs no kernel.
fn point(site: Coordinates, kind: Kind, device: &Device, lattice: Lattice) -> Result<SpinorField> {
    let columns = Source::columns(kind);
    let mut field = SpinorField::of_kind(kind, device, lattice, Sites::All, columns, Double2)?;
    for column in 0..columns {
        let mut unit = Spinor::default();
        unit[column / 3][column % 3] = Complex64::ONE;
        match kind {
            Kind::Colours => field.set_point(column, site, &unit[0])?,
            _ => field.set_point(kind.layers() * column, site, &unit)?,
        }
    }
    Ok(field)
}

fn unit(colour: usize) -> [f64; 3] {
    [0, 1, 2].map(|other| f64::from(other == colour))
}

/// Three columns of colour vectors, times the identity in spin if quarks of this kind have any.
pub(crate) fn with_spins(colours: SpinorField, kind: Kind) -> Result<SpinorField> {
    if kind == Kind::Colours {
        return Ok(colours);
    }
    let row = |column: usize| {
        let mut spin = Spinor::default();
        spin[column / 3][0] = Complex64::ONE;
        [&[0.0][..], &unit(column % 3), &basis::to_stored(&spin).map(|[first, ..]| first.re)].concat()
    };
    let (device, lattice) = (colours.device(), colours.lattice());
    let scalars = Scalars::from_rows(device, &(0..12).map(row).collect::<Vec<_>>())?;
    let mut spinors = SpinorField::zeros(device, lattice, Sites::All, 12, Double2)?;
    Launch::new(Spread.kernel()).joined().scalars(&scalars).run(&[&colours], &mut [spinors.as_output()])?;
    if kind == Kind::Spinor {
        return Ok(spinors);
    }
    let mut layered = SpinorField::of_kind(kind, device, lattice, Sites::All, 12, Double2)?;
    (0..12)
        .try_for_each(|column| layered.as_output().copy_planes(column * kind.layers(), &spinors, column..column + 1))?;
    Ok(layered)
}

/// As [`FromStr`] reads it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Point([x, y, z, t]) => write!(f, "point:{x},{y},{z},{t}"),
            Self::Wall { time } => write!(f, "wall:{time}"),
            Self::Momentum { time, momentum: [x, y, z] } => write!(f, "momentum:{x},{y},{z},{time}"),
            Self::Z2 { time, seed } => write!(f, "z2:{time},{seed}"),
            Self::Profile { centre: [x, y, z, t], radius } => write!(f, "profile:{x},{y},{z},{t},{radius}"),
        }
    }
}

/// Reads `point:X,Y,Z,T`, `wall:T`, `momentum:PX,PY,PZ,T`, `z2:T,SEED` or `profile:X,Y,Z,T,RADIUS`.
impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (name, values) = name_and_values(text)?;
            let site = |at: [&str; 4]| {
                Some([at[0].parse().ok()?, at[1].parse().ok()?, at[2].parse().ok()?, at[3].parse().ok()?])
            };
            Some(match (name, &values[..]) {
                ("point", &[x, y, z, t]) => Self::Point(site([x, y, z, t])?),
                ("wall", [t]) => Self::Wall { time: t.parse().ok()? },
                ("momentum", [x, y, z, t]) => {
                    let momentum = [x.parse().ok()?, y.parse().ok()?, z.parse().ok()?];
                    Self::Momentum { time: t.parse().ok()?, momentum }
                }
                ("z2", [t, seed]) => Self::Z2 { time: t.parse().ok()?, seed: seed.parse().ok()? },
                ("profile", &[x, y, z, t, r]) => Self::Profile { centre: site([x, y, z, t])?, radius: r.parse().ok()? },
                _ => return None,
            })
        };
        let requirement = "point:X,Y,Z,T, wall:T, momentum:PX,PY,PZ,T, z2:T,SEED or profile:X,Y,Z,T,RADIUS, with \
                           coordinates that count from 0";
        read().ok_or_else(|| Error::Parameter { name: "the source", value: format!("{text:?}"), requirement })
    }
}

/// The parts of `name:a,b,c`.
pub(crate) fn name_and_values(text: &str) -> Option<(&str, Vec<&str>)> {
    text.split_once(':').map(|(name, values)| (name.trim(), values.split(',').map(str::trim).collect()))
}
