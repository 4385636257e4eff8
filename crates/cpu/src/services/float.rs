//! `f64` operations with directed rounding, on bit patterns.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, StatusAnd};

fn direction(rounding: u64) -> Round {
    match rounding {
        1 => Round::TowardZero,
        2 => Round::TowardNegative,
        3 => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    }
}

fn double(bits: u64) -> Double {
    Double::from_bits(bits.into())
}

fn bits(result: StatusAnd<Double>) -> u64 {
    result.value.to_bits() as u64
}

pub fn fma(a: u64, b: u64, c: u64, rounding: u64) -> u64 {
    bits(double(a).mul_add_r(double(b), double(c), direction(rounding)))
}

pub fn mul(a: u64, b: u64, rounding: u64) -> u64 {
    bits(double(a).mul_r(double(b), direction(rounding)))
}

pub fn div(a: u64, b: u64, rounding: u64) -> u64 {
    bits(double(a).div_r(double(b), direction(rounding)))
}

pub fn sqrt(a: u64, rounding: u64) -> u64 {
    let square = f64::from_bits(a);
    let nearest = square.sqrt();
    // The sign of the residual says which way `nearest` erred. Scaling keeps it from underflowing.
    let scale = if square < 1.0 { (1_u128 << 100) as f64 } else { 1.0 };
    let excess = (nearest * scale).mul_add(nearest * scale, -(square * scale * scale));
    match direction(rounding) {
        Round::TowardZero | Round::TowardNegative if excess > 0.0 => nearest.next_down(),
        Round::TowardPositive if excess < 0.0 => nearest.next_up(),
        _ => nearest,
    }
    .to_bits()
}
