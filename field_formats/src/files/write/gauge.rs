//! Writes gauge files.

use super::{
    OutputFormat, Target, WriteOptions, Written, binary, nersc,
    odd_sites::OddSites,
    scidac,
    sites::{Frame, Sites, Stored},
    summary::Summary,
};
use crate::{
    files::{
        checksum::{ChecksumKind, Sums},
        encoding::{Encoding, Rows},
        error::{FileError, FileErrorKind, Result},
        read_gauge_part,
        site_order::Z_FASTEST,
    },
    host::{HostGauge, HostPart, Link, SharedGauge},
    ranks::{RankError, Ranks, Share},
};
use std::path::Path;

/// Links that were ever held in 32 bits miss SU(3) by less than this. A larger change would also leave the stated
/// plaquette too far from that of the stored links.
const MAX_CHANGE: f64 = 5e-6;

/// A gauge file to come. It appears whole or not at all: a failure or a drop leaves an existing file untouched.
///
/// ```no_run
/// use quarkstream_field_formats::files::{GaugeWriter, OutputFormat, ReadOptions, read_gauge};
///
/// let writer = GaugeWriter::create("cfg.lime", OutputFormat::Ildg)?;
/// let gauge = read_gauge("cfg.milc", &ReadOptions::default())?.gauge;
/// writer.write(&gauge, "quenched, beta 6.0")?;
/// # Ok::<(), quarkstream_field_formats::files::FileError>(())
/// ```
#[derive(Debug)]
#[must_use = "no file appears until `write` is called"]
pub struct GaugeWriter(Target);

impl GaugeWriter {
    /// Makes a temporary file beside the target, so that a bad path or option is refused before any long work. If
    /// `path` is a symbolic link, the target is the file it points to.
    pub fn create(path: impl AsRef<Path>, options: impl Into<WriteOptions>) -> Result<Self, FileError> {
        Self::create_shared(path, options, &Ranks::default())
    }

    /// Like [`Self::create`], for a file that all ranks fill with [`Self::write_part`]. Rank 0 makes the temporary
    /// file and the others open it, so `path` must lead them all to the same folder.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn create_shared(
        path: impl AsRef<Path>,
        options: impl Into<WriteOptions>,
        ranks: &Ranks,
    ) -> Result<Self, FileError> {
        let (path, options) = (path.as_ref(), options.into());
        let target = Target::create(path, options.format_for(path), options, ranks);
        target.map(Self).map_err(|kind| FileError::writing(path, kind))
    }

    /// Stores the links, syncs the file and moves it into place. Links that are not finite are refused, and so are
    /// those that the options would change by more than rounding to 32 bits does. Runs on the current rayon pool. The
    /// same field, options and label always give the same bytes.
    ///
    /// `label` is free text, stored as one line. NERSC has room for its first 110 bytes, MILC for 63, and openQCD and
    /// NumPy for none.
    pub fn write(self, gauge: &HostGauge, label: &str) -> Result<Written, FileError> {
        self.finish(label, gauge, |ranks| Share::whole(gauge.dims(), ranks))
    }

    /// Like [`Self::write`], with each rank storing its own sites. The bytes are those that one rank would write for
    /// the whole field, with the label of rank 0. The file is moved into place only after every rank has synced.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn write_part(self, gauge: &HostPart, label: &str) -> Result<Written, FileError> {
        self.finish(label, &gauge.links, |ranks| Share::part(gauge.part, ranks))
    }

    fn finish(
        self,
        label: &str,
        links: &HostGauge,
        share: impl Fn(&Ranks) -> Result<Share, RankError>,
    ) -> Result<Written, FileError> {
        let fill = |target: &Target| Ok(vec![write(target, SharedGauge::new(links, share(&target.ranks)?)?, label)?]);
        let stored = fill(&self.0);
        self.0.commit(stored, |path, ranks| read_gauge_part(path, &Default::default(), ranks).map(drop))
    }
}

/// Collective.
fn write(target: &Target, gauge: SharedGauge, label: &str) -> Result<Stored> {
    let &Target { format, encoding, ref ranks, .. } = target;
    let (checksum, frame): (_, fn(&Summary, Sums) -> Frame) = match format {
        OutputFormat::Nersc => (ChecksumKind::Nersc, nersc::frame),
        OutputFormat::Ildg => (ChecksumKind::Scidac, scidac::ildg_frame),
        OutputFormat::Scidac => (ChecksumKind::Scidac, scidac::scidac_frame),
        OutputFormat::Milc => (ChecksumKind::Milc, binary::milc_frame),
        OutputFormat::OpenQcd => (ChecksumKind::None, binary::openqcd_frame),
        OutputFormat::Npy => (ChecksumKind::None, binary::npy_frame),
    };
    let summary = Summary::new(gauge, encoding, label)?;
    let odd_sites = (format == OutputFormat::OpenQcd).then(|| OddSites::new(gauge)).transpose()?;
    let region = if odd_sites.is_some() { gauge.share.region.with_axes(Z_FASTEST) } else { gauge.share.region };
    let sites =
        Sites { ranks, region, site_bytes: encoding.site_bytes(), byte_order: encoding.numbers.byte_order, checksum };
    let encode = |in_box: usize, in_file: usize, room: &mut [u8]| match &odd_sites {
        Some(odd_sites) => encode(encoding, (in_file..).flat_map(|group| odd_sites.group(group)), room),
        None => encode(encoding, gauge.links.links()[in_box..].as_flattened().iter(), room),
    };
    let stored = sites.write(target.file.handle(), 0, |sums| frame(&summary, sums), encode)?;
    match (stored.largest_change, encoding.rows) {
        (..=MAX_CHANGE, _) => Ok(stored),
        (change, Rows::Three) => Err(super::too_large_for_32_bits(change)),
        (change, Rows::Two) => Err(FileErrorKind::DoesNotFit {
            stored: "two rows",
            change,
            remedy: "links that are not in SU(3) need all three",
        }),
    }
}

/// Takes as many links as there is room for.
fn encode<'a>(encoding: Encoding, links: impl Iterator<Item = &'a Link>, room: &mut [u8]) -> f64 {
    let places = room.chunks_exact_mut(encoding.link_bytes()).zip(links);
    places.map(|(stored, link)| encoding.encode(link, stored)).fold(0.0, f64::max)
}
