//! A fusion, a loop or a conditional runs its computations on its own execution thread.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};

use super::{Findings, Verifier};
use crate::ir::{ComputationId, ComputationKind, Text};
use crate::schema::{Opcode, Traits};
use crate::source::diagnostic::{Part, fault, shown};

impl Verifier<'_> {
    pub(super) fn thread(&self, id: ComputationId) -> Cow<'_, [u8]> {
        let written = self.module[id].execution_thread;
        if written == Text::default() { b"main"[..].into() } else { written.decode(self.document.text()) }
    }
}

pub(super) fn check(verifier: &Verifier<'_>, findings: &mut Findings) {
    let module = verifier.module;
    if module.computations.iter().all(|computation| computation.execution_thread == Text::default()) {
        return;
    }
    // Threads get numbers, since a long name may be compared for each of many calls.
    let names: Vec<_> = module.computation_ids().map(|id| verifier.thread(id)).collect();
    let mut numbers = HashMap::new();
    let threads: Vec<_> =
        names.iter().enumerate().map(|(number, name)| *numbers.entry(name).or_insert(number)).collect();
    // A computation on the wrong thread differs from its callers and from its callees, but is one fault.
    let mut reported = HashSet::new();
    // XLA moves what `fusion-start` calls onto the thread of the start.
    let is_written =
        |id: ComputationId| module[id].kind != ComputationKind::AsyncSugar && verifier.is_whole(id);
    for parent in module.computation_ids().rev().filter(|&parent| is_written(parent)) {
        for id in module.body(parent) {
            let opcode = module[id].opcode;
            if !opcode.has(Traits::RUNS_CALLEES)
                || opcode.is_async()
                || opcode == Opcode::Call
                || reported.contains(&parent)
            {
                continue;
            }
            let strays = || {
                module.callees(id).filter(|&callee| {
                    threads[callee.index()] != threads[parent.index()] && verifier.is_whole(callee)
                })
            };
            let Some(stray) = strays().find(|callee| !reported.contains(callee)) else { continue };
            let (wanted, found) = (&names[parent.index()], &names[stray.index()]);
            reported.extend(strays());
            if **found == *b"main" {
                reported.insert(parent);
            }
            let (name, wanted, found) = (verifier.computation_name(stray), shown(wanted), shown(found));
            let fault = fault!(
                ExecutionThread @ Part::Opcode,
                "computation {name} must run on its caller's thread \"{wanted}\", but runs on \"{found}\""
            );
            findings.add(id, Err(fault));
        }
    }
}
