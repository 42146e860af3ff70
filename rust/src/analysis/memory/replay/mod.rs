//! Turns XLA's own buffer assignment into live buffers.

mod checks;
mod clock;
mod offsets;
mod traces;

use hashbrown::HashSet;

use super::live_buffers::LiveBuffer;
use super::values::{Kind, Step, ValueId, Values};
use crate::analysis::Model;
use crate::analysis::backends;
use crate::ir::InstructionId;
use crate::ir::assignment::{Assignment, Event, Lifetimes, Role, Slice};
use crate::ir::spelling::Put;
use crate::schema::Opcode;
use crate::source::diagnostic::{Diagnostic, Result, fault, shown};

struct Replay<'a> {
    model: Model<'a>,
    values: &'a Values,
    assignment: &'a Assignment,
    /// Our value for each slice, where the schedule has one.
    known: Vec<Option<ValueId>>,
}

/// `None` if the assignment has no lifetimes, and ours cannot stand in for them.
pub fn live_buffers(
    model: Model<'_>,
    values: &Values,
    assignment: &Assignment,
) -> Result<Option<Vec<LiveBuffer>>> {
    let value_of = |slice: &Slice| values.find(slice.instruction?, &slice.index);
    let replay =
        Replay { model, values, assignment, known: assignment.slices.iter().map(value_of).collect() };
    replay.check_sizes()?;
    replay.check_complete()?;
    let mut live_buffers = replay.whole_run()?;
    if let Lifetimes::Ranges { sequence, ranges, .. } = &assignment.lifetimes {
        live_buffers.extend(replay.ranges(sequence, ranges)?);
        return Ok(Some(live_buffers));
    }
    let mut untraced = replay.temporaries();
    if let Lifetimes::Traces(traces) = &assignment.lifetimes {
        // A TPU's traces of its on-chip memory count shared buffers twice, and add up to more than the chip has.
        let is_wanted =
            |trace: &&Vec<Event>| trace.first().is_some_and(|first| replay.is_on_device(first.slice()));
        let traces: Vec<_> = traces.iter().filter(is_wanted).collect();
        live_buffers.extend(replay.traces(&traces)?);
        let allocation_of = |slice: usize| assignment.slices[slice].allocation;
        let traced: HashSet<_> =
            traces.iter().copied().flatten().map(|event| allocation_of(event.slice())).collect();
        untraced.retain(|&slice| !traced.contains(&allocation_of(slice)));
    }
    let own_range = |id: &Option<ValueId>| id.map(|id| (values[id].start, values[id].end));
    let ranges: Vec<_> = replay.known.iter().map(own_range).collect();
    // Our own lifetimes can stand in for XLA's only if both know the same values.
    let mut on_device = untraced.iter().filter(|&&slice| replay.is_on_device(slice)).peekable();
    if on_device.peek().is_some()
        && (on_device.any(|&slice| ranges[slice].is_none()) || !replay.missing(Kind::Joined).is_empty())
    {
        return Ok(None);
    }
    untraced.retain(|&slice| ranges[slice].is_some());
    live_buffers.extend(replay.by_offset(untraced, &ranges, |step| values.schedule[step as usize])?);
    Ok(Some(live_buffers))
}

impl Replay<'_> {
    fn label(&self, id: Option<InstructionId>, index: &[i64]) -> String {
        let mut label =
            id.map_or(&b"an unnamed value"[..], |id| self.model.document.instruction_name(id)).to_vec();
        shown(if index.is_empty() { &label } else { label.braced(index) })
    }

    fn about(&self, slice: usize, problem: &str) -> Diagnostic {
        let slice = &self.assignment.slices[slice];
        fault!(Assignment, "{} {problem}", self.label(slice.instruction, &slice.index))
    }

    /// The slices of the heaps that count towards the peak.
    fn temporaries(&self) -> Vec<usize> {
        let Assignment { slices, allocations, .. } = self.assignment;
        let counts = |slice: &Slice| allocations[slice.allocation].role == Role::Temporary && !slice.is_table;
        let mut found: Vec<_> =
            (0..slices.len()).filter(|&slice| counts(&slices[slice]) && slices[slice].bytes > 0).collect();
        // Small scratch arrays of offloads lie past the heap, with what borrows them, and are in no peak of XLA's.
        let is_scratch = |&&slice: &&usize| {
            let Slice { instruction, index, .. } = &slices[slice];
            self.is_on_device(slice)
                && instruction.is_some_and(|id| backends::is_offload_scratch(self.model.document, id, index))
        };
        let address = |slice: usize| (slices[slice].allocation, slices[slice].offset);
        let scratch: HashSet<_> = found.iter().filter(is_scratch).map(|&slice| address(slice)).collect();
        let is_apart = |&slice: &usize| scratch.contains(&address(slice));
        let in_heap = found.iter().filter(|&slice| self.is_on_device(*slice) && !is_apart(slice));
        let heap_end = in_heap.map(|&slice| slices[slice].offset + slices[slice].bytes).max();
        found.retain(|slice| !is_apart(slice) || Some(slices[*slice].offset) < heap_end);
        found
    }

    fn is_on_device(&self, slice: usize) -> bool {
        self.assignment.allocations[self.assignment.slices[slice].allocation].space == 0
    }

    /// `unnamed` stands in for an instruction that the text has no name for.
    fn live_buffer(&self, place: usize, steps: std::ops::Range<Step>, unnamed: InstructionId) -> LiveBuffer {
        let slice = &self.assignment.slices[place];
        let allocation = &self.assignment.allocations[slice.allocation];
        LiveBuffer {
            instruction: slice.instruction.unwrap_or(unnamed),
            index: slice.index.clone(),
            value: self.known[place],
            role: allocation.role,
            space: allocation.space,
            bytes: slice.bytes,
            steps,
        }
    }

    /// Arguments, outputs and constants, each under the name of the value that it is there for.
    fn whole_run(&self) -> Result<Vec<LiveBuffer>> {
        let (module, values, slices) = (self.model.module, self.values, &self.assignment.slices);
        let places: Vec<_> = (0..slices.len()).collect();
        let mut live_buffers = Vec::new();
        for group in places.chunk_by(|&a, &b| slices[a].allocation == slices[b].allocation) {
            let allocation = &self.assignment.allocations[slices[group[0]].allocation];
            if allocation.role == Role::Temporary {
                continue;
            }
            if group.iter().all(|&place| slices[place].bytes < allocation.bytes) {
                return Err(self.about(group[0], "is smaller than the allocation that is there for it"));
            }
            let rank = |&&place: &&usize| {
                let value = self.known[place].map(|id| &values[id]);
                let is_argument = value.is_some_and(|value| {
                    value.kind == Kind::Made && module[value.instruction].opcode == Opcode::Parameter
                });
                (is_argument, value.map(|value| value.end), slices[place].bytes)
            };
            let &place = group.iter().max_by_key(rank).unwrap_or(&group[0]);
            let live_buffer = self.live_buffer(place, 0..values.last_step() + 1, module.root(module.entry));
            live_buffers.push(LiveBuffer { bytes: allocation.bytes, ..live_buffer });
        }
        Ok(live_buffers)
    }
}
