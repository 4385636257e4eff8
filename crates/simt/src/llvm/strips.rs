//! The gangs of a [strip](crate::runtime::strips), row by row.
//!
//! Only whole cache lines can be [streamed](super::cache), and a row can start anywhere in one. So a
//! store that misses the start of a line has the next gang cut short, and the rest begin on one.

use std::mem::offset_of;

use super::Emitter;
use super::context::Gang;
use super::lanes::Mask;
use super::opcodes::{Intrinsic, Test};
use super::transfer::CACHE_LINE;
use super::writer::{Memory, Odds, Reg, Ty};
use crate::runtime::BlockContext;
use crate::runtime::strips::Axis;

/// With fewer gangs left in a row, one that is cut short costs more than the others gain.
const ALIGNED_GANGS: u32 = 8;

/// The variables that cut a gang short, once in each row.
#[derive(Clone, Copy)]
pub struct Cut {
    /// The most lanes that the next gang may have.
    lanes: Reg,
    /// The column from which on none is cut.
    before: Reg,
}

impl Emitter<'_> {
    pub fn strip_blocks(&self) -> Reg {
        self.field(Ty::I32, offset_of!(BlockContext, strip_blocks))
    }

    /// In strips along y, the kernel has had its axes exchanged.
    pub fn block_id(&self, axis: u8) -> Reg {
        let offsets = self.kernel.strips.unwrap_or(Axis::X).first([0, 4, 8]);
        self.field(
            Ty::I32,
            offset_of!(BlockContext, block_id) + offsets[usize::from(axis)] as usize,
        )
    }

    /// Runs `body` for each gang of a strip of blocks with this size.
    pub fn sweep_strip(&mut self, [x, y, z]: [u32; 3], mut body: impl FnMut(&mut Self)) {
        let (w, zero, width) = (self.w, Ty::I32.of(0), self.width);
        let start = w.mul(self.block_id(0), x);
        let end = w.add(start, w.mul(self.strip_blocks(), x));
        let cut = *self.cut.insert(Cut { lanes: w.alloca(Ty::I32), before: w.alloca(Ty::I32) });
        let (whole, all) = (Ty::I32.of(width.into()), Mask::full(width).bits);
        w.repeat(zero, |row| {
            let limit =
                w.intrinsic(Intrinsic::Umax, &[end, Ty::I32.of((ALIGNED_GANGS * width).into())]);
            w.store(w.sub(limit, ALIGNED_GANGS * width), cut.before, Memory::Private);
            w.store(whole, cut.lanes, Memory::Private);
            w.repeat(start, |column| {
                let most = w.load(Ty::I32, cut.lanes, Memory::Private);
                w.store(whole, cut.lanes, Memory::Private);
                let lanes = w.intrinsic(Intrinsic::Umin, &[w.sub(end, column), most]);
                self.gang = Gang {
                    thread_id: [column, w.urem(row, y), w.udiv(row, y)],
                    occupied: w.lshr(all, w.resize(w.sub(whole, lanes), all.ty.bits(), false)),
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

    /// Cuts the next gang short, if that brings this store of so many bytes a lane to a line's start.
    pub fn align_next_gang(&self, at: Reg, lane_bytes: u32, is_streaming: Reg) {
        let (w, Some(cut)) = (self.w, self.cut) else { return };
        if !CACHE_LINE.is_multiple_of(lane_bytes) {
            return;
        }
        let shorten = || {
            let missing = w.and(w.sub(Ty::I64.of(0), self.number(at)), CACHE_LINE - 1);
            let lanes = w.udiv(w.resize(missing, 32, false), lane_bytes);
            let before = w.load(Ty::I32, cut.before, Memory::Private);
            let gains = w.and(w.ne(lanes, 0), w.compare(Test::Ult, self.gang.thread_id[0], before));
            let note = || {
                w.store(lanes, cut.lanes, Memory::Private);
                w.store(Ty::I32.of(0), cut.before, Memory::Private);
            };
            w.choose(Some(gains), Odds::Unknown, note, || ());
        };
        w.choose(Some(is_streaming), Odds::Unknown, shorten, || ());
    }
}
