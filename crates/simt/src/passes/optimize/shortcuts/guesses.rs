//! What a shortcut takes for granted. A wrong guess costs time, and nothing else.

use crate::analysis::rare_outcome;
use crate::ir::{
    Block, Definitions, FloatOp, FloatTest, Function, Inst, IntOp, IntTest, Op, Set, Type, Value,
};

/// A size is held against such a bound to see whether an exponential overflows.
const LARGE: f64 = 100.0;
/// A number is held against such a bound to see whether it is subnormal.
const TINY: f64 = 1e-30;
/// The exponent of infinity, in a float and in a double's upper word.
const INFINITIES: [u64; 2] = [0x7f80_0000, 0x7ff0_0000];
/// The fraction's part of a double's upper word.
const UPPER_FRACTION_BITS: u64 = 20;

/// What an `f32` is taken to lie between, or at. It is then no NaN.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: f32,
    pub high: f32,
}

impl Bounds {
    pub const ANY: Self = Self { low: f32::NEG_INFINITY, high: f32::INFINITY };
    /// The size of what becomes a word without saturating.
    pub const WORD: Self = Self { high: (i32::MAX as f32).next_down(), ..Self::ANY };

    pub fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }
}

pub struct Guesser<'a> {
    f: &'a Function,
    pub definitions: Definitions<'a>,
    /// The values whose size is tested for being subnormal, as it is before a logarithm.
    logarithms: Set<Value>,
}

impl<'a> Guesser<'a> {
    pub fn new(f: &'a Function, blocks: &[Block]) -> Self {
        let mut this = Self { f, definitions: f.definitions(blocks), logarithms: Set::new() };
        let tests = blocks.iter().flat_map(|&it| &f.blocks[it].insts).filter(|it| {
            it.op == Op::FloatCompare(FloatTest::Less)
                && f.constant(it.args[1]) == Some(f32::MIN_POSITIVE.to_bits().into())
        });
        this.logarithms =
            tests.filter_map(|it| this.inside(Op::Float(FloatOp::Abs), it.args[0])).collect();
        this
    }

    /// What a comparison gives for ordinary numbers, if that is always the same.
    pub fn outcome(&self, inst: &Inst, is_uniform: bool) -> Option<bool> {
        let &[a, b] = &inst.args[..] else { return None };
        if let Some(rare) = rare_outcome(self.f, &self.definitions, inst) {
            return Some(!rare);
        }
        // With the bound on the right, the test says that the number is below it.
        let (x, bound, is_below) = match self.f.constant(b) {
            Some(bound) => (a, bound, true),
            None => (b, self.f.constant(a)?, false),
        };
        let (ty, magnitude) = (self.f.ty(x), self.inside(Op::Float(FloatOp::Abs), x));
        let real = match ty {
            Type::I64 => f64::from_bits(bound),
            _ if magnitude.is_some_and(|it| self.is_upper_word(it)) => f64::from_bits(bound << 32),
            _ => f32::from_bits(bound as u32).into(),
        };
        let is_word = ty == Type::I32;
        match inst.op {
            Op::FloatCompare(FloatTest::Equal) => (real != 0.0 && !is_uniform).then_some(false),
            Op::FloatCompare(FloatTest::Less | FloatTest::LessEqual) => match real {
                0.0 if self.logarithms.contains(x) => Some(!is_below),
                _ if real > 0.0 && real <= TINY => Some(!is_below),
                _ => (real >= LARGE && magnitude.is_some()).then_some(is_below),
            },
            Op::Compare(IntTest::Less { signed: false }) if is_word => {
                INFINITIES.iter().any(|it| it.abs_diff(bound) <= 2).then_some(is_below)
            }
            Op::Compare(IntTest::Less { signed: true }) if self.is_upper_word(x) => {
                (bound.abs_diff(1 << UPPER_FRACTION_BITS) <= 1).then_some(!is_below)
            }
            Op::Compare(IntTest::Equal) if is_word => {
                let is_subnormal = bound == 0
                    && self
                        .shifted(x, UPPER_FRACTION_BITS)
                        .is_some_and(|it| self.is_upper_word(it));
                (is_subnormal || INFINITIES.contains(&bound)).then_some(false)
            }
            _ => None,
        }
    }

    /// An operand of a comparison of `f32`s, and bounds for it that bring about `outcome`.
    pub fn bounds(&self, inst: &Inst, outcome: bool) -> Option<(Value, Bounds)> {
        let (Op::FloatCompare(test), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
        let real = |value: Value| self.f.constant(value).map(|bits| f32::from_bits(bits as u32));
        let (x, bound, is_below) = match (test, real(a), real(b)) {
            _ if self.f.ty(a) != Type::I32 => return None,
            (FloatTest::Unordered, ..) if a == b => return Some((a, Bounds::ANY)),
            (FloatTest::Equal, _, Some(f32::INFINITY)) => (a, f32::INFINITY, true),
            (FloatTest::Less | FloatTest::LessEqual, _, Some(bound)) => (a, bound, outcome),
            (FloatTest::Less | FloatTest::LessEqual, Some(bound), _) => (b, bound, !outcome),
            _ => return None,
        };
        let is_strict = (test == FloatTest::Less) == outcome;
        Some(match is_below {
            true => (
                x,
                Bounds { high: if is_strict { bound.next_down() } else { bound }, ..Bounds::ANY },
            ),
            false => {
                (x, Bounds { low: if is_strict { bound.next_up() } else { bound }, ..Bounds::ANY })
            }
        })
    }

    pub fn inside(&self, op: Op, value: Value) -> Option<Value> {
        Some(self.definitions[value].filter(|it| it.op == op)?.args[0])
    }

    fn shifted(&self, value: Value, count: u64) -> Option<Value> {
        let found = self.f.with_constant(&self.definitions, IntOp::Shr { signed: false }, value)?;
        (found.1 == count).then_some(found.0)
    }

    fn is_upper_word(&self, value: Value) -> bool {
        match self.definitions[value] {
            Some(inst) if inst.op == Op::Select => self.is_upper_word(inst.args[2]),
            _ => self.inside(Op::Truncate, value).and_then(|it| self.shifted(it, 32)).is_some(),
        }
    }
}
