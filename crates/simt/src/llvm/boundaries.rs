//! Finds in scalars the lanes that pass a test such as `i < n`.
//!
//! A branch on them need not wait for the vector unit, so a wrong prediction is mended while that
//! is still busy.

use super::Emitter;
use super::lanes::Mask;
use super::writer::{Reg, Ty};
use crate::ir::{IntTest, Type, Value};

impl Emitter<'_> {
    /// The lanes that pass a test, if one side counts them and the other is uniform.
    pub fn boundary(&self, test: IntTest, [a, b]: [Value; 2]) -> Option<Reg> {
        self.aligned_boundary(test, a, b).or_else(|| self.wrapping_boundary(test, [a, b]))
    }

    fn aligned_boundary(&self, test: IntTest, a: Value, b: Value) -> Option<Reg> {
        let w = self.w;
        let counts = |value: Value| {
            self.f.ty(value) == Type::I32 && self.shape(value).counts_lanes(Type::I32, self.width)
        };
        let swapped = counts(b);
        let (counter, bound) = if swapped { (b, a) } else { (a, b) };
        let bound = self.lanes(bound).as_uniform().filter(|_| counts(counter))?;
        let signed = test == IntTest::Less { signed: true };
        let ahead =
            w.sub(w.resize(bound, 64, signed), w.resize(self.first_lane(counter), 64, signed));
        let up_to_bound = || self.low_bits(w.add(ahead, 1));
        Some(match test {
            IntTest::Equal => w.xor(up_to_bound(), self.low_bits(ahead)),
            IntTest::Less { .. } if swapped => w.xor(up_to_bound(), Mask::full(self.width).bits),
            IntTest::Less { .. } => self.low_bits(ahead),
        })
    }

    /// For a value that counts up or down from anywhere.
    fn wrapping_boundary(&self, test: IntTest, args: [Value; 2]) -> Option<Reg> {
        let (w, IntTest::Less { signed }) = (self.w, test) else { return None };
        let strides = args.map(|it| self.shape(it).stride().filter(|_| self.f.ty(it) == Type::I32));
        // Inverting both sides turns a falling counter into a rising one, and swaps the sides.
        let (counter, falls) = match strides {
            [Some(step @ (1 | -1)), Some(0)] => (0, step < 0),
            [Some(0), Some(step @ (1 | -1))] => (1, step < 0),
            _ => return None,
        };
        let flipped = if signed { i32::MIN } else { 0 } ^ -i32::from(falls);
        let [first, bound] = [counter, 1 - counter]
            .map(|it| w.resize(w.xor(self.first_lane(args[it]), flipped), 64, false));
        let is_above = (counter == 1) != falls;
        let bound = w.add(bound, i32::from(is_above));
        let wrap = w.sub(Ty::I64.of(1 << 32), first);
        let wrapped = w.xor(self.low_bits(w.add(wrap, bound)), self.low_bits(wrap));
        let below = w.or(self.low_bits(w.sub(bound, first)), wrapped);
        Some(if is_above { w.xor(below, Mask::full(self.width).bits) } else { below })
    }
}
