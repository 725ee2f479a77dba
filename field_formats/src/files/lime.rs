//! LIME, the container of ILDG and SciDAC files: a sequence of typed records.

use super::{
    error::{FileErrorKind::Malformed, Result},
    source::Source,
    text::Text,
};
use std::ops::Range;

const MAGIC: [u8; 4] = [0x45, 0x67, 0x89, 0xab];
const VERSION: u16 = 1;
const HEADER_BYTES: usize = 144;
const MAX_RECORDS: usize = 100_000;
const MAX_TEXT_BYTES: u64 = 1 << 20;

pub fn recognises(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

pub struct Record {
    pub kind: String,
    /// Lies within the file.
    pub payload: Range<u64>,
}

/// All records, without their payloads. The flags that group them into messages are unreliable, and ignored.
pub fn records(source: &Source) -> Result<Vec<Record>> {
    let (mut records, mut offset) = (Vec::new(), 0);
    while offset < source.len() {
        if records.len() == MAX_RECORDS {
            return Err(Malformed(format!("the file has more than {MAX_RECORDS} LIME records")));
        }
        let record = Record::read(source, offset)?;
        offset = record.payload.end.next_multiple_of(8);
        records.push(record);
    }
    Ok(records)
}

impl Record {
    fn read(source: &Source, offset: u64) -> Result<Self> {
        let header: [u8; HEADER_BYTES] = source.read_array("a LIME record header", offset)?;
        if !recognises(&header) {
            return Err(Malformed(format!("the file is damaged: no LIME record starts at byte {offset}")));
        }
        let len = u64::from_be(bytemuck::pod_read_unaligned(&header[8..16]));
        let kind = header[16..].split(|&byte| byte == 0).next().unwrap_or_default().escape_ascii().to_string();
        let start = offset + HEADER_BYTES as u64;
        source.require(&format!("the record `{kind}`"), start, len)?;
        Ok(Self { kind, payload: start..start + len })
    }

    pub fn len(&self) -> u64 {
        self.payload.end - self.payload.start
    }

    /// The payload as text, cut off at [`MAX_TEXT_BYTES`].
    pub fn text(&self, source: &Source) -> Result<Text> {
        let bytes = source.read_up_to(self.payload.start, self.len().min(MAX_TEXT_BYTES))?;
        Ok(Text::new(&self.kind, &bytes))
    }
}

/// A record's place in its message, as the header's flags.
#[derive(Clone, Copy)]
#[repr(u16)]
pub enum Place {
    First = 0x8000,
    Inner = 0,
    Last = 0x4000,
}

/// The header of a record with a payload of `len` bytes.
pub fn header(kind: &str, place: Place, len: u64) -> Vec<u8> {
    let flags = place as u16;
    let mut bytes =
        [&MAGIC[..], &VERSION.to_be_bytes(), &flags.to_be_bytes(), &len.to_be_bytes(), kind.as_bytes()].concat();
    bytes.resize(HEADER_BYTES, 0);
    bytes
}

/// A whole record. Its text ends in a NUL, as QIO's does.
pub fn text_record(kind: &str, place: Place, text: &str) -> Vec<u8> {
    let mut bytes = [&header(kind, place, text.len() as u64 + 1), text.as_bytes(), b"\0"].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}
