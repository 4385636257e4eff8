//! Undoes the unrolling of a loop whose trips differ from lane to lane.
//!
//! nvcc makes two loops of one: a long one that takes four trips at a time, and one for the
//! remainder. Lanes whose counts differ then fall out of step, so that their addresses are no longer
//! adjacent and their shuffles no longer meet. Here the remainder's loop makes all the trips, once
//! that is proved to do the same. The proof may assume, as nvcc did, that an index does not
//! overflow. A thread in which one would is refused.

mod bypass;
mod pair;
mod peeled;
mod proof;
mod terms;
mod trace;

use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, Scope};
use crate::ir::{Block, Builder, Function, IntOp, Op, Terminator, Value};
use crate::runtime::Trap;
use pair::Pair;
use peeled::Peeled;
use proof::{Limit, Proof};
use terms::{Term, Terms};
use trace::{Index, Tracer};

/// With more indices than this, it takes too long to find those that must not wrap.
const MOST_INDICES: usize = 12;

struct Plan {
    pair: Pair,
    proof: Proof,
    terms: Terms,
    unrolled: i64,
    /// See [`proof::distance_of`].
    distance: Option<[Term; 2]>,
    /// Each with its [bound](proof::bound_of).
    indices: Vec<(Index, Option<Term>)>,
    /// Whether those must hold for one step beyond the last trip.
    looks_ahead: bool,
}

impl Plan {
    /// The limit, if the new loop can test that in place of counting.
    fn plain_limit(&self) -> Option<Limit> {
        let rises = |it: &Limit| self.terms.constant(it.step).is_some_and(|step| step > 0);
        self.proof.limit.filter(|it| it.is_exact && rises(it))
    }
}

/// Gives [peeled] remainders their loops. `f` must be in loop form. If this says that it has changed
/// it, that is no longer so.
pub fn restore_remainders(f: &mut Function, scope: &Scope) -> bool {
    let order = Order::new(f);
    let mut found: Vec<Peeled> =
        order.blocks.iter().filter_map(|&it| Peeled::behind(f, &order, it)).collect();
    if found.is_empty() {
        return false;
    }
    let flow = Flow::in_scope(f, &order, scope);
    found.retain(|it| flow.diverges(f, it.skip.from));
    let definitions = f.definitions(&order.blocks);
    let quotients = bypass::quotients(f, &order, &definitions);
    let plan = |it| peeled::plan(f, it, Tracer::new(f, &order, &definitions, &quotients));
    let plans: Vec<peeled::Plan> = found.into_iter().filter_map(plan).collect();
    plans.iter().for_each(|plan| peeled::apply(f, plan));
    !plans.is_empty()
}

/// The same holds for this.
pub fn run(f: &mut Function, scope: &Scope) -> bool {
    let order = Order::new(f);
    let mut pairs: Vec<Pair> =
        order.blocks.iter().filter_map(|&it| Pair::behind(f, &order, it)).collect();
    if pairs.is_empty() {
        return false;
    }
    let flow = Flow::in_scope(f, &order, scope);
    pairs.retain(|pair| {
        flow.diverges(f, pair.first.skip.from) || flow.diverges(f, pair.second.skip.from)
    });
    let definitions = f.definitions(&order.blocks);
    let quotients = bypass::quotients(f, &order, &definitions);
    let plan = |it| plan(f, &order, it, Tracer::new(f, &order, &definitions, &quotients));
    let mut plans: Vec<Plan> = pairs.into_iter().filter_map(plan).collect();
    plans.dedup_by(|next, last| next.pair.first.header() == last.pair.second.header());
    plans.iter().for_each(|plan| apply(f, plan));
    !plans.is_empty()
}

fn plan(f: &Function, order: &Order, pair: Pair, mut t: Tracer<'_>) -> Option<Plan> {
    let escaping = pair.escaping(f, order);
    proof::prove(f, &pair, &escaping, &mut t)?;
    let indices = std::mem::take(&mut t.assumed);
    if indices.len() > MOST_INDICES {
        return None;
    }
    // An index may wrap by design. Then both loops extend it alike, and the proof can do without.
    for index in indices {
        t.wrapping.push(index);
        if proof::prove(f, &pair, &escaping, &mut t).is_none() {
            t.wrapping.pop();
        }
    }
    (t.assumed, t.looks_ahead) = (Vec::new(), false);
    let proof = proof::prove(f, &pair, &escaping, &mut t)?;
    let assumed = std::mem::take(&mut t.assumed);
    let bounded = |index: Index| {
        (index, proof::bound_of(&mut t, index, proof.trips).filter(|_| !t.looks_ahead))
    };
    let indices = assumed.into_iter().map(bounded).collect();
    Some(Plan {
        distance: proof::distance_of(&mut t, proof.trips),
        pair,
        proof,
        terms: t.terms,
        unrolled: t.unrolled,
        indices,
        looks_ahead: t.looks_ahead,
    })
}

fn apply(f: &mut Function, plan: &Plan) {
    let Pair { first, second, .. } = &plan.pair;
    let [short, long] =
        if plan.proof.is_remainder_first { [first, second] } else { [second, first] };
    let offset = f.blocks[short.header()].insts.first().map_or(0, |inst| inst.offset);
    let trips = count_trips(f, first.skip.from, offset, plan);
    let (b, mut built) = (Builder::new(f, first.skip.from), FxHashMap::default());
    let mut value = |term: Term| plan.terms.build(&b, term, &mut built);
    let limit = plan.plain_limit().map(|it| (it, [it.start, it.step, it.bound].map(&mut value)));
    let distance = plan.distance.map(|all| all.map(&mut value));
    for path in [&short.enter, &long.skip] {
        let end = &mut f.blocks[path.from].end;
        *end = Terminator::Jump(end.edges()[path.edge].clone());
    }

    // Unlike the trips, an index or a distance mostly steps from lane to lane, and so is tested in scalars.
    let (counter, zero) = (f.new_like(trips), f.int(f.ty(trips), 0));
    let b = Builder::new(f, short.repeat.from);
    let (start, next, is_last) = match (limit, distance) {
        (Some((limit, [start, step, bound])), _) => {
            let next = b.add(counter, step);
            (start, next, b.not(limit.admits(&b, next, bound)))
        }
        (None, Some([distance, step])) => (distance, b.sub(counter, step), b.ult(counter, step)),
        (None, None) => {
            let next = b.add(counter, 1);
            (zero, next, b.eq(next, trips))
        }
    };
    f.blocks[short.header()].params.push(counter);
    for (path, arg) in [(&short.enter, start), (&short.repeat, next)] {
        let (block, edge) = path.last_edge();
        f.blocks[block].end.edges_mut()[edge].args.push(arg);
    }
    let end = &mut f.blocks[short.repeat.from].end;
    let edges = [short.leave.edge, short.repeat.edge].map(|it| end.edges()[it].clone());
    *end = Terminator::Branch(is_last, edges);
}

/// Computes the trips at the end of `block`, and tests what the proof has assumed.
fn count_trips(f: &mut Function, block: Block, offset: u32, plan: &Plan) -> Value {
    let (b, mut built) = (Builder::new(f, block), FxHashMap::default());
    b.offset.set(offset);
    let mut value = |term: Term| plan.terms.build(&b, term, &mut built);
    let trips = value(plan.proof.trips);
    // With fewer trips, the remainder's loop always made them all.
    let was_unrolled = b.not(b.ult(b.sub(trips, 1), plan.unrolled - 1));
    let refuse = |suspect: Option<Value>, fails: Value| {
        let both = suspect.map_or(fails, |it| b.and(it, fails));
        b.push(Op::TrapIf(Trap::IndexOverflow), &[both], &[]);
    };
    if let Some(limit) = plan.proof.limit {
        let [start, step, bound] = [limit.start, limit.step, limit.bound].map(&mut value);
        let starts_beyond = b.not(limit.admits(&b, start, bound));
        let wraps = limit.admits(&b, b.add(start, b.mul(trips, step)), bound);
        if plan.plain_limit().is_some() {
            let suspect = b.or(starts_beyond, limit.is_near_the_top(&b, step, bound));
            refuse(Some(suspect), b.or(wraps, b.and(starts_beyond, b.ne(trips, 1))));
        } else {
            refuse(None, b.and(was_unrolled, b.or(b.or(starts_beyond, b.slt(step, 1)), wraps)));
        }
    }
    let steps = if plan.looks_ahead { trips } else { b.sub(trips, 1) };
    let tested =
        plan.proof.limit.map(|it| Index { start: it.start, step: it.step, signed: it.signed });
    for &(Index { start, step, signed }, bound) in
        plan.indices.iter().filter(|it| Some(it.0) != tested)
    {
        let [start, step] = [start, step].map(&mut value);
        let [least, greatest] = if signed { [i32::MIN, i32::MAX] } else { [0, -1] };
        let falls = b.slt(step, 0);
        let room = b.select(falls, b.sub(start, least), b.sub(b.like(start, greatest), start));
        let size = b.select(falls, b.neg(step), step);
        let suspect = bound.map(|it| b.not(b.slt(start, value(it))));
        let most = b.binary(Op::Int(IntOp::Div { signed: false }), room, size);
        refuse(suspect, b.and(was_unrolled, b.ult(b.resize(most, b.ty(steps), false), steps)));
    }
    trips
}
