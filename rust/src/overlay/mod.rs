//! A module that changes in place, as jaxlib's does. Ids stay put, so a change costs only its own size.

mod rewiring;
pub mod schedule;
mod settle;

use std::sync::Arc;

use hashbrown::HashMap;
use prost::Message;

use rewiring::Rewiring;
use schedule::Schedule;

use crate::document::Document;
use crate::ir::{Attr, ComputationId, InstructionId, Module, Slot, Text, Value};
use crate::normalize::Normal;
use crate::parser::Parsed;
use crate::printer::{Fingerprints, Options, Printer, strings};
use crate::proto::messages::BeyondText;
use crate::proto::read::Loaded;
use crate::proto::write::{Writer, instruction_id};
use crate::schema::Key;
use crate::source::limits::MAX_INPUT_BYTES;
use crate::source::{Source, Span};

/// The error says why a request was refused. A refused change leaves the module as it was.
pub type Outcome<T = ()> = Result<T, String>;

pub struct Overlay {
    document: Document,
    pub normal: Normal,
    /// The source followed by the strings that changes have added; empty before the first.
    extended_text: Vec<u8>,
    /// Where XLA's lists differ from the document's.
    changed_users: HashMap<InstructionId, Vec<InstructionId>>,
    rewiring: Option<Rewiring>,
    /// One that was set, in place of the order of the text.
    schedule: Option<Schedule>,
    pub beyond_text: BeyondText,
}

impl Overlay {
    pub fn new(source: Source, parsed: Parsed) -> Self {
        Self {
            normal: Normal::new(&parsed.module, source.bytes()),
            document: Document::new(Arc::new(source), parsed.module),
            extended_text: Vec::new(),
            changed_users: HashMap::new(),
            rewiring: None,
            schedule: None,
            beyond_text: BeyondText::default(),
        }
    }

    pub fn from_proto(Loaded { source, parsed, places, beyond_text, .. }: Loaded) -> Self {
        let mut overlay = Self { beyond_text, ..Self::new(source, parsed) };
        let position = |user: &InstructionId| places.get(user.index()).map(|place| place.position);
        for id in overlay.document.module.instruction_ids() {
            if !overlay.document.users(id).is_sorted_by_key(position) {
                let mut users = overlay.document.users(id).to_vec();
                users.sort_by_key(position);
                overlay.changed_users.insert(id, users);
            }
        }
        overlay
    }

    #[inline]
    pub fn module(&self) -> &Module {
        &self.document.module
    }

    #[inline]
    pub fn text(&self) -> &[u8] {
        if self.extended_text.is_empty() { self.document.text() } else { &self.extended_text }
    }

    #[inline]
    pub fn name(&self, id: InstructionId) -> &[u8] {
        self.normal.instruction_name(self.module(), self.text(), id)
    }

    pub fn computation_name(&self, id: ComputationId) -> &[u8] {
        self.normal.computation_name(self.module(), self.text(), id)
    }

    #[inline]
    pub fn users(&self, id: InstructionId) -> &[InstructionId] {
        self.changed_users.get(&id).map_or_else(|| self.document.users(id), Vec::as_slice)
    }

    pub fn parent(&self, id: InstructionId) -> ComputationId {
        let added = self.rewiring.as_ref().and_then(|rewiring| rewiring.parents.get(&id));
        added.copied().unwrap_or_else(|| self.module().parent(id))
    }

    /// In the order that XLA holds them: without what was removed, and then what was added.
    pub fn instructions(&self, id: ComputationId) -> Vec<InstructionId> {
        self.surviving(id, self.module().held_body(id))
    }

    fn surviving(&self, id: ComputationId, read: impl Iterator<Item = InstructionId>) -> Vec<InstructionId> {
        let Some(rewiring) = &self.rewiring else { return read.collect() };
        let added = rewiring.added.get(&id).into_iter().flatten().copied();
        read.chain(added).filter(|each| !rewiring.removed.contains(each)).collect()
    }

    fn frontend_attributes(&self, id: InstructionId) -> &[(Span, Text)] {
        match self.module().attributes(id).stored(Key::FrontendAttributes) {
            Some(Value::Dictionary(entries)) => entries,
            _ => &[],
        }
    }

    pub fn frontend_attribute(&self, id: InstructionId, key: &[u8]) -> Option<Text> {
        let entries = self.frontend_attributes(id);
        entries.binary_search_by_key(&key, |entry| entry.0.of(self.text())).ok().map(|found| entries[found].1)
    }

    pub fn set_frontend_attribute(&mut self, id: InstructionId, key: &[u8], value: &[u8]) -> Outcome {
        // An escape takes at most four bytes.
        if self.text().len() + key.len() + 4 * value.len() + 2 > MAX_INPUT_BYTES {
            return Err(format!("the module's text would pass the limit of {MAX_INPUT_BYTES} bytes"));
        }
        let mut entries = self.frontend_attributes(id).to_vec();
        let text = &mut self.extended_text;
        if text.is_empty() {
            text.extend_from_slice(self.document.text());
        }
        let (start, middle) = (text.len(), text.len() + key.len());
        text.extend_from_slice(key);
        let entry = (Span::new(start, middle), Text(Span::new(middle, strings::quoted(text, value).len())));
        match entries.binary_search_by_key(&key, |entry| entry.0.of(text)) {
            Ok(found) => entries[found] = entry,
            Err(place) => entries.insert(place, entry),
        }
        let attr = store(&mut self.document.module, Key::FrontendAttributes, Value::Dictionary(entries));
        set_attr(&mut self.document.module, id, attr);
        Ok(())
    }

    pub fn print_instruction(&self, id: InstructionId) -> Outcome<Vec<u8>> {
        Printer::new(self.module(), self.text(), &self.normal, Options::default()).print_instruction(id)
    }

    pub fn instruction_proto(&self, id: InstructionId, zeros_for_elided: bool) -> Outcome<Vec<u8>> {
        let (module, parent) = (self.module(), self.parent(id));
        let mut writer = Writer::new(module, self.text(), &self.normal, zeros_for_elided);
        writer.write_instruction(id, |each| instruction_id(module, parent, each))
    }

    pub fn print(&self, options: Options) -> Outcome<Vec<u8>> {
        self.with_settled(|module, normal| Printer::new(module, self.text(), normal, options).print_module())
    }

    pub fn fingerprint(&self) -> Outcome<String> {
        self.with_settled(|module, normal| {
            Fingerprints::new(module, self.text(), normal).map(|all| all.of_module())
        })
    }

    pub fn proto(&self, zeros_for_elided: bool) -> Outcome<Vec<u8>> {
        let write = |module: &_, normal: &_| {
            Writer::new(module, self.text(), normal, zeros_for_elided).write_module()
        };
        // Two messages, one after the other, read as one.
        self.with_settled(write).map(|bytes| [bytes, self.beyond_text.encode_to_vec()].concat())
    }
}

fn store(module: &mut Module, key: Key, value: Value) -> Attr {
    module.values.push(value);
    Attr { key, slot: Slot::Stored, payload: module.values.len() as u32 - 1 }
}

/// Gives the instruction a new run of attributes, since runs and values may be shared.
fn set_attr(module: &mut Module, id: InstructionId, attr: Attr) {
    let kept = module.attributes(id).attrs.iter().copied().filter(|old| old.key != attr.key);
    let attrs: Vec<_> = kept.chain([attr]).collect();
    let instruction = &mut module.instructions[id.index()];
    (instruction.attrs_start, instruction.attr_count) = (module.attrs.len() as u32, attrs.len() as u16);
    module.attrs.extend(attrs);
}
