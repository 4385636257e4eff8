//! Finds the loops whose trips wait for the divider, while the other units have time to spare.

use cranelift_entity::SecondaryMap;

use super::{Flow, Loop, Order};
use crate::ir::{FloatOp, Function, Inst, Op, Set};

/// About what a register of roots or quotients takes.
const DIVIDER_CYCLES: i64 = 11;

pub fn divider_bound(f: &Function, order: &Order, flow: &Flow) -> Set<Loop> {
    let mut waiting: SecondaryMap<Loop, i64> = SecondaryMap::new();
    for &block in &order.blocks {
        let Some(this) = order.loops.innermost[block] else { continue };
        let is_vector =
            |inst: &&Inst| inst.results.iter().any(|&it| flow.shape(f, it).stride().is_none());
        for inst in f.blocks[block].insts.iter().filter(is_vector) {
            let divides = matches!(inst.op, Op::Float(FloatOp::Div | FloatOp::Sqrt));
            waiting[this] += if divides { DIVIDER_CYCLES } else { -1 };
        }
    }
    order.loops.all.keys().filter(|&it| waiting[it] > 0).collect()
}
