//! Operations that treat each lane alike.

use smallvec::SmallVec;

use super::division::{high_product, is_safe_divisor, quotient, quotient_by_scalar, remainder};
use super::lanes::Lanes;
use super::opcodes::{Binary, Cast, Intrinsic, Test};
use super::writer::{Reg, Ty, Writer};
use super::{Emitter, bit_selects};
use crate::analysis::Shape;
use crate::ir::{FloatOp, FloatTest, Inst, IntOp, IntTest, Op, Rounding, Type, Value};

type Regs = SmallVec<[Reg; 3]>;

impl Emitter<'_> {
    pub fn arithmetic(&self, inst: &Inst) -> Lanes {
        let ty = self.f.ty(inst.results[0]);
        match self.shape(inst.results[0]) {
            shape if let Op::DirectedFma(rounding) = inst.op => {
                let sums = self.directed_fma(&inst.args, rounding);
                match shape.is_uniform() {
                    true => Lanes::uniform(self.w.extract(sums, 0)),
                    false => Lanes::Vector(sums),
                }
            }
            Shape::Linear { stride, .. } => {
                let args: Regs = inst.args.iter().map(|&arg| self.first_lane(arg)).collect();
                let base = self.scalar_extreme(inst, &args);
                let base = base.unwrap_or_else(|| operation(self.w, inst.op, &args, ty));
                Lanes::Linear { base, stride }
            }
            Shape::Indexed { scale, index: form } => {
                let (base, index) = self.indexed(inst);
                Lanes::Indexed { base, scale, index, form }
            }
            Shape::Varying if ty == Type::I1 => self.predicate(inst),
            Shape::Varying if self.facts.bit_selects.contains(inst.results[0]) => {
                Lanes::Vector(bit_selects::fence(self.w, self.on_vectors(inst)))
            }
            Shape::Varying => {
                Lanes::Vector(self.on_x86(inst).unwrap_or_else(|| self.on_vectors(inst)))
            }
        }
    }

    pub fn on_vectors(&self, inst: &Inst) -> Reg {
        if let Op::Int(op @ (IntOp::Div { signed } | IntOp::Rem { signed })) = inst.op
            && let Some(divisor) = self.lanes(inst.args[1]).as_uniform()
            && divisor.ty == Ty::I32
            && !is_safe_divisor(divisor)
        {
            let (w, dividend) = (self.w, self.vector(inst.args[0]));
            let quotient = quotient_by_scalar(w, dividend, divisor, signed);
            return match op {
                IntOp::Div { .. } => quotient,
                _ => remainder(w, dividend, self.vector(inst.args[1]), quotient),
            };
        }
        let ty = self.f.ty(inst.results[0]);
        let operand = |(index, &arg): (usize, &Value)| match self.lanes(arg) {
            lanes if inst.op == Op::Select && index == 0 => match lanes.as_uniform() {
                // LLVM would branch for each register, and take the formulas around it apart.
                Some(_) => self.bits_to_vector(self.bits(arg), ty.bits()),
                None => self.condition(lanes, ty.bits()),
            },
            _ => self.vector(arg),
        };
        let args: Regs = inst.args.iter().enumerate().map(operand).collect();
        operation(self.w, inst.op, &args, ty)
    }

    /// The base and index of a result that is [`Shape::Indexed`].
    fn indexed(&self, inst: &Inst) -> (Reg, Reg) {
        if let Op::Extend { signed } = inst.op {
            let index = match self.lanes(inst.args[0]) {
                Lanes::Linear { base, .. } if base.ty == Ty::I32 => base,
                narrow => self.w.resize(self.spread(narrow), 32, signed),
            };
            return (Ty::I64.of(0), index);
        }
        let mut kept = Ty::I32.poison();
        let base = |&arg: &Value| match self.lanes(arg) {
            Lanes::Indexed { base, index, .. } => {
                kept = index;
                base
            }
            _ => self.first_lane(arg),
        };
        let bases: Regs = inst.args.iter().map(base).collect();
        (operation(self.w, inst.op, &bases, Type::I64), kept)
    }
}

/// A pure operation on scalars or vectors, with a result of type `ty` in each lane.
pub fn operation(w: &Writer, op: Op, args: &[Reg], ty: Type) -> Reg {
    let (a, bits) = (args[0], ty.bits());
    let real = |x: Reg| w.bitcast(x, x.ty.with_floats(x.ty.bits()));
    let raw = |x: Reg| w.bitcast(x, x.ty.with_ints(x.ty.bits()));
    match op {
        Op::Int(op) => integer(w, op, args),
        Op::Compare(IntTest::Equal) => w.eq(a, args[1]),
        Op::Compare(IntTest::Less { signed }) => {
            w.compare(if signed { Test::Slt } else { Test::Ult }, a, args[1])
        }
        Op::Select => w.select(a, args[1], args[2]),
        Op::Extend { signed } => w.resize(a, bits, signed),
        Op::Truncate => w.resize(a, bits, false),
        Op::Float(FloatOp::Extreme { greater }) => extreme(w, [a, args[1]], greater),
        Op::Float(FloatOp::Flush) => {
            let fraction = if bits == 32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1;
            let power = w.and(a, -1i64 << fraction);
            w.select(w.compare(Test::Oeq, real(power), 0), power, a)
        }
        Op::Float(op) => raw(float(w, op, &args.iter().copied().map(real).collect::<Regs>())),
        Op::FloatCompare(test) => {
            let test = match test {
                FloatTest::Equal => Test::Oeq,
                FloatTest::NotEqual => Test::One,
                FloatTest::Less => Test::Olt,
                FloatTest::LessEqual => Test::Ole,
                FloatTest::Unordered => Test::Uno,
            };
            w.compare(test, real(a), real(args[1]))
        }
        Op::FloatResize => raw(w.cast(
            if bits < a.ty.bits() { Cast::Fptrunc } else { Cast::Fpext },
            real(a),
            a.ty.with_floats(bits),
        )),
        Op::IntToFloat { signed } => {
            raw(w.cast(if signed { Cast::Sitofp } else { Cast::Uitofp }, a, a.ty.with_floats(bits)))
        }
        Op::FloatToInt { signed } => w.freeze(w.cast(
            if signed { Cast::Fptosi } else { Cast::Fptoui },
            real(a),
            a.ty.with_ints(bits),
        )),
        Op::FloatToWord(rounding) => {
            let whole = rounded_for_truncation(w, real(a), rounding);
            let name = format!("llvm.fptosi.sat.{}.{}", a.ty.suffix(), whole.ty.suffix());
            w.call_with(Some(a.ty), &name, &[whole], "")
        }
        _ => unreachable!("{op:?} does not reach code generation as arithmetic"),
    }
}

pub fn rounded_for_truncation(w: &Writer, x: Reg, rounding: Rounding) -> Reg {
    if rounding == Rounding::Zero { x } else { float(w, FloatOp::ToIntegral(rounding), &[x]) }
}

pub fn integer(w: &Writer, op: IntOp, args: &[Reg]) -> Reg {
    let (a, b, bits) = (args[0], args[args.len() - 1], args[0].ty.bits());
    let in_range = b.constant().is_some_and(|count| (0..bits.into()).contains(&count));
    let or_zero = |shifted| {
        if in_range {
            shifted
        } else {
            w.select(w.compare(Test::Ult, b, bits), shifted, a.ty.of(0))
        }
    };
    match op {
        IntOp::Add => w.add(a, b),
        IntOp::Sub => w.sub(a, b),
        IntOp::Mul => w.mul(a, b),
        IntOp::MulHigh { signed } => high_product(w, a, b, signed),
        IntOp::Div { signed } => quotient(w, a, b, signed),
        IntOp::Rem { signed } if is_safe_divisor(b) => {
            w.binary(if signed { Binary::Srem } else { Binary::Urem }, a, b)
        }
        IntOp::Rem { signed } => remainder(w, a, b, quotient(w, a, b, signed)),
        IntOp::Min { signed } => {
            w.intrinsic(if signed { Intrinsic::Smin } else { Intrinsic::Umin }, args)
        }
        IntOp::Max { signed } => {
            w.intrinsic(if signed { Intrinsic::Smax } else { Intrinsic::Umax }, args)
        }
        IntOp::And => w.and(a, b),
        IntOp::Or => w.or(a, b),
        IntOp::Xor => w.xor(a, b),
        IntOp::Shl => or_zero(w.shl(a, b)),
        IntOp::Shr { signed: false } => or_zero(w.lshr(a, b)),
        IntOp::Shr { signed: true } if in_range => w.binary(Binary::Ashr, a, b),
        IntOp::Shr { signed: true } => w.binary(
            Binary::Ashr,
            a,
            w.intrinsic(Intrinsic::Umin, &[b, b.ty.of((bits - 1).into())]),
        ),
        IntOp::CountOnes => w.intrinsic(Intrinsic::Ctpop, args),
        IntOp::LeadingZeros => w.intrinsic(Intrinsic::Ctlz, &[a, Ty::I1.of(0)]),
        IntOp::ReverseBits => w.intrinsic(Intrinsic::Bitreverse, args),
    }
}

/// Takes and gives bits.
fn extreme(w: &Writer, mut args: [Reg; 2], greater: bool) -> Reg {
    let bits = args[0].ty.bits();
    // Against a constant, the processor's own instruction is exact unless it can tie with a zero.
    let is_plain = |x: Reg| {
        x.constant().is_some_and(|it| {
            let value = if bits == 32 {
                f32::from_bits(it as u32).into()
            } else {
                f64::from_bits(it as u64)
            };
            !value.is_nan() && (value != 0.0 || value.is_sign_positive() == greater)
        })
    };
    args.sort_by_key(|&it| is_plain(it));
    let [x, y] = args.map(|it| w.bitcast(it, it.ty.with_floats(bits)));
    let chosen = w.select(w.compare(if greater { Test::Ogt } else { Test::Olt }, x, y), x, y);
    let chosen = w.bitcast(chosen, args[0].ty);
    if is_plain(args[1]) {
        return chosen;
    }
    let tie = if greater { w.and(args[0], args[1]) } else { w.or(args[0], args[1]) };
    let ordered = w.select(w.compare(Test::Oeq, x, y), tie, chosen);
    w.select(w.compare(Test::Uno, y, y), args[0], ordered)
}

fn float(w: &Writer, op: FloatOp, args: &[Reg]) -> Reg {
    let a = args[0];
    match op {
        FloatOp::Add => w.binary(Binary::Fadd, a, args[1]),
        FloatOp::Sub => w.binary(Binary::Fsub, a, args[1]),
        FloatOp::Mul => w.binary(Binary::Fmul, a, args[1]),
        FloatOp::Div => w.binary(Binary::Fdiv, a, args[1]),
        FloatOp::Fma => w.intrinsic(Intrinsic::Fma, args),
        FloatOp::Sqrt => w.intrinsic(Intrinsic::Sqrt, args),
        FloatOp::Neg => w.value(a.ty, format_args!("fneg {a}")),
        FloatOp::Abs => w.intrinsic(Intrinsic::Fabs, args),
        FloatOp::Extreme { .. } | FloatOp::Flush => unreachable!("it needs its operands' bits"),
        FloatOp::AtLeast => w.select(w.compare(Test::Ogt, args[1], a), args[1], a),
        FloatOp::AtMost => w.select(w.compare(Test::Olt, args[1], a), args[1], a),
        FloatOp::Saturate => {
            let (zero, one) = (a.ty.of(0), w.cast(Cast::Uitofp, a.ty.with_ints(8).of(1), a.ty));
            let positive = w.select(w.compare(Test::Ogt, a, zero), a, zero);
            w.select(w.compare(Test::Olt, positive, one), positive, one)
        }
        FloatOp::ToIntegral(Rounding::Nearest) => w.intrinsic(Intrinsic::Nearbyint, args),
        FloatOp::ToIntegral(Rounding::Zero) => w.intrinsic(Intrinsic::Trunc, args),
        FloatOp::ToIntegral(Rounding::Down) => w.intrinsic(Intrinsic::Floor, args),
        FloatOp::ToIntegral(Rounding::Up) => w.intrinsic(Intrinsic::Ceil, args),
    }
}
