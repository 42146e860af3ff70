//! Finds the instruction of each activity, and what its module says of it.

use hashbrown::HashMap;
use num_bigint::BigUint;

use super::trace::{Platform, Trace};
use crate::analysis::Model;
use crate::analysis::backends::gpu;
use crate::analysis::costs::{Costs, Measure};
use crate::analysis::trip_counts::Basis;
use crate::analysis::work;
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::{Opcode, Traits};
use crate::source::diagnostic::Result;

/// Why time has no instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Unnamed,
    CommandBuffer,
    NoModule,
    NotInModule,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Role {
    #[default]
    Computes,
    Communicates,
    /// A loop or a call whose parts have events of their own, or a copy outside any module.
    Neither,
}

impl Role {
    pub fn of_kernel(name: &[u8]) -> Self {
        if gpu::is_communication_kernel(name) {
            Self::Communicates
        } else if gpu::is_copy_event(name) {
            Self::Neither
        } else {
            Self::Computes
        }
    }
}

/// One for each activity.
#[derive(Clone, Default)]
pub struct Joined {
    pub instruction: Option<InstructionId>,
    pub gap: Option<Gap>,
    pub kind: String,
    pub role: Role,
    /// For the end of asynchronous communication: the activity that starts it.
    pub start: Option<u32>,
    /// The activity of the nearest loop, branch or call around it.
    pub parent: Option<u32>,
    /// The program and computation that it stands in, and those that it runs and that have events.
    pub home: Option<(u32, ComputationId)>,
    pub callees: Vec<ComputationId>,
    /// On a CPU: the activities whose results it takes, in order.
    pub operands: Vec<u32>,
    /// Of events; on a CPU, of executions.
    pub count: u128,
    /// How often the instruction ran, which may have taken several kernels each time.
    pub executions: u128,
    /// Of one execution.
    pub flops: Option<BigUint>,
    pub bytes: Option<BigUint>,
}

pub struct Join {
    pub activities: Vec<Joined>,
    /// By program: how often it ran on all devices together, if that can be told.
    pub runs: Vec<Option<u128>>,
}

/// `models` has an entry for each program.
pub fn join(trace: &Trace, models: &[Option<Model<'_>>]) -> Result<Join> {
    let mut activities: Vec<_> = (0..trace.activities.len() as u32).map(|at| unjoined(trace, at)).collect();
    let platforms = count(trace, &mut activities);
    let mut members = vec![Vec::new(); trace.programs.len()];
    for (place, activity) in trace.activities.iter().enumerate() {
        if let Some(program) = activity.program.filter(|_| activities[place].gap == Some(Gap::NoModule)) {
            members[program as usize].push(place as u32);
        }
    }
    let mut runs = Vec::new();
    for (program, (members, model)) in (0..).zip(members.iter().zip(models)) {
        let mut known = trace.runs.get(&program).copied();
        if let Some((model, first)) = model.zip(members.first()) {
            let platform = platforms[*first as usize];
            let found = find(trace, model, members, &mut activities);
            describe(model, (program, platform), &found, &mut activities)?;
            known = count_executions(model, platform, known, &found, &mut activities)?;
        }
        runs.push(known);
    }
    Ok(Join { activities, runs })
}

/// What can be told with no module.
fn unjoined(trace: &Trace, place: u32) -> Joined {
    let activity = &trace.activities[place as usize];
    let name = &activity.name[..];
    if activity.program.is_none() {
        let role = Role::of_kernel(name);
        return Joined { gap: Some(Gap::Unnamed), role, ..Joined::default() };
    }
    // XLA names an instruction for its opcode, unless a pass or the user knows better.
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or(name);
    let category =
        trace.descriptions.get(&place).map(|known| &known.category[..]).filter(|it| !it.is_empty());
    let traits = |wanted| Opcode::from_name(category.unwrap_or(stem)).is_some_and(|it| it.has(wanted));
    let mut joined = Joined { gap: Some(Gap::NoModule), ..Joined::default() };
    joined.kind = String::from_utf8_lossy(category.unwrap_or_default()).into_owned();
    if gpu::is_command_buffer(name) {
        joined.gap = Some(Gap::CommandBuffer);
    } else if traits(Traits::COMMUNICATION) {
        joined.role = Role::Communicates;
    } else if traits(Traits::CONTROL_FLOW) {
        joined.role = Role::Neither;
    }
    joined
}

/// Adds up the events, and returns each activity's platform. On each device, an instruction is taken to
/// have run as often as the kernel that took most of its time.
fn count(trace: &Trace, activities: &mut [Joined]) -> Vec<Platform> {
    let (mut platforms, mut longest) = (vec![Platform::Cpu; activities.len()], HashMap::new());
    for sum in &trace.sums {
        let (place, platform) = (sum.activity as usize, trace.devices[sum.device as usize].platform);
        activities[place].count += sum.count;
        platforms[place] = platform;
        if platform == Platform::Gpu {
            let best = longest.entry((place, sum.device)).or_insert((0, 0));
            *best = (sum.time, sum.count).max(*best);
        } else {
            activities[place].executions += sum.count;
        }
    }
    for ((place, _), (_, count)) in longest {
        activities[place].executions += count;
    }
    platforms
}

/// Each instruction that has events, with its activity.
fn find(trace: &Trace, model: Model<'_>, members: &[u32], all: &mut [Joined]) -> Vec<(InstructionId, u32)> {
    let (document, module) = (model.document, model.module);
    let mut found = Vec::new();
    for &place in members {
        let id = document.instructions_named(&trace.activities[place as usize].name).last();
        let runs_buffer =
            |id| module.callees(id).any(|it| gpu::is_command_buffer(document.computation_name(it)));
        let joined = &mut all[place as usize];
        match id {
            None => joined.gap = Some(Gap::NotInModule),
            Some(id) if runs_buffer(id) => {
                (joined.gap, joined.role) = (Some(Gap::CommandBuffer), Role::Computes)
            }
            Some(id) => {
                (joined.instruction, joined.gap) = (Some(id), None);
                found.push((id, place));
            }
        }
    }
    found
}

fn describe(
    model: Model<'_>,
    (program, platform): (u32, Platform),
    found: &[(InstructionId, u32)],
    all: &mut [Joined],
) -> Result<()> {
    let (module, places) = (model.module, found.iter().copied().collect::<HashMap<_, _>>());
    let mut has_events = vec![false; module.computations.len()];
    found.iter().for_each(|&(id, _)| has_events[module.parent(id).index()] = true);
    let mut parents = vec![None; module.computations.len()];
    for computation in module.computation_ids().rev() {
        let caller = model.origins().sole_caller(computation);
        parents[computation.index()] =
            caller.and_then(|id| places.get(&id).copied().or(parents[module.parent(id).index()]));
    }
    let costs = [Costs::lenient(model, Measure::Flops)?, Costs::lenient(model, Measure::BytesAccessed)?];
    let costs = costs.map(|costs| (costs.of_callees(), costs));
    for &(id, place) in found {
        let (joined, home, opcode) = (&mut all[place as usize], module.parent(id), module[id].opcode);
        (joined.home, joined.parent) = (Some((program, home)), parents[home.index()]);
        joined.callees = module.callees(id).filter(|callee| has_events[callee.index()]).collect();
        joined.callees.sort_unstable();
        joined.callees.dedup();
        if platform == Platform::Cpu {
            joined.operands = operands_with_events(module, id, &places);
        }
        let communication = work::communication(model, id)?;
        joined.kind = communication.as_ref().map_or_else(|| work::kind(model, id), |it| it.kind.to_owned());
        joined.role = match communication {
            Some(_) => Role::Communicates,
            None if joined.callees.is_empty() => Role::Computes,
            None => Role::Neither,
        };
        // A GPU's events are the work itself. Elsewhere, those of a start and a done only begin and await it.
        let only_signals = platform != Platform::Gpu && work::only_signals(model, id)?;
        if only_signals {
            joined.start = communication.and_then(|it| places.get(&it.start?).copied());
        }
        // What a GPU records for a loop or a branch is the copy of its predicate.
        let is_partial = platform == Platform::Gpu && opcode.has(Traits::CONTROL_FLOW);
        if !only_signals && !is_partial && joined.callees.is_empty() {
            [joined.flops, joined.bytes] = costs.each_ref().map(|(of_callees, costs)| {
                let inside = of_callees.get(&id).cloned().unwrap_or(Some(BigUint::ZERO))?;
                Some(inside + costs.own(home, id).ok().flatten()?)
            });
        }
    }
    Ok(())
}

/// Looks through what only names a value, as in `while(tuple(bitcast(get-tuple-element(x))))`.
fn operands_with_events(
    module: &Module,
    id: InstructionId,
    places: &HashMap<InstructionId, u32>,
) -> Vec<u32> {
    const MOST_VIEWS: usize = 8;
    let viewed = |&id: &InstructionId| {
        let is_view = matches!(module[id].opcode, Opcode::Bitcast | Opcode::GetTupleElement);
        module.operands(id).next().filter(|_| is_view)
    };
    let source = |id| std::iter::successors(Some(id), viewed).take(MOST_VIEWS).find_map(|it| places.get(&it));
    let mut found = Vec::new();
    for operand in module.operands(id) {
        if module[id].opcode.has(Traits::CONTROL_FLOW) && module[operand].opcode == Opcode::Tuple {
            found.extend(module.operands(operand).filter_map(source));
        } else {
            found.extend(source(operand));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// Corrects for instructions that make several like events each time, as a sort on a CPU does when it
/// first copies its operands. Returns how often the module ran.
fn count_executions(
    model: Model<'_>,
    platform: Platform,
    known_runs: Option<u128>,
    found: &[(InstructionId, u32)],
    all: &mut [Joined],
) -> Result<Option<u128>> {
    let graph = model.calls()?;
    let per_run = |id| {
        let runs = graph.runs(model.module.parent(id)).filter(|runs| runs.basis != Basis::Unknown)?;
        Some((u128::try_from(&runs.times).ok().filter(|&times| times > 0)?, runs.is_conditional))
    };
    let mut votes = HashMap::<u128, usize>::new();
    for &(id, place) in found {
        if let Some((times, false)) = per_run(id) {
            *votes.entry(all[place as usize].executions.div_ceil(times)).or_default() += 1;
        }
    }
    let likeliest = votes.into_iter().max_by_key(|&(runs, votes)| (votes, std::cmp::Reverse(runs)));
    let Some(runs) = known_runs.or(likeliest.map(|it| it.0)) else { return Ok(None) };
    for &(id, place) in found.iter().filter(|_| platform != Platform::Tpu) {
        let joined = &mut all[place as usize];
        let Some(most) = per_run(id).and_then(|(times, _)| times.checked_mul(runs)) else { continue };
        let events_each = joined.executions.div_ceil(most);
        if joined.executions.is_multiple_of(events_each)
            && (platform == Platform::Cpu || joined.executions.is_multiple_of(most))
        {
            joined.executions /= events_each;
        }
        if platform == Platform::Cpu {
            joined.count = joined.executions;
        }
    }
    Ok(Some(runs))
}
