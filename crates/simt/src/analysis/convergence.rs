//! Proves where threads stay together across yields.
//!
//! [`Flow`] describes threads that never pause. Once some pause while others go on, they are
//! *split*: they run the same blocks at different times. They stay so until they all meet at a
//! barrier, or at a collective of the whole warp.

use cranelift_entity::SecondaryMap;

use super::{Flow, Order, Regions, Scope, Shape};
use crate::ir::{Block, Function, Op, Set, Terminator};
use crate::runtime::Wait;

pub struct Convergence {
    pub regions: Regions,
    /// The blocks that threads may run at different times.
    pub split: Set<Block>,
    /// The blocks that some threads may reach after others have exited.
    pub thinned: Set<Block>,
    /// The blocks whose collective must wait for lanes that are elsewhere.
    pub yielding: Set<Block>,
    pub flow: Flow,
}

/// A set of the kinds of meeting. Threads at meetings of one kind can pair up across blocks.
/// A collective has one bit for each quarter of the warp that its members may lie in.
type Kinds = u64;
const BARRIER: Kinds = 1 << 63;

struct Graph<'a> {
    f: &'a Function,
    order: &'a Order,
    /// The blocks that end with a collective.
    collectives: &'a Set<Block>,
}

impl Convergence {
    /// A region starts at each of `starts`, and after each of `collectives` that has to yield.
    pub fn new(
        f: &Function,
        order: &Order,
        scope: &Scope,
        starts: &Set<Block>,
        collectives: &Set<Block>,
    ) -> Self {
        let graph = Graph { f, order, collectives };
        let ahead = graph.collectives_ahead();
        let (mut split, mut yielding) = (Set::new(), Set::new());
        loop {
            let after_yields = yielding.iter().flat_map(|block| graph.successors(block));
            let regions = Regions::new(order, &starts.iter().chain(after_yields).collect());
            let flow = Flow::new(f, order, |block, inst, flow| {
                if split.contains(block) && !inst.op.is_pure() {
                    return Shape::Varying;
                }
                scope.shape(f, inst, |value| flow.shape(f, value))
            });
            // Threads that can only run on to their end are not waited for.
            let ongoing =
                graph.reaching(|block| regions.is_entry(block) || collectives.contains(block));
            let elsewhere =
                |block: Block| flow.waiting[block].iter().copied().filter(|&w| ongoing.contains(w));
            let together = |block: Block| elsewhere(block).next().is_none();
            let strays = graph.strays(&flow, together);

            let known = (split.iter().count(), yielding.iter().count());
            for block in collectives.iter() {
                if elsewhere(block).any(|waiting| ahead[waiting] & graph.kind(block) != 0) {
                    yielding.insert(block);
                }
            }
            let apart =
                order.blocks.iter().copied().filter(|&b| regions.is_entry(b) && !together(b));
            let mut work: Vec<Block> =
                apart.flat_map(|block| elsewhere(block).chain([block])).collect();
            work.extend(split.iter());
            split.clear();
            while let Some(block) = work.pop() {
                if !split.insert(block) {
                    continue;
                }
                if collectives.contains(block) {
                    yielding.insert(block);
                }
                if !(graph.gathers_all(block)
                    && together(block)
                    && strays[block] & graph.kind(block) == 0)
                {
                    work.extend(graph.successors(block));
                }
            }
            if known == (split.iter().count(), yielding.iter().count()) {
                let thinned = graph.thinned(&flow, &ongoing, together);
                return Self { regions, split, thinned, yielding, flow };
            }
        }
    }
}

impl Graph<'_> {
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.f.blocks[block].end.successors()
    }

    fn kind(&self, block: Block) -> Kinds {
        let data = &self.f.blocks[block];
        match (&data.end, data.insts.last().map(|inst| (inst.op, &inst.args))) {
            (_, Some((Op::Collective(kind), args))) if self.collectives.contains(block) => {
                let members = self.f.constant(args[0]).filter(|&it| it != 0).unwrap_or(!0);
                let quarters = (0..4).filter(|quarter| members >> (8 * quarter) & 0xff != 0);
                quarters.fold(0, |all, quarter| all | 1 << (4 * kind as u32 + quarter))
            }
            (Terminator::Yield(pause, _), _) if !matches!(pause.wait, Wait::Turn | Wait::Phase) => {
                BARRIER
            }
            _ => 0,
        }
    }

    /// Whether the block ends in a meeting that no thread passes alone.
    fn gathers_all(&self, block: Block) -> bool {
        let data = &self.f.blocks[block];
        let members = data.insts.last().filter(|_| self.collectives.contains(block));
        members.is_some_and(|inst| self.f.constant(inst.args[0]) == Some(u32::MAX.into()))
            || matches!(&data.end, Terminator::Yield(pause, _) if pause.wait == Wait::Block)
    }

    /// The blocks from which a `goal` can be reached.
    fn reaching(&self, goal: impl Fn(Block) -> bool) -> Set<Block> {
        let goals = self.order.blocks.iter().copied().filter(|&block| goal(block));
        Set::reached(goals, |block| self.order.cfg.preds[block].clone())
    }

    /// Spreads the kind of each of `sources` to all blocks that `next` leads to from it.
    fn spread<I: Iterator<Item = Block>>(
        &self,
        sources: impl Iterator<Item = Block>,
        next: impl Fn(Block) -> I,
    ) -> SecondaryMap<Block, Kinds> {
        let mut kinds: SecondaryMap<Block, Kinds> = SecondaryMap::new();
        let mut work: Vec<(Block, Kinds)> =
            sources.map(|block| (block, self.kind(block))).collect();
        while let Some((block, kind)) = work.pop() {
            if kinds[block] & kind != kind {
                kinds[block] |= kind;
                work.extend(next(block).map(|next| (next, kind)));
            }
        }
        kinds
    }

    /// The collectives that a thread can reach from each block, short of a barrier.
    fn collectives_ahead(&self) -> SecondaryMap<Block, Kinds> {
        let blocks = |pred: Block| self.kind(pred) == BARRIER && self.gathers_all(pred);
        let preds = |block: Block| {
            self.order.cfg.preds[block].iter().copied().filter(move |&pred| !blocks(pred))
        };
        self.spread(self.collectives.iter(), preds)
    }

    /// The meetings that only some threads may have been to before each block. The others may pair
    /// up with those from a later meeting, which then brings nobody together.
    fn strays(&self, flow: &Flow, together: impl Fn(Block) -> bool) -> SecondaryMap<Block, Kinds> {
        let partial = self.order.blocks.iter().copied().filter(|&block| !together(block));
        self.spread(partial, |block| self.successors(block).chain(flow.waiting[block].clone()))
    }

    fn thinned(
        &self,
        flow: &Flow,
        ongoing: &Set<Block>,
        together: impl Fn(Block) -> bool,
    ) -> Set<Block> {
        let exits = |block: Block| matches!(self.f.blocks[block].end, Terminator::Exit);
        // A trap ends the whole block.
        let survivable = self.reaching(exits);
        let mut work = Vec::new();
        for block in ongoing.iter() {
            let leaves = |to: Block| !ongoing.contains(to) && survivable.contains(to);
            let some_leave = exits(block) || self.successors(block).any(leaves);
            if some_leave && (flow.diverges(self.f, block) || !together(block)) {
                work.extend(self.successors(block).chain(flow.waiting[block].iter().copied()));
            }
        }
        Set::reached(work, |block| self.successors(block))
    }
}
