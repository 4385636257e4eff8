//! One worker thread, which plays one multiprocessor.
//!
//! A block that polls is parked on its worker. The worker then alternates between parked blocks
//! and new ones, so whatever a block waits for gets its turn, even with a single worker.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Job, Pool, Work};
use crate::block::{Frame, Grid, Multiprocessor, Progress, WorkerTotals};

/// How long parked blocks must stall before twice as many are let in.
const STALL: Duration = Duration::from_millis(10);
/// Frames that a sleeping worker keeps.
const KEPT_FRAMES: usize = 32;

pub struct Worker {
    pool: &'static Pool,
    multiprocessor: Multiprocessor,
    /// The open jobs, as of so many additions to the board.
    jobs: Vec<Arc<Job>>,
    additions: u64,
    parked: VecDeque<Parked>,
    #[expect(clippy::vec_box, reason = "frames move in and out, and are large")]
    spare_frames: Vec<Box<Frame>>,
    totals: WorkerTotals,
    stall: Stall,
}

struct Parked {
    job: Arc<Job>,
    /// Blocks that this worker has claimed and not finished.
    blocks: Range<u64>,
    /// The state of the one block, if it has started.
    frame: Option<Box<Frame>>,
}

/// How long parked blocks have gone without one finishing.
#[derive(Default)]
struct Stall {
    turns: u32,
    since: Option<Instant>,
    /// How often the number of resident blocks has been doubled.
    doublings: u32,
}

impl Worker {
    pub fn new(pool: &'static Pool, number: u32) -> Self {
        Self {
            pool,
            multiprocessor: Multiprocessor { number, count: pool.threads },
            jobs: Vec::new(),
            additions: 0,
            parked: VecDeque::new(),
            spare_frames: Vec::new(),
            totals: WorkerTotals::default(),
            stall: Stall::default(),
        }
    }

    pub fn run(mut self) -> ! {
        loop {
            if let Some(Parked { job, blocks, frame }) = self.parked.pop_front() {
                let finished = self.run_units(&job, blocks, frame);
                self.finish(&job, finished);
            }
            if let Some(job) = self.pick() {
                // New work would hold up the parked blocks, so it goes to an idle worker if it can.
                if !self.parked.is_empty() && self.pool.tickets.is_awaited() {
                    self.pool.tickets.post(1);
                } else {
                    self.work_on(&job);
                }
            } else if self.parked.is_empty() {
                self.stall = Stall::default();
                let Self { pool, multiprocessor, spare_frames, .. } = &mut self;
                let trim = || {
                    spare_frames.retain(|frame| frame.is_worth_keeping());
                    spare_frames.truncate(KEPT_FRAMES);
                };
                pool.seats.vacate(multiprocessor.number, || pool.tickets.wait(trim));
            }
        }
    }

    fn pick(&mut self) -> Option<Arc<Job>> {
        let additions = self.pool.additions();
        if additions == self.additions {
            self.jobs.retain(|job| job.claims.is_open());
        } else {
            self.additions = additions;
            self.pool.open_jobs(&mut self.jobs);
        }
        self.jobs.iter().find(|job| self.has_room_for(job)).cloned()
    }

    fn has_room_for(&self, job: &Arc<Job>) -> bool {
        let resident = self.parked.iter().filter(|parked| Arc::ptr_eq(&parked.job, job)).count();
        let workers = self.pool.threads;
        match &job.work {
            Work::Grid(grid) if grid.is_cooperative() => {
                (resident as u64) < job.claims.units.div_ceil(workers.into())
            }
            Work::Grid(grid) if resident > 0 => {
                // Programs written for the GPU may count on its number of resident blocks without
                // asking, so stalled workers take on up to that many.
                let gpu = job.stream.scope.device.model().gpu();
                let most = (gpu.multiprocessors / grid.blocks_per_cluster()).div_ceil(workers);
                let factor = 2_u32.saturating_pow(self.stall.doublings).min(most);
                resident < (grid.resident_blocks(&job.stream.scope.device) * factor) as usize
            }
            _ => true,
        }
    }

    /// Runs chunks of a job until it has none left, or until other work may deserve a turn.
    fn work_on(&mut self, job: &Arc<Job>) {
        let mut finished = 0;
        if self.pool.timeout.is_some() {
            job.started.get_or_init(Instant::now);
        }
        while let Some(units) = job.claim(self.pool.threads) {
            finished += self.run_units(job, units, None);
            if !self.parked.is_empty() || self.pool.additions() != self.additions {
                break;
            }
        }
        self.finish(job, finished);
    }

    /// Returns how many of the units are finished. The rest are parked.
    fn run_units(&mut self, job: &Arc<Job>, units: Range<u64>, frame: Option<Box<Frame>>) -> u64 {
        let (scope, count) = (&job.stream.scope, units.end - units.start);
        match &job.work {
            _ if scope.fault().is_some() => {}
            Work::Transfer(transfer) => {
                transfer.run(units, scope.process).unwrap_or_else(|fault| scope.fail(fault))
            }
            Work::Library(call) => call.run(&job.stream),
            Work::Help(pieces) => pieces.work(),
            Work::Grid(grid) => return self.run_blocks(job, grid, units, frame),
        }
        count
    }

    fn run_blocks(
        &mut self,
        job: &Arc<Job>,
        grid: &Grid,
        blocks: Range<u64>,
        started: Option<Box<Frame>>,
    ) -> u64 {
        let is_started = started.is_some();
        let mut frame = started.or_else(|| self.spare_frames.pop()).unwrap_or_default();
        let progress = self.pool.gate.run(self.multiprocessor.number, || {
            if is_started {
                return frame.resume(job, grid, blocks.start);
            }
            let totals = |grid: &Grid| self.totals.open(grid, &job.stream.scope, self.pool.threads);
            frame.start(job, grid, self.multiprocessor, totals, blocks.clone())
        });
        let Progress::Polling(block) = progress else {
            self.spare_frames.push(frame);
            self.stall.since = None;
            return blocks.end - blocks.start;
        };

        if !grid.code.polls.load(Ordering::Relaxed) {
            grid.code.polls.store(true, Ordering::Relaxed);
        }
        let mut park =
            |blocks, frame| self.parked.push_back(Parked { job: job.clone(), blocks, frame });
        park(block..block + 1, Some(frame));
        if block + 1 < blocks.end {
            park(block + 1..blocks.end, None);
        }
        self.stall.note_turn();
        block - blocks.start
    }

    fn finish(&mut self, job: &Arc<Job>, units: u64) {
        if let Work::Grid(grid) = &job.work
            && let Err(fault) = self.totals.pass_on(grid, self.multiprocessor, &self.pool.gate)
        {
            job.stream.scope.fail(fault);
        }
        if job.claims.finish(units) {
            self.pool.retire(job);
            if !matches!(job.work, Work::Help(_)) {
                job.stream.advance(1);
            }
        }
    }
}

impl Stall {
    fn note_turn(&mut self) {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(32) {
            // The thread that the blocks wait for may need this very core.
            std::thread::yield_now();
            if self.since.get_or_insert_with(Instant::now).elapsed() > STALL {
                self.since = None;
                self.doublings = self.doublings.saturating_add(1);
            }
        }
    }
}
