//! Fat and long links, built on the device.

use super::Improvement;
use crate::{AnyFormat, Compression, Double2, Field, FormatChoice, GaugeField, Result, Rows18, device::Launch};
use kernels::{
    Kind,
    smearing::{EachLink, ProjectUnitary, Staple},
};

/// The weight of each path, for links without staggered phases.
#[derive(Clone, Copy)]
struct Weights {
    /// Of the link, and of the staples of 3, 5 and 7 links.
    staples: [f64; 4],
    lepage: f64,
}

const FAT7: Weights = Weights { staples: [1.0 / 8.0, 1.0 / 16.0, 1.0 / 64.0, 1.0 / 384.0], lepage: 0.0 };

/// The fat links, and the long ones as products of three unitary links and their common factor.
pub fn improve(gauge: &GaugeField<AnyFormat, Compression>, how: Improvement) -> Result<(GaugeField, GaugeField, f64)> {
    let (links, [_, three, five, seven]) = (gauge.convert(Double2, Rows18)?, FAT7.staples);
    let (links, weights, naik) = match how {
        Improvement::Hisq { naik_epsilon: epsilon } => {
            let weights = Weights { staples: [1.0 + epsilon / 8.0, three, five, seven], lepage: -1.0 / 8.0 };
            (smear(&links, FAT7, true)?, weights, -(1.0 + epsilon) / 24.0)
        }
        _ => {
            let tadpole = if let Improvement::Asqtad { u0 } = how { u0.powi(-2) } else { 1.0 };
            let staples = [5.0 / 8.0, three * tadpole, five * tadpole.powi(2), seven * tadpole.powi(3)];
            (links, Weights { staples, lepage: -tadpole.powi(2) / 16.0 }, -tadpole / 24.0)
        }
    };
    let mut long = links.zeros_of(links.shape().kind, Double2.any())?;
    Launch::new(EachLink::Straight.kernel()).run(&[&links], &mut [&mut long])?;
    Ok((smear(&links, weights, false)?, GaugeField::wrap(long), naik))
}

/// With `Δ_ν X` for the two staples around X, the sum of all paths nests like Horner's rule:
///
/// ```text
/// c₁ U + Σ_ν Δ_ν (c₃ U + Σ_ρ Δ_ρ (c₅ U + c₇ Δ_σ U))
/// ```
fn smear(
    links: &GaugeField,
    Weights { staples: [one, three, five, seven], lepage }: Weights,
    project: bool,
) -> Result<GaugeField> {
    let matrices = || links.zeros_of(Kind::Matrices(1), Double2.any());
    let (mut link, mut inner, mut middle, mut sum) = (matrices()?, matrices()?, matrices()?, matrices()?);
    let mut smeared = links.zeros_of(links.shape().kind, Double2.any())?;
    for mu in 0..4 {
        let staple = |out: &mut Field, axis, x: &Field, constants: [f64; 4]| {
            Launch::new(Staple(mu, axis).kernel()).constants(&constants).run(&[links, x], &mut [out])
        };
        // The first term of a sum replaces what was there, and brings the link.
        let term =
            |index: usize, of_link: f64| if index == 0 { [0.0, of_link, 1.0, 1.0] } else { [1.0, 0.0, 1.0, 1.0] };
        link.copy_planes(0, links, mu..mu + 1)?;
        for (index, nu) in (0..4).filter(|&nu| nu != mu).enumerate() {
            for (index, rho) in (0..4).filter(|&rho| rho != mu && rho != nu).enumerate() {
                staple(&mut inner, 6 - mu - nu - rho, &link, [0.0, five, seven, seven])?;
                staple(&mut middle, rho, &inner, term(index, three))?;
            }
            staple(&mut sum, nu, &middle, term(index, one))?;
            // Lepage's paths take both steps to one side.
            for [up, down] in [[1.0, 0.0], [0.0, 1.0]].into_iter().filter(|_| lepage != 0.0) {
                staple(&mut inner, nu, &link, [0.0, 0.0, up, down])?;
                staple(&mut sum, nu, &inner, [1.0, 0.0, lepage * up, lepage * down])?;
            }
        }
        if project {
            Launch::new(ProjectUnitary.kernel()).run(&[], &mut [&mut sum])?;
        }
        smeared.copy_planes(mu, &sum, 0..1)?;
    }
    Ok(GaugeField::wrap(smeared))
}
