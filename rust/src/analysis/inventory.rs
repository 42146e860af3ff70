//! Lists of the instructions that run, for comparisons and lint rules to look at one by one.

use std::borrow::Cow;

use hashbrown::HashSet;

use super::Model;
use super::backends::jax;
use super::memory::producers::Producers;
use super::origins::written_op_name;
use super::wrappers::innermost;
use crate::ir::InstructionId;
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::Result;

fn running(model: Model<'_>, opcode: Opcode) -> Result<impl Iterator<Item = InstructionId>> {
    let all = model.calls()?.running().flat_map(move |(id, _)| model.module.body(id));
    Ok(all.filter(move |&id| model.module[id].opcode == opcode))
}

pub fn constants(model: Model<'_>, least_bytes: i64) -> Result<Vec<InstructionId>> {
    Ok(running(model, Opcode::Constant)?.filter(|&id| model.size(id).bytes >= Some(least_bytes)).collect())
}

/// The conversions that the user wrote. The backward pass only casts back what the forward pass has cast.
pub fn casts(model: Model<'_>) -> Result<Vec<InstructionId>> {
    let is_users = |&id: &InstructionId| {
        let op_name = written_op_name(model.document, id);
        jax::names_a_cast(&op_name) && !jax::is_in_backward_pass(&op_name)
    };
    Ok(running(model, Opcode::Convert)?.filter(is_users).collect())
}

/// Each of the user's lines that runs, once.
pub fn source_lines(model: Model<'_>) -> Result<HashSet<(Cow<'_, [u8]>, i32)>> {
    let all = model.calls()?.running().flat_map(|(id, _)| model.module.body(id));
    Ok(all.filter_map(|id| model.origins().users_line(model.document, id)).collect())
}

/// A copy of an array into another just like it.
pub struct PlainCopy {
    /// The copy itself, or the fusion that only wraps it.
    pub id: InstructionId,
    /// What goes on to update the copy in place. `None` also without a schedule.
    pub updater: Option<InstructionId>,
}

/// Left out are a copy into another layout or memory, which is the compiler's own choice; one among other work in
/// a fusion, which takes no memory; and one of a constant, which costs about as much as to make another.
pub fn plain_copies(model: Model<'_>) -> Result<Vec<PlainCopy>> {
    let (document, module) = (model.document, model.module);
    let plain = |copy: InstructionId| {
        if module.shape(copy).array().is_none()
            || module.shape(copy) != module.shape(module.operands(copy).next()?)
        {
            return None;
        }
        let fusion =
            document.callers(module.parent(copy)).iter().find(|&&id| module[id].opcode == Opcode::Fusion);
        let id = fusion
            .map_or(Some(copy), |&fusion| Some(fusion).filter(|&it| innermost(document, it) == copy))?;
        let (original, producers) =
            (module.operands(id).next()?, model.values().ok().map(|values| Producers { model, values }));
        let maker = producers.and_then(|it| Some(it.maker(it.values.result(original)?))).unwrap_or(original);
        if matches!(module[maker].opcode, Opcode::Broadcast | Opcode::Constant) {
            return None;
        }
        Some(PlainCopy { id, updater: producers.and_then(|it| it.updater(it.values.result(id)?)) })
    };
    Ok(running(model, Opcode::Copy)?.filter_map(plain).collect())
}

/// The constants whose values the dump has left out, anywhere in the module.
pub fn elided_constants(model: Model<'_>) -> Vec<InstructionId> {
    let module = model.module;
    let is_elided = |&id: &InstructionId| {
        let value =
            module.attributes(id).get(Key::ConstantValue).filter(|_| module[id].opcode == Opcode::Constant);
        value.is_some_and(|attr| {
            let written =
                model.text.get(attr.payload as usize..module[id].text.end as usize).unwrap_or_default();
            // Most are short and whole, and need not be read.
            memchr::memmem::find(written, b"...").is_some()
                && crate::text::parser::literal::literal_of(module, model.text, id)
                    .is_some_and(|literal| literal.is_elided())
        })
    };
    module.instruction_ids().filter(is_elided).collect()
}
