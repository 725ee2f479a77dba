//! The host reference.
