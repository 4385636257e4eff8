//! The tests of [shortcuts](crate::passes::optimize::shortcuts), and the pause after one has failed.

use std::mem::offset_of;

use super::Emitter;
use super::arithmetic::operation;
use super::lanes::{Lanes, Mask};
use super::opcodes::Intrinsic;
use super::writer::{Memory, Reg, Ty};
use crate::ir::{Inst, IntOp, Op, Shortcut, Type, Value};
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
        let mut comparisons = Vec::new();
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
                let all = own.map(compare).reduce(|a, b| w.and(a, b))?;
                let bits = w.not(w.bitcast(all, Ty::int(lanes)));
                Some(w.shl(w.resize(bits, self.no_lanes().ty.bits(), false), first))
            };
            let registers = (0..self.width).step_by(lanes as usize).filter_map(in_register);
            failing = registers.fold(failing, |all, own| w.or(all, own));
        }
        w.eq(w.and(failing, self.mask.bits), 0)
    }

    /// The comparison of whole words behind a predicate, and whether that is its negation.
    pub fn comparison(&self, test: Value) -> Option<(&Inst, bool)> {
        let negated = self.with_constant(IntOp::Xor, test).filter(|it| it.1 != 0);
        let inst = self.facts.definitions[negated.map_or(test, |it| it.0)]?;
        let compares = matches!(inst.op, Op::Compare(_) | Op::FloatCompare(_));
        (compares && self.f.ty(inst.args[0]) >= Type::I32).then_some((inst, negated.is_some()))
    }
}
