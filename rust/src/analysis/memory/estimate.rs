//! Assigns memory as XLA would, for a module that comes without its buffer assignment.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::live_buffers::{LiveBuffer, hand_over};
use super::reusable::{MAX_OPERANDS_TRIED, ReusableAllocations, live_ranges};
use super::reuse::Reuse;
use super::values::{Kind, ValueId, Values};
use crate::analysis::Model;
use crate::analysis::backends;
use crate::ir::Module;
use crate::ir::assignment::Role;
use crate::schema::Opcode;

/// Temporaries borrow outputs in at most this many memory spaces. Real modules have outputs in one or two.
const MAX_REUSED_SPACES: usize = 8;

/// Arrays that must share their memory.
struct Buffer<'v> {
    values: &'v [ValueId],
    /// The value that it is known by: the argument, the constant or the output.
    name: ValueId,
    role: Role,
    bytes: i64,
}

fn buffer<'v>(
    module: &Module,
    values: &Values,
    members: &'v [ValueId],
    outputs: &HashSet<ValueId>,
) -> Buffer<'v> {
    let made_by = |opcode| {
        let is_it = |&&id: &&ValueId| {
            values[id].kind == Kind::Made && module[values[id].instruction].opcode == opcode
        };
        members.iter().find(is_it).copied()
    };
    let output = members.iter().copied().find(|id| outputs.contains(id));
    let (name, role) = match (made_by(Opcode::Parameter), made_by(Opcode::Constant), output) {
        (Some(argument), _, Some(_)) => (argument, Role::Donated),
        (Some(argument), _, None) => (argument, Role::Argument),
        (None, Some(constant), _) => (constant, Role::Constant),
        (None, None, Some(output)) => (output, Role::Output),
        (None, None, None) => (members[0], Role::Temporary),
    };
    Buffer {
        values: members,
        name,
        role,
        bytes: members.iter().map(|&id| values[id].bytes).max().unwrap_or(0),
    }
}

/// The operands of a value's instruction that are arrays, each with its position.
fn operands<'v>(
    module: &'v Module,
    values: &'v Values,
    id: ValueId,
) -> impl Iterator<Item = (usize, ValueId)> {
    // A fusion of many like operations reads the operands of its n-th result from about the n-th on.
    let all = module.operands(values[id].instruction);
    let results = module.shape(values[id].instruction).elements().map_or(1, <[_]>::len).max(1);
    let middle = values.index_of(id).first().map_or(0, |&element| element as usize * all.len() / results);
    let near = all.enumerate().skip(middle.saturating_sub(MAX_OPERANDS_TRIED / 2)).take(MAX_OPERANDS_TRIED);
    near.filter_map(|(position, operand)| Some((position, values.result(operand)?)))
}

/// By instruction, its turn among buffers of one size: callers before their callees, and then operands before
/// their users. That is not the schedule, so the values of a command buffer come after all those of the entry.
fn positions(model: Model<'_>) -> Vec<u32> {
    let module = model.module;
    let (order, mut positions) = (model.post_order(), vec![0; module.instructions.len()]);
    let callers_first = module.computation_ids().rev().flat_map(|id| &order[module[id].instructions.range()]);
    (0..).zip(callers_first).for_each(|(position, id)| positions[id.index()] = position);
    positions
}

pub fn live_buffers(model: Model<'_>, values: &Values) -> Vec<LiveBuffer> {
    let module = model.module;
    let outputs =
        values.result(module.root(module.entry)).map(|result| values.parts(result)).unwrap_or_default();
    let is_table = |&&id: &&ValueId| values[id].kind == Kind::Table;
    let mut live_buffers: Vec<_> =
        outputs.iter().filter(is_table).map(|&id| LiveBuffer::of(values, id, Role::Output)).collect();
    let outputs = outputs.into_iter().collect();
    let mut buffers: Vec<_> =
        values.buffers().map(|members| buffer(module, values, members, &outputs)).collect();
    buffers.retain(|buffer| buffer.bytes > 0);

    let mut reuse = Reuse::new(model, values);
    let heap = if model.backend().reuses_outputs() {
        let positions = positions(model);
        buffers.sort_by_cached_key(|buffer| {
            let position = buffer.values.iter().map(|&id| positions[values[id].instruction.index()]).min();
            (Reverse(buffer.bytes), buffer.role == Role::Temporary, position)
        });
        reuse_outputs(module, values, &buffers, &mut reuse)
    } else {
        buffers.iter().filter(|buffer| buffer.role == Role::Temporary).collect()
    };
    for buffer in buffers.iter().filter(|buffer| buffer.role != Role::Temporary) {
        live_buffers
            .push(LiveBuffer { bytes: buffer.bytes, ..LiveBuffer::of(values, buffer.name, buffer.role) });
    }
    fill_heap(model, values, heap, &mut reuse, &mut live_buffers);
    live_buffers
}

/// Puts temporaries into idle outputs, and gives those that found no room.
fn reuse_outputs<'b>(
    module: &Module,
    values: &Values,
    buffers: &'b [Buffer<'b>],
    reuse: &mut Reuse<'_>,
) -> Vec<&'b Buffer<'b>> {
    let mut may_follow = |earlier: ValueId, later: ValueId| {
        operands(module, values, later)
            .any(|(position, operand)| operand == earlier && reuse.allows(later, position))
    };
    let mut spaces: HashMap<i64, ReusableAllocations> = HashMap::new();
    let mut allocations: HashMap<ValueId, (i64, usize)> = HashMap::new();
    let mut heap = Vec::new();
    for buffer in buffers {
        let space = values[buffer.name].space;
        let allocation = match buffer.role {
            Role::Argument | Role::Constant => None,
            Role::Donated | Role::Output if spaces.len() >= MAX_REUSED_SPACES => None,
            Role::Donated | Role::Output => {
                let reusable =
                    spaces.entry(space).or_insert_with(|| ReusableAllocations::new(values.schedule.len()));
                Some(reusable.open(&live_ranges(values, buffer.values)))
            }
            Role::Temporary => spaces.get_mut(&space).and_then(|reusable| {
                let whole_results = buffer.values.iter().filter(|&&id| values.index_of(id).is_empty());
                let given = whole_results.flat_map(|&id| operands(module, values, id));
                let placed = given.filter_map(|(_, operand)| allocations.get(&values[operand].buffer));
                let of_operands: Vec<_> =
                    placed.filter(|place| place.0 == space).map(|place| place.1).collect();
                reusable.assign(&live_ranges(values, buffer.values), &of_operands, &mut may_follow)
            }),
        };
        if let Some(allocation) = allocation {
            allocations.insert(values[buffer.name].buffer, (space, allocation));
        } else if buffer.role == Role::Temporary {
            heap.push(buffer);
        }
    }
    heap
}

/// A result takes over an operand that dies with it, if neither shares its memory with any other value.
fn fill_heap(
    model: Model<'_>,
    values: &Values,
    mut heap: Vec<&Buffer<'_>>,
    reuse: &mut Reuse<'_>,
    live_buffers: &mut Vec<LiveBuffer>,
) {
    let module = model.module;
    heap.sort_unstable_by_key(|buffer| (values[buffer.name].start, values[buffer.name].end, buffer.name));
    // The place in `live_buffers` of each value that is alone in its memory, until another takes that over.
    let mut available: HashMap<ValueId, usize> = HashMap::new();
    for buffer in heap {
        let first = live_buffers.len();
        let live_buffer =
            |&id: &ValueId| LiveBuffer { bytes: buffer.bytes, ..LiveBuffer::of(values, id, Role::Temporary) };
        live_buffers.extend(buffer.values.iter().map(live_buffer));
        for later in first + 1..live_buffers.len() {
            hand_over(live_buffers, later - 1, later);
        }
        if backends::joins_in_place(model.document, values[buffer.name].instruction) {
            for (_, part) in operands(module, values, buffer.name) {
                available
                    .remove(&part)
                    .into_iter()
                    .for_each(|place| live_buffers[place].end_by(values[buffer.name].start));
            }
        }
        let &[id] = buffer.values else { continue };
        // XLA's heap does not look through a bitcast or a tuple here. The planner of on-chip memory does.
        let is_direct = |position, operand| {
            module.operands(values[id].instruction).nth(position) == Some(values[operand].instruction)
        };
        let is_taken_over = |&(position, operand): &(usize, ValueId)| {
            values[operand].end == values[id].start
                && (is_direct(position, operand)
                    || model.backend().reuses_indirect_operands(values[id].space))
                && available.contains_key(&operand)
                && reuse.allows(id, position)
        };
        let taken = operands(module, values, id).find(is_taken_over);
        if let Some(place) = taken.and_then(|(_, operand)| available.remove(&operand)) {
            live_buffers[place].end_by(values[id].start);
        }
        available.insert(id, first);
    }
}
