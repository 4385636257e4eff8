//! Stores.

use super::Emitter;
use super::address::Run;
use super::transfer::{Columns, Transfer};
use super::writer::{Memory, Odds, Reg};
use crate::ir::{Access, Inst, Value};
use crate::options::Isa;

impl Emitter<'_> {
    pub fn store(&mut self, inst: &Inst, access: Access) {
        let (address, values) = (self.reach(inst, access.space), &inst.args[1..]);
        let t = self.transfer(inst, access, address, values);
        if let Some(pointer) = t.address.uniform() {
            return self.store_last(t, values, pointer);
        }
        let columns: Columns = values.iter().map(|&value| self.vector(value)).collect();
        if let Some(run) = t.contiguous() {
            return self.store_contiguous(t, run, &columns);
        }
        let Some(pieces) = self.pieces(t, t.record_bytes()) else {
            return self.store_anywhere(t, &columns);
        };
        let (w, elements) = (self.w, pieces.lanes * t.count);
        let is_shared = t.address.memory == Memory::Shared;
        let by_pieces = || {
            let records = self.to_records(&columns);
            let (lanes, starts): (Vec<u32>, Vec<Reg>) =
                self.piece_starts(t, &pieces).into_iter().unzip();
            let own = |&lane: &u32| w.pick(records, lane * t.count..lane * t.count + elements);
            let vectors: Vec<Reg> = lanes.iter().map(own).collect();
            if !is_shared {
                return self.write_whole(t, &vectors, &starts);
            }
            for ((lane, at), vector) in lanes.into_iter().zip(starts).zip(vectors) {
                // A piece with no active lane may point anywhere.
                let active =
                    w.and(self.mask.bits, (u64::MAX >> (64 - pieces.lanes) << lane) as i64);
                let at = w.select(w.ne(active, 0), at, self.context.shared);
                self.blend_records(t, vector, at, lane);
            }
        };
        let needs_all = self.all_active().filter(|_| !is_shared);
        let test = needs_all.map_or(pieces.holds, |all| w.and(all, pieces.holds));
        let otherwise = || self.store_two_runs_or(t, &columns, || self.store_anywhere(t, &columns));
        w.choose(Some(test), Odds::Mostly, by_pieces, otherwise);
    }

    /// Of the lanes that write to one place, the last has the last word.
    fn store_last(&self, t: Transfer, values: &[Value], pointer: Reg) {
        let (w, last) = (self.w, self.highest_lane());
        let element = |&value| {
            self.lanes(value).as_uniform().unwrap_or_else(|| w.extract(self.vector(value), last))
        };
        self.write_record(t, values.iter().map(element), pointer);
    }

    fn write_record(&self, t: Transfer, elements: impl Iterator<Item = Reg>, pointer: Reg) {
        let (w, blank) = (self.w, t.element.times(t.count).poison());
        let record = elements.zip(0..).fold(blank, |all, (one, index)| w.insert(all, one, index));
        self.write(t, w.bitcast(record, t.record()), pointer);
    }

    fn store_contiguous(&self, t: Transfer, run: Run, columns: &[Reg]) {
        let (w, records) = (self.w, || self.to_records(columns));
        if self.may_touch_idle_lanes(t, run) {
            return self.blend_records(t, records(), run.first, 0);
        }
        let by_lane = || self.store_by_lane(t, columns);
        let masked = || {
            self.masked("store", t, &[columns[0], run.first], self.bits_to_vector(self.mask.bits));
        };
        let partial = || match self.can_mask(t) && !self.is_full(self.mask.bits) {
            true => w.choose(run.holds, Odds::NearlyAlways, masked, by_lane),
            false => by_lane(),
        };
        w.choose(
            self.is_regular(t.address),
            Odds::Mostly,
            || self.write_whole(t, &[records()], &[run.first]),
            partial,
        );
    }

    /// Writes the active ones of some adjacent records, which start with that of lane `first`.
    fn blend_records(&self, t: Transfer, records: Reg, at: Reg, first: u32) {
        let w = self.w;
        if self.is_full(self.mask.bits) {
            return self.write(t, records, at);
        }
        let owners = (0..records.ty.lanes.unwrap_or(1)).map(|index| first + index / t.count);
        let active = match t.count == 1 && self.options.isa == Isa::Avx512 {
            true => w.pick(self.bits_to_vector(self.mask.bits), owners),
            false => self.test_lanes(self.mask.bits, owners),
        };
        let old = self.load_to_blend(records.ty, at, t.address.memory);
        self.write(t, w.select(active, records, old), at);
    }

    /// Works for any addresses and any lanes.
    fn store_anywhere(&self, t: Transfer, columns: &[Reg]) {
        let (w, by_lane) = (self.w, || self.store_by_lane(t, columns));
        if !self.unrolls() {
            return by_lane();
        }
        let unrolled = || {
            let records = self.to_records(columns);
            for (at, lane) in self.all_addresses(t.address, t.has_steady_index).zip(0..) {
                let record = match t.count {
                    1 => w.extract(records, lane),
                    count => w.pick(records, lane * count..(lane + 1) * count),
                };
                self.write(t, record, at);
            }
        };
        w.choose(self.is_regular(t.address), Odds::Mostly, unrolled, by_lane);
    }

    fn store_by_lane(&self, t: Transfer, columns: &[Reg]) {
        let (w, at) = (self.w, self.lane_addresses(t.address));
        let spill = |(&column, index): (&Reg, u32)| {
            let buffer = w.offset(self.scratch.buffers[1], index * column.ty.bytes());
            w.store(column, buffer, Memory::Private);
            buffer
        };
        let buffers: Columns = columns.iter().zip(0..).map(spill).collect();
        self.for_each_lane(|lane| {
            let own = |&buffer: &Reg| {
                w.load(t.element, w.element(buffer, t.element, lane), Memory::Private)
            };
            self.write_record(t, buffers.iter().map(own), at(lane));
        });
    }
}
