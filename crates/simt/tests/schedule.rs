//! Shuffles on two sides of a branch wait for one another only if they could meet.

use gantry_simt::runtime::Schedule;
use gantry_simt::{BlockShape, Isa, Options};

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
    let options = Options::new(Isa::Avx2, BlockShape::Exact([64, 1, 1]));
    let module = gantry_ptx::parse(&text).unwrap();
    let compiled = gantry_simt::explain(&module, 0, &options, &mut |_, _| ()).unwrap();
    compiled.layout.schedule == Schedule::Lockstep
}

#[test]
fn only_shuffles_with_no_member_in_common_go_on_at_once() {
    assert!(is_in_lockstep([0xffff, 0xffff_0000]));
    assert!(!is_in_lockstep([!0, !0]));
    assert!(!is_in_lockstep([0x1_ffff, 0xffff_0001]));
}
