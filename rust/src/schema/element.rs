//! The element types of arrays.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Pred,
    Signed,
    Unsigned,
    Float(FloatFormat),
    Complex(FloatFormat),
    /// `token` and `opaque`, which hold no elements.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    pub non_finite: NonFinite,
}

/// How a float format spells what is not a finite number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NonFinite {
    Ieee,
    /// No infinity; all ones is NaN.
    AllOnes,
    /// No infinity; negative zero is NaN.
    NegativeZero,
    /// Every pattern is finite.
    Absent,
}

const fn format(exponent_bits: u32, mantissa_bits: u32, bias: i32, non_finite: NonFinite) -> FloatFormat {
    FloatFormat { exponent_bits, mantissa_bits, bias, non_finite }
}

impl FloatFormat {
    pub const SINGLE: Self = format(8, 23, 127, NonFinite::Ieee);
    pub const DOUBLE: Self = format(11, 52, 1023, NonFinite::Ieee);
}

macro_rules! element_types {
    ($($variant:ident $name:literal $number:literal $bits:literal $dtype:literal $kind:expr;)*) => {
        /// The discriminant is the type's number in XLA's protos.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum ElementType { $($variant = $number),* }

        impl ElementType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                $(if name == $name.as_bytes() {
                    return Some(Self::$variant);
                })*
                None
            }

            #[inline]
            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }

            /// The name in NumPy or ml_dtypes.
            pub fn dtype(self) -> &'static str {
                match self { $(Self::$variant => $dtype),* }
            }

            #[inline]
            pub fn kind(self) -> Kind {
                use {Kind::*, NonFinite::*};
                match self { $(Self::$variant => $kind),* }
            }
        }
    };
}

element_types! {
    F32 "f32" 11 32 "float32" Float(FloatFormat::SINGLE);
    BF16 "bf16" 16 16 "bfloat16" Float(format(8, 7, 127, Ieee));
    S32 "s32" 4 32 "int32" Signed;
    Pred "pred" 1 8 "bool" Pred;
    S1 "s1" 30 1 "int8" Signed;
    S2 "s2" 26 2 "int2" Signed;
    S4 "s4" 21 4 "int4" Signed;
    S8 "s8" 2 8 "int8" Signed;
    S16 "s16" 3 16 "int16" Signed;
    S64 "s64" 5 64 "int64" Signed;
    U1 "u1" 31 1 "uint8" Unsigned;
    U2 "u2" 27 2 "uint2" Unsigned;
    U4 "u4" 22 4 "uint4" Unsigned;
    U8 "u8" 6 8 "uint8" Unsigned;
    U16 "u16" 7 16 "uint16" Unsigned;
    U32 "u32" 8 32 "uint32" Unsigned;
    U64 "u64" 9 64 "uint64" Unsigned;
    F16 "f16" 10 16 "float16" Float(format(5, 10, 15, Ieee));
    F64 "f64" 12 64 "float64" Float(FloatFormat::DOUBLE);
    F8E5M2 "f8e5m2" 19 8 "float8_e5m2" Float(format(5, 2, 15, Ieee));
    F8E4M3 "f8e4m3" 28 8 "float8_e4m3" Float(format(4, 3, 7, Ieee));
    F8E3M4 "f8e3m4" 29 8 "float8_e3m4" Float(format(3, 4, 3, Ieee));
    F8E4M3FN "f8e4m3fn" 20 8 "float8_e4m3fn" Float(format(4, 3, 7, AllOnes));
    F8E8M0FNU "f8e8m0fnu" 33 8 "float8_e8m0fnu" Float(format(8, 0, 127, AllOnes));
    F8E4M3B11FNUZ "f8e4m3b11fnuz" 23 8 "float8_e4m3b11fnuz" Float(format(4, 3, 11, NegativeZero));
    F8E5M2FNUZ "f8e5m2fnuz" 24 8 "float8_e5m2fnuz" Float(format(5, 2, 16, NegativeZero));
    F8E4M3FNUZ "f8e4m3fnuz" 25 8 "float8_e4m3fnuz" Float(format(4, 3, 8, NegativeZero));
    F6E3M2FN "f6e3m2fn" 35 6 "float6_e3m2fn" Float(format(3, 2, 3, Absent));
    F6E2M3FN "f6e2m3fn" 36 6 "float6_e2m3fn" Float(format(2, 3, 1, Absent));
    F4E2M1FN "f4e2m1fn" 32 4 "float4_e2m1fn" Float(format(2, 1, 1, Absent));
    C64 "c64" 15 64 "complex64" Complex(FloatFormat::SINGLE);
    C128 "c128" 18 128 "complex128" Complex(FloatFormat::DOUBLE);
    Token "token" 17 0 "" Other;
    Opaque "opaque" 14 0 "" Other;
}

impl ElementType {
    /// Types narrower than a byte take a whole one unless a layout packs them.
    #[inline]
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float(_))
    }

    /// Whether one may stand for the other where precision is mixed: they are equal, or both floats.
    pub fn mixes_with(self, other: Self) -> bool {
        self == other || self.is_float() && other.is_float()
    }

    /// The type of a complex number's parts, or else the type itself.
    pub fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            _ => self,
        }
    }
}
