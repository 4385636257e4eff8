//! Takes the side of a branch lane by lane, in scalar code, where few lanes come to it.
//!
//! A [rare](crate::analysis::rare_blocks) one always goes so. The reduction of a sine's huge argument is
//! full of 128-bit products and local arrays, and as vectors it took most of the time to compile.
//! One that loops or scatters, such as an insertion into a sorted list, gets a copy for sparse gangs.

use super::lane_loops::{is_faster_by_lane, may_run_alone, serialise};
use crate::analysis::{Estimator, Flow, Order, Strides, rare_blocks};
use crate::ir::{Block, Builder, Edge, Function, IntOp, Op, Terminator, Type};
use crate::options::Tuning;

/// A shorter rare path costs less to compile than the loop over its lanes.
const SHORTEST_RARE: usize = 48;
/// The most instructions that are copied for a kernel.
const COPIED: usize = 160;
/// The most blocks of a path.
const LONGEST: usize = 64;
/// What a loop on a path is taken to make, for one lane. A gang waits for the longest.
const TRIPS: [u32; 2] = [6, 4];
/// Tenths of a cycle to hand a lane its values, and to mispredict its way.
const START: u32 = 250;
/// If scalar code could beat a vector for fewer lanes than these, the copy is not worth its test.
const FEWEST_LANES: u32 = 3;

/// `f` must be in loop form, and stays so.
pub fn take_rare(f: &mut Function, order: &Order, flow: &Flow) {
    let rare = rare_blocks(f, order);
    for &first in order.blocks.iter().filter(|&&it| rare.contains(it)) {
        if let &[fork] = &order.cfg.preds[first][..]
            && !rare.contains(fork)
            && let Some(path) = path_from(f, order, [fork, first])
            && size(f, &path) >= SHORTEST_RARE
        {
            let before = f.new_forwarder(first);
            f.redirect(fork, first, before);
            serialise(f, flow, before, &path);
        }
    }
}

/// The same holds.
pub fn copy_sparse(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    strides: &Strides,
    width: u32,
    tuning: Tuning,
) {
    let (mut taken, mut budget) = (rare_blocks(f, order), COPIED);
    for &first in &order.blocks {
        if let &[fork] = &order.cfg.preds[first][..]
            && !taken.contains(first)
            && f.blocks[fork].end.condition().is_some_and(|it| strides.of(it).is_none())
            && let Some(path) = path_from(f, order, [fork, first])
            && size(f, &path) <= budget
            && let Some(few) =
                most_lanes(&Estimator { f, flow, strides, width, tuning }, order, &path)
        {
            budget -= size(f, &path);
            taken.extend(path.iter().copied());
            add_copy(f, flow, fork, &path, [few, width]);
        }
    }
}

/// How many lanes are sooner through a path one by one than together.
fn most_lanes(estimator: &Estimator<'_>, order: &Order, path: &[Block]) -> Option<u32> {
    let Estimator { f, flow, strides, .. } = *estimator;
    let (mut tenths, mut has_loop) = ([0, START], false);
    for &block in path {
        let inner = order.loops.innermost[block].filter(|&it| !order.loops.contains(it, path[0]));
        let is_list = |it| is_faster_by_lane(f, order, flow, strides, &order.blocks_of(it));
        (!order.loops.is_header(block) || !inner.is_some_and(is_list)).then_some(())?;
        let leaves =
            !f.blocks[block].end.successors().all(|to| order.loops.stays_inside(block, to));
        let (own, trips) = (estimator.block(block, leaves)?, inner.map_or([1, 1], |_| TRIPS));
        tenths = [0, 1].map(|it| tenths[it] + trips[it] * own[it]);
        has_loop |= inner.is_some();
    }
    let few = tenths[0] / tenths[1];
    (has_loop && few >= FEWEST_LANES).then_some(few)
}

fn add_copy(f: &mut Function, flow: &Flow, fork: Block, path: &[Block], [few, width]: [u32; 2]) {
    let copies = f.copy_blocks(path);
    let [choice, before] = [path[0]; 2].map(|it| f.new_forwarder(it));
    f.redirect(fork, path[0], choice);
    let args = f.blocks[choice].params.clone();
    let b = Builder::new(f, choice);
    let active = b.emit(Op::ActiveLanes, &[], if width > 32 { Type::I64 } else { Type::I32 });
    let is_sparse = b.ult(b.unary(Op::Int(IntOp::CountOnes), active), few + 1);
    let ways = [before, copies[&path[0]]].map(|to| Edge { to, args: args.clone() });
    b.leave(Terminator::Branch(is_sparse, ways));
    serialise(f, flow, before, path);
}

fn size(f: &Function, path: &[Block]) -> usize {
    path.iter().map(|&block| f.blocks[block].insts.len()).sum()
}

/// The blocks that only a fork's way to `first` leads to, if all lanes leave them for later blocks
/// of the same loop.
fn path_from(f: &Function, order: &Order, [fork, first]: [Block; 2]) -> Option<Vec<Block>> {
    if order.loops.innermost[fork] != order.loops.innermost[first] {
        return None;
    }
    let later = order.blocks[order.position[first] as usize..].iter().copied();
    let path = Vec::from_iter(later.take_while(|&it| order.cfg.dominates(first, it)).take(LONGEST));
    let goes_on = |to: Block| {
        path.contains(&to)
            || !order.cfg.dominates(first, to)
                && !order.is_back_edge(first, to)
                && order.loops.stays_inside(first, to)
    };
    let is_plain = |&block: &Block| {
        let end = &f.blocks[block].end;
        matches!(end, Terminator::Jump(_) | Terminator::Branch(..)) && end.successors().all(goes_on)
    };
    let insts = || path.iter().flat_map(|&block| &f.blocks[block].insts);
    (insts().all(may_run_alone) && path.iter().all(is_plain)).then_some(path)
}
