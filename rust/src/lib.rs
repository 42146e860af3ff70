//! The core of hlofast: XLA HLO and MLIR text, parsed into flat arenas.
//!
//! Each module imports only from those listed before it.

pub mod error;

pub mod source;

#[cfg(feature = "python")]
mod python;
