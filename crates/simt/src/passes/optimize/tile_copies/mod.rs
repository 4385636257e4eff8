//! Has one gang copy a tile into shared memory, row by row, where that is all that its block does
//! before a barrier.
//!
//! Kernels deal out a tile and its halo in many ways, which cost the lanes divisions, clamps, masks
//! and gathers. Away from the edges of the data, all those ways come to the same few rows.

mod interior;
mod rows;
mod sums;
mod walk;

use rustc_hash::FxHashMap;

use self::interior::Interior;
use self::sums::Sum;
use self::walk::{Region, Saves};
use crate::analysis::{Dependence, Flow, Order, Scope};
use crate::gang::Gangs;
use crate::ir::{
    Block, BlockData, Builder, Function, Inst, Op, Set, Space, Special, Terminator, Type, Value,
    Values,
};
use crate::options::BlockShape;
use crate::passes::normalize::dead_code;

/// Each takes a millisecond or two to follow.
const MOST_REGIONS: usize = 4;

/// `f` must be in loop form, and stays so. All threads must enter each of `regions`, one gang after
/// another. Returns those that it has changed.
pub fn run(
    f: &mut Function,
    gangs: Gangs,
    static_shared_bytes: u32,
    regions: impl Iterator<Item = usize>,
) -> Vec<usize> {
    let BlockShape::Exact(size) = gangs.block else { return Vec::new() };
    let order = Order::new(f);
    let blocks = regions.map(|it| (it, order.region(f, it)));
    let mut found = Vec::from_iter(blocks.filter(|it| only_copies(f, it.1)));
    if found.is_empty() {
        return Vec::new();
    }
    let [of_gang, of_block] =
        [gangs.scope(), Scope::BLOCK].map(|it| Flow::in_scope(f, &order, &it));
    found.retain(|it| is_irregular(f, &of_gang, it.1));
    found.truncate(MOST_REGIONS);
    found.retain(|it| add_version(f, it.1, &of_block, size, static_shared_bytes).is_some());
    if !found.is_empty() {
        dead_code::run(f);
    }
    found.into_iter().map(|it| it.0).collect()
}

fn insts<'f>(f: &'f Function, blocks: &'f [Block]) -> impl Iterator<Item = &'f Inst> {
    blocks.iter().flat_map(|&block| &f.blocks[block].insts)
}

fn only_copies(f: &Function, blocks: &[Block]) -> bool {
    let suits = |inst: &Inst| match inst.op {
        Op::Load(access) => access.space == Space::Global && !access.volatile,
        Op::Store(access) => access.space == Space::Shared && !access.volatile,
        Op::Save(_) | Op::Restore(_) | Op::Prefetch | Op::TrapIf(_) => true,
        op => op.is_pure(),
    };
    insts(f, blocks).all(suits) && insts(f, blocks).any(|it| matches!(it.op, Op::Load(_)))
}

/// Whether gangs would need masks or tests of their addresses.
fn is_irregular(f: &Function, flow: &Flow, blocks: &[Block]) -> bool {
    let is_uneven = |it: &Inst| {
        matches!(it.op, Op::Load(_) | Op::Store(_)) && flow.shape(f, it.args[0]).stride().is_none()
    };
    blocks.iter().any(|&it| flow.diverges(f, it)) || insts(f, blocks).any(is_uneven)
}

fn add_version(
    f: &mut Function,
    blocks: &[Block],
    of_block: &Flow,
    size: [u32; 3],
    static_shared_bytes: u32,
) -> Option<()> {
    let originals: FxHashMap<Block, BlockData> =
        blocks.iter().map(|&it| (it, f.blocks[it].clone())).collect();
    let in_order = || blocks.iter().flat_map(|it| &originals[it].insts);
    let effects =
        in_order().filter(|it| matches!(it.op, Op::Load(_) | Op::Store(_) | Op::TrapIf(_)));
    let tests = originals.values().filter_map(|it| it.end.condition());
    let wanted = Dependence::new(f, blocks, |it| it.op.is_pure())
        .before(effects.flat_map(|it| it.args.iter().copied()).chain(tests));
    let results = in_order().flat_map(|it| it.results.iter().copied());
    let uniform: Set<Value> = results.filter(|&it| of_block.shape(f, it).is_uniform()).collect();

    let test = f.new_block();
    let b = &Builder::new(f, test);
    let mut interior = Interior::new(b);
    let early = compute_early(b, &mut interior, blocks, &originals);
    let shared = early.iter().filter(|it| uniform.contains(*it.0)).map(|(&it, &copy)| (it, copy));
    let region = Region {
        blocks: &originals,
        entry: blocks[0],
        size,
        static_shared_bytes,
        shared: &shared.collect(),
        wanted: &wanted,
    };
    let copies = walk::copies(&region, b, &mut interior)?;
    let all_rows = rows::find(&copies, &interior)?;
    let (pause, next, saves) = copies.ending?;
    let copy_of = |it: Value| b.constant(it).and(Some(it)).or(early.get(&it).copied());
    let saves: Saves =
        saves.into_iter().map(|(op, it)| Some((op, copy_of(it)?))).collect::<Option<_>>()?;

    // A block whose shared memory is too small must fail as it otherwise would.
    let (&last, &element) = copies.places.last_key_value()?;
    let end = i64::from(last) + i64::from(copies.elements[element].ty.bytes());
    if end > static_shared_bytes.into() {
        let dynamic = interior.compute(Op::Special(Special::DynamicSharedBytes), &[], Type::I32);
        let room = Sum::of(dynamic).moved(i64::from(static_shared_bytes) - end);
        interior.assumptions.add((dynamic, 0), &room)?;
    }

    let [at_edge, skip, done] = [(); 3].map(|()| b.new_block());
    b.branch_if(b.not(interior.assumptions.test(b)), at_edge);
    b.branch_if(b.ne(b.unary(Op::FirstLane, b.special(Special::ThreadIndex)), 0), skip);
    for rows in &all_rows {
        let mut ahead = None;
        let is_load = |inst: &&Inst| {
            ahead = if inst.op == Op::Prefetch { Some(inst.args[1]) } else { ahead };
            inst.results.first() == Some(&rows.load)
        };
        b.offset.set(in_order().find(is_load)?.offset);
        let is_shared = |&it: &Value| uniform.contains(it) || b.constant(it).is_some();
        rows::copy(b, rows, ahead.filter(is_shared).and_then(copy_of));
    }
    b.end(Terminator::Jump(done.into()), skip);
    b.fall_into(done);
    saves.into_iter().for_each(|(op, value)| b.push(op, &[value], &[]));
    b.leave(Terminator::Suspend(pause, next));

    f.blocks[at_edge].end = Terminator::Jump(blocks[0].into());
    *f.entries.iter_mut().find(|it| **it == blocks[0])? = test;
    Some(())
}

/// Computes beforehand what depends on no load and no path. Returns the copy of each such value.
fn compute_early(
    b: &Builder<'_>,
    interior: &mut Interior<'_, '_>,
    blocks: &[Block],
    originals: &FxHashMap<Block, BlockData>,
) -> FxHashMap<Value, Value> {
    let mut early: FxHashMap<Value, Value> = FxHashMap::default();
    for block in blocks {
        let copy_of =
            |early: &FxHashMap<_, _>, it| b.constant(it).and(Some(it)).or(early.get(&it).copied());
        let data = &originals[block];
        for (index, &param) in data.params.iter().enumerate() {
            let edges =
                originals.values().flat_map(|it| it.end.edges()).filter(|it| it.to == *block);
            let passed = edges.map(|it| copy_of(&early, it.args[index]));
            let common = passed.reduce(|x, y| x.filter(|_| x == y)).flatten();
            early.extend(common.map(|it| (param, it)));
        }
        for inst in
            data.insts.iter().filter(|it| it.op.is_pure() || matches!(it.op, Op::Restore(_)))
        {
            if let Some(args) =
                inst.args.iter().map(|&it| copy_of(&early, it)).collect::<Option<Values>>()
            {
                let result = inst.results[0];
                early.insert(result, interior.compute(inst.op, &args, b.ty(result)));
            }
        }
    }
    early
}
