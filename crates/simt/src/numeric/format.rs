//! Float formats, and conversions between them and integers.

use super::canonical_nan;
use super::directed::step_toward;
use crate::ir::{Builder, FloatOp, IntOp, Op, Rounding, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    /// The IEEE format of a type's width.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::I64 => Self::F64,
            Type::I32 => Self::F32,
            _ => Self::F16,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::F16 | Self::Bf16 => Type::I16,
            Self::F32 => Type::I32,
            Self::F64 => Type::I64,
        }
    }

    /// The stored bits of the significand.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The bits of the exponent, which are also those of infinity.
    pub fn exponent_mask(self) -> u64 {
        self.ty().sign_bit() - (1 << self.fraction_bits())
    }

    pub fn flush(self, b: &Builder<'_>, x: Value) -> Value {
        if self.ty() != Type::I16 {
            return b.unary(Op::Float(FloatOp::Flush), x);
        }
        b.select(b.eq(b.and(x, self.exponent_mask()), 0), b.and(x, self.ty().sign_bit()), x)
    }

    /// `x` exactly, as an `f32` unless it is an `f64`.
    pub fn widen(self, b: &Builder<'_>, x: Value) -> Value {
        match self {
            Self::F16 => b.emit(Op::FloatResize, &[x], Type::I32),
            Self::Bf16 => b.shl(b.cast(x, Type::I32), 16),
            Self::F32 | Self::F64 => x,
        }
    }

    /// `x` exactly, as an `f64`.
    pub fn to_f64(self, b: &Builder<'_>, x: Value) -> Value {
        if self == Self::F64 { x } else { b.emit(Op::FloatResize, &[self.widen(b, x)], Type::I64) }
    }

    /// Rounds an `f32` or `f64` to this format.
    pub fn round(self, b: &Builder<'_>, x: Value, rounding: Rounding) -> Value {
        let (from, to) = (b.ty(x), self.ty());
        if from <= to {
            return if from == to { x } else { Self::F32.to_f64(b, x) };
        }
        if (from, to) == (Type::I64, Type::I16) {
            // An odd last bit remembers that something was lost, so rounding twice does no harm.
            let truncated = Self::F32.round(b, x, Rounding::Zero);
            let inexact = b.fne(Self::F32.to_f64(b, truncated), x);
            return self.round(b, b.or(truncated, b.cast(inexact, Type::I32)), rounding);
        }
        let nearest = if self == Self::Bf16 {
            let half_to_even = b.add(b.and(b.lshr(x, 16), 1), 0x7fff);
            b.part(b.add(x, half_to_even), to, 1)
        } else {
            b.emit(Op::FloatResize, &[x], to)
        };
        let nearest = if to == Type::I16 {
            b.select(b.is_nan(x), canonical_nan(to), nearest)
        } else {
            nearest
        };
        if rounding == Rounding::Nearest {
            return nearest;
        }
        let back = if from == Type::I64 { self.to_f64(b, nearest) } else { self.widen(b, nearest) };
        step_toward(b, nearest, b.flt(x, back), b.fgt(x, back), rounding)
    }

    pub fn round_integer(
        self,
        b: &Builder<'_>,
        x: Value,
        signed: bool,
        rounding: Rounding,
    ) -> Value {
        let x = b.resize(x, b.ty(x).max(Type::I32), signed);
        let (from, to) = (b.ty(x), self.ty());
        if to >= Type::I32 && (rounding == Rounding::Nearest || from < to) {
            return b.emit(Op::IntToFloat { signed }, &[x], to);
        }
        // Drop the bits that do not fit, so that the conversion itself is exact.
        let wide = Self::of(to.max(Type::I32));
        let negative = if signed { b.slt(x, 0) } else { b.int(Type::I1, 0) };
        let magnitude = b.select(negative, b.neg(x), x);
        let zeros = b.unary(Op::Int(IntOp::LeadingZeros), magnitude);
        let lost = b.and(magnitude, b.lshr(b.like(x, -1), b.add(zeros, wide.fraction_bits() + 1)));
        let kept = b.emit(Op::IntToFloat { signed: false }, &[b.sub(magnitude, lost)], wide.ty());
        let truncated = b.select(negative, b.fneg(kept), kept);
        let inexact = b.ne(lost, 0);
        if to == Type::I16 {
            return self.round(b, b.or(truncated, b.cast(inexact, Type::I32)), rounding);
        }
        step_toward(
            b,
            truncated,
            b.and(inexact, negative),
            b.and(inexact, b.not(negative)),
            rounding,
        )
    }

    /// Rounds to an integer of type `to`, which saturates.
    pub fn to_integer(
        self,
        b: &Builder<'_>,
        x: Value,
        to: Type,
        signed: bool,
        rounding: Rounding,
    ) -> Value {
        let x = self.widen(b, x);
        if signed && to == Type::I32 && self != Self::F64 {
            return b.unary(Op::FloatToWord(rounding), x);
        }
        let whole = match rounding {
            Rounding::Zero => x,
            _ => b.unary(Op::Float(FloatOp::ToIntegral(rounding)), x),
        };
        let half = to.sign_bit() as f64;
        let (least, beyond) = if signed { (-half, half) } else { (0.0, 2.0 * half) };
        let (least_bits, greatest_bits) =
            if signed { (to.sign_bit(), to.sign_bit() - 1) } else { (0, to.ones()) };
        if self == Self::F64 && signed && to == Type::I32 {
            // Both bounds are exact, and a NaN gives the lower.
            let capped = b.binary(Op::Float(FloatOp::AtMost), whole, beyond - 1.0);
            let clamped = b.binary(Op::Float(FloatOp::Extreme { greater: true }), capped, least);
            return b.emit(Op::FloatToInt { signed }, &[clamped], to);
        }
        let convert = Op::FloatToInt { signed: signed || to < Type::I32 };
        let number = b.cast(b.emit(convert, &[whole], to.max(Type::I32)), to);
        let number = b.select(b.flt(whole, least), least_bits, number);
        let number = b.select(b.fle(b.like(whole, beyond), whole), greatest_bits, number);
        let for_nan = if self == Self::F64 || to == Type::I64 { to.sign_bit() } else { 0 };
        b.select(b.is_nan(x), for_nan, number)
    }
}
