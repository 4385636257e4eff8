//! Keeps a worker's [`Totals`], and adds them to their counters when it leaves a launch.

use std::hint::select_unpredictable;
use std::io;
use std::ops::Range;
use std::slice;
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
use crate::pool::{Gate, STRETCH_BYTES};

/// The most sums that a worker keeps, and that all do.
const MOST_BYTES: u64 = 8 << 20;
const MOST_BYTES_OF_ALL: u64 = 128 << 20;
/// Looking through so many bytes of sums takes as long as one locked addition. A worker first makes
/// that many of those, so that sums never cost much more than they save.
const BYTES_PER_UPDATE: u64 = 128;
/// It makes none if it has a thread to run for so many, since looking then adds little in any case.
const BYTES_PER_THREAD: u64 = 8;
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
                let threads =
                    grid.clusters().saturating_mul(grid.threads().into()) / u64::from(workers);
                let is_long = threads >= bytes / BYTES_PER_THREAD;
                let direct_updates = if is_long { 0 } else { (bytes / BYTES_PER_UPDATE) as i64 };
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
    pub fn pass_on(&mut self, grid: &Grid, on: Multiprocessor, gate: &Gate) -> Result<(), Fault> {
        let totals = std::mem::replace(&mut self.totals, Totals::NONE);
        if totals.direct_updates >= 0 {
            return Ok(());
        }
        let (start, bytes) = (totals.start, self.counter_bytes);
        let end = start + totals.bytes / GROUP_BYTES * GROUP_BYTES;
        let add_stretch = |number: u64| {
            let [from, to] = [number, number + 1].map(|it| (it * STRETCH_BYTES).clamp(start, end));
            let sums = totals.sums.wrapping_add((from - start) as usize).cast();
            // SAFETY: the area is ours, and no block runs in it.
            let sums =
                unsafe { slice::from_raw_parts_mut(sums, ((to - from) / GROUP_BYTES) as usize) };
            if sums.iter().all(|&it| it == 0) {
                return Ok(());
            }
            // SAFETY: nothing is held. It faults if the program has freed the counters too soon.
            gate.add(from, |is_alone| unsafe {
                guard::run(|| match (is_alone, bytes) {
                    (true, 4) => add_plainly(from, sums, u32::wrapping_add),
                    (true, _) => add_plainly(from, sums, u64::wrapping_add),
                    (false, _) => add_atomically(from, sums, bytes),
                })
            })
        };
        // Workers finish together, so each starts elsewhere.
        let (low, high) = (start / STRETCH_BYTES, end.div_ceil(STRETCH_BYTES));
        let first = low + (high - low) * u64::from(on.number) / u64::from(on.count);
        (first..high).chain(low..first).try_for_each(add_stretch).map_err(|_| {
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

/// Moves sums into their counters. A copy may be writing the other words, so those are left alone.
///
/// # Safety
/// No other kernel runs meanwhile, and a fault on the counters is caught.
unsafe fn add_plainly<T: Copy + Default + Eq>(
    counters: u64,
    sums: &mut [u128],
    add: impl Fn(T, T) -> T,
) {
    let (counters, terms) = (counters as *mut T, sums.as_mut_ptr().cast::<T>());
    for index in 0..size_of_val(sums) / size_of::<T>() {
        // SAFETY: as the caller promises. Both are aligned to groups.
        unsafe {
            let (own, term) = (terms.add(index), *terms.add(index));
            let place = select_unpredictable(term == T::default(), own, counters.add(index));
            *place = add(*place, term);
        }
    }
    sums.fill(0);
}

/// # Safety
/// A fault on the counters is caught.
unsafe fn add_atomically(counters: u64, sums: &mut [u128], bytes: u32) {
    for (index, sum) in sums.iter_mut().enumerate().filter(|it| *it.1 != 0) {
        let terms = std::mem::take(sum);
        // SAFETY: as the caller promises, and the address is aligned.
        let group = unsafe { AtomicU128::from_ptr((counters as *mut u128).add(index)) };
        _ = group.fetch_update(Relaxed, Relaxed, |old| Some(add_each(old, terms, bytes)));
    }
}

/// Adds the integers of so many bytes that two groups hold, with no carry from one to the next.
fn add_each(a: u128, b: u128, bytes: u32) -> u128 {
    let signs = if bytes == 4 { 1 << 31 | 1 << 63 } else { 1 << 63 };
    let signs: u128 = signs << 64 | signs;
    ((a & !signs) + (b & !signs)) ^ ((a ^ b) & signs)
}
