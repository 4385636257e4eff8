//! Divides a function into regions: parts with one entry, which a gang runs without pausing.

use cranelift_entity::SecondaryMap;

use super::{Flow, Order};
use crate::ir::{Block, Function, Set, Terminator};

/// No block is in two regions, so where paths from two regions meet, a third starts.
#[derive(Clone)]
pub struct Regions {
    entry: SecondaryMap<Block, Option<Block>>,
}

impl Regions {
    /// The fewest regions such that each of `starts` starts one.
    pub fn new(order: &Order, starts: &Set<Block>) -> Self {
        let mut entry: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for start in starts.iter() {
            let headers = order.loops.around(start).map(|around| order.loops.all[around].header);
            headers.chain([start]).for_each(|block| entry[block] = Some(block));
        }
        for &block in &order.blocks {
            let earlier =
                order.cfg.preds[block].iter().filter(|&&pred| !order.is_back_edge(pred, block));
            let mut regions = earlier.map(|&pred| entry[pred]);
            let shared =
                regions.next().flatten().filter(|&first| regions.all(|r| r == Some(first)));
            entry[block] = entry[block].or(shared).or(Some(block));
        }
        Self { entry }
    }

    /// The first block of the region that holds `block`.
    pub fn of(&self, block: Block) -> Block {
        self.entry[block].unwrap_or(block)
    }

    pub fn is_entry(&self, block: Block) -> bool {
        self.of(block) == block
    }

    /// The blocks that follow a yield.
    pub fn resume_points(f: &Function, order: &Order) -> Set<Block> {
        let target = |&block: &Block| match &f.blocks[block].end {
            Terminator::Yield(_, edge) => Some(edge.to),
            _ => None,
        };
        order.blocks.iter().filter_map(target).collect()
    }

    /// Starts that serve as well in lockstep, where the end of any region is a barrier. A barrier
    /// is moved past code that touches no memory, if a region would end there anyway: the test at
    /// the bottom of a loop, say. `flow` compares all threads of a block.
    pub fn merged_starts(&self, f: &Function, order: &Order, flow: &Flow) -> Set<Block> {
        let mut passable = Set::new();
        let is_join = |block: Block| order.cfg.preds[block].len() > 1;
        for &block in order.blocks.iter().rev() {
            let data = &f.blocks[block];
            let is_inert =
                data.insts.iter().all(|inst| inst.op.is_pure()) && !flow.diverges(f, block);
            let ends_anyway =
                data.end.successors().any(|to| self.is_entry(to) || passable.contains(to));
            if is_inert && ends_anyway && !is_join(block) {
                passable.insert(block);
            }
        }
        let mut starts = Set::new();
        let mut work: Vec<Block> = Self::resume_points(f, order).iter().collect();
        while let Some(block) = work.pop() {
            let data = &f.blocks[block];
            if passable.contains(block) {
                work.extend(data.end.successors().filter(|&to| !self.is_entry(to) || is_join(to)));
            } else if !(data.is_empty() && data.end.edges().is_empty()) {
                starts.insert(block);
            }
        }
        starts
    }
}
