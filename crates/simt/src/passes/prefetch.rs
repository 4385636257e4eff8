//! Has each block fetch the global memory that a later block will touch.
//!
//! A processor's own prefetcher loses track of a kernel that reads a tile or strides by the grid,
//! and rests while a block computes. But a worker runs blocks in order, and the distance from one
//! block's addresses to the next one's is their derivative by `%ctaid.x`. Being a hint, that
//! derivative may be wrong.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Order;
use crate::ir::{Builder, Function, Inst, IntOp, Op, Space, Special, Type, Value, Values};
use crate::options::BlockShape;

/// How many threads must run to cover the memory's latency.
const THREADS_AHEAD: u32 = 1024;
/// How deep the search goes.
const DEPTH: u32 = 32;

#[derive(Clone)]
enum Source {
    Inst(Op, Values),
    /// A parameter, which is taken to move as its first argument does.
    Param(Value),
}

/// `f` must be in loop form.
pub fn run(f: &mut Function, block: BlockShape) {
    let order = Order::new(f);
    let sources = sources(f, &order);
    let blocks_ahead = match block {
        BlockShape::Exact([x, y, z]) => (THREADS_AHEAD / (x * y * z).max(1)).clamp(1, 8),
        _ => 4,
    };

    // Derivatives depend on nothing but the launch, so they are found before all else.
    let (start, prologue) = (f.entries[0], f.new_block());
    let mut slopes = Slopes { sources, slopes: FxHashMap::default(), copies: FxHashMap::default() };
    for &block in &order.blocks {
        let ahead = match order.loops.innermost[block] {
            None => blocks_ahead,
            Some(inner) if order.loops.all[inner].parent.is_none() => 1,
            Some(_) => continue,
        };
        let mut seen = FxHashSet::default();
        for inst in std::mem::take(&mut f.blocks[block].insts) {
            if let Op::Load(access) | Op::Store(access) = inst.op
                && matches!(access.space, Space::Global | Space::Generic)
                && seen.insert(slopes.cache_line(f, inst.args[0]))
                && let Some(slope) = slopes.of(&Builder::new(f, prologue), inst.args[0], DEPTH)
                && f.constant(slope) != Some(0)
            {
                let distance = Builder::new(f, prologue).mul(slope, ahead);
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

fn sources(f: &Function, order: &Order) -> SecondaryMap<Value, Option<Source>> {
    let mut sources: SecondaryMap<Value, Option<Source>> = SecondaryMap::new();
    for data in order.blocks.iter().map(|&block| &f.blocks[block]) {
        for inst in
            data.insts.iter().filter(|inst| inst.op.is_pure() || inst.op == Op::DeviceOffset)
        {
            sources[inst.results[0]] = Some(Source::Inst(inst.op, inst.args.clone()));
        }
        for edge in data.end.edges() {
            for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                sources[param].get_or_insert(Source::Param(arg));
            }
        }
    }
    sources
}

struct Slopes {
    sources: SecondaryMap<Value, Option<Source>>,
    slopes: FxHashMap<Value, Option<Value>>,
    /// The values that are the same throughout a launch, as the prologue computes them.
    copies: FxHashMap<Value, Option<Value>>,
}

impl Slopes {
    /// Accesses with the same answer need one hint between them.
    fn cache_line(&self, f: &Function, address: Value) -> (Value, i64) {
        if let Some(Source::Inst(Op::Int(IntOp::Add), args)) = &self.sources[address]
            && let Some(offset) = f.constant(args[1])
        {
            return (args[0], offset as i64 / 64);
        }
        (address, 0)
    }

    /// The derivative of `value`, in 64 bits.
    fn of(&mut self, b: &Builder<'_>, value: Value, depth: u32) -> Option<Value> {
        if b.constant(value).is_some() {
            return Some(b.int(Type::I64, 0));
        }
        if let Some(&known) = self.slopes.get(&value) {
            return known;
        }
        let depth = depth.checked_sub(1)?;
        let slope = match self.sources[value].clone()? {
            Source::Param(first) => self.of(b, first, depth),
            Source::Inst(op, args) => self.of_operation(b, op, &args, depth),
        };
        self.slopes.insert(value, slope);
        slope
    }

    fn of_operation(
        &mut self,
        b: &Builder<'_>,
        op: Op,
        args: &[Value],
        depth: u32,
    ) -> Option<Value> {
        let operands = &args[usize::from(op == Op::Select)..];
        let slopes: Values =
            operands.iter().map(|&x| self.of(b, x, depth)).collect::<Option<_>>()?;
        let Some(moving) = slopes.iter().position(|&slope| b.constant(slope) != Some(0)) else {
            return Some(b.int(Type::I64, (op == Op::Special(Special::BlockId(0))).into()));
        };
        let slope = slopes[moving];
        let mut other = || Some(b.resize(self.copy(b, args[1 - moving], depth)?, Type::I64, true));
        Some(match op {
            Op::Int(IntOp::Add | IntOp::Or) => b.add(slopes[0], slopes[1]),
            Op::Int(IntOp::Sub) => b.sub(slopes[0], slopes[1]),
            Op::Int(IntOp::Mul) => b.mul(slope, other()?),
            Op::Int(op @ (IntOp::Shl | IntOp::Shr { .. } | IntOp::And)) if moving == 0 => {
                b.binary(Op::Int(op), slope, other()?)
            }
            Op::Int(IntOp::Min { .. } | IntOp::Max { .. }) | Op::Select => slope,
            Op::Extend { .. } | Op::Truncate => slope,
            Op::DeviceOffset => b.int(Type::I64, 0),
            _ => return None,
        })
    }

    fn copy(&mut self, b: &Builder<'_>, value: Value, depth: u32) -> Option<Value> {
        if b.constant(value).is_some() {
            return Some(value);
        }
        if let Some(&known) = self.copies.get(&value) {
            return known;
        }
        let (depth, Source::Inst(op, args)) = (depth.checked_sub(1)?, self.sources[value].clone()?)
        else {
            return None;
        };
        let is_steady = match op {
            Op::Special(special) => matches!(special, Special::BlockSize(_) | Special::GridSize(_)),
            op => op.is_pure(),
        };
        let args: Option<Values> = args.iter().map(|&arg| self.copy(b, arg, depth)).collect();
        let copy = args.filter(|_| is_steady).map(|args| b.emit(op, &args, b.ty(value)));
        self.copies.insert(value, copy);
        copy
    }
}
