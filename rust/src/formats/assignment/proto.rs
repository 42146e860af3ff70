//! `BufferAssignmentProto`, with the traces of its heaps.

use hashbrown::HashMap;
use prost::Message;
use prost::bytes::Bytes;

use crate::formats::proto::messages::{BufferAssignment, HeapEvent};
use crate::ir::assignment::{Allocation, Assignment, Event, Flags, Lifetimes, Slice};
use crate::ir::{InstructionId, Module};
use crate::source::diagnostic::{Result, fault, shown};
use crate::text::document::Document;

/// Of an `HloModuleProto`, only the names and ids of the instructions.
#[derive(prost::Message)]
struct NamesOfModule {
    #[prost(message, repeated, tag = 3)]
    computations: Vec<NamesOfComputation>,
}

#[derive(prost::Message)]
struct NamesOfComputation {
    #[prost(message, repeated, tag = 2)]
    instructions: Vec<NameAndId>,
}

#[derive(prost::Message)]
struct NameAndId {
    #[prost(bytes = "vec", tag = 1)]
    name: Vec<u8>,
    #[prost(int64, tag = 35)]
    id: i64,
}

/// For each instruction of the text, the id of its namesake in the module's proto, or -1.
pub fn ids_by_name(document: &Document, module: &[u8]) -> Vec<i64> {
    let computations = NamesOfModule::decode(module).unwrap_or_default().computations;
    let all = computations.iter().flat_map(|computation| &computation.instructions);
    let ids: HashMap<_, _> = all.map(|each| (&each.name[..], each.id)).collect();
    let id_of = |id: InstructionId| {
        ids.get(document.instruction_name(id)).filter(|_| document.module[id].name.is_written())
    };
    document.module.instruction_ids().map(|id| id_of(id).copied().unwrap_or(-1)).collect()
}

/// With `has_sugar`, the module is from text, whose async sugar may have hidden some instructions' names.
pub fn read(module: &Module, data: Bytes, instruction_ids: &[i64], has_sugar: bool) -> Result<Assignment> {
    let proto = BufferAssignment::decode(data)
        .map_err(|error| fault!(Assignment, "{}", shown(error.to_string().as_bytes())))?;
    let instructions: HashMap<i64, InstructionId> =
        instruction_ids.iter().copied().zip(module.instruction_ids()).collect();
    let buffers: HashMap<_, _> = proto.logical_buffers.iter().map(|buffer| (buffer.id, buffer)).collect();
    let (mut assignment, mut slices) = (Assignment::default(), HashMap::new());
    for allocation in &proto.allocations {
        let flags = Flags {
            is_parameter: allocation.is_parameter,
            is_live_out: allocation.maybe_live_out,
            is_constant: allocation.is_constant,
            is_thread_local: allocation.is_thread_local,
        };
        let Some(role) = flags.role() else { continue };
        assignment.allocations.push(Allocation { bytes: allocation.size, space: allocation.color, role });
        for assigned in &allocation.assigned {
            let number = assigned.buffer_id;
            let buffer =
                buffers.get(&number).ok_or_else(|| fault!(Assignment, "buffer {number} is not defined"))?;
            let place = buffer.defined_at.clone().unwrap_or_default();
            let found = instructions.get(&place.instruction_id).and_then(|&id| {
                module.shape(id).subshape(&place.shape_index).map(|shape| (id, shape.array().is_none()))
            });
            if found.is_none() && !has_sugar {
                return Err(fault!(
                    Assignment,
                    "buffer {number} is the result of no instruction of the module"
                ));
            }
            let (instruction, is_table) = found.unzip();
            if slices.insert(number, assignment.slices.len()).is_some() || buffer.size > assigned.size {
                return Err(fault!(Assignment, "buffer {number} is assigned twice, or too little room"));
            }
            let slice = Slice {
                instruction,
                index: place.shape_index,
                allocation: assignment.allocations.len() - 1,
                offset: assigned.offset,
                bytes: buffer.size,
                is_table: is_table == Some(true),
            };
            assignment.push_slice(slice, buffer.color);
        }
    }
    // XLA drops the traces once a program is compiled.
    if !proto.traces.is_empty() {
        let traces =
            proto.traces.iter().map(|trace| trace.events.iter().map(|each| event(each, &slices)).collect());
        assignment.lifetimes = Lifetimes::Traces(traces.collect::<Result<_>>()?);
    }
    Ok(assignment)
}

fn event(proto: &HeapEvent, slices: &HashMap<i64, usize>) -> Result<Event> {
    let slice_of = |number: i64| {
        let found = slices.get(&number).copied();
        found.ok_or_else(|| fault!(Assignment, "a heap's trace names buffer {number}, which is not assigned"))
    };
    let slice = slice_of(proto.buffer_id)?;
    match proto.kind {
        0 => Ok(Event::Allocate(slice)),
        1 => Ok(Event::Free(slice)),
        2 => Ok(Event::Share { slice, with: slice_of(proto.shared_with)? }),
        kind => Err(fault!(Assignment, "a heap's trace has an event of the unknown kind {kind}")),
    }
}
