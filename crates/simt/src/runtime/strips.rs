//! Lets one call run several blocks that lie side by side along x.
//!
//! Many kernels cannot tell their blocks apart, since all they know of x is their thread's *column*,
//! `blockIdx.x * blockDim.x + threadIdx.x`. A *strip* of such blocks is run row by row. Its gangs
//! are full however narrow a block is, and they go through memory in long runs.

/// The most columns in a strip.
const MOST_COLUMNS: u32 = 4096;
/// A narrower grid would leave too many lanes idle.
const LEAST_COLUMNS: u64 = 128;

/// Whether a launch is wide enough for strips.
pub fn are_filled(grid: [u32; 3], [x, ..]: [u32; 3]) -> bool {
    grid[0] > 1 && u64::from(grid[0]) * u64::from(x) >= LEAST_COLUMNS
}

/// The most blocks of this shape in a strip.
pub fn most_blocks([x, ..]: [u32; 3]) -> u32 {
    MOST_COLUMNS / x
}
