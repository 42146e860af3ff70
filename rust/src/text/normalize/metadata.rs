//! Finds each instruction's `stack_frame_id=`, and the rest of its metadata where that can be copied.

use crate::ir::{InstructionId, Module};
use crate::schema::Key;
use crate::source::Span;
use crate::source::vectors::{Kernel, Simd, with_widest};
use crate::text::parser::{lexed_metadata_at, usual_metadata};

/// Metadata that XLA prints as it is written, but for the id of its stack frame.
#[derive(Clone, Copy, Default)]
pub struct PrintedMetadata {
    /// From the opening brace to ` stack_frame_id=` or, if there is no such field, to the closing brace.
    pub fields: Span,
    pub stack_frame_id: i32,
}

#[inline(always)]
pub fn printed_metadata(simd: impl Simd, text: &[u8], start: u32) -> Option<PrintedMetadata> {
    let (metadata, fields) = usual_metadata(simd, text, start)?;
    Some(PrintedMetadata { fields, stack_frame_id: metadata.stack_frame_id })
}

/// The metadata of each instruction. Where that does not print as it is written, `fields` is empty.
pub fn scan(module: &Module, text: &[u8]) -> Vec<PrintedMetadata> {
    with_widest(Scan(module, text))
}

struct Scan<'m>(&'m Module, &'m [u8]);

impl Kernel for Scan<'_> {
    type Output = Vec<PrintedMetadata>;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> Vec<PrintedMetadata> {
        let Self(module, text) = self;
        let mut all = vec![PrintedMetadata::default(); module.instructions.len()];
        for (id, scanned) in module.instruction_ids().zip(&mut all) {
            module.prefetch_text(InstructionId(id.0 + 12), 4, text);
            let Some(attr) = module.attributes(id).get(Key::Metadata) else { continue };
            match printed_metadata(simd, text, attr.payload) {
                Some(printed) => *scanned = printed,
                None => scanned.stack_frame_id = lexed_metadata_at(text, attr.payload).stack_frame_id,
            }
        }
        all
    }
}
