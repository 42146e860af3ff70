//! What an instruction says apart from its name, metadata, operands and callees, as hashes.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::RandomState;
use hashbrown::HashMap;

use crate::analysis::Model;
use crate::analysis::backends::jax;
use crate::ir::devices::{Devices, Iota};
use crate::ir::literal::Literal;
use crate::ir::sharding::{Form, Leaf, Sharding};
use crate::ir::{Attr, InstructionId, Slot, Value};
use crate::schema::{Key, Opcode};
use crate::source::kernel_paths;
use crate::text::normalize::dumped_constant;
use crate::text::parser::literal::short_literal;
use crate::text::printer;

/// Past this many, an iota and a list of the same devices count as different.
const MAX_COMPARED_DEVICES: i64 = 1 << 14;

/// The fields of a kind. Python's `_traits.py` puts a difference in each into words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    Opcode,
    Shape,
    Sharding,
    /// A parameter's number, or a constant's value.
    Value,
    Attributes,
    FrontendAttributes,
    BackendConfig,
}

impl Field {
    pub const ALL: [Self; 7] = [
        Self::Opcode,
        Self::Shape,
        Self::Sharding,
        Self::Value,
        Self::Attributes,
        Self::FrontendAttributes,
        Self::BackendConfig,
    ];
}

#[derive(Clone, Copy)]
pub struct Kind {
    fields: [u64; Field::ALL.len()],
    pub whole: u64,
    /// The opcode and, for an instruction that only picks one of several values, which.
    pub slot: u64,
}

impl Kind {
    pub fn field(&self, field: Field) -> u64 {
        self.fields[field as usize]
    }
}

/// Hashes can be compared if they come from one of these. Its keys are random, so no text can be made to collide.
#[derive(Default)]
pub struct Hashes(RandomState);

impl Hashes {
    #[inline]
    pub fn of(&self, value: impl Hash) -> u64 {
        self.0.hash_one(value)
    }

    #[inline]
    pub fn hasher(&self) -> impl Hasher {
        self.0.build_hasher()
    }

    #[inline]
    pub fn of_all(&self, values: impl Iterator<Item = u64>) -> u64 {
        let mut hasher = self.hasher();
        values.for_each(|value| hasher.write_u64(value));
        hasher.finish()
    }
}

/// Most instructions share their kind with many others, so each is worked out once.
pub struct Kinds<'d> {
    model: Model<'d>,
    hashes: &'d Hashes,
    /// Whether a `get-tuple-element` counts only for its index, as where `%t#1` has dropped the rest.
    pub has_bare_elements: bool,
    pub all: Vec<Kind>,
    /// By a hash of the ids that an instruction holds.
    known: HashMap<u64, u32>,
    known_attributes: HashMap<u64, u64>,
    /// By id; 0 until it is needed.
    shapes: Vec<u64>,
    values: Vec<u64>,
}

impl<'d> Kinds<'d> {
    pub fn new(model: Model<'d>, hashes: &'d Hashes) -> Self {
        let module = model.module;
        Self {
            model,
            hashes,
            has_bare_elements: false,
            all: Vec::new(),
            known: HashMap::new(),
            known_attributes: HashMap::new(),
            shapes: vec![0; module.shapes.len()],
            values: vec![0; module.values.len()],
        }
    }

    /// What an attribute adds to a kind, as a number that is equal at least where the text is.
    #[inline(always)]
    fn signature(&self, attr: &Attr) -> Option<u64> {
        let payload = match attr.key {
            Key::Metadata | Key::ControlPredecessors | Key::Origin => return None,
            key if key.names_computations() => return None,
            // Channel numbers are handed out in turn, like the numbers in names.
            Key::ChannelId => 0,
            Key::ConstantValue => match short_literal(self.model.text, *attr) {
                Some(written) => return Some(self.hashes.of(written)),
                None => attr.payload,
            },
            _ => attr.payload,
        };
        Some((attr.key as u64) << 40 | (attr.slot as u64) << 32 | u64::from(payload))
    }

    /// The place of its kind in `all`.
    #[inline]
    pub fn index_of(&mut self, id: InstructionId) -> u32 {
        let instruction = &self.model.module[id];
        let key = self.key(id, (instruction.opcode as u64) << 32 | u64::from(instruction.shape.0), |_| true);
        if let Some(&index) = self.known.get(&key) {
            return index;
        }
        let kind = self.kind(id);
        self.all.push(kind);
        self.known.insert(key, self.all.len() as u32 - 1);
        self.all.len() as u32 - 1
    }

    /// A hash of `head` and of the chosen attributes.
    #[inline(always)]
    fn key(&self, id: InstructionId, head: u64, is_chosen: impl Fn(Key) -> bool) -> u64 {
        let mut hasher = self.hashes.hasher();
        hasher.write_u64(head);
        hasher.write_u64(self.context(id));
        for attr in self.model.module.attributes(id).attrs {
            if is_chosen(attr.key)
                && let Some(signature) = self.signature(attr)
            {
                hasher.write_u64(signature);
            }
        }
        hasher.finish()
    }

    /// What the printed attributes of a few opcodes depend on, beyond those that are written.
    #[inline(always)]
    fn context(&self, id: InstructionId) -> u64 {
        let module = self.model.module;
        if matches!(module[id].opcode, Opcode::Compare | Opcode::Outfeed | Opcode::Map) {
            module.operands(id).next().map_or(0, |operand| module[operand].shape.0.into())
        } else {
            module.async_computation(id).map_or(0, |wrapper| wrapper.0.into())
        }
    }

    #[inline(never)]
    fn kind(&mut self, id: InstructionId) -> Kind {
        let (document, module, hashes) = (self.model.document, self.model.module, self.hashes);
        let (opcode, attrs) = (module[id].opcode, module.attributes(id));
        let shape = &mut self.shapes[module[id].shape.index()];
        if *shape == 0 {
            *shape = hashes.of(module.shape(id));
        }
        let value = if opcode == Opcode::Constant {
            dumped_constant(module, self.model.text, id).map_or(0, |literal| self.literal(&literal))
        } else {
            attrs.int(Key::ParameterNumber).unwrap_or(-1) as u64
        };
        let mut fields = [
            hashes.of(document.opcode_name(id)),
            self.shapes[module[id].shape.index()],
            self.sharding(id),
            value,
            self.attributes(id),
            self.stored(attrs.get(Key::FrontendAttributes)),
            self.stored(attrs.get(Key::BackendConfig)),
        ];
        if self.has_bare_elements && opcode == Opcode::GetTupleElement {
            for field in [Field::Sharding, Field::FrontendAttributes, Field::BackendConfig] {
                fields[field as usize] = 0;
            }
        }
        let picked = attrs.int(Key::ParameterNumber).or(attrs.int(Key::Index));
        Kind { fields, whole: hashes.of(fields), slot: hashes.of((fields[0], picked)) }
    }

    /// The opcode's own attributes, as XLA prints them, so that a default equals its omission.
    pub fn attributes(&mut self, id: InstructionId) -> u64 {
        let is_own = |key| {
            !matches!(
                key,
                Key::Sharding
                    | Key::FrontendAttributes
                    | Key::BackendConfig
                    | Key::ConstantValue
                    | Key::ParameterNumber
            )
        };
        let key = self.key(id, self.model.module[id].opcode as u64, is_own);
        *self.known_attributes.entry(key).or_insert_with(|| {
            self.hashes.of(self.model.attribute_printer().print_compared_attributes(id).unwrap_or_default())
        })
    }

    /// As in XLA, one sharding on a tuple stands for one on each leaf.
    fn sharding(&mut self, id: InstructionId) -> u64 {
        let (attrs, shape) = (self.model.module.attributes(id), self.model.module.shape(id));
        let mut written = self.stored(attrs.get(Key::Sharding));
        if let Some(shardys) = self.model.document.frontend_attribute(id, jax::SHARDY_SHARDING) {
            written = self.hashes.of((written, shardys));
        }
        match attrs.sharding() {
            Some(Sharding::Leaf(_)) if shape.elements().is_some() => {
                self.hashes.of_all(std::iter::repeat_n(written, shape.leaf_count().max(1)))
            }
            Some(_) | None => written,
        }
    }

    /// 0 for an attribute that is absent or empty.
    fn stored(&mut self, attr: Option<Attr>) -> u64 {
        let Some(index) = attr.filter(|attr| attr.slot == Slot::Stored).map(|attr| attr.payload as usize)
        else {
            return 0;
        };
        if self.values[index] == 0 {
            let (text, hashes) = (self.model.text, self.hashes);
            self.values[index] = match &self.model.module.values[index] {
                Value::Sharding(Sharding::Leaf(leaf)) => self.leaf(leaf),
                Value::Sharding(Sharding::Tuple(leaves)) => {
                    hashes.of_all(leaves.iter().map(|leaf| self.leaf(leaf)))
                }
                Value::Dictionary(entries) if !entries.is_empty() => hashes
                    .of_all(entries.iter().map(|(key, value)| hashes.of((key.of(text), value.decode(text))))),
                // JSON counts by what it says, whatever its spacing and the order of its keys.
                Value::Text(config) if !config.is_empty(text) => {
                    let written = config.decode(text);
                    let config = kernel_paths::comparable(&written).map_or(written, Into::into);
                    serde_json::from_slice(&config)
                        .map_or_else(|_| hashes.of(&config), |json: serde_json::Value| hashes.of(json))
                }
                _ => 0,
            };
        }
        self.values[index]
    }

    fn leaf(&self, leaf: &Leaf) -> u64 {
        let mut plain = Leaf { metadata: Vec::new(), ..leaf.clone() };
        let mut listed = Vec::new();
        if let Form::Tiled(tiled) = &mut plain.form
            && tiled.devices.count() <= MAX_COMPARED_DEVICES
        {
            listed = tiled.devices.reordered(&Iota::plain(tiled.devices.count()));
            tiled.devices = Devices::List(Vec::new());
        }
        let mut printed = Vec::new();
        printer::sharding::write(&mut printed, self.model.text, &Sharding::Leaf(Box::new(plain)), false);
        self.hashes.of((printed, listed, leaf.reduction))
    }

    fn literal(&self, literal: &Literal) -> u64 {
        match literal {
            Literal::Array { data, .. } => self.hashes.of(data),
            Literal::Elided(_) => 0,
            Literal::Tuple(elements) => {
                self.hashes.of_all(elements.iter().map(|element| self.literal(element)))
            }
        }
    }
}
