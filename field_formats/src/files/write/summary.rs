//! What a written file says about its links, in terms that are the same for every format.

use crate::{
    files::{
        encoding::Encoding,
        error::{FileErrorKind, Result},
        verify,
    },
    geometry::Dims,
    host::SharedGauge,
    ranks::Ranks,
};

pub struct Summary {
    pub dims: Dims,
    pub encoding: Encoding,
    pub plaquette: f64,
    pub link_trace: f64,
    pub label: String,
}

impl Summary {
    /// Refuses links whose file no reader would accept. Collective.
    pub fn new(gauge: SharedGauge, encoding: Encoding, label: &str) -> Result<Self> {
        let (dims, plaquette) = (gauge.share.region.whole, gauge.plaquette()?);
        // Every number enters the plaquette, so a finite plaquette saves a pass over the field.
        if !plaquette.is_finite() {
            return Err(FileErrorKind::NotFinite(match gauge.first_site(verify::is_not_finite)? {
                Some(site) => format!("a link at the site {site:?}"),
                None => "the plaquette".into(),
            }));
        }
        let label = one_line(label, gauge.share.ranks)?;
        Ok(Self { dims, encoding, plaquette, link_trace: gauge.link_trace()?, label })
    }
}

/// The label of rank 0, free of the characters that end a line or a C string, or that XML forbids. Collective.
pub fn one_line(label: &str, ranks: &Ranks) -> Result<String> {
    // The label sets where the sites start, which must be the same for all.
    let label = ranks.broadcast(0, label.as_bytes())?;
    Ok(String::from_utf8_lossy(&label).replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " "))
}
