//! A polynomial in the operator as its preconditioner.

use crate::{Active, Affine, Dagger, LinearOperator, Preconditioner, Result, Scratch, SpinorField, Vector, blas::Blas};
use kernels::Shape;
use nalgebra::{DMatrix, DVector};

/// A polynomial that leaves this little of a random vector is long enough. A longer one would overshoot the accuracy
/// of 16-bit formats within one iteration.
const ENOUGH: f64 = 0.003;

fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// `A⁻¹ ≈ Σ c_k (1 − A)^k`, for an operator whose eigenvalues lie around 1, as those of an even-odd operator do.
///
/// Horner's rule makes each term one application of the operator, with no other pass over memory and no sum. The
/// coefficients minimise the residual of a random vector. They are fitted on first use, so this serves one operator.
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
        for _ in 0..knob("QS_FILTER", 0.0) as usize {
            let mut next = vector()?;
            operator.apply_affine(
                &mut next,
                Affine::Horner { b: (0.0, &powers[0]), x: (1.4, Some(&powers[0])) },
                Dagger::No,
                Active::ALL,
                &mut self.scratch,
            )?;
            powers[0] = next;
        }
        let blas = Blas::new(&powers[0])?;
        let mut gram = DMatrix::from_element(1, 1, blas.dot(&powers[0], &powers[0])?[0].re);
        // The start of the geometric series, in case the fit fails.
        let mut coefficients = vec![1.0; 2];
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

            // The residual is Σ ρ_k (1 − A)^k of the vector, with Σ ρ_k = 1. Its partial sums are the coefficients.
            let Some(weights) = gram.clone().cholesky().map(|gram| gram.solve(&DVector::repeat(degree + 1, 1.0)))
            else {
                break;
            };
            let (total, mut partial) = (weights.sum(), 0.0);
            if degree > 1 && total.is_finite() {
                let sum = |weight| {
                    partial += weight / total;
                    1.0 - partial
                };
                coefficients = weights.iter().take(degree).map(sum).collect();
                if knob("QS_SHOW", 0.0) > 0.0 {
                    eprintln!(
                        "degree {degree} residual {:.4} {coefficients:.2?}",
                        (total * gram[(0, 0)]).recip().sqrt()
                    );
                }
                if (total * gram[(0, 0)]).recip().sqrt() < knob("QS_ENOUGH", ENOUGH) {
                    break;
                }
            }
        }
        if knob("QS_FOCUS", -1.0) >= 0.0 {
            let c2 = knob("QS_FOCUS", 0.0);
            let lo = knob("QS_LOW", 0.0);
            let d = self.highest_degree;
            let mut rho = vec![1.0];
            for i in 0..d {
                let theta =
                    (c2 + lo) / 2.0 + (c2 - lo) / 2.0 * (std::f64::consts::PI * (i as f64 + 0.5) / d as f64).cos();
                rho = (0..=rho.len())
                    .map(|k| {
                        (if k > 0 { rho[k - 1] } else { 0.0 } - theta * rho.get(k).unwrap_or(&0.0)) / (1.0 - theta)
                    })
                    .collect();
            }
            let r = DVector::from_vec(rho.clone());
            eprint!(
                "rms {:.3} slope {:.1} ",
                ((r.transpose() * &gram * &r)[0] / gram[(0, 0)]).sqrt(),
                rho.iter().enumerate().map(|(k, r)| k as f64 * r).sum::<f64>()
            );
            let mut partial = 0.0;
            coefficients = rho
                .iter()
                .take(d)
                .map(|w| {
                    partial += w;
                    1.0 - partial
                })
                .collect();
        }
        if knob("QS_GAMMA", -1.0) >= 0.0 {
            let (n, g) = (gram.nrows(), knob("QS_GAMMA", 0.0));
            let ch = gram.clone().cholesky().unwrap();
            let (one, k) = (DVector::repeat(n, 1.0), DVector::from_fn(n, |k, _| k as f64));
            let (u, w) = (ch.solve(&one), ch.solve(&k));
            let best = &u / u.sum();
            let dir = &w - &best * w.sum();
            let t = ((g * g - 1.0) / u.sum() / (dir.transpose() * &gram * &dir)[0]).sqrt();
            let rho = best + dir * t;
            eprint!("rms {:.3} slope {:.1} ", ((rho.transpose() * &gram * &rho)[0] / gram[(0, 0)]).sqrt(), rho.dot(&k));
            let mut partial = 0.0;
            coefficients = rho
                .iter()
                .take(n - 1)
                .map(|w| {
                    partial += w;
                    1.0 - partial
                })
                .collect();
        }
        Ok(coefficients)
    }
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
