//! The worker threads, and the list of jobs that they share.

mod claims;
mod gate;
mod guest;
mod job;
mod pieces;
mod seats;
mod tickets;
mod watchdog;
mod worker;

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use gantry_device::{Error, Result};
use gantry_os::{Padded, lock};
pub use gate::{Gate, STRETCH_BYTES};
pub use job::{Job, Work};
pub use pieces::Pieces;
use seats::Seats;
use tickets::Tickets;
use worker::Worker;

use crate::context::Scope;
use crate::guard::{self, SignalStack};

/// A gang's spilled registers are on the worker's stack.
const STACK_BYTES: usize = 16 << 20;

pub struct Pool {
    threads: u32,
    /// How long a kernel may run.
    timeout: Option<Duration>,
    started: AtomicU32,
    /// The workers, which never exit.
    handles: Mutex<Vec<libc::pthread_t>>,
    board: Padded<Board>,
    tickets: Padded<Tickets>,
    seats: Seats,
    /// The last of its threads is the guest.
    pub gate: Gate,
    guest_frame: Mutex<guest::GuestFrame>,
}

/// The jobs that have begun and not ended. It is written twice for each job, and read by a worker
/// only when it has changed; blocks are claimed from the job itself.
#[derive(Default)]
struct Board {
    /// The most urgent first, then the oldest.
    jobs: RwLock<Vec<Arc<Job>>>,
    /// How many jobs have ever been added.
    additions: AtomicU64,
}

impl Pool {
    pub fn new(threads: u32, timeout: Option<Duration>) -> Self {
        Self {
            threads,
            timeout,
            started: AtomicU32::new(0),
            handles: Mutex::default(),
            board: Padded::default(),
            tickets: Padded(Tickets::new(threads)),
            seats: Seats::new(threads),
            gate: Gate::new(threads + 1),
            guest_frame: Mutex::default(),
        }
    }

    /// Starts the workers. All are needed, since a cooperative launch counts on each.
    pub fn start(&'static self) -> Result<()> {
        if self.started.load(Ordering::Relaxed) == self.threads {
            return Ok(());
        }
        let mut handles = lock(&self.handles);
        if let Some(limit) = self.timeout.filter(|_| handles.is_empty()) {
            // It demangles names, which may be nested deeply.
            let watchdog =
                gantry_os::spawn("gantry-timeout", STACK_BYTES, move || self.watch(limit));
            watchdog.map_err(|error| {
                Error::System(format!("cannot start the timeout's thread: {error}"))
            })?;
        }
        for number in self.started.load(Ordering::Relaxed)..self.threads {
            let spawn = |signal_stack: SignalStack| {
                gantry_os::spawn(&format!("gantry-cpu-{number}"), STACK_BYTES, move || {
                    signal_stack.adopt();
                    Worker::new(self, number).run()
                })
            };
            let worker = SignalStack::new().and_then(spawn).map_err(|error| {
                Error::System(format!(
                    "cannot start {} worker threads: {error}{}\n  \
                     help: set GANTRY_CPU_THREADS to fewer",
                    self.threads,
                    gantry_os::address_space_note()
                ))
            })?;
            handles.push(worker.into_pthread_t());
            self.started.store(number + 1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Offers a job to the workers, of which `free_workers` will look without being called.
    pub fn publish(&self, job: Job, free_workers: u32) {
        let wanted = job.claims.units.min(self.threads.into()) as u32;
        let job = Arc::new(job);
        let mut jobs = self.board.jobs.write().unwrap_or_else(PoisonError::into_inner);
        let place = jobs.partition_point(|other| other.stream.priority <= job.stream.priority);
        jobs.insert(place, job);
        self.board.additions.fetch_add(1, Ordering::Release);
        drop(jobs);
        self.tickets.post(wanted.saturating_sub(free_workers));
    }

    /// Sees to it that the jobs of a failed context end, even if a block would run for ever.
    pub fn stop_blocks_of(&'static self, scope: &Scope) {
        /// Blocks nearly always end within this, and then no signal is sent.
        const GRACE: Duration = Duration::from_millis(20);
        let jobs = self.board.jobs.read().unwrap_or_else(PoisonError::into_inner);
        let failed = jobs.iter().filter(|job| std::ptr::eq(&*job.stream.scope, scope));
        let failed: Vec<_> = failed.map(Arc::downgrade).collect();
        drop(jobs);
        // Without this thread, blocks still stop when they end or poll.
        let _ = gantry_os::spawn("gantry-stop", 256 << 10, move || {
            std::thread::sleep(GRACE);
            while failed.iter().any(|job| job.strong_count() > 0) {
                // SAFETY: workers never exit.
                lock(&self.handles).iter().for_each(|&worker| unsafe { guard::interrupt(worker) });
                std::thread::sleep(GRACE);
            }
        });
    }

    fn retire(&self, job: &Arc<Job>) {
        job.work.finish_checks();
        job.work.record(&job.stream, job.began);
        let mut jobs = self.board.jobs.write().unwrap_or_else(PoisonError::into_inner);
        jobs.retain(|other| !Arc::ptr_eq(other, job));
    }

    fn additions(&self) -> u64 {
        self.board.additions.load(Ordering::Acquire)
    }

    /// Replaces `into` with the jobs that have something left to claim.
    fn open_jobs(&self, into: &mut Vec<Arc<Job>>) {
        into.clear();
        let jobs = self.board.jobs.read().unwrap_or_else(PoisonError::into_inner);
        into.extend(jobs.iter().filter(|job| job.claims.is_open()).cloned());
    }
}
