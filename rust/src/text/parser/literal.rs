//! Literals. One reader checks them during the parse, and decodes them when they are asked for.

use super::shape::{self, is_at_layout, is_at_shape};
use crate::ir::literal::Literal;
use crate::ir::{Array, Attr, InstructionId, Module, Shape, Slot};
use crate::schema::{ElementType, FloatFormat, Key, Kind};
use crate::source::chunk_at;
use crate::source::diagnostic::{Result, bail, shown};
use crate::source::limits::MAX_IMPLIED_ELEMENTS;
use crate::source::vectors::{Kernel, Simd, any_of, digits, same_or_digits, with_widest};
use crate::text::lexer::{Cursor, Element, Token};

/// The bytes of a constant's value as one number, if they are at most twelve and end at the first closing bracket.
pub fn short_literal(text: &[u8], value: Attr) -> Option<u128> {
    const LONGEST: usize = 12;
    let bytes = chunk_at::<16>(text, value.payload as usize).filter(|_| value.slot == Slot::Source)?;
    let length = bytes[..=LONGEST].iter().position(|byte| b"()/".contains(byte))?;
    if bytes[length] == b')' { Some(u128::from_le_bytes(*bytes) & ((1 << (8 * length)) - 1)) } else { None }
}

/// The value of a constant, or the `literal=` of a custom call.
pub fn literal_of(module: &Module, text: &[u8], id: InstructionId) -> Option<Literal> {
    literal_and_text(module, text, id).map(|(literal, _)| literal)
}

/// The literal of an instruction, and the text that spells it.
pub fn literal_and_text<'t>(
    module: &Module,
    text: &'t [u8],
    id: InstructionId,
) -> Option<(Literal, &'t [u8])> {
    let is_literal = |key| matches!(key, Key::ConstantValue | Key::Literal);
    let attr =
        module.attributes(id).attrs.iter().find(|attr| is_literal(attr.key) && attr.slot == Slot::Source)?;
    let cursor = &mut Cursor::new(text, attr.payload as usize);
    let literal = match attr.key {
        Key::ConstantValue => literal::<true>(cursor, module.shape(id)).ok()?,
        _ => literal_with_shapes::<true>(cursor).ok()?,
    };
    Some((literal, text[attr.payload as usize..cursor.at].trim_ascii()))
}

/// Without `KEEP`, the elements are checked and dropped.
pub fn literal<const KEEP: bool>(cursor: &mut Cursor<'_>, shape: &Shape) -> Result<Literal> {
    let start = cursor.start();
    let is_tuple = shape.elements().is_some();
    if cursor.byte(start).is_ascii_lowercase() && is_at_shape(cursor) {
        let repeated = shape_before_literal(cursor)?;
        if !repeated.is_compatible(shape) {
            bail!(start, "the literal's shape {repeated} is not the constant's shape {shape}");
        }
    } else if is_tuple {
        skip_repeated_tuple_shape(cursor, shape);
    }
    let mut ahead = *cursor;
    if ahead.eat(b'{') && ahead.peek() == b'.' && ahead.eat_token(Token::Ellipsis).is_some() {
        ahead.expect(b'}', "expects '}' after '...'")?;
        *cursor = ahead;
        return Ok(Literal::Elided(shape.clone()));
    }
    let Some(array) = shape.array() else {
        cursor.expect(b'(', "expects '(' in front of tuple elements")?;
        let mut elements = Vec::new();
        for (position, element) in shape.elements().unwrap_or_default().iter().enumerate() {
            if position > 0 {
                cursor.expect(b',', "expects ',' to separate tuple elements")?;
            }
            elements.push(literal::<KEEP>(cursor, element)?);
        }
        cursor.expect(b')', "expects ')' at the end of the tuple")?;
        return Ok(Literal::Tuple(elements));
    };
    if !array.holds_elements() {
        bail!(start, "a {} cannot be a literal", array.element.name());
    }
    let mut data = Vec::new();
    if is_lone_value(cursor, array) {
        dense::<KEEP>(cursor, &Array::new(array.element, Vec::new()), &mut data)?;
        match array.element_count().filter(|&count| KEEP && count <= MAX_IMPLIED_ELEMENTS) {
            Some(count) => data.resize(count as usize * array.element.bytes(), 0),
            None => return Ok(Literal::Elided(shape.clone())),
        }
    } else {
        dense::<KEEP>(cursor, array, &mut data)?;
    }
    Ok(Literal::Array { shape: shape.clone(), data })
}

/// In `f32[4] constant(1)`, XLA sets the first element and leaves the rest zero.
fn is_lone_value(cursor: &Cursor<'_>, array: &Array) -> bool {
    let is_number =
        cursor.token().is_some_and(|(token, _)| !matches!(token, Token::Punctuation | Token::Name));
    array.rank() > 0 && is_number && array.dims.iter().all(|dim| dim.size > 0)
}

/// Old versions of XLA wrote `constant((f32[], s32[]) (1, 2))`.
fn skip_repeated_tuple_shape(cursor: &mut Cursor<'_>, expected: &Shape) {
    let mut ahead = *cursor;
    if shape::shape(&mut ahead).is_ok_and(|repeated| repeated.is_compatible(expected)) && ahead.peek() == b'('
    {
        *cursor = ahead;
    }
}

/// A literal in which each array follows its own shape.
pub(super) fn literal_with_shapes<const KEEP: bool>(cursor: &mut Cursor<'_>) -> Result<Literal> {
    if cursor.peek() == b'(' {
        return cursor.nested(|cursor| cursor.list(b"()", literal_with_shapes::<KEEP>)).map(Literal::Tuple);
    }
    let shape = shape_before_literal(cursor)?;
    literal::<KEEP>(cursor, &shape)
}

/// In `s32[1] {0}` the braces hold the elements; in `s32[1]{0} {0}`, the first pair is a layout.
fn shape_before_literal(cursor: &mut Cursor<'_>) -> Result<Shape> {
    let mut ahead = *cursor;
    let bare = shape::array(&mut ahead, false)?;
    let mut past_layout = *cursor;
    if is_at_layout(&ahead)
        && let Ok(array) = shape::array(&mut past_layout, true)
        && (array.rank() == 0 || past_layout.peek() == b'{')
    {
        *cursor = past_layout;
        return Ok(array.into());
    }
    *cursor = ahead;
    Ok(bare.into())
}

fn dense<const KEEP: bool>(cursor: &mut Cursor<'_>, array: &Array, data: &mut Vec<u8>) -> Result<()> {
    let (element, kind, rank) = (array.element, array.element.kind(), array.rank());
    let width = element.real().bytes();
    let mut emit = |bits: u64| {
        if KEEP {
            data.extend_from_slice(&bits.to_le_bytes()[..width]);
        }
    };
    if rank == 0 {
        return scalar(cursor, element, kind, &mut emit);
    }
    let safe_digits = if KEEP { 0 } else { safe_digits(element) };
    let mut earlier = [0; _];
    // How many items each open brace has so far.
    let mut counts: Vec<i64> = Vec::with_capacity(rank);
    loop {
        if counts.len() == rank && safe_digits > 0 {
            counts[rank - 1] += with_widest(SafeNumbers { cursor, kind, safe_digits, earlier: &mut earlier });
        }
        let (start, level) = (cursor.start(), counts.len());
        match cursor.byte(start) {
            b',' if level > 0 => cursor.at += 1,
            b'}' if level > 0 => {
                let (seen, expected) = (counts[level - 1], array.dims[level - 1].size);
                if seen != expected {
                    bail!(
                        start,
                        "expects {expected} elements in dimension {} of {array}, but sees {seen}",
                        level - 1
                    );
                }
                cursor.at += 1;
                counts.pop();
                if counts.is_empty() {
                    return Ok(());
                }
            }
            next => {
                if let Some(count) = counts.last_mut() {
                    *count += 1;
                }
                match next {
                    b'{' if level == rank => {
                        bail!(start, "expects nested array in rank {rank}, but sees larger")
                    }
                    _ if level == rank => scalar(cursor, element, kind, &mut emit)?,
                    b'{' => {
                        cursor.at += 1;
                        counts.push(0);
                    }
                    _ => return Err(cursor.unexpected(&format!("expects nested array in rank {rank}"))),
                }
            }
        }
    }
}

/// How many digits a number of this type may have before the point, and be in range whatever they are.
fn safe_digits(element: ElementType) -> usize {
    let largest = match element.kind() {
        Kind::Float(format) if format.mantissa_bits > 0 => format.decode(format.largest()),
        Kind::Signed | Kind::Unsigned => 2f64.powi(element.bits() as i32 - 1) - 1.0,
        _ => 0.0,
    };
    (largest.log10() as usize).min(15)
}

/// Steps over each number and its comma for as long as the spelling shows the number to be in range, and counts them.
/// Converting them would take most of the time of a module that is heavy in literals.
///
/// What logos makes of a number does not depend on which digits it has. So after ` -0.25,` is lexed, ` -7.10,` is not.
struct SafeNumbers<'c, 's> {
    cursor: &'c mut Cursor<'s>,
    kind: Kind,
    safe_digits: usize,
    /// Where a safe number stands, or 0, by a hash of the places of its digits.
    earlier: &'c mut [u32; 256],
}

impl Kernel for SafeNumbers<'_, '_> {
    type Output = i64;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> i64 {
        let (text, mut at, mut count) = (self.cursor.text, self.cursor.at, 0);
        while let Some(block) = chunk_at(text, at) {
            let commas = any_of(simd, block, [b',']);
            let (own, length) = (commas ^ commas.wrapping_sub(1), commas.trailing_zeros() as usize + 1);
            let slot = ((!digits(simd, block) & own).wrapping_mul(0x9e37_79b9) >> 24) as usize;
            let earlier = self.earlier[slot] as usize;
            let is_repeat = match chunk_at(text, earlier) {
                Some(other) => earlier != 0 && commas != 0 && !same_or_digits(simd, block, other) & own == 0,
                None => false,
            };
            if !is_repeat {
                if commas == 0 || !is_safe_number(&Cursor::new(text, at), self.kind, self.safe_digits) {
                    break;
                }
                self.earlier[slot] = at as u32;
            }
            (at, count) = (at + length, count + 1);
        }
        self.cursor.at = at;
        count
    }
}

#[inline(never)]
fn is_safe_number(cursor: &Cursor<'_>, kind: Kind, safe_digits: usize) -> bool {
    let Some((element, written)) = cursor.element() else { return false };
    let is_float = matches!(kind, Kind::Float(_));
    // The space and the comma are no digits, and a sign is counted as one only before a point.
    match element {
        Element::Natural => written.len() - 2 <= safe_digits,
        Element::Negative => kind != Kind::Unsigned && written.len() - 3 <= safe_digits,
        Element::SmallDecimal => is_float,
        Element::Decimal => is_float && written.iter().take(safe_digits + 2).any(|&byte| byte == b'.'),
    }
}

#[inline]
fn scalar(
    cursor: &mut Cursor<'_>,
    element: ElementType,
    kind: Kind,
    emit: &mut impl FnMut(u64),
) -> Result<()> {
    let start = cursor.start();
    match kind {
        Kind::Pred if cursor.byte(start).is_ascii_alphabetic() => emit(cursor.boolean()?.into()),
        Kind::Pred => emit((cursor.wide_integer()? != 0).into()),
        Kind::Float(format) => emit(float(cursor, element, format)?),
        Kind::Complex(format) => {
            cursor.expect(b'(', "expects '(' before complex number")?;
            emit(float(cursor, element, format)?);
            cursor.expect(b',', "expects ',' after the real part of a complex number")?;
            emit(float(cursor, element, format)?);
            cursor.expect(b')', "expects ')' after complex number")?;
        }
        _ => {
            let (value, size) = (cursor.wide_integer()?, 1i128 << element.bits());
            let lowest = if kind == Kind::Signed { -size / 2 } else { 0 };
            // XLA takes any 64 bits for either 64-bit type.
            if element.bits() < 64 && !(lowest..lowest + size).contains(&value) {
                let (name, highest) = (element.name(), lowest + size - 1);
                bail!(
                    start,
                    "value {value} is out of range for literal's primitive type {name}, namely [{lowest}, {highest}]"
                );
            }
            emit(value as u64);
        }
    }
    Ok(())
}

#[inline]
fn float(cursor: &mut Cursor<'_>, element: ElementType, format: FloatFormat) -> Result<u64> {
    let start = cursor.start();
    let bits = match cursor.float()? {
        (value, None) => format.encode(value),
        (nan, payload) => format.nan(nan.is_sign_negative(), payload),
    };
    let Some(bits) = bits else {
        let written = shown(cursor.since(start).of(cursor.text));
        bail!(start, "value {written} is out of range for literal's primitive type {}", element.name());
    };
    Ok(bits)
}
