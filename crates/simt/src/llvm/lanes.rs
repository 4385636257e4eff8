//! How a gang's values are held: as scalars where their shape allows, and else as vectors.

use smallvec::{SmallVec, smallvec};

use super::Emitter;
use super::opcodes::Intrinsic;
use super::predicates::Compared;
use super::writer::{Memory, Reg, Ty};
use crate::analysis::{Index, Shape};
use crate::ir::{Block, Inst, IntOp, Type, Value};
use crate::options::Isa;

/// A value in the form that its [`Shape`] gives it.
#[derive(Clone, Copy, Debug)]
pub enum Lanes {
    Linear {
        base: Reg,
        stride: i64,
    },
    /// `index` is a vector, or the scalar base of a linear one.
    Indexed {
        base: Reg,
        scale: i64,
        index: Reg,
        form: Index,
    },
    Vector(Reg),
    /// One of two scalars in each lane. Blending them only where that is needed saves registers.
    Either {
        /// Booleans, or with AVX2 the signs of doubles.
        is_second: Reg,
        scalars: [Reg; 2],
    },
    /// A predicate that varies, as one bit for each lane. The block that compared also has it as a
    /// vector.
    Predicate {
        bits: Reg,
        vector: Option<Compared>,
    },
}

impl Lanes {
    pub fn uniform(base: Reg) -> Self {
        Self::Linear { base, stride: 0 }
    }

    pub fn as_uniform(self) -> Option<Reg> {
        if let Self::Linear { base, stride: 0 } = self { Some(base) } else { None }
    }
}

/// A set of lanes, as the low bits of an [integer](Self::ty), and the block that they run.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    pub bits: Reg,
    pub block: Option<Block>,
}

impl Mask {
    pub fn ty(width: u32) -> Ty {
        Ty::int(width.max(32))
    }

    pub fn full(width: u32) -> Self {
        Self { bits: Self::ty(width).of((u64::MAX >> (64 - width)) as i64), block: None }
    }
}

/// The LLVM values that make up one [`Lanes`].
pub type Parts<T> = SmallVec<[T; 2]>;

pub fn part_types(shape: Shape, ty: Type, width: u32) -> Parts<Ty> {
    match shape {
        Shape::Linear { .. } => smallvec![ty.into()],
        Shape::Indexed { index: Index { stride: Some(_), .. }, .. } => smallvec![Ty::I64, Ty::I32],
        Shape::Indexed { .. } => smallvec![Ty::I64, Ty::I32.times(width)],
        Shape::Varying if ty == Type::I1 => smallvec![Mask::ty(width)],
        Shape::Varying => smallvec![Ty::from(ty).times(width)],
    }
}

pub fn from_parts(shape: Shape, parts: &[Reg]) -> Lanes {
    match shape {
        Shape::Linear { stride, .. } => Lanes::Linear { base: parts[0], stride },
        Shape::Indexed { scale, index } => {
            Lanes::Indexed { base: parts[0], scale, index: parts[1], form: index }
        }
        Shape::Varying if parts[0].ty.lanes.is_none() => {
            Lanes::Predicate { bits: parts[0], vector: None }
        }
        Shape::Varying => Lanes::Vector(parts[0]),
    }
}

impl Emitter<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        self.flow.shape(self.f, value)
    }

    pub fn lanes(&self, value: Value) -> Lanes {
        match self.f.constant(value) {
            Some(bits) => Lanes::uniform(Ty::from(self.f.ty(value)).of(bits as i64)),
            None => self.values[value].expect("definitions come before their uses"),
        }
    }

    /// `base + stride * lane`
    pub fn counting(&self, base: Reg, stride: i64) -> Reg {
        let w = self.w;
        let all = w.splat(base, self.width);
        if stride == 0 {
            return all;
        }
        w.add(
            all,
            w.vector_of(base.ty, (0..self.width).map(|lane| stride.wrapping_mul(lane.into()))),
        )
    }

    pub fn index_vector(&self, index: Reg, form: Index) -> Reg {
        form.stride.map_or(index, |stride| self.counting(index, stride))
    }

    pub fn vector(&self, value: Value) -> Reg {
        match (self.lanes(value), self.with_constant(IntOp::Add, value)) {
            // Values that count from one base share its broadcast.
            (Lanes::Linear { stride: 1.., .. }, Some((from, step))) => {
                self.w.add(self.spread(self.lanes(from)), step)
            }
            (lanes, _) => self.spread(lanes),
        }
    }

    pub fn spread(&self, lanes: Lanes) -> Reg {
        let w = self.w;
        match lanes {
            Lanes::Linear { base, stride } => self.counting(base, stride),
            Lanes::Indexed { base, scale, index, form } => {
                let index = w.resize(self.index_vector(index, form), 64, form.signed);
                w.add(w.splat(base, self.width), w.mul(index, scale))
            }
            Lanes::Vector(vector) => vector,
            Lanes::Either { is_second, scalars } => {
                let [first, second] = scalars.map(|it| w.splat(it, self.width));
                match is_second.ty.bits() {
                    1 => w.select(is_second, second, first),
                    _ => self.blend_by_signs(is_second, second, first),
                }
            }
            Lanes::Predicate { .. } => self.condition(lanes, 32),
        }
    }

    /// The value in lane 0, of one that is held in scalars.
    pub fn first_lane(&self, value: Value) -> Reg {
        let w = self.w;
        match self.lanes(value) {
            Lanes::Linear { base, .. } => base,
            Lanes::Indexed { base, scale, index, form } if form.stride.is_some() => {
                w.add(base, w.mul(w.resize(index, 64, form.signed), scale))
            }
            other => w.extract(self.spread(other), 0),
        }
    }

    /// A predicate as one bit for each lane.
    pub fn bits(&self, value: Value) -> Reg {
        match self.lanes(value) {
            Lanes::Predicate { bits, .. } => bits,
            _ => {
                self.w.select(self.first_lane(value), Mask::full(self.width).bits, self.no_lanes())
            }
        }
    }

    pub fn no_lanes(&self) -> Reg {
        Mask::ty(self.width).of(0)
    }

    pub fn is_full(&self, bits: Reg) -> bool {
        bits == Mask::full(self.width).bits
    }

    /// The test for all lanes being active, unless they are known to be.
    pub fn all_active(&self) -> Option<Reg> {
        (!self.is_full(self.mask.bits))
            .then(|| self.w.eq(self.mask.bits, Mask::full(self.width).bits))
    }

    /// The parts of `value` in a shape that is at least as general as its own.
    pub fn to_parts(&self, value: Value, shape: Shape) -> Parts<Reg> {
        match (shape, self.lanes(value)) {
            (Shape::Linear { .. }, _) => smallvec![self.first_lane(value)],
            (Shape::Indexed { index: wanted, .. }, Lanes::Indexed { base, index, form, .. }) => {
                smallvec![base, if wanted == form { index } else { self.index_vector(index, form) }]
            }
            (Shape::Indexed { scale, index: wanted }, Lanes::Linear { base, stride }) => {
                let (zero, step) = (Ty::I32.of(0), Shape::index_stride(stride, scale).unwrap_or(0));
                smallvec![
                    base,
                    if wanted.stride.is_some() { zero } else { self.counting(zero, step) }
                ]
            }
            _ if self.f.ty(value) == Type::I1 => smallvec![self.bits(value)],
            _ => smallvec![self.vector(value)],
        }
    }

    /// Stores the given lanes of a vector or of a predicate's bits, in memory that is the gang's
    /// own. Only the `wanted` lanes of it need be right afterwards.
    pub fn blend_into(&self, place: Reg, memory: Memory, new: Reg, lanes: Reg, wanted: u64) {
        let w = self.w;
        if self.is_full(lanes) {
            return w.store(self.trimmed(new, wanted), place, memory);
        }
        let old = self.load_to_blend(new.ty, place, memory);
        let blended = match new.ty.lanes {
            Some(_) => self.blend(lanes, new, old),
            None => w.or(w.and(old, w.not(lanes)), w.and(new, lanes)),
        };
        w.store(self.trimmed(blended, wanted), place, memory);
    }

    /// LLVM would turn a plain load, blend and store into AVX2's masked store, which on AMD's
    /// processors takes six times as long.
    pub fn load_to_blend(&self, ty: Ty, place: Reg, memory: Memory) -> Reg {
        let keyword = if self.options.isa == Isa::Avx2 && memory != Memory::Private {
            "volatile "
        } else {
            ""
        };
        self.w.value(ty, format_args!("load {keyword}{ty}, {place}, align 1{memory}"))
    }

    pub fn lowest_lane(&self) -> Reg {
        self.w.intrinsic(Intrinsic::Cttz, &[self.mask.bits, Ty::I1.of(1)])
    }

    pub fn highest_lane(&self) -> Reg {
        let above = self.w.intrinsic(Intrinsic::Ctlz, &[self.mask.bits, Ty::I1.of(1)]);
        self.w.xor(above, above.ty.bits() - 1)
    }

    /// The value in the lowest active lane.
    pub fn in_lowest_lane(&self, value: Value) -> Reg {
        self.in_lane_number(value, self.lowest_lane())
    }

    pub fn in_lane_number(&self, value: Value, lane: Reg) -> Reg {
        let w = self.w;
        let pick = |vector: Reg| match (self.scratch.shelves.get(&value), vector.ty.scalar()) {
            (Some(&Some(shelf)), ty) => w.load(ty, w.element(shelf, ty, lane), Memory::Private),
            _ => w.extract(vector, lane),
        };
        match self.lanes(value) {
            Lanes::Predicate { bits, .. } => w.resize(w.lshr(bits, lane), 1, false),
            Lanes::Indexed { base, scale, index, form } => {
                let index = pick(self.index_vector(index, form));
                w.add(base, w.mul(w.resize(index, 64, form.signed), scale))
            }
            lanes @ (Lanes::Vector(_) | Lanes::Either { .. }) => pick(self.spread(lanes)),
            linear => self.by_lane(linear, 0)(lane),
        }
    }

    /// LLVM would store a vector anew for each lane that is picked from it, so that is done here.
    pub fn define(&mut self, value: Value, lanes: Lanes) {
        self.values[value] = Some(lanes);
        if !self.scratch.shelves.contains_key(&value) {
            return;
        }
        let vector = match lanes {
            Lanes::Indexed { index, form, .. } => Some(self.index_vector(index, form)),
            Lanes::Vector(_) | Lanes::Either { .. } => Some(self.spread(lanes)),
            Lanes::Linear { .. } | Lanes::Predicate { .. } => None,
        };
        let shelf = vector.map(|vector| {
            let shelf = self.w.alloca(vector.ty);
            self.w.store(vector, shelf, Memory::Private);
            shelf
        });
        self.scratch.shelves.insert(value, shelf);
    }

    pub fn deposit(&mut self, number: u32, inst: &Inst) {
        let [value, lane] = [0, 1].map(|it| self.first_lane(inst.args[it]));
        let place = self.w.element(self.deposits(number), value.ty, lane);
        self.w.store(value, place, Memory::Private);
    }

    pub fn collect(&mut self, number: u32, inst: &Inst) -> Lanes {
        let (w, ty) = (self.w, Ty::from(self.f.ty(inst.results[0])).times(self.width));
        Lanes::Vector(w.freeze(w.load(ty, self.deposits(number), Memory::Private)))
    }

    fn deposits(&mut self, number: u32) -> Reg {
        let new = || self.w.alloca(Ty::I64.times(self.width));
        *self.scratch.deposits.entry(number).or_insert_with(new)
    }

    /// Runs `body` on the number of each active lane, from the lowest up.
    pub fn for_each_lane(&self, body: impl FnOnce(Reg)) {
        self.w.for_each_bit(self.mask.bits, body);
    }

    /// Prepares to read a value lane by lane, through buffer number `buffer` if it must.
    pub fn by_lane(&self, lanes: Lanes, buffer: usize) -> impl Fn(Reg) -> Reg {
        let (w, buffer) = (self.w, self.scratch.buffers[buffer]);
        let held = match lanes {
            Lanes::Linear { base, .. } => base,
            _ => self.spread(lanes),
        };
        let is_alone = self.only_lane().is_some();
        if held.ty.lanes.is_some() && !is_alone {
            w.store(held, buffer, Memory::Private);
        }
        move |lane| match lanes {
            Lanes::Linear { base, stride: 0 } => base,
            Lanes::Linear { base, stride } => {
                w.add(base, w.mul(w.resize(lane, base.ty.bits(), false), stride))
            }
            _ if is_alone => w.extract(held, lane),
            _ => {
                w.load(held.ty.scalar(), w.element(buffer, held.ty.scalar(), lane), Memory::Private)
            }
        }
    }

    /// Joins the scalars or short vectors that `body` gives for the active lanes.
    pub fn collect_lanes(&self, each: Ty, body: impl FnOnce(Reg) -> Reg) -> Reg {
        let (w, buffer) = (self.w, self.scratch.buffers[3]);
        if let Some(lane) = self.only_lane().filter(|_| each.lanes.is_none()) {
            return w.splat(body(lane), self.width);
        }
        self.for_each_lane(|lane| {
            w.store(body(lane), w.element(buffer, each, lane), Memory::Private)
        });
        w.freeze(w.load(each.times(each.lanes.unwrap_or(1) * self.width), buffer, Memory::Private))
    }
}
