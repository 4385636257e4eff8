//! Finds what a [whole gang](super::whole_gangs) need not do, unless it lies across an edge of the data.
//!
//! A stencil tests `x > 0`, or clamps or wraps `x + 1` to the width. Away from the edges such a test is the same
//! in all lanes and such a clamp changes nothing, which a few scalar operations tell beforehand.

use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Scope, Shape};
use crate::ir::{
    Block, Builder, Function, Inst, IntOp, IntTest, Op, Set, Special, Type, Value, Values,
};

/// More tests than these would cost a gang more than its masks.
const MOST_EDGES: usize = 24;
/// With a longer step from lane to lane, many gangs would hold an edge.
const LONGEST_STRIDE: i64 = 16;

/// A comparison, a clamp or a remainder, of a value that counts through the grid with a uniform bound.
struct Edge {
    result: Value,
    /// Which operand counts, and by how much from the first lane to the last.
    counter: usize,
    span: i64,
}

#[derive(Default)]
pub struct Interior {
    edges: Vec<Edge>,
    /// Each value of the body that is known before it starts, with the first that is computed alike.
    firsts: FxHashMap<Value, Value>,
    /// How to compute those.
    early: FxHashMap<Value, Inst>,
    shapes: FxHashMap<Value, Shape>,
}

impl Interior {
    /// `before` and `body` are in order, and the one has all that dominates the other.
    pub fn new(f: &Function, flow: &Flow, scope: &Scope, [before, body]: [&[Block]; 2]) -> Self {
        let own: Set<Value> = body.iter().flat_map(|&it| f.blocks[it].definitions()).collect();
        let (mut this, mut of_grid, mut computed) =
            (Self::default(), Set::new(), FxHashMap::default());
        let insts = before.iter().chain(body).flat_map(|&block| &f.blocks[block].insts);
        for inst in insts.filter(|inst| inst.op.is_pure() || matches!(inst.op, Op::Restore(_))) {
            let result = inst.results[0];
            if matches!(
                inst.op,
                Op::Special(Special::BlockId(0) | Special::Column) | Op::Restore(_)
            ) || inst.args.iter().any(|&it| of_grid.contains(it))
            {
                of_grid.insert(result);
            }
            let is_early = |it: &Value| !own.contains(*it) || this.firsts.contains_key(it);
            if !own.contains(result) || !inst.args.iter().all(is_early) {
                continue;
            }
            let args: Values = inst.args.iter().map(|&it| this.first_of(it)).collect();
            let first = *computed.entry((inst.op, args.clone(), f.ty(result))).or_insert(result);
            this.firsts.insert(result, first);
            if first != result {
                continue;
            }
            let inst = &Inst { args, ..inst.clone() };
            let shape_of =
                |it: Value| this.shapes.get(&it).copied().unwrap_or_else(|| flow.shape(f, it));
            let mut shape = match inst.op {
                Op::Restore(slot) => flow.slot_shape(slot),
                _ => scope.shape(f, inst, shape_of),
            };
            if shape == Shape::Varying
                && this.edges.len() < MOST_EDGES
                && let Some(edge) = Edge::of(f, inst, shape_of, scope.width)
                && of_grid.contains(inst.args[edge.counter])
                && (!is_remainder(inst.op) || this.is_neighbour(f, inst.args[0], inst.args[1]))
            {
                let is_test = matches!(inst.op, Op::Compare(_));
                shape = match shape_of(inst.args[edge.counter]) {
                    _ if is_test => Shape::UNIFORM,
                    Shape::Linear { stride, .. } if is_remainder(inst.op) => {
                        Shape::Linear { stride, zeros: 0 }
                    }
                    counter => counter,
                };
                this.edges.push(edge);
            }
            this.shapes.insert(result, shape);
            this.early.insert(result, inst.clone());
        }
        this
    }

    /// Whether a value is a place plus a constant or a `period`. Other remainders may well start
    /// again in every gang.
    fn is_neighbour(&self, f: &Function, value: Value, period: Value) -> bool {
        let moves = |it: &Value| *it == period || f.is_constant(*it);
        self.early
            .get(&value)
            .is_some_and(|it| it.op == Op::Int(IntOp::Add) && it.args.iter().any(moves))
    }

    fn first_of(&self, value: Value) -> Value {
        self.firsts.get(&value).copied().unwrap_or(value)
    }

    pub fn edges(&self) -> usize {
        self.edges.len()
    }

    /// Whether a value of the body is the same in all lanes of a gang that holds no edge.
    pub fn agrees_on(&self, value: Value) -> bool {
        self.shapes.get(&self.first_of(value)).is_some_and(|it| it.is_uniform())
    }

    /// Writes the test that a gang with all its lanes holds no edge. Also returns what then stands
    /// for each comparison and clamp.
    pub fn test(&self, b: &Builder<'_>) -> (Value, FxHashMap<Value, Value>) {
        let (mut known, mut holds) = (FxHashMap::default(), b.int(Type::I1, 1));
        for edge in &self.edges {
            let inst = &self.early[&edge.result];
            let args: Values = inst.args.iter().map(|&it| self.value(b, it, &mut known)).collect();
            let (is_clear, result) = edge.test(b, inst.op, &args);
            holds = b.and(holds, is_clear);
            known.insert(edge.result, result);
        }
        let edges: Set<Value> = self.edges.iter().map(|it| it.result).collect();
        let settled = self.firsts.iter().filter(|it| edges.contains(*it.1));
        (holds, settled.map(|(&value, first)| (value, known[first])).collect())
    }

    fn value(&self, b: &Builder<'_>, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
        let Some(inst) = self.early.get(&value) else { return value };
        known.get(&value).copied().unwrap_or_else(|| {
            let args: Values = inst.args.iter().map(|&it| self.value(b, it, known)).collect();
            *known.entry(value).or_insert(b.emit(inst.op, &args, b.ty(value)))
        })
    }
}

fn is_remainder(op: Op) -> bool {
    matches!(op, Op::Int(IntOp::Rem { .. }))
}

impl Edge {
    fn of(
        f: &Function,
        inst: &Inst,
        shape_of: impl Fn(Value) -> Shape,
        width: u32,
    ) -> Option<Self> {
        let suits =
            matches!(inst.op, Op::Compare(_) | Op::Int(IntOp::Min { .. } | IntOp::Max { .. }));
        let (&[a, b], true) = (&inst.args[..], suits || is_remainder(inst.op)) else { return None };
        let (counter, stride) = match [a, b].map(shape_of) {
            [Shape::Linear { stride, .. }, bound] if bound.is_uniform() => (0, stride),
            [bound, Shape::Linear { stride, .. }] if bound.is_uniform() && suits => (1, stride),
            _ => return None,
        };
        let is_short = (-LONGEST_STRIDE..=LONGEST_STRIDE).contains(&stride) && f.ty(a) >= Type::I32;
        is_short.then(|| Self {
            result: inst.results[0],
            counter,
            span: stride * i64::from(width - 1),
        })
    }

    /// Whether the gang is clear of the edge, and the operation's result if so.
    fn test(&self, b: &Builder<'_>, op: Op, args: &[Value]) -> (Value, Value) {
        let (counter, bound) = (args[self.counter], args[1 - self.counter]);
        let first = b.unary(Op::FirstLane, counter);
        let (low, span) = (b.add(first, self.span.min(0)), self.span.abs());
        // Whether a number lies above the lowest lane's value, and up to the highest one's.
        let parts = |number: Value| b.ult(b.sub(b.sub(number, low), 1), span);
        let wraps = |signed| parts(b.like(low, if signed { b.ty(low).sign_bit() } else { 0 }));
        let (is_near, result) = match op {
            Op::Compare(IntTest::Less { signed }) if self.counter == 0 => {
                (b.or(wraps(signed), parts(bound)), b.less(first, bound, signed))
            }
            Op::Compare(IntTest::Less { signed }) => {
                (b.or(wraps(signed), parts(b.add(bound, 1))), b.less(bound, first, signed))
            }
            Op::Int(IntOp::Min { signed }) => {
                (b.or(wraps(signed), b.less(bound, b.add(low, span), signed)), counter)
            }
            Op::Int(IntOp::Max { signed }) => {
                (b.or(wraps(signed), b.less(low, bound, signed)), counter)
            }
            // With no sign set, both kinds of remainder are the same.
            Op::Int(IntOp::Rem { .. }) => {
                let rest = b.binary(Op::Int(IntOp::Rem { signed: false }), low, bound);
                let signs = b.or(b.or(low, b.add(low, span)), b.sub(bound, 1));
                let is_near = b.or(b.slt(signs, 0), b.not(b.ult(b.add(rest, span), bound)));
                (is_near, b.add(counter, b.sub(rest, low)))
            }
            _ => (b.ult(b.sub(bound, low), span + 1), b.int(Type::I1, 0)),
        };
        (b.not(is_near), result)
    }
}
