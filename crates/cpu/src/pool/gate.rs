//! Tells a worker when nobody else can be updating some counters, so that it needs no locked
//! instructions to add [its totals](crate::block::WorkerTotals) to them.
//!
//! A thread that runs blocks writes only a line of its own here.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use gantry_os::{Padded, lock};

/// Counters are added to in aligned stretches of this size, which take a few microseconds.
pub const STRETCH_BYTES: u64 = 16 << 10;
const LOCKS: usize = 64;

pub struct Gate {
    /// For each thread that can, whether it runs blocks.
    running: Box<[Padded<AtomicBool>]>,
    /// How many threads count on there being none.
    adding: Padded<AtomicU32>,
    /// Another process could be updating any counters.
    has_exported: AtomicBool,
    stretches: [Mutex<()>; LOCKS],
}

impl Gate {
    pub fn new(threads: u32) -> Self {
        Self {
            running: (0..threads).map(|_| Padded::default()).collect(),
            adding: Padded::default(),
            has_exported: AtomicBool::new(false),
            stretches: [const { Mutex::new(()) }; LOCKS],
        }
    }

    /// Has the thread with this number run blocks.
    pub fn run<T>(&self, thread: u32, blocks: impl FnOnce() -> T) -> T {
        let is_running = &self.running[thread as usize];
        self.announce(is_running);
        let outcome = blocks();
        is_running.store(false, Release);
        outcome
    }

    /// Must be called before another process can reach any device memory.
    pub fn note_export(&self) {
        self.announce(&self.has_exported);
    }

    /// Either an adder sees the flag, or this sees the adder.
    fn announce(&self, flag: &AtomicBool) {
        flag.store(true, SeqCst);
        while self.adding.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
    }

    /// Calls `add` for the stretch around `address`, and tells it whether it has that to itself.
    pub fn add<T>(&self, address: u64, add: impl FnOnce(bool) -> T) -> T {
        let _stretch = lock(&self.stretches[(address / STRETCH_BYTES) as usize % LOCKS]);
        let is_alone = || {
            !self
                .running
                .iter()
                .map(|it| &it.0)
                .chain([&self.has_exported])
                .any(|it| it.load(SeqCst))
        };
        // Asked twice, so that those who wait are not kept waiting by adders that will give up.
        if is_alone() {
            self.adding.fetch_add(1, SeqCst);
            if is_alone() {
                let outcome = add(true);
                self.adding.fetch_sub(1, Release);
                return outcome;
            }
            self.adding.fetch_sub(1, Release);
        }
        add(false)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn an_adder_is_alone_only_while_no_blocks_run_and_nothing_is_exported() {
        let gate = Gate::new(3);
        let is_alone = || gate.add(0, |it| it);
        assert!(is_alone());
        assert!(!gate.run(2, is_alone));
        assert!(is_alone());
        gate.note_export();
        assert!(!is_alone());
    }

    #[test]
    fn no_update_is_lost_between_blocks_and_adders() {
        const ROUNDS: u32 = 20_000;
        let (gate, counter) = (Gate::new(4), AtomicU32::new(0));
        let add = |is_alone| match is_alone {
            true => {
                let old = counter.load(Relaxed);
                std::thread::yield_now();
                counter.store(old + 1, Relaxed);
            }
            false => _ = counter.fetch_add(1, Relaxed),
        };
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (gate, add) = (&gate, &add);
                scope.spawn(move || {
                    for _ in 0..ROUNDS {
                        gate.run(thread, || add(false));
                        gate.add(0, add);
                    }
                });
            }
        });
        assert_eq!(counter.into_inner(), 8 * ROUNDS);
    }
}
