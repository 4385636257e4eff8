//! Expands the `f32` multiply-adds that do not round to nearest.
//!
//! This waits until operands are known because every `expf` holds one with a cheap answer: it adds
//! a small product to a large constant, so the sum's error can be computed exactly in `f32`.

use crate::ir::{FloatOp, Function, Op, Rounding, Set, Type, Value};
use crate::numeric::{Format, directed};
use crate::passes::rewrite;

pub fn run(f: &mut Function) {
    let mut between_0_and_1: Set<Value> = Set::new();
    rewrite(f, |b, inst| {
        if inst.op == Op::Float(FloatOp::Saturate) {
            between_0_and_1.insert(inst.results[0]);
        }
        let (Op::DirectedFma(rounding), &[x, y, z]) = (inst.op, &inst.args[..]) else {
            return false;
        };
        let magnitude = |value| b.constant(value).map(|bits| f32::from_bits(bits as u32).abs());
        // The sum is then within a factor of two of `z`, so their difference is exact.
        let is_small = magnitude(y)
            .zip(magnitude(z))
            .is_some_and(|(y, z)| 1.0 <= y && 2.0 * y <= z && z < 1e30);
        let result = if b.constant(y) == Some(1f32.to_bits().into()) {
            directed::add(b, x, z, rounding)
        } else if is_small && between_0_and_1.contains(x) {
            let nearest = b.fma(x, y, z);
            let error = b.fma(x, y, b.fsub(z, nearest));
            let is_positive = b.constant(z).is_some_and(|bits| bits >> 31 == 0);
            if is_positive && rounding == Rounding::Down {
                b.add(nearest, b.resize(b.flt(error, 0.0), Type::I32, true))
            } else {
                directed::correct(b, nearest, error, rounding)
            }
        } else {
            directed::fma(b, Format::F32, [x, y, z], rounding)
        };
        b.assign(inst.results[0], result);
        true
    });
}
