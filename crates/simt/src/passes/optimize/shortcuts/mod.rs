//! Gives long formulas a shortcut for ordinary numbers.
//!
//! A third of `powf` or `sin` deals with NaNs, infinities and numbers that are tiny or huge, and its
//! branches keep neighbouring formulas apart. A shortcut is one block that leaves all that out, and
//! tests at its end that it was right to. If any lane was not, the gang takes the long way, and so
//! do the next few. Neither way has done anything but compute and read tables until then.

mod guesses;
mod lookups;
mod quadrants;
mod straight;
mod stretch;

use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, RangeRules};
use crate::gang::Gangs;
use crate::ir::{
    Block, BlockData, Builder, Edge, Function, Inst, Op, Shortcut, Terminator, Type, Value,
};
use crate::passes::normalize::dead_code;
use guesses::Guesser;
use stretch::{Finder, Stretch};

/// The most instructions that a kernel's shortcuts add.
const BUDGET: usize = 512;

/// `f` must be in loop form, and stays so. Only the given regions are looked at.
pub fn run(f: &mut Function, gangs: Gangs, regions: impl Iterator<Item = usize>) {
    let order = Order::new(f);
    let flow = Flow::in_scope(f, &order, &gangs.scope());
    let guesser = Guesser::new(f, &order.blocks);
    let finder = Finder::new(
        f,
        &order,
        &flow,
        &guesser,
        lookups::find(f, &order.blocks, &flow, gangs.block),
    );
    let mut left = BUDGET;
    let mut stretches: Vec<Stretch> = regions.flat_map(|it| finder.in_region(it)).collect();
    stretches.retain(|it| left.checked_sub(it.size).map(|rest| left = rest).is_some());
    if stretches.is_empty() {
        return;
    }
    let old = f.clone();
    let guesser = Guesser::new(&old, &order.blocks);
    let rules = RangeRules::new(&old, &order.blocks, gangs.block);
    let source = straight::Source { f: &old, guesser, ranges: rules.find(), rules };
    // Splitting a block leaves the places before the split as they were.
    for stretch in stretches.iter().rev() {
        let (short, next) = (f.new_block(), f.new_block());
        let (holds, results) = straight::write(&Builder::new(f, short), &source, stretch);
        let close = f.new_block();
        f.blocks[short].end =
            Terminator::Branch(holds, [Edge { to: next, args: results }, close.into()]);
        let long = separate(f, stretch, next);

        let b = Builder::new(f, close);
        b.push(Op::Shortcut(Shortcut::Close), &[], &[]);
        f.blocks[close].end = Terminator::Jump(long.into());
        let fork = stretch.start.block;
        let is_open = Builder::new(f, fork).emit(Op::Shortcut(Shortcut::IsOpen), &[], Type::I1);
        f.blocks[fork].end = Terminator::Branch(is_open, [short.into(), long.into()]);
    }
    dead_code::run(f);
}

/// Makes blocks of its own of a stretch, which pass its results to `next`. Returns the first.
fn separate(f: &mut Function, stretch: &Stretch, next: Block) -> Block {
    let (start, end) = (stretch.start, stretch.end);
    let rest = f.split(end.block, end.index);
    f.blocks[next] =
        BlockData { params: stretch.results.clone(), ..std::mem::take(&mut f.blocks[rest]) };
    f.blocks[end.block].end = Terminator::Jump(Edge { to: next, args: stretch.results.clone() });
    let first = f.split(start.block, start.index);

    let own: FxHashMap<Value, Value> =
        stretch.results.iter().map(|&it| (it, f.new_like(it))).collect();
    let rename = |value: Value| own.get(&value).copied().unwrap_or(value);
    for &block in [first].iter().chain(&stretch.blocks[1..]) {
        let mut data = std::mem::take(&mut f.blocks[block]);
        let is_shared = |it: &mut Inst| {
            it.results.first().is_some_and(|&result| stretch.shared.contains(result))
        };
        f.blocks[start.block].insts.extend(data.insts.extract_if(.., is_shared));
        let operands =
            data.insts.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.results));
        operands.chain(&mut data.params).for_each(|value| *value = rename(*value));
        data.end.map_uses(rename);
        f.blocks[block] = data;
    }
    first
}
