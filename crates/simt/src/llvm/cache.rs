//! Keeps large outputs out of the processor's cache.
//!
//! A store first reads its cache line. That is wasted on a whole line of an output too large to
//! stay in the cache, so such stores *stream* past it. Nothing orders them before the runtime's
//! fence after the block, so a kernel that could tell another thread of them has none.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::opcodes::{Intrinsic, Test};
use super::transfer::{CACHE_LINE, Transfer};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::analysis::{Loop, LoopValues, Order};
use crate::ir::{Access, Block, Function, Inst, Op, Set, Space, Value};
use crate::options::Isa;
use crate::runtime::BlockContext;

pub struct Streams {
    /// For each of the layout's pointers, whether the kernel only writes through it, and each place once.
    is_output: Vec<bool>,
    /// The variable that says how many bytes the block must yet store before it streams.
    pub left: Reg,
}

impl Emitter<'_> {
    /// Must be called where a kernel in lockstep starts.
    pub fn start_streams(&self) -> Option<Streams> {
        let (w, proofs) = (self.w, &self.guards.proofs);
        let insts = || self.order.blocks.iter().flat_map(|&block| &self.f.blocks[block].insts);
        let mut is_output: Vec<bool> = proofs.pointers.iter().map(|it| it.is_written).collect();
        let loads = insts().filter(|inst| matches!(inst.op, Op::Load(_)));
        let revisits = loads.chain(overwriting(self.f, self.order));
        revisits.filter_map(|it| proofs.pointer(self.f, it)).for_each(|it| is_output[it] = false);
        let applies = self.options.optimize
            && self.options.isa != Isa::Portable
            && is_output.contains(&true)
            && !insts().any(may_signal);
        applies.then(|| {
            let left = w.alloca(Ty::I64);
            let blocks = self.kernel.gangs.strip().map_or(Ty::I32.of(1), |_| self.strip_blocks());
            let each = w.load(Ty::I64, self.cached_bytes(), Memory::Windows);
            w.store(w.mul(each, w.resize(blocks, 64, false)), left, Memory::Private);
            Streams { is_output, left }
        })
    }

    /// Has the blocks that follow stream from their start, if this one came to.
    pub fn end_streams(&self) {
        let Some(Streams { left, .. }) = self.streams else { return };
        let (w, place) = (self.w, self.cached_bytes());
        let is_spent = w.compare(Test::Sle, w.load(Ty::I64, left, Memory::Private), 0);
        w.store(
            w.select(is_spent, 0, w.load(Ty::I64, place, Memory::Windows)),
            place,
            Memory::Windows,
        );
    }

    fn cached_bytes(&self) -> Reg {
        self.w.offset(self.context.block, offset_of!(BlockContext, cached_bytes))
    }

    /// The variable [`Streams::left`], if an access or a hint is to an output.
    pub fn stream_of(&self, inst: &Inst) -> Option<Reg> {
        let streams = self.streams.as_ref()?;
        streams.is_output[self.guards.proofs.pointer(self.f, inst)?].then_some(streams.left)
    }

    pub fn streams_at(&self, left: Reg, pointers: &[Reg]) -> Reg {
        let w = self.w;
        let left =
            w.intrinsic(Intrinsic::Smax, &[w.load(Ty::I64, left, Memory::Private), Ty::I64.of(0)]);
        let inside = |all, &at: &Reg| w.or(all, w.and(self.number(at), CACHE_LINE - 1));
        w.eq(pointers.iter().fold(left, inside), 0)
    }

    /// Writes vectors of one size, each to its place.
    pub fn write_whole(&self, t: Transfer, vectors: &[Reg], pointers: &[Reg]) {
        let (w, bytes) = (self.w, vectors[0].ty.bytes());
        let pairs = || vectors.iter().copied().zip(pointers.iter().copied());
        let Some(left) = t.stream.filter(|_| bytes.is_multiple_of(CACHE_LINE)) else {
            return pairs().for_each(|(vector, at)| self.write(t, vector, at));
        };
        // A vector that goes through a branch is taken apart by LLVM, unless its length is a power of two.
        let part_bytes = 1 << bytes.trailing_zeros();
        let lanes = 8 * part_bytes / vectors[0].ty.bits();
        let parts_of = |(vector, at): (Reg, Reg)| {
            let part = move |it: u32| {
                (w.pick(vector, it * lanes..(it + 1) * lanes), w.offset(at, it * part_bytes))
            };
            (0..bytes / part_bytes).map(part)
        };
        let parts = Vec::from_iter(pairs().flat_map(parts_of));
        let streamed = || {
            for (vector, at) in &parts {
                let memory = t.address.memory;
                w.line(format_args!(
                    "store {vector}, {at}, align 64{memory}, !nontemporal !{{i32 1}}"
                ));
            }
        };
        let counted = || {
            parts.iter().for_each(|&(vector, at)| self.write(t, vector, at));
            let rest = w.sub(w.load(Ty::I64, left, Memory::Private), bytes * vectors.len() as u32);
            w.store(rest, left, Memory::Private);
            if let [at] = *pointers {
                self.align_next_gang(at, bytes / self.width, w.compare(Test::Sle, rest, 0));
            }
        };
        w.choose(Some(self.streams_at(left, pointers)), Odds::Unknown, streamed, counted);
    }
}

/// The stores to a place that their thread has stored to, as with `sum[i] += x` in a loop.
fn overwriting<'f>(f: &'f Function, order: &Order) -> Vec<&'f Inst> {
    let mut moving: FxHashMap<Loop, Set<Value>> = FxHashMap::default();
    let mut stored: FxHashMap<Value, Block> = FxHashMap::default();
    let mut found = Vec::new();
    for &block in &order.blocks {
        for inst in &f.blocks[block].insts {
            let Op::Store(Access { space: Space::Global | Space::Generic, .. }) = inst.op else {
                continue;
            };
            let address = inst.args[0];
            let stays = order.loops.around(block).any(|it| {
                let find = || LoopValues::new(f, &order.blocks_of(it)).moving;
                !moving.entry(it).or_insert_with(find).contains(address)
            });
            let earlier = stored.insert(address, block);
            if stays || earlier.is_some_and(|it| order.cfg.dominates(it, block)) {
                found.push(inst);
            }
        }
    }
    found
}

/// Whether another thread could learn from this that earlier stores are done.
pub fn may_signal(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(access) | Op::Store(access) => access.volatile && access.space != Space::Shared,
        Op::Atomic(_, space) => space != Space::Shared,
        op => matches!(op, Op::Fence(_) | Op::Service(_)),
    }
}
