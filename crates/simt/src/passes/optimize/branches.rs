//! Removes the branches and jumps that are not needed.

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Edge, Function, Inst, IntOp, Op, Terminator};

/// Running this few instructions for nothing costs less than testing a mask.
const SPECULATED: usize = 6;

/// The same for checked code, where a branch that only chooses a value should be no use of its condition.
const SPECULATED_WHEN_CHECKED: usize = 96;

/// Says whether anything changed that could let values fold further.
pub fn run(f: &mut Function) -> bool {
    remove(f, |insts| {
        // Selects are mostly what is left of inner branches, as in a `switch`.
        let is_integer = |it: &Inst| matches!(it.op, Op::Int(_) | Op::Compare(_) | Op::Select);
        let is_free = |it: &&Inst| it.op == Op::Select && insts.iter().all(is_integer);
        insts.len() <= 2 * SPECULATED
            && insts.len() - insts.iter().filter(is_free).count() <= SPECULATED
            && insts.iter().all(|inst| is_cheap(inst.op))
    })
}

/// Turns branches around arithmetic into selects, whatever they cost.
pub fn run_for_checks(f: &mut Function) -> bool {
    remove(f, |insts| {
        insts.len() <= SPECULATED_WHEN_CHECKED && insts.iter().all(|inst| inst.op.is_pure())
    })
}

/// Whether these instructions may run for lanes that would have skipped them.
type MayRunEarly = fn(&[Inst]) -> bool;

fn remove(f: &mut Function, may_run_early: MayRunEarly) -> bool {
    let cfg = Cfg::new(f);
    let mut changed = false;
    for &block in cfg.blocks.iter().rev() {
        changed |= remove_branch(f, &cfg, block, may_run_early);
    }
    let cfg = Cfg::new(f);
    for &block in &cfg.blocks {
        // A block with parameters waits for the next round, which removes them.
        while let Terminator::Jump(edge) = &f.blocks[block].end
            && edge.args.is_empty()
            && cfg.preds[edge.to].len() == 1
        {
            let next = edge.to;
            let mut next = std::mem::take(&mut f.blocks[next]);
            f.blocks[block].insts.append(&mut next.insts);
            f.blocks[block].end = next.end;
        }
    }
    changed
}

fn remove_branch(f: &mut Function, cfg: &Cfg, block: Block, may_run_early: MayRunEarly) -> bool {
    let Terminator::Branch(condition, edges) = f.blocks[block].end.clone() else { return false };
    if let Some(holds) = f.constant(condition) {
        f.blocks[block].end = Terminator::Jump(edges[usize::from(holds == 0)].clone());
        return true;
    }
    // Where each edge leads, if the block that it enters can run early.
    let beyond = edges.clone().map(|edge| {
        let side = &f.blocks[edge.to];
        match &side.end {
            Terminator::Jump(on)
                if may_run_early(&side.insts)
                    && side.params.is_empty()
                    && cfg.preds[edge.to][..] == [block] =>
            {
                (Some(edge.to), on.clone())
            }
            _ => (None, edge),
        }
    });
    let [(yes_side, yes), (no_side, no)] = beyond;
    if yes.to != no.to {
        return false;
    }
    for (side, holds) in [(yes_side, true), (no_side, false)] {
        let Some(side) = side else { continue };
        for mut inst in std::mem::take(&mut f.blocks[side].insts) {
            if matches!(inst.op, Op::Count(_)) {
                let b = Builder::new(f, block);
                let comes = if holds { condition } else { b.not(condition) };
                inst.args[0] = b.and(comes, inst.args[0]);
            }
            f.blocks[block].insts.push(inst);
        }
    }
    let b = Builder::new(f, block);
    let choose = |(&yes, &no)| if yes == no { no } else { b.select(condition, yes, no) };
    let args = yes.args.iter().zip(&no.args).map(choose).collect();
    f.blocks[block].end = Terminator::Jump(Edge { to: yes.to, args });
    true
}

fn is_cheap(op: Op) -> bool {
    use crate::ir::FloatOp;
    let slow = matches!(
        op,
        Op::Int(IntOp::Div { .. } | IntOp::Rem { .. } | IntOp::MulHigh { .. })
            | Op::Float(FloatOp::Div | FloatOp::Sqrt)
            | Op::DirectedFma(_)
    );
    op.is_pure() && !slow || matches!(op, Op::Count(_))
}
