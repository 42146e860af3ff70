//! The core of hlofast: XLA HLO and MLIR text, parsed into flat arenas.
//!
//! Each module imports only from those listed before it.

pub mod error;

pub mod source;

mod intern;

pub mod schema;

pub mod ir;

pub mod lexer;

mod infer;

pub mod parser;

pub mod normalize;

pub mod printer;

pub mod proto;

pub mod verify;

pub mod document;

pub mod overlay;

pub mod splice;

pub mod mlir;

#[cfg(feature = "python")]
mod python;
