//! Rows as a table, as JSON and as CSV, with each column defined once.

use crate::output;
use serde::Serialize;
use serde_json::{Value, json};
use std::{fmt::Display, io};

/// Each column has a `key` for JSON and CSV, and a `heading` for the table. Words go before numbers.
pub struct Sheet<'a, R> {
    rows: &'a [R],
    columns: Vec<Column>,
}

struct Column {
    key: &'static str,
    /// None if the table leaves the column out.
    heading: Option<&'static str>,
    /// For programs, and for people.
    cells: Vec<(Value, String)>,
}

impl<'a, R> Sheet<'a, R> {
    pub fn new(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    /// A column of words, whole numbers or truth values, which people see as they are.
    pub fn column<T: Serialize + Display>(
        self,
        key: &'static str,
        heading: &'static str,
        value: impl Fn(&'a R) -> T,
    ) -> Self {
        self.shown_as(key, heading, value, |value| value.to_string())
    }

    /// A column whose values people see through `show`. Programs get every digit.
    pub fn shown_as<T: Serialize>(
        mut self,
        key: &'static str,
        heading: &'static str,
        value: impl Fn(&'a R) -> T,
        show: impl Fn(T) -> String,
    ) -> Self {
        let cells = self.rows.iter().map(value).map(|value| (json!(value), show(value))).collect();
        self.columns.push(Column { key, heading: Some(heading), cells });
        self
    }

    /// Leaves the last column out of the table, unless it has something to say of some row.
    pub fn in_table_if_any(mut self, telling: impl Fn(&R) -> bool) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.heading.take_if(|_| !self.rows.iter().any(telling));
        }
        self
    }

    /// A value for every row, so that a CSV file stands alone. The table leaves it out.
    pub fn constant(self, key: &'static str, value: impl Serialize + Display) -> Self {
        self.column(key, "", |_| &value).in_table_if_any(|_| false)
    }

    /// An array with an object for each row.
    pub fn json(&self) -> Value {
        let object = |row: usize| self.columns.iter().map(|column| (column.key, column.cells[row].0.clone())).collect();
        Value::Array((0..self.rows.len()).map(object).collect())
    }

    pub fn table(&self) -> String {
        let shown = || self.columns.iter().filter(|column| column.heading.is_some());
        let words = shown().take_while(|column| !column.cells.iter().any(|(value, _)| value.is_number())).count();
        let rows = (0..self.rows.len()).map(|row| shown().map(move |column| &column.cells[row].1));
        output::table(shown().filter_map(|column| column.heading), words, rows)
    }

    pub fn csv(&self) -> io::Result<Vec<u8>> {
        let field = |(value, text): &(Value, String)| match value {
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => text.clone(),
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.columns.iter().map(|column| column.key))?;
        for row in 0..self.rows.len() {
            writer.write_record(self.columns.iter().map(|column| field(&column.cells[row])))?;
        }
        writer.into_inner().map_err(|error| error.into_error())
    }
}

pub fn tenths(value: f64) -> String {
    format!("{value:.1}")
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

pub fn scientific(value: f64) -> String {
    format!("{value:.1e}")
}

pub fn right_or_wrong(right: bool) -> String {
    if right { "ok" } else { "WRONG" }.into()
}
