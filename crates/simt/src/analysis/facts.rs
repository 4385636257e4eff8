//! Finds something that holds for each value in every thread, by going over a function until
//! nothing changes.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Function, Inst, Op, Slot, Value};

/// What is known of a value. Joining must come to rest after a few steps.
pub trait Fact: Copy + PartialEq {
    const UNKNOWN: Self;

    fn of_constant(signed: i64) -> Self;

    /// What holds for both this, which was known, and `new`.
    fn join(self, new: Self) -> Self;
}

pub struct Facts<T: Fact>(SecondaryMap<Value, Option<T>>);

impl<T: Fact> Facts<T> {
    /// `rule` gives the fact of an instruction's results from those of its operands. `f` must be
    /// in SSA form.
    pub fn find(f: &Function, rule: impl Fn(&Inst, &[T]) -> T) -> Self {
        let (mut this, blocks) = (Self(SecondaryMap::new()), Cfg::new(f).blocks);
        let mut slots: SecondaryMap<Slot, Option<T>> = SecondaryMap::new();
        let (mut changed, mut operands) = (true, Vec::new());
        while std::mem::take(&mut changed) {
            for &block in &blocks {
                for inst in &f.blocks[block].insts {
                    operands.clear();
                    operands.extend(inst.args.iter().map_while(|&arg| this.so_far(f, arg)));
                    let found = match inst.op {
                        _ if operands.len() < inst.args.len() => None,
                        Op::Save(slot) => {
                            changed |= widen(&mut slots[slot], Some(operands[0]));
                            continue;
                        }
                        Op::Restore(slot) => slots[slot],
                        Op::Copy | Op::FirstLane => Some(operands[0]),
                        _ if inst.results.is_empty() => continue,
                        _ => Some(rule(inst, &operands)),
                    };
                    // Every circle has a parameter or a slot, so only those need to be widened.
                    for &result in &inst.results {
                        changed |= std::mem::replace(&mut this.0[result], found) != found;
                    }
                }
                for (param, arg) in f.passed_by(block) {
                    let passed = this.so_far(f, arg);
                    changed |= widen(&mut this.0[param], passed);
                }
            }
        }
        this
    }

    pub fn of(&self, f: &Function, value: Value) -> T {
        self.so_far(f, value).unwrap_or(T::UNKNOWN)
    }

    fn so_far(&self, f: &Function, value: Value) -> Option<T> {
        f.constant(value).map(|bits| T::of_constant(f.ty(value).signed(bits))).or(self.0[value])
    }
}

fn widen<T: Fact>(known: &mut Option<T>, new: Option<T>) -> bool {
    let Some(new) = new else { return false };
    let joined = Some(known.map_or(new, |known| known.join(new)));
    std::mem::replace(known, joined) != joined
}
