//! The worker threads, and the list of jobs that they share.

mod job;
mod tickets;
mod worker;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use gantry_device::{Error, Result};
pub use job::{Job, Work};
use tickets::Tickets;
use worker::Worker;

use crate::guard::SignalStack;
use crate::sys::{self, Padded, lock};

/// A gang's spilled registers are on the worker's stack.
const STACK_BYTES: usize = 16 << 20;

pub struct Pool {
    threads: u32,
    started: AtomicU32,
    starting: Mutex<()>,
    board: Padded<Board>,
    tickets: Padded<Tickets>,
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
    pub fn new(threads: u32) -> Self {
        Self {
            threads,
            started: AtomicU32::new(0),
            starting: Mutex::default(),
            board: Padded::default(),
            tickets: Padded(Tickets::new(threads)),
        }
    }

    /// Starts the workers. All are needed, since a cooperative launch counts on each.
    pub fn start(&'static self) -> Result<()> {
        if self.started.load(Ordering::Relaxed) == self.threads {
            return Ok(());
        }
        let _starting = lock(&self.starting);
        for number in self.started.load(Ordering::Relaxed)..self.threads {
            let spawn = |signal_stack: SignalStack| {
                sys::spawn(&format!("gantry-cpu-{number}"), STACK_BYTES, move || {
                    signal_stack.adopt();
                    Worker::new(self, number).run()
                })
            };
            SignalStack::new().and_then(spawn).map_err(|error| {
                Error::System(format!(
                    "cannot start {} worker threads: {error}\n  \
                     help: set GANTRY_CPU_THREADS to fewer",
                    self.threads
                ))
            })?;
            self.started.store(number + 1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Offers a job to the workers, of which `free_workers` will look without being called.
    pub fn publish(&self, job: Job, free_workers: u32) {
        let wanted = job.units().min(self.threads.into()) as u32;
        let job = Arc::new(job);
        let mut jobs = self.board.jobs.write().unwrap_or_else(PoisonError::into_inner);
        let place = jobs.partition_point(|other| other.stream.priority <= job.stream.priority);
        jobs.insert(place, job);
        self.board.additions.fetch_add(1, Ordering::Release);
        drop(jobs);
        self.tickets.post(wanted.saturating_sub(free_workers));
    }

    fn retire(&self, job: &Arc<Job>) {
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
        into.extend(jobs.iter().filter(|job| job.is_open()).cloned());
    }
}
