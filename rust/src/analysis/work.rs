//! What kind of work an instruction does when it runs, in words that a profile can be grouped by.

use super::Model;
use super::operations::Operation;
use super::wrappers::{innermost, previous_step, without_start};
use crate::ir::InstructionId;
use crate::schema::{Cost, Key, Opcode, Traits};
use crate::source::diagnostic::Result;
use crate::source::limits::MAX_NESTING;

fn first_step(model: Model<'_>, id: InstructionId) -> InstructionId {
    let steps = std::iter::successors(Some(id), |&step| previous_step(model.module, step));
    steps.take(MAX_NESTING as usize).last().unwrap_or(id)
}

/// The opcode under any wrappers, a custom call's target, or a fusion's kind, such as `dot fusion`.
pub fn kind(model: Model<'_>, id: InstructionId) -> String {
    let (document, module) = (model.document, model.module);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // The steps of a generic async chain are named for the work that it wraps.
    let start = Some(first_step(model, id)).filter(|&start| module[start].opcode == Opcode::AsyncStart);
    let id = innermost(document, start.unwrap_or(id));
    if module[id].opcode == Opcode::CustomCall {
        return text(&document.string(id, Key::CustomCallTarget));
    }
    if module[id].opcode != Opcode::Fusion {
        return text(document.opcode_name(id));
    }
    let is_contraction = |&each: &InstructionId| {
        matches!(module[each].opcode.cost(), Cost::Dot | Cost::RaggedDot | Cost::Convolution)
    };
    let inside = module.callees(id).flat_map(|fused| module.body(fused));
    let word = match inside.map(|each| innermost(document, each)).find(is_contraction) {
        Some(contraction) => text(document.opcode_name(contraction)),
        None => {
            module.attributes(id).word(Key::FusionKind).unwrap_or("").trim_start_matches('k').to_lowercase()
        }
    };
    format!("{word} fusion")
}

/// How an instruction takes part in communication.
pub struct Communication<'d> {
    /// Such as `all-gather`.
    pub kind: &'d str,
    /// For an instruction that waits for the end, the one that started it.
    pub start: Option<InstructionId>,
}

/// `None` for what neither communicates, nor starts to, nor waits for it.
pub fn communication(model: Model<'_>, id: InstructionId) -> Result<Option<Communication<'_>>> {
    let (kind, start, is_done) = match model.operations()?.of(model, id)?.filter(|it| it.kind.is_collective())
    {
        Some(operation) => (operation.kind.name(), operation.start, operation.done == id),
        // A send is counted at its recv, and has no record of its own.
        None => {
            let (start, is_done) = (first_step(model, id), model.module[id].opcode.has(Traits::ASYNC_DONE));
            if !model.module[start].opcode.has(Traits::COMMUNICATION) {
                return Ok(None);
            }
            (without_start(model.module[start].opcode).name(), start, is_done)
        }
    };
    Ok(Some(Communication { kind, start: Some(start).filter(|&start| is_done && start != id) }))
}

/// Whether the instruction only begins, continues or awaits work that runs beside the schedule.
pub fn only_signals(model: Model<'_>, id: InstructionId) -> Result<bool> {
    let is_an_end = |operation: &Operation| {
        operation.start != operation.done && [operation.start, operation.done].contains(&id)
    };
    Ok(model.module[id].opcode.has(Traits::ASYNC_START | Traits::ASYNC_UPDATE | Traits::ASYNC_DONE)
        || model.operations()?.of(model, id)?.is_some_and(is_an_end))
}
