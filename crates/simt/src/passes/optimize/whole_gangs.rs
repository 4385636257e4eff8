//! Gives a short kernel a second version, for gangs that pass `if (i < n)` with all their lanes.
//!
//! Nearly all do. They then need no masks, and no care for the addresses of idle lanes. The
//! version is also only for the [interior](super::interior) of the data.

use rustc_hash::FxHashMap;

use super::interior::Interior;
use crate::analysis::{Dependence, Flow, Order};
use crate::gang::Gangs;
use crate::ir::{
    Block, BlockData, Builder, Edge, Function, Op, Shortcut, Special, Terminator, Type, Value,
};
use crate::passes::normalize::dead_code;

/// A longer kernel gains too little to be compiled twice, unless its edges make it long.
const MOST_COPIED: usize = 256;
const COPIED_FOR_EDGE: usize = 64;
const LONGEST: usize = 640;
/// A region that only tests `i < n` was measured to lose by a copy.
const FEWEST_EDGES_BETWEEN_BARRIERS: usize = 3;

/// `f` must be in loop form, and stays so. Only the given regions are looked at.
pub fn run(f: &mut Function, gangs: Gangs, regions: impl Iterator<Item = usize>) {
    let order = Order::new(f);
    let flow = Flow::in_scope(f, &order, &gangs.scope());
    let mut budget = LONGEST;
    let plans = regions.filter_map(|it| Plan::new(f, &order, &flow, gangs, order.region(f, it)));
    let fits = |plan: &Plan| budget.checked_sub(plan.size).map(|left| budget = left).is_some();
    let plans = Vec::from_iter(plans.filter(fits));
    if !plans.is_empty() {
        plans.into_iter().for_each(|plan| add_version(f, plan));
        dead_code::run(f);
    }
}

struct Plan {
    /// The block that parts lanes and the edge that goes on, unless all of the region is copied.
    guard: Option<(Block, usize)>,
    body: Vec<Block>,
    size: usize,
    interior: Interior,
}

impl Plan {
    fn new(
        f: &Function,
        order: &Order,
        flow: &Flow,
        gangs: Gangs,
        region: &[Block],
    ) -> Option<Self> {
        let insts = || region.iter().flat_map(|&block| &f.blocks[block].insts);
        let is_global =
            |op| matches!(op, Op::Load(it) | Op::Store(it) if it.space.address_type() == Type::I64);
        insts().any(|it| is_global(it.op)).then_some(())?;
        // A guard that only tests edges is one more uniform branch of the interior.
        let of_all = Interior::new(f, flow, &gangs.scope(), [&[], region]);
        let is_settled =
            |guard: Block| f.blocks[guard].end.condition().is_some_and(|it| of_all.agrees_on(it));
        let guard = find_guard(f, order, flow).filter(|it| !is_settled(it.0));
        let inside = guard.map_or(region[0], |(guard, side)| f.blocks[guard].end.edges()[side].to);
        let (body, before): (Vec<Block>, Vec<Block>) =
            region.iter().partition(|&&it| order.cfg.dominates(inside, it));
        let interior = match guard {
            Some(_) => Interior::new(f, flow, &gangs.scope(), [&before, &body]),
            None => of_all,
        };
        let insts = || body.iter().flat_map(|&block| &f.blocks[block].insts);
        let size = insts().count();
        let most = MOST_COPIED + COPIED_FOR_EDGE * interior.edges().saturating_sub(1);
        let fewest = if f.entries.len() == 1 { 1 } else { FEWEST_EDGES_BETWEEN_BARRIERS };
        let gains = guard.is_some() || interior.edges() >= fewest || !gangs.are_full();
        let suits = gains && size <= most && insts().all(|it| may_copy(it.op));
        suits.then_some(Self { guard, body, size, interior })
    }
}

fn may_copy(op: Op) -> bool {
    op.is_pure()
        || matches!(op, Op::Load(_) | Op::Store(_) | Op::Prefetch | Op::TrapIf(_))
        || matches!(op, Op::Save(_) | Op::Restore(_))
}

fn add_version(f: &mut Function, Plan { guard, mut body, interior, .. }: Plan) {
    let (guard, side) = guard.unwrap_or_else(|| {
        let entry = body[0];
        body[0] = add_guard(f, entry);
        (entry, 0)
    });
    let end = f.blocks[guard].end.clone();
    let (condition, mut whole) = (end.condition().expect("it branches"), end.edges()[side].clone());
    let some = f.blocks.push(BlockData { end, ..BlockData::default() });
    let copies = f.copy_blocks(&body);
    whole.to = copies[&body[0]];
    if interior.edges() > 0 {
        let test = f.new_block();
        let b = Builder::new(f, test);
        let (is_clear, simpler) = interior.test(&b);
        branch_on_all(&b, is_clear, std::mem::replace(&mut whole, test.into()), some);
        replace_in_copies(f, &body, &copies, &simpler);
    }
    let b = Builder::new(f, guard);
    branch_on_all(&b, if side == 0 { condition } else { b.not(condition) }, whole, some);
}

fn branch_on_all(b: &Builder<'_>, passes: Value, whole: Edge, some: Block) {
    let all_pass = b.emit(Op::Shortcut(Shortcut::IsWhole), &[passes], Type::I1);
    b.leave(Terminator::Branch(all_pass, [whole, some.into()]));
}

/// Has the copies use other values, in place of their own for some of the body's.
fn replace_in_copies(
    f: &mut Function,
    body: &[Block],
    copies: &FxHashMap<Block, Block>,
    others: &FxHashMap<Value, Value>,
) {
    let pairs = |&it: &Block| f.blocks[it].definitions().zip(f.blocks[copies[&it]].definitions());
    let replaced =
        body.iter().flat_map(pairs).filter_map(|(it, own)| Some((own, *others.get(&it)?)));
    let replaced: FxHashMap<Value, Value> = replaced.collect();
    let rename = |value: Value| replaced.get(&value).copied().unwrap_or(value);
    for &block in copies.values() {
        let data = &mut f.blocks[block];
        data.insts.iter_mut().flat_map(|it| &mut it.args).for_each(|arg| *arg = rename(*arg));
        data.end.map_uses(rename);
    }
}

/// Starts a region with a guard that all pass. Returns the block that now has what came first.
fn add_guard(f: &mut Function, guard: Block) -> Block {
    let (leave, always) = (f.new_block(), f.int(Type::I1, 1));
    let body = f.split(guard, 0);
    f.blocks[guard].end = Terminator::Branch(always, [body.into(), leave.into()]);
    body
}

/// The first branch that parts lanes, and the edge that goes on, if the other one leaves.
fn find_guard(f: &Function, order: &Order, flow: &Flow) -> Option<(Block, usize)> {
    let [mut block] = f.entries[..] else { return None };
    let leaves =
        |to: Block| f.blocks[to].is_empty() && matches!(f.blocks[to].end, Terminator::Exit);
    loop {
        let edges = f.blocks[block].end.edges();
        let side = (0..edges.len()).find(|&it| edges.len() == 1 || leaves(edges[1 - it].to))?;
        let next = Some(edges[side].to).filter(|&it| order.cfg.preds[it].len() == 1)?;
        if flow.diverges(f, block) {
            return is_bound(f, order, flow, f.blocks[block].end.condition()?)
                .then_some((block, side));
        }
        block = next;
    }
}

/// Whether a condition depends on the thread's place in the grid, and not on its data.
fn is_bound(f: &Function, order: &Order, flow: &Flow, condition: Value) -> bool {
    let sources = Dependence::new(f, &order.blocks, |inst| inst.op.is_pure()).before([condition]);
    let definitions = f.definitions(&order.blocks);
    let insts = || sources.iter().filter_map(|it| definitions[it]);
    insts().any(|it| matches!(it.op, Op::Special(Special::BlockId(_) | Special::Column)))
        && insts().all(|it| it.op.is_pure() || flow.shape(f, it.results[0]).is_uniform())
}
