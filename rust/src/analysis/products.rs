//! Matrix products and convolutions, however a backend spells them.

use std::borrow::Cow;

use super::Model;
use super::backends::gpu::{self, Precision};
use super::backends::jax;
use super::calls::Runs;
use super::certainty::Certainty;
use super::costs::{Contraction, Kernel, flops_of_product};
use super::operations::{Kind, summed_multiply};
use super::origins::written_op_name;
use crate::ir::{Attributes, InstructionId, Value};
use crate::schema::{ElementType, Key, Opcode, Traits};
use crate::source::diagnostic::Result;

/// How far back a factor is followed.
const MAX_STEPS: usize = 24;

pub struct Product<'d> {
    /// The `dot`, `convolution`, custom call or `reduce`.
    pub id: InstructionId,
    pub runs: &'d Runs,
    pub contraction: Contraction,
    /// That of the FLOPs of one run.
    pub certainty: Certainty,
    /// The element types of the factors as the program gave them.
    pub given_types: [Option<ElementType>; 2],
    /// A library's target, the emitter of the fusion around it, or else its opcode.
    pub kernel: Cow<'d, [u8]>,
}

/// The products that run, and the instructions that are products but do not say enough to be counted.
pub fn find(model: Model<'_>) -> Result<(Vec<Product<'_>>, Vec<InstructionId>)> {
    let (module, graph) = (model.module, model.calls()?);
    let operations =
        model.operations()?.work(model)?.iter().filter(|operation| operation.kind == Kind::Product);
    let mut ids: Vec<_> = operations.map(|operation| operation.inner).collect();
    ids.sort_unstable();
    ids.dedup();
    let (mut found, mut uncounted) = (Vec::new(), Vec::new());
    for (id, runs) in ids.into_iter().filter_map(|id| Some((id, graph.runs(module.parent(id))?))) {
        let (contractions, factors) = contractions(model, id);
        if contractions.is_empty() {
            uncounted.push(id);
        }
        let certainty = Kernel::new(model, id).map_or(Certainty::EXACT, |kernel| kernel.certainty());
        // Such an algorithm widens the factors on purpose.
        let asks_for_f32 = matches!(stated_precision(model, id).factor_type(), Some("f32" | "tf32"));
        for contraction in contractions {
            let given_types = [0, 1].map(|side| {
                let written = contraction.factors[side].array()?.element;
                if asks_for_f32 {
                    return Some(ElementType::F32);
                }
                Some(
                    factors
                        .get(side)
                        .and_then(|&factor| type_before_widening(model, factor))
                        .unwrap_or(written),
                )
            });
            found.push(Product {
                id,
                runs,
                contraction,
                certainty,
                given_types,
                kernel: kernel_name(model, id),
            });
        }
    }
    Ok((found, uncounted))
}

/// Whether `operand_precision=` has this word for either factor.
pub fn asks_for_precision(attrs: Attributes<'_>, word: &str) -> bool {
    matches!(attrs.stored(Key::OperandPrecision), Some(Value::Words(words)) if words.contains(&word))
}

pub fn stated_precision(model: Model<'_>, id: InstructionId) -> Precision {
    if model.module[id].opcode == Opcode::CustomCall {
        return gpu::stated_precision(model.document, id);
    }
    let attrs = model.module.attributes(id);
    Precision {
        is_highest: asks_for_precision(attrs, "highest"),
        algorithm: attrs.word(Key::DotAlgorithm).unwrap_or_default().to_owned(),
    }
}

/// The instructions that give a product's two factors.
pub fn factors_of(model: Model<'_>, id: InstructionId) -> Vec<InstructionId> {
    let module = model.module;
    if module[id].opcode != Opcode::Reduce {
        return module.operands(id).take(2).collect();
    }
    let unbroadcast = |factor: InstructionId| {
        module
            .operands(factor)
            .next()
            .filter(|_| module[factor].opcode == Opcode::Broadcast)
            .unwrap_or(factor)
    };
    module.operands(summed_multiply(model.document, id).unwrap_or(id)).map(unbroadcast).collect()
}

/// With the instructions that give the two factors.
fn contractions(model: Model<'_>, id: InstructionId) -> (Vec<Contraction>, Vec<InstructionId>) {
    let module = model.module;
    let factors = factors_of(model, id);
    if let Some(kernel) = Kernel::new(model, id) {
        return (kernel.contractions().unwrap_or_default(), factors);
    }
    let flops = if module[id].opcode == Opcode::Reduce {
        let multiply = summed_multiply(model.document, id).unwrap_or(id);
        model.size(multiply).elements.map(|count| 2 * count as u128)
    } else {
        flops_of_product(model, id)
    };
    let (Some(flops), &[left, right]) = (flops, &factors[..]) else { return (Vec::new(), factors) };
    let shapes = [left, right].map(|factor| module.shape(factor).clone());
    (vec![Contraction { factors: shapes, result: module.shape(id).clone(), flops }], factors)
}

fn kernel_name(model: Model<'_>, id: InstructionId) -> Cow<'_, [u8]> {
    let (document, module) = (model.document, model.module);
    if module[id].opcode == Opcode::CustomCall {
        return document.string(id, Key::CustomCallTarget);
    }
    let fusions =
        std::iter::successors(Some(id), |&inner| fusion_around(model, inner)).skip(1).take(MAX_STEPS);
    let emitter = fusions.filter_map(|fusion| gpu::fusion_emitter(document, fusion)).last();
    emitter.map_or(document.opcode_name(id).into(), |name| name.into_bytes().into())
}

fn fusion_around(model: Model<'_>, id: InstructionId) -> Option<InstructionId> {
    match *model.document.callers(model.module.parent(id)) {
        [caller] if model.module[caller].opcode == Opcode::Fusion => Some(caller),
        _ => None,
    }
}

/// A CPU has no `bf16` product, so its compiler converts each factor to `f32` just before. `None` unless it has.
fn type_before_widening(model: Model<'_>, factor: InstructionId) -> Option<ElementType> {
    let (module, element) = (model.module, |id| Some(model.module.shape(id).array()?.element));
    if element(factor)? != ElementType::F32 {
        return None;
    }
    // Back through fusions and changes of layout.
    let previous = |&id: &InstructionId| match module[id].opcode {
        Opcode::Convert | Opcode::GetTupleElement => None,
        Opcode::Fusion => Some(module.root(module.callees(id).next()?)),
        Opcode::Parameter => {
            let number = module.attributes(id).int(Key::ParameterNumber)?;
            module.operands(fusion_around(model, id)?).nth(number as usize)
        }
        opcode => module.operands(id).next().filter(|_| opcode.has(Traits::REPACKS)),
    };
    let first = std::iter::successors(Some(factor), previous).take(MAX_STEPS).last()?;
    if module[first].opcode != Opcode::Convert || jax::names_a_cast(&written_op_name(model.document, first)) {
        return None;
    }
    element(module.operands(first).next()?)
}
