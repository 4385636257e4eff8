//! Has a kernel run in [strips](crate::runtime::strips), if it allows that and gains by it.
//!
//! The thread's x becomes its column, and the block's x becomes 0.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Flow, Order, Shape, Strides, rare_blocks};
use crate::gang::Gangs;
use crate::ir::{Block, Function, Inst, IntOp, Op, Space, Special, Terminator, Type, Value};
use crate::options::BlockShape;
use crate::passes::normalize::loop_form;

/// A longer kernel has little to gain, beside the time that it takes to find out.
const LONGEST: usize = 4096;
/// A block of one row that is longer than this is as good as a strip.
const NARROW_COLUMNS: u32 = 32;
/// The width at which strips are compared with blocks.
const COMPARED_WIDTH: u32 = 16;
/// The operations that it takes to test a guess at an address.
const GUESS_COST: usize = 4;
/// More guesses take too long to compile for wider gangs.
const MOST_GUESSED: usize = 12;

/// The kernel for strips. `f` must be in SSA form, and made for blocks of this size.
pub fn convert(f: &Function, size @ [x, y, z]: [u32; 3]) -> Option<Function> {
    if x > NARROW_COLUMNS && y * z == 1 {
        return None;
    }
    let blocks = Cfg::new(f).blocks;
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let waits = |&block: &Block| matches!(f.blocks[block].end, Terminator::Yield(..));
    let allows = insts().count() <= LONGEST
        && insts().all(|inst| is_unaware_of_blocks(inst.op))
        && !blocks.iter().any(waits)
        && knows_only_columns(f, &blocks, x);
    let mut in_strips = allows.then(|| f.clone())?;
    use_columns(&mut in_strips, &blocks, x);
    gains([f, &in_strips], size).then_some(in_strips)
}

/// To find the block of a fault, a strip is run again. So it may do nothing but load and store.
fn is_unaware_of_blocks(op: Op) -> bool {
    use Special::*;
    match op {
        Op::Special(special) => {
            matches!(special, ThreadId(_) | BlockId(_) | Symbol(_) | ArgumentAddress(_))
        }
        Op::ToGeneric(_) | Op::FromGeneric(_) => false,
        Op::Load(access) | Op::Store(access) => {
            matches!(access.space, Space::Global | Space::Generic) && !access.volatile
        }
        op => op.is_pure() || matches!(op, Op::TrapIf(_)),
    }
}

/// `thread * threadIdx.x + block * blockIdx.x`, which may be added to something that the column decides.
#[derive(Clone, Copy, Default)]
struct Terms {
    thread: u64,
    block: u64,
    has_more: bool,
}

/// Whether the ids along x are only summed and scaled, until they come in the ratio of a column.
fn knows_only_columns(f: &Function, blocks: &[Block], columns: u32) -> bool {
    // The only thread's x is the constant 0.
    if columns == 1 {
        return true;
    }
    let mut unfinished: FxHashMap<Value, Terms> = FxHashMap::default();
    for data in blocks.iter().map(|&block| &f.blocks[block]) {
        for inst in &data.insts {
            let is_id = matches!(inst.op, Op::Special(Special::ThreadId(0) | Special::BlockId(0)));
            if !is_id && !inst.args.iter().any(|it| unfinished.contains_key(it)) {
                continue;
            }
            let Some(terms) = terms_of(f, inst, &unfinished, columns) else { return false };
            let excess = terms.block.wrapping_sub(terms.thread.wrapping_mul(columns.into()));
            if excess & f.ty(inst.results[0]).ones() != 0 {
                unfinished.insert(inst.results[0], terms);
            }
        }
        if data.end.uses().any(|it| unfinished.contains_key(&it)) {
            return false;
        }
    }
    true
}

fn terms_of(
    f: &Function,
    inst: &Inst,
    unfinished: &FxHashMap<Value, Terms>,
    columns: u32,
) -> Option<Terms> {
    let other = Terms { has_more: true, ..Terms::default() };
    let arg = |index: usize| unfinished.get(&inst.args[index]).copied().unwrap_or(other);
    let times = |terms: Terms, factor: u64| Terms {
        thread: terms.thread.wrapping_mul(factor),
        block: terms.block.wrapping_mul(factor),
        ..terms
    };
    let sum = |a: Terms, b: Terms| Terms {
        thread: a.thread.wrapping_add(b.thread),
        block: a.block.wrapping_add(b.block),
        has_more: a.has_more || b.has_more,
    };
    Some(match inst.op {
        Op::Special(Special::ThreadId(0)) => Terms { thread: 1, ..Terms::default() },
        Op::Special(Special::BlockId(0)) => Terms { block: 1, ..Terms::default() },
        Op::Int(IntOp::Add) => sum(arg(0), arg(1)),
        Op::Int(IntOp::Sub) => sum(arg(0), times(arg(1), u64::MAX)),
        Op::Int(IntOp::Mul) => times(arg(0), f.constant(inst.args[1])?),
        Op::Int(IntOp::Shl) => times(arg(0), 1 << f.constant(inst.args[1]).filter(|&it| it < 32)?),
        // No part of a column has wrapped.
        Op::Extend { .. } => Some(arg(0))
            .filter(|it| !it.has_more && it.thread <= 1 && it.block <= columns.into())?,
        _ => return None,
    })
}

fn use_columns(f: &mut Function, blocks: &[Block], columns: u32) {
    let zero = f.int(Type::I32, 0);
    for &block in blocks {
        for inst in &mut f.blocks[block].insts {
            match inst.op {
                Op::Special(Special::BlockId(0)) if columns > 1 => {
                    *inst = Inst::copy(inst.results[0], zero);
                }
                Op::Special(Special::ThreadId(0) | Special::BlockId(0)) => {
                    inst.op = Op::Special(Special::Column);
                }
                _ => {}
            }
        }
    }
    super::simplify::run(f);
}

/// Blocks are better where their lanes go down columns, leave loops at random, or count on the
/// alignment of their ids.
fn gains(versions: [&Function; 2], size: [u32; 3]) -> bool {
    let gangs = |block| Gangs { block, width: COMPARED_WIDTH, follow_rows: true };
    let Some(strips) = survey(versions[1], gangs(BlockShape::Strip(size))) else { return false };
    let is_no_better = |blocks: Irregular| strips.cost() <= blocks.cost() + blocks.cost() / 16;
    size[0] < COMPARED_WIDTH
        || strips.accesses <= MOST_GUESSED
            && survey(versions[0], gangs(BlockShape::Exact(size))).is_none_or(is_no_better)
}

/// What is not proved to be the same in all lanes, or evenly spaced.
#[derive(Clone, Copy, Default)]
struct Irregular {
    values: usize,
    accesses: usize,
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
    let (mut irregular, mut has_columns) = (Irregular::default(), false);
    for &block in order.blocks.iter().filter(|&&it| !rare.contains(it)) {
        let data = &f.blocks[block];
        let leaves = !data.end.successors().all(|to| order.loops.stays_inside(block, to));
        if leaves && data.end.condition().is_some_and(|it| strides.of(it).is_none()) {
            return None;
        }
        irregular.values +=
            data.definitions().filter(|&it| flow.shape(&f, it) == Shape::Varying).count();
        for inst in data.insts.iter().filter(|it| matches!(it.op, Op::Load(_) | Op::Store(_))) {
            strides.is_dense(inst.args[0]).then_some(())?;
            irregular.accesses += usize::from(flow.is_scattered(&f, inst));
            has_columns |= !flow.shape(&f, inst.args[0]).is_uniform();
        }
    }
    has_columns.then_some(irregular)
}
