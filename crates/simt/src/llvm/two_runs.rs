//! Accesses whose lanes form two runs, each contiguous or of one address, which two moves serve.
//!
//! That is what a remainder or a quotient leaves where a row ends, and what nvcc's unrolling leaves
//! of a loop whose lanes differ by one trip: the odd trips come first, so some lanes stay ahead.

use smallvec::smallvec;

use super::Emitter;
use super::opcodes::Test;
use super::transfer::{Columns, Transfer};
use super::writer::{Odds, Reg};
use crate::options::Isa;

struct TwoRuns {
    /// Whether they hold all active lanes.
    suffice: Reg,
    /// For each, where lane 0 would point, and which lanes are in it. No lane is in both.
    runs: [(Reg, Reg); 2],
}

impl Emitter<'_> {
    pub fn load_two_runs_or(&self, t: Transfer, otherwise: impl FnOnce() -> Columns) -> Columns {
        let (w, is_flat) = (self.w, t.likely_stride == Some(0));
        let stride = if is_flat { Some(0) } else { self.can_mask(t).then(|| t.record_bytes()) };
        let Some(TwoRuns { suffice, runs }) = stride.and_then(|it| self.two_runs(t, it)) else {
            return otherwise();
        };
        let masked = || {
            let [low, high] = runs.map(|(at, lanes)| self.masked("load", t, &[at], lanes));
            smallvec![w.or(low, high)]
        };
        let contiguous = || {
            if !self.avoids_masked_loads() {
                return masked();
            }
            let all = t.element.times(self.width);
            let [low, high] = runs.map(|(at, _)| self.is_in_one_page(at, all));
            let blended = || {
                let [low, high] = runs.map(|(at, _)| self.read(t, all, at));
                smallvec![w.select(runs[0].1, low, high)]
            };
            w.either_of(Some(w.and(low, high)), Odds::Mostly, blended, masked)
        };
        let flat = |index: u32| {
            let read = |at| self.read(t, t.element, w.offset(at, index * t.element.bytes()));
            let [low, high] = runs.map(|(at, _)| w.splat(read(at), self.width));
            w.select(runs[0].1, low, high)
        };
        let load = || if is_flat { (0..t.count).map(flat).collect() } else { contiguous() };
        w.either_of(Some(suffice), Odds::Unknown, load, otherwise)
    }

    pub fn store_two_runs_or(&self, t: Transfer, columns: &[Reg], otherwise: impl FnOnce()) {
        // On AMD's processors, AVX2's masked stores are slower than scalar ones.
        let is_quick = self.options.isa == Isa::Avx512 && self.can_mask(t);
        let found = is_quick.then(|| self.two_runs(t, t.record_bytes())).flatten();
        let Some(TwoRuns { suffice, runs }) = found else { return otherwise() };
        let store = || {
            for (at, lanes) in runs {
                self.masked("store", t, &[columns[0], at], lanes);
            }
        };
        self.w.choose(Some(suffice), Odds::Unknown, store, otherwise);
    }

    /// The runs of the lowest active lane, and of the highest.
    fn two_runs(&self, t: Transfer, stride: i64) -> Option<TwoRuns> {
        // Short runs are seldom just two, which a long kernel has no time to compile for.
        let is_likely = self.hedges() || t.likely_run == self.width;
        let (w, address, step) = (self.w, t.address, t.likely_step(stride).filter(|_| is_likely)?);
        let index = self.spread(address.index);
        let origins = w.sub(index, self.counting(index.ty.scalar().of(0), step));
        let run = |lane: Reg, [unsigned_side, signed_side]: [Test; 2]| {
            let own = w.extract(index, lane);
            let origin = w.sub(own, w.mul(w.resize(lane, own.ty.bits(), false), step));
            let mut tests = vec![w.eq(origins, w.splat(origin, self.width))];
            if step != 0 && own.ty.bits() < 64 {
                // An index that has wrapped lies on the wrong side of this lane's.
                let side = if address.signed { signed_side } else { unsigned_side };
                tests.push(w.compare(side, index, w.splat(own, self.width)));
            }
            let back = w.mul(w.resize(lane, 64, false), -stride);
            let members = w.and(self.passing_all(&tests, own.ty.bits()), self.mask.bits);
            (w.offset(self.scaled(address, own), back), members)
        };
        let low = run(self.lowest_lane(), [Test::Uge, Test::Sge]);
        let rest = w.xor(self.mask.bits, low.1);
        let high = run(self.highest_lane(), [Test::Ule, Test::Sle]);
        let runs = [low, (high.0, rest)]
            .map(|(at, lanes)| (at, self.bits_to_vector(lanes, t.element.bits())));
        Some(TwoRuns { suffice: w.eq(w.and(rest, high.1), rest), runs })
    }
}
