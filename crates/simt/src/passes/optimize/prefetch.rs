//! Has each block fetch the global memory that a later block, or a later trip, will touch.
//!
//! A processor's own prefetcher loses track of a kernel that reads a tile or strides by the grid,
//! and rests while a block computes. But a worker runs blocks in order, and the distance from one
//! block's addresses to the next one's is their derivative by `%ctaid.x`. Where a block loops over
//! so much that the next one's memory would leave the cache unused, it fetches for itself instead.

use rustc_hash::FxHashMap;

use super::slopes::{Along, Slopes};
use crate::analysis::{Loop, Order, sweeps};
use crate::ir::{
    Block, Builder, Function, Inst, IntOp, Op, Set, Space, Special, Type, Value, Values, evaluate,
};
use crate::options::BlockShape;
use crate::runtime::convoy::blocks_ahead;

/// How many trips of one gang must run to cover the memory's latency.
const TRIPS_AHEAD: u32 = 8;
/// The same where a loop may be short.
const TRIPS_AHEAD_IN_LISTS: u32 = 24;
/// The same where it goes down a column. Lines that lie so far apart soon evict one another.
const TRIPS_AHEAD_IN_COLUMNS: u32 = 2;
/// Blocks that take this much between them cover it too.
const BYTES_AHEAD: u32 = 4096;
/// Blocks that lie this many bytes apart loop over long stretches.
const LONG_STRETCH: u32 = 1 << 17;
/// How far ahead a strip fetches, outside loops and in them.
const COLUMNS_AHEAD: [u32; 2] = [512, 64];

/// `f` must be in loop form.
pub fn run(f: &mut Function, shape: BlockShape) {
    let order = Order::new(f);
    let mut distances = Distances {
        slopes: Slopes::new(f, &order),
        striding: sweeps::striding_along(f, &order, &[0]),
        striding_otherwise: sweeps::striding_along(f, &order, &[1, 2]),
        ahead: match shape {
            BlockShape::Exact([x, y, z]) => [blocks_ahead(x * y * z), 1],
            BlockShape::Strip(_) => COLUMNS_AHEAD,
            _ => [blocks_ahead(256), 1],
        },
    };
    // Distances depend on nothing but the launch, so they are found before all else.
    let (start, prologue) = (f.entries[0], f.new_block());
    let mut hinted: FxHashMap<(Value, i64), Block> = FxHashMap::default();
    for &block in &order.blocks {
        let around = Vec::from_iter(order.loops.around(block));
        for inst in std::mem::take(&mut f.blocks[block].insts) {
            if let Op::Load(access) | Op::Store(access) = inst.op
                && matches!(access.space, Space::Global | Space::Generic)
                && let line = distances.slopes.cache_line(f, inst.args[0])
                && !hinted.get(&line).is_some_and(|&earlier| covers(f, &order, earlier, block))
                && let Some(mut distance) =
                    distances.of(&Builder::new(f, prologue), inst.args[0], &around)
            {
                hinted.insert(line, block);
                distance =
                    number(f, prologue, distance).map_or(distance, |it| f.int(Type::I64, it));
                if let (&[only], BlockShape::Exact([threads, 1, 1])) = (&around[..], shape)
                    && let Some(first) =
                        distances.in_order(f, prologue, inst.args[0], only, threads, distance)
                {
                    distance = carry(f, &order, only, first);
                }
                let args = [inst.args[0], distance][..].into();
                let hint = Inst { op: Op::Prefetch, args, results: Values::new(), offset: 0 };
                f.blocks[block].insts.push(hint);
            }
            f.blocks[block].insts.push(inst);
        }
    }
    let prologue = std::mem::take(&mut f.blocks[prologue].insts);
    f.blocks[start].insts.splice(0..0, prologue);
}

/// Gives a loop a parameter that starts as `first`, and to which each trip adds `step`.
fn carry(f: &mut Function, order: &Order, this: Loop, [first, step]: [Value; 2]) -> Value {
    let (header, param) = (order.loops.all[this].header, f.new_like(first));
    f.blocks[header].params.push(param);
    // Later passes count on a latch that is empty, and on a barrier's operands ending their block.
    let next = Builder::new(f, header).add(param, step);
    f.blocks[header].insts.rotate_right(1);
    for &before in &order.cfg.preds[header] {
        let passed = if order.loops.contains(this, before) { next } else { first };
        f.blocks[before].end.edges_mut()[0].args.push(passed);
    }
    param
}

/// The value of what a block computes from constants.
fn number(f: &Function, block: Block, value: Value) -> Option<u64> {
    f.constant(value).or_else(|| {
        let inst = f.blocks[block].insts.iter().rfind(|it| it.results[0] == value)?;
        let args: Option<Vec<u64>> = inst.args.iter().map(|&it| number(f, block, it)).collect();
        evaluate(inst.op, f.ty(*inst.args.first()?), &args?).map(|it| it & f.ty(value).ones())
    })
}

/// Whether a hint in the one block also serves the other. One behind an `if` is taken to be reached.
fn covers(f: &Function, order: &Order, earlier: Block, block: Block) -> bool {
    let join = if let [edge] = f.blocks[earlier].end.edges() { edge.to } else { earlier };
    [earlier, join].into_iter().any(|it| order.cfg.dominates(it, block))
        && order.loops.innermost[earlier] == order.loops.innermost[block]
}

struct Distances {
    slopes: Slopes,
    /// The loops that stride by the grid along x, and along y or z.
    striding: Set<Loop>,
    striding_otherwise: Set<Loop>,
    /// How many blocks or columns ahead to fetch, outside loops and in them.
    ahead: [u32; 2],
}

impl Distances {
    /// In a loop that strides by the block, each gang takes a little of every page. This has it fetch
    /// one part of the next block's row from end to end. Returns the first distance, and the step.
    fn in_order(
        &mut self,
        f: &mut Function,
        prologue: Block,
        address: Value,
        this: Loop,
        threads: u32,
        usual: Value,
    ) -> Option<[Value; 2]> {
        let b = Builder::new(f, prologue);
        let mut slope = |along| self.slopes.of(&b, address, along);
        let (row, trip, lane) =
            (slope(Along::Blocks)?, slope(Along::Trips(this))?, slope(Along::Threads)?);
        let [trip, lane] = [number(f, prologue, trip)?, number(f, prologue, lane)?];
        let suits = threads > 64 && (1..=8).contains(&lane) && trip == lane * u64::from(threads);
        (suits && number(f, prologue, row) != Some(0)).then_some(())?;

        let b = Builder::new(f, prologue);
        let wide = |it| b.cast(b.special(it), Type::I64);
        let start =
            b.cast(b.sub(b.special(Special::ThreadId(0)), b.special(Special::GangLane)), Type::I64);
        let later_trips = b.binary(Op::Int(IntOp::Div { signed: false }), b.sub(row, 1), trip);
        let first = b.add(row, b.mul(b.mul(start, lane), later_trips));
        let step = b.sub(b.mul(wide(Special::GangWidth), lane), trip);
        let is_short = b.eq(usual, row);
        Some([b.select(is_short, first, usual), b.select(is_short, step, b.like(step, 0))])
    }

    /// How many bytes beyond an address to fetch. The loops `around` it start with the innermost.
    fn of(&mut self, b: &Builder<'_>, address: Value, around: &[Loop]) -> Option<Value> {
        let next_block = self.slopes.of(b, address, Along::Blocks);
        let mut trip = |it| {
            self.slopes.of(b, address, Along::Trips(it)).filter(|&it| b.constant(it) != Some(0))
        };
        let Some(next_block) = next_block else {
            // A list whose start is looked up is most likely followed by the next one.
            let (&list, outer) = around.split_first()?;
            outer.iter().all(|&it| self.striding.contains(it)).then_some(())?;
            return Some(b.mul(trip(list)?, TRIPS_AHEAD_IN_LISTS));
        };
        // What all blocks share is in the cache, unless a single one loops over much.
        if b.constant(next_block) == Some(0) {
            let &[only] = around else { return None };
            return Some(b.mul(trip(only)?, TRIPS_AHEAD));
        }
        if around.is_empty() {
            let nearer = |usual: Value, blocks: u32| {
                let is_enough = b.slt(b.like(usual, BYTES_AHEAD / blocks - 1), next_block);
                b.select(is_enough, b.mul(next_block, blocks), usual)
            };
            let fewer =
                [2, 1].into_iter().filter(|&it| it < self.ahead[0] && self.ahead != COLUMNS_AHEAD);
            return Some(fewer.fold(b.mul(next_block, self.ahead[0]), nearer));
        }
        let next_block =
            if self.ahead[1] > 1 { b.mul(next_block, self.ahead[1]) } else { next_block };
        Some(match *around {
            [it] | [_, it] if self.striding.contains(it) => {
                b.mul(next_block, b.special(Special::Lookahead))
            }
            [it] => trip(it).map_or(next_block, |next_trip| {
                let is_short = b.ult(next_block, LONG_STRETCH);
                let along_row = b.select(is_short, next_block, b.mul(next_trip, TRIPS_AHEAD));
                let is_column = b.ult(next_block, next_trip);
                b.select(is_column, b.mul(next_trip, TRIPS_AHEAD_IN_COLUMNS), along_row)
            }),
            [_, outer] if self.striding_otherwise.contains(outer) => next_block,
            // Each trip of the outer loop takes a row or a tile of its own.
            [_, outer] => trip(outer)?,
            _ => return None,
        })
    }
}
