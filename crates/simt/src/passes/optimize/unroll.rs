//! Writes out the short loops whose trips are known only now.
//!
//! nvcc takes `warpSize` and `blockDim` for variables, so a reduction that halves one of them stays
//! a loop. Written out, its shuffles and masks are constants.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Order;
use crate::ir::{Block, Function, Op, Terminator, Value, evaluate};

/// Enough to halve the largest block.
const MOST_TRIPS: usize = 10;
/// The most instructions that are written for one loop, and for a kernel.
const MOST_IN_LOOP: usize = 400;
const MOST_IN_KERNEL: usize = 1200;

/// `f` must be in loop form. Returns whether it changed anything; the loops are then dead.
pub fn run(f: &mut Function) -> bool {
    let (order, mut budget) = (Order::new(f), MOST_IN_KERNEL);
    for (this, data) in order.loops.all.iter() {
        let blocks = order.blocks_of(this);
        let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let is_step = insts().any(|it| matches!(it.op, Op::Collective(_) | Op::Offer));
        let is_flat = blocks.iter().all(|&block| order.loops.innermost[block] == Some(this));
        if is_step
            && is_flat
            && let Some(&before) =
                order.cfg.preds[data.header].iter().find(|it| !blocks.contains(it))
            && let Some(trips) = trips(f, before, &blocks)
            && let size = trips * insts().count()
            && size <= MOST_IN_LOOP.min(budget)
        {
            budget -= size;
            (0..trips).fold(before, |before, _| peel(f, before, &blocks));
        }
    }
    budget < MOST_IN_KERNEL
}

/// How often the header runs, if constants decide that.
fn trips(f: &Function, before: Block, blocks: &[Block]) -> Option<usize> {
    let mut known: FxHashMap<Value, u64> = FxHashMap::default();
    let of =
        |known: &FxHashMap<Value, u64>, value| f.constant(value).or(known.get(&value).copied());
    for trip in 1..=MOST_TRIPS {
        let from = if trip == 1 { before } else { blocks[blocks.len() - 1] };
        known =
            f.passed_by(from).filter_map(|(param, arg)| Some((param, of(&known, arg)?))).collect();
        for data in blocks.iter().map(|&block| &f.blocks[block]) {
            for inst in data.insts.iter().filter(|it| it.op.is_pure() && !it.args.is_empty()) {
                let args: Option<SmallVec<[u64; 3]>> =
                    inst.args.iter().map(|&it| of(&known, it)).collect();
                if let Some(bits) = args.and_then(|it| evaluate(inst.op, f.ty(inst.args[0]), &it)) {
                    known.insert(inst.results[0], bits & f.ty(inst.results[0]).ones());
                }
            }
            if let Terminator::Branch(condition, edges) = &data.end
                && let Some(holds) = of(&known, *condition)
                && !blocks.contains(&edges[usize::from(holds == 0)].to)
            {
                return Some(trip);
            }
        }
    }
    None
}

/// Puts one trip between `before` and the loop. Returns the block that now comes before it.
pub fn peel(f: &mut Function, before: Block, blocks: &[Block]) -> Block {
    let (copies, header) = (f.copy_blocks(blocks), blocks[0]);
    let latch = copies[&blocks[blocks.len() - 1]];
    f.blocks[before].end.edges_mut()[0].to = copies[&header];
    f.blocks[latch].end.edges_mut()[0].to = header;
    latch
}
