//! The same instruction one compiler pass on or back, where names and shapes may both have changed.

use super::kinds::{Hashes, Kinds};
use super::pair_by;
use crate::analysis::Model;
use crate::analysis::origins::written_line;
use crate::analysis::wrappers::{innermost, next_step, previous_step, result_shape, without_start, wrapped};
use crate::ir::{Array, InstructionId, Module};
use crate::schema::{Key, Opcode, Traits};
use crate::source::limits::MAX_NESTING;

/// What can tell an instruction in another stage. A wrapper and what it wraps count as one: the work gives
/// the opcode, shape and attributes, and the site gives the name and the neighbours.
#[derive(Clone, Copy)]
struct Features {
    site: InstructionId,
    name: u64,
    opcode: u64,
    /// `None` without an op_name.
    op_name: Option<u64>,
    /// The last part of the op_name.
    primitive: u64,
    sizes: u64,
    source: u64,
    attributes: u64,
    operand_opcodes: u64,
    neighbours: u64,
    /// The element counts of the result and operands, for an instruction that is telling enough without metadata.
    volumes: Option<u64>,
    has_operands: bool,
}

/// What two instructions must share to be taken for one; `None` where the feature is missing.
type Evidence = fn(&Features) -> Option<Vec<u64>>;

/// From the surest to the weakest. One pass keeps most names, though a few passes hand all out anew.
const EVIDENCE: [Evidence; 12] = [
    |c| Some([c.name].into_iter().chain(c.all()).collect()),
    |c| Some(c.all().to_vec()),
    |c| Some(vec![c.name, c.opcode, c.op_name.unwrap_or(0), c.sizes, c.source]),
    |c| Some(vec![c.opcode, c.op_name.unwrap_or(0), c.sizes, c.source, c.attributes, c.operand_opcodes]),
    |c| Some(vec![c.name, c.opcode, c.op_name.unwrap_or(0), c.source]),
    |c| Some(vec![c.opcode, c.op_name?, c.sizes, c.source]),
    |c| Some(vec![c.name, c.opcode, c.sizes]),
    |c| Some(vec![c.opcode, c.op_name?, c.source, c.attributes]),
    |c| Some(vec![c.opcode, c.op_name?, c.source]),
    // Inlining a function with several callers gives each copy its caller's op_name in front, and source.
    |c| c.op_name.map(|_| vec![c.opcode, c.primitive, c.sizes, c.attributes]),
    // Some passes drop the metadata.
    |c| Some(vec![c.opcode, c.volumes?]),
    // A rewrite into another opcode inherits the metadata.
    |c| Some(vec![c.op_name.filter(|_| c.has_operands)?, c.sizes, c.source]),
];

impl Features {
    fn all(&self) -> [u64; 7] {
        [
            self.opcode,
            self.op_name.unwrap_or(0),
            self.sizes,
            self.source,
            self.attributes,
            self.operand_opcodes,
            self.neighbours,
        ]
    }
}

struct Stage<'d> {
    model: Model<'d>,
    hashes: &'d Hashes,
    kinds: Kinds<'d>,
}

fn dimensions(module: &Module, id: InstructionId) -> Option<&[crate::ir::shape::Dim]> {
    result_shape(module, id).array().map(|array| &array.dims[..])
}

impl<'d> Stage<'d> {
    fn new(model: Model<'d>, hashes: &'d Hashes) -> Self {
        Self { model, hashes, kinds: Kinds::new(model, hashes) }
    }

    /// The outermost wrapper that stands for an instruction.
    fn site(&self, id: InstructionId) -> InstructionId {
        let (document, module) = (self.model.document, self.model.module);
        let outwards = |&inner: &InstructionId| {
            let caller = self.model.origins().sole_caller(module.parent(inner));
            caller.filter(|&caller| {
                module.root(module.parent(inner)) == inner && wrapped(document, caller) == Some(inner)
            })
        };
        std::iter::successors(Some(id), outwards).take(MAX_NESTING as usize).last().unwrap_or(id)
    }

    /// The first step of an async chain, or the instruction itself.
    fn start(&self, id: InstructionId) -> InstructionId {
        std::iter::successors(Some(id), |&step| previous_step(self.model.module, step))
            .take(MAX_NESTING as usize)
            .last()
            .unwrap_or(id)
    }

    /// The last step of an async chain, or the instruction itself.
    fn done(&self, id: InstructionId) -> InstructionId {
        std::iter::successors(Some(id), |&step| next_step(self.model.document, step))
            .take(MAX_NESTING as usize)
            .last()
            .unwrap_or(id)
    }

    fn work(&self, id: InstructionId) -> InstructionId {
        innermost(self.model.document, self.start(id))
    }

    fn opcode(&self, id: InstructionId) -> u64 {
        let work = self.work(id);
        match self.model.module[work].opcode {
            Opcode::Unknown => self.hashes.of(self.model.document.opcode_name(work)),
            known => self.hashes.of(without_start(known)),
        }
    }

    fn op_name(&self, id: InstructionId) -> std::borrow::Cow<'d, [u8]> {
        self.model.origins().op_name(self.model.document, id)
    }

    /// A rewrite hands the metadata to its last instruction, often a reshape of the one that does the work.
    fn holder(&self, id: InstructionId) -> InstructionId {
        let sole_repacker = |&each: &InstructionId| match self.model.document.users(each) {
            &[user] if self.model.module[self.work(user)].opcode.has(Traits::REPACKS) => Some(user),
            _ => None,
        };
        std::iter::successors(Some(id), sole_repacker)
            .take(4)
            .find(|&each| !self.op_name(each).is_empty())
            .unwrap_or(id)
    }

    fn features(&mut self, site: InstructionId) -> Features {
        let (model, hashes, work) = (self.model, self.hashes, self.work(site));
        let (document, module) = (model.document, model.module);
        let (holder, attributes) = (self.holder(site), self.kinds.attributes(work));
        let op_name = self.op_name(holder);
        let source =
            model.origins().source(document, holder).and_then(|holder| written_line(document, holder.id));
        let operands =
            module.operands(site).map(|each| hashes.of((self.op_name(each), dimensions(module, each))));
        let mut users: Vec<_> =
            document.users(self.done(site)).iter().map(|&user| hashes.of(self.op_name(user))).collect();
        users.sort_unstable();
        users.dedup();
        let is_telling = module[site].operands.len > 1
            && module.attributes(work).attrs.iter().any(|attr| attr.key != Key::Metadata);
        let counts = std::iter::once(work)
            .chain(module.operands(site))
            .map(|each| hashes.of(module.shape(each).total(Array::element_count)));
        Features {
            site,
            name: hashes.of(document.instruction_name(site)),
            opcode: self.opcode(site),
            op_name: (!op_name.is_empty()).then(|| hashes.of(&op_name)),
            primitive: hashes.of(op_name.rsplit(|&byte| byte == b'/').next()),
            sizes: hashes.of((
                result_shape(module, work).array().map(|array| array.element),
                dimensions(module, work),
            )),
            source: hashes.of(source),
            attributes: hashes.of((attributes, module.attributes(work).int(Key::ParameterNumber))),
            operand_opcodes: hashes.of_all(module.operands(site).map(|each| self.opcode(each))),
            neighbours: hashes.of_all(operands.chain(users)),
            volumes: is_telling.then(|| hashes.of_all(counts)),
            has_operands: module[site].operands.len > 0,
        }
    }

    /// The sites with this opcode, or with this op_name of their own.
    fn look_alikes(&mut self, opcode: u64, op_name: &[u8]) -> Vec<Features> {
        let (document, module) = (self.model.document, self.model.module);
        let has_name =
            |id| !op_name.is_empty() && *document.metadata(id).op_name.decode(document.text()) == *op_name;
        let is_site = |id| previous_step(module, id).is_none() && self.site(id) == id;
        let sites: Vec<_> = module
            .instruction_ids()
            .filter(|&id| (self.opcode(id) == opcode || has_name(id)) && is_site(id))
            .collect();
        sites.into_iter().map(|id| self.features(id)).collect()
    }

    /// Its look-alikes are matched along with it, so that one which vanishes does not take a sibling's place.
    fn site_in(&mut self, other: &mut Self, site: InstructionId) -> Option<InstructionId> {
        let (document, features) = (self.model.document, self.features(site));
        // One look through a stage costs less than its index of names.
        let is_namesake =
            |&id: &_| other.model.document.instruction_name(id) == document.instruction_name(site);
        let namesake = other.model.module.instruction_ids().find(is_namesake);
        if let Some(namesake) = namesake
            .filter(|&id| other.site(other.start(id)) == id && other.features(id).all() == features.all())
        {
            return Some(namesake);
        }
        let op_name = self.model.origins().direct_op_name(document, self.holder(site));
        let (mut ours, mut theirs) =
            (self.look_alikes(features.opcode, &op_name), other.look_alikes(features.opcode, &op_name));
        for evidence in EVIDENCE {
            let keyed =
                |features: &Features| (features.site, evidence(features).map(|key| self.hashes.of(key)));
            let pairs = pair_by(ours.iter().map(keyed), theirs.iter().map(keyed));
            if let Some(pair) = pairs.iter().find(|pair| pair.0 == site) {
                return Some(pair.1);
            }
            let (paired, taken): (hashbrown::HashSet<_>, hashbrown::HashSet<_>) = pairs.into_iter().unzip();
            ours.retain(|features| !paired.contains(&features.site));
            theirs.retain(|features| !taken.contains(&features.site));
        }
        None
    }
}

/// A wrapper is followed to a wrapper, and a done to a done, for as long as the other stage has one.
pub fn counterpart(from: Model<'_>, id: InstructionId, to: Model<'_>) -> Option<InstructionId> {
    let hashes = Hashes::default();
    let (mut ours, mut theirs) = (Stage::new(from, &hashes), Stage::new(to, &hashes));
    let start = ours.start(id);
    let site = ours.site_in(&mut theirs, ours.site(start))?;
    if start != id {
        return Some(theirs.done(site));
    }
    let mut layers =
        std::iter::successors(Some(site), |&outer| wrapped(to.document, outer)).take(MAX_NESTING as usize);
    Some(
        layers
            .find(|&layer| to.module[layer].opcode == from.module[id].opcode)
            .unwrap_or_else(|| theirs.work(site)),
    )
}
