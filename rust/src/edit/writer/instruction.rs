//! One instruction's text: what was written, with the names, operands and attributes that it has now.

use hashbrown::HashMap;

use super::splices::Splices;
use super::{Writer, attributes};
use crate::edit::graph::{Graph, Setting, Settings, TextSource, Worded};
use crate::ir::spelling::Put;
use crate::ir::{InstructionId, Shape};
use crate::schema::Key;
use crate::source::Span;
use crate::source::diagnostic::Result;
use crate::text::outline::{self, Notation};
use crate::text::parser::outline::Outline;

pub fn shape_text(shape: &Shape) -> Vec<u8> {
    let mut text = Vec::new();
    shape.write(&mut text, true);
    text
}

/// `name`, or `name#1#0` for sugar, and the line that has the name.
fn reference(graph: &Graph, mut id: InstructionId) -> (Vec<u8>, InstructionId) {
    let mut indices = Vec::new();
    while graph.notation(id) == Notation::Element {
        indices.push(format!("#{}", graph.module().attributes(id).int(Key::Index).unwrap_or(0)));
        id = graph.operands(id)[0];
    }
    indices.reverse();
    ([graph.name(id), indices.concat().as_bytes()].concat(), id)
}

fn listed(graph: &Graph, ids: impl Iterator<Item = InstructionId>) -> Vec<u8> {
    ids.map(|id| [b"%", &reference(graph, id).0[..]].concat()).collect::<Vec<_>>().join(&b", "[..])
}

/// An instruction, and the text that it is written from.
struct Line<'g> {
    graph: &'g Graph,
    id: InstructionId,
    origin: TextSource,
    outline: Outline,
}

impl Writer<'_> {
    /// Brings an instruction up to date where it stands. `mark` says whether to write `ROOT`, if that changes.
    pub(super) fn update(&mut self, id: InstructionId, mark: Option<bool>) -> Result<()> {
        let graph = self.graph;
        let is_written = matches!(graph.notation(id), Notation::Line | Notation::Nested);
        let Some(origin) = graph.origin(id).filter(|_| is_written) else { return Ok(()) };
        let outline = outline::with(&mut self.outliner, graph.document(), id)?;
        let line = Line { graph, id, origin, outline };
        line.head(&mut self.splices, mark);
        line.operands(&mut self.splices);
        line.attributes(&mut self.splices, true)
    }

    /// The same where only attributes change. If the line has none of them, it need not be read.
    pub(super) fn update_attributes(&mut self, id: InstructionId, settings: &Settings) -> Result<()> {
        let document = self.graph.document();
        let (instruction, attrs) = (&document.module[id], document.module.attributes(id));
        let is_set = |key: Key| match key {
            Key::Unknown => true,
            Key::FrontendAttributes => !settings.frontend.is_empty(),
            _ => settings.attributes.iter().any(|each| each.0 == key.name().as_bytes()),
        };
        // Async sugar hands some of its attributes to the instruction that it wraps.
        let must_read = instruction.opcode.is_async() || attrs.attrs.iter().any(|attr| is_set(attr.key));
        let written =
            if must_read { outline::with(&mut self.outliner, document, id)?.attributes } else { Vec::new() };
        let (text, end, opcode) = (document.text(), instruction.text.end, Some(instruction.opcode));
        attributes::set(
            &mut self.splices,
            self.graph,
            &attributes::Place { text, written: &written, end, opcode },
            settings,
        )
    }
}

/// A whole line for an instruction that has none in the document. `number` is a parameter's.
pub fn new_line(
    out: &mut Vec<u8>,
    graph: &Graph,
    id: InstructionId,
    is_root: bool,
    number: Option<usize>,
) -> Result<()> {
    out.put(if is_root { "ROOT %" } else { "%" }).put(graph.name(id)).put(" = ");
    if let Some(worded) = graph.worded(id) {
        composed(out, graph, id, worded, number);
        return Ok(());
    }
    let operands = listed(graph, graph.module().operands(id));
    let arguments = number.map_or(operands, |number| number.to_string().into_bytes());
    out.put(operation(graph, id, &arguments, true)?);
    Ok(())
}

fn composed(out: &mut Vec<u8>, graph: &Graph, id: InstructionId, worded: &Worded, number: Option<usize>) {
    let wording = &worded.wording;
    out.put(&wording.head)
        .put("(")
        .put(&wording.literal)
        .join(number, "", |out, number| out.int(number as i64));
    out.join(graph.module().operands(id), ", ", |out, operand| out.put("%").put(graph.name(operand)))
        .put(")");
    for (position, piece) in wording.attributes.iter().enumerate() {
        out.put(piece);
        if let Some(&callee) = worded.callees.get(position) {
            out.put("%").put(graph.computation_name(callee));
        }
    }
    out.put(worded.metadata.as_deref().unwrap_or_default());
}

/// What follows the `=`, with these operands and without control dependencies, to try out apart.
pub fn stand_in_line(graph: &Graph, id: InstructionId, operands: &[u8]) -> Result<Vec<u8>> {
    operation(graph, id, operands, false)
}

fn operation(graph: &Graph, id: InstructionId, arguments: &[u8], with_control: bool) -> Result<Vec<u8>> {
    let (module, arguments) = (graph.module(), [b"(", arguments, b")"].concat());
    let mut out = [&shape_text(module.shape(id))[..], b" "].concat();
    let origin = graph.origin(id);
    let Some(origin) =
        origin.clone().filter(|each| Notation::of(&each.document, each.id) != Notation::Element)
    else {
        out.extend([module[id].opcode.name().as_bytes(), &arguments].concat());
        let index = origin.and_then(|each| each.document.module.attributes(each.id).int(Key::Index));
        let mut settings = graph.settings(Some(id)).cloned().unwrap_or_default();
        if let Some(index) = index.filter(|_| settings.attributes.iter().all(|each| each.0 != b"index")) {
            out.extend(format!(", index={index}").as_bytes());
        }
        settings.attributes.extend(with_control.then(|| control_setting(graph, id)));
        let (mut splices, place) = Default::default();
        attributes::set(&mut splices, graph, &place, &settings)?;
        out.extend(splices.take(b"", Span::default()));
        return Ok(out);
    };
    let outline = outline::of(&origin.document, origin.id)?;
    let (line, mut splices) = (Line { graph, id, origin, outline }, Splices::default());
    // A constant's brackets hold its value.
    if !line.origin.document.module.attributes(line.origin.id).has(Key::ConstantValue) {
        splices.replace(line.outline.arguments, arguments);
    }
    line.attributes(&mut splices, with_control)?;
    out.extend(splices.take(line.text(), Span { start: line.outline.opcode.start, end: line.span().end }));
    Ok(out)
}

fn control_setting(graph: &Graph, id: InstructionId) -> (Vec<u8>, Setting) {
    let names = listed(graph, graph.module().control_predecessors(id));
    let setting =
        if names.is_empty() { Setting::Removed } else { Setting::Text([b"{", &names[..], b"}"].concat()) };
    (Key::ControlPredecessors.name().into(), setting)
}

impl Line<'_> {
    fn text(&self) -> &[u8] {
        self.origin.document.text()
    }

    fn span(&self) -> Span {
        self.origin.document.module[self.origin.id].text
    }

    fn head(&self, splices: &mut Splices, mark: Option<bool>) {
        let Some(written) = self.outline.name else { return };
        let name = self.graph.name(self.id);
        match mark.filter(|&wanted| wanted != self.outline.has_root_mark) {
            None if name == written.of(self.text()) => {}
            None => splices.replace(written, name.to_vec()),
            // One splice with the name, so that lines moved to this place go before the mark.
            Some(is_root) => {
                let mark: &[u8] = if is_root { b"ROOT " } else { b"" };
                let has_sigil = self.text()[..written.start as usize].ends_with(b"%");
                let sigil: &[u8] = if has_sigil { b"%" } else { b"" };
                splices.replace(
                    Span { start: self.span().start, end: written.end },
                    [mark, sigil, name].concat(),
                );
            }
        }
    }

    fn operands(&self, splices: &mut Splices) {
        let (graph, old) = (self.graph, &self.origin.document.module);
        let (before, after) = (old.operands(self.id), graph.module().operands(self.id));
        if before.len() != after.len() {
            return splices.replace(self.outline.arguments, [b"(", &listed(graph, after)[..], b")"].concat());
        }
        // XLA passes over a shape that has no name after it.
        let has_strays = self.outline.operands.len() > before.len();
        let written = self.outline.operands.iter().filter(|each| !has_strays || each.name.is_some());
        for ((written, was), is) in written.zip(before).zip(after) {
            if was == is && written.name.is_none() && !graph.has_new_line(is) {
                continue;
            }
            let (text, line) = reference(graph, is);
            let Some(name) = written.name.filter(|_| old.shape(was).is_compatible(graph.module().shape(is)))
            else {
                splices.replace(written.whole, [b"%", &text[..]].concat());
                continue;
            };
            let bare = Span { start: name.start, end: written.reference.end };
            if graph.has_new_line(line) {
                splices.replace(written.reference, [b"%", &text[..]].concat());
            } else if bare.of(self.text()) != text {
                splices.replace(bare, text);
            }
        }
    }

    fn attributes(&self, splices: &mut Splices, with_control: bool) -> Result<()> {
        let (graph, document) = (self.graph, &self.origin.document);
        if !self.outline.callees.is_empty() {
            let pairs = self.origin.callees.iter();
            let names: HashMap<_, _> = pairs
                .map(|&(there, here)| (document.computation_name(there), graph.computation_name(here)))
                .collect();
            for &span in &self.outline.callees {
                if let Some(name) =
                    names.get(span.of(self.text())).filter(|name| **name != span.of(self.text()))
                {
                    splices.replace(span, name.to_vec());
                }
            }
        }
        let place = attributes::Place {
            text: self.text(),
            written: &self.outline.attributes,
            end: self.span().end,
            opcode: Some(graph.module()[self.id].opcode),
        };
        if let Some(settings) = graph.settings(Some(self.id)) {
            attributes::set(splices, graph, &place, settings)?;
        }
        let written = || document.module.control_predecessors(self.origin.id);
        if with_control
            && !graph.is_added(self.id)
            && written().eq(graph.module().control_predecessors(self.id))
        {
            let named: HashMap<_, _> =
                written().map(|each| (document.instruction_name(each), each)).collect();
            for &span in &self.outline.control_predecessors {
                let name = named.get(span.of(self.text())).map(|&each| graph.name(each));
                splices.replace(span, name.unwrap_or(span.of(self.text())).to_vec());
            }
            return Ok(());
        }
        let (key, setting) = control_setting(graph, self.id);
        let attributes = vec![(key, if with_control { setting } else { Setting::Removed })];
        attributes::set(splices, graph, &place, &Settings { attributes, frontend: Vec::new() })
    }
}
