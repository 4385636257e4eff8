//! The entry function: a whole block in [lockstep](super::lockstep), or one step of a warp.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::Mask;
use super::writer::{Label, Memory, Odds, Reg, Ty};
use crate::ir::{Block, Inst, Pause, Terminator};
use crate::runtime::{BlockContext, ENTRY, Suspension, Wait};

/// What a region does with lanes that leave it for the region with a given number.
pub type OnSuspend<'a> = &'a dyn Fn(&Emitter<'_>, Pause, u32);

impl<'a> Emitter<'a> {
    /// Writes the whole body, and returns the function's signature.
    pub fn entry_function(&mut self) -> String {
        let block =
            format!("ptr dereferenceable({}) {:#}", size_of::<BlockContext>(), self.context.block);
        if self.kernel.lockstep {
            self.lockstep();
            return format!("void @{ENTRY}({block})");
        }
        let [warp, point, lanes] = [(); 3].map(|()| self.w.fresh(Ty::I32));
        let (exchange, out) = (self.context.exchange, self.w.fresh(Ty::PTR));
        self.resumable([warp, point, lanes], out);
        let pointers = format!("ptr noalias {exchange:#}, ptr noalias {out:#}");
        format!("i32 @{ENTRY}({block}, {warp}, {point}, {lanes}, {pointers})")
    }

    pub fn blocks_of(&self, region: usize) -> &'a [Block] {
        self.order.region(self.f, region)
    }

    pub fn insts_of(&self, region: usize) -> impl Iterator<Item = &'a Inst> + use<'a> {
        let f = self.f;
        self.blocks_of(region).iter().flat_map(move |&block| &f.blocks[block].insts)
    }

    /// The region that each of a region's suspensions leads to.
    pub fn successors(&self, region: usize) -> Vec<u32> {
        let point = |&block: &Block| match self.f.blocks[block].end {
            Terminator::Suspend(_, point) => Some(point),
            _ => None,
        };
        self.blocks_of(region).iter().filter_map(point).collect()
    }

    fn resumable(&mut self, [warp, point, lanes]: [Reg; 3], out: Reg) {
        let w = self.w;
        let starts: Vec<Label> = self.f.entries.iter().map(|_| w.label()).collect();
        let (count, running, end) = (w.alloca(Ty::I32), w.alloca(Ty::I32), w.label());
        w.store(lanes, running, Memory::Private);
        w.store(Ty::I32.of(0), count, Memory::Private);
        self.gang = self.locate_gang(warp);
        w.switch(point, end, (0..).zip(starts.iter().copied()));

        let suspend = |e: &Emitter<'_>, pause: Pause, point: u32| {
            // A whole warp has nobody to wait for.
            if matches!(pause.wait, Wait::Nothing | Wait::Warp(_)) {
                let waits = w.label();
                w.store(e.mask.bits, running, Memory::Private);
                w.branch(w.eq(e.mask.bits, -1), Odds::Mostly, starts[point as usize], waits);
                w.start(waits);
            }
            let index = w.load(Ty::I32, count, Memory::Private);
            let record = w.offset(out, w.mul(w.resize(index, 64, false), size_of::<Suspension>()));
            let [tag, payload] = encode(pause.wait);
            w.store(e.mask.bits, w.offset(record, offset_of!(Suspension, lanes)), Memory::Private);
            for (field, value) in [
                (offset_of!(Suspension, point), point),
                (offset_of!(Suspension, wait), tag),
                (offset_of!(Suspension, wait) + 4, payload),
                (offset_of!(Suspension, offset), pause.offset),
            ] {
                w.store(Ty::I32.of(value.into()), w.offset(record, field), Memory::Private);
            }
            w.store(w.add(index, 1), count, Memory::Private);
        };
        for (region, &start) in starts.iter().enumerate() {
            w.start(start);
            let all = self.kernel.regions[region].complete && self.kernel.gangs.are_full();
            let lanes = if all {
                Mask::full(self.width).bits
            } else {
                w.load(Ty::I32, running, Memory::Private)
            };
            self.region(self.blocks_of(region), lanes, end, &suspend);
        }
        w.start(end);
        w.line(format_args!("ret {}", w.load(Ty::I32, count, Memory::Private)));
    }
}

/// The tag and payload of a [`Wait`], as `repr(C, u32)` lays them out.
fn encode(wait: Wait) -> [u32; 2] {
    match wait {
        Wait::Nothing => [0, 0],
        Wait::Turn => [1, 0],
        Wait::Block => [2, 0],
        Wait::Barrier => [3, 0],
        Wait::Arrive => [4, 0],
        Wait::Warp(kind) => [5, kind as u32],
        Wait::Warpgroup => [6, 0],
        Wait::Phase => [7, 0],
        Wait::ClusterArrive => [8, 0],
        Wait::Cluster => [9, 0],
        Wait::Registers => [10, 0],
    }
}
