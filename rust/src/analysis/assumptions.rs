//! What the user knows about a module, and its dump does not say.

use std::collections::BTreeMap;

/// The maps are by instruction id. Pickles hold this message, so its numbers must stay.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Assumptions {
    /// Folders and files whose frames are a library's, beside those that are known.
    #[prost(string, repeated, tag = 1)]
    pub libraries: Vec<String>,
    #[prost(btree_map = "uint32, uint64", tag = 2)]
    pub trips: BTreeMap<u32, u64>,
    /// Of one run of a custom call.
    #[prost(btree_map = "uint32, uint64", tag = 3)]
    pub flops: BTreeMap<u32, u64>,
    #[prost(btree_map = "uint32, uint64", tag = 4)]
    pub bytes_accessed: BTreeMap<u32, u64>,
}

impl Assumptions {
    /// Where both speak of one instruction, `later` wins.
    pub fn extend(&mut self, later: Self) {
        self.libraries.extend(later.libraries);
        self.trips.extend(later.trips);
        self.flops.extend(later.flops);
        self.bytes_accessed.extend(later.bytes_accessed);
    }
}
