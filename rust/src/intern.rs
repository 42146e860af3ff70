//! Tables keyed by source bytes.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Maps borrowed bytes, with a small tag, to an id.
#[derive(Default)]
pub struct ByteTable<'s> {
    entries: HashTable<Entry<'s>>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
struct Entry<'s> {
    bytes: &'s [u8],
    /// Kept so that growing reads no text. It covers the tag exactly.
    hash: u32,
    id: u32,
}

/// hashbrown takes its bucket from the low bits and its filter from the high ones.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<'s> ByteTable<'s> {
    #[inline(always)]
    fn hash(&self, tag: u8, bytes: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(bytes);
        // The same bytes under another tag always hash differently, so entries need not hold the tag.
        (hasher.finish() as u32).wrapping_add(u32::from(tag).wrapping_mul(0x9e37_79b9))
    }

    #[inline(always)]
    pub fn get(&self, tag: u8, bytes: &[u8]) -> Option<u32> {
        let hash = self.hash(tag, bytes);
        self.entries
            .find(widen(hash), |entry| entry.hash == hash && entry.bytes == bytes)
            .map(|entry| entry.id)
    }

    /// Adds an entry, or returns the id that the bytes already have.
    #[inline(always)]
    pub fn insert(&mut self, tag: u8, bytes: &'s [u8], id: u32) -> Option<u32> {
        let hash = self.hash(tag, bytes);
        let is_same = |entry: &Entry<'_>| entry.hash == hash && entry.bytes == bytes;
        match self.entries.entry(widen(hash), is_same, |entry| widen(entry.hash)) {
            hashbrown::hash_table::Entry::Occupied(found) => Some(found.get().id),
            hashbrown::hash_table::Entry::Vacant(place) => {
                place.insert(Entry { bytes, hash, id });
                None
            }
        }
    }

    /// Empties the table, in time proportional to what it held.
    pub fn clear(&mut self) {
        match self.entries.capacity() > 4096 + 64 * self.entries.len() {
            true => self.entries = HashTable::new(),
            false => self.entries.clear(),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'s [u8]> {
        self.entries.iter().map(|entry| entry.bytes)
    }
}
