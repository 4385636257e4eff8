//! The addresses of a gang's access, in the form that says most about them.

use super::Emitter;
use super::lanes::Lanes;
use super::opcodes::{Cast, Test};
use super::writer::{Memory, Reg, Ty, Writer};
use crate::analysis::{Index, Shape};
use crate::ir::{Space, Value};

/// `base + scale * index`, with the index sign- or zero-extended.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Reg,
    pub scale: i64,
    pub index: Lanes,
    pub signed: bool,
    pub run: Option<Run>,
    pub memory: Memory,
    /// The value that the index is part of, unless lanes were moved apart since.
    pub root: Option<Value>,
}

/// Evenly spaced addresses.
#[derive(Clone, Copy)]
pub struct Run {
    /// That of lane 0, whether it is active or not.
    pub first: Reg,
    pub stride: i64,
    /// The test that the index does not wrap, unless it cannot.
    pub holds: Option<Reg>,
}

impl Address {
    /// The addresses that lie so many bytes further on.
    pub fn moved(self, w: &Writer, bytes: Reg) -> Self {
        let run = self.run.map(|run| Run { first: w.offset(run.first, bytes), ..run });
        Self { base: w.offset(self.base, bytes), run, ..self }
    }

    pub fn uniform(&self) -> Option<Reg> {
        self.run.filter(|run| run.stride == 0 && run.holds.is_none()).map(|run| run.first)
    }
}

impl Emitter<'_> {
    pub fn address(&self, value: Value, space: Space) -> Address {
        match space {
            Space::Shared => self.offset_into(self.context.shared, value, Memory::Shared),
            Space::Local => self.offset_into(self.gang.local, value, Memory::Local),
            Space::Global | Space::Generic => self.shifted(value, space, Ty::I64.of(0)),
        }
    }

    /// A valid offset is small, so it cannot wrap between active lanes, and a constant term can
    /// move into the pointer.
    fn offset_into(&self, area: Reg, offset: Value, memory: Memory) -> Address {
        let w = self.w;
        let (offset, constant) = self.guards.split_address(offset);
        let index = self.lanes(offset);
        let run = match index {
            Lanes::Linear { base, stride } if stride.abs() < 1 << 24 => {
                let first = w.offset(w.offset(area, w.resize(base, 64, true)), constant);
                Some(Run { first, stride, holds: None })
            }
            _ => None,
        };
        Address {
            base: w.offset(area, constant),
            scale: 1,
            index,
            signed: true,
            run,
            memory,
            root: Some(offset),
        }
    }

    /// A global or generic address, with `shift` added to the part that changes least often.
    pub fn shifted(&self, value: Value, space: Space, shift: Reg) -> Address {
        let memory = if space == Space::Global { Memory::Global } else { Memory::Generic };
        let plus =
            |base: Reg| if shift.constant() == Some(0) { base } else { self.w.add(base, shift) };
        let pointer = |address: Reg| self.w.cast(Cast::Inttoptr, address, Ty::PTR);
        let counting = |base: Reg, stride: i64| Lanes::Linear { base, stride };
        let (base, scale, index, signed, run) = match self.lanes(value) {
            Lanes::Linear { base, stride } => {
                let first = pointer(plus(base));
                (
                    first,
                    stride,
                    counting(Ty::I32.of(0), 1),
                    true,
                    Some(Run { first, stride, holds: None }),
                )
            }
            Lanes::Indexed { base, scale, index, form: Index { signed, stride: Some(step) } } => {
                let (w, base) = (self.w, plus(base));
                let run = self.does_not_wrap(index, step * i64::from(self.width - 1), signed).map(
                    |holds| Run {
                        first: pointer(w.add(base, w.mul(w.resize(index, 64, signed), scale))),
                        stride: step.wrapping_mul(scale),
                        holds: Some(holds),
                    },
                );
                (pointer(base), scale, counting(index, step), signed, run)
            }
            Lanes::Indexed { base, scale, index, form } => {
                (pointer(plus(base)), scale, Lanes::Vector(index), form.signed, None)
            }
            whole => (pointer(shift), 1, whole, true, None),
        };
        Address { base, scale, index, signed, run, memory, root: Some(value) }
    }

    /// The test that a word can have `span` added to it.
    pub fn does_not_wrap(&self, first: Reg, span: i64, signed: bool) -> Option<Reg> {
        let span = i64::from(i32::try_from(span).ok()?);
        let (least, greatest) =
            if signed { (i32::MIN.into(), i32::MAX.into()) } else { (0, i64::from(u32::MAX)) };
        let (test, bound) = match (span < 0, signed) {
            (false, true) => (Test::Sle, greatest - span),
            (false, false) => (Test::Ule, greatest - span),
            (true, true) => (Test::Sge, least - span),
            (true, false) => (Test::Uge, least - span),
        };
        Some(self.w.compare(test, first, bound))
    }

    /// Prepares to find the address of one lane after another.
    pub fn lane_addresses(&self, address: Address) -> impl Fn(Reg) -> Reg {
        let index = self.by_lane(address.index, 0);
        move |lane| self.scaled(address, index(lane))
    }

    /// The address of every lane. A run must have been tested. An index that `is_steady` is taken
    /// apart once, before its loop.
    pub fn all_addresses(&self, address: Address, is_steady: bool) -> impl Iterator<Item = Reg> {
        let (w, mut address, mut index) = (self.w, address, self.spread(address.index));
        if address.run.is_none() && ![1, 2, 4, 8].contains(&address.scale) {
            index = w.mul(w.resize(index, 64, address.signed), address.scale);
            address.scale = 1;
        }
        let (buffer, ty) = (self.scratch.buffers[0], index.ty.scalar());
        if address.run.is_none() && !is_steady {
            w.store(index, buffer, Memory::Private);
        }
        // Each is found just before it is used, since LLVM keeps the order and would spill them.
        (0..self.width).map(move |lane| match address.run {
            Some(run) => w.offset(run.first, run.stride.wrapping_mul(lane.into())),
            None if is_steady => self.scaled(address, w.extract(index, lane)),
            // A load costs less than leaving the vector unit, which LLVM would make of a plain one.
            None => {
                let place = w.offset(buffer, lane * ty.bytes());
                self.scaled(address, w.value(ty, format_args!("load volatile {ty}, {place}")))
            }
        })
    }

    /// Whether an address is a pointer that the current loop carries, and so moves by its base alone.
    pub fn has_steady_index(&self, address: Value) -> bool {
        let root = self.guards.split_address(address).0;
        let header = self.current_loop().map(|it| self.order.loops.all[it].header);
        header.is_some_and(|it| self.f.blocks[it].params.contains(&root))
            && matches!(self.shape(root), Shape::Indexed { .. })
    }

    /// The address for a scalar index, or the addresses for a vector.
    pub fn scaled(&self, address: Address, index: Reg) -> Reg {
        let w = self.w;
        w.offset(address.base, w.mul(w.resize(index, 64, address.signed), address.scale))
    }

    /// The test for a full gang whose run, if it has one, holds. `None` if that is certain.
    pub fn is_regular(&self, address: Address) -> Option<Reg> {
        let tests = self.all_active().into_iter().chain(address.run.and_then(|run| run.holds));
        tests.reduce(|a, b| self.w.and(a, b))
    }
}
