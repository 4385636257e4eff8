//! What each word can be, read as an `f32`.
//!
//! Rounding keeps order, so an operation on its operands' bounds bounds its result.

use super::AtMost;
use super::facts::{Fact, Facts};
use crate::ir::{
    Block, Definitions, FloatOp, FloatTest, Function, Inst, IntOp, Op, Rounding, Type,
};
use crate::options::BlockShape;

const FRACTION_BITS: u32 = 23;
const SMALLEST: f32 = f32::from_bits(1);
/// What is left of a term, at least, unless a sum with a product of two `f32`s cancels it wholly.
const LEAST_REMAINDER: f32 = 1.0 / (1u64 << 50) as f32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// Unless it is NaN, the value lies from `low` to `high`.
    pub low: f32,
    pub high: f32,
    /// Unless it is also 0 or infinite, its size lies from `least` to `most`.
    least: f32,
    most: f32,
    pub may_be_nan: bool,
}

impl Fact for Range {
    const UNKNOWN: Self = Self {
        low: f32::NEG_INFINITY,
        high: f32::INFINITY,
        least: SMALLEST,
        most: f32::MAX,
        may_be_nan: true,
    };

    fn of_constant(signed: i64) -> Self {
        let value = f32::from_bits(signed as u32);
        Self::around([value], value.is_nan())
    }

    /// A bound that moves may be that of a loop's sum, so only its sign or its class is kept.
    fn join(self, new: Self) -> Self {
        let (all, any) = (self.or(new), Self::UNKNOWN);
        let settle = |old: f32, now: f32, coarse: f32| if now == old { old } else { coarse };
        Self {
            low: settle(self.low, all.low, if all.low >= 0.0 { 0.0 } else { any.low }),
            high: settle(self.high, all.high, if all.high <= 0.0 { 0.0 } else { any.high }),
            least: settle(
                self.least,
                all.least,
                if all.may_be_subnormal() { SMALLEST } else { f32::MIN_POSITIVE },
            ),
            most: settle(self.most, all.most, any.most),
            ..all
        }
    }
}

/// How the range of a function's values follows from those of their operands.
pub struct RangeRules<'a> {
    f: &'a Function,
    definitions: Definitions<'a>,
    bounds: Facts<AtMost>,
}

impl<'a> RangeRules<'a> {
    pub fn new(f: &'a Function, blocks: &[Block], shape: BlockShape) -> Self {
        Self { f, definitions: f.definitions(blocks), bounds: AtMost::find(f, shape) }
    }

    pub fn find(&self) -> Facts<Range> {
        Facts::find(self.f, |inst, args| self.of_result(inst, args))
    }

    pub fn of_result(&self, inst: &Inst, args: &[Range]) -> Range {
        let f = self.f;
        match (inst.op, args) {
            _ if f.ty(inst.results[0]) != Type::I32 => Range::UNKNOWN,
            _ if let Some(part) = part_of_split(f, &self.definitions, inst, args) => part,
            (Op::Float(op @ (FloatOp::Mul | FloatOp::Fma)), _) if inst.args[0] == inst.args[1] => {
                let size = args[0].size();
                Range::after(op, &[size, size, args[args.len() - 1]])
            }
            (Op::Float(op), _) => Range::after(op, args),
            (Op::DirectedFma(_), _) => {
                let Range { low, high, may_be_nan, .. } = Range::after(FloatOp::Fma, args);
                Range::around([low.next_down(), high.next_up()], may_be_nan)
            }
            (Op::Select, &[_, yes, no]) => yes.or(no),
            (Op::IntToFloat { .. }, _)
                if let AtMost(Some(most)) = self.bounds.of(f, inst.args[0]) =>
            {
                Range::around([0.0, most as f32], false).at_least(1.0)
            }
            (Op::IntToFloat { .. }, _) => {
                Range::around([-1, 1].map(|sign| sign as f32 * u64::MAX as f32), false)
                    .at_least(1.0)
            }
            (Op::Int(IntOp::Shl), _) if f.constant(inst.args[1]) == Some(FRACTION_BITS.into()) => {
                Range { may_be_nan: false, ..Range::UNKNOWN.at_least(f32::MIN_POSITIVE) }
            }
            _ => Range::UNKNOWN,
        }
    }
}

impl Range {
    /// The outcome of a comparison, if it is the same for all values of both ranges.
    pub fn decides(self, test: FloatTest, other: Self) -> Option<bool> {
        let are_numbers = !self.may_be_nan && !other.may_be_nan;
        let (is_below, is_above) = (self.high < other.low, self.low > other.high);
        let (always, never) = match test {
            FloatTest::Equal => (false, is_below || is_above),
            FloatTest::NotEqual => (is_below || is_above, false),
            FloatTest::Less => (is_below, self.low >= other.high),
            FloatTest::LessEqual => (self.high <= other.low, is_above),
            FloatTest::Unordered => (false, are_numbers),
        };
        (never || (always && are_numbers)).then_some(!never)
    }

    /// The range of the absolute value.
    pub fn size(self) -> Self {
        Self { low: self.distance_from_zero(), high: self.high.max(-self.low), ..self }
    }

    /// What is left for a value that is known to lie from `low` to `high`.
    pub fn within(self, low: f32, high: f32) -> Self {
        let all =
            Self { low: self.low.max(low), high: self.high.min(high), may_be_nan: false, ..self };
        Self { most: all.most.min(all.size().high), ..all }.at_least(all.distance_from_zero())
    }

    /// The same for one whose absolute value is known to lie in `size`.
    pub fn with_size(self, size: Self) -> Self {
        self.within(-size.high, size.high).at_least(size.least)
    }

    pub fn may_be_subnormal(self) -> bool {
        self.least < f32::MIN_POSITIVE
    }

    /// The result of an operation, whose operands come first in `args`.
    fn after(op: FloatOp, args: &[Self]) -> Self {
        let (a, b) = (args[0], args[1 % args.len()]);
        let one = Self::around([1.0], false);
        match op {
            FloatOp::Add => a.times_plus(one, b),
            FloatOp::Sub => a.times_plus(one, b.negated()),
            FloatOp::Fma => a.times_plus(b, args[2]),
            FloatOp::Mul => a.times_plus(b, Self::around([0.0], false)).at_least(a.least * b.least),
            FloatOp::Div => {
                let is_invalid =
                    (a.holds(0.0) && b.holds(0.0)) || !(a.is_finite() || b.is_finite());
                let may_be_nan = a.may_be_nan || b.may_be_nan || is_invalid;
                let all = Self { may_be_nan, ..Self::UNKNOWN };
                let corners = || Self::around(a.corners(b).map(|(a, b)| a / b), may_be_nan);
                (if is_invalid || b.holds(0.0) { all } else { corners() })
                    .at_least(a.least / b.most)
            }
            FloatOp::Sqrt => {
                let roots = [a.low, a.high].map(|it| it.max(0.0).sqrt());
                let all = Self::around(roots, a.may_be_nan || a.low < 0.0).at_least(a.least.sqrt());
                Self { most: a.most.sqrt(), ..all }
            }
            FloatOp::Neg => a.negated(),
            FloatOp::Abs => a.size(),
            FloatOp::Flush => {
                let ends = [a.low, a.high].map(|it| if it.is_subnormal() { 0.0 } else { it });
                Self { low: ends[0], high: ends[1], ..a }.at_least(f32::MIN_POSITIVE)
            }
            FloatOp::Extreme { .. } => Self { may_be_nan: a.may_be_nan && b.may_be_nan, ..a.or(b) },
            FloatOp::AtLeast if !b.may_be_nan => Self { low: a.low.max(b.low), ..a.or(b) },
            FloatOp::AtMost if !b.may_be_nan => Self { high: a.high.min(b.high), ..a.or(b) },
            FloatOp::AtLeast | FloatOp::AtMost => a.or(b),
            FloatOp::Saturate => Self::around([0.0, 1.0], false).at_least(a.least.min(1.0)),
            FloatOp::ToIntegral(_) => {
                Self::around([a.low.floor(), a.high.ceil()], a.may_be_nan).at_least(1.0)
            }
        }
    }

    fn times_plus(self, factor: Self, term: Self) -> Self {
        let is_invalid = |a: Self, b: Self| a.holds(0.0) && !b.is_finite();
        let is_finite = term.is_finite() || (self.is_finite() && factor.is_finite());
        let all = if is_finite && !is_invalid(self, factor) && !is_invalid(factor, self) {
            let sums = |(a, b): (f32, f32)| [term.low, term.high].map(|it| a.mul_add(b, it));
            let may_be_nan = self.may_be_nan || factor.may_be_nan || term.may_be_nan;
            Self::around(self.corners(factor).into_iter().flat_map(sums), may_be_nan)
        } else {
            Self::UNKNOWN
        };
        let product = self.distance_from_zero() * factor.distance_from_zero();
        all.at_least(term.distance_from_zero().max(product).min(f32::MAX) * LEAST_REMAINDER)
    }

    /// The least range that holds these and what lies between them. NaNs are passed over.
    fn around(values: impl IntoIterator<Item = f32>, may_be_nan: bool) -> Self {
        let widen = |(low, high): (f32, f32), it: f32| (low.min(it), high.max(it));
        let (low, high) = values.into_iter().fold((f32::INFINITY, f32::NEG_INFINITY), widen);
        let all = Self {
            low,
            high,
            least: SMALLEST,
            most: high.max(-low).clamp(0.0, f32::MAX),
            may_be_nan,
        };
        all.at_least(if all.most == 0.0 { f32::MAX } else { all.distance_from_zero() })
    }

    fn at_least(self, size: f32) -> Self {
        Self { least: self.least.max(size).min(f32::MAX), ..self }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            may_be_nan: self.may_be_nan || other.may_be_nan,
        }
    }

    fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }

    fn corners(self, other: Self) -> [(f32, f32); 4] {
        [
            (self.low, other.low),
            (self.low, other.high),
            (self.high, other.low),
            (self.high, other.high),
        ]
    }

    fn holds(self, value: f32) -> bool {
        (self.low..=self.high).contains(&value)
    }

    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    fn distance_from_zero(self) -> f32 {
        self.low.max(-self.high).max(0.0)
    }
}

/// What is left of `x` once its whole part is taken off, or its exponent, as `exp` and `log` do.
fn part_of_split(
    f: &Function,
    definitions: &Definitions<'_>,
    inst: &Inst,
    args: &[Range],
) -> Option<Range> {
    let &[x, taken] = &inst.args[..] else { return None };
    match (inst.op, definitions[taken]?) {
        (
            Op::Float(FloatOp::Sub),
            Inst { op: Op::Float(FloatOp::ToIntegral(rounding)), args: whole, .. },
        ) if whole[0] == x => {
            let ends = if *rounding == Rounding::Down { [0.0, 1.0] } else { [-1.0, 1.0] };
            Some(Range::around(ends, args[0].may_be_nan || !args[0].is_finite()))
        }
        (Op::Int(IntOp::Sub), _) => {
            let (moved, mask) = f.with_constant(definitions, IntOp::And, taken)?;
            let (_, shift) =
                f.with_constant(definitions, IntOp::Add, moved).filter(|it| it.0 == x)?;
            let least = (shift as u32).wrapping_neg();
            let ends = [least, least.checked_add(!(mask as u32))?];
            (ends[1] <= f32::INFINITY.to_bits())
                .then(|| Range::around(ends.map(f32::from_bits), false))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn contains(range: Range, value: f32) -> bool {
        let is_sized = value == 0.0
            || value.is_infinite()
            || (range.least..=range.most).contains(&value.abs());
        if value.is_nan() { range.may_be_nan } else { range.holds(value) && is_sized }
    }

    /// A value and a range that holds it. Sums of such values often cancel.
    fn member() -> impl Strategy<Value = (f32, Range)> {
        let special = [
            0.0,
            SMALLEST,
            f32::MIN_POSITIVE,
            1e-30,
            1e-19,
            0.5,
            1.0,
            3.0,
            1e19,
            f32::MAX,
            f32::INFINITY,
        ];
        let near = (prop::sample::select(special.to_vec()), -2..3, any::<bool>()).prop_map(
            |(it, steps, minus)| {
                f32::from_bits(it.to_bits().wrapping_add_signed(steps) ^ u32::from(minus) << 31)
            },
        );
        let value = || prop_oneof![4 => near.clone(), 1 => any::<u32>().prop_map(f32::from_bits)];
        (value(), value(), 0..4).prop_map(|(own, other, way)| {
            let [a, b] = [own, other].map(|it| Range::of_constant(it.to_bits().into()));
            (own, [a, a.or(b), b.join(a), Range::around([own, other], own.is_nan())][way as usize])
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(50_000))]
        #[test]
        fn a_result_lies_in_its_range((a, x) in member(), (b, y) in member(), (c, z) in member()) {
            use FloatOp::*;
            for (op, result) in [
                (Add, a + b),
                (Sub, a - b),
                (Mul, a * b),
                (Div, a / b),
                (Fma, a.mul_add(b, c)),
                (Sqrt, a.sqrt()),
                (Neg, -a),
                (Abs, a.abs()),
                (Flush, if a.is_subnormal() { 0.0 } else { a }),
                (Extreme { greater: true }, if a.is_nan() || b > a { b } else { a }),
                (Extreme { greater: false }, if a.is_nan() || b < a { b } else { a }),
                (AtLeast, if b > a { b } else { a }),
                (AtMost, if b < a { b } else { a }),
                (Saturate, if a > 0.0 { a.min(1.0) } else { 0.0 }),
                (ToIntegral(Rounding::Down), a.floor()),
                (ToIntegral(Rounding::Up), a.ceil()),
            ] {
                let range = Range::after(op, &[x, y, z]);
                prop_assert!(contains(range, result), "{op:?} gave {result:e}, outside {range:?}");
                // A second step shows what the first got wrong about its own bounds.
                let next = Range::after(Fma, &[range, y, z]);
                prop_assert!(contains(next, result.mul_add(b, c)), "{op:?}, then {next:?}");
            }
        }
    }
}
