//! Values of attributes, literals and layouts, read as words, strings and bracketed groups of those.
//!
//! One comparison then serves every attribute: `[2,_]<=[...]` is a group, a word, a sign and a group, and so
//! is `[2,4]<=[8]`. Commas and spaces only part terms.

use logos::Logos;

use super::wildcards::{Entry, fit_list, fit_text};
use crate::ir::Text;
use crate::source::Span;

#[derive(Logos, Debug, Clone, Copy, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip r"/\*index=[0-9]+\*/")]
pub enum Token {
    #[regex(r"[A-Za-z0-9_%$*?<>+/#@~-]+(\.[A-Za-z0-9_%$*?<>+/#@~-]+)*")]
    Word,
    #[regex(r#"(?s-u)"([^"\\]|\\.)*""#)]
    #[regex(r"(?s-u)'([^'\\]|\\.)*'")]
    String,
    #[token("...")]
    Ellipsis,
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    #[token(",")]
    Comma,
    #[token("=")]
    Equals,
    #[token(":")]
    Colon,
    #[token("|")]
    Bar,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    /// `_`
    Any,
    /// A word, a sign or the contents of a string, in which `*` stands for any text.
    Text(Vec<u8>),
    /// The opening bracket, and what is inside.
    Group(u8, Terms),
}

pub type Terms = Vec<Entry<Term>>;

/// Where each outermost term and comma of a text is. A group is one term.
fn outermost(text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut tokens = Token::lexer(text).spanned();
    std::iter::from_fn(move || {
        let (first, mut whole) = tokens.next()?;
        let mut depth = usize::from(first == Ok(Token::Open));
        while depth > 0 {
            let (token, span) = tokens.next()?;
            depth = depth + usize::from(token == Ok(Token::Open)) - usize::from(token == Ok(Token::Close));
            whole.end = span.end;
        }
        Some(whole)
    })
}

/// The value that follows `key=` in the text of an instruction, or of its attributes.
pub fn attribute<'t>(text: &'t [u8], key: &[u8]) -> Option<&'t [u8]> {
    let terms: Vec<_> = outermost(text).collect();
    let is = |term: &std::ops::Range<usize>, wanted: &[u8]| text[term.clone()] == *wanted;
    // An instruction's name may be that of a key, and so the last part that fits is the attribute.
    terms.rsplit(|term| is(term, b",")).find_map(|part| match part {
        [name, sign, first, ..] if is(name, key) && is(sign, b"=") => {
            Some(&text[first.start..part.last()?.end])
        }
        _ => None,
    })
}

/// What stands in the parentheses after the opcode, in the text of an instruction.
pub fn argument<'t>(text: &'t [u8], opcode: &[u8]) -> Option<&'t [u8]> {
    let mut previous = &text[..0];
    outermost(text).map(|term| &text[term]).find_map(|term| {
        match (std::mem::replace(&mut previous, term), term) {
            (before, [b'(', inside @ .., b')']) if before == opcode => Some(inside),
            _ => None,
        }
    })
}

/// A lone `_` or text stands for a whole value, however many terms that has.
pub fn fit_value(wanted: &[Entry<Term>], value: &[u8]) -> bool {
    match wanted {
        [Entry::One(whole @ (Term::Any | Term::Text(_)))] => fit_term(whole, value),
        _ => fit_terms(wanted, value),
    }
}

fn fit_terms(wanted: &[Entry<Term>], text: &[u8]) -> bool {
    let terms: Vec<_> = outermost(text).map(|term| &text[term]).filter(|&term| term != b",").collect();
    fit_list(wanted, terms.len(), |each, at| fit_term(each, terms[at]))
}

fn fit_term(wanted: &Term, term: &[u8]) -> bool {
    let number = |text: &[u8]| fast_float2::parse::<f64, _>(text).ok();
    let is_whole = |text: &[u8]| text.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
    match (wanted, term) {
        (Term::Any, _) => true,
        (Term::Text(glob), _) => {
            // `1e-5` is `1e-05`, and `1.0` is `1`. Two long integers may differ and yet be one float.
            let is_same_number = || number(glob).is_some_and(|value| number(term) == Some(value));
            fit_text(glob, &unquoted(term)) || !(is_whole(glob) && is_whole(term)) && is_same_number()
        }
        (Term::Group(bracket, inside), [first, rest @ .., _]) => bracket == first && fit_terms(inside, rest),
        (Term::Group(..), _) => false,
    }
}

pub fn unquoted(term: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    Text(Span::new(0, term.len())).decode(term)
}
