//! MLIR text, read into generic operations and printed back.
//!
//! `syntax` reads types and attributes; `parser` reads operations into the arenas of `ir`. An attribute is
//! checked once, kept as text, and read again when someone asks for its value.

mod lexer;

pub mod line_starts;

pub mod floats;

pub mod types;

pub mod elements;

pub mod attribute;

mod syntax;

pub mod location;

pub mod ir;

mod parser;

pub mod printer;

pub mod lowering;

pub use parser::{parse, parse_with};
