//! Judges links by what their file claims and, where no checksum vouches for them, by how they look.

use super::{
    Checksum, ReadOptions,
    checksum::Sums,
    description::{Average, ChecksumClaim},
    error::{FileErrorKind, Result},
};
use crate::host::{Link, SharedGauge};
use num_complex::Complex64;
use std::ops::RangeInclusive;

/// Bounds on `Σ_μ tr U_μ† U_μ` at a site, which is 12 for unitary links. Smeared links and open boundaries stay
/// inside; a hole in the file, or numbers read in the wrong width or byte order, do not.
const SITE_NORM: RangeInclusive<f64> = 1e-2..=1e6;

/// A link with a smaller [defect](has_defect_over) is unitary, as far as single precision can tell.
const ROUNDING_DEFECT: f64 = 1e-5;

/// A link with a larger [defect](has_defect_over) is damaged, if links that are not unitary are rare.
const GROSS_DEFECT: f64 = 1e-3;

/// Rare means at most one link in so many. Links altered on purpose fill at least a time slice.
const RARE: usize = 1000;

pub fn checksum(claim: ChecksumClaim, computed: Sums, options: &ReadOptions) -> Result<Checksum> {
    let (outcome, fault) = match claim {
        ChecksumClaim::Absent => return Ok(Checksum::Absent),
        ChecksumClaim::Stated(_, stated) if stated == computed => return Ok(Checksum::Ok),
        ChecksumClaim::Stated(kind, stated) => {
            let (stated, computed) = (kind.text(stated), kind.text(computed));
            (Checksum::Mismatch, format!("the file states the checksum {stated}, but its numbers give {computed}"))
        }
        ChecksumClaim::Lost => {
            (Checksum::Absent, "the checksum record is missing, so the file may be truncated".into())
        }
    };
    if options.ignore_checksum { Ok(outcome) } else { Err(FileErrorKind::BadChecksum(fault)) }
}

pub fn average(quantity: &'static str, claim: Option<Average>, computed: f64, checksum: Checksum) -> Result<()> {
    let Some(Average { value, tolerance, informal }) = claim else { return Ok(()) };
    if (value - computed).abs() <= tolerance || (informal && checksum == Checksum::Ok) {
        return Ok(());
    }
    Err(FileErrorKind::HeaderMismatch { quantity, stated: value, computed })
}

/// Collective.
pub fn links(gauge: SharedGauge, plaquette: f64, checksum: Checksum) -> Result<()> {
    // Every number enters the plaquette, so a finite plaquette saves a pass over the field.
    if !plaquette.is_finite() {
        refuse_any(gauge, "holds a number that is not finite", is_not_finite)?;
    } else if checksum == Checksum::Ok {
        return Ok(());
    }

    // Most fields are unitary throughout, which one pass shows.
    let is_not_unitary = |link: &Link| has_defect_over(ROUNDING_DEFECT, link);
    if gauge.first_site(|site| site.iter().any(is_not_unitary) || site.iter().all(is_zero))?.is_none() {
        return Ok(());
    }

    let norm = |site: &[Link; 4]| site.as_flattened().as_flattened().iter().map(Complex64::norm_sqr).sum();
    refuse_any(gauge, "is far too large or too small", |site| !SITE_NORM.contains(&norm(site)))?;

    let not_unitary = gauge.count_links(is_not_unitary)?;
    if (1..=4 * gauge.share.region.whole.volume() / RARE).contains(&not_unitary) {
        let has_outlier = |site: &[Link; 4]| site.iter().any(|link| has_defect_over(GROSS_DEFECT, link));
        refuse_any(gauge, "is not unitary, unlike nearly all others", has_outlier)?;
    }
    Ok(())
}

/// Fails on the first site that has the fault.
fn refuse_any(gauge: SharedGauge, fault: &'static str, has_fault: impl Fn(&[Link; 4]) -> bool + Sync) -> Result<()> {
    gauge.first_site(has_fault)?.map_or(Ok(()), |site| Err(FileErrorKind::BadLink { site, fault }))
}

pub fn is_not_finite(site: &[Link; 4]) -> bool {
    !site.as_flattened().as_flattened().iter().all(|entry| entry.is_finite())
}

/// The defect is the Euclidean norm of the upper triangle of `U U† − 1`. Open boundaries' zero links have none.
#[inline]
fn has_defect_over(limit: f64, link: &Link) -> bool {
    let gram = |a: &[Complex64; 3], b: &[Complex64; 3]| a[0] * b[0].conj() + a[1] * b[1].conj() + a[2] * b[2].conj();
    let [a, b, c] = link;
    let diagonal = (gram(a, a).re - 1.0).powi(2) + (gram(b, b).re - 1.0).powi(2) + (gram(c, c).re - 1.0).powi(2);
    let squared = diagonal + gram(a, b).norm_sqr() + gram(a, c).norm_sqr() + gram(b, c).norm_sqr();
    (squared > limit * limit || squared.is_nan()) && !is_zero(link)
}

fn is_zero(link: &Link) -> bool {
    *link == Link::default()
}
