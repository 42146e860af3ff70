//! `metadata={...}`: checked during the parse, and read again when it is asked for.

use crate::error::{Result, bail, shown};
use crate::ir::metadata::Metadata;
use crate::lexer::Cursor;
use crate::parser::Parser;
use crate::schema::dialects::OLD_METADATA_FIELDS;

/// The metadata that the parser checked at this offset.
pub fn metadata_at(text: &[u8], offset: u32) -> Metadata {
    metadata(&mut Cursor::new(text, offset as usize)).unwrap_or_default()
}

impl Parser<'_> {
    #[inline]
    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        let metadata = metadata(&mut self.cursor)?;
        for &(name, _) in &metadata.unknown {
            let spelling = name.of(self.cursor.text);
            self.note_unknown(name, || format!("unexpected attribute \"{}\" in metadata", shown(spelling)))?;
        }
        Ok(metadata)
    }
}

#[inline(always)]
fn metadata(cursor: &mut Cursor<'_>) -> Result<Metadata> {
    cursor.expect(b'{', "expects '{' to start metadata")?;
    let (mut metadata, mut seen) = (Metadata::default(), 0u16);
    while !cursor.eat(b'}') {
        cursor.eat(b',');
        let key = cursor.key()?;
        let spelling = key.of(cursor.text);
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
    }
    Ok(metadata)
}
