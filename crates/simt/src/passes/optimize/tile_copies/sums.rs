//! A thread's integers as sums of values that its whole block shares, and what is assumed of them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Builder, IntOp, Op, Type, Value};

/// With larger factors, a test's own arithmetic could overflow.
const LARGEST_FACTOR: u64 = 1 << 24;

/// Values that are the same in all threads, in order, each with its factor.
pub type Terms = SmallVec<[(Value, i64); 6]>;

/// Equal to the integer that it stands for, in as many low bits as that has.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Sum {
    pub terms: Terms,
    pub constant: i64,
}

impl Sum {
    pub fn of(value: Value) -> Self {
        Self { terms: Terms::from_slice(&[(value, 1)]), constant: 0 }
    }

    pub fn number(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub fn as_number(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Adds a multiple of another.
    pub fn plus(mut self, other: &Self, times: i64) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(times));
        other.terms.iter().for_each(|&(value, it)| self.add_term(value, it.wrapping_mul(times)));
        self
    }

    pub fn moved(self, by: i64) -> Self {
        Self { constant: self.constant.wrapping_add(by), ..self }
    }

    pub fn add_term(&mut self, value: Value, factor: i64) {
        match self.terms.binary_search_by_key(&value, |it| it.0) {
            Ok(at) if self.terms[at].1.wrapping_add(factor) == 0 => _ = self.terms.remove(at),
            Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
            Err(at) if factor != 0 => self.terms.insert(at, (value, factor)),
            Err(_) => {}
        }
    }

    /// Whether its factors and its constant have so many low bits clear.
    pub fn has_zeros(&self, bits: u32) -> bool {
        self.terms
            .iter()
            .map(|it| it.1)
            .chain([self.constant])
            .all(|it| it.trailing_zeros() >= bits)
    }

    /// Computes it. Its terms must have 64 bits.
    pub fn emit(&self, b: &Builder<'_>) -> Value {
        let term = |&(value, factor): &_| if factor == 1 { value } else { b.mul(value, factor) };
        let sum = self.terms.iter().map(term).reduce(|x, y| b.add(x, y));
        sum.map_or(b.int(Type::I64, self.constant as u64), |it| b.add(it, self.constant))
    }
}

/// Sums of signed words that are all to be at least 0.
#[derive(Clone)]
struct Family {
    /// The least and the greatest factor of each value.
    factors: SmallVec<[(Value, [i64; 2]); 6]>,
    least_constant: i64,
}

/// Where an assumption is made: the value that needs it, and which of its assumptions it is.
pub type Reason = (Value, u8);

/// The sums that are taken not to be negative. Those of all threads for one reason are tested at once.
#[derive(Default)]
pub struct Assumptions {
    families: Vec<Family>,
    by_reason: FxHashMap<Reason, usize>,
}

impl Assumptions {
    /// `None` if it cannot hold, or cannot be tested.
    pub fn add(&mut self, reason: Reason, sum: &Sum) -> Option<()> {
        if let Some(number) = sum.as_number() {
            return (number >= 0).then_some(());
        }
        let is_small = sum.terms.iter().all(|it| it.1.unsigned_abs() <= LARGEST_FACTOR);
        (is_small && sum.constant.unsigned_abs() <= LARGEST_FACTOR << 16).then_some(())?;
        let Some(&index) = self.by_reason.get(&reason) else {
            let factors = sum.terms.iter().map(|&(value, it)| (value, [it; 2])).collect();
            self.by_reason.insert(reason, self.families.len());
            self.families.push(Family { factors, least_constant: sum.constant });
            return Some(());
        };
        let Family { factors, least_constant } = &mut self.families[index];
        *least_constant = sum.constant.min(*least_constant);
        for &(value, _) in &sum.terms {
            if let Err(at) = factors.binary_search_by_key(&value, |it| it.0) {
                factors.insert(at, (value, [0; 2]));
            }
        }
        for (value, [least, greatest]) in factors {
            let factor = sum.terms.iter().find(|it| it.0 == *value).map_or(0, |it| it.1);
            (*least, *greatest) = (factor.min(*least), factor.max(*greatest));
        }
        Some(())
    }

    /// Writes the test that all hold.
    pub fn test(&self, b: &Builder<'_>) -> Value {
        let mut strictest: Vec<Family> = Vec::new();
        for family in &self.families {
            match strictest.iter_mut().find(|it| it.factors == family.factors) {
                Some(it) => it.least_constant = it.least_constant.min(family.least_constant),
                None => strictest.push(family.clone()),
            }
        }
        let least_term = |&(value, [least, greatest]): &(Value, [i64; 2])| {
            let times = |factor| b.mul(b.resize(value, Type::I64, true), factor);
            match least == greatest {
                true => times(least),
                false => {
                    b.binary(Op::Int(IntOp::Min { signed: true }), times(least), times(greatest))
                }
            }
        };
        let least = |it: &Family| {
            let constant = b.int(Type::I64, it.least_constant as u64);
            it.factors.iter().map(least_term).fold(constant, |sum, term| b.add(term, sum))
        };
        let signs = strictest.iter().map(least).reduce(|x, y| b.or(x, y));
        signs.map_or(b.int(Type::I1, 1), |it| b.not(b.slt(it, 0)))
    }
}
