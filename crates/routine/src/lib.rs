//! What passes between gantry and its stand-ins for NVIDIA's libraries. Internal to gantry: no
//! stability is promised.
//!
//! The two are separate shared objects, which one build makes from one compilation of this crate.
//! That is why its types may cross between them, and why it has no dependencies or features. Each
//! has its own standard library, so no panic may cross.
#![forbid(unsafe_code)]

use std::sync::Arc;

/// The work of one library call, which is one operation in its stream. A graph runs it many times.
pub trait Routine: Send + Sync {
    /// The C function.
    fn name(&self) -> &'static str;

    /// Whether it waits for other streams or processes, and so must not take up a worker.
    fn may_block(&self) -> bool;

    /// Does the work.
    fn run(&self, worker: &dyn Worker) -> Result<(), Stop>;
}

/// Why a routine gave up.
#[derive(Debug)]
pub enum Stop {
    /// [`Worker::reach`] refused, and has seen to it that the program is told.
    Refused,
    /// It cannot go on, for this reason. Its context fails, as after a kernel's `trap`.
    Failed(String),
}

/// What runs a routine.
pub trait Worker: Sync {
    /// Declares an operand, which is not empty, and gives the place of its first byte. All its rows
    /// can then be touched as it says, until the routine ends.
    fn reach(&self, operand: &Operand<'_>) -> Result<*mut u8, Stop>;

    /// Calls `piece` with each number below `pieces`, on this and on idle workers.
    fn share(&self, pieces: usize, piece: &(dyn Fn(usize) + Sync));

    /// How many workers the device has.
    fn workers(&self) -> usize;

    /// Whether the context has failed, so that there is no use in going on.
    fn has_failed(&self) -> bool;
}

/// Rows of bytes that a routine touches.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// What the function's documentation calls it.
    pub name: &'a str,
    /// Its first byte, as the program knows it.
    pub address: u64,
    /// What the address must be a multiple of.
    pub align: u64,
    /// Bytes in a row.
    pub width: u64,
    /// How many rows there are.
    pub rows: u64,
    /// Bytes from one row to the next.
    pub pitch: u64,
    /// What is done to them.
    pub access: Access,
}

impl Operand<'_> {
    /// Bytes from its first to just past its last.
    pub fn span(&self) -> u64 {
        self.pitch.saturating_mul(self.rows.saturating_sub(1)).saturating_add(self.width)
    }
}

/// What a routine does to an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Computes with every byte.
    Read,
    /// Reads some, or only moves them, so they need not have been written.
    Peek,
    /// Writes them, whatever they held.
    Write,
    /// Computes with every byte, and writes them.
    Update,
}

impl Access {
    /// Whether the bytes change.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update)
    }

    /// Whether the bytes must have been written before.
    pub fn needs_values(self) -> bool {
        matches!(self, Self::Read | Self::Update)
    }
}

/// What gantry's runtime does for a library, on the thread that called it. A stream is given by its
/// handle, and a failure in words.
pub trait Runtime: Sync {
    /// The thread's current device, whose context is opened if need be.
    fn device(&self) -> Result<Device, String>;

    /// Queues or captures a routine.
    fn submit(&self, stream: usize, routine: Arc<dyn Routine>) -> Result<(), String>;

    /// Queues a routine and waits for it, which a capture does not allow.
    fn complete(&self, stream: usize, routine: Arc<dyn Routine>) -> Result<(), String>;

    /// Fails, and spoils the capture, where one keeps this thread from calls such as `cudaMalloc`.
    fn check_not_captured(&self, function: &str) -> Result<(), String>;

    /// Whether the address is in device memory, which the host cannot touch.
    fn is_device_memory(&self, address: u64) -> bool;
}

/// What a library may need to know of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its number in `cudaSetDevice`.
    pub ordinal: i32,
    /// Its compute capability.
    pub capability: (u32, u32),
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
}
