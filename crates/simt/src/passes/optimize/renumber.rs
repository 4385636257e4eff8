//! Numbers a function's values and blocks anew, after folding has dropped most of them.
//!
//! Each analysis fills a table up to the highest number. For a kernel with 25 texture fetches, that
//! was a third of the time of all passes.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Set, Value};

/// With fewer values than these, the tables cost less than this pass.
const FEWEST: usize = 4096;

pub fn run(f: &mut Function) {
    if f.value_count() < FEWEST {
        return;
    }
    let kept: Set<Block> = Cfg::new(f).blocks.into_iter().collect();
    let mut new = Function::default();
    (new.slots, new.symbol_bytes) = (f.slots.clone(), f.symbol_bytes.clone());
    let mut blocks: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    kept.iter().for_each(|it| blocks[it] = Some(new.new_block()));
    let block = |old: Block| blocks[old].expect("it is reached");

    // Their order is kept, since it decides that of operands.
    let mentions = kept.iter().flat_map(|it| f.blocks[it].definitions().chain(f.blocks[it].uses()));
    let mut values: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    for old in mentions.collect::<Set<Value>>().iter() {
        values[old] = Some(match f.constant(old) {
            Some(bits) => new.int(f.ty(old), bits),
            None => new.new_value(f.ty(old)),
        });
    }
    let value = |old: Value| values[old].expect("it is mentioned");
    for old in kept.iter() {
        let mut data = std::mem::take(&mut f.blocks[old]);
        let operands =
            data.insts.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.results));
        operands.chain(&mut data.params).for_each(|it| *it = value(*it));
        data.end.map_uses(value);
        data.end.edges_mut().iter_mut().for_each(|edge| edge.to = block(edge.to));
        new.blocks[block(old)] = data;
    }
    new.entries = f.entries.iter().map(|&it| block(it)).collect();
    *f = new;
}
