//! One routine for each operation that treats all lanes alike.

use std::array;

use gantry_simt::bytecode::{
    CHUNK, FloatOp, FloatTest, IntOp, IntTest, Kind, Operation, Rounding, Type,
};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::simd::for_each_isa;

/// Computes every lane of `to`, active or not. No operands make one fail.
///
/// # Safety
/// The pointers are to registers of the operation's types, and the processor has its extension.
pub type Routine = unsafe fn(to: *mut u8, a: *const u8, b: *const u8, c: *const u8, &Sizes);

/// To [choose](crate::simd::Simd::choose) from.
type Routines = [Routine; 3];

/// What lets one routine serve gangs of any width, and all types of up to 32 bits.
#[derive(Clone, Copy)]
pub struct Sizes {
    chunks: usize,
    /// The bits of a lane that lie above the last operand's.
    spare: u32,
    /// All bits of the result.
    ones: u64,
}

impl Sizes {
    pub fn new(Operation { from, to, .. }: Operation, chunks: usize) -> Self {
        Self { chunks, spare: from.max(Type::I32).bits() - from.bits(), ones: to.ones() }
    }
}

/// [`Routines`], from what they do in one lane.
macro_rules! lanewise {
    ($($sizes:ident,)? |$($arg:ident: $ty:ty),+| -> $result:ty $body:block) => {
        for_each_isa!(|to: *mut u8, a: *const u8, b: *const u8, c: *const u8, sizes: &Sizes| {
            let sizes = *sizes;
            $(let $sizes = sizes;)?
            let [$($arg,)+ ..] = [a, b, c];
            for chunk in 0..sizes.chunks {
                // SAFETY: the operands are registers of these types.
                $(let $arg = unsafe { *$arg.cast::<[$ty; CHUNK]>().add(chunk) };)+
                let mut results = [0 as $result; CHUNK];
                for (lane, result) in results.iter_mut().enumerate() {
                    $(let $arg = $arg[lane];)+
                    *result = $body;
                }
                // SAFETY: so is the result.
                unsafe { *to.cast::<[$result; CHUNK]>().add(chunk) = results };
            }
        })
    };
}

/// The routines for integers in lanes of one size.
macro_rules! integers {
    ($name:ident: $u:ty, $i:ty, $double_u:ty, $double_i:ty) => {
        mod $name {
            use super::*;

            #[inline(always)]
            pub fn signed(bits: $u, sizes: Sizes) -> $i {
                (bits << sizes.spare) as $i >> sizes.spare
            }

            /// Two operands, and a result that is cut to their size.
            macro_rules! binary {
                ($s:ident, |$a:ident, $b:ident| $body:expr) => {
                    lanewise!($s, |$a: $u, $b: $u| -> $u { ($body) as $u & $s.ones as $u })
                };
            }

            pub fn arithmetic(op: IntOp) -> Routines {
                const BITS: u32 = <$u>::BITS;
                match op {
                    IntOp::Add => binary!(s, |a, b| a.wrapping_add(b)),
                    IntOp::Sub => binary!(s, |a, b| a.wrapping_sub(b)),
                    IntOp::Mul => binary!(s, |a, b| a.wrapping_mul(b)),
                    IntOp::MulHigh { signed: false } => binary!(s, |a, b| {
                        (<$double_u>::from(a) * <$double_u>::from(b)) >> (BITS - s.spare)
                    }),
                    IntOp::MulHigh { signed: true } => binary!(s, |a, b| {
                        let (a, b) = (signed(a, s), signed(b, s));
                        (<$double_i>::from(a) * <$double_i>::from(b)) >> (BITS - s.spare)
                    }),
                    IntOp::Div { signed: false } => {
                        binary!(s, |a, b| a.checked_div(b).unwrap_or(<$u>::MAX))
                    }
                    IntOp::Div { signed: true } => binary!(s, |a, b| {
                        if b == 0 { -1 } else { signed(a, s).wrapping_div(signed(b, s)) }
                    }),
                    IntOp::Rem { signed: false } => {
                        binary!(s, |a, b| a.checked_rem(b).unwrap_or(!0))
                    }
                    IntOp::Rem { signed: true } => binary!(s, |a, b| {
                        if b == 0 { -1 } else { signed(a, s).wrapping_rem(signed(b, s)) }
                    }),
                    IntOp::Min { signed: false } => binary!(s, |a, b| a.min(b)),
                    IntOp::Max { signed: false } => binary!(s, |a, b| a.max(b)),
                    IntOp::Min { signed: true } => {
                        binary!(s, |a, b| signed(a, s).min(signed(b, s)))
                    }
                    IntOp::Max { signed: true } => {
                        binary!(s, |a, b| signed(a, s).max(signed(b, s)))
                    }
                    IntOp::And => binary!(s, |a, b| a & b),
                    IntOp::Or => binary!(s, |a, b| a | b),
                    IntOp::Xor => binary!(s, |a, b| a ^ b),
                    IntOp::Shl => binary!(s, |a, b| if b < BITS as $u { a << b } else { 0 }),
                    IntOp::Shr { signed: false } => {
                        binary!(s, |a, b| if b < BITS as $u { a >> b } else { 0 })
                    }
                    IntOp::Shr { signed: true } => {
                        binary!(s, |a, b| signed(a, s) >> b.min(BITS as $u - 1))
                    }
                    IntOp::CountOnes => lanewise!(|a: $u| -> $u { a.count_ones() as $u }),
                    IntOp::LeadingZeros => {
                        lanewise!(s, |a: $u| -> $u { (a.leading_zeros() - s.spare) as $u })
                    }
                    IntOp::ReverseBits => {
                        lanewise!(s, |a: $u| -> $u { a.reverse_bits() >> s.spare })
                    }
                }
            }

            pub fn compare(test: IntTest) -> Routines {
                match test {
                    IntTest::Equal => lanewise!(|a: $u, b: $u| -> u32 { (a == b).into() }),
                    IntTest::Less { signed: false } => {
                        lanewise!(|a: $u, b: $u| -> u32 { (a < b).into() })
                    }
                    IntTest::Less { signed: true } => {
                        lanewise!(s, |a: $u, b: $u| -> u32 { (signed(a, s) < signed(b, s)).into() })
                    }
                }
            }

            pub const SELECT: Routines = lanewise!(|condition: u32, a: $u, b: $u| -> $u {
                if condition != 0 { a } else { b }
            });
        }
    };
}

integers!(words: u32, i32, u64, i64);
integers!(longs: u64, i64, u128, i128);

/// The routines for floats of one size.
macro_rules! floats {
    ($name:ident: $f:ty) => {
        mod $name {
            use super::*;

            /// `wins` says whether `a` is beyond `b`, and `tie` has the bits for two zeros.
            #[inline(always)]
            fn extreme(a: $f, b: $f, wins: bool, tie: $f) -> $f {
                let chosen = if wins | b.is_nan() { a } else { b };
                if a == b { tie } else { chosen }
            }

            pub fn arithmetic(op: FloatOp) -> Routines {
                match op {
                    FloatOp::Add => lanewise!(|a: $f, b: $f| -> $f { a + b }),
                    FloatOp::Sub => lanewise!(|a: $f, b: $f| -> $f { a - b }),
                    FloatOp::Mul => lanewise!(|a: $f, b: $f| -> $f { a * b }),
                    FloatOp::Div => lanewise!(|a: $f, b: $f| -> $f { a / b }),
                    FloatOp::Fma => lanewise!(|a: $f, b: $f, c: $f| -> $f { a.mul_add(b, c) }),
                    FloatOp::Sqrt => lanewise!(|a: $f| -> $f { a.sqrt() }),
                    FloatOp::Neg => lanewise!(|a: $f| -> $f { -a }),
                    FloatOp::Abs => lanewise!(|a: $f| -> $f { a.abs() }),
                    FloatOp::Flush => lanewise!(|a: $f| -> $f {
                        if a.abs() < <$f>::MIN_POSITIVE { <$f>::copysign(0.0, a) } else { a }
                    }),
                    FloatOp::Extreme { greater: false } => lanewise!(|a: $f, b: $f| -> $f {
                        extreme(a, b, a < b, <$f>::from_bits(a.to_bits() | b.to_bits()))
                    }),
                    FloatOp::Extreme { greater: true } => lanewise!(|a: $f, b: $f| -> $f {
                        extreme(a, b, a > b, <$f>::from_bits(a.to_bits() & b.to_bits()))
                    }),
                    FloatOp::AtLeast => {
                        lanewise!(|a: $f, b: $f| -> $f { if b > a { b } else { a } })
                    }
                    FloatOp::AtMost => {
                        lanewise!(|a: $f, b: $f| -> $f { if b < a { b } else { a } })
                    }
                    FloatOp::Saturate => {
                        lanewise!(|a: $f| -> $f { if a > 0.0 { a.min(1.0) } else { 0.0 } })
                    }
                    FloatOp::ToIntegral(rounding) => match rounding {
                        Rounding::Nearest => lanewise!(|a: $f| -> $f { a.round_ties_even() }),
                        Rounding::Zero => lanewise!(|a: $f| -> $f { a.trunc() }),
                        Rounding::Down => lanewise!(|a: $f| -> $f { a.floor() }),
                        Rounding::Up => lanewise!(|a: $f| -> $f { a.ceil() }),
                    },
                }
            }

            pub fn compare(test: FloatTest) -> Routines {
                match test {
                    FloatTest::Equal => lanewise!(|a: $f, b: $f| -> u32 { (a == b).into() }),
                    FloatTest::NotEqual => {
                        lanewise!(|a: $f, b: $f| -> u32 { ((a < b) | (a > b)).into() })
                    }
                    FloatTest::Less => lanewise!(|a: $f, b: $f| -> u32 { (a < b).into() }),
                    FloatTest::LessEqual => lanewise!(|a: $f, b: $f| -> u32 { (a <= b).into() }),
                    FloatTest::Unordered => {
                        lanewise!(|a: $f, b: $f| -> u32 { (a.is_nan() | b.is_nan()).into() })
                    }
                }
            }

            pub fn from_integer(signed: bool, is_wide: bool) -> Routines {
                match (signed, is_wide) {
                    (false, false) => lanewise!(|a: u32| -> $f { a as $f }),
                    (true, false) => lanewise!(|a: i32| -> $f { a as $f }),
                    (false, true) => lanewise!(|a: u64| -> $f { a as $f }),
                    (true, true) => lanewise!(|a: i64| -> $f { a as $f }),
                }
            }

            pub fn to_integer(signed: bool, is_wide: bool) -> Routines {
                match (signed, is_wide) {
                    (false, false) => lanewise!(|a: $f| -> u32 { a as u32 }),
                    (true, false) => lanewise!(|a: $f| -> i32 { a as i32 }),
                    (false, true) => lanewise!(|a: $f| -> u64 { a as u64 }),
                    (true, true) => lanewise!(|a: $f| -> i64 { a as i64 }),
                }
            }
        }
    };
}

floats!(singles: f32);
floats!(doubles: f64);

pub fn routines(Operation { kind, from, to }: Operation) -> Routines {
    let (from_wide, to_wide) = (from == Type::I64, to == Type::I64);
    match kind {
        Kind::Int(op) if from_wide => longs::arithmetic(op),
        Kind::Int(op) => words::arithmetic(op),
        Kind::Compare(test) if from_wide => longs::compare(test),
        Kind::Compare(test) => words::compare(test),
        Kind::Select if from_wide => longs::SELECT,
        Kind::Select => words::SELECT,
        Kind::Resize { signed } => resize(signed, from_wide, to_wide),
        Kind::Float(op) if from_wide => doubles::arithmetic(op),
        Kind::Float(op) => singles::arithmetic(op),
        Kind::FloatCompare(test) if from_wide => doubles::compare(test),
        Kind::FloatCompare(test) => singles::compare(test),
        Kind::FloatResize => match (from, to) {
            (Type::I16, _) => [from_halves; 3],
            (_, Type::I16) => [to_halves; 3],
            (Type::I32, _) => lanewise!(|a: f32| -> f64 { a.into() }),
            _ => lanewise!(|a: f64| -> f32 { a as f32 }),
        },
        Kind::IntToFloat { signed } if to_wide => doubles::from_integer(signed, from_wide),
        Kind::IntToFloat { signed } => singles::from_integer(signed, from_wide),
        Kind::FloatToInt { signed } if from_wide => doubles::to_integer(signed, to_wide),
        Kind::FloatToInt { signed } => singles::to_integer(signed, to_wide),
        Kind::FloatToWord(rounding) => match rounding {
            Rounding::Nearest => lanewise!(|a: f32| -> i32 { a.round_ties_even() as i32 }),
            Rounding::Zero => singles::to_integer(true, false),
            Rounding::Down => lanewise!(|a: f32| -> i32 { a.floor() as i32 }),
            Rounding::Up => lanewise!(|a: f32| -> i32 { a.ceil() as i32 }),
        },
    }
}

fn resize(signed: bool, from_wide: bool, to_wide: bool) -> Routines {
    match (from_wide, to_wide) {
        (false, false) if signed => {
            lanewise!(s, |a: u32| -> u32 { words::signed(a, s) as u32 & s.ones as u32 })
        }
        (false, false) => lanewise!(s, |a: u32| -> u32 { a & s.ones as u32 }),
        (false, true) if signed => lanewise!(s, |a: u32| -> i64 { words::signed(a, s).into() }),
        (false, true) => lanewise!(|a: u32| -> u64 { a.into() }),
        (true, false) => lanewise!(s, |a: u64| -> u32 { (a & s.ones) as u32 }),
        (true, true) => lanewise!(|a: u64| -> u64 { a }),
    }
}

unsafe fn from_halves(to: *mut u8, a: *const u8, _: *const u8, _: *const u8, sizes: &Sizes) {
    for chunk in 0..sizes.chunks {
        // SAFETY: both are registers of words.
        let (to, a) = unsafe {
            (&mut *to.cast::<[f32; CHUNK]>().add(chunk), &*a.cast::<[u32; CHUNK]>().add(chunk))
        };
        array::from_fn::<_, CHUNK, _>(|lane| f16::from_bits(a[lane] as u16))
            .convert_to_f32_slice(to);
    }
}

unsafe fn to_halves(to: *mut u8, a: *const u8, _: *const u8, _: *const u8, sizes: &Sizes) {
    for chunk in 0..sizes.chunks {
        // SAFETY: both are registers of words.
        let (to, a) = unsafe {
            (&mut *to.cast::<[u32; CHUNK]>().add(chunk), &*a.cast::<[f32; CHUNK]>().add(chunk))
        };
        let mut halves = [f16::ZERO; CHUNK];
        halves.convert_from_f32_slice(a);
        *to = halves.map(|half| half.to_bits().into());
    }
}
