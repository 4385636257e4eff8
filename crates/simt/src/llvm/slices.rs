//! Values that hold [a slice of the gang's records](crate::analysis::Slices), and not one element of each.

use smallvec::SmallVec;

use super::Emitter;
use super::lanes::Lanes;
use super::writer::{Memory, Reg, Ty};
use crate::analysis::{Slice, Source};
use crate::ir::{Inst, Type, Value};

impl Emitter<'_> {
    /// An operation whose result is a slice.
    pub fn on_slice(&mut self, inst: &Inst, slice: Slice) -> Lanes {
        let (w, width) = (self.w, self.width);
        match slice.source {
            Source::Half(word) => {
                let halves = w.bitcast(self.vector(word), Ty::int(16).times(2 * width));
                let first = slice.index % 2 * width;
                Lanes::Vector(w.pick(halves, first..first + width))
            }
            Source::Halves(halves) => {
                let half =
                    |at| Slice { index: 2 * slice.index + at, count: 2 * slice.count, ..slice };
                let halves =
                    [0, 1].map(|at| self.spread(self.as_slice(halves[at as usize], half(at))));
                Lanes::Vector(w.bitcast(w.concatenate(&halves), Ty::I32.times(width)))
            }
            Source::Itself => {
                let whole: SmallVec<[_; 3]> = inst.args.iter().map(|&it| self.values[it]).collect();
                let sliced: SmallVec<[_; 3]> =
                    inst.args.iter().map(|&it| self.as_slice(it, slice)).collect();
                inst.args.iter().zip(sliced).for_each(|(&it, own)| self.values[it] = Some(own));
                let result = self.arithmetic(inst);
                inst.args.iter().zip(whole).for_each(|(&it, own)| self.values[it] = own);
                result
            }
        }
    }

    /// Passes `lanes` of an argument to a parameter that is a slice.
    pub fn blend_slice_into(&self, place: Reg, arg: Value, slice: Slice, lanes: Reg) {
        let (w, mut new) = (self.w, self.spread(self.as_slice(arg, slice)));
        if !self.is_full(lanes) {
            let is_sent = self.test_lanes(lanes, slice.owners(self.width), new.ty.bits());
            new = w.select(is_sent, new, w.load(new.ty, place, Memory::Private));
        }
        w.store(new, place, Memory::Private);
    }

    /// An operand, with a thread's value repeated for each of its elements unless it is a slice itself.
    fn as_slice(&self, value: Value, slice: Slice) -> Lanes {
        let (lanes, owners) = (self.lanes(value), slice.owners(self.width));
        if lanes.as_uniform().is_some()
            || self.facts.slices.of(value).is_some_and(|it| it.count > 1)
        {
            return lanes;
        }
        match self.f.ty(value) {
            Type::I1 => self.predicate_of(self.test_lanes(self.bits(value), owners, 32), 32),
            _ => Lanes::Vector(self.w.pick(self.spread(lanes), owners)),
        }
    }
}
