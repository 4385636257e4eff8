//! Lets the last few lanes of a loop finish in scalar code.
//!
//! A search or a trial division can keep one lane busy long after the others have left. Such lanes
//! go over to a copy of the loop, which [`super::lane_loops`] then runs lane by lane.

use super::lane_loops::is_faster_by_lane;
use crate::analysis::{Estimator, Flow, Order, Strides};
use crate::ir::{Block, BlockData, Builder, Edge, Function, IntOp, Op, Set, Terminator, Type};
use crate::options::Tuning;

/// What it costs a lane to move, with a wrong prediction of its last trip.
const MOVE_CYCLES: u32 = 24;
/// The most instructions that are copied for a kernel's stragglers.
const COPIED: usize = 400;

/// Copies each loop that would gain by it. Returns the copies' headers.
pub fn run(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    strides: &Strides,
    width: u32,
    tuning: Tuning,
) -> Set<Block> {
    let (mut taken, mut copies, mut budget) = (Set::new(), Set::new(), COPIED);
    for (this, data) in order.loops.all.iter().rev() {
        if order.loops.around(data.header).any(|around| taken.contains(around)) {
            continue;
        }
        let blocks = order.blocks_of(this);
        let size: usize = blocks.iter().map(|&block| f.blocks[block].insts.len() + 1).sum();
        if is_faster_by_lane(f, order, flow, strides, &blocks) {
            taken.insert(this);
        } else if let Some([vector, scalar]) =
            trip_cycles(&Estimator { f, flow, strides, width, tuning }, &blocks)
            && vector >= 3 * scalar
            && size <= budget
        {
            taken.insert(this);
            budget -= size;
            copies.insert(add_copy(f, order, &blocks, width, [vector, scalar]));
        }
    }
    copies
}

/// Rough cycles for a trip of a gang and of one lane, if lanes leave the loop at random.
fn trip_cycles(estimator: &Estimator<'_>, blocks: &[Block]) -> Option<[u32; 2]> {
    let (mut tenths, mut is_ragged) = ([0, 0], false);
    for &block in blocks {
        let end = &estimator.f.blocks[block].end;
        let leaves = end.successors().any(|to| !blocks.contains(&to));
        let own = estimator.block(block, leaves)?;
        tenths = [tenths[0] + own[0], tenths[1] + own[1]];
        is_ragged |= leaves && end.condition().is_some_and(|it| estimator.strides.of(it).is_none());
    }
    is_ragged.then_some(tenths.map(|it| it.div_ceil(10)))
}

/// Copies a loop. Lanes go over to the copy once their gang has wasted as much as moving them costs.
fn add_copy(
    f: &mut Function,
    order: &Order,
    blocks: &[Block],
    width: u32,
    [vector, scalar]: [u32; 2],
) -> Block {
    let (header, latch) = (blocks[0], blocks[blocks.len() - 1]);
    let copy = f.copy_blocks(blocks)[&header];
    let enter = f.new_forwarder(copy);
    let Terminator::Jump(mut repeat) = std::mem::take(&mut f.blocks[latch].end) else {
        unreachable!("a latch only jumps")
    };
    let leave = Edge { to: enter, args: repeat.args.clone() };

    let (spent, zero) = (f.new_value(Type::I32), f.int(Type::I32, 0));
    f.blocks[header].params.push(spent);
    for &before in order.cfg.preds[header].iter().filter(|&&pred| pred != latch) {
        f.blocks[before].end.edges_mut()[0].args.push(zero);
    }
    let b = Builder::new(f, latch);
    let active = b.emit(Op::ActiveLanes, &[], if width > 32 { Type::I64 } else { Type::I32 });
    let lanes = b.cast(b.unary(Op::Int(IntOp::CountOnes), active), Type::I32);
    let waste = b.smax(b.sub(b.word(vector), b.mul(lanes, scalar)), 0);
    let spent = b.add(spent, waste);
    let stays = b.ult(spent, b.mul(lanes, MOVE_CYCLES));
    repeat.args.push(spent);
    let again = f.blocks.push(BlockData { end: Terminator::Jump(repeat), ..Default::default() });
    f.blocks[latch].end = Terminator::Branch(stays, [again.into(), leave]);
    copy
}
