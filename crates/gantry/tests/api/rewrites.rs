//! Runs of instructions that the compiler replaces as a whole, or only inside a loop.

use gantry::Shape;

use crate::support::{kernel, queue};

/// With AVX-512, these give gangs of one register and of several.
const BLOCKS: [usize; 2] = [48, 128];

/// Has a thread run `code` on each input, which turns `%x` into `%y`. `%one` holds a 1 that the
/// compiler cannot see. All NaNs of a `float` result count as the same.
fn check(code: &str, inputs: &[u32], float: bool, model: impl Fn(u32) -> u32) {
    BLOCKS.into_iter().for_each(|threads| check_in(threads, code, inputs, float, &model));
}

fn check_in(threads: usize, code: &str, inputs: &[u32], float: bool, model: impl Fn(u32) -> u32) {
    let body = format!(
        ".visible .entry apply(.param .u64 words, .param .u32 one) {{
          .reg .b64 %at, %wide; .reg .b32 %x, %y, %one, %a, %b; .reg .pred %p;
          ld.param.u64 %at, [words]; ld.param.u32 %one, [one];
          mov.u32 %a, %ctaid.x; mov.u32 %b, %tid.x; mad.lo.u32 %a, %a, {threads}, %b;
          mad.wide.u32 %at, %a, 4, %at;
          ld.global.u32 %x, [%at];
          {code}
          st.global.u32 [%at], %y;
          ret;
        }}"
    );
    let (queue, blocks) = (queue(), inputs.len().div_ceil(threads));
    let mut padded = inputs.to_vec();
    padded.resize(blocks * threads, 0);
    let (kernel, mut words) = (kernel(&queue, &body), queue.upload(&padded).unwrap());
    let mut launch = queue.launch(&kernel, Shape::new(blocks as u32, threads as u32));
    // SAFETY: each thread has a word of its own.
    unsafe { launch.arg(&mut words).arg(1_u32).run() }.unwrap();
    let is_nan = |bits: u32| float && f32::from_bits(bits).is_nan();
    for (&x, got) in inputs.iter().zip(queue.download(&words).unwrap()) {
        let wanted = model(x);
        assert!(
            got == wanted || (is_nan(got) && is_nan(wanted)),
            "{x:#x} gives {got:#x}, not {wanted:#x}, in {code}"
        );
    }
}

/// Words from all over the range, and both ends of each binade.
fn samples() -> Vec<u32> {
    let edges =
        (0..512_u32).flat_map(|top| [0, 1, 0x40_0000, 0x7f_ffff].map(|low| top << 23 | low));
    edges.chain((0..=u32::MAX).step_by(65_521)).collect()
}

#[test]
fn roots_in_a_loop_are_rounded_correctly() {
    let code = "mov.b32 %y, %x;
        again: sqrt.rn.f32 %y, %y; sub.u32 %one, %one, 1; setp.ne.u32 %p, %one, 0; @%p bra again;";
    // Every significand, with an even and an odd exponent.
    let mut inputs: Vec<u32> = (1_f32.to_bits()..4_f32.to_bits()).chain(samples()).collect();
    // Registers of 16 lanes take turns between two methods.
    for _ in 0..2 {
        check(code, &inputs, true, |x| f32::from_bits(x).sqrt().to_bits());
        inputs.splice(..0, [0; 16]);
    }
}

#[test]
fn the_top_of_a_wide_product_is_exact() {
    let (inputs, factor) = (samples(), 0x9249_2493_u32);
    for (sign, shift) in [('u', 'u'), ('u', 's'), ('s', 'u'), ('s', 's')] {
        let widen = |x: u32| if sign == 's' { i64::from(x as i32) } else { i64::from(x) };
        for count in [31, 32, 35, 63] {
            let code = format!(
                "mul.wide.{sign}32 %wide, %x, {factor:#x}; shr.{shift}64 %wide, %wide, {count};
                cvt.u32.u64 %y, %wide;"
            );
            check(&code, &inputs, false, |x| match widen(x).wrapping_mul(widen(factor)) {
                product if shift == 's' => (product >> count) as u32,
                product => (product as u64 >> count) as u32,
            });
        }
    }
}

#[test]
fn chained_extremes_skip_signalling_nans() {
    let code = "xor.b32 %a, %x, 0x40000000; xor.b32 %b, %x, 0x80000001;
        min.f32 %y, %x, %a; max.f32 %y, %y, %b; min.f32 %y, %x, %y;";
    let pick = |a: f32, b: f32, greater: bool| match (a.is_nan(), b.is_nan()) {
        (true, _) => b,
        (_, true) => a,
        _ => [b, a][usize::from(a.total_cmp(&b).is_gt() == greater)],
    };
    check(code, &samples(), true, |x| {
        let [x, a, b] = [x, x ^ 0x4000_0000, x ^ 0x8000_0001].map(f32::from_bits);
        pick(x, pick(pick(x, a, false), b, true), false).to_bits()
    });
}

#[test]
fn an_inner_if_may_share_its_join_with_an_outer_one() {
    let code = "mov.u32 %y, %x; mov.u32 %a, 0; setp.eq.u32 %p, %one, 0; @%p bra join;
        mov.u32 %a, 2; and.b32 %b, %x, 1; setp.eq.u32 %p, %b, 0; @%p bra join;
        div.u32 %y, 0xffffffff, %x;
        join: mad.lo.u32 %y, %y, 3, %a; add.u32 %a, %a, %one; setp.lt.u32 %p, %a, 5; @%p bra join;";
    check(code, &samples(), false, |x| {
        let first = if x % 2 == 0 { x } else { u32::MAX / x };
        (2..5).fold(first, |y, trip| y.wrapping_mul(3).wrapping_add(trip))
    });
}

#[test]
fn bits_may_be_chosen_in_some_lanes_only() {
    const MASK: u32 = 0x7ff0_ff0f;
    let plain = |join: &str| {
        format!("and.b32 %a, %x, {MASK}; and.b32 %y, %b, {}; {join} %a, %a, %y;", !MASK)
    };
    let ways = [
        (plain("or.b32"), MASK),
        (plain("xor.b32"), MASK),
        (plain("add.u32"), MASK),
        // This one shows its form only to LLVM.
        (plain("or.b32") + "add.u32 %a, %a, %one; sub.u32 %a, %a, %one;", MASK),
        (format!("xor.b32 %a, %x, %b; and.b32 %a, %a, {MASK}; xor.b32 %a, %a, %b;"), MASK),
        (format!("lop3.b32 %a, {MASK}, %x, %b, 0xca;"), MASK),
        ("copysign.f32 %a, %b, %x;".into(), 0x7fff_ffff),
        ("prmt.b32 %a, %x, %b, 0x7610;".into(), 0xffff),
    ];
    for (choose, mask) in ways {
        for (kept, is_x) in [("%x", true), ("%b", false)] {
            let code = format!(
                "mul.lo.u32 %b, %x, 0x9e3779b1; mul.lo.u32 %x, %x, 0x85ebca6b; {choose}
                setp.lt.u32 %p, %b, %x; selp.b32 %y, %a, {kept}, %p;"
            );
            check(&code, &samples(), false, |input| {
                let [b, x] = [0x9e37_79b1, 0x85eb_ca6b].map(|factor| input.wrapping_mul(factor));
                if b < x { x & mask | b & !mask } else { [b, x][usize::from(is_x)] }
            });
        }
    }
}
