//! Gives a loop such as `for (i = lane; i < n; i += 32)` a copy for the trips that all lanes make.
//!
//! Those are all but the last. They need no masks, and nothing is kept for lanes that have left.

use crate::analysis::{Flow, Order, Scope, Strides, rare_blocks};
use crate::ir::{Block, Builder, Edge, Function, Inst, Op, Set, Shortcut, Terminator, Type, Value};

/// The most instructions that are copied for a kernel.
const MOST_COPIED: usize = 320;

/// `f` must be in loop form, and stays so.
pub fn run(f: &mut Function, scope: &Scope) {
    let order = Order::new(f);
    if order.loops.all.is_empty() {
        return;
    }
    let flow = Flow::in_scope(f, &order, scope);
    let (strides, rare) = (Strides::new(f, &order, &flow), rare_blocks(f, &order));
    let mut budget = MOST_COPIED;
    for (this, data) in order.loops.all.iter() {
        let blocks = order.blocks_of(this);
        let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let size: usize =
            insts.map(|it| if flow.is_scattered(f, it) { scope.width as usize } else { 1 }).sum();
        if size <= budget
            && !rare.contains(data.header)
            && blocks.iter().all(|&it| order.loops.innermost[it] == Some(this) && is_plain(f, it))
            && let Some(test) = counting_test(f, &flow, &strides, &blocks)
        {
            budget -= size;
            add_copy(f, &order, &blocks, test);
        }
    }
}

fn is_plain(f: &Function, block: Block) -> bool {
    let may_copy = |op: Op| {
        op.is_pure()
            || matches!(op, Op::Load(_) | Op::Store(_) | Op::Prefetch | Op::TrapIf(_))
            || matches!(op, Op::Collective(_) | Op::ActiveLanes | Op::Restore(_))
    };
    f.blocks[block].insts.iter().all(|inst| may_copy(inst.op))
}

/// The block that repeats or leaves, if lanes part from the loop only there, and seldom.
fn counting_test(f: &Function, flow: &Flow, strides: &Strides, blocks: &[Block]) -> Option<Block> {
    let &[.., last, latch] = blocks else { return None };
    let parts = |&block: &Block| {
        flow.diverges(f, block) && !f.blocks[block].end.successors().all(|to| blocks.contains(&to))
    };
    let end = &f.blocks[last].end;
    let suits = blocks.iter().copied().filter(parts).eq([last])
        && end.successors().any(|to| to == latch)
        && f.blocks[latch].is_empty()
        && flow.waiting[last].iter().all(|it| !blocks.contains(it))
        && strides.of(end.condition()?).is_some();
    suits.then_some(last)
}

/// A full gang enters the copy, and goes on in the loop itself once any lane may leave.
fn add_copy(f: &mut Function, order: &Order, blocks: &[Block], test: Block) {
    let (header, latch) = (blocks[0], blocks[blocks.len() - 1]);
    let copies = f.copy_blocks(blocks);
    let general = f.new_forwarder(header);
    let is_full =
        |b: &Builder<'_>, all: Value| b.emit(Op::Shortcut(Shortcut::IsFull), &[all], Type::I1);

    for &before in order.cfg.preds[header].iter().filter(|&&it| it != latch) {
        let Terminator::Jump(enter) = f.blocks[before].end.clone() else {
            unreachable!("the way into a loop only jumps")
        };
        let into_copy = f.new_forwarder(copies[&header]);
        let ways = [into_copy, general].map(|to| Edge { to, ..enter.clone() });
        let b = Builder::new(f, before);
        b.leave(Terminator::Branch(is_full(&b, b.int(Type::I1, 1)), ways));
    }

    let (test, latch) = (copies[&test], copies[&latch]);
    let Terminator::Branch(condition, mut edges) = f.blocks[test].end.clone() else {
        unreachable!("it tests")
    };
    let stays = usize::from(edges[1].to == latch);
    edges[stays] = Edge { to: general, ..f.blocks[latch].end.edges()[0].clone() };
    // The lanes that pass are found only where that is needed.
    let is_test = |it: &&Inst| it.op.is_pure() && it.results[0] == condition;
    let (again, parting) = (f.blocks[test].insts.iter().find(is_test).cloned(), f.new_block());
    let b = Builder::new(f, parting);
    let by_lane = again.map_or(condition, |it| b.emit(it.op, &it.args, Type::I1));
    b.leave(Terminator::Branch(by_lane, edges));
    let inside: Set<Value> = copies.values().flat_map(|&it| f.blocks[it].definitions()).collect();
    let leave = pass_as_parameters(f, parting, &inside);
    let b = Builder::new(f, test);
    let all_stay = is_full(&b, if stays == 0 { condition } else { b.not(condition) });
    b.leave(Terminator::Branch(all_stay, [latch.into(), leave]));
}

/// Gives a block a parameter for each of `values` that it uses, and returns the edge to it.
fn pass_as_parameters(f: &mut Function, to: Block, values: &Set<Value>) -> Edge {
    let used: Set<Value> = f.blocks[to].uses().filter(|&it| values.contains(it)).collect();
    let args: Vec<Value> = used.iter().collect();
    let params: Vec<Value> = args.iter().map(|&it| f.new_like(it)).collect();
    let rename = |value| args.iter().position(|&it| it == value).map_or(value, |at| params[at]);
    let data = &mut f.blocks[to];
    data.insts.iter_mut().flat_map(|it| &mut it.args).for_each(|arg| *arg = rename(*arg));
    data.end.map_uses(rename);
    data.params = params;
    Edge { to, args }
}
