//! Tunes the loop in which [a lane](super::lane_loops) walks its list.

use rustc_hash::FxHashMap;

use crate::analysis::{Flow, LoopValues, Order};
use crate::ir::{Access, Block, Builder, Function, Inst, IntOp, Op, Space, Type, Value, Values};

const PREFETCH_BYTES: u64 = 3072;

/// Finds the pointers that step with a counter from that counter, so that one addition moves them all.
/// `blocks` are those of a loop in loop form, which is entered from `before`.
pub fn share_counter(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    before: Block,
    blocks: &[Block],
) {
    let (header, latch) = (blocks[0], blocks[blocks.len() - 1]);
    let definitions = f.definitions(&order.blocks);
    let inside = |op: Op, value: Value| Some(&definitions[value].filter(|it| it.op == op)?.args);
    let of_all_lanes = |value: Value| inside(Op::FirstLane, value).map(|it| it[0]);
    let steps =
        f.passed_by(before).zip(f.passed_by(latch)).filter_map(|((param, first), (_, next))| {
            let (_, step) =
                f.with_constant(&definitions, IntOp::Add, next).filter(|it| it.0 == param)?;
            Some((param, first, step))
        });
    let steps = Vec::from_iter(steps);
    let Some(&(counter, start, _)) = steps.iter().find(|it| it.2 == 1 && f.ty(it.0) == Type::I32)
    else {
        return;
    };
    let follows = |&(pointer, first, step): &(Value, Value, u64)| {
        let sum = inside(Op::Int(IntOp::Add), of_all_lanes(first)?)?;
        let (base, offset) = [(sum[0], sum[1]), (sum[1], sum[0])]
            .into_iter()
            .find(|it| flow.shape(f, it.0).is_uniform())?;
        let (index, scale) = f.with_constant(&definitions, IntOp::Mul, offset)?;
        let index = inside(Op::Extend { signed: true }, index)?[0];
        (scale == step && Some(index) == of_all_lanes(start)).then_some((pointer, base, step))
    };
    let pointers =
        Vec::from_iter(steps.iter().filter(|it| f.ty(it.0) == Type::I64).filter_map(follows));
    if pointers.is_empty() {
        return;
    }
    // With 64 bits, it wraps no sooner than they did.
    let (wide, rest) = (f.new_value(Type::I64), std::mem::take(&mut f.blocks[header].insts));
    let b = Builder::new(f, header);
    let mut values = vec![(counter, b.cast(wide, Type::I32))];
    values.extend(pointers.iter().map(|&(it, base, step)| (it, b.add(base, b.mul(wide, step)))));
    let next = b.add(wide, 1);
    let first = Builder::new(f, before).emit(Op::Extend { signed: true }, &[start], Type::I64);
    for (from, arg) in [(before, first), (latch, next)] {
        f.blocks[from].end.edges_mut()[0].args.push(arg);
    }
    f.blocks[header].params.push(wide);
    f.blocks[header].insts.extend(rest);
    let rename = |value| values.iter().find(|it| it.0 == value).map_or(value, |it| it.1);
    for &block in blocks {
        let data = &mut f.blocks[block];
        data.insts.iter_mut().flat_map(|it| &mut it.args).for_each(|it| *it = rename(*it));
        data.end.map_uses(rename);
    }
}

/// Fetches ahead where a lane starts on its list, since the lists of later lanes most likely follow
/// it. A hint in each trip cost a sparse product a tenth of its speed.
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
