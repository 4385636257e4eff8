//! Loads whose lanes choose between two addresses, as when a sine picks a row of its table.

use super::arithmetic::operation;
use super::lanes::Lanes;
use super::transfer::Transfer;
use super::writer::{Reg, Ty};
use super::{Emitter, bit_selects};
use crate::ir::{Inst, IntOp, Op, Special, Type, Value, evaluate};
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

    /// Reads both rows, and blends. A side with no lanes reads what the other does, unless both are
    /// known to be there.
    pub fn load_two_rows(&self, inst: &Inst, t: Transfer, choice: &Choice<'_>) -> Vec<Lanes> {
        let (w, ty) = (self.w, self.f.ty(choice.value));
        let chooses = w.ne(self.vector(choice.value), 0);
        // Widened once, for all the loads that share the choice.
        let is_second = match (self.options.isa, t.element.bits()) {
            (Isa::Avx2, 64) => self
                .wide_bit_test(choice.value)
                .unwrap_or_else(|| bit_selects::fence(w, w.resize(chooses, 64, true))),
            _ => chooses,
        };
        let mut rows = [0, choice.bit].map(|it| self.root_of(choice, Ty::from(ty).of(it as i64)));
        if ![0, choice.bit].into_iter().all(|it| self.is_in_variable(inst, t, choice, it)) {
            let second = match ty {
                Type::I1 => self.bits(choice.value),
                _ => self.compared_to_bits(chooses, ty.bits()),
            };
            let ([low, high], active) = (rows, self.mask.bits);
            let is_unused = |side: Reg| w.eq(w.and(side, active), 0);
            rows = [
                w.select(is_unused(w.not(second)), high, low),
                w.select(is_unused(second), low, high),
            ];
        }
        let rows = rows.map(|root| match self.lanes(choice.steps[0].results[0]) {
            Lanes::Indexed { base, .. } => w.offset(t.address.base, w.sub(root, base)),
            _ => self.scaled(t.address, root),
        });
        let column = |number: u32| {
            let read = |at| self.read(t, t.element, w.offset(at, number * t.element.bytes()));
            Lanes::Either { is_second, scalars: rows.map(read) }
        };
        (0..t.count).map(column).collect()
    }

    /// Whether the row of the lanes that have `chosen` this is a fixed part of a variable.
    fn is_in_variable(&self, inst: &Inst, t: Transfer, choice: &Choice<'_>, chosen: u64) -> bool {
        let (f, (sum, steps)) = (self.f, choice.steps.split_first().expect("it has steps"));
        let step = |varying: u64, step: &&Inst| {
            let operand = |&arg: &Value| match self.shape(arg).is_uniform() {
                true => f.constant(arg),
                false => Some(varying),
            };
            let args: Vec<u64> = step.args.iter().map(operand).collect::<Option<_>>()?;
            Some(evaluate(step.op, f.ty(step.args[0]), &args)? & f.ty(step.results[0]).ones())
        };
        let bytes_of = |&arg: &Value| match (sum.op, self.facts.definitions[arg]?.op) {
            (Op::Int(IntOp::Add), Op::Special(Special::Symbol(it))) => {
                Some(f.symbol_bytes[it as usize])
            }
            _ => None,
        };
        let distance = self.guards.split_address(inst.args[0]).1;
        let end = steps.iter().rev().try_fold(chosen, step).and_then(|offset| {
            offset.checked_add_signed(distance)?.checked_add_signed(t.record_bytes())
        });
        end.zip(sum.args.iter().find_map(bytes_of)).is_some_and(|(end, bytes)| end <= bytes)
    }

    /// The root of the address of the lanes that have `chosen` this.
    fn root_of(&self, choice: &Choice<'_>, chosen: Reg) -> Reg {
        choice.steps.iter().rev().fold(chosen, |varying, step| {
            let operand = |&arg: &Value| self.lanes(arg).as_uniform().unwrap_or(varying);
            let args = Vec::from_iter(step.args.iter().map(operand));
            operation(self.w, step.op, &args, self.f.ty(step.results[0]))
        })
    }
}
