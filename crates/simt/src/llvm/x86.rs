//! Instructions of x86 that LLVM would not choose by itself. Only a NaN's payload can differ.

use super::Emitter;
use super::writer::{Reg, Ty};
use crate::ir::{FloatOp, Inst, IntOp, Op, Rounding, Type, Value};
use crate::options::Isa;

/// The rounding operand that leaves the processor's mode in force.
const CURRENT_ROUNDING: i64 = 4;
/// Has `vrange` keep the sign of the operand that it picks.
const SIGN_OF_CHOICE: i64 = 4;
const NO_EXCEPTIONS: i64 = 8;

impl Emitter<'_> {
    /// A varying result, if the processor has a better way to it than the general one.
    pub fn on_x86(&self, inst: &Inst) -> Option<Reg> {
        let ty = self.f.ty(inst.results[0]);
        match (inst.op, &inst.args[..], self.isa) {
            (_, _, Isa::Portable) => None,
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
            _ => None,
        }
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
            self.by_zmm(&args, |parts| {
                let control = Ty::I32.of(SIGN_OF_CHOICE | i64::from(greater));
                let (ty, mode) = (parts[0].ty, Ty::I32.of(CURRENT_ROUNDING));
                let all = Ty::int(512 / bits).of(-1);
                let operands = [parts[0], parts[1], control, ty.of(0), all, mode];
                w.call_with(Some(ty), &name, &operands, "")
            })
        };
        let quiet = |value: Value| {
            let real = w.bitcast(self.vector(value), self.words(1).with_floats(bits));
            let is_quiet = self.definitions[value].is_some_and(|it| self.takes_range(it));
            if is_quiet { real } else { range([real; 2], false) }
        };
        w.bitcast(range(args.map(quiet), greater), self.words(1).with_ints(bits))
    }

    /// Against a constant, a plain minimum or maximum mostly does.
    fn takes_range(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Float(FloatOp::Extreme { .. }))
            && !self.shape(inst.results[0]).is_uniform()
            && !inst.args.iter().any(|&arg| self.f.is_constant(arg))
    }

    /// An `f32` multiply-add that AVX-512 rounds as asked.
    pub fn directed_fma(&self, args: &[Value], rounding: Rounding) -> Reg {
        let (w, floats) = (self.w, self.words(1).with_floats(32));
        let mode = match rounding {
            Rounding::Nearest => 0,
            Rounding::Down => 1,
            Rounding::Up => 2,
            Rounding::Zero => 3,
        };
        let args: Vec<Reg> = args.iter().map(|&arg| w.bitcast(self.vector(arg), floats)).collect();
        let sums = self.by_zmm(&args, |parts| {
            let operands = [parts[0], parts[1], parts[2], Ty::I32.of(NO_EXCEPTIONS | mode)];
            w.call_with(Some(parts[0].ty), "llvm.x86.avx512.vfmadd.ps.512", &operands, "")
        });
        w.bitcast(sums, self.words(1))
    }

    /// Applies `each` to one whole register of every operand at a time.
    fn by_zmm(&self, args: &[Reg], each: impl Fn(&[Reg]) -> Reg) -> Reg {
        let (w, lanes) = (self.w, 512 / args[0].ty.bits());
        let register = |first: u32| {
            let own = |&all: &Reg| w.pick(all, (first..first + lanes).map(|it| it % self.width));
            each(&args.iter().map(own).collect::<Vec<Reg>>())
        };
        let results: Vec<Reg> = (0..self.width).step_by(lanes as usize).map(register).collect();
        w.pick(w.concatenate(&results), 0..self.width)
    }
}
