//! Loads.

use smallvec::smallvec;

use super::Emitter;
use super::address::{Address, Run};
use super::lanes::Lanes;
use super::transfer::{Columns, Pieces, Transfer};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::analysis::{Loop, Order, Strides};
use crate::ir::{Access, Block, Function, Inst, Op, Set, Value};
use crate::options::{Isa, Tuning};

/// Up to this many elements from one lane to the next, loading the gaps too beats a gather.
const DENSE_STRIDE: u32 = 4;

/// A longer record that all lanes share is only copied.
const LONGEST_BROADCAST: u32 = 4;

/// The loops that lanes leave at random. Their scalar loads beat even Intel's gathers.
pub fn ragged_loops(f: &Function, order: &Order, strides: &Strides) -> Set<Loop> {
    let leaves_at_random = |&&block: &&Block| {
        let end = &f.blocks[block].end;
        end.condition().is_some_and(|condition| strides.of(condition).is_none())
            && !end.successors().all(|to| order.loops.stays_inside(block, to))
    };
    order
        .blocks
        .iter()
        .filter(leaves_at_random)
        .filter_map(|&it| order.loops.innermost[it])
        .collect()
}

/// All but the values that only floating-point operations use. Loaded as an integer, one of those would
/// go through a general register to each later block.
pub fn used_as_integers(f: &Function, order: &Order) -> Set<Value> {
    let uses = order.blocks.iter().map(|&it| &f.blocks[it]).flat_map(|data| {
        let others =
            data.insts.iter().filter(|it| !matches!(it.op, Op::Float(_) | Op::FloatCompare(_)));
        others.flat_map(|it| it.args.iter().copied()).chain(data.end.uses())
    });
    uses.collect()
}

impl Emitter<'_> {
    pub fn load(&mut self, inst: &Inst, access: Access) {
        let address = self.reach(inst, access.space);
        let (w, t) = (self.w, self.transfer(inst, access, address, &inst.results));
        self.note_load(inst.results[0], t);
        let uniform = t.address.uniform().filter(|_| self.shape(inst.results[0]).is_uniform());
        let elements = 0..t.count;
        let loaded: Vec<Lanes> = match uniform {
            Some(pointer) if t.volatile || t.count > LONGEST_BROADCAST => {
                let record = self.read(t, t.element.times(t.count), pointer);
                elements.map(|index| Lanes::uniform(w.extract(record, index))).collect()
            }
            // Separate loads can each be broadcast straight from memory.
            Some(pointer) => {
                let places = elements.map(|index| w.offset(pointer, index * t.element.bytes()));
                let read = |(place, &result): (Reg, &Value)| {
                    let is_real =
                        !self.facts.used_as_integers.contains(result) && t.element.bits() >= 32;
                    let ty =
                        if is_real { t.element.with_floats(t.element.bits()) } else { t.element };
                    Lanes::uniform(w.bitcast(self.read(t, ty, place), t.element))
                };
                places.zip(&inst.results).map(read).collect()
            }
            None if let Some(lanes) = self.few_lanes() => {
                let blank = smallvec![t.element.times(self.width).of(0); t.count as usize];
                let columns = lanes.fold(blank, |columns, lane| self.load_lane(t, columns, lane));
                columns.into_iter().map(Lanes::Vector).collect()
            }
            None if let Some(words) = self.load_channel(inst, t, || self.load_anywhere(t)) => {
                self.widened_bytes[inst.results[0]] = Some(words);
                vec![Lanes::Vector(w.resize(words, 8, false))]
            }
            None if let Some(places) = self.halves(inst, t) => {
                self.load_halves(t, &places).into_iter().map(Lanes::Vector).collect()
            }
            None if let Some(spans) = self.spans(inst, t) => {
                self.load_spans(t, &spans).into_iter().map(Lanes::Vector).collect()
            }
            None if let Some(grid) = self.grid_of(inst, t) => {
                self.load_grid(t, grid).into_iter().map(Lanes::Vector).collect()
            }
            None if t.address.run.is_none()
                && !t.volatile
                && !t.is_sliced
                && let Some(choice) = self.choice_behind(inst.args[0]) =>
            {
                self.load_two_rows(inst, t, &choice)
            }
            None => {
                let columns = self.load_from_table_or(inst, t, || self.load_columns(t));
                columns.into_iter().map(Lanes::Vector).collect()
            }
        };
        for (&result, lanes) in inst.results.iter().zip(loaded) {
            self.keep_load(t, result, lanes);
            self.define(result, lanes);
        }
    }

    fn load_lane(&self, t: Transfer, columns: Columns, lane: u32) -> Columns {
        let (w, at) = (self.w, self.address_in_lane(t.address, lane));
        let ty = t.element.times(t.count);
        let read = || smallvec![self.read(t, ty, at)];
        let record =
            w.either_of(self.is_active(lane), Odds::Unknown, read, || smallvec![ty.of(0)])[0];
        columns
            .into_iter()
            .zip(0..)
            .map(|(all, at)| w.insert(all, w.extract(record, at), lane))
            .collect()
    }

    fn load_columns(&self, t: Transfer) -> Columns {
        let w = self.w;
        if let Some(run) = t.contiguous() {
            return self.load_contiguous(t, run);
        }
        let general = || self.load_anywhere(t);
        if let Some(run) = t.address.run {
            let test =
                if self.may_touch_idle_lanes(t, run) { None } else { self.is_regular(t.address) };
            return match self.dense_step(t, run) {
                Some(step) => {
                    w.either_of(test, Odds::Mostly, || self.load_dense(t, run, step), general)
                }
                None if self.unrolls() => {
                    w.either_of(test, Odds::Mostly, || self.load_unrolled(t, t.address), general)
                }
                None => general(),
            };
        }
        let tested = |stride: i64| Some((self.pieces(t, stride)?, stride));
        let Some((pieces, stride)) = tested(t.record_bytes()).or_else(|| tested(0)) else {
            return general();
        };
        let reads_idle = stride == 0 || t.address.memory == Memory::Shared;
        let may_mask = !reads_idle && self.can_mask(t) && !self.is_full(self.mask.bits);
        let is_masked = may_mask && !self.avoids_masked_loads();
        let piece = t.element.times(pieces.lanes * t.count);
        let in_pages = |all_active: Reg| {
            let each = pieces.starts.iter().map(|&it| self.is_in_one_page(it, piece));
            each.reduce(|a, b| w.and(a, b)).map_or(all_active, |it| w.or(all_active, it))
        };
        let needs_all = self.all_active().filter(|_| !is_masked && !reads_idle);
        let is_readable = needs_all.map(|it| if may_mask { in_pages(it) } else { it });
        let test = is_readable.into_iter().chain(pieces.holds).reduce(|a, b| w.and(a, b));
        let by_pieces = || self.load_pieces(t, &pieces, stride, is_masked);
        // Taking a steady index apart before the loop would be work for a way that is seldom taken.
        let address = self.by_rows(t.address).unwrap_or(t.address);
        let t = Transfer { address, has_steady_index: false, ..t };
        let otherwise = || match self.hedges() || !self.unrolls() {
            true => self.load_two_runs_or(t, || self.load_anywhere(t)),
            false => self.load_gathered(t, false),
        };
        w.either_of(test, Odds::Mostly, by_pieces, otherwise)
    }

    fn load_contiguous(&self, t: Transfer, run: Run) -> Columns {
        let (w, all) = (self.w, t.element.times(t.count * self.width));
        if self.may_touch_idle_lanes(t, run) {
            return self.loaded_values(t, self.read(t, all, run.first));
        }
        let is_masked =
            !self.avoids_masked_loads() && self.can_mask(t) && !self.is_full(self.mask.bits);
        let in_one_page = |all_active: Reg| w.or(all_active, self.is_in_one_page(run.first, all));
        let is_readable = self.all_active().filter(|_| !is_masked).map(in_one_page);
        let test = is_readable.into_iter().chain(run.holds).reduce(|a, b| w.and(a, b));
        let at_once = || match is_masked {
            true => self.masked("load", t, &[run.first], self.active(t)),
            false => self.read(t, all, run.first),
        };
        let by_lane = || self.load_by_lane(t);
        w.either_of(test, Odds::NearlyAlways, || self.loaded_values(t, at_once()), by_lane)
    }

    fn load_pieces(&self, t: Transfer, pieces: &Pieces, stride: i64, is_masked: bool) -> Columns {
        let (w, elements) = (self.w, pieces.lanes * t.count);
        let piece = |(first, at): (u32, Reg)| {
            if stride == 0 {
                let at = self.start_or(pieces, (first, at), self.context.block);
                let record = self.read(t, t.element.times(t.count), at);
                w.pick(record, (0..elements).map(|index| index % t.count))
            } else if is_masked {
                let lanes = first..first + pieces.lanes;
                let active = self.some_bits_to_vector(self.mask.bits, lanes, t.element.bits());
                self.masked("load", t, &[at], active)
            } else {
                let is_shared = t.address.memory == Memory::Shared;
                let harmless =
                    if is_shared { self.context.shared } else { self.scratch.buffers[2] };
                self.read(
                    t,
                    t.element.times(elements),
                    self.start_or(pieces, (first, at), harmless),
                )
            }
        };
        let records: Vec<Reg> = pieces.each().map(piece).collect();
        self.loaded_values(t, w.concatenate(&records))
    }

    /// A run's stride in elements, if that is short, or a step backward.
    fn dense_step(&self, t: Transfer, run: Run) -> Option<i64> {
        let size = i64::from(t.element.bytes());
        let step = run.stride / size;
        let is_short = step == -1 || (1..=DENSE_STRIDE.into()).contains(&step);
        (is_short && run.stride % size == 0 && !t.volatile && !t.is_sliced).then_some(step)
    }

    /// Loads all from the lowest record to the highest. The gaps are too small to be unmapped.
    fn load_dense(&self, t: Transfer, run: Run, step: i64) -> Columns {
        let reach = step * i64::from(self.width - 1);
        let lowest = self.w.offset(run.first, reach.min(0) * i64::from(t.element.bytes()));
        let span = self.read(t, t.element.times(reach.unsigned_abs() as u32 + t.count), lowest);
        let starts = || (0..self.width).map(|lane| (step * i64::from(lane) - reach.min(0)) as u32);
        (0..t.count).map(|index| self.w.pick(span, starts().map(|start| start + index))).collect()
    }

    /// Works for any addresses and any lanes.
    fn load_anywhere(&self, t: Transfer) -> Columns {
        // Idle lanes of a run are a rare case, which is not worth much code.
        self.load_gathered(t, self.unrolls() && t.address.run.is_none())
    }

    /// The same, with a load written out for each lane if it `unrolls`.
    fn load_gathered(&self, t: Transfer, unrolls: bool) -> Columns {
        let (w, address) = (self.w, t.address);
        let is_ragged = self.current_loop().is_some_and(|it| self.facts.ragged.contains(it));
        let gathers = match self.options.isa {
            Isa::Portable => false,
            Isa::Avx2 => !unrolls,
            Isa::Avx512 => !unrolls || (self.options.tuning == Tuning::Intel && !is_ragged),
        };
        if gathers && t.count == 1 && t.element.bits() >= 32 {
            let index = self.spread(address.index);
            return smallvec![match self.options.isa {
                Isa::Avx512 => {
                    let pointers = self.scaled(address, index);
                    self.masked("gather", t, &[pointers], self.active(t))
                }
                _ => self.gather_avx2(address, index, t.element),
            }];
        }
        if !unrolls {
            return self.load_by_lane(t);
        }
        let mut index = self.spread(address.index);
        let filled = || -> Columns {
            let valid = w.splat(w.extract(index, self.lowest_lane()), self.width);
            smallvec![self.blend(self.mask.bits, index, valid)]
        };
        index = match is_ragged && !self.is_full(self.mask.bits) {
            true => filled(),
            false => w.either_of(self.all_active(), Odds::Mostly, || smallvec![index], filled),
        }[0];
        self.load_unrolled(t, Address { index: Lanes::Vector(index), root: None, ..address })
    }

    pub fn load_by_lane(&self, t: Transfer) -> Columns {
        let (w, at) = (self.w, self.lane_addresses(t.address));
        if t.is_sliced {
            let records = self.collect_lanes(t.record(), |lane| self.read(t, t.record(), at(lane)));
            return self.loaded_values(t, records);
        }
        let column = t.element.times(self.width);
        let buffers: Columns =
            (0..t.count).map(|it| w.offset(self.scratch.buffers[3], it * column.bytes())).collect();
        self.for_each_lane(|lane| {
            let record = self.read(t, t.element.times(t.count), at(lane));
            for (&buffer, index) in buffers.iter().zip(0u32..) {
                w.store(
                    w.extract(record, index),
                    w.element(buffer, t.element, lane),
                    Memory::Private,
                );
            }
        });
        buffers.iter().map(|&buffer| w.freeze(w.load(column, buffer, Memory::Private))).collect()
    }

    /// Reads from every lane's address, in parts that the processor has loads for.
    fn load_unrolled(&self, t: Transfer, address: Address) -> Columns {
        let (w, mut columns) = (self.w, Columns::new());
        if t.count == 3 && t.element.bits() >= 32 && self.options.isa == Isa::Avx512 && !t.volatile
        {
            let first_three = w.vector_of(Ty::I1, [1, 1, 1, 0].into_iter());
            let places = self.all_addresses(address, t.has_steady_index);
            let padded =
                Vec::from_iter(places.map(|at| self.masked("load", t, &[at], first_three)));
            return self.to_columns(w.concatenate(&padded), 4)[..3].into();
        }
        while let done = columns.len() as u32
            && done < t.count
        {
            let count = 1 << (t.count - done).ilog2();
            let ty = if count == 1 { t.element } else { t.element.times(count) };
            let places = self
                .all_addresses(address, t.has_steady_index)
                .map(|at| w.offset(at, done * t.element.bytes()));
            let parts = places.map(|place| self.read(t, ty, place));
            if count == 1 {
                let blank = t.element.times(self.width).poison();
                columns
                    .push(parts.zip(0..).fold(blank, |all, (one, lane)| w.insert(all, one, lane)));
            } else {
                let records = w.concatenate(&parts.collect::<Vec<Reg>>());
                columns.extend(self.loaded_values(Transfer { count, ..t }, records));
            }
        }
        columns
    }

    /// Where it thinks gathers slow, LLVM would branch on every lane instead.
    fn gather_avx2(&self, address: Address, index: Reg, element: Ty) -> Reg {
        let w = self.w;
        let (mut base, mut index, mut scale) = (address.base, index, address.scale);
        if ![1, 2, 4, 8].contains(&scale) {
            (index, scale) = (w.mul(w.resize(index, 64, address.signed), scale), 1);
        } else if !address.signed {
            (base, index) = (w.offset(base, scale << 31), w.xor(index, i32::MIN));
        }
        let letter = |bits: u32| if bits == 32 { 'd' } else { 'q' };
        let at_once = (256 / index.ty.bits().max(element.bits())).min(self.width);
        let size = if at_once * index.ty.bits().max(element.bits()) == 256 { ".256" } else { "" };
        let name = format!(
            "llvm.x86.avx2.gather.{}.{}{size}",
            letter(index.ty.bits()),
            letter(element.bits())
        );
        let active =
            w.resize(self.bits_to_vector(self.mask.bits, element.bits()), element.bits(), true);
        let piece = |first: u32| {
            let [index, active] = [index, active].map(|all| w.pick(all, first..first + at_once));
            let args = [active.ty.of(0), base, index, active, Ty::int(8).of(scale)];
            w.call_with(Some(active.ty), &name, &args, "")
        };
        w.concatenate(&(0..self.width).step_by(at_once as usize).map(piece).collect::<Vec<Reg>>())
    }
}
