//! The contract between generated code and the runtime that calls it.
//!
//! Threads run a *gang* at a time, one to a vector lane. The code exports one function, [`ENTRY`],
//! whose form depends on the kernel's [`Schedule`]. It reaches the runtime only through its
//! [`BlockContext`], so an object file can be cached and mapped anywhere. It expects the default
//! floating-point environment.

pub mod check;
pub mod convoy;
pub mod count;
pub mod reach;
pub mod service;
pub mod strips;
pub mod totals;

use std::ops::Range;

use gantry_tensor::{Instruction, Tile};
use serde::{Deserialize, Serialize};
pub use service::Service;

/// The name of the generated function.
pub const ENTRY: &str = "gantry_kernel";

/// Threads in a warp.
pub const WARP: usize = 32;

/// The alignment of a block's arguments and of its shared and local areas.
pub const AREA_ALIGN: usize = 1024;
/// The alignment of its state area.
pub const STATE_ALIGN: usize = 64;
/// The alignment of a thread's stack frames.
pub const STACK_ALIGN: u32 = 16;

/// The least alignment of dynamic shared memory.
pub const DYNAMIC_SHARED_ALIGN: u32 = 16;

/// Idle lanes may read, and write back, this many bytes on either side of shared memory.
pub const SHARED_SLACK: usize = 4096;

/// The address of the function numbered `i` in a module is its function base plus `i` times this.
pub const FUNCTION_STRIDE: u64 = 16;

/// What a compiled kernel needs at run time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// How to call [`ENTRY`].
    pub schedule: Schedule,
    /// Whether some thread may wait for another by polling.
    pub may_poll: bool,
    /// Threads in a gang.
    pub gang_width: u32,
    /// Whether each row of a block starts a new gang. Otherwise gangs are cut in linear order.
    pub gangs_follow_rows: bool,
    /// Shared memory in front of the dynamic part.
    pub static_shared_bytes: u32,
    /// The part of it that must be zero when a block starts, as cooperative groups expect.
    pub reserved_shared: Range<u32>,
    /// Local memory of one thread.
    pub local_bytes: u32,
    /// If the kernel recurses, its own name and those of the functions that do.
    pub stacked: Vec<String>,
    /// Saved values of one gang.
    pub state_bytes: u32,
    /// What a block leaves behind those, for the [next](BlockContext::has_successor).
    pub carried_bytes: u32,
    /// Present if its blocks can go in a [convoy].
    pub pauses: Option<convoy::Pauses>,
    /// Present if a call of its compiled code runs a [strip](strips) of blocks.
    pub strips: Option<strips::Axis>,
    /// Whether the code reads [`Target::end`](reach::Target::end).
    pub bounds_hints: bool,
    /// What [`BlockContext::symbols`] holds the addresses of.
    pub symbols: Vec<Symbol>,
    /// The accesses whose lanes are not adjacent in memory, as byte offsets in the PTX source.
    pub gathers: Vec<u32>,
    /// What [`BlockContext::matrix_instructions`] points at.
    pub matrix_instructions: Vec<Instruction>,
    /// What a launch must vouch for. If it cannot, it needs code that trusts none.
    pub pointers: Vec<reach::Pointer>,
    /// The sources that must lead into different allocations, since accesses have changed places.
    pub apart: Vec<[reach::Source; 2]>,
    /// What the code can keep [`BlockContext::totals`] for.
    pub counters: Option<totals::Counters>,
    /// The accesses whose addresses are tested.
    pub sites: Vec<reach::Site>,
    /// What the code asks of [`Service::Asynchronous`].
    pub requests: Vec<service::asynchronous::Request>,
    /// Present if the code is checked.
    pub checks: Option<check::Checks>,
    /// Where the code counts, if it does.
    pub counted: Vec<count::Site>,
}

impl Layout {
    /// Gangs in a block of this shape.
    pub fn gangs(&self, [x, y, z]: [u32; 3]) -> u32 {
        if self.gangs_follow_rows {
            x.div_ceil(self.gang_width) * y * z
        } else {
            (x * y * z).div_ceil(self.gang_width)
        }
    }

    /// The size of [`BlockContext::local`].
    pub fn local_area(&self, block: [u32; 3]) -> usize {
        (self.gangs(block) * self.gang_width) as usize * self.local_bytes as usize
    }

    /// The size of [`BlockContext::state`].
    pub fn state_area(&self, block: [u32; 3]) -> usize {
        let gangs = self.gangs(block) as usize * self.state_bytes as usize;
        self.pauses.map_or(gangs + self.carried_bytes as usize, |it| {
            (gangs + it.kept_bytes as usize).next_multiple_of(STATE_ALIGN)
        })
    }
}

/// A global or constant variable that the code uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symbol {
    /// The number of the function whose body declares it, or `None` at module scope.
    pub function: Option<usize>,
    /// Its name.
    pub name: String,
}

/// Who decides which threads run next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    /// The code does. [`ENTRY`] is a [`RunBlock`].
    Lockstep,
    /// The runtime does. [`ENTRY`] is a [`Resume`], and each gang is a warp.
    Resumable {
        /// The most [`Suspension`]s that one call writes.
        max_suspensions: u32,
    },
}

/// Runs a whole block to its end, or until it sets [`BlockContext::trap`] or [pauses](convoy).
pub type RunBlock = unsafe extern "C" fn(block: *mut BlockContext);

/// Runs some `lanes` of a warp from `point` until each has exited or is suspended.
///
/// Every thread starts at point 0, in one call with its whole warp. The function writes
/// suspensions to `out` and returns their number; a lane that is in none has exited.
///
/// Lanes of a warp that are ready at the same point must be resumed together, and lanes that a
/// barrier or a collective releases become ready together. Points rise in program order, so
/// resuming the lowest first brings divergent lanes together again.
pub type Resume = unsafe extern "C" fn(
    block: *mut BlockContext,
    warp: u32,
    point: u32,
    lanes: u32,
    exchange: *mut Exchange,
    out: *mut Suspension,
) -> u32;

/// Does the instruction at `offset` of the PTX source, for some `lanes` of the warp that starts with
/// `thread`. The results replace the first of the `count` registers. A fault ends the block.
pub type RunMatrix = unsafe extern "C" fn(
    block: *mut BlockContext,
    instruction: *const Instruction,
    registers: *mut Tile,
    count: u32,
    thread: u32,
    lanes: u32,
    offset: u32,
);

/// What the code knows about its block. The areas need not be initialised, but for
/// [`Layout::reserved_shared`].
#[repr(C)]
#[derive(Debug)]
pub struct BlockContext {
    /// The kernel's arguments, in C layout.
    pub arguments: *const u8,
    /// One address for each of [`Layout::symbols`].
    pub symbols: *const u64,
    /// Static shared memory, then dynamic. The next block of the cluster has its own at the next
    /// [rank](service::asynchronous::RANK_SHIFT).
    pub shared: *mut u8,
    /// [`Layout::local_area`] bytes.
    pub local: *mut u8,
    /// How many bytes are mapped there, which may be more.
    pub mapped_local_bytes: u64,
    /// [`Layout::state_area`] bytes.
    pub state: *mut u8,
    /// See [`FUNCTION_STRIDE`]. The ranges of loaded modules do not overlap.
    pub function_base: u64,
    /// The zeroed workspace of a cooperative launch (`%envreg1` and `%envreg2`), or 0.
    pub grid_workspace: u64,
    /// `%gridid`
    pub grid_id: u64,
    /// Does a [`Service`] for one thread. Arguments that it does not take are 0.
    pub service: unsafe extern "C" fn(*mut BlockContext, Service, &[u64; 8]) -> u64,
    /// Does a [`Collective`] at once among `lanes`, leaving other members out.
    pub collective: unsafe extern "C" fn(Collective, lanes: u32, *mut Exchange),
    /// Does a matrix instruction.
    pub matrix: RunMatrix,
    /// [`Layout::matrix_instructions`].
    pub matrix_instructions: *const Instruction,
    /// One for each of [`Layout::pointers`].
    pub targets: *const reach::Target,
    /// Answers [`request`](Self::request), and keeps every register of an x86-64 processor.
    pub reach: unsafe extern "C" fn(*mut BlockContext),
    /// One for each of [`Layout::sites`].
    pub windows: *mut reach::Window,
    /// Hears the reports of checked code.
    pub check: unsafe extern "C" fn(*mut BlockContext, *mut check::Report),
    /// For checked code, one for each of its sites.
    pub check_windows: *const check::Window,
    /// Hears of a request at one of [`Layout::counted`], by its site, lanes and addresses.
    pub measure: unsafe extern "C" fn(*mut BlockContext, *const check::Report),
    /// One for each of [`Layout::counted`].
    pub counters: *mut count::Counter,
    /// The worker's, if there are [`Layout::counters`].
    pub totals: *mut totals::Totals,
    /// How many bytes of output a block stores before it goes past the cache, from 1 to 2^62. A block
    /// that comes to do so sets this to 0, and the runtime must then fence its stores.
    pub cached_bytes: u64,
    /// How many blocks further on a grid-stride loop should prefetch. A later trip is a grid further.
    pub lookahead: i64,
    /// What the call is to do, if there are [`Layout::pauses`].
    pub leg: convoy::Leg,
    /// The code's own count of the tries for which it avoids its shortcuts. It starts at 0.
    pub shortcut_pause: u32,
    /// How many blocks the call is to run, from this one on, if it [runs strips](Layout::strips).
    pub strip_blocks: u32,
    /// 1 if the last call was told that this one would follow it, and otherwise 0.
    pub has_predecessor: u32,
    /// 1 if another block of the launch will run next in this context, barring a fault, and otherwise 0.
    pub has_successor: u32,
    /// `%ctaid`
    pub block_id: [u32; 3],
    /// `%nctaid`
    pub grid: [u32; 3],
    /// `%ntid`
    pub block: [u32; 3],
    /// `%dynamic_smem_size`
    pub dynamic_shared_bytes: u32,
    /// `%smid`
    pub multiprocessor: u32,
    /// `%nsmid`
    pub multiprocessors: u32,
    /// Set by the code before it returns early. The block is then over.
    pub trap: Option<Trap>,
    /// Where in the PTX source the trap is, as a byte offset.
    pub trap_offset: u32,
    /// What code with line numbers does at a fault.
    pub debugger: Debugger,
    /// Filled in before a call to [`reach`](Self::reach).
    pub request: reach::Request,
}

/// A debugger shows a fault best if the code itself stops there, by a breakpoint instruction.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Debugger {
    /// The code never stops.
    Absent,
    /// It stops before it sets [`BlockContext::trap`].
    Present,
    /// Set by [`BlockContext::reach`] in place of a refusal. The code stops, and then asks again.
    Awaited,
}

/// Why the code gave up on a block.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Trap {
    /// A `trap` or `brkpt` instruction, or an indexed branch outside its table.
    Instruction = 1,
    /// After [`Service::AssertFail`].
    Assert,
    /// A call or an `alloca` needs more stack than the thread has left.
    StackOverflow,
    /// An indirect call's target is not a function of this module with that prototype.
    InvalidCall,
    /// A data race made threads disagree on which barrier comes next.
    DivergentBarrier,
    /// A matrix instruction ran in a warp that lacks some of its lanes.
    PartialWarp,
    /// An access to local memory is not on a multiple of its size.
    MisalignedLocal,
    /// An access is so far outside the thread's local memory that a GPU faults.
    FarLocal,
    /// A row of a matrix in memory does not start where a GPU can move it from.
    MisalignedRow,
    /// The source of an asynchronous copy is not on a multiple of its size.
    MisalignedCopy,
    /// A vector that is moved in pieces is not on a multiple of its size, or `st.bulk` has an odd size.
    MisalignedVector,
    /// A `multimem` instruction, for which the CPU has no addresses.
    Multicast,
    /// An index of an unrolled loop would overflow, which the loop's compiler took to be impossible.
    IndexOverflow,
    /// A barrier counts threads that are no whole number of warps, or an arrival counts none.
    BarrierCount,
}

/// Lanes that stopped at one point for one reason.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suspension {
    /// Which lanes. Never none.
    pub lanes: u32,
    /// Where they go on.
    pub point: u32,
    /// When they may.
    pub wait: Wait,
    /// Where in the PTX source they stopped, as a byte offset.
    pub offset: u32,
}

/// What suspended lanes wait for.
#[repr(C, u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wait {
    /// Nothing: they stopped so that other lanes can join them.
    Nothing,
    /// They are in a loop that may be waiting for another thread, so every other thread, block
    /// and queue must get a turn sooner or later.
    Turn,
    /// Barrier 0, with every thread of the block that has not exited.
    Block,
    /// The barrier numbered [`Exchange::operand`], with [`Exchange::value`] threads, or with all
    /// if that is 0. A warp counts as 32 once all its lanes that have not exited are there.
    Barrier,
    /// As [`Wait::Barrier`], but they go on as soon as their warp is counted.
    Arrive,
    /// All [`Exchange::members`] that have not exited, at the same collective with the same
    /// members, though maybe at other points. The runtime then does the collective among them.
    Warp(Collective),
    /// The four warps of their warpgroup.
    Warpgroup,
    /// The `mbarrier` at the offset [`Exchange::operand`] of one of them, until it is in another
    /// phase than it was when it held [`Exchange::value`].
    Phase,
    /// Nothing, but they arrive at the cluster's barrier.
    ClusterArrive,
    /// Every thread of the cluster that has not exited, to arrive as they last did.
    Cluster,
    /// The block, to spare their warp [`Exchange::value`] registers a thread. Each thread started
    /// with [`Exchange::operand`].
    Registers,
}

/// An operation among lanes. Each lane's result covers the members that take part.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Collective {
    /// No result.
    Sync,
    /// The value of the lane numbered [`Exchange::operand`], or 0 if that takes no part.
    Shuffle,
    /// The mask of members whose value is not 0.
    Ballot,
    /// The mask of members whose value equals its own.
    Match,
    /// The wrapping 32-bit sum.
    Add,
    /// The least, as `i32`.
    MinSigned,
    /// The greatest, as `i32`.
    MaxSigned,
    /// The least, as `u32`.
    MinUnsigned,
    /// The greatest, as `u32`.
    MaxUnsigned,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
}

/// One warp's operands and results, by lane. The code touches only the lanes that it runs.
#[repr(C, align(64))]
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// What each lane offers.
    pub value: [u64; WARP],
    /// A second operand, for the waits that say so.
    pub operand: [u32; WARP],
    /// The lanes that each lane expects.
    pub members: [u32; WARP],
    /// What each lane gets.
    pub result: [u32; WARP],
}
