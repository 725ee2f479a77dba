//! The clover term and its inverse, built on the device.

use super::Wilson;
use crate::{
    AnyFormat, Dagger, Double2, Error, Field, FormatChoice, Result,
    device::{Launch, Scalars},
};
use kernels::clover::{AddPlane, CopyMatrices, INVERSE, Invert, TERM};
use std::sync::Arc;

/// With a larger inverse pivot, the inverse has lost half its digits.
const LARGEST_INVERSE_PIVOT: f64 = 1e8;

/// Both are in units of the operator's diagonal.
#[derive(Clone, Debug)]
pub struct Clover {
    pub term: Arc<Field>,
    pub inverse: Arc<Field>,
}

impl Clover {
    /// In f64.
    pub fn new(wilson: &Wilson) -> Result<Self> {
        let (links, parameters) = (wilson.links(), wilson.parameters());
        let (mut term, mut inverse) = (links.zeros_of(TERM, Double2.any())?, links.zeros_of(INVERSE, Double2.any())?);
        let pivots = [Scalars::zeros(links.device(), 1, 2)?, Scalars::zeros(links.device(), 1, 2)?];
        let mut build = || {
            for (electric, coefficient) in [false, true].into_iter().zip(parameters.clover_coefficients()) {
                for k in 0..3 {
                    let plane = AddPlane { compression: links.compression(), k, electric, open: parameters.is_open() };
                    let constants = [coefficient / parameters.diagonal()];
                    Launch::new(plane.kernel()).constants(&constants).run(&[links], &mut [&mut term])?;
                }
            }
            let constants = wilson.constants([0.0; 3], Dagger::No);
            pivots.iter().enumerate().try_for_each(|(chirality, pivots)| {
                let launch = Launch::new(Invert { term: wilson.site_term(), chirality }.kernel());
                launch.constants(&constants).scalars(pivots).run(&[&term], &mut [&mut inverse])
            })
        };
        links.device().compile_ahead(&mut build)?;
        build()?;
        // A twisted term is squared before it is inverted.
        let limit = LARGEST_INVERSE_PIVOT.powf(if parameters.is_twisted() { 1.5 } else { 1.0 });
        for pivots in pivots {
            let inverse_pivot = pivots.download()?[Invert::INVERSE_PIVOT.0];
            if inverse_pivot.is_nan() || inverse_pivot > limit {
                return Err(Error::SingularSiteTerm);
            }
        }
        Ok(Self { term: Arc::new(term), inverse: Arc::new(inverse) })
    }

    /// A copy with the inverse in another format, and the term too if `with_term`.
    pub fn convert(&self, format: AnyFormat, with_term: bool) -> Result<Self> {
        let convert = |field: &Arc<Field>, wanted: bool| {
            if !wanted || field.format() == format {
                return Ok(field.clone());
            }
            let kind = field.shape().kind;
            let mut copy = field.zeros_of(kind, format)?;
            Launch::new(CopyMatrices(kind.components()).kernel())
                .run(&[field], &mut [&mut copy])
                .map(|()| Arc::new(copy))
        };
        Ok(Self { term: convert(&self.term, with_term)?, inverse: convert(&self.inverse, true)? })
    }
}
