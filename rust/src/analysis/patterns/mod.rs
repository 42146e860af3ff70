//! Patterns: HLO with holes, such as `bf16[_,4096] dot(transpose, _)`. `docs/patterns.md` defines them.

mod wildcards;

mod terms;

mod syntax;

mod producers;

mod search;

pub use search::{Reading, find};
pub use syntax::Pattern;
