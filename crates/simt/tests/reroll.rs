//! Two loops become one only if they do the same.

use gantry_simt::{BlockShape, Isa, Options};

const REMAINDER_FIRST: &str = include_str!("files/reroll/remainder_first.ptx");
const REMAINDER_LAST: &str = include_str!("files/reroll/remainder_last.ptx");
const WRITTEN_OUT: &str = include_str!("files/remainders/written_out.ptx");

fn is_changed_by(wanted: &str, text: &str) -> bool {
    let module = gantry_ptx::parse(text).unwrap();
    let (mut last, mut changed) = (String::new(), false);
    let mut note = |pass: &str, ir: &dyn std::fmt::Display| {
        let before = std::mem::replace(&mut last, ir.to_string());
        changed |= pass == wanted && before != last;
    };
    let options = Options::new(Isa::Avx2, BlockShape::Exact([64, 1, 1]));
    gantry_simt::explain(&module, 0, &options, &mut note).unwrap();
    changed
}

fn assert_each_prevents(pass: &str, text: &str, changes: &[(&str, &str)]) {
    assert!(is_changed_by(pass, text));
    for (old, new) in changes {
        assert_eq!(text.matches(old).count(), 1, "{old}");
        assert!(!is_changed_by(pass, &text.replace(old, new)), "with `{new}` for `{old}`");
    }
}

#[test]
fn a_long_loop_that_differs_from_the_remainder_before_it_stays() {
    let changes = [
        ("[%at+256]", "[%at+260]"),
        ("%sum, 3, %sum", "%sum, 5, %sum"),
        ("%i, %i, 128", "%i, %i, 192"),
        ("%at, %at, 256", "%at, %at, 128"),
        ("setp.lt.s32 %p, %i, %n", "setp.le.s32 %p, %i, %n"),
        // Without a sign, this index starts beyond its bound.
        (
            "setp.lt.s32 %p, %i, %n",
            "add.s32 %x, %i, -64; add.s32 %left, %n, -64; setp.lt.u32 %p, %x, %left",
        ),
        ("%p, %span, 64", "%p, %span, 65"),
        ("%left, %span, 6", "%left, %span, 5"),
        ("%left, %left, -1", "%left, %left, 1"),
        ("BETWEEN:", "BETWEEN: add.s32 %sum, %sum, 1;"),
        ("BETWEEN:", "BETWEEN: st.global.u32 [%data], %i;"),
        ("@%p bra UNROLLED;", "@%p bra UNROLLED; add.s32 %sum, %sum, 1;"),
        // Each trip would start where the first did.
        (
            "UNROLLED:\n  mad.wide.s32 %at, %i, 4, %data;",
            "mad.wide.s32 %at, %i, 4, %data;\nUNROLLED:",
        ),
    ];
    assert_each_prevents("reroll", REMAINDER_FIRST, &changes);
}

#[test]
fn a_long_loop_that_differs_from_the_remainder_after_it_stays() {
    let changes = [
        ("[%at+256], %t", "[%at+256], %left"),
        ("[%at], %t", "[%at], %rest"),
        ("%at, %at, 512", "%at, %at, 256"),
        ("%left, %trips, %rest", "%left, %t, %rest"),
        ("%p, %t, 1", "%p, %t, 3"),
        ("%left, %left, -2", "%left, %left, -1"),
        ("REMAINDER:", "REMAINDER: fence.acq_rel.gpu;"),
    ];
    assert_each_prevents("reroll", REMAINDER_LAST, &changes);
}

#[test]
fn written_trips_that_differ_from_the_long_loop_stay() {
    let changes = [
        ("[%first+0]", "[%first+4]"),
        ("[%first+256]", "[%first+260]"),
        ("[%first+512]", "[%first+256]"),
        ("%sum, 3, %sum", "%sum, 5, %sum"),
        ("%i, %t, 128", "%i, %t, 64"),
        ("%i, %t, 192", "%i, %t, 256"),
        ("%p, %left, 1", "%p, %left, 2"),
        ("setp.eq.s32 %p, %left, 2", "setp.ne.s32 %p, %left, 2"),
        ("%left, %left, 3", "%left, %left, 7"),
        ("%i, %t, 128;", "%i, %t, 128; st.global.u32 [%data], %i;"),
    ];
    assert_each_prevents("remainders", WRITTEN_OUT, &changes);
    assert!(is_changed_by("reroll", WRITTEN_OUT));
}
