//! Finds the faults that XLA's parser lets through, each once, with its place in the text.
//!
//! Checks are of two sorts. Those in [`fit`] depend only on shapes and attributes, so an instruction like an
//! earlier one is not checked again, and [`causes`] can ask what another shape would have corrected. The others
//! look at the graph around an instruction.

mod aliases;
mod async_pairs;
mod async_shapes;
mod buffers;
mod calls;
mod carets;
mod causes;
mod channels;
mod collectives;
mod custom_calls;
mod entry;
mod fit;
mod fusions;
mod layouts;
mod origins;
mod shapes;
mod shardings;
mod threads;

#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell};

use hashbrown::HashSet;

use crate::analysis::backends;
use crate::ir::{ComputationId, ComputationKind, InstructionId, Module};
use crate::schema::{Key, Traits};
use crate::source::diagnostic::{Code, Diagnostic, Result, shown};
use crate::source::limits::MIN_VERIFIER_STEPS;
use crate::text::document::Document;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Whether one float type may stand for another, as it does in compiled modules.
    pub mixed_precision: bool,
}

pub struct Finding {
    /// `None` for the module header.
    pub instruction: Option<InstructionId>,
    pub diagnostic: Diagnostic,
}

/// In the order of the text.
pub fn verify(document: &Document, options: Options) -> Vec<Finding> {
    let verifier = Verifier::new(document, options);
    let (module, mut findings) = (verifier.module, Findings::default());
    let (mut shape_errors, mut sound) = (Findings::default(), fit::Memo::new(module));
    let mut annotated = HashSet::new();
    for computation in module.computation_ids() {
        if module[computation].kind == ComputationKind::AsyncSugar && !verifier.is_whole(computation) {
            continue;
        }
        for id in module.body(computation) {
            shape_errors.add(id, sound.check(&verifier, id));
            verifier.check_surroundings(computation, id, &mut annotated, &mut findings);
        }
    }
    shape_errors.add(None, entry::check_layout(&verifier, &[]));
    entry::check_aliases_and_donors(&verifier, &mut findings);
    layouts::check(&verifier, &mut findings);
    async_pairs::check(&verifier, &mut findings);
    fusions::check(&verifier, &mut findings);
    channels::check(&verifier, &mut findings);
    threads::check(&verifier, &mut findings);
    buffers::check(&verifier, &mut findings);

    let mut findings = causes::independent(&verifier, shape_errors.0, findings.0);
    if verifier.budget.get().is_none() {
        let message =
            "the module uses very large tuples or computations so often that some checks were left out";
        findings.push(Finding { instruction: None, diagnostic: Diagnostic::new(Code::Limit, message) });
    }
    carets::place(&verifier, &mut findings);
    findings
}

/// The first fault in these instructions that shows in shapes and attributes alone, whatever surrounds them.
pub fn check_fit(document: &Document, ids: impl IntoIterator<Item = InstructionId>) -> Result<()> {
    let verifier = Verifier::new(document, Options { mixed_precision: true });
    let mut sound = fit::Memo::new(verifier.module);
    ids.into_iter().try_for_each(|id| sound.check(&verifier, id))
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    #[inline]
    fn add(&mut self, instruction: impl Into<Option<InstructionId>>, outcome: Result<()>) {
        if let Err(diagnostic) = outcome {
            self.0.push(Finding { instruction: instruction.into(), diagnostic });
        }
    }
}

/// What every check may ask about the module.
struct Verifier<'m> {
    document: &'m Document,
    module: &'m Module,
    options: Options,
    shapes: shapes::Shapes,
    /// By computation: whether some of its text could not be read, so that its graph is not whole.
    is_damaged: Vec<bool>,
    /// By computation: how many parts the shapes of its parameters and its result have.
    signature_sizes: Vec<usize>,
    /// How many more steps may go to work that an instruction's own text does not bound. `None` once spent.
    budget: Cell<Option<usize>>,
    spans_slices: OnceCell<bool>,
}

impl<'m> Verifier<'m> {
    fn new(document: &'m Document, options: Options) -> Self {
        let module = &document.module;
        let has_stand_in = |id| module.body(id).any(|each| module[each].is_stand_in());
        let mut is_damaged: Vec<_> = module.computation_ids().map(has_stand_in).collect();
        let has_stand_ins = is_damaged.contains(&true);
        // What sugar stands for takes its shapes from each step of its chain, and one may be lost.
        for id in module
            .computation_ids()
            .filter(|&id| has_stand_ins && module[id].kind == ComputationKind::AsyncSugar)
        {
            let start = document.callers(id).first();
            is_damaged[id.index()] = start.is_none_or(|&start| is_damaged[module.parent(start).index()]);
        }
        let signature_size = |id| {
            let edges = module.parameters(id).chain([module.root(id)]);
            edges.map(|edge| module.shape(edge).node_count()).sum()
        };
        Self {
            document,
            module,
            options,
            shapes: shapes::Shapes::new(module, has_stand_ins),
            is_damaged,
            signature_sizes: module.computation_ids().map(signature_size).collect(),
            budget: Cell::new(Some(MIN_VERIFIER_STEPS.max(2 * module.text.range().len()))),
            spans_slices: OnceCell::new(),
        }
    }

    /// The checks of one instruction that look past shapes. `annotated` holds the pairs of a sharding or an
    /// origin and a shape that are known to fit.
    #[inline]
    fn check_surroundings(
        &self,
        parent: ComputationId,
        id: InstructionId,
        annotated: &mut HashSet<(u32, u32)>,
        findings: &mut Findings,
    ) {
        let instruction = &self.module[id];
        for attr in self.module.attributes(id).attrs {
            let check = match attr.key {
                Key::Sharding => shardings::check,
                Key::Origin => origins::check,
                _ => continue,
            };
            let pair = (attr.payload, instruction.shape.0);
            if annotated.contains(&pair) || self.shapes.is_unknown(instruction.shape) {
                continue;
            }
            // XLA's parser copies an async step's origin onto what it wraps, where it need not fit.
            if self.module[parent].kind != ComputationKind::AsyncSugar {
                findings.add(id, check(self, id, self.module.shape(id)).map(|()| _ = annotated.insert(pair)));
            }
        }
        if instruction.opcode.has(Traits::CONTROL_FLOW) {
            findings.add(id, shardings::check_control_flow(self, id));
        }
    }

    /// Takes steps out of the budget, and says whether there were enough.
    fn can_afford(&self, steps: usize) -> bool {
        let left = self.budget.get().and_then(|left| left.checked_sub(steps));
        self.budget.set(left);
        left.is_some()
    }

    fn spans_slices(&self) -> bool {
        *self.spans_slices.get_or_init(|| backends::spans_slices(self.document))
    }

    fn is_whole(&self, id: ComputationId) -> bool {
        !self.is_damaged[id.index()]
    }

    fn name(&self, id: InstructionId) -> String {
        shown(self.document.instruction_name(id))
    }

    fn computation_name(&self, id: ComputationId) -> String {
        shown(self.document.computation_name(id))
    }

    /// `replica_count=` or `num_partitions=`. A 1 is also what a module has that does not say.
    fn device_count(&self, key: Key) -> i64 {
        self.module.header().int(key).unwrap_or(1).max(1)
    }
}
