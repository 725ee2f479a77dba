//! What the test programs share.

#[cfg(feature = "cli")]
pub mod command;
pub mod expected;
