//! Runs a worker's blocks as [strips](gantry_simt::runtime::strips).

use gantry_jit::Body;
use gantry_simt::runtime::strips::most_blocks;

use super::Grid;
use super::member::Member;
use super::scheduler::Stop;
use crate::context::Scope;

impl Grid {
    pub fn runs_strips(&self) -> bool {
        self.code.layout.suits_strips && matches!(self.code.body, Body::Compiled(_))
    }

    /// How many blocks it takes to fill a gang.
    pub fn blocks_of_gang(&self) -> u64 {
        let width = self.code.layout.gang_width;
        if self.runs_strips() { width.div_ceil(self.block[0]).into() } else { 1 }
    }
}

/// Runs so many blocks, from the one whose id the member has.
///
/// # Safety
/// The member is prepared for `grid`, which runs strips, and whose launcher vouches for the kernel.
pub unsafe fn run(
    grid: &Grid,
    member: &mut Member,
    scope: &Scope,
    mut left: u64,
) -> Result<(), Stop> {
    while left > 0 && scope.fault().is_none() {
        let [x, y, z] = member.call.block.block_id;
        let blocks = left.min((grid.shape[0] - x).min(most_blocks(grid.block)).into()) as u32;
        member.call.block.strip_blocks = blocks;
        // SAFETY: as the caller promises.
        unsafe { member.advance(grid) }?;
        member.call.block.block_id = grid.cluster_after([x + blocks - 1, y, z]);
        left -= u64::from(blocks);
    }
    Ok(())
}
