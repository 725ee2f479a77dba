//! Linear algebra with coefficients from the host and results to the host, on some or all columns of a batch.

use crate::{
    Active, Complex64, Field, Result, Sites,
    device::{Launch, Scalars},
};
use field_formats::geometry::TIME;
use kernels::{
    Slot,
    blas::{Measure, Update},
};

const FIRST: Slot = Slot(1);
const SECOND: Slot = Slot(3);

#[derive(Clone, Copy)]
pub struct Size {
    pub largest: f64,
    pub norm: f64,
}

pub struct Blas {
    scalars: Scalars,
    slots: usize,
    slices: usize,
    selected: Vec<bool>,
}

impl Blas {
    /// For batches like `field`, with every column selected.
    pub fn new(field: &Field) -> Result<Self> {
        let slices = field.lattice().extents()[TIME];
        let slots = FIRST.0 + slices.max(4);
        let scalars = Scalars::zeros(field.device(), field.columns(), slots)?;
        Ok(Self { scalars, slots, slices, selected: vec![true; field.columns()] })
    }

    /// Limits what follows to some columns, and tells whether there are any. Results for the others mean nothing.
    pub fn select(&mut self, selected: impl IntoIterator<Item = bool>) -> Result<bool> {
        self.selected = selected.into_iter().collect();
        self.upload(|_, _| {})?;
        Ok(self.selected.contains(&true))
    }

    /// The bytes that the work since the last call had to move, if it was all on the columns now selected.
    pub fn take_bytes(&self) -> f64 {
        let traffic = self.scalars.take_traffic();
        traffic.shared + traffic.per_column * self.selected.iter().filter(|&&selected| selected).count() as f64
    }

    /// The selected columns, for an operator.
    pub fn active(&self) -> Active<'_> {
        Active(Some(&self.scalars))
    }

    fn upload(&self, fill: impl Fn(usize, &mut [f64])) -> Result<()> {
        let mut table = vec![0.0; self.selected.len() * self.slots];
        for (column, row) in table.chunks_mut(self.slots).enumerate() {
            row[Slot::RESTING.0] = f64::from(!self.selected[column]);
            fill(column, &mut row[FIRST.0..]);
        }
        self.scalars.upload(&table)
    }

    /// Where x covers only one parity, y changes only there.
    fn update(&self, update: Update, x: Option<&Field>, y: &mut Field) -> Result<()> {
        let sites = x.map(Field::sites).filter(|&sites| sites != Sites::All).unwrap_or(y.sites());
        Launch::new(update.kernel()).scalars(&self.scalars).sites(sites).run(x.as_slice(), &mut [y])
    }

    pub fn clear(&self, y: &mut Field) -> Result<()> {
        self.update(Update::Clear, None, y)
    }

    pub fn copy(&self, x: &Field, y: &mut Field) -> Result<()> {
        self.update(Update::Copy, Some(x), y)
    }

    /// `y = a x`.
    pub fn scale(&self, a: impl Fn(usize) -> f64, x: &Field, y: &mut Field) -> Result<()> {
        self.upload(|column, row| row[0] = a(column))?;
        self.update(Update::Scale(FIRST), Some(x), y)
    }

    /// `y = a x + b y`, where `coefficients(column)` is `[a, b]`.
    pub fn axpby<T: Into<Complex64>>(
        &self,
        coefficients: impl Fn(usize) -> [T; 2],
        x: &Field,
        y: &mut Field,
    ) -> Result<()> {
        self.upload(|column, row| row[..4].copy_from_slice(bytemuck::cast_slice(&coefficients(column).map(T::into))))?;
        self.update(Update::Axpby(FIRST, SECOND), Some(x), y)
    }

    /// Multiplies each time slice of each column by `weight(column, t)`.
    pub fn weigh_slices(&self, weight: impl Fn(usize, usize) -> f64, y: &mut Field) -> Result<()> {
        self.upload(|column, row| (0..self.slices).for_each(|t| row[t] = weight(column, t)))?;
        self.update(Update::WeighSlices(FIRST), None, y)
    }

    fn measure<T>(&self, measure: Measure, inputs: &[&Field], result: impl Fn(&[f64]) -> T) -> Result<Vec<T>> {
        Launch::new(measure.kernel()).scalars(&self.scalars).run(inputs, &mut [])?;
        Ok(self.scalars.download()?.chunks(self.slots).map(|row| result(&row[FIRST.0..])).collect())
    }

    pub fn dot(&self, x: &Field, y: &Field) -> Result<Vec<Complex64>> {
        self.measure(Measure::Dot(FIRST), &[x, y], |row| Complex64::new(row[0], row[1]))
    }

    pub fn norm_sqr(&self, x: &Field) -> Result<Vec<f64>> {
        self.measure(Measure::NormSqr(FIRST), &[x], |row| row[0])
    }

    pub fn slice_norms_sqr(&self, x: &Field) -> Result<Vec<Vec<f64>>> {
        self.measure(Measure::SliceNormsSqr(FIRST), &[x], |row| row[..self.slices].to_vec())
    }

    pub fn sizes(&self, x: &Field) -> Result<Vec<Size>> {
        self.measure(Measure::Largest(FIRST), &[x], |row| Size { largest: row[0], norm: row[1].sqrt() })
    }

    pub fn largest(&self, x: &Field) -> Result<Vec<f64>> {
        Ok(self.sizes(x)?.into_iter().map(|size| size.largest).collect())
    }
}
