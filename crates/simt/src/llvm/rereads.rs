//! Finds each lane's address from memory, where it is looked up in an array, as a histogram's bins are.
//!
//! Taking them out of a vector takes twice as long, since later loads wait for a store's address.

use super::Emitter;
use super::address::Address;
use super::arithmetic::operation;
use super::transfer::Transfer;
use super::writer::{Memory, Reg};
use crate::ir::{Inst, Op, Space, Value};

/// How many operations may stand between the load and the address.
const DEPTH: usize = 4;

/// A contiguous load from global memory that nothing can have written over since.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub value: Value,
    pub transfer: Transfer,
}

pub struct Reread<'a> {
    source: Transfer,
    /// From the address back to the loaded value.
    steps: Vec<&'a Inst>,
}

impl Reread<'_> {
    /// The test that it takes, besides that for a full gang.
    pub fn holds(&self) -> Option<Reg> {
        self.source.address.run?.holds
    }
}

impl<'a> Emitter<'a> {
    /// Drops the loads that an instruction may make stale.
    pub fn forget_loads(&mut self, op: Op) {
        let keeps = match op {
            Op::Load(access) => !access.volatile,
            Op::Store(access) => matches!(access.space, Space::Shared | Space::Local),
            Op::Atomic(_, space) => space == Space::Shared,
            op => op.is_pure() || matches!(op, Op::Prefetch | Op::Save(_) | Op::Restore(_)),
        };
        if !keeps {
            self.loaded.clear();
        }
    }

    pub fn note_load(&mut self, value: Value, t: Transfer) {
        if t.count == 1
            && !t.volatile
            && t.address.memory == Memory::Global
            && t.contiguous().is_some()
        {
            self.loaded.push(Loaded { value, transfer: t });
        }
    }

    /// How to find an access's offsets in shared memory. A race could change what is read again, so
    /// they must be right whatever that is.
    pub fn reread(&self, inst: &Inst, address: Address) -> Option<Reread<'a>> {
        if address.memory != Memory::Shared || !self.guards.proofs.needs_no_test(self.f, inst) {
            return None;
        }
        let (mut value, mut steps) = (self.guards.split_address(inst.args[0]).0, Vec::new());
        loop {
            if let Some(loaded) = self.loaded.iter().rfind(|it| it.value == value) {
                return Some(Reread { source: loaded.transfer, steps });
            }
            let step = self.facts.definitions[value].filter(|_| steps.len() < DEPTH)?;
            let is_cheap = matches!(step.op, Op::Int(_) | Op::Extend { .. } | Op::Truncate);
            let (&first, rest) = step.args.split_first()?;
            if !is_cheap || !rest.iter().all(|&arg| self.f.is_constant(arg)) {
                return None;
            }
            steps.push(step);
            value = first;
        }
    }

    pub fn address_again(&self, reread: &Reread<'_>, address: Address, lane: u32) -> Reg {
        let (w, t) = (self.w, reread.source);
        let first = t.address.run.expect("it is contiguous").first;
        let loaded = self.read(t, t.element, w.offset(first, lane * t.element.bytes()));
        let offset = reread.steps.iter().rev().fold(loaded, |value, step| {
            let constants = step.args[1..].iter().map(|&arg| self.first_lane(arg));
            let args = Vec::from_iter(std::iter::once(value).chain(constants));
            operation(w, step.op, &args, self.f.ty(step.results[0]))
        });
        self.scaled(address, offset)
    }
}
