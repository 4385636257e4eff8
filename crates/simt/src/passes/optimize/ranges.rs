//! Drops the flushes, clamps and tests that [a value's range](Range) makes idle.
//!
//! Under `--use_fast_math` each operation flushes its operands and its result.

use smallvec::SmallVec;

use crate::analysis::{Cfg, Range, RangeRules};
use crate::ir::{Builder, FloatOp, FloatTest, Function, Inst, Op, Rounding, Type, Value};
use crate::options::BlockShape;

/// Returns whether it changed anything.
pub fn run(f: &mut Function, shape: BlockShape) -> bool {
    let blocks = Cfg::new(f).blocks;
    let is_candidate = |inst: &Inst| {
        use FloatOp::*;
        matches!(
            inst.op,
            Op::Float(Flush | AtLeast | AtMost)
                | Op::FloatCompare(FloatTest::Unordered)
                | Op::FloatToWord(_)
        )
    };
    if !blocks.iter().flat_map(|&it| &f.blocks[it].insts).any(is_candidate) {
        return false;
    }
    let (facts, mut changed) = (RangeRules::new(f, &blocks, shape).find(), false);
    for block in blocks {
        for mut inst in std::mem::take(&mut f.blocks[block].insts) {
            if is_candidate(&inst) || matches!(inst.op, Op::FloatCompare(_)) {
                let ranges: SmallVec<[Range; 2]> =
                    inst.args.iter().map(|&it| facts.of(f, it)).collect();
                let b = Builder::new(f, block);
                b.offset.set(inst.offset);
                if let Some(same) = simpler(&b, inst.op, &inst.args, &ranges) {
                    (inst, changed) = (Inst::copy(inst.results[0], same), true);
                }
            }
            f.blocks[block].insts.push(inst);
        }
    }
    changed
}

/// An operation's result, if operands in these ranges have a shorter way to it.
pub fn simpler(b: &Builder<'_>, op: Op, args: &[Value], ranges: &[Range]) -> Option<Value> {
    let x = args.first().copied().filter(|&it| b.ty(it) == Type::I32)?;
    match (op, ranges) {
        (Op::Float(FloatOp::Flush), [a]) if !a.may_be_subnormal() => Some(x),
        (Op::Float(FloatOp::Abs), [a]) if a.low > 0.0 && !a.may_be_nan => Some(x),
        (Op::Float(FloatOp::AtLeast), [a, bound]) if a.low >= bound.high => Some(x),
        (Op::Float(FloatOp::AtMost), [a, bound]) if a.high <= bound.low => Some(x),
        (Op::FloatCompare(test), &[a, other]) => {
            Some(b.int(Type::I1, a.decides(test, other)?.into()))
        }
        (Op::FloatToWord(rounding), [a]) if !a.may_be_nan && a.size().high < i32::MAX as f32 => {
            let whole = match rounding {
                Rounding::Zero => x,
                _ => b.unary(Op::Float(FloatOp::ToIntegral(rounding)), x),
            };
            Some(b.unary(Op::FloatToInt { signed: true }, whole))
        }
        _ => None,
    }
}
