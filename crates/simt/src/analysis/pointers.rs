//! Finds the arguments that a kernel uses as addresses.

use std::collections::BTreeSet;

use super::{Cfg, Dependence};
use crate::ir::{Access, Function, IntOp, Op, Space, Type};

/// The offsets of the 64-bit arguments that are a term of some global access's address.
pub fn pointer_arguments(f: &Function) -> Vec<u32> {
    let blocks = Cfg::new(f).blocks;
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let addresses = insts().filter_map(|inst| match inst.op {
        Op::Load(Access { space, .. }) | Op::Store(Access { space, .. }) | Op::Atomic(_, space) => {
            matches!(space, Space::Global | Space::Generic).then(|| inst.args[0])
        }
        _ => None,
    });
    let sums =
        Dependence::new(f, &blocks, |inst| matches!(inst.op, Op::Int(IntOp::Add) | Op::Select));
    let terms = sums.before(addresses);
    let offsets = insts().filter_map(|inst| match (inst.op, &inst.results[..]) {
        (Op::Argument(offset), &[it]) if f.ty(it) == Type::I64 && terms.contains(it) => {
            Some(offset)
        }
        _ => None,
    });
    offsets.collect::<BTreeSet<u32>>().into_iter().collect()
}
