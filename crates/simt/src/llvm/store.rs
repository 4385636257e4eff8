//! Stores.

use super::Emitter;
use super::address::Run;
use super::opcodes::{Intrinsic, Test};
use super::transfer::{Columns, Transfer};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{Access, Inst, Value};
use crate::options::{Isa, Tuning};

impl Emitter<'_> {
    pub fn store(&mut self, inst: &Inst, access: Access) {
        let (address, values) = (self.reach(inst, access.space), &inst.args[1..]);
        let t = self.transfer(inst, access, address, values);
        if let Some(pointer) = t.address.uniform() {
            return self.store_last(t, values, pointer);
        }
        if let Some(lanes) = self.few_lanes() {
            return lanes.for_each(|lane| self.store_lane(t, values, lane));
        }
        let columns: Columns = values.iter().map(|&value| self.vector(value)).collect();
        if let Some(places) = self.halves(inst, t) {
            return self.store_halves(t, places, &columns);
        }
        if let Some(run) = t.contiguous() {
            return self.store_contiguous(t, run, &columns);
        }
        if let Some(spans) = self.spans(inst, t) {
            return self.store_spans(t, &spans, &columns);
        }
        if let Some(grid) = self.grid_of(inst, t) {
            return self.store_grid(t, grid, columns[0]);
        }
        let Some(pieces) = self.pieces(t, t.record_bytes()) else {
            return self.store_anywhere(t, &columns);
        };
        let (w, elements) = (self.w, pieces.lanes * t.count);
        let is_shared = t.address.memory == Memory::Shared;
        let by_pieces = || {
            let records = self.stored_records(t, &columns);
            let own = |(lane, _)| w.pick(records, lane * t.count..lane * t.count + elements);
            let vectors: Vec<Reg> = pieces.each().map(own).collect();
            if !is_shared {
                return self.write_whole(t, &vectors, &pieces.starts);
            }
            for (piece, vector) in pieces.each().zip(vectors) {
                let at = self.start_or(&pieces, piece, self.context.shared);
                self.blend_records(t, vector, at, piece.0);
            }
        };
        let needs_all = self.all_active().filter(|_| !is_shared);
        let test = needs_all.into_iter().chain(pieces.holds).reduce(|a, b| w.and(a, b));
        let t = Transfer { address: self.by_rows(t.address).unwrap_or(t.address), ..t };
        let otherwise = || self.store_two_runs_or(t, &columns, || self.store_anywhere(t, &columns));
        w.choose(test, Odds::Mostly, by_pieces, otherwise);
    }

    fn store_lane(&self, t: Transfer, values: &[Value], lane: u32) {
        let at = self.address_in_lane(t.address, lane);
        let elements = values.iter().map(|&value| self.pick_lane(self.lanes(value), lane));
        self.w.choose(
            self.is_active(lane),
            Odds::Unknown,
            || self.write_record(t, elements, at),
            || (),
        );
    }

    /// Of the lanes that write to one place, the last has the last word.
    fn store_last(&self, t: Transfer, values: &[Value], pointer: Reg) {
        let (w, last) = (self.w, self.highest_lane());
        let element = |&value| {
            self.lanes(value).as_uniform().unwrap_or_else(|| w.extract(self.vector(value), last))
        };
        self.write_record(t, values.iter().map(element), pointer);
    }

    pub fn write_record(&self, t: Transfer, elements: impl Iterator<Item = Reg>, pointer: Reg) {
        let (w, blank) = (self.w, t.element.times(t.count).poison());
        let record = elements.zip(0..).fold(blank, |all, (one, index)| w.insert(all, one, index));
        self.write(t, w.bitcast(record, t.record()), pointer);
    }

    fn store_contiguous(&self, t: Transfer, run: Run, columns: &[Reg]) {
        let (w, records) = (self.w, || self.stored_records(t, columns));
        if self.may_touch_idle_lanes(t, run) {
            return self.blend_records(t, records(), run.first, 0);
        }
        let by_lane = || self.store_by_lane(t, columns);
        let masked = || match self.avoids_masked_stores() {
            true => self.store_run_or(t, columns[0], run.first, |buffer| {
                self.store_by_register(t, buffer, run.first)
            }),
            false => _ = self.masked("store", t, &[columns[0], run.first], self.active(t)),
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

    /// On AMD's processors, AVX2's masked store takes as long as a dozen plain ones. Random masks
    /// leave few registers whole.
    fn avoids_masked_stores(&self) -> bool {
        let is_amd = self.options.isa == Isa::Avx2 && self.options.tuning != Tuning::Intel;
        is_amd && self.width > 8 && self.has_tidy_mask()
    }

    /// Needs no mask for one run of lanes, as at the edge of a grid: its last register may overlap
    /// the one before. `otherwise` is given a buffer with the values.
    fn store_run_or(&self, t: Transfer, values: Reg, first: Reg, otherwise: impl FnOnce(Reg)) {
        let (w, buffer, bits) = (self.w, self.scratch.buffers[1], self.mask.bits);
        let lanes = self.options.isa.register_bits() / t.element.bits();
        w.store(values, buffer, Memory::Private);
        let copy = |ty: Ty, lane: Reg| {
            let [from, to] = [buffer, first].map(|it| w.element(it, t.element, lane));
            self.write(t, w.load(ty, from, Memory::Private), to);
        };
        let by_registers = || {
            let last = w.sub(self.highest_lane(), lanes - 1);
            w.repeat(self.lowest_lane(), |lane| {
                copy(t.element.times(lanes), w.intrinsic(Intrinsic::Umin, &[lane, last]));
                let next = w.add(w.and(lane, -i64::from(lanes)), lanes);
                (next, w.compare(Test::Ult, lane, last))
            });
        };
        let is_run = w.eq(w.and(w.add(bits, w.and(bits, w.sub(self.no_lanes(), bits))), bits), 0);
        let many = || w.choose(Some(is_run), Odds::Mostly, by_registers, || otherwise(buffer));
        let is_few = w.compare(Test::Ult, w.intrinsic(Intrinsic::Ctpop, &[bits]), lanes);
        w.choose(
            Some(is_few),
            Odds::Unknown,
            || self.for_each_lane(|it| copy(t.element, it)),
            many,
        );
    }

    /// Masks only the registers that have both active and idle lanes.
    fn store_by_register(&self, t: Transfer, buffer: Reg, first: Reg) {
        let (w, lanes) = (self.w, self.options.isa.register_bits() / t.element.bits());
        let all = (1i64 << lanes) - 1;
        w.repeat(self.no_lanes(), |lane| {
            let [from, to] = [buffer, first].map(|it| w.element(it, t.element, lane));
            let register = w.load(t.element.times(lanes), from, Memory::Private);
            let active = w.and(w.lshr(self.mask.bits, lane), all);
            let masked = || {
                let active = self.test_lanes(active, 0..lanes, t.element.bits());
                self.masked("store", t, &[register, to], active);
            };
            let some = || w.choose(Some(w.ne(active, 0)), Odds::Unknown, masked, || ());
            w.choose(Some(w.eq(active, all)), Odds::Unknown, || self.write(t, register, to), some);
            let next = w.add(lane, lanes);
            (next, w.ne(next, self.width))
        });
    }

    /// Writes the active ones of some adjacent records, which start with that of lane `first`.
    fn blend_records(&self, t: Transfer, records: Reg, at: Reg, first: u32) {
        let w = self.w;
        if self.is_full(self.mask.bits) {
            return self.write(t, records, at);
        }
        let owners = (0..records.ty.lanes.unwrap_or(1)).map(|index| first + index / t.count);
        let active = match t.count == 1 && self.options.isa == Isa::Avx512 {
            true => w.pick(self.active(t), owners),
            false => self.test_lanes(self.mask.bits, owners, t.element.bits()),
        };
        let old = self.load_to_blend(records.ty, at, t.address.memory);
        self.write(t, w.select(active, records, old), at);
    }

    /// Works for any addresses and any lanes.
    pub fn store_anywhere(&self, t: Transfer, columns: &[Reg]) {
        let (w, by_lane) = (self.w, || self.store_by_lane(t, columns));
        if !self.unrolls() {
            return by_lane();
        }
        let unrolled = || {
            let records = self.stored_records(t, columns);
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
            if t.is_sliced {
                let record =
                    w.load(t.record(), w.element(buffers[0], t.record(), lane), Memory::Private);
                return self.write(t, record, at(lane));
            }
            let own = |&buffer: &Reg| {
                w.load(t.element, w.element(buffer, t.element, lane), Memory::Private)
            };
            self.write_record(t, buffers.iter().map(own), at(lane));
        });
    }
}
