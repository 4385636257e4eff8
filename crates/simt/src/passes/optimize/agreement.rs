//! Gives a warp code of its own for as long as its lanes agree on their way.
//!
//! nvcc unrolls a loop whose trip count depends on the lane, shuffles and all. Lanes could then
//! stand at different collectives, so each of those must be able to wait, and every value goes
//! through memory. They seldom do. So each branch that could part them is made uniform, and a warp
//! that disagrees at one goes over to a copy of the rest of the kernel, which waits as before.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, Strides};
use crate::ir::{Block, BlockData, Builder, Edge, Function, Inst, Op, Set, Terminator, Type};
use crate::runtime::{Collective, Wait};

/// A longer kernel takes too long to compile twice.
const MOST_COPIED: usize = 1536;

/// One bit for each block that ends with a collective.
type Collectives = u128;

/// `isolated` are the blocks that end with a collective, and `yielding` those that have to wait.
/// If this says that it has changed `f`, that is no longer in SSA form, nor reducible.
pub fn run(
    f: &mut Function,
    order: &Order,
    flow: &Flow,
    [isolated, yielding]: [&Set<Block>; 2],
) -> bool {
    let blocks = || order.blocks.iter().map(|&block| &f.blocks[block]);
    if !yielding.iter().any(|block| order.loops.innermost[block].is_some())
        || isolated.iter().count() > Collectives::BITS as usize
        || blocks().map(|data| data.insts.len()).sum::<usize>() > MOST_COPIED
        || blocks().any(needs_lanes_to_rejoin)
    {
        return false;
    }
    let next = next_collectives(f, order, isolated);
    let parts_lanes = |&block: &Block| match f.blocks[block].end.edges() {
        [yes, no] if flow.diverges(f, block) => {
            next[yes.to] != 0 && next[no.to] != 0 && next[yes.to] != next[no.to]
        }
        _ => false,
    };
    let forks: Vec<Block> = order.blocks.iter().copied().filter(parts_lanes).collect();
    let strides = Strides::new(f, order, flow);
    let mut conditions = forks.iter().filter_map(|&fork| f.blocks[fork].end.condition());
    if forks.is_empty() || conditions.any(|condition| strides.of(condition).is_none()) {
        return false;
    }
    let entries = copy_from(f, &forks);
    for (fork, disagreed) in forks.into_iter().zip(entries) {
        make_uniform(f, fork, disagreed);
    }
    true
}

/// Lanes in different copies meet only at barriers and collectives. Whether that could be told, or
/// the block waits for something else.
fn needs_lanes_to_rejoin(data: &BlockData) -> bool {
    data.insts.iter().any(|inst| inst.op.sees_lanes())
        || matches!(data.end, Terminator::Yield(pause, _) if pause.wait != Wait::Block)
}

/// For each block, the collectives that a thread may come to first, short of a barrier.
fn next_collectives(
    f: &Function,
    order: &Order,
    isolated: &Set<Block>,
) -> SecondaryMap<Block, Collectives> {
    let mut next = SecondaryMap::new();
    for (block, bit) in isolated.iter().zip(0..) {
        next[block] = 1 << bit;
        let passes = |&pred: &Block| {
            !isolated.contains(pred) && !matches!(f.blocks[pred].end, Terminator::Yield(..))
        };
        let before = Set::reached([block], |it| order.cfg.preds[it].iter().copied().filter(passes));
        before.iter().for_each(|earlier| next[earlier] |= 1 << bit);
    }
    next
}

/// Copies the branch of each fork, and all that follows. The copies assign the same values, and
/// have no parameters. Returns the blocks that hold the branches.
fn copy_from(f: &mut Function, forks: &[Block]) -> Vec<Block> {
    let after = forks.iter().flat_map(|&fork| f.blocks[fork].end.successors());
    let originals = Set::reached(after, |block| f.blocks[block].end.successors());
    let copies: FxHashMap<Block, Block> = originals.iter().map(|it| (it, f.new_block())).collect();
    let copy_end = |f: &mut Function, block: Block| {
        let mut end = f.blocks[block].end.clone();
        for edge in end.edges_mut() {
            // An entry to a loop must lead to its header, and not to its latch.
            let data = &f.blocks[edge.to];
            if let (true, Terminator::Jump(on)) = (data.is_empty(), &data.end) {
                *edge = on.clone();
            }
            *edge = assigning(f, edge, copies[&edge.to]).into();
        }
        end
    };
    for block in originals.iter() {
        let (insts, end) = (f.blocks[block].insts.clone(), copy_end(f, block));
        f.blocks[copies[&block]] = BlockData { params: Vec::new(), insts, end };
    }
    let entry = |&fork: &Block| {
        let end = copy_end(f, fork);
        f.blocks.push(BlockData { end, ..BlockData::default() })
    };
    forks.iter().map(entry).collect()
}

/// A block that gives the parameters of an edge's target their values, and goes on to `next`.
fn assigning(f: &mut Function, edge: &Edge, next: Block) -> Block {
    if edge.args.is_empty() {
        return next;
    }
    // An argument may be another of the parameters.
    let held: Vec<_> = edge.args.iter().map(|&arg| f.new_like(arg)).collect();
    let pairs = held.iter().zip(&edge.args).chain(f.blocks[edge.to].params.iter().zip(&held));
    let insts = pairs.map(|(&to, &from)| Inst::copy(to, from)).collect();
    f.blocks.push(BlockData { params: Vec::new(), insts, end: Terminator::Jump(next.into()) })
}

/// Has lanes take the branch only if they all take it alike.
fn make_uniform(f: &mut Function, fork: Block, disagreed: Block) {
    let Terminator::Branch(condition, edges) = f.blocks[fork].end.clone() else {
        unreachable!("a fork branches")
    };
    let b = Builder::new(f, fork);
    let active = b.emit(Op::ActiveLanes, &[], Type::I32);
    let ayes =
        b.emit(Op::Collective(Collective::Ballot), &[active, condition, b.word(0)], Type::I32);
    let holds = b.ne(ayes, 0);
    b.branch_if(b.and(holds, b.ne(ayes, active)), disagreed);
    b.leave(Terminator::Branch(holds, edges));
}
