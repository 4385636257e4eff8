//! Derivatives of addresses, as values that depend on nothing but the launch. They may be wrong.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Loop, Order};
use crate::ir::{Builder, Function, IntOp, Op, Special, Type, Value, Values};

/// How deep the search goes.
const DEPTH: u32 = 32;

#[derive(Clone)]
enum Source {
    Inst(Op, Values),
    /// A parameter, which is taken to move as its first argument does.
    Param(Value),
    /// A loop's parameter: its first argument, and what each trip adds, if that is all it does.
    Carried {
        by: Loop,
        first: Value,
        step: Option<Value>,
    },
}

/// What a derivative is taken by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Along {
    /// `%ctaid.x`, or in a strip the column.
    Blocks,
    /// `%tid.x`.
    Threads,
    Trips(Loop),
}

fn sources(f: &Function, order: &Order) -> SecondaryMap<Value, Option<Source>> {
    let mut sources: SecondaryMap<Value, Option<Source>> = SecondaryMap::new();
    for data in order.blocks.iter().map(|&block| &f.blocks[block]) {
        for inst in data.insts.iter().filter(|inst| inst.op.is_pure()) {
            sources[inst.results[0]] = Some(Source::Inst(inst.op, inst.args.clone()));
        }
        for edge in data.end.edges() {
            for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                sources[param].get_or_insert(Source::Param(arg));
            }
        }
    }
    for &latch in &order.blocks {
        let edges = f.blocks[latch].end.edges();
        for edge in edges.iter().filter(|edge| order.is_back_edge(latch, edge.to)) {
            let Some(by) = order.loops.innermost[edge.to] else { continue };
            for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                let Some(Source::Param(first)) = sources[param] else { continue };
                let step = match &sources[arg] {
                    Some(Source::Inst(Op::Int(IntOp::Add), args)) if args.contains(&param) => {
                        Some(args[usize::from(args[0] == param)])
                    }
                    _ => None,
                };
                sources[param] = Some(Source::Carried { by, first, step });
            }
        }
    }
    sources
}

pub struct Slopes {
    sources: SecondaryMap<Value, Option<Source>>,
    slopes: FxHashMap<(Value, Along), Option<Value>>,
    /// The values that are the same throughout a launch, as the prologue computes them.
    copies: FxHashMap<Value, Option<Value>>,
}

impl Slopes {
    pub fn new(f: &Function, order: &Order) -> Self {
        Self {
            sources: sources(f, order),
            slopes: FxHashMap::default(),
            copies: FxHashMap::default(),
        }
    }

    /// Accesses with the same answer need one hint between them.
    pub fn cache_line(&self, f: &Function, address: Value) -> (Value, i64) {
        if let Some(Source::Inst(Op::Int(IntOp::Add), args)) = &self.sources[address]
            && let Some(offset) = f.constant(args[1])
        {
            return (args[0], offset as i64 / 64);
        }
        (address, 0)
    }

    /// The derivative of `value`, in 64 bits.
    pub fn of(&mut self, b: &Builder<'_>, value: Value, along: Along) -> Option<Value> {
        self.derive(b, value, along, DEPTH)
    }

    fn derive(&mut self, b: &Builder<'_>, value: Value, along: Along, depth: u32) -> Option<Value> {
        if b.constant(value).is_some() {
            return Some(b.int(Type::I64, 0));
        }
        if let Some(&known) = self.slopes.get(&(value, along)) {
            return known;
        }
        let depth = depth.checked_sub(1)?;
        let slope = match self.sources[value].clone()? {
            Source::Carried { by, step, .. } if along == Along::Trips(by) => {
                Some(b.resize(self.copy(b, step?, depth)?, Type::I64, true))
            }
            Source::Param(first) | Source::Carried { first, .. } => {
                self.derive(b, first, along, depth)
            }
            Source::Inst(op, args) => self.of_operation(b, op, &args, along, depth),
        };
        self.slopes.insert((value, along), slope);
        slope
    }

    fn of_operation(
        &mut self,
        b: &Builder<'_>,
        op: Op,
        args: &[Value],
        along: Along,
        depth: u32,
    ) -> Option<Value> {
        let operands = &args[usize::from(op == Op::Select)..];
        let slopes: Values =
            operands.iter().map(|&x| self.derive(b, x, along, depth)).collect::<Option<_>>()?;
        let Some(moving) = slopes.iter().position(|&slope| b.constant(slope) != Some(0)) else {
            let moves = matches!(
                (along, op),
                (Along::Blocks, Op::Special(Special::BlockId(0) | Special::Column))
                    | (Along::Threads, Op::Special(Special::ThreadId(0)))
            );
            return Some(b.int(Type::I64, moves.into()));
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
