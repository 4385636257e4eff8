//! Copies and fills, cut into pieces that workers share.

mod bytes;

use std::ops::Range;

pub use bytes::Stores;
use gantry_check::{Rows, Ticket};
use gantry_device::{Extent, Fault, FaultKind, Pitched};
use smallvec::SmallVec;

use crate::guard::{self, Crash};
use crate::process::Process;

/// Moving less than this takes no longer than handing it to another thread.
const PIECE_BYTES: u64 = 256 << 10;
/// A target of this size would not stay in the cache anyway.
const STREAMED_BYTES: u64 = 32 << 20;

pub struct Transfer {
    to: Pitched,
    source: Source,
    extent: Extent,
    /// Pieces are counted along the rows, laid end to end.
    piece_bytes: u64,
    /// Its place in the order that the checks keep.
    pub ticket: Option<Ticket>,
}

enum Source {
    Memory(Pitched),
    Pattern(SmallVec<[u8; 16]>),
}

impl Transfer {
    /// # Safety
    /// Both sides stay valid while the transfer exists.
    pub unsafe fn copy(to: Pitched, from: Pitched, extent: Extent) -> Self {
        let extent = join_rows(extent, &[to, from]);
        let (written, read) = (span(to, extent), span(from, extent));
        let overlaps = written.start < read.end && read.start < written.end;
        // As one piece, an overlapping range is one `memmove`.
        let piece_bytes = if overlaps { u64::MAX } else { PIECE_BYTES };
        Self { to, source: Source::Memory(from), extent, piece_bytes, ticket: None }
    }

    /// # Safety
    /// The target stays valid while the transfer exists.
    pub unsafe fn fill(to: Pitched, mut pattern: &[u8], extent: Extent) -> Self {
        if let [first, rest @ ..] = pattern
            && rest.iter().all(|byte| byte == first)
        {
            pattern = &pattern[..1];
        }
        let piece_bytes = PIECE_BYTES.next_multiple_of(pattern.len().max(1) as u64);
        let extent = join_rows(extent, &[to]);
        Self { to, source: Source::Pattern(pattern.into()), extent, piece_bytes, ticket: None }
    }

    pub fn source(&self) -> Option<Pitched> {
        if let Source::Memory(from) = self.source { Some(from) } else { None }
    }

    pub fn is_fill(&self) -> bool {
        matches!(self.source, Source::Pattern(_))
    }

    pub fn bytes(&self) -> u64 {
        self.extent.width.saturating_mul(self.extent.height).saturating_mul(self.extent.depth)
    }

    pub fn pieces(&self) -> u64 {
        self.bytes().div_ceil(self.piece_bytes)
    }

    /// Whether the thread that starts it had better do it too.
    pub fn is_small(&self) -> bool {
        self.bytes() <= PIECE_BYTES
    }

    /// Does some pieces. A bad address is a fault.
    pub fn run(&self, pieces: Range<u64>, process: &Process) -> Result<(), Fault> {
        let offset = |piece: u64| piece.saturating_mul(self.piece_bytes).min(self.bytes());
        let bytes = offset(pieces.start)..offset(pieces.end);
        if let Some(checker) = process.checker.filter(|_| pieces.start == 0) {
            checker.note_transfer(self.ticket.as_ref(), Rows(self.to, self.extent), self.source());
        }
        let shift = |side: &Pitched| process.reach(side.address) - side.address;
        let shifts = match &self.source {
            Source::Memory(from) => [shift(&self.to), shift(from)],
            Source::Pattern(_) => [shift(&self.to), 0],
        };
        // SAFETY: the constructors' callers vouch for the memory, and nothing is held.
        unsafe { guard::run(|| self.move_bytes(bytes.clone(), shifts)) }
            .map_err(|crash| self.fault(crash.as_the_program_sees_it(process)))
    }

    fn row_start(&self, side: &Pitched, row: u64) -> u64 {
        let height = self.extent.height;
        side.address.wrapping_add(row / height * side.slice_pitch + row % height * side.row_pitch)
    }

    /// The shifts lead from the addresses of the target and the source to their bytes.
    ///
    /// # Safety
    /// The memory is still valid.
    unsafe fn move_bytes(&self, mut bytes: Range<u64>, shifts: [u64; 2]) {
        let width = self.extent.width;
        let is_streamed = self.bytes() >= STREAMED_BYTES && self.pieces() > 1;
        let stores = if is_streamed { Stores::Streaming } else { Stores::Cached };
        while !bytes.is_empty() {
            let (row, column) = (bytes.start / width, bytes.start % width);
            let length = (width - column).min(bytes.end - bytes.start);
            let address = |side: &Pitched, shift: u64| {
                self.row_start(side, row).wrapping_add(column).wrapping_add(shift) as *mut u8
            };
            let to = address(&self.to, shifts[0]);
            // SAFETY: the range is part of one row.
            unsafe {
                match &self.source {
                    Source::Memory(from) => {
                        stores.copy(to, address(from, shifts[1]), length as usize)
                    }
                    Source::Pattern(pattern) => stores.fill(to, pattern, length as usize),
                }
            }
            bytes.start += length;
        }
        stores.finish();
    }

    fn fault(&self, crash: Crash) -> Fault {
        let (bytes, to) = (self.bytes(), self.to.address);
        let operation = match &self.source {
            Source::Memory(from) => {
                format!("a copy of {bytes} bytes from {:#x} to {to:#x}", from.address)
            }
            Source::Pattern(_) => format!("a fill of {bytes} bytes at {to:#x}"),
        };
        let place = match crash {
            Crash::Access(Some(address)) => format!("the address {address:#x}"),
            _ => "an address".to_owned(),
        };
        let details = format!("{operation} touched {place}, which is unmapped or read-only");
        Fault { kind: FaultKind::IllegalAddress, kernel: String::new(), details }
    }
}

/// Makes one row of rows that have no gaps between them.
fn join_rows(extent: Extent, sides: &[Pitched]) -> Extent {
    let Extent { width, height, depth } = extent;
    let slice = width.saturating_mul(height);
    let is_dense = |side: &Pitched| {
        (height == 1 || side.row_pitch == width) && (depth == 1 || side.slice_pitch == slice)
    };
    if sides.iter().all(is_dense) {
        Extent { width: slice.saturating_mul(depth), height: 1, depth: 1 }
    } else {
        extent
    }
}

/// From the first byte to the last.
fn span(side: Pitched, extent: Extent) -> Range<u64> {
    let rows = extent.height.saturating_sub(1).saturating_mul(side.row_pitch);
    let slices = extent.depth.saturating_sub(1).saturating_mul(side.slice_pitch);
    side.address..[rows, slices, extent.width].into_iter().fold(side.address, u64::saturating_add)
}
