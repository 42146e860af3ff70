//! What is kept of the files of one profile: sums by device and activity, and when each event ran.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use hashbrown::HashMap;

use super::spans::Log;

pub type Name = Arc<[u8]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Cpu,
    Gpu,
    Tpu,
}

/// A compiled module. Each host numbers its own, so the id alone does not tell two apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub id: Option<u64>,
    pub name: Name,
}

/// What an event is time of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Activity {
    /// `None` for a kernel or a copy that names no instruction.
    pub program: Option<u32>,
    /// That of the instruction, or else of the kernel.
    pub name: Name,
}

/// What a TPU's profile says of an instruction, which stands in where its module is missing.
#[derive(Clone, Default)]
pub struct Description {
    pub category: Name,
    pub op_name: Name,
    pub source: Name,
}

pub struct Device {
    /// A place in the trace's `processes`.
    pub process: usize,
    pub name: String,
    pub platform: Platform,
    pub model: Name,
    pub peak_flops: Option<f64>,
    pub peak_bandwidth: Option<f64>,
    /// Whether this stands for several CPU devices, which the events do not tell apart.
    pub is_merged: bool,
    /// Whether its events say which device they are of.
    pub(super) is_numbered: bool,
    pub(super) log: Log,
    pub(super) late_ends: Vec<LateEnd>,
}

/// A CPU event that was counted up to an `end:` event after its own end. Its work ended between the two.
#[derive(Clone, Copy)]
pub(super) struct LateEnd {
    /// Its place in the device's log.
    pub span: usize,
    pub own_end: i64,
    /// When the thread that wrote the `end:` had gone on to another instruction, if it had.
    pub resumed: Option<i64>,
}

/// When a step or an annotation lasted, and its place in the trace's `steps` or `annotations`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub start: i64,
    pub end: i64,
    pub place: u32,
}

/// One file of the profile. Each has a clock of its own.
#[derive(Default)]
pub struct Process {
    pub host: Name,
    pub(super) steps: Vec<Mark>,
    pub(super) annotations: Vec<Mark>,
}

/// The events of one name, for one activity on one device. On a GPU, that is one kernel.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub device: u32,
    pub activity: u32,
    /// On a GPU, a place in the trace's `kernels`.
    pub kernel: Option<u32>,
    pub count: u128,
    pub time: u128,
    /// The part of `time` that belongs to some step.
    pub time_in_steps: u128,
    /// The part of `time` that the instructions inside it fill.
    pub nested_time: u128,
    /// On a CPU, how many of its events have another inside them on their thread.
    pub enclosing_count: u128,
}

/// The same on every host. `repeat` counts the earlier steps of the same name and number.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub name: Name,
    pub number: Option<i64>,
    pub repeat: u32,
}

/// Events that could not be taken at their word.
#[derive(Default)]
pub struct Doubts {
    /// Negative or absurd durations. Such events count with no time.
    pub implausible: u64,
    /// Sums of several events, which cannot be placed in time.
    pub unplaced: u64,
    /// CPU events whose end was not recorded.
    pub unfinished: u64,
    /// The device planes with events that are of no known kind.
    pub skipped_planes: Vec<Name>,
    pub complaints: Vec<Name>,
}

#[derive(Default)]
pub struct Trace {
    pub programs: Numbered<Program>,
    /// By program: its `HloProto`, and how often it ran on all devices if the events tell.
    pub protos: HashMap<u32, Arc<[u8]>>,
    pub runs: HashMap<u32, u128>,
    pub activities: Numbered<Activity>,
    pub descriptions: HashMap<u32, Description>,
    pub devices: Vec<Device>,
    pub sums: Vec<Sum>,
    pub steps: Numbered<Step>,
    pub kernels: Numbered<Name>,
    pub annotations: Numbered<Name>,
    pub processes: Vec<Process>,
    /// Whether a host called any compiled function, which it records even where devices record nothing.
    pub has_calls: bool,
    /// The time of the events on SparseCores, which is in the sums of their TPUs but in no log.
    pub sparsecore_time: u128,
    pub doubts: Doubts,
}

/// Distinct items, numbered in the order in which they came.
pub struct Numbered<T> {
    items: Vec<T>,
    places: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), places: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn place(&mut self, item: T) -> u32 {
        *self.places.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

impl<T> Deref for Numbered<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}
