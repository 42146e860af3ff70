//! The splices that set and remove attributes, frontend attributes and metadata.

use hashbrown::HashMap;

use super::splices::{Splices, with_its_lines};
use crate::edit::graph::{Graph, Setting, Settings};
use crate::ir::ComputationId;
use crate::schema::{Key, Opcode, dialects};
use crate::source::diagnostic::Result;
use crate::source::{Span, kernel_paths};
use crate::text::lexer::Cursor;
use crate::text::lexer::skip::{self, Written};
use crate::text::outline::{self, Notation};
use crate::text::parser::outline::Outliner;
use crate::text::printer::strings;

/// Whether the text is one attribute value and nothing more, so that it cannot reach beyond its place.
pub fn is_one_value(key: &[u8], text: &[u8]) -> bool {
    skip::value(&mut Cursor::new(text, 0), key).is_ok_and(|span| span == Span::new(0, text.len()))
}

/// The attributes of an instruction or of the header, and where a new one goes.
#[derive(Default)]
pub struct Place<'a> {
    pub text: &'a [u8],
    pub written: &'a [Written],
    pub end: u32,
    pub opcode: Option<Opcode>,
}

impl Place<'_> {
    /// Also under an old spelling of the key.
    fn find(&self, key: &[u8]) -> Option<&Written> {
        self.written.iter().find(|attr| {
            let spelling = attr.key.of(self.text);
            let today = self.opcode.and_then(|opcode| dialects::old_key(opcode, spelling));
            today.map_or(spelling, |key| key.name().as_bytes()) == key
        })
    }

    fn change(&self, splices: &mut Splices, key: &[u8], value: Option<&[u8]>) {
        match (self.find(key), value) {
            (Some(old), Some(value)) => splices.replace(old.pair(), [key, b"=", value].concat()),
            (Some(old), None) => splices.replace(old.whole(), Vec::new()),
            (None, Some(value)) => splices.insert(self.end, [b", ", key, b"=", value].concat()),
            (None, None) => {}
        }
    }
}

pub fn set(splices: &mut Splices, graph: &Graph, place: &Place<'_>, settings: &Settings) -> Result<()> {
    if !settings.frontend.is_empty() {
        set_frontend_attributes(splices, place, settings)?;
    }
    let named = |&callee: &ComputationId| [b"%", graph.computation_name(callee)].concat();
    for (key, setting) in &settings.attributes {
        let value = match setting {
            Setting::Removed => None,
            Setting::Text(text) => Some(text.clone()),
            Setting::Callee(callee) => Some(named(callee)),
            Setting::Callees(all) => {
                Some([b"{", &all.iter().map(named).collect::<Vec<_>>().join(&b',')[..], b"}"].concat())
            }
        };
        place.change(splices, key, value.as_deref());
    }
    Ok(())
}

fn set_frontend_attributes(splices: &mut Splices, place: &Place<'_>, settings: &Settings) -> Result<()> {
    let (text, key) = (place.text, Key::FrontendAttributes.name().as_bytes());
    let entries = place.find(key).map(|old| skip::entries(&mut Cursor::new(text, old.value.start as usize)));
    let mut unplaced: HashMap<_, _> =
        settings.frontend.iter().map(|(name, value)| (&name[..], value.as_deref())).collect();
    let mut pairs = Vec::new();
    for entry in entries.transpose()?.unwrap_or_default() {
        let name = entry.key.of(text);
        match unplaced.get_mut(name) {
            Some(value) => pairs.extend(value.take().map(|value| [name, b"=", value].concat())),
            None => pairs.push(entry.pair().of(text).to_vec()),
        }
    }
    for (name, _) in &settings.frontend {
        pairs.extend(unplaced.remove(&name[..]).flatten().map(|value| [name, &b"="[..], value].concat()));
    }
    let value = (!pairs.is_empty()).then(|| [b"{", &pairs.join(&b',')[..], b"}"].concat());
    place.change(splices, key, value.as_deref());
    Ok(())
}

/// Removes every `metadata=` of the document, those inside shardings too, the stack-frame tables, and the paths
/// inside kernels.
pub fn strip_metadata(splices: &mut Splices, outliner: &mut Outliner<'_>, graph: &Graph) -> Result<()> {
    let (document, text) = (graph.document(), graph.document().text());
    if let (_, _, Some(tables)) = outline::header(document)? {
        splices.replace(with_its_lines(text, tables), Vec::new());
    }
    let may_hold_some = [Key::Metadata, Key::Sharding, Key::Domain, Key::Unknown];
    for id in document.module.instruction_ids() {
        let is_custom_call = document.module[id].opcode == Opcode::CustomCall;
        let config = is_custom_call
            .then(|| kernel_paths::without_paths(&document.string(id, Key::BackendConfig)))
            .flatten();
        let has_any = config.is_some()
            || document.module.attributes(id).attrs.iter().any(|attr| may_hold_some.contains(&attr.key));
        if !has_any || Notation::of(document, id) != Notation::Line {
            continue;
        }
        for attr in outline::with(outliner, document, id)?.attributes {
            match attr.key.of(text) {
                b"metadata" => splices.replace(attr.whole(), Vec::new()),
                b"sharding" | b"domain" => strip_inner_metadata(splices, text, attr.value)?,
                b"backend_config" => {
                    if let Some(config) = &config {
                        splices
                            .replace(attr.value, strings::bare_or_quoted(&mut Vec::new(), config).to_vec());
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn strip_inner_metadata(splices: &mut Splices, text: &[u8], value: Span) -> Result<()> {
    let cursor = &mut Cursor::new(&text[..value.end as usize], value.start as usize);
    while !cursor.is_at_end() {
        let start = cursor.at;
        if cursor.eat_comma_and_key("metadata") || cursor.eat_word("metadata") && cursor.eat(b'=') {
            skip::group(cursor)?;
            splices.replace(cursor.since(start), Vec::new());
        } else if matches!(cursor.peek(), b'{' | b'}' | b',' | b'=') {
            cursor.at = cursor.next_start() + 1;
        } else {
            skip::group(cursor)?;
        }
    }
    Ok(())
}
