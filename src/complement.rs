//! The even-odd operator in the form that simulation codes use.

use crate::{
    Active, Affine, AnyDirac, Dagger, DomainWall, Error, EvenOdd, Field, LinearOperator, Parity, Result, Scratch,
    Sites, StaggeredEvenOdd, Vector, wilson::Terms,
};
use kernels::site_term::Placement;

/// The Schur complement of a Dirac operator on the fields of either parity p, up to a factor:
///
/// ```text
/// M_pp − M_pq M_qq⁻¹ M_qp
/// ```
///
/// For Wilson-type quarks it is divided by `m + 1 + 3w`, so without a site term it is the [`EvenOdd`] operator. For
/// staggered quarks it is multiplied by m, which gives [`StaggeredEvenOdd`].
#[derive(Debug)]
pub struct Complement(Form);

#[derive(Debug)]
enum Form {
    Plain(EvenOdd),
    WithSiteTerm(EvenOdd),
    Staggered(StaggeredEvenOdd),
    DomainWall(EvenOdd, Box<DomainWall>),
}

impl AnyDirac {
    /// See [`Complement`].
    pub fn complement(&self) -> Complement {
        Complement(match self {
            Self::Wilson(dirac) if dirac.has_site_term() => Form::WithSiteTerm(dirac.even_odd()),
            Self::Wilson(dirac) => Form::Plain(dirac.even_odd()),
            Self::Staggered(dirac) => Form::Staggered(dirac.even_odd()),
            Self::DomainWall(dirac) => Form::DomainWall(dirac.even_odd(), dirac.clone()),
        })
    }
}

impl LinearOperator for Complement {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        out.require_alike(x)?;
        match &mut self.0 {
            Form::Plain(operator) => operator.apply_to(out, x, dagger, active),
            Form::Staggered(operator) => operator.apply_to(out, x, dagger, active),
            Form::WithSiteTerm(operator) => {
                let weight = -(0.5 / operator.wilson.parameters().diagonal()).powi(2);
                let terms = Terms { weight, operands: &[(1.0, x)], placement: Placement::OnX, ..Terms::of(x) };
                operator.there_and_back(out.as_output(), terms, dagger, active)
            }
            // `B − ¼ D (G B⁻¹) D G`, where the middle factor comes multiplied by the diagonal of `D_W`.
            Form::DomainWall(operator, walls) => {
                let (mut local, mut y) = (operator.scratch.take(x, x.sites())?, operator.scratch.take(x, x.sites())?);
                walls.b.launch(local.as_output(), Terms::of(x), dagger, active)?;
                let (weight, operands) = (-0.25 / operator.wilson.parameters().diagonal(), &[(1.0, &*local)]);
                if dagger == Dagger::Yes {
                    operator.there_and_back(y.as_output(), Terms::of(x), dagger, active)?;
                    walls.g.launch(out.as_output(), Terms { weight, operands, ..Terms::of(&y) }, dagger, active)?;
                } else {
                    walls.g.launch(y.as_output(), Terms::of(x), dagger, active)?;
                    let terms = Terms { weight, operands, ..Terms::of(&y) };
                    operator.there_and_back(out.as_output(), terms, dagger, active)?;
                }
                [local, y].into_iter().for_each(|field| operator.scratch.give(field));
                Ok(())
            }
        }
    }

    fn apply_affine(
        &mut self,
        out: &mut Vector,
        affine: Affine,
        dagger: Dagger,
        active: Active,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match &mut self.0 {
            Form::Plain(operator) => operator.apply_affine(out, affine, dagger, active, scratch),
            _ => Unfused(self).apply_affine(out, affine, dagger, active, scratch),
        }
    }
}

/// Reaches the default of [`LinearOperator::apply_affine`].
struct Unfused<'a>(&'a mut Complement);

impl LinearOperator for Unfused<'_> {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        self.0.apply_to(out, x, dagger, active)
    }
}

impl EvenOdd {
    /// Computes the terms with `D A⁻¹ D ψ` in the place of ψ.
    fn there_and_back(&mut self, out: &mut Field, terms: Terms, dagger: Dagger, active: Active) -> Result<()> {
        let [parity] = *terms.psi.sites().parities() else {
            return Err(Error::SitesMismatch { held: Sites::All, needed: Parity::Even.into() });
        };
        let mut middle = self.scratch.take(terms.psi, parity.other().into())?;
        self.hop_and_invert(middle.as_output(), Terms::of(terms.psi), dagger, active)?;
        self.wilson.launch_hop(out, Terms { psi: &middle, backward: true, ..terms }, dagger, active)?;
        self.scratch.give(middle);
        Ok(())
    }
}
