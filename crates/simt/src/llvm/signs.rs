//! Remembers which sets of lanes are also at hand as vectors, with the lanes in their signs.
//!
//! Without mask registers, a branch needs bits and the blends after it need vectors. Making those
//! from the bits again takes ten cycles, and waits for the branch's own work.

use rustc_hash::FxHashMap;

use super::arithmetic::integer;
use super::lanes::Lanes;
use super::opcodes::Test;
use super::writer::Reg;
use super::{Emitter, bit_selects};
use crate::analysis::{Loop, Shape};
use crate::ir::{IntOp, Op, Type, Value};
use crate::options::Isa;

/// How many operations on a word are done again on 64 bits.
const WIDENED_STEPS: u32 = 3;

/// Each is defined where its bits are, so it can be used wherever they can.
pub type Signs = FxHashMap<Reg, (Reg, Option<Loop>)>;

impl Emitter<'_> {
    /// Notes the lanes that a branch on `condition` takes, and those that it does not.
    pub fn note_ways(&self, condition: Value, ways: [Reg; 2]) {
        let (w, lanes) = (self.w, self.mask.bits);
        let Lanes::Predicate { bits, .. } = self.lanes(condition) else { return };
        // Bits that were found in scalars are there sooner than their vector.
        let is_in_scalars = self.facts.strides.of(condition).is_some();
        if self.options.isa != Isa::Avx2 || is_in_scalars || self.is_rare() {
            return;
        }
        let signs = self.compared_signs(self.lanes(condition));
        let Some(holds) = signs.filter(|it| it.ty.bits() >= 32) else { return };
        self.signs.borrow_mut().insert(bits, (holds, self.current_loop()));
        let active = match self.signs_of(lanes).filter(|it| it.ty == holds.ty) {
            _ if self.is_full(lanes) => holds.ty.of(-1),
            Some(active) => active,
            None => return,
        };
        for (way, signs) in ways.into_iter().zip([holds, w.not(holds)]) {
            let signs = bit_selects::fence(w, w.and(active, signs));
            self.signs.borrow_mut().insert(way, (signs, self.current_loop()));
        }
    }

    /// Those from outside the current loop would only crowd its registers.
    fn signs_of(&self, bits: Reg) -> Option<Reg> {
        let (signs, home) = *self.signs.borrow().get(&bits)?;
        (home == self.current_loop()).then_some(signs)
    }

    /// Signs of 64 bits that say whether a word is not 0, if it is one bit of another. Widening the
    /// comparison would take three times the instructions, and a sine has three such.
    pub fn wide_bit_test(&self, value: Value) -> Option<Reg> {
        let suits = self.options.isa == Isa::Avx2 && self.f.ty(value) == Type::I32;
        let (word, bit) = self.with_constant(IntOp::And, value).filter(|_| suits)?;
        let bit = (bit as u32).is_power_of_two().then(|| bit.trailing_zeros())?;
        Some(self.w.shl(self.widened(word, WIDENED_STEPS), 63 - bit))
    }

    /// Elements of 64 bits, whose low halves are a word's lanes.
    fn widened(&self, word: Value, steps: u32) -> Reg {
        let is_plain = self.shape(word) == Shape::Varying && steps > 0;
        match self.facts.definitions[word].filter(|_| is_plain).map(|it| (it.op, &it.args[..])) {
            Some((Op::Truncate, &[whole])) => self.vector(whole),
            Some((Op::Int(op @ (IntOp::Add | IntOp::Shl)), &[x, y]))
                if let Some(c) = self.f.constant(y) =>
            {
                let x = self.widened(x, steps - 1);
                integer(self.w, op, &[x, x.ty.of(c as i64)])
            }
            _ => self.w.resize(self.vector(word), 64, true),
        }
    }

    /// For each of `lanes`, whether it is among `bits`, if those are at hand in elements of this size.
    pub fn test_signs(
        &self,
        bits: Reg,
        lanes: impl Iterator<Item = u32>,
        element_bits: u32,
    ) -> Option<Reg> {
        let signs = self.signs_of(bits).filter(|it| it.ty.bits() == element_bits)?;
        Some(self.w.compare(Test::Slt, self.w.pick(signs, lanes), 0))
    }
}
