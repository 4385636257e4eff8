//! Decides which block of a cluster runs, and when its copies land.
//!
//! A copy lands as late as it can: when no thread can run, and one waits at its barrier.

use std::ops::Range;

use gantry_check::lanes::bits;

use super::convoy::Convoy;
use super::member::Member;
use super::scheduler::{Scheduler, Stop};
use super::{Grid, strips};
use crate::cluster::Cluster;
use crate::context::Scope;

/// Turns that polling lanes get before their cluster makes way for others.
const TURNS: u32 = 16;

pub struct Turns<'a> {
    grid: &'a Grid,
    members: &'a mut [Member],
    /// The services use it while a block runs, so it is never borrowed across that.
    cluster: *mut Cluster,
    running: &'a mut usize,
}

impl<'a> Turns<'a> {
    /// # Safety
    /// The members and the cluster are prepared for `grid`, whose launcher vouches for the kernel.
    pub unsafe fn new(
        grid: &'a Grid,
        members: &'a mut [Member],
        cluster: *mut Cluster,
        running: &'a mut usize,
    ) -> Self {
        Self { grid, members, cluster, running }
    }

    fn cluster(&mut self) -> &mut Cluster {
        // SAFETY: no block is running, and none can while this is borrowed.
        unsafe { &mut *self.cluster }
    }

    /// Returns the first cluster that did not run to its end, and why. The first block of the
    /// first has its id.
    pub fn run_clusters(
        &mut self,
        scope: &Scope,
        numbers: Range<u64>,
        is_started: bool,
    ) -> Option<(u64, Stop)> {
        let (grid, [mut x, mut y, mut z]) = (self.grid, self.members[0].call.block.block_id);
        let count = numbers.end - numbers.start;
        if count > 1 && grid.convoy_blocks() > 1 {
            self.cluster().begin(numbers.start);
            // SAFETY: as `new` was promised.
            let mut convoy = unsafe { Convoy::new(grid, &mut self.members[0]) };
            return convoy.run_all(scope, [x, y, z], count).err().map(|it| (numbers.start, it));
        }
        if grid.runs_strips() {
            self.cluster().begin(numbers.start);
            // SAFETY: as `new` was promised.
            let outcome = unsafe { strips::run(grid, &mut self.members[0], scope, count) };
            return outcome.err().map(|it| (numbers.start, it));
        }
        let is_plain = grid.has_plain_blocks();
        for number in numbers.clone().take_while(|_| scope.fault().is_none()) {
            // Written word by word. A copy of the whole would wait for the last block's stores.
            let context = &mut self.members[0].call.block;
            context.block_id = [x, y, z];
            context.has_predecessor = (is_plain && number > numbers.start).into();
            context.has_successor = (is_plain && number + 1 < numbers.end).into();
            if !is_started && (!is_plain || number == numbers.start) {
                self.cluster().begin(number);
                for (member, rank) in self.members.iter_mut().zip(0..) {
                    if rank > 0 {
                        member.call.block.block_id = grid.block_id(number, rank);
                    }
                    // SAFETY: as `new` was promised.
                    unsafe { member.begin(grid) };
                }
            }
            let outcome = match is_plain {
                // SAFETY: as `new` was promised.
                true => unsafe { self.members[0].advance(grid) }.map(|_| ()),
                false => self.run_cluster(),
            };
            if let Err(stop) = outcome {
                return Some((number, stop));
            }
            [x, y, z] = grid.cluster_after([x, y, z]);
        }
        None
    }

    #[inline]
    fn run_cluster(&mut self) -> Result<(), Stop> {
        let mut turns = 0;
        loop {
            for rank in bits(self.cluster().memory.live) {
                *self.running = rank;
                // SAFETY: as `new` was promised.
                if unsafe { self.members[rank].advance(self.grid) }? {
                    self.end_block(rank)?;
                }
            }
            if self.cluster().memory.live == 0 {
                return Ok(());
            }
            self.find_work(&mut turns)?;
        }
    }

    #[inline]
    fn end_block(&mut self, rank: usize) -> Result<(), Stop> {
        self.cluster().end_block(rank as u32)?;
        // Nobody may go on reaching its shared memory.
        bits(self.cluster().memory.live).for_each(|peer| self.members[peer].call.windows.close());
        Ok(())
    }

    /// Lets some thread go on, when none can as things are.
    fn find_work(&mut self, turns: &mut u32) -> Result<(), Stop> {
        self.pass_cluster_barrier();
        if self.wake() || self.land_awaited().map(|()| self.wake())? {
            return Ok(());
        }
        if self.in_any_block(|scheduler, _| scheduler.give_turn()) {
            *turns += 1;
            if *turns < TURNS {
                return Ok(());
            }
            // Nobody can tell what the threads poll for.
            self.cluster().land_all()?;
            return Err(Stop::Polling);
        }
        if self.in_any_block(|scheduler, _| scheduler.open_barrier_left_by_exits()) {
            return Ok(());
        }
        Err(Stop::Deadlock)
    }

    /// Tries something in every live block, given its shared memory.
    fn in_any_block(&mut self, attempt: impl Fn(&mut Scheduler, *const u8) -> bool) -> bool {
        bits(self.cluster().memory.live).fold(false, |any, rank| {
            let Member { scheduler, call, .. } = &mut self.members[rank];
            attempt(scheduler, call.block.shared) | any
        })
    }

    fn wake(&mut self) -> bool {
        // SAFETY: the pointer is to that block's shared memory.
        self.in_any_block(|scheduler, shared| unsafe { scheduler.wake(shared) })
    }

    fn pass_cluster_barrier(&mut self) {
        if !self.in_any_block(|scheduler, _| !scheduler.has_arrived_in_cluster()) {
            self.members.iter_mut().for_each(|member| member.scheduler.pass_cluster_barrier());
        }
    }

    /// Lands copies and commits until a barrier that some thread waits at opens.
    fn land_awaited(&mut self) -> Result<(), Stop> {
        // SAFETY: no block is running.
        let Cluster { memory, landings, products, .. } = unsafe { &mut *self.cluster };
        let is_idle = landings.is_empty() && !products.has_commits();
        for rank in bits(if is_idle { 0 } else { memory.live }) {
            for (.., offset) in self.members[rank].scheduler.awaited_barriers() {
                let barrier = memory.address(rank as u32, offset);
                if landings.land_until_open(memory, barrier)?
                    || products.land_until_open(memory, barrier)?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
