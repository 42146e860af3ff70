//! How the arrays of a module lie on its devices.
//!
//! A mesh is given as the sizes of its axes, and a set of axes is a bit mask over those. Each module imports only
//! from those listed before it.

pub mod graph;

pub(super) mod links;

mod partitions;

mod offsets;

pub mod replication;

pub mod repeated_work;

pub mod dividing;

mod evidence;

pub mod propagation;

pub mod narrow_factors;
