//! The tests of [shortcuts](crate::passes::optimize::shortcuts), and the pause after one has failed.

use std::mem::offset_of;

use smallvec::smallvec;

use super::arithmetic::operation;
use super::lanes::{Lanes, Mask};
use super::opcodes::{Intrinsic, Test};
use super::writer::{Memory, Odds, Reg, Ty};
use super::{Emitter, bit_selects};
use crate::ir::{Inst, IntOp, Op, Shortcut, Type, Value};
use crate::options::Isa;
use crate::runtime::BlockContext;

/// So many tries take the long way at once. Data that is full of zeros then costs little extra.
const PAUSE: i64 = 24;

impl Emitter<'_> {
    pub fn shortcut(&mut self, step: Shortcut, inst: &Inst) {
        let w = self.w;
        let pause = w.offset(self.context.block, offset_of!(BlockContext, shortcut_pause));
        let result = match step {
            Shortcut::IsOpen => {
                let left = w.load(Ty::I32, pause, Memory::Windows);
                let later = w.sub(w.intrinsic(Intrinsic::Umax, &[left, Ty::I32.of(1)]), 1);
                w.store(later, pause, Memory::Windows);
                w.eq(left, 0)
            }
            Shortcut::IsWhole => {
                w.eq(w.and(self.bits(inst.args[0]), self.mask.bits), Mask::full(self.width).bits)
            }
            Shortcut::IsFull => {
                let all_pass = self
                    .passes_at_both_ends(inst.args[0])
                    .unwrap_or_else(|| w.eq(self.bits(inst.args[0]), Mask::full(self.width).bits));
                self.all_active().map_or(all_pass, |it| w.and(it, all_pass))
            }
            Shortcut::Holds => self.all_hold(&inst.args),
            Shortcut::Close => return w.store(Ty::I32.of(PAUSE), pause, Memory::Windows),
        };
        self.define(inst.results[0], Lanes::uniform(result));
    }

    /// Compares register by register. LLVM would join the lanes of each comparison first.
    fn all_hold(&self, tests: &[Value]) -> Reg {
        let w = self.w;
        let mut failing = self.no_lanes();
        let (mut comparisons, mut registers) = (Vec::new(), Vec::new());
        for &test in tests {
            match self.comparison(test).filter(|_| !self.shape(test).is_uniform()) {
                Some(comparison) => comparisons.push(comparison),
                None => failing = w.or(failing, w.not(self.bits(test))),
            }
        }
        for ty in [Type::I32, Type::I64] {
            let lanes = (self.options.isa.register_bits() / ty.bits()).min(self.width);
            let in_register = |first: u32| {
                let own = comparisons.iter().filter(|it| self.f.ty(it.0.args[0]) == ty);
                let compare = |&(inst, is_negated): &(&Inst, bool)| {
                    let part =
                        |index: usize| w.pick(self.vector(inst.args[index]), first..first + lanes);
                    let holds = operation(w, inst.op, &[part(0), part(1)], Type::I1);
                    if is_negated { w.not(holds) } else { holds }
                };
                Some((first, own.map(compare).reduce(|a, b| w.and(a, b))?, ty))
            };
            registers.extend((0..self.width).step_by(lanes as usize).filter_map(in_register));
        }
        let by_lane = || {
            let failing = registers.iter().fold(failing, |all, &(first, holds, _)| {
                let bits = w.not(w.bitcast(holds, Ty::int(holds.ty.lanes.unwrap_or(1))));
                w.or(all, w.shl(w.resize(bits, all.ty.bits(), false), first))
            });
            w.eq(w.and(failing, self.mask.bits), 0)
        };
        if self.options.isa != Isa::Avx2 || self.width < 16 || !self.has_tidy_mask() {
            return by_lane();
        }
        // Mostly the idle lanes pass too, if there are any, and one register then speaks for all.
        let words = |&(_, holds, ty): &(u32, Reg, Type)| {
            w.bitcast(w.resize(holds, ty.bits(), true), Ty::I32.times(8))
        };
        let Some(all) = registers.iter().map(words).reduce(|a, b| w.and(a, b)) else {
            return by_lane();
        };
        let failed = w.bitcast(w.compare(Test::Sge, bit_selects::fence(w, all), 0), Ty::int(8));
        let in_all = w.and(w.eq(failed, 0), w.eq(w.and(failing, self.mask.bits), 0));
        if self.is_full(self.mask.bits) {
            return in_all;
        }
        w.either_of(Some(in_all), Odds::NearlyAlways, || smallvec![in_all], || smallvec![by_lane()])
            [0]
    }

    /// The comparison of whole words behind a predicate, and whether that is its negation.
    pub fn comparison(&self, test: Value) -> Option<(&Inst, bool)> {
        let negated = self.with_constant(IntOp::Xor, test).filter(|it| it.1 != 0);
        let inst = self.facts.definitions[negated.map_or(test, |it| it.0)]?;
        let compares = matches!(inst.op, Op::Compare(_) | Op::FloatCompare(_));
        (compares && self.f.ty(inst.args[0]) >= Type::I32).then_some((inst, negated.is_some()))
    }
}
