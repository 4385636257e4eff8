//! Symbolic values, in a form in which equal sums are the same term.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::{Builder, FloatOp, IntOp, IntTest, Op, Special, Type, Value};

/// A product with more parts or factors than this is not multiplied out.
const LONGEST_PRODUCT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);
entity_impl!(Term);

pub type TermList = SmallVec<[Term; 3]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Moment {
    /// When the first loop is left.
    Handover,
    /// When the trips that are compared start.
    Now,
}

/// A term that is no sum.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Atom {
    /// It is defined before the loops.
    Given(Value),
    /// How many trips both loops have made.
    Trips(Moment),
    /// What a loop's parameter holds.
    Carried(Value, Moment),
    Pure(Op, TermList),
    /// A result of an operation that is not pure, after so many others that are no loads.
    Result {
        of: Op,
        args: TermList,
        after: usize,
        index: usize,
    },
    /// Pairs of a condition and a value.
    Choice(TermList),
}

/// Products of atoms, each with a factor that is not 0.
type Parts = BTreeMap<TermList, u64>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Atom(Atom),
    Sum(Parts),
}

#[derive(Default)]
pub struct Terms {
    /// Each with its type, and whether it is the same in every trip.
    nodes: PrimaryMap<Term, (Node, Type, bool)>,
    known: FxHashMap<(Node, Type), Term>,
    /// Values that hold a term already, which is costly to compute.
    pub held: FxHashMap<Term, Value>,
}

impl Terms {
    fn intern(&mut self, node: Node, ty: Type) -> Term {
        let is_steady = match &node {
            Node::Atom(Atom::Given(_)) => true,
            Node::Atom(Atom::Pure(_, args)) => args.iter().all(|&it| self.is_steady(it)),
            Node::Atom(_) => false,
            Node::Sum(parts) => parts.keys().flatten().all(|&it| self.is_steady(it)),
        };
        let entry = self.known.entry((node.clone(), ty));
        *entry.or_insert_with(|| self.nodes.push((node, ty, is_steady)))
    }

    pub fn atom(&mut self, atom: Atom, ty: Type) -> Term {
        self.intern(Node::Atom(atom), ty)
    }

    pub fn ty(&self, term: Term) -> Type {
        self.nodes[term].1
    }

    pub fn is_steady(&self, term: Term) -> bool {
        self.nodes[term].2
    }

    pub fn operation(&self, term: Term) -> Option<(Op, &[Term])> {
        match &self.nodes[term].0 {
            Node::Atom(Atom::Pure(op, args)) => Some((*op, args)),
            _ => None,
        }
    }

    /// Whether `op` has been applied to `arg`.
    pub fn has(&self, op: Op, arg: Term, ty: Type) -> bool {
        self.known.contains_key(&(Node::Atom(Atom::Pure(op, smallvec![arg])), ty))
    }

    fn parts(&self, term: Term) -> Parts {
        match &self.nodes[term].0 {
            Node::Sum(parts) => parts.clone(),
            Node::Atom(_) => [(smallvec![term], 1)].into(),
        }
    }

    fn sum(&mut self, all: impl IntoIterator<Item = (TermList, u64)>, ty: Type) -> Term {
        let mut parts = Parts::new();
        for (atoms, factor) in all {
            let total = parts.entry(atoms).or_default();
            *total = total.wrapping_add(factor) & ty.ones();
        }
        parts.retain(|_, factor| *factor != 0);
        match parts.first_key_value() {
            Some((atoms, 1)) if parts.len() == 1 && atoms.len() == 1 => atoms[0],
            _ => self.intern(Node::Sum(parts), ty),
        }
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Term {
        self.sum([(TermList::new(), value as u64)], ty)
    }

    pub fn like(&mut self, term: Term, value: i64) -> Term {
        self.int(self.ty(term), value)
    }

    pub fn not(&mut self, term: Term) -> Term {
        let ones = self.like(term, -1);
        self.add(ones, -1, term)
    }

    pub fn subtracts(&self, sum: Term) -> bool {
        self.parts(sum).into_values().any(|factor| self.ty(sum).signed(factor) < 0)
    }

    /// For each minimum or maximum in a sum, the two values that the sum can have.
    pub fn clamps(&mut self, sum: Term) -> Vec<[Term; 2]> {
        let (ty, parts) = (self.ty(sum), self.parts(sum));
        let choices = |(atoms, factor): (TermList, u64)| {
            let &[atom] = &atoms[..] else { return None };
            let (Op::Int(IntOp::Min { .. } | IntOp::Max { .. }), &[a, b]) = self.operation(atom)?
            else {
                return None;
            };
            let rest = self.add(sum, ty.signed(factor).wrapping_neg(), atom);
            Some([a, b].map(|it| self.add(rest, factor as i64, it)))
        };
        parts.into_iter().filter_map(choices).collect()
    }

    pub fn constant(&self, term: Term) -> Option<i64> {
        let Node::Sum(parts) = &self.nodes[term].0 else { return None };
        let bits = parts.keys().all(|atoms| atoms.is_empty()).then(|| parts.values().sum())?;
        Some(self.ty(term).signed(bits))
    }

    /// `a + factor * b`
    pub fn add(&mut self, a: Term, factor: i64, b: Term) -> Term {
        let scale = |(atoms, own): (TermList, u64)| (atoms, own.wrapping_mul(factor as u64));
        self.sum(self.parts(a).into_iter().chain(self.parts(b).into_iter().map(scale)), self.ty(a))
    }

    pub fn plus(&mut self, a: Term, constant: i64) -> Term {
        let one = self.int(self.ty(a), 1);
        self.add(a, constant, one)
    }

    pub fn times(&mut self, a: Term, constant: i64) -> Term {
        let zero = self.int(self.ty(a), 0);
        self.add(zero, constant, a)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        let ([left, right], ty) = ([a, b].map(|it| self.parts(it)), self.ty(a));
        let size = |parts: &Parts| parts.keys().map(|atoms| atoms.len()).sum::<usize>();
        if size(&left) * size(&right) > LONGEST_PRODUCT {
            return self.atom(Atom::Pure(Op::Int(IntOp::Mul), smallvec![a.min(b), a.max(b)]), ty);
        }
        let products = left.iter().flat_map(|(own, first)| {
            right.iter().map(move |(other, second)| {
                let mut atoms: TermList = own.iter().chain(other).copied().collect();
                atoms.sort();
                (atoms, first.wrapping_mul(*second))
            })
        });
        self.sum(products, ty)
    }

    /// A term that gives `whole` when it is multiplied by `count`.
    pub fn divide(&mut self, whole: Term, count: i64) -> Option<Term> {
        let ty = self.ty(whole);
        let share = |(atoms, factor): (TermList, u64)| {
            (ty.signed(factor) % count == 0).then(|| (atoms, (ty.signed(factor) / count) as u64))
        };
        let parts: Option<Vec<_>> = self.parts(whole).into_iter().map(share).collect();
        Some(self.sum(parts?, ty))
    }

    /// `start + trips * step`
    pub fn sequence(&mut self, [start, step]: [Term; 2], at: Moment) -> Term {
        let trips = self.atom(Atom::Trips(at), self.ty(start));
        let moved = self.mul(trips, step);
        self.add(start, 1, moved)
    }

    /// The start and the step, if they are steady.
    pub fn as_sequence(&mut self, term: Term, at: Moment) -> Option<[Term; 2]> {
        let ty = self.ty(term);
        let (trips, mut sides) = (self.atom(Atom::Trips(at), ty), [Vec::new(), Vec::new()]);
        for (mut atoms, factor) in self.parts(term) {
            let place = atoms.iter().position(|&it| it == trips);
            place.inspect(|&place| _ = atoms.remove(place));
            sides[usize::from(place.is_some())].push((atoms, factor));
        }
        Some(sides.map(|parts| self.sum(parts, ty)))
            .filter(|it| it.iter().all(|&it| self.is_steady(it)))
    }

    pub fn apply(&mut self, op: Op, mut args: TermList, ty: Type) -> Term {
        let commutes = match op {
            Op::Int(op) => op.is_commutative(),
            Op::Float(op) => matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma),
            op => op == Op::Compare(IntTest::Equal),
        };
        if commutes {
            args[..2].sort_by_key(|&it| (self.constant(it).is_some(), it));
        }
        let constant = args.get(1).and_then(|&it| self.constant(it));
        match (op, &args[..], constant) {
            (Op::Int(IntOp::Add), &[a, b], _) => self.add(a, 1, b),
            (Op::Int(IntOp::Or), &[a, b], _) if self.may_set(a) & self.may_set(b) == 0 => {
                self.add(a, 1, b)
            }
            // Compilers write the complement of `x & 31` as `~x | -32`.
            (Op::Int(IntOp::Or), &[a, _], Some(high @ ..0)) => {
                let args = smallvec![self.not(a), self.int(ty, !high)];
                let low = self.apply(Op::Int(IntOp::And), args, ty);
                self.not(low)
            }
            (Op::Int(IntOp::Sub), &[a, b], _) => self.add(a, -1, b),
            (Op::Int(IntOp::Mul), &[a, b], _) => self.mul(a, b),
            (Op::Int(IntOp::Shl), &[a, _], Some(count @ 0..63)) => self.times(a, 1 << count),
            (Op::Int(IntOp::Xor), &[a, _], Some(-1)) => self.not(a),
            (Op::Int(IntOp::And), &[a, _], Some(mask @ (-2 | -4 | -8 | -16 | -32))) => {
                let low = self.int(ty, !mask);
                let rest = self.apply(op, smallvec![a, low], ty);
                self.add(a, -1, rest)
            }
            // And they write `4 * (x & 31)` as `4 * x & 124`.
            (Op::Int(IntOp::And), &[a, _], Some(mask @ 2..))
                if let factor @ 2.. = mask & -mask
                    && let Some(x) = self.divide(a, factor) =>
            {
                let args = smallvec![x, self.int(ty, mask / factor)];
                let low = self.apply(op, args, ty);
                self.times(low, factor)
            }
            (Op::Extend { signed }, &[sum], _) => {
                let whole = self.atom(Atom::Pure(op, args), ty);
                self.extended_parts(sum, signed, ty).unwrap_or(whole)
            }
            _ => self.atom(Atom::Pure(op, args), ty),
        }
    }

    /// The bits that can be 1.
    fn may_set(&self, term: Term) -> u64 {
        let ones = self.ty(term).ones();
        if let Node::Sum(parts) = &self.nodes[term].0 {
            let own = |(atoms, &factor): (&TermList, &u64)| match atoms[..] {
                [] => factor,
                [atom] if factor.is_power_of_two() => self.may_set(atom).wrapping_mul(factor),
                _ => ones << factor.trailing_zeros(),
            };
            // From the lowest bit that two parts share, anything may carry.
            let carry = |shared: u64| shared | shared.wrapping_neg();
            return parts.iter().map(own).fold(0, |a, b| a | b | carry(a & b)) & ones;
        }
        match self.operation(term) {
            Some((Op::Special(Special::WarpLane), _)) => 31,
            Some((Op::Special(Special::ThreadId(_) | Special::ThreadIndex), _)) => 1023,
            Some((Op::Int(IntOp::And), &[a, b])) => self.may_set(a) & self.may_set(b),
            Some((Op::Extend { signed }, &[a])) => match signed {
                true => self.ty(a).signed(self.may_set(a)) as u64 & ones,
                false => self.may_set(a),
            },
            _ => ones,
        }
    }

    /// A sum extended part by part, if it only counts threads and so cannot wrap.
    fn extended_parts(&mut self, sum: Term, signed: bool, ty: Type) -> Option<Term> {
        let (own, mut parts) = (self.ty(sum), Vec::new());
        for (atoms, factor) in self.parts(sum) {
            let (factor, most) =
                (own.signed(factor), if atoms.is_empty() { 1 << 24 } else { 1 << 12 });
            let is_small = (if signed { -most } else { 0 }..=most).contains(&factor)
                && atoms.len() <= 1
                && parts.len() < 8;
            (own == Type::I32 && is_small && atoms.iter().all(|&it| self.is_thread(it)))
                .then_some(())?;
            let extend = |it| self.atom(Atom::Pure(Op::Extend { signed: true }, smallvec![it]), ty);
            parts.push((atoms.into_iter().map(extend).collect(), factor as u64));
        }
        Some(self.sum(parts, ty))
    }

    /// Whether it is no more than a thread's place in its block.
    fn is_thread(&self, atom: Term) -> bool {
        match self.operation(atom) {
            Some((Op::Special(special), _)) => {
                matches!(special, Special::ThreadId(_) | Special::ThreadIndex | Special::WarpLane)
            }
            Some((Op::Int(IntOp::And), args)) => args.iter().any(|&it| self.is_thread(it)),
            _ => false,
        }
    }

    /// Computes a steady term.
    pub fn build(&self, b: &Builder<'_>, term: Term, built: &mut FxHashMap<Term, Value>) -> Value {
        if let Some(&value) = built.get(&term).or(self.held.get(&term)) {
            return value;
        }
        let (node, ty, _) = &self.nodes[term];
        let mut of = |&part: &Term| self.build(b, part, built);
        let value = match node {
            Node::Atom(Atom::Given(value)) => *value,
            Node::Atom(Atom::Pure(op, args)) => {
                b.emit(*op, &Vec::from_iter(args.iter().map(of)), *ty)
            }
            Node::Atom(_) => unreachable!("it is steady"),
            Node::Sum(parts) => parts.iter().fold(b.int(*ty, 0), |sum, (atoms, &factor)| {
                b.add(sum, atoms.iter().map(&mut of).fold(b.int(*ty, factor), |x, y| b.mul(x, y)))
            }),
        };
        built.insert(term, value);
        value
    }
}
