//! Blocks that take the trips of a grid-stride loop in turn.

use super::*;

const BLOCKS: u32 = 200;
const THREADS: u32 = 256;
/// Only the first few blocks make a third trip.
const WORDS: u32 = (2 * BLOCKS + 5) * THREADS;

/// Each thread reads the words that its own words lead to. A block then draws a ticket from the word
/// after all those, and leaves it further on.
const CHASE: &str = "
.version 8.0
.target sm_80
.address_size 64
.entry chase(.param .u64 p) {
    .reg .b64 %words, %at;
    .reg .b32 %block, %thread, %i, %step, %x, %sum;
    .reg .pred %p;
    ld.param.u64 %words, [p];
    mov.u32 %block, %ctaid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %step, %nctaid.x;
    mul.lo.u32 %step, %step, THREADS;
    mad.lo.u32 %i, %block, THREADS, %thread;
    mov.u32 %sum, 0;
again:
    mad.wide.u32 %at, %i, 4, %words;
    ld.global.u32 %x, [%at];
    mad.wide.u32 %at, %x, 0x10000000, %words;
    ld.global.u32 %x, [%at];
    add.u32 %sum, %sum, %x;
    add.u32 %i, %i, %step;
    setp.lt.u32 %p, %i, WORDS;
    @%p bra again;
    setp.ne.u32 %p, %thread, %sum;
    @%p ret;
    atom.global.add.u32 %x, [%words + 4 * WORDS], 1;
    mad.wide.u32 %at, %block, 4, %words;
    st.global.u32 [%at + 4 * WORDS + 4], %x;
}";

fn chase(words: Words) -> Result<()> {
    let text = CHASE.replace("THREADS", &THREADS.to_string()).replace("WORDS", &WORDS.to_string());
    let (rig, grid) = (Rig::with(&text), Dim3::new(BLOCKS, 1, 1));
    rig.launch_on(&*rig.context.default_queue(), "chase", grid, THREADS, words.address())?;
    rig.context.synchronize()
}

#[test]
fn blocks_end_in_order_and_a_fault_names_its_own() {
    if !is_child() {
        for tier in ["compiler", "interpreter"] {
            passed(rerun(&[("GANTRY_CPU_THREADS", "1"), ("GANTRY_CPU_TIER", tier)]));
        }
        return;
    }
    let words = Words::new(&vec![0; (WORDS + 1 + BLOCKS) as usize]);
    chase(words).unwrap();
    assert_eq!(words.read()[WORDS as usize + 1..], Vec::from_iter(0..BLOCKS));

    words.0[((BLOCKS + 41) * THREADS + 9) as usize].store(1 << 18, SeqCst);
    let details = &fault(chase(words)).details;
    assert!(details.contains("block (41, 0, 0)"), "{details}");
}
