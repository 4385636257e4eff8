//! Instructions of x86 that LLVM would not choose by itself. Only a NaN's payload can differ.

use std::cell::Cell;

use super::arithmetic::{operation, rounded_for_truncation};
use super::division::{remainder, wide_quotient};
use super::opcodes::{Binary, Intrinsic, Test};
use super::writer::{Reg, Ty, Writer};
use super::{Emitter, bit_selects};
use crate::ir::{FloatOp, FloatTest, Inst, IntOp, IntTest, Op, Rounding, Type, Value};
use crate::numeric::Format;
use crate::options::{Isa, Tuning};

/// The rounding operand that leaves the processor's mode in force.
const CURRENT_ROUNDING: i64 = 4;
/// Has `vrange` keep the sign of the operand that it picks.
const SIGN_OF_CHOICE: i64 = 4;
const NO_EXCEPTIONS: i64 = 8;
/// Has `vfixupimm` pass on NaNs, zeros and infinity, and give a NaN for negative numbers.
const SPECIAL_ROOTS: i64 = 0x0313_0121;
/// Has it pass on all but NaNs.
const ALL_BUT_NANS: i64 = 0x1111_1100;

impl Emitter<'_> {
    /// A varying result, if the processor has a better way to it than the general one.
    pub fn on_x86(&self, inst: &Inst) -> Option<Reg> {
        let ty = self.f.ty(inst.results[0]);
        let is_sliced = || self.facts.slices.of(inst.results[0]).is_some();
        match (inst.op, &inst.args[..], self.options.isa) {
            (_, _, Isa::Portable) => None,
            (Op::Extend { .. }, &[a], _) => self.widened_bytes[a].filter(|_| !is_sliced()),
            (Op::Truncate, &[a], _) if ty == Type::I32 => {
                let shifted = self.with_constant(IntOp::Shr { signed: false }, a);
                let (whole, _) = shifted.filter(|&(_, count)| count == 32)?;
                let words = self.w.bitcast(self.vector(whole), self.words(2));
                Some(self.w.pick(words, (1..2 * self.width).step_by(2)))
            }
            (Op::Float(FloatOp::Extreme { greater }), &[a, b], Isa::Avx512)
                if self.takes_range(inst) =>
            {
                Some(self.range([a, b], greater))
            }
            (Op::Float(FloatOp::Extreme { greater }), &[a, b], Isa::Avx2)
                if self.takes_range(inst) =>
            {
                Some(self.extreme([a, b].map(|it| self.vector(it)), greater))
            }
            // One test into a mask and one masked `and`.
            (Op::Float(FloatOp::Flush), &[a], Isa::Avx512) => {
                let (w, bits, format) = (self.w, self.vector(a), Format::of(ty));
                let is_tiny = w.eq(w.and(bits, format.exponent_mask() as i64), 0);
                Some(w.select(is_tiny, w.and(bits, ty.sign_bit() as i64), bits))
            }
            (Op::Float(FloatOp::Sqrt), &[a], Isa::Avx512)
                if ty == Type::I32
                    && self.options.tuning == Tuning::Intel
                    && self
                        .current_loop()
                        .is_some_and(|it| self.facts.divider_bound.contains(it)) =>
            {
                Some(self.square_root(self.vector(a)))
            }
            (Op::Select, &[test, yes, no], Isa::Avx2)
                if ty == Type::I64
                    && !is_sliced()
                    && let Some(test) = self.facts.definitions[test]
                    && test.op == Op::Compare(IntTest::Equal)
                    && self.f.constant(test.args[1]) == Some(0)
                    && let Some(is_set) = self.wide_bit_test(test.args[0]) =>
            {
                Some(self.blend_by_signs(is_set, self.vector(no), self.vector(yes)))
            }
            (Op::Select, &[test, yes, no], Isa::Avx2)
                if !is_sliced()
                    && let Some(test) = self.facts.definitions[test]
                    && test.op == Op::FloatCompare(FloatTest::Less)
                    && let Some(side) =
                        [[yes, no], [no, yes]].iter().position(|it| test.args[..] == *it) =>
            {
                Some(self.first_if_beyond([yes, no].map(|it| self.vector(it)), side == 1))
            }
            // LLVM would first fill each lane with its sign, which it already is.
            (Op::Select, &[test, yes, no], Isa::Avx2)
                if let Some(kept) =
                    [no, yes].iter().position(|&it| self.f.constant(it) == Some(0))
                    && !is_sliced()
                    && let Some(holds) = self.combined_signs(self.lanes(test), ty.bits()) =>
            {
                let holds = if kept == 0 { holds } else { self.w.not(holds) };
                Some(self.w.and(self.vector([yes, no][kept]), holds))
            }
            (Op::Select, &[test, yes, no], Isa::Avx512) if self.replaces_nan(test, no) => {
                Some(self.unless_nan(self.vector(no), self.vector(yes)))
            }
            (
                Op::Int(op @ (IntOp::Div { signed } | IntOp::Rem { signed })),
                &[a, b],
                Isa::Avx512,
            ) if ty == Type::I64 && !self.f.constant(b).is_some_and(u64::is_power_of_two) => {
                let (w, a, b) = (self.w, self.vector(a), self.vector(b));
                let quotient = wide_quotient(w, a, b, signed);
                Some(if op == (IntOp::Div { signed }) {
                    quotient
                } else {
                    remainder(w, a, b, quotient)
                })
            }
            (Op::FloatToWord(rounding), &[a], _) => Some(self.to_words(self.vector(a), rounding)),
            (Op::FloatToInt { signed: true }, &[a], Isa::Avx512)
                if [ty, self.f.ty(a)] == [Type::I32; 2]
                    && let Some(inner) = self.facts.definitions[a]
                    && let Op::Float(FloatOp::ToIntegral(rounding)) = inner.op =>
            {
                Some(self.round_to_words(self.reals(self.vector(inner.args[0])), rounding))
            }
            _ => None,
        }
    }

    /// A choice between doubles, with AVX2. For a `select`, LLVM would first fill each lane with its sign.
    pub fn blend_by_signs(&self, signs: Reg, negative: Reg, positive: Reg) -> Reg {
        let (w, operands) = (self.w, [positive, negative, signs].map(|it| self.reals(it)));
        let blend = |it: &[Reg]| w.call_with(Some(it[0].ty), "llvm.x86.avx.blendv.pd.256", it, "");
        w.bitcast(self.by_register(&operands, blend), signs.ty)
    }

    fn to_words(&self, bits: Reg, rounding: Rounding) -> Reg {
        let (w, x) = (self.w, self.reals(bits));
        let words = self.round_to_words(x, rounding);
        let is_above = w.compare(Test::Oge, x, real(w, x.ty, 2f32.powi(31)));
        w.select(w.compare(Test::Uno, x, x), 0, w.select(is_above, i32::MAX, words))
    }

    /// The processor gives the least integer for all that is out of range.
    fn round_to_words(&self, x: Reg, rounding: Rounding) -> Reg {
        let w = self.w;
        match self.options.isa {
            Isa::Avx512 => self.by_register(&[x], |parts| {
                let (ty, mode) = (Ty::I32.times(16), rounding_operand(rounding));
                let operands = [parts[0], ty.of(0), Ty::int(16).of(-1), mode];
                w.call_with(Some(ty), "llvm.x86.avx512.mask.cvtps2dq.512", &operands, "")
            }),
            _ => self.by_register(&[rounded_for_truncation(w, x, rounding)], |parts| {
                w.call_with(Some(Ty::I32.times(8)), "llvm.x86.avx.cvtt.ps2dq.256", parts, "")
            }),
        }
    }

    fn replaces_nan(&self, test: Value, x: Value) -> bool {
        let is_nan =
            |it: &Inst| it.op == Op::FloatCompare(FloatTest::Unordered) && it.args[..] == [x, x];
        self.width >= 16
            && self.f.ty(x) == Type::I32
            && self.facts.definitions[test].is_some_and(is_nan)
    }

    fn unless_nan(&self, bits: Reg, otherwise: Reg) -> Reg {
        let chosen = self.by_register(&[otherwise, bits].map(|it| self.reals(it)), |parts| {
            fix_up(self.w, parts[0], parts[1], ALL_BUT_NANS)
        });
        self.w.bitcast(chosen, bits.ty)
    }

    /// The divider and the multipliers each take every other register.
    fn square_root(&self, bits: Reg) -> Reg {
        let is_dividers_turn = Cell::new(true);
        let roots = self.by_register(&[self.reals(bits)], |parts| {
            match is_dividers_turn.replace(!is_dividers_turn.get()) {
                true => self.w.intrinsic(Intrinsic::Sqrt, parts),
                false => root_by_multiplying(self.w, parts[0]),
            }
        });
        self.w.bitcast(roots, bits.ty)
    }

    fn reals(&self, bits: Reg) -> Reg {
        self.w.bitcast(bits, bits.ty.with_floats(bits.ty.bits()))
    }

    fn words(&self, per_lane: u32) -> Ty {
        Ty::I32.times(per_lane * self.width)
    }

    /// The lesser or greater float. `vrange` lets a signalling NaN win, but also makes it quiet.
    fn range(&self, args: [Value; 2], greater: bool) -> Reg {
        let (w, bits) = (self.w, self.f.ty(args[0]).bits());
        let name =
            format!("llvm.x86.avx512.mask.range.p{}.512", if bits == 32 { 's' } else { 'd' });
        let range = |args: [Reg; 2], greater: bool| {
            self.by_register(&args, |parts| {
                let control = Ty::I32.of(SIGN_OF_CHOICE | i64::from(greater));
                let (ty, mode) = (parts[0].ty, Ty::I32.of(CURRENT_ROUNDING));
                let all = Ty::int(512 / bits).of(-1);
                let operands = [parts[0], parts[1], control, ty.of(0), all, mode];
                w.call_with(Some(ty), &name, &operands, "")
            })
        };
        let quiet = |value: Value| {
            let real = self.reals(self.vector(value));
            let is_quiet = self.facts.definitions[value].is_some_and(|it| self.takes_range(it));
            if is_quiet { real } else { range([real; 2], false) }
        };
        w.bitcast(range(args.map(quiet), greater), self.words(1).with_ints(bits))
    }

    /// The same for AVX2, whose instruction gives its second operand for a tie or a NaN.
    fn extreme(&self, args: [Reg; 2], greater: bool) -> Reg {
        let (w, [a, _], [x, y]) = (self.w, args, args.map(|it| self.reals(it)));
        let chosen = self.first_if_beyond(args, greater);
        let is_tie = bit_selects::fence(w, w.resize(w.compare(Test::Oeq, x, y), a.ty.bits(), true));
        let signed = match greater {
            true => w.and(chosen, w.not(w.and(is_tie, w.not(a)))),
            false => w.or(chosen, w.and(is_tie, a)),
        };
        w.select(w.compare(Test::Uno, y, y), a, signed)
    }

    /// The first operand where it is the less or the `greater`, and else the second, bit for bit.
    fn first_if_beyond(&self, args: [Reg; 2], greater: bool) -> Reg {
        let (w, ty) = (self.w, args[0].ty);
        let (kind, size) =
            (if greater { "max" } else { "min" }, if ty.bits() == 32 { 's' } else { 'd' });
        let name = format!("llvm.x86.avx.{kind}.p{size}.256");
        let each = |parts: &[Reg]| w.call_with(Some(parts[0].ty), &name, parts, "");
        w.bitcast(self.by_register(&args.map(|it| self.reals(it)), each), ty)
    }

    /// Against a constant, a plain minimum or maximum mostly does.
    /// The lesser or greater of two scalars, in a short vector. LLVM would choose among their bits
    /// in general registers, which makes a running maximum three times as slow.
    pub fn scalar_extreme(&self, inst: &Inst, args: &[Reg]) -> Option<Reg> {
        let Op::Float(FloatOp::Extreme { greater }) = inst.op else { return None };
        let (w, bits) = (self.w, args[0].ty.bits());
        let suits =
            self.options.isa != Isa::Portable && args.iter().all(|it| it.constant().is_none());
        suits.then_some(())?;
        let reals = args[0].ty.with_floats(bits).times(128 / bits);
        let [x, y] = [0, 1].map(|it| w.insert(reals.poison(), self.reals(args[it]), 0));
        let chosen = if self.options.isa == Isa::Avx512 {
            let name =
                format!("llvm.x86.avx512.mask.range.p{}.128", if bits == 32 { 's' } else { 'd' });
            let range = |x: Reg, y: Reg| {
                let control = Ty::I32.of(SIGN_OF_CHOICE | i64::from(greater));
                w.call_with(
                    Some(reals),
                    &name,
                    &[x, y, control, reals.of(0), Ty::int(8).of(-1)],
                    "",
                )
            };
            range(range(x, x), range(y, y))
        } else {
            let words =
                [x, y].map(|it| bit_selects::fence(w, w.bitcast(it, reals.with_ints(bits))));
            w.bitcast(
                bit_selects::fence(w, operation(w, inst.op, &words, self.f.ty(inst.results[0]))),
                reals,
            )
        };
        Some(w.bitcast(w.extract(chosen, 0), args[0].ty))
    }

    fn takes_range(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Float(FloatOp::Extreme { .. }))
            && !self.shape(inst.results[0]).is_uniform()
            && !inst.args.iter().any(|&arg| self.f.is_constant(arg))
    }

    /// An `f32` multiply-add that AVX-512 rounds as asked.
    pub fn directed_fma(&self, args: &[Value], rounding: Rounding) -> Reg {
        let w = self.w;
        let args: Vec<Reg> = args.iter().map(|&arg| self.reals(self.vector(arg))).collect();
        let sums = self.by_register(&args, |parts| {
            let operands = [parts[0], parts[1], parts[2], rounding_operand(rounding)];
            w.call_with(Some(parts[0].ty), "llvm.x86.avx512.vfmadd.ps.512", &operands, "")
        });
        w.bitcast(sums, self.words(1))
    }

    /// Applies `each` to one whole register of every operand at a time.
    fn by_register(&self, args: &[Reg], each: impl Fn(&[Reg]) -> Reg) -> Reg {
        let bits = self.options.isa.register_bits();
        let (w, lanes) = (self.w, bits / args[0].ty.bits());
        let register = |first: u32| {
            let own = |&all: &Reg| w.pick(all, (first..first + lanes).map(|it| it % self.width));
            each(&args.iter().map(own).collect::<Vec<Reg>>())
        };
        let results: Vec<Reg> = (0..self.width).step_by(lanes as usize).map(register).collect();
        w.pick(w.concatenate(&results), 0..self.width)
    }
}

fn rounding_operand(rounding: Rounding) -> Reg {
    let mode = match rounding {
        Rounding::Nearest => 0,
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::Zero => 3,
    };
    Ty::I32.of(NO_EXCEPTIONS | mode)
}

fn real(w: &Writer, ty: Ty, value: f32) -> Reg {
    w.bitcast(ty.with_ints(32).of((value.to_bits() as i32).into()), ty)
}

/// Refines a 14-bit estimate of 16 roots once, and rounds correctly by way of the exact residue.
fn root_by_multiplying(w: &Writer, original: Reg) -> Reg {
    let (ty, all) = (original.ty, Ty::int(16).of(-1));
    let fma = |a: Reg, b: Reg, c: Reg| w.intrinsic(Intrinsic::Fma, &[a, b, c]);
    let minus = |a: Reg| w.value(ty, format_args!("fneg {a}"));
    // The residue must not be subnormal.
    let is_tiny = w.compare(Test::Olt, original, real(w, ty, 2f32.powi(-64)));
    let scale = |x: Reg, power| {
        w.select(is_tiny, w.binary(Binary::Fmul, x, real(w, ty, 2f32.powi(power))), x)
    };
    let (x, half) = (scale(original, 96), real(w, ty, 0.5));
    let inverse = w.call_with(Some(ty), "llvm.x86.avx512.rsqrt14.ps.512", &[x, ty.of(0), all], "");
    let [root, slope] = [x, half].map(|factor| w.binary(Binary::Fmul, factor, inverse));
    let error = fma(minus(root), slope, half);
    let [root, slope] = [root, slope].map(|it| fma(it, error, it));
    let root = scale(fma(fma(minus(root), root, x), slope, root), -48);
    fix_up(w, root, original, SPECIAL_ROOTS)
}

/// Each of 16 `results`, or what the table has for the class of its operand.
fn fix_up(w: &Writer, results: Reg, operands: Reg, table: i64) -> Reg {
    let (ty, all, mode) = (results.ty, Ty::int(16).of(-1), Ty::I32.of(CURRENT_ROUNDING));
    let operands = [results, operands, ty.with_ints(32).of(table), Ty::I32.of(0), all, mode];
    w.call_with(Some(ty), "llvm.x86.avx512.mask.fixupimm.ps.512", &operands, "")
}
