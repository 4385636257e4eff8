//! Floating-point arithmetic.

use std::f64::consts::PI;

use rustc_apfloat::{Float, Round, Status};

use crate::form::{Expected, Forms, Type, product};
use crate::real::{Format, quad, rounding};

pub const ROUNDINGS: &[&str] = &[".rn", ".rz", ".rm", ".rp"];
pub const FTZ: &[&str] = &["", ".ftz"];
const SAT: &[&str] = &["", ".sat"];
const HALVES: &[&str] = &["f16", "f16x2"];
const BFLOATS: &[&str] = &["bf16", "bf16x2"];

pub fn exact_forms() -> Forms {
    let (sums, quotients): (&[_], &[_]) =
        (&["add", "sub", "mul", "fma", "mad"], &["div", "rcp", "sqrt"]);
    let (signs, extremes, none): (&[_], &[_], &[_]) = (&["abs", "neg"], &["min", "max"], &[""]);
    let groups = [
        [sums, ROUNDINGS, FTZ, SAT, &["f32"]],
        [quotients, ROUNDINGS, FTZ, none, &["f32"]],
        [&[sums, quotients].concat(), ROUNDINGS, none, none, &["f64"]],
        [&sums[..3], none, none, none, &["f16", "f32", "f64"]],
        [&sums[..4], &[".rn"], FTZ, SAT, HALVES],
        [&["fma"], &[".rn"], FTZ, &[".relu"], HALVES],
        [&["fma"], ROUNDINGS, none, &["", ".relu"], BFLOATS],
        [signs, none, FTZ, none, &["f16", "f16x2", "f32"]],
        [signs, none, none, none, &["bf16", "bf16x2", "f64"]],
        [extremes, none, FTZ, &["", ".NaN"], &["f16", "f16x2", "f32"]],
        [extremes, none, none, &["", ".NaN"], BFLOATS],
        [extremes, none, none, none, &["f64"]],
        [&["copysign"], none, none, none, &["f32", "f64"]],
    ];
    let mut forms = Forms::default();
    for [op, round, ftz, last, name] in groups.into_iter().flat_map(product) {
        let operands = match op {
            "abs" | "neg" | "rcp" | "sqrt" => 1,
            "fma" | "mad" => 3,
            _ => 2,
        };
        let ty = Type::named(name);
        let format = ty.floats().unwrap().0;
        forms.add(format!("{op}{round}{ftz}{last}.{name}"), &vec![name; operands + 1], move |x| {
            ty.each(x, |x| {
                let x: Vec<f64> = x.iter().map(|&x| format.value(format.flush(ftz, x))).collect();
                let result = exact(op, format, rounding(round), last == ".NaN", &x);
                format.limit(last, format.flush(ftz, result))
            })
        });
    }
    forms
}

fn exact(op: &str, format: Format, round: Round, nan_wins: bool, x: &[f64]) -> u64 {
    let operand = |index: usize| quad(x[index]);
    match op {
        "add" => format.compute(round, |r| operand(0).add_r(operand(1), r)),
        "sub" => format.compute(round, |r| operand(0).sub_r(operand(1), r)),
        "mul" => format.compute(round, |r| operand(0).mul_r(operand(1), r)),
        "div" => format.compute(round, |r| operand(0).div_r(operand(1), r)),
        "rcp" => format.compute(round, |r| quad(1.0).div_r(operand(0), r)),
        "fma" | "mad" => {
            format.compute(round, |r| (operand(0) * operand(1)).value.add_r(operand(2), r))
        }
        "sqrt" => format.compute(round, |_| {
            // The true root lies on the side that the square of the host's root misses by.
            let root = quad(x[0].sqrt());
            match (root * root).value.partial_cmp(&operand(0)) {
                Some(std::cmp::Ordering::Less) => Status::INEXACT.and(root),
                Some(std::cmp::Ordering::Greater) => Status::INEXACT.and(root.next_down().value),
                _ => Status::OK.and(root),
            }
        }),
        "abs" => format.nearest(x[0].abs()),
        "neg" => format.nearest(-x[0]),
        "copysign" => format.nearest(x[1].copysign(x[0])),
        _ if nan_wins && x.iter().any(|x| x.is_nan()) => format.nearest(f64::NAN),
        _ => {
            let numbers = x.iter().copied().filter(|x| !x.is_nan());
            let best = match op {
                "min" => numbers.min_by(f64::total_cmp),
                _ => numbers.max_by(f64::total_cmp),
            };
            format.nearest(best.unwrap_or(f64::NAN))
        }
    }
}

pub fn approximate_forms() -> Forms {
    let singles = ["rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "div"];
    let groups: [[&[&str]; 4]; 6] = [
        [&singles, &[".approx"], FTZ, &["f32"]],
        [&["div"], &[".full"], FTZ, &["f32"]],
        [&["tanh"], &[".approx"], &[""], &["f16", "f16x2", "f32"]],
        [&["ex2"], &[".approx"], &[""], HALVES],
        [&["rsqrt"], &[".approx"], FTZ, &["f64"]],
        [&["rcp"], &[".approx"], &[".ftz"], &["f64"]],
    ];
    let mut forms = Forms::default();
    for [op, mode, ftz, name] in groups.into_iter().flat_map(product) {
        let (format, count) = Type::named(name).floats().unwrap();
        let types = vec![name; if op == "div" { 3 } else { 2 }];
        forms.add(format!("{op}{mode}{ftz}.{name}"), &types, move |x| {
            let element = |index: u32| {
                let bits =
                    x.iter().map(|&x| if count == 2 { x >> (16 * index) & 0xffff } else { x });
                let x: Vec<f64> = bits.map(|x| format.value(format.flush(ftz, x))).collect();
                within_range(format, ftz, approximate(op, mode, ftz, format, &x))
            };
            Expected::Near((0..count).map(element).collect())
        });
    }
    forms
}

/// The true value, and the error that the ISA allows.
fn approximate(op: &str, mode: &str, ftz: &str, format: Format, operands: &[f64]) -> (f64, f64) {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let relative = |value: f64, power: f64| (value, value.abs() * power.exp2());
    let unspecified = (0.0, f64::INFINITY);
    match (op, format) {
        // These read only the upper word, in which a NaN may look like an infinity.
        (_, Format::F64) if !ftz.is_empty() && x.is_nan() => unspecified,
        ("rcp", Format::F64) => relative(x.recip(), -19.0),
        ("rsqrt", Format::F64) => {
            relative(x.sqrt().recip(), if ftz.is_empty() { -50.0 } else { -19.0 })
        }
        ("rcp", _) => relative(x.recip(), -23.0),
        ("sqrt", _) => relative(x.sqrt(), -23.0),
        ("rsqrt", _) => relative(x.sqrt().recip(), -22.9),
        ("div", _) if mode == ".approx" && y.abs() > 126f64.exp2() => (x * 0.0 * y.signum(), 0.0),
        ("div", _) if mode == ".approx" && y.abs() < (-126f64).exp2() && y != 0.0 => unspecified,
        ("div", _) => relative(x / y, -22.0),
        ("ex2", Format::F16) => relative(x.exp2(), -9.9),
        ("ex2", _) => relative(x.exp2(), -22.0),
        ("lg2", _) => (x.log2(), (-22f64).exp2() * x.log2().abs().max(1.0)),
        ("tanh", Format::F16) => (x.tanh(), (-10.987f64).exp2()),
        ("tanh", _) => relative(x.tanh(), -11.0),
        _ if x.is_finite() && x.abs() > 100.0 * PI => unspecified,
        _ => {
            let power: f64 = if x.abs() <= 2.0 * PI { -20.5 } else { -14.7 };
            (if op == "sin" { x.sin() } else { x.cos() }, power.exp2())
        }
    }
}

/// Allows for the ends of a format's range.
fn within_range(format: Format, ftz: &str, (value, error): (f64, f64)) -> (f64, f64) {
    let (greatest, least_normal) =
        (format.value(format.infinity() - 1), format.value(format.least_normal()));
    match value.abs() {
        size if size.is_infinite() || size.is_nan() => (value, 0.0),
        size if size - error > greatest => (value * f64::INFINITY, 0.0),
        size if size + error > greatest => (0.0, f64::INFINITY),
        size if size - error < least_normal && !ftz.is_empty() && value != 0.0 => {
            (value, error + size)
        }
        size if size < least_normal && value != 0.0 => (value, error + 2.0 * format.value(1)),
        _ => (value, error),
    }
}
