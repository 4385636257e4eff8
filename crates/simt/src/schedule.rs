//! Chooses how a kernel's threads take turns, and cuts it to suit.

use crate::analysis::{Busy, Convergence, Flow, Order, Regions, Scope, Strides, sweeps};
use crate::gang::Gangs;
use crate::inspect::Passes;
use crate::ir::{Block, Function, Set, Terminator};
use crate::options::{Isa, Options};
use crate::passes::normalize::{collectives, cut, dead_code, loop_form, polls, reducible, ssa};
use crate::passes::optimize::{
    agreement, lane_loops, lane_paths, memos, narrowing, progress, records, simplify, stragglers,
    tile_copies,
};
use crate::runtime::check::{Event, Site};
use crate::runtime::reach::Source;
use crate::runtime::strips::Axis;
use crate::runtime::{Schedule, Wait};

/// A kernel that is ready for code generation.
pub struct Scheduled {
    pub function: Function,
    pub gangs: Gangs,
    /// Whether all threads of a block go through the same regions in the same order.
    pub lockstep: bool,
    /// One for each of the function's entries.
    pub regions: Vec<Region>,
    /// See [`Layout::apart`](crate::runtime::Layout::apart).
    pub apart: Vec<[Source; 2]>,
    /// See [`Layout::strips`](crate::runtime::Layout::strips).
    pub strips: Option<Axis>,
    /// Whether its first region only leaves [memos], which stay good for the next block.
    pub has_memos: bool,
    /// Where the kernel is in the PTX source.
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub struct Region {
    /// The first region of its [stage](sweeps): itself, unless a loop is swept.
    pub stage: usize,
    /// The last region of the stage that it starts.
    pub last: usize,
    /// Whether a gang always enters it with all the threads that it started with.
    pub complete: bool,
    /// How to tell that the remaining gangs can be skipped.
    pub busy: Option<Busy>,
}

impl Region {
    /// Whether it shares its stage with others, given its own number.
    pub fn is_swept(&self, number: usize) -> bool {
        self.stage != number || self.last != number
    }
}

impl Scheduled {
    /// The regions of a stage, after its first.
    pub fn rest_of_stage(&self, stage: usize) -> impl Iterator<Item = usize> {
        let candidates = stage + 1..=self.regions[stage].last;
        candidates.filter(move |&region| self.regions[region].stage == stage)
    }

    pub fn schedule(&self, order: &Order) -> Schedule {
        if self.lockstep {
            return Schedule::Lockstep;
        }
        let f = &self.function;
        let suspends = |block: &&Block| matches!(f.blocks[**block].end, Terminator::Suspend(..));
        let count = |region| order.region(f, region).iter().filter(suspends).count() as u32;
        Schedule::Resumable { max_suspensions: (0..f.entries.len()).map(count).fold(1, u32::max) }
    }

    /// Whether it has barriers, and no thread can miss one or any other meeting.
    pub fn passes_barriers_together(&self, sites: &[Site]) -> bool {
        let has = |wanted: fn(&Event) -> bool| sites.iter().any(|site| wanted(&site.event));
        self.lockstep
            && self.regions.iter().all(|region| region.complete)
            && has(|event| matches!(event, Event::Barrier { .. }))
            && !has(|event| matches!(event, Event::Collective { .. }))
    }

    /// Has the regions that only fill tiles [copy rows](tile_copies) where they can, and returns them.
    pub fn copy_tiles(&mut self, static_shared_bytes: u32, passes: &mut Passes<'_>) -> Vec<usize> {
        let suits = |&it: &usize| {
            self.lockstep && self.regions[it].complete && !self.regions[it].is_swept(it)
        };
        let regions = (0..self.regions.len()).filter(suits);
        let run = |f: &mut _| tile_copies::run(f, self.gangs, static_shared_bytes, regions);
        let changed = passes.run("tile_copies", &mut self.function, run);
        changed.iter().for_each(|&it| self.regions[it].busy = None);
        changed
    }

    /// Moves what all blocks compute alike into a region of its own. A convoy would gain more.
    pub fn keep_memos(&mut self, passes: &mut Passes<'_>) {
        let (gangs, f) = (self.gangs, &mut self.function);
        let suits = self.lockstep && self.regions[0].last == 0;
        self.has_memos = suits && passes.run("memos", f, |f| memos::run(f, gangs));
        if self.has_memos {
            self.regions
                .iter_mut()
                .for_each(|it| (it.stage, it.last) = (it.stage + 1, it.last + 1));
            self.regions.insert(0, Region { stage: 0, last: 0, complete: true, busy: None });
        }
    }

    /// Whether a loop in it may wait for another thread.
    pub fn polls(&self) -> bool {
        let mut ends = self.function.blocks.values().map(|data| &data.end);
        ends.any(|end| matches!(end, Terminator::Suspend(pause, _) if pause.wait == Wait::Turn))
    }
}

/// `f` must be in loop form. If it `may_copy`, it can get a second version for [agreeing](agreement) warps.
pub fn schedule(
    mut f: Function,
    offset: u32,
    options: &Options,
    may_copy: bool,
    passes: &mut Passes<'_>,
) -> Scheduled {
    passes.run("block_barriers", &mut f, collectives::name_block_barriers);
    passes.run("polls", &mut f, polls::run);
    let warps = Gangs::warps(options.block);
    let (order, of_warps) = converge_warps(&mut f, &warps.scope(), may_copy, passes);
    passes.run("yield", &mut f, |f| collectives::make_yield(f, &of_warps.yielding));

    let (convergence, lockstep) = match in_lockstep(&f, &order, options) {
        Some(of_block) => (of_block, true),
        None => (of_warps, false),
    };
    let Convergence { regions: stages, split, thinned, flow, .. } = convergence;
    let may_reorder = options.optimize && lockstep;
    let regions = match may_reorder && !options.check && !options.counting.accesses {
        true => sweeps::divide(&f, &order, &flow, &stages),
        false => stages.clone(),
    };
    let entries: Vec<Block> =
        order.blocks.iter().copied().filter(|&block| regions.is_entry(block)).collect();
    let describe = |&entry: &Block| {
        let start = stages.of(entry);
        let stage = entries.partition_point(|&it| order.position[it] < order.position[start]);
        let has_all =
            entry == start || sweeps::is_reached_by_all(&f, &order, &flow, [start, entry]);
        let complete = has_all && !split.contains(start) && !thinned.contains(start);
        Region { stage, last: stage, complete, busy: None }
    };
    let mut described: Vec<Region> = entries.iter().map(describe).collect();
    for region in 0..described.len() {
        let stage = described[region].stage;
        described[stage].last = region;
    }
    let is_late = |block: Block| regions.of(block) != stages.of(block);
    let in_turns = entries.iter().copied().filter(|&entry| {
        let preds = || order.cfg.preds[entry].iter().copied();
        preds().any(is_late) && preds().any(|pred| flow.merges_at(&f, pred, entry))
    });
    let in_turns: Set<Block> = in_turns.collect();
    if may_reorder {
        passes
            .run("progress", &mut f, |f| progress::run(f, &order, &flow, &entries, options.block));
    }
    cut::run(&mut f, &order, &regions, [&split, &in_turns], lockstep);
    dead_code::run(&mut f);
    passes.ran("cut", &f);

    let gangs = if lockstep { Gangs::choose(&f, options) } else { warps };
    let divided: Set<Block> =
        entries.iter().filter(|&&it| is_late(it)).map(|&it| stages.of(it)).collect();
    for (region, &entry) in described.iter_mut().zip(&entries) {
        if may_reorder && region.complete && !divided.contains(stages.of(entry)) {
            region.busy = Busy::find(&f, entry, gangs.counters());
        }
    }
    Scheduled {
        function: f,
        gangs,
        lockstep,
        regions: described,
        apart: Vec::new(),
        strips: None,
        has_memos: false,
        offset,
    }
}

/// Finds the collectives that must be able to wait.
fn converge_warps(
    f: &mut Function,
    scope: &Scope,
    may_copy: bool,
    passes: &mut Passes<'_>,
) -> (Order, Convergence) {
    let isolated = passes.run("isolate", f, collectives::isolate);
    let order = Order::new(f);
    let found = Convergence::new(f, &order, scope, &Regions::resume_points(f, &order), &isolated);
    if !(may_copy && agreement::run(f, &order, &found.flow, [&isolated, &found.yielding])) {
        return (order, found);
    }
    reducible::run(f);
    ssa::construct(f);
    simplify::run(f);
    loop_form::run(f);
    passes.ran("agreement", f);
    converge_warps(f, scope, false, passes)
}

/// Turns the loops that gain by it into scalar code.
pub fn take_loops_by_lane(
    f: &mut Function,
    scope: &Scope,
    options: &Options,
    passes: &mut Passes<'_>,
) {
    let (order, flow, _) = survey(f, scope);
    passes.run("narrowing", f, |f| narrowing::run(f, &order, &flow));
    let (order, flow, _) = survey(f, scope);
    passes.run("rare_paths", f, |f| lane_paths::take_rare(f, &order, &flow));
    // With mask registers and scatters, a gang costs little more than a lane.
    if options.isa != Isa::Avx512 {
        let (order, flow, strides) = survey(f, scope);
        let copy = |f: &mut Function| {
            lane_paths::copy_sparse(f, &order, &flow, &strides, scope.width, options.tuning)
        };
        passes.run("sparse_paths", f, copy);
    }
    let (order, flow, strides) = survey(f, scope);
    let copies = passes.run("stragglers", f, |f| {
        stragglers::run(f, &order, &flow, &strides, scope.width, options.tuning)
    });
    let (order, flow, strides) = survey(f, scope);
    passes.run("lane_loops", f, |f| {
        lane_loops::run(f, &order, &flow, &strides, &copies, scope.width)
    });
}

/// Returns the sources that it has taken to be apart, if it `may_assume` so.
pub fn join_records(
    f: &mut Function,
    scope: &Scope,
    may_assume: bool,
    passes: &mut Passes<'_>,
) -> Vec<[Source; 2]> {
    let (order, _, strides) = survey(f, scope);
    let apart = records::run(f, &order, &strides, may_assume);
    dead_code::run(f);
    passes.ran("records", f);
    apart
}

/// How lanes' values and addresses lie.
fn survey(f: &Function, scope: &Scope) -> (Order, Flow, Strides) {
    let order = Order::new(f);
    let flow = Flow::in_scope(f, &order, scope);
    let strides = Strides::new(f, &order, &flow);
    (order, flow, strides)
}

/// The convergence of a whole block, if its threads only ever pause at one barrier at a time.
fn in_lockstep(f: &Function, order: &Order, options: &Options) -> Option<Convergence> {
    let mut ends = order.blocks.iter().map(|&block| &f.blocks[block].end);
    if ends.any(|end| matches!(end, Terminator::Yield(pause, _) if pause.wait != Wait::Block)) {
        return None;
    }
    let prove = |starts: &Set<_>| {
        let convergence = Convergence::new(f, order, &Scope::BLOCK, starts, &Set::new());
        convergence.split.is_empty().then_some(convergence)
    };
    let plain = prove(&Regions::resume_points(f, order))?;
    let merged = options.optimize.then(|| plain.regions.merged_starts(f, order, &plain.flow));
    merged.and_then(|starts| prove(&starts)).or(Some(plain))
}
