//! Stretches of time: a compact log of when each event ran, and sets of them that can be intersected.

use crate::formats::wire::varint;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    /// Places in the trace's `sums` and `steps`.
    pub sum: u32,
    pub step: Option<u32>,
}

/// Spans as varints, about 10 bytes each. What overlaps what can be asked only once the modules are known.
#[derive(Default)]
pub struct Log {
    bytes: Vec<u8>,
    last_start: i64,
    pub count: usize,
}

impl Log {
    #[inline]
    fn put(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline]
    pub fn push(&mut self, span: Span) {
        self.put(span.start.wrapping_sub(self.last_start) as u64);
        self.put((span.end - span.start) as u64);
        self.put(span.sum.into());
        self.put(span.step.map_or(0, |step| u64::from(step) + 1));
        self.last_start = span.start;
        self.count += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> {
        let (mut rest, mut start) = (&self.bytes[..], 0i64);
        std::iter::from_fn(move || {
            let mut next = || varint(&mut rest).ok();
            start = start.wrapping_add(next()? as i64);
            let (end, sum) = (start + next()? as i64, next()? as u32);
            Some(Span { start, end, sum, step: (next()? as u32).checked_sub(1) })
        })
    }
}

/// The time that some spans cover, as sorted stretches that do not touch.
pub struct Cover {
    stretches: Vec<(i64, i64)>,
    /// For each stretch, the length of those before it.
    covered: Vec<i64>,
}

impl Cover {
    pub fn new(mut spans: Vec<(i64, i64)>) -> Self {
        // Each line is in order already, and this sort merges such runs.
        spans.sort();
        spans.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        let covered =
            spans.iter().scan(0, |sum, (start, end)| Some(std::mem::replace(sum, *sum + (end - start))));
        Self { covered: covered.collect(), stretches: spans }
    }

    fn length_before(&self, time: i64) -> i64 {
        let last = self.stretches.partition_point(|stretch| stretch.0 < time).checked_sub(1);
        last.map_or(0, |at| self.covered[at] + (self.stretches[at].1.min(time) - self.stretches[at].0))
    }

    pub fn stretches(&self) -> &[(i64, i64)] {
        &self.stretches
    }

    pub fn length_between(&self, start: i64, end: i64) -> i64 {
        self.length_before(end) - self.length_before(start)
    }

    pub fn length(&self) -> i64 {
        self.length_before(i64::MAX)
    }

    /// Takes time in proportion to the one with fewer stretches.
    pub fn overlap(&self, other: &Self) -> i64 {
        if self.stretches.len() > other.stretches.len() {
            return other.overlap(self);
        }
        self.stretches.iter().map(|&(start, end)| other.length_between(start, end)).sum()
    }
}
