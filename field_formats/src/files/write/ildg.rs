//! The LIME records around the links of an ILDG file, with the order and flags that QIO gives them.

use super::{Frame, Summary};
use crate::files::{
    checksum::Sums,
    encoding::Encoding,
    lime::{self, Place},
    scidac::{CHECKSUM, ILDG_DATA, ILDG_FORMAT, SCIDAC_FIELD, SCIDAC_FILE},
};
use quick_xml::escape::escape;

pub fn frame(summary: &Summary, [suma, sumb]: Sums) -> Frame {
    let Summary { dims, plaquette, link_trace, label } = summary;
    let [lx, ly, lz, lt] = dims.extents();
    let file = format!(
        "<scidacFile><version>1.1</version><spacetime>4</spacetime><dims>{lx} {ly} {lz} {lt} </dims>\
         <volfmt>0</volfmt></scidacFile>"
    );
    let field = "<scidacRecord><version>1.1</version><recordtype>0</recordtype>\
         <datatype>QDP_D3_ColorMatrix</datatype><precision>D</precision><colors>3</colors><spins>1</spins>\
         <typesize>144</typesize><datacount>4</datacount></scidacRecord>";
    let averages = format!(
        "<usqcdInfo><version>1.0</version><plaq>{plaquette:.15}</plaq><linktr>{link_trace:.15}</linktr>\
         <info>quarkstream</info></usqcdInfo>"
    );
    let format = format!(
        "<ildgFormat xmlns=\"http://www.lqcd.org/ildg\" xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xsi:schemaLocation=\"http://www.lqcd.org/ildg/filefmt.xsd\"><version>1.0</version><field>su3gauge</field>\
         <precision>64</precision><lx>{lx}</lx><ly>{ly}</ly><lz>{lz}</lz><lt>{lt}</lt></ildgFormat>"
    );
    let checksum = format!(
        "<scidacChecksum><version>1.0</version><suma>{suma:08x}</suma><sumb>{sumb:08x}</sumb></scidacChecksum>"
    );
    let head = [
        xml_record(SCIDAC_FILE, Place::First, &file),
        xml_record("scidac-file-xml", Place::Last, &format!("<title>{}</title>", escape(label))),
        xml_record(SCIDAC_FIELD, Place::First, field),
        xml_record("scidac-record-xml", Place::Inner, &averages),
        xml_record(ILDG_FORMAT, Place::Inner, &format),
        // Grid insists on a logical file name, though only a file in a catalogue has one.
        lime::text_record("ildg-data-lfn", Place::Inner, "lfn://unregistered"),
        // The links need no padding: their length is a multiple of 8.
        lime::header(ILDG_DATA, Place::Inner, Encoding::WRITTEN.bytes(dims.volume())),
    ];
    Frame { head: head.concat(), tail: xml_record(CHECKSUM, Place::Last, &checksum) }
}

fn xml_record(kind: &str, place: Place, element: &str) -> Vec<u8> {
    lime::text_record(kind, place, &format!(r#"<?xml version="1.0" encoding="UTF-8"?>{element}"#))
}
