//! Loads whose lanes choose between two addresses, as when a sine picks a row of its table.

use super::arithmetic::operation;
use super::lanes::Lanes;
use super::opcodes::Test;
use super::transfer::Transfer;
use super::writer::{Reg, Ty};
use super::{Emitter, bit_selects};
use crate::ir::{Inst, IntOp, Op, Type, Value};
use crate::options::Isa;

/// How many operations may stand between the choice and the address.
const DEPTH: usize = 6;

/// A value that is 0 or one bit, and is all that makes lanes differ in an address.
pub struct Choice<'a> {
    value: Value,
    bit: u64,
    /// From the address's root back to the value.
    steps: Vec<&'a Inst>,
}

impl<'a> Emitter<'a> {
    pub fn choice_behind(&self, address: Value) -> Option<Choice<'a>> {
        let (f, mut value, mut steps) = (self.f, self.guards.split_address(address).0, Vec::new());
        // Each lane of a flat address may have been moved on its own.
        if f.ty(value) == Type::I64 && !matches!(self.lanes(value), Lanes::Indexed { .. }) {
            return None;
        }
        while steps.len() < DEPTH {
            let is_integer = |it: &&Inst| {
                matches!(it.op, Op::Int(_) | Op::Select | Op::Extend { .. } | Op::Truncate)
            };
            let inst = self.facts.definitions[value].filter(is_integer)?;
            let mut varying = inst.args.iter().filter(|&&arg| !self.shape(arg).is_uniform());
            let (Some(&source), None) = (varying.next(), varying.next()) else { return None };
            let bit =
                inst.args.iter().find_map(|&arg| f.constant(arg).filter(|it| it.is_power_of_two()));
            if let Some(bit) = bit.filter(|_| inst.op == Op::Int(IntOp::And) && !steps.is_empty()) {
                return Some(Choice { value, bit, steps });
            }
            steps.push(inst);
            if f.ty(source) == Type::I1 {
                return Some(Choice { value: source, bit: 1, steps });
            }
            value = source;
        }
        None
    }

    /// Reads both rows, and blends. A side with no lanes reads what the other does.
    pub fn load_two_rows(&self, t: Transfer, choice: &Choice<'_>) -> Vec<Lanes> {
        let (w, ty) = (self.w, self.f.ty(choice.value));
        let mut is_second = w.ne(self.vector(choice.value), 0);
        let second = match ty {
            Type::I1 => self.bits(choice.value),
            _ => self.compared_to_bits(is_second, ty.bits()),
        };
        // Widened once, for all the loads that share the choice.
        if self.options.isa == Isa::Avx2 && t.element.bits() == 64 {
            is_second =
                w.compare(Test::Slt, bit_selects::fence(w, w.resize(is_second, 64, true)), 0);
        }
        let [low, high] = [0, choice.bit].map(|it| self.row(t, choice, Ty::from(ty).of(it as i64)));
        let is_unused = |side: Reg| w.eq(w.and(side, self.mask.bits), 0);
        let rows =
            [w.select(is_unused(w.not(second)), high, low), w.select(is_unused(second), low, high)];
        let column = |number: u32| {
            let read = |at| self.read(t, t.element, w.offset(at, number * t.element.bytes()));
            Lanes::Either { is_second, scalars: rows.map(read) }
        };
        (0..t.count).map(column).collect()
    }

    /// The address of the lanes that have `chosen` this.
    fn row(&self, t: Transfer, choice: &Choice<'_>, chosen: Reg) -> Reg {
        let root = choice.steps.iter().rev().fold(chosen, |varying, step| {
            let operand = |&arg: &Value| self.lanes(arg).as_uniform().unwrap_or(varying);
            let args = Vec::from_iter(step.args.iter().map(operand));
            operation(self.w, step.op, &args, self.f.ty(step.results[0]))
        });
        match self.lanes(choice.steps[0].results[0]) {
            Lanes::Indexed { base, .. } => self.w.offset(t.address.base, self.w.sub(root, base)),
            _ => self.scaled(t.address, root),
        }
    }
}
