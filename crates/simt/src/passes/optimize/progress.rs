//! Has a [swept](crate::analysis::sweeps) loop count from zero, and add each thread's start.
//!
//! The count is then one register for the whole block. An index in each gang's state would have left
//! the nearest cache by its next trip, and every load and prefetch would wait for it.

use crate::analysis::{Flow, Order};
use crate::ir::{Block, Function, Inst, IntOp, Op, Value};

/// `f` must be in loop form, and keeps its edges. `flow` compares all threads of a block.
pub fn run(f: &mut Function, order: &Order, flow: &Flow, headers: impl Iterator<Item = Block>) {
    for header in headers {
        let &[a, b] = &order.cfg.preds[header][..] else { continue };
        let ways = if order.is_back_edge(a, header) { [b, a] } else { [a, b] };
        for index in 0..f.blocks[header].params.len() {
            let param = f.blocks[header].params[index];
            let [first, next] = ways.map(|it| f.blocks[it].end.edges()[0].args[index]);
            if !flow.shape(f, param).is_uniform()
                && let Some((block, step)) = find_step(f, order, param, next)
                && flow.shape(f, step).is_uniform()
            {
                let (count, next_count) = (f.new_like(param), f.new_like(param));
                f.blocks[header].params[index] = count;
                f.blocks[header].insts.insert(0, sum(param, first, count));
                f.blocks[block].insts.push(sum(next_count, count, step));
                for (way, passed) in ways.into_iter().zip([f.int(f.ty(param), 0), next_count]) {
                    f.blocks[way].end.edges_mut()[0].args[index] = passed;
                }
            }
        }
    }
}

/// What is added to `param` to give `next`, and where.
fn find_step(f: &Function, order: &Order, param: Value, next: Value) -> Option<(Block, Value)> {
    order.blocks.iter().find_map(|&block| {
        let mut sums = f.blocks[block].insts.iter().filter(|it| it.op == Op::Int(IntOp::Add));
        let args = &sums.find(|it| it.results[0] == next && it.args.contains(&param))?.args;
        Some((block, args[usize::from(args[0] == param)]))
    })
}

fn sum(result: Value, a: Value, b: Value) -> Inst {
    Inst {
        op: Op::Int(IntOp::Add),
        args: [a, b][..].into(),
        results: [result][..].into(),
        offset: 0,
    }
}
