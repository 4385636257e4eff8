//! Guesses over how many lanes a [guessed stride](super::Strides) lasts.
//!
//! A divergent loop or a clamp leaves it whole. The end of a short row, a quotient or a mask of bits
//! starts it afresh.

use super::Flow;
use super::facts::{Fact, Facts};
use crate::ir::{Function, IntOp, Op, Special};

/// A power of two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunLength(pub u32);

impl Fact for RunLength {
    const UNKNOWN: Self = Self::SHORT;

    fn of_constant(_: i64) -> Self {
        Self::WHOLE
    }

    fn join(self, new: Self) -> Self {
        self.min(new)
    }
}

impl RunLength {
    /// One AVX2 register of words. Shorter runs are not worth a guess.
    const SHORT: Self = Self(8);
    const WHOLE: Self = Self(64);

    /// `row` is the block's size in x, if that is known.
    pub fn find(f: &Function, flow: &Flow, row: Option<u32>) -> Facts<Self> {
        Facts::find(f, |inst, args: &[Self]| {
            let is_proved = |&value: &_| flow.shape(f, value).stride().is_some();
            let is_counted = || flow.shape(f, inst.args[0]).stride() == Some(1);
            let period =
                |of: fn(u64) -> u64| f.constant(inst.args[1]).filter(|_| is_counted()).map(of);
            let own = match inst.op {
                _ if is_proved(&inst.results[0]) => return Self::WHOLE,
                Op::Special(Special::ThreadId(_)) => Self::dividing(row.map(u64::from)),
                Op::Special(_) => Self(32),
                Op::Int(IntOp::And) => Self::dividing(period(|mask| mask.wrapping_add(mask & 1))),
                Op::Int(IntOp::Shr { .. }) => Self::dividing(period(|count| 1 << count.min(63))),
                Op::Int(IntOp::Div { .. } | IntOp::Rem { .. }) => Self::dividing(period(|by| by)),
                Op::Int(IntOp::MulHigh { .. } | IntOp::Xor) => Self::SHORT,
                _ => Self::WHOLE,
            };
            // A condition picks, but does not count.
            args[usize::from(inst.op == Op::Select)..].iter().copied().fold(own, Self::min)
        })
    }

    fn dividing(period: Option<u64>) -> Self {
        match period {
            None => Self::SHORT,
            Some(4) => Self(4),
            Some(it) => Self(1 << it.trailing_zeros().min(6)).max(Self::SHORT),
        }
    }
}
