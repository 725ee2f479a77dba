//! Option values that several commands share.

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use quarkstream::{
    Compression, Dims, HostPart, Result,
    files::{self, FileError, GaugeFile, ReadOptions},
    ranks::Ranks,
};
use std::{path::Path, str::FromStr};

#[derive(Args)]
pub struct FileOptions {
    /// The extents XxYxZxT, for a file that does not state them
    #[arg(long)]
    pub dims: Option<Dims>,

    /// Accept a file whose checksum is wrong
    #[arg(long)]
    ignore_checksum: bool,
}

impl FileOptions {
    pub fn read_part(&self, path: &Path, ranks: &Ranks) -> Result<GaugeFile<HostPart>> {
        self.reading(path, |options| files::read_gauge_part(path, options, ranks))
    }

    pub fn reading<T>(&self, path: &Path, read: impl FnOnce(&ReadOptions) -> Result<T, FileError>) -> Result<T> {
        let _progress = crate::output::spinner(format!("reading {}", path.display()));
        Ok(read(&self.for_reading())?)
    }

    pub fn for_reading(&self) -> ReadOptions {
        ReadOptions { dims: self.dims, ignore_checksum: self.ignore_checksum }
    }
}

/// A long link's 13 and 9 reals are 12 and 8 and its phase.
pub fn compression() -> impl TypedValueParser<Value = Compression> {
    PossibleValuesParser::new(["18", "13", "12", "9", "8"]).map(|reals| match &reals[..] {
        "18" => Compression::Rows18,
        "13" | "12" => Compression::Rows12,
        _ => Compression::Rows8,
    })
}

/// An entry in a list of choices.
#[derive(Clone, Copy)]
pub enum OrAll<T> {
    All,
    One(T),
}

impl<T: FromStr> FromStr for OrAll<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text == "all" { Ok(Self::All) } else { text.parse().map(Self::One) }
    }
}

/// Parses one of `choices` by its name, or `all`, and lists the names in the help.
pub fn one_or_all<T: Copy + Send + Sync + 'static>(
    choices: &'static [T],
    name: fn(T) -> String,
) -> impl TypedValueParser<Value = OrAll<T>> {
    let names = PossibleValuesParser::new(choices.iter().map(|&choice| name(choice)).chain(["all".into()]));
    names.map(move |given| choices.iter().copied().find(|&choice| name(choice) == given).map_or(OrAll::All, OrAll::One))
}

/// A list with each `all` spelled out.
pub fn expand<T: Copy>(list: &[OrAll<T>], all: impl Fn() -> Result<Vec<T>>) -> Result<Vec<T>> {
    let entries = list.iter().map(|&entry| if let OrAll::One(one) = entry { Ok(vec![one]) } else { all() });
    Ok(entries.collect::<Result<Vec<_>>>()?.concat())
}

/// The name by which the command line knows a value.
pub fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
