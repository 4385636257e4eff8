//! `mma.m8n8k4` on halves: four products at once, each held by lanes 4i to 4i+3 and the four
//! lanes 16 above those.

use super::product::Product;
use super::{Element, Warp};
use crate::ir::{Type, Value, Values};
use crate::numeric::Format;

pub fn multiply(
    warp: &Warp<'_, '_>,
    product: &Product,
    row_major: [bool; 2],
    factors: [&[Value]; 2],
    addend: &[Value],
) -> Values {
    let (b, lane) = (warp.b, warp.lane);
    // Element `index` of the member numbered from 0 to 7.
    let element = |registers: &[Value], member: Value, index: Value| {
        let source = b.or(b.and(lane, 12), b.or(b.and(member, 3), b.shl(b.and(member, 4), 2)));
        let word = registers.iter().zip(0u32..).fold(b.word(0), |word, (&register, number)| {
            b.select(b.eq(b.lshr(index, 1), number), warp.read(register, source), word)
        });
        Format::F16.widen(b, b.cast(b.lshr(word, b.shl(b.and(index, 1), 4)), Type::I16))
    };
    // A row of A or a column of B, which one member holds or four do.
    let line = |side: usize, number: Value| {
        [0, 1, 2, 3].map(|k| match row_major[side] == (side == 0) {
            true => element(factors[side], number, b.word(k)),
            false => element(factors[side], b.or(b.and(number, 4), k), b.and(number, 3)),
        })
    };
    let upper = b.lshr(b.and(lane, 16), 2);
    let place = |index: u32| match product.result {
        Element::F16 => (b.or(upper, b.and(lane, 3)), b.word(index)),
        _ => (b.or(b.or(upper, b.and(lane, 1)), index & 2), b.or(b.and(lane, 2), index & 5)),
    };
    let own = product.addend.unpack(b, addend);
    let sum = |index: u32| {
        let (row, column) = place(index);
        let start = match product.addend == product.result {
            true => own[index as usize],
            false => element(addend, row, column),
        };
        line(0, row).into_iter().zip(line(1, column)).fold(start, |sum, (x, y)| b.fma(x, y, sum))
    };
    product.result.pack(b, &(0..8).map(sum).collect::<Values>())
}
