//! Estimates what some blocks cost a gang, and what they would cost one lane in scalar code.

use super::{Flow, Strides};
use crate::ir::{Block, Function, IntOp, Op, Space, Type, Value};
use crate::options::Tuning;

/// In tenths of a cycle, as all here.
pub const UNPREDICTABLE_BRANCH: u32 = 30;

pub struct Estimator<'a> {
    pub f: &'a Function,
    pub flow: &'a Flow,
    pub strides: &'a Strides,
    pub width: u32,
    pub tuning: Tuning,
}

impl Estimator<'_> {
    /// Tenths of a cycle for a gang and for a lane. `None` if a lane cannot run the block alone.
    /// A branch that `leaves` a loop is mostly predicted.
    pub fn block(&self, block: Block, leaves: bool) -> Option<[u32; 2]> {
        let Self { f, flow, strides, width, tuning } = *self;
        let at_once = if tuning == Tuning::Halved { 128 } else { 256 };
        let registers = |value: Value| (width * f.ty(value).bits()).div_ceil(at_once);
        let mut tenths = [0, 0];
        let mut spend =
            |vector: u32, scalar: u32| tenths = [tenths[0] + vector, tenths[1] + scalar];
        for inst in &f.blocks[block].insts {
            let scattered = || !strides.is_dense(inst.args[0]);
            let is_uniform = inst.results.first().is_some_and(|&it| flow.shape(f, it).is_uniform());
            match inst.op {
                Op::Load(access) | Op::Store(access) if access.volatile => return None,
                Op::Load(_) if scattered() => spend(10 * width, 10),
                Op::Store(_) if scattered() => spend(15 * width, 5),
                Op::Store(access) if access.space != Space::Global => {
                    spend(30 * registers(inst.args[1]), 5)
                }
                Op::Load(_) | Op::Store(_) | Op::Restore(_) | Op::Prefetch => spend(10, 5),
                Op::TrapIf(_) | Op::Count(_) => spend(3, 3),
                op if !op.is_pure() => return None,
                _ if is_uniform => spend(3, 3),
                Op::Int(IntOp::Div { .. } | IntOp::Rem { .. }) => spend(30 * width, 70),
                Op::Float(_) => spend(5 * registers(inst.results[0]), 20),
                // Three products of halves, and their sum.
                Op::Int(IntOp::Mul) if f.ty(inst.args[0]) == Type::I64 => {
                    spend(35 * registers(inst.args[0]), 5)
                }
                Op::Truncate => spend(8 * registers(inst.args[0]), 0),
                Op::Compare(_) => spend(4 * registers(inst.args[0]), 3),
                _ => spend(4 * registers(inst.results[0]), 3),
            }
        }
        if flow.diverges(f, block) {
            spend(40, if leaves { 5 } else { UNPREDICTABLE_BRANCH });
        }
        Some(tenths)
    }
}
