//! Chooses the regions whose gangs are written out one after another, in place of a loop.
//!
//! Where a region's branches and addresses depend on nothing but the thread, as in the steps of a
//! scan or a tree, each gang's masks and tests then fold away. They were most of its work.

use crate::analysis::{Dependence, Flow, Order};
use crate::ir::{Block, Inst, Op, Space, Special};
use crate::options::Options;
use crate::schedule::{Region, Scheduled};

/// The most instructions that this adds to a kernel.
const BUDGET: usize = 1280;

/// For each region, its gangs if it is unrolled.
pub fn choose(
    kernel: &Scheduled,
    order: &Order,
    flow: &Flow,
    options: &Options,
) -> Vec<Option<u32>> {
    let f = &kernel.function;
    let Some(count) = kernel.gangs.full_count().filter(|_| options.optimize && kernel.lockstep)
    else {
        return vec![None; kernel.regions.len()];
    };
    let mut left = BUDGET;
    let decide = |(number, region): (usize, &Region)| {
        let blocks = order.region(f, number);
        let size: usize = blocks.iter().map(|&block| f.blocks[block].insts.len()).sum();
        let added = size * (count as usize - 1);
        // With its formulas in memos, a region without branches has little left to fold.
        let branches = || blocks.iter().any(|&it| f.blocks[it].end.condition().is_some());
        let fits = (!kernel.has_memos || branches())
            && region.complete
            && added <= left
            && folds(kernel, order, flow, blocks);
        left -= if fits { added } else { 0 };
        fits.then_some(count)
    };
    kernel.regions.iter().enumerate().map(decide).collect()
}

fn folds(kernel: &Scheduled, order: &Order, flow: &Flow, blocks: &[Block]) -> bool {
    let f = &kernel.function;
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_unknown = |inst: &&Inst| match inst.op {
        Op::Special(special) => {
            !matches!(special, Special::ThreadId(_) | Special::ThreadIndex | Special::WarpLane)
        }
        op => !op.is_pure() || matches!(op, Op::Argument(_)),
    };
    let unknown = Dependence::new(f, blocks, |_| true)
        .after(insts().filter(is_unknown).flat_map(|inst| inst.results.clone()));
    let suits = |inst: &Inst| match inst.op {
        Op::Load(access) | Op::Store(access) => {
            access.space == Space::Shared
                && !unknown.contains(inst.args[0])
                && !flow.is_scattered(f, inst)
        }
        op => op.is_pure() || matches!(op, Op::Save(_) | Op::Restore(_) | Op::Count(_)),
    };
    let is_straight = |&block: &Block| {
        order.loops.innermost[block].is_none()
            && f.blocks[block].end.condition().is_none_or(|it| !unknown.contains(it))
    };
    insts().all(suits) && blocks.iter().all(is_straight)
}
