//! A checked launch allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_launch_allocates_nothing() {
    crate::null_device::for_each_launch_form(|form, launch| {
        launch();
        // Another test's capture makes launches take a lock, and a thread's first wait for one allocates.
        let allocating = |_: &u32| {
            let before = ALLOCATIONS.get();
            launch();
            ALLOCATIONS.get() > before
        };
        assert!((0..1000).filter(allocating).count() <= 1, "{form}");
    });
}
