//! Predecessors and dominators.

use cranelift_entity::SecondaryMap;
use petgraph::graph::DiGraph;
use smallvec::SmallVec;

use crate::ir::{Block, Function, Set};

/// The reachable part of a function's control-flow graph.
pub struct Cfg {
    /// In reverse postorder, one region after another.
    pub blocks: Vec<Block>,
    /// Each predecessor once, however many edges it has.
    pub preds: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    pub idom: SecondaryMap<Block, Option<Block>>,
    rank: SecondaryMap<Block, u32>,
    /// A block's number in a preorder walk of the dominator tree, and the size of its subtree.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

impl Cfg {
    pub fn new(f: &Function) -> Self {
        Self::from_roots(f, &f.entries)
    }

    /// No block may be reachable from two roots.
    pub fn from_roots(f: &Function, roots: &[Block]) -> Self {
        let mut cfg = Self {
            blocks: reverse_postorder(f, roots),
            preds: SecondaryMap::new(),
            idom: SecondaryMap::new(),
            rank: SecondaryMap::new(),
            subtree: SecondaryMap::new(),
        };
        for (&block, rank) in cfg.blocks.iter().zip(0..) {
            cfg.rank[block] = rank;
            for successor in f.blocks[block].end.successors() {
                if cfg.preds[successor].last() != Some(&block) {
                    cfg.preds[successor].push(block);
                }
            }
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (first, size) = self.subtree[a];
        (first..first + size).contains(&self.subtree[b].0)
    }

    /// Each block, followed at once by all that it dominates.
    pub fn dominator_preorder(&self) -> Vec<Block> {
        let mut blocks = self.blocks.clone();
        blocks.sort_by_key(|&block| self.subtree[block].0);
        blocks
    }

    /// Whether the edge goes against reverse postorder, as one edge of every cycle does.
    pub fn retreats(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// The iterative method of Cooper, Harvey and Kennedy. A root has no predecessor.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.blocks {
                let is_placed =
                    |pred: &Block| self.idom[*pred].is_some() || self.preds[*pred].is_empty();
                let placed = self.preds[block].iter().copied().filter(is_placed);
                let idom = placed.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.idom[block], idom) != idom;
            }
        }
    }

    fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            *later = self.idom[*later].expect("blocks with a common successor have one root");
        }
        a
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.blocks.iter().rev() {
            self.subtree[block].1 += 1;
            if let Some(parent) = self.idom[block] {
                self.subtree[parent].1 += self.subtree[block].1;
            }
        }
        let mut next_root = 0;
        let mut next_child: SecondaryMap<Block, u32> = SecondaryMap::new();
        for &block in &self.blocks {
            let next = self.idom[block].map_or(&mut next_root, |parent| &mut next_child[parent]);
            let first = *next;
            *next += self.subtree[block].1;
            self.subtree[block].0 = first;
            next_child[block] = first + 1;
        }
    }
}

pub fn reverse_postorder(f: &Function, roots: &[Block]) -> Vec<Block> {
    let mut seen = Set::new();
    let mut order = Vec::new();
    for &root in roots.iter().rev() {
        let mut stack = vec![(root, 0)];
        seen.insert(root);
        while let Some((block, next)) = stack.last_mut() {
            if let Some(edge) = f.blocks[*block].end.edges().get(*next) {
                *next += 1;
                if seen.insert(edge.to) {
                    stack.push((edge.to, 0));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The strongly connected components of a graph on `0..nodes`, each after those that it reaches.
pub fn components(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(nodes, nodes);
    let ids: Vec<_> = (0..nodes).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(edges.map(|(from, to)| (ids[from], ids[to])));
    let indices = |component: Vec<_>| component.into_iter().map(petgraph::graph::NodeIndex::index);
    petgraph::algo::kosaraju_scc(&graph).into_iter().map(|c| indices(c).collect()).collect()
}
