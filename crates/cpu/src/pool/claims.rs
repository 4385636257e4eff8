//! Shares a job's units out. These counters are all that its workers write in common.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// Enough chunks to even out units of unequal cost, and few enough to cost nothing.
const CHUNKS_PER_WORKER: u64 = 16;

pub struct Claims {
    pub units: u64,
    /// The first unit that no worker has claimed.
    next: AtomicU64,
    unfinished: AtomicU64,
}

impl Claims {
    pub fn new(units: u64) -> Self {
        Self { units, next: AtomicU64::new(0), unfinished: AtomicU64::new(units) }
    }

    pub fn is_open(&self) -> bool {
        self.next.load(Relaxed) < self.units
    }

    /// Claims the next few units for one of `workers`, and no more than `most`. It gets as many as
    /// are best run `together`, unless the others would then have fewer.
    pub fn take(&self, workers: u32, together: u64, most: u64) -> Range<u64> {
        let (left, workers) =
            (self.units.saturating_sub(self.next.load(Relaxed)), u64::from(workers));
        if left == 0 {
            return 0..0;
        }
        // Chunks shrink toward the end, so that the workers finish together.
        let share = (left / (2 * workers)).min(self.units / (CHUNKS_PER_WORKER * workers));
        let count = (share - share % together).max(together.min(left.div_ceil(workers))).min(most);
        let start = self.next.fetch_add(count, Relaxed);
        start..self.units.min(start + count)
    }

    pub fn take_all(&self) -> Range<u64> {
        self.next.swap(self.units, Relaxed)..self.units
    }

    /// Takes a unit that nobody has claimed out of the job, for one that is running to do instead.
    pub fn cancel_next(&self) -> Option<u64> {
        let unit = self.next.fetch_add(1, Relaxed);
        (unit < self.units).then(|| self.finish(1)).map(|_| unit)
    }

    /// Counts units as done. Returns `true` to the one caller that ends the job.
    pub fn finish(&self, units: u64) -> bool {
        units > 0 && self.unfinished.fetch_sub(units, AcqRel) == units
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each claim is one contended instruction, and so is each worker's finish.
    #[test]
    fn contended_writes_grow_with_the_workers_and_not_with_the_blocks() {
        for (blocks, most_per_worker) in [(10_000, 24), (1_000_000, 32), (100_000_000, 41)] {
            let claims = Claims::new(blocks);
            let chunks = std::iter::repeat_with(|| claims.take(64, 1, u64::MAX));
            let chunks = Vec::from_iter(chunks.take_while(|chunk| !chunk.is_empty()));
            assert!(chunks.array_windows().all(|[a, b]| a.end == b.start));
            assert_eq!(chunks.last().map(|chunk| chunk.end), Some(blocks));
            assert!(chunks.len() <= 64 * most_per_worker, "{} for {blocks}", chunks.len());
        }
    }

    #[test]
    fn blocks_that_run_together_still_leave_work_for_every_worker() {
        let claims = Claims::new(300);
        let lengths = [(); 4].map(|()| claims.take(2, 128, u64::MAX).count());
        assert_eq!(lengths, [128, 86, 43, 22]);
    }
}
