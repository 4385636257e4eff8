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
    use IntOp::{Div, Rem, Shr};
    let blocks = Cfg::new(f).blocks;
    let is_signed = |inst: &Inst| {
        matches!(
            inst.op,
            Op::Int(Shr { signed: true } | Div { signed: true } | Rem { signed: true })
        )
    };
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
        for inst in &mut insts {
            let are_small = || inst.args.iter().all(|&it| bounds.of(f, it).0.is_some());
            match inst.op {
                Op::Int(Shr { .. }) if bounds.of(f, inst.results[0]).0 == Some(0) => {
                    *inst = Inst::copy(inst.results[0], f.int(f.ty(inst.results[0]), 0));
                }
                Op::Int(Div { signed: true }) if are_small() => {
                    inst.op = Op::Int(Div { signed: false })
                }
                Op::Int(Rem { signed: true }) if are_small() => {
                    inst.op = Op::Int(Rem { signed: false })
                }
                _ => continue,
            }
            changed = true;
        }
        f.blocks[block].insts = insts;
    }
    changed
}
