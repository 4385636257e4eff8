//! Holds back the atomics that end a region, where each gang makes them on one address.
//!
//! A reduction ends so, once in each warp, and the workers would fight over the line. As with a
//! [tally](super::tally), the updates may land together when all gangs are through. Floats are not
//! summed beforehand, since no order of the threads need give that result.

use super::Emitter;
use super::arithmetic::integer;
use super::atomic::neutral;
use super::lanes::Lanes;
use super::opcodes::Test;
use super::tally::orders;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{AtomicOp, Block, Inst, Op, Space, Value};

const MOST_BATCHES: usize = 4;
/// A block has no more threads, and each adds one term at most.
const MOST_TERMS: u32 = 1024;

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

impl Emitter<'_> {
    /// Those of a region, in the order of their atomics.
    pub fn start_batches(&self, region: usize) -> Vec<Batch> {
        if !self.options.optimize || self.options.check || self.options.debug {
            return Vec::new();
        }
        let insts = |&block: &Block| self.f.blocks[block].insts.iter().map(move |it| (block, it));
        let ordering = self.blocks_of(region).iter().flat_map(insts).filter(|it| orders(it.1));
        let last = ordering.rev().take(MOST_BATCHES);
        let mut batches: Vec<Batch> = last.map_while(|(at, inst)| self.batch(at, inst)).collect();
        batches.reverse();
        batches
    }

    fn batch(&self, block: Block, inst: &Inst) -> Option<Batch> {
        let (op, terms) = match inst.op {
            Op::Atomic(op @ AtomicOp::Int(_), Space::Global) => (op, 1),
            Op::Atomic(op @ AtomicOp::FloatAdd { .. }, Space::Global) => (op, MOST_TERMS),
            _ => return None,
        };
        let (w, result) = (self.w, inst.results[0]);
        let applies = self.order.loops.innermost[block].is_none()
            && !self.facts.used.contains(result)
            && self.shape(inst.args[0]).is_uniform();
        applies.then(|| {
            let ty = Ty::from(self.f.ty(result));
            let (place, count) = (w.alloca(Ty::PTR), w.alloca(Ty::I32));
            w.store(self.context.block, place, Memory::Private);
            w.store(Ty::I32.of(0), count, Memory::Private);
            Batch { result, op, ty, place, count, terms: w.alloca(ty.times(terms)) }
        })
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
