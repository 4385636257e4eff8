//! What loads and stores have in common. Each has fast forms for the usual cases, and a general one.
//!
//! An access of several elements moves *records*, one to a lane. Paths meet with one vector for
//! each element: LLVM would pass a vector of an odd length between blocks as scalars.

use smallvec::SmallVec;

use super::Emitter;
use super::address::{Address, Run};
use super::opcodes::Test;
use super::writer::{Memory, Reg, Ty};
use crate::analysis::Span;
use crate::ir::{Access, Inst, Value};
use crate::options::Isa;
use crate::runtime::SHARED_SLACK;

pub const CACHE_LINE: u32 = 64;
/// The smallest page. Bytes that share one with an active lane's can be read.
pub const PAGE: u32 = 4096;
/// From this size on, a load is made register by register.
const ORDERED_BYTES: u32 = 4 * CACHE_LINE;

/// One vector for each element of a record.
pub type Columns = SmallVec<[Reg; 4]>;

/// What one lane moves, and where.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub address: Address,
    pub element: Ty,
    pub count: u32,
    pub volatile: bool,
    /// Whether its values are [slices](crate::analysis::Slices), and not columns.
    pub is_sliced: bool,
    /// The stride that the addresses have, or probably have.
    pub likely_stride: Option<i64>,
    /// How many lanes it probably lasts for.
    pub likely_run: u32,
    pub has_steady_index: bool,
    /// See [`Emitter::stream_of`].
    pub stream: Option<Reg>,
}

/// Evenly spaced addresses within each piece of a gang.
pub struct Pieces {
    /// The test for that, unless it is certain.
    pub holds: Option<Reg>,
    pub lanes: u32,
    /// The address of each piece's first lane.
    pub starts: Vec<Reg>,
}

impl Pieces {
    /// Each piece's first lane, and that lane's address.
    pub fn each(&self) -> impl Iterator<Item = (u32, Reg)> {
        (0..).step_by(self.lanes as usize).zip(self.starts.iter().copied())
    }
}

impl Transfer {
    pub fn record(&self) -> Ty {
        if self.count == 1 { self.element } else { self.element.times(self.count) }
    }

    pub fn record_bytes(&self) -> i64 {
        self.record().bytes().into()
    }

    /// The run, if its records touch. Another thread may rely on a volatile record arriving whole.
    pub fn contiguous(&self) -> Option<Run> {
        let may_merge = !self.volatile || self.count == 1;
        self.address.run.filter(|run| may_merge && run.stride == self.record_bytes())
    }

    /// The index's step from lane to lane, if addresses are guessed to have this stride.
    pub fn likely_step(&self, stride: i64) -> Option<i64> {
        let Address { scale, run, .. } = self.address;
        let is_likely = self.likely_stride == Some(stride) && run.is_none() && !self.volatile;
        (is_likely && scale > 0 && stride % scale == 0).then(|| stride / scale)
    }

    fn keyword(&self) -> &'static str {
        if self.volatile { "volatile " } else { "" }
    }
}

impl Emitter<'_> {
    pub fn transfer(
        &self,
        inst: &Inst,
        access: Access,
        address: Address,
        elements: &[Value],
    ) -> Transfer {
        let t = Transfer {
            address,
            element: self.f.ty(elements[0]).into(),
            count: elements.len() as u32,
            volatile: access.volatile,
            is_sliced: self.facts.slices.of(elements[0]).is_some_and(|it| it.count > 1),
            likely_stride: self.facts.strides.of(inst.args[0]),
            likely_run: self.facts.runs.of(self.f, inst.args[0]).0.min(self.width),
            has_steady_index: self.has_steady_index(inst.args[0]),
            stream: self.stream_of(inst),
        };
        if ![Some(0), Some(t.record_bytes())].contains(&t.likely_stride)
            && !self.gathers.borrow().contains(&inst.offset)
        {
            self.gathers.borrow_mut().push(inst.offset);
        }
        t
    }

    pub fn spans(&self, inst: &Inst, t: Transfer) -> Option<Vec<Span>> {
        let suits = t.address.memory == Memory::Shared && t.contiguous().is_none();
        suits.then(|| self.facts.offsets.spans(self.f, inst, self.options.isa))?
    }

    pub fn read(&self, t: Transfer, ty: Ty, pointer: Reg) -> Reg {
        let (keyword, memory) = (t.keyword(), t.address.memory);
        if let Some(bytes) = self.part_bytes(t, ty) {
            let part =
                |at| self.read(t, ty.times(8 * bytes / ty.bits()), self.w.offset(pointer, at));
            let parts = Vec::from_iter((0..ty.bytes()).step_by(bytes as usize).map(part));
            return self.w.concatenate(&parts);
        }
        self.w.value(ty, format_args!("load {keyword}{ty}, {pointer}, align 1{memory}"))
    }

    /// The size of the parts that AVX2 had better load a vector in.
    fn part_bytes(&self, t: Transfer, ty: Ty) -> Option<u32> {
        let register = self.options.isa.register_bits() / 8;
        let may_split =
            self.options.isa == Isa::Avx2 && !t.volatile && ty.bytes().is_power_of_two();
        // Halves of registers are joined for free as they are loaded, and dearly afterwards.
        let is_transposed = t.count > 1 && !t.is_sliced && t.record().bytes() == register / 2;
        // LLVM may split a long load from the top down, which misleads the processor's prefetcher.
        let is_long = ty.bytes() >= ORDERED_BYTES && t.address.memory == Memory::Global;
        match may_split {
            true if is_transposed && ty.bytes() > register => Some(register / 2),
            true if is_long => Some(register),
            _ => None,
        }
    }

    pub fn write(&self, t: Transfer, value: Reg, pointer: Reg) {
        let (keyword, memory) = (t.keyword(), t.address.memory);
        self.w.line(format_args!("store {keyword}{value}, {pointer}, align 1{memory}"));
    }

    /// The active lanes, as a masked move takes them.
    pub fn active(&self, t: Transfer) -> Reg {
        self.bits_to_vector(self.mask.bits, t.element.bits())
    }

    /// Whether the processor can move some lanes of a vector of these elements.
    pub fn can_mask(&self, t: Transfer) -> bool {
        let narrowest = match self.options.isa {
            Isa::Portable => return false,
            Isa::Avx2 => 32,
            Isa::Avx512 => 8,
        };
        t.count == 1 && t.element.bits() >= narrowest
    }

    /// AVX2's masks take an instruction for each register, and some processors crawl with them.
    pub fn avoids_masked_loads(&self) -> bool {
        self.options.isa == Isa::Avx2
    }

    pub fn is_in_one_page(&self, first: Reg, ty: Ty) -> Reg {
        self.w.compare(Test::Ule, self.w.and(self.number(first), PAGE - 1), PAGE - ty.bytes())
    }

    /// Whether a run's idle lanes point at memory that exists, and that no other worker writes.
    pub fn may_touch_idle_lanes(&self, t: Transfer, run: Run) -> bool {
        match t.address.memory {
            Memory::Shared => run.stride.abs() * i64::from(self.width) <= SHARED_SLACK as i64,
            Memory::Local => t.count == 1 && run.stride == t.record_bytes(),
            _ => false,
        }
    }

    /// Calls one of LLVM's masked intrinsics, in the form with an alignment operand: LLVM 22 has
    /// dropped that, but upgrades calls that have it. One that reads gives 0 in idle lanes.
    pub fn masked(&self, name: &str, t: Transfer, operands: &[Reg], active: Reg) -> Reg {
        let ty = Ty { lanes: active.ty.lanes, ..t.element };
        let pointers = operands[operands.len() - 1].ty;
        let otherwise = (name != "store").then(|| ty.of(0));
        let name = format!("llvm.masked.{name}.{}.{}", ty.suffix(), pointers.suffix());
        let rest = [Ty::I32.of(1), active];
        let args: Vec<Reg> = operands.iter().copied().chain(rest).chain(otherwise).collect();
        self.w.call_with(otherwise.map(|_| ty), &name, &args, t.address.memory)
    }

    /// Tests the active lanes' addresses, which are not known to have this stride but are likely to.
    pub fn pieces(&self, t: Transfer, stride: i64) -> Option<Pieces> {
        let (w, address) = (self.w, t.address);
        if let Some(rows) = self.rows_of(address, stride).filter(|_| !t.volatile) {
            return Some(rows);
        }
        let step = t.likely_step(stride)?;
        let (index, lanes) = (self.spread(address.index), t.likely_run);
        let firsts = w.pick(index, (0..self.width).map(|lane| lane - lane % lanes));
        let steps = (0..self.width).map(|lane| i64::from(lane % lanes) * step);
        let expected = w.add(firsts, w.vector_of(index.ty.scalar(), steps));
        let mut holds = self.in_no_lane(w.ne(index, expected), index.ty.bits());
        let may_wrap =
            index.ty.bits() == 32 && !matches!(address.memory, Memory::Shared | Memory::Local);
        if stride != 0 && may_wrap {
            let first = if lanes == self.width { w.extract(index, 0) } else { firsts };
            let stays = self.does_not_wrap(first, step * i64::from(lanes - 1), address.signed)?;
            let all_stay = match stays.ty.lanes {
                Some(_) => self.in_no_lane(w.not(stays), 32),
                None => stays,
            };
            holds = w.and(holds, all_stay);
        }
        let start = |lane: u32| self.scaled(address, w.extract(index, lane));
        let starts = (0..self.width).step_by(lanes as usize).map(start).collect();
        Some(Pieces { holds: Some(holds), lanes, starts })
    }

    /// The address of a piece that starts with `lane`. With no active lane, that may point anywhere.
    pub fn start_or(&self, pieces: &Pieces, (lane, at): (u32, Reg), harmless: Reg) -> Reg {
        let (w, own) = (self.w, u64::MAX >> (64 - pieces.lanes) << lane);
        if self.is_full(self.mask.bits) || pieces.lanes == self.width {
            return at;
        }
        w.select(w.ne(w.and(self.mask.bits, own as i64), 0), at, harmless)
    }
}
