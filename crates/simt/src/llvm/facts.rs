//! What is worked out about a function before any of it is emitted.

use cranelift_entity::SecondaryMap;

use super::accumulators::Accumulators;
use super::{Emitter, bit_selects, load, unrolled, x86};
use crate::analysis::{self, Flow, Loop, Order, RunLength, Strides};
use crate::gang::UNROLLED_LANES;
use crate::ir::{Block, Inst, Set, Value};
use crate::options::{BlockShape, Isa, Options};
use crate::schedule::Scheduled;

const HEDGED: usize = 20;

pub struct Facts<'a> {
    pub strides: Strides,
    pub runs: analysis::Facts<RunLength>,
    pub rare: Set<Block>,
    pub used: Set<Value>,
    pub definitions: SecondaryMap<Value, Option<&'a Inst>>,
    pub accumulators: Accumulators,
    pub divider_bound: Set<Loop>,
    pub ragged: Set<Loop>,
    pub bit_selects: Set<Value>,
    /// For each region, how many gangs it is written out for, if it is no loop.
    pub unrolled: Vec<Option<u32>>,
    /// Whether there are so few scattered accesses that each lane's can be written out.
    unrolls: bool,
    /// Whether there are so few that a wrong guess at a load's stride is worth that too.
    hedges: bool,
}

impl<'a> Facts<'a> {
    pub fn new(kernel: &'a Scheduled, order: &Order, flow: &Flow, options: &Options) -> Self {
        let (f, width) = (&kernel.function, kernel.gangs.width);
        let blocks = || order.blocks.iter().map(|&block| &f.blocks[block]);
        let insts = || blocks().flat_map(|data| &data.insts);
        let rare = analysis::rare_blocks(f, order);
        let usual = order.blocks.iter().filter(|&&it| !rare.contains(it));
        let scattered = usual
            .flat_map(|&it| &f.blocks[it].insts)
            .filter(|inst| flow.is_scattered(f, inst))
            .count();
        let mut definitions = SecondaryMap::new();
        for inst in insts() {
            inst.results.iter().for_each(|&result| definitions[result] = Some(inst));
        }
        let strides = Strides::new(f, order, flow);
        let row = if let BlockShape::Exact([x, ..]) = options.block { Some(x) } else { None };
        Self {
            runs: RunLength::find(f, flow, row),
            used: blocks().flat_map(|data| data.uses()).collect(),
            definitions,
            accumulators: Accumulators::new(f, order),
            divider_bound: x86::divider_bound(f, order, flow),
            ragged: load::ragged_loops(f, order, &strides),
            bit_selects: match options.isa {
                Isa::Avx512 => bit_selects::exposed(f, &order.blocks),
                Isa::Avx2 | Isa::Portable => Set::new(),
            },
            unrolled: unrolled::choose(kernel, order, flow, options),
            unrolls: scattered * width as usize <= UNROLLED_LANES && !options.check,
            hedges: scattered <= HEDGED,
            strides,
            rare,
        }
    }
}

impl Emitter<'_> {
    /// Whether the current block writes out each lane of a scattered access.
    pub fn unrolls(&self) -> bool {
        self.facts.unrolls && !self.mask.block.is_some_and(|it| self.facts.rare.contains(it))
    }

    /// Whether it does so also behind a guess at the stride.
    pub fn hedges(&self) -> bool {
        self.facts.hedges && !self.mask.block.is_some_and(|it| self.facts.rare.contains(it))
    }
}
