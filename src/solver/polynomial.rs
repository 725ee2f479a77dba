//! A polynomial in the operator as its preconditioner.

use crate::{Active, Affine, Dagger, LinearOperator, Preconditioner, Result, Scratch, SpinorField, Vector, blas::Blas};
use kernels::Shape;
use nalgebra::{DMatrix, DVector};

/// A polynomial that leaves this little of a random vector is long enough. A longer one would overshoot the accuracy
/// of 16-bit formats within one iteration.
const ENOUGH: f64 = 0.003;
/// How much more than the least of a random vector the polynomial may leave, in exchange for a steeper slope.
const SLACK: f64 = 2.5;

/// `A⁻¹ ≈ P = Σ c_k (1 − A)^k`, for an operator whose eigenvalues lie around 1, as those of an even-odd operator do.
///
/// Horner's rule makes each term one application of the operator, with no other pass over memory and no sum.
///
/// The coefficients are fitted on first use, so this serves one operator. Least squares on a random vector alone
/// would serve the bulk of the spectrum and neglect the few eigenvalues near zero, which decide the iteration count.
/// So among the polynomials that leave a few times the least residual, it takes the one that lifts those the most.
#[derive(Debug)]
pub struct Polynomial {
    highest_degree: usize,
    coefficients: Option<Vec<f64>>,
    scratch: Scratch,
}

impl Polynomial {
    /// `A` times the polynomial has at most this degree, and at least 2. An easy operator gets a lower one.
    pub fn new(highest_degree: usize) -> Self {
        Self { highest_degree: highest_degree.max(2), coefficients: None, scratch: Scratch::default() }
    }

    fn fit(&mut self, operator: &mut dyn LinearOperator, like: &Vector) -> Result<Vec<f64>> {
        let vector = || SpinorField::with_shape(like, like.sites(), Shape { columns: 1, ..like.shape() });
        let mut powers: Vec<Vector> = vec![vector()?];
        powers[0].randomise(0x9017)?;
        let blas = Blas::new(&powers[0])?;
        let mut gram = DMatrix::from_element(1, 1, blas.dot(&powers[0], &powers[0])?[0].re);
        // The start of the geometric series, in case the fit fails, as it does in a rehearsal.
        let mut coefficients = vec![1.0; 3];
        for degree in 1..=self.highest_degree {
            let (mut next, last) = (vector()?, &powers[degree - 1]);
            let power = Affine::Horner { b: (0.0, last), x: (1.0, Some(last)) };
            operator.apply_affine(&mut next, power, Dagger::No, Active::ALL, &mut self.scratch)?;
            powers.push(next);
            gram = gram.resize(degree + 1, degree + 1, 0.0);
            for (k, power) in powers.iter().enumerate() {
                gram[(k, degree)] = blas.dot(power, &powers[degree])?[0].re;
                gram[(degree, k)] = gram[(k, degree)];
            }

            let Some((fitted, least)) = steepest(&gram) else { break };
            if degree > 1 {
                coefficients = fitted;
                if least < ENOUGH {
                    break;
                }
            }
        }
        Ok(coefficients)
    }
}

/// From the inner products of the powers of `1 − A` on a vector: the coefficients, and the least relative residual.
///
/// The residual is `Σ ρ_k (1 − A)^k` of the vector, with `Σ ρ_k = 1`. Then `c_k = 1 − ρ_0 − … − ρ_k`, and at an
/// eigenvalue of zero P is `Σ k ρ_k`.
fn steepest(gram: &DMatrix<f64>) -> Option<(Vec<f64>, f64)> {
    let (size, factors) = (gram.nrows(), gram.clone().cholesky()?);
    let (flat, sloped) =
        (factors.solve(&DVector::repeat(size, 1.0)), factors.solve(&DVector::from_fn(size, |k, _| k as f64)));
    let least_sqr = flat.sum().recip();
    let best = flat * least_sqr;
    let steeper = &sloped - &best * sloped.sum();
    let step = ((SLACK * SLACK - 1.0) * least_sqr / steeper.dot(&(gram * &steeper))).sqrt();
    let weights = best + steeper * step;
    let coefficients: Vec<f64> = (1..size).map(|terms| 1.0 - weights.rows(0, terms).sum()).collect();
    coefficients.iter().all(|c| c.is_finite()).then(|| (coefficients, (least_sqr / gram[(0, 0)]).sqrt()))
}

impl Preconditioner for Polynomial {
    fn precondition(
        &mut self,
        operator: &mut dyn LinearOperator,
        out: &mut Vector,
        r: &Vector,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let coefficients = self.coefficients.take().map_or_else(|| self.fit(operator, r), Ok)?;
        for k in (1..coefficients.len()).rev() {
            let x = if k + 1 == coefficients.len() { (coefficients[k], Some(r)) } else { (1.0, None) };
            operator.apply_affine(
                out,
                Affine::Horner { b: (coefficients[k - 1], r), x },
                dagger,
                active,
                &mut self.scratch,
            )?;
        }
        // A rehearsal computes nothing, so its fit is worthless.
        self.coefficients = (!r.device().is_rehearsing()).then_some(coefficients);
        Ok(())
    }
}
