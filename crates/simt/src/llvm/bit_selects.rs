//! Keeps LLVM from fusing a choice between bits, such as `copysign`, with one between lanes.
//!
//! With AVX-512, LLVM 22 makes a masked `vpternlog` of the two, and gives it the wrong truth table.
//! The CPU device finds any that remains, and generates that kernel's code a slower way.

use super::opcodes::Intrinsic;
use super::writer::{Reg, Writer};
use crate::ir::{Block, FloatOp, Function, Inst, IntOp, Op, Set, Value};

/// The values that may be a choice between bits, and may then be blended with others.
pub fn exposed(f: &Function, blocks: &[Block]) -> Set<Value> {
    let blocks = || blocks.iter().map(|&block| &f.blocks[block]);
    let insts = || blocks().flat_map(|data| &data.insts);
    let blends = insts().filter(|inst| {
        matches!(inst.op, Op::Select | Op::Float(FloatOp::Flush)) || !inst.op.is_pure()
    });
    let passed = blocks().flat_map(|data| data.end.edges()).flat_map(|edge| &edge.args);
    let blended: Set<Value> = blends.flat_map(|inst| &inst.args).chain(passed).copied().collect();
    let ands = insts().filter(|inst| inst.op == Op::Int(IntOp::And));
    let masked: Set<Value> = ands.map(|inst| inst.results[0]).collect();
    let joins_bits = |inst: &&Inst| match inst.op {
        Op::Int(IntOp::Or) => true,
        Op::Int(IntOp::Xor) => inst.args.iter().any(|&arg| masked.contains(arg)),
        Op::Int(IntOp::Add) => inst.args.iter().all(|&arg| masked.contains(arg)),
        _ => false,
    };
    let joined = insts().filter(joins_bits).map(|inst| inst.results[0]);
    joined.filter(|&value| blended.contains(value) && f.ty(value).bytes() >= 4).collect()
}

/// The same vector, with no hint to LLVM of where it came from. It costs no instruction.
pub fn fence(w: &Writer, bits: Reg) -> Reg {
    let reals = w.bitcast(bits, bits.ty.with_floats(bits.ty.bits()));
    w.bitcast(w.intrinsic(Intrinsic::Fence, &[reals]), bits.ty)
}
