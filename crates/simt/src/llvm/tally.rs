//! Adds up a block's atomics on a few counters, so that each counter is locked once.
//!
//! An integer update whose result is not used may land any time before its thread next touches
//! global memory or meets another. So if a region in lockstep ends with one, all its gangs can
//! work on a private copy of one page, and pass on the totals together.

use super::Emitter;
use super::address::Address;
use super::arithmetic::integer;
use super::atomic::neutral;
use super::lanes::Lanes;
use super::opcodes::{Cast, Test};
use super::transfer::PAGE;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{AtomicOp, Inst, IntOp, Op, Space, Value};
use crate::runtime::Collective;

/// A page has one of these for each bit of [`Tally::lines`].
const LINE: u32 = 64;

#[derive(Clone, Copy)]
pub struct Tally {
    /// The result of the atomic.
    pub result: Value,
    op: IntOp,
    ty: Ty,
    totals: Reg,
    /// The variable that holds the page's address.
    page: Reg,
    /// The variable that says which lines have totals. While it is 0, they are not initialised.
    lines: Reg,
}

impl Emitter<'_> {
    /// Starts one for a region, if that gains by it.
    pub fn start_tally(&self, region: usize) -> Option<Tally> {
        let (w, f) = (self.w, self.f);
        let last_of = |&block| Some((block, f.blocks[block].insts.iter().rfind(|it| orders(it))?));
        let (block, inst) = self.blocks_of(region).iter().rev().find_map(last_of)?;
        let Op::Atomic(AtomicOp::Int(op), Space::Global) = inst.op else { return None };
        let (address, result) = (inst.args[0], inst.results[0]);
        let may_repeat = self.facts.strides.of(address).is_none_or(|stride| stride == 0);
        let applies = self.options.optimize
            && !self.options.check
            && self.order.loops.innermost[block].is_none()
            && !self.facts.used.contains(result)
            && may_repeat
            && !self.shape(address).is_uniform();
        applies.then(|| {
            let [page, lines] = [(); 2].map(|()| {
                let variable = w.alloca(Ty::I64);
                w.store(Ty::I64.of(0), variable, Memory::Private);
                variable
            });
            let totals = w.alloca(Ty::int(8).times(PAGE));
            Tally { result, op, ty: f.ty(result).into(), totals, page, lines }
        })
    }

    /// Adds the lanes' operands to the totals, if all lie in the page. While there are none, that is
    /// the lowest lane's page. Other gangs go `directly`.
    pub fn tally_or(&self, t: Tally, address: Address, operand: Lanes, directly: impl FnOnce()) {
        let w = self.w;
        let [page, lines] = [t.page, t.lines].map(|it| w.load(Ty::I64, it, Memory::Private));
        let pointers = self.scaled(address, self.spread(address.index));
        let addresses = w.cast(Cast::Ptrtoint, pointers, Ty::I64.times(self.width));
        let lowest = w.extract(addresses, self.lowest_lane());
        let page = w.select(w.eq(lines, 0), w.and(lowest, -i64::from(PAGE)), page);
        let offsets = w.sub(addresses, w.splat(page, self.width));
        let add = || {
            let clear = || {
                // This changes nothing, but faults where the lanes would.
                let (first, idle) = (w.cast(Cast::Inttoptr, lowest, Ty::PTR), t.ty.of(0));
                self.compare_exchange(first, idle, idle);
                w.store(page, t.page, Memory::Private);
                let line = Self::neutral_line(t);
                w.repeat(Ty::I64.of(0), |at| {
                    w.store(line, w.offset(t.totals, at), Memory::Private);
                    let next = w.add(at, LINE);
                    (next, w.ne(next, PAGE))
                });
            };
            w.choose(Some(w.ne(lines, 0)), Odds::Mostly, || (), clear);
            let (offset, operand) =
                (self.by_lane(Lanes::Vector(offsets), 0), self.by_lane(operand, 1));
            self.for_each_lane(|lane| {
                let offset = offset(lane);
                let at = w.offset(t.totals, offset);
                let total = integer(w, t.op, &[w.load(t.ty, at, Memory::Private), operand(lane)]);
                w.store(total, at, Memory::Private);
                let line = w.shl(Ty::I64.of(1), w.udiv(offset, LINE));
                let lines = w.or(w.load(Ty::I64, t.lines, Memory::Private), line);
                w.store(lines, t.lines, Memory::Private);
            });
        };
        let is_inside = self.in_no_lane(w.compare(Test::Uge, offsets, PAGE), 64);
        w.choose(Some(is_inside), Odds::Unknown, add, directly);
    }

    /// Updates each counter whose total would change it.
    pub fn pass_on(&self, t: Tally) {
        let (w, line) = (self.w, Self::neutral_line(t));
        let [page, lines] = [t.page, t.lines].map(|it| w.load(Ty::I64, it, Memory::Private));
        let page = w.cast(Cast::Inttoptr, page, Ty::PTR);
        let for_each = |bits: Reg, body: &dyn Fn(Reg)| {
            w.choose(Some(w.ne(bits, 0)), Odds::Unknown, || w.for_each_bit(bits, body), || ());
        };
        for_each(lines, &|number| {
            let [totals, counters] = [t.totals, page].map(|it| w.offset(it, w.mul(number, LINE)));
            let changes = w.ne(w.load(line.ty, totals, Memory::Private), line);
            for_each(w.bitcast(changes, Ty::int(LINE / t.ty.bytes())), &|index| {
                let [total, counter] = [totals, counters].map(|it| w.element(it, t.ty, index));
                let total = w.load(t.ty, total, Memory::Private);
                self.update(AtomicOp::Int(t.op), counter, Memory::Global, &[total]);
            });
        });
    }

    fn neutral_line(t: Tally) -> Reg {
        t.ty.times(LINE / t.ty.bytes()).of(neutral(t.op, t.ty))
    }
}

/// Whether an earlier update of global memory must have landed when this runs.
pub fn orders(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(access) | Op::Store(access) => {
            access.volatile || matches!(access.space, Space::Global | Space::Generic)
        }
        Op::Save(_) | Op::Restore(_) | Op::Prefetch | Op::Count(_) | Op::Measure(_) => false,
        Op::Collective(kind) => kind == Collective::Sync,
        Op::ActiveLanes | Op::Elect | Op::FirstLane => false,
        op => !op.is_pure(),
    }
}
