//! Matrix products. Kernels hold hundreds and each is long, so each size becomes a function.

use super::lanes::Lanes;
use super::writer::{Memory, Reg, Ty, Writer};
use super::{Emitter, attributes};
use crate::ir::{Inst, Tiles};
use crate::runtime::WARP;

const LANES: u32 = WARP as u32;

impl Emitter<'_> {
    /// Operands go through a buffer, in which the results replace the last of them.
    pub fn matrix_product(&mut self, tiles: Tiles, inst: &Inst) {
        let (w, words) = (self.w, Ty::I32.times(LANES));
        let name = format!("product_{}_{}_{}", tiles.rows, tiles.columns, tiles.depth);
        let buffer = *self.product_buffers.entry(tiles).or_insert_with(|| {
            w.define(&name, &attributes(self.isa), |w, buffer| multiply(w, tiles, buffer));
            w.alloca(Ty::I32.times(LANES * inst.args.len() as u32))
        });
        for (index, &arg) in inst.args.iter().enumerate() {
            w.store(self.vector(arg), slot(w, buffer, index), Memory::Private);
        }
        w.line(format_args!("call void @{name}({buffer})"));
        for (index, &result) in (inst.args.len() - inst.results.len()..).zip(&inst.results) {
            let sums = w.load(words, slot(w, buffer, index), Memory::Private);
            self.values[result] = Some(Lanes::Vector(sums));
        }
    }
}

fn slot(w: &Writer, buffer: Reg, index: usize) -> Reg {
    w.offset(buffer, index * size_of::<[f32; WARP]>())
}

fn multiply(w: &Writer, tiles: Tiles, buffer: Reg) {
    let [rows, columns, depth] = [tiles.rows, tiles.columns, tiles.depth].map(usize::from);
    let floats = Ty::I32.with_floats(32).times(LANES);
    let load = |index| w.load(floats, slot(w, buffer, index), Memory::Private);
    for tile in 0..rows * columns {
        let (x, y) = (tile % rows * depth, (rows + tile / rows) * depth);
        let first = (rows + columns) * depth + 2 * tile;
        let mut sums = [load(first), load(first + 1)];
        for step in 0..depth {
            let (x, y) = (load(x + step), load(y + step));
            for place in 0..4 {
                let x = w.pick(x, (0..LANES).map(|lane| lane & !3 | place));
                for (sum, odd) in sums.iter_mut().zip(0..) {
                    let y = w.pick(y, (0..LANES).map(|lane| 4 * (2 * (lane % 4) + odd) + place));
                    *sum = w.intrinsic("fma", &[x, y, *sum]);
                }
            }
        }
        for (sum, index) in sums.into_iter().zip(first..) {
            w.store(sum, slot(w, buffer, index), Memory::Private);
        }
    }
}
