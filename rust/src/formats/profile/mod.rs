//! Profiles in the `.xplane.pb` format: their events, summed, and joined to instructions.
//!
//! Each module imports only from those listed before it. All times are in picoseconds.

mod xplane;

mod spans;

pub mod trace;

mod host;

pub mod read;

pub mod join;

mod cpu;

pub mod timeline;

pub mod steps;

pub mod figures;
