//! Conversion between `f64` and the bit patterns of every float format.

use crate::schema::{FloatFormat, NonFinite};

impl FloatFormat {
    /// The one format without a mantissa has no sign and no zero either.
    fn is_scale(self) -> bool {
        self.mantissa_bits == 0
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    pub fn mantissa_mask(self) -> u64 {
        (1 << self.mantissa_bits) - 1
    }

    fn infinity(self) -> u64 {
        (self.sign_bit() - 1) & !self.mantissa_mask()
    }

    /// The mantissa of a NaN that has no payload of its own.
    pub fn quiet_payload(self) -> u64 {
        (1 << self.mantissa_bits) >> 1
    }

    pub fn largest(self) -> u64 {
        match self.non_finite {
            NonFinite::Ieee => self.infinity() - 1,
            NonFinite::AllOnes => self.sign_bit() - 2,
            NonFinite::NegativeZero | NonFinite::Absent => self.sign_bit() - 1,
        }
    }

    /// A NaN's bits, or `None` if the payload does not fit.
    pub fn nan(self, is_negative: bool, payload: Option<u64>) -> Option<u64> {
        let sign = if is_negative && !self.is_scale() { self.sign_bit() } else { 0 };
        match (self.non_finite, payload) {
            (NonFinite::Ieee, None) => Some(sign | self.infinity() | self.quiet_payload()),
            (NonFinite::Ieee, Some(payload)) => {
                (1..=self.mantissa_mask()).contains(&payload).then_some(sign | self.infinity() | payload)
            }
            (_, Some(_)) => None,
            (NonFinite::AllOnes, None) => Some(sign | (self.sign_bit() - 1)),
            (NonFinite::NegativeZero, None) => Some(self.sign_bit()),
            (NonFinite::Absent, None) => Some(sign ^ self.sign_bit()),
        }
    }

    /// The bits nearest to `value`, ties to even, or `None` if a finite value is out of range.
    #[inline]
    pub fn encode(self, value: f64) -> Option<u64> {
        match self {
            _ if value.is_nan() => self.nan(value.is_sign_negative(), None),
            Self::DOUBLE => Some(value.to_bits()),
            Self::SINGLE => {
                ((value as f32).is_finite() == value.is_finite()).then(|| (value as f32).to_bits().into())
            }
            _ => self.encode_narrow(value),
        }
    }

    fn encode_narrow(self, value: f64) -> Option<u64> {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_infinite() {
            return match self.non_finite {
                NonFinite::Ieee => Some(sign | self.infinity()),
                NonFinite::Absent => Some(sign | self.largest()),
                _ => self.nan(sign != 0, None),
            };
        }
        if self.is_scale() && value <= 0.0 {
            return None;
        }
        // XLA reaches the 16-bit formats by way of f32, and so rounds twice.
        let is_half = self.exponent_bits + self.mantissa_bits == 15;
        let magnitude = if is_half { f64::from(value.abs() as f32).min(f64::MAX) } else { value.abs() };
        let lowest = if self.is_scale() { -self.bias } else { 1 - self.bias };
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(lowest);
        let steps = (magnitude * power_of_two(-exponent.min(1000)) * power_of_two(self.mantissa_bits as i32))
            .round_ties_even();
        let bits = (((exponent - lowest) as u64) << self.mantissa_bits) + steps as u64;
        let bits = if self.is_scale() { bits.saturating_sub(1) } else { bits };
        match self.non_finite {
            NonFinite::Absent => Some(sign | bits.min(self.largest())),
            NonFinite::NegativeZero if bits == 0 => Some(0),
            _ => (bits <= self.largest()).then_some(sign | bits),
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        if self == Self::DOUBLE {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign_bit() - 1);
        let (exponent, mantissa) =
            ((magnitude >> self.mantissa_bits) as i32, magnitude & self.mantissa_mask());
        let scaled = |mantissa: u64, exponent: i32| {
            mantissa as f64 * power_of_two(exponent - self.bias - self.mantissa_bits as i32)
        };
        let value = match self.non_finite {
            NonFinite::Ieee if magnitude == self.infinity() => f64::INFINITY,
            NonFinite::NegativeZero if bits == self.sign_bit() => f64::NAN,
            _ if magnitude > self.largest() => f64::NAN,
            _ if exponent == 0 && !self.is_scale() => scaled(mantissa, 1),
            _ => scaled(mantissa + (1 << self.mantissa_bits), exponent),
        };
        value.copysign(if bits & self.sign_bit() == 0 { 1.0 } else { -1.0 })
    }
}

/// Exact, for exponents of normal doubles.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use crate::schema::{ElementType, Kind};

    #[test]
    fn every_finite_pattern_of_the_narrow_formats_round_trips() {
        for element in ElementType::ALL.iter().filter(|element| element.bits() <= 16) {
            let Kind::Float(format) = element.kind() else { continue };
            for bits in (0..1 << element.bits()).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), Some(bits), "{element:?} {bits:#x}");
            }
        }
    }
}
