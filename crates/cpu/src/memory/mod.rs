//! Device memory. Small blocks share arenas, and a large one has a mapping to itself.

mod mapping;
mod ranges;
mod registry;

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_device::{Address, Error, Result};
pub use mapping::Fenced;
use mapping::HUGE_PAGE;
pub use ranges::FreeRanges;
pub use registry::Mappings;

use crate::check::{Checker, Purpose};

/// The alignment of every block.
const ALIGN: usize = 256;
/// The smallest block that gets its own mapping.
const LARGE: usize = 1 << 20;
const ARENA: usize = 2 * HUGE_PAGE;
/// Arenas that stay mapped when they are empty.
const KEPT_ARENAS: usize = 8;
/// Freed large blocks that keep their pages, which cost far more to fault in than to use.
const KEPT_BLOCKS: usize = 32;

/// How much memory the contexts of this process may take together. Linux would grant more, and
/// kill the program when it is touched.
pub struct Budget {
    pub total: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(total: u64) -> Self {
        Self { total, used: AtomicU64::new(0) }
    }

    pub fn free(&self) -> u64 {
        self.total - self.used.load(Ordering::Relaxed)
    }

    fn take(&self, bytes: u64) -> bool {
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.total);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    fn give(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// The memory of one context.
pub struct Allocator {
    budget: &'static Budget,
    used: u64,
    arenas: Vec<Fenced>,
    free: FreeRanges,
    large: HashMap<usize, Fenced>,
    /// Freed large blocks, oldest first. They fault when touched.
    kept: VecDeque<Fenced>,
    large_blocks_made: usize,
    /// Under `gantry check`, all blocks are the checker's.
    checked: HashSet<Address>,
}

impl Allocator {
    pub fn new(budget: &'static Budget) -> Self {
        Self {
            budget,
            used: 0,
            arenas: Vec::new(),
            free: FreeRanges::default(),
            large: HashMap::new(),
            kept: VecDeque::new(),
            large_blocks_made: 0,
            checked: HashSet::new(),
        }
    }

    pub fn allocate(&mut self, bytes: u64, purpose: Purpose) -> Result<Address> {
        let rounded = bytes.checked_next_multiple_of(ALIGN as u64);
        let Some(rounded) = rounded.filter(|&rounded| self.budget.take(rounded)) else {
            let (free, total) = (self.budget.free(), self.budget.total);
            return Err(Error::OutOfMemory(format!(
                "cannot allocate {bytes} bytes: {free} of the device's {total} are free"
            )));
        };
        self.keep_at_most(self.budget.free());
        let placed = match Checker::current() {
            Some(checker) => {
                let placed = checker.allocations.allocate(bytes, ALIGN as u64, purpose);
                placed.inspect(|&address| _ = self.checked.insert(address)).map(|it| it as usize)
            }
            None => self.place(rounded as usize).or_else(|_| {
                self.kept.clear();
                self.place(rounded as usize)
            }),
        };
        match placed {
            Ok(address) => {
                self.used += rounded;
                Ok(address as Address)
            }
            Err(error) => {
                self.budget.give(rounded);
                Err(Error::OutOfMemory(format!("cannot allocate {bytes} bytes: {error}")))
            }
        }
    }

    /// Takes back a live block.
    pub fn free(&mut self, address: Address, bytes: u64) {
        let (address, bytes) = (address as usize, (bytes as usize).next_multiple_of(ALIGN));
        self.used -= bytes as u64;
        self.budget.give(bytes as u64);
        if let Some(checker) =
            Checker::current().filter(|_| self.checked.remove(&(address as Address)))
        {
            checker.allocations.free(address as Address);
        } else if bytes < LARGE {
            let free = self.free.give(address..address + bytes);
            if free.len() == ARENA && self.arenas.len() > KEPT_ARENAS {
                self.free.remove(&free);
                self.arenas.retain(|arena| arena.range() != free);
            }
        } else if let Some(block) = self.large.remove(&address)
            && block.protect(0..block.bytes(), libc::PROT_NONE).is_ok()
        {
            self.kept.push_back(block);
            self.keep_at_most(self.budget.total / 16);
        }
    }

    fn place(&mut self, bytes: usize) -> io::Result<usize> {
        if bytes >= LARGE {
            return self.place_large(bytes);
        }
        loop {
            if let Some(address) = self.free.take(bytes, ALIGN) {
                return Ok(address);
            }
            let arena = Fenced::with_guards(ARENA, HUGE_PAGE, HUGE_PAGE)?;
            // A program with a few small buffers should not pay for clearing a huge page.
            if !self.arenas.is_empty() {
                arena.prefer_huge_pages();
            }
            self.free.give(arena.range());
            self.arenas.push(arena);
        }
    }

    fn place_large(&mut self, bytes: usize) -> io::Result<usize> {
        // Arrays that all start on a huge page would compete for the same cache sets.
        const STAGGER: usize = 9 << 9;
        const PLACES: usize = 8;
        let offset = self.large_blocks_made % PLACES * STAGGER;
        self.large_blocks_made += 1;

        let needed = bytes + (PLACES - 1) * STAGGER;
        let fits = |block: &Fenced| (needed..needed + needed / 4).contains(&block.bytes());
        let block = match self.kept.iter().rposition(fits).and_then(|at| self.kept.remove(at)) {
            Some(block) => {
                block.protect(0..block.bytes(), libc::PROT_READ | libc::PROT_WRITE)?;
                block
            }
            None => {
                let block = Fenced::with_guards(needed, HUGE_PAGE, HUGE_PAGE)?;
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
        if let Some(checker) = Checker::current() {
            self.checked.iter().for_each(|&address| checker.allocations.free(address));
        }
    }
}
