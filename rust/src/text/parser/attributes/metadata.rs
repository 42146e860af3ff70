//! `metadata={...}`: checked during the parse, and read again when it is asked for.

use super::usual_metadata::usual_metadata;
use crate::ir::Slot;
use crate::ir::metadata::Metadata;
use crate::schema::Key;
use crate::schema::dialects::OLD_METADATA_FIELDS;
use crate::source::Span;
use crate::source::diagnostic::{Result, bail, shown};
use crate::source::vectors::baseline;
use crate::text::lexer::Cursor;
use crate::text::parser::Parser;

/// The metadata that the parser checked at this offset.
pub fn metadata_at(text: &[u8], offset: u32) -> Metadata {
    match usual_metadata(baseline(), text, offset) {
        Some((metadata, _)) => metadata,
        None => lexed_metadata_at(text, offset),
    }
}

/// The same, without the shortcut.
pub fn lexed_metadata_at(text: &[u8], offset: u32) -> Metadata {
    metadata(&mut Cursor::new(text, offset as usize), &mut |_| {}).unwrap_or_default()
}

impl Parser<'_> {
    pub(in crate::text::parser) fn instruction_metadata(&mut self) -> Result<()> {
        self.push_attr(Key::Metadata, Slot::Source, self.cursor.at as u32);
        if self.replay_metadata() {
            return Ok(());
        }
        let (start, mut values) = (self.cursor.at, Vec::new());
        let is_accelerated = self.is_accelerated;
        self.metadata_with(&mut |value| values.extend(is_accelerated.then_some(value)))?;
        if is_accelerated {
            self.history.metadata.learn(self.cursor.text, self.cursor.since(start), &values);
        }
        Ok(())
    }

    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        self.metadata_with(&mut |_| {})
    }

    #[inline(never)]
    fn metadata_with(&mut self, note_value: &mut dyn FnMut(Span)) -> Result<Metadata> {
        let metadata = metadata(&mut self.cursor, note_value)?;
        for &(name, _) in &metadata.unknown {
            let spelling = name.of(self.cursor.text);
            self.note_unknown(name, || format!("unexpected attribute \"{}\" in metadata", shown(spelling)))?;
        }
        Ok(metadata)
    }
}

/// `note_value` is told where the value of each known field stands.
fn metadata(cursor: &mut Cursor<'_>, note_value: &mut dyn FnMut(Span)) -> Result<Metadata> {
    cursor.expect(b'{', "expects '{' to start metadata")?;
    let (mut metadata, mut seen) = (Metadata::default(), 0u16);
    while !cursor.eat(b'}') {
        cursor.eat(b',');
        let key = cursor.key()?;
        let (spelling, start) = (key.of(cursor.text), cursor.next_start());
        let (field, ()) = match spelling {
            b"op_name" => (0, metadata.op_name = cursor.string()?),
            b"op_type" => (1, metadata.op_type = cursor.string()?),
            b"source_file" => (2, metadata.source_file = cursor.string()?),
            b"source_line" => (3, metadata.source_line = cursor.integer()?),
            b"source_end_line" => (4, metadata.source_end_line = cursor.integer()?),
            b"source_column" => (5, metadata.source_column = cursor.integer()?),
            b"source_end_column" => (6, metadata.source_end_column = cursor.integer()?),
            b"stack_frame_id" => (7, metadata.stack_frame_id = cursor.integer()?),
            b"profile_type" => (8, metadata.profile_type = cursor.integers(b"{}")?),
            b"deduplicated_name" => (9, metadata.deduplicated_name = cursor.string()?),
            b"scheduling_name" => (10, metadata.scheduling_name = cursor.string()?),
            b"metadata_payload" => (11, metadata.payload = Some(cursor.string()?)),
            _ => {
                let value = cursor.unknown_value()?;
                if !OLD_METADATA_FIELDS.iter().any(|old| old.as_bytes() == spelling) {
                    metadata.unknown.push((key, value));
                }
                continue;
            }
        };
        if seen & 1 << field != 0 {
            bail!(key.start, "attribute {} already exists", shown(spelling));
        }
        seen |= 1 << field;
        note_value(cursor.since(start));
    }
    Ok(metadata)
}
