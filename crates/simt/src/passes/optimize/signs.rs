//! Drops the care for negative numbers where there are none.
//!
//! With `int i = threadIdx.x`, nvcc rounds `i / 32` and `i % 32` toward zero. That would hide that the
//! one is the same throughout a warp, and that the other counts its lanes.

use crate::analysis::{AtMost, Cfg};
use crate::ir::{Function, Inst, IntOp, Op};
use crate::options::{BlockShape, Options, Trust};
use crate::runtime::reach::MOST_TRUSTED_THREADS;

/// Returns whether it changed anything.
pub fn run(f: &mut Function, options: &Options) -> bool {
    let blocks = Cfg::new(f).blocks;
    let is_signed = |inst: &Inst| inst.op == Op::Int(IntOp::Shr { signed: true });
    if !blocks.iter().flat_map(|&it| &f.blocks[it].insts).any(is_signed) {
        return false;
    }
    let most_blocks = match options.block {
        BlockShape::Exact([x, ..]) if options.trust > Trust::Nothing => {
            MOST_TRUSTED_THREADS.checked_div(x)
        }
        _ => None,
    };
    let (bounds, mut changed) = (AtMost::in_grid(f, options.block, most_blocks), false);
    for block in blocks {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        for inst in insts.iter_mut().filter(|it| matches!(it.op, Op::Int(IntOp::Shr { .. }))) {
            let result = inst.results[0];
            if bounds.of(f, result).0 == Some(0) {
                (*inst, changed) = (Inst::copy(result, f.int(f.ty(result), 0)), true);
            }
        }
        f.blocks[block].insts = insts;
    }
    changed
}
