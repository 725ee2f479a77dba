//! What a written file says about its links, in terms that are the same for every format.

use crate::{
    files::{
        error::{FileErrorKind, Result},
        verify,
    },
    geometry::Dims,
    host::SharedGauge,
};

pub struct Summary {
    pub dims: Dims,
    pub plaquette: f64,
    pub link_trace: f64,
    /// One line, free of the characters that end a C string or that XML forbids.
    pub label: String,
}

impl Summary {
    /// Refuses links whose file no reader would accept. Collective.
    pub fn new(gauge: SharedGauge, label: &str) -> Result<Self> {
        let (dims, plaquette) = (gauge.share.region.whole, gauge.plaquette()?);
        // Every number enters the plaquette, so a finite plaquette saves a pass over the field.
        if !plaquette.is_finite() {
            return Err(FileErrorKind::NotFinite(match gauge.first_site(verify::is_not_finite)? {
                Some(site) => format!("a link at the site {site:?}"),
                None => "the plaquette".into(),
            }));
        }
        // The label sets where the links start, which must be the same for all.
        let label = gauge.share.ranks.broadcast(0, label.as_bytes())?;
        let label = String::from_utf8_lossy(&label)
            .replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
        Ok(Self { dims, plaquette, link_trace: gauge.link_trace()?, label })
    }
}
