//! Finds the accesses by which a block's rows reach adjacent places, as in a plain transposition.

use super::{Flow, Order, Scope, Shape};
use crate::ir::{Function, Op, Set, Space, Value};

/// Lanes that lie closer share their lines anyway.
const SHORTEST_ROW_BYTES: u64 = 64;

/// The addresses of the global accesses that scatter along x, and step by one element along y.
pub fn column_accesses(f: &Function, order: &Order, flow: &Flow) -> Set<Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_global = |op| matches!(op, Op::Load(it) | Op::Store(it) if it.space == Space::Global);
    let single = insts.filter(|it| is_global(it.op) && it.args.len() + it.results.len() == 2);
    let found = Vec::from_iter(single.filter(|it| flow.is_scattered(f, it)));
    if found.is_empty() {
        return Set::new();
    }
    let along = |axis: usize| {
        let mut thread_id = [Shape::UNIFORM; 3];
        thread_id[axis] = Shape::Linear { stride: 1, zeros: 0 };
        Flow::in_scope(f, order, &Scope { width: 2, thread_id, thread_index: Shape::Varying })
    };
    let [x, y] = [0, 1].map(along);
    let is_long = |stride: i64| stride.unsigned_abs() >= SHORTEST_ROW_BYTES;
    let leaps = found.into_iter().filter(|it| x.shape(f, it.args[0]).stride().is_none_or(is_long));
    leaps
        .filter(|it| !y.is_scattered(f, it))
        .map(|it| it.args[0])
        .filter(|&it| !y.shape(f, it).is_uniform())
        .collect()
}
