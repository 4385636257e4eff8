//! Proves that a kernel uses its ids along x only as the thread's column.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Inst, IntOp, Op, Special, Value};

/// `thread * threadIdx.x + block * blockIdx.x`, which may be added to something that the column decides.
#[derive(Clone, Copy, Default)]
struct Terms {
    thread: u64,
    block: u64,
    has_more: bool,
}

/// Whether the ids along x are only summed and scaled, until they come in the ratio of a column.
pub fn knows_only_columns(f: &Function, blocks: &[Block], columns: u32) -> bool {
    // The only thread's x is the constant 0.
    if columns == 1 {
        return true;
    }
    let mut unfinished: FxHashMap<Value, Terms> = FxHashMap::default();
    for data in blocks.iter().map(|&block| &f.blocks[block]) {
        for inst in &data.insts {
            let is_id = matches!(inst.op, Op::Special(Special::ThreadId(0) | Special::BlockId(0)));
            if !is_id && !inst.args.iter().any(|it| unfinished.contains_key(it)) {
                continue;
            }
            let Some(terms) = terms_of(f, inst, &unfinished, columns) else { return false };
            let excess = terms.block.wrapping_sub(terms.thread.wrapping_mul(columns.into()));
            if excess & f.ty(inst.results[0]).ones() != 0 {
                unfinished.insert(inst.results[0], terms);
            }
        }
        if data.end.uses().any(|it| unfinished.contains_key(&it)) {
            return false;
        }
    }
    true
}

fn terms_of(
    f: &Function,
    inst: &Inst,
    unfinished: &FxHashMap<Value, Terms>,
    columns: u32,
) -> Option<Terms> {
    let other = Terms { has_more: true, ..Terms::default() };
    let arg = |index: usize| unfinished.get(&inst.args[index]).copied().unwrap_or(other);
    let times = |terms: Terms, factor: u64| Terms {
        thread: terms.thread.wrapping_mul(factor),
        block: terms.block.wrapping_mul(factor),
        ..terms
    };
    let sum = |a: Terms, b: Terms| Terms {
        thread: a.thread.wrapping_add(b.thread),
        block: a.block.wrapping_add(b.block),
        has_more: a.has_more || b.has_more,
    };
    Some(match inst.op {
        Op::Special(Special::ThreadId(0)) => Terms { thread: 1, ..Terms::default() },
        Op::Special(Special::BlockId(0)) => Terms { block: 1, ..Terms::default() },
        Op::Int(IntOp::Add) => sum(arg(0), arg(1)),
        Op::Int(IntOp::Sub) => sum(arg(0), times(arg(1), u64::MAX)),
        Op::Int(IntOp::Mul) => times(arg(0), f.constant(inst.args[1])?),
        Op::Int(IntOp::Shl) => times(arg(0), 1 << f.constant(inst.args[1]).filter(|&it| it < 32)?),
        // No part of a column has wrapped.
        Op::Extend { .. } => Some(arg(0))
            .filter(|it| !it.has_more && it.thread <= 1 && it.block <= columns.into())?,
        _ => return None,
    })
}
