//! The input text: its bytes, spans into it, and lines and columns for people.

pub mod diagnostic;
mod excerpt;
pub(crate) mod intern;
pub mod kernel_paths;
pub mod limits;
mod log_prefixes;
pub mod mlir_strings;

use std::sync::OnceLock;

use crate::source::diagnostic::{Result, bail};

/// A range of bytes in the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Offsets fit because [`Source::check_is_text`] refuses longer inputs.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.range()]
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// The `N` bytes from `at`, if the text has them.
#[inline(always)]
pub fn chunk_at<const N: usize>(text: &[u8], at: usize) -> Option<&[u8; N]> {
    // No text is so long that the mask matters. It shows that the sum cannot overflow, which saves a comparison.
    let at = at & isize::MAX as usize;
    text.get(at..at + N)?.try_into().ok()
}

/// Text owned by whoever supplied it, such as a Python `str`, so that parsing copies nothing.
pub struct Source {
    given: Box<dyn AsRef<[u8]> + Send + Sync>,
    /// `given` with its log prefixes and fences overwritten by spaces, so that offsets mean the same in both.
    blanked: Option<Vec<u8>>,
    newlines: OnceLock<Vec<u32>>,
}

impl Source {
    pub fn new(given: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { given: Box::new(given), blanked: None, newlines: OnceLock::new() }
    }

    /// The text exactly as it was supplied.
    pub fn given(&self) -> &[u8] {
        (*self.given).as_ref()
    }

    /// The text to parse.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.blanked.as_deref().unwrap_or_else(|| self.given())
    }

    /// Refuses what no parser here could read: too much, nothing, or UTF-16.
    pub fn check_is_text(&self) -> Result<()> {
        match self.given() {
            text if text.len() > limits::MAX_INPUT_BYTES => {
                bail!(Limit @ 0, "the input has {} bytes; the limit is {}", text.len(), limits::MAX_INPUT_BYTES)
            }
            [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..=0x7f, 0, 1..=0x7f, 0, ..]
            | [0, 1..=0x7f, 0, 1..=0x7f, ..] => {
                bail!(0, "the text is UTF-16; save it as UTF-8")
            }
            text if text.strip_prefix(log_prefixes::BOM).unwrap_or(text).trim_ascii_start().is_empty() => {
                bail!(0, "the input is empty")
            }
            _ => Ok(()),
        }
    }

    /// Hides what surrounds saved or pasted text: a byte-order mark, a Markdown fence, log prefixes, and
    /// log lines above the first line that satisfies `is_header`.
    pub fn blank_log_prefixes(&mut self, is_header: fn(&[u8]) -> bool) {
        self.blanked = log_prefixes::blank(self.given(), is_header);
    }

    /// The line of an offset, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        let newlines = self.newlines.get_or_init(|| {
            let text = self.given();
            let indexed = &text[..text.len().min(limits::MAX_INPUT_BYTES)];
            memchr::memchr_iter(b'\n', indexed).map(|at| at as u32).collect()
        });
        newlines.partition_point(|&newline| (newline as usize) < offset) + 1
    }

    /// Where an offset is, for a person.
    pub fn place(&self, offset: usize) -> excerpt::Excerpt {
        self.placer().place(offset)
    }

    /// For placing many offsets, in rising order.
    pub fn placer(&self) -> excerpt::Placer<'_> {
        excerpt::Placer::new(self.given())
    }
}
