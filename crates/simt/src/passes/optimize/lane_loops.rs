//! Runs a loop one lane after another, where each lane walks a list of its own.
//!
//! As a vector, such a loop gathers all that it reads and lasts as long as its longest list. Here
//! an outer loop elects each lane in turn and hands the inner one that lane's values. They are
//! then uniform, so the inner loop becomes scalar code.

use rustc_hash::FxHashMap;

use super::lists;
use super::two_lists::Walk;
use crate::analysis::{Dependence, Flow, Loop, LoopValues, Order, Strides, UNPREDICTABLE_BRANCH};
use crate::ir::{
    Block, BlockData, Builder, Edge, Function, Inst, IntOp, Op, Set, Terminator, Type, Value,
};
use crate::passes::normalize::{dead_code, loop_form};

/// Rough costs for one lane, in tenths of a cycle.
const SCALAR_OPERATION: u32 = 3;
const VECTOR_OPERATION: u32 = 1;
const GATHER: u32 = 15;
/// Lists differ in length, so a gang makes about this many trips for each that a lane needs.
const IDLENESS: u32 = 2;

/// `f` must be in loop form, and stays so. The loops that `copies` head are taken in any case.
pub fn run(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    strides: &Strides,
    copies: &Set<Block>,
    width: u32,
) {
    let mut taken: Set<Loop> = Set::new();
    let mut chosen = Vec::new();
    let remainders = remainders(f, order);
    for (this, data) in order.loops.all.iter().rev() {
        let blocks = order.blocks_of(this);
        let is_inside = order.loops.around(data.header).any(|around| taken.contains(around));
        let is_short = f.blocks[data.header].params.iter().any(|&param| remainders.contains(param));
        let is_faster = || !is_short && is_faster_by_lane(f, order, flow, strides, &blocks);
        if !is_inside && (copies.contains(data.header) || is_faster()) {
            taken.insert(this);
            chosen.push(blocks);
        }
    }
    let mut walks = Set::new();
    for blocks in chosen {
        serialise(f, flow, entry_of(order, &blocks), &blocks);
        walks.extend(blocks.iter().copied().filter(|_| !copies.contains(blocks[0])));
    }
    if walks.is_empty() {
        return;
    }
    let order = Order::new(f);
    let is_flat = |blocks: &Vec<Block>| blocks[1..].iter().all(|&it| !order.loops.is_header(it));
    let walks = order.loops.all.iter().filter(|it| walks.contains(it.1.header));
    let walks = walks.map(|it| order.blocks_of(it.0)).filter(is_flat);
    let walks = Vec::from_iter(walks.map(|blocks| (entry_of(&order, &blocks), blocks)));
    walks.iter().for_each(|(start, blocks)| lists::share_counter(f, &order, flow, *start, blocks));
    dead_code::run(f);
    walks.iter().for_each(|(start, blocks)| lists::prefetch(f, *start, blocks));
    let sums = Vec::from_iter(walks.iter().filter_map(|it| Walk::new(f, &order, it.0, &it.1)));
    if !sums.is_empty() {
        sums.iter().for_each(|it| it.pair(f, width));
        loop_form::run(f);
    }
}

fn entry_of(order: &Order, blocks: &[Block]) -> Block {
    let before = order.cfg.preds[blocks[0]].iter().find(|pred| !blocks.contains(pred));
    *before.expect("a loop is entered")
}

/// The values that are below 8, and the parameters that get one. A loop that counts one of these
/// down is what unrolling left over, and too short to be worth a mispredicted exit in every lane.
fn remainders(f: &Function, order: &Order) -> Set<Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_small = |it: &&Inst| {
        it.op == Op::Int(IntOp::And) && f.constant(it.args[1]).is_some_and(|mask| mask < 8)
    };
    Dependence::new(f, &order.blocks, |_| false)
        .after(insts.filter(is_small).map(|it| it.results[0]))
}

pub fn is_faster_by_lane(
    f: &Function,
    order: &Order,
    flow: &Flow,
    strides: &Strides,
    blocks: &[Block],
) -> bool {
    let inside: Set<Block> = blocks.iter().copied().collect();
    let on = LoopValues::new(f, blocks);
    let (mut scalar, mut vector, mut has_lists) = (0, 0, false);
    for &block in blocks {
        let data = &f.blocks[block];
        for inst in &data.insts {
            let is_access = match inst.op {
                _ if !may_run_alone(inst) => return false,
                Op::Load(_) | Op::Store(_) | Op::Atomic(..) => true,
                op if op.is_pure() => false,
                _ => continue,
            };
            let gathers = is_access && !strides.is_dense(inst.args[0]);
            vector += if gathers { GATHER } else { VECTOR_OPERATION };
            scalar += SCALAR_OPERATION;
        }
        let Some(condition) = data.end.condition().filter(|_| flow.diverges(f, block)) else {
            continue;
        };
        if data.end.successors().all(|to| inside.contains(to)) {
            scalar += UNPREDICTABLE_BRANCH;
        } else {
            // Where the end waits for a gather, as in a search, a vector has many in flight.
            has_lists |= strides.of(condition).is_none() && !on.fetched.contains(condition);
        }
    }
    let loops = blocks.iter().filter(|&&it| order.loops.is_header(it));
    let mut loops = loops.filter_map(|&it| order.loops.innermost[it]);
    has_lists && scalar < IDLENESS * vector && !loops.any(|it| chases(f, &order.blocks_of(it)))
}

/// Whether each trip's addresses wait for the last one's loads, as in a merge. One lane alone would
/// leave the processor idle meanwhile.
fn chases(f: &Function, blocks: &[Block]) -> bool {
    let on = LoopValues::new(f, blocks);
    let waiting = f.blocks[blocks[0]].params.iter().copied().filter(|&it| on.fetched.contains(it));
    let late = Dependence::new(f, blocks, |inst| inst.op.is_pure()).after(waiting);
    let mut insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    insts.any(|inst| matches!(inst.op, Op::Load(_)) && late.contains(inst.args[0]))
}

/// Whether a lane can run an instruction without the others.
pub fn may_run_alone(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(access) | Op::Store(access) => !access.volatile,
        Op::Atomic(..) => inst.results.len() == 1,
        Op::Restore(_) | Op::Prefetch | Op::TrapIf(_) | Op::Count(_) => true,
        op => op.is_pure(),
    }
}

/// Has lanes go through `blocks` one by one. Only `before` leads there, and it only jumps.
pub fn serialise(f: &mut Function, flow: &Flow, before: Block, blocks: &[Block]) {
    let inside: Set<Block> = blocks.iter().copied().collect();
    let (elect, start) = (f.new_block(), f.new_block());
    let again =
        f.blocks.push(BlockData { end: Terminator::Jump(elect.into()), ..Default::default() });
    let entry = std::mem::replace(&mut f.blocks[before].end, Terminator::Jump(elect.into()));
    f.blocks[start].end = entry;
    let is_elected = Builder::new(f, elect).emit(Op::Elect, &[], Type::I1);
    f.blocks[elect].end = Terminator::Branch(is_elected, [start.into(), again.into()]);

    let own: Set<Value> = blocks.iter().flat_map(|&block| f.blocks[block].definitions()).collect();
    let (mut picked, mut picks) = (FxHashMap::default(), Vec::new());
    for &block in blocks.iter().chain([&start]) {
        let mut data = std::mem::take(&mut f.blocks[block]);
        data.insts.retain(|inst| inst.op != Op::Prefetch);
        let mut of_lane = |value: Value| {
            if own.contains(value) || flow.shape(f, value).is_uniform() {
                return value;
            }
            *picked.entry(value).or_insert_with(|| {
                let one = f.new_like(value);
                picks.push(first_lane(one, value));
                one
            })
        };
        for arg in data.insts.iter_mut().flat_map(|inst| &mut inst.args) {
            *arg = of_lane(*arg);
        }
        data.end.map_uses(of_lane);
        data.insts = data.insts.into_iter().flat_map(|inst| make_uniform(f, flow, inst)).collect();
        let exits = data.end.edges_mut().iter_mut().filter(|edge| !inside.contains(edge.to));
        exits.for_each(|edge| edge.to = exit_within(f, edge.to, again));
        f.blocks[block] = data;
    }
    f.blocks[start].insts = picks;
}

fn first_lane(to: Value, from: Value) -> Inst {
    Inst { op: Op::FirstLane, ..Inst::copy(to, from) }
}

/// The instruction, and what it takes to make its result uniform although its operands are.
fn make_uniform(f: &mut Function, flow: &Flow, mut inst: Inst) -> Vec<Inst> {
    match inst.op {
        Op::Special(_) | Op::Restore(_) | Op::Atomic(..)
            if !flow.shape(f, inst.results[0]).is_uniform() =>
        {
            let (one, all) = (inst.results[0], f.new_like(inst.results[0]));
            inst.results[0] = all;
            vec![inst, first_lane(one, all)]
        }
        _ => vec![inst],
    }
}

/// A way out to `to`. Its edge to `again` is never taken, but keeps the inner loop in the outer.
fn exit_within(f: &mut Function, to: Block, again: Block) -> Block {
    let (exit, always) = (f.new_forwarder(to), f.int(Type::I1, 1));
    let out = Edge { to, args: f.blocks[exit].params.clone() };
    f.blocks[exit].end = Terminator::Branch(always, [out, again.into()]);
    exit
}
