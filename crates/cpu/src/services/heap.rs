//! The heap of device `malloc`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gantry_check::Purpose;
use gantry_device::{Error, Result};
use gantry_os::FreeRanges;

use crate::budget::Budget;
use crate::guard;
use crate::memory::{Piece, Space};
use crate::process::Process;

const ALIGN: usize = 16;

pub struct Heap {
    process: &'static Process,
    space: Arc<Space>,
    capacity: u64,
    /// Mapped by the first allocation.
    memory: Option<Piece>,
    free: FreeRanges,
    /// The sum of the live blocks' costs.
    spent: u64,
    /// The space of each live block. Under `gantry check`, the block itself lies elsewhere.
    blocks: HashMap<usize, Range<usize>>,
}

impl Heap {
    pub fn new(process: &'static Process, space: Arc<Space>) -> Self {
        Self {
            process,
            space,
            capacity: 8 << 20,
            memory: None,
            free: FreeRanges::default(),
            spent: 0,
            blocks: HashMap::new(),
        }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn resize(&mut self, capacity: u64, budget: &Budget) -> Result<()> {
        if capacity != self.capacity && self.memory.is_some() {
            let reason = "the heap's size cannot change once a kernel has called `malloc`";
            return Err(Error::OverLimit(reason.into()));
        }
        if capacity > budget.free() {
            let reason = format!("a heap of {capacity} bytes is more than the device has free");
            return Err(Error::OutOfMemory(reason));
        }
        self.capacity = capacity;
        Ok(())
    }

    /// What a block takes of the capacity. An H100 fills at most 92% of its heap, by the size of the
    /// blocks, and this lets in no more than it did at any size that was measured.
    fn cost(&self, bytes: usize) -> u64 {
        let bytes = bytes as u64;
        let overhead = match bytes {
            // Small blocks take one of a few sizes.
            ..=512 => return bytes.next_power_of_two().max(64) * 93 / 64,
            513..=4096 => return bytes.next_power_of_two().max(2048) * 2223 / 2048,
            4097..0x4_0000 => bytes / 3 * 2,
            _ => bytes / 3,
        };
        let fits_alone = bytes <= self.capacity / 8 * 7;
        if fits_alone { (bytes + overhead).min(self.capacity) } else { u64::MAX }
    }

    pub fn allocate(&mut self, bytes: usize, align: usize) -> Option<usize> {
        if self.memory.is_none() {
            let memory = self.memory.insert(self.space.map(self.capacity as usize, ALIGN).ok()?);
            self.free.give(memory.range());
        }
        let (rounded, align) = (
            bytes.max(1).checked_next_multiple_of(ALIGN)?,
            align.max(ALIGN).checked_next_power_of_two()?,
        );
        let spent = self.spent.checked_add(self.cost(rounded)).filter(|&it| it <= self.capacity)?;
        let start = self.free.take(rounded, align)?;
        let address = match self.process.checker {
            Some(checker) => {
                guard::install();
                checker.allocations.allocate(bytes as u64, align as u64, Purpose::Heap).ok()?
                    as usize
            }
            None => start,
        };
        self.spent = spent;
        self.blocks.insert(address, start..start + rounded);
        Some(address)
    }

    /// Returns whether `address` was a live block.
    pub fn free(&mut self, address: usize) -> bool {
        let Some(space) = self.blocks.remove(&address) else { return false };
        self.spent -= self.cost(space.len());
        self.free.give(space);
        if let Some(checker) = self.process.checker {
            checker.allocations.free(address as u64);
        }
        true
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // In a forked child, the checker's locks may be held for ever.
        if let Some(checker) = self.process.checker.filter(|_| self.process.check().is_ok()) {
            self.blocks.keys().for_each(|&address| checker.allocations.free(address as u64));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_is_limited_and_joins_what_is_freed() {
        let process = Process::get().unwrap();
        let spaces = crate::memory::Spaces::new(process, 0);
        let (mut heap, budget) = (Heap::new(process, spaces.device), Budget::new(1 << 30));
        heap.resize(1 << 16, &budget).unwrap();
        let blocks: Vec<_> = std::iter::from_fn(|| heap.allocate(1000, 1024)).collect();
        assert!(blocks.len() == 29 && blocks.iter().all(|block| block % 1024 == 0));
        assert!(blocks.iter().all(|&block| heap.free(block) && !heap.free(block)));
        assert_eq!(heap.allocate(usize::MAX, 0), None);
        assert_eq!(heap.allocate(7 << 13, 0), blocks.first().copied());
        assert!(heap.resize(1 << 17, &budget).is_err());
    }

    #[test]
    fn the_heap_holds_no_more_than_an_h100s() {
        let process = Process::get().unwrap();
        let mut heap = Heap::new(process, crate::memory::Spaces::new(process, 0).device);
        let on_the_card = [
            (1, 90_670),
            (64, 90_670),
            (100, 45_335),
            (256, 22_667),
            (500, 11_334),
            (1024, 3778),
            (2000, 3777),
            (4096, 1888),
            (10_000, 629),
            (65_536, 78),
            (262_144, 26),
            (1 << 20, 6),
            (7_000_000, 1),
            (8_000_000, 0),
        ];
        for (bytes, most) in on_the_card {
            let blocks: Vec<_> = std::iter::from_fn(|| heap.allocate(bytes, 0)).collect();
            assert!(
                (most - most / 4..=most).contains(&blocks.len()),
                "{} of {bytes}",
                blocks.len()
            );
            assert!(blocks.iter().all(|&block| heap.free(block)));
        }
    }
}
