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

fn count(text: &str, address: u64, axis: Axis) -> Result<()> {
    let [along, across, _] = axis.first([0, 1, 2]).map(|it| ["x", "y", "z"][it as usize]);
    let rig = Rig::with(&text.replace("ALONG", along).replace("ACROSS", across));
    let [grid, block] = [[BLOCKS, ROWS / 2, 1], [THREADS, 2, 1]].map(|size| {
        let [x, y, z] = axis.first(size);
        Dim3::new(x, y, z)
    });
    let (kernel, arguments) = (rig.module.kernel(0)?, &address.to_le_bytes());
    let launch = Launch { block, ..launch_of(grid, arguments) };
    // SAFETY: the words are never freed.
    unsafe { rig.context.default_queue().launch(&kernel, &launch) }?;
    rig.context.synchronize()
}

const ALL_WAYS: [(&str, &str); 3] = [("compiler", "1"), ("compiler", "3"), ("interpreter", "1")];
const ALL_THREADS: usize = (ROWS * BLOCKS * THREADS) as usize;
/// A word of block 43, in the second row of blocks.
const TRAPPING: usize = ((3 * BLOCKS + 43) * THREADS + 2) as usize;

fn in_children(ways: &[(&str, &str)], test: impl FnOnce()) {
    if is_child() {
        return test();
    }
    for &(tier, workers) in ways {
        passed(rerun(&[("GANTRY_CPU_THREADS", workers), ("GANTRY_CPU_TIER", tier)]));
    }
}

/// Launches `text` on device memory that is 0, but for a 77 in the trapping word.
fn fault_of(text: &str, axis: Axis) -> String {
    let context = CpuDevice::new().unwrap().create_context().unwrap();
    let address = context.allocate(4 * ALL_THREADS as u64, MemoryKind::Device).unwrap();
    let fill = COUNT.replace("%x, 77", &format!("%i, {TRAPPING}")).replace("@%p trap;", "");
    count(&fill.replace("add.u32 %x, %x, 1", "selp.u32 %x, 77, 0, %p"), address, axis).unwrap();
    fault(count(text, address, axis)).details.clone()
}

#[test]
fn each_block_runs_once_even_before_a_fault() {
    in_children(&ALL_WAYS, || {
        let words = Words::new(&vec![0; ALL_THREADS + 64]);
        for (axis, sum) in [(Axis::X, 1), (Axis::Y, 2)] {
            count(COUNT, words.address(), axis).unwrap();
            assert_eq!(words.read(), [vec![sum; ALL_THREADS], vec![0; 64]].concat());
        }
        words.0[TRAPPING].store(77, SeqCst);
        fault(count(COUNT, words.address(), Axis::X));
        assert_eq!(words.read().into_iter().filter(|&it| it != 77).max(), Some(3));
    });
}

#[test]
fn a_fault_names_its_own_block() {
    in_children(&ALL_WAYS, || {
        let details = fault_of(COUNT, Axis::X);
        assert!(details.contains("block (43, 1, 0) trapped"), "{details}");
    });
}

#[test]
fn so_it_does_where_memory_runs_along_y() {
    in_children(&ALL_WAYS, || {
        let details = fault_of(COUNT, Axis::Y);
        assert!(details.contains("block (1, 43, 0) trapped"), "{details}");
    });
}

#[test]
fn a_fault_that_only_a_second_run_would_have_is_not_reported() {
    in_children(&ALL_WAYS[..1], || {
        let text = COUNT.replace("add.u32", "setp.eq.u32 %p, %x, 1;\n@%p trap;\nadd.u32");
        let line = COUNT.lines().position(|it| it.contains("trap")).unwrap() + 1;
        let details = fault_of(&text, Axis::X);
        assert!(details.contains(&format!("trapped at PTX line {line}")), "{details}");
    });
}

#[test]
fn a_fault_that_does_not_come_again_names_all_its_blocks() {
    in_children(&ALL_WAYS[..1], || {
        let text = COUNT.replace("@%p trap;", "").replace("[%at], %x;", "[%at], %x;\n@%p trap;");
        let details = fault_of(&text, Axis::X);
        assert!(details.contains("or one of the next"), "{details}");
    });
}
