//! Scalar arithmetic for single lanes, such as the first of each of a gang's [rows](crate::analysis::Rows).

use smallvec::SmallVec;

use super::Emitter;
use super::address::Address;
use super::arithmetic::operation;
use super::lanes::Lanes;
use super::opcodes::Binary;
use super::transfer::Pieces;
use super::writer::{Memory, Reg, Ty};
use crate::analysis::Shape;
use crate::ir::{Inst, Op, Type, Value};

/// How many operations are done again in scalars, before a vector is taken apart instead.
const DEPTH: u32 = 12;
/// More rows are sooner compared as a vector.
const MOST_COMPARED_ROWS: usize = 4;

impl Emitter<'_> {
    /// The rows of an access, if each is proved to have this stride.
    pub fn rows_of(&self, address: Address, stride: i64) -> Option<Pieces> {
        let (w, rows) = (self.w, self.facts.rows.as_ref()?);
        let shape = rows.shape(self.f, address.root?);
        if shape.stride() != Some(stride) || address.run.is_some() {
            return None;
        }
        let firsts = || (0..self.width).step_by(rows.lanes as usize);
        let starts: Vec<Reg> = firsts().map(|lane| self.address_in_lane(address, lane)).collect();
        let spans = |(first, &start): (u32, &Reg)| {
            let last = self.number(self.address_in_lane(address, first + rows.lanes - 1));
            w.eq(w.sub(last, self.number(start)), stride * i64::from(rows.lanes - 1))
        };
        let may_wrap = stride != 0 && matches!(shape, Shape::Indexed { .. });
        let tests = firsts().zip(&starts).filter(|_| may_wrap).map(spans);
        Some(Pieces { holds: tests.reduce(|a, b| w.and(a, b)), lanes: rows.lanes, starts })
    }

    /// The lanes that pass a comparison, if it is the same along each row.
    pub fn passing_rows(&self, inst: &Inst) -> Option<Reg> {
        let (w, rows) = (self.w, self.facts.rows.as_ref()?);
        let is_flat = inst.args.iter().all(|&it| rows.shape(self.f, it).is_uniform());
        let row = |all: Reg, first: u32| {
            let args = [0, 1].map(|it| self.in_lane(inst.args[it], first));
            let own = u64::MAX >> (64 - rows.lanes) << first;
            w.or(all, w.select(operation(w, inst.op, &args, Type::I1), own as i64, self.no_lanes()))
        };
        let firsts = (0..self.width).step_by(rows.lanes as usize);
        (is_flat && firsts.len() <= MOST_COMPARED_ROWS).then(|| firsts.fold(self.no_lanes(), row))
    }

    /// The same addresses, by way of the rows' scalars. A way that is hardly ever taken then needs
    /// no vector of them to be computed before it.
    pub fn by_rows(&self, address: Address) -> Option<Address> {
        let (w, rows, root) = (self.w, self.facts.rows.as_ref()?, address.root?);
        let (Shape::Indexed { scale, index }, Lanes::Indexed { base, scale: own, .. }) =
            (rows.shape(self.f, root), self.lanes(root))
        else {
            return None;
        };
        let step = index.stride.filter(|_| scale == own && scale > 0 && address.run.is_none())?;
        let row = |first: u32| {
            let distance = w.sub(self.in_lane(root, first), base);
            let index = w.resize(w.binary(Binary::Sdiv, distance, scale), 32, false);
            let steps = (0..rows.lanes).map(|lane| step.wrapping_mul(lane.into()));
            w.add(w.splat(index, rows.lanes), w.vector_of(Ty::I32, steps))
        };
        let indices = Vec::from_iter((0..self.width).step_by(rows.lanes as usize).map(row));
        Some(Address { index: Lanes::Vector(w.concatenate(&indices)), ..address })
    }

    /// Whether all lanes of a value are kept, since [`in_lane`](Self::in_lane) may read an idle one.
    pub fn speaks_for_rows(&self, value: Value) -> bool {
        self.facts.rows.as_ref().is_some_and(|rows| rows.stride(self.f, value).is_some())
    }

    /// As [`in_lane`](Self::in_lane), for an address.
    pub fn address_in_lane(&self, address: Address, lane: u32) -> Reg {
        let w = self.w;
        let Some(root) = address.root.filter(|&it| self.speaks_for_rows(it)) else {
            return self.scaled(address, self.pick_lane(address.index, lane));
        };
        match (self.lanes(root), address.memory) {
            (Lanes::Vector(_), _) | (_, Memory::Shared | Memory::Local) => {
                self.scaled(address, self.in_lane(root, lane))
            }
            (Lanes::Indexed { base, .. }, _) => {
                w.offset(address.base, w.sub(self.in_lane(root, lane), base))
            }
            _ => self.scaled(address, self.pick_lane(address.index, lane)),
        }
    }

    /// The address of lane 0, of an access with [known offsets](crate::analysis::Offsets).
    pub fn first_address(&self, address: Address) -> Reg {
        self.scaled(address, self.in_lane(address.root.expect("shared memory keeps it"), 0))
    }

    /// A value in one lane. The rest of the block may use it, so this must not be called in a branch.
    pub fn in_lane(&self, value: Value, lane: u32) -> Reg {
        self.recompute(value, lane, DEPTH)
    }

    fn recompute(&self, value: Value, lane: u32, depth: u32) -> Reg {
        if let Some(&known) = self.in_lanes.borrow().get(&(value, lane)) {
            return known;
        }
        let lanes = self.lanes(value);
        let repeats = depth > 0
            && !matches!(lanes, Lanes::Linear { .. })
            && self.facts.slices.of(value).is_none();
        let result = match self.facts.definitions[value].filter(|_| repeats) {
            Some(inst) if let Op::Special(special) = inst.op => {
                self.position(special, self.w.add(self.gang.thread_index, lane))
            }
            Some(inst)
                if matches!(
                    inst.op,
                    Op::Int(_) | Op::Compare(_) | Op::Select | Op::Extend { .. } | Op::Truncate
                ) =>
            {
                let args: SmallVec<[Reg; 3]> =
                    inst.args.iter().map(|&arg| self.recompute(arg, lane, depth - 1)).collect();
                operation(self.w, inst.op, &args, self.f.ty(value))
            }
            _ => self.pick_lane(lanes, lane),
        };
        self.in_lanes.borrow_mut().insert((value, lane), result);
        result
    }

    pub fn pick_lane(&self, lanes: Lanes, lane: u32) -> Reg {
        let w = self.w;
        match lanes {
            Lanes::Predicate { bits, .. } => w.resize(w.lshr(bits, lane), 1, false),
            Lanes::Indexed { base, scale, index, form } => {
                let index = w.extract(self.index_vector(index, form), lane);
                w.add(base, w.mul(w.resize(index, 64, form.signed), scale))
            }
            Lanes::Vector(_) | Lanes::Either { .. } => w.extract(self.spread(lanes), lane),
            linear => self.by_lane(linear, 0)(Ty::I32.of(lane.into())),
        }
    }
}
