//! Runs of instructions that the compiler replaces as a whole, or only inside a loop.

use gantry::Shape;

use crate::support::{kernel, queue};

const THREADS: usize = 128;

/// Has a thread run `code` on each input, which turns `%x` into `%y`. `%one` holds a 1 that the
/// compiler cannot see. All NaNs of a `float` result count as the same.
fn check(code: &str, inputs: &[u32], float: bool, model: impl Fn(u32) -> u32) {
    let body = format!(
        ".visible .entry apply(.param .u64 words, .param .u32 one) {{
          .reg .b64 %at, %wide; .reg .b32 %x, %y, %one, %a, %b; .reg .pred %p;
          ld.param.u64 %at, [words]; ld.param.u32 %one, [one];
          mov.u32 %a, %ctaid.x; mov.u32 %b, %tid.x; mad.lo.u32 %a, %a, {THREADS}, %b;
          mad.wide.u32 %at, %a, 4, %at;
          ld.global.u32 %x, [%at];
          {code}
          st.global.u32 [%at], %y;
          ret;
        }}"
    );
    let (queue, blocks) = (queue(), inputs.len().div_ceil(THREADS));
    let mut padded = inputs.to_vec();
    padded.resize(blocks * THREADS, 0);
    let (kernel, mut words) = (kernel(&queue, &body), queue.upload(&padded).unwrap());
    let mut launch = queue.launch(&kernel, Shape::new(blocks as u32, THREADS as u32));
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
