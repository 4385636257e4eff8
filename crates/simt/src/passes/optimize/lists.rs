//! Fetches ahead where [a lane](super::lane_loops) starts on its list, since the lists of later
//! lanes most likely follow it. A hint in each trip cost a sparse product a tenth of its speed.

use rustc_hash::FxHashMap;

use crate::analysis::LoopValues;
use crate::ir::{Access, Block, Builder, Function, Inst, IntOp, Op, Space, Type, Value, Values};

const PREFETCH_BYTES: u64 = 3072;

/// `blocks` are those of a loop in loop form, which is entered from `before`.
pub fn prefetch(f: &mut Function, before: Block, blocks: &[Block]) {
    let (on, definitions) = (LoopValues::new(f, blocks), f.definitions(blocks));
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let mut roots = Vec::new();
    for inst in insts() {
        if let Op::Load(Access { space: Space::Global, volatile: false, .. }) = inst.op {
            let sum = f.with_constant(&definitions, IntOp::Add, inst.args[0]);
            let root = sum.map_or(inst.args[0], |it| it.0);
            if on.moving.contains(root) && !on.fetched.contains(root) && !roots.contains(&root) {
                roots.push(root);
            }
        }
    }
    let own = blocks.iter().flat_map(|&block| f.blocks[block].definitions());
    let mut trip = FirstTrip {
        known: own.map(|it| (it, None)).collect(),
        steps: insts().filter(|it| it.op.is_pure()).map(|it| (it.results[0], it.clone())).collect(),
    };
    trip.known.extend(f.passed_by(before).map(|(param, arg)| (param, Some(arg))));
    let b = Builder::new(f, before);
    for first in roots.into_iter().filter_map(|it| trip.value(&b, it)) {
        b.push(Op::Prefetch, &[first, b.int(Type::I64, PREFETCH_BYTES)], &[]);
    }
}

struct FirstTrip {
    /// Each of the loop's values, with its copy once it has one.
    known: FxHashMap<Value, Option<Value>>,
    steps: FxHashMap<Value, Inst>,
}

impl FirstTrip {
    /// Computes before the loop what a value will be in its first trip.
    fn value(&mut self, b: &Builder<'_>, value: Value) -> Option<Value> {
        let Some(&known) = self.known.get(&value) else { return Some(value) };
        known.or_else(|| {
            let step = self.steps.remove(&value)?;
            let args = step.args.iter().map(|&it| self.value(b, it)).collect::<Option<Values>>()?;
            let copy = b.emit(step.op, &args, b.ty(value));
            self.known.insert(value, Some(copy));
            Some(copy)
        })
    }
}
