//! Faults end the context and leave the process alone.

use std::os::unix::process::ExitStatusExt;

use gantry_device::FaultKind;

use super::*;

#[test]
fn a_fault_is_sticky_and_stops_pollers_and_later_work() {
    with_workers(&["1", "3"], || {
        let (rig, never, later) = (Rig::new(), Words::new(&[0, 99]), Words::new(&[0]));
        let other = rig.queue(QueueOrder::Independent);
        rig.launch_on(&*other, "meet", Dim3::new(5, 1, 1), 1, never.address()).unwrap();
        rig.launch_on(&*other, "count", Dim3::ONE, 1, later.address()).unwrap();
        assert_eq!(
            fault(rig.run("count", 1, 0)).to_string(),
            "kernel `count` failed: block (0, 0, 0) touched the address 0x0, through a null pointer"
        );
        assert_eq!(fault(other.synchronize()).kind, FaultKind::IllegalAddress);
        assert_eq!(later.read(), [0]);
        Rig::new().run("count", 1, later.address()).unwrap();
        assert_eq!(later.read(), [1]);
    });
}

#[test]
fn a_fault_stops_blocks_that_would_never_end() {
    with_workers(&["3"], || {
        let (rig, started) = (Rig::new(), Words::new(&[0]));
        let other = rig.queue(QueueOrder::Independent);
        rig.launch_on(&*other, "endless", Dim3::ONE, 1, started.address()).unwrap();
        while started.read() == [0] {
            std::thread::yield_now();
        }
        assert_eq!(fault(rig.run("count", 1, 16)).kernel, "count");
    });
}

#[test]
fn freed_memory_bad_copies_and_bad_printf_pointers_fault() {
    let rig = Rig::new();
    let freed = rig.context.allocate(4 << 20, MemoryKind::Device).unwrap();
    // SAFETY: nothing uses the block yet.
    unsafe { rig.context.free(freed, 4 << 20, MemoryKind::Device) }.unwrap();
    assert!(fault(rig.run("count", 1, freed)).details.contains(&format!("{freed:#x}")));
    assert!(fault(Rig::new().run("greet", 1, 8)).details.contains("made `printf` read"));
    for bytes in [8, 1 << 20] {
        let queue = Rig::new().context.default_queue();
        // SAFETY: the source faults before anything is written.
        unsafe { queue.copy(at(Words::new(&vec![0; 1 << 18]).address()), at(64), row(bytes)) }
            .unwrap();
        assert!(fault(queue.synchronize()).to_string().starts_with("a copy of"));
    }
}

#[test]
fn a_deadlock_names_each_barrier() {
    let rig = Rig::new();
    rig.launch_on(&*rig.context.default_queue(), "two_barriers", Dim3::ONE, 64, 0).unwrap();
    let fault = fault(rig.context.synchronize());
    assert_eq!(fault.kind, FaultKind::Deadlock);
    for (warp, barrier) in ["sync 1, 64", "sync 2, 64"].iter().enumerate() {
        let line = KERNELS.lines().position(|line| line.contains(barrier)).unwrap() + 1;
        let note = format!("of warp {warp} wait at a numbered barrier, PTX line {line}");
        assert!(fault.details.contains(&note), "{fault}");
    }
}

#[test]
fn the_program_keeps_its_own_faults() {
    extern "C" fn handler(_: i32) {
        // SAFETY: both calls are safe in a handler.
        unsafe { libc::write(1, c"handled\n".as_ptr().cast(), 8) };
    }
    if !is_child() {
        // The handler asked to run once, so the repeated fault ends the process.
        let output = rerun(&[]);
        assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
        assert!(output.stdout.ends_with(b"survived\nhandled\n"), "{output:?}");
        return;
    }
    fault(Rig::new().run("count", 1, 16));
    // SAFETY: the action is valid, and the process is meant to die at the write.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (handler as *const () as usize, libc::SA_RESETHAND);
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
        fault(Rig::new().run("count", 1, 16));
        println!("survived");
        (16 as *mut u32).write_volatile(1);
    }
}

#[test]
fn an_unrolled_loop_whose_index_would_overflow_is_refused() {
    const SUM: &str = include_str!("../../../simt/tests/files/reroll/remainder_first.ptx");
    let sum_up_to = |end: i32| {
        let (rig, words) = (Rig::with(SUM), Words::new(&[1; 192]));
        let arguments = [&words.address().to_le_bytes()[..], &end.to_le_bytes()].concat();
        let launch = Launch { block: Dim3::new(64, 1, 1), ..launch_of(Dim3::ONE, &arguments) };
        // SAFETY: the kernel stays within the words, or is refused before its loop.
        unsafe { rig.context.default_queue().launch(&rig.module.kernel(0)?, &launch) }?;
        rig.context.synchronize().map(|()| words.read())
    };
    assert_eq!(sum_up_to(130).unwrap()[..3], [13, 13, 4]);
    assert!(fault(sum_up_to(i32::MAX).map(drop)).details.contains("32-bit index overflows"));
}
