//! Why a command failed, and its exit status.

use quarkstream::{Error, field_formats::geometry::GeometryError, files::FileErrorKind, ranks::RankError};
use std::fmt;

#[derive(Clone, Copy)]
pub enum Status {
    Other = 1,
    Usage = 2,
    Wrong = 3,
    Slow = 4,
    Absent = 5,
}

pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn other(message: String) -> Self {
        Self { status: Status::Other, message }
    }

    pub fn usage(message: String) -> Self {
        Self { status: Status::Usage, message }
    }

    /// The failure of a benchmark, unless all its results are right.
    pub fn if_wrong(right: impl IntoIterator<Item = bool>) -> Option<Self> {
        let wrong = right.into_iter().filter(|right| !right).count();
        (wrong > 0).then(|| Self { status: Status::Wrong, message: format!("{wrong} of the timed results are wrong") })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Parameter { .. }
            | Error::Grid(_)
            | Error::Policy(_)
            | Error::Geometry(GeometryError::Outside { .. }) => Status::Usage,
            Error::File(ref error) if matches!(error.kind, FileErrorKind::Grid(_) | FileErrorKind::BadRequest(_)) => {
                Status::Usage
            }
            _ => Status::Other,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<RankError> for Failure {
    fn from(error: RankError) -> Self {
        Error::from(error).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}
