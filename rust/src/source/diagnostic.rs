//! Diagnostics: what is wrong with an input, as a code, a span and a message.

use std::fmt::{self, Display};

use super::Span;

macro_rules! codes {
    ($($(#[$about:meta])* $variant:ident $name:literal,)*) => {
        /// The kind of fault. Users filter by its name, which never changes; see `docs/verifying.md`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code { $($(#[$about])* $variant),* }

        impl Code {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

codes! {
    /// Text that cannot be read.
    Syntax "syntax",
    /// A name that nothing above it defines.
    Undefined "undefined-name",
    /// Input past one of the stated limits.
    Limit "limit",
    /// A result that is not what the operands and attributes give.
    Shape "result-shape",
    /// Operands that do not fit the operation, or each other.
    Operand "operand-shape",
    ElementType "element-type",
    MixedPrecision "mixed-precision",
    /// An attribute that is out of range, or does not fit the operands.
    Attribute "attribute",
    /// A computation that does not fit the way that it is called.
    Signature "signature",
    EntryLayout "entry-layout",
    Layout "layout",
    /// An array whose bytes cannot be counted.
    Size "size",
    DynamicSize "dynamic-size",
    Sharding "sharding",
    ReplicaGroups "replica-groups",
    PermutePairs "permute-pairs",
    Channel "channel",
    AsyncShape "async-shape",
    AsyncPairing "async-pairing",
    AsyncComputation "async-computation",
    Fusion "fusion",
    ExecutionThread "execution-thread",
    Alias "alias",
    Donor "donor",
    Buffer "buffer",
    Origin "origin",
    /// A damaged proto, or a module that no proto can hold.
    Proto "proto",
    /// A buffer assignment that is damaged, or is that of another module.
    Assignment "buffer-assignment",
    /// A module without the order that the answer needs.
    Unscheduled "unscheduled",
    /// A change that would leave the module unsound.
    Edit "edit",
}

/// The part of an instruction that a fault is about, for a check that does not see the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Name,
    Shape,
    Opcode,
    Operand(usize),
    Attribute(&'static str),
}

impl From<usize> for Part {
    fn from(position: usize) -> Self {
        Self::Operand(position)
    }
}

/// Boxed, so that a `Result` stays small on the hot path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic(Box<Fault>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Fault {
    code: Code,
    /// `None` for input that has no text, such as a proto, and until a caller that knows the place adds it.
    span: Option<Span>,
    part: Part,
    message: String,
}

pub type Result<T> = std::result::Result<T, Diagnostic>;

impl Diagnostic {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Fault { code, span: None, part: Part::Name, message: message.into() }))
    }

    #[cold]
    pub fn syntax(offset: usize, message: impl Into<String>) -> Self {
        Self::new(Code::Syntax, message).at_offset(offset)
    }

    pub fn at(mut self, span: Span) -> Self {
        self.0.span = Some(span);
        self
    }

    pub fn at_offset(self, offset: usize) -> Self {
        self.at(Span::new(offset, offset))
    }

    pub fn about(mut self, part: impl Into<Part>) -> Self {
        self.0.part = part.into();
        self
    }

    /// The same fault, with a remark after its message.
    pub fn noting(mut self, remark: impl Display) -> Self {
        self.0.message = format!("{}; {remark}", self.0.message);
        self
    }

    /// The same fault, with what was being done in front of its message.
    pub fn within(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn part(&self) -> Part {
        self.0.part
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// Where it starts, or 0 without a span.
    pub fn offset(&self) -> usize {
        self.0.span.map_or(0, |span| span.start as usize)
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

/// A [`Diagnostic`] of this code with a formatted message, and no span yet. `Code @ part` adds its part.
macro_rules! fault {
    ($code:ident @ $part:expr, $($message:tt)*) => {
        $crate::source::diagnostic::fault!($code, $($message)*).about($part)
    };
    ($code:ident, $($message:tt)*) => {
        $crate::source::diagnostic::Diagnostic::new($crate::source::diagnostic::Code::$code, format!($($message)*))
    };
}
pub(crate) use fault;

/// Returns a [`fault!`] unless the condition holds, as in `require!(rank > 0, Operand @ 1, "...")`.
macro_rules! require {
    ($condition:expr, $($fault:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::source::diagnostic::fault!($($fault)*));
        }
    }};
}
pub(crate) use require;

/// Returns a syntax error at a byte offset or, as `bail!(Limit @ offset, ...)`, a fault of another code.
macro_rules! bail {
    ($code:ident @ $offset:expr, $($message:tt)*) => {
        return Err($crate::source::diagnostic::fault!($code, $($message)*).at_offset($offset as usize))
    };
    ($offset:expr, $($message:tt)*) => {
        $crate::source::diagnostic::bail!(Syntax @ $offset, $($message)*)
    };
}
pub(crate) use bail;

/// Input text made fit for a message: bounded, and free of control characters.
pub fn shown(bytes: &[u8]) -> String {
    const WIDTH: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(WIDTH)]);
    let mut text: String = text.chars().map(printable).collect();
    if bytes.len() > WIDTH {
        text.push_str("...");
    }
    text
}

/// The character that a text starts with, for a message. Those that pasting brings in are named.
pub fn first_character(text: &[u8]) -> String {
    let first = text[..text.len().min(4)].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    let name = match first {
        Some('\u{200b}'..='\u{200d}' | '\u{feff}') => ", which has no width; remove those",
        Some('\u{2018}'..='\u{201f}') => ", a curly quote; replace those with straight ones",
        _ => "",
    };
    match first {
        Some(character) if character.is_ascii_graphic() => format!("'{character}'"),
        Some(character) => format!("the character U+{:04X}{name}", character as u32),
        None => format!("the byte 0x{:02x}", text.first().unwrap_or(&0)),
    }
}

/// Keeps a dump from sending escape sequences to the user's terminal.
pub(crate) fn printable(character: char) -> char {
    match character {
        '\t' | '\n' | '\r' => ' ',
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// The suffix `; did you mean x?` when one of the candidates is a likely typo of `name`, or else nothing.
pub fn suggestion<'a>(name: &[u8], candidates: impl IntoIterator<Item = &'a [u8]>) -> String {
    if name.len() > 200 {
        return String::new();
    }
    let name = String::from_utf8_lossy(name);
    let tolerance = (name.len() / 3).min(2);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &String::from_utf8_lossy(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map_or_else(String::new, |(_, near)| format!("; did you mean {}?", shown(near)))
}
