//! The grammar of patterns, and the tree that it gives.
//!
//! ```text
//! choice  = node { "|" node }
//! node    = [ "ROOT" ] [ "%name" "=" ] [ shape ] [ "%name" | opcode [ "(" list of choice ")" ] ] { "," key "=" terms }
//! shape   = type [ "[" list of size "]" [ layout ] ] | "(" list of shape ")"
//! ```

use std::ops::{Range, RangeInclusive};

use logos::Logos;

use super::terms::{Term, Terms, Token, unquoted};
use super::wildcards::Entry;
use crate::ir::shape::{Dim, UNBOUNDED};
use crate::schema::{ElementType, Key, Opcode};
use crate::source::diagnostic::{Result, bail, first_character, shown, suggestion};
use crate::source::limits::{MAX_NESTING, MAX_PATTERN_BYTES};

#[derive(Debug)]
pub struct Pattern {
    pub(super) nodes: Vec<Node>,
    pub(super) root: Choice,
}

/// Alternatives, as places among the pattern's nodes.
pub type Choice = Vec<usize>;

/// What one instruction must be. Each part that is missing fits anything.
#[derive(Debug, Default)]
pub struct Node {
    pub shape: Option<ShapePattern>,
    pub opcode: Option<OpcodeName>,
    pub operands: Option<Vec<Entry<Choice>>>,
    pub filters: Vec<Filter>,
}

#[derive(Debug)]
pub struct OpcodeName {
    pub text: Vec<u8>,
    /// `Unknown` for sugar such as `negate-start`, and for what this version does not know.
    pub known: Opcode,
}

#[derive(Debug)]
pub enum ShapePattern {
    Any,
    Array { element: Option<ElementType>, dims: Vec<Entry<Option<Dim>>>, layout: Option<Terms> },
    Tuple(Vec<Entry<ShapePattern>>),
}

#[derive(Debug)]
pub enum Filter {
    Root,
    Name(Vec<u8>),
    /// What a constant or a parameter has in the place of operands.
    Argument(Terms),
    Attribute(&'static str, Terms),
    OpName(Vec<u8>),
    Scope(Vec<u8>),
    Source(Vec<u8>, RangeInclusive<i32>),
}

/// The keys that are no attribute of HLO.
const FILTER_KEYS: [&str; 3] = ["op_name", "scope", "source"];
const ASYNC_SUFFIXES: [&[u8]; 3] = [b"-start", b"-update", b"-done"];

impl Pattern {
    pub fn parse(text: &[u8]) -> Result<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            bail!(Limit @ MAX_PATTERN_BYTES, "a pattern may have {MAX_PATTERN_BYTES} bytes");
        }
        let mut tokens = Vec::new();
        for (token, span) in Token::lexer(text).spanned() {
            match (token, text[span.start]) {
                (Ok(token), _) => tokens.push((token, span)),
                (Err(()), b'"' | b'\'') => bail!(span.start, "this string is not closed"),
                (Err(()), _) => {
                    bail!(span.start, "a pattern cannot have {}", first_character(&text[span.start..]))
                }
            }
        }
        let mut parser = Parser { text, tokens, at: 0, depth: 0, nodes: Vec::new() };
        let root = parser.choice()?;
        if parser.token(0).is_some() {
            return parser.expected("the end of the pattern, or an attribute such as `, dimensions={0}`");
        }
        Ok(Self { nodes: parser.nodes, root })
    }
}

struct Parser<'t> {
    text: &'t [u8],
    tokens: Vec<(Token, Range<usize>)>,
    at: usize,
    depth: u32,
    nodes: Vec<Node>,
}

impl<'t> Parser<'t> {
    fn token(&self, ahead: usize) -> Option<Token> {
        self.tokens.get(self.at + ahead).map(|token| token.0)
    }

    /// Empty at the end.
    fn spelling(&self, ahead: usize) -> &'t [u8] {
        self.tokens.get(self.at + ahead).map_or(&[], |token| &self.text[token.1.clone()])
    }

    fn offset(&self) -> usize {
        self.tokens.get(self.at).map_or(self.text.len(), |token| token.1.start)
    }

    fn take(&mut self) -> &'t [u8] {
        let spelling = self.spelling(0);
        self.at += 1;
        spelling
    }

    fn eat(&mut self, wanted: &str) -> bool {
        let is_there = self.spelling(0) == wanted.as_bytes();
        self.at += usize::from(is_there);
        is_there
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.spelling(0) {
            [] => bail!(self.offset(), "expected {what}, but the pattern ends"),
            found => bail!(self.offset(), "expected {what}, not '{}'", shown(found)),
        }
    }

    /// Reads an opening bracket, what `inside` reads, and the closing bracket.
    fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            bail!(Limit @ self.offset(), "a pattern may nest {MAX_NESTING} deep");
        }
        let closing = match self.take() {
            b"(" => ")",
            b"[" => "]",
            _ => "}",
        };
        self.depth += 1;
        let value = inside(self)?;
        self.depth -= 1;
        if self.eat(closing) { Ok(value) } else { self.expected(&format!("',' or '{closing}'")) }
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<Entry<T>>> {
        self.bracketed(|parser| {
            let mut entries = Vec::new();
            while if entries.is_empty() { parser.token(0) != Some(Token::Close) } else { parser.eat(",") } {
                entries.push(if parser.eat("...") { Entry::AnyNumber } else { Entry::One(item(parser)?) });
            }
            Ok(entries)
        })
    }

    fn choice(&mut self) -> Result<Choice> {
        let mut choice = Vec::new();
        while choice.is_empty() || self.eat("|") {
            let node = self.node()?;
            choice.push(self.nodes.len());
            self.nodes.push(node);
        }
        Ok(choice)
    }

    fn node(&mut self) -> Result<Node> {
        let (mut node, start) = (Node::default(), self.at);
        if self.eat("ROOT") {
            node.filters.push(Filter::Root);
        }
        if self.token(0) == Some(Token::Word) && self.token(1) == Some(Token::Equals) {
            if !self.spelling(0).starts_with(b"%") {
                let key = shown(self.spelling(0));
                bail!(
                    self.offset(),
                    "an attribute follows an instruction, as in `_, {key}=...`; a name starts with %"
                );
            }
            node.filters.push(Filter::Name(self.take()[1..].to_vec()));
            self.at += 1;
        }
        let is_type = ElementType::from_name(self.spelling(0)).is_some();
        if is_type
            || self.spelling(0) == b"("
            || self.token(0) == Some(Token::Word) && self.spelling(1) == b"["
        {
            node.shape = Some(self.shape()?);
        } else if self.spelling(0) == b"_" && matches!(self.token(1), Some(Token::Word | Token::String)) {
            self.at += 1;
        }
        if let [b'%', name @ ..] = self.spelling(0) {
            node.filters.push(Filter::Name(name.to_vec()));
            self.at += 1;
        } else if matches!(self.token(0), Some(Token::Word | Token::String)) {
            self.operation(&mut node)?;
        } else if self.at == start {
            return self.expected("an opcode, a shape or _");
        }
        while [0, 1, 2].map(|ahead| self.token(ahead)) == [Token::Comma, Token::Word, Token::Equals].map(Some)
        {
            self.at += 1;
            node.filters.push(self.filter()?);
        }
        Ok(node)
    }

    fn operation(&mut self, node: &mut Node) -> Result<()> {
        let (offset, is_quoted) = (self.offset(), self.token(0) == Some(Token::String));
        let text = unquoted(self.take()).into_owned();
        let known = Opcode::from_name(&text).unwrap_or(Opcode::Unknown);
        let is_sugar = |suffix: &&[u8]| text.strip_suffix(*suffix).and_then(Opcode::from_name).is_some();
        if is_quoted || text != b"_" {
            if known == Opcode::Unknown && !is_quoted && !ASYNC_SUFFIXES.iter().any(is_sugar) {
                let near = suggestion(&text, Opcode::ALL.iter().map(|opcode| opcode.name().as_bytes()));
                bail!(offset, "no opcode is named {}{near}", shown(&text));
            }
            node.opcode = Some(OpcodeName { text, known });
        }
        if self.spelling(0) != b"(" {
            return Ok(());
        }
        if matches!(known, Opcode::Constant | Opcode::Parameter) {
            node.filters.push(Filter::Argument(self.bracketed(|parser| parser.terms(true))?));
        } else {
            node.operands = Some(self.list(Self::choice)?);
        }
        Ok(())
    }

    fn shape(&mut self) -> Result<ShapePattern> {
        if self.spelling(0) == b"(" {
            return self.list(Self::shape).map(ShapePattern::Tuple);
        }
        if self.token(0) != Some(Token::Word) {
            return self.expected("a shape");
        }
        let (offset, name) = (self.offset(), self.take());
        let element = ElementType::from_name(name);
        if element.is_none() && name != b"_" {
            let near = suggestion(name, ElementType::ALL.iter().map(|known| known.name().as_bytes()));
            bail!(offset, "no element type is named {}{near}", shown(name));
        }
        if self.spelling(0) != b"[" {
            let of_any_size = ShapePattern::Array { element, dims: vec![Entry::AnyNumber], layout: None };
            return Ok(if element.is_some() { of_any_size } else { ShapePattern::Any });
        }
        let dims = self.list(Self::size)?;
        let layout = if self.spelling(0) == b"{" { Some(vec![Entry::One(self.term()?)]) } else { None };
        Ok(ShapePattern::Array { element, dims, layout })
    }

    fn size(&mut self) -> Result<Option<Dim>> {
        if self.eat("_") {
            return Ok(None);
        }
        if self.eat("?") {
            return Ok(Some(Dim { size: UNBOUNDED, is_dynamic: true }));
        }
        let is_dynamic = self.eat("<") && self.eat("=");
        let Some(size) = natural(self.spelling(0)) else { return self.expected("a size, _ or ...") };
        self.at += 1;
        Ok(Some(Dim { size, is_dynamic }))
    }

    fn filter(&mut self) -> Result<Filter> {
        let keys = || Key::ALL.iter().map(|key| key.name()).chain(FILTER_KEYS);
        let (key_offset, name) = (self.offset(), self.take());
        let Some(key) = keys().find(|key| key.as_bytes() == name) else {
            let near = suggestion(name, keys().map(str::as_bytes));
            bail!(key_offset, "no attribute is named {}{near}", shown(name));
        };
        self.at += 1;
        let (offset, terms) = (self.offset(), self.terms(false)?);
        if terms.is_empty() {
            return self.expected(&format!("a value for {key}"));
        }
        if !FILTER_KEYS.contains(&key) {
            return Ok(Filter::Attribute(key, terms));
        }
        // Without quotes, `model.py:7` is three terms.
        let mut text = Vec::new();
        for term in terms {
            let Entry::One(Term::Text(piece)) = term else {
                bail!(offset, "write the value of {key} in quotes")
            };
            text.extend(piece);
        }
        match key {
            _ if text.is_empty() => bail!(offset, "the value of {key} is empty"),
            "op_name" => Ok(Filter::OpName(text)),
            "scope" => Ok(Filter::Scope(text)),
            _ => source_filter(&text, offset),
        }
    }

    fn terms(&mut self, is_bracketed: bool) -> Result<Terms> {
        let mut terms = Vec::new();
        loop {
            match self.token(0) {
                None | Some(Token::Close) => return Ok(terms),
                Some(Token::Comma | Token::Bar) if !is_bracketed => return Ok(terms),
                Some(Token::Comma) => self.at += 1,
                Some(Token::Ellipsis) => {
                    self.at += 1;
                    terms.push(Entry::AnyNumber);
                }
                Some(_) => terms.push(Entry::One(self.term()?)),
            }
        }
    }

    fn term(&mut self) -> Result<Term> {
        if let (Some(Token::Open), &[bracket]) = (self.token(0), self.spelling(0)) {
            return Ok(Term::Group(bracket, self.bracketed(|parser| parser.terms(true))?));
        }
        Ok(if self.eat("_") { Term::Any } else { Term::Text(unquoted(self.take()).into_owned()) })
    }
}

fn natural<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    std::str::from_utf8(digits).ok().filter(|_| digits.iter().all(u8::is_ascii_digit))?.parse().ok()
}

/// `model.py`, `model.py:7` or `model.py:7-9`.
fn source_filter(text: &[u8], offset: usize) -> Result<Filter> {
    let colon =
        memchr::memrchr(b':', text).filter(|&at| !text[at..].iter().any(|byte| b"/\\".contains(byte)));
    let Some(colon) = colon else { return Ok(Filter::Source(text.to_vec(), i32::MIN..=i32::MAX)) };
    let mut ends = text[colon + 1..].splitn(2, |&byte| byte == b'-').map(natural);
    let first = ends.next().flatten();
    match (first, ends.next().unwrap_or(first)) {
        (Some(first), Some(last)) if colon > 0 && first <= last => {
            Ok(Filter::Source(text[..colon].to_vec(), first..=last))
        }
        _ => bail!(offset, "a source is FILE, FILE:LINE or FILE:FIRST-LAST"),
    }
}
