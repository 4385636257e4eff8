//! Loads and stores. Each has a fast form for the usual case, and a loop over lanes for the rest.
//!
//! An access of several elements moves *records*, one to a lane. A vector of all records end to
//! end is the form in which the paths meet.

use super::Emitter;
use super::address::{Address, Run};
use super::lanes::Lanes;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{Access, Inst};
use crate::options::Isa;

/// Up to this many elements from one lane to the next, loading the gaps too beats a gather.
const DENSE_STRIDE: u32 = 4;

/// What one lane moves, and where.
#[derive(Clone, Copy)]
struct Transfer {
    address: Address,
    element: Ty,
    count: u32,
    volatile: bool,
}

impl Transfer {
    fn record(&self) -> Ty {
        if self.count == 1 { self.element } else { self.element.times(self.count) }
    }

    /// The run, if its records touch. Another thread may rely on a volatile record arriving whole.
    fn contiguous(&self) -> Option<Run> {
        let may_merge = !self.volatile || self.count == 1;
        self.address.run.filter(|run| may_merge && run.stride == i64::from(self.record().bytes()))
    }

    fn keyword(&self) -> &'static str {
        if self.volatile { "volatile " } else { "" }
    }
}

impl Emitter<'_> {
    fn transfer(&self, inst: &Inst, access: Access, elements: &[crate::ir::Value]) -> Transfer {
        Transfer {
            address: self.address(inst.args[0], access.space),
            element: self.f.ty(elements[0]).into(),
            count: elements.len() as u32,
            volatile: access.volatile,
        }
    }

    fn read(&self, t: Transfer, ty: Ty, pointer: Reg) -> Reg {
        self.w.value(
            ty,
            format_args!("load {}{ty}, {pointer}, align 1{}", t.keyword(), t.address.memory),
        )
    }

    fn write(&self, t: Transfer, value: Reg, pointer: Reg) {
        self.w.line(format_args!(
            "store {}{value}, {pointer}, align 1{}",
            t.keyword(),
            t.address.memory
        ));
    }

    /// Whether the processor can move some lanes of a vector of these elements.
    fn can_mask(&self, t: Transfer) -> bool {
        let narrowest = match self.isa {
            Isa::Portable => return false,
            Isa::Avx2 => 32,
            Isa::Avx512 => 8,
        };
        t.count == 1 && t.element.bits() >= narrowest
    }

    pub fn load(&mut self, inst: &Inst, access: Access) {
        let (w, t) = (self.w, self.transfer(inst, access, &inst.results));
        let uniform = t.address.uniform().filter(|_| self.shape(inst.results[0]).is_uniform());
        let records = match uniform {
            Some(pointer) if t.volatile => Some(self.read(t, t.element.times(t.count), pointer)),
            Some(_) => None,
            None => self.load_records(t),
        };
        for (&result, index) in inst.results.iter().zip(0..) {
            self.values[result] = match (uniform, records) {
                (Some(_), Some(record)) => Some(Lanes::uniform(w.extract(record, index))),
                // Separate loads can each be broadcast straight from memory.
                (Some(pointer), None) => Some(Lanes::uniform(self.read(
                    t,
                    t.element,
                    w.offset(pointer, index * t.element.bytes()),
                ))),
                (None, records) if t.count == 1 => records.map(Lanes::Vector),
                (None, records) => records.map(|all| {
                    Lanes::Vector(w.pick(all, (0..self.width).map(|lane| lane * t.count + index)))
                }),
            };
        }
    }

    fn load_records(&self, t: Transfer) -> Option<Reg> {
        let (w, address) = (self.w, t.address);
        let all = t.element.times(t.count * self.width);
        let lane_by_lane = || {
            let at = self.lane_addresses(address);
            Some(self.collect_lanes(t.record(), |lane| self.read(t, t.record(), at(lane))))
        };
        if let Some(run) = t.contiguous() {
            let whole = || Some(self.read(t, all, run.first));
            if address.memory == Memory::Local && t.count == 1 {
                return whole();
            }
            if self.can_mask(t) && !self.is_full(self.mask.bits) {
                let masked = || {
                    Some(self.masked("load", all, &[run.first], Some(all.of(0)), address.memory))
                };
                return w.either(run.holds, Odds::NearlyAlways, masked, lane_by_lane);
            }
            return w.either(self.is_regular(address), Odds::NearlyAlways, whole, lane_by_lane);
        }
        let irregular = || self.gather(t).or_else(lane_by_lane);
        match self.dense_step(t) {
            Some((run, step)) => w.either(
                self.is_regular(address),
                Odds::Mostly,
                || Some(self.load_dense(t, run, step)),
                irregular,
            ),
            None if self.unrolls => w.either(
                self.is_regular(address),
                Odds::Mostly,
                || Some(self.load_unrolled(t)),
                irregular,
            ),
            None => irregular(),
        }
    }

    /// The run and its stride in elements, if that is short, or a step backward.
    fn dense_step(&self, t: Transfer) -> Option<(Run, i64)> {
        let (run, size) = (t.address.run?, i64::from(t.element.bytes()));
        let step = run.stride / size;
        let is_short = step == -1 || (1..=DENSE_STRIDE.into()).contains(&step);
        (is_short && run.stride % size == 0 && !t.volatile).then_some((run, step))
    }

    /// Loads all from the lowest record to the highest. The gaps are too small to be unmapped.
    fn load_dense(&self, t: Transfer, run: Run, step: i64) -> Reg {
        let reach = step * i64::from(self.width - 1);
        let lowest = self.w.offset(run.first, reach.min(0) * i64::from(t.element.bytes()));
        let span = self.read(t, t.element.times(reach.unsigned_abs() as u32 + t.count), lowest);
        let starts = (0..self.width).map(|lane| (step * i64::from(lane) - reach.min(0)) as u32);
        self.w.pick(span, starts.flat_map(|start| start..start + t.count))
    }

    fn load_unrolled(&self, t: Transfer) -> Reg {
        let w = self.w;
        let records =
            self.all_addresses(t.address).into_iter().map(|at| self.read(t, t.record(), at));
        if t.count > 1 {
            return w.concatenate(&records.collect::<Vec<Reg>>());
        }
        records
            .zip(0..)
            .fold(t.element.times(self.width).poison(), |all, (one, lane)| w.insert(all, one, lane))
    }

    /// Calls one of LLVM's masked intrinsics, in the form with an alignment operand: LLVM 22 has
    /// dropped that, but upgrades calls that have it.
    fn masked(
        &self,
        name: &str,
        ty: Ty,
        operands: &[Reg],
        otherwise: Option<Reg>,
        memory: Memory,
    ) -> Reg {
        let pointers = operands[operands.len() - 1].ty;
        let name = format!("llvm.masked.{name}.{}.{}", ty.suffix(), pointers.suffix());
        let rest = [Ty::I32.of(1), self.bits_to_vector(self.mask.bits)];
        let args: Vec<Reg> = operands.iter().copied().chain(rest).chain(otherwise).collect();
        self.w.call_with(otherwise.map(|_| ty), &name, &args, memory)
    }

    /// The processor's own gather, if it has one for these elements.
    fn gather(&self, t: Transfer) -> Option<Reg> {
        if self.isa == Isa::Portable || t.count > 1 || t.element.bits() < 32 {
            return None;
        }
        let (all, index) = (t.element.times(self.width), self.spread(t.address.index));
        if self.isa == Isa::Avx512 {
            let pointers = self.scaled(t.address, index);
            return Some(self.masked(
                "gather",
                all,
                &[pointers],
                Some(all.of(0)),
                t.address.memory,
            ));
        }
        Some(self.gather_avx2(t.address, index, t.element))
    }

    /// Where it thinks gathers slow, LLVM would branch on every lane instead.
    pub fn gather_avx2(&self, address: Address, index: Reg, element: Ty) -> Reg {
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
        let active = w.resize(self.bits_to_vector(self.mask.bits), element.bits(), true);
        let piece = |first: u32| {
            let [index, active] = [index, active].map(|all| w.pick(all, first..first + at_once));
            let args = [active.ty.of(0), base, index, active, Ty::int(8).of(scale)];
            w.call_with(Some(active.ty), &name, &args, "")
        };
        w.concatenate(&(0..self.width).step_by(at_once as usize).map(piece).collect::<Vec<Reg>>())
    }

    pub fn store(&self, inst: &Inst, access: Access) {
        let (w, values) = (self.w, &inst.args[1..]);
        let t = self.transfer(inst, access, values);
        if let Some(pointer) = t.address.uniform() {
            let last = w.sub(Ty::I32.of(31), w.intrinsic("ctlz", &[self.mask.bits, Ty::I1.of(1)]));
            let element = |&value| {
                self.lanes(value)
                    .as_uniform()
                    .unwrap_or_else(|| w.extract(self.vector(value), last))
            };
            let elements = values.iter().map(element).zip(0..);
            let record = elements.fold(t.element.times(t.count).poison(), |all, (one, index)| {
                w.insert(all, one, index)
            });
            return self.write(t, w.bitcast(record, t.record()), pointer);
        }
        let by_element =
            w.concatenate(&values.iter().map(|&value| self.vector(value)).collect::<Vec<Reg>>());
        let by_lane = (0..self.width)
            .flat_map(|lane| (0..t.count).map(move |index| index * self.width + lane));
        self.store_records(t, if t.count == 1 { by_element } else { w.pick(by_element, by_lane) });
    }

    fn store_records(&self, t: Transfer, records: Reg) {
        let (w, address) = (self.w, t.address);
        let lane_by_lane = || {
            let (at, buffer) = (self.lane_addresses(address), self.buffers[1]);
            w.store(records, buffer, Memory::Private);
            self.for_each_lane(|lane| {
                let record =
                    w.load(t.record(), w.element(buffer, t.record(), lane), Memory::Private);
                self.write(t, record, at(lane));
            });
            None
        };
        let unrolled = || {
            for (at, lane) in self.all_addresses(address).into_iter().zip(0..) {
                let first = lane * t.count;
                let record = if t.count == 1 {
                    w.extract(records, lane)
                } else {
                    w.pick(records, first..first + t.count)
                };
                self.write(t, record, at);
            }
            None
        };
        match t.contiguous() {
            // Nobody else has a use for the gang's local memory, and masked stores can be slow.
            Some(run) if address.memory == Memory::Local && t.count == 1 => {
                self.blend_into(run.first, Memory::Local, records, self.mask.bits);
                None
            }
            Some(run) => {
                let whole = || {
                    self.write(t, records, run.first);
                    None
                };
                let masked = || {
                    self.masked("store", records.ty, &[records, run.first], None, address.memory);
                    None
                };
                let partial = || {
                    if !self.can_mask(t) || self.is_full(self.mask.bits) {
                        return lane_by_lane();
                    }
                    w.either(run.holds, Odds::NearlyAlways, masked, lane_by_lane)
                };
                w.either(self.is_regular(address), Odds::Mostly, whole, partial)
            }
            None if self.unrolls => {
                w.either(self.is_regular(address), Odds::Mostly, unrolled, lane_by_lane)
            }
            None => lane_by_lane(),
        };
    }
}
