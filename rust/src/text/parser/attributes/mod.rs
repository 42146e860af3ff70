//! Attribute lists: finding each key in the tables, and reading its value by type.

pub mod devices;
mod dimensions;
pub mod metadata;
mod provenance;
mod sharding;
pub mod usual_metadata;
pub mod values;

use super::{Parser, literal};
use crate::ir::{Slot, Value};
use crate::schema::{Key, KeySet, Opcode, Row, Type, dialects};
use crate::source::Span;
use crate::source::diagnostic::{Result, bail, shown, suggestion};
use crate::source::limits::MAX_ATTRIBUTES;

/// The key of this spelling that is not among those seen.
///
/// Plain loops, since an iterator chain here was not inlined and took a twentieth of a parse.
#[inline(always)]
pub(super) fn find_key(tables: &[&[Row]], spelling: &[u8], seen: &KeySet) -> Option<Key> {
    for rows in tables {
        for (key, _) in *rows {
            if is_same_word(key.name().as_bytes(), spelling) && !seen.contains(*key) {
                return Some(*key);
            }
        }
    }
    None
}

/// Without a call, for the lengths that most keys have.
#[inline(always)]
fn is_same_word(one: &[u8], other: &[u8]) -> bool {
    fn have_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    one.len() == other.len()
        && match one.len() {
            4..8 => have_same_ends::<4>(one, other),
            8..=16 => have_same_ends::<8>(one, other),
            _ => one == other,
        }
}

impl Parser<'_> {
    /// Pushes every `, key=value` onto the pending stack, and returns the keys.
    pub(super) fn attributes(&mut self, opcode: Opcode, tables: &[&[Row]]) -> Result<KeySet> {
        let (mut seen, first) = (KeySet::EMPTY, self.pending_attrs.len());
        while self.cursor.peek() == b',' {
            let start = self.cursor.at;
            let (key, name) = self.attribute_key(opcode, tables, &seen, first)?;
            seen.insert(key);
            let value = self.cursor.at;
            self.attribute_value(key, name)?;
            self.record_attribute(start, name, value);
        }
        Ok(seen)
    }

    /// Reads `, key=`. The attributes before it are on the pending stack from `first` on.
    #[inline(never)]
    pub(super) fn attribute_key(
        &mut self,
        opcode: Opcode,
        tables: &[&[Row]],
        seen: &KeySet,
        first: usize,
    ) -> Result<(Key, Span)> {
        self.cursor.punctuation(b',')?;
        let name = self.cursor.key()?;
        match find_key(tables, name.of(self.cursor.text), seen) {
            Some(key) => Ok((key, name)),
            None => Ok((self.unusual_key(opcode, tables, name, first)?, name)),
        }
    }

    /// An old spelling, an unknown key, or a key that is repeated.
    #[cold]
    fn unusual_key(&mut self, opcode: Opcode, tables: &[&[Row]], name: Span, first: usize) -> Result<Key> {
        let (text, written) = (self.cursor.text, &self.pending_attrs[first..]);
        let spelling = name.of(text);
        let keys = || tables.iter().copied().flatten().map(|row| row.0);
        let known =
            keys().find(|key| key.name().as_bytes() == spelling).or(dialects::old_key(opcode, spelling));
        let repeats = written.iter().filter(|attr| match attr.key {
            Key::Unknown => matches!(self.module.values[attr.payload as usize], Value::Unknown(other, _) if other.of(text) == spelling),
            key => Some(key) == known,
        });
        // The canonical form of `fusion-start` names the fused computation, and then the hidden one.
        let allowed =
            if known == Some(Key::Calls) { keys().filter(|&key| key == Key::Calls).count() } else { 1 };
        if repeats.count() >= allowed {
            bail!(name.start, "attribute {} already exists", shown(spelling));
        }
        if written.len() >= MAX_ATTRIBUTES {
            bail!(Limit @ name.start, "more attributes than the limit of {MAX_ATTRIBUTES}");
        }
        if known.is_none() {
            self.note_unknown(name, || {
                let near = suggestion(spelling, keys().map(|key| key.name().as_bytes()));
                format!("unexpected attribute \"{}\"{near}", shown(spelling))
            })?;
        }
        Ok(known.unwrap_or(Key::Unknown))
    }

    #[inline(never)]
    pub(super) fn attribute_value(&mut self, key: Key, name: Span) -> Result<()> {
        match key.value_type() {
            Type::Metadata => self.instruction_metadata()?,
            Type::Int => {
                let value = self.cursor.integer()?;
                self.push_int(key, value);
            }
            Type::Bool => {
                let value = self.cursor.boolean()?;
                self.push_attr(key, Slot::Bool, value.into());
            }
            Type::Computation => {
                let callee = self.callee()?;
                self.push_attr(key, Slot::Computation, callee.0);
            }
            Type::Computations | Type::Instructions | Type::Literal | Type::Verbatim => {
                self.unshared_value(key, name)?
            }
            _ => {
                self.has_origins |= key == Key::Origin;
                let index = self.memoized_value(key)?;
                self.push_attr(key, Slot::Stored, index);
            }
        }
        Ok(())
    }

    /// A value that depends on the scope, or is too rare to look up.
    fn unshared_value(&mut self, key: Key, name: Span) -> Result<()> {
        let value = match key.value_type() {
            Type::Literal => {
                self.push_attr(key, Slot::Source, self.cursor.at as u32);
                return literal::literal_with_shapes::<false>(&mut self.cursor).map(drop);
            }
            Type::Computations => Value::Computations(self.list(b"{}", Self::callee)?),
            Type::Instructions => Value::Instructions(self.control_predecessors()?),
            _ => Value::Unknown(name, self.cursor.unknown_value()?),
        };
        self.push_value(key, value);
        Ok(())
    }

    fn control_predecessors(&mut self) -> Result<Vec<u32>> {
        let places = self.list(b"{}", |parser| {
            let name = parser.cursor.name()?;
            parser.note_part(|outline, _| outline.control_predecessors.push(name));
            match parser.scope.names.get(name.of(parser.cursor.text)) {
                Some(place) => Ok(place),
                None if parser.allows_missing() => {
                    Ok(parser.missing_operand(Some(name), name.start as usize, None))
                }
                None if parser.continues_computation() => Ok(parser.import_operand(name)),
                None => Err(parser.missing_instruction(name)),
            }
        })?;
        let mut distances: Vec<_> =
            places.iter().map(|place| self.module.instructions.len() as u32 - place).collect();
        if distances.is_empty() {
            bail!(self.cursor.at - 1, "expects an instruction name");
        }
        let mut seen = hashbrown::HashSet::new();
        distances.retain(|&distance| seen.insert(distance));
        Ok(distances)
    }

    /// As [`crate::text::lexer::Cursor::list`], for items that need the parser.
    fn list<T>(
        &mut self,
        brackets: &[u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut has_more = self.cursor.open_list(brackets)?;
        while has_more {
            items.push(item(self)?);
            has_more = self.cursor.continue_list(brackets)?;
        }
        Ok(items)
    }
}
