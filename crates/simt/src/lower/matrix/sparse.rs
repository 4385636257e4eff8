//! The matrix A of `mma.sp`, which stores two *units* of every four.
//!
//! A unit is a byte of integers or 16 bits of floats. Four bits of metadata give the places of a
//! chunk's two stored units.

use super::{Element, Warp};
use crate::ir::{Value, Values};

fn has_byte_units(element: Element) -> bool {
    element.bits() <= 8
}

/// How many lanes of a group hold metadata, for an A of so many registers.
pub fn holders(element: Element, registers: usize) -> u32 {
    registers as u32 / if has_byte_units(element) { 1 } else { 2 }
}

/// The registers of the whole matrix, zeros included.
pub fn expand(
    warp: &Warp<'_, '_>,
    element: Element,
    stored: &[Value],
    metadata: Value,
    first_holder: u32,
) -> Values {
    let (b, place) = (warp.b, warp.place_in_group());
    let dense = |index: u32| {
        // Each stored register becomes two words of its row, which go to neighbouring lanes.
        let (row, half, depth) = (index % 2, index / 2 % 2, index / 4);
        let (source, word) = (b.add(b.lshr(place, 1), 2 * half), b.and(place, 1));
        let units = warp.read(stored[(2 * depth + row) as usize], warp.in_group(source));
        let (unit_bits, holder, chunk, units, skipped) = if has_byte_units(element) {
            (8, 2 * depth + row, b.add(place, 4 * half), b.lshr(units, b.shl(word, 4)), b.word(0))
        } else {
            (16, depth, b.add(source, 4 * row), units, b.shl(word, 5))
        };
        let metadata = warp.read(metadata, warp.in_group(b.word(first_holder + holder)));
        let places = b.lshr(metadata, b.shl(chunk, 2));
        let [low, high] = [0u32, 1].map(|unit| {
            let bits = b.and(b.lshr(units, unit * unit_bits), (1u32 << unit_bits) - 1);
            // A unit that belongs in the chunk's other word is shifted out.
            b.shl(bits, b.sub(b.mul(b.and(b.lshr(places, 2 * unit), 3), unit_bits), skipped))
        });
        b.or(low, high)
    };
    (0..2 * stored.len() as u32).map(dense).collect()
}
