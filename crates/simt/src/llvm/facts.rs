//! What is worked out about a function before any of it is emitted.

use rustc_hash::FxHashSet;

use super::accumulators::Accumulators;
use super::{Emitter, bit_selects, boundaries, channels, hints, load, masks, unrolled};
use crate::analysis::{
    self, Demand, Flow, Loop, Offsets, Order, Patterns, Rows, RunLength, Slices, Strides, View,
};
use crate::gang::UNROLLED_LANES;
use crate::ir::{Block, Definitions, Function, Set, Value};
use crate::options::{BlockShape, Isa, Options};
use crate::schedule::Scheduled;

const HEDGED: usize = 20;

pub struct Facts<'a> {
    pub strides: Strides,
    pub runs: analysis::Facts<RunLength>,
    pub patterns: Patterns,
    pub demand: Demand,
    pub slices: Slices,
    pub rows: Option<Rows>,
    pub offsets: Offsets,
    pub rare: Set<Block>,
    pub elected: Set<Block>,
    pub used: Set<Value>,
    /// The values that another block uses, or their own block's end.
    pub outliving: Set<Value>,
    pub used_as_they_are: Set<Value>,
    pub used_as_integers: Set<Value>,
    pub steering: Set<Value>,
    pub definitions: Definitions<'a>,
    pub accumulators: Accumulators,
    pub divider_bound: Set<Loop>,
    pub column_accesses: Set<Value>,
    pub ragged: Set<Loop>,
    pub bit_selects: Set<Value>,
    erratic: Set<Block>,
    /// The values that differ from one row of threads or blocks to another.
    pub of_rows: Set<Value>,
    /// For each region, how many gangs it is written out for, if it is no loop.
    pub unrolled: Vec<Option<u32>>,
    /// Whether there are so few scattered accesses that each lane's can be written out.
    unrolls: bool,
    /// Whether there are so few that a wrong guess at a load's stride is worth that too.
    hedges: bool,
}

impl<'a> Facts<'a> {
    pub fn new(kernel: &'a Scheduled, order: &'a Order, flow: &'a Flow, options: &Options) -> Self {
        let (f, width) = (&kernel.function, kernel.gangs.width);
        let (rare, strides) = (analysis::rare_blocks(f, order), Strides::new(f, order, flow));
        let rows = options.optimize.then(|| kernel.gangs.rows(f, order, flow)).flatten();
        let view = View::new(f, order, flow, width, rows);
        let offsets = if options.optimize { Offsets::new(&view) } else { Offsets::default() };
        let usual = order.blocks.iter().filter(|&&it| !rare.contains(it));
        let scattered = usual
            .flat_map(|&it| &f.blocks[it].insts)
            .filter(|inst| view.is_scattered(inst) && offsets.spans(f, inst, options.isa).is_none())
            .count();
        // A debugger shows each thread's values.
        let keeps_all = options.debug || !options.optimize;
        let demand = if keeps_all { Demand::all(width) } else { Demand::new(&view) };
        let row = if let BlockShape::Exact([x, ..]) = options.block { Some(x) } else { None };
        let ragged = load::ragged_loops(f, order, &strides);
        Self {
            slices: if keeps_all {
                Slices::default()
            } else {
                Slices::new(&view, &strides, &demand)
            },
            runs: RunLength::find(f, flow, row),
            used: order.blocks.iter().flat_map(|&block| f.blocks[block].uses()).collect(),
            outliving: outliving(f, order),
            used_as_they_are: channels::used_as_they_are(f, order),
            used_as_integers: load::used_as_integers(f, order),
            elected: masks::elected(f, order),
            steering: boundaries::steering(f, order),
            accumulators: Accumulators::new(f, order),
            divider_bound: analysis::divider_bound(f, order, flow),
            erratic: masks::erratic(f, order, &strides, &ragged),
            ragged,
            column_accesses: match view.rows {
                Some(_) if !options.check => analysis::column_accesses(f, order, flow),
                _ => Set::new(),
            },
            of_rows: hints::of_rows(f, order),
            bit_selects: match options.isa {
                Isa::Avx512 => bit_selects::exposed(f, &order.blocks),
                Isa::Avx2 | Isa::Portable => Set::new(),
            },
            unrolled: unrolled::choose(kernel, order, flow, options),
            unrolls: scattered * width as usize <= UNROLLED_LANES && !options.check,
            hedges: scattered <= HEDGED,
            definitions: view.definitions,
            patterns: view.patterns,
            rows: view.rows,
            demand,
            offsets,
            strides,
            rare,
        }
    }
}

fn outliving(f: &Function, order: &Order) -> Set<Value> {
    let mut found = Set::new();
    for data in order.blocks.iter().map(|&it| &f.blocks[it]) {
        let own: FxHashSet<Value> = data.definitions().collect();
        found.extend(data.uses().filter(|it| !own.contains(it)).chain(data.end.uses()));
    }
    found
}

impl Emitter<'_> {
    pub fn is_rare(&self) -> bool {
        self.mask.block.is_some_and(|it| self.facts.rare.contains(it))
    }

    /// Whether the active lanes are likely to be all, or a run of them.
    pub fn has_tidy_mask(&self) -> bool {
        self.mask.block.is_some_and(|it| !self.facts.erratic.contains(it))
    }

    /// Whether the current block writes out each lane of a scattered access.
    pub fn unrolls(&self) -> bool {
        self.facts.unrolls && !self.is_rare()
    }

    /// Whether it does so also behind a guess at the stride.
    pub fn hedges(&self) -> bool {
        self.facts.hedges && !self.is_rare()
    }
}
