//! Lets a worker add up a launch's atomics on an array of counters, as [`Totals`] describes.

use std::mem::offset_of;

use super::Emitter;
use super::address::Address;
use super::opcodes::{Binary, Intrinsic, Test};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::analysis::{Order, Strides};
use crate::guards::Proofs;
use crate::ir::{AtomicOp, Function, Inst, IntOp, Op, Set, Space, Value};
use crate::runtime::BlockContext;
use crate::runtime::totals::{Counters, Totals};

/// A pointer through which the kernel only adds to scattered integers, if nothing could tell
/// another thread that it has done so.
pub fn find(
    f: &Function,
    order: &Order,
    proofs: &Proofs,
    strides: &Strides,
    used: &Set<Value>,
) -> Option<Counters> {
    let mut accesses = Vec::new();
    for inst in order.blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
        let space = match inst.op {
            Op::Load(access) | Op::Store(access) if !access.volatile => access.space,
            Op::Load(access) | Op::Store(access) if access.space == Space::Shared => continue,
            Op::Atomic(_, space) => space,
            Op::Load(_) | Op::Store(_) | Op::Fence(_) | Op::Service(_) | Op::Matrix(_) => {
                return None;
            }
            _ => continue,
        };
        if matches!(space, Space::Global | Space::Generic) {
            accesses.push((proofs.pointer(f, inst)?, inst));
        }
    }
    let counters = |&(pointer, inst): &(usize, &Inst)| {
        let adds = inst.op == Op::Atomic(AtomicOp::Int(IntOp::Add), Space::Global);
        let result = inst.results.first().filter(|&&it| adds && !used.contains(it))?;
        Some(Counters { pointer, bytes: f.ty(*result).bytes() }).filter(|it| it.bytes >= 4)
    };
    let scattered = accesses.iter().filter(|it| strides.of(it.1.args[0]).is_none());
    scattered.filter_map(counters).find(|&found| {
        accesses.iter().filter(|it| it.0 == found.pointer).all(|it| counters(it) == Some(found))
    })
}

impl Emitter<'_> {
    pub fn has_totals(&self, inst: &Inst) -> bool {
        self.counters.is_some_and(|it| self.guards.proofs.pointer(self.f, inst) == Some(it.pointer))
            && self.facts.strides.of(inst.args[0]).is_none()
    }

    /// Adds the lanes' operands to the worker's totals, if those are in use and cover all of them.
    pub fn add_to_totals_or(&self, inst: &Inst, address: Address, directly: impl FnOnce()) {
        let (w, operand) = (self.w, self.lanes(inst.args[1]));
        let totals = self.field(Ty::PTR, offset_of!(BlockContext, totals));
        let field = |field: usize| w.load(Ty::I64, w.offset(totals, field), Memory::Windows);
        let [test, add, direct, after] = [(); 4].map(|()| w.label());
        let left = w.sub(field(offset_of!(Totals, direct_updates)), self.width);
        w.store(left, w.offset(totals, offset_of!(Totals, direct_updates)), Memory::Windows);
        w.branch(w.compare(Test::Slt, left, 0), Odds::Unknown, test, direct);

        w.start(test);
        let [start, bytes] = [offset_of!(Totals, start), offset_of!(Totals, bytes)].map(field);
        w.branch(self.are_within(address, start, bytes), Odds::Mostly, add, direct);

        w.start(add);
        let sums = w.load(Ty::PTR, w.offset(totals, offset_of!(Totals, sums)), Memory::Windows);
        let add = |at: Reg, term: Reg| {
            w.store(w.add(w.load(term.ty, at, Memory::Global), term), at, Memory::Global)
        };
        let own = address.moved(w, w.sub(self.number(sums), start));
        let unrolled = || {
            let (buffer, terms) = (self.scratch.buffers[1], self.spread(operand));
            let (ty, uniform) = (terms.ty.scalar(), operand.as_uniform());
            w.store(terms, buffer, Memory::Private);
            // As with the addresses, a load costs less than leaving the vector unit.
            let term = |lane: u32| {
                let place = w.offset(buffer, lane * ty.bytes());
                w.value(ty, format_args!("load volatile {ty}, {place}"))
            };
            let each = self.all_addresses(own, false).zip(0..);
            each.for_each(|(at, lane)| add(at, uniform.unwrap_or_else(|| term(lane))));
        };
        let by_lane = || {
            let (at, term) = (self.lane_addresses(own), self.by_lane(operand, 1));
            self.for_each_lane(|lane| add(at(lane), term(lane)));
        };
        match self.unrolls() {
            true => w.choose(self.is_regular(own), Odds::Mostly, unrolled, by_lane),
            false => by_lane(),
        }
        w.jump(after);

        w.start(direct);
        directly();
        w.jump(after);
        w.start(after);
    }

    /// Whether all active lanes' addresses are among so many bytes, which are fewer than 2³¹.
    fn are_within(&self, address: Address, start: Reg, bytes: Reg) -> Reg {
        let (w, index) = (self.w, self.spread(address.index));
        let splat = |scalar| w.splat(scalar, self.width);
        if index.ty.bits() == 64 || address.scale <= 0 || address.scale.count_ones() > 1 {
            let offsets = w.sub(self.number(self.scaled(address, index)), splat(start));
            return self.in_no_lane(w.compare(Test::Uge, offsets, splat(bytes)), 64);
        }
        // The bounds become indices, so that the lanes need not be widened.
        let least = if address.signed { i64::from(i32::MIN) } else { 0 };
        let [first, end] = [start, w.add(start, bytes)].map(|bound| {
            let distance = w.add(w.sub(bound, self.number(address.base)), address.scale - 1);
            let steps = w.binary(Binary::Ashr, distance, address.scale.ilog2());
            let steps = w.intrinsic(Intrinsic::Smax, &[steps, Ty::I64.of(least)]);
            w.resize(
                w.intrinsic(Intrinsic::Smin, &[steps, Ty::I64.of(least + (1 << 32))]),
                32,
                false,
            )
        });
        let outside = w.compare(Test::Uge, w.sub(index, splat(first)), splat(w.sub(end, first)));
        self.in_no_lane(outside, 32)
    }
}
