//! Loads and stores that move whole [spans](Span) of shared memory. One worker runs a block, so it
//! can write the bytes between its lanes' back.

use super::Emitter;
use super::transfer::{Columns, Transfer};
use super::writer::{Reg, Ty};
use crate::analysis::Span;

impl Emitter<'_> {
    pub fn load_spans(&self, t: Transfer, spans: &[Span]) -> Columns {
        let (w, first) = (self.w, self.first_address(t.address));
        let records = |span: &Span| {
            let all = self.read(t, t.element.times(span.length), w.offset(first, span.start));
            w.pick(all, span.places.iter().flat_map(|&at| at..at + t.count))
        };
        self.loaded_values(t, w.concatenate(&Vec::from_iter(spans.iter().map(records))))
    }

    pub fn store_spans(&self, t: Transfer, spans: &[Span], columns: &[Reg]) {
        let (w, first) = (self.w, self.first_address(t.address));
        let records = self.stored_records(t, columns);
        for span in spans {
            // For each element of the span, the one of `records` that goes there.
            let mut sources = vec![None; span.length as usize];
            for (&place, lane) in span.places.iter().zip(span.first_lane..) {
                (0..t.count)
                    .for_each(|it| sources[(place + it) as usize] = Some(lane * t.count + it));
            }
            let (at, mut new) =
                (w.offset(first, span.start), w.pick_some(records, sources.iter().copied()));
            if self.is_full(self.mask.bits) && !sources.contains(&None) {
                self.write(t, new, at);
                continue;
            }
            let old = self.load_to_blend(new.ty, at, t.address.memory);
            if !self.is_full(self.mask.bits) {
                let owners = sources.iter().map(|it| it.map_or(0, |it| it / t.count));
                new = w.select(self.test_lanes(self.mask.bits, owners, t.element.bits()), new, old);
            }
            let is_hit = w.vector_of(Ty::I1, sources.iter().map(|it| it.is_some().into()));
            self.write(t, w.select(is_hit, new, old), at);
        }
    }
}
