//! Links that are a multiple of what a format can hold.

use crate::{
    AnyFormat, Compression, Double2, Error, Field, FormatChoice, GaugeField, Result, Rows18,
    device::{Launch, Scalars},
};
use kernels::{
    Kind,
    smearing::{CopyPhases, EachLink},
};
use std::sync::Arc;

/// The links `scale × exp(iφ) × field`.
#[derive(Clone, Debug)]
pub struct ScaledLinks {
    /// No entry is beyond 1, as fixed point needs.
    pub field: GaugeField<AnyFormat, Compression>,
    pub scale: f64,
    /// With these, a field that was in U(3) is in SU(3) and can be compressed.
    pub phases: Option<Arc<Field>>,
}

impl ScaledLinks {
    /// For links that are unitary.
    pub fn unitary(field: GaugeField<AnyFormat, Compression>, scale: f64) -> Self {
        Self { field, scale, phases: None }
    }

    /// For any links. Those that are one multiple of unitary matrices become unitary.
    pub fn normalise(links: &GaugeField) -> Result<Self> {
        let scalars = Scalars::zeros(links.device(), 1, EachLink::LARGEST.next().0)?;
        Launch::new(EachLink::Measure.kernel()).scalars(&scalars).run(&[links], &mut [])?;
        let longest = scalars.download()?[EachLink::LARGEST.0].sqrt();
        Error::require(longest <= 1e6, "the length of a link's row", longest, "at most 1e6")?;
        let (scale, mut field) = (longest.max(1e-100), links.zeros_of(links.shape().kind, Double2.any())?);
        Launch::new(EachLink::Scale.kernel()).constants(&[scale.recip()]).run(&[links], &mut [&mut field])?;
        Ok(Self::unitary(GaugeField::wrap(field).to_any(), scale))
    }

    /// A copy in a format; see [`GaugeField::packed`].
    pub fn packed(&self, format: AnyFormat, compression: Option<Compression>, limit: f64) -> Result<Self> {
        self.with_field(self.field.packed(format, compression, limit)?)
    }

    /// Like [`Self::packed`], for links that are never compressed.
    pub fn packed_whole(&self, format: AnyFormat, limit: f64) -> Result<Self> {
        self.with_field(self.field.first_fit(format, &[Compression::Rows18], limit)?)
    }

    fn with_field(&self, field: GaugeField<AnyFormat, Compression>) -> Result<Self> {
        let copy = |phases: &Arc<Field>| {
            let mut copy = phases.zeros_of(Kind::Phases, field.format())?;
            Launch::new(CopyPhases.kernel()).run(&[phases], &mut [&mut copy]).map(|()| Arc::new(copy))
        };
        Ok(Self { phases: self.phases.as_ref().map(copy).transpose()?, field, scale: self.scale })
    }

    /// Like [`Self::packed`] for links in U(3), which take one real more when they are compressed.
    pub fn packed_with_phases(&self, format: AnyFormat, compression: Option<Compression>, limit: f64) -> Result<Self> {
        if self.phases.is_some() || compression == Some(Compression::Rows18) {
            return self.packed(format, compression, limit);
        }
        let whole = self.field.convert(Double2, Rows18)?;
        let (mut field, mut phases) =
            (whole.zeros_of(whole.shape().kind, Double2.any())?, whole.zeros_of(Kind::Phases, Double2.any())?);
        Launch::new(EachLink::SplitPhase.kernel()).run(&[&whole], &mut [&mut field, &mut phases])?;
        let split = Self { field: GaugeField::wrap(field).to_any(), scale: self.scale, phases: Some(Arc::new(phases)) };
        match split.packed(format, compression, limit)? {
            packed if packed.field.compression() == Compression::Rows18 => self.packed_whole(format, limit),
            packed => Ok(packed),
        }
    }

    /// The links that these stand for, unless their phases have been split off.
    pub fn restored(&self) -> Result<GaugeField> {
        let requirement = "one whose long links have never been compressed";
        Error::require(self.phases.is_none(), "the operator", format_args!("a converted copy"), requirement)?;
        let whole = self.field.convert(Double2, Rows18)?;
        let mut field = whole.zeros_of(whole.shape().kind, Double2.any())?;
        Launch::new(EachLink::Scale.kernel()).constants(&[self.scale]).run(&[&whole], &mut [&mut field])?;
        Ok(GaugeField::wrap(field))
    }
}
