//! Arithmetic on [sums](Sum), in a block that lies far from the edges of its data.
//!
//! Each shared value has a *sample*: what it might be in such a block. A comparison comes out as it
//! does for the samples, and that it does so becomes an assumption.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::sums::{Assumptions, Sum};
use crate::ir::{Builder, Inst, IntOp, IntTest, Op, Special, Type, Value, Values, evaluate};

/// Samples of a block's number, of the grid's size, of a size of the data, and of a loop's counter.
const BLOCK: i64 = 1 << 6;
const GRID: i64 = 1 << 10;
const SIZE: i64 = 1 << 22;
const COUNTER: i64 = 1 << 2;

pub struct Interior<'b, 'f> {
    /// Where the shared values are computed.
    b: &'b Builder<'f>,
    computed: FxHashMap<(Op, Values, Type), Value>,
    samples: FxHashMap<Value, i128>,
    pub assumptions: Assumptions,
}

impl<'b, 'f> Interior<'b, 'f> {
    pub fn new(b: &'b Builder<'f>) -> Self {
        let (computed, samples, assumptions) = Default::default();
        Self { b, computed, samples, assumptions }
    }

    /// Computes a value once, from constants and others that were computed so.
    pub fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        if let Some(&value) = self.computed.get(&(op, args.into(), ty)) {
            return value;
        }
        let b = self.b;
        let of = |&it: &Value| {
            b.constant(it).map_or_else(|| self.samples[&it], |bits| b.ty(it).signed(bits).into())
        };
        let samples = Vec::from_iter(args.iter().map(of));
        let sample = match (op, &samples[..]) {
            (Op::Special(Special::BlockId(_)), _) => BLOCK.into(),
            (Op::Special(Special::GridSize(_)), _) => GRID.into(),
            (Op::Restore(_), _) => COUNTER.into(),
            (Op::Int(IntOp::Mul), &[x, y]) => x.saturating_mul(y),
            _ => {
                let bits = Vec::from_iter(
                    samples.iter().zip(args).map(|(&it, &arg)| it as u64 & b.ty(arg).ones()),
                );
                let result = args.first().and_then(|&it| evaluate(op, b.ty(it), &bits));
                result.map_or(SIZE, |it| ty.signed(it)).into()
            }
        };
        let value = b.emit(op, args, ty);
        self.computed.insert((op, args.into(), ty), value);
        self.samples.insert(value, sample);
        value
    }

    /// Whether a term is an argument or a variable's address.
    pub fn is_pointer(&self, value: Value) -> bool {
        let is_source = |op| matches!(op, Op::Argument(_) | Op::Special(Special::Symbol(_)));
        self.computed.iter().any(|((op, ..), &it)| it == value && is_source(*op))
    }

    /// The result of an instruction, if it is a sum.
    pub fn apply(&mut self, inst: &Inst, args: &[&Sum]) -> Option<Sum> {
        let (result, from) = (inst.results[0], self.b.ty(*inst.args.first()?));
        let to = self.b.ty(result);
        if args.iter().all(|it| it.terms.is_empty()) {
            let bits: SmallVec<[u64; 3]> =
                args.iter().map(|it| it.constant as u64 & from.ones()).collect();
            return Some(Sum::number(to.signed(evaluate(inst.op, from, &bits)?)));
        }
        let (is_word, by) = (from == Type::I32, args.get(1).and_then(|it| it.as_number()));
        let by = by.map(|it| from.signed(it as u64));
        Some(match (inst.op, args) {
            _ if from < Type::I32 => return None,
            (Op::Int(IntOp::Add), &[x, y]) => x.clone().plus(y, 1),
            (Op::Int(IntOp::Sub), &[x, y]) => x.clone().plus(y, -1),
            (Op::Int(IntOp::Mul), &[x, y]) => self.product(x, y, to),
            (Op::Int(IntOp::Shl), &[x, _]) => {
                Sum::default().plus(x, 1 << by.filter(|it| (0..31).contains(it))?)
            }
            (Op::Int(IntOp::Xor), &[x, _]) if by == Some(-1) => Sum::number(-1).plus(x, -1),
            (Op::Int(IntOp::Or), &[x, y] | &[y, x]) if fills_zeros(x, y) => x.clone().plus(y, 1),
            (Op::Extend { signed }, &[x]) if is_word => {
                let exact = self.exact((result, 0), x, signed)?;
                self.resized(&exact, Op::Extend { signed: true }, to)
            }
            (Op::Truncate, &[x]) if to == Type::I32 => self.resized(x, Op::Truncate, to),
            (Op::Compare(IntTest::Less { signed }), &[x, y]) if is_word => {
                Sum::number(-i64::from(self.is_less(result, [x, y], signed)?))
            }
            (Op::Compare(IntTest::Equal), &[x, y]) if is_word => {
                let [x, y] = if self.sample(x) < self.sample(y) { [x, y] } else { [y, x] };
                self.is_less(result, [x, y], true)?.then(Sum::default)?
            }
            (Op::Int(op @ (IntOp::Min { signed } | IntOp::Max { signed })), &[x, y]) if is_word => {
                let is_first =
                    self.is_less(result, [x, y], signed)? == matches!(op, IntOp::Min { .. });
                if is_first { x.clone() } else { y.clone() }
            }
            // An index that wraps around is within its first or its second period.
            (Op::Int(IntOp::Rem { signed }), &[x, y]) if is_word => {
                let periods =
                    self.sample(x).checked_div(self.sample(y)).filter(|it| (0..2).contains(it))?;
                let rest = self.exact((result, 8), x, signed)?.plus(y, -periods as i64);
                self.assumptions.add((result, 10), &rest)?;
                self.is_less(result, [&rest, y], signed)?.then_some(rest)?
            }
            _ => return None,
        })
    }

    /// Assumes that a word is not negative.
    pub fn assume_natural(&mut self, reason: (Value, u8), x: &Sum) -> Option<()> {
        (self.sample(x) >= 0).then_some(())?;
        self.assumptions.add(reason, x)?;
        self.assumptions.add((reason.0, reason.1 + 1), &Sum::number(i32::MAX.into()).plus(x, -1))
    }

    fn sample(&self, sum: &Sum) -> i128 {
        let term =
            |(value, factor): &(Value, i64)| self.samples[value].saturating_mul((*factor).into());
        sum.terms.iter().map(term).fold(sum.constant.into(), i128::saturating_add)
    }

    fn product(&mut self, x: &Sum, y: &Sum, ty: Type) -> Sum {
        let mut product = Sum::default().plus(x, y.constant);
        for &(second, factor) in &y.terms {
            product.add_term(second, factor.wrapping_mul(x.constant));
            for &(first, own) in &x.terms {
                let both = [first.min(second), first.max(second)];
                product.add_term(
                    self.compute(Op::Int(IntOp::Mul), &both, ty),
                    own.wrapping_mul(factor),
                );
            }
        }
        product
    }

    fn resized(&mut self, x: &Sum, op: Op, ty: Type) -> Sum {
        let mut sum = Sum::number(x.constant);
        x.terms.iter().for_each(|&(value, it)| sum.add_term(self.compute(op, &[value], ty), it));
        sum
    }

    /// A word's sum, assumed not to wrap. That takes two reasons.
    fn exact(&mut self, (result, reason): (Value, u8), x: &Sum, signed: bool) -> Option<Sum> {
        if let Some(bits) = x.as_number() {
            return Some(Sum::number(if signed {
                (bits as i32).into()
            } else {
                (bits as u32).into()
            }));
        }
        if !(signed && x.constant == 0 && matches!(x.terms[..], [(_, 1)])) {
            let least = if signed { i32::MIN.into() } else { 0 };
            self.assumptions.add((result, reason), &x.clone().moved(-least))?;
            self.assumptions
                .add((result, reason + 1), &Sum::number(i32::MAX.into()).plus(x, -1))?;
        }
        Some(x.clone())
    }

    fn is_less(&mut self, result: Value, [x, y]: [&Sum; 2], signed: bool) -> Option<bool> {
        let (x, y) = (self.exact((result, 0), x, signed)?, self.exact((result, 2), y, signed)?);
        let is_less = self.sample(&x) < self.sample(&y);
        let margin = if is_less { y.plus(&x, -1).moved(-1) } else { x.plus(&y, -1) };
        self.assumptions.add((result, 4 + u8::from(is_less)), &margin)?;
        Some(is_less)
    }
}

/// Whether `low` is a number that fits in bits which are clear in `high`.
fn fills_zeros(high: &Sum, low: &Sum) -> bool {
    low.as_number().is_some_and(|it| it >= 0 && high.has_zeros(64 - it.leading_zeros()))
}
