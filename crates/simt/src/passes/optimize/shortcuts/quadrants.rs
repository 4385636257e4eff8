//! Rounds doubles to words by one addition, as a sine does to find its quadrant.
//!
//! That is exact for all but huge numbers. One test of the argument's size shows it, and stands for
//! the formula's own tests for infinity and for huge arguments too.

use rustc_hash::FxHashMap;

use super::guesses::Guesser;
use crate::ir::{Builder, FloatOp, FloatTest, Function, Inst, Op, Rounding, Type, Value};

/// An argument's size must be below this.
pub const SMALL: f64 = (1 << 30) as f64;
/// A sum with this has the nearest integer in its low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// A double that is rounded, clamped and converted.
#[derive(Clone, Copy)]
pub struct Quadrant {
    pub real: Value,
    /// What `real` is no larger than.
    pub argument: Value,
}

pub struct Quadrants {
    /// By the word that each becomes.
    all: FxHashMap<Value, Quadrant>,
}

impl Quadrants {
    pub fn new<'f>(
        f: &Function,
        guesser: &Guesser<'_>,
        insts: impl Iterator<Item = &'f Inst>,
    ) -> Self {
        let converts = |it: &&Inst| {
            it.op == Op::FloatToInt { signed: true }
                && [it.args[0], it.results[0]].map(|it| f.ty(it)) == [Type::I64, Type::I32]
        };
        let found = |inst: &Inst| Some((inst.results[0], quadrant(f, guesser, inst.args[0])?));
        Self { all: insts.filter(converts).filter_map(found).collect() }
    }

    pub fn of(&self, word: Value) -> Option<Quadrant> {
        self.all.get(&word).copied()
    }

    /// The argument whose being small makes a comparison false.
    pub fn refuter(&self, f: &Function, guesser: &Guesser<'_>, test: Value) -> Option<Value> {
        let inst = guesser.definitions[test]?;
        let [size, bound] = match inst.op {
            Op::FloatCompare(FloatTest::Equal) => [inst.args[0], inst.args[1]],
            Op::FloatCompare(FloatTest::Less | FloatTest::LessEqual) => {
                [inst.args[1], inst.args[0]]
            }
            _ => return None,
        };
        let argument = guesser.inside(Op::Float(FloatOp::Abs), size)?;
        let is_argument = self.all.values().any(|it| it.argument == argument);
        (is_argument && real(f, bound)? >= SMALL).then_some(argument)
    }
}

/// The nearest integer to a small double, as a word and as a double.
pub fn round(b: &Builder<'_>, real: Value) -> [Value; 2] {
    let sum = b.fadd(real, ROUNDER);
    [b.cast(sum, Type::I32), b.fsub(sum, ROUNDER)]
}

fn quadrant(f: &Function, guesser: &Guesser<'_>, clamped: Value) -> Option<Quadrant> {
    let operand = |op: FloatOp, value: Value, suits: fn(f64) -> bool| {
        let inst = guesser.definitions[value].filter(|it| it.op == Op::Float(op))?;
        real(f, inst.args[1]).is_some_and(suits).then_some(inst.args[0])
    };
    let capped = operand(FloatOp::Extreme { greater: true }, clamped, |it| it <= -SMALL)?;
    let whole = operand(FloatOp::AtMost, capped, |it| it >= SMALL)?;
    let real = guesser.inside(Op::Float(FloatOp::ToIntegral(Rounding::Nearest)), whole)?;
    let argument = operand(FloatOp::Mul, real, |it| it.abs() <= 1.0).unwrap_or(real);
    Some(Quadrant { real, argument })
}

fn real(f: &Function, value: Value) -> Option<f64> {
    f.constant(value).map(f64::from_bits)
}
