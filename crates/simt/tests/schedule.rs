//! Where threads and blocks may wait for one another.

use gantry_simt::runtime::{Layout, Schedule};
use gantry_simt::{BlockShape, Isa, Options};

fn layout(text: &str) -> Layout {
    layout_for(text, 64)
}

fn layout_for(text: &str, threads: u32) -> Layout {
    let options = Options::new(Isa::Avx2, BlockShape::Exact([threads, 1, 1]));
    let module = gantry_ptx::parse(text).unwrap();
    gantry_simt::explain(&module, 0, &options, &mut |_, _| ()).unwrap().layout
}

fn is_in_lockstep([low, high]: [u32; 2]) -> bool {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 out) {{
          .reg .b32 %t, %x; .reg .b64 %at; .reg .pred %p;
          ld.param.u64 %at, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 4, %at;
          and.b32 %x, %t, 16; setp.eq.u32 %p, %x, 0; @%p bra LOW;
          shfl.sync.bfly.b32 %x, %t, 2, 31, {high}; bra DONE;
          LOW: shfl.sync.bfly.b32 %x, %t, 1, 31, {low};
          DONE: st.global.u32 [%at], %x;
        }}"
    );
    layout(&text).schedule == Schedule::Lockstep
}

#[test]
fn only_shuffles_with_no_member_in_common_go_on_at_once() {
    assert!(is_in_lockstep([0xffff, 0xffff_0000]));
    assert!(!is_in_lockstep([!0, !0]));
    assert!(!is_in_lockstep([0x1_ffff, 0xffff_0001]));
}

#[test]
fn a_barrier_in_a_loop_that_strides_by_the_block_keeps_lockstep() {
    let text = ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 p) {
          .shared .u32 word; .reg .b32 %i, %row, %x; .reg .b64 %all, %at; .reg .pred %p;
          ld.param.u64 %all, [p]; mov.u32 %i, %tid.x; mov.u32 %row, %ctaid.x;
          AGAIN: mad.lo.u32 %x, %row, 2048, %i; mad.wide.u32 %at, %x, 4, %all;
          ld.global.u32 %x, [%at]; st.shared.u32 [word], %x; bar.sync 0;
          add.u32 %i, %i, 256; setp.lt.u32 %p, %i, 2048; @%p bra AGAIN;
        }";
    assert_eq!(layout_for(text, 256).schedule, Schedule::Lockstep);
}

/// What a thread touches in a trip, if blocks pause in a grid-stride loop with these additions.
fn trip_bytes([before, inside, after]: [&str; 3]) -> Option<u32> {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 p) {{
          .shared .u32 word; .reg .b32 %i, %step, %x, %y; .reg .b64 %all, %at; .reg .pred %p;
          ld.param.u64 %all, [p]; mov.u32 %i, %tid.x; mov.u32 %step, %nctaid.x;
          {before}
          AGAIN: mad.wide.u32 %at, %i, 8, %all; ld.global.v2.u32 {{%x, %y}}, [%at];
          st.global.v2.u32 [%at], {{%y, %x}};
          {inside}
          add.u32 %i, %i, %step; setp.lt.u32 %p, %i, 100000; @%p bra AGAIN;
          {after}
        }}"
    );
    layout(&text).pauses.map(|it| it.trip_bytes)
}

#[test]
fn blocks_pause_only_while_the_others_cannot_tell() {
    assert_eq!(trip_bytes([""; 3]), Some(8));
    for telling in ["st.shared.u32 [word], %i;", "red.global.add.f32 [%all], %i;", "membar.gl;"] {
        assert_eq!(trip_bytes([telling, "", ""]), None, "{telling}");
        assert_eq!(trip_bytes(["", telling, ""]), None, "{telling}");
        assert_eq!(trip_bytes(["", "", telling]), Some(8), "{telling}");
    }
}
