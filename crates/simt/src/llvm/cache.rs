//! Tells the processor what to bring into its cache, and what to keep out.
//!
//! A store first reads its cache line. That is wasted on a whole line of an output too large to
//! stay in the cache, so such stores *stream* past it. Nothing orders them before the runtime's
//! fence after the block, so a kernel that could tell another thread of them has none.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::opcodes::{Cast, Intrinsic, Test};
use super::transfer::{CACHE_LINE, Transfer};
use super::writer::{Memory, Odds, Reg, Ty};
use crate::analysis::{Dependence, Loop, LoopValues, Order};
use crate::ir::{Access, Block, Function, Inst, Op, Set, Space, Special, Value};
use crate::options::{BlockShape, Isa};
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

    fn streams_at(&self, left: Reg, pointers: &[Reg]) -> Reg {
        let w = self.w;
        let left =
            w.intrinsic(Intrinsic::Smax, &[w.load(Ty::I64, left, Memory::Private), Ty::I64.of(0)]);
        let inside = |all, &at: &Reg| w.or(all, w.and(self.number(at), CACHE_LINE - 1));
        w.eq(pointers.iter().fold(left, inside), 0)
    }

    /// Writes vectors of one size, each to its place.
    pub fn write_whole(&self, t: Transfer, vectors: &[Reg], pointers: &[Reg]) {
        let (w, bytes) = (self.w, vectors[0].ty.bytes());
        let pairs = || vectors.iter().zip(pointers);
        let cached = || pairs().for_each(|(&vector, &at)| self.write(t, vector, at));
        let Some(left) = t.stream.filter(|_| bytes.is_multiple_of(CACHE_LINE)) else {
            return cached();
        };
        let streamed = || {
            for (vector, at) in pairs() {
                let memory = t.address.memory;
                w.line(format_args!(
                    "store {vector}, {at}, align 64{memory}, !nontemporal !{{i32 1}}"
                ));
            }
        };
        let counted = || {
            cached();
            let rest = w.sub(w.load(Ty::I64, left, Memory::Private), bytes * vectors.len() as u32);
            w.store(rest, left, Memory::Private);
            if let [at] = *pointers {
                self.align_next_gang(at, bytes / self.width, w.compare(Test::Sle, rest, 0));
            }
        };
        w.choose(Some(self.streams_at(left, pointers)), Odds::Unknown, streamed, counted);
    }

    /// Fetches the cache lines that lie `distance` beyond the lanes' addresses.
    pub fn prefetch(&mut self, inst: &Inst) {
        let (w, root, distance) = (self.w, inst.args[0], inst.args[1]);
        let strides = &self.facts.strides;
        let touches_each_line = |stride: &i64| stride.unsigned_abs() <= CACHE_LINE.into();
        let Some(stride) = strides.of(root).filter(touches_each_line) else {
            return self.prefetch_one_lane(inst);
        };
        let Some(address) = self.reach_for_hint(inst) else { return };
        let lanes = self.facts.runs.of(self.f, root).0.min(self.width);
        let firsts: Vec<Reg> = match address.run {
            Some(run) => vec![run.first],
            None => {
                let lanes = (0..self.width).step_by(lanes as usize);
                lanes.map(|lane| self.address_in_lane(address, lane)).collect()
            }
        };
        let bytes = stride.unsigned_abs() as u32 * self.width / firsts.len() as u32;
        let distance = self.first_lane(distance);
        // Beyond the end, each hint would have the processor search its page tables in vain. A kernel
        // that runs straight through an array once seldom gets there, and spares its launch the search.
        let of_rows = &self.facts.of_rows;
        let is_reread = !of_rows.is_empty() && !of_rows.contains(root);
        let may_return =
            is_reread || self.current_loop().is_some() || self.kernel.regions.len() > 1;
        let end = self.end_of_target(inst).filter(|_| may_return);
        self.bounds_hints |= end.is_some();
        let last = end.map(|end| w.sub(end, if stride > 0 { bytes } else { 1 }));
        let lines_of = |&first: &Reg| {
            let wanted = w.offset(first, distance);
            let ahead = last.map_or(wanted, |last| {
                let within = w.intrinsic(Intrinsic::Umin, &[self.number(wanted), last]);
                w.cast(Cast::Inttoptr, within, Ty::PTR)
            });
            let steps = (0..bytes.max(1)).step_by(CACHE_LINE as usize);
            steps.map(move |step| w.offset(ahead, stride.signum() * i64::from(step)))
        };
        let lines: Vec<Reg> = firsts.iter().flat_map(lines_of).collect();
        let fetch = || lines.iter().for_each(|&line| self.prefetch_line(line, false));
        match self.stream_of(inst).filter(|_| stride > 0 && bytes >= CACHE_LINE) {
            Some(left) => {
                w.choose(Some(self.streams_at(left, &firsts)), Odds::Unknown, || (), fetch)
            }
            None => self.wanted_lines.push(lines),
        }
    }

    /// Fetches what a block's hints have asked for, a line of each in turn. One array after the
    /// other, each in front of its loads, made a dot product 7% slower.
    pub fn fetch_wanted_lines(&mut self) {
        let arrays = std::mem::take(&mut self.wanted_lines);
        for index in 0..arrays.iter().map(Vec::len).max().unwrap_or(0) {
            let lines = arrays.iter().filter_map(|lines| lines.get(index));
            lines.for_each(|&line| self.prefetch_line(line, false));
        }
    }

    /// Where lanes go down a column, the block's gangs most likely go along the same lines. So each
    /// fetches one lane's.
    fn prefetch_one_lane(&mut self, inst: &Inst) {
        let has_rows = matches!(self.options.block, BlockShape::Exact([_, y, _]) if y > 1);
        if !has_rows || self.current_loop().is_some() || self.only_lane().is_some() {
            return;
        }
        let Some(address) = self.reach_for_hint(inst) else { return };
        let w = self.w;
        let lane = w.urem(w.udiv(self.gang.thread_index, self.width), self.width);
        let at = self.lane_addresses(address)(lane);
        self.prefetch_line(w.offset(at, self.first_lane(inst.args[1])), false);
    }

    pub fn prefetch_line(&self, address: Reg, to_write: bool) {
        let [write, keep, data] = [to_write.into(), 3, 1].map(|flag| Ty::I32.of(flag));
        self.w.call_with(None, "llvm.prefetch.p0", &[address, write, keep, data], "");
    }
}

/// The values that depend on the y or z of a thread or of its block.
pub fn of_rows(f: &Function, order: &Order) -> Set<Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let ids = insts
        .filter(|it| matches!(it.op, Op::Special(Special::ThreadId(1..) | Special::BlockId(1..))));
    Dependence::new(f, &order.blocks, |it| it.op.is_pure()).after(ids.map(|it| it.results[0]))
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
