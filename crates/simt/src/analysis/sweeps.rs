//! Chooses the loops that a block in lockstep takes one trip at a time, for all of its gangs.
//!
//! A gang that runs a grid-stride loop to its end touches one cache line in each of many pages. A
//! *sweep* over all gangs for each trip touches what a GPU would: a long run of adjacent lines.
//!
//! Such a loop becomes a region, and so does what follows it. The regions between two barriers are
//! a *stage*. A block runs the earliest region of its stage that has lanes waiting, as a gang does
//! with blocks, so every block still runs with the lanes that it would have had.

use super::{Dependence, Flow, Loop, Order, Regions};
use crate::ir::{Block, Function, Inst, IntOp, Op, Set, Space, Special, Terminator, Value};

/// The regions that `stages` are divided into. `flow` compares all threads of a block.
pub fn divide(f: &Function, order: &Order, flow: &Flow, stages: &Regions) -> Regions {
    let mut starts: Set<Block> =
        order.blocks.iter().copied().filter(|&block| stages.is_entry(block)).collect();
    let of_grid = computed_from(f, order, |op| matches!(op, Op::Special(Special::GridSize(_))));
    let is_step = |value: Value| of_grid.contains(value) && flow.shape(f, value).is_uniform();

    for (this, data) in order.loops.all.iter() {
        let has_barrier = |it: Loop| stages.is_entry(order.loops.all[it].header);
        if has_barrier(this) || !data.parent.is_none_or(has_barrier) {
            continue;
        }
        let blocks = order.blocks_of(this);
        if strides_by(f, &blocks, is_step) {
            let next = blocks.iter().flat_map(|&block| f.blocks[block].end.successors());
            let has_work = |block: Block| {
                !(f.blocks[block].is_empty() && f.blocks[block].end.edges().is_empty())
            };
            starts.extend(next.filter(|&to| !order.loops.contains(this, to) && has_work(to)));
            starts.insert(data.header);
        }
    }
    Regions::new(order, &starts)
}

/// The outermost loops that move through global memory by a multiple of the grid's size on some axes.
pub fn striding_along(f: &Function, order: &Order, axes: &[u8]) -> Set<Loop> {
    let is_size = |op| matches!(op, Op::Special(Special::GridSize(axis)) if axes.contains(&axis));
    let steps = computed_from(f, order, is_size);
    let outermost = order.loops.all.iter().filter(|(_, data)| data.parent.is_none());
    let strides = |&it: &Loop| strides_by(f, &order.blocks_of(it), |step| steps.contains(step));
    outermost.map(|(it, _)| it).filter(strides).collect()
}

fn computed_from(f: &Function, order: &Order, is_source: impl Fn(Op) -> bool) -> Set<Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let sources = insts.filter(|inst| is_source(inst.op)).map(|inst| inst.results[0]);
    Dependence::new(f, &order.blocks, |inst| inst.op.is_pure()).after(sources)
}

/// Whether a loop moves through global memory by adding a value that `is_step` accepts.
fn strides_by(f: &Function, blocks: &[Block], is_step: impl Fn(Value) -> bool) -> bool {
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let dependence = Dependence::new(f, blocks, |inst| inst.op.is_pure());
    let params = || f.blocks[blocks[0]].params.iter().copied();
    let (moving, carried) = (dependence.after(params()), dependence.before(params()));
    let steps = |inst: &&Inst| {
        inst.op == Op::Int(IntOp::Add)
            && carried.contains(inst.results[0])
            && inst.args.iter().any(|&arg| moving.contains(arg))
            && inst.args.iter().any(|&arg| !moving.contains(arg) && is_step(arg))
    };
    let strided = dependence.after(insts().filter(steps).map(|inst| inst.results[0]));
    insts().any(|inst| match inst.op {
        Op::Load(access) | Op::Store(access) => {
            matches!(access.space, Space::Global | Space::Generic) && strided.contains(inst.args[0])
        }
        _ => false,
    })
}

/// Whether all threads that start the stage at `start` get to `entry`, if any does.
pub fn is_reached_by_all(
    f: &Function,
    order: &Order,
    flow: &Flow,
    [start, entry]: [Block; 2],
) -> bool {
    let goes_on = |&block: &Block| !matches!(f.blocks[block].end, Terminator::Exit);
    let before = order.between(start, entry).split_last().map_or(&[][..], |(_, before)| before);
    flow.waiting[entry].is_empty() && before.iter().all(goes_on)
}
