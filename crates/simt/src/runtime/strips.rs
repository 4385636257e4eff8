//! Lets one call run several blocks that lie side by side.
//!
//! Many kernels cannot tell their blocks apart, since all they know of x is their thread's *column*,
//! `blockIdx.x * blockDim.x + threadIdx.x`. A *strip* of such blocks is run row by row. Its gangs
//! are full however narrow a block is, and they go through memory in long runs. Where memory runs
//! along y instead, so do the strips, and a launch's blocks are then numbered with y varying fastest.

use serde::{Deserialize, Serialize};

/// The most columns in a strip.
const MOST_COLUMNS: u32 = 4096;
/// A narrower grid would leave too many lanes idle.
const LEAST_COLUMNS: u64 = 128;

/// What a kernel's strips run along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Axis {
    X = 0,
    Y = 1,
}

impl Axis {
    /// Sizes or ids, with this axis in the place of x. Doing that again undoes it.
    #[inline]
    pub fn first(self, [x, y, z]: [u32; 3]) -> [u32; 3] {
        if self == Self::X { [x, y, z] } else { [y, x, z] }
    }

    /// As CUDA calls it.
    pub fn name(self) -> &'static str {
        if self == Self::X { "x" } else { "y" }
    }

    /// Whether a launch is wide enough for strips.
    pub fn is_filled(self, grid: [u32; 3], block: [u32; 3]) -> bool {
        let [blocks, columns] = [grid, block].map(|it| u64::from(it[self as usize]));
        blocks > 1 && blocks * columns >= LEAST_COLUMNS
    }

    /// The most blocks of this shape in a strip.
    pub fn most_blocks(self, block: [u32; 3]) -> u32 {
        MOST_COLUMNS / block[self as usize]
    }
}
