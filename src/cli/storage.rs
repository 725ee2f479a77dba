//! How a command stores a field, and what it says about the file.

use crate::destination::existing;
use crate::output::{Output, facts};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use quarkstream::files::{ByteOrder, OutputFormat, Precision, Rows, WriteOptions, Written};
use serde_json::json;
use std::path::Path;

const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

#[derive(clap::Args)]
#[command(next_help_heading = "File to write")]
pub struct Storage {
    /// [default: that of the extension]
    #[arg(long, ignore_case = true, value_parser = one_of(OutputFormat::ALL, |it| it.to_string()))]
    format: Option<OutputFormat>,

    /// The bits of a number [default: the most that the format has]
    #[arg(long, value_name = "BITS", value_parser = one_of(PRECISIONS, |it| it.bits().to_string()))]
    precision: Option<Precision>,

    /// For nersc, milc and npy [default: big for nersc, otherwise little]
    #[arg(long, value_parser = one_of([ByteOrder::Big, ByteOrder::Little], |it| it.to_string()))]
    byte_order: Option<ByteOrder>,

    /// The rows stored of each link; only nersc can do with two
    #[arg(long, default_value = "3", value_parser = one_of([Rows::Two, Rows::Three], |it| (it as u8).to_string()))]
    rows: Rows,

    /// Replace the file if it exists
    #[arg(long, alias = "overwrite")]
    force: bool,
}

impl Storage {
    pub fn options(&self) -> WriteOptions {
        let &Self { format, precision, byte_order, rows, force } = self;
        WriteOptions { format, precision, byte_order, rows, existing: existing(force) }
    }
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [T; N],
    name: fn(T) -> String,
) -> impl TypedValueParser<Value = T> {
    let find = move |given: String| choices.into_iter().find(|&choice| name(choice).eq_ignore_ascii_case(&given));
    PossibleValuesParser::new(choices.map(name)).try_map(move |given| find(given).ok_or("it is none of the choices"))
}

/// Adds a written file, and what it has lost, to a command's other findings.
pub fn report(mut json: serde_json::Value, mut rows: Vec<(&str, String)>, path: &Path, written: &Written) -> Output {
    let &Written { format, byte_order, bytes, largest_change, ref checksums, .. } = written;
    let (bits, link_rows) = (written.precision.bits(), written.rows as u8);
    json["output"] = json!(path.display().to_string());
    json["format"] = json!(format.to_string());
    json["bits"] = json!(bits);
    json["byte_order"] = json!(byte_order.to_string());
    json["link_rows"] = json!(link_rows);
    json["bytes"] = json!(bytes);
    json["checksums"] = json!(checksums);
    json["lossless"] = json!(largest_change == 0.0);
    json["largest_change"] = json!(largest_change);

    let stored = format!("{bits} bits{}", if written.rows == Rows::Two { " and two rows" } else { "" });
    rows.push(("file", format!("{}, {format}, {stored}, {byte_order}-endian", path.display())));
    if let [checksum] = &checksums[..] {
        rows.push(("checksum", checksum.clone()));
    }
    let lost = format!("lost: in {stored}, numbers change by up to {largest_change:.1e}");
    rows.push(("precision", if largest_change == 0.0 { "kept in full".into() } else { lost }));
    Output { json, text: facts(rows), failure: None }
}
