//! Lets a block in lockstep pause after each trip of its grid-stride loops, for a
//! [convoy](crate::runtime::convoy).

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::cache::may_signal;
use super::writer::{Label, Memory, Odds, Reg, Ty};
use crate::ir::{Access, Inst, Op, Space};
use crate::runtime::BlockContext;
use crate::runtime::convoy::{Leg, Pauses};

/// The room for each variable that a paused block keeps.
const VARIABLE_BYTES: u32 = 8;
/// What a loop within a trip is taken to make.
const INNER_TRIPS: u32 = 2;

pub struct Convoy {
    /// The last region in which a block pauses.
    last: usize,
    /// What this call is to do.
    leg: Reg,
    /// The variables that a paused block keeps, each with its place.
    kept: Vec<(Ty, Reg, Reg)>,
    pub trips: Label,
    rest: Label,
}

impl Emitter<'_> {
    /// The last loop that a block comes to with nothing that the others could tell, or disturb.
    pub fn last_region_in_convoy(&self) -> Option<usize> {
        let is_discreet = |&region: &usize| self.insts_of(region).all(is_discreet);
        let regions = [0].into_iter().chain(self.kernel.rest_of_stage(0));
        let loops = regions.take_while(is_discreet).filter(|it| self.repeats(*it));
        loops.last().filter(|_| !self.options.debug)
    }

    fn repeats(&self, region: usize) -> bool {
        self.successors(region).contains(&(region as u32))
    }

    /// How much global memory each thread has to itself in a region.
    fn touched_bytes(&self, region: usize) -> u32 {
        let place = |inst: &Inst| {
            let elements = match inst.op {
                Op::Load(Access { space: Space::Global | Space::Generic, .. }) => &inst.results[..],
                Op::Store(_) => &inst.args[1..],
                _ => return None,
            };
            let bytes = Ty::from(self.f.ty(elements[0])).bytes() * elements.len() as u32;
            (!self.shape(inst.args[0]).is_uniform()).then_some((inst.args[0], bytes))
        };
        let once: u32 =
            FxHashMap::from_iter(self.insts_of(region).filter_map(place)).into_values().sum();
        let has_loop =
            self.order.region(self.f, region).iter().any(|&it| self.order.loops.is_header(it));
        once * if has_loop { INNER_TRIPS } else { 1 }
    }

    /// Goes to where the block has paused, with its `variables` as they were. A new one goes on here.
    pub fn join_convoy(&mut self, last: usize, variables: Vec<(Ty, Reg)>) -> Convoy {
        let w = self.w;
        let area = self.end_of_gang_states();
        let places = (0..).map(|index| w.offset(area, index * VARIABLE_BYTES));
        let kept = Vec::from_iter(variables.iter().zip(places).map(|(&(ty, it), at)| (ty, it, at)));
        let loops = self.kernel.rest_of_stage(0).filter(|&it| it <= last && self.repeats(it));
        self.pauses = Some(Pauses {
            kept_bytes: kept.len() as u32 * VARIABLE_BYTES,
            trip_bytes: loops.map(|region| self.touched_bytes(region)).fold(1, u32::max),
        });

        let leg = w.load(Ty::I32, self.leg(), Memory::Private);
        w.store(number(Leg::Alone), self.leg(), Memory::Private);
        let [new, paused, trips, rest] = [(); 4].map(|()| w.label());
        w.switch(leg, new, [Leg::Trip, Leg::Rest].into_iter().map(|it| (it as u32, paused)));
        w.start(paused);
        for &(ty, variable, place) in &kept {
            w.store(w.load(ty, place, Memory::State), variable, Memory::Private);
        }
        w.branch(w.eq(leg, number(Leg::Trip)), Odds::Mostly, trips, rest);
        w.start(new);
        Convoy { last, leg, kept, trips, rest }
    }

    /// Pauses after a sweep of `region`, if the variable says that another is `wanted`.
    pub fn end_trip(&self, convoy: &Convoy, region: usize, wanted: Reg) {
        if region <= convoy.last && self.repeats(region) {
            let (w, has_company) = (self.w, self.w.ne(convoy.leg, number(Leg::Alone)));
            let goes_on = w.load(Ty::I1, wanted, Memory::Private);
            self.pause_if(w.and(has_company, goes_on), convoy, Leg::Trip);
        }
    }

    /// Pauses after the last loop, if that is `region` and earlier blocks may have yet to end.
    pub fn end_region(&self, convoy: &Convoy, region: usize) {
        if region == convoy.last {
            let w = self.w;
            let [follows, has_paused] =
                [Leg::Follow, Leg::Trip].map(|it| w.eq(convoy.leg, number(it)));
            self.pause_if(w.or(follows, has_paused), convoy, Leg::Rest);
            w.jump(convoy.rest);
            w.start(convoy.rest);
        }
    }

    fn pause_if(&self, condition: Reg, convoy: &Convoy, next: Leg) {
        let (w, [pause, after]) = (self.w, [(); 2].map(|()| self.w.label()));
        w.branch(condition, Odds::Unknown, pause, after);
        w.start(pause);
        for &(ty, variable, place) in &convoy.kept {
            w.store(w.load(ty, variable, Memory::Private), place, Memory::State);
        }
        w.store(number(next), self.leg(), Memory::Private);
        w.line(format_args!("ret void"));
        w.start(after);
    }

    fn leg(&self) -> Reg {
        self.w.offset(self.context.block, offset_of!(BlockContext, leg))
    }
}

fn number(leg: Leg) -> Reg {
    Ty::I32.of(leg as i64)
}

/// Whether it leaves shared and local memory alone, and does the same in any order of the blocks.
fn is_discreet(inst: &Inst) -> bool {
    match inst.op {
        Op::Store(access) if access.space != Space::Global => false,
        Op::Atomic(..) | Op::Matrix(_) => false,
        _ => !may_signal(inst),
    }
}
