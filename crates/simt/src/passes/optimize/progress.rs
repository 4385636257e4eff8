//! Has a loop that spans regions count its trips, and compute each thread's indices from that.
//!
//! The count is one register for the whole block. An index in each gang's state may have left the
//! nearest cache by its next trip, and every load and prefetch would wait for it. It would also hide
//! its form from [tile copies](super::tile_copies).

use crate::analysis::{Dependence, Flow, Loop, Order, Origin, Zeros};
use crate::ir::{Block, Builder, Function, Inst, IntOp, Op, Set, Space, Type, Value};
use crate::options::BlockShape;
use crate::passes::normalize::dead_code;

/// Takes the loops around `entries`. `f` must be in loop form, and keeps its edges. `flow` compares
/// all threads of a block.
pub fn run(f: &mut Function, order: &Order, flow: &Flow, entries: &[Block], shape: BlockShape) {
    let has_short_rows = matches!(shape, BlockShape::Exact([x, y, z]) if x < 32 && y * z > 1);
    let loops: Set<Loop> = entries.iter().flat_map(|&entry| order.loops.around(entry)).collect();
    let (mut origins, mut has_changed) = (None, false);
    for this in loops.iter() {
        let blocks = order.blocks_of(this);
        let &[a, b] = &order.cfg.preds[blocks[0]][..] else { continue };
        // Each row's indices would be computed apart, unless a tile's copy takes their place.
        if has_short_rows && computes_on_loads(f, &blocks) {
            continue;
        }
        let ways = if order.loops.contains(this, a) { [b, a] } else { [a, b] };
        let mut counters = find_counters(f, flow, &blocks, ways);
        // A product is never taken for the distance to another allocation, which a step may be.
        counters.retain(|it| {
            let origins = origins.get_or_insert_with(|| Origin::find(f, &Zeros::find(f)));
            origins.of(f, it.step) == Origin::Number
        });
        if !counters.is_empty() {
            replace(f, blocks[0], ways, &counters);
            has_changed = true;
        }
    }
    if has_changed {
        dead_code::run(f);
    }
}

fn computes_on_loads(f: &Function, blocks: &[Block]) -> bool {
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let loads = insts().filter(|it| matches!(it.op, Op::Load(it) if it.space != Space::Shared));
    let loaded =
        Dependence::new(f, blocks, |_| false).after(loads.flat_map(|it| it.results.clone()));
    insts().any(|it| it.op.is_pure() && it.args.iter().any(|&arg| loaded.contains(arg)))
}

/// A parameter that starts with each thread's own value, and moves alike in all.
struct Counter {
    index: usize,
    first: Value,
    step: Value,
    /// What computes the step, if that is done in the loop.
    recipe: Option<Inst>,
}

fn find_counters(f: &Function, flow: &Flow, blocks: &[Block], ways: [Block; 2]) -> Vec<Counter> {
    let inside: Set<Value> = blocks.iter().flat_map(|&it| f.blocks[it].definitions()).collect();
    let definitions = f.definitions(blocks);
    let counter = |(index, &param): (usize, &Value)| {
        let [first, next] = ways.map(|it| f.blocks[it].end.edges()[0].args[index]);
        let sum = definitions[next].filter(|it| it.op == Op::Int(IntOp::Add))?;
        let step = sum.args[1 - sum.args.iter().position(|&it| it == param)?];
        let is_uniform = |it| flow.shape(f, it).is_uniform();
        let recipe = definitions[step].cloned();
        let is_steady = match &recipe {
            Some(it) => it.op.is_pure() && !it.args.iter().any(|&arg| inside.contains(arg)),
            None => !inside.contains(step),
        };
        (!is_uniform(param) && is_uniform(step) && is_steady).then_some(Counter {
            index,
            first,
            step,
            recipe,
        })
    };
    f.blocks[blocks[0]].params.iter().enumerate().filter_map(counter).collect()
}

fn replace(f: &mut Function, header: Block, ways: [Block; 2], counters: &[Counter]) {
    let (params, body) =
        (f.blocks[header].params.clone(), std::mem::take(&mut f.blocks[header].insts));
    let b = Builder::new(f, header);
    let trips = b.new_value(Type::I64);
    for &Counter { index, first, step, ref recipe } in counters {
        let step = recipe.as_ref().map_or(step, |it| b.emit(it.op, &it.args, b.ty(step)));
        let moved = b.mul(b.cast(trips, b.ty(step)), step);
        b.push(Op::Int(IntOp::Add), &[first, moved], &[params[index]]);
    }
    f.blocks[header].insts.extend(body);
    let b = Builder::new(f, ways[1]);
    let passed = [b.int(Type::I64, 0), b.add(trips, 1)];
    let swap = |list: &mut Vec<Value>, last: Value| {
        counters.iter().rev().for_each(|it| _ = list.remove(it.index));
        list.push(last);
    };
    swap(&mut f.blocks[header].params, trips);
    for (way, value) in ways.into_iter().zip(passed) {
        swap(&mut f.blocks[way].end.edges_mut()[0].args, value);
    }
}
