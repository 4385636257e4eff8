//! Loads bytes that lie a few apart, as an image's channels do, straight into the words that they become.
//!
//! With AVX2, each half of a register takes the bytes around its four lanes, and one shuffle both picks
//! and widens them. LLVM would first pack the bytes, at twice the cost.

use smallvec::smallvec;

use super::address::Run;
use super::transfer::{Columns, Transfer};
use super::writer::{Odds, Reg, Ty};
use super::{Emitter, bit_selects};
use crate::analysis::Order;
use crate::ir::{Function, Inst, Op, Set, Type, Value};
use crate::options::Isa;

const HALF_BYTES: u32 = 16;
const HALF_LANES: u32 = 4;

/// The values that are used for anything but being extended to words with zeros.
pub fn used_as_they_are(f: &Function, order: &Order) -> Set<Value> {
    let widens = |inst: &&Inst| {
        inst.op == Op::Extend { signed: false } && f.ty(inst.results[0]) == Type::I32
    };
    let uses = order.blocks.iter().map(|&it| &f.blocks[it]).flat_map(|data| {
        let others = data.insts.iter().filter(|it| !widens(it));
        others.flat_map(|it| it.args.iter().copied()).chain(data.end.uses())
    });
    uses.collect()
}

impl Emitter<'_> {
    /// A load's result as words, if it suits that. `general` loads it as it is.
    pub fn load_channel(
        &self,
        inst: &Inst,
        t: Transfer,
        general: impl FnOnce() -> Columns,
    ) -> Option<Reg> {
        let (w, run) = (self.w, t.address.run?);
        let suits = self.options.isa == Isa::Avx2
            && self.options.optimize
            && self.width >= 2 * HALF_LANES
            && !t.volatile
            && !t.is_sliced
            && t.record_bytes() == 1
            && (2..=4).contains(&run.stride)
            && self.bytes_of_run(run) >= HALF_BYTES
            && !self.facts.used_as_they_are.contains(inst.results[0]);
        suits.then(|| {
            let test = self.is_regular(t.address).filter(|_| !self.may_touch_idle_lanes(t, run));
            let widened = || general().into_iter().map(|it| w.resize(it, 32, false)).collect();
            w.either_of(test, Odds::Mostly, || smallvec![self.pick_channel(t, run)], widened)[0]
        })
    }

    fn bytes_of_run(&self, run: Run) -> u32 {
        run.stride as u32 * (self.width - 1) + 1
    }

    /// Reads nothing outside the lanes' first and last bytes.
    fn pick_channel(&self, t: Transfer, run: Run) -> Reg {
        let (w, stride) = (self.w, run.stride as u32);
        let start_of = |lane: u32| {
            (lane / HALF_LANES * HALF_LANES * stride).min(self.bytes_of_run(run) - HALF_BYTES)
        };
        let read =
            |lane| self.read(t, Ty::I32.times(HALF_LANES), w.offset(run.first, start_of(lane)));
        let register = |first: u32| {
            let halves =
                bit_selects::fence(w, w.concatenate(&[first, first + HALF_LANES].map(read)));
            let bytes = w.bitcast(halves, t.element.times(2 * HALF_BYTES));
            let source = |index: u32| match (first + index / 4, index % 4) {
                (lane, 0) => index / HALF_BYTES * HALF_BYTES + lane * stride - start_of(lane),
                _ => 2 * HALF_BYTES,
            };
            w.bitcast(w.shuffle(bytes, bytes.ty.of(0), (0..2 * HALF_BYTES).map(source)), halves.ty)
        };
        let firsts = (0..self.width).step_by(2 * HALF_LANES as usize);
        w.concatenate(&Vec::from_iter(firsts.map(register)))
    }
}
