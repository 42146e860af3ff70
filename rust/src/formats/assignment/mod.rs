//! Reads XLA's buffer assignment, from a proto or from the text files beside a dump.
//!
//! A module keeps the bytes and reads them only when memory is asked about, so that a damaged assignment
//! does not stop any other answer.

mod proto;
mod text;

use prost::bytes::Bytes;

use super::proto::read::Loaded;
use crate::ir::assignment::Assignment;
use crate::source::diagnostic::{Result, fault};
use crate::text::document::Document;

/// An assignment as it was found. Pickles hold this message, so its numbers must stay.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Unread {
    /// A `BufferAssignmentProto`.
    #[prost(bytes = "bytes", tag = 1)]
    pub proto: Bytes,
    /// What that proto calls each instruction, in the order of the text.
    #[prost(int64, repeated, tag = 2)]
    pub instruction_ids: Vec<i64>,
    /// The path of `-buffer-assignment.txt`, for messages.
    #[prost(string, tag = 3)]
    pub path: String,
    #[prost(bytes = "bytes", tag = 4)]
    pub allocations: Bytes,
    #[prost(bytes = "bytes", optional, tag = 5)]
    pub live_ranges: Option<Bytes>,
    /// Why the files could not be opened, if they could not.
    #[prost(string, optional, tag = 6)]
    pub failure: Option<String>,
    /// For one that a compiled program gave: what its `memory_analysis()` says is allocated.
    #[prost(int64, optional, tag = 7)]
    pub allocated_bytes: Option<i64>,
}

impl Unread {
    pub fn of_proto(loaded: &Loaded) -> Option<Self> {
        let instruction_ids = || loaded.places.iter().map(|place| place.unique_id).collect();
        let proto = Some(loaded.assignment.clone()).filter(|proto| !proto.is_empty())?;
        Some(Self { proto, instruction_ids: instruction_ids(), ..Self::default() })
    }

    /// `document` is the text of a compiled program, and `module` the same as a proto.
    pub fn of_compiled(document: &Document, assignment: &[u8], module: &[u8], allocated_bytes: i64) -> Self {
        Self {
            proto: Bytes::copy_from_slice(assignment),
            instruction_ids: proto::ids_by_name(document, module),
            allocated_bytes: Some(allocated_bytes),
            ..Self::default()
        }
    }

    pub fn read(&self, document: &Document) -> Result<Assignment> {
        if let Some(failure) = &self.failure {
            Err(fault!(Assignment, "{failure}"))
        } else if self.path.is_empty() {
            proto::read(
                &document.module,
                self.proto.clone(),
                &self.instruction_ids,
                self.allocated_bytes.is_some(),
            )
        } else {
            text::read(document, &self.allocations, self.live_ranges.as_deref())
        }
    }
}
