//! Stops generated code from outside, so that one block's fault ends blocks that would never end.
//!
//! A thread is sent a fault signal with a mark. It leaves if it is in a stopped kernel's own
//! instructions, where it holds nothing; anywhere else it goes on, and is sent another.

use std::ops::Range;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering};

/// Debuggers and programs are the least likely to watch this one.
const SIGNAL: libc::c_int = libc::SIGFPE;

/// Its address is the mark.
static MARK: u8 = 0;

/// Instructions that a thread may be taken out of, once `is_stopped` is set.
pub struct Stoppable {
    pub text: Range<usize>,
    pub is_stopped: *const AtomicBool,
}

impl Stoppable {
    pub const NOTHING: Self = Self { text: 0..0, is_stopped: null() };

    /// # Safety
    /// The flag is live, unless there are no instructions.
    pub(super) unsafe fn stops_at(&self, instruction: usize) -> bool {
        // SAFETY: as the caller promises.
        self.text.contains(&instruction) && unsafe { &*self.is_stopped }.load(Ordering::Acquire)
    }
}

/// Asks a thread to leave its kernel if that is stopped.
///
/// # Safety
/// The thread is running.
pub unsafe fn interrupt(thread: libc::pthread_t) {
    super::handler::install_all();
    let mark = libc::sigval { sival_ptr: (&raw const MARK).cast_mut().cast() };
    // SAFETY: as the caller promises.
    unsafe { libc::pthread_sigqueue(thread, SIGNAL, mark) };
}

pub(super) fn is_interrupt(info: &libc::siginfo_t) -> bool {
    // SAFETY: a queued signal carries a value.
    info.si_code == libc::SI_QUEUE
        && unsafe { info.si_value() }.sival_ptr.cast_const() == (&raw const MARK).cast()
}
