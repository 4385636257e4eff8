//! Finds two loops in a row, each behind a branch that may skip it.

use crate::analysis::{Loop, Order};
use crate::ir::{Block, Function, Set, Terminator, Value};

/// A longer loop is not compared.
const LONGEST: usize = 4096;

/// The blocks that a thread passes once it has taken one edge of a branch. All but the last only
/// compute and jump.
pub struct Path {
    pub from: Block,
    pub edge: usize,
    pub blocks: Vec<Block>,
}

impl Path {
    pub fn new(f: &Function, order: &Order, from: Block, edge: usize) -> Self {
        let next = |&block: &Block| match &f.blocks[block].end {
            Terminator::Jump(edge)
                if order.cfg.preds[block].len() == 1 && only_computes(f, block) =>
            {
                Some(edge.to)
            }
            _ => None,
        };
        let first = f.blocks[from].end.edges()[edge].to;
        Self { from, edge, blocks: std::iter::successors(Some(first), next).collect() }
    }

    pub fn target(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn passed(&self) -> &[Block] {
        &self.blocks[..self.blocks.len() - 1]
    }

    /// The block whose edge with this number leads to the target.
    pub fn last_edge(&self) -> (Block, usize) {
        self.passed().last().map_or((self.from, self.edge), |&block| (block, 0))
    }

    pub fn condition(&self, f: &Function) -> Value {
        f.blocks[self.from].end.condition().expect("a path starts at a branch")
    }
}

/// An innermost loop that is left only at its end.
pub struct Guarded {
    pub skip: Path,
    pub enter: Path,
    /// From the header to the block that repeats or leaves.
    pub body: Vec<Block>,
    pub repeat: Path,
    pub leave: Path,
}

impl Guarded {
    /// The one that the branch of `guard` leads to or past.
    pub fn behind(f: &Function, order: &Order, guard: Block) -> Option<Self> {
        let ways = |from: Block, is_first: &dyn Fn(&Path) -> bool| {
            f.blocks[from].end.condition()?;
            let [yes, no] = [0, 1].map(|edge| Path::new(f, order, from, edge));
            [is_first(&yes), is_first(&no)].contains(&true).then(|| match is_first(&yes) {
                true => [yes, no],
                false => [no, yes],
            })
        };
        let starts_loop = |path: &Path| {
            order.loops.is_header(path.target()) && !order.is_back_edge(guard, path.target())
        };
        let [enter, skip] = ways(guard, &starts_loop)?;
        let this: Loop = order.loops.innermost[enter.target()]?;
        let mut body = order.blocks_of(this);
        let latch = body.pop()?;
        let [repeat, leave] = ways(*body.last()?, &|path| path.passed() == [latch])?;
        let is_plain = |&block: &Block| {
            let data = &f.blocks[block];
            order.loops.innermost[block] == Some(this)
                && matches!(data.end, Terminator::Jump(_) | Terminator::Branch(..))
                && (block == repeat.from || data.end.successors().all(|to| body.contains(&to)))
                && !data.insts.iter().any(|inst| inst.op.sees_lanes())
        };
        let exits =
            |it: Block| f.blocks[it].is_empty() && matches!(f.blocks[it].end, Terminator::Exit);
        let meet =
            skip.target() == leave.target() || (exits(skip.target()) && exits(leave.target()));
        let size: usize = body.iter().map(|&block| f.blocks[block].insts.len() + 1).sum();
        (meet && size <= LONGEST && body.iter().all(is_plain)).then_some(Self {
            skip,
            enter,
            body,
            repeat,
            leave,
        })
    }

    pub fn header(&self) -> Block {
        self.body[0]
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let paths = [&self.skip, &self.enter, &self.repeat, &self.leave].into_iter();
        paths.flat_map(Path::passed).chain(&self.body).copied()
    }
}

pub struct Pair {
    pub first: Guarded,
    pub second: Guarded,
    /// All that is defined after the first branch, and before the ways meet at the end.
    pub values: Set<Value>,
}

impl Pair {
    pub fn behind(f: &Function, order: &Order, guard: Block) -> Option<Self> {
        let first = Guarded::behind(f, order, guard)?;
        let middle = first.skip.target();
        let second = Guarded::behind(f, order, middle)?;
        if order.cfg.preds[middle].len() != 2 || !only_computes(f, middle) {
            return None;
        }
        let blocks: Set<Block> = first.blocks().chain([middle]).chain(second.blocks()).collect();
        let values: Set<Value> = blocks.iter().flat_map(|it| f.blocks[it].definitions()).collect();
        Some(Self { first, second, values })
    }

    /// What later code uses of the values, other than as the parameters where the ways meet.
    pub fn escaping(&self, f: &Function, order: &Order) -> Vec<Value> {
        let inside: Set<Block> = self.second.blocks().collect();
        let later = order.blocks[order.position[self.second.skip.from] as usize + 1..].iter();
        let uses = later.filter(|&&it| !inside.contains(it)).flat_map(|&it| f.blocks[it].uses());
        uses.filter(|&value| self.values.contains(value)).collect()
    }
}

pub fn only_computes(f: &Function, block: Block) -> bool {
    f.blocks[block].insts.iter().all(|inst| inst.op.is_pure())
}
