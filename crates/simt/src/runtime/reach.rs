//! How the code finds out whether it may touch an address, and where the bytes then are.
//!
//! The program's addresses are not always the processor's: device memory lies elsewhere, so that
//! the host faults on it. Most accesses are offsets from a [`Pointer`], which is looked up once for
//! a launch. The others belong to a [`Site`], whose [`Window`] holds addresses that are known to be
//! right. Outside it, the code makes a [`Request`], and the runtime opens another or ends the block.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The most lanes in a gang.
pub const LANES: usize = 64;

/// A GPU gives a block its shared memory in pieces of this size, and faults only beyond the last.
pub const SHARED_GRANULE: u32 = 128;

/// What a GPU keeps in front of a block's shared memory, and lets it touch.
pub const SHARED_BELOW: u32 = 1024;

/// With no more threads along x, a thread's place in the grid is an `int` that is not negative.
pub const MOST_TRUSTED_THREADS: u32 = 1 << 31;

/// An address that accesses are offsets from, with no test of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Where the kernel gets it.
    pub source: Source,
    /// What it must be a multiple of, for all of them to be aligned.
    pub align: u8,
    /// Whether one of them writes.
    pub is_written: bool,
}

/// Where a [`Pointer`] leads in one launch.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// What is added to reach the bytes.
    pub shift: u64,
    /// Where the processor has the end of their allocation. Only hints go by it.
    pub end: u64,
}

/// Where a kernel gets a [`Pointer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// From the argument at this offset.
    Argument(u32),
    /// It is the address of the layout's symbol with this index.
    Symbol(u32),
}

/// Accesses that the same lanes make at fixed distances from one address, their *root*.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The memory that they name.
    pub space: Space,
    /// How a request gives the lanes' roots.
    pub form: Form,
    /// In program order. If the first is aligned, all are.
    pub touches: Vec<Touch>,
    /// The bytes that are touched, counted from the root that is held against the window.
    pub extent: Range<i64>,
}

/// The memory that an access names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    /// Any memory.
    Generic,
    /// Constant memory and the kernel's arguments too.
    Global,
    /// Roots are offsets in the block's shared memory. The code tests them against its size, and
    /// a request must end the block.
    Shared,
}

/// One access of a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touch {
    /// Where it is in the PTX source, as a byte offset.
    pub offset: u32,
    /// From the root to its address.
    pub distance: i32,
    /// What each lane moves.
    pub bytes: u8,
    /// What its address must be a multiple of.
    pub align: u8,
    /// What it does.
    pub action: Action,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Action {
    Read,
    Write,
    Atomic,
}

/// How the roots of a [`Request`] are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// `base + scale * index`, with the 32-bit index sign- or zero-extended.
    Indexed {
        /// The bytes for each unit of the index.
        scale: i64,
        /// Whether the index is sign-extended.
        signed: bool,
        /// The index's step from that of lane 0, unless all are listed.
        step: Option<i64>,
    },
    /// Listed whole. The runtime replaces each with the processor's address.
    Flat,
}

/// The roots for which a site's accesses are right.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// The first.
    pub start: u64,
    /// How many there are, in steps of the site's alignment.
    pub count: u64,
    /// What is added to reach the bytes.
    pub shift: u64,
}

/// A gang whose roots are outside the window of its site.
#[repr(C)]
#[derive(Debug)]
pub struct Request {
    /// An index into [`Layout::sites`](super::Layout::sites).
    pub site: u32,
    /// In checked code, the index in its block of the thread in lane 0.
    pub thread: u32,
    /// The lanes concerned. Never none.
    pub lanes: u64,
    /// See [`Form::Indexed`]. The runtime replaces it with the [shift](Window::shift).
    pub base: u64,
    /// Indices, two to an element, or whole roots.
    pub list: [u64; LANES],
}

impl Default for Request {
    fn default() -> Self {
        Self { site: 0, thread: 0, lanes: 0, base: 0, list: [0; LANES] }
    }
}

impl Site {
    /// The root of one of a request's lanes.
    pub fn root(&self, request: &Request, lane: usize) -> u64 {
        let Form::Indexed { scale, signed, step } = self.form else { return request.list[lane] };
        let index = match step {
            Some(step) => request.list[0].wrapping_add_signed(step.wrapping_mul(lane as i64)),
            None => request.list[lane / 2] >> (lane % 2 * 32),
        };
        let index = if signed { i64::from(index as i32) } else { i64::from(index as u32) };
        request.base.wrapping_add_signed(index.wrapping_mul(scale))
    }

    /// The window that keeps its accesses within `addresses`.
    pub fn window(&self, addresses: Range<u64>, shift: u64) -> Window {
        let Touch { distance, align, .. } = self.touches[0];
        let (distance, align) = (i128::from(distance), i128::from(align));
        let lowest = i128::from(addresses.start) - i128::from(self.extent.start);
        let highest = i128::from(addresses.end) - i128::from(self.extent.end);
        let start = lowest + (-lowest - distance).rem_euclid(align);
        let count = ((highest - start).div_euclid(align) + 1).max(0);
        Window { start: start as u64, count: count as u64, shift }
    }
}

/// The offset at which a GPU starts to fault, for a block with so many bytes of shared memory.
pub fn shared_limit(bytes: u32) -> u32 {
    bytes.next_multiple_of(SHARED_GRANULE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_holds_just_the_aligned_roots_whose_extent_fits() {
        for (distance, align, extent) in [(0, 4, 0..4), (6, 16, -10..150), (-3, 2, -3..5000)] {
            let touch = Touch { offset: 0, distance, bytes: align, align, action: Action::Read };
            let (space, form) = (Space::Global, Form::Flat);
            let site = Site { space, form, touches: vec![touch], extent: extent.clone() };
            let Window { start, count, .. } = site.window(4096..8192, 0);
            for root in 0..9000_i64 {
                let steps = (root as u64).wrapping_sub(start).rotate_right(align.ilog2());
                let fits = root + extent.start >= 4096 && root + extent.end <= 8192;
                let is_aligned = (root + i64::from(distance)) % i64::from(align) == 0;
                assert_eq!(steps < count, fits && is_aligned, "{root} {site:?}");
            }
        }
    }
}
