//! Runs a worker's blocks as [convoys](gantry_simt::runtime::convoy).

use gantry_simt::runtime::convoy::{Leg, blocks_ahead};
use smallvec::SmallVec;

use super::Grid;
use super::member::Member;
use super::scheduler::Stop;
use crate::context::Scope;

/// Longer convoys gain nothing more from the order of memory.
const MOST_BLOCKS: usize = 128;
/// What the blocks of one keep must stay in a core's own cache.
const MOST_STATE_BYTES: usize = 512 << 10;
/// Where all blocks together touch less in a trip, pausing costs more than it gains.
const LEAST_TRIP_BYTES: u64 = 64 << 10;
/// So many cover the memory's latency. Those of a longer lead leave the nearest cache unused.
const BYTES_AHEAD: u64 = 6 << 10;
/// nvcc unrolls this many trips into one.
const UNROLLED_TRIPS: u32 = 4;
/// In a grid of fewer threads, a grid-stride loop over more than the cache holds makes many trips.
const SMALL_GRID_THREADS: u64 = 1 << 17;

impl Grid {
    /// The most blocks that run together. 1 means that each runs alone.
    pub fn convoy_blocks(&self) -> u64 {
        let layout = &self.code.layout;
        let is_simple = self.cluster == [1; 3]
            && layout.requests.is_empty()
            && layout.matrix_instructions.is_empty();
        if !is_simple || self.trip_bytes().saturating_mul(self.clusters()) < LEAST_TRIP_BYTES {
            return 1;
        }
        let fitting = (MOST_STATE_BYTES / layout.state_area(self.block)).clamp(1, MOST_BLOCKS);
        self.clusters().min(fitting as u64)
    }

    /// The memory that a block touches in a trip, or 0 if it never pauses.
    fn trip_bytes(&self) -> u64 {
        self.code.layout.pauses.map_or(0, |it| u64::from(it.trip_bytes) * u64::from(self.threads()))
    }

    /// The lookahead of a block that runs alone: a later trip of its own, or else the next block.
    pub(super) fn lookahead_alone(&self) -> i64 {
        let (blocks, threads) = (self.shape[0], self.threads());
        match u64::from(blocks) * u64::from(threads) < SMALL_GRID_THREADS {
            true => i64::from(blocks * blocks_ahead(threads).max(UNROLLED_TRIPS)),
            false => 1,
        }
    }
}

pub struct Convoy<'a> {
    grid: &'a Grid,
    member: &'a mut Member,
    /// The first block's state area, and the distance to the next.
    states: (*mut u8, usize),
    /// In how many calls what is fetched now should be used.
    lead: u32,
}

struct Paused {
    id: [u32; 3],
    leg: Leg,
    lookahead: i64,
}

impl<'a> Convoy<'a> {
    /// # Safety
    /// The member is prepared for `grid`, which has convoys, and whose launcher vouches for the kernel.
    pub unsafe fn new(grid: &'a Grid, member: &'a mut Member) -> Self {
        let states = (member.call.block.state, grid.code.layout.state_area(grid.block));
        let lead = (BYTES_AHEAD / grid.trip_bytes()).max(1) as u32;
        Self { grid, member, states, lead }
    }

    /// Runs so many blocks from the one with the id `next`, in convoys of about equal length.
    pub fn run_all(&mut self, scope: &Scope, mut next: [u32; 3], blocks: u64) -> Result<(), Stop> {
        let (mut left, convoys) = (blocks, blocks.div_ceil(self.grid.convoy_blocks()));
        for later in (0..convoys).rev().take_while(|_| scope.fault().is_none()) {
            let length = left / (later + 1);
            self.run(scope, &mut next, length as u32)?;
            left -= length;
        }
        Ok(())
    }

    fn run(&mut self, scope: &Scope, next: &mut [u32; 3], length: u32) -> Result<(), Stop> {
        let mut paused: SmallVec<[Paused; MOST_BLOCKS]> = SmallVec::new();
        for position in 0..length {
            let (leg, lookahead) = match paused.is_empty() {
                true => (Leg::Lead, self.lead.into()),
                false => (Leg::Follow, self.lookahead(position, length)),
            };
            let mut block = Paused { id: *next, leg, lookahead };
            self.advance(&mut block, paused.len())?;
            if block.leg != Leg::Alone {
                paused.push(Paused { lookahead: self.lookahead(position, length), ..block });
            }
            *next = self.grid.cluster_after(*next);
        }
        let mut ended = 0;
        while ended < paused.len() && scope.fault().is_none() {
            for (place, block) in paused.iter_mut().enumerate().skip(ended) {
                if block.leg == Leg::Trip {
                    self.advance(block, place)?;
                }
                if block.leg == Leg::Rest && place == ended {
                    self.advance(block, place)?;
                    ended += 1;
                }
            }
        }
        Ok(())
    }

    /// Beyond the last block comes the first one's next trip, which lies a grid further on.
    fn lookahead(&self, position: u32, length: u32) -> i64 {
        let target = position + self.lead;
        if target < length {
            return self.lead.into();
        }
        let (trips, grid) = (i64::from(target / length), i64::from(self.grid.shape[0]));
        trips * grid + i64::from(target % length) - i64::from(position)
    }

    /// Runs a block's next leg, in the state area with the number `place`.
    #[inline]
    fn advance(&mut self, block: &mut Paused, place: usize) -> Result<(), Stop> {
        let context = &mut self.member.call.block;
        context.state = self.states.0.wrapping_add(place * self.states.1);
        (context.block_id, context.leg, context.lookahead) = (block.id, block.leg, block.lookahead);
        // SAFETY: as `new` was promised. The member has a state area for each block of a convoy.
        unsafe {
            if block.leg != Leg::Trip {
                self.member.begin(self.grid);
            }
            self.member.advance(self.grid)?;
        }
        block.leg = self.member.call.block.leg;
        Ok(())
    }
}
