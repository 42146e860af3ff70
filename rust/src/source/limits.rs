//! The stated limits on input, each far above real use; `docs/limits.md` lists them for users.

/// Offsets are `u32`, and the top bit is kept free for tags.
pub const MAX_INPUT_BYTES: usize = (1 << 31) - 1;

/// How deep shapes, literals, operands, computations and regions may nest. Real dumps reach 5; this
/// depth fits in the 512 KiB stack that macOS gives a worker thread.
pub const MAX_NESTING: u32 = 64;

/// The most device ids that an iota is ever expanded into.
pub const MAX_EXPANDED_DEVICES: i64 = 1 << 22;
