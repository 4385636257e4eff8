//! Takes long [rare](crate::analysis::rare_blocks) paths lane by lane, in scalar code.
//!
//! The reduction of a sine's huge argument is full of 128-bit products and local arrays. As vectors
//! it took most of the time to compile its kernel.

use super::lane_loops::{may_run_alone, serialise};
use crate::analysis::{Flow, Order, rare_blocks};
use crate::ir::{Block, Function, Op, Terminator};

/// A shorter path costs less than the loop over its lanes.
const SHORTEST: usize = 48;

/// `f` must be in loop form, and stays so.
pub fn run(f: &mut Function, order: &Order, flow: &Flow) {
    let rare = rare_blocks(f, order);
    for &first in order.blocks.iter().filter(|&&it| rare.contains(it)) {
        let &[fork] = &order.cfg.preds[first][..] else { continue };
        if rare.contains(fork) || order.loops.innermost[fork] != order.loops.innermost[first] {
            continue;
        }
        let later = order.blocks[order.position[first] as usize..].iter().copied();
        let path = Vec::from_iter(later.take_while(|&it| order.cfg.dominates(first, it)));
        if suits(f, order, &path) {
            let before = f.new_forwarder(first);
            f.redirect(fork, first, before);
            serialise(f, flow, before, &path);
            path.iter().for_each(|&it| f.blocks[it].insts.retain(|inst| inst.op != Op::Prefetch));
        }
    }
}

/// Whether it is long, and all lanes leave it for a later block in the loop that it lies in.
fn suits(f: &Function, order: &Order, path: &[Block]) -> bool {
    let first = path[0];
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
    insts().count() >= SHORTEST && insts().all(may_run_alone) && path.iter().all(is_plain)
}
