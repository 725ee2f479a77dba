//! Fermion fields in LIME: plain SciDAC fields, USQCD's propagators and ETMC's solutions.

use super::{
    Contents, Quark,
    column::{Column, Layout},
    require_column_count,
};
use crate::{
    files::{
        FileFormat,
        encoding::{ByteOrder, Numbers, Precision},
        error::{
            FileErrorKind::{Malformed, NotFermion, Unsupported},
            Result,
        },
        scidac::{self, ETMC_FORMAT, Field, SCIDAC_FIELD, USER_FIELD, USER_FILE, text_of},
        source::Source,
        text::{self, Text},
    },
    geometry::Dims,
    host::Spinor,
    ranks::Region,
};
use std::array::from_fn;

/// A binary record that holds complex numbers, colour vectors or spinors.
struct Array {
    /// The complex numbers that each of its columns has at a site.
    entries: usize,
    /// The index of its column in a propagator, if the file states one.
    place: Option<usize>,
    first: Column,
}

pub fn describe(source: &Source) -> Result<Contents> {
    let (records, scidac_file) = scidac::contents(source)?;
    let etmc = text_of(source, &records, ETMC_FORMAT)?;
    let etmc_type = text_of(source, &records, "propagator-type")?;
    if let Some(name) =
        etmc_type.as_ref().and_then(|it| it.find("([[:word:]]+)")).filter(|&it| it != "DiracFermion_Sink")
    {
        return Err(Unsupported(format!("it is an ETMC file of the type {name}; only DiracFermion_Sink can be read")));
    }
    let none = || NotFermion("a LIME file without spinors or colour vectors".into());
    let fields = scidac::fields(&records)?;
    let dims = scidac::stated_dims(etmc.as_ref(), scidac_file.as_ref())?.ok_or_else(none)?;
    let mut arrays = Vec::new();
    for field in &fields {
        arrays.extend(Array::describe(source, field, dims, etmc.as_ref())?);
    }

    let entries = arrays.iter().map(|array| array.entries).find(|&entries| entries > 1).ok_or_else(none)?;
    if arrays.iter().any(|array| ![1, entries].contains(&array.entries)) {
        return Err(Unsupported("it holds both spinors and colour vectors".into()));
    }
    let user_file = text_of(source, &records, USER_FILE)?;
    let (fields, sources) = match user_file.as_ref().and_then(|it| it.find("<type>[[:space:]]*(USQCD_[^<]*)")) {
        Some(name) => propagator(name, &arrays, entries)?,
        None => (plain_columns(&arrays)?, Vec::new()),
    };
    let format = if etmc.is_some() { FileFormat::Etmc } else { FileFormat::Scidac };
    Ok(Contents { format, dims, quark: if entries == 3 { Quark::Staggered } else { Quark::Wilson }, fields, sources })
}

fn plain_columns(arrays: &[Array]) -> Result<Vec<Column>> {
    let quarks = arrays.iter().filter(|array| array.entries > 1).map(|array| array.first);
    require_column_count(quarks.clone().map(|first| first.items).sum())?;
    Ok(quarks.flat_map(|first| (0..first.items).map(move |item| Column { item, ..first })).collect())
}

/// The solutions and the sources of a USQCD propagator.
fn propagator(name: &str, arrays: &[Array], entries: usize) -> Result<(Vec<Column>, Vec<Column>)> {
    let (mut pairs, is_complete): (Vec<_>, _) = if name.ends_with("Source_Sink_Pairs") {
        (arrays.as_chunks().0.iter().map(|[source, sink]| (source, sink)).collect(), arrays.len().is_multiple_of(2))
    } else if name.ends_with("ScalarSource_TwelveSink") || name.ends_with("ScalarSource_ThreeSink") {
        (arrays[1..].iter().map(|sink| (&arrays[0], sink)).collect(), arrays.len() == 1 + entries)
    } else {
        return Err(Unsupported(format!("it is a propagator of the unknown type {name:?}")));
    };
    if !is_complete || pairs.iter().any(|(source, sink)| sink.entries == 1 || source.first.items * sink.first.items > 1)
    {
        return Err(Malformed(format!("its {} fields are not those of a {name:?}; it may be truncated", arrays.len())));
    }
    // Programs differ in whether spin or colour runs faster.
    if pairs.len() == entries && (0..entries).all(|place| pairs.iter().any(|(_, sink)| sink.place == Some(place))) {
        pairs.sort_by_key(|(_, sink)| sink.place);
    }
    let columns = pairs.into_iter().enumerate().map(|(index, (source, sink))| {
        let layout =
            if source.entries == 1 { Layout::Scalar(sink.place.unwrap_or(index) % entries) } else { Layout::Sites };
        (sink.first, Column { layout, ..source.first })
    });
    Ok(columns.unzip())
}

impl Array {
    /// None for a field of another type.
    fn describe(source: &Source, field: &Field, dims: Dims, etmc: Option<&Text>) -> Result<Option<Self>> {
        let big = |precision| Numbers { precision, byte_order: ByteOrder::Big };
        let (numbers, entries, items, covers) = match (text_of(source, field.before, SCIDAC_FIELD)?, etmc) {
            (Some(record), _) => {
                let numbers = match record.tag("precision") {
                    Some("F") => big(Precision::Single),
                    Some("D") => big(Precision::Double),
                    _ => return Ok(None),
                };
                let (size, items): (usize, u32) = (record.parse("typesize")?, record.parse("datacount")?);
                let entries = [1, 3, 12].into_iter().find(|entries| entries * numbers.complex_bytes() == size);
                let (Some(entries), Some(covers)) = (entries, covered(&record, dims)?) else { return Ok(None) };
                (numbers, entries, items as usize, covers)
            }
            (None, Some(etmc)) if field.data.kind == scidac::SCIDAC_DATA => {
                (big(etmc.parse_with("precision", scidac::parse_bits)?), 12, 1, Region::whole(dims))
            }
            (None, _) => return Ok(None),
        };
        require_column_count(items)?;
        let (data, bits) = (&field.data.payload, numbers.precision.bits());
        let bytes = (covers.local.volume() * items * entries * numbers.complex_bytes()) as u64;
        source.require_exactly(&format!("the {bits}-bit numbers of a field on {}", covers.local), data, bytes)?;

        let place = text_of(source, field.before, USER_FIELD)?.and_then(|info| {
            let [spin, colour] = ["spin", "color"].map(|tag| info.tag(tag)?.parse::<u8>().ok().map(usize::from));
            Some(if entries == 3 { colour? } else { 3 * spin? + colour? })
        });
        let checksum = field.checksum(source)?;
        let first = Column { start: data.start, numbers, covers, item: 0, items, layout: Layout::Sites, checksum };
        Ok(Some(Self { entries, place, first }))
    }
}

/// The sites of a record, unless it holds global data.
fn covered(record: &Text, whole: Dims) -> Result<Option<Region>> {
    match record.tag("recordtype").or(record.tag("globaldata")) {
        None | Some("0") => Ok(Some(Region::whole(whole))),
        Some("2") => {
            let corner =
                |tag| record.parse_with(tag, |it| text::four_numbers(it).filter(|&it| whole.checked_index(it).is_ok()));
            let (origin, last) = (corner("hyperlower")?, corner("hyperupper")?);
            let local = Dims::new(from_fn(|axis| (last[axis] + 1).saturating_sub(origin[axis])))?;
            Ok(Some(Region { whole, local, origin }))
        }
        Some(_) => Ok(None),
    }
}

/// tmLQCD's gamma matrices are `γy γ γy` in terms of DeGrand and Rossi's, so γy changes the basis.
pub fn from_etmc_basis(psi: &mut Spinor) {
    let [a, b, c, d] = *psi;
    *psi = [d.map(|entry| -entry), c, b, a.map(|entry| -entry)];
}
