//! A module as columns with one row for each instruction, for NumPy and Arrow.

use std::hash::Hash;

use hashbrown::HashMap;

use super::Model;
use super::costs::{Costs, Measure};
use super::origins::written_line;
use super::trip_counts::Basis;
use crate::ir::{ComputationId, InstructionId, Shape};
use crate::schema::Opcode;
use crate::source::diagnostic::Result;
use crate::source::intern::Snippet;
use crate::text::printer;

/// Stands for a number that is not known, or does not fit.
const ABSENT: i64 = -1;

/// Row `i` of a ragged column is `values[offsets[i]..offsets[i + 1]]`.
pub struct Ragged<T> {
    pub offsets: Vec<i64>,
    pub values: Vec<T>,
}

pub enum Column {
    Numbers(Vec<i64>),
    Lists(Ragged<i64>),
    /// UTF-8, and empty where absent.
    Strings(Ragged<u8>),
    /// Strings that repeat, and each row's place among them.
    Words(Ragged<u8>, Vec<i64>),
}

/// The columns of ASCII words, which NumPy holds padded.
#[derive(Clone, Copy)]
pub enum Label {
    Name,
    Opcode,
    ElementType,
}

impl Label {
    pub fn of_column(name: &str) -> Option<Self> {
        match name {
            "name" => Some(Self::Name),
            "opcode" => Some(Self::Opcode),
            "element_type" => Some(Self::ElementType),
            _ => None,
        }
    }

    #[inline(always)]
    fn of(self, model: Model<'_>, id: InstructionId) -> Snippet<'_> {
        let (module, instruction) = (model.module, &model.module[id]);
        match self {
            Self::Name => module.snippet(instruction.name, model.text),
            Self::Opcode if instruction.opcode != Opcode::Unknown => instruction.opcode.snippet(),
            Self::Opcode => model.document.opcode_name(id).into(),
            Self::ElementType => {
                module.shape(id).array().map_or("tuple", |array| array.element.name()).as_bytes().into()
            }
        }
    }

    /// The length of the longest, and at least 1.
    pub fn width(self, model: Model<'_>) -> usize {
        model.module.instruction_ids().map(|id| self.of(model, id).length()).fold(1, usize::max)
    }

    /// Fills zeroed memory as NumPy's `U` type has it: rows of one width, at four bytes for each character.
    pub fn pad(self, model: Model<'_>, width: usize, rows: &mut [u8]) {
        let widen = |characters: &mut [[u8; 4]], bytes: &[u8]| {
            characters.iter_mut().zip(bytes).for_each(|(wide, &byte)| *wide = u32::from(byte).to_ne_bytes());
        };
        let (characters, _) = rows.as_chunks_mut::<4>();
        for id in model.module.instruction_ids() {
            let (label, onwards) = (self.of(model, id), &mut characters[id.index() * width..]);
            // A whole block needs no loop. The zeros that end it fall on rows that are still empty.
            match (label.block(), onwards.first_chunk_mut::<32>()) {
                (Some(block), Some(row)) => widen(row, block.map(u64::to_le_bytes).as_flattened()),
                _ => widen(onwards, label.bytes()),
            }
        }
    }
}

fn ragged<T, R>(rows: impl Iterator<Item = R>, mut write: impl FnMut(&mut Vec<T>, R)) -> Ragged<T> {
    let count = rows.size_hint().0;
    let mut column = Ragged { offsets: Vec::with_capacity(count + 1), values: Vec::with_capacity(2 * count) };
    column.offsets.push(0);
    for row in rows {
        write(&mut column.values, row);
        column.offsets.push(column.values.len() as i64);
    }
    column
}

fn put_text(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.is_ascii() {
        out.extend_from_slice(bytes);
    } else {
        out.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
    }
}

/// A number for each instruction, which may depend on the computation that holds it.
fn numbers(model: Model<'_>, number: impl Fn(ComputationId, InstructionId) -> Option<i64>) -> Column {
    let mut column = Vec::with_capacity(model.module.instructions.len());
    for parent in model.module.computation_ids() {
        column.extend(model.module.body(parent).map(|id| number(parent, id).unwrap_or(ABSENT)));
    }
    Column::Numbers(column)
}

fn strings(model: Model<'_>, write: impl Fn(&mut Vec<u8>, InstructionId)) -> Column {
    Column::Strings(ragged(model.module.instruction_ids(), write))
}

/// Instructions with the same key have the same word, which is written only once.
fn words<K: Hash + Eq>(
    model: Model<'_>,
    key: impl Fn(InstructionId) -> K,
    write: impl Fn(&mut Vec<u8>, InstructionId),
) -> Column {
    let (mut firsts, mut places) = (Vec::new(), HashMap::new());
    let place = |id| {
        *places.entry(key(id)).or_insert_with(|| {
            firsts.push(id);
            firsts.len() as i64 - 1
        })
    };
    let rows = model.module.instruction_ids().map(place).collect();
    Column::Words(ragged(firsts.into_iter(), write), rows)
}

fn words_of<W: AsRef<[u8]> + Hash + Eq>(model: Model<'_>, word: impl Fn(InstructionId) -> W) -> Column {
    words(model, &word, |out, id| put_text(out, word(id).as_ref()))
}

fn costs(model: Model<'_>, measure: Measure) -> Result<Column> {
    let costs = Costs::lenient(model, measure)?;
    let is_fused =
        |parent| model.calls().is_ok_and(|graph| graph.runs(parent).is_some_and(|runs| runs.is_fused));
    Ok(numbers(model, |parent, id| {
        if measure == Measure::BytesAccessed && is_fused(parent) {
            Some(0)
        } else {
            costs.own(parent, id).ok().flatten().and_then(|cost| cost.try_into().ok())
        }
    }))
}

fn executions(model: Model<'_>) -> Result<Column> {
    let graph = model.calls()?;
    Ok(numbers(model, |parent, _| match graph.runs(parent) {
        Some(runs) => i64::try_from(&runs.times).ok().filter(|_| runs.basis < Basis::Bounded),
        None => (!graph.is_reached(parent)).then_some(0),
    }))
}

/// `None` for a name that no column has. `docs/tables.md` says what each holds.
pub fn column(model: Model<'_>, name: &str) -> Result<Option<Column>> {
    let (document, module, text) = (model.document, model.module, model.text);
    let array = |id| module.shape(id).array();
    Ok(Some(match name {
        "id" => numbers(model, |_, id| Some(id.0.into())),
        "computation" => numbers(model, |parent, _| Some(parent.0.into())),
        "computation_names" => Column::Strings(ragged(module.computation_ids(), |out, id| {
            put_text(out, document.computation_name(id))
        })),
        "name" => strings(model, |out, id| put_text(out, document.instruction_name(id))),
        "opcode" => words_of(model, |id| document.opcode_name(id)),
        "shape" => words(model, |id| module[id].shape, |out, id| _ = module.shape(id).write(out, true)),
        "element_type" => words(
            model,
            |id| module[id].shape,
            |out, id| put_text(out, Label::ElementType.of(model, id).bytes()),
        ),
        "dimensions" => Column::Lists(ragged(module.instruction_ids(), |out, id| {
            out.extend(array(id).iter().flat_map(|array| &array.dims).map(|dim| dim.size.max(ABSENT)));
        })),
        "element_count" => numbers(model, |_, id| model.size(id).elements),
        "bytes" => numbers(model, |_, id| model.size(id).bytes),
        "padded_bytes" => numbers(model, |_, id| model.size(id).padded_bytes),
        "memory_space" => {
            let spaces: Vec<_> = module.shapes.iter().map(Shape::memory_space).collect();
            numbers(model, |_, id| spaces[module[id].shape.index()])
        }
        "operands" => Column::Lists(ragged(module.instruction_ids(), |out, id| {
            out.extend(module.operands(id).map(|operand| i64::from(operand.0)));
        })),
        "executions" => executions(model)?,
        "flops" => costs(model, Measure::Flops)?,
        "bytes_accessed" => costs(model, Measure::BytesAccessed)?,
        "fusion" => numbers(model, |parent, _| {
            let fusion =
                document.callers(parent).first().filter(|&&caller| module[caller].opcode == Opcode::Fusion);
            fusion.map(|fusion| fusion.0.into())
        }),
        "line" => numbers(model, |_, id| Some(document.source.line(module[id].text.start as usize) as i64)),
        "sharding" => words(
            model,
            |id| module.attributes(id).sharding().map(std::ptr::from_ref),
            |out, id| {
                if let Some(sharding) = module.attributes(id).sharding() {
                    printer::sharding::write(out, text, sharding, false);
                }
            },
        ),
        "op_name" => words_of(model, |id| document.metadata(id).op_name.decode(text)),
        "source_file" => words_of(model, |id| written_line(document, id).unwrap_or_default().0),
        "source_line" => numbers(model, |_, id| Some(written_line(document, id)?.1.into())),
        _ => return Ok(None),
    }))
}
