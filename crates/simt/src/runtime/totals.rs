//! How a worker keeps a launch's additions to an array of counters for itself.
//!
//! A locked addition takes four times as long as a plain one, and longer with each further worker.
//! If no thread can learn that an addition has landed, it may land at any time before the launch
//! ends. So each worker adds to sums of its own, and the runtime passes those on at the end.

use serde::{Deserialize, Serialize};

/// Integers that a kernel only adds to, never looking at what they held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Which of the layout's pointers leads to them. The launch must see that no other one does.
    pub pointer: usize,
    /// The size of each: 4 or 8.
    pub bytes: u32,
}

/// One worker's sums.
#[repr(C)]
#[derive(Debug)]
pub struct Totals {
    /// The code takes each gang's width from this, and leaves the sums alone until it is negative.
    pub direct_updates: i64,
    /// Where the processor has the counters that there are sums for.
    pub start: u64,
    /// The size of both. Other counters are updated directly.
    pub bytes: u64,
    /// They start at zero.
    pub sums: *mut u8,
}

impl Totals {
    /// With these, every update is direct.
    pub const NONE: Self =
        Self { direct_updates: i64::MAX, start: 0, bytes: 0, sums: std::ptr::null_mut() };
}
