//! Transposes between records that lie end to end, and one vector for each of their elements.

use smallvec::smallvec;

use super::transfer::{Columns, Transfer};
use super::writer::{Reg, Ty};
use super::{Emitter, bit_selects};
use crate::options::Isa;

impl Emitter<'_> {
    /// The values of a load that has read these records.
    pub fn loaded_values(&self, t: Transfer, records: Reg) -> Columns {
        if !t.is_sliced {
            return self.to_columns(records, t.count);
        }
        (0..t.count)
            .map(|it| self.w.pick(records, it * self.width..(it + 1) * self.width))
            .collect()
    }

    /// The records that a store of these values writes.
    pub fn stored_records(&self, t: Transfer, values: &[Reg]) -> Reg {
        if t.is_sliced { self.w.concatenate(values) } else { self.to_records(values) }
    }

    /// Splits records that lie end to end into their elements.
    pub fn to_columns(&self, records: Reg, count: u32) -> Columns {
        let w = self.w;
        if count == 1 {
            return smallvec![records];
        }
        if let Some(lanes) = self.permuted_lanes(records.ty, count) {
            let register = |at: u32| w.pick(records, at * lanes..(at + 1) * lanes);
            let group = |first: u32| self.deal((first..first + count).map(register).collect());
            let firsts = (0..self.width / lanes).map(|number| number * count);
            return self.join_pieces(firsts.map(group).collect());
        }
        let lanes = (256 / records.ty.bits()).min(self.width);
        let piece = |first: u32| -> Columns {
            let own = w.pick(records, first * count..(first + lanes) * count);
            if (count, lanes, records.ty.bits()) == (4, 8, 32) {
                return self.transpose(
                    [0, 4, 8, 12].map(|at| w.pick(own, (at..at + 4).chain(at + 16..at + 20))),
                );
            }
            if (count, lanes, records.ty.bits(), self.options.isa) == (2, 4, 64, Isa::Avx2) {
                let [even, odd] = [[0, 1, 4, 5], [2, 3, 6, 7]]
                    .map(|picks| self.settled(w.pick(own, picks.into_iter())));
                let halves = [[0, 4, 2, 6], [1, 5, 3, 7]].into_iter();
                return halves
                    .map(|it| self.settled(w.shuffle(even, odd, it.into_iter())))
                    .collect();
            }
            (0..count)
                .map(|index| w.pick(own, (0..lanes).map(|lane| lane * count + index)))
                .collect()
        };
        self.join_pieces((0..self.width).step_by(lanes as usize).map(piece).collect())
    }

    fn join_pieces(&self, pieces: Vec<Columns>) -> Columns {
        let column = |index: usize| pieces.iter().map(|piece| piece[index]).collect::<Vec<Reg>>();
        (0..pieces[0].len()).map(|index| self.w.concatenate(&column(index))).collect()
    }

    /// Lays records end to end.
    fn to_records(&self, columns: &[Reg]) -> Reg {
        let (w, count) = (self.w, columns.len() as u32);
        if count == 1 {
            return columns[0];
        }
        if let Some(lanes) = self.permuted_lanes(columns[0].ty, count) {
            let group = |first: u32| {
                self.zip(columns.iter().map(|&all| w.pick(all, first..first + lanes)).collect())
            };
            let firsts = (0..self.width).step_by(lanes as usize);
            return w.concatenate(&firsts.flat_map(group).collect::<Vec<Reg>>());
        }
        let lanes = (256 / columns[0].ty.bits()).min(self.width);
        let piece = |first: u32| {
            let mut own: Columns =
                columns.iter().map(|&all| w.pick(all, first..first + lanes)).collect();
            if let (&[a, b, c, d], 8, 32) = (&own[..], lanes, own[0].ty.bits()) {
                let starts = [0, 8, 16, 24, 4, 12, 20, 28].into_iter();
                let rows = self.transpose([a, b, c, d].map(|it| self.settled(it)));
                let rows: Columns = rows.into_iter().map(|it| self.settled(it)).collect();
                return w.pick(w.concatenate(&rows), starts.flat_map(|at| at..at + 4));
            }
            own.resize(own.len().next_power_of_two(), own[0].ty.poison());
            let order =
                (0..lanes).flat_map(|lane| (0..count).map(move |index| index * lanes + lane));
            w.pick(w.concatenate(&own), order)
        };
        w.concatenate(&(0..self.width).step_by(lanes as usize).map(piece).collect::<Vec<Reg>>())
    }

    /// The lanes of a register, if one instruction picks any of them from two.
    fn permuted_lanes(&self, ty: Ty, count: u32) -> Option<u32> {
        let lanes = 512 / ty.bits();
        let suits = self.options.isa == Isa::Avx512 && ty.bits() >= 16 && lanes <= self.width;
        (suits && count.is_power_of_two()).then_some(lanes)
    }

    /// Registers of records as one register of each element, by taking odd from even again and again.
    fn deal(&self, registers: Columns) -> Columns {
        let lanes = registers[0].ty.lanes.unwrap_or(1);
        let round = |all: Columns, _| -> Columns {
            let side = |odd: u32| {
                let picks = move || (0..lanes).map(move |lane| 2 * lane + odd);
                all.chunks(2).map(move |pair| self.w.shuffle(pair[0], pair[1], picks()))
            };
            side(0).chain(side(1)).map(|it| self.settled_word(it)).collect()
        };
        (0..registers.len().ilog2()).fold(registers, round)
    }

    /// The reverse.
    fn zip(&self, columns: Columns) -> Columns {
        let lanes = columns[0].ty.lanes.unwrap_or(1);
        let round = |all: Columns, _| -> Columns {
            let (even, odd) = all.split_at(all.len() / 2);
            let halves = |(&a, &b): (&Reg, &Reg)| {
                let picks = |first: u32| (0..lanes).map(move |it| first + it / 2 + it % 2 * lanes);
                [0, lanes / 2].map(|first| self.settled_word(self.w.shuffle(a, b, picks(first))))
            };
            even.iter().zip(odd).flat_map(halves).collect()
        };
        (0..columns.len().ilog2()).fold(columns, round)
    }

    fn settled_word(&self, vector: Reg) -> Reg {
        if vector.ty.bits() >= 32 { bit_selects::fence(self.w, vector) } else { vector }
    }

    /// Keeps LLVM from merging shuffles into one that is wider than AVX2's registers, which it
    /// would then split into four times as many.
    fn settled(&self, vector: Reg) -> Reg {
        if self.options.isa == Isa::Avx2 { bit_selects::fence(self.w, vector) } else { vector }
    }

    /// Transposes each half of four vectors of eight words. LLVM's own way takes twice the shuffles.
    fn transpose(&self, [a, b, c, d]: [Reg; 4]) -> Columns {
        let mix = |x: Reg, y: Reg, picks: [u32; 4]| {
            self.w.shuffle(x, y, picks.into_iter().chain(picks.map(|lane| lane + 4)))
        };
        let halves = [[0, 8, 1, 9], [2, 10, 3, 11]].into_iter();
        let pairs = halves.map(|picks| (mix(a, b, picks), mix(c, d, picks)));
        pairs.flat_map(|(x, y)| [mix(x, y, [0, 1, 8, 9]), mix(x, y, [2, 3, 10, 11])]).collect()
    }
}
