//! The addresses in shared memory whose lanes lie at known distances from one another, as they do in
//! a sorting network, a butterfly or a swizzled tile.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Shape, View};
use crate::ir::{IntOp, Op, Space, Special, Type, Value};

/// How many operations may stand between an address and the thread's number.
const DEPTH: u32 = 16;

/// A word that in each lane is a uniform base plus that lane's term, wrapping.
#[derive(Clone)]
struct Sum {
    /// The base ends in at least so many zero bits.
    zeros: u32,
    terms: Rc<[u32]>,
}

#[derive(Default)]
pub struct Offsets(FxHashMap<Value, Option<Sum>>);

impl Offsets {
    pub fn new(view: &View<'_>) -> Self {
        let mut this = Self::default();
        for inst in view.order.blocks.iter().flat_map(|&block| &view.f.blocks[block].insts) {
            if let Op::Load(access) | Op::Store(access) = inst.op
                && access.space == Space::Shared
                && view.flow.is_scattered(view.f, inst)
            {
                this.find(view, inst.args[0], DEPTH);
            }
        }
        this
    }

    /// Each lane's term, if the value is such an address or part of one.
    pub fn of(&self, value: Value) -> Option<impl ExactSizeIterator<Item = i64> + Clone> {
        Some(self.0.get(&value)?.as_ref()?.terms.iter().map(|&it| i64::from(it as i32)))
    }

    fn find(&mut self, view: &View<'_>, value: Value, depth: u32) -> Option<Sum> {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        let found =
            (view.f.ty(value) == Type::I32).then(|| self.derive(view, value, depth)).flatten();
        self.0.insert(value, found.clone());
        found
    }

    fn derive(&mut self, view: &View<'_>, value: Value, depth: u32) -> Option<Sum> {
        let each = |zeros: u32, term: &dyn Fn(u32) -> u32| {
            Some(Sum { zeros: zeros.min(32), terms: (0..view.width).map(term).collect() })
        };
        if let Some(bits) = view.f.constant(value) {
            return each(32, &|_| bits as u32);
        }
        let derived = view.definitions[value].filter(|_| depth > 0).and_then(|inst| {
            match (inst.op, &inst.args[..], view.rows.as_ref().and_then(|it| it.whole)) {
                (Op::Int(op), &[a, b], _) => {
                    let [x, y] = [a, b].map(|it| self.find(view, it, depth - 1));
                    x?.combine(op, &y?, view.f.constant(b).map(|it| it as u32))
                }
                (Op::Special(Special::ThreadId(0)), _, Some(row)) => each(32, &|lane| lane % row),
                (Op::Special(Special::ThreadId(1)), _, Some(row)) => {
                    each((view.width / row).ilog2(), &|lane| lane / row)
                }
                _ => None,
            }
        });
        derived.or_else(|| match view.flow.shape(view.f, value) {
            Shape::Linear { stride, zeros } => {
                each(zeros, &|lane| lane.wrapping_mul(stride as u32))
            }
            _ => None,
        })
    }
}

impl Sum {
    /// `constant` is the value of `other`, if it is one.
    fn combine(&self, op: IntOp, other: &Self, constant: Option<u32>) -> Option<Self> {
        let zip = |zeros: u32, term: fn(u32, u32) -> u32| {
            let terms = self.terms.iter().zip(other.terms.iter()).map(|(&a, &b)| term(a, b));
            Some(Self { zeros: zeros.min(32), terms: terms.collect() })
        };
        let least = self.zeros.min(other.zeros);
        let are_apart = self.is_below(least) && other.is_below(least);
        match (op, constant) {
            (IntOp::Add, _) => zip(least, u32::wrapping_add),
            (IntOp::Sub, _) => zip(least, u32::wrapping_sub),
            (IntOp::Mul, Some(by)) => zip(self.zeros + by.trailing_zeros(), u32::wrapping_mul),
            (IntOp::Shl, Some(by @ ..32)) => zip(self.zeros + by, |a, by| a << by),
            (IntOp::Shr { .. }, Some(by @ ..32)) if self.is_below(self.zeros.min(31)) => {
                zip(self.zeros.saturating_sub(by), |a, by| a >> by)
            }
            (IntOp::And, Some(mask)) if u64::from(mask) >> self.zeros == 0 => zip(32, |a, b| a & b),
            (IntOp::And, Some(mask)) if self.is_below(self.zeros) => {
                zip(self.zeros.max(mask.trailing_zeros()), |a, b| a & b)
            }
            (IntOp::Or, _) if are_apart => zip(least, |a, b| a | b),
            (IntOp::Xor, _) if are_apart => zip(least, |a, b| a ^ b),
            _ => None,
        }
    }

    /// Whether every term fits in so many bits.
    fn is_below(&self, bits: u32) -> bool {
        self.terms.iter().all(|&term| u64::from(term) >> bits == 0)
    }
}
