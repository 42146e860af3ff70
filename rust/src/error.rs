//! Errors, which carry only a byte offset and a cause until someone shows them.

/// A fault in the input. Boxed, so that a `Result` stays small on the hot path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<(usize, String)>);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self(Box::new((offset, message.into())))
    }

    pub fn offset(&self) -> usize {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }
}

/// Returns an [`Error`] at a byte offset, with a formatted cause.
macro_rules! bail {
    ($offset:expr, $($message:tt)*) => {
        return Err($crate::error::Error::new($offset as usize, format!($($message)*)))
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
