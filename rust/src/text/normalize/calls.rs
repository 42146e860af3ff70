//! The call graph, and what it makes of each computation.

use crate::ir::{ComputationId, InstructionId, Module, Text};
use crate::schema::Opcode;

/// Every call, grouped by the calling computation, in the order that XLA holds the callers.
pub struct Callees {
    calls: Vec<(InstructionId, ComputationId)>,
    starts: Vec<u32>,
}

impl Callees {
    pub fn new(module: &Module) -> Self {
        let (mut calls, mut starts) = (Vec::new(), vec![0]);
        for computation in module.computation_ids() {
            for id in module.held_body(computation) {
                for callee in module.callees(id) {
                    calls.push((id, callee));
                }
            }
            starts.push(calls.len() as u32);
        }
        Self { calls, starts }
    }

    pub fn all(&self) -> &[(InstructionId, ComputationId)] {
        &self.calls
    }

    pub fn of(&self, id: ComputationId) -> &[(InstructionId, ComputationId)] {
        &self.calls[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Role {
    pub is_fused: bool,
    is_async: bool,
    /// Started by an async instruction, and only parameters and a root, so that sugar can stand for it.
    pub is_sugar: bool,
    pub thread: Text,
    /// How deep calls go from here, and how many instructions there are with every callee written inline.
    pub inline_depth: u32,
    pub inline_size: u64,
}

pub fn roles(module: &Module, callees: &Callees) -> Vec<Role> {
    let mut roles: Vec<Role> = Vec::with_capacity(module.computations.len());
    for id in module.computation_ids() {
        let mut role = Role {
            thread: module[id].execution_thread,
            inline_size: module[id].instructions.len.into(),
            ..Role::default()
        };
        for &(caller, callee) in callees.of(id) {
            let called = &mut roles[callee.index()];
            called.is_fused |= module[caller].opcode == Opcode::Fusion;
            if module[caller].opcode == Opcode::AsyncStart && !std::mem::replace(&mut called.is_async, true) {
                called.is_sugar = is_one_instruction(module, callee);
            }
            role.inline_depth = role.inline_depth.max(called.inline_depth + 1);
            role.inline_size = role.inline_size.saturating_add(called.inline_size);
        }
        roles.push(role);
    }
    spread_threads(module, callees, &mut roles);
    roles
}

/// Sugar within sugar has no spelling, so an async root does not count.
fn is_one_instruction(module: &Module, id: ComputationId) -> bool {
    let root = module.root(id);
    !module[root].opcode.is_async()
        && module.body(id).all(|inner| inner == root || module[inner].opcode == Opcode::Parameter)
}

/// An async instruction puts all that it reaches on its thread, and the last to do so wins.
fn spread_threads(module: &Module, callees: &Callees, roles: &mut [Role]) {
    let mut has_thread = vec![false; roles.len()];
    for &(_, started) in callees.calls.iter().rev().filter(|call| module[call.0].opcode == Opcode::AsyncStart)
    {
        let mut pending = vec![started];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut has_thread[id.index()], true) {
                roles[id.index()].thread = module[started].execution_thread;
                pending.extend(callees.of(id).iter().map(|call| call.1));
            }
        }
    }
}
