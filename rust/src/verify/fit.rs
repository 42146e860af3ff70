//! Whether an instruction's shape, operands, attributes and callees fit together.

use hashbrown::{HashMap, HashSet};

use super::shapes::{Facts, Likeness};
use super::{Verifier, aliases, async_shapes, calls, collectives, custom_calls};
use crate::infer::Operation;
use crate::ir::{Attributes, ComputationId, InstructionId, Module, Shape, Slot, Value};
use crate::schema::{Key, Opcode, ShapeRule, Traits};
use crate::source::diagnostic::{Part, Result, fault, require};

/// Shapes to take in place of those that are written, to learn whether they would correct a fault.
pub(super) type ShapeOverrides = [(InstructionId, Shape)];

pub(super) fn shape_of<'a>(
    module: &'a Module,
    overrides: &'a ShapeOverrides,
    id: InstructionId,
) -> &'a Shape {
    overrides.iter().find(|each| each.0 == id).map_or(module.shape(id), |each| &each.1)
}

/// One instruction under check. A check that takes a site may depend on nothing that [`Memo`] leaves out.
pub(super) struct Site<'a> {
    pub verifier: &'a Verifier<'a>,
    pub opcode: Opcode,
    pub attrs: Attributes<'a>,
    pub shape: &'a Shape,
    pub operands: Vec<&'a Shape>,
    overrides: &'a ShapeOverrides,
}

impl<'a> Site<'a> {
    pub fn new(verifier: &'a Verifier<'a>, id: InstructionId, overrides: &'a ShapeOverrides) -> Self {
        let module = verifier.module;
        Self {
            verifier,
            opcode: module[id].opcode,
            attrs: module.attributes(id),
            shape: shape_of(module, overrides, id),
            operands: module.operands(id).map(|operand| shape_of(module, overrides, operand)).collect(),
            overrides,
        }
    }

    pub fn parameters(&self, callee: ComputationId) -> impl ExactSizeIterator<Item = &'a Shape> + use<'a> {
        let (module, overrides) = (self.verifier.module, self.overrides);
        module.parameters(callee).map(move |id| shape_of(module, overrides, id))
    }

    pub fn result_of(&self, callee: ComputationId) -> &'a Shape {
        shape_of(self.verifier.module, self.overrides, self.verifier.module.root(callee))
    }

    pub fn are_alike(&self, a: &Shape, b: &Shape, likeness: Likeness) -> bool {
        self.verifier.shapes.are_alike(a, b, likeness)
    }

    pub fn infer(&self) -> Result<Option<Shape>> {
        let operation = Operation {
            opcode: self.opcode,
            operands: &self.operands,
            attrs: self.attrs,
            result_of: &|callee| self.result_of(callee).clone(),
            written: Some(self.shape),
        };
        operation.infer()
    }

    /// Stops at the first fault, since the later checks build on the earlier.
    pub fn check(&self) -> Result<()> {
        let inferred = self.infer()?;
        self.check_token_and_feed()?;
        calls::check(self)?;
        collectives::check_sizes(self)?;
        async_shapes::check(self)?;
        custom_calls::check(self)?;
        if let Some(inferred) = inferred {
            self.check_result(&inferred)?;
            self.check_one_float_type()?;
        }
        aliases::check(self)
    }

    fn check_token_and_feed(&self) -> Result<()> {
        let Some(last) = self.operands.last().filter(|_| self.opcode.has(Traits::TAKES_TOKEN)) else {
            return Ok(());
        };
        let (position, is_token) = (self.operands.len() - 1, last.is_token());
        require!(is_token, Operand @ position, "operand {position} must be token[], but is {last}");
        if let Some(Value::Shape(stated)) = self.attrs.stored(Key::OutfeedShape) {
            let data = self.operands[0];
            let agree = self.are_alike(stated, data, Likeness::Exact);
            require!(
                agree,
                Attribute @ Key::OutfeedShape,
                "outfeed_shape= must be that of the operand, {data}, but is {stated}"
            );
        }
        Ok(())
    }

    fn check_result(&self, inferred: &Shape) -> Result<()> {
        if self.are_alike(self.shape, inferred, Likeness::Exact) {
            return Ok(());
        }
        let likeness =
            if self.opcode.has(Traits::EXACT_TYPES) { Likeness::Exact } else { Likeness::AnyFloat };
        let only_floats_differ = self.are_alike(self.shape, inferred, likeness);
        if only_floats_differ && self.verifier.options.mixed_precision {
            return Ok(());
        }
        let likeness = if only_floats_differ { Likeness::Exact } else { likeness };
        let (written, inferred, place) = self.verifier.shapes.contrast(self.shape, inferred, likeness);
        let source = match self.attrs.callees().next().filter(|_| self.opcode.has(Traits::RUNS_CALLEES)) {
            Some(callee) => format!("computation {}", self.verifier.computation_name(callee)),
            None => format!("{} of these operands", self.opcode.name()),
        };
        let message = format!("{place}the shape is written as {written}, but {source} gives {inferred}");
        Err(if only_floats_differ {
            fault!(MixedPrecision @ Part::Shape, "{message}")
        } else {
            fault!(Shape @ Part::Shape, "{message}")
        })
    }

    fn check_one_float_type(&self) -> Result<()> {
        if self.verifier.options.mixed_precision || self.opcode.has(Traits::MIXES_FLOATS) {
            return Ok(());
        }
        let mut so_far = Facts::default();
        for (position, operand) in self.operands.iter().enumerate() {
            so_far = so_far.joined(self.verifier.shapes.facts_of(operand));
            if let [Some(first), Some(second)] = so_far.floats {
                let (first, second) = (first.name(), second.name());
                return Err(fault!(
                    MixedPrecision @ position,
                    "the operands must have one float type, but have {first} and {second}"
                ));
            }
        }
        Ok(())
    }
}

/// The instructions found sound so far, each as the ids of all that its check depends on.
///
/// The parser gives equal shapes and values equal ids, and a large module has few distinct instructions.
pub(super) struct Memo {
    /// By computation: equal for those whose parameters and result have the same shapes.
    signatures: Vec<u32>,
    sound: HashSet<Box<[u32]>>,
    key: Vec<u32>,
}

impl Memo {
    pub fn new(module: &Module) -> Self {
        let (mut seen, mut key) = (HashMap::<Box<[u32]>, u32>::new(), Vec::new());
        let mut signature = |id: ComputationId| {
            key.clear();
            key.extend(module.parameters(id).chain([module.root(id)]).map(|each| module[each].shape.0));
            seen.get(&key[..]).copied().unwrap_or_else(|| {
                seen.insert(key[..].into(), id.0);
                id.0
            })
        };
        let signatures = module.computation_ids().map(&mut signature).collect();
        Self { signatures, sound: HashSet::new(), key }
    }

    #[inline]
    pub fn check(&mut self, verifier: &Verifier<'_>, id: InstructionId) -> Result<()> {
        let (module, instruction) = (verifier.module, &verifier.module[id]);
        if instruction.opcode.has(Traits::BOOKKEEPING)
            && matches!(instruction.opcode.shape_rule(), ShapeRule::Written(_))
        {
            return Ok(());
        }
        self.key.clear();
        self.key.extend([instruction.opcode as u32, instruction.shape.0, instruction.operands.len]);
        self.key.extend(module.operands(id).map(|operand| module[operand].shape.0));
        let attrs = module.attributes(id);
        for attr in attrs.attrs {
            let payload = match attr.key {
                key if key.is_annotation() => continue,
                Key::FrontendAttributes
                    if !instruction.opcode.has(Traits::RUNS_CALLEES)
                        && !attrs.has(Key::OutputToOperandAliasing) =>
                {
                    continue;
                }
                Key::ChannelId => 0,
                _ if attr.slot == Slot::Computation => self.signatures[attr.payload as usize],
                _ => attr.payload,
            };
            self.key.extend([(attr.key as u32) << 8 | attr.slot as u32, payload]);
        }
        if self.sound.contains(&self.key[..])
            || !can_be_judged(verifier, id)
            || !verifier.can_afford(cost(verifier, id))
        {
            return Ok(());
        }
        Site::new(verifier, id, &[]).check()?;
        self.sound.insert(self.key[..].into());
        Ok(())
    }
}

/// About how many steps a check takes. Only calls and transfers look into the tuples that they are given.
pub(super) fn cost(verifier: &Verifier<'_>, id: InstructionId) -> usize {
    let module = verifier.module;
    let callees: usize =
        module.attributes(id).callees().map(|callee| verifier.signature_sizes[callee.index()]).sum();
    if callees == 0 && !module[id].opcode.has(Traits::COMMUNICATION) {
        return 1 + module.operands(id).len();
    }
    callees + module.operands(id).map(|operand| module.shape(operand).node_count()).sum::<usize>()
}

/// Whether all that the instruction takes and calls could be read.
pub(super) fn can_be_judged(verifier: &Verifier<'_>, id: InstructionId) -> bool {
    let module = verifier.module;
    let is_known =
        |each: InstructionId| !module[each].is_stand_in() && !verifier.shapes.is_unknown(module[each].shape);
    module.operands(id).all(is_known)
        && module.attributes(id).callees().all(|callee| verifier.is_whole(callee))
}
