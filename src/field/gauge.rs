//! Gauge fields.

use super::Field;
use crate::{
    AnyFormat, Compression, Coordinates, Device, Double2, Error, FormatChoice, HostGauge, HostPart, Lattice, Link,
    Result, Rows18, Sites,
    device::{Launch, Scalars},
    files::{self, ReadOptions},
    foreign::{ArrayMut, Transfer},
};
use bytemuck::cast_slice;
use kernels::{
    Kind, Shape,
    links::{Deviation, Repack},
    packing::Record,
};
use std::{
    array::from_fn,
    ops::Deref,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// A gauge field in the format `F` with the compression `C`: types such as [`Float4`](crate::Float4) and
/// [`Rows12`](crate::Rows12), or [`AnyFormat`] and [`Compression`] for a choice at run time.
///
/// It holds the links as they were given, with no boundary signs, and never changes. Clones share its memory.
#[derive(Clone, Debug)]
pub struct GaugeField<F = Double2, C = Rows18> {
    field: Arc<Field>,
    format: F,
    compression: C,
}

impl GaugeField {
    /// Reads a file of any known format, and verifies its checksum and header. [`files::read_gauge`] has options.
    /// Each rank reads only its own part.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        Self::upload_part(device, &files::read_gauge_part(path, &ReadOptions::default(), device.ranks())?.gauge)
    }

    /// Copies links to a device, exactly.
    pub fn upload(device: &Device, links: &HostGauge) -> Result<Self> {
        Self::from_fn(device, links.dims().try_into()?, |site, axis| *links.link(site, axis))
    }

    /// Like [`Self::upload`], from the links of this rank's [part](crate::ranks::Ranks::part) alone.
    pub fn upload_part(device: &Device, gauge: &HostPart) -> Result<Self> {
        let part = device.ranks().part(gauge.part.whole)?;
        let (given, own) = ((gauge.part.origin, gauge.links.dims()), (part.origin, part.local.dims()));
        device.ranks().agree(Error::require(given == own, "the box of the links", given, "this rank's own"))?;
        Self::from_fn(device, part.whole, |site, axis| *gauge.links.link(from_fn(|a| site[a] - part.origin[a]), axis))
    }

    /// Uploads `link(site, axis)`, which is called from many threads, at this rank's sites.
    pub fn from_fn(
        device: &Device,
        lattice: Lattice,
        link: impl Fn(Coordinates, usize) -> Link + Sync,
    ) -> Result<Self> {
        Self::exact(device, lattice, &link).map(Self::wrap)
    }

    /// For a field that [`Self::exact`] made.
    pub(crate) fn wrap(field: Field) -> Self {
        Self { field: Arc::new(field), format: Double2, compression: Rows18 }
    }

    /// Links of 18 reals in f64.
    pub(crate) fn exact(
        device: &Device,
        lattice: Lattice,
        link: &(dyn Fn(Coordinates, usize) -> Link + Sync),
    ) -> Result<Field> {
        let mut field = Field::zeros(device, lattice, Sites::All, shape(Double2.any(), Compression::Rows18))?;
        let finite = AtomicBool::new(true);
        field.fill(&|axis, site| {
            let mut record = Record::default();
            record[..18].copy_from_slice(cast_slice(&link(site, axis)));
            if !record.iter().all(|real| real.is_finite()) {
                finite.store(false, Ordering::Relaxed);
            }
            record
        })?;
        device.ranks().agree(if finite.into_inner() { Ok(field) } else { Err(Error::NotFinite("the gauge field")) })
    }
}

/// The most that rounding to a format explains of the change of a link's entry.
pub fn rounding_limit(format: AnyFormat) -> f64 {
    (32.0 * format.links().epsilon()).max(1e-13)
}

fn shape(format: AnyFormat, compression: Compression) -> Shape {
    Shape { kind: Kind::Links(compression), format: format.links(), columns: 1 }
}

impl<F: FormatChoice, C: Copy + Into<Compression>> GaugeField<F, C> {
    /// How many reals of a link are stored.
    pub fn compression(&self) -> Compression {
        self.compression.into()
    }

    /// The format that was asked for, whose [`links`](AnyFormat::links) this is stored in.
    pub(crate) fn spinor_format(&self) -> AnyFormat {
        self.format.any()
    }

    /// This field, with its format and compression known only at run time.
    pub fn to_any(&self) -> GaugeField<AnyFormat, Compression> {
        GaugeField { field: self.field.clone(), format: self.format.any(), compression: self.compression() }
    }

    /// A copy in another format and compression, made on the device.
    ///
    /// Fails with [`Error::LinksDoNotFit`] if that changes an entry of a link by more than rounding would: by over
    /// 32 times the format's [`EPSILON`](crate::Format::EPSILON), or for f64 by over 10⁻¹³.
    pub fn convert<G: FormatChoice, D: Copy + Into<Compression>>(
        &self,
        format: G,
        compression: D,
    ) -> Result<GaugeField<G, D>> {
        self.convert_within(format, compression, rounding_limit(format.any()))
    }

    /// Like [`Self::convert`], with the largest change of an entry that is acceptable.
    pub fn convert_within<G: FormatChoice, D: Copy + Into<Compression>>(
        &self,
        format: G,
        compression: D,
        limit: f64,
    ) -> Result<GaugeField<G, D>> {
        let (from, to) = (self.compression(), compression.into());
        if shape(format.any(), to) == self.shape() {
            return Ok(GaugeField { field: self.field.clone(), format, compression });
        }
        let mut field = Field::zeros(self.device(), self.lattice(), Sites::All, shape(format.any(), to))?;
        Launch::new(Repack { from, to }.kernel()).run(&[self], &mut [&mut field])?;

        let scalars = Scalars::zeros(self.device(), 1, Deviation::WORST.next().0)?;
        let deviation = Launch::new(Deviation([from, to]).kernel()).scalars(&scalars);
        deviation.run(&[self, &field], &mut [])?;
        match scalars.download()?[Deviation::WORST.0] {
            error if error <= limit => Ok(GaugeField { field: Arc::new(field), format, compression }),
            error => Err(Error::LinksDoNotFit { format: format.any(), compression: to, error, limit }),
        }
    }

    /// A copy in `format` that changes no entry by more than `limit`. Unless a compression is asked for, it is the
    /// smaller of 12 and 18 reals that does that, or failing both this field itself.
    pub(crate) fn packed(
        &self,
        format: AnyFormat,
        compression: Option<Compression>,
        limit: f64,
    ) -> Result<GaugeField<AnyFormat, Compression>> {
        match compression {
            Some(compression) => self.convert_within(format, compression, limit),
            None => self.first_fit(format, &[Compression::Rows12, Compression::Rows18], limit),
        }
    }

    /// A copy with the first of some compressions that is within `limit`, or failing all this field itself.
    pub(crate) fn first_fit(
        &self,
        format: AnyFormat,
        compressions: &[Compression],
        limit: f64,
    ) -> Result<GaugeField<AnyFormat, Compression>> {
        for &compression in compressions {
            match self.convert_within(format, compression, limit) {
                Err(Error::LinksDoNotFit { .. }) => {}
                converted => return converted,
            }
        }
        Ok(self.to_any())
    }

    /// The links that the stored ones stand for. Every rank gets all of them.
    pub fn download(&self) -> Result<HostGauge> {
        let own = self.download_part()?.links;
        if self.device().ranks().size() == 1 {
            return Ok(own);
        }
        let mut whole = self.host_zeros(self.lattice())?;
        for axis in 0..4 {
            let links = self.field.assemble(own.links().iter().map(|site| site[axis]).collect())?;
            whole.links_mut().iter_mut().zip(links).for_each(|(site, link)| site[axis] = link);
        }
        Ok(whole)
    }

    /// Like [`Self::download`], for this rank's part.
    pub fn download_part(&self) -> Result<HostPart> {
        let (mut links, transfer) =
            (self.host_zeros(self.part().local)?, Transfer::native(self.device(), self.lattice())?);
        transfer.export_gauge(self, &mut [ArrayMut::new(links.links_mut())])?;
        Ok(HostPart { part: self.part(), links })
    }

    fn host_zeros(&self, lattice: Lattice) -> Result<HostGauge> {
        self.device().ranks().agree(HostGauge::zeroed(lattice.dims()).map_err(Error::from))
    }
}

impl<F, C> Deref for GaugeField<F, C> {
    type Target = Field;

    fn deref(&self) -> &Field {
        &self.field
    }
}
