//! Joins what a gang's rows move [down each column](crate::analysis::column_accesses) into one access.
//!
//! Row by row, each line would be visited once for every row. Lines that lie a power of two apart
//! evict one another meanwhile.

use smallvec::smallvec;

use super::Emitter;
use super::opcodes::Test;
use super::transfer::{Columns, Transfer};
use super::writer::{Odds, Reg, Ty};
use crate::ir::{Inst, Op};

/// How a gang's lanes lie, if they pass a test.
pub struct Grid {
    holds: Reg,
    columns: u32,
    rows: u32,
}

impl Emitter<'_> {
    pub fn grid_of(&self, inst: &Inst, t: Transfer) -> Option<Grid> {
        let (w, size, scale) = (self.w, i64::from(t.element.bytes()), t.address.scale);
        let suits = self.facts.column_accesses.contains(inst.args[0])
            && (t.count, t.volatile) == (1, false)
            && scale > 0
            && size % scale == 0;
        let columns = self.facts.rows.as_ref().filter(|_| suits)?.lanes;
        let (index, step) = (self.spread(t.address.index), size / scale);
        let [top, bottom] = [0, self.width - columns].map(|it| w.pick(index, it..it + columns));
        let descent = (0..self.width).map(|lane| step * i64::from(lane / columns));
        let tops = w.pick(top, (0..self.width).map(|lane| lane % columns));
        let in_all = |it: Reg| w.eq(w.bitcast(it, Ty::int(it.ty.lanes.unwrap_or(1))), -1);
        let descends = in_all(w.eq(index, w.add(tops, w.vector_of(index.ty.scalar(), descent))));

        let less = if t.address.signed { Test::Slt } else { Test::Ult };
        let ends = w.add(bottom, step - 1);
        let never_wraps = in_all(w.compare(less, top, ends));
        // Of two stores to one place, the later lane's must stay.
        let are_apart = matches!(inst.op, Op::Store(_)).then(|| {
            let [rightwards, leftwards] = [[0, 1], [1, 0]].map(|[before, after]| {
                let from = |all: Reg, first: u32| w.pick(all, first..first + columns - 1);
                in_all(w.compare(less, from(ends, before), from(top, after)))
            });
            w.or(rightwards, leftwards)
        });
        let tests = [Some(never_wraps), are_apart, self.all_active()].into_iter().flatten();
        let holds = tests.fold(descends, |a, b| w.and(a, b));
        Some(Grid { holds, columns, rows: self.width / columns })
    }

    pub fn load_grid(&self, t: Transfer, Grid { holds, columns, rows }: Grid) -> Columns {
        let by_columns = || {
            let tops = self.all_addresses(t.address, false).take(columns as usize);
            let all = Vec::from_iter(tops.map(|at| self.read(t, t.element.times(rows), at)));
            let order = (0..self.width).map(|lane| lane % columns * rows + lane / columns);
            smallvec![self.w.pick(self.w.concatenate(&all), order)]
        };
        self.w.either_of(Some(holds), Odds::Mostly, by_columns, || self.load_by_lane(t))
    }

    pub fn store_grid(&self, t: Transfer, Grid { holds, columns, rows }: Grid, values: Reg) {
        let by_columns = || {
            for (column, at) in (0..columns).zip(self.all_addresses(t.address, false)) {
                self.write(t, self.w.pick(values, (0..rows).map(|it| it * columns + column)), at);
            }
        };
        self.w.choose(Some(holds), Odds::Mostly, by_columns, || self.store_anywhere(t, &[values]));
    }
}
