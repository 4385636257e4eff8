//! Chooses how a kernel's threads take turns, and cuts it to suit.

use crate::analysis::{Busy, Convergence, Flow, Order, Regions, Scope, Strides};
use crate::gang::Gangs;
use crate::ir::{Function, Set, Terminator};
use crate::options::{BlockShape, Options};
use crate::passes::{collectives, cut, dead_code, lane_loops, polls, records};
use crate::runtime::Wait;

/// A kernel that is ready for code generation.
pub struct Scheduled {
    pub function: Function,
    pub gangs: Gangs,
    /// Whether all threads of a block go through the same regions in the same order.
    pub lockstep: bool,
    /// For each region, whether a gang always enters it with all the threads that it started with.
    pub complete: Vec<bool>,
    /// For each region, how to tell that the remaining gangs can be skipped.
    pub busy: Vec<Option<Busy>>,
    /// Where the kernel is in the PTX source.
    pub offset: u32,
}

impl Scheduled {
    /// Whether a loop in it may wait for another thread.
    pub fn polls(&self) -> bool {
        let mut ends = self.function.blocks.values().map(|data| &data.end);
        ends.any(|end| matches!(end, Terminator::Suspend(pause, _) if pause.wait == Wait::Turn))
    }
}

/// `f` must be in loop form.
pub fn schedule(mut f: Function, offset: u32, options: &Options) -> Scheduled {
    collectives::name_block_barriers(&mut f);
    polls::run(&mut f);
    let isolated = collectives::isolate(&mut f);
    let order = Order::new(&f);
    let warps = Gangs::warps(options.block);
    let starts = Regions::resume_points(&f, &order);
    let of_warps = Convergence::new(&f, &order, &warps.scope(), &starts, &isolated);
    collectives::make_yield(&mut f, &of_warps.yielding);

    let (convergence, lockstep) = match in_lockstep(&f, &order, options) {
        Some(of_block) => (of_block, true),
        None => (of_warps, false),
    };
    let Convergence { regions, split, thinned, .. } = convergence;
    cut::run(&mut f, &order, &regions, &split, lockstep);
    dead_code::run(&mut f);
    let is_complete = |&entry: &_| !split.contains(entry) && !thinned.contains(entry);
    let complete = f.entries.iter().map(is_complete).collect();
    let gangs = if lockstep { Gangs::choose(&f, options) } else { warps };
    if options.optimize {
        fit_to_gangs(&mut f, &gangs.scope());
    }
    let may_skip = |entry: &_| options.optimize && lockstep && is_complete(entry);
    let one_row = matches!(options.block, BlockShape::Exact([_, 1, 1]) | BlockShape::Line);
    let busy =
        f.entries.iter().map(|e| Busy::find(&f, *e, one_row).filter(|_| may_skip(e))).collect();
    Scheduled { function: f, gangs, lockstep, complete, busy, offset }
}

/// The optimisations that depend on how lanes' addresses lie.
fn fit_to_gangs(f: &mut Function, scope: &Scope) {
    let survey = |f: &Function| {
        let order = Order::new(f);
        let flow = Flow::in_scope(f, &order, scope);
        let strides = Strides::new(f, &order, &flow);
        (order, flow, strides)
    };
    let (order, flow, strides) = survey(f);
    lane_loops::run(f, &order, &flow, &strides);
    let (order, _, strides) = survey(f);
    records::run(f, &order, &strides);
    dead_code::run(f);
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
