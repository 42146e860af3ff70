//! Strings in the source, which are unescaped only when read.

use std::borrow::Cow;

use crate::source::Span;

/// A quoted string or a raw dictionary, with its delimiters. The default stands for the empty string.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Text(pub Span);

impl Text {
    pub fn decode(self, source: &[u8]) -> Cow<'_, [u8]> {
        match self.0.of(source) {
            [b'"' | b'\'', inner @ .., _] => match memchr::memchr(b'\\', inner) {
                None => Cow::Borrowed(inner),
                Some(_) => Cow::Owned(unescape_all(inner)),
            },
            raw => Cow::Borrowed(raw),
        }
    }

    pub fn is_empty(self, source: &[u8]) -> bool {
        matches!(self.0.of(source), [] | [b'"' | b'\'', _])
    }
}

fn unescape_all(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest) {
        bytes.extend_from_slice(&rest[..at]);
        // The lexer has checked every escape.
        let length = unescape(&rest[at + 1..], |byte| bytes.push(byte)).unwrap_or(0);
        rest = &rest[at + 1 + length..];
    }
    bytes.extend_from_slice(rest);
    bytes
}

/// Emits the bytes of the C escape whose backslash precedes `rest`, and returns its length.
#[inline]
pub fn unescape(rest: &[u8], mut emit: impl FnMut(u8)) -> Option<usize> {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let mut digits = digits.iter().take(most).map_while(|&digit| (digit as char).to_digit(radix));
        digits
            .try_fold((0u32, 0), |(value, count), digit| Some((value.checked_mul(radix)? + digit, count + 1)))
    };
    let (value, length) = match *rest.first()? {
        b'a' => (7, 1),
        b'b' => (8, 1),
        b't' => (9, 1),
        b'n' => (10, 1),
        b'v' => (11, 1),
        b'f' => (12, 1),
        b'r' => (13, 1),
        byte @ (b'\\' | b'?' | b'\'' | b'"') => (byte.into(), 1),
        b'0'..=b'7' => number(rest, 8, 3)?,
        b'x' | b'X' => {
            number(&rest[1..], 16, usize::MAX).filter(|found| found.1 > 0).map(|(v, n)| (v, n + 1))?
        }
        marker @ (b'u' | b'U') => {
            let width = if marker == b'u' { 4 } else { 8 };
            let (code, _) = number(&rest[1..], 16, width).filter(|found| found.1 == width)?;
            char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes().for_each(emit);
            return Some(width + 1);
        }
        _ => return None,
    };
    emit(u8::try_from(value).ok()?);
    Some(length)
}
