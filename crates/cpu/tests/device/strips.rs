//! Blocks that run side by side.

use gantry_simt::runtime::strips::Axis;

use super::*;

const BLOCKS: u32 = 900;
const THREADS: u32 = 4;
const ROWS: u32 = 6;

/// Each thread adds 1 to its word, or traps if that is 77.
const COUNT: &str = "
.version 8.0
.target sm_80
.address_size 64
.entry count(.param .u64 p) {
    .reg .b64 %words, %at;
    .reg .b32 %block, %thread, %i, %row, %x;
    .reg .pred %p;
    ld.param.u64 %words, [p];
    mov.u32 %block, %ctaid.ALONG;
    mov.u32 %thread, %tid.ALONG;
    mad.lo.u32 %i, %block, 4, %thread;
    mov.u32 %block, %ctaid.ACROSS;
    mov.u32 %thread, %tid.ACROSS;
    mad.lo.u32 %row, %block, 2, %thread;
    mad.lo.u32 %i, %row, 3600, %i;
    mad.wide.u32 %at, %i, 4, %words;
    ld.global.u32 %x, [%at];
    setp.eq.u32 %p, %x, 77;
    @%p trap;
    add.u32 %x, %x, 1;
    st.global.u32 [%at], %x;
}";

fn count(text: &str, words: Words, axis: Axis) -> Result<()> {
    let [along, across, _] = axis.first([0, 1, 2]).map(|it| ["x", "y", "z"][it as usize]);
    let rig = Rig::with(&text.replace("ALONG", along).replace("ACROSS", across));
    let [grid, block] = [[BLOCKS, ROWS / 2, 1], [THREADS, 2, 1]].map(|size| {
        let [x, y, z] = axis.first(size);
        Dim3::new(x, y, z)
    });
    let (kernel, arguments) = (rig.module.kernel(0)?, &words.address().to_le_bytes());
    let launch = Launch { block, ..launch_of(grid, arguments) };
    // SAFETY: the words are never freed.
    unsafe { rig.context.default_queue().launch(&kernel, &launch) }?;
    rig.context.synchronize()
}

fn count_and_fault(axis: Axis, block: &str) {
    if !is_child() {
        for (tier, workers) in [("compiler", "1"), ("compiler", "3"), ("interpreter", "1")] {
            passed(rerun(&[("GANTRY_CPU_THREADS", workers), ("GANTRY_CPU_TIER", tier)]));
        }
        return;
    }
    let threads = (ROWS * BLOCKS * THREADS) as usize;
    let words = Words::new(&vec![0; threads + 64]);
    count(COUNT, words, axis).unwrap();
    assert_eq!(words.read(), [vec![1; threads], vec![0; 64]].concat());

    words.0[((3 * BLOCKS + 43) * THREADS + 2) as usize].store(77, SeqCst);
    let details = &fault(count(COUNT, words, axis)).details;
    assert!(details.contains(block), "{details}");
}

#[test]
fn each_block_runs_once_and_a_fault_names_its_own() {
    count_and_fault(Axis::X, "block (43, 1, 0)");
}

#[test]
fn so_it_is_where_memory_runs_along_y() {
    count_and_fault(Axis::Y, "block (1, 43, 0)");
}

/// Launches `text` in compiled code, on words that are 0 but for one of block 43.
fn fault_of(text: &str) -> Option<String> {
    if !is_child() {
        passed(rerun(&[("GANTRY_CPU_THREADS", "1"), ("GANTRY_CPU_TIER", "compiler")]));
        return None;
    }
    let words = Words::new(&vec![0; (ROWS * BLOCKS * THREADS) as usize]);
    words.0[((3 * BLOCKS + 43) * THREADS + 2) as usize].store(77, SeqCst);
    Some(fault(count(text, words, Axis::X)).details.clone())
}

#[test]
fn a_fault_that_only_a_second_run_would_have_is_not_reported() {
    let text = COUNT.replace("add.u32", "setp.eq.u32 %p, %x, 1;\n@%p trap;\nadd.u32");
    let line = COUNT.lines().position(|it| it.contains("trap")).unwrap() + 1;
    if let Some(details) = fault_of(&text) {
        assert!(details.contains(&format!("trapped at PTX line {line}")), "{details}");
    }
}

#[test]
fn a_fault_that_does_not_come_again_names_all_its_blocks() {
    let text = COUNT.replace("@%p trap;", "").replace("[%at], %x;", "[%at], %x;\n@%p trap;");
    if let Some(details) = fault_of(&text) {
        assert!(details.contains("or one of the next"), "{details}");
    }
}
