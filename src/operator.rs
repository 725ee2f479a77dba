//! What a Krylov solver asks of an operator.

use crate::{AnyFormat, Dagger, Result, SpinorField, device::Scalars};

/// The columns of a batch that a solver still needs. An operator may pass over the others, or compute them anyway.
#[derive(Clone, Copy)]
pub struct Active<'a>(pub(crate) Option<&'a Scalars>);

impl<'a> Active<'a> {
    /// Every column.
    pub const ALL: Self = Self(None);

    /// What to give a [`Launch`](crate::device::Launch) so that it passes over the other columns.
    pub fn scalars(self) -> Option<&'a Scalars> {
        self.0
    }
}

/// A linear map that acts on each column of a batch alone.
pub trait LinearOperator {
    /// `out = A x`, or `A† x`. The two fields cover the same sites and have the same format.
    fn apply_to(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        x: &SpinorField<AnyFormat>,
        dagger: Dagger,
        active: Active,
    ) -> Result<()>;
}
