//! Guesses whether a kernel is faster in strips than in blocks.

use crate::analysis::{Dependence, Flow, Order, Shape, Strides, rare_blocks};
use crate::gang::Gangs;
use crate::ir::{Function, Inst, IntOp, Op, Special};
use crate::options::BlockShape;
use crate::passes::normalize::loop_form;

/// The width at which strips are compared with blocks.
const COMPARED_WIDTH: u32 = 16;
/// The operations that it takes to test a guess at an address.
const GUESS_COST: usize = 4;
/// More guesses take too long to compile for wider gangs.
const MOST_GUESSED: usize = 12;
/// The most operations that strips may repeat in each row, where blocks do them once.
const MOST_REPEATED: usize = 12;

/// Blocks are better where their lanes go down columns, leave loops at random, or count on the
/// alignment of their ids.
pub fn gains(versions: [&Function; 2], size: [u32; 3]) -> bool {
    let Some(strips) = survey(versions[1], gangs(BlockShape::Strip(size))) else { return false };
    let is_no_better = |blocks: Irregular| strips.cost() <= blocks.cost() + blocks.cost() / 16;
    size[0] < COMPARED_WIDTH
        || strips.accesses <= MOST_GUESSED
            && (size[1] == 1 || strips.of_column <= MOST_REPEATED)
            && survey(versions[0], gangs(BlockShape::Exact(size))).is_none_or(is_no_better)
}

/// Whether the lanes of a block's rows probably stay together in memory.
pub fn is_dense(f: &Function, size: [u32; 3]) -> bool {
    survey(f, gangs(BlockShape::Exact(size))).is_some()
}

fn gangs(block: BlockShape) -> Gangs {
    Gangs { block, width: COMPARED_WIDTH, follow_rows: true }
}

/// What is not proved to be the same in all lanes, or evenly spaced.
#[derive(Clone, Copy, Default)]
struct Irregular {
    values: usize,
    accesses: usize,
    /// The dearer operations among them that depend on nothing but the column.
    of_column: usize,
}

impl Irregular {
    fn cost(self) -> usize {
        self.values + GUESS_COST * self.accesses
    }
}

/// `None` if an access is probably scattered or a loop is ragged, or if nothing moves along x.
fn survey(f: &Function, gangs: Gangs) -> Option<Irregular> {
    let mut f = f.clone();
    loop_form::run(&mut f);
    let order = Order::new(&f);
    let flow = Flow::in_scope(&f, &order, &gangs.scope());
    let (strides, rare) = (Strides::new(&f, &order, &flow), rare_blocks(&f, &order));
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_of_row =
        |it: &&Inst| !it.op.is_pure() || matches!(it.op, Op::Special(Special::ThreadId(1..)));
    let params = order.blocks.iter().flat_map(|&block| f.blocks[block].params.iter().copied());
    let of_row = Dependence::new(&f, &order.blocks, |_| true)
        .after(insts.filter(is_of_row).flat_map(|it| it.results.clone()).chain(params));
    let (mut irregular, mut has_columns) = (Irregular::default(), false);
    for &block in order.blocks.iter().filter(|&&it| !rare.contains(it)) {
        let data = &f.blocks[block];
        let leaves = !data.end.successors().all(|to| order.loops.stays_inside(block, to));
        if leaves && data.end.condition().is_some_and(|it| strides.of(it).is_none()) {
            return None;
        }
        irregular.values +=
            data.definitions().filter(|&it| flow.shape(&f, it) == Shape::Varying).count();
        for inst in
            data.insts.iter().filter(|it| it.op.is_pure() && !of_row.contains(it.results[0]))
        {
            irregular.of_column += match inst.op {
                _ if flow.shape(&f, inst.results[0]) != Shape::Varying => 0,
                Op::Int(IntOp::Div { .. } | IntOp::Rem { .. } | IntOp::MulHigh { .. }) => 8,
                op => matches!(op, Op::Float(_)).into(),
            };
        }
        for inst in data.insts.iter().filter(|it| matches!(it.op, Op::Load(_) | Op::Store(_))) {
            strides.is_dense(inst.args[0]).then_some(())?;
            irregular.accesses += usize::from(flow.is_scattered(&f, inst));
            has_columns |= !flow.shape(&f, inst.args[0]).is_uniform();
        }
    }
    has_columns.then_some(irregular)
}
