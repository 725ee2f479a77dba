//! Gauge files.
