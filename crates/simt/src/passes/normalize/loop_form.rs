//! Puts a function in the form that gangs need.
//!
//! Each loop is entered from one block and repeated from one block, both of which only jump. What
//! outlives it passes through the parameters of its exits. No two edges share a bare exit, since
//! lanes need not meet in order to leave.

use super::ssa;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, BlockData, Function, Terminator};

pub fn run(f: &mut Function) {
    let cfg = Cfg::new(f);
    for data in Loops::new(&cfg).all.values() {
        let mut outside = cfg.preds[data.header].to_vec();
        outside.retain(|pred| !data.latches.contains(pred));
        funnel(f, &outside, data.header);
        let only_repeats = |latch: Block| {
            let data = &f.blocks[latch];
            data.is_empty()
                && matches!(data.end, Terminator::Jump(_))
                && cfg.preds[latch].len() == 1
        };
        if !matches!(data.latches[..], [latch] if only_repeats(latch)) {
            funnel(f, &data.latches, data.header);
        }
    }
    for block in cfg.blocks {
        let mut end = f.blocks[block].end.clone();
        for edge in end.edges_mut() {
            let target = &f.blocks[edge.to];
            if target.is_empty() && target.end.edges().is_empty() {
                edge.to = f.blocks.push(target.clone());
            }
        }
        f.blocks[block].end = end;
    }
    ssa::close_loops(f);
}

/// Leads all edges from `preds` to `header` through one new block.
fn funnel(f: &mut Function, preds: &[Block], header: Block) {
    if let [pred] = *preds {
        let mut end = f.blocks[pred].end.clone();
        let mut edges = end.edges_mut().iter_mut().filter(|edge| edge.to == header);
        if let (Some(edge), None) = (edges.next(), edges.next()) {
            let jump = BlockData { end: Terminator::Jump(edge.clone()), ..BlockData::default() };
            *edge = f.blocks.push(jump).into();
            f.blocks[pred].end = end;
            return;
        }
    }
    let forwarder = f.new_forwarder(header);
    preds.iter().for_each(|&pred| f.redirect(pred, header, forwarder));
}
