//! Finds in scalars the lanes that pass a test such as `i < n`.
//!
//! A branch on them need not wait for the vector unit, so a wrong prediction is mended while that
//! is still busy.

use smallvec::smallvec;

use super::Emitter;
use super::lanes::{Lanes, Mask};
use super::opcodes::Test;
use super::writer::{Odds, Reg, Ty};
use crate::analysis::{Dependence, Order};
use crate::ir::{Function, Inst, IntTest, Op, Set, Type, Value};
use crate::runtime::Trap;

/// The predicates that branches depend on.
pub fn steering(f: &Function, order: &Order) -> Set<Value> {
    let is_logic = |inst: &Inst| inst.args.iter().all(|&it| f.ty(it) == Type::I1);
    let conditions = order.blocks.iter().filter_map(|&block| f.blocks[block].end.condition());
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let overflows =
        insts.filter(|it| it.op == Op::TrapIf(Trap::IndexOverflow)).map(|it| it.args[0]);
    Dependence::new(f, &order.blocks, is_logic).before(conditions.chain(overflows))
}

impl Emitter<'_> {
    /// The lanes that pass a comparison, if one side counts them and the other is uniform.
    pub fn boundary(&self, inst: &Inst) -> Option<Reg> {
        let (Op::Compare(test), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
        let steers = self.facts.steering.contains(inst.results[0]) && !self.is_rare();
        self.aligned_boundary(test, a, b)
            .or_else(|| steers.then(|| self.wrapping_boundary(test, [a, b]))?)
            .or_else(|| steers.then(|| self.passing_rows(inst))?)
    }

    /// A test which proves that all lanes pass a bound, if one side steps evenly.
    pub fn passes_at_both_ends(&self, test: Value) -> Option<Reg> {
        let (w, (inst, is_negated)) = (self.w, self.comparison(test)?);
        let Op::Compare(IntTest::Less { signed }) = inst.op else { return None };
        let less = if signed { Test::Slt } else { Test::Ult };
        let ends = |value: Value| {
            let Lanes::Linear { base, stride } = self.lanes(value) else { return None };
            let span = i32::try_from(stride.checked_mul((self.width - 1).into())?).ok()?;
            let last = w.add(base, span);
            Some(if span < 0 { [last, base] } else { [base, last] })
        };
        let [low, high] = [ends(inst.args[0])?, ends(inst.args[1])?];
        let passes = match is_negated {
            false => w.compare(less, low[1], high[0]),
            true => w.not(w.compare(less, low[0], high[1])),
        };
        let wraps = |[least, greatest]: [Reg; 2]| w.compare(less, greatest, least);
        Some(w.and(passes, w.not(w.or(wraps(low), wraps(high)))))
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
