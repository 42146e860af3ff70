//! Finds the fields of metadata that the parser has checked, where they are written as XLA writes them.

use crate::ir::Text;
use crate::ir::metadata::Metadata;
use crate::source::vectors::{Simd, plain_end};
use crate::source::{Span, chunk_at};

/// The metadata at `start`, and its text up to ` stack_frame_id=` or, without that field, up to the closing brace.
///
/// `None` unless the fields are those that JAX and XLA write, in XLA's order, with none empty and no rare escape.
/// Such metadata prints as it is written, but for the id of its stack frame.
#[inline(always)]
pub fn usual_metadata(simd: impl Simd, text: &[u8], start: u32) -> Option<(Metadata, Span)> {
    let (fields, mut found) = (&mut Fields { simd, text, at: start as usize }, Metadata::default());
    if let Some(op_name) = fields.string(b"{op_name=\"") {
        found.op_name = op_name;
    } else if let Some(op_type) = fields.string(b"{op_type=\"") {
        (found.op_type, found.op_name) = (op_type, fields.string(b" op_name=\"")?);
    } else {
        found.scheduling_name = fields.string(b"{scheduling_name=\"")?;
        return fields.end(start, found);
    }
    if let Some(file) = fields.string(b" source_file=\"") {
        found.source_file = file;
        found.source_line = fields.number(b" source_line=");
        found.source_end_line = fields.number(b" source_end_line=");
        found.source_column = fields.number(b" source_column=");
        found.source_end_column = fields.number(b" source_end_column=");
    }
    found.deduplicated_name = fields.string(b" deduplicated_name=\"").unwrap_or_default();
    found.scheduling_name = fields.string(b" scheduling_name=\"").unwrap_or_default();
    fields.end(start, found)
}

/// Each method moves only over a field that prints as it is written, so `end` fails after any other.
struct Fields<'t, S> {
    simd: S,
    text: &'t [u8],
    at: usize,
}

impl<S: Simd> Fields<'_, S> {
    /// The key ends with the opening quote.
    #[inline(always)]
    fn string<const N: usize>(&mut self, key: &[u8; N]) -> Option<Text> {
        if chunk_at(self.text, self.at) != Some(key) {
            return None;
        }
        let first = self.at + N;
        let mut end = first;
        loop {
            end = plain_end(self.simd, self.text, end);
            match chunk_at(self.text, end) {
                Some([b'"', _]) if end > first => break,
                Some([b'\\', b'"' | b'\'' | b'\\']) => end += 2,
                _ => return None,
            }
        }
        self.at = end + 1;
        Some(Text(Span::new(first - 1, self.at)))
    }

    /// 0 if the field is not there. Nine digits fit in any case, so no more are taken.
    #[inline(always)]
    fn number<const N: usize>(&mut self, key: &[u8; N]) -> i32 {
        let first = self.at + N;
        if chunk_at(self.text, self.at) != Some(key) || !matches!(self.text.get(first), Some(b'1'..=b'9')) {
            return 0;
        }
        self.at = first;
        let mut value = 0;
        while let Some(digit @ b'0'..=b'9') = self.text.get(self.at).filter(|_| self.at < first + 9) {
            value = 10 * value + i32::from(digit - b'0');
            self.at += 1;
        }
        value
    }

    #[inline(always)]
    fn end(&mut self, start: u32, mut found: Metadata) -> Option<(Metadata, Span)> {
        let fields = Span { start, end: self.at as u32 };
        found.stack_frame_id = self.number(b" stack_frame_id=");
        if self.text.get(self.at) == Some(&b'}') { Some((found, fields)) } else { None }
    }
}
