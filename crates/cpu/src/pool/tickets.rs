//! Calls idle workers to work: a semaphore that makes no system call while enough of them spin.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use gantry_os::spin_until;

pub struct Tickets {
    /// Each lets one worker out of [`wait`](Self::wait). Sleepers wait on this word.
    available: AtomicU32,
    /// Workers that will try for a ticket before they sleep.
    spinning: AtomicU32,
    sleeping: AtomicU32,
    workers: u32,
}

impl Tickets {
    pub fn new(workers: u32) -> Self {
        let [available, spinning, sleeping] = Default::default();
        Self { available, spinning, sleeping, workers }
    }

    pub fn post(&self, count: u32) {
        if count == 0 {
            return;
        }
        let add = |available: u32| (available + count).min(self.workers);
        let available = add(self.available.update(SeqCst, SeqCst, add));
        let missing = available.saturating_sub(self.spinning.load(SeqCst));
        if missing > 0 && self.sleeping.load(SeqCst) > 0 {
            self.futex(libc::FUTEX_WAKE, missing);
        }
    }

    pub fn untaken(&self) -> u32 {
        self.available.load(Relaxed)
    }

    /// Whether any worker is idle.
    pub fn is_awaited(&self) -> bool {
        self.spinning.load(SeqCst) + self.sleeping.load(SeqCst) > 0
    }

    /// Takes a ticket, calling `before_sleep` if that will take a while.
    pub fn wait(&self, before_sleep: impl FnOnce()) {
        loop {
            self.spinning.fetch_add(1, SeqCst);
            let is_offered = spin_until(|| self.available.load(Relaxed) > 0);
            // First, or `post` could count on a worker that has its ticket already.
            self.spinning.fetch_sub(1, SeqCst);
            if self.take() {
                return;
            }
            if !is_offered {
                break;
            }
        }
        before_sleep();
        while !self.take() {
            self.sleeping.fetch_add(1, SeqCst);
            self.futex(libc::FUTEX_WAIT, 0);
            self.sleeping.fetch_sub(1, SeqCst);
        }
    }

    fn take(&self) -> bool {
        self.available.fetch_update(SeqCst, SeqCst, |available| available.checked_sub(1)).is_ok()
    }

    fn futex(&self, operation: libc::c_int, value: u32) {
        let (word, operation) = (self.available.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG);
        // SAFETY: the word outlives the call, and there is no timeout.
        unsafe { libc::syscall(libc::SYS_futex, word, operation, value, std::ptr::null::<u8>()) };
    }
}
