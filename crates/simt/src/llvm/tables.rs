//! Loads whose lanes all lie in a short stretch of memory, which AVX-512 reads whole and permutes.

use super::Emitter;
use super::lanes::Lanes;
use super::opcodes::{Intrinsic, Test};
use super::transfer::{Columns, PAGE, Transfer};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::ir::{FloatOp, Inst, IntOp, Op, Value};
use crate::options::{Isa, Tuning};

const REGISTER_BYTES: u32 = 64;
const REGISTER_WORDS: u32 = 16;
/// What one instruction picks from.
const PAIR_BYTES: u32 = 2 * REGISTER_BYTES;
/// How far back an address is followed.
const DEPTH: u32 = 12;

/// Where an address lies in a table that is the same for all lanes.
struct Place {
    /// The address's, which is the sum of the terms and the offset.
    root: Value,
    terms: Vec<Value>,
    offset: Value,
    bytes: u32,
}

impl Emitter<'_> {
    /// `otherwise` must work for any addresses.
    pub fn load_from_table_or(
        &self,
        inst: &Inst,
        t: Transfer,
        otherwise: impl FnOnce() -> Columns,
    ) -> Columns {
        let Op::Load(access) = inst.op else { return otherwise() };
        let suits = self.options.isa == Isa::Avx512
            && self.options.optimize
            && !self.options.check
            && self.width >= REGISTER_WORDS
            && self.unrolls()
            && t.address.run.is_none()
            && matches!(t.address.memory, Memory::Global | Memory::Shared)
            && ![Some(0), Some(t.record_bytes())].contains(&t.likely_stride)
            && (t.element.bytes() <= u32::from(access.align).min(4) && !t.volatile && !t.is_sliced);
        if !suits {
            otherwise()
        } else if let Some(place) = self.place_in_table(t) {
            self.load_from_table(t, &place, otherwise)
        } else if self.creeps(inst.args[0], DEPTH) && (1..=8).contains(&t.address.scale) {
            self.load_from_windows(t, otherwise)
        } else {
            otherwise()
        }
    }

    fn place_in_table(&self, t: Transfer) -> Option<Place> {
        // Intel's processors have one unit that permutes, and quicker gathers.
        let most_bytes = if self.options.tuning == Tuning::Intel { 512 } else { 1024 };
        let root = t.address.root?;
        let (mut terms, mut offset) = (Vec::new(), root);
        while let Some(sum) =
            self.facts.definitions[offset].filter(|it| it.op == Op::Int(IntOp::Add))
            && let Some(side) = sum.args.iter().position(|&it| self.shape(it).is_uniform())
        {
            terms.push(sum.args[side]);
            offset = sum.args[1 - side];
        }
        let last = self.guards.proofs.greatest_multiple(self.f, offset, t.element.bytes())?;
        let bytes = (last + t.record().bytes()).next_multiple_of(REGISTER_BYTES);
        (bytes * t.count <= most_bytes).then_some(Place { root, terms, offset, bytes })
    }

    fn load_from_table(
        &self,
        t: Transfer,
        place: &Place,
        otherwise: impl FnOnce() -> Columns,
    ) -> Columns {
        let w = self.w;
        let in_base = match self.lanes(place.root) {
            Lanes::Indexed { base, .. } => base,
            _ => Ty::from(self.f.ty(place.root)).of(0),
        };
        let terms = place.terms.iter().map(|&it| self.first_lane(it));
        let rest = terms.fold(w.sub(in_base.ty.of(0), in_base), |sum, term| w.add(sum, term));
        let first = w.offset(t.address.base, w.resize(rest, 64, true));
        let load = || {
            let table = self.read_registers(t, first, place.bytes);
            let offsets = w.resize(self.vector(place.offset), 32, false);
            self.pick_records(t, offsets, |_| table.clone())
        };
        w.either_of(self.is_readable(t, first, place.bytes), Odds::Mostly, load, otherwise)
    }

    /// Whether a value probably moves by a few bytes at most from lane to lane, as an image's
    /// scaled or clamped coordinates do.
    fn creeps(&self, value: Value, depth: u32) -> bool {
        if let Some(stride) = self.facts.strides.of(value) {
            return stride.unsigned_abs() <= 8;
        }
        let Some(inst) = self.facts.definitions[value].filter(|_| depth > 0) else { return false };
        let keeps_pace = match inst.op {
            Op::Int(IntOp::Mul | IntOp::Shl) => {
                self.f.constant(inst.args[1]).is_some_and(|it| it <= 4)
            }
            Op::Int(op) => matches!(op, IntOp::Add | IntOp::Min { .. } | IntOp::Max { .. }),
            Op::Float(op) => !matches!(op, FloatOp::Sqrt | FloatOp::Neg | FloatOp::Abs),
            Op::IntToFloat { .. } | Op::FloatToInt { .. } | Op::FloatToWord(_) => true,
            op => matches!(op, Op::Select | Op::Extend { .. } | Op::Truncate),
        };
        let operands = &inst.args[usize::from(inst.op == Op::Select)..];
        keeps_pace && operands.iter().all(|&it| self.creeps(it, depth - 1))
    }

    /// Each register of lanes has for its table what follows the lower of its ends' addresses.
    fn load_from_windows(&self, t: Transfer, otherwise: impl FnOnce() -> Columns) -> Columns {
        let (w, address) = (self.w, t.address);
        let index = self.spread(address.index);
        let at = |own: u32| w.pick(index, (0..self.width).map(|it| it - it % REGISTER_WORDS + own));
        let least = if address.signed { Intrinsic::Smin } else { Intrinsic::Umin };
        let firsts = w.intrinsic(least, &[at(0), at(REGISTER_WORDS - 1)]);
        let steps = w.sub(index, firsts);
        let most = (i64::from(PAIR_BYTES) - t.record_bytes()) / address.scale;
        // An index that has wrapped lies below the first.
        let is_below = w.compare(if address.signed { Test::Slt } else { Test::Ult }, index, firsts);
        let is_outside = w.or(is_below, w.compare(Test::Ugt, steps, most));
        let start = |lane: u32| self.scaled(address, w.extract(firsts, lane));
        let starts = Vec::from_iter((0..self.width).step_by(REGISTER_WORDS as usize).map(start));
        let tests = starts.iter().filter_map(|&it| self.is_readable(t, it, PAIR_BYTES));
        let holds = tests
            .chain(self.all_active())
            .fold(self.in_no_lane(is_outside, index.ty.bits()), |all, it| w.and(all, it));
        let load = || {
            let offsets = w.mul(w.resize(steps, 32, false), address.scale);
            self.pick_records(t, offsets, |it| self.read_registers(t, starts[it], PAIR_BYTES))
        };
        w.either_of(Some(holds), Odds::Mostly, load, otherwise)
    }

    /// The test that so many bytes can be read, given that an active lane's are among them.
    fn is_readable(&self, t: Transfer, first: Reg, bytes: u32) -> Option<Reg> {
        let in_page = || self.w.and(self.number(first), PAGE - 1);
        (t.address.memory != Memory::Shared)
            .then(|| self.w.compare(Test::Ule, in_page(), PAGE - bytes))
    }

    fn read_registers(&self, t: Transfer, first: Reg, bytes: u32) -> Vec<Reg> {
        let read = |at: u32| self.read(t, Ty::I32.times(REGISTER_WORDS), self.w.offset(first, at));
        (0..bytes).step_by(REGISTER_BYTES as usize).map(read).collect()
    }

    /// The records at these offsets in bytes. `table` gives that of each register of lanes.
    fn pick_records(
        &self,
        t: Transfer,
        offsets: Reg,
        table: impl Fn(usize) -> Vec<Reg>,
    ) -> Columns {
        let w = self.w;
        let tables = Vec::from_iter((0..(self.width / REGISTER_WORDS) as usize).map(table));
        let column = |number: u32| {
            let offsets = w.add(offsets, number * t.element.bytes());
            let places = w.lshr(offsets, 2);
            let register = |(table, first): (&Vec<Reg>, u32)| {
                self.pick_words(table, w.pick(places, first..first + REGISTER_WORDS))
            };
            let firsts = (0..).step_by(REGISTER_WORDS as usize);
            let words = w.concatenate(&Vec::from_iter(tables.iter().zip(firsts).map(register)));
            match t.element.bits() {
                32 => words,
                bits => w.resize(w.lshr(words, w.shl(w.and(offsets, 3), 3)), bits, false),
            }
        };
        (0..t.count).map(column).collect()
    }

    pub fn register_words(&self) -> u32 {
        self.options.isa.register_bits() / 32
    }

    /// A register of the words at these places in some registers. For x86 only.
    pub fn pick_words(&self, table: &[Reg], places: Reg) -> Reg {
        let (w, ty) = (self.w, Some(places.ty));
        match (self.options.isa, table) {
            (Isa::Avx512, [_] | [_, _]) => {
                let operands = [table[0], places, table[table.len() - 1]];
                return w.call_with(ty, "llvm.x86.avx512.vpermi2var.d.512", &operands, "");
            }
            (_, &[only]) => return w.call_with(ty, "llvm.x86.avx2.permd", &[only, places], ""),
            _ => {}
        }
        let half = table.len().next_power_of_two() / 2;
        let is_low = w.eq(w.and(places, half as u32 * self.register_words()), 0);
        let [low, high] = [&table[..half], &table[half..]].map(|it| self.pick_words(it, places));
        w.select(is_low, low, high)
    }
}
