//! Runs blocks on symbolic values, and notes all that they do.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::pair::{Guarded, Path};
use super::terms::{Atom, Moment, Term, TermList, Terms};
use crate::analysis::Order;
use crate::ir::{Block, BlockData, Definitions, Function, Inst, IntOp, Op, Type, Value};

/// How far definitions before the loops are followed.
const DEPTH: u32 = 32;

/// A word that each trip adds to, and that is extended to 64 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Index {
    pub start: Term,
    pub step: Term,
    pub signed: bool,
}

/// What a thread does: the operations that are not pure, each as its first result.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Effects {
    /// In any order, since each says which others it comes after.
    all: std::collections::BTreeSet<Term>,
    /// How many are no loads.
    ordered: usize,
}

impl Effects {
    /// How many results they have, where one with none counts once.
    pub fn len(&self) -> usize {
        self.all.len()
    }
}

pub struct Tracer<'a> {
    f: &'a Function,
    order: &'a Order,
    definitions: &'a Definitions<'a>,
    /// See [`super::bypass::quotients`].
    quotients: &'a FxHashMap<Value, Value>,
    pub terms: Terms,
    values: FxHashMap<Value, Term>,
    pub effects: Effects,
    /// The trips in the longer loop's body.
    pub unrolled: i64,
    /// How many follow the handover, if any does.
    pub sure_trips: i64,
    /// The indices that are taken not to wrap.
    pub assumed: Vec<Index>,
    /// Those that may not be.
    pub wrapping: Vec<Index>,
    /// Whether one was extended as it is after the longer body.
    pub looks_ahead: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(
        f: &'a Function,
        order: &'a Order,
        definitions: &'a Definitions<'a>,
        quotients: &'a FxHashMap<Value, Value>,
    ) -> Self {
        let (terms, values, effects, assumed, wrapping) = Default::default();
        let (unrolled, sure_trips, looks_ahead) = (0, 1, false);
        Self {
            f,
            order,
            definitions,
            quotients,
            terms,
            values,
            effects,
            unrolled,
            sure_trips,
            assumed,
            wrapping,
            looks_ahead,
        }
    }

    pub fn term(&mut self, value: Value) -> Term {
        self.term_within(value, DEPTH)
    }

    fn term_within(&mut self, value: Value, depth: u32) -> Term {
        let ty = self.f.ty(value);
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let term = match (self.f.constant(value), self.definitions[value]) {
            (Some(bits), _) => self.terms.int(ty, bits as i64),
            _ if let Some(&wide) = self.quotients.get(&value) => {
                let quotient = self.term_within(wide, depth.max(1));
                self.terms.held.insert(quotient, value);
                quotient
            }
            (_, Some(inst)) if inst.op.is_pure() && depth > 0 => {
                let args = inst.args.iter().map(|&arg| self.term_within(arg, depth - 1)).collect();
                self.terms.apply(inst.op, args, ty)
            }
            _ => self.terms.atom(Atom::Given(value), ty),
        };
        self.values.insert(value, term);
        term
    }

    /// What a path passes to its target.
    pub fn follow(&mut self, path: &Path) -> Vec<Term> {
        let mut args = self.passed(path.from, path.edge);
        for &block in path.passed() {
            self.run_always(block, &args);
            args = self.passed(block, 0);
        }
        args
    }

    pub fn passed(&mut self, from: Block, edge: usize) -> Vec<Term> {
        self.f.blocks[from].end.edges()[edge].args.iter().map(|&arg| self.term(arg)).collect()
    }

    pub fn run_always(&mut self, block: Block, args: &[Term]) {
        let data = &self.f.blocks[block];
        self.run_insts(&data.params, args, &data.insts);
    }

    pub fn run_insts(&mut self, params: &[Value], args: &[Term], insts: &[Inst]) {
        let always = self.terms.int(Type::I1, 1);
        self.run_if(always, params, args, insts);
    }

    fn run_if(&mut self, condition: Term, params: &[Value], args: &[Term], insts: &[Inst]) {
        self.values.extend(params.iter().copied().zip(args.iter().copied()));
        for inst in insts {
            let mut args: TermList = inst.args.iter().map(|&arg| self.term(arg)).collect();
            if inst.op.is_pure() {
                let ty = self.f.ty(inst.results[0]);
                let extended = self.extend_index(inst.op, &args, ty);
                let term = extended.unwrap_or_else(|| self.terms.apply(inst.op, args, ty));
                self.values.insert(inst.results[0], term);
                continue;
            }
            args.push(condition);
            for index in 0..inst.results.len().max(1) {
                let (result, after) = (inst.results.get(index), self.effects.ordered);
                let atom = Atom::Result { of: inst.op, args: args.clone(), after, index };
                let term = self.terms.atom(atom, result.map_or(Type::I1, |&it| self.f.ty(it)));
                self.effects.all.insert(term);
                self.values.extend(result.map(|&it| (it, term)));
            }
            self.effects.ordered += usize::from(!matches!(inst.op, Op::Load(_)));
        }
    }

    /// Runs a loop's body so many times. Returns its parameters for the next.
    pub fn repeat(&mut self, this: &Guarded, params: &[Term], times: i64) -> Vec<Term> {
        (0..times).fold(params.to_vec(), |params, _| {
            self.run_body(this, params);
            self.follow(&this.repeat)
        })
    }

    fn run_body(&mut self, this: &Guarded, params: Vec<Term>) {
        let always = self.terms.int(Type::I1, 1);
        let mut arrivals: FxHashMap<Block, Vec<(Term, Vec<Term>)>> = FxHashMap::default();
        arrivals.insert(this.header(), vec![(always, params)]);
        for &block in &this.body {
            let ways = arrivals.remove(&block).unwrap_or_default();
            let condition = match self.order.cfg.dominates(block, this.repeat.from) {
                true => always,
                false => self.choice(ways.iter().map(|&(condition, _)| [condition; 2]).collect()),
            };
            let choose =
                |index: usize| self.choice(ways.iter().map(|it| [it.0, it.1[index]]).collect());
            let args: Vec<Term> = (0..ways[0].1.len()).map(choose).collect();
            let BlockData { params, insts, end } = &self.f.blocks[block];
            self.run_if(condition, params, &args, insts);
            for (edge, to) in end.successors().enumerate().filter(|_| block != this.repeat.from) {
                let taken = end.condition().map_or(condition, |test| {
                    let test = self.term(test);
                    let holds = self.terms.plus(test, edge as i64);
                    self.terms.apply(Op::Int(IntOp::And), smallvec![condition, holds], Type::I1)
                });
                let args = self.passed(block, edge);
                arrivals.entry(to).or_default().push((taken, args));
            }
        }
    }

    fn choice(&mut self, mut ways: Vec<[Term; 2]>) -> Term {
        ways.sort();
        match ways[0][1] {
            first if ways.iter().all(|way| way[1] == first) => first,
            first => self.terms.atom(Atom::Choice(ways.concat().into()), self.terms.ty(first)),
        }
    }

    /// An index in 64 bits, as it is if it does not wrap. Compilers turn one loop's index into a
    /// pointer that moves, and not the other's.
    fn extend_index(&mut self, op: Op, args: &[Term], ty: Type) -> Option<Term> {
        let Op::Extend { signed } = op else { return None };
        let terms = &mut self.terms;
        if terms.ty(args[0]) != Type::I32 || terms.is_steady(args[0]) {
            return None;
        }
        let read = |at| Some((terms.as_sequence(args[0], at)?, at));
        let ([own, step], at) = [Moment::Now, Moment::Handover].into_iter().find_map(read)?;
        let reach = if at == Moment::Now { self.unrolled } else { self.sure_trips - 1 };
        let earlier: Vec<(Term, i64)> =
            (1..=reach).rev().map(|back| (terms.add(own, -back, step), back)).collect();
        let known = earlier.into_iter().find(|&(start, _)| {
            self.wrapping.contains(&Index { start, step, signed }) || terms.has(op, start, ty)
        });
        let (start, ahead) = known.unwrap_or((own, 0));
        let index = Index { start, step, signed };
        if self.wrapping.contains(&index) {
            return None;
        }
        if !self.assumed.contains(&index) {
            self.assumed.push(index);
        }
        self.looks_ahead |= ahead == self.unrolled;
        let mut widen = |term: Term, signed: bool| match terms.constant(term) {
            Some(value) if signed => terms.int(ty, value),
            _ => terms.apply(Op::Extend { signed }, smallvec![term], ty),
        };
        let (start, step) = (widen(start, signed), widen(step, true));
        let first = terms.add(start, ahead, step);
        Some(terms.sequence([first, step], at))
    }
}
