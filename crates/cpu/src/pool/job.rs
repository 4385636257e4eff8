//! An operation that workers share, unit by unit.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use gantry_profile::{Activity, Began};

use super::Pieces;
use super::claims::Claims;
use crate::block::Grid;
use crate::queue::Stream;
use crate::routine::LibraryCall;
use crate::transfer::Transfer;

#[expect(clippy::large_enum_variant, reason = "a box would cost each launch an allocation")]
pub enum Work {
    /// Its units are clusters.
    Grid(Grid),
    /// Its units are pieces.
    Transfer(Transfer),
    /// It is one unit.
    Library(LibraryCall),
    /// Part of its stream's library call, and no operation. Its units are helpers.
    Help(Arc<Pieces>),
}

impl Work {
    /// Holds what a grid has touched against the other operations.
    pub fn finish_checks(&self) {
        if let Self::Grid(Grid { checked: Some(launch), .. }) = self {
            launch.finish();
        }
    }

    /// Tells the profile and the counts that it is done.
    pub fn record(&self, stream: &Stream, began: Began) {
        if let Self::Grid(grid) = self
            && let Some(counts) = &grid.code.counts
        {
            counts.add_launch(&grid.code.program, grid.threads(), grid.shared_bytes());
        }
        let (profile, stream) = (&stream.scope.process.profile, std::ptr::from_ref(stream) as u64);
        if matches!(self, Self::Help(_)) {
            return;
        }
        profile.write(began, || match self {
            Self::Help(_) => unreachable!(),
            Self::Library(call) => {
                Activity::Library { stream, function: call.routine.name().into() }
            }
            Self::Grid(grid) => Activity::Launch {
                code: grid.code.serial,
                stream,
                grid: grid.shape,
                block: grid.block,
            },
            Self::Transfer(it) if it.is_fill() => Activity::Fill { stream, bytes: it.bytes() },
            Self::Transfer(it) => Activity::Copy { stream, bytes: it.bytes() },
        });
    }
}

pub struct Job {
    pub stream: Arc<Stream>,
    pub work: Work,
    pub began: Began,
    /// When its first units were claimed, if kernels have a time limit.
    pub started: OnceLock<Instant>,
    pub claims: Claims,
}

impl Job {
    pub fn new(stream: Arc<Stream>, work: Work) -> Self {
        let units = match &work {
            Work::Grid(grid) => grid.clusters(),
            Work::Transfer(transfer) => transfer.pieces(),
            Work::Library(_) => 1,
            Work::Help(pieces) => pieces.helpers,
        };
        let began = stream.scope.process.profile.begin();
        Self { stream, work, began, started: OnceLock::new(), claims: Claims::new(units) }
    }

    /// Claims the next few units for one of `workers`. After a fault it claims all, to drop them.
    pub fn claim(&self, workers: u32) -> Option<Range<u64>> {
        let claimed = match self.stream.scope.fault() {
            Some(_) => self.claims.take_all(),
            None => self.claims.take(workers, self.run_together(), self.largest_chunk()),
        };
        (!claimed.is_empty()).then_some(claimed)
    }

    fn run_together(&self) -> u64 {
        if let Work::Grid(grid) = &self.work {
            grid.convoy_blocks().max(grid.blocks_of_gang())
        } else {
            1
        }
    }

    fn largest_chunk(&self) -> u64 {
        const WHILE_IT_MAY_POLL: u64 = 16;
        match &self.work {
            // A block that waits for its predecessor must not wait for that one's whole chunk.
            Work::Grid(grid) if grid.is_cooperative() || grid.code.polls.load(Relaxed) => 1,
            // The next cluster may find compiled code.
            Work::Grid(grid) if grid.is_interpreted() => 1,
            // A cluster that has been claimed can no longer be cancelled.
            Work::Grid(grid) if grid.cancels_clusters() => 1,
            Work::Grid(grid) if grid.code.layout.may_poll => WHILE_IT_MAY_POLL,
            _ => u64::MAX,
        }
    }
}
