//! Finds a program in a log or a paste, and blanks what surrounds it. Offsets and line numbers stay.
//!
//! No log's format is known here. The program starts at the first place, in any line, where its language
//! says that one can. What stands before that place is the *margin*. A later line belongs to the program if,
//! past a margin like that one, it starts as a line of the language does, or goes on with the line above.

use std::ops::Range;

/// What a piece of text starts like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// A whole program, such as `HloModule m`.
    Header,
    /// A body, such as `ENTRY main {`.
    Head,
    /// A head that is only a word and a brace, which any message may have.
    BareHead,
    Instruction,
    /// A line of a program that other text could also have, such as `}`. No program is found by it.
    Ambiguous,
    Foreign,
}

pub type Language = fn(&[u8]) -> Start;

/// A copy of `text` with spaces in place of all that is not the program, or `None` if it shows no program.
pub fn blanked(text: &[u8], language: Language) -> Option<Vec<u8>> {
    let mut text = text.to_vec();
    let ends = memchr::memchr_iter(b'\n', &text).map(|at| at + 1).chain([text.len()]);
    let lines: Vec<_> = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect();
    lines.iter().for_each(|line| make_spaces_plain(&mut text[line.clone()]));
    let is_header = |start| start == Start::Header;
    let has_header = lines.iter().any(|line| find(&text[line.clone()], language, is_header).is_some());
    let mut reader = Reader { text, language, has_header, program: None, doubtful: Vec::new() };
    lines.into_iter().for_each(|line| reader.read(line));
    reader.erase_doubtful();
    reader.program.map(|_| reader.text)
}

struct Reader {
    text: Vec<u8>,
    language: Language,
    /// Without any header, the text is a fragment, whose lines may each be in another message.
    has_header: bool,
    program: Option<Program>,
    /// The foreign lines since the program's last line that it may have written itself. If it goes on after
    /// them, they are left for the parser to refuse.
    doubtful: Vec<Range<usize>>,
}

#[derive(Default)]
struct Program {
    /// That of its last line.
    margin: Vec<u8>,
    /// A message may introduce the first line, so the second may have less of a margin.
    is_at_second_line: bool,
    /// A header within a line, which a message may only have mentioned, until a line follows it.
    lone_header: Option<Range<usize>>,
    has_body: bool,
    follows_foreign_line: bool,
    nesting: Nesting,
    /// The depth at which an instruction is whole.
    level: usize,
    ends_in_comma: bool,
}

impl Program {
    fn is_in_mid_instruction(&self) -> bool {
        self.ends_in_comma || self.nesting.is_in_string || self.nesting.depth > self.level
    }

    /// After its last body, only a head resumes a program: a traceback may quote an instruction.
    fn takes(&self, start: Start, has_header: bool) -> bool {
        let is_going_on = self.nesting.depth > 0 || !self.follows_foreign_line;
        match start {
            Start::Header | Start::Head | Start::BareHead => true,
            Start::Instruction => is_going_on || !has_header,
            Start::Ambiguous => is_going_on || (has_header && !self.has_body),
            Start::Foreign => false,
        }
    }

    /// The width of the margin, if the line is one of the program's.
    fn own_margin(&self, line: &[u8], language: Language, has_header: bool) -> Option<usize> {
        let start_at = |width: usize| language(line[width..].trim_ascii_start());
        let is_own = |&width: &usize| self.takes(start_at(width), has_header);
        let (width, is_whole) = shared_margin(&self.margin, line);
        if !matches!(start_at(0), Start::Ambiguous | Start::Foreign) {
            return Some(0).filter(is_own);
        }
        if is_whole && self.is_in_mid_instruction() {
            return Some(width);
        }
        let widths = (is_whole || self.is_at_second_line).then_some(width).into_iter().chain([0]);
        widths.into_iter().find(is_own).or(self.nesting.is_in_string.then_some(0))
    }

    fn add(&mut self, margin: &[u8], content: &[u8], start: Start) {
        let before = self.nesting;
        let code = if content.starts_with(b"//") { &[] } else { content };
        code.iter().for_each(|&byte| self.nesting.pass(byte));
        let is_open = self.nesting.is_in_string || self.nesting.depth > before.depth;
        let is_shortened = [&b"..."[..], "\u{2026}".as_bytes()].iter().any(|dots| has(content, dots));
        if is_open && is_shortened && !content.ends_with(b"{") {
            self.nesting = before;
        }
        match start {
            Start::Header | Start::Head | Start::BareHead if content.ends_with(b"{") => {
                self.level = self.nesting.depth
            }
            Start::Instruction => self.level = before.depth.min(self.nesting.depth),
            _ => self.level = self.level.min(self.nesting.depth),
        }
        self.has_body |= self.level > 0;
        self.ends_in_comma = content.ends_with(b",");
        (self.is_at_second_line, self.follows_foreign_line, self.lone_header) = (false, false, None);
        margin.trim_ascii().clone_into(&mut self.margin);
    }
}

impl Reader {
    fn read(&mut self, line: Range<usize>) {
        let (text, language, has_header) = (&self.text[line.clone()], self.language, self.has_header);
        if text.trim_ascii().is_empty() {
            return;
        }
        let program = self.program.as_ref();
        let own = program.and_then(|program| program.own_margin(text, language, has_header));
        let is_between_bodies = program.is_none_or(|program| program.nesting.depth == 0);
        let may_start = is_between_bodies || (!has_header && program.is_some_and(|it| !it.margin.is_empty()));
        let is_wanted = |start| match start {
            Start::Header => true,
            // A body above the first header is no noise, and is left for the parser to judge.
            Start::Head => !has_header || (program.is_none() && language(text) == Start::Head),
            Start::BareHead => !has_header && program.is_none(),
            _ => !has_header,
        };
        let found = || find(text, language, is_wanted);
        match own {
            Some(width) => self.take(line, width, false),
            None => match may_start.then(found).flatten() {
                Some(width) => self.take(line, width, true),
                None => self.pass_over(line),
            },
        }
    }

    fn take(&mut self, line: Range<usize>, width: usize, has_new_margin: bool) {
        let inside = line.start + width..line.end;
        let start = (self.language)(self.text[inside.clone()].trim_ascii_start());
        if self.text[inside.clone()].trim_ascii().is_empty() {
            return erase(&mut self.text[line]);
        }
        let program = self.program.get_or_insert_default();
        let is_between_bodies = program.nesting.depth == 0;
        let starts_anew = start == Start::Header && is_between_bodies;
        if starts_anew {
            self.doubtful.extend(std::mem::take(program).lone_header);
        }
        if start == Start::Instruction && width > 0 && !self.has_header {
            let end = inside.start + instruction_length(&self.text[inside.clone()], self.language);
            erase(&mut self.text[end..line.end]);
        }
        let (margin, content) = self.text[line.clone()].split_at(width);
        program.add(margin, content.trim_ascii(), start);
        program.is_at_second_line = has_new_margin || starts_anew;
        if starts_anew && has_new_margin && width > 0 && !content.contains(&b'{') && !content.contains(&b'=')
        {
            program.lone_header = Some(line.clone());
        }
        erase(&mut self.text[line.start..inside.start]);
        if starts_anew || (is_between_bodies && !self.has_header && start != Start::Ambiguous) {
            self.erase_doubtful();
        }
        self.doubtful.clear();
    }

    /// A line is surely another writer's if it has another margin, or tells the time.
    fn pass_over(&mut self, line: Range<usize>) {
        let text = &mut self.text[line.clone()];
        let Some(program) = &mut self.program else { return erase(text) };
        let (width, is_whole) = shared_margin(&program.margin, text);
        if is_whole && text[width..].trim_ascii().is_empty() {
            return erase(text);
        }
        program.follows_foreign_line = true;
        let is_indented_instruction = || {
            let found = find(text, self.language, |start| start == Start::Instruction);
            found.is_some_and(|at| text[..at].ends_with(b"  "))
        };
        if text[..width].trim_ascii() == program.margin && !(width == 0 && tells_time(text)) {
            erase(&mut text[..width]);
            self.doubtful.push(line);
        } else if program.nesting.depth == 0 || !is_indented_instruction() {
            // An instruction within a body is never dropped: the parser refuses its margin.
            erase(text);
        }
    }

    fn erase_doubtful(&mut self) {
        self.doubtful.drain(..).for_each(|line| erase(&mut self.text[line]));
    }
}

/// The first place in a line where something wanted starts, outside comments.
fn find(line: &[u8], language: Language, is_wanted: impl Fn(Start) -> bool) -> Option<usize> {
    /// More than any name takes. It keeps the search linear where a word has many starts.
    const LOOKAHEAD: usize = 1024;
    for (at, &byte) in line.iter().enumerate() {
        let is_in_word = match line[..at] {
            [] | [.., b' '] if line[at..].starts_with(b"//") => break,
            // grep puts this after a line's number.
            [] | [.., b'0'..=b'9', b'-'] => false,
            [.., last] => byte != b'%' && (last.is_ascii_alphanumeric() || b"_.-%@#".contains(&last)),
        };
        if !is_in_word && !byte.is_ascii_whitespace() {
            match language(&line[at..line.len().min(at + LOOKAHEAD)]) {
                Start::Ambiguous | Start::Foreign => {}
                start if is_wanted(start) => return Some(at),
                _ => {}
            }
        }
    }
    None
}

/// How much of the line is like the margin, and whether that is all of it. Numbers and spaces may differ,
/// as times and line numbers do; grep writes `-` in place of `:` beside a line of context.
fn shared_margin(margin: &[u8], line: &[u8]) -> (usize, bool) {
    fn split_piece(text: &[u8]) -> (&[u8], &[u8]) {
        let text = text.trim_ascii_start();
        let run = |is_same: fn(&u8) -> bool| text.iter().take_while(|byte| is_same(byte)).count();
        let length = run(u8::is_ascii_digit).max(run(u8::is_ascii_alphabetic)).max(1);
        text.split_at(length.min(text.len()))
    }
    let (mut margin, mut rest) = (margin, line);
    while !margin.is_empty() {
        let ((expected, margin_after), (piece, after)) = (split_piece(margin), split_piece(rest));
        match (expected, piece) {
            ([b'0'..=b'9', ..], [b'0'..=b'9', ..]) | ([b':' | b'-'], [b':' | b'-']) => {}
            _ if expected == piece => {}
            _ => break,
        }
        (margin, rest) = (margin_after, after);
    }
    (line.len() - rest.len(), margin.is_empty())
}

/// A message may go on after the instruction that it quotes. Past its operands, an instruction has only
/// `, name=value`, so it ends at a space that follows no comma, without the full stop before it.
fn instruction_length(line: &[u8], language: Language) -> usize {
    let (mut nesting, mut has_operands) = (Nesting::default(), false);
    for (at, &byte) in line.iter().enumerate().skip(1) {
        if nesting.depth == 0 && !nesting.is_in_string {
            let (before, after) = (&line[..at], line[at..].trim_ascii_start());
            let is_at_break =
                byte.is_ascii_whitespace() && !before.ends_with(b",") && !before.ends_with(b" ");
            if has_operands && is_at_break && language(after) != Start::Ambiguous {
                let has_full_stop = before.ends_with(b".") && !before.ends_with(b"..");
                return at - usize::from(has_full_stop);
            }
            has_operands |= byte == b'(' && line[at - 1].is_ascii_alphanumeric();
        }
        nesting.pass(byte);
    }
    line.len()
}

/// The brackets and the string that are open.
#[derive(Default, Clone, Copy)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    fn pass(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'(' | b'[' | b'{' => self.depth += 1,
            b')' | b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

fn tells_time(line: &[u8]) -> bool {
    let is_like = |(byte, model): (&u8, &u8)| byte == model || (byte.is_ascii_digit() && *model == b'0');
    line.windows(8).any(|window| window.iter().zip(b"00:00:00").all(is_like))
}

/// Web pages indent with no-break spaces, and files that are joined keep their byte-order marks.
fn make_spaces_plain(line: &mut [u8]) {
    if line.is_ascii() {
        return;
    }
    let mut nesting = Nesting::default();
    for at in 0..line.len() {
        nesting.pass(line[at]);
        let spaces = ["\u{a0}", "\u{202f}", "\u{feff}"].map(str::as_bytes);
        if let Some(space) =
            spaces.iter().find(|space| !nesting.is_in_string && line[at..].starts_with(space))
        {
            erase(&mut line[at..at + space.len()]);
        }
    }
}

fn has(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}

fn erase(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}
