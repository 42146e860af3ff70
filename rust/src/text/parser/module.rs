//! The top level of a module: its header, stack-frame tables and computations.

use super::Parser;
use super::replay::RowPattern;
use super::shape::is_at_shape;
use crate::ir::metadata::{Frame, Location};
use crate::ir::{Name, Run, Value};
use crate::schema::{Key, Opcode, attributes};
use crate::source::diagnostic::{Result, bail, shown};
use crate::text::lexer::{Cursor, Token};

impl Parser<'_> {
    /// Reads up to the next header or, with `stops_at_separator`, a `// -----` line that ends the module.
    pub(super) fn module(&mut self, stops_at_separator: bool) -> Result<()> {
        let start = self.cursor.start();
        let has_header = self.cursor.eat_word("HloModule");
        if !has_header && !self.is_at_computation() {
            return self.single_instruction();
        }
        if !(has_header && self.carry_preamble()) {
            if has_header {
                self.header().or_else(|error| self.skip_to_computation(start, error))?;
            }
            self.stack_frames().or_else(|error| self.skip_to_computation(start, error))?;
        }
        let mut entry = None;
        loop {
            let (start, is_entry) = (self.cursor.start(), self.cursor.eat_word("ENTRY"));
            if is_entry && entry.is_some() {
                bail!(
                    start,
                    "expects only one ENTRY; parse_all reads several modules, if each has an HloModule line"
                );
            }
            if entry.is_some() && !self.is_at_definition() {
                return Err(self
                    .cursor
                    .unexpected("other text follows the module: expects a computation or nothing"));
            }
            let computation = self.computation(start).or_else(|error| self.mend_computation(start, error))?;
            entry = entry.or(is_entry.then_some(computation));
            let may_end = stops_at_separator && (entry.is_some() || !has_header);
            if self.cursor.is_at_end()
                || self.cursor.is_at_word("HloModule")
                || may_end && self.is_at_separator()
            {
                self.module.entry = entry.unwrap_or(computation);
                break;
            }
        }
        self.module.text = self.cursor.since(start);
        if !has_header {
            let entry_name = self.module.spelling(self.module[self.module.entry].name, self.cursor.text);
            self.module.name = self.module.make_name(&[b"module_", entry_name].concat());
        }
        self.check_header_aliases(start).or_else(|error| self.note_header_error(error))
    }

    fn is_at_computation(&self) -> bool {
        let mut ahead = self.cursor;
        matches!(ahead.peek_word(), b"ENTRY" | b"FileNames")
            || !is_at_shape(&ahead) && ahead.name().is_ok() && matches!(ahead.peek(), b'{' | b'(')
    }

    /// `name {`, `name ()` or `name (parameter:`.
    fn is_at_definition(&self) -> bool {
        let mut ahead = self.cursor;
        ahead.name().is_ok()
            && (ahead.eat(b'{')
                || ahead.eat(b'(')
                    && (ahead.eat(b')') || ahead.name().is_ok() && (ahead.eat(b':') || is_at_shape(&ahead))))
    }

    fn is_at_separator(&self) -> bool {
        let between = &self.cursor.text[self.cursor.at..self.cursor.next_start()];
        between.split(|&byte| byte == b'\n').any(|line| line.trim_ascii() == b"// -----")
    }

    pub(super) fn header(&mut self) -> Result<()> {
        if self.cursor.peek_word() == b"ENTRY" {
            return Err(self.cursor.unexpected("expects name"));
        }
        let name = self.cursor.name()?;
        self.module.name = Name(name);
        if b"<[".contains(&self.cursor.byte(self.cursor.at)) {
            // Old versions did not clean names such as `jit_<lambda>.3` or `cluster_0[_XlaCompiledKernel=true].12`.
            self.cursor.unknown_value()?;
            let written = self.cursor.since(name.start as usize).of(self.cursor.text);
            let clean =
                |&byte: &u8| if byte.is_ascii_alphanumeric() || b"-.".contains(&byte) { byte } else { b'_' };
            self.module.name = self.module.make_name(&written.iter().map(clean).collect::<Vec<_>>());
        }
        self.cursor.eat(b':');
        self.attributes(Opcode::Unknown, &[attributes::HEADER])?;
        let start = self.module.attrs.len();
        self.module.attrs.append(&mut self.pending_attrs);
        self.module.header = Run::between(start, self.module.attrs.len());
        Ok(())
    }

    pub(super) fn stack_frames(&mut self) -> Result<()> {
        if self.cursor.peek_word() != b"FileNames" {
            return Ok(());
        }
        let (cursor, tables) = (&mut self.cursor, &mut self.module.stack_frames);
        tables.file_names = table(cursor, "FileNames", Cursor::string)?;
        tables.function_names = table(cursor, "FunctionNames", Cursor::string)?;
        let (mut location, mut frame) =
            (RowPattern::new(self.is_accelerated), RowPattern::new(self.is_accelerated));
        tables.locations = table(cursor, "FileLocations", |cursor| {
            let names = ["file_name_id", "function_name_id", "line", "end_line", "column", "end_column"];
            let [file_name_id, function_name_id, line, end_line, column, end_column] =
                fields(cursor, &mut location, names)?;
            Ok(Location { file_name_id, function_name_id, line, end_line, column, end_column })
        })?;
        tables.frames = table(cursor, "StackFrames", |cursor| {
            let [location_id, parent] = fields(cursor, &mut frame, ["file_location_id", "parent_frame_id"])?;
            Ok(Frame { location_id, parent_id: parent.saturating_sub(1) })
        })?;
        Ok(())
    }

    pub(super) fn check_header_aliases(&self, start: usize) -> Result<()> {
        let header = self.module.header();
        let Some(Value::Aliases(aliases)) = header.stored(Key::InputOutputAlias) else { return Ok(()) };
        let result = match header.stored(Key::EntryComputationLayout) {
            Some(Value::ProgramLayout(shapes)) => &shapes[shapes.len() - 1],
            _ => self.result_shape(self.module.entry),
        };
        match aliases.iter().find(|alias| result.subshape(&alias.output_index).is_none() || alias.input < 0) {
            Some(alias) => bail!(
                Alias @ start,
                "input_output_alias names output {:?} and parameter {}, but the result is {result}",
                alias.output_index,
                alias.input
            ),
            None => Ok(()),
        }
    }
}

/// A heading and its numbered rows. As in XLA, a row's place is its id.
fn table<'s, T>(
    cursor: &mut Cursor<'s>,
    heading: &str,
    mut row: impl FnMut(&mut Cursor<'s>) -> Result<T>,
) -> Result<Vec<T>> {
    if !cursor.eat_word(heading) {
        return Err(cursor.unexpected(&format!("expects '{heading}'")));
    }
    let mut rows = Vec::new();
    while cursor.eat_token(Token::Integer).is_some() {
        rows.push(row(cursor)?);
    }
    Ok(rows)
}

#[inline(always)]
fn fields<const N: usize>(
    cursor: &mut Cursor<'_>,
    pattern: &mut RowPattern<N>,
    names: [&str; N],
) -> Result<[i32; N]> {
    let start = cursor.start();
    if let Some(values) = pattern.replay(cursor) {
        return Ok(values);
    }
    cursor.punctuation(b'{')?;
    let (mut values, mut keys, mut value_end) = ([None; N], Vec::new(), start);
    while !cursor.eat(b'}') {
        cursor.eat(b',');
        let key = cursor.key()?;
        let field = names.iter().position(|name| name.as_bytes() == key.of(cursor.text));
        let Some(field) = field.filter(|&field| values[field].is_none()) else {
            bail!(key.start, "unexpected attribute \"{}\"", shown(key.of(cursor.text)));
        };
        keys.push((cursor.since(value_end), field));
        values[field] = Some(cursor.integer()?);
        value_end = cursor.at;
    }
    pattern.learn(cursor.text, &keys);
    // Versions before the end of a location was recorded leave it out.
    match names.iter().zip(values).find(|(name, value)| value.is_none() && !name.starts_with("end_")) {
        Some((name, _)) => bail!(start, "sub-attribute {name} is expected but not seen"),
        None => Ok(values.map(|value| value.unwrap_or(0))),
    }
}
