//! Decides which threads of a [resumable](gantry_simt::runtime::Schedule::Resumable) block run.
//!
//! Each warp runs until all its lanes wait. When no warp can run, [`super::turns`] decides what
//! happens next. Sets of warps, like sets of lanes, are bit masks.

use gantry_check::lanes::bits;
use gantry_simt::runtime::{BlockContext, Resume, Suspension, Trap, WARP, Wait};

use super::warp::{Arrival, Warp};
use crate::cluster::Misuse;

/// The barriers that a program can name. Each warpgroup's own follow them.
const NAMED_BARRIERS: usize = 16;
const WARPGROUP: usize = 4;

/// Why a block did not run to its end.
#[derive(Debug)]
pub enum Stop {
    /// It can go on later.
    Polling,
    Trap(Trap),
    Deadlock,
    NoSuchBarrier(u32),
    Misuse(Box<Misuse>),
}

impl From<Box<Misuse>> for Stop {
    fn from(misuse: Box<Misuse>) -> Self {
        Self::Misuse(misuse)
    }
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// The warps counted, and how often one was: a warp that only arrives may do so again.
    arrived: u32,
    arrivals: u32,
    /// The warps that go on when it opens.
    waiting: u32,
    /// How many arrivals open it, or 0 if it needs every live warp.
    expected: u32,
}

#[derive(Default)]
pub struct Scheduler {
    threads: u32,
    warps: Vec<Warp>,
    /// Room for what one call of the kernel writes.
    suspensions: Vec<Suspension>,
    /// The point and the offset at which each warp has stopped, in a round that goes in step.
    stops: [[u32; 2]; 32],
    sets: Sets,
    barriers: [Barrier; NAMED_BARRIERS + 32 / WARPGROUP],
    /// What warps have given up by `setmaxnreg`, counted for one thread of each.
    spare_registers: i64,
}

#[derive(Default)]
struct Sets {
    /// Warps with a lane that has not exited.
    live: u32,
    /// Warps that may have a ready lane.
    runnable: u32,
    /// Warps with a lane that waits for a turn.
    polling: u32,
    /// Warps that may have a [held](Warp::release_held) lane.
    held: u32,
    /// Barriers that have counted a warp.
    barriers: u32,
}

impl Scheduler {
    /// Makes room for blocks of this size. Running them allocates nothing.
    pub fn prepare(&mut self, threads: u32, max_suspensions: u32) {
        self.threads = threads;
        if self.warps.len() < self.warp_count() as usize {
            self.warps.resize_with(self.warp_count() as usize, Warp::default);
        }
        let blank = Suspension { lanes: 0, point: 0, wait: Wait::Nothing, offset: 0 };
        self.suspensions.resize(max_suspensions.max(1) as usize, blank);
    }

    fn warp_count(&self) -> u32 {
        self.threads.div_ceil(WARP as u32)
    }

    /// Puts every thread at the start of the kernel.
    pub fn restart(&mut self) {
        let first = |count: u32| !u32::MAX.unbounded_shl(count);
        for (warp, start) in self.warps.iter_mut().zip((0..self.threads).step_by(WARP)) {
            warp.restart(first(self.threads - start));
        }
        bits(self.sets.barriers).for_each(|number| self.barriers[number] = Barrier::default());
        let all = first(self.warp_count());
        self.sets = Sets { live: all, runnable: all, ..Sets::default() };
        self.spare_registers = 0;
    }

    /// Runs the block until no warp can. Returns whether it is over.
    ///
    /// # Safety
    /// `kernel` may be run with `context`, and this was prepared for it.
    pub unsafe fn run(&mut self, kernel: Resume, context: *mut BlockContext) -> Result<bool, Stop> {
        // In whole rounds, so that a warp that only arrives at barriers lets the others run.
        while self.sets.runnable != 0 {
            if self.sets.runnable == self.sets.live && self.sets.barriers == 0 {
                // SAFETY: as the caller promises.
                unsafe { self.run_in_step(kernel, context) }?;
                continue;
            }
            for warp in bits(self.sets.runnable) {
                // SAFETY: as the caller promises.
                unsafe { self.run_warp(warp, kernel, context) }?;
            }
        }
        Ok(self.sets.live == 0)
    }

    /// Runs a round of all warps. For as long as each comes whole to `__syncthreads()`, which is the
    /// rule, the barrier keeps no books.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_in_step(
        &mut self,
        kernel: Resume,
        context: *mut BlockContext,
    ) -> Result<(), Stop> {
        let (all, mut gathered) = (self.sets.live, 0);
        for number in bits(all) {
            // SAFETY: as the caller promises.
            let step = unsafe { self.step(number, kernel, context) }?;
            if let Some((_, 1)) = step
                && let Suspension { lanes, point, wait: Wait::Block, offset } = self.suspensions[0]
                && lanes == self.warps[number].live
            {
                self.stops[number] = [point, offset];
                gathered |= 1 << number;
                continue;
            }
            for earlier in bits(gathered) {
                let ([point, offset], lanes) = (self.stops[earlier], self.warps[earlier].live);
                let stop = Suspension { lanes, point, wait: Wait::Block, offset };
                self.warps[earlier].suspend(lanes, &[stop]);
                self.settle(earlier)?;
            }
            if let Some((lanes, count)) = step {
                self.warps[number].suspend(lanes, &self.suspensions[..count]);
            }
            // SAFETY: as the caller promises.
            return bits(all & !gathered)
                .try_for_each(|it| unsafe { self.run_warp(it, kernel, context) });
        }
        bits(all).for_each(|number| self.warps[number].go_on_at(self.stops[number][0]));
        Ok(())
    }

    /// Lets the polling lanes go on. Returns whether there are any.
    pub fn give_turn(&mut self) -> bool {
        let polling = std::mem::take(&mut self.sets.polling);
        bits(polling).for_each(|warp| self.warps[warp].give_turn());
        self.sets.runnable |= polling;
        polling != 0
    }

    /// Lets the held lanes go on whose wait is over. Returns whether any warp can run.
    ///
    /// # Safety
    /// `shared` is the block's shared memory.
    pub unsafe fn wake(&mut self, shared: *const u8) -> bool {
        for number in bits(self.sets.held) {
            let warp = &mut self.warps[number];
            // SAFETY: the code has read the barrier at this offset.
            let barrier = |offset: u32| unsafe {
                shared.offset(offset as i32 as isize).cast::<u64>().read_unaligned()
            };
            warp.release_held(barrier, &mut self.spare_registers);
            self.sets.runnable |= u32::from(warp.is_ready()) << number;
            self.sets.held &= !(u32::from(!warp.is_held()) << number);
        }
        self.sets.runnable != 0
    }

    pub fn has_arrived_in_cluster(&self) -> bool {
        bits(self.sets.live).all(|warp| self.warps[warp].has_arrived_in_cluster())
    }

    pub fn pass_cluster_barrier(&mut self) {
        bits(self.sets.live).for_each(|warp| self.warps[warp].pass_cluster_barrier());
    }

    /// The warps that wait at an `mbarrier`, each with some of its lanes and the barrier's offset.
    pub fn awaited_barriers(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        let of =
            |warp: usize| self.warps[warp].awaited_barriers().map(move |it| (warp, it.0, it.1));
        bits(self.sets.held).flat_map(of)
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_warp(
        &mut self,
        number: usize,
        kernel: Resume,
        context: *mut BlockContext,
    ) -> Result<(), Stop> {
        // SAFETY: as the caller promises.
        while let Some((lanes, count)) = unsafe { self.step(number, kernel, context) }? {
            self.warps[number].suspend(lanes, &self.suspensions[..count]);
        }
        self.settle(number)
    }

    /// Runs a warp's next lanes, if any are ready. Returns them, and how many suspensions they left.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    unsafe fn step(
        &mut self,
        number: usize,
        kernel: Resume,
        context: *mut BlockContext,
    ) -> Result<Option<(u32, usize)>, Stop> {
        let warp = &mut self.warps[number];
        let Some((point, lanes)) = warp.next() else { return Ok(None) };
        let (exchange, out) = (&raw mut warp.exchange, self.suspensions.as_mut_ptr());
        // SAFETY: as the caller promises.
        let (count, trap) = unsafe {
            (kernel(context, number as u32, point, lanes, exchange, out), (*context).trap)
        };
        trap.map_or(Ok(Some((lanes, count as usize))), |trap| Err(Stop::Trap(trap)))
    }

    /// Notes what a warp waits for, once it has no ready lane.
    fn settle(&mut self, number: usize) -> Result<(), Stop> {
        let (warp, bit) = (&mut self.warps[number], 1 << number);
        self.sets.runnable &= !bit;
        self.sets.held |= if warp.is_held() { bit } else { 0 };
        if warp.live == 0 {
            self.spare_registers += i64::from(warp.registers.take().unwrap_or(0));
            self.sets.live &= !bit;
            bits(self.sets.barriers).for_each(|barrier| self.open_if_complete(barrier));
        } else if warp.is_polling() {
            self.sets.polling |= bit;
        } else if let Some(Arrival { barrier, threads, waits }) = warp.arrive() {
            if warp.is_ready() {
                self.sets.runnable |= bit;
            }
            let number = match barrier {
                Some(named) if named as usize >= NAMED_BARRIERS => {
                    return Err(Stop::NoSuchBarrier(named));
                }
                Some(named) => named as usize,
                None => NAMED_BARRIERS + number / WARPGROUP,
            };
            let barrier = &mut self.barriers[number];
            barrier.arrived |= bit;
            barrier.arrivals += 1;
            barrier.waiting |= if waits { bit } else { 0 };
            barrier.expected = threads.div_ceil(WARP as u32);
            self.sets.barriers |= 1 << number;
            self.open_if_complete(number);
        }
        Ok(())
    }

    fn open_if_complete(&mut self, number: usize) {
        let Barrier { arrived, arrivals, expected, .. } = self.barriers[number];
        let is_complete = match expected {
            0 => self.sets.live & !arrived == 0,
            _ => arrivals >= expected,
        };
        if is_complete {
            self.open(number);
        }
    }

    fn open(&mut self, number: usize) {
        let waiting = std::mem::take(&mut self.barriers[number]).waiting;
        bits(waiting).for_each(|warp| self.warps[warp].leave_barrier());
        self.sets.runnable |= waiting;
        self.sets.barriers &= !(1 << number);
    }

    /// A barrier with a count does not say which warps it expects. So exited warps make up its
    /// number only once nothing else can.
    pub fn open_barrier_left_by_exits(&mut self) -> bool {
        let exited = self.warp_count() - self.sets.live.count_ones();
        let found = bits(self.sets.barriers).find(|&number| {
            let Barrier { arrivals, waiting, expected, .. } = self.barriers[number];
            waiting != 0 && expected != 0 && arrivals + exited >= expected
        });
        found.map(|number| self.open(number)).is_some()
    }

    /// What each warp waits for.
    pub fn waits(&self) -> Vec<(u32, Suspension)> {
        let of = |warp: usize| self.warps[warp].waits().map(move |wait| (warp as u32, wait));
        bits(self.sets.live).flat_map(of).collect()
    }
}
