//! Blocks that run side by side.

use super::*;

const BLOCKS: u32 = 900;
const THREADS: u32 = 4;

/// Each thread adds 1 to its word, or traps if that is 77.
const COUNT: &str = "
.version 8.0
.target sm_80
.address_size 64
.entry count(.param .u64 p) {
    .reg .b64 %words, %at;
    .reg .b32 %block, %thread, %i, %x;
    .reg .pred %p;
    ld.param.u64 %words, [p];
    mov.u32 %block, %ctaid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %i, %block, 4, %thread;
    mad.wide.u32 %at, %i, 4, %words;
    ld.global.u32 %x, [%at];
    setp.eq.u32 %p, %x, 77;
    @%p trap;
    add.u32 %x, %x, 1;
    st.global.u32 [%at], %x;
}";

fn count(words: Words) -> Result<()> {
    let (rig, grid) = (Rig::with(COUNT), Dim3::new(BLOCKS, 1, 1));
    rig.launch_on(&*rig.context.default_queue(), "count", grid, THREADS, words.address())?;
    rig.context.synchronize()
}

#[test]
fn each_block_runs_once_and_a_fault_names_its_own() {
    if !is_child() {
        for (tier, workers) in [("compiler", "1"), ("compiler", "3"), ("interpreter", "1")] {
            passed(rerun(&[("GANTRY_CPU_THREADS", workers), ("GANTRY_CPU_TIER", tier)]));
        }
        return;
    }
    let threads = (BLOCKS * THREADS) as usize;
    let words = Words::new(&vec![0; threads + 64]);
    count(words).unwrap();
    assert_eq!(words.read(), [vec![1; threads], vec![0; 64]].concat());

    words.0[(43 * THREADS + 2) as usize].store(77, SeqCst);
    let details = &fault(count(words)).details;
    assert!(details.contains("block (43, 0, 0)"), "{details}");
}
