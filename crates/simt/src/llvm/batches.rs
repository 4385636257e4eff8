//! Holds back the atomics that end a region, where each gang makes them on one address.
//!
//! A reduction ends so, once in each warp, and the workers would fight over the line. As with a
//! [tally](super::tally), the updates may land together when all gangs are through. Floats are not
//! summed beforehand, since no order of the threads need give that result.
//!
//! Those that end the kernel may even wait for the blocks that the worker runs next.

use std::mem::offset_of;

use super::Emitter;
use super::arithmetic::integer;
use super::atomic::neutral;
use super::lanes::Lanes;
use super::opcodes::Test;
use super::tally::orders;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{AtomicOp, Block, Inst, Op, Space, Value};
use crate::runtime::BlockContext;

const MOST_BATCHES: usize = 4;
/// A block has no more threads, and each adds one term at most.
const MOST_TERMS: u32 = 1024;
/// With more terms than these, a batch does not wait for another block.
const MOST_CARRIED: u32 = 256;
/// What a batch's address and count take up, in front of its terms.
const HEAD_BYTES: u32 = 64;

#[derive(Clone, Copy)]
pub struct Batch {
    /// The result of the atomic.
    result: Value,
    op: AtomicOp,
    ty: Ty,
    /// The variable that holds the address.
    place: Reg,
    /// The variable that counts the terms.
    count: Reg,
    /// Integers are combined in the first.
    terms: Reg,
}

impl<'a> Emitter<'a> {
    /// Those of a region, in the order of their atomics.
    pub fn start_batches(&self, region: usize) -> Vec<Batch> {
        let start = |inst| {
            let batch = self.batch(inst, self.w.alloca(Ty::int(8).times(self.batch_bytes(inst))));
            self.w.store(self.context.block, batch.place, Memory::Private);
            self.w.store(Ty::I32.of(0), batch.count, Memory::Private);
            batch
        };
        self.batched(region).into_iter().map(start).collect()
    }

    /// Those of the kernel's last region, as the block before has left them behind the gangs' states.
    /// Must be called where the function starts.
    pub fn inherit_batches(&mut self) -> Vec<Batch> {
        let (w, last) = (self.w, self.f.entries.len() - 1);
        let atomics =
            if self.successors(last).is_empty() { self.batched(last) } else { Vec::new() };
        let mut inherit = |inst| {
            let area = w.offset(self.end_of_gang_states(), self.carried_bytes);
            self.carried_bytes += self.batch_bytes(inst);
            let batch = self.batch(inst, area);
            let follows = self.has_predecessor();
            let count =
                w.select(follows, w.load(Ty::I32, batch.count, Memory::Private), Ty::I32.of(0));
            w.store(count, batch.count, Memory::Private);
            batch
        };
        atomics.into_iter().map(&mut inherit).collect()
    }

    pub fn has_predecessor(&self) -> Reg {
        self.w.ne(self.field(Ty::I32, offset_of!(BlockContext, has_predecessor)), 0)
    }

    /// Lands them, unless they can wait for the next block.
    pub fn bequeath(&self, batches: &[Batch]) {
        let w = self.w;
        let has_room = |all, it: &Batch| {
            w.and(
                all,
                w.compare(Test::Ule, w.load(Ty::I32, it.count, Memory::Private), MOST_CARRIED),
            )
        };
        if !batches.is_empty() {
            let has_heir = w.ne(self.field(Ty::I32, offset_of!(BlockContext, has_successor)), 0);
            let land = || batches.iter().for_each(|&it| self.land(it));
            w.choose(Some(batches.iter().fold(has_heir, has_room)), Odds::Mostly, || (), land);
        }
    }

    fn batched(&self, region: usize) -> Vec<&'a Inst> {
        if !self.options.optimize || self.options.check || self.options.debug {
            return Vec::new();
        }
        let f = self.f;
        let insts = |&block: &Block| f.blocks[block].insts.iter().map(move |it| (block, it));
        let ordering = self.blocks_of(region).iter().flat_map(insts).filter(|it| orders(it.1));
        let can_wait = |&(block, inst): &(Block, &Inst)| {
            matches!(
                inst.op,
                Op::Atomic(AtomicOp::Int(_) | AtomicOp::FloatAdd { .. }, Space::Global)
            ) && self.order.loops.innermost[block].is_none()
                && !self.facts.used.contains(inst.results[0])
                && self.shape(inst.args[0]).is_uniform()
        };
        let last = ordering.rev().take(MOST_BATCHES).take_while(can_wait);
        let mut atomics = Vec::from_iter(last.map(|it| it.1));
        atomics.reverse();
        atomics
    }

    fn batch_bytes(&self, atomic: &Inst) -> u32 {
        let is_integer = matches!(atomic.op, Op::Atomic(AtomicOp::Int(_), _));
        let terms = if is_integer { 1 } else { MOST_TERMS + MOST_CARRIED };
        HEAD_BYTES + terms * self.f.ty(atomic.results[0]).bytes()
    }

    fn batch(&self, atomic: &Inst, area: Reg) -> Batch {
        let Op::Atomic(op, _) = atomic.op else { unreachable!("only atomics are batched") };
        let (result, [count, terms]) =
            (atomic.results[0], [8, HEAD_BYTES].map(|it| self.w.offset(area, it)));
        Batch { result, op, ty: self.f.ty(result).into(), place: area, count, terms }
    }

    pub fn batch_of(&self, inst: &Inst) -> Option<usize> {
        self.batches.iter().position(|it| it.result == inst.results[0])
    }

    /// Adds the lanes' operands to the batch with this index, as updates of `at`.
    pub fn hold_back(&self, index: usize, at: Reg, operand: Lanes) {
        let (w, b) = (self.w, self.batches[index]);
        let count = || w.load(Ty::I32, b.count, Memory::Private);
        let goes_on = w.and(w.ne(count(), 0), w.eq(w.load(Ty::PTR, b.place, Memory::Private), at));
        let begin = || {
            // A thread's updates of one address must land in its own order.
            let land = || self.batches[..=index].iter().for_each(|&it| self.land(it));
            w.choose(Some(w.eq(count(), 0)), Odds::Mostly, || (), land);
            // This faults where the lanes would.
            self.load_atomic(b.ty, at);
            w.store(at, b.place, Memory::Private);
            if let AtomicOp::Int(op) = b.op {
                w.store(b.ty.of(neutral(op, b.ty)), b.terms, Memory::Private);
            }
        };
        w.choose(Some(goes_on), Odds::Mostly, || (), begin);
        if let AtomicOp::Int(op) = b.op {
            let earlier = w.load(b.ty, b.terms, Memory::Private);
            let own = self.reduce(op, self.spread(operand), self.mask.bits);
            w.store(integer(w, op, &[earlier, own]), b.terms, Memory::Private);
            return w.store(Ty::I32.of(1), b.count, Memory::Private);
        }
        let append = |terms: Reg| {
            let count = count();
            w.store(terms, w.element(b.terms, b.ty, count), Memory::Private);
            w.store(w.add(count, terms.ty.lanes.unwrap_or(1)), b.count, Memory::Private);
        };
        let by_lane = || {
            let term = self.by_lane(operand, 1);
            self.for_each_lane(|lane| append(term(lane)));
        };
        w.choose(self.all_active(), Odds::Unknown, || append(self.spread(operand)), by_lane);
    }

    /// Makes the updates that a batch holds, and empties it.
    pub fn land(&self, b: Batch) {
        let w = self.w;
        let count = w.load(Ty::I32, b.count, Memory::Private);
        let term = |index: Reg| w.load(b.ty, w.element(b.terms, b.ty, index), Memory::Private);
        let update = || {
            let at = w.load(Ty::PTR, b.place, Memory::Private);
            let AtomicOp::FloatAdd { flush } = b.op else {
                self.update(b.op, at, Memory::Global, &[term(Ty::I32.of(0))]);
                return;
            };
            self.add_in_turn(flush, b.ty, at, Memory::Global, |add| {
                w.repeat(Ty::I32.of(0), |index| {
                    add(term(index));
                    let next = w.add(index, 1);
                    (next, w.compare(Test::Ult, next, count))
                });
            });
        };
        w.choose(Some(w.ne(count, 0)), Odds::Unknown, update, || ());
        w.store(Ty::I32.of(0), b.count, Memory::Private);
    }
}
