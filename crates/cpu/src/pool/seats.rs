//! Gives a waiting host thread's core to a worker that has none.
//!
//! Linux places woken workers while the thread that woke them is still running, so two of them often
//! share a core. It then leaves them there for milliseconds, though the host has gone to sleep.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use gantry_os::{Padded, current_core, move_to_core, spin_until};

use super::Pool;

const IDLE: i32 = i32::MIN;

/// The core on which each worker went to work.
pub struct Seats(Box<[Padded<AtomicI32>]>);

impl Seats {
    pub fn new(workers: u32) -> Self {
        Self((0..workers).map(|_| Padded(IDLE.into())).collect())
    }

    /// Counts a worker as idle while it waits.
    pub fn vacate(&self, worker: u32, wait: impl FnOnce()) {
        let seat = &self.0[worker as usize];
        seat.store(IDLE, Relaxed);
        wait();
        seat.store(current_core(), Relaxed);
    }

    /// The one worker that is not at work, unless `core` is taken. Of several, one may be waiting
    /// for that core already.
    fn latecomer(&self, core: i32) -> Option<usize> {
        let cores = || self.0.iter().map(|seat| seat.load(Relaxed));
        let is_free = cores().filter(|&it| it == IDLE).count() == 1 && cores().all(|it| it != core);
        is_free.then(|| cores().position(|it| it == IDLE))?
    }
}

impl Pool {
    /// For a thread that is about to sleep.
    pub fn offer_core(&self) {
        // A core that was asleep is slow to start its worker.
        spin_until(|| self.tickets.untaken() <= 1);
        let core = current_core();
        if self.tickets.untaken() > 0
            && let Some(worker) = self.seats.latecomer(core)
            && let Ok(handles) = self.handles.try_lock()
            && let Some(&thread) = handles.get(worker)
        {
            // SAFETY: workers never exit.
            unsafe { move_to_core(thread, core) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_goes_only_to_the_last_worker_and_only_if_it_is_free() {
        let seats = |cores: [i32; 3]| Seats(cores.map(|it| Padded(it.into())).into());
        assert_eq!(seats([1, IDLE, 2]).latecomer(0), Some(1));
        assert_eq!(seats([1, IDLE, 2]).latecomer(2), None);
        assert_eq!(seats([1, IDLE, IDLE]).latecomer(0), None);
    }
}
