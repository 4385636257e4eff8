//! Lets the last few lanes of a loop finish in scalar code.
//!
//! A search or a trial division can keep one lane busy long after the others have left. Such lanes
//! go over to a copy of the loop, which [`super::lane_loops`] then runs lane by lane.

use super::lane_loops::{UNPREDICTABLE_BRANCH, is_faster_by_lane};
use crate::analysis::{Flow, Order, Strides};
use crate::ir::{
    Block, BlockData, Builder, Edge, Function, IntOp, Op, Set, Terminator, Type, Value,
};

/// The cycles that a gang may spend on stragglers before they move, which costs about as much.
const PATIENCE: u32 = 400;
/// The most instructions that are copied for a kernel's stragglers.
const COPIED: usize = 400;

/// Copies each loop that would gain by it. Returns the copies' headers.
pub fn run(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    strides: &Strides,
    width: u32,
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
        } else if let Some([vector, scalar]) = trip_cycles(f, flow, strides, &blocks, width)
            && vector >= 3 * scalar
            && size <= budget
        {
            taken.insert(this);
            budget -= size;
            let (few, trips) = ((vector / scalar).min(width / 2), (PATIENCE / vector).max(2));
            copies.insert(add_copy(f, order, &blocks, width, [few, trips]));
        }
    }
    copies
}

/// Rough cycles for a trip of a gang and of one lane, if lanes leave the loop at random.
fn trip_cycles(
    f: &Function,
    flow: &Flow,
    strides: &Strides,
    blocks: &[Block],
    width: u32,
) -> Option<[u32; 2]> {
    let (mut tenths, mut is_ragged) = ([0, 0], false);
    let mut spend = |vector: u32, scalar: u32| tenths = [tenths[0] + vector, tenths[1] + scalar];
    for &block in blocks {
        let data = &f.blocks[block];
        for inst in &data.insts {
            let scattered = || !strides.is_dense(inst.args[0]);
            let is_uniform = inst.results.first().is_some_and(|&it| flow.shape(f, it).is_uniform());
            let registers = |value: Value| (width * f.ty(value).bits()).div_ceil(256);
            match inst.op {
                Op::Load(access) | Op::Store(access) if access.volatile => return None,
                Op::Load(_) if scattered() => spend(10 * width, 10),
                Op::Store(_) if scattered() => spend(15 * width, 5),
                Op::Load(_) | Op::Store(_) | Op::Restore(_) | Op::Prefetch => spend(10, 5),
                Op::TrapIf(_) | Op::Count(_) => spend(3, 3),
                op if !op.is_pure() => return None,
                _ if is_uniform => spend(3, 3),
                Op::Int(IntOp::Div { .. } | IntOp::Rem { .. }) => spend(30 * width, 70),
                Op::Float(_) => spend(5 * registers(inst.results[0]), 20),
                _ => spend(4 * registers(inst.results[0]), 5),
            }
        }
        let Some(condition) = data.end.condition().filter(|_| flow.diverges(f, block)) else {
            continue;
        };
        let leaves = data.end.successors().any(|to| !blocks.contains(&to));
        spend(40, if leaves { 5 } else { UNPREDICTABLE_BRANCH });
        is_ragged |= leaves && strides.of(condition).is_none();
    }
    is_ragged.then_some(tenths.map(|it| it.div_ceil(10)))
}

/// Copies a loop. Lanes go over to the copy once no more than `few` have made so many `trips`.
fn add_copy(
    f: &mut Function,
    order: &Order,
    blocks: &[Block],
    width: u32,
    [few, trips]: [u32; 2],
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
    let lanes = b.unary(Op::Int(IntOp::CountOnes), active);
    let spent = b.add(spent, b.cast(b.ult(lanes, few + 1), Type::I32));
    let stays = b.ult(spent, trips);
    repeat.args.push(spent);
    let again = f.blocks.push(BlockData { end: Terminator::Jump(repeat), ..Default::default() });
    f.blocks[latch].end = Terminator::Branch(stays, [again.into(), leave]);
    copy
}
