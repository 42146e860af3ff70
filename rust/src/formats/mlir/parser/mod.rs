//! Reads a whole file: aliases, operations in generic or custom syntax, and resources.

mod control_flow;
mod custom;
mod fields;
mod formats;
mod functions;
mod interning;
mod locations;
mod operations;
mod reduce;
mod scope;
mod tails;

use hashbrown::HashMap;

use self::operations::Draft;
pub(super) use self::reduce::is_commutative;
use super::ir::{OperationId, Program, TextId, TypeId};
use super::lexer::{Token, unquote};
use super::syntax::Reader;
use crate::source::Span;
use crate::source::diagnostic::{Result, bail};

/// Bytes per operation in what JAX writes.
const TYPICAL_LINE: usize = 80;

struct Parser<'a> {
    reader: Reader<'a>,
    program: Program,
    scope: scope::Scope<'a>,
    location_aliases: locations::Aliases<'a>,
    types: HashMap<Box<[u8]>, TypeId>,
    names: HashMap<Box<[u8]>, TextId>,
    attribute_values: HashMap<Box<[u8]>, TextId>,
    /// What each operation name, as written, stands for.
    heads: HashMap<&'a [u8], operations::Head>,
    tails: tails::Tails<'a>,
    remembers_tails: bool,
    /// Emptied drafts, whose buffers the next operations reuse.
    #[expect(clippy::vec_box, reason = "a draft is large, and moves once for each operation")]
    spare_drafts: Vec<Box<Draft<'a>>>,
    /// The operations of the blocks that are still open.
    members: Vec<OperationId>,
    scratch: Vec<u8>,
}

pub fn parse(text: &[u8]) -> Result<Program> {
    parse_with(text, true)
}

/// Tests switch `remembers_tails` off, to show that it changes nothing.
pub fn parse_with(text: &[u8], remembers_tails: bool) -> Result<Program> {
    let mut parser = Parser {
        reader: Reader::new(text),
        program: Program::with_room_for(text.len() / TYPICAL_LINE),
        scope: scope::Scope::default(),
        location_aliases: locations::Aliases::default(),
        types: HashMap::new(),
        names: HashMap::new(),
        attribute_values: HashMap::new(),
        heads: HashMap::new(),
        tails: HashMap::new(),
        remembers_tails,
        spare_drafts: Vec::new(),
        members: Vec::new(),
        scratch: Vec::new(),
    };
    parser.file()?;
    parser.program.aliases = parser.reader.aliases.into_owned();
    Ok(parser.program)
}

impl Parser<'_> {
    fn file(&mut self) -> Result<()> {
        let outer = self.open_region(true)?;
        loop {
            match self.reader.token {
                Token::End => break,
                Token::Hash | Token::Bang => self.alias_definition()?,
                Token::MetadataStart => self.metadata()?,
                _ => self.operation()?,
            }
        }
        self.close_region(outer, true)?;
        self.check_location_aliases()?;
        self.check_resources()?;
        let module = self.name(b"builtin.module");
        match self.members[..] {
            [] => bail!(0, "the input holds no operation"),
            [only] if self.program.operations[only as usize].name == module => Ok(()),
            _ => {
                let mut draft = self.draft(module, 0);
                let block = self.finish_block(Span::default(), 0..0, 0);
                draft.regions.push(self.finish_region(vec![block]));
                self.finish(draft, &[]).map(drop)
            }
        }
    }

    fn alias_definition(&mut self) -> Result<()> {
        let start = self.reader.start;
        let name = self.reader.take();
        self.reader.expect(Token::Equal)?;
        if name[0] == b'#' && self.reader.at_word("loc") {
            self.define_location(name, start)?;
        } else {
            self.reader.define_alias(name, start)?;
        }
        self.program.alias_definitions.push(Span::new(start, self.reader.previous_end));
        Ok(())
    }

    /// Reads `{-# dialect_resources: { builtin: { name: "0x..." } } #-}`.
    fn metadata(&mut self) -> Result<()> {
        let (reader, resources) = (&mut self.reader, &mut self.program.resources);
        let start = reader.start;
        reader.take();
        let open = |reader: &mut Reader| {
            reader.key()?;
            reader.expect(Token::Colon)?;
            reader.expect(Token::LBrace).map(drop)
        };
        reader.list(Token::MetadataEnd, |reader| {
            open(reader)?;
            reader.list(Token::RBrace, |reader| {
                open(reader)?;
                reader.list(Token::RBrace, |reader| {
                    let name = unquote(reader.key()?);
                    reader.expect(Token::Colon)?;
                    if !reader.eat(Token::Word) {
                        resources.insert(name, reader.expect_span(Token::String)?);
                    }
                    Ok(())
                })
            })
        })?;
        self.program.metadata.push(Span::new(start, reader.previous_end));
        Ok(())
    }

    /// Checks each literal that names a resource against the data, which comes after it.
    fn check_resources(&self) -> Result<()> {
        use super::attribute::Attribute;
        let (program, text) = (&self.program, self.reader.text);
        if program.resources.is_empty() {
            return Ok(());
        }
        let mut checked = hashbrown::HashSet::new();
        for operation in &program.operations {
            for entry in super::ir::slice(&program.entries, &operation.attributes) {
                let value = program.text(text, entry.value);
                if value.starts_with(b"dense_resource")
                    && checked.insert(value)
                    && let Attribute::Elements(elements) =
                        super::syntax::read_attribute(value, &self.reader.aliases)?
                    && let Err(error) = program.with_data(text, &elements).check()
                {
                    bail!(operation.offset, "in the resource of this operation: {}", error.message())
                }
            }
        }
        Ok(())
    }
}
