//! A total split by the op_name, source line or opcode that each part comes from.

use std::borrow::Cow;

use hashbrown::HashMap;
use num_bigint::BigUint;

use super::Costs;
use crate::analysis::calls::CallKind;
use crate::analysis::origins::{MAX_PREFIX_BYTES, under, written_line};
use crate::ir::spelling::Put;
use crate::ir::{ComputationId, InstructionId};
use crate::schema::Opcode;
use crate::source::diagnostic::Result;

/// Telling apart the callers of shared functions can take exponential time. Past this many extra steps, a
/// function keeps its own relative names.
const MAX_EXTRA_STEPS: usize = 200_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Label {
    OpName,
    /// The user's `file:line`.
    Source,
    /// The same, and after ` > ` the library's line inside it.
    SourceAndLibrary,
    Opcode,
}

/// One way in which a computation is reached.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Context<'d> {
    /// The op_name of the enclosing call.
    prefix: Cow<'d, [u8]>,
    /// The label of instructions that have none.
    fallback: Cow<'d, [u8]>,
}

impl<'d> Costs<'d> {
    fn label(&self, label: Label, id: InstructionId) -> Cow<'d, [u8]> {
        let document = self.model.document;
        match label {
            Label::Opcode => document.opcode_name(id).into(),
            Label::OpName => self.model.origins().direct_op_name(document, id),
            Label::Source | Label::SourceAndLibrary => {
                let origins = self.model.origins();
                let Some(source) = origins.direct_source(document, id) else { return Cow::default() };
                let Some((file, line)) = origins.users_line(document, source.id) else {
                    return Cow::default();
                };
                let mut place = file.into_owned();
                place.put(":").int(line.into());
                if label == Label::SourceAndLibrary
                    && origins.library_depth(document, &document.metadata(source.id)) > 0
                    && let Some((file, line)) = written_line(document, source.id)
                {
                    place.put(" > ").put(&*file).put(":").int(line.into());
                }
                place.into()
            }
        }
    }

    fn own_shares(
        &self,
        label: Label,
        computation: ComputationId,
    ) -> Result<HashMap<Cow<'d, [u8]>, BigUint>> {
        let mut shares = HashMap::new();
        for id in self.model.module.body(computation) {
            if let Some(amount @ 1..) = self.own(computation, id)? {
                *shares.entry(self.label(label, id)).or_default() += amount;
            }
        }
        Ok(shares)
    }

    /// They add up to the total. What has no such label is under the empty one.
    pub fn shares(&self, label: Label) -> Result<HashMap<Cow<'d, [u8]>, BigUint>> {
        let module = self.model.module;
        let mut shares: HashMap<_, BigUint> = HashMap::new();
        let mut contexts = vec![HashMap::<Context<'d>, BigUint>::new(); module.computations.len()];
        for root in &self.graph.roots {
            contexts[root.index()].insert(Context::default(), 1u8.into());
        }
        let mut steps_left = MAX_EXTRA_STEPS;
        for computation in module.computation_ids().rev() {
            let mut reached = std::mem::take(&mut contexts[computation.index()]);
            if reached.is_empty() || self.totals[computation.index()] == BigUint::ZERO {
                continue;
            }
            let own = self.own_shares(label, computation)?;
            let calls: Vec<_> =
                self.counted_calls(computation).map(|call| (call, self.label(label, call.caller))).collect();
            match steps_left.checked_sub((reached.len() - 1) * (own.len() + calls.len())) {
                Some(left) => steps_left = left,
                None => reached = HashMap::from([(Context::default(), reached.values().sum())]),
            }
            for (context, times) in &reached {
                let or_fallback =
                    |name: &Cow<'d, [u8]>| if name.is_empty() { &context.fallback } else { name }.clone();
                for (name, amount) in &own {
                    *shares.entry(under(&context.prefix, or_fallback(name))).or_default() += times * amount;
                }
                for (call, name) in &calls {
                    let mut inner = Context { prefix: context.prefix.clone(), ..Context::default() };
                    if label == Label::OpName && module[call.caller].opcode == Opcode::Call {
                        inner.prefix = under(&context.prefix, name.clone());
                    }
                    if matches!(label, Label::Source | Label::SourceAndLibrary)
                        || call.kind == CallKind::Fuses
                    {
                        inner.fallback = or_fallback(name);
                    }
                    if inner.prefix.len() > MAX_PREFIX_BYTES {
                        inner = Context::default();
                    }
                    *contexts[call.callee.index()].entry(inner).or_default() += times * call.times;
                }
            }
        }
        Ok(shares)
    }
}
