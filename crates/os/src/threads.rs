//! Threads that leave the host program alone, and what they share.

use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{hint, io};

use crate::floats::with_default_floats;

/// The signals that a fault raises. The usual one is first.
pub const FAULT_SIGNALS: [libc::c_int; 4] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// Locks a mutex. These are `std`'s because they share no global table that `fork` could tear.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that the process is given only once, and never 0.
pub fn serial_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A value on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Polls `ready` for about as long as a sleep and a wake-up would take. Returns its last answer.
pub fn spin_until(mut ready: impl FnMut() -> bool) -> bool {
    const PATIENCE: Duration = Duration::from_micros(50);
    let mut start = None;
    loop {
        for _ in 0..32 {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        // The thread that we wait for may need this very core.
        thread::yield_now();
    }
}

/// The number of the core that the caller runs on, or -1.
pub fn current_core() -> i32 {
    // SAFETY: it takes nothing and changes nothing.
    unsafe { libc::sched_getcpu() }
}

/// Held while a thread is bound to one core, which any thread that it starts would inherit.
static MOVING: Mutex<()> = Mutex::new(());

/// Moves a thread to a core if it may run there, and leaves it as free to move on as it was.
///
/// # Safety
/// The thread has not ended.
pub unsafe fn move_to_core(thread: libc::pthread_t, core: i32) {
    let Ok(_moving) = MOVING.try_lock() else { return };
    let (core, bytes) = (core as usize, size_of::<libc::cpu_set_t>());
    // SAFETY: the sets are valid when zeroed, and the core is within them.
    unsafe {
        let [mut allowed, mut only] = std::mem::zeroed();
        if core < 8 * bytes
            && libc::pthread_getaffinity_np(thread, bytes, &mut allowed) == 0
            && libc::CPU_ISSET(core, &allowed)
        {
            libc::CPU_SET(core, &mut only);
            libc::pthread_setaffinity_np(thread, bytes, &only);
            libc::pthread_setaffinity_np(thread, bytes, &allowed);
        }
    }
}

/// Blocks the calling thread's signals until it is dropped, except those of faults and profilers.
pub struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    /// Blocks them.
    #[expect(clippy::new_without_default, reason = "it acts on the thread")]
    pub fn new() -> Self {
        let (mut blocked, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: the sets are valid when zeroed.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            for signal in FAULT_SIGNALS.into_iter().chain([libc::SIGPROF, libc::SIGSYS]) {
                libc::sigdelset(blocked.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the thread's earlier mask.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

/// Starts a thread that takes none of the host program's signals, nor its rounding mode.
pub fn spawn<T: Send + 'static>(
    name: &str,
    stack_bytes: usize,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (_blocked, _unbound) = (BlockedSignals::new(), lock(&MOVING));
    thread::Builder::new().name(name.to_owned()).stack_size(stack_bytes).spawn(|| {
        let _hidden = gantry_device::sanitizer::hide_own_thread();
        with_default_floats(body)
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::thread::JoinHandleExt;
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn threads_that_a_moved_thread_starts_may_use_every_core() {
        let cores = || thread::available_parallelism().unwrap();
        let ((report, counts), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let parent = thread::spawn(move || {
            let count = |_| spawn("child", 256 << 10, cores).unwrap().join().unwrap();
            report.send((0..500).map(count).min()).unwrap();
            released.recv().unwrap();
        });
        let fewest = loop {
            // SAFETY: it ends only once it is released.
            unsafe { move_to_core(parent.as_pthread_t(), current_core()) };
            match counts.recv_timeout(Duration::from_micros(20)) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                result => break result.unwrap(),
            }
        };
        release.send(()).unwrap();
        assert_eq!(fewest, Some(cores()));
    }
}
