//! HLO text to a [`Module`]. Everything is checked here, so nothing fails later on access.

mod async_chains;
mod attributes;
mod computation;
mod fragment;
mod instruction;
pub mod literal;
mod memo;
mod module;
mod operands;
pub mod outline;
mod recovery;
mod result_shape;
mod resume;
mod rules;
pub(crate) mod shape;
mod skim;
mod sugar;

use hashbrown::HashMap;

pub use attributes::metadata::{metadata_at, stack_frame_id_at, usual_metadata};
use computation::Scope;
pub use fragment::{parse_fragment, parse_loose_instruction};
use memo::Memo;
pub use recovery::parse_past_errors;

use crate::ir::devices::Mesh;
use crate::ir::sharding::Sharding;
use crate::ir::{Attr, ComputationId, Instruction, Module, Shape};
use crate::source::diagnostic::{Diagnostic, Result, bail};
use crate::source::intern::ByteTable;
use crate::source::limits::MAX_EXPANDED_DEVICES;
use crate::text::lexer::Cursor;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Refuse unknown opcodes, attributes and enum values, rather than keep them.
    pub strict: bool,
    /// Skim usual lines, and look shapes and values up by their bytes. The result is the same either way.
    pub memoize: bool,
    /// Skim on a second thread too. This changes no result either.
    pub has_helper: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { strict: false, memoize: true, has_helper: false }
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
    let mut parser = Parser::new(text, 0, options);
    parser.reserve();
    let read = skim::with_feed(text, options, |feed| {
        parser.skimmed = feed;
        let read = parser.module(false);
        parser.skimmed = None;
        read
    });
    read?;
    if !parser.cursor.is_at_end() {
        bail!(
            parser.cursor.next_start(),
            "a second module starts here; parse_all reads several, if each has an HloModule line"
        );
    }
    Ok(parser.finish())
}

/// As `parse`, but a shape may be left out wherever it follows from the operands and attributes.
pub fn parse_inferring(text: &[u8], options: Options) -> Result<Parsed> {
    let mut parser = Parser::new(text, 0, options);
    parser.infers_every_shape = true;
    parser.module(false)?;
    Ok(parser.finish())
}

pub fn parse_all(text: &[u8], options: Options) -> Result<Vec<Parsed>> {
    skim::with_feed(text, options, |mut feed| {
        let (mut modules, mut cursor) = (Vec::new(), Cursor::new(text, 0));
        while modules.is_empty() || !cursor.is_at_end() {
            let mut parser = Parser::new(text, cursor.at, options);
            if modules.is_empty() {
                parser.reserve();
            }
            parser.skimmed = feed.map(skim::Feed::for_next_module);
            parser.module(true)?;
            (cursor, feed) = (parser.cursor, parser.skimmed.take());
            modules.push(parser.finish());
        }
        Ok(modules)
    })
}

/// One instruction, whose operands become parameters.
pub fn parse_instruction(text: &[u8], options: Options) -> Result<Parsed> {
    let mut parser = Parser::new(text, 0, options);
    parser.single_instruction()?;
    Ok(parser.finish())
}

pub fn parse_shape(text: &[u8]) -> Result<Shape> {
    only(text, |parser| shape::shape(&mut parser.cursor))
}

pub fn parse_sharding(text: &[u8]) -> Result<Sharding> {
    only(text, Parser::sharding)
}

pub fn parse_mesh(text: &[u8]) -> Result<Mesh> {
    only(text, |parser| attributes::devices::mesh(&mut parser.cursor))
}

fn only<'s, T>(text: &'s [u8], read: impl FnOnce(&mut Parser<'s>) -> Result<T>) -> Result<T> {
    let mut parser = Parser::new(text, 0, Options::default());
    let value = read(&mut parser)?;
    if parser.cursor.is_at_end() { Ok(value) } else { Err(parser.cursor.unexpected("expects nothing more")) }
}

struct Parser<'s> {
    cursor: Cursor<'s>,
    module: Module,
    strict: bool,
    unknown: Vec<Diagnostic>,
    unknown_words: Vec<&'s [u8]>,
    memo: Memo<'s>,
    scope: Scope<'s>,
    /// Set where usual lines are cut into their parts ahead of the parser.
    skimmed: Option<Box<skim::Feed<'s>>>,
    computation_names: ByteTable<'s>,
    /// The instructions of computations that ended inside another, until `finish` puts them in order.
    set_aside: HashMap<ComputationId, Vec<Instruction>>,
    /// Stacks, since reading one instruction may mean reading others.
    pending_operands: Vec<u32>,
    pending_attrs: Vec<Attr>,
    anonymous_counts: HashMap<&'s [u8], u32>,
    /// Whether an async step takes its start by way of other instructions.
    has_loose_async_steps: bool,
    /// How many more device ids iotas may be expanded into.
    device_allowance: i64,
    /// Set where reading goes on after an error.
    recovery: Option<recovery::Recovery<'s>>,
    /// Set where the places of an instruction's parts are wanted.
    recorder: Option<Box<outline::Recorder>>,
    /// Whether to infer the shapes that XLA's parser wants written.
    infers_every_shape: bool,
}

impl<'s> Parser<'s> {
    fn new(text: &'s [u8], at: usize, options: Options) -> Self {
        Self {
            cursor: Cursor::new(text, at),
            module: Module::default(),
            strict: options.strict,
            unknown: Vec::new(),
            unknown_words: Vec::new(),
            memo: Memo::new(if options.memoize { text.len() } else { 0 }),
            scope: Scope::new(text, 0),
            skimmed: None,
            computation_names: ByteTable::default(),
            set_aside: HashMap::new(),
            pending_operands: Vec::new(),
            pending_attrs: Vec::new(),
            anonymous_counts: HashMap::new(),
            has_loose_async_steps: false,
            device_allowance: MAX_EXPANDED_DEVICES,
            recovery: None,
            recorder: None,
            infers_every_shape: false,
        }
    }

    /// Sizes the arenas once, for text as dense as real dumps get. Pages never touched cost nothing.
    fn reserve(&mut self) {
        let instructions = self.cursor.text.len() / 80;
        let _ = self.module.instructions.try_reserve(instructions);
        let _ = self.module.operands.try_reserve(instructions * 2);
        let _ = self.module.attrs.try_reserve(instructions * 2);
    }

    /// Notes a word that this version does not know, or refuses it when strict.
    #[cold]
    fn note_unknown(&mut self, word: crate::source::Span, describe: impl FnOnce() -> String) -> Result<()> {
        const NOTED: usize = 10;
        let spelling = word.of(self.cursor.text);
        if self.strict {
            return Err(Diagnostic::syntax(word.start as usize, describe()));
        }
        if self.unknown.len() < NOTED && !self.unknown_words.contains(&spelling) {
            self.unknown_words.push(spelling);
            self.unknown.push(Diagnostic::syntax(word.start as usize, describe()));
        }
        Ok(())
    }

    fn finish(mut self) -> Parsed {
        self.restore_set_aside();
        let mut module = self.module;
        if self.has_loose_async_steps {
            async_chains::link(&mut module);
        }
        module.instructions.shrink_to_fit();
        module.computations.shrink_to_fit();
        module.operands.shrink_to_fit();
        module.attrs.shrink_to_fit();
        module.values.shrink_to_fit();
        Parsed { module, unknown: self.unknown }
    }
}
