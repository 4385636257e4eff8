//! The entry function, in its two forms: loops over gangs, or one step of a warp.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::Mask;
use super::writer::{Label, Memory, Odds, Reg, Ty};
use crate::analysis::Busy;
use crate::ir::{Block, Op, Pause, Terminator};
use crate::runtime::{BlockContext, ENTRY, Schedule, Suspension, Trap, Wait};

/// What a region does with lanes that leave it for the region with a given number.
pub type OnSuspend<'a> = &'a dyn Fn(&Emitter<'_>, Pause, u32);

impl<'a> Emitter<'a> {
    /// Writes the whole body, and returns the function's signature.
    pub fn entry_function(&mut self) -> (String, Schedule) {
        let block =
            format!("ptr dereferenceable({}) {:#}", size_of::<BlockContext>(), self.context.block);
        if self.kernel.lockstep {
            self.lockstep();
            return (format!("void @{ENTRY}({block})"), Schedule::Lockstep);
        }
        let [warp, point, lanes] = [(); 3].map(|()| self.w.fresh(Ty::I32));
        let (exchange, out) = (self.context.exchange, self.w.fresh(Ty::PTR));
        self.resumable([warp, point, lanes], out);
        let most = (0..self.f.entries.len()).map(|region| self.successors(region).len()).max();
        let schedule = Schedule::Resumable { max_suspensions: most.unwrap_or(0).max(1) as u32 };
        let pointers = format!("ptr noalias {exchange:#}, ptr noalias {out:#}");
        (format!("i32 @{ENTRY}({block}, {warp}, {point}, {lanes}, {pointers})"), schedule)
    }

    fn blocks_of(&self, region: usize) -> &'a [Block] {
        let start =
            |region| self.f.entries.get(region).map(|&entry| self.order.position[entry] as usize);
        &self.order.blocks
            [start(region).unwrap_or(0)..start(region + 1).unwrap_or(self.order.blocks.len())]
    }

    /// The region that each of a region's suspensions leads to.
    fn successors(&self, region: usize) -> Vec<u32> {
        let point = |&block: &Block| match self.f.blocks[block].end {
            Terminator::Suspend(_, point) => Some(point),
            _ => None,
        };
        self.blocks_of(region).iter().filter_map(point).collect()
    }

    fn lockstep(&mut self) {
        let w = self.w;
        let starts: Vec<Label> = self.f.entries.iter().map(|_| w.label()).collect();
        let (gangs, done, disagreed) = (self.gang_count(), w.label(), w.label());
        // The region that the gangs go to next, where 0 is none.
        let next = w.alloca(Ty::I32);
        w.jump(starts[0]);
        for (region, &start) in starts.iter().enumerate() {
            w.start(start);
            w.store(Ty::I32.of(0), next, Memory::Private);
            let successors = self.successors(region);
            let tracks_exits =
                successors.iter().any(|&point| !self.kernel.complete[point as usize]);
            let suspend = |e: &Emitter<'_>, _: Pause, point: u32| {
                let (point, earlier) =
                    (Ty::I32.of(point.into()), w.load(Ty::I32, next, Memory::Private));
                let agrees = w.or(w.eq(earlier, 0), w.eq(earlier, point));
                let chosen = if successors.len() == 1 {
                    point
                } else {
                    w.select(agrees, point, Ty::I32.of(-1))
                };
                w.store(chosen, next, Memory::Private);
                if tracks_exits {
                    w.store(e.mask.bits, e.alive(), Memory::State);
                }
            };
            let busy = self.kernel.busy[region].filter(|_| !tracks_exits);
            w.repeat(Ty::I32.of(0), |number| {
                self.gang_in_lockstep(region, number, tracks_exits, &suspend);
                let following = w.binary("add nuw nsw", number, 1);
                let exists = w.compare("icmp ult", following, gangs);
                (following, busy.map_or(exists, |busy| w.and(exists, self.last_lane_is(busy))))
            });
            for inst in self.blocks_of(region).iter().flat_map(|&it| &self.f.blocks[it].insts) {
                if let Op::Save(slot) = inst.op {
                    self.publish(slot);
                }
            }
            let cases = successors.iter().map(|&point| (point, starts[point as usize]));
            let otherwise = if successors.len() > 1 { disagreed } else { done };
            w.switch(w.load(Ty::I32, next, Memory::Private), otherwise, cases.chain([(0, done)]));
        }
        w.start(disagreed);
        self.trap(Trap::DivergentBarrier, self.kernel.offset);
        w.start(done);
        w.line(format_args!("ret void"));
    }

    fn last_lane_is(&self, busy: Busy) -> Reg {
        let last = self.w.and(self.w.lshr(self.bits(busy.predicate), self.width - 1), 1);
        self.w.eq(last, u32::from(busy.holds))
    }

    fn alive(&self) -> Reg {
        self.w.offset(self.gang.state, self.state.alive)
    }

    fn gang_in_lockstep(
        &mut self,
        region: usize,
        number: Reg,
        tracks_exits: bool,
        suspend: OnSuspend<'_>,
    ) {
        let (w, end) = (self.w, self.w.label());
        self.gang = self.locate_gang(number);
        let mut lanes = self.gang.occupied;
        if !self.kernel.complete[region] {
            let some = w.label();
            lanes = w.load(Ty::I32, self.alive(), Memory::State);
            w.branch(w.ne(lanes, 0), Odds::Mostly, some, end);
            w.start(some);
        }
        if tracks_exits {
            w.store(Ty::I32.of(0), self.alive(), Memory::State);
        }
        self.region(self.blocks_of(region), lanes, end, suspend);
        w.start(end);
    }

    fn resumable(&mut self, [warp, point, lanes]: [Reg; 3], out: Reg) {
        let w = self.w;
        let starts: Vec<Label> = self.f.entries.iter().map(|_| w.label()).collect();
        let (count, running, end) = (w.alloca(Ty::I32), w.alloca(Ty::I32), w.label());
        w.store(lanes, running, Memory::Private);
        w.store(Ty::I32.of(0), count, Memory::Private);
        self.gang = self.locate_gang(warp);
        w.switch(point, end, (0..).zip(starts.iter().copied()));

        let suspend = |e: &Emitter<'_>, pause: Pause, point: u32| {
            // A whole warp has nobody to wait for.
            if matches!(pause.wait, Wait::Nothing | Wait::Warp(_)) {
                let waits = w.label();
                w.store(e.mask.bits, running, Memory::Private);
                w.branch(w.eq(e.mask.bits, -1), Odds::Mostly, starts[point as usize], waits);
                w.start(waits);
            }
            let index = w.load(Ty::I32, count, Memory::Private);
            let record = w.offset(out, w.mul(w.resize(index, 64, false), size_of::<Suspension>()));
            let [tag, payload] = encode(pause.wait);
            w.store(e.mask.bits, w.offset(record, offset_of!(Suspension, lanes)), Memory::Private);
            for (field, value) in [
                (offset_of!(Suspension, point), point),
                (offset_of!(Suspension, wait), tag),
                (offset_of!(Suspension, wait) + 4, payload),
                (offset_of!(Suspension, offset), pause.offset),
            ] {
                w.store(Ty::I32.of(value.into()), w.offset(record, field), Memory::Private);
            }
            w.store(w.add(index, 1), count, Memory::Private);
        };
        for (region, &start) in starts.iter().enumerate() {
            w.start(start);
            let all = self.kernel.complete[region] && self.gangs.are_full();
            let lanes = if all {
                Mask::full(self.width).bits
            } else {
                w.load(Ty::I32, running, Memory::Private)
            };
            self.region(self.blocks_of(region), lanes, end, &suspend);
        }
        w.start(end);
        w.line(format_args!("ret {}", w.load(Ty::I32, count, Memory::Private)));
    }
}

/// The tag and payload of a [`Wait`], as `repr(C, u32)` lays them out.
fn encode(wait: Wait) -> [u32; 2] {
    match wait {
        Wait::Nothing => [0, 0],
        Wait::Turn => [1, 0],
        Wait::Block => [2, 0],
        Wait::Barrier => [3, 0],
        Wait::Arrive => [4, 0],
        Wait::Warp(kind) => [5, kind as u32],
    }
}
