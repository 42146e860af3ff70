//! Carries over what a text has in common with the stage before it, since a pass changes few of its lines.
//!
//! A computation or a line whose bytes are the same is copied from the earlier module's arenas, and its spans are
//! moved. What it means also depends on what it names, so each operand must still have its shape and each callee its
//! signature. Everything else, and whatever is in doubt, is left to the parser.

use hashbrown::HashMap;

use super::instruction::ASYNC_STEP;
use super::replay::History;
use super::{Mode, Options, Parsed, Parser};
use crate::ir::devices::Devices;
use crate::ir::sharding::Form;
use crate::ir::{
    Attr, Computation, ComputationId, ComputationKind, Instruction, InstructionId, Module, Name, Run,
    ShapeId, Slot, Text, Value,
};
use crate::schema::{Key, Opcode};
use crate::source::Span;
use crate::source::diagnostic::Result;
use crate::source::intern::{ScopedNames, Snippet};

const NONE: u32 = u32::MAX;
/// How many lines may be looked for in vain at first, and how many more after each that is carried over.
const FIRST_MISSES: usize = 512;
const MISSES_PER_LINE: usize = 4;

/// What `parse` gives for a text of one module, or `None` if that takes a parse of its own, as an error does.
///
/// `module` must be what `parse` or this function gave for `earlier`, with no unknown syntax.
pub fn parse_after(text: &[u8], options: Options, earlier: &[u8], module: &Module) -> Option<Parsed> {
    // A module of another name has next to nothing in common.
    if !module.name.is_written() || !text.starts_with(&earlier[..module.name.0.end as usize]) {
        return None;
    }
    let stage = Earlier::new(earlier, module);
    let mut parser = Parser::new(text, 0, options, Mode::NextStage(Box::new(stage)));
    parser.reserve_like(module, text.len());
    let is_whole = parser.module(true).is_ok() && parser.cursor.is_at_end();
    if is_whole && parser.confirm_names() { Some(parser.finish()) } else { None }
}

pub struct Earlier<'s> {
    text: &'s [u8],
    module: &'s Module,
    /// By the earlier id, the id in the new module, or `NONE`.
    shapes: Vec<u32>,
    values: Vec<u32>,
    /// The same for the lines that were carried over one by one.
    places: Vec<u32>,
    /// The likeliest next computation, and all by their names once one has not come as expected.
    next_computation: usize,
    computations: HashMap<&'s [u8], ComputationId>,
    /// The lines of the computation that has the name of the one being read. The first is the likeliest next one.
    expected: std::ops::Range<u32>,
    /// Those lines by their names, once one has not come as expected.
    lines: HashMap<&'s [u8], u32>,
    namesake: Run,
    misses_left: usize,
}

/// Where a piece of the earlier text stands in the new one.
#[derive(Clone, Copy)]
struct Move<'s> {
    text: &'s [u8],
    distance: u32,
}

impl Move<'_> {
    fn span(self, span: Span) -> Span {
        Span { start: span.start.wrapping_add(self.distance), end: span.end.wrapping_add(self.distance) }
    }
}

impl<'s> Earlier<'s> {
    fn new(text: &'s [u8], module: &'s Module) -> Self {
        Self {
            text,
            module,
            shapes: vec![NONE; module.shapes.len()],
            values: vec![NONE; module.values.len()],
            places: vec![NONE; module.instructions.len()],
            next_computation: 0,
            computations: HashMap::new(),
            expected: 0..0,
            lines: HashMap::new(),
            namesake: Run::default(),
            misses_left: FIRST_MISSES,
        }
    }

    fn computation_named(&mut self, name: &[u8]) -> Option<&'s Computation> {
        let (module, text) = (self.module, self.text);
        let name_of = |each: &Computation| {
            let is_written = each.kind == ComputationKind::Named && each.name.is_written();
            is_written.then(|| each.name.0.of(text))
        };
        if module.computations.get(self.next_computation).and_then(name_of) != Some(name) {
            if self.computations.is_empty() {
                self.computations.reserve(module.computations.len());
                let named = module.computation_ids().filter_map(|id| Some((name_of(&module[id])?, id)));
                self.computations.extend(named);
            }
            self.next_computation = self.computations.get(name)?.index();
        }
        self.next_computation += 1;
        Some(&module.computations[self.next_computation - 1])
    }

    /// How `span` has moved, if the text has its bytes at `start`.
    fn moved(&self, span: Span, text: &'s [u8], start: usize) -> Option<Move<'s>> {
        if !text[start..].starts_with(span.of(self.text)) {
            return None;
        }
        Some(Move { text, distance: (start as u32).wrapping_sub(span.start) })
    }

    #[inline(always)]
    fn shape(&mut self, old: ShapeId, new: &mut Module) -> ShapeId {
        if self.shapes[old.index()] == NONE {
            self.shapes[old.index()] = new.shapes.len() as u32;
            new.shapes.push(self.module[old].clone());
        }
        ShapeId(self.shapes[old.index()])
    }

    fn has_shape(&self, old: InstructionId, new: &Module, shape: ShapeId) -> bool {
        self.shapes[self.module[old].shape.index()] == shape.0 || *self.module.shape(old) == new[shape]
    }

    /// The computation that now has the name of a callee, if it takes and gives the same.
    #[inline(never)]
    fn callee(&self, old: ComputationId, new: &Module, names: &ScopedNames<'_>) -> Option<u32> {
        let callee = &self.module[old];
        if callee.kind != ComputationKind::Named {
            return None;
        }
        let id = ComputationId(names.get(self.module.snippet(callee.name, self.text))?);
        if callee.parameters.len != new[id].parameters.len {
            return None;
        }
        let roots = (self.module.root(old), new.root(id));
        let mut pairs = self.module.parameters(old).zip(new.parameters(id)).chain([roots]);
        pairs.all(|(was, now)| self.has_shape(was, new, new[now].shape)).then_some(id.0)
    }

    /// A value that has spans may have been read in another line, but this one has its bytes too.
    #[inline(never)]
    fn new_value(&mut self, old: u32, line: Span, moved: Move<'_>, new: &mut Module) -> Option<u32> {
        let found = |span: Span| {
            if line.start <= span.start && span.end <= line.end {
                return Some(moved);
            }
            let here = moved.span(line);
            let start = here.start + memchr::memmem::rfind(here.of(moved.text), span.of(self.text))? as u32;
            Some(Move { distance: start.wrapping_sub(span.start), ..moved })
        };
        let value = match &self.module.values[old as usize] {
            Value::Text(text) => Value::Text(Text(found(text.0)?.span(text.0))),
            Value::Dictionary(entries) if !entries.is_empty() => {
                let start = entries.iter().map(|(key, _)| key.start).min()?;
                let moved = found(Span { start, end: entries.iter().map(|(_, text)| text.0.end).max()? })?;
                let entries = entries.iter().map(|(key, text)| (moved.span(*key), Text(moved.span(text.0))));
                Value::Dictionary(entries.collect())
            }
            value if stands_alone(value, line) => value.clone(),
            _ => return None,
        };
        self.values[old as usize] = new.values.len() as u32;
        new.values.push(value);
        Some(self.values[old as usize])
    }

    /// Appends an instruction whose operands are the last in their arena. After `None`, `attrs` may have a part of it.
    #[inline(always)]
    fn push(
        &mut self,
        old: &Instruction,
        moved: Move<'_>,
        new: &mut Module,
        names: &ScopedNames<'_>,
    ) -> Option<()> {
        // The parser links an async chain, and numbers the names that it makes up.
        if old.opcode.is_async() || !old.name.is_written() {
            return None;
        }
        let attrs_start = new.attrs.len() as u32;
        for attr in self.module.attributes_of(old).attrs {
            let payload = match attr.slot {
                Slot::Bool | Slot::Int => attr.payload,
                Slot::Source => attr.payload.wrapping_add(moved.distance),
                Slot::Computation => self.callee(ComputationId(attr.payload), new, names)?,
                Slot::Stored => match self.values[attr.payload as usize] {
                    NONE => self.new_value(attr.payload, old.text, moved, new)?,
                    known => known,
                },
            };
            new.attrs.push(Attr { payload, ..*attr });
        }
        let instruction = Instruction {
            name: Name(moved.span(old.name.0)),
            text: moved.span(old.text),
            shape: self.shape(old.shape, new),
            operands: Run { start: new.operands.len() as u32 - old.operands.len, ..old.operands },
            attrs_start,
            ..*old
        };
        new.instructions.push(instruction);
        Some(())
    }

    /// The earlier instruction that has the line at `start` to itself, if the bytes are the same.
    fn line(
        &mut self,
        text: &'s [u8],
        start: usize,
        name: impl FnOnce() -> Option<Span>,
    ) -> Option<(u32, Move<'s>)> {
        let (module, old_text) = (self.module, self.text);
        let at = |this: &Self, id: u32| Some((id, this.moved(module[InstructionId(id)].text, text, start)?));
        let (id, moved) = self.expected.clone().next().and_then(|id| at(self, id)).or_else(|| {
            if self.lines.is_empty() {
                self.lines.reserve(self.namesake.len as usize);
                let names =
                    self.namesake.range().map(|id| module.spelling(module.instructions[id].name, old_text));
                self.lines.extend(names.zip(self.namesake.start..));
            }
            let id = *self.lines.get(name()?.of(text))?;
            // A line that has changed still shows where the reading is.
            self.expected.start = id + 1;
            at(self, id)
        })?;
        self.expected.start = id + 1;
        let old = &module[InstructionId(id)];
        // What is written inside a line, such as `%tuple#0`, stands just before it in the arena.
        let holds_others =
            id > self.namesake.start && module[InstructionId(id - 1)].text.end > old.text.start;
        let is_defined = old.name.is_written() && old_text[old.name.0.end as usize..].starts_with(b" = ");
        if holds_others || !is_defined || !ends_line(text, moved.span(old.text).end as usize) {
            return None;
        }
        Some((id, moved))
    }
}

/// Whether a value means the same in any text.
fn stands_alone(value: &Value, line: Span) -> bool {
    use Value::*;
    match value {
        Bool(_) | Bools(_) | Int(_) | Ints(_) | IntLists(_) | Float(_) | Word(_) | Words(_)
        | Instructions(_) | Shape(_) | Shapes(_) | ProgramLayout(_) | ReplicaGroups(_) | Window(_)
        | DimLabels(_) | Slice(_) | Padding(_) | Aliases(_) | Donors(_) => true,
        Dictionary(entries) => entries.is_empty(),
        Record(_, fields) => fields.iter().flatten().all(|field| stands_alone(field, line)),
        // The parser counts the devices that it has had to list, which are more than the line spells.
        Sharding(sharding) => sharding.leaves().iter().all(|leaf| {
            let listed = match &leaf.form {
                Form::Tiled(tiled) if matches!(tiled.devices, Devices::List(_)) => tiled.devices.count(),
                _ => 0,
            };
            leaf.metadata.is_empty() && listed < i64::from(line.end - line.start)
        }),
        Text(_) | Computations(_) | Statistics(..) | Origin(_) | RecoveryTable(_) | DebugTable(_)
        | Verbatim(_) | Unknown(..) => false,
    }
}

/// Whether nothing more of an instruction can follow, since the next line is another or the closing brace.
fn ends_line(text: &[u8], at: usize) -> bool {
    matches!(text[at..], [b'\n', b'}', ..] | [b'\n', b' ', b' ', b'%' | b'A'..=b'Z' | b'a'..=b'z', ..])
}

/// Drops what was pushed for an instruction or a computation that could not be carried over after all.
struct Mark(usize, usize, usize);

impl Mark {
    fn of(module: &Module) -> Self {
        Self(module.instructions.len(), module.operands.len(), module.attrs.len())
    }

    fn restore(self, module: &mut Module) {
        module.instructions.truncate(self.0);
        module.operands.truncate(self.1);
        module.attrs.truncate(self.2);
    }
}

impl<'s> Parser<'s> {
    /// Whether an earlier stage is at hand, and worth a look. An `origin=` is handed on from line to line.
    pub(super) fn can_carry(&self) -> bool {
        matches!(&self.mode, Mode::NextStage(earlier) if earlier.misses_left > 0)
            && !self.has_origins
            && !self.scope.is_nested
    }

    /// A pass seldom changes the size of a module by much, and arenas that fit need no trimming.
    fn reserve_like(&mut self, earlier: &Module, bytes: usize) {
        fn reserve<T>(arena: &mut Vec<T>, like: &[T]) {
            arena.reserve_exact(like.len() + like.len() / 16);
        }
        reserve(&mut self.module.computations, &earlier.computations);
        reserve(&mut self.module.instructions, &earlier.instructions);
        reserve(&mut self.module.operands, &earlier.operands);
        reserve(&mut self.module.parameters, &earlier.parameters);
        reserve(&mut self.module.attrs, &earlier.attrs);
        reserve(&mut self.module.values, &earlier.values);
        reserve(&mut self.module.shapes, &earlier.shapes);
        self.memo.reserve(bytes);
        self.history = History::for_bytes(bytes);
    }

    /// The header and the tables of stack frames, if all before the first computation is the same.
    pub(super) fn carry_preamble(&mut self) -> bool {
        let Mode::NextStage(earlier) = &self.mode else { return false };
        let (old, new) = (earlier.module, &mut self.module);
        let end = old.computations.iter().map(|each| each.text.start as usize).min().unwrap_or(0);
        // Neither of these can continue an attribute or a table.
        let starts_computation =
            |text: &[u8]| text[end..].starts_with(b"%") || text[end..].starts_with(b"ENTRY ");
        let is_same = self.cursor.text.starts_with(&earlier.text[..end])
            && starts_computation(self.cursor.text)
            && starts_computation(earlier.text);
        if !is_same {
            return false;
        }
        for &attr in old.header().attrs {
            let mut payload = attr.payload;
            if attr.slot == Slot::Stored {
                payload = new.values.len() as u32;
                new.values.push(old.values[attr.payload as usize].clone());
            }
            new.attrs.push(Attr { payload, ..attr });
        }
        (new.name, new.header) = (old.name, Run::between(0, new.attrs.len()));
        new.stack_frames = old.stack_frames.clone();
        self.cursor.at = end;
        true
    }

    /// The whole computation that starts here. Failing that, its lines are looked for in its earlier namesake.
    pub(super) fn carry_computation(&mut self, start: usize) -> Option<ComputationId> {
        let Mode::NextStage(earlier) = &mut self.mode else { return None };
        let (text, mut ahead) = (self.cursor.text, self.cursor);
        let name = ahead.name().ok()?;
        let old = earlier.computation_named(name.of(text));
        earlier.namesake = old.map_or(Run::default(), |old| old.instructions);
        earlier.expected = earlier.namesake.start..earlier.namesake.start + earlier.namesake.len;
        if !earlier.lines.is_empty() {
            earlier.lines = HashMap::new();
        }
        let old = old?;
        let moved = earlier.moved(old.text, text, start)?;
        ahead.at = moved.span(old.text).end as usize;
        let ends_with_body =
            old.text.of(earlier.text).ends_with(b"\n}") && old.backend_config == Text::default();
        let has_attributes = ahead.peek() == b',' || !ends_with_body;
        if has_attributes || self.computation_names.get(Snippet::new(text, name)).is_some() {
            return None;
        }
        let (from, mark, new) = (earlier.module, Mark::of(&self.module), &mut self.module);
        let first = new.instructions.len();
        for instruction in &from.instructions[old.instructions.range()] {
            new.operands.extend_from_slice(&from.operands[instruction.operands.range()]);
            if earlier.push(instruction, moved, new, &self.computation_names).is_none() {
                mark.restore(new);
                return None;
            }
        }
        earlier.misses_left += MISSES_PER_LINE * old.instructions.len as usize;
        let parameters = Run { start: new.parameters.len() as u32, ..old.parameters };
        new.parameters.extend_from_slice(&from.parameters[old.parameters.range()]);
        let instructions = Run::between(first, new.instructions.len());
        new.computations.push(Computation {
            name: Name(name),
            text: moved.span(old.text),
            instructions,
            parameters,
            // The async operation that gave it a thread may have changed.
            execution_thread: Text::default(),
            ..*old
        });
        let id = ComputationId(new.computations.len() as u32 - 1);
        self.computation_names.insert(name, id.0);
        self.cursor.at = moved.span(old.text).end as usize;
        Some(id)
    }

    /// As `instructions_before`, to the end of the computation.
    pub(super) fn carry_lines(&mut self) -> Result<()> {
        while self.can_carry() && self.cursor.peek() != b'}' && !self.cursor.is_at_end() {
            let (start, mark) = (self.cursor.start(), Mark::of(&self.module));
            let carried = self.carry_line(start);
            let Mode::NextStage(earlier) = &mut self.mode else { break };
            let Some(place) = carried else {
                earlier.misses_left -= 1;
                mark.restore(&mut self.module);
                self.instructions_before(start + 1)?;
                continue;
            };
            earlier.misses_left += MISSES_PER_LINE;
            let line = self.module[place];
            if let Some(number) = self.module.attributes(place).int(Key::ParameterNumber) {
                self.scope.parameters.push((number, place.0));
            }
            self.cursor.at = line.text.end as usize;
            let is_root = line.name.0.start > line.text.start + 1;
            self.define(&self.scope.names.hashed(line.name.0), place.0, is_root)?;
        }
        Ok(())
    }

    fn carry_line(&mut self, start: usize) -> Option<InstructionId> {
        let Mode::NextStage(earlier) = &mut self.mode else { return None };
        let mut ahead = self.cursor;
        let name = || {
            ahead.eat_word("ROOT");
            ahead.name().ok()
        };
        let (id, moved) = earlier.line(self.cursor.text, start, name)?;
        let (from, id, new) = (earlier.module, InstructionId(id), &mut self.module);
        let (old, place) = (&from[id], new.instructions.len() as u32);
        if from.attributes(id).has(Key::ControlPredecessors) {
            return None;
        }
        // The rules for these look at more of an operand than its shape.
        let needs_same_operands =
            old.opcode.has(ASYNC_STEP) || matches!(old.opcode, Opcode::SendDone | Opcode::RecvDone);
        for operand in from.operands(id) {
            let mut now = earlier.places[operand.index()];
            if now == NONE || (now as usize) < self.scope.start {
                now = self.scope.names.get(from.snippet(from[operand].name, earlier.text))?;
                let is_alike = earlier.has_shape(operand, new, new.instructions[now as usize].shape);
                if needs_same_operands || !is_alike || !from[operand].name.is_written() {
                    return None;
                }
            }
            new.operands.push(place - now);
        }
        earlier.push(old, moved, new, &self.computation_names)?;
        earlier.places[id.index()] = place;
        Some(InstructionId(place))
    }
}
