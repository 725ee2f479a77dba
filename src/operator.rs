//! What a solver asks of an operator and of a preconditioner.

use crate::{
    AnyFormat, Dagger, Field, Result, Sites, SpinorField,
    device::{Launch, Scalars},
};
use kernels::{Shape, blas::Update};

/// A batch of spinor fields whose format is chosen at run time, as a solver's are.
pub type Vector = SpinorField<AnyFormat>;

/// The columns of a batch that a solver still needs. An operator may pass over the others, or compute them anyway.
#[derive(Clone, Copy)]
pub struct Active<'a>(pub(crate) Option<&'a Scalars>);

impl<'a> Active<'a> {
    /// Every column.
    pub const ALL: Self = Self(None);

    /// What to give a [`Launch`] so that it passes over the other columns.
    pub fn scalars(self) -> Option<&'a Scalars> {
        self.0
    }
}

/// Fields that are kept between uses, to save allocating them.
#[derive(Debug, Default)]
pub struct Scratch(Vec<Vector>);

impl Scratch {
    /// A field like `like` on some sites, which holds anything.
    pub fn take(&mut self, like: &Field, sites: Sites) -> Result<Vector> {
        self.take_as(like.format(), like, sites)
    }

    /// Like [`Self::take`], in any format.
    pub fn take_as(&mut self, format: AnyFormat, like: &Field, sites: Sites) -> Result<Vector> {
        self.take_shaped(Shape { format, ..like.shape() }, like, sites)
    }

    /// Like [`Self::take`], in any shape.
    pub(crate) fn take_shaped(&mut self, shape: Shape, like: &Field, sites: Sites) -> Result<Vector> {
        let fits = |kept: &Vector| {
            let same_size = kept.sites().parities().len() == sites.parities().len();
            same_size && kept.shape() == shape && kept.require_beside(like).is_ok()
        };
        let mut field = match self.0.iter().position(fits) {
            Some(index) => self.0.remove(index).moved_to(sites),
            None => SpinorField::with_shape(like, sites, shape)?,
        };
        field.seed_rounding_from(like);
        Ok(field)
    }

    /// Keeps a field for the next [`Self::take`].
    pub fn give(&mut self, field: Vector) {
        /// More than any solver has in use at once. Older fields are of sizes that have gone out of use.
        const MOST: usize = 8;
        if self.0.len() == MOST {
            self.0.remove(0);
        }
        self.0.push(field);
    }
}

/// What a solver makes of `A x` at once.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Affine<'a> {
    /// `b − A x`, computed in the precision of x. The result may have another format.
    Residual { b: &'a Vector, x: &'a Vector },
    /// `b + (1 − A) x`, with a weight on each: a step of Horner's rule. Without an x, the result takes its place.
    Horner { b: (f64, &'a Vector), x: (f64, Option<&'a Vector>) },
}

/// A linear map that acts on each column of a batch alone.
pub trait LinearOperator {
    /// `out = A x`, or `A† x`. The two fields cover the same sites and have the same format, which may be any.
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()>;

    /// `out = affine`, with `A†` for A if asked. An operator that can do this in its own pass over memory should.
    fn apply_affine(
        &mut self,
        out: &mut Vector,
        affine: Affine,
        dagger: Dagger,
        active: Active,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (b, x, weights) = match affine {
            Affine::Residual { b, x } => (b, x, [1.0, 0.0, -1.0]),
            Affine::Horner { b: (of_b, b), x: (of_x, x) } => (b, x.unwrap_or(out), [of_b, of_x, -of_x]),
        };
        let mut product = scratch.take(x, x.sites())?;
        self.apply_to(&mut product, x, dagger, active)?;
        let launch = |update: Update| Launch::new(update.kernel()).scalars(active.scalars());
        launch(Update::Combine).constants(&weights).run(&[b, x], &mut [product.as_output()])?;
        launch(Update::Copy).run(&[&product], &mut [out.as_output()])?;
        scratch.give(product);
        Ok(())
    }
}

impl<A: LinearOperator + ?Sized> LinearOperator for &mut A {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        (**self).apply_to(out, x, dagger, active)
    }

    fn apply_affine(
        &mut self,
        out: &mut Vector,
        affine: Affine,
        dagger: Dagger,
        active: Active,
        scratch: &mut Scratch,
    ) -> Result<()> {
        (**self).apply_affine(out, affine, dagger, active, scratch)
    }
}

/// An approximate inverse. For GCR and BiCGStab it may change from call to call; CG needs it to be linear.
pub trait Preconditioner {
    /// Makes `out` nearly `A⁻¹ r`, or nearly `A†⁻¹ r`. `operator` is the solver's A for fields of this format.
    fn precondition(
        &mut self,
        operator: &mut dyn LinearOperator,
        out: &mut Vector,
        r: &Vector,
        dagger: Dagger,
        active: Active,
    ) -> Result<()>;
}

/// `A† A`, which is Hermitian and not negative.
#[derive(Debug)]
pub struct Normal<A>(A, Scratch);

impl<A> Normal<A> {
    /// The normal operator of A.
    pub fn new(operator: A) -> Self {
        Self(operator, Scratch::default())
    }
}

impl<A: LinearOperator> LinearOperator for Normal<A> {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, _: Dagger, active: Active) -> Result<()> {
        let mut middle = self.1.take(x, x.sites())?;
        self.0.apply_to(&mut middle, x, Dagger::No, active)?;
        self.0.apply_to(out, &middle, Dagger::Yes, active)?;
        self.1.give(middle);
        Ok(())
    }
}

/// `A + σ`, for a real σ.
#[derive(Debug)]
pub struct Shifted<A>(pub A, pub f64);

impl<A: LinearOperator> LinearOperator for Shifted<A> {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        self.0.apply_to(out, x, dagger, active)?;
        let launch = Launch::new(Update::Combine.kernel()).scalars(active.scalars());
        launch.constants(&[self.1, 0.0, 1.0]).run(&[x, x], &mut [out.as_output()])
    }
}
