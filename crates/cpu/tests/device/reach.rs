//! What kernels may touch, for each form of access and each way that lanes' addresses can lie.

use gantry_device::FaultKind::{self, IllegalAddress, InvalidAddressSpace, MisalignedAddress};

use super::*;

const PAGE: u64 = 4096;
const DYNAMIC_BYTES: u32 = 1000;

/// A kernel of one warp, and a context in which it has not failed.
struct Probe(Rig);

impl Probe {
    /// The body finds the first argument in `%p`, the second in `%x` and `%x32`, and the thread's
    /// number in `%t` and `%t32`. `%zero` is 0 in every lane, which the compiler cannot know.
    fn new(body: &str) -> Self {
        Self(Rig::with(&format!(
            ".version 8.0\n.target sm_80\n.address_size 64
            .const .align 16 .b8 table[512];
            .global .align 16 .b8 sink[16];
            .global .align 4 .b8 zeros[128];
            .extern .shared .align 16 .b8 dynamic[];
            .entry probe(.param .u64 p, .param .u64 x) {{
              .reg .b64 %p, %x, %t, %a, %b, %zero; .reg .b32 %r<8>, %x32, %t32, %s; .reg .pred %q;
              .local .align 16 .b8 own[64];
              ld.param.u64 %p, [p]; ld.param.u64 %x, [x]; cvt.u32.u64 %x32, %x;
              mov.u32 %t32, %tid.x; cvt.u64.u32 %t, %t32;
              mov.u64 %a, zeros; mad.lo.u64 %a, %t, 4, %a; ld.global.u32 %zero, [%a];
              mov.u32 %r0, 0; mov.u32 %r1, 0; mov.u32 %r2, 0; mov.u32 %r3, 0;
              {body}
              st.global.v4.u32 [sink], {{%r0, %r1, %r2, %r3}};
            }}"
        )))
    }

    fn allocate(&self) -> u64 {
        self.0.context.allocate(PAGE, MemoryKind::Device).unwrap()
    }

    fn run(&self, p: u64, x: i64) -> Result<()> {
        let arguments = &[p.to_le_bytes(), x.to_le_bytes()].concat();
        let (block, dynamic_shared_bytes) = (Dim3::new(32, 1, 1), DYNAMIC_BYTES);
        let launch = Launch { block, dynamic_shared_bytes, ..launch_of(Dim3::ONE, arguments) };
        // SAFETY: the tests pass memory that outlives the launch, or addresses that fault.
        unsafe { self.0.context.default_queue().launch(&self.0.module.kernel(0)?, &launch) }?;
        self.0.context.synchronize()
    }

    /// Passes with the first arguments, and fails with the second.
    #[track_caller]
    fn tell_apart(
        &self,
        good: (u64, i64),
        bad: (u64, i64),
        kind: FaultKind,
        text: &str,
        case: &str,
    ) {
        self.run(good.0, good.1).unwrap_or_else(|error| panic!("{case}: {error}"));
        let Err(Error::Fault(fault)) = self.run(bad.0, bad.1) else { panic!("{case}: no fault") };
        assert!(fault.kind == kind && fault.details.contains(text), "{case}: {fault}");
    }
}

/// Ways to put `%p` plus 16 bytes for each lane, or fewer, into `%a`.
const LAYOUTS: [&str; 5] = [
    "mov.u64 %a, %p;",
    "mad.lo.u64 %a, %t, 16, %p;",
    "cvt.u32.u64 %s, %zero; xor.b32 %s, %s, %t32; mad.wide.s32 %a, %s, 16, %p;",
    "mad.lo.u64 %a, %t, 16, %p; xor.b64 %a, %a, %zero;",
    "add.u32 %s, %t32, %x32; mad.wide.s32 %a, %s, 16, %p; or.b64 %b, %p, %x; sub.u64 %b, %b, %p; \
     add.u64 %a, %a, %b;",
];

/// Whole pages of plain host memory.
fn host_pages(count: usize) -> u64 {
    let bytes = vec![0_u8; (count + 1) * PAGE as usize].leak();
    (bytes.as_ptr() as u64).next_multiple_of(PAGE)
}

#[test]
fn plain_host_memory_is_out_of_reach() {
    let accesses = ["ld.global.u32 %r0, [%a];", "st.u8 [%a+3], 1;", "red.global.add.u32 [%a], 1;"];
    for (layout, access) in LAYOUTS.iter().zip(accesses.iter().cycle()) {
        let body = format!("{layout} {access}");
        let probe = Probe::new(&body);
        let (good, bad) = ((probe.allocate(), 0), (host_pages(1), 0));
        probe.tell_apart(good, bad, IllegalAddress, "plain host memory", &body);
    }
}

#[test]
fn a_pointer_that_is_not_followed_may_be_anything() {
    let probe = Probe::new("setp.ne.u64 %q, %x, 0; @%q st.global.v2.u32 [%p], {%r0, %r1};");
    for pointer in [0, 1, host_pages(1), probe.allocate() + 4, u64::MAX] {
        probe.run(pointer, 0).unwrap();
    }
}

#[test]
fn idle_lanes_may_point_outside() {
    let probe = Probe::new(
        "setp.lt.u64 %q, %t, %x; mad.lo.u64 %a, %t, 4, %p; @%q st.global.u32 [%a+4088], 1;
         mov.u32 %s, dynamic; mad.lo.u32 %s, %t32, 4, %s; @%q st.shared.u32 [%s+1016], 1;",
    );
    let page = host_pages(1);
    // SAFETY: the page is never freed.
    unsafe { probe.0.context.register_host(page, PAGE, false) }.unwrap();
    probe.tell_apart((page, 2), (probe.allocate(), 3), IllegalAddress, "offset 1024 ", "");
}

#[test]
fn any_lane_of_a_gather_may_leave_a_registered_range() {
    let probe = Probe::new(
        "cvt.u32.u64 %s, %zero; xor.b32 %s, %s, %t32; mul.lo.u32 %s, %s, %x32;
         mad.wide.s32 %a, %s, 4, %p; ld.global.u32 %r0, [%a];",
    );
    let page = host_pages(2);
    // SAFETY: the pages are never freed.
    unsafe { probe.0.context.register_host(page, PAGE, false) }.unwrap();
    // A worker tests all lanes until it has a window.
    (0..50).for_each(|_| probe.run(page, 33).unwrap());
    probe.tell_apart((page, 33), (page, 34), IllegalAddress, "plain host memory", "");
}

#[test]
fn a_read_only_range_is_only_read() {
    for access in ["st.global.u32 [%p], 1;", "atom.add.u32 %r1, [%p], 1;"] {
        let probe =
            Probe::new(&format!("ld.global.u32 %r0, [%p]; setp.ne.u64 %q, %x, 0; @%q {access}"));
        let page = host_pages(1);
        // SAFETY: the page is never freed.
        unsafe { probe.0.context.register_host(page, PAGE, true) }.unwrap();
        probe.tell_apart((page, 0), (page, 1), IllegalAddress, "registered as read-only", access);
    }
}

#[test]
fn one_misaligned_lane_is_enough() {
    let skew = "setp.eq.u32 %q, %t32, 19; selp.u64 %b, %x, 0, %q; add.u64 %a, %a, %b;";
    let by_index =
        "setp.eq.u32 %q, %t32, 19; selp.u32 %s, %x32, 0, %q; mad.wide.u32 %a, %s, 1, %p;";
    let load = "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%a];";
    for body in [format!("{} {skew} {load}", LAYOUTS[1]), format!("{by_index} {load}")] {
        let probe = Probe::new(&body);
        let pointer = probe.allocate();
        probe.tell_apart((pointer, 16), (pointer, 8), MisalignedAddress, "of 16", &body);
    }
    for layout in LAYOUTS {
        let probe = Probe::new(&format!("{layout} {load}"));
        let pointer = probe.allocate();
        probe.tell_apart((pointer + 16, 0), (pointer + 8, 0), MisalignedAddress, "of 16", layout);
    }
}

#[test]
fn every_kind_of_access_must_be_aligned() {
    let fragment = "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}";
    let wmma =
        |space| format!("wmma.load.a.sync.aligned.col.m16n16k16.{space}.f16 {fragment}, [%a], 16;");
    let cases = [
        ("%p", "st.global.u16 [%a], 1;", 2),
        ("%p", "atom.global.add.u64 %b, [%a], 1;", 8),
        ("%p", "mov.b32 %r4, 0; red.global.add.noftz.f16x2 [%a], %r4;", 4),
        ("%p", "cp.async.ca.shared.global [dynamic], [%a], 8; cp.async.wait_all;", 8),
        ("%p", "cp.async.cg.shared.global [dynamic], [%a], 16, 3; cp.async.wait_all;", 16),
        ("%p", &wmma("global"), 4),
        ("%p", &format!("wmma.store.d.sync.aligned.row.m16n16k16.s32 [%a], {fragment}, 16;"), 8),
        ("table", "ld.const.v2.u32 {%r0, %r1}, [%a];", 8),
        ("own", "st.local.u64 [%a], %x; ld.local.u32 %r0, [own+16];", 8),
        ("own", "cvta.local.u64 %a, %a; xor.b64 %a, %a, %zero; ld.u32 %r0, [%a];", 4),
        ("dynamic", "ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [%a];", 16),
        ("dynamic", "atom.shared.add.u32 %r0, [%a], 1;", 4),
        ("dynamic", "cp.async.cg.shared.global [%a], [%p], 16; cp.async.wait_all;", 16),
        ("dynamic", "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%a];", 16),
        ("dynamic", "mbarrier.init.shared.b64 [%a], 1;", 8),
        ("dynamic", &wmma("shared"), 16),
    ];
    for (start, access, align) in cases {
        let probe = Probe::new(&format!("mov.u64 %a, {start}; add.u64 %a, %a, %x; {access}"));
        let pointer = probe.allocate();
        probe.tell_apart((pointer, align), (pointer, align / 2), MisalignedAddress, "", access);
    }
}

#[test]
fn shared_memory_ends_with_what_the_launch_asked_for() {
    let spread = "mad.lo.u64 %a, %t, 4, %a; sub.u64 %a, %a, 124;";
    let generic = "cvta.shared.u64 %a, %a; xor.b64 %a, %a, %zero;";
    for access in [
        "ld.shared.u32 %r0, [%a];",
        "ld.shared.u32 %r0, [%a+-64]; st.shared.u32 [%a], 1;",
        "mad.lo.u64 %a, %t, -16, %a; ld.shared.u32 %r0, [%a+-4]; ld.shared.u32 %r1, [%a];",
        &format!("{spread} st.shared.u32 [%a], 1;"),
        &format!("{spread} xor.b64 %a, %a, %zero; atom.shared.add.u32 %r0, [%a], 1;"),
        &format!("{spread} {generic} ld.u32 %r0, [%a];"),
    ] {
        let probe = Probe::new(&format!("mov.u64 %a, dynamic; add.u64 %a, %a, %x; {access}"));
        // A GPU gives a block whole multiples of 128 bytes.
        probe.tell_apart(
            (0, 1020),
            (0, 1024),
            IllegalAddress,
            "offset 1024 of shared memory",
            access,
        );
    }
}

#[test]
fn an_instruction_works_only_in_its_own_spaces() {
    for (variable, access, kind, text) in [
        ("local.u64 %a, own", "atom.add.u32 %r0, [%a], 1;", InvalidAddressSpace, "in local memory"),
        ("local.u64 %a, own", "ld.global.u32 %r0, [%a];", InvalidAddressSpace, "in local memory"),
        ("shared.u64 %a, dynamic", "ld.global.u32 %r0, [%a];", InvalidAddressSpace, "in shared"),
        ("const.u64 %a, table", "st.u32 [%a], 1;", IllegalAddress, "in constant memory"),
        ("const.u64 %a, table", "red.add.u32 [%a], 1;", IllegalAddress, "in constant memory"),
    ] {
        let choice = "setp.eq.u64 %q, %x, 0; selp.u64 %a, %p, %a, %q;";
        let probe = Probe::new(&format!("cvta.{variable}; {choice} {access}"));
        probe.tell_apart((probe.allocate(), 0), (0, 1), kind, text, access);
    }
}

#[test]
fn the_host_is_told_why_it_faults_on_device_memory() {
    use std::os::unix::process::ExitStatusExt;
    if !is_child() {
        let output = rerun(&[]);
        assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
        let text = String::from_utf8_lossy(&output.stderr);
        return assert_eq!(text.matches("which is in the memory of device 0").count(), 1, "{text}");
    }
    let probe = Probe::new("");
    // SAFETY: the process is meant to die at the read.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        (probe.allocate() as *const u8).read_volatile();
    }
}

#[test]
fn large_allocations_do_not_use_up_the_mappings_of_a_process() {
    const BYTES: u64 = 1 << 20;
    if !is_child() {
        return drop(passed(rerun(&[("GANTRY_CPU_MEMORY_MIB", "50000")])));
    }
    let probe = Probe::new("st.global.u32 [%p], 1;");
    let allocate = |_| probe.0.context.allocate(BYTES, MemoryKind::Device).unwrap();
    let blocks: Vec<u64> = (0..40_000).map(allocate).collect();
    let mappings = || std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    assert!(mappings() < 10_000, "{}", mappings());
    probe.run(blocks[39_999] + BYTES - 4, 0).unwrap();
    for block in blocks {
        // SAFETY: the launch is over.
        unsafe { probe.0.context.free(block, BYTES, MemoryKind::Device) }.unwrap();
    }
    assert!(mappings() < 500, "{}", mappings());
}

#[test]
fn a_grid_of_very_many_threads_has_negative_indices() {
    let rig = Rig::with(
        ".version 8.0\n.target sm_80\n.address_size 64
        .entry sign(.param .u64 p) {
          .reg .b32 %r<3>; .reg .b64 %p; .reg .pred %q;
          mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
          setp.ne.u32 %q, %r0, 0x200000; @%q ret;
          mad.lo.s32 %r0, %r0, %r1, %r2; shr.s32 %r0, %r0, 31;
          ld.param.u64 %p, [p]; st.global.u32 [%p], %r0;
        }",
    );
    let (words, grid) = (Words::new(&[0]), Dim3::new(0x20_0001, 1, 1));
    rig.launch_on(&*rig.context.default_queue(), "sign", grid, 1024, words.address()).unwrap();
    rig.context.synchronize().unwrap();
    assert_eq!(words.read(), [u32::MAX]);
}
