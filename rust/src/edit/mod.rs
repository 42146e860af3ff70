//! One graph that is built and changed, and the two ways out of it: as edited text, and as XLA would hold it.

mod frames;

pub mod graph;

pub mod writer;

pub mod probe;

pub mod building;

pub mod inlining;

pub mod cutting;

pub mod extraction;

pub mod xla_module;

#[cfg(test)]
mod tests;
