//! The temporaries of a proto: the traces of XLA's heaps, event by event.

use super::Replay;
use super::clock::to_steps;
use crate::analysis::memory::live_buffers::LiveBuffer;
use crate::analysis::memory::values::Step;
use crate::ir::assignment::Event;
use crate::source::diagnostic::{Result, fault};
use crate::source::limits::MAX_HEAP_STEPS;

/// By slice: the slice that first allocated its memory; and for that one, how many hold the memory and
/// which live buffer is the latest.
struct Heap {
    owners: Vec<Option<usize>>,
    holders: Vec<(u32, usize)>,
}

impl Replay<'_> {
    pub(super) fn traces(&self, traces: &[&Vec<Event>]) -> Result<Vec<LiveBuffer>> {
        if traces.len() * self.values.schedule.len() > MAX_HEAP_STEPS {
            return Err(fault!(
                Limit,
                "the buffer assignment has too many heaps for a schedule of this length"
            ));
        }
        let mut heap = Heap { owners: vec![None; self.known.len()], holders: vec![(0, 0); self.known.len()] };
        let mut live_buffers = Vec::new();
        for trace in traces {
            live_buffers.extend(self.trace(trace, &mut heap)?);
        }
        match heap.holders.iter().position(|holders| holders.0 > 0) {
            Some(slice) => Err(self.about(slice, "is never freed")),
            None => Ok(live_buffers),
        }
    }

    /// Memory counts while any of the values that share it is live. A trace has the order of its events and no
    /// times, so those come from our own lifetimes.
    fn trace(&self, events: &[Event], heap: &mut Heap) -> Result<Vec<LiveBuffer>> {
        let (values, slices) = (self.values, &self.assignment.slices);
        let mut live_buffers: Vec<LiveBuffer> = Vec::new();
        // For each change, the step of the last allocation up to it, and the step that it would like.
        let (mut ticks, mut now) = (Vec::new(), 0);
        for &event in events {
            let tick = ticks.len() as Step;
            let (slice, owner) = match event {
                Event::Allocate(slice) => (slice, Some(slice)),
                Event::Share { slice, with } => (slice, heap.owners[with]),
                Event::Free(slice) => {
                    let owner = heap.owners[slice].filter(|&owner| heap.holders[owner].0 > 0);
                    let (count, turn) =
                        &mut heap.holders[owner.ok_or_else(|| self.about(slice, "is freed twice"))?];
                    *count -= 1;
                    if let Some(live_buffer) = live_buffers.get_mut(*turn).filter(|_| *count == 0) {
                        live_buffer.steps.end = tick;
                        ticks.push((now, self.known[slice].map_or(now, |id| values[id].end + 1)));
                    }
                    continue;
                }
            };
            let owner = owner.ok_or_else(|| self.about(slice, "shares memory that was never allocated"))?;
            if heap.owners[slice].replace(owner).is_some() {
                return Err(self.about(slice, "is allocated twice"));
            }
            let (count, turn) = &mut heap.holders[owner];
            if let Some(earlier) = live_buffers.get_mut(*turn).filter(|_| *count > 0) {
                earlier.steps.end = tick;
            }
            (*count, *turn) = (*count + 1, live_buffers.len());
            now = self.known[slice].map_or(now, |id| values[id].start.max(now));
            ticks.push((now, now));
            let live_buffer = self.live_buffer(slice, tick..tick, values.schedule[now as usize]);
            live_buffers.push(LiveBuffer { bytes: slices[owner].bytes, ..live_buffer });
        }
        let mut next = values.last_step();
        let mut steps = vec![0; ticks.len()];
        for (step, (earliest, wanted)) in steps.iter_mut().zip(ticks).rev() {
            next = wanted.min(next).max(earliest);
            *step = next;
        }
        to_steps(&mut live_buffers, &steps, values.schedule.len());
        Ok(live_buffers)
    }
}
