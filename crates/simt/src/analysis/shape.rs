//! How a value differs from lane to lane.

use crate::ir::{Function, Inst, IntOp, IntTest, Op, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `base + stride * lane`, wrapping, where `base` ends in at least `zeros` zero bits. With a
    /// stride of 0 the value is uniform.
    Linear {
        stride: i64,
        zeros: u32,
    },
    /// A 64-bit `base + scale * index` with a uniform base: the form of nearly every address.
    /// The index keeps its 32 bits, which keeps the sum exact even when the index wraps.
    Indexed {
        scale: i64,
        index: Index,
    },
    Varying,
}

/// The 32-bit index of [`Shape::Indexed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    pub signed: bool,
    /// Its stride, if it is linear.
    pub stride: Option<i64>,
}

impl Shape {
    pub const UNIFORM: Self = Self::uniform(0);

    pub const fn uniform(zeros: u32) -> Self {
        Self::Linear { stride: 0, zeros }
    }

    pub fn of_constant(bits: u64) -> Self {
        Self::uniform(bits.trailing_zeros())
    }

    pub fn is_uniform(self) -> bool {
        matches!(self, Self::Linear { stride: 0, .. })
    }

    /// The most exact shape that can hold values of both.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Linear { stride, zeros }, Self::Linear { stride: s, zeros: z })
                if stride == s =>
            {
                Self::Linear { stride, zeros: zeros.min(z) }
            }
            (Self::Indexed { scale, index }, Self::Indexed { scale: s, index: i })
                if scale == s && index.signed == i.signed =>
            {
                let stride = index.stride.filter(|_| index.stride == i.stride);
                Self::Indexed { scale, index: Index { stride, ..index } }
            }
            (Self::Indexed { scale, index }, Self::Linear { stride, .. })
            | (Self::Linear { stride, .. }, Self::Indexed { scale, index }) => {
                match Self::index_stride(stride, scale) {
                    Some(step) => {
                        let stride = index.stride.filter(|&stride| stride == step);
                        Self::Indexed { scale, index: Index { stride, ..index } }
                    }
                    None => Self::Varying,
                }
            }
            _ => Self::Varying,
        }
    }

    /// The stride of an index that starts at 0, cannot wrap, and when scaled steps by `stride`.
    pub fn index_stride(stride: i64, scale: i64) -> Option<i64> {
        let exact = stride.checked_rem(scale)? == 0;
        stride.checked_div(scale).filter(|step| exact && (0..1 << 24).contains(step))
    }

    /// The bits that tell lanes apart, if adding the lane's part to the base cannot carry out of
    /// them. Such a value neither wraps nor changes sign within a gang.
    pub fn lane_bits(self, ty: Type, width: u32) -> Option<std::ops::Range<u32>> {
        let Self::Linear { stride: stride @ 1.., zeros } = self else { return None };
        let end = 64 - stride.checked_mul(i64::from(width) - 1)?.leading_zeros();
        (end <= zeros && end < ty.bits()).then(|| stride.trailing_zeros()..end)
    }

    /// Whether this is the lane's number, plus a multiple of the width.
    pub fn counts_lanes(self, ty: Type, width: u32) -> bool {
        matches!(self, Self::Linear { stride: 1, .. }) && self.lane_bits(ty, width).is_some()
    }

    /// The shape of an operation that treats each lane alike. If it is linear, its base is the
    /// operation applied to the operands' values in lane 0.
    pub fn of_arithmetic(
        f: &Function,
        inst: &Inst,
        width: u32,
        of: impl Fn(Value) -> Self,
    ) -> Self {
        let ty = f.ty(inst.results[0]);
        let operand = |value: Value| Operand {
            shape: of(value),
            constant: f.constant(value),
            ty: f.ty(value),
            lane_bits: of(value).lane_bits(f.ty(value), width),
        };
        let exact = match (inst.op, &inst.args[..]) {
            (Op::Int(op), &[a, b]) => integer(op, &operand(a), &operand(b)),
            (Op::Compare(test), &[a, b]) => compare(test, &operand(a), &operand(b)),
            (Op::Select, &[condition, a, b]) if of(condition).is_uniform() => {
                Some(of(a).join(of(b))).filter(|shape| matches!(shape, Self::Linear { .. }))
            }
            (Op::Extend { signed }, &[a]) => extend(&operand(a), ty, signed),
            (Op::Truncate, &[a]) => match of(a) {
                Self::Indexed { scale, index } => index
                    .stride
                    .map(|stride| Self::Linear { stride: stride.wrapping_mul(scale), zeros: 0 }),
                shape => Some(shape),
            },
            _ => None,
        };
        match exact {
            Some(Self::Linear { stride, zeros }) => {
                Self::Linear { stride: ty.signed(stride as u64), zeros: zeros.min(64) }
            }
            Some(shape) => shape,
            None if inst.args.iter().all(|&arg| of(arg).is_uniform()) => Self::UNIFORM,
            None => Self::Varying,
        }
    }
}

struct Operand {
    shape: Shape,
    constant: Option<u64>,
    ty: Type,
    lane_bits: Option<std::ops::Range<u32>>,
}

fn integer(op: IntOp, a: &Operand, b: &Operand) -> Option<Shape> {
    use Shape::{Indexed, Linear};
    let shift = b.constant.filter(|&count| count < a.ty.bits().into()).map(|count| count as u32);
    let factor = match op {
        IntOp::Mul => b.constant.map(|factor| a.ty.signed(factor)),
        IntOp::Shl => shift.map(|count| 1 << count),
        _ => None,
    };
    Some(match (op, a.shape, b.shape) {
        (_, Linear { stride, zeros }, _) if factor.is_some() => {
            Linear { stride: stride.wrapping_mul(factor?), zeros: zeros + factor?.trailing_zeros() }
        }
        (_, Indexed { scale, index }, _) if factor.is_some() => {
            Indexed { scale: scale.wrapping_mul(factor?), index }
        }
        (IntOp::Add, Linear { stride, zeros }, Linear { stride: s, zeros: z }) => {
            Linear { stride: stride.wrapping_add(s), zeros: zeros.min(z) }
        }
        (IntOp::Sub, Linear { stride, zeros }, Linear { stride: s, zeros: z }) => {
            Linear { stride: stride.wrapping_sub(s), zeros: zeros.min(z) }
        }
        (IntOp::Add | IntOp::Sub, shape @ Indexed { .. }, Linear { stride: 0, .. })
        | (IntOp::Add, Linear { stride: 0, .. }, shape @ Indexed { .. }) => shape,
        (_, Linear { stride: 0, zeros }, Linear { stride: 0, zeros: z }) => {
            Shape::uniform(match op {
                IntOp::Mul => zeros + z,
                IntOp::And => zeros.max(z),
                IntOp::Or | IntOp::Xor | IntOp::Min { .. } | IntOp::Max { .. } => zeros.min(z),
                IntOp::Shl => zeros,
                IntOp::Shr { .. } => zeros.saturating_sub(shift?),
                _ => 0,
            })
        }
        (IntOp::Xor, Linear { stride, .. }, _) if b.constant == Some(a.ty.ones()) => {
            Linear { stride: stride.wrapping_neg(), zeros: 0 }
        }
        (IntOp::Shr { .. }, Linear { stride, zeros }, _) => {
            let (lanes, count) = (a.lane_bits.clone()?, shift?);
            let whole = count <= lanes.start || count >= lanes.end;
            whole
                .then_some(Linear { stride: stride >> count, zeros: zeros.saturating_sub(count) })?
        }
        (IntOp::And, Linear { stride, zeros }, _) => {
            let (lanes, mask) = (a.lane_bits.clone()?, b.constant?);
            let field = (1 << lanes.end) - (1 << lanes.start);
            let zeros = zeros.max(mask.trailing_zeros());
            match mask & field {
                0 => Shape::uniform(zeros),
                kept => (kept == field).then_some(Linear { stride, zeros })?,
            }
        }
        (IntOp::Or | IntOp::Xor, Linear { stride, zeros }, Linear { stride: 0, zeros: z }) => {
            disjoint(a, b, z).then_some(Linear { stride, zeros: zeros.min(z) })?
        }
        (IntOp::Or | IntOp::Xor, Linear { stride: 0, zeros: z }, Linear { stride, zeros }) => {
            disjoint(b, a, z).then_some(Linear { stride, zeros: zeros.min(z) })?
        }
        (IntOp::Div { signed: false }, Linear { .. }, Linear { stride: 0, zeros }) => {
            (zeros >= a.lane_bits.clone()?.end).then_some(Shape::UNIFORM)?
        }
        // A divisor that is not constant may be zero, which leaves all ones in every lane.
        (IntOp::Rem { signed: false }, Linear { stride, zeros }, _) => {
            let z = b.constant.filter(|&it| it != 0)?.trailing_zeros();
            (z >= a.lane_bits.clone()?.end).then_some(Linear { stride, zeros: zeros.min(z) })?
        }
        _ => return None,
    })
}

/// Whether `uniform`, which ends in `zeros` zero bits, has none of the bits that tell lanes apart.
fn disjoint(linear: &Operand, uniform: &Operand, zeros: u32) -> bool {
    linear.lane_bits.as_ref().is_some_and(|lanes| {
        let field = (1 << lanes.end) - (1 << lanes.start);
        zeros >= lanes.end || uniform.constant.is_some_and(|bits| bits & field == 0)
    })
}

/// A test is uniform if the boundary that it draws cannot fall inside a gang.
fn compare(test: IntTest, a: &Operand, b: &Operand) -> Option<Shape> {
    let uniform = match (test, a.shape, b.shape) {
        (IntTest::Equal, Shape::Linear { stride, .. }, Shape::Linear { stride: s, .. }) => {
            stride == s
        }
        (IntTest::Less { .. }, _, Shape::Linear { stride: 0, zeros }) => {
            zeros >= a.lane_bits.clone()?.end
        }
        (IntTest::Less { .. }, _, _) => a.constant?.trailing_ones() >= b.lane_bits.clone()?.end,
        _ => false,
    };
    uniform.then_some(Shape::UNIFORM)
}

fn extend(a: &Operand, to: Type, signed: bool) -> Option<Shape> {
    if a.shape.is_uniform() || a.lane_bits.is_some() {
        return Some(a.shape);
    }
    let index = match a.shape {
        Shape::Linear { stride, .. } if a.ty == Type::I32 => Index { signed, stride: Some(stride) },
        // A narrower index fits a signed one, which is what processors gather with.
        _ => Index { signed: signed || a.ty < Type::I32, stride: None },
    };
    (to == Type::I64).then_some(Shape::Indexed { scale: 1, index })
}
