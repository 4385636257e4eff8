//! Lets a worker take the trips of a grid-stride loop for many blocks in turn.
//!
//! A block on its own touches a few lines in each of many far-apart pages. In a *convoy*, each block
//! pauses after a trip, so that together they go through memory in order, as on a GPU. They have a
//! state area each and share the others, which they have not written by then. What follows the loop
//! runs block by block, in their usual order.

use serde::{Deserialize, Serialize};

/// What a call of a [`RunBlock`](super::RunBlock) is to do. Code that pauses leaves the block's next
/// leg in its context, or `Alone` if it is over.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    /// All of the block.
    Alone,
    /// Its start and first trip. If that is the last, it goes on to its end.
    Lead,
    /// The same behind blocks that have paused, which it must not overtake.
    Follow,
    /// One more trip.
    Trip,
    /// What follows the trips.
    Rest,
}

/// What the runtime must know of code that can pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pauses {
    /// What a paused block keeps, after the state of its gangs.
    pub kept_bytes: u32,
    /// The global memory that a thread touches in one trip.
    pub trip_bytes: u32,
}

/// How many blocks of so many threads must run to cover the memory's latency, in most kernels.
pub fn blocks_ahead(threads: u32) -> u32 {
    (1024 / threads.max(1)).clamp(1, 8)
}
