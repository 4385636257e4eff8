//! Finds the blocks whose lanes are known without keeping count of them.

use crate::analysis::{Flow, Loop, Order, Strides};
use crate::ir::{
    Block, BlockData, Definitions, Function, Inst, Op, Set, Shortcut, Terminator, Value,
};

/// How deep the logic of a predicate is followed.
const DEPTH: u32 = 8;

/// Whether every lane that runs the anchor of `block` goes on to run `block`, and just once.
pub fn rejoins_anchor(f: &Function, order: &Order, block: Block) -> bool {
    let Some(anchor) = order.anchor[block].filter(|_| !order.loops.is_header(block)) else {
        return false;
    };
    let stays = |&before: &Block| match &f.blocks[before].end {
        Terminator::Exit | Terminator::Suspend(..) => false,
        end => end.successors().all(|to| order.position[to] <= order.position[block]),
    };
    order.between(anchor, block).split_last().is_some_and(|(_, before)| before.iter().all(stays))
}

/// The blocks of a region that all of its lanes run together, if they run them at all.
pub fn undivided(
    f: &Function,
    order: &Order,
    flow: &Flow,
    blocks: &[Block],
    rejoining: &Set<Block>,
) -> Set<Block> {
    let mut found: Set<Block> = blocks.iter().copied().collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in blocks {
            let passes_all = |&pred: &Block| found.contains(pred) && !flow.diverges(f, pred);
            let holds = match order.anchor[block] {
                Some(anchor) if rejoining.contains(block) => found.contains(anchor),
                _ => order.cfg.preds[block].iter().all(passes_all),
            };
            changed |= !holds && found.remove(block);
        }
    }
    found
}

/// The blocks of a region that follow a test for [all lanes](Shortcut::IsFull), and still have them.
pub fn proved_full(
    f: &Function,
    order: &Order,
    flow: &Flow,
    blocks: &[Block],
    rejoining: &Set<Block>,
) -> Set<Block> {
    let follows_test = |block: Block| {
        let &[pred] = &order.cfg.preds[block][..] else { return false };
        let BlockData { insts, end, .. } = &f.blocks[pred];
        let is_test = |it: &Inst| {
            matches!(it.op, Op::Shortcut(Shortcut::IsFull | Shortcut::IsWhole))
                && Some(it.results[0]) == end.condition()
        };
        insts.iter().any(is_test) && end.edges()[0].to == block
    };
    let mut found: Set<Block> = Set::new();
    for &block in blocks {
        let passes_all =
            |&pred: &Block| (found.contains(pred) || follows_test(pred)) && !flow.diverges(f, pred);
        let preds = &order.cfg.preds[block];
        let inherits = match order.anchor[block] {
            Some(anchor) if rejoining.contains(block) => found.contains(anchor),
            _ => !preds.is_empty() && preds.iter().all(passes_all),
        };
        if inherits || follows_test(block) {
            found.insert(block);
        }
    }
    found
}

/// The blocks that one [elected](Op::Elect) lane runs alone.
pub fn elected(f: &Function, order: &Order) -> Set<Block> {
    let mut found = Set::new();
    for (this, data) in order.loops.all.iter() {
        let BlockData { insts, end, .. } = &f.blocks[data.header];
        if insts.iter().any(|it| it.op == Op::Elect && Some(it.results[0]) == end.condition()) {
            let is_inside = |&block: &Block| order.cfg.dominates(end.edges()[0].to, block);
            found.extend(order.blocks_of(this).into_iter().filter(is_inside));
        }
    }
    found
}

/// The blocks whose lanes are chosen by what they have loaded. The others mostly have all or none.
pub fn erratic(f: &Function, order: &Order, strides: &Strides, ragged: &Set<Loop>) -> Set<Block> {
    let (mut found, definitions) = (Set::new(), f.definitions(&order.blocks));
    for &block in &order.blocks {
        let parts = |&pred: &Block| {
            found.contains(pred)
                || f.blocks[pred]
                    .end
                    .condition()
                    .is_some_and(|it| !is_tidy(&definitions, strides, it, DEPTH))
        };
        let is_erratic = match order.anchor[block] {
            _ if order.loops.around(block).any(|it| ragged.contains(it)) => true,
            Some(anchor) if rejoins_anchor(f, order, block) => found.contains(anchor),
            _ => order.cfg.preds[block].iter().any(parts),
        };
        if is_erratic {
            found.insert(block);
        }
    }
    found
}

/// Whether a predicate only compares values that step evenly.
fn is_tidy(definitions: &Definitions<'_>, strides: &Strides, test: Value, depth: u32) -> bool {
    let by_parts = |inst: &Inst| match inst.op {
        Op::Compare(_) => inst.args.iter().all(|&it| strides.of(it).is_some()),
        Op::Int(_) => inst.args.iter().all(|&it| is_tidy(definitions, strides, it, depth - 1)),
        _ => false,
    };
    strides.of(test).is_some() || depth > 0 && definitions[test].is_some_and(by_parts)
}
