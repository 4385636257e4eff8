//! The heap of device `malloc`.

use std::collections::HashMap;

use gantry_device::{Error, Result};

use crate::memory::{Budget, Fenced, FreeRanges};

const ALIGN: usize = 16;

pub struct Heap {
    capacity: u64,
    /// Mapped by the first allocation.
    memory: Option<Fenced>,
    free: FreeRanges,
    /// The size of each live block.
    sizes: HashMap<usize, usize>,
}

impl Default for Heap {
    fn default() -> Self {
        Self { capacity: 8 << 20, memory: None, free: FreeRanges::default(), sizes: HashMap::new() }
    }
}

impl Heap {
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

    pub fn allocate(&mut self, bytes: usize, align: usize) -> Option<usize> {
        if self.memory.is_none() {
            let memory = self.memory.insert(Fenced::new(self.capacity as usize).ok()?);
            self.free.give(memory.range());
        }
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGN)?;
        let address = self.free.take(bytes, align.max(ALIGN).checked_next_power_of_two()?)?;
        self.sizes.insert(address, bytes);
        Some(address)
    }

    /// Returns whether `address` was a live block.
    pub fn free(&mut self, address: usize) -> bool {
        self.sizes.remove(&address).map(|bytes| self.free.give(address..address + bytes)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_is_limited_and_joins_what_is_freed() {
        let (mut heap, budget) = (Heap::default(), Budget::new(1 << 30));
        heap.resize(1 << 16, &budget).unwrap();
        let blocks: Vec<_> = std::iter::from_fn(|| heap.allocate(1000, 1024)).collect();
        assert!(blocks.len() == 64 && blocks.iter().all(|block| block % 1024 == 0));
        assert!(blocks.iter().all(|&block| heap.free(block) && !heap.free(block)));
        assert_eq!(heap.allocate(usize::MAX, 0), None);
        assert_eq!(heap.allocate(1 << 16, 0), blocks.first().copied());
        assert!(heap.resize(1 << 17, &budget).is_err());
    }
}
