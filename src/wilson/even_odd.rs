//! The operator that is left on one parity when the other is eliminated.

use super::{Terms, Wilson};
use crate::{
    Active, Affine, AnyFormat, Dagger, Error, Field, Float4, FormatChoice, LinearOperator, Parity, Result, Scratch,
    Sites, SpinorField, device::Chain,
};
use field_formats::lane::Precision;
use kernels::{
    Shape, cuda,
    site_term::Placement::{InverseOnResult, Nowhere},
};

/// The symmetric even-odd form of a [`Wilson`] operator `M = A − D / 2`, which acts on the fields of either parity:
///
/// ```text
/// S = 1 − ¼ A⁻¹ D A⁻¹ D
/// ```
///
/// For plain Wilson quarks that is `1 − κ² D D`. It keeps the field between its two hops for the next call.
#[derive(Debug)]
pub struct EvenOdd {
    pub(crate) wilson: Wilson,
    pub(crate) scratch: Scratch,
}

impl EvenOdd {
    /// `out = S ψ` or `S† ψ`.
    pub fn apply<F: FormatChoice>(
        &mut self,
        out: &mut SpinorField<F>,
        psi: &SpinorField<F>,
        dagger: Dagger,
    ) -> Result<()> {
        self.apply_to(out.as_any_mut(), psi.as_any(), dagger, Active::ALL)
    }

    /// `out = weight A⁻¹ D ψ + operands`, where A is in units of its diagonal.
    pub(crate) fn hop_and_invert(
        &mut self,
        out: &mut Field,
        terms: Terms,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let (wilson, scratch) = (&self.wilson, &mut self.scratch);
        if wilson.kind().layers() == 1 {
            return wilson.launch_hop(out, Terms { placement: InverseOnResult, ..terms }, dagger, active);
        }
        // Each layer of the result needs the hops of all.
        // Every layer reads every other, so they are not encoded in between as long as a GPU can hold them in f32.
        let (format, singles) = (terms.psi.format(), Shape { format: Float4.any(), ..terms.psi.shape() });
        let is_wide = wilson.walls.is_some() && format.precision() == Precision::F32 && cuda::Chain::can_fuse(singles);
        let mut hopped = scratch.take_as(if is_wide { singles.format } else { format }, terms.psi, out.sites())?;
        // SAFETY: the second launch reads the first one's output at its own site, and nothing else reads it.
        let fusion = wilson.walls.as_ref().and_then(|_| unsafe { Chain::fusion(&hopped) });
        let (chain, backward) = (fusion.as_ref(), terms.backward);
        wilson.launch_hop(hopped.as_output(), Terms { backward, chain, ..Terms::of(terms.psi) }, dagger, active)?;
        wilson.launch_local(out, Terms { psi: &hopped, placement: InverseOnResult, chain, ..terms }, dagger, active)?;
        scratch.give(hopped);
        Ok(())
    }

    /// `out = weight K x + operands`, where `S = 1 − K`. Without an x, `out` takes its place.
    fn two_hops(
        &mut self,
        out: &mut Field,
        (weight, x): (f64, Option<&Field>),
        operands: &[(f64, &Field)],
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let psi = x.unwrap_or(out);
        let [parity] = *psi.sites().parities() else {
            return Err(Error::SitesMismatch { held: Sites::All, needed: Parity::Even.into() });
        };
        psi.require_beside(&self.wilson.links)?;
        psi.require_kind(self.wilson.kind())?;
        out.require_sites(psi.sites())?;
        out.require_columns(psi.columns())?;
        let mut middle = self.scratch.take(psi, parity.other().into())?;
        let inverse_first = dagger == Dagger::Yes && self.wilson.has_site_term();
        let mut inverted = inverse_first.then(|| self.scratch.take(psi, psi.sites())).transpose()?;
        if let Some(inverted) = &mut inverted {
            let terms = Terms { placement: InverseOnResult, ..Terms::of(psi) };
            self.wilson.launch_local(inverted.as_output(), terms, dagger, active)?;
        }
        // SAFETY: each hop is one launch on one parity that reads one step away, and all their fields outlive both.
        let chain = unsafe { Chain::worthwhile(&self.wilson.links, psi) };
        let terms = Terms { chain: chain.as_ref(), ..Terms::of(inverted.as_deref().unwrap_or(psi)) };
        self.hop_and_invert(middle.as_output(), terms, dagger, active)?;

        // Unless they are chained, the second hop starts where the first ended, among the links that are still in L2.
        let weight = weight * (0.5 / self.wilson.parameters.diagonal()).powi(2);
        let terms = Terms { weight, psi: &middle, operands, placement: Nowhere, backward: true, chain: chain.as_ref() };
        if inverse_first {
            self.wilson.launch_hop(out, terms, dagger, active)?;
        } else {
            self.hop_and_invert(out, terms, dagger, active)?;
        }
        inverted.into_iter().chain([middle]).for_each(|field| self.scratch.give(field));
        Ok(())
    }
}

impl LinearOperator for EvenOdd {
    fn apply_to(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        x: &SpinorField<AnyFormat>,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        self.two_hops(out.as_output(), (-1.0, Some(x)), &[(1.0, x)], dagger, active)
    }

    fn apply_affine(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        affine: Affine,
        dagger: Dagger,
        active: Active,
        _: &mut Scratch,
    ) -> Result<()> {
        let out = out.as_output();
        match affine {
            Affine::Residual { b, x } => self.two_hops(out, (1.0, Some(x)), &[(-1.0, x), (1.0, b)], dagger, active),
            Affine::Horner { b: (of_b, b), x: (of_x, x) } => {
                self.two_hops(out, (of_x, x.map(|x| &**x)), &[(of_b, b)], dagger, active)
            }
        }
    }
}
