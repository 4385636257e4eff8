//! Drops the flushes, clamps and tests for NaN that [a value's range](Range) makes idle.
//!
//! Under `--use_fast_math` each operation flushes its operands and its result.

use crate::analysis::{Cfg, Range};
use crate::ir::{FloatOp, FloatTest, Function, Inst, Op, Type};

/// Returns whether it changed anything.
pub fn run(f: &mut Function) -> bool {
    let blocks = Cfg::new(f).blocks;
    let is_candidate = |f: &Function, inst: &Inst| {
        use FloatOp::*;
        matches!(
            inst.op,
            Op::Float(Flush | AtLeast | AtMost) | Op::FloatCompare(FloatTest::Unordered)
        ) && f.ty(inst.args[0]) == Type::I32
    };
    if !blocks.iter().flat_map(|&it| &f.blocks[it].insts).any(|inst| is_candidate(f, inst)) {
        return false;
    }
    let (ranges, never, mut changed) = (Range::find(f, &blocks), f.int(Type::I1, 0), false);
    for block in blocks {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        for inst in insts.iter_mut().filter(|inst| is_candidate(f, inst)) {
            let [a, b] = [0, inst.args.len() - 1].map(|at| ranges.of(f, inst.args[at]));
            let same = match inst.op {
                Op::Float(FloatOp::Flush) if !a.may_be_subnormal() => inst.args[0],
                Op::Float(FloatOp::AtLeast) if a.low >= b.high => inst.args[0],
                Op::Float(FloatOp::AtMost) if a.high <= b.low => inst.args[0],
                Op::FloatCompare(_) if !a.may_be_nan && !b.may_be_nan => never,
                _ => continue,
            };
            (*inst, changed) = (Inst::copy(inst.results[0], same), true);
        }
        f.blocks[block].insts = insts;
    }
    changed
}
