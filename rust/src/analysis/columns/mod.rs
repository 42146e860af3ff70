//! A module as columns with one row for each instruction, for NumPy and Arrow.

pub mod buffers;
pub mod labels;

use std::cell::OnceCell;

use buffers::{ABSENT, Column};
use hashbrown::HashMap;
use labels::Label;

use super::Model;
use super::costs::{Costs, Measure};
use super::trip_counts::Basis;
use crate::ir::{ComputationId, InstructionId, Shape, Text};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::Result;
use crate::text::printer;

/// What an instruction's own metadata says: its op_name, and the file and line of its innermost frame.
type Provenance = (Text, Option<(Text, i32)>);

pub struct Columns<'d> {
    model: Model<'d>,
    provenance: OnceCell<Vec<Provenance>>,
}

fn put_text(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.is_ascii() {
        out.extend_from_slice(bytes);
    } else {
        out.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
    }
}

impl<'d> Columns<'d> {
    pub fn new(model: Model<'d>) -> Self {
        Self { model, provenance: OnceCell::new() }
    }

    /// `None` for a name that no column has. `docs/tables.md` says what each holds.
    pub fn named(&self, name: &str) -> Result<Option<Column>> {
        let (model, document, module) = (self.model, self.model.document, self.model.module);
        let shape_key = |_, id: InstructionId| module[id].shape.index();
        Ok(Some(match name {
            "id" => self.numbers(|_, id| Some(id.0.into())),
            "name" => self.names(module.instruction_ids()),
            "computation" => self.numbers(|parent, _| Some(parent.0.into())),
            "computation_name" => self.words_by_key(&|parent, _| parent.index(), &|out, parent, _| {
                put_text(out, document.computation_name(parent));
            }),
            "opcode" => {
                // An unknown opcode is spelled anew for each instruction.
                let key = |_, id: InstructionId| match module[id].opcode {
                    Opcode::Unknown => Opcode::ALL.len() + id.index(),
                    known => known as usize,
                };
                self.words_by_key(&key, &|out, _, id| put_text(out, document.opcode_name(id)))
            }
            "shape" => self.words_by_key(&shape_key, &|out, _, id| _ = module.shape(id).write(out, true)),
            "element_type" => {
                self.words_by_key(&shape_key, &|out, _, id| Label::ElementType.of(model, id).append_to(out))
            }
            "dimensions" => {
                let dims = |id| module.shape(id).array().map_or(&[][..], |array| &array.dims);
                self.lists(|id| dims(id).iter().map(|dim| dim.size.max(ABSENT.into())))
            }
            "element_count" => self.numbers(|_, id| model.size(id).elements),
            "bytes" => self.numbers(|_, id| model.size(id).bytes),
            "padded_bytes" => self.numbers(|_, id| model.size(id).padded_bytes),
            "memory_space" => {
                let spaces: Vec<_> = module.shapes.iter().map(Shape::memory_space).collect();
                self.numbers(|_, id| spaces[module[id].shape.index()])
            }
            "operands" => self.lists(|id| module.operands(id).map(|operand| operand.0.into())),
            "operand_names" => {
                let Column { lists, numbers, .. } =
                    self.lists(|id| module.operands(id).map(|each| each.0.into()));
                Column { lists, ..self.names(numbers.into_iter().map(|id| InstructionId(id as u32))) }
            }
            "executions" => self.executions()?,
            "flops" => self.costs(Measure::Flops)?,
            "bytes_accessed" => self.costs(Measure::BytesAccessed)?,
            "fusion" => self.numbers(|parent, _| Some(self.fusion_of(parent)?.0.into())),
            "fusion_name" => self.words_by_key(&|parent, _| parent.index(), &|out, parent, _| {
                put_text(out, self.fusion_of(parent).map_or(b"", |id| document.instruction_name(id)));
            }),
            "line" => self.numbers(|_, id| Some(document.source.line(module[id].text.start as usize) as i64)),
            "sharding" => {
                let key = |_, id| {
                    module.attributes(id).get(Key::Sharding).map_or(0, |attr| attr.payload as usize + 1)
                };
                self.words_by_key(&key, &|out, _, id| {
                    if let Some(sharding) = module.attributes(id).sharding() {
                        printer::sharding::write(out, model.text, sharding, false);
                    }
                })
            }
            "op_name" => self.written_words(|&(op_name, _)| op_name),
            "source_file" => self.written_words(|(_, frame)| frame.unwrap_or_default().0),
            "source_line" => {
                let provenance = self.provenance();
                self.numbers(|_, id| Some(provenance[id.index()].1?.1.into()))
            }
            _ => return Ok(None),
        }))
    }

    /// A number for each instruction, which may depend on the computation that holds it.
    fn numbers(&self, number: impl Fn(ComputationId, InstructionId) -> Option<i64>) -> Column {
        let module = self.model.module;
        let mut numbers = Vec::with_capacity(module.instructions.len());
        for parent in module.computation_ids() {
            numbers.extend(module.body(parent).map(|id| number(parent, id).unwrap_or(ABSENT.into())));
        }
        Column { numbers, ..Column::default() }
    }

    fn lists<I: Iterator<Item = i64>>(&self, list: impl Fn(InstructionId) -> I) -> Column {
        let count = self.model.module.instructions.len();
        let (mut lists, mut numbers) = (Vec::with_capacity(count + 1), Vec::with_capacity(3 * count));
        lists.push(0);
        for id in self.model.module.instruction_ids() {
            numbers.extend(list(id));
            lists.push(numbers.len() as i64);
        }
        Column { lists, numbers, ..Column::default() }
    }

    /// The lexer takes only ASCII for a name.
    fn names(&self, ids: impl ExactSizeIterator<Item = InstructionId>) -> Column {
        const USUAL_LENGTH: usize = 20;
        let mut column = Column::of_strings();
        column.offsets.reserve(ids.len());
        column.text.reserve(USUAL_LENGTH * ids.len());
        for id in ids {
            Label::Name.of(self.model, id).append_to(&mut column.text);
            column.end_string();
        }
        column
    }

    /// Instructions with the same key have the same word, which is written only once. Keys are small numbers.
    fn words_by_key(
        &self,
        key: &dyn Fn(ComputationId, InstructionId) -> usize,
        write: &dyn Fn(&mut Vec<u8>, ComputationId, InstructionId),
    ) -> Column {
        let (module, mut column, mut codes) = (self.model.module, Column::of_strings(), Vec::new());
        column.codes.reserve(module.instructions.len());
        for parent in module.computation_ids() {
            for id in module.body(parent) {
                let key = key(parent, id);
                if key >= codes.len() {
                    codes.resize(2 * key + 1, ABSENT);
                }
                if codes[key] == ABSENT {
                    write(&mut column.text, parent, id);
                    codes[key] = column.end_string();
                }
                column.codes.push(codes[key]);
            }
        }
        column
    }

    /// One string of each instruction's metadata.
    fn written_words(&self, string: fn(&Provenance) -> Text) -> Column {
        let (text, mut column, mut codes) = (self.model.text, Column::of_strings(), HashMap::new());
        let mut latest = None;
        column.codes.reserve(self.model.module.instructions.len());
        for string in self.provenance().iter().map(string) {
            let written = string.0.of(text);
            let code = match latest {
                Some((known, code)) if known == string => code,
                _ => *codes.entry(written).or_insert_with(|| {
                    put_text(&mut column.text, &string.decode(text));
                    column.end_string()
                }),
            };
            latest = Some((string, code));
            column.codes.push(code);
        }
        column
    }

    fn provenance(&self) -> &[Provenance] {
        let document = self.model.document;
        let of = |id| {
            let metadata = document.metadata(id);
            (metadata.op_name, document.innermost_frame(&metadata))
        };
        self.provenance.get_or_init(|| document.module.instruction_ids().map(of).collect())
    }

    fn fusion_of(&self, body: ComputationId) -> Option<InstructionId> {
        let caller = self.model.document.callers(body).first().copied();
        caller.filter(|&caller| self.model.module[caller].opcode == Opcode::Fusion)
    }

    fn costs(&self, measure: Measure) -> Result<Column> {
        let (costs, graph) = (Costs::lenient(self.model, measure)?, self.model.calls()?);
        Ok(self.numbers(|parent, id| {
            if measure == Measure::BytesAccessed && graph.runs(parent).is_some_and(|runs| runs.is_fused) {
                return Some(0);
            }
            costs.own(parent, id).ok().flatten()?.try_into().ok()
        }))
    }

    fn executions(&self) -> Result<Column> {
        let graph = self.model.calls()?;
        Ok(self.numbers(|parent, _| match graph.runs(parent) {
            Some(runs) => i64::try_from(&runs.times).ok().filter(|_| runs.basis < Basis::Bounded),
            None => (!graph.is_reached(parent)).then_some(0),
        }))
    }
}
