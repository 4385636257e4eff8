//! Proves that two loops together do what one of them would, with more trips.
//!
//! The first loop hands over after any number of trips. Any number later, the second must do what the
//! first would have, and leave the same behind.

use smallvec::{SmallVec, smallvec};

use super::pair::{Guarded, Pair, Path};
use super::terms::{Atom, Moment, Term};
use super::trace::{Index, Tracer};
use crate::ir::{Builder, Function, IntOp, IntTest, Op, Type, Value};

/// A longer loop that goes on while `start + trips * step` is below `bound`, or at it.
#[derive(Clone, Copy)]
pub struct Limit {
    pub start: Term,
    pub step: Term,
    pub bound: Term,
    pub signed: bool,
    pub is_inclusive: bool,
    /// Whether the trips follow from it just so, and not by way of some clamp.
    pub is_exact: bool,
}

impl Limit {
    pub fn admits(&self, b: &Builder<'_>, index: Value, bound: Value) -> Value {
        let less = |x, y| if self.signed { b.slt(x, y) } else { b.ult(x, y) };
        if self.is_inclusive { b.not(less(bound, index)) } else { less(index, bound) }
    }

    /// Whether an index that it admits could wrap with one more step.
    pub fn is_near_the_top(&self, b: &Builder<'_>, step: Value, bound: Value) -> Value {
        let greatest = b.like(step, (b.ty(step).ones() >> u32::from(self.signed)) as i64);
        self.admits(b, b.sub(greatest, step), bound)
    }
}

pub struct Proof {
    pub is_remainder_first: bool,
    /// How many trips both make in all. 0 means one more than their type holds.
    pub trips: Term,
    /// That holds only if the first trip is within this, the step is positive, and the last step does not wrap.
    pub limit: Option<Limit>,
}

/// A comparison, and the outcome that leads along some path.
struct Test {
    kind: IntTest,
    sides: [Term; 2],
    holds: bool,
}

/// A loop's parameters.
pub struct Course<'a> {
    params: &'a [Value],
    pub start: Vec<Term>,
    /// What each trip adds to them, where that is all it does.
    pub steps: Vec<Option<Term>>,
}

impl<'a> Course<'a> {
    /// The loop's body makes `each` trips.
    pub fn new(f: &'a Function, t: &mut Tracer<'_>, this: &Guarded, each: i64) -> Self {
        let (params, start) = (&f.blocks[this.header()].params[..], t.follow(&this.enter));
        let unknown = Self { params, steps: vec![None; start.len()], start };
        let before = unknown.at(t, Moment::Now);
        let after = t.repeat(this, &before, 1);
        let step = |(&after, &before): (&Term, &Term)| {
            let added = t.terms.add(after, -1, before);
            t.terms.divide(added, each).filter(|&it| t.terms.is_steady(it))
        };
        Self { steps: after.iter().zip(&before).map(step).collect(), ..unknown }
    }

    fn at(&self, t: &mut Tracer<'_>, moment: Moment) -> Vec<Term> {
        let value = |index: usize| match (self.start[index], self.steps[index]) {
            (start, Some(step)) => t.terms.sequence([start, step], moment),
            (start, None) => {
                t.terms.atom(Atom::Carried(self.params[index], moment), t.terms.ty(start))
            }
        };
        (0..self.params.len()).map(value).collect()
    }
}

/// `escaping` are the values that are used later, other than as parameters.
pub fn prove(f: &Function, pair: &Pair, escaping: &[Value], t: &mut Tracer<'_>) -> Option<Proof> {
    let Pair { first, second, .. } = pair;
    let (middle, skipped) = (second.skip.from, t.follow(&first.skip));
    t.run_always(middle, &skipped);
    let is_remainder_first = remainder_of(f, t, &first.skip).is_some();
    let [short, long] = if is_remainder_first { [first, second] } else { [second, first] };
    let (trips, remainder) = remainder_of(f, t, &short.skip)?;
    let unrolled = t.unrolled;
    // How often each body runs for the trips that are compared.
    let [own, other] = if is_remainder_first { [unrolled, 1] } else { [1, unrolled] };

    t.sure_trips = own;
    let earlier = Course::new(f, t, first, other);
    let [at_handover, now] = [Moment::Handover, Moment::Now].map(|it| earlier.at(t, it));
    let next = t.repeat(first, &now, 1);
    let share = if is_remainder_first { remainder } else { t.terms.add(trips, -1, remainder) };
    test_of(f, t, &first.repeat).filter(|goes_on| ends_at(t, goes_on, other, share))?;
    // Leaving the first loop before any trip must be like skipping it.
    let left = t.follow(&first.leave);
    let hand_over = |t: &mut Tracer<'_>, params: &[Term]| {
        let pick = |(&arg, &skipped): (&Term, &Term)| {
            let same = (0..next.len()).find(|&it| next[it] == arg && earlier.start[it] == skipped);
            same.map(|it| params[it]).or((arg == skipped && t.terms.is_steady(arg)).then_some(arg))
        };
        let args: Option<Vec<Term>> = left.iter().zip(&skipped).map(pick).collect();
        args.map(|args| t.run_always(middle, &args))
    };
    hand_over(t, &at_handover)?;
    for &value in escaping.iter().chain([&second.skip.condition(f)]) {
        Some(t.term(value)).filter(|&it| t.terms.is_steady(it))?;
    }

    // Each parameter of the second loop counts from the handover, or carries one of the first's on.
    let (later, mut params, mut heirs) = (Course::new(f, t, second, own), Vec::new(), Vec::new());
    for (&start, &step) in later.start.iter().zip(&later.steps) {
        let term = match step {
            Some(step) => {
                let back = t.terms.times(step, -1);
                let origin = t.terms.sequence([start, back], Moment::Handover);
                t.terms.sequence([origin, step], Moment::Now)
            }
            None => {
                let source = at_handover.iter().position(|&it| it == start)?;
                heirs.push((params.len(), source));
                now[source]
            }
        };
        params.push(term);
    }
    t.effects = Default::default();
    let repeated = t.repeat(second, &params, other);
    let (ended, effects) = (t.follow(&second.leave), std::mem::take(&mut t.effects));
    let goes_on = test_of(f, t, &second.repeat)?;
    let continued = t.repeat(first, &now, own);
    hand_over(t, &continued)?;
    let agree = effects == t.effects
        && ended == t.follow(&second.skip)
        && heirs.iter().all(|&(heir, source)| repeated[heir] == continued[source]);

    let one = t.terms.like(trips, 1);
    let total = if is_remainder_first {
        trips
    } else {
        t.terms.sequence([remainder, one], Moment::Handover)
    };
    let limit = match ends_at(t, &goes_on, unrolled, total) {
        true => None,
        false => Some(limit_of(t, goes_on, trips).filter(|_| is_remainder_first)?),
    };
    (agree && skips_when_short(f, t, long, trips)).then_some(Proof {
        is_remainder_first,
        trips,
        limit,
    })
}

fn test_of(f: &Function, t: &mut Tracer<'_>, path: &Path) -> Option<Test> {
    let condition = t.term(path.condition(f));
    let (Op::Compare(kind), &[a, b]) = t.terms.operation(condition)? else { return None };
    (t.terms.ty(a) >= Type::I32).then_some(Test { kind, sides: [a, b], holds: path.edge == 0 })
}

/// A count and its low bits, if a way is taken when those are 0. Notes how many they count to.
pub fn remainder_of(f: &Function, t: &mut Tracer<'_>, skip: &Path) -> Option<(Term, Term)> {
    let Test { kind: IntTest::Equal, sides: [remainder, zero], holds: true } = test_of(f, t, skip)?
    else {
        return None;
    };
    let (Op::Int(IntOp::And), &[trips, mask]) = t.terms.operation(remainder)? else { return None };
    let mask @ (1 | 3 | 7) = t.terms.constant(mask)? else { return None };
    t.unrolled = mask + 1;
    (t.terms.constant(zero) == Some(0) && t.terms.is_steady(trips)).then_some((trips, remainder))
}

/// Whether a condition says that a remainder is `count`.
pub fn counts_to(t: &mut Tracer<'_>, condition: Value, remainder: Term, count: i64) -> bool {
    let (condition, count) = (t.term(condition), t.terms.like(remainder, count));
    t.terms.operation(condition) == Some((Op::Compare(IntTest::Equal), &[remainder, count]))
}

/// Whether a test that follows `each` further trips ends its loop when those make `total`.
fn ends_at(t: &mut Tracer<'_>, goes_on: &Test, each: i64, total: Term) -> bool {
    let (before, back) = (t.terms.plus(total, -each), t.terms.like(total, -1));
    let (left, [a, b]) = (t.terms.sequence([before, back], Moment::Now), goes_on.sides);
    let differences = [t.terms.add(a, -1, b), t.terms.add(b, -1, a)];
    goes_on.kind == IntTest::Equal && !goes_on.holds && differences.contains(&left)
}

/// The limit that the longer loop tests, if `trips` is how many steps it takes to pass that.
fn limit_of(t: &mut Tracer<'_>, goes_on: Test, trips: Term) -> Option<Limit> {
    let Test { kind: IntTest::Less { signed }, sides: [a, b], holds } = goes_on else {
        return None;
    };
    let (mut index, mut bound) = if holds { (a, b) } else { (b, a) };
    // The complement of an index that falls is one that rises.
    if t.terms.is_steady(index) {
        (index, bound) = (t.terms.not(bound), t.terms.not(index));
    }
    let [ahead, step] = t.terms.as_sequence(index, Moment::Now)?;
    let start = t.terms.add(ahead, -t.unrolled, step);
    // A compiler may test an index that lags behind, and so starts below zero.
    if !signed && t.terms.subtracts(start) {
        return None;
    }
    let distance = t.terms.add(bound, -1, start);
    let distance = t.terms.plus(distance, -i64::from(holds));
    let further = t.terms.plus(trips, -1);
    let quotients = as_quotient(t, further);
    // The dividend may be clamped to what gives no further trip.
    let least = t.terms.plus(step, -1);
    let is_own = |&[dividend, divisor]: &[Term; 2]| {
        let is_clamped = |it: &[Term; 2]| it.contains(&distance) && it.contains(&least);
        divisor == step && (dividend == distance || t.terms.clamps(dividend).iter().any(is_clamped))
    };
    let [dividend, _] = quotients.into_iter().find(is_own)?;
    let ends = [t.terms.add(start, 1, step), bound];
    let end = t.terms.apply(Op::Int(IntOp::Max { signed }), ends[..].into(), t.terms.ty(bound));
    let clamped = t.terms.add(end, -1, start);
    let is_exact = dividend == distance || (holds && dividend == t.terms.plus(clamped, -1));
    t.terms.is_steady(bound).then_some(Limit {
        start,
        step,
        bound,
        signed,
        is_inclusive: !holds,
        is_exact,
    })
}

/// The distance that the trips after the first cover, and the constant step that divides it.
pub fn distance_of(t: &mut Tracer<'_>, trips: Term) -> Option<[Term; 2]> {
    let further = t.terms.plus(trips, -1);
    as_quotient(t, further)
        .into_iter()
        .find(|it| t.terms.constant(it[1]).is_some_and(|step| step > 1))
}

/// A bound that a rising index stays below for all `trips`, if it starts below it.
pub fn bound_of(t: &mut Tracer<'_>, index: Index, trips: Term) -> Option<Term> {
    t.terms.constant(index.step).filter(|&step| step > 0 && index.signed)?;
    let further = t.terms.plus(trips, -1);
    let [distance, _] = as_quotient(t, further).into_iter().find(|it| it[1] == index.step)?;
    let last = t.terms.add(distance, 1, index.start);
    Some(t.terms.plus(last, 1))
}

/// The ways to read a term as an unsigned dividend and divisor.
fn as_quotient(t: &mut Tracer<'_>, term: Term) -> SmallVec<[[Term; 2]; 2]> {
    let mut ways = smallvec![[term, t.terms.like(term, 1)]];
    match t.terms.operation(term) {
        Some((Op::Int(IntOp::Div { signed: false }), &[a, b])) => ways.push([a, b]),
        Some((Op::Int(IntOp::Shr { signed: false }), &[a, b])) => {
            if let Some(count @ 0..31) = t.terms.constant(b) {
                ways.push([a, t.terms.like(a, 1 << count)]);
                if let Some((dividend, divisor)) = by_reciprocal(t, a, count) {
                    ways.push([dividend, t.terms.int(Type::I32, divisor)]);
                }
            }
        }
        _ => {}
    }
    ways
}

/// The dividend and the constant divisor, if shifting the upper word of a product gives their quotient.
fn by_reciprocal(t: &Tracer<'_>, product: Term, shift: i64) -> Option<(Term, i64)> {
    let (Op::Int(IntOp::MulHigh { signed: false }), &[dividend, factor]) =
        t.terms.operation(product).filter(|_| t.terms.ty(product) == Type::I32)?
    else {
        return None;
    };
    let (factor, one) = (u64::from(t.terms.constant(factor)? as u32), 1u64 << (32 + shift));
    let divisor = one.checked_div(factor)? + 1;
    // So small an excess cannot carry any word's quotient over to the next.
    let is_exact = factor * divisor - one <= 1 << shift;
    Some((dividend, i32::try_from(divisor).ok().filter(|_| is_exact)?.into()))
}

/// Whether the longer loop is skipped just when the trips are too few to fill it.
fn skips_when_short(f: &Function, t: &mut Tracer<'_>, long: &Guarded, trips: Term) -> bool {
    let Some(Test { kind: IntTest::Less { signed: false }, sides: [a, b], holds }) =
        test_of(f, t, &long.skip)
    else {
        return false;
    };
    let (tested, below) = if holds { (a, b) } else { (b, t.terms.plus(a, 1)) };
    let further = t.terms.plus(trips, -1);
    as_quotient(t, further).into_iter().any(|[dividend, divisor]| {
        let least = t.terms.constant(divisor).and_then(|it| it.checked_mul(t.unrolled - 1));
        dividend == tested && least.is_some_and(|it| it > 0 && Some(it) == t.terms.constant(below))
    })
}
