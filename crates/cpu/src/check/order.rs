//! Which of a block's earlier accesses are ordered before a thread's present one.
//!
//! Time moves on at every event that orders. Only the latest event of each thread or warp is kept,
//! which can hide a race but never invents one.

use gantry_simt::runtime::WARP;

use crate::block::bits;

const THREADS: usize = 1024;

pub struct Order {
    pub now: u32,
    /// When the block began, and when it last passed a barrier.
    pub began: u32,
    pub barrier: u32,
    /// When each thread last met others of its warp.
    met: [u32; THREADS],
    /// When each warp last made its accesses known, and last learnt of others'.
    released: [u32; THREADS / WARP],
    acquired: [u32; THREADS / WARP],
}

impl Order {
    /// Leaves a block room for this many events, after which its races go unseen.
    const LATEST_START: u32 = 1 << 30;

    pub fn new() -> Self {
        let per_warp = [0; THREADS / WARP];
        Self {
            now: 0,
            began: 0,
            barrier: 0,
            met: [0; THREADS],
            released: per_warp,
            acquired: per_warp,
        }
    }

    /// Whether all times must be forgotten before another block begins.
    pub fn is_late(&self) -> bool {
        self.now > Self::LATEST_START
    }

    pub fn is_spent(&self) -> bool {
        self.now == u32::MAX
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn begin_block(&mut self) {
        self.began = self.tick();
        self.pass_barrier();
    }

    pub fn pass_barrier(&mut self) {
        self.barrier = self.tick();
    }

    pub fn meet(&mut self, first: usize, lanes: u32) {
        let now = self.tick();
        bits(lanes).for_each(|lane| self.met[first + lane] = now);
    }

    pub fn release(&mut self, first: usize, lanes: u32) {
        let now = self.tick();
        warps(first, lanes).into_iter().for_each(|warp| self.released[warp] = now);
    }

    pub fn acquire(&mut self, first: usize, lanes: u32) {
        let now = self.tick();
        warps(first, lanes).into_iter().for_each(|warp| self.acquired[warp] = now);
    }

    /// Whether what `earlier` did at `time`, since the last barrier, comes before what `thread` does.
    pub fn precedes(&self, earlier: usize, time: u32, thread: usize) -> bool {
        let (from, to) = (earlier / WARP, thread / WARP);
        (from == to && self.met[earlier].min(self.met[thread]) > time)
            || self.released[from].min(self.acquired[to]) > time
    }
}

/// A gang that follows the rows of its block can lie across two warps.
fn warps(first: usize, lanes: u32) -> [usize; 2] {
    [lanes.trailing_zeros(), lanes.ilog2()].map(|lane| (first + lane as usize) / WARP)
}
