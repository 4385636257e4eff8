//! Atomics, one lane after another.

use smallvec::smallvec;

use super::Emitter;
use super::address::Address;
use super::arithmetic::integer;
use super::lanes::Lanes;
use super::opcodes::{Reduction, Test};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{AtomicOp, Inst, IntOp, Space};
use crate::options::{Isa, Tuning};

/// The most that one locked instruction moves.
const LOCKED_BYTES: u32 = 16;

impl Emitter<'_> {
    pub fn atomic(&mut self, inst: &Inst, op: AtomicOp, space: Space) {
        let operands: Vec<Lanes> = inst.args[1..].iter().map(|&arg| self.lanes(arg)).collect();
        let [low, high] = inst.results[..] else {
            let old =
                self.update_all(inst, op, space, self.f.ty(inst.results[0]).into(), &operands);
            return self.define(inst.results[0], Lanes::Vector(old));
        };
        let w = self.w;
        let join = |pair: &[Lanes]| {
            let [low, high] = [pair[0], pair[1]].map(|it| w.resize(self.spread(it), 128, false));
            Lanes::Vector(w.or(low, w.shl(high, 64)))
        };
        let operands: Vec<Lanes> = operands.chunks(2).map(join).collect();
        let old = self.update_all(inst, op, space, Ty::int(128), &operands);
        self.define(low, Lanes::Vector(w.resize(old, 64, false)));
        self.define(high, Lanes::Vector(w.resize(w.lshr(old, 64), 64, false)));
    }

    /// Every active lane's update. Returns the old contents.
    fn update_all(
        &mut self,
        inst: &Inst,
        op: AtomicOp,
        space: Space,
        ty: Ty,
        operands: &[Lanes],
    ) -> Reg {
        let (w, address) = (self.w, self.reach(inst, space));
        let is_used = inst.results.iter().any(|&result| self.facts.used.contains(result));
        let update = |at: Reg, operands: &[Reg]| self.update(op, at, address.memory, operands);

        if let Some((batch, at)) = self.batch_of(inst).zip(address.uniform()) {
            self.hold_back(batch, at, operands[0]);
            return ty.times(self.width).of(0);
        }
        if let Some(at) = address.uniform()
            && let Some(old) = self.combined(op, operands[0], is_used, at, address.memory)
        {
            return old;
        }
        let one_by_one = || {
            let at = self.lane_addresses(address);
            // Intel's locked instructions each wait for their own cache miss, as does any exchange
            // that must read first, so all misses are started beforehand.
            if (self.options.tuning == Tuning::Intel || matches!(op, AtomicOp::FloatAdd { .. }))
                && space != Space::Shared
                && !self.facts.strides.is_dense(inst.args[0])
            {
                self.for_each_lane(|lane| self.prefetch_line(at(lane), true));
            }
            let readers: Vec<_> = operands
                .iter()
                .zip(1..)
                .map(|(&lanes, buffer)| self.by_lane(lanes, buffer))
                .collect();
            let one = |lane: Reg| {
                update(at(lane), &readers.iter().map(|read| read(lane)).collect::<Vec<Reg>>())
            };
            if is_used {
                return Some(self.collect_lanes(ty, one));
            }
            self.for_each_lane(|lane| _ = one(lane));
            None
        };
        let tally = self.tally.filter(|it| it.result == inst.results[0]);
        if tally.is_some() || self.has_totals(inst) {
            let directly = || match tally {
                Some(tally) => self.tally_or(tally, address, operands[0], || _ = one_by_one()),
                None => _ = one_by_one(),
            };
            match self.has_totals(inst) {
                true => self.add_to_totals_or(inst, address, directly),
                false => directly(),
            }
            return ty.times(self.width).of(0);
        }
        let reread = self.reread(inst, address);
        let unrolled = || {
            let vectors: Vec<Reg> = operands.iter().map(|&lanes| self.spread(lanes)).collect();
            let one = |(at, lane): (Reg, u32)| {
                update(at, &Vec::from_iter(vectors.iter().map(|&vector| w.extract(vector, lane))));
            };
            match &reread {
                Some(it) => (0..self.width)
                    .map(|lane| (self.address_again(it, address, lane), lane))
                    .for_each(one),
                None => self.all_addresses(address, false).zip(0..).for_each(one),
            }
        };
        // Beside a locked instruction, the loop costs nothing.
        let old = if space == Space::Shared && self.unrolls() && !is_used {
            let tests = self
                .is_regular(address)
                .into_iter()
                .chain(reread.as_ref().and_then(|it| it.holds()));
            w.choose(tests.reduce(|a, b| w.and(a, b)), Odds::Mostly, unrolled, || _ = one_by_one());
            None
        } else if let Some((first, holds)) = self.adjacent(address, op, ty) {
            let together = || smallvec![self.update_adjacent(op, first, self.spread(operands[0]))];
            let apart = || smallvec![one_by_one().unwrap_or(ty.times(self.width).of(0))];
            Some(w.either_of(Some(holds), Odds::Mostly, together, apart)[0])
        } else {
            one_by_one()
        };
        old.unwrap_or(ty.times(self.width).of(0))
    }

    /// The first address and a test, if 16 bytes of a gang's counters may take one locked instruction.
    fn adjacent(&self, address: Address, op: AtomicOp, ty: Ty) -> Option<(Reg, Reg)> {
        let run = address.run.filter(|run| run.stride == ty.bytes().into())?;
        let suits = address.memory == Memory::Global
            && self.options.isa != Isa::Portable
            && self.hedges()
            && ty.bits() == 32
            && matches!(op, AtomicOp::Int(_) | AtomicOp::FloatAdd { .. });
        suits.then(|| {
            let (w, is_regular) = (self.w, self.is_regular(address));
            let is_aligned = w.eq(w.and(self.number(run.first), LOCKED_BYTES - 1), 0);
            (run.first, is_regular.map_or(is_aligned, |it| w.and(it, is_aligned)))
        })
    }

    fn update_adjacent(&self, op: AtomicOp, first: Reg, operands: Reg) -> Reg {
        let (w, [_, given, _, found]) = (self.w, self.scratch.buffers);
        let words = Ty::I32.times(LOCKED_BYTES / 4);
        w.store(operands, given, Memory::Private);
        w.repeat(Ty::I64.of(0), |offset| {
            let (at, own) =
                (w.offset(first, offset), w.load(words, w.offset(given, offset), Memory::Private));
            // A torn read only fails the comparison.
            let guess =
                w.freeze(w.value(words, format_args!("load volatile {words}, {at}, align 1")));
            let old = w.repeat(w.bitcast(guess, Ty::int(8 * LOCKED_BYTES)), |expected| {
                let new = self.apply(op, at, Memory::Global, w.bitcast(expected, words), &[own]);
                let held = self.compare_exchange(at, expected, w.bitcast(new, expected.ty));
                (held, w.ne(held, expected))
            });
            w.store(old, w.offset(found, offset), Memory::Private);
            let next = w.add(offset, LOCKED_BYTES);
            (next, w.ne(next, operands.ty.bytes()))
        });
        w.load(operands.ty, found, Memory::Private)
    }

    /// Does the whole gang's updates of one address as one, with the results that they would have
    /// had in lane order.
    fn combined(
        &self,
        op: AtomicOp,
        operand: Lanes,
        is_used: bool,
        at: Reg,
        memory: Memory,
    ) -> Option<Reg> {
        let w = self.w;
        match op {
            AtomicOp::Int(IntOp::Add) if is_used => {
                let each = self.blend(self.mask.bits, self.spread(operand), 0);
                let zero = each.ty.of(0);
                let sums = (0..self.width.ilog2()).fold(each, |sums, step| {
                    let below = (0..self.width).map(|lane| self.width + lane - (1 << step));
                    w.add(sums, w.shuffle(zero, sums, below))
                });
                let old = self.update(op, at, memory, &[w.extract(sums, self.width - 1)]);
                Some(w.add(w.splat(old, self.width), w.sub(sums, each)))
            }
            AtomicOp::Int(combine) if !is_used => {
                let total = self.reduce(combine, self.spread(operand), self.mask.bits);
                Some(w.splat(self.update(op, at, memory, &[total]), self.width))
            }
            AtomicOp::FloatAdd { flush } if !is_used => {
                let (term, ty) = (self.by_lane(operand, 1), self.spread(operand).ty.scalar());
                let terms = |add: &dyn Fn(Reg)| self.for_each_lane(|lane| add(term(lane)));
                Some(w.splat(self.add_in_turn(flush, ty, at, memory, terms), self.width))
            }
            _ => None,
        }
    }

    /// One thread's update. Returns the old contents.
    pub fn update(&self, op: AtomicOp, at: Reg, memory: Memory, operands: &[Reg]) -> Reg {
        let (w, operand) = (self.w, operands[0]);
        let name = match op {
            _ if memory == Memory::Shared => None,
            AtomicOp::Int(
                op @ (IntOp::Min { .. } | IntOp::Max { .. } | IntOp::And | IntOp::Or),
            ) => {
                return self.update_if_changed(op, at, operand);
            }
            AtomicOp::Int(op) => Some(reduction(op).spelling()),
            AtomicOp::Exchange => Some("xchg"),
            AtomicOp::CompareExchange => return self.compare_exchange(at, operand, operands[1]),
            _ => None,
        };
        match name {
            Some(name) => {
                w.value(operand.ty, format_args!("atomicrmw {name} {at}, {operand} monotonic"))
            }
            None => {
                self.modify(operand.ty, at, memory, |old| self.apply(op, at, memory, old, operands))
            }
        }
    }

    /// Most updates of an extreme or of flags change nothing, and then they only read the line.
    fn update_if_changed(&self, op: IntOp, at: Reg, operand: Reg) -> Reg {
        let w = self.w;
        w.repeat(self.load_atomic(operand.ty, at), |old| {
            let new = integer(w, op, &[old, operand]);
            let exchange = || smallvec![self.compare_exchange(at, old, new)];
            let found =
                w.either_of(Some(w.eq(new, old)), Odds::Unknown, || smallvec![old], exchange);
            (found[0], w.ne(found[0], old))
        })
    }

    pub fn load_atomic(&self, ty: Ty, at: Reg) -> Reg {
        // Being volatile, it faults even if its result is not used.
        let align = ty.bytes();
        self.w.value(ty, format_args!("load atomic volatile {ty}, {at} monotonic, align {align}"))
    }

    pub fn compare_exchange(&self, at: Reg, expected: Reg, new: Reg) -> Reg {
        let (w, ty) = (self.w, new.ty);
        let pair = w.value(ty, format_args!("cmpxchg {at}, {expected}, {new} monotonic monotonic"));
        w.value(ty, format_args!("extractvalue {{{ty}, i1}} {pair:#}, 0"))
    }

    /// Replaces the contents with a function of them. One worker runs a block, so its shared
    /// memory needs no lock.
    pub fn modify(
        &self,
        ty: Ty,
        at: Reg,
        memory: Memory,
        function: impl FnOnce(Reg) -> Reg,
    ) -> Reg {
        let w = self.w;
        if memory == Memory::Shared {
            let old = w.load(ty, at, memory);
            w.store(function(old), at, memory);
            return old;
        }
        w.repeat(self.load_atomic(ty, at), |expected| {
            let found = self.compare_exchange(at, expected, function(expected));
            (found, w.ne(found, expected))
        })
    }

    /// What an update leaves in memory.
    fn apply(&self, op: AtomicOp, at: Reg, memory: Memory, old: Reg, operands: &[Reg]) -> Reg {
        let (w, operand) = (self.w, operands[0]);
        match op {
            AtomicOp::Int(op) => integer(w, op, &[old, operand]),
            AtomicOp::Exchange => operand,
            AtomicOp::CompareExchange => w.select(w.eq(old, operand), operands[1], old),
            AtomicOp::Increment => w.select(w.compare(Test::Uge, old, operand), 0, w.add(old, 1)),
            AtomicOp::Decrement => {
                w.select(w.compare(Test::Uge, w.sub(old, 1), operand), operand, w.sub(old, 1))
            }
            AtomicOp::FloatAdd { flush } => self.float_sum(flush, at, memory, [old, operand]),
        }
    }

    /// Combines the given lanes of a vector.
    pub fn reduce(&self, op: IntOp, vector: Reg, lanes: Reg) -> Reg {
        self.w.reduce(reduction(op), self.blend(lanes, vector, neutral(op, vector.ty)))
    }
}

/// The operand that changes nothing.
pub fn neutral(op: IntOp, ty: Ty) -> i64 {
    let top = 1 << (ty.bits() - 1);
    match op {
        IntOp::Min { signed: true } => !top,
        IntOp::Max { signed: true } => top,
        IntOp::Min { signed: false } | IntOp::And => -1,
        _ => 0,
    }
}

fn reduction(op: IntOp) -> Reduction {
    match op {
        IntOp::Min { signed: true } => Reduction::Smin,
        IntOp::Min { signed: false } => Reduction::Umin,
        IntOp::Max { signed: true } => Reduction::Smax,
        IntOp::Max { signed: false } => Reduction::Umax,
        IntOp::And => Reduction::And,
        IntOp::Or => Reduction::Or,
        IntOp::Xor => Reduction::Xor,
        _ => Reduction::Add,
    }
}
