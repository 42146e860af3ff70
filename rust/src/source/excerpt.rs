//! Turns a byte offset into a line, a column and an excerpt with a caret.

use crate::source::diagnostic::printable;

/// Bytes shown on each side of the caret, since lines reach tens of kilobytes.
const CONTEXT: usize = 60;

pub struct Excerpt {
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// Two lines: the text around the offset, and a caret beneath it.
    pub excerpt: String,
}

/// Places one offset after another, and counts lines only once as long as they rise.
pub struct Placer<'t> {
    text: &'t [u8],
    offset: usize,
    line: usize,
    line_start: usize,
    column: usize,
}

impl<'t> Placer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let mark = "\u{feff}".as_bytes();
        let start = if text.starts_with(mark) { mark.len() } else { 0 };
        Self { text, offset: start, line: 1, line_start: start, column: 1 }
    }

    pub fn place(&mut self, offset: usize) -> Excerpt {
        // An error at the end of the input belongs to the last line that has text.
        let offset = if offset >= self.text.len() { self.text.trim_ascii_end().len() } else { offset };
        if offset < self.offset {
            *self = Self::new(self.text);
        }
        let offset = offset.max(self.offset);
        let passed = &self.text[self.offset..offset];
        if let Some(newline) = memchr::memrchr(b'\n', passed) {
            self.line += memchr::memchr_iter(b'\n', passed).count();
            (self.line_start, self.column) = (self.offset + newline + 1, 1);
        }
        let on_this_line = &self.text[self.offset.max(self.line_start)..offset];
        self.column += on_this_line.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        self.offset = offset;
        let excerpt = with_caret(&self.text[self.line_start..offset], &self.text[offset..]);
        Excerpt { line: self.line, column: self.column, excerpt }
    }
}

/// `head` is the line up to the caret, and `after` the rest of the text.
fn with_caret(head: &[u8], after: &[u8]) -> String {
    let nearby = &after[..after.len().min(CONTEXT + 1)];
    let tail = nearby[..memchr::memchr(b'\n', nearby).unwrap_or(nearby.len())].trim_ascii_end();

    let show = |bytes: &[u8]| String::from_utf8_lossy(bytes).chars().map(printable).collect::<String>();
    let left = match head.len().saturating_sub(CONTEXT) {
        0 => show(head),
        cut => format!("...{}", show(&head[cut..])),
    };
    let right = if tail.len() > CONTEXT { format!("{}...", show(&tail[..CONTEXT])) } else { show(tail) };
    format!("{left}{right}\n{}^", " ".repeat(left.chars().count()))
}

#[cfg(test)]
mod tests {
    use super::Placer;

    #[test]
    fn long_lines_are_trimmed_around_the_caret() {
        let text = format!("first\n{}!{}", "a".repeat(500), "b".repeat(500));
        let found = Placer::new(text.as_bytes()).place(506);
        assert_eq!((found.line, found.column), (2, 501));
        let (line, caret) = found.excerpt.split_once('\n').unwrap();
        assert!(line.len() < 130);
        assert_eq!(line.find('!'), caret.find('^'));
    }

    #[test]
    fn offsets_are_placed_alike_in_any_order() {
        let mut placer = Placer::new("a\u{e9}b\ncd\n\nef".as_bytes());
        let places =
            [3, 5, 6, 10, 1, 9].map(|offset| placer.place(offset)).map(|found| (found.line, found.column));
        assert_eq!(places, [(1, 3), (2, 1), (2, 2), (4, 2), (1, 2), (4, 1)]);
    }
}
