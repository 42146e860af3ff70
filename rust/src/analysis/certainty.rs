//! How a figure stands to the true one.

use std::ops::{BitOr, BitOrAssign};

/// The certainty of a sum is the `|` of those of its terms. A figure that may be off either way is an estimate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Certainty {
    pub may_be_less: bool,
    pub may_be_more: bool,
}

impl Certainty {
    pub const EXACT: Self = Self { may_be_less: false, may_be_more: false };
    pub const AT_MOST: Self = Self { may_be_less: true, may_be_more: false };
    pub const AT_LEAST: Self = Self { may_be_less: false, may_be_more: true };
    pub const ESTIMATE: Self = Self { may_be_less: true, may_be_more: true };

    pub fn name(self) -> &'static str {
        match (self.may_be_less, self.may_be_more) {
            (false, false) => "exact",
            (true, false) => "at most",
            (false, true) => "at least",
            (true, true) => "estimate",
        }
    }
}

impl BitOr for Certainty {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            may_be_less: self.may_be_less || other.may_be_less,
            may_be_more: self.may_be_more || other.may_be_more,
        }
    }
}

impl BitOrAssign for Certainty {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
