//! Plain transpositions, whose gangs move several rows down each column at once.

use gantry::Shape;

use crate::support::{kernel, queue};

/// Neither is a multiple of a block's size.
const WIDTH: usize = 75;
const HEIGHT: usize = 43;

/// Moves elements of `bits` from `[y * WIDTH + x]` to `[first + x * pitch + y]`, or `back`.
fn transpose(bits: usize, block: [u32; 2], [first, pitch]: [i32; 2], back: bool) {
    let (size, [from, to]) =
        (bits / 8, if back { ["%down", "%along"] } else { ["%along", "%down"] });
    let body = format!(
        ".visible .entry turn(.param .u64 from, .param .u64 to, .param .u32 pitch) {{
          .reg .b64 %from, %to, %value; .reg .b32 %x, %y, %a, %b, %along, %down; .reg .pred %p;
          ld.param.u64 %from, [from]; ld.param.u64 %to, [to];
          mov.u32 %a, %ctaid.x; mov.u32 %b, %tid.x; mad.lo.u32 %x, %a, {}, %b;
          mov.u32 %a, %ctaid.y; mov.u32 %b, %tid.y; mad.lo.u32 %y, %a, {}, %b;
          setp.ge.s32 %p, %x, {WIDTH}; setp.ge.or.s32 %p, %y, {HEIGHT}, %p; @%p ret;
          mad.lo.s32 %along, %y, {WIDTH}, %x;
          ld.param.u32 %a, [pitch]; mad.lo.s32 %down, %x, %a, %y; add.s32 %down, %down, {first};
          mad.wide.s32 %from, {from}, {size}, %from; ld.global.u{bits} %value, [%from];
          mad.wide.s32 %to, {to}, {size}, %to; st.global.u{bits} [%to], %value;
          ret;
        }}",
        block[0], block[1]
    );
    let bytes = 2 * WIDTH * HEIGHT * size;
    let input = Vec::from_iter((0..bytes).map(|it| (it * it / 7 + it) as u8));
    let mut wanted = vec![0; bytes];
    for (x, y) in (0..WIDTH).flat_map(|x| (0..HEIGHT).map(move |y| (x, y))) {
        let (along, down) = (y * WIDTH + x, (first + x as i32 * pitch) as usize + y);
        let [from, to] = if back { [down, along] } else { [along, down] }.map(|it| it * size);
        wanted[to..to + size].copy_from_slice(&input[from..from + size]);
    }

    let queue = queue();
    let (kernel, from) = (kernel(&queue, &body), queue.upload(&input).unwrap());
    let mut to = queue.upload(&vec![0_u8; bytes]).unwrap();
    let grid = [(WIDTH as u32).div_ceil(block[0]), (HEIGHT as u32).div_ceil(block[1])];
    let mut launch = queue.launch(&kernel, Shape::new((grid[0], grid[1]), (block[0], block[1])));
    // SAFETY: each thread stores to a place of its own, within the buffer.
    unsafe { launch.arg(&from).arg(&mut to).arg(pitch as u32).run() }.unwrap();
    assert!(queue.download(&to).unwrap() == wanted, "{bits} bits, {block:?}, {pitch}, {back}");
}

#[test]
fn columns_are_written_in_either_direction() {
    for (bits, block) in [(8, [16, 16]), (32, [16, 16]), (32, [32, 8]), (64, [8, 8])] {
        for pitch in [50, -50] {
            transpose(bits, block, [(WIDTH as i32 - 1) * (-pitch).max(0), pitch], false);
        }
    }
}

#[test]
fn columns_are_read_even_where_they_overlap() {
    for (bits, block) in [(16, [16, 16]), (32, [32, 8]), (64, [8, 8])] {
        for pitch in [50, 1, 0] {
            transpose(bits, block, [3, pitch], true);
        }
    }
}
