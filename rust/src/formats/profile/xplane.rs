//! The messages of an `XSpace`: planes hold lines, lines hold events, and events hold stats.

use hashbrown::HashMap;

use crate::formats::wire::{Damage, Field, Read, fields, varint};
use crate::source::limits::{MAX_EVENT_NAME_BYTES, MAX_EVENT_PICOSECONDS};

#[derive(Default)]
pub struct Space<'a> {
    pub planes: Vec<&'a [u8]>,
    /// The profiler's own errors and warnings, such as that it dropped events.
    pub complaints: Vec<&'a [u8]>,
    pub host: &'a [u8],
}

impl<'a> Space<'a> {
    pub fn read(data: &'a [u8]) -> Read<Self> {
        let mut space = Self::default();
        fields(data, |number, field| {
            match (number, field) {
                (1, Field::Bytes(plane)) => space.planes.push(plane),
                (2 | 3, Field::Bytes(text)) => space.complaints.push(capped(text)),
                (4, Field::Bytes(name)) => space.host = capped(name),
                _ => {}
            }
            Ok(())
        })?;
        Ok(space)
    }
}

/// Many events can refer to one name, so the work for each is bounded only if the name is.
fn capped(name: &[u8]) -> &[u8] {
    &name[..name.len().min(MAX_EVENT_NAME_BYTES)]
}

/// The `run_id` that TensorFlow gives to every run.
const NO_RUN: u64 = u64::MAX;

/// The stats that are read from every event.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    HloOp,
    HloModule,
    ProgramId,
    RunId,
    CorrelationId,
    DeviceOrdinal,
    Producer,
    Consumer,
    StepNumber,
    DeviceOffset,
    DeviceDuration,
}

impl Key {
    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"hlo_op" => Self::HloOp,
            b"hlo_module" => Self::HloModule,
            b"program_id" => Self::ProgramId,
            b"run_id" => Self::RunId,
            b"correlation_id" => Self::CorrelationId,
            b"device_ordinal" => Self::DeviceOrdinal,
            b"_p" => Self::Producer,
            b"_c" => Self::Consumer,
            b"step_num" => Self::StepNumber,
            b"device_offset_ps" => Self::DeviceOffset,
            b"device_duration_ps" => Self::DeviceDuration,
            _ => return None,
        })
    }
}

#[derive(Default, Clone, Copy)]
pub struct Stats<'a> {
    pub hlo_op: &'a [u8],
    pub hlo_module: &'a [u8],
    pub program_id: Option<u64>,
    pub run_id: Option<u64>,
    pub correlation_id: Option<u64>,
    pub device_ordinal: Option<u64>,
    /// An event that hands work on has the same number here as the `consumer` of the one that takes it up.
    pub producer: Option<u64>,
    pub consumer: Option<u64>,
    pub step_number: Option<u64>,
    pub device_offset: Option<u64>,
    pub device_duration: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Absent,
    /// Signed or not: the same id is written in both ways.
    Integer(u64),
    Double(f64),
    Bytes(&'a [u8]),
    Reference(u64),
}

/// What all events of one kind share.
#[derive(Default)]
pub struct Metadata<'a> {
    pub name: &'a [u8],
    pub display_name: &'a [u8],
    pub message: &'a [u8],
    stats: Stats<'a>,
}

pub struct Line<'a> {
    pub name: &'a [u8],
    /// Whether a viewer made it from the other lines, so that it repeats their time.
    pub is_derived: bool,
    nanoseconds: u64,
    message: &'a [u8],
}

pub struct Event<'p, 'a> {
    pub metadata_id: u64,
    pub metadata: &'p Metadata<'a>,
    /// Its own, over those of its metadata.
    pub stats: Stats<'a>,
    /// `None` for an event that is the sum of several.
    pub start: Option<i64>,
    pub duration: i64,
    pub occurrences: u64,
}

#[derive(Default)]
pub struct Plane<'a> {
    pub name: &'a [u8],
    pub lines: Vec<Line<'a>>,
    pub metadata: HashMap<u64, Metadata<'a>>,
    message: &'a [u8],
    stat_names: HashMap<u64, StatName<'a>>,
    /// The same for the ids from 1 up to the first gap, which is usually all of them.
    first_stat_names: Vec<StatName<'a>>,
}

type StatName<'a> = (&'a [u8], Option<Key>);

/// The key and the value of a map's entry.
fn entry(message: &[u8]) -> Read<(u64, &[u8])> {
    let (mut key, mut value) = (0, &message[..0]);
    fields(message, |number, field| {
        match (number, field) {
            (1, Field::Varint(id)) => key = id,
            (2, Field::Bytes(bytes)) => value = bytes,
            _ => {}
        }
        Ok(())
    })?;
    Ok((key, value))
}

#[inline(always)]
fn stat(message: &[u8]) -> Read<(u64, Value<'_>)> {
    // Nearly every stat is a small id and then one integer or reference.
    if let [0x08, id @ ..0x80, tag @ (0x18 | 0x20 | 0x38), ref number @ ..] = *message {
        let mut rest = number;
        let number = varint(&mut rest)?;
        if rest.is_empty() {
            return Ok((
                id.into(),
                if tag == 0x38 { Value::Reference(number) } else { Value::Integer(number) },
            ));
        }
    }
    let (mut id, mut value) = (0, Value::Absent);
    fields(message, |number, field| {
        match (number, field) {
            (1, Field::Varint(key)) => id = key,
            (2, Field::Double(number)) => value = Value::Double(number),
            (3 | 4, Field::Varint(number)) => value = Value::Integer(number),
            (5 | 6, Field::Bytes(bytes)) => value = Value::Bytes(bytes),
            (7, Field::Varint(other)) => value = Value::Reference(other),
            _ => {}
        }
        Ok(())
    })?;
    Ok((id, value))
}

#[cold]
fn spelled_integer(text: &[u8]) -> Option<u64> {
    let digits = str::from_utf8(text).ok()?;
    digits.parse().ok().or_else(|| digits.parse::<i64>().ok().map(i64::cast_unsigned))
}

/// Picoseconds since 1970 do not fit in 64 bits. Only differences matter, so the clock goes round every
/// 53 days, which leaves room to add and subtract times.
pub fn on_the_clock(picoseconds: u64) -> i64 {
    (picoseconds << 2) as i64 >> 2
}

impl<'a> Line<'a> {
    fn read(message: &'a [u8]) -> Read<Self> {
        const DERIVED_IDS: std::ops::RangeInclusive<u32> = 0xdead_beef..=0xdead_beef + 389;
        let mut line = Self { name: b"", is_derived: false, nanoseconds: 0, message };
        fields(message, |number, field| {
            match (number, field) {
                (1, Field::Varint(id)) => line.is_derived = DERIVED_IDS.contains(&(id as u32)),
                (2, Field::Bytes(name)) => line.name = name,
                (3, Field::Varint(time)) => line.nanoseconds = time,
                _ => {}
            }
            Ok(())
        })?;
        Ok(line)
    }
}

impl<'a> Plane<'a> {
    pub fn name_of(message: &'a [u8]) -> Read<&'a [u8]> {
        entry(message).map(|(_, name)| capped(name))
    }

    pub fn read(message: &'a [u8]) -> Read<Self> {
        let mut plane = Self { name: Self::name_of(message)?, message, ..Self::default() };
        let mut kinds = Vec::new();
        fields(message, |number, field| {
            match (number, field) {
                (3, Field::Bytes(line)) => plane.lines.push(Line::read(line)?),
                (4, Field::Bytes(pair)) => kinds.push(entry(pair)?),
                (5, Field::Bytes(pair)) => {
                    let (id, metadata) = entry(pair)?;
                    let name = capped(entry(metadata)?.1);
                    plane.stat_names.insert(id, (name, Key::named(name)));
                }
                _ => {}
            }
            Ok(())
        })?;
        plane.first_stat_names = (1..).map_while(|id: u64| plane.stat_names.get(&id).copied()).collect();
        for (id, message) in kinds {
            let mut metadata = Metadata { message, ..Metadata::default() };
            fields(message, |number, field| {
                match (number, field) {
                    (2, Field::Bytes(name)) => metadata.name = capped(name),
                    (4, Field::Bytes(name)) => metadata.display_name = capped(name),
                    (5, Field::Bytes(stat)) => plane.add_stat(stat, &mut metadata.stats)?,
                    _ => {}
                }
                Ok(())
            })?;
            plane.metadata.insert(id, metadata);
        }
        Ok(plane)
    }

    /// Whether any event may have a stat of this name.
    pub fn knows_stat(&self, name: &[u8]) -> bool {
        self.stat_names.values().any(|known| known.0 == name)
    }

    #[inline(always)]
    fn stat_name(&self, id: u64) -> Option<&StatName<'a>> {
        let place = usize::try_from(id.wrapping_sub(1)).unwrap_or(usize::MAX);
        self.first_stat_names.get(place).or_else(|| self.stat_names.get(&id))
    }

    #[inline(always)]
    pub fn text(&self, value: Value<'a>) -> &'a [u8] {
        match value {
            Value::Bytes(bytes) => capped(bytes),
            Value::Reference(id) => self.stat_name(id).map_or(b"", |known| known.0),
            Value::Absent | Value::Integer(_) | Value::Double(_) => b"",
        }
    }

    #[inline(always)]
    fn integer(&self, value: Value<'a>) -> Option<u64> {
        match value {
            Value::Integer(number) => Some(number),
            other => spelled_integer(self.text(other)),
        }
    }

    #[inline(always)]
    fn add_stat(&self, message: &'a [u8], stats: &mut Stats<'a>) -> Read<()> {
        let (id, value) = stat(message)?;
        let Some((_, key)) = self.stat_name(id) else {
            return Err(Damage::at(message, "a stat has a name that its plane does not list"));
        };
        match key {
            None => {}
            Some(Key::HloOp) => stats.hlo_op = self.text(value),
            Some(Key::HloModule) => stats.hlo_module = self.text(value),
            Some(Key::ProgramId) => stats.program_id = self.integer(value),
            Some(Key::RunId) => stats.run_id = self.integer(value).filter(|&id| id != NO_RUN),
            Some(Key::CorrelationId) => stats.correlation_id = self.integer(value),
            Some(Key::DeviceOrdinal) => stats.device_ordinal = self.integer(value),
            Some(Key::Producer) => stats.producer = self.integer(value),
            Some(Key::Consumer) => stats.consumer = self.integer(value),
            Some(Key::StepNumber) => stats.step_number = self.integer(value),
            Some(Key::DeviceOffset) => stats.device_offset = self.integer(value),
            Some(Key::DeviceDuration) => stats.device_duration = self.integer(value),
        }
        Ok(())
    }

    fn named_stats(&self, message: &'a [u8], wanted: u64) -> Read<HashMap<&'a [u8], Value<'a>>> {
        let mut found = HashMap::new();
        fields(message, |number, field| {
            if let (true, Field::Bytes(bytes)) = (number == wanted, field) {
                let (id, value) = stat(bytes)?;
                found.extend(self.stat_names.get(&id).map(|known| (known.0, value)));
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn own_stats(&self) -> Read<HashMap<&'a [u8], Value<'a>>> {
        self.named_stats(self.message, 6)
    }

    pub fn stats_of(&self, metadata: &Metadata<'a>) -> Read<HashMap<&'a [u8], Value<'a>>> {
        self.named_stats(metadata.message, 5)
    }

    /// Calls `visit` with each event of a line.
    #[inline(always)]
    pub fn events(&self, line: &Line<'a>, mut visit: impl FnMut(&Event<'_, 'a>) -> Read<()>) -> Read<()> {
        fields(line.message, |number, field| match (number, field) {
            (4, Field::Bytes(message)) => visit(&self.event(line, message)?),
            _ => Ok(()),
        })
    }

    #[inline(always)]
    fn event(&self, line: &Line<'a>, message: &'a [u8]) -> Read<Event<'_, 'a>> {
        let (mut metadata_id, mut offset, mut duration, mut occurrences) = (0, 0, 0, None);
        let mut own = Stats::default();
        fields(message, |number, field| {
            match (number, field) {
                (1, Field::Varint(id)) => metadata_id = id,
                (2, Field::Varint(time)) => offset = time,
                (3, Field::Varint(time)) => duration = time,
                (4, Field::Bytes(stat)) => self.add_stat(stat, &mut own)?,
                (5, Field::Varint(count)) => occurrences = Some(count),
                _ => {}
            }
            Ok(())
        })?;
        let Some(metadata) = self.metadata.get(&metadata_id) else {
            return Err(Damage::at(message, "an event has a name that its plane does not list"));
        };
        let stats = own.over(&metadata.stats);
        let start = on_the_clock(line.nanoseconds.wrapping_mul(1000).wrapping_add(offset));
        Ok(Event {
            metadata_id,
            metadata,
            stats,
            start: occurrences.is_none().then_some(start),
            duration: duration.cast_signed(),
            occurrences: occurrences.unwrap_or(1).max(1),
        })
    }
}

/// `None` for a duration that no clock can have measured.
pub fn plausible(duration: i64) -> Option<i64> {
    (0..=MAX_EVENT_PICOSECONDS).contains(&duration).then_some(duration)
}

impl<'a> Stats<'a> {
    #[inline(always)]
    fn over(self, shared: &Self) -> Self {
        let either = |own: &'a [u8], shared| if own.is_empty() { shared } else { own };
        Self {
            hlo_op: either(self.hlo_op, shared.hlo_op),
            hlo_module: either(self.hlo_module, shared.hlo_module),
            program_id: self.program_id.or(shared.program_id),
            device_ordinal: self.device_ordinal.or(shared.device_ordinal),
            step_number: self.step_number.or(shared.step_number),
            ..self
        }
    }
}
