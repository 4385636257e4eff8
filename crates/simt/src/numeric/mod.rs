//! Floating-point operations that processors lack, built from those that they have.

pub mod approximate;
pub mod directed;
mod format;

pub use format::Format;

use crate::ir::{Builder, Type, Value};

/// Replaces a subnormal `f32` or `f64` with a zero of the same sign.
pub fn flush(b: &Builder<'_>, x: Value) -> Value {
    Format::of(b.ty(x)).flush(b, x)
}

pub fn copy_sign(b: &Builder<'_>, magnitude: Value, sign: Value) -> Value {
    let bit = b.ty(sign).sign_bit();
    b.or(b.and(magnitude, !bit), b.and(sign, bit))
}

/// The lesser or greater of two floats, with -0 below +0. A NaN loses unless `nan_wins`.
pub fn extreme(b: &Builder<'_>, x: Value, y: Value, greater: bool, nan_wins: bool) -> Value {
    let (x_wins, tie) =
        if greater { (b.fgt(x, y), b.and(x, y)) } else { (b.flt(x, y), b.or(x, y)) };
    let ordered = b.select(b.feq(x, y), tie, b.select(x_wins, x, y));
    if nan_wins {
        return b.select(b.unordered(x, y), canonical_nan(b.ty(x)), ordered);
    }
    b.select(b.is_nan(y), x, ordered)
}

/// The NaN that a GPU makes.
pub fn canonical_nan(ty: Type) -> u64 {
    ty.sign_bit() - 1
}
