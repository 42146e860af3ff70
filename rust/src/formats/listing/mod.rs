//! A module as rows of JSON for the report: one for each instruction, and two around each computation.

mod pieces;

use hashbrown::HashMap;
use pieces::{Link, Pieces, Style};
use serde_json::{Map, Value as Json, json};

use crate::analysis::Model;
use crate::analysis::costs::{Costs, Measure};
use crate::analysis::origins::written_line;
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::Key;
use crate::source::diagnostic::Result;

/// A constant can have a hundred thousand users.
const MAX_USERS: usize = 200;

pub fn head_row(module: &Module, id: ComputationId) -> usize {
    module[id].instructions.start as usize + 2 * id.index()
}

pub fn row(module: &Module, id: InstructionId) -> usize {
    id.index() + 2 * module.parent(id).index() + 1
}

/// What many rows share, each numbered once, with the first instruction that has it.
#[derive(Default)]
pub struct Shared<K> {
    numbers: HashMap<K, usize>,
    pub firsts: Vec<InstructionId>,
}

impl<K: std::hash::Hash + Eq> Shared<K> {
    fn number(&mut self, key: K, id: InstructionId) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            self.firsts.push(id);
            self.firsts.len() - 1
        })
    }
}

/// The costs of one operation of the user's program: the FLOPs and the bytes, each with its costliest instruction.
#[derive(Default)]
pub struct Spending {
    pub totals: [f64; 2],
    pub costliest: [(f64, InstructionId); 2],
}

pub struct Listing<'d> {
    model: Model<'d>,
    costs: [Costs<'d>; 2],
    pub stacks: Shared<(i32, Vec<u8>, i32)>,
    pub shardings: Shared<[Option<u32>; 2]>,
    /// By op_name and stack.
    pub spendings: HashMap<(String, Option<usize>), Spending>,
}

impl<'d> Listing<'d> {
    pub fn new(model: Model<'d>) -> Result<Self> {
        let costs = [Costs::lenient(model, Measure::Flops)?, Costs::lenient(model, Measure::BytesAccessed)?];
        Ok(Self {
            model,
            costs,
            stacks: Shared::default(),
            shardings: Shared::default(),
            spendings: HashMap::new(),
        })
    }

    /// Hands each row over in turn.
    pub fn write(&mut self, mut take: impl FnMut(Json)) -> Result<()> {
        let (document, module) = (self.model.document, self.model.module);
        for parent in module.computation_ids() {
            let mut head = Pieces::default();
            head.push(Style::Keyword, if parent == module.entry { b"ENTRY " } else { b"" });
            head.push(Style::Definition, document.computation_name(parent));
            head.push(Style::Plain, b" {");
            let line = document.source.line(module[parent].text.start as usize);
            let callers = self.rows_of(document.callers(parent));
            take(
                json!({"line": line, "pieces": head.texts, "users": callers, "size": module.body(parent).len()}),
            );
            let runs = self
                .model
                .calls()?
                .runs(parent)
                .map(|runs| runs.times.to_string().parse().unwrap_or(f64::MAX));
            for id in module.body(parent) {
                take(Json::Object(self.instruction(parent, id, runs)));
            }
            take(json!({"pieces": [".}"]}));
        }
        Ok(())
    }

    fn rows_of(&self, ids: &[InstructionId]) -> Vec<usize> {
        ids.iter().take(MAX_USERS).map(|&id| row(self.model.module, id)).collect()
    }

    fn instruction(
        &mut self,
        parent: ComputationId,
        id: InstructionId,
        runs: Option<f64>,
    ) -> Map<String, Json> {
        let (document, module, origins) = (self.model.document, self.model.module, self.model.origins());
        let (pieces, size) = (Pieces::of(document, id), self.model.size(id));
        let target = |link: &Link| match *link {
            Link::Instruction(id) => row(module, id),
            Link::Computation(id) => head_row(module, id),
        };
        let holder = origins.source(document, id);
        let stack = holder.map(|holder| {
            let (file, line) = written_line(document, holder.id).unwrap_or_default();
            self.stacks
                .number((document.metadata(holder.id).stack_frame_id, file.into_owned(), line), holder.id)
        });
        let op_name = String::from_utf8_lossy(&origins.op_name(document, id)).into_owned();
        let stated = [Key::Sharding, Key::FrontendAttributes]
            .map(|key| module.attributes(id).get(key).map(|attr| attr.payload));
        let has_sharding =
            stated[0].is_some() || document.frontend_attribute(id, b"xla.sdy.sharding").is_some();
        let own = self.costs.each_ref().map(|costs| {
            let amount = costs.is_counted(parent).then(|| costs.own(parent, id).ok().flatten());
            amount.flatten().map_or(0.0, |amount| amount as f64)
        });
        self.spend(&op_name, stack, id, own.map(|amount| amount * runs.unwrap_or(0.0)));
        let fields = [
            ("line", json!(document.source.line(module[id].text.start as usize))),
            ("links", json!(pieces.links.iter().map(target).collect::<Vec<_>>())),
            ("pieces", json!(pieces.texts)),
            ("head", json!(head_row(module, parent))),
            ("users", json!(self.rows_of(document.users(id)))),
            ("bytes", json!(size.padded_bytes)),
            ("unpadded", json!(size.bytes.filter(|_| size.bytes != size.padded_bytes))),
            (
                "space",
                json!(module.shape(id).array().map(|array| array.memory_space()).filter(|&space| space != 0)),
            ),
            ("stack", json!(stack)),
            ("isGuess", json!(holder.is_some_and(|holder| holder.is_guess).then_some(true))),
            ("opName", json!(Some(op_name).filter(|name| !name.is_empty()))),
            ("sharding", json!(has_sharding.then(|| self.shardings.number(stated, id)))),
            ("runs", json!(runs)),
            ("flops", json!(Some(own[0]).filter(|&amount| amount > 0.0))),
            ("accessed", json!(Some(own[1]).filter(|&amount| amount > 0.0))),
        ];
        fields
            .into_iter()
            .filter(|field| !field.1.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn spend(&mut self, op_name: &str, stack: Option<usize>, id: InstructionId, amounts: [f64; 2]) {
        if amounts.iter().any(|&amount| amount > 0.0) {
            let spending = self.spendings.entry((op_name.to_owned(), stack)).or_default();
            for (measure, amount) in amounts.into_iter().enumerate() {
                spending.totals[measure] += amount;
                if amount > spending.costliest[measure].0 {
                    spending.costliest[measure] = (amount, id);
                }
            }
        }
    }
}
