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

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounded toward zero, down and up.
    fn directed(operation: impl Fn(u64) -> u64) -> [f64; 3] {
        [1, 2, 3].map(|rounding| f64::from_bits(operation(rounding)))
    }

    #[test]
    fn results_round_as_directed() {
        let [one, minus_one, three, least] = [1.0, -1.0, 3.0, 5e-324].map(f64::to_bits);
        let third: f64 = -1.0 / 3.0;
        assert_eq!(directed(|r| div(minus_one, three, r)), [third, third.next_down(), third]);
        assert_eq!(directed(|r| fma(least, least, one, r)), [1.0, 1.0, 1.0_f64.next_up()]);
        assert_eq!(
            directed(|r| mul(f64::MAX.to_bits(), three, r)),
            [f64::MAX, f64::MAX, f64::INFINITY]
        );
    }

    #[test]
    fn square_roots_bracket_the_true_one() {
        // The nearest double to the root of 2 is above it.
        let (up, tiny) = (std::f64::consts::SQRT_2, f64::from_bits(1).sqrt());
        let bracket = [up.next_down(), up.next_down(), up];
        assert_eq!(directed(|r| sqrt(2.0_f64.to_bits(), r)), bracket);
        assert_eq!(directed(|r| sqrt(2, r)), bracket.map(|root| root * tiny));
        for exact in [0.0, 3.0, f64::INFINITY] {
            assert_eq!(directed(|r| sqrt((exact * exact).to_bits(), r)), [exact; 3]);
        }
    }
}
