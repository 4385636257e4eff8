//! Runs a worker's blocks as [strips](gantry_simt::runtime::strips).

use gantry_jit::Body;
use gantry_simt::runtime::strips::Axis;

use super::Grid;
use super::member::Member;
use super::scheduler::Stop;
use crate::context::Scope;

impl Grid {
    /// What varies fastest in the order of its blocks.
    pub(super) fn axis(&self) -> Axis {
        self.code.layout.strips.unwrap_or(Axis::X)
    }

    pub fn runs_strips(&self) -> bool {
        self.code.layout.strips.is_some() && matches!(self.code.body, Body::Compiled(_))
    }

    /// How many blocks it takes to fill a gang.
    pub fn blocks_of_gang(&self) -> u64 {
        let width = self.code.layout.gang_width;
        if self.runs_strips() { width.div_ceil(self.block[self.axis() as usize]).into() } else { 1 }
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
    let axis = grid.axis();
    let (row, most) = (grid.shape[axis as usize], axis.most_blocks(grid.block));
    while left > 0 && scope.fault().is_none() {
        let [x, y, z] = axis.first(member.call.block.block_id);
        let blocks = left.min((row - x).min(most).into()) as u32;
        member.call.block.strip_blocks = blocks;
        // SAFETY: as the caller promises.
        unsafe { member.advance(grid) }?;
        member.call.block.block_id = grid.cluster_after(axis.first([x + blocks - 1, y, z]));
        left -= u64::from(blocks);
    }
    Ok(())
}
