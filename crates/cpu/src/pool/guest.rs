//! Lets a host thread that is about to wait run a tiny launch itself, which saves two hand-overs
//! between threads. It does so only where neither the kernel nor the program could tell.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{Arc, PoisonError};

use gantry_os::{FAULT_SIGNALS, with_default_floats};
use gantry_simt::runtime::Schedule;
use gantry_simt::runtime::totals::Totals;

use super::{Job, Pool, Work};
use crate::block::{Frame, Multiprocessor};
use crate::queue::Stream;

/// Code of this size cannot spill more than a fraction of [`STACK_BYTES`].
const CODE_BYTES: usize = 16 << 10;
const STACK_BYTES: usize = 1 << 20;

/// The one frame that guests take turns with.
#[derive(Default)]
pub struct GuestFrame(Frame);

// SAFETY: between launches a frame's pointers are to its own memory, or are set again before use.
unsafe impl Send for GuestFrame {}

impl Pool {
    /// Runs the stream's current job, if it is suitable and `is_awaited`. Returns whether it did.
    pub fn run_as_guest(&self, stream: &Arc<Stream>, is_awaited: impl Fn() -> bool) -> bool {
        // Only a worker can be stopped.
        if self.timeout.is_some() {
            return false;
        }
        let jobs = self.board.jobs.read().unwrap_or_else(PoisonError::into_inner);
        let found =
            jobs.iter().find(|job| Arc::ptr_eq(&job.stream, stream) && is_tiny(job)).cloned();
        drop(jobs);
        // Asked only now, so that the job cannot be one from after the awaited point.
        let Some(job) = found.filter(|_| is_awaited() && thread_can_run_kernels()) else {
            return false;
        };
        let (Work::Grid(grid), Ok(mut frame)) = (&job.work, self.guest_frame.try_lock()) else {
            return false;
        };
        let Some(blocks) = job.claim(self.threads) else { return false };
        let multiprocessor = Multiprocessor { number: 0, count: self.threads };
        let mut totals = Totals::NONE;
        let run = || frame.0.start(&job, grid, multiprocessor, |_| &raw mut totals, blocks);
        self.gate.run(self.threads, || with_default_floats(run));
        drop(frame);
        self.retire(&job);
        stream.advance(0);
        true
    }
}

/// One unclaimed block of little code, which never has to be parked.
fn is_tiny(job: &Job) -> bool {
    let Work::Grid(grid) = &job.work else { return false };
    job.claims.units == 1
        && job.claims.is_open()
        && grid.code.layout.schedule == Schedule::Lockstep
        && grid.code.text().is_some_and(|text| text.len() <= CODE_BYTES)
}

/// Whether this thread has stack to spare, and would survive a fault.
fn thread_can_run_kernels() -> bool {
    thread_local!(static STACK: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    let (low, high) = STACK.get().unwrap_or_else(|| {
        let Range { start, end } = stack_of_this_thread();
        STACK.set(Some((start, end)));
        (start, end)
    });
    let mut blocked = MaybeUninit::<libc::sigset_t>::zeroed();
    // A coroutine's stack is outside the range, and of unknown size.
    let has_room = (low + STACK_BYTES..high).contains(&(blocked.as_ptr() as usize));
    // SAFETY: the set is valid when zeroed, and the mask is only read.
    has_room
        && unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), blocked.as_mut_ptr());
            FAULT_SIGNALS.iter().all(|&signal| libc::sigismember(blocked.as_ptr(), signal) == 0)
        }
}

fn stack_of_this_thread() -> Range<usize> {
    let (mut attributes, mut start, mut bytes) = (MaybeUninit::uninit(), null_mut(), 0);
    // SAFETY: the attributes are used only if they were filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + bytes
}
