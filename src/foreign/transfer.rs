//! Quark fields from and to the caller's arrays.

use super::{Array, ArrayMut, Memory};
use crate::{
    Device, Double2, Error, Field, FormatChoice, Kind, Lattice, Order, Result, Sites, SpinorField,
    device::{Flow, Reorderer},
    order::{Content, Numbering},
    ranks::Part,
};
use std::{
    fmt::Debug,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// Moves fields between a device and arrays in some [`Order`]. The arrays hold this rank's [box](Self::part).
///
/// A list of arrays counts as one, so a batch may come whole, or an array to a column. The device does the reordering:
/// host arrays cross as they are, and those on a GPU stay there.
///
/// It works out its tables on first use, so keep it; clones share them. Every rank must make the same calls.
#[derive(Clone)]
pub struct Transfer {
    device: Device,
    part: Part,
    order: Order,
    reorderer: Arc<Mutex<Reorderer>>,
}

impl Transfer {
    /// `lattice` is the whole one.
    pub fn new(device: &Device, lattice: Lattice, order: Order) -> Result<Self> {
        let shared = order.clone().with_sites(Numbering::Lexicographic);
        device.ranks().require_same("their lattices and orders", format_args!("{lattice} {shared:?}"))?;
        let part = device.ranks().part(lattice)?;
        device.ranks().agree(order.validate(part.local).map_err(Error::from))?;
        let reorderer = Arc::new(Mutex::new(Reorderer::new(device, order.clone(), part)));
        Ok(Self { device: device.clone(), part, order, reorderer })
    }

    /// For arrays in the library's own [order](Order::native).
    pub fn native(device: &Device, lattice: Lattice) -> Result<Self> {
        Self::new(device, lattice, Order::native())
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// This rank's box.
    pub fn part(&self) -> Part {
        self.part
    }

    /// The order.
    pub fn order(&self) -> &Order {
        &self.order
    }

    /// The size of one column of quarks in an array.
    pub fn column_bytes(&self, kind: Kind, sites: Sites) -> usize {
        self.layer_bytes(kind, sites).saturating_mul(kind.layers())
    }

    /// A new field, with as many columns as the arrays hold.
    pub fn import_new(&self, kind: Kind, sites: Sites, arrays: &[Array]) -> Result<SpinorField> {
        let layers = self.layers(kind, sites, arrays.iter().map(|array| array.0), None)?;
        let mut field = self.zeros(kind, sites, layers.len())?;
        self.quarks(Flow::Import(field.as_output()), &layers, 1.0).map(|()| field)
    }

    /// Overwrites a field of any kind, sites and format. The arrays hold just its sites and columns.
    pub fn import<F: FormatChoice>(&self, field: &mut SpinorField<F>, arrays: &[Array]) -> Result<()> {
        if field.format() != Double2.any() {
            let mut exact = field.zeros_like(Double2)?;
            return self.import(&mut exact, arrays).and_then(|()| field.copy_from(&exact));
        }
        let layers = self.layers_of(field, arrays.iter().map(|array| array.0))?;
        self.quarks(Flow::Import(field.as_output()), &layers, 1.0)
    }

    /// The reverse of [`Self::import`].
    pub fn export<F: FormatChoice>(&self, field: &SpinorField<F>, arrays: &mut [ArrayMut]) -> Result<()> {
        if field.format() != Double2.any() {
            return self.export(&field.convert(Double2)?, arrays);
        }
        self.quarks(Flow::Export(field), &self.layers_of(field, arrays.iter().map(|array| array.0))?, 1.0)
    }

    fn layer_bytes(&self, kind: Kind, sites: Sites) -> usize {
        self.part.local.volume() / 2 * sites.parities().len() * kind.reals() / 2 * self.order.complex_bytes()
    }

    /// A field with so many layers over all its columns.
    pub(super) fn zeros(&self, kind: Kind, sites: Sites, layers: usize) -> Result<SpinorField> {
        SpinorField::of_kind(kind, &self.device, self.part.whole, sites, layers / kind.layers().max(1), Double2)
    }

    fn layers_of(&self, field: &Field, arrays: impl Iterator<Item = Memory>) -> Result<Vec<Memory>> {
        self.require_suits(field)?;
        self.layers(field.shape().kind, field.sites(), arrays, Some(field.shape().planes()))
    }

    /// Each layer of each column in some arrays. They must be `count`, or else whole columns, as many on every rank.
    pub(super) fn layers(
        &self,
        kind: Kind,
        sites: Sites,
        arrays: impl Iterator<Item = Memory>,
        count: Option<usize>,
    ) -> Result<Vec<Memory>> {
        let layers = self.cut(arrays, self.layer_bytes(kind, sites), count)?;
        if count.is_none() {
            self.require_same("the size of a batch", &layers.len())?;
        }
        if layers.is_empty() || !layers.len().is_multiple_of(kind.layers()) {
            let given = layers.iter().map(|layer| layer.bytes).sum();
            return Err(Error::ArraySize { given, piece: self.column_bytes(kind, sites) });
        }
        Ok(layers)
    }

    /// Pieces of `bytes` bytes, which must be `count` if that is given.
    pub(super) fn cut(
        &self,
        arrays: impl Iterator<Item = Memory>,
        bytes: usize,
        count: Option<usize>,
    ) -> Result<Vec<Memory>> {
        let pieces = Memory::cut(arrays, bytes, self.order.complex_bytes() / 2).and_then(|pieces| match count {
            Some(count) if count != pieces.len() => {
                Err(Error::ArrayTotal { given: pieces.len() * bytes, needed: count * bytes })
            }
            _ => Ok(pieces),
        });
        self.device.ranks().agree(pieces)
    }

    /// Ranks that went on with different arguments would hang, or give a wrong answer.
    pub(super) fn require_same(&self, what: &'static str, value: &dyn Debug) -> Result<()> {
        Ok(self.device.ranks().require_same(what, format_args!("{value:?}"))?)
    }

    pub(super) fn require_suits(&self, field: &Field) -> Result<()> {
        match () {
            _ if *field.device() != self.device => Err(Error::DeviceMismatch),
            _ if field.lattice() != self.part.whole => Err(Error::LatticeMismatch(field.lattice(), self.part.whole)),
            _ => Ok(()),
        }
    }

    /// A panic leaves at worst a route out of the reorderer's list.
    pub(super) fn reorderer(&self) -> MutexGuard<'_, Reorderer> {
        self.reorderer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves `scale` times each layer. Those of an export must come from an [`ArrayMut`].
    pub(super) fn quarks(&self, mut flow: Flow, layers: &[Memory], scale: f64) -> Result<()> {
        let (kind, sites, mut reorderer) = (flow.field().shape().kind, flow.field().sites(), self.reorderer());
        let route = (if kind == Kind::Colours { Content::Colours } else { Content::Spinor }, sites);
        self.device.ranks().agree(layers.iter().enumerate().try_for_each(|(plane, &layer)| {
            // SAFETY: the layer is part of an array that is still borrowed, and for an export mutably.
            unsafe {
                reorderer.reach(layer, flow.direction(), |reorderer, array| {
                    reorderer.follow(route, array, (&mut flow, plane), scale)
                })
            }
        }))
    }
}
