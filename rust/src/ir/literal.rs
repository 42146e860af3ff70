//! The value of a constant, once it has been asked for.

use super::shape::Shape;

pub enum Literal {
    /// Elements in row-major order, little-endian, each in a whole number of bytes.
    Array {
        shape: Shape,
        data: Vec<u8>,
    },
    /// Written as `{...}`.
    Elided(Shape),
    Tuple(Vec<Literal>),
}

impl Literal {
    pub fn is_elided(&self) -> bool {
        match self {
            Self::Array { .. } => false,
            Self::Elided(_) => true,
            Self::Tuple(elements) => elements.iter().any(Self::is_elided),
        }
    }
}

/// Up to eight little-endian bytes as a number.
pub fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
