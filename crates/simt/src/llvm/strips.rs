//! The gangs of a [strip](crate::runtime::strips), row by row.
//!
//! Only whole cache lines can be [streamed](super::cache), and a row can start anywhere in one. So a
//! store that misses the start of a line has the next gang cut short, and the rest begin on one.

use std::mem::offset_of;

use super::Emitter;
use super::context::Gang;
use super::opcodes::{Intrinsic, Test};
use super::transfer::CACHE_LINE;
use super::writer::{Memory, Reg, Ty};
use crate::runtime::BlockContext;

/// With fewer gangs left in a row, one that is cut short costs more than the others gain.
const LEAST_ALIGNED_GANGS: u32 = 8;

impl Emitter<'_> {
    pub fn strip_blocks(&self) -> Reg {
        self.field(Ty::I32, offset_of!(BlockContext, strip_blocks))
    }

    /// Runs `body` for each gang of a strip of blocks with this size.
    pub fn sweep_strip(&mut self, [x, y, z]: [u32; 3], mut body: impl FnMut(&mut Self)) {
        let (w, zero, width) = (self.w, Ty::I32.of(0), self.width);
        let start = w.mul(self.field(Ty::I32, offset_of!(BlockContext, block_id)), x);
        let end = w.add(start, w.mul(self.strip_blocks(), x));
        let (misfit, may_cut) = (*self.misfit.insert(w.alloca(Ty::I32)), w.alloca(Ty::I1));
        w.repeat(zero, |row| {
            w.store(zero, misfit, Memory::Private);
            w.store(Ty::I1.of(1), may_cut, Memory::Private);
            w.repeat(start, |column| {
                let (left, wanted) = (w.sub(end, column), w.load(Ty::I32, misfit, Memory::Private));
                let is_long = w.compare(Test::Uge, left, LEAST_ALIGNED_GANGS * width);
                let is_allowed = w.load(Ty::I1, may_cut, Memory::Private);
                let cuts = w.and(w.and(w.ne(wanted, 0), is_long), is_allowed);
                w.store(w.xor(is_allowed, cuts), may_cut, Memory::Private);

                let most = w.select(cuts, wanted, Ty::I32.of(width.into()));
                let lanes = w.intrinsic(Intrinsic::Umin, &[left, most]);
                let spare = w.sub(Ty::I32.of(width.into()), lanes);
                let all = super::Mask::full(width).bits;
                self.gang = Gang {
                    thread_id: [column, w.urem(row, y), w.udiv(row, y)],
                    occupied: w.lshr(all, w.resize(spare, all.ty.bits(), false)),
                    ..Gang::default()
                };
                body(self);
                let next = w.add(column, lanes);
                (next, w.ne(next, end))
            });
            let next = w.add(row, 1);
            (next, w.ne(next, y * z))
        });
    }

    /// Notes how many lanes, of so many bytes each, would bring a store at `at` to a line's start.
    pub fn note_misfit(&self, at: Reg, lane_bytes: u32, is_streaming: Reg) {
        let (w, Some(misfit)) = (self.w, self.misfit) else { return };
        if CACHE_LINE.is_multiple_of(lane_bytes) {
            let short = w.and(w.sub(Ty::I64.of(0), self.number(at)), CACHE_LINE - 1);
            let lanes = w.udiv(w.resize(short, 32, false), lane_bytes);
            w.store(w.select(is_streaming, lanes, Ty::I32.of(0)), misfit, Memory::Private);
        }
    }
}
