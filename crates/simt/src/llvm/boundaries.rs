//! Finds in scalars the lanes that pass a test such as `i < n`.
//!
//! A branch on them need not wait for the vector unit, so a wrong prediction is mended while that
//! is still busy.

use smallvec::smallvec;

use super::Emitter;
use super::lanes::Mask;
use super::opcodes::Test;
use super::writer::{Odds, Reg, Ty};
use crate::analysis::{Dependence, Order};
use crate::ir::{Function, Inst, IntTest, Op, Set, Type, Value};

/// The predicates that branches depend on.
pub fn steering(f: &Function, order: &Order) -> Set<Value> {
    let is_logic = |inst: &Inst| inst.args.iter().all(|&it| f.ty(it) == Type::I1);
    let conditions = order.blocks.iter().filter_map(|&block| f.blocks[block].end.condition());
    Dependence::new(f, &order.blocks, is_logic).before(conditions)
}

impl Emitter<'_> {
    /// The lanes that pass a comparison, if one side counts them and the other is uniform.
    pub fn boundary(&self, inst: &Inst) -> Option<Reg> {
        let (Op::Compare(test), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
        let steers = self.facts.steering.contains(inst.results[0]);
        self.aligned_boundary(test, a, b)
            .or_else(|| steers.then(|| self.wrapping_boundary(test, [a, b]))?)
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
        let ahead = w.sub(bound, first);
        let is_clear = |distance: Reg| w.compare(Test::Uge, distance, self.width);
        let all_or_none = || {
            smallvec![w.select(
                w.compare(Test::Ult, first, bound),
                Mask::full(self.width).bits,
                self.no_lanes()
            )]
        };
        let some = || {
            let wrapped = w.xor(self.low_bits(w.add(wrap, bound)), self.low_bits(wrap));
            smallvec![w.or(self.low_bits(ahead), wrapped)]
        };
        // Mostly the gang has neither the bound nor the wrap inside it.
        let is_whole = w.and(is_clear(ahead), is_clear(wrap));
        let below = w.either_of(Some(is_whole), Odds::Mostly, all_or_none, some)[0];
        Some(if is_above { w.xor(below, Mask::full(self.width).bits) } else { below })
    }
}
