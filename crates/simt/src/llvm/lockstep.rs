//! A block in lockstep: for each region, a loop over its gangs.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::opcodes::{Binary, Intrinsic, Test};
use super::writer::{Label, Memory, Odds, Reg, Ty};
use crate::analysis::Busy;
use crate::ir::Pause;
use crate::runtime::Trap;

const STACKED_BYTES: u32 = 32 << 10;

/// The regions that a block runs from one barrier to the next.
struct Stage {
    first: usize,
    /// For each of the others, the variable that says whether any lane waits for it.
    wanted: FxHashMap<usize, Reg>,
    /// The variable that names the stage that the gangs go to next, where 0 is none.
    next: Reg,
    successors: Vec<u32>,
    /// Whether one of those must know which lanes have exited.
    tracks_exits: bool,
}

impl Emitter<'_> {
    pub fn lockstep(&mut self) {
        let (w, kernel) = (self.w, self.kernel);
        let starts: Vec<Label> = self.f.entries.iter().map(|_| w.label()).collect();
        let (next, done, disagreed) = (w.alloca(Ty::I32), w.label(), w.label());
        self.watch_barriers();
        let last_in_convoy = self.last_region_in_convoy();
        if last_in_convoy.is_none() {
            self.keep_state_on_stack();
            self.inherited = self.inherit_batches();
        }
        self.streams = self.start_streams();
        match kernel.has_memos {
            true => w.branch(self.has_predecessor(), Odds::Mostly, starts[1], starts[0]),
            false => w.jump(starts[0]),
        }
        for first in (0..starts.len()).filter(|&region| kernel.regions[region].stage == region) {
            w.start(starts[first]);
            let stage = self.begin_stage(first, next);
            self.run_stage(&stage, last_in_convoy.filter(|_| first == 0));
            self.report_barrier();
            let cases = stage.successors.iter().map(|&point| (point, starts[point as usize]));
            let otherwise = if stage.successors.len() > 1 { disagreed } else { done };
            w.switch(w.load(Ty::I32, next, Memory::Private), otherwise, cases.chain([(0, done)]));
        }
        w.start(disagreed);
        self.trap(Trap::DivergentBarrier, kernel.offset);
        w.start(done);
        self.bequeath(&self.inherited);
        self.end_streams();
        w.line(format_args!("ret void"));
    }

    /// Sweeps each region for as long as lanes wait for it.
    fn run_stage(&mut self, stage: &Stage, last_in_convoy: Option<usize>) {
        let (w, kernel) = (self.w, self.kernel);
        let convoy = last_in_convoy.map(|last| self.join_convoy(last, self.variables(stage, last)));
        self.sweep(stage, stage.first);
        if let Some(convoy) = &convoy {
            w.jump(convoy.trips);
            w.start(convoy.trips);
        }
        for region in kernel.rest_of_stage(stage.first) {
            let [test, body, after] = [(); 3].map(|()| w.label());
            let wanted = stage.wanted[&region];
            w.jump(test);
            w.start(test);
            w.branch(w.load(Ty::I1, wanted, Memory::Private), Odds::Unknown, body, after);
            w.start(body);
            w.store(Ty::I1.of(0), wanted, Memory::Private);
            self.sweep(stage, region);
            convoy.iter().for_each(|convoy| self.end_trip(convoy, region, wanted));
            w.jump(test);
            w.start(after);
            convoy.iter().for_each(|convoy| self.end_region(convoy, region));
        }
    }

    /// What a block knows outside its state area, up to region number `last` of its first stage.
    fn variables(&self, stage: &Stage, last: usize) -> Vec<(Ty, Reg)> {
        let later = || self.kernel.rest_of_stage(0);
        let mut all =
            self.common_variables([0].into_iter().chain(later().filter(|&it| it <= last)));
        all.extend(later().map(|region| (Ty::I1, stage.wanted[&region])));
        all.extend(self.streams.as_ref().map(|streams| (Ty::I64, streams.left)));
        all.push((Ty::I32, stage.next));
        all
    }

    /// There, LLVM knows that what unrolled regions leave in it is never read.
    fn keep_state_on_stack(&mut self) {
        let gangs =
            self.facts.unrolled.iter().find_map(|&it| it).filter(|_| !self.kernel.has_memos);
        let bytes =
            gangs.map(|it| it * self.state.bytes).filter(|it| (1..=STACKED_BYTES).contains(it));
        if let Some(bytes) = bytes {
            self.context.state = self.w.alloca(Ty::int(8).times(bytes));
        }
    }

    fn begin_stage(&self, first: usize, next: Reg) -> Stage {
        let (w, kernel) = (self.w, self.kernel);
        w.store(Ty::I32.of(0), next, Memory::Private);
        let flag = |region| {
            let wanted = w.alloca(Ty::I1);
            w.store(Ty::I1.of(0), wanted, Memory::Private);
            (region, wanted)
        };
        let wanted: FxHashMap<usize, Reg> = kernel.rest_of_stage(first).map(flag).collect();
        let regions = kernel.rest_of_stage(first).chain([first]);
        let mut successors: Vec<u32> = regions.flat_map(|it| self.successors(it)).collect();
        successors.retain(|&point| !wanted.contains_key(&(point as usize)));
        successors.sort_unstable();
        successors.dedup();
        let tracks_exits = successors.iter().any(|&it| !kernel.regions[it as usize].complete);
        Stage { first, wanted, next, successors, tracks_exits }
    }

    /// Runs each gang through a region.
    fn sweep(&mut self, stage: &Stage, region: usize) {
        let (w, gangs) = (self.w, self.gang_count());
        let busy = self.kernel.regions[region].busy.filter(|_| !stage.tracks_exits);
        self.tally = self.start_tally(region);
        let inherits = region + 1 == self.f.entries.len() && !self.inherited.is_empty();
        self.batches = if inherits { self.inherited.clone() } else { self.start_batches(region) };
        if let Some(size) = self.kernel.gangs.strip() {
            self.sweep_strip(size, |this| this.run_gang(stage, region));
        } else if let Some(count) = self.facts.unrolled[region] {
            for number in 0..count {
                self.gang = self.locate_gang(Ty::I32.of(number.into()));
                self.run_gang(stage, region);
            }
        } else {
            w.repeat(Ty::I32.of(0), |number| {
                self.gang = self.locate_gang(number);
                self.run_gang(stage, region);
                let following = w.binary(Binary::AddNoWrap, number, 1);
                let exists = w.compare(Test::Ult, following, gangs);
                (following, busy.map_or(exists, |busy| w.and(exists, self.last_lane_is(busy))))
            });
        }
        if let Some(tally) = self.tally.take() {
            self.pass_on(tally);
        }
        let batches = std::mem::take(&mut self.batches);
        batches.into_iter().filter(|_| !inherits).for_each(|batch| self.land(batch));
        self.saved_slots(region).for_each(|slot| self.publish(slot));
    }

    fn run_gang(&mut self, stage: &Stage, region: usize) {
        let end = self.w.label();
        let lanes = self.take_lanes(stage, region, end);
        let suspend = |e: &Emitter<'_>, _: Pause, point: u32| e.wait_for(stage, point);
        self.region(self.blocks_of(region), lanes, end, &suspend);
        self.w.start(end);
    }

    /// The gang's lanes that wait for a region. With none, it goes to `end`.
    fn take_lanes(&self, stage: &Stage, region: usize, end: Label) -> Reg {
        let (w, is_first) = (self.w, region == stage.first);
        let place = if is_first { self.alive() } else { self.waiting(region) };
        let complete = self.kernel.regions[region].complete;
        let none = self.no_lanes();
        let lanes =
            if complete { self.gang.occupied } else { w.load(none.ty, place, Memory::State) };
        let clear = |place: Reg| w.store(none, place, Memory::State);
        if is_first {
            self.kernel.rest_of_stage(region).for_each(|later| clear(self.waiting(later)));
        }
        if stage.tracks_exits || !is_first {
            clear(place);
        }
        if !complete {
            let some = w.label();
            w.branch(w.ne(lanes, 0), Odds::Mostly, some, end);
            w.start(some);
        }
        lanes
    }

    /// Leaves the active lanes waiting for region number `point`.
    fn wait_for(&self, stage: &Stage, point: u32) {
        let w = self.w;
        let join = |place: Reg| {
            let earlier = w.load(self.mask.bits.ty, place, Memory::State);
            w.store(w.or(earlier, self.mask.bits), place, Memory::State);
        };
        if let Some(&wanted) = stage.wanted.get(&(point as usize)) {
            w.store(Ty::I1.of(1), wanted, Memory::Private);
            return join(self.waiting(point as usize));
        }
        let mut chosen = Ty::I32.of(point.into());
        if stage.successors.len() > 1 {
            let earlier = w.load(Ty::I32, stage.next, Memory::Private);
            // It is 0 or the same. Two comparisons can send LLVM 22's simplifycfg round in circles.
            let agrees = w.eq(w.intrinsic(Intrinsic::Umin, &[earlier, w.xor(earlier, chosen)]), 0);
            chosen = w.select(agrees, chosen, Ty::I32.of(-1));
        }
        w.store(chosen, stage.next, Memory::Private);
        if stage.tracks_exits {
            join(self.alive());
        }
    }

    fn last_lane_is(&self, busy: Busy) -> Reg {
        let last = self.w.and(self.w.lshr(self.bits(busy.predicate), self.width - 1), 1);
        self.w.eq(last, u32::from(busy.holds))
    }

    fn alive(&self) -> Reg {
        self.w.offset(self.gang.state, self.state.alive)
    }

    fn waiting(&self, region: usize) -> Reg {
        self.w.offset(self.gang.state, self.state.waiting[region])
    }
}
