//! Allocations. Small ones share arenas, and a large one has a piece to itself.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use gantry_check::{Checker, Purpose};
use gantry_device::sharing::Backing;
use gantry_device::{Address, Error, Result};
use gantry_os::FreeRanges;

use super::{HUGE_PAGE, Piece, Space};
use crate::budget::Budget;
use crate::guard;
use crate::map::{Mapped, Owner};
use crate::process::Process;

/// The alignment of every block.
const ALIGN: usize = 512;
/// The smallest block that gets its own piece.
const LARGE: usize = 1 << 20;
const ARENA: usize = 2 * HUGE_PAGE;
/// Once there are too many pieces, large blocks share arenas too, which then have this size.
const GREAT_ARENA: usize = 1 << 30;
/// Arenas that stay mapped when they are empty.
const KEPT_ARENAS: usize = 8;
/// Freed large blocks that keep their pages, which cost far more to fault in than to use.
const KEPT_BLOCKS: usize = 32;

/// One context's device memory, or its pinned and managed memory.
pub struct Allocator {
    process: &'static Process,
    budget: &'static Budget,
    space: Arc<Space>,
    owner: Arc<Owner>,
    used: u64,
    /// The end of each live block, by its start.
    live: BTreeMap<Address, Address>,
    /// By their start.
    arenas: BTreeMap<usize, Piece>,
    free: FreeRanges,
    large: HashMap<usize, Piece>,
    /// Freed large blocks, oldest first. They fault when touched.
    kept: VecDeque<Piece>,
    large_blocks_made: usize,
    /// Under `gantry check`, all blocks are the checker's.
    checked: HashMap<Address, Purpose>,
    /// Other processes' memory, which is not counted here.
    imported: HashMap<Address, Piece>,
}

impl Allocator {
    pub fn new(
        process: &'static Process,
        budget: &'static Budget,
        space: &Arc<Space>,
        owner: &Arc<Owner>,
    ) -> Self {
        Self {
            process,
            budget,
            space: space.clone(),
            owner: owner.clone(),
            used: 0,
            live: BTreeMap::new(),
            arenas: BTreeMap::new(),
            free: FreeRanges::default(),
            large: HashMap::new(),
            kept: VecDeque::new(),
            large_blocks_made: 0,
            checked: HashMap::new(),
            imported: HashMap::new(),
        }
    }

    pub fn allocate(&mut self, bytes: u64, purpose: Purpose) -> Result<Address> {
        let rounded = bytes.checked_next_multiple_of(ALIGN as u64);
        let Some(rounded) = rounded.filter(|&rounded| self.budget.take(rounded)) else {
            let (free, total) = (self.budget.free(), self.budget.total);
            let whose = match purpose {
                Purpose::Pinned | Purpose::Managed => "host",
                _ => "device",
            };
            return Err(Error::OutOfMemory(format!(
                "cannot allocate {bytes} bytes: {free} of the {whose}'s {total} are free"
            )));
        };
        self.keep_at_most(self.budget.free());
        let placed = match self.process.checker {
            Some(checker) => self.place_checked(checker, bytes, purpose),
            None => self.place(rounded as usize).or_else(|_| {
                self.kept.clear();
                self.place(rounded as usize)
            }),
        };
        match placed {
            Ok(address) => {
                self.used += rounded;
                self.live.insert(address as Address, address as Address + rounded);
                Ok(address as Address)
            }
            Err(error) => {
                self.budget.give(rounded);
                Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes: {error}")))
            }
        }
    }

    /// The live block that holds an address.
    pub fn block_around(&self, address: Address) -> Option<Range<Address>> {
        let (&start, &end) = self.live.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// Makes a live block part of a file.
    pub fn export(&self, address: Address, bytes: u64) -> io::Result<Backing> {
        let (descriptor, offset) = match self.process.checker {
            Some(checker) => checker.allocations.export(address),
            None => {
                let place = self.process.reach(address);
                (super::exported::export(place..place + bytes)?, place)
            }
        };
        Ok(Backing { descriptor, offset, bytes })
    }

    /// Makes a block of part of a file.
    pub fn import(
        &mut self,
        Backing { descriptor, offset, bytes }: Backing,
    ) -> io::Result<Address> {
        let within = offset % gantry_os::page_bytes() as u64;
        let piece = self.space.map((within + bytes) as usize, HUGE_PAGE)?;
        let (file, access) = ((descriptor, offset - within), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the piece is new, and ours.
        unsafe { gantry_os::map_shared(piece.place() as u64, piece.bytes() as u64, file, access) }?;
        let address = piece.range().start as Address + within;
        if let Some(checker) = self.process.checker {
            checker.allocations.register(address..address + bytes, Purpose::Mapped, None);
        }
        self.imported.insert(address, piece);
        Ok(address)
    }

    /// Takes back a live block.
    pub fn free(&mut self, address: Address, bytes: u64) {
        if !self.imported.is_empty() && self.imported.remove(&address).is_some() {
            return self.free_checked(address, Purpose::Mapped);
        }
        let (start, bytes) = (address as usize, (bytes as usize).next_multiple_of(ALIGN));
        self.live.remove(&address);
        self.used -= bytes as u64;
        self.budget.give(bytes as u64);
        if let Some(purpose) = self.checked.remove(&address) {
            self.free_checked(address, purpose);
        } else if let Some(block) = self.large.remove(&start) {
            if block.protect(libc::PROT_NONE).is_ok() {
                self.kept.push_back(block);
                self.keep_at_most(self.budget.total / 16);
            }
        } else if let Some((_, arena)) = self.arenas.range(..=start).next_back() {
            let free = self.free.give(start..start + bytes);
            if free == arena.range() && (self.arenas.len() > KEPT_ARENAS || free.len() > ARENA) {
                self.free.remove(&free);
                self.arenas.remove(&free.start);
            } else if arena.bytes() > ARENA && free.len() >= LARGE {
                arena.discard(free.start.max(start - LARGE)..free.end.min(start + bytes + LARGE));
            }
        }
    }

    fn place_checked(
        &mut self,
        checker: &Checker,
        bytes: u64,
        purpose: Purpose,
    ) -> io::Result<usize> {
        let address = checker.allocations.allocate(bytes, ALIGN as u64, purpose)?;
        guard::install();
        self.checked.insert(address, purpose);
        if purpose == Purpose::Device {
            self.process.map.add(Mapped {
                addresses: address..address + bytes.next_multiple_of(ALIGN as u64),
                shift: checker.allocations.reach(address) - address,
                owner: Some(self.owner.clone()),
                is_read_only: false,
                grants: None,
            });
        }
        Ok(address as usize)
    }

    fn free_checked(&self, address: Address, purpose: Purpose) {
        if purpose == Purpose::Device {
            self.process.map.remove(address);
        }
        self.process.checker.iter().for_each(|checker| checker.allocations.free(address));
    }

    fn place(&mut self, bytes: usize) -> io::Result<usize> {
        let is_crowded = Space::is_crowded();
        if bytes >= LARGE && !is_crowded {
            return self.place_large(bytes);
        }
        loop {
            if let Some(address) = self.free.take(bytes, ALIGN) {
                return Ok(address);
            }
            let map = |least: usize| self.space.map(bytes.max(least), HUGE_PAGE);
            let arena =
                if is_crowded { map(GREAT_ARENA).or_else(|_| map(ARENA)) } else { map(ARENA) }?;
            // A program with a few small buffers should not pay for clearing a huge page.
            if !self.arenas.is_empty() || is_crowded {
                arena.prefer_huge_pages();
            }
            self.free.give(arena.range());
            self.arenas.insert(arena.range().start, arena);
        }
    }

    fn place_large(&mut self, bytes: usize) -> io::Result<usize> {
        // Arrays that all start on a huge page would compete for the same cache sets.
        const STAGGER: usize = 9 << 9;
        const PLACES: usize = 8;
        let offset = self.large_blocks_made % PLACES * STAGGER;
        self.large_blocks_made += 1;

        let needed = bytes + (PLACES - 1) * STAGGER;
        let fits = |block: &Piece| (needed..needed + needed / 4).contains(&block.bytes());
        let block = match self.kept.iter().rposition(fits).and_then(|at| self.kept.remove(at)) {
            Some(block) => {
                block.protect(libc::PROT_READ | libc::PROT_WRITE)?;
                block
            }
            None => {
                let block = self.space.map(needed, HUGE_PAGE)?;
                block.prefer_huge_pages();
                block
            }
        };
        let address = block.range().start + offset;
        self.large.insert(address, block);
        Ok(address)
    }

    fn keep_at_most(&mut self, bytes: u64) {
        while self.kept.len() > KEPT_BLOCKS
            || self.kept.iter().map(|block| block.bytes() as u64).sum::<u64>() > bytes
        {
            self.kept.pop_front();
        }
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        self.budget.give(self.used);
        if self.process.check().is_ok() {
            self.checked
                .iter()
                .for_each(|(&address, &purpose)| self.free_checked(address, purpose));
        }
    }
}
