//! Gauge fields from and to the caller's arrays.

use super::{Array, ArrayMut, Memory, Transfer};
use crate::{
    Compression, Double2, Error, Field, FormatChoice, GaugeField, Kind, Result, Rows18, Sites,
    device::{Flow, Launch, Scalars},
    order::{Content, LinkOrder},
};
use field_formats::geometry::Step;
use kernels::{
    Shape,
    links::{Deviation, Slide},
};

impl Transfer {
    /// The size of a gauge field in an array.
    pub fn gauge_bytes(&self) -> usize {
        self.part().local.volume() * 4 * 9 * self.order().complex_bytes()
    }

    /// The caller's links, less the phases that the order says they hold.
    pub fn import_gauge(&self, arrays: &[Array]) -> Result<GaugeField> {
        self.import_links(arrays, 1)
    }

    /// Like [`Self::import_gauge`], for the long links of staggered quarks. Those span three steps, so three slices of
    /// them cross a boundary.
    pub fn import_long_links(&self, arrays: &[Array]) -> Result<GaugeField> {
        self.import_links(arrays, 3)
    }

    /// The reverse of [`Self::import_gauge`].
    pub fn export_gauge<F: FormatChoice, C: Copy + Into<Compression>>(
        &self,
        gauge: &GaugeField<F, C>,
        arrays: &mut [ArrayMut],
    ) -> Result<()> {
        self.require_suits(gauge)?;
        let (pieces, gauge) = (self.link_pieces(arrays.iter().map(|array| array.0))?, gauge.convert(Double2, Rows18)?);
        let mut behind = self.room_behind()?;
        if let Some(behind) = &mut behind {
            Launch::new(Slide { forward: false }.kernel()).run(&[&gauge], &mut [behind])?;
        }
        self.links(Flow::Export(&gauge), behind.as_ref().map(Flow::Export), &pieces, 1)
    }

    fn import_links(&self, arrays: &[Array], length: usize) -> Result<GaugeField> {
        let pieces = self.link_pieces(arrays.iter().map(|array| array.0))?;
        let (mut field, mut behind) = (self.zero_links(Sites::All)?, self.room_behind()?);
        self.links(Flow::Import(&mut field), behind.as_mut().map(Flow::Import), &pieces, length)?;
        if let Some(behind) = &behind {
            Launch::new(Slide { forward: true }.kernel()).sites(Sites::Even).run(&[behind], &mut [&mut field])?;
        }
        // Only a real that is not finite differs from itself.
        let scalars = Scalars::zeros(self.device(), 1, Deviation::WORST.next().0)?;
        Launch::new(Deviation([Compression::Rows18; 2]).kernel()).scalars(&scalars).run(&[&field, &field], &mut [])?;
        let finite = scalars.download()?[Deviation::WORST.0] == 0.0;
        if finite { Ok(GaugeField::wrap(field)) } else { Err(Error::NotFinite("the gauge field")) }
    }

    fn zero_links(&self, sites: Sites) -> Result<Field> {
        let shape = Shape { kind: Kind::Links(Compression::Rows18), format: Double2.any(), columns: 1 };
        Field::zeros(self.device(), self.part().whole, sites, shape)
    }

    /// For `U_μ(n − μ)` at the odd sites, if the order keeps that. A stencil moves it, across ranks too.
    fn room_behind(&self) -> Result<Option<Field>> {
        (self.order().links == LinkOrder::ByOddSite).then(|| self.zero_links(Sites::Odd)).transpose()
    }

    fn link_pieces(&self, arrays: impl Iterator<Item = Memory>) -> Result<Vec<Memory>> {
        let count = if self.order().links == LinkOrder::ByAxis { 4 } else { 1 };
        self.cut(arrays, self.gauge_bytes() / count, Some(count))
    }

    /// The pieces of an export must come from an [`ArrayMut`].
    fn links<'a>(&self, ahead: Flow<'a>, behind: Option<Flow<'a>>, pieces: &[Memory], length: usize) -> Result<()> {
        let (direction, sites) = (ahead.direction(), if behind.is_some() { Sites::Odd } else { Sites::All });
        let mut flows: Vec<_> = [(true, ahead)].into_iter().chain(behind.map(|flow| (false, flow))).collect();
        let (axes, mut reorderer) = (self.order().axes(), self.reorderer());
        let moved = pieces.iter().zip(axes.chunks(4 / pieces.len())).try_for_each(|(&piece, axes)| {
            // SAFETY: the piece is part of an array that is still borrowed, and for an export mutably.
            unsafe {
                reorderer.reach(piece, direction, |reorderer, array| {
                    for (forward, flow) in &mut flows {
                        for &axis in axes {
                            let content = Content::Link { step: Step { axis, forward: *forward }, length };
                            reorderer.follow((content, sites), array, (flow, axis), 1.0)?;
                        }
                    }
                    Ok(())
                })
            }
        });
        // Links come seldom, and are large.
        reorderer.release();
        self.device().ranks().agree(moved)
    }
}
