//! The results that must be written into the memory of an operand.

use crate::ir::{InstructionId, Module, Value};
use crate::schema::{Key, Opcode, ShapeRule, Traits};
use crate::source::limits::MAX_NESTING;

/// A part of the result, and the part of an operand whose memory it takes.
pub struct InPlace {
    pub output: Vec<i64>,
    pub operand: usize,
    pub input: Vec<i64>,
}

/// Those that `output_to_operand_aliasing=` or `input_output_alias=` states.
pub fn stated(value: Option<&Value>) -> impl Iterator<Item = InPlace> {
    let aliases = if let Some(Value::Aliases(aliases)) = value { &aliases[..] } else { &[] };
    aliases.iter().map(|alias| InPlace {
        output: alias.output_index.clone(),
        operand: alias.input as usize,
        input: alias.input_index.clone(),
    })
}

pub fn pairs(module: &Module, id: InstructionId) -> Vec<InPlace> {
    let mut pairs: Vec<_> = stated(module.attributes(id).stored(Key::OutputToOperandAliasing)).collect();
    let opcode = module[id].opcode;
    if opcode.has(Traits::IN_PLACE) || opcode == Opcode::Fusion {
        let elements = module.shape(id).elements();
        for element in (0..elements.map_or(1, <[_]>::len)).map(|position| elements.map(|_| position)) {
            if let Some(operand) = updated_operand(module, id, element, 0) {
                let output = element.iter().map(|&position| position as i64).collect();
                pairs.push(InPlace { output, operand, input: Vec::new() });
            }
        }
    }
    // With four operands and slices, a permute writes into its second.
    if module.attributes(id).has(Key::PermuteSliceSizes) && module.operands(id).len() == 4 {
        let output = if opcode.has(Traits::ASYNC_START) { vec![1] } else { Vec::new() };
        pairs.push(InPlace { output, operand: 1, input: Vec::new() });
    }
    pairs
}

/// An array within a fusion: an instruction and, if its result is a tuple, which element.
pub type Inner = (InstructionId, Option<usize>);

/// Looks through tuples and bitcasts, to the instruction that makes the array.
pub fn maker(module: &Module, mut array: Inner) -> Inner {
    for _ in 0..MAX_NESTING {
        let (id, element) = array;
        let (opcode, mut operands) = (module[id].opcode, module.operands(id));
        let next = if opcode == Opcode::Tuple {
            element.and_then(|element| operands.nth(element)).map(|operand| (operand, None))
        } else if opcode == Opcode::GetTupleElement && element.is_none() {
            let element = module.attributes(id).int(Key::Index).map(|index| index as usize);
            operands.next().map(|operand| (operand, element))
        } else {
            operands.next().filter(|_| opcode == Opcode::Bitcast).map(|operand| (operand, element))
        };
        let Some(next) = next else { break };
        array = next;
    }
    array
}

/// Which parameter of its computation the instruction is.
pub fn parameter_number(module: &Module, id: InstructionId) -> Option<usize> {
    let number =
        module.attributes(id).int(Key::ParameterNumber).filter(|_| module[id].opcode == Opcode::Parameter);
    number.map(|number| number as usize)
}

/// The operand that one array of the result is an update of.
fn updated_operand(module: &Module, id: InstructionId, element: Option<usize>, depth: u32) -> Option<usize> {
    let opcode = module[id].opcode;
    if opcode.has(Traits::IN_PLACE) {
        let first = usize::from(opcode.shape_rule() == ShapeRule::RaggedAllToAll);
        return Some(first + element.unwrap_or(0));
    }
    // Fusions nest once or twice, and each level may be asked several times.
    let body = module.callees(id).next().filter(|_| opcode == Opcode::Fusion && depth < 3)?;
    let updated = |(inner, element): Inner| {
        let operand = updated_operand(module, inner, element, depth + 1).or_else(|| {
            let output: Vec<_> = element.iter().map(|&element| element as i64).collect();
            let mut pairs = stated(module.attributes(inner).stored(Key::OutputToOperandAliasing));
            pairs.find(|pair| pair.output == output && pair.input.is_empty()).map(|pair| pair.operand)
        })?;
        Some(maker(module, (module.operands(inner).nth(operand)?, None)))
    };
    let mut array = updated(maker(module, (module.root(body), element)))?;
    if module[array.0].opcode == Opcode::Fusion {
        array = updated(array)?;
    }
    parameter_number(module, array.0).filter(|_| array.1.is_none())
}
