//! Gives a short kernel a second version, for gangs that pass `if (i < n)` with all their lanes.
//!
//! Nearly all do. They then need no masks, and no care for the addresses of idle lanes.

use crate::analysis::{Dependence, Flow, Order};
use crate::gang::Gangs;
use crate::ir::{Block, Builder, Function, Op, Shortcut, Special, Terminator, Type, Value};

/// A longer kernel gains too little to be compiled twice.
const MOST_COPIED: usize = 256;

/// `f` must be in loop form, and stays so.
pub fn run(f: &mut Function, gangs: Gangs) {
    let find = |f: &Function| {
        let order = Order::new(f);
        (find_guard(f, &order, &Flow::in_scope(f, &order, &gangs.scope())), order)
    };
    let (guard, side, order) = match find(f) {
        (Some((guard, side)), order) => (guard, side, order),
        (None, _) if gangs.are_full() => return,
        (None, _) => (add_guard(f), 0, Order::new(f)),
    };
    let end = f.blocks[guard].end.clone();
    let inside = end.edges()[side].to;
    let body: Vec<Block> =
        order.blocks.iter().copied().filter(|&it| order.cfg.dominates(inside, it)).collect();
    let insts = || body.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_plain = |op: Op| {
        op.is_pure() || matches!(op, Op::Load(_) | Op::Store(_) | Op::Prefetch | Op::TrapIf(_))
    };
    if insts().count() > MOST_COPIED || !insts().all(|inst| is_plain(inst.op)) {
        return;
    }
    let mut whole = end.edges()[side].clone();
    whole.to = f.copy_blocks(&body)[&inside];
    let (condition, some) = (end.condition().expect("a guard branches"), f.new_block());
    f.blocks[some].end = end;
    let b = Builder::new(f, guard);
    let passes = if side == 0 { condition } else { b.not(condition) };
    let all_pass = b.emit(Op::Shortcut(Shortcut::IsWhole), &[passes], Type::I1);
    f.blocks[guard].end = Terminator::Branch(all_pass, [whole, some.into()]);
}

/// Starts the kernel with a guard that all pass. A gang is then whole if it has all its lanes.
fn add_guard(f: &mut Function) -> Block {
    let (guard, leave, always) = (f.entries[0], f.new_block(), f.int(Type::I1, 1));
    let body = f.split(guard, 0);
    f.blocks[guard].end = Terminator::Branch(always, [body.into(), leave.into()]);
    guard
}

/// The first branch that parts lanes, and the edge that goes on, if the other one leaves.
fn find_guard(f: &Function, order: &Order, flow: &Flow) -> Option<(Block, usize)> {
    let [mut block] = f.entries[..] else { return None };
    let leaves =
        |to: Block| f.blocks[to].is_empty() && matches!(f.blocks[to].end, Terminator::Exit);
    loop {
        let edges = f.blocks[block].end.edges();
        let side = (0..edges.len()).find(|&it| edges.len() == 1 || leaves(edges[1 - it].to))?;
        let next = Some(edges[side].to).filter(|&it| order.cfg.preds[it].len() == 1)?;
        if flow.diverges(f, block) {
            return is_bound(f, order, flow, f.blocks[block].end.condition()?)
                .then_some((block, side));
        }
        block = next;
    }
}

/// Whether a condition depends on the thread's place in the grid, and not on its data.
fn is_bound(f: &Function, order: &Order, flow: &Flow, condition: Value) -> bool {
    let sources = Dependence::new(f, &order.blocks, |inst| inst.op.is_pure()).before([condition]);
    let definitions = f.definitions(&order.blocks);
    let insts = || sources.iter().filter_map(|it| definitions[it]);
    insts().any(|it| matches!(it.op, Op::Special(Special::BlockId(_) | Special::Column)))
        && insts().all(|it| it.op.is_pure() || flow.shape(f, it.results[0]).is_uniform())
}
