//! The LIME records around SciDAC and ILDG fields, with the order and flags that QIO gives them.

use super::{sites::Frame, summary::Summary};
use crate::{
    files::{
        FermionShape, Quark, Role,
        checksum::Sums,
        encoding::{Numbers, Precision},
        lime::{self, Place},
        scidac::{CHECKSUM, ILDG_DATA, ILDG_FORMAT, SCIDAC_DATA, SCIDAC_FIELD, SCIDAC_FILE, USER_FIELD, USER_FILE},
    },
    geometry::Dims,
};
use quick_xml::escape::escape;

pub fn scidac_frame(summary: &Summary, sums: Sums) -> Frame {
    links_frame(summary, &[], SCIDAC_DATA, sums)
}

pub fn ildg_frame(summary: &Summary, sums: Sums) -> Frame {
    let ([lx, ly, lz, lt], bits) = (summary.dims.extents(), summary.encoding.numbers.precision.bits());
    let format = format!(
        "<ildgFormat xmlns=\"http://www.lqcd.org/ildg\" xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xsi:schemaLocation=\"http://www.lqcd.org/ildg/filefmt.xsd\"><version>1.0</version><field>su3gauge</field>\
         <precision>{bits}</precision><lx>{lx}</lx><ly>{ly}</ly><lz>{lz}</lz><lt>{lt}</lt></ildgFormat>"
    );
    // Grid insists on a logical file name, though only a file in a catalogue has one.
    let name = lime::text_record("ildg-data-lfn", Place::Inner, "lfn://unregistered");
    links_frame(summary, &[xml_record(ILDG_FORMAT, Place::Inner, &format), name].concat(), ILDG_DATA, sums)
}

fn links_frame(summary: &Summary, more_records: &[u8], data_kind: &str, sums: Sums) -> Frame {
    let &Summary { dims, encoding, plaquette, link_trace, ref label } = summary;
    let averages = format!(
        "<usqcdInfo><version>1.0</version><plaq>{plaquette:.15}</plaq><linktr>{link_trace:.15}</linktr>\
         <info>quarkstream</info></usqcdInfo>"
    );
    let datatype = Datatype { family: "QDP", name: "ColorMatrix", spins: 1, entries: 9, count: 4 };
    let head = [
        &file_records(dims, &title(label)),
        &datatype.records(encoding.numbers, &averages),
        more_records,
        &lime::header(data_kind, Place::Inner, encoding.bytes(dims.volume())),
    ];
    Frame { head: head.concat(), tail: checksum_record(sums) }
}

/// The start of a fermion file. With sources it is a USQCD propagator.
pub fn fermion_file_records(shape: FermionShape, label: &str) -> Vec<u8> {
    let (name, prefix) = usqcd_names(shape.quark);
    let propagator = format!(
        "<{prefix}File><version>1.0</version><type>USQCD_{name}_Source_Sink_Pairs</type><info>{}</info></{prefix}File>",
        escape(label)
    );
    file_records(shape.dims, &if shape.has_sources { propagator } else { title(label) })
}

pub fn fermion_frame(shape: FermionShape, numbers: Numbers, role: Role, column: usize, sums: Sums) -> Frame {
    let FermionShape { dims, quark, .. } = shape;
    let (name, prefix) = usqcd_names(quark);
    let spin = if quark == Quark::Wilson { format!("<spin>{}</spin>", column / 3 % 4) } else { String::new() };
    let (element, place) = match role {
        Role::Source => ("usqcdSourceInfo".into(), String::new()),
        Role::Field => (format!("{prefix}Info"), format!("{spin}<color>{}</color>", column % 3)),
    };
    let info = format!("<{element}><version>1.0</version>{place}<info>column {column}</info></{element}>");
    let datatype = Datatype { family: "USQCD", name, spins: quark.spins(), entries: quark.entries(), count: 1 };
    let len = dims.volume() * quark.entries() * numbers.complex_bytes();
    let head = [datatype.records(numbers, &info), lime::header(SCIDAC_DATA, Place::Inner, len as u64)];
    Frame { head: head.concat(), tail: checksum_record(sums) }
}

/// The name of a site's value, and the start of the names of a propagator's elements.
fn usqcd_names(quark: Quark) -> (&'static str, &'static str) {
    match quark {
        Quark::Wilson => ("DiracFermion", "usqcdProp"),
        Quark::Staggered => ("ColorVector", "usqcdKSProp"),
    }
}

/// A site holds `count` values, each of so many complex `entries`.
struct Datatype {
    family: &'static str,
    name: &'static str,
    spins: usize,
    entries: usize,
    count: usize,
}

impl Datatype {
    fn records(self, numbers: Numbers, info: &str) -> Vec<u8> {
        let Self { family, name, spins, entries, count } = self;
        let letter = if numbers.precision == Precision::Single { 'F' } else { 'D' };
        let field = format!(
            "<scidacRecord><version>1.1</version><recordtype>0</recordtype>\
             <datatype>{family}_{letter}3_{name}</datatype><precision>{letter}</precision><colors>3</colors>\
             <spins>{spins}</spins><typesize>{}</typesize><datacount>{count}</datacount></scidacRecord>",
            entries * numbers.complex_bytes()
        );
        [xml_record(SCIDAC_FIELD, Place::First, &field), xml_record(USER_FIELD, Place::Inner, info)].concat()
    }
}

fn file_records(dims: Dims, info: &str) -> Vec<u8> {
    let [lx, ly, lz, lt] = dims.extents();
    let file = format!(
        "<scidacFile><version>1.1</version><spacetime>4</spacetime><dims>{lx} {ly} {lz} {lt} </dims>\
         <volfmt>0</volfmt></scidacFile>"
    );
    [xml_record(SCIDAC_FILE, Place::First, &file), xml_record(USER_FILE, Place::Last, info)].concat()
}

fn title(label: &str) -> String {
    format!("<title>{}</title>", escape(label))
}

/// It follows the numbers directly, since their length is a multiple of 8 and needs no padding.
fn checksum_record([suma, sumb]: Sums) -> Vec<u8> {
    let checksum = format!(
        "<scidacChecksum><version>1.0</version><suma>{suma:08x}</suma><sumb>{sumb:08x}</sumb></scidacChecksum>"
    );
    xml_record(CHECKSUM, Place::Last, &checksum)
}

fn xml_record(kind: &str, place: Place, element: &str) -> Vec<u8> {
    lime::text_record(kind, place, &format!(r#"<?xml version="1.0" encoding="UTF-8"?>{element}"#))
}
