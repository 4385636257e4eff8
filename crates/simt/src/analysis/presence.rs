//! Which lanes can run each block. Behind `if (lane == 0)`, that is one.

use cranelift_entity::SecondaryMap;

use super::View;
use crate::ir::{Block, IntOp, IntTest, Op, Special, Value};

/// How many operations on predicates are looked through.
const DEPTH: u32 = 4;

impl View<'_> {
    /// For each block, one bit for each lane that can run it.
    pub fn presence(&self) -> SecondaryMap<Block, u64> {
        let mut present = SecondaryMap::new();
        self.f.entries.iter().for_each(|&entry| present[entry] = first_lanes(self.width));
        // Each entry comes before its region, and a loop adds no lanes to those that enter it.
        for &block in &self.order.blocks {
            for (edge, lanes) in self.f.blocks[block].end.edges().iter().zip(self.sides(block)) {
                present[edge.to] |= present[block] & lanes;
            }
        }
        present
    }

    /// The lanes that can take each edge of a block.
    fn sides(&self, block: Block) -> [u64; 2] {
        self.f.blocks[block].end.condition().map_or([!0; 2], |it| self.outcomes(it, DEPTH))
    }

    /// The lanes in which a predicate can hold, and those in which it can fail.
    fn outcomes(&self, predicate: Value, depth: u32) -> [u64; 2] {
        if let Some(holds) = self.patterns.holds_in(predicate) {
            return [holds, !holds];
        }
        let Some(inst) = self.definitions[predicate].filter(|_| depth > 0) else { return [!0; 2] };
        let &[a, b] = &inst.args[..] else { return [!0; 2] };
        let counts_lanes = self.flow.shape(self.f, a).counts_lanes(self.f.ty(a), self.width);
        let both = || [a, b].map(|it| self.outcomes(it, depth - 1));
        match (inst.op, self.f.constant(b)) {
            (Op::Int(IntOp::Xor), Some(1)) => {
                let [holds, fails] = self.outcomes(a, depth - 1);
                [fails, holds]
            }
            (Op::Int(IntOp::And), _) => {
                let [a, b] = both();
                [a[0] & b[0], a[1] | b[1]]
            }
            (Op::Int(IntOp::Or), _) => {
                let [a, b] = both();
                [a[0] | b[0], a[1] & b[1]]
            }
            (Op::Compare(IntTest::Equal), Some(number)) if counts_lanes => {
                [1 << (number % u64::from(self.width)), !0]
            }
            (Op::Compare(IntTest::Equal), Some(number))
                if let Some(rows) = &self.rows
                    && rows.shape(self.f, a).counts_lanes(self.f.ty(a), rows.lanes) =>
            {
                let firsts = u64::MAX / first_lanes(rows.lanes);
                [firsts << (number % u64::from(rows.lanes)), !0]
            }
            (Op::Compare(IntTest::Less { signed }), Some(count @ 1..64))
                if counts_lanes && (!signed || self.is_never_negative(a)) =>
            {
                [first_lanes(count as u32), !0]
            }
            _ => [!0; 2],
        }
    }

    fn is_never_negative(&self, value: Value) -> bool {
        let is_small = |mask: u64| mask < self.f.ty(value).sign_bit();
        self.definitions[value].is_some_and(|inst| match inst.op {
            Op::Special(Special::ThreadId(_) | Special::ThreadIndex | Special::WarpLane) => true,
            Op::Int(IntOp::And) => self.f.constant(inst.args[1]).is_some_and(is_small),
            _ => false,
        })
    }
}

pub fn first_lanes(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}
