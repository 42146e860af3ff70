//! The call graph, and how often each computation runs in one run of the module.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use num_bigint::BigUint;

use super::Model;
use super::backends::{self, Target};
use super::trip_counts::{Basis, TripCount, trip_count};
use crate::ir::{ComputationId, ComputationKind, InstructionId, Module};
use crate::schema::{Cost, Opcode, Traits};
use crate::source::diagnostic::{Result, fault};
use crate::source::limits::MAX_COUNT_BITS;
use crate::text::document::Document;

/// What an instruction does with a computation that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    /// Runs it whole, as a call, a loop or an async start does.
    Runs,
    /// Runs one such callee of several.
    Branch,
    /// Runs it whole, with no memory for the values inside.
    Fuses,
    /// Applies it to single elements, as a reduce does.
    Applies,
    /// An unknown opcode or custom call: answers say that they leave the callee out.
    Unknown,
}

impl CallKind {
    pub fn runs_whole(self) -> bool {
        matches!(self, Self::Runs | Self::Branch | Self::Fuses)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub caller: InstructionId,
    pub callee: ComputationId,
    pub kind: CallKind,
    /// For each run of the caller, with a loop of unknown length as one trip.
    pub times: u128,
    pub basis: Basis,
}

#[derive(Debug, Clone)]
pub struct Runs {
    /// With each loop of unknown length as one trip.
    pub times: BigUint,
    /// The least sure trip count around it.
    pub basis: Basis,
    /// In a branch, or in a loop that may end early, so that `times` is an upper bound.
    pub is_conditional: bool,
    pub is_fused: bool,
}

impl Runs {
    fn new(times: u8, is_fused: bool) -> Self {
        Self { times: times.into(), basis: Basis::NoLoop, is_conditional: false, is_fused }
    }
}

pub struct CallGraph {
    /// Of the computations that the entry reaches in any way, by the calling computation and then by caller.
    calls: Vec<Call>,
    ranges: Vec<std::ops::Range<u32>>,
    runs: Vec<Option<Runs>>,
    is_reached: Vec<bool>,
    is_fusion_body: Vec<bool>,
    /// The entry or, in a fragment, each computation that no other calls.
    pub roots: Vec<ComputationId>,
    /// The loops that run, in the order of the text.
    pub loops: Vec<(InstructionId, TripCount)>,
}

/// Refuses a count that nested calls and loops have multiplied past all meaning.
pub fn bounded(count: BigUint) -> Result<BigUint> {
    if count.bits() > MAX_COUNT_BITS {
        return Err(fault!(Limit, "calls and loops multiply a count past the limit of 2^{MAX_COUNT_BITS}"));
    }
    Ok(count)
}

fn kind_of(document: &Document, caller: InstructionId, callee: ComputationId) -> CallKind {
    let (module, opcode) = (&document.module, document.module[caller].opcode);
    if module[callee].kind == ComputationKind::Missing {
        CallKind::Unknown
    } else if opcode == Opcode::Fusion {
        CallKind::Fuses
    } else if opcode == Opcode::Conditional {
        CallKind::Branch
    } else if opcode.has(Traits::RUNS_CALLEES) || backends::target(document, caller) == Some(Target::Offload)
    {
        CallKind::Runs
    } else if matches!(opcode.cost(), Cost::CustomCall | Cost::Unknown) && !works_on_scalars(module, callee) {
        CallKind::Unknown
    } else {
        CallKind::Applies
    }
}

/// As a comparator or a reducer does.
fn works_on_scalars(module: &Module, id: ComputationId) -> bool {
    let is_scalar = |parameter| module.shape(parameter).array().is_some_and(|array| array.rank() == 0);
    module.parameters(id).len() >= 2 && module.parameters(id).all(is_scalar)
}

impl CallGraph {
    pub fn new(model: Model<'_>) -> Result<Self> {
        let (module, count) = (model.module, model.module.computations.len());
        let callees = model.document.callees();
        let mut graph = Self {
            calls: Vec::new(),
            ranges: vec![0..0; count],
            runs: vec![None; count],
            is_reached: vec![false; count],
            is_fusion_body: vec![false; count],
            roots: Vec::new(),
            loops: Vec::new(),
        };
        // Callees stand before their callers, so each is complete by the time that it is visited.
        for computation in module.computation_ids().rev() {
            if !graph.is_reached[computation.index()] {
                if computation != module.entry && !module.is_fragment {
                    continue;
                }
                graph.roots.push(computation);
                (graph.runs[computation.index()], graph.is_reached[computation.index()]) =
                    (Some(Runs::new(1, false)), true);
            }
            let start = graph.calls.len();
            for named in callees.of(computation).chunk_by(|a, b| a.0 == b.0) {
                graph.add_calls(model, computation, named);
            }
            // A proto holds its instructions in another order than its text has.
            graph.calls[start..].sort_by_key(|call| call.caller);
            graph.ranges[computation.index()] = start as u32..graph.calls.len() as u32;
            let outer = graph.runs[computation.index()].clone();
            for call in &graph.calls[start..] {
                graph.is_reached[call.callee.index()] = true;
                graph.is_fusion_body[call.callee.index()] |= call.kind == CallKind::Fuses;
                if let Some(outer) = outer.as_ref().filter(|_| call.kind.runs_whole()) {
                    add_runs(&mut graph.runs[call.callee.index()], outer, call)?;
                }
            }
        }
        graph.loops.sort_by_key(|entry| entry.0);
        Ok(graph)
    }

    /// Those of one instruction.
    fn add_calls(
        &mut self,
        model: Model<'_>,
        parent: ComputationId,
        named: &[(InstructionId, ComputationId)],
    ) {
        let (module, caller, first) = (model.module, named[0].0, self.calls.len());
        let count = (module[caller].opcode == Opcode::While).then(|| trip_count(model, caller));
        if let Some(count) = count.filter(|_| self.runs[parent.index()].is_some()) {
            self.loops.push((caller, count));
        }
        for &(_, callee) in named {
            // The condition comes second, and runs once more than the body.
            let extra = u128::from(self.calls.len() > first);
            let times = count.and_then(|count| count.trips).map_or(1, |trips| trips + extra);
            let basis = count.map_or(Basis::NoLoop, |count| count.basis);
            self.calls.push(Call {
                caller,
                callee,
                kind: kind_of(model.document, caller, callee),
                times,
                basis,
            });
        }
        if self.calls[first].kind == CallKind::Branch {
            // Only one branch runs, however many name the same computation.
            let mut seen = hashbrown::HashSet::new();
            let distinct: Vec<_> =
                self.calls.drain(first..).filter(|call| seen.insert(call.callee)).collect();
            self.calls.extend(distinct);
        }
    }

    pub fn calls_in(&self, id: ComputationId) -> &[Call] {
        let range = &self.ranges[id.index()];
        &self.calls[range.start as usize..range.end as usize]
    }

    /// Those of one instruction of `parent`.
    pub fn calls_of(&self, parent: ComputationId, caller: InstructionId) -> &[Call] {
        let all = self.calls_in(parent);
        &all[all.partition_point(|call| call.caller < caller)
            ..all.partition_point(|call| call.caller <= caller)]
    }

    /// Whether a fusion calls it.
    pub fn is_fusion_body(&self, id: ComputationId) -> bool {
        self.is_fusion_body[id.index()]
    }

    /// `None` unless the computation runs whole.
    pub fn runs(&self, id: ComputationId) -> Option<&Runs> {
        self.runs[id.index()].as_ref()
    }

    /// In any way at all.
    pub fn is_reached(&self, id: ComputationId) -> bool {
        self.is_reached[id.index()]
    }

    /// The computations that run whole, callees first.
    pub fn running(&self) -> impl DoubleEndedIterator<Item = (ComputationId, &Runs)> {
        let with_id =
            |(index, runs): (usize, &'_ Option<Runs>)| runs.is_some().then_some(ComputationId(index as u32));
        self.runs.iter().enumerate().filter_map(with_id).filter_map(|id| Some((id, self.runs(id)?)))
    }

    /// The instructions that run, and call computations in a way that is not known.
    pub fn unknown_callers(&self) -> Vec<InstructionId> {
        let calls = self.running().flat_map(|(id, _)| self.calls_in(id));
        let mut callers: Vec<_> =
            calls.filter(|call| call.kind == CallKind::Unknown).map(|call| call.caller).collect();
        callers.dedup();
        callers
    }

    /// How often each of these instructions runs, if every conditional takes the branch in which their amounts
    /// add up to most. Each amount is that of one run of its instruction.
    ///
    /// With 8 bytes in one branch and 6 in the other, the first runs once and the second never, so the
    /// amounts times their runs give 8. Only the callers of the instructions are visited.
    pub fn runs_in_costliest_branches(
        &self,
        document: &Document,
        amounts: &[(InstructionId, BigUint)],
    ) -> Vec<BigUint> {
        let module = &document.module;
        let mut pending: BTreeMap<ComputationId, BigUint> = BTreeMap::new();
        amounts.iter().for_each(|(id, amount)| *pending.entry(module.parent(*id)).or_default() += amount);
        // By the calling computation, each call that adds to it, with what it adds.
        let mut calls_from: HashMap<ComputationId, Vec<(Call, BigUint)>> = HashMap::new();
        let mut visited = Vec::new();
        while let Some((callee, mut total)) = pending.pop_first() {
            let mut calls = calls_from.remove(&callee).unwrap_or_default();
            calls.sort_by(|a, b| a.0.caller.cmp(&b.0.caller).then(b.1.cmp(&a.1)));
            calls.dedup_by(|later, first| {
                first.0.kind == CallKind::Branch && later.0.caller == first.0.caller
            });
            total += calls.iter().map(|call| &call.1).sum::<BigUint>();
            for &caller in document.callers(callee) {
                let parent = module.parent(caller);
                for call in self.calls_of(parent, caller) {
                    if call.callee == callee && call.kind.runs_whole() && self.runs(parent).is_some() {
                        calls_from.entry(parent).or_default().push((*call, &total * call.times));
                        pending.entry(parent).or_default();
                    }
                }
            }
            visited.push((callee, calls));
        }
        let mut times: HashMap<_, BigUint> = self.roots.iter().map(|&root| (root, 1u8.into())).collect();
        for (computation, calls) in visited.into_iter().rev() {
            let outer = times.get(&computation).cloned().unwrap_or_default();
            calls.iter().for_each(|(call, _)| *times.entry(call.callee).or_default() += &outer * call.times);
        }
        amounts.iter().map(|(id, _)| times.get(&module.parent(*id)).cloned().unwrap_or_default()).collect()
    }
}

fn add_runs(known: &mut Option<Runs>, outer: &Runs, call: &Call) -> Result<()> {
    let runs = known.get_or_insert_with(|| Runs::new(0, true));
    let added = if call.times == 1 { outer.times.clone() } else { &outer.times * call.times };
    runs.times = bounded(added + &runs.times)?;
    runs.basis = runs.basis.max(outer.basis).max(call.basis);
    runs.is_conditional |=
        outer.is_conditional || call.kind == CallKind::Branch || call.basis == Basis::Bounded;
    runs.is_fused &= outer.is_fused || call.kind == CallKind::Fuses;
    Ok(())
}
