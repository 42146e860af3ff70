//! Whether a result may take over the memory of an operand that its instruction is the last to read.

use hashbrown::{HashMap, HashSet};

use super::in_place::maker;
use super::values::{ValueId, Values};
use crate::analysis::Model;
use crate::analysis::backends::Backend;
use crate::ir::{Array, ComputationId, InstructionId, Module};
use crate::schema::{Cost, Key, Opcode, Traits};

/// A parameter that reaches more of a fusion than this is taken as not reusable, so that time stays linear.
const MAX_REACH: usize = 2048;

pub struct Reuse<'d> {
    model: Model<'d>,
    values: &'d Values,
    is_gpu: bool,
    /// For each parameter of a fusion, all that it reaches, if it reaches them only element by element.
    reach: HashMap<InstructionId, Option<HashSet<InstructionId>>>,
}

/// Whether the user reads each element of this operand only for the same element of its result.
fn is_elementwise_on(module: &Module, user: InstructionId, operand: InstructionId) -> bool {
    let opcode = module[user].opcode;
    if opcode == Opcode::DynamicUpdateSlice {
        return module.operands(user).skip(1).all(|other| other != operand);
    }
    let count = |id| module.shape(id).array().and_then(Array::element_count);
    opcode.has(Traits::ELEMENTWISE) && (opcode != Opcode::BitcastConvert || count(user) == count(operand))
}

impl<'d> Reuse<'d> {
    pub fn new(model: Model<'d>, values: &'d Values) -> Self {
        Self { model, values, is_gpu: model.backend() == Backend::Gpu, reach: HashMap::new() }
    }

    /// `position` counts the operands of the instruction that makes `result`.
    pub fn allows(&mut self, result: ValueId, position: usize) -> bool {
        let (module, values) = (self.model.module, self.values);
        let (user, element) =
            (values[result].instruction, values.index_of(result).first().map(|&at| at as usize));
        let Some(operand) = module.operands(user).nth(position) else { return false };
        let arrays =
            module.shape(operand).array().zip(values.shape(module, result).and_then(|shape| shape.array()));
        let Some((given, made)) = arrays else { return false };
        let opcode = module[user].opcode;
        if let Some(body) = module.callees(user).next().filter(|_| opcode == Opcode::Fusion) {
            let Some(parameter) = module.parameters(body).nth(position) else { return false };
            return if self.is_gpu {
                self.gpu_fusion_allows(body, parameter, element, given, made)
            } else {
                given == made && self.fusion_allows(user, body, parameter)
            };
        }
        if given != made || opcode == Opcode::Copy {
            false
        } else if opcode.cost() == Cost::Sort {
            self.model.document.users(operand).len() == 1 && element.unwrap_or(0) == position
        } else if opcode.cost() == Cost::TriangularSolve {
            position == 1
        } else {
            opcode.has(Traits::ELEMENTWISE)
        }
    }

    fn fusion_allows(
        &mut self,
        fusion: InstructionId,
        body: ComputationId,
        parameter: InstructionId,
    ) -> bool {
        let module = self.model.module;
        match module.attributes(fusion).word(Key::FusionKind) {
            Some("kLoop" | "kInput") => self.reach(parameter).is_some(),
            // A product may be added onto its operand.
            Some("kOutput") => {
                let root = module.root(body);
                let is_product =
                    |id: InstructionId| matches!(module[id].opcode.cost(), Cost::Dot | Cost::Convolution);
                module[root].opcode == Opcode::Add
                    && module.operands(root).any(is_product)
                    && self.model.document.users(parameter) == [root]
            }
            _ => false,
        }
    }

    /// On a GPU, only the count and the width of the elements must agree.
    fn gpu_fusion_allows(
        &mut self,
        body: ComputationId,
        parameter: InstructionId,
        element: Option<usize>,
        given: &Array,
        made: &Array,
    ) -> bool {
        let module = self.model.module;
        let (output, _) = maker(module, (module.root(body), element));
        given.element_count() == made.element_count()
            && given.element.bits() == made.element.bits()
            && self.reach(parameter).is_some_and(|reach| reach.contains(&output))
    }

    fn reach(&mut self, parameter: InstructionId) -> Option<&HashSet<InstructionId>> {
        let (document, module, is_gpu) = (self.model.document, self.model.module, self.is_gpu);
        let search = || {
            // Only the emitter of reductions has read all of a row before it writes any of it. Triton's has not.
            let kind = document
                .callers(module.parent(parameter))
                .first()
                .and_then(|&it| module.attributes(it).word(Key::FusionKind));
            let reduces_first = is_gpu && kind == Some("kInput");
            let (mut reached, mut pending) = (HashSet::from([parameter]), vec![parameter]);
            while let Some(operand) = pending.pop() {
                for &user in document.users(operand) {
                    let opcode = module[user].opcode;
                    let ends_here = reduces_first && opcode == Opcode::Reduce;
                    let is_safe = ends_here
                        || opcode == Opcode::Tuple
                        || is_gpu && opcode == Opcode::Bitcast
                        || is_elementwise_on(module, user, operand) && !(is_gpu && opcode == Opcode::Copy);
                    if !is_safe || reached.len() > MAX_REACH {
                        return None;
                    }
                    if reached.insert(user) && !ends_here {
                        pending.push(user);
                    }
                }
            }
            Some(reached)
        };
        self.reach.entry(parameter).or_insert_with(search).as_ref()
    }
}
