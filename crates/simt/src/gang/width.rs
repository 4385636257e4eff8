//! How wide a gang a kernel gains by. Two registers of words hide most latency, with few spills.

use rustc_hash::FxHashSet;

use super::{Gangs, USUAL_WIDTH};
use crate::analysis::{
    Flow, Loop, LoopValues, Offsets, Order, Scope, Shape, Strides, View, column_accesses,
    rare_blocks,
};
use crate::ir::{Block, FloatOp, Function, Inst, IntOp, Op, Set, Space, Type, Value};
use crate::options::{BlockShape, Isa};

/// Scattered accesses are spelled out lane by lane while a kernel has at most this many lanes of
/// them. Past that, loops keep the time to compile in bounds.
pub const UNROLLED_LANES: usize = 1024;
/// A longer kernel takes too long to compile with four registers for each value.
const MOST_WIDENED: usize = 1536;
const MOST_LIGHTLY_CARRIED: usize = 4;
const MOST_LIGHTLY_LIVE: usize = 8;
const WIDE_RECORD_BYTES: u32 = 16;
const MOST_IN_TRANSPOSITION: usize = 96;
const MOST_LOOKUPS: usize = 2;

/// A kernel, as gangs of the usual width would see it.
pub struct Survey<'a> {
    f: &'a Function,
    order: Order,
    flow: Flow,
    strides: Strides,
    /// The blocks that are not rare.
    usual: Vec<Block>,
}

impl<'a> Survey<'a> {
    pub fn new(f: &'a Function, block: BlockShape) -> Self {
        let (order, rows) = (Order::new(f), Gangs { block, width: USUAL_WIDTH, follow_rows: true });
        let flow = Flow::in_scope(f, &order, &rows.scope());
        let rare = rare_blocks(f, &order);
        let usual = order.blocks.iter().copied().filter(|&it| !rare.contains(it)).collect();
        Self { f, strides: Strides::new(f, &order, &flow), order, flow, usual }
    }

    pub fn best_width(&self, isa: Isa, threads: u32) -> u32 {
        let (words, most_carried) = if isa == Isa::Avx512 { (16, 5) } else { (8, 2) };
        let waits = self.is_small()
            && match &self.inner_loops()[..] {
                [] => self.is_long_formula() || self.looks_up(),
                loops => loops.iter().all(|blocks| self.is_chain(blocks, most_carried)),
            };
        let mut width = match isa {
            Isa::Avx2 if self.moves_wide_records() => words,
            // With such short registers, a gang's scalar work would outweigh its vectors.
            Isa::Avx2 if threads > 4 * words && self.is_light() => 4 * words,
            _ if waits => 4 * words,
            _ => 2 * words,
        };
        let offsets = Offsets::new(&View::new(self.f, &self.order, &self.flow, USUAL_WIDTH, None));
        let is_scattered = |inst: &&Inst| {
            self.flow.is_scattered(self.f, inst) && offsets.spans(self.f, inst, isa).is_none()
        };
        let scattered = self.insts(&self.usual).filter(is_scattered).count();
        while width > USUAL_WIDTH && scattered * width as usize > UNROLLED_LANES {
            width /= 2;
        }
        width
    }

    /// Whether the kernel loops, and its loops touch only memory that is the same for all rows. If
    /// rows are `whole` pieces of a gang, they may also read a row of memory or one place each.
    pub fn may_cross_rows(&self, whole: bool) -> bool {
        let is_in_loop = |block: &Block| self.order.loops.innermost[*block].is_some();
        let blocks: Vec<Block> = self.usual.iter().copied().filter(is_in_loop).collect();
        if !self.is_small() || blocks.is_empty() {
            return false;
        }
        let of_block = Flow::in_scope(self.f, &self.order, &Scope::BLOCK);
        self.accesses(&blocks).all(|inst| {
            of_block.shape(self.f, inst.args[0]).is_uniform()
                || (whole
                    && is_lookup(inst.op)
                    && inst.results.len() == 1
                    && self.f.ty(inst.results[0]) == Type::I32
                    && !self.flow.is_scattered(self.f, inst))
        })
    }

    /// Whether the kernel is little but sums of products from shared memory, with one factor the same
    /// along a row. Several rows at once then share their loads of the other.
    pub fn multiplies_tiles(&self) -> bool {
        let definitions = self.f.definitions(&self.usual);
        let stride = |value: Value| {
            let is_shared =
                |it: &&Inst| matches!(it.op, Op::Load(access) if access.space == Space::Shared);
            self.flow.shape(self.f, definitions[value].filter(is_shared)?.args[0]).stride()
        };
        let is_product = |inst: &&Inst| {
            inst.op == Op::Float(FloatOp::Fma)
                && matches!(
                    [0, 1].map(|it| stride(inst.args[it])),
                    [Some(0), Some(4)] | [Some(4), Some(0)]
                )
        };
        let products = self.insts(&self.usual).filter(is_product).count();
        3 * products > self.accesses(&self.usual).count() && self.is_light()
    }

    /// Whether the kernel does little but go down columns. Several rows at once then share an access.
    pub fn transposes(&self) -> bool {
        self.f.entries.len() == 1
            && self.order.loops.all.is_empty()
            && self.insts(&self.order.blocks).count() <= MOST_IN_TRANSPOSITION
            && !column_accesses(self.f, &self.order, &self.flow).is_empty()
    }

    fn is_small(&self) -> bool {
        self.f.entries.len() == 1 && self.insts(&self.order.blocks).count() <= MOST_WIDENED
    }

    /// Whether its inner loops, or else any of its blocks, load records that a wider gang would spill.
    fn moves_wide_records(&self) -> bool {
        let (f, loops) = (self.f, self.inner_loops().concat());
        let bytes = |inst: &Inst| -> u32 { inst.results.iter().map(|&it| f.ty(it).bytes()).sum() };
        let is_wide = |inst: &Inst| {
            bytes(inst) >= WIDE_RECORD_BYTES
                && self.strides.of(inst.args[0]) == Some(bytes(inst).into())
        };
        let is_field = |inst: &&Inst| bytes(inst) > 4 && !self.strides.is_dense(inst.args[0]);
        let gathers = |&block: &Block| {
            self.accesses(&[block]).filter(is_field).map(bytes).sum::<u32>() > WIDE_RECORD_BYTES
        };
        loops.iter().any(gathers)
            || self.accesses(if loops.is_empty() { &self.usual } else { &loops }).any(is_wide)
    }

    /// Whether four registers for each value cause few spills.
    fn is_light(&self) -> bool {
        let is_vector = |&value: &Value| self.flow.shape(self.f, value).stride().is_none();
        let is_double = |inst: &Inst| {
            matches!(inst.op, Op::Float(_))
                && self.f.ty(inst.results[0]) == Type::I64
                && is_vector(&inst.results[0])
        };
        let carried = |blocks: &Vec<Block>| {
            let words = |&it: &Value| match (self.flow.shape(self.f, it), self.f.ty(it)) {
                (Shape::Varying, Type::I64) => 2,
                _ => usize::from(is_vector(&it)),
            };
            self.f.blocks[blocks[0]].params.iter().map(words).sum::<usize>()
        };
        // Regions are compiled one by one, and a long kernel may well stay in the interpreter.
        self.insts(&self.order.blocks).count() <= MOST_WIDENED * self.f.entries.len().min(4)
            && !self.insts(&self.usual).any(is_double)
            && self.inner_loops().iter().all(|it| carried(it) <= MOST_LIGHTLY_CARRIED)
            && self.most_live() <= MOST_LIGHTLY_LIVE
            && !self.only_walks_rows()
    }

    /// The most vectors that one block holds at a time for its own use: in the inner loops, or else anywhere.
    fn most_live(&self) -> usize {
        let is_vector = |&it: &Value| {
            self.flow.shape(self.f, it) == Shape::Varying && self.f.ty(it) != Type::I1
        };
        let in_block = |&block: &Block| {
            let mut live = FxHashSet::default();
            let step = |inst: &Inst| {
                inst.results.iter().for_each(|it| _ = live.remove(it));
                live.extend(inst.args.iter().copied().filter(is_vector));
                live.len()
            };
            self.f.blocks[block].insts.iter().rev().map(step).max()
        };
        let loops = self.inner_loops().concat();
        let blocks = if loops.is_empty() { &self.usual } else { &loops };
        blocks.iter().filter_map(in_block).max().unwrap_or(0)
    }

    /// Whether its loops do little but take each lane along a row of its own. The processor follows
    /// only so many of those.
    fn only_walks_rows(&self) -> bool {
        let loops = self.inner_loops();
        !loops.is_empty() && loops.iter().all(|it| self.walks_rows(it))
    }

    fn walks_rows(&self, blocks: &[Block]) -> bool {
        let on = LoopValues::new(self.f, blocks);
        let walks = |it: &&Inst| {
            let at = it.args[0];
            !self.strides.is_dense(at) && on.moving.contains(at) && !on.fetched.contains(at)
        };
        let floats = self.insts(blocks).filter(|it| matches!(it.op, Op::Float(_))).count();
        let global = self.accesses(blocks).filter(|it| is_lookup(it.op));
        floats > 0 && floats < 4 * global.filter(walks).count()
    }

    /// Whether the kernel is little but a long chain of `f32` arithmetic. One gang's chain then
    /// fills the processor's window, so only a wider gang gives it more to do at once.
    fn is_long_formula(&self) -> bool {
        let insts = || self.insts(&self.usual);
        let is_single =
            |inst: &&Inst| matches!(inst.op, Op::Float(_)) && self.f.ty(inst.args[0]) == Type::I32;
        let floats = insts().filter(is_single).count();
        (16..512).contains(&floats) && insts().count() < 4 * floats
    }

    /// Whether the kernel is little but a few loads from scattered places.
    fn looks_up(&self) -> bool {
        let scattered = self.accesses(&self.usual).filter(|it| !self.strides.is_dense(it.args[0]));
        let ops = Vec::from_iter(scattered.map(|inst| inst.op));
        (1..=MOST_LOOKUPS).contains(&ops.len()) && ops.into_iter().all(is_lookup)
    }

    /// Whether each trip of a loop waits for a few words of the last, and for nothing wide or
    /// scattered, except where it follows links or searches.
    fn is_chain(&self, blocks: &[Block], most_carried: usize) -> bool {
        let (f, on) = (self.f, LoopValues::new(self.f, blocks));
        let is_vector = |value| self.flow.shape(f, value).stride().is_none();
        let carried = f.blocks[blocks[0]].params.iter().filter(|&&param| is_vector(param));
        let is_wide = |inst: &Inst| {
            matches!(inst.op, Op::Float(_) | Op::Int(IntOp::Mul | IntOp::MulHigh { .. }))
                && f.ty(inst.results[0]) == Type::I64
                && self.flow.shape(f, inst.results[0]) == Shape::Varying
        };
        let mut conditions = blocks.iter().filter_map(|&block| f.blocks[block].end.condition());
        let searches = conditions.any(|it| on.fetched.contains(it)) && self.looks_up();
        let is_cheap = |at| searches || self.strides.is_dense(at) || on.fetched.contains(at);
        (1..=most_carried).contains(&carried.count())
            && !self.insts(blocks).any(is_wide)
            && self.accesses(blocks).all(|inst| is_cheap(inst.args[0]))
    }

    fn inner_loops(&self) -> Vec<Vec<Block>> {
        let loops = &self.order.loops.all;
        let is_usual: Set<Block> = self.usual.iter().copied().collect();
        let usual = || loops.keys().filter(|&it| is_usual.contains(loops[it].header));
        let outer: Set<Loop> = usual().filter_map(|it| loops[it].parent).collect();
        let blocks =
            |it| self.order.blocks_of(it).into_iter().filter(|&it| is_usual.contains(it)).collect();
        usual().filter(|&it| !outer.contains(it)).map(blocks).collect()
    }

    fn insts(&self, blocks: &[Block]) -> impl Iterator<Item = &Inst> {
        blocks.iter().flat_map(|&block| &self.f.blocks[block].insts)
    }

    fn accesses(&self, blocks: &[Block]) -> impl Iterator<Item = &Inst> {
        self.insts(blocks).filter(|it| matches!(it.op, Op::Load(_) | Op::Store(_) | Op::Atomic(..)))
    }
}

fn is_lookup(op: Op) -> bool {
    matches!(op, Op::Load(access) if access.space == Space::Global && !access.volatile)
}
