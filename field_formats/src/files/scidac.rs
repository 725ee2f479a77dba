//! Fields in LIME, and the links among them. ILDG and SciDAC differ in which records describe the links, and many
//! files have both sets.

use super::{
    FileFormat,
    checksum::{self, ChecksumKind},
    description::{Arrangement, Average, ChecksumClaim, Claims, Description},
    encoding::{ByteOrder, Encoding, Precision},
    error::{
        FileErrorKind::{Malformed, MissingDims, NotGauge, Unsupported},
        Result,
    },
    lime::{self, Record},
    site_order::SiteOrder,
    source::Source,
    text::{self, Text},
};
use crate::geometry::Dims;

pub const ILDG_FORMAT: &str = "ildg-format";
pub const ILDG_DATA: &str = "ildg-binary-data";
pub const SCIDAC_DATA: &str = "scidac-binary-data";
pub const SCIDAC_FILE: &str = "scidac-private-file-xml";
pub const SCIDAC_FIELD: &str = "scidac-private-record-xml";
pub const USER_FILE: &str = "scidac-file-xml";
pub const USER_FIELD: &str = "scidac-record-xml";
pub const CHECKSUM: &str = "scidac-checksum";
pub const ETMC_FORMAT: &str = "etmc-propagator-format";

/// Each field costs a look at its XML, which must not add up to a long wait.
pub const MAX_FIELDS: usize = 1000;

/// The records of a file that is not split over several, and SciDAC's description of it.
pub fn contents(source: &Source) -> Result<(Vec<Record>, Option<Text>)> {
    let records = lime::records(source)?;
    let scidac_file = text_of(source, &records, SCIDAC_FILE)?;
    let is_part = records.iter().any(|record| record.kind == "scidac-sitelist");
    if is_part || scidac_file.as_ref().is_some_and(is_split) {
        return Err(Unsupported("it is one part of a multi-file SciDAC volume; join the parts into one file".into()));
    }
    Ok((records, scidac_file))
}

pub fn describe(source: &Source, given_dims: Option<Dims>) -> Result<Description> {
    let (records, scidac_file) = contents(source)?;
    let field = gauge_field(source, &records)?;
    let ildg = text_of(source, field.before, ILDG_FORMAT)?;
    if let Some(name) = ildg.as_ref().and_then(|ildg| ildg.tag("field")).filter(|&name| name != "su3gauge") {
        return Err(Unsupported(format!("it holds an ILDG field of type {name:?}; only \"su3gauge\" can be read")));
    }
    let dims = stated_dims(ildg.as_ref(), scidac_file.as_ref())?.or(given_dims).ok_or(MissingDims)?;
    let precision = match &ildg {
        Some(ildg) => ildg.parse_with("precision", parse_bits)?,
        None => field.scidac_precision(source)?.map_or_else(|| precision_filling(field.data, dims), Ok)?,
    };
    let xlf_info = text_of(source, &records, "xlf-info")?;
    Ok(Description {
        format: if field.data.kind == ILDG_DATA { FileFormat::Ildg } else { FileFormat::Scidac },
        dims,
        data: field.data.payload.clone(),
        encoding: encoding(precision),
        arrangement: Arrangement::Links(SiteOrder::Lexicographic),
        claims: Claims {
            checksum: field.checksum(source)?,
            plaquette: xlf_info.and_then(xlf_plaquette),
            link_trace: None,
        },
    })
}

/// A binary record, with the records between it and the binary records on either side.
pub struct Field<'a> {
    pub before: &'a [Record],
    pub data: &'a Record,
    after: &'a [Record],
}

/// At least one.
pub fn fields(records: &[Record]) -> Result<Vec<Field<'_>>> {
    let is_data = |record: &Record| record.kind == ILDG_DATA || record.kind == SCIDAC_DATA;
    let gaps: Vec<_> = records.split(is_data).collect();
    let data = records.iter().filter(|record| is_data(record));
    match gaps.len() - 1 {
        0 => Err(Malformed("the file has no binary LIME record, so it is truncated or holds no field".into())),
        count if count > MAX_FIELDS => Err(NotGauge(format!("a collection of {count} fields"))),
        _ => Ok(data.zip(gaps.array_windows()).map(|(data, &[before, after])| Field { before, data, after }).collect()),
    }
}

/// The one field among `records` that holds links.
fn gauge_field<'a>(source: &Source, records: &'a [Record]) -> Result<Field<'a>> {
    let mut found = None;
    for field in fields(records)? {
        let holds_links = field.data.kind == ILDG_DATA || field.scidac_precision(source)?.is_some();
        if holds_links && found.replace(field).is_some() {
            return Err(Unsupported("it holds several gauge fields; split it into one file for each".into()));
        }
    }
    match found {
        Some(field) => Ok(field),
        None => Err(NotGauge(other_content(source, records)?)),
    }
}

/// Words for what a file without links holds.
fn other_content(source: &Source, records: &[Record]) -> Result<String> {
    if records.iter().any(|record| record.kind == ETMC_FORMAT) {
        return Ok("an ETMC fermion field".into());
    }
    let field = text_of(source, records, SCIDAC_FIELD)?;
    let datatype = field.as_ref().and_then(|field| field.tag("datatype")).unwrap_or("unknown");
    Ok(format!("a fermion or other SciDAC field (type {})", datatype.escape_debug()))
}

impl Field<'_> {
    /// The precision, if SciDAC's private record describes four colour matrices on every site.
    fn scidac_precision(&self, source: &Source) -> Result<Option<Precision>> {
        let Some(record) = text_of(source, self.before, SCIDAC_FIELD)? else { return Ok(None) };
        let covers_lattice = record.tag("recordtype").or(record.tag("globaldata")).is_none_or(|kind| kind == "0");
        let shape: (usize, usize) = (record.parse("typesize")?, record.parse("datacount")?);
        Ok(Precision::BOTH.into_iter().find(|&it| covers_lattice && shape == (encoding(it).link_bytes(), 4)))
    }

    pub fn checksum(&self, source: &Source) -> Result<ChecksumClaim> {
        let Some(record) = text_of(source, self.after, CHECKSUM)? else {
            // ILDG makes the checksum optional; SciDAC does not.
            let is_scidac = self.before.iter().any(|record| record.kind == SCIDAC_FIELD);
            return Ok(if is_scidac { ChecksumClaim::Lost } else { ChecksumClaim::Absent });
        };
        let sum = |tag| record.parse_with(tag, checksum::parse_word);
        Ok(ChecksumClaim::Stated(ChecksumKind::Scidac, [sum("suma")?, sum("sumb")?]))
    }
}

/// The text of the first record of a kind.
pub fn text_of(source: &Source, records: &[Record], kind: &str) -> Result<Option<Text>> {
    records.iter().find(|record| record.kind == kind).map(|record| record.text(source)).transpose()
}

/// Version 1.1 of SciDAC gives a volume format, 0 for a single file; version 1.0 gives a number of files.
fn is_split(scidac_file: &Text) -> bool {
    let exceeds = |tag, limit| scidac_file.parse::<u32>(tag).is_ok_and(|value| value > limit);
    exceeds("volfmt", 0) || exceeds("multifile", 1)
}

/// `ildg` may also be ETMC's record, which has the same tags.
pub fn stated_dims(ildg: Option<&Text>, scidac_file: Option<&Text>) -> Result<Option<Dims>> {
    let from_ildg = |ildg: &Text| -> Result<_> {
        Ok(Dims::new([ildg.parse("lx")?, ildg.parse("ly")?, ildg.parse("lz")?, ildg.parse("lt")?])?)
    };
    let from_scidac = |file: &Text| -> Result<_> { Ok(Dims::new(file.parse_with("dims", text::four_numbers)?)?) };
    match (ildg.map(from_ildg).transpose()?, scidac_file.map(from_scidac).transpose()?) {
        (Some(ildg), Some(scidac)) if ildg != scidac => {
            Err(Malformed(format!("the ILDG record states the extents {ildg}, but the SciDAC record {scidac}")))
        }
        (ildg, scidac) => Ok(ildg.or(scidac)),
    }
}

fn encoding(precision: Precision) -> Encoding {
    Encoding::full(precision, ByteOrder::Big)
}

pub fn parse_bits(text: &str) -> Option<Precision> {
    Precision::BOTH.into_iter().find(|precision| text.parse() == Ok(precision.bits()))
}

/// The precision in which the links of a lattice are as long as `data`.
fn precision_filling(data: &Record, dims: Dims) -> Result<Precision> {
    let len = data.len();
    (Precision::BOTH.into_iter().find(|&precision| encoding(precision).bytes(dims.volume()) == len))
        .ok_or_else(|| Malformed(format!("{len} bytes are not the links of a {dims} lattice, in 32 or in 64 bits")))
}

/// The plaquette among the remarks of tmLQCD and CL2QCD. A value that cannot be an average is passed over, since one
/// version of CL2QCD wrote an unnormalised sum; so is zero, as a placeholder.
fn xlf_plaquette(info: Text) -> Option<Average> {
    let value: f64 = info.find("plaquette[ \t]*=[ \t]*([-+.0-9eE]+)")?.parse().ok()?;
    (value != 0.0 && value.abs() <= 1.0).then_some(Average { informal: true, ..Average::printed(value) })
}
