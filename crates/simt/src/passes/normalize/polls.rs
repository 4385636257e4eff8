//! Makes a loop yield on every trip if it may be waiting for another thread.
//!
//! That is a loop whose exit depends on something that it reads and others can change: an atomic,
//! a volatile load, a load beside a fence, or the clock. The dependence is found as divergence is,
//! with those reads as the only values that vary.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::loop_form;
use crate::analysis::{Flow, Loop, LoopValues, Order, Shape};
use crate::ir::{
    AtomicOp, Block, Builder, Edge, Function, Inst, IntTest, Op, Pause, Set, Space, Terminator,
    Type,
};
use crate::runtime::{Service, Wait};

/// How many further places a loop may try before it yields.
const PROBES: u64 = 31;

/// `f` must be in loop form, and stays so.
pub fn run(f: &mut Function) {
    let order = Order::new(f);
    let loops = &order.loops;
    let instructions = || {
        let blocks = order.blocks.iter().filter(|&&block| loops.innermost[block].is_some());
        blocks.flat_map(|&block| f.blocks[block].insts.iter().map(move |inst| (block, inst)))
    };
    let fences = instructions().filter(|(_, inst)| matches!(inst.op, Op::Fence(_)));
    let fenced: Set<Loop> = fences.flat_map(|(block, _)| loops.around(block)).collect();
    let waits_for_phase = |&&block: &&Block| matches!(f.blocks[block].end, Terminator::Yield(pause, _) if pause.wait == Wait::Phase);
    let waits = order.blocks.iter().filter(waits_for_phase);
    let waits: Set<Loop> = waits.filter_map(|&block| loops.innermost[block]).collect();
    let is_source = |block: Block, inst: &Inst| match inst.op {
        _ if loops.innermost[block].is_some_and(|inner| waits.contains(inner)) => false,
        Op::Load(access) => {
            let beside_fence = loops.innermost[block].is_some_and(|inner| fenced.contains(inner));
            access.volatile || (beside_fence && access.space != Space::Local)
        }
        Op::Atomic(..) => !is_retry(f, &order, block, inst),
        op => matches!(op, Op::Service(Service::Nanoseconds | Service::Malloc)),
    };
    let mut source_in: SecondaryMap<Loop, Option<u32>> = SecondaryMap::new();
    for (block, inst) in instructions().filter(|&(block, inst)| is_source(block, inst)) {
        loops.around(block).for_each(|around| source_in[around] = Some(inst.offset));
    }
    if source_in.values().all(Option::is_none) {
        return;
    }

    // One thread may poll for the others, and pass on what it sees through memory.
    let watches = |block: Block| loops.around(block).any(|around| source_in[around].is_some());
    let mut relays: FxHashSet<Space> = FxHashSet::default();
    let flow = loop {
        let flow = Flow::new(f, &order, |block, inst, flow| {
            let relayed = matches!(inst.op, Op::Load(access) if relays.iter().any(|&s| may_overlap(s, access.space)));
            let steady = inst.args.iter().all(|&arg| flow.shape(f, arg).is_uniform());
            let fresh = watches(block) && (relayed || is_source(block, inst));
            if steady && !fresh { Shape::UNIFORM } else { Shape::Varying }
        });
        let known = relays.len();
        for (block, inst) in instructions().filter(|&(block, _)| watches(block)) {
            let Op::Store(access) = inst.op else { continue };
            let varies = |value: &_| !flow.shape(f, *value).is_uniform();
            let decided = access.space != Space::Global && !flow.waiting[block].is_empty();
            if !varies(&inst.args[0]) && (decided || inst.args[1..].iter().any(varies)) {
                relays.insert(access.space);
            }
        }
        if relays.len() == known {
            break flow;
        }
    };

    let mut polling = Vec::new();
    for (this, data) in loops.all.iter() {
        let (Some(offset), latch) = (source_in[this], data.latches[0]) else { continue };
        let inside = |block: &Block| loops.contains(this, *block);
        let leaves = |block: &&Block| !f.blocks[**block].end.successors().all(|to| inside(&to));
        let exits: Vec<_> = order.between(data.header, latch).iter().filter(leaves).collect();
        let depends =
            |&&block: &&Block| flow.diverges(f, block) || flow.waiting[block].iter().any(inside);
        if (exits.is_empty() || exits.iter().any(depends))
            && matches!(f.blocks[latch].end, Terminator::Jump(_))
        {
            polling.push((this, offset, probes(f, &order, this)));
        }
    }
    let place = |&(this, offset, probes): &(Loop, u32, bool)| {
        (if probes { nest(f, &order, this) } else { loops.all[this].latches[0] }, offset)
    };
    let places = Vec::from_iter(polling.iter().map(place));
    if polling.iter().any(|it| it.2) {
        loop_form::run(f);
    }
    for (block, offset) in places {
        let edge = f.blocks[block].end.edges()[0].clone();
        f.blocks[block].end = Terminator::Yield(Pause { wait: Wait::Turn, offset }, edge);
    }
}

/// Whether a loop only tries one place after another, as in a hash table. It hardly ever waits.
fn probes(f: &Function, order: &Order, this: Loop) -> bool {
    let blocks = order.blocks_of(this);
    let moving = LoopValues::new(f, &blocks).moving;
    let suits = |inst: &Inst| match inst.op {
        Op::Atomic(AtomicOp::CompareExchange, _) => moving.contains(inst.args[0]),
        Op::Load(access) | Op::Store(access) => !access.volatile,
        op => op.is_pure() || matches!(op, Op::Prefetch | Op::Count(_) | Op::Measure(_)),
    };
    blocks.iter().all(|&block| {
        order.loops.innermost[block] == Some(this)
            && f.blocks[block].insts.iter().all(suits)
            && !matches!(f.blocks[block].end, Terminator::Yield(..))
    })
}

/// Makes two loops of one, so that only the outer need yield. Returns the block that repeats that.
fn nest(f: &mut Function, order: &Order, this: Loop) -> Block {
    let (header, latch) = (order.loops.all[this].header, order.loops.all[this].latches[0]);
    let Terminator::Jump(mut again) = std::mem::take(&mut f.blocks[latch].end) else {
        unreachable!("a latch only jumps")
    };
    let outer = f.new_forwarder(header);
    order.cfg.preds[header].iter().for_each(|&pred| f.redirect(pred, header, outer));
    let waiting = f.new_forwarder(outer);
    let leave = Edge { to: waiting, ..again.clone() };

    let (left, all) = (f.new_value(Type::I32), f.int(Type::I32, PROBES));
    f.blocks[header].params.push(left);
    f.blocks[outer].end.edges_mut()[0].args.push(all);
    let b = Builder::new(f, latch);
    again.args.push(b.sub(left, 1));
    b.leave(Terminator::Branch(b.eq(left, 0), [leave, again]));
    waiting
}

fn may_overlap(a: Space, b: Space) -> bool {
    a == b || a == Space::Generic || b == Space::Generic
}

/// Whether this is a compare-and-swap that is tried again with the value that it found, until it
/// succeeds. Such a loop ends by itself when nobody else runs.
fn is_retry(f: &Function, order: &Order, block: Block, inst: &Inst) -> bool {
    let (Op::Atomic(AtomicOp::CompareExchange, _), Some(inner)) =
        (inst.op, order.loops.innermost[block])
    else {
        return false;
    };
    let (expected, found, data) = (inst.args[1], inst.results[0], &order.loops.all[inner]);
    let carried =
        f.blocks[data.header].params.iter().zip(&f.blocks[data.latches[0]].end.edges()[0].args);
    let Terminator::Branch(condition, [success, _]) = &f.blocks[block].end else { return false };
    let tests_success = |test: &Inst| {
        test.op == Op::Compare(IntTest::Equal)
            && test.results[0] == *condition
            && test.args.contains(&expected)
            && test.args.contains(&found)
    };
    carried.into_iter().any(|pair| pair == (&expected, &found))
        && f.blocks[block].insts.iter().any(tests_success)
        && !order.loops.contains(inner, success.to)
}
