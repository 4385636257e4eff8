//! Makes a loop again of a remainder whose trips are written out, as they are inside another loop.
//!
//! Its body is the first part of the long loop's. That is a guess, until it has done what the written
//! trips do, for each count of them.

use rustc_hash::FxHashMap;

use super::pair::{Guarded, Path, only_computes};
use super::proof::{Course, counts_to, remainder_of};
use super::terms::{Term, Terms};
use super::trace::{Effects, Tracer};
use crate::analysis::Order;
use crate::ir::{Block, Builder, Edge, Function, Inst, Set, Terminator, Value};

/// Trips in a row, each with a way out to where the long loop is entered or skipped.
pub struct Peeled {
    pub skip: Path,
    enter: Path,
    /// The block of each trip, and the number of its edge out.
    trips: Vec<(Block, usize)>,
    long: Guarded,
}

impl Peeled {
    pub fn behind(f: &Function, order: &Order, guard: Block) -> Option<Self> {
        f.blocks[guard].end.condition()?;
        let [skip, enter] = [0, 1].map(|edge| Path::new(f, order, guard, edge));
        let (middle, mut block, mut trips) = (skip.target(), enter.target(), Vec::new());
        while order.cfg.preds[block].len() == 1 && f.blocks[block].params.is_empty() {
            let end = &f.blocks[block].end;
            let out = end.successors().position(|to| to == middle)?;
            trips.push((block, out));
            match end {
                Terminator::Branch(_, edges) => block = edges[1 - out].to,
                Terminator::Jump(_) if order.cfg.preds[middle].len() == trips.len() + 1 => {
                    let long = Guarded::behind(f, order, middle)?;
                    let is_plain = long.body.len() == 1 && only_computes(f, middle);
                    return is_plain.then_some(Self { skip, enter, trips, long });
                }
                _ => break,
            }
        }
        None
    }
}

/// What a variable of the new loop holds in the next trip.
#[derive(Clone, Copy)]
enum Next {
    Plus(Term),
    Value(Value),
}

pub struct Plan {
    peeled: Peeled,
    terms: Terms,
    remainder: Term,
    body: Vec<Inst>,
    /// For the long loop's parameters, and then for those that only the way out needs.
    next: Vec<Next>,
    /// Which of those each parameter of the middle block gets.
    passed: Vec<usize>,
}

/// What has been done, and what the middle block is passed.
type Outcome = (Effects, Vec<Term>);

pub fn plan(f: &Function, peeled: Peeled, mut t: Tracer<'_>) -> Option<Plan> {
    let (long, skipped) = (&peeled.long, t.follow(&peeled.skip));
    let (_, remainder) = remainder_of(f, &mut t, &peeled.skip)?;
    let outcomes = run_written(f, &peeled, remainder, &mut t)?;
    let (first_effects, after_first) = outcomes.first()?;

    let (middle, header) = (peeled.skip.target(), &f.blocks[long.header()]);
    t.run_always(middle, &skipped);
    let unrolled = t.unrolled;
    let course = Course::new(f, &mut t, long, unrolled);
    let (mut now, body) =
        (course.start.clone(), first_part(header.insts.iter(), first_effects.len()));
    t.effects = Effects::default();
    t.run_insts(&header.params, &now, &body);
    let entering = &f.blocks[long.enter.last_edge().0].end.edges()[long.enter.last_edge().1].args;
    let mut next: Vec<Option<Next>> = course.steps.iter().map(|it| it.map(Next::Plus)).collect();
    let mut passed = Vec::new();
    for (index, param) in f.blocks[middle].params.iter().enumerate() {
        let own = entering.iter().position(|it| it == param).unwrap_or_else(|| {
            let step = t.terms.add(after_first[index], -1, skipped[index]);
            next.push(t.terms.is_steady(step).then_some(Next::Plus(step)));
            now.push(skipped[index]);
            next.len() - 1
        });
        if next[own].is_none() && own < entering.len() {
            let mut results = body.iter().flat_map(|inst| inst.results.iter().copied());
            next[own] = results.rfind(|&it| t.term(it) == after_first[index]).map(Next::Value);
        }
        passed.push(own);
    }
    let next: Vec<Next> = next.into_iter().collect::<Option<_>>()?;

    t.effects = Effects::default();
    for (effects, args) in &outcomes {
        t.run_insts(&header.params, &now, &body);
        let advance = |(&now, &next): (&Term, &Next)| match next {
            Next::Plus(step) => t.terms.add(now, 1, step),
            Next::Value(value) => t.term(value),
        };
        now = now.iter().zip(&next).map(advance).collect();
        (t.effects == *effects && passed.iter().map(|&it| &now[it]).eq(args)).then_some(())?;
    }
    Some(Plan { peeled, terms: t.terms, remainder, body, next, passed })
}

/// The outcome for each remainder from 1 on, if each takes as many trips as it says.
fn run_written(
    f: &Function,
    p: &Peeled,
    remainder: Term,
    t: &mut Tracer<'_>,
) -> Option<Vec<Outcome>> {
    t.follow(&p.enter);
    let run = |(&(block, out), count): (&(Block, usize), i64)| {
        t.run_always(block, &[]);
        let leaves = match f.blocks[block].end.condition() {
            Some(condition) => out == 0 && counts_to(t, condition, remainder, count),
            None => count == t.unrolled - 1,
        };
        leaves.then(|| (t.effects.clone(), t.passed(block, out)))
    };
    p.trips.iter().zip(1..).map(run).collect()
}

/// The instructions that need no more than so many results of those that are not pure.
fn first_part<'f>(insts: impl Iterator<Item = &'f Inst>, mut effects: usize) -> Vec<Inst> {
    let mut later: Set<Value> = Set::new();
    let is_early = |inst: &&Inst| {
        let is_due = inst.op.is_pure() || effects > 0;
        let is_early = is_due && !inst.args.iter().any(|&arg| later.contains(arg));
        if !inst.op.is_pure() {
            effects = effects.saturating_sub(inst.results.len().max(1));
        }
        later.extend(inst.results.iter().copied().filter(|_| !is_early));
        is_early
    };
    insts.filter(is_early).cloned().collect()
}

/// The written trips are then dead.
pub fn apply(f: &mut Function, plan: &Plan) {
    let Peeled { skip, enter, long, .. } = &plan.peeled;
    let middle = skip.target();
    // The way to the long loop, from where the remainder is skipped, gives the variables their start.
    let way = Vec::from_iter(skip.blocks.iter().chain(&long.enter.blocks).copied());
    let copies = f.copy_blocks(&way);
    let pairs = |it: &Block| f.blocks[*it].definitions().zip(f.blocks[copies[it]].definitions());
    let renamed: FxHashMap<Value, Value> = way.iter().flat_map(pairs).collect();
    let mut start = f.blocks[skip.from].end.edges()[skip.edge].clone();
    start.to = copies[&start.to];
    f.blocks[enter.from].end.edges_mut()[enter.edge] = start;
    let (chooser, header) = (copies[&middle], copies[&long.header()]);
    let onward = f.blocks[chooser].end.edges()[long.enter.edge].clone();
    f.blocks[chooser].end = Terminator::Jump(onward);

    let rename = |value: &Value| renamed.get(value).copied().unwrap_or(*value);
    let copy = |inst: &Inst| {
        let (args, results) = (inst.args.iter().map(rename), inst.results.iter().map(rename));
        Inst { args: args.collect(), results: results.collect(), ..*inst }
    };
    f.blocks[header].insts = plan.body.iter().map(copy).collect();

    let own = f.blocks[header].params.len();
    let extra = plan.passed.iter().zip(&f.blocks[chooser].params).filter(|it| *it.0 >= own);
    let mut extra: Vec<Value> = extra.map(|it| *it.1).collect();
    let (b, mut built) = (Builder::new(f, chooser), FxHashMap::default());
    let steps = plan.next.iter().map(|next| match next {
        Next::Plus(step) => Some(plan.terms.build(&b, *step, &mut built)),
        Next::Value(_) => None,
    });
    let steps: Vec<Option<Value>> = steps.collect();
    extra.push(plan.terms.build(&b, plan.remainder, &mut built));
    for &value in &extra {
        let param = f.new_like(value);
        f.blocks[header].params.push(param);
    }
    let before = long.enter.passed().last().map_or(chooser, |it| copies[it]);
    f.blocks[before].end.edges_mut()[0].args.extend(extra);

    let (params, b) = (f.blocks[header].params.clone(), Builder::new(f, header));
    let advance = |index: usize| match (plan.next.get(index), steps.get(index)) {
        (Some(Next::Value(value)), _) => rename(value),
        (_, Some(&Some(step))) => b.add(params[index], step),
        _ => b.add(params[index], -1),
    };
    let args: Vec<Value> = (0..params.len()).map(advance).collect();
    let leave = Edge { to: middle, args: plan.passed.iter().map(|&it| args[it]).collect() };
    let is_last = b.eq(args[args.len() - 1], 0);
    b.leave(Terminator::Branch(is_last, [leave, Edge { to: header, args }]));
}
