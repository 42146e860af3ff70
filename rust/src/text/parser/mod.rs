//! HLO text to a [`Module`]. Everything is checked here, so nothing fails later on access.

mod async_chains;
mod attributes;
pub mod build;
mod carry;
mod chunks;
mod computation;
mod cuts;
mod density;
mod fragment;
mod instruction;
pub mod literal;
mod memo;
mod mode;
mod module;
mod operands;
pub mod outline;
mod recovery;
mod replay;
mod result_shape;
mod resume;
mod rules;
pub(crate) mod shape;
mod sugar;

use hashbrown::HashMap;

pub use attributes::metadata::{lexed_metadata_at, metadata_at};
pub use attributes::usual_metadata::usual_metadata;
pub use attributes::values::dictionary_entries;
pub use carry::parse_after;
pub use chunks::{Pool, Workers, parse_in_chunks};
use computation::Scope;
pub use fragment::{parse_fragment, parse_loose_instruction};
use memo::Memo;
use mode::Mode;
pub use recovery::parse_past_errors;

use crate::ir::devices::Mesh;
use crate::ir::sharding::Sharding;
use crate::ir::{Attr, ComputationId, Instruction, Module, Shape};
use crate::source::Span;
use crate::source::diagnostic::{Diagnostic, Result, bail};
use crate::source::intern::ScopedNames;
use crate::source::limits::MAX_EXPANDED_DEVICES;
use crate::text::lexer::Cursor;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Refuse unknown opcodes, attributes and enum values, rather than keep them.
    pub strict: bool,
    /// Replay lines, and look shapes and values up by their bytes. The result is the same either way.
    pub accelerate: bool,
    /// Parse a module in so many chunks, each on a thread. This changes no result either.
    pub chunks: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { strict: false, accelerate: true, chunks: 1 }
    }
}

impl Options {
    /// The same with every shortcut off.
    pub fn plain(self) -> Self {
        Self { accelerate: false, chunks: 1, ..self }
    }
}

#[derive(Debug, PartialEq)]
pub struct Parsed {
    pub module: Module,
    /// The first few distinct pieces of unknown syntax, which `strict` would have refused.
    pub unknown: Vec<Diagnostic>,
}

/// One module, with or without a header, or one instruction.
pub fn parse(text: &[u8], options: Options) -> Result<Parsed> {
    if let Some(parsed) = parse_on_pool(text, options) {
        return Ok(parsed);
    }
    let mut parser = Parser::new(text, 0, options, Mode::Whole);
    parser.reserve(text.len());
    let outcome = parser.module(false);
    if !parser.confirm_names() {
        return parse(text, options.plain());
    }
    outcome?;
    if !parser.cursor.is_at_end() {
        bail!(
            parser.cursor.next_start(),
            "a second module starts here; parse_all reads several, if each has an HloModule line"
        );
    }
    Ok(parser.finish())
}

fn parse_on_pool(text: &[u8], options: Options) -> Option<Parsed> {
    if options.chunks < 2 {
        return None;
    }
    parse_in_chunks(text, options, &Pool::with_threads(options.chunks)?)
}

/// As `parse`, but a shape may be left out wherever it follows from the operands and attributes.
pub fn parse_inferring(text: &[u8], options: Options) -> Result<Parsed> {
    let mut parser = Parser::new(text, 0, options, Mode::Inferring);
    let outcome = parser.module(false);
    if !parser.confirm_names() {
        return parse_inferring(text, options.plain());
    }
    outcome.map(|()| parser.finish())
}

pub fn parse_all(text: &[u8], options: Options) -> Result<Vec<Parsed>> {
    if let Some(parsed) = parse_on_pool(text, options) {
        return Ok(vec![parsed]);
    }
    let (mut modules, mut cursor) = (Vec::new(), Cursor::new(text, 0));
    while modules.is_empty() || !cursor.is_at_end() {
        let mut parser = Parser::new(text, cursor.at, options, Mode::Whole);
        parser.reserve(if modules.is_empty() { text.len() } else { 0 });
        let outcome = parser.module(true);
        if !parser.confirm_names() {
            return parse_all(text, options.plain());
        }
        outcome?;
        cursor = parser.cursor;
        modules.push(parser.finish());
    }
    Ok(modules)
}

/// One instruction, whose operands become parameters.
pub fn parse_instruction(text: &[u8], options: Options) -> Result<Parsed> {
    let mut parser = Parser::new(text, 0, options, Mode::Whole);
    parser.single_instruction()?;
    Ok(parser.finish())
}

pub fn parse_shape(text: &[u8]) -> Result<Shape> {
    let mut cursor = Cursor::new(text, 0);
    let shape = shape::shape(&mut cursor)?;
    expect_end(&cursor).map(|()| shape)
}

pub fn parse_sharding(text: &[u8]) -> Result<Sharding> {
    only(text, Parser::sharding)
}

pub fn parse_mesh(text: &[u8]) -> Result<Mesh> {
    only(text, |parser| attributes::devices::mesh(&mut parser.cursor))
}

fn only<'s, T>(text: &'s [u8], read: impl FnOnce(&mut Parser<'s>) -> Result<T>) -> Result<T> {
    let mut parser = Parser::new(text, 0, Options::default(), Mode::Whole);
    let value = read(&mut parser)?;
    expect_end(&parser.cursor).map(|()| value)
}

fn expect_end(cursor: &Cursor<'_>) -> Result<()> {
    if cursor.is_at_end() { Ok(()) } else { Err(cursor.unexpected("expects nothing more")) }
}

struct Parser<'s> {
    cursor: Cursor<'s>,
    module: Module,
    mode: Mode<'s>,
    strict: bool,
    is_accelerated: bool,
    /// Each word that this version does not know, with what `strict` would say of it.
    unknown: Vec<(Span, Diagnostic)>,
    memo: Memo<'s>,
    history: replay::History,
    scope: Scope<'s>,
    computation_names: ScopedNames<'s>,
    /// The instructions of computations that ended inside another, until `finish` puts them in order.
    set_aside: HashMap<ComputationId, Vec<Instruction>>,
    /// Stacks, since reading one instruction may mean reading others.
    pending_operands: Vec<u32>,
    pending_attrs: Vec<Attr>,
    anonymous_counts: HashMap<&'s [u8], u32>,
    /// Whether an async step takes its start by way of other instructions.
    has_loose_async_steps: bool,
    /// Whether an `origin=` has been read. An element of a tuple may then inherit one.
    has_origins: bool,
    /// How many more device ids iotas may be expanded into.
    device_allowance: i64,
}

impl<'s> Parser<'s> {
    fn new(text: &'s [u8], at: usize, options: Options, mode: Mode<'s>) -> Self {
        Self {
            cursor: Cursor::new(text, at),
            module: Module { is_fragment: mode.is_fragment(), ..Module::default() },
            mode,
            strict: options.strict,
            is_accelerated: options.accelerate,
            unknown: Vec::new(),
            memo: Memo::new(if options.accelerate { text.len() } else { 0 }),
            history: replay::History::for_bytes(0),
            scope: Scope::new(text, 0),
            computation_names: ScopedNames::new(text),
            set_aside: HashMap::new(),
            pending_operands: Vec::new(),
            pending_attrs: Vec::new(),
            anonymous_counts: HashMap::new(),
            has_loose_async_steps: false,
            has_origins: false,
            device_allowance: MAX_EXPANDED_DEVICES,
        }
    }

    /// Sizes the arenas once, for so many bytes from the cursor on, if they are as dense as real dumps get.
    fn reserve(&mut self, bytes: usize) {
        const FEWEST_SAMPLED_BYTES: usize = 1 << 20;
        let mut instructions = bytes / 70;
        // A large arena that ends up nearly full is not copied by `trim`. A chunk's is copied in any case.
        if bytes >= FEWEST_SAMPLED_BYTES && !matches!(self.mode, Mode::Chunk(_)) {
            instructions = density::room_for_instructions(&self.cursor.text[self.cursor.at..], density::FINE);
        }
        let _ = self.module.instructions.try_reserve(instructions);
        let _ = self.module.operands.try_reserve(instructions * 2);
        let _ = self.module.attrs.try_reserve((instructions * 3).min(bytes / 32));
        self.memo.reserve(bytes);
        self.history = replay::History::for_bytes(bytes);
    }

    /// Notes a word that this version does not know, or refuses it when strict.
    #[cold]
    fn note_unknown(&mut self, word: Span, describe: impl FnOnce() -> String) -> Result<()> {
        const NOTED: usize = 10;
        let text = self.cursor.text;
        if self.strict {
            return Err(Diagnostic::syntax(word.start as usize, describe()));
        }
        if self.unknown.len() < NOTED && self.unknown.iter().all(|(noted, _)| noted.of(text) != word.of(text))
        {
            self.unknown.push((word, Diagnostic::syntax(word.start as usize, describe())));
        }
        Ok(())
    }

    fn finish(mut self) -> Parsed {
        self.restore_set_aside();
        // The arenas can then move into the memory that this held, which is still in the cache.
        drop(self.history);
        let mut module = self.module;
        if self.has_loose_async_steps {
            async_chains::link(&mut module);
        }
        trim(&mut module.instructions);
        trim(&mut module.computations);
        trim(&mut module.operands);
        trim(&mut module.attrs);
        trim(&mut module.values);
        trim(&mut module.shapes);
        trim(&mut module.parameters);
        Parsed { module, unknown: self.unknown.into_iter().map(|(_, note)| note).collect() }
    }
}

fn is_loose(capacity: usize, length: usize) -> bool {
    capacity > length + length / 8
}

/// Gives back an arena's spare room, if that is much. After `shrink_to_fit`, an allocator may keep up to half.
fn trim<T>(arena: &mut Vec<T>) {
    if is_loose(arena.capacity(), arena.len()) {
        let mut exact = Vec::with_capacity(arena.len());
        exact.append(arena);
        *arena = exact;
    }
}
