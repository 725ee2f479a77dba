//! Tables for standard output, and progress bars for standard error.

use crate::failure::Failure;
use comfy_table::{CellAlignment, Row, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{borrow::Cow, time::Duration};

/// What a command has to say, for programs and for people.
pub struct Output {
    pub json: serde_json::Value,
    pub text: String,
    /// Set if the result is worth showing, but the command has failed.
    pub failure: Option<Failure>,
}

/// Names and their values, aligned.
pub fn facts<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows.into_iter().map(|(name, value)| [name.into(), value]));
    table.trim_fmt() + "\n"
}

/// A table whose first `words` columns hold words, and the others numbers.
pub fn table(header: impl Into<Row>, words: usize, rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_preset("     ──            ").set_header(header).add_rows(rows);
    table.column_iter_mut().skip(words).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt() + "\n"
}

/// A bar of `length` steps. Like a spinner, it shows only on a terminal, and is gone when dropped.
pub fn bar(length: usize, message: impl Into<Cow<'static, str>>) -> ProgressBar {
    show(ProgressBar::new(length as u64), "{spinner} [{bar:30}] {elapsed} {wide_msg}", message)
}

pub fn spinner(message: impl Into<Cow<'static, str>>) -> ProgressBar {
    show(ProgressBar::new_spinner(), "{spinner} {wide_msg}", message)
}

fn show(bar: ProgressBar, template: &str, message: impl Into<Cow<'static, str>>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ");
    let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
