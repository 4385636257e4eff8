//! Keeps a worker's [`Totals`], and adds them to their counters when it leaves a launch.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use gantry_device::{Fault, FaultKind};
use gantry_os::Fenced;
use gantry_simt::runtime::totals::Totals;
use portable_atomic::AtomicU128;

use super::area::Area;
use super::{Grid, Multiprocessor, pointers};
use crate::context::Scope;
use crate::guard;
use crate::memory::HUGE_PAGE;

/// The most sums that a worker keeps, and that all do.
const MOST_BYTES: u64 = 8 << 20;
const MOST_BYTES_OF_ALL: u64 = 128 << 20;
/// Looking through so many bytes of sums takes as long as one locked addition. A worker first makes
/// that many of those, so that sums never cost much more than they save.
const BYTES_PER_UPDATE: u64 = 128;
const GROUP_BYTES: u64 = size_of::<u128>() as u64;

pub struct WorkerTotals {
    totals: Totals,
    /// All zero between launches.
    area: Area,
    counter_bytes: u32,
}

impl Default for WorkerTotals {
    fn default() -> Self {
        Self { totals: Totals::NONE, area: Area::default(), counter_bytes: 0 }
    }
}

impl WorkerTotals {
    /// What the grid's blocks are to use, until [`pass_on`](Self::pass_on).
    pub fn open(&mut self, grid: &Grid, scope: &Scope, workers: u32) -> *mut Totals {
        if let (0, Some(counters)) = (self.totals.bytes, grid.code.layout.counters)
            && let Some(places) = grid.counters.get_or_init(|| places_of_counters(grid, scope))
        {
            let most = MOST_BYTES.min(MOST_BYTES_OF_ALL / u64::from(workers));
            let bytes = (places.end - places.start).min(most / GROUP_BYTES * GROUP_BYTES);
            // With no memory for them, the updates stay direct.
            if let Ok(sums) = self.reserve(bytes as usize) {
                let direct_updates = (bytes / BYTES_PER_UPDATE) as i64;
                self.totals = Totals { direct_updates, start: places.start, bytes, sums };
                self.counter_bytes = counters.bytes;
            }
        }
        &raw mut self.totals
    }

    fn reserve(&mut self, bytes: usize) -> io::Result<*mut u8> {
        if bytes < HUGE_PAGE / 2 {
            return self.area.reserve(bytes, Fenced::new);
        }
        let map = |bytes| Fenced::new(bytes).inspect(Fenced::prefer_huge_pages);
        let start = self.area.reserve(bytes.next_multiple_of(HUGE_PAGE) + HUGE_PAGE, map)?;
        Ok(start.map_addr(|it| it.next_multiple_of(HUGE_PAGE)))
    }

    /// Must be called before the worker's blocks count as finished.
    pub fn pass_on(&mut self, grid: &Grid, on: Multiprocessor) -> Result<(), Fault> {
        let totals = std::mem::replace(&mut self.totals, Totals::NONE);
        if totals.direct_updates >= 0 {
            return Ok(());
        }
        let groups = (totals.bytes / GROUP_BYTES) as usize;
        // SAFETY: the area is ours, and no block runs.
        let sums = unsafe { std::slice::from_raw_parts_mut(totals.sums.cast::<u128>(), groups) };
        // Workers finish together, so each starts elsewhere.
        let first = groups * on.number as usize / on.count as usize;
        let add_all = || {
            for group in (first..groups).chain(0..first) {
                if let terms @ 1.. = sums[group] {
                    sums[group] = 0;
                    // SAFETY: the address is aligned, and a fault on it is caught.
                    let counters = unsafe {
                        AtomicU128::from_ptr((totals.start as *mut u128).wrapping_add(group))
                    };
                    let add = |old| Some(add_each(old, terms, self.counter_bytes));
                    _ = counters.fetch_update(Relaxed, Relaxed, add);
                }
            }
        };
        // SAFETY: nothing is held. It faults if the program has freed the counters too soon.
        unsafe { guard::run(add_all) }.map_err(|_| {
            self.area = Area::default();
            Fault {
                kind: FaultKind::IllegalAddress,
                kernel: grid.code.program.image.kernels()[grid.code.kernel].demangled(),
                details: "it added to memory that was freed while it ran".into(),
            }
        })
    }
}

/// Where the processor has the counters' allocation, from their pointer on. `None` if another of
/// the kernel's pointers might lead into it.
fn places_of_counters(grid: &Grid, scope: &Scope) -> Option<Range<u64>> {
    let (layout, own) = (&grid.code.layout, grid.code.layout.counters?.pointer);
    let source = layout.pointers[own].source;
    let address = pointers::value(&grid.code, &grid.arguments, source)?;
    let block = scope.device_block_around(address)?;
    let is_apart = |other| pointers::are_apart(&grid.code, &grid.arguments, scope, [source, other]);
    let mut others = layout.pointers.iter().enumerate().filter(|it| it.0 != own);
    let shift = grid.targets[own].shift;
    (AtomicU128::is_lock_free() && others.all(|it| is_apart(it.1.source)))
        .then(|| address / GROUP_BYTES * GROUP_BYTES + shift..block.end + shift)
}

/// Adds the integers of so many bytes that two groups hold, with no carry from one to the next.
fn add_each(a: u128, b: u128, bytes: u32) -> u128 {
    let signs = if bytes == 4 { 1 << 31 | 1 << 63 } else { 1 << 63 };
    let signs: u128 = signs << 64 | signs;
    ((a & !signs) + (b & !signs)) ^ ((a ^ b) & signs)
}
