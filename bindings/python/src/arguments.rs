//! Reading the arguments that many calls share.

use pyo3::{exceptions::PyValueError, prelude::*};
use std::{fmt::Display, str::FromStr};

pub fn wrong(message: impl Display) -> PyErr {
    PyValueError::new_err(message.to_string())
}

/// What the library reads from text.
pub fn parse<T: FromStr<Err: Display>>(text: &str) -> PyResult<T> {
    text.parse().map_err(wrong)
}

/// The choice that an argument names.
pub fn choose<Name: PartialEq + Display, T>(
    argument: &str,
    given: Name,
    choices: impl IntoIterator<Item = (Name, T)>,
) -> PyResult<T> {
    let mut names = Vec::new();
    for (name, choice) in choices {
        if name == given {
            return Ok(choice);
        }
        names.push(name.to_string());
    }
    Err(wrong(format!("{argument} is {given}, but must be one of {}", names.join(", "))))
}

/// A number, or one for each of several things.
#[derive(FromPyObject)]
pub enum Numbers {
    Each(Vec<f64>),
    One(f64),
}

impl Numbers {
    pub fn spread(self, argument: &str, count: usize) -> PyResult<Vec<f64>> {
        match self {
            Self::One(number) => Ok(vec![number; count]),
            Self::Each(numbers) if numbers.len() == count => Ok(numbers),
            Self::Each(numbers) => {
                Err(wrong(format!("{argument} has {} numbers, and takes 1 or {count}", numbers.len())))
            }
        }
    }
}
