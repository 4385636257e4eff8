//! The shapes that values have within each row, in a gang that holds several rows of its block.
//!
//! A shape here holds in idle lanes too, so any lane of a value speaks for its row.

use super::{Flow, Order, Shape};
use crate::ir::{Function, Inst, Op, Set, Special, Type, Value};

pub struct Rows {
    /// A power of two that divides the block's rows, and the gang.
    pub lanes: u32,
    /// The same, if each gang is whole rows of one plane.
    pub whole: Option<u32>,
    flow: Flow,
}

impl Rows {
    pub fn new(f: &Function, order: &Order, of_gang: &Flow, lanes: u32, are_whole: bool) -> Self {
        // Rows that part must merge as they do in the gang, so it keeps its view of conditions.
        let mut steering = Set::new();
        for data in order.blocks.iter().map(|&block| &f.blocks[block]) {
            let saved = data.insts.iter().filter(|inst| matches!(inst.op, Op::Save(_)));
            let leaving = data.end.uses().chain(saved.map(|inst| inst.args[0]));
            leaving.filter(|&it| f.ty(it) == Type::I1).for_each(|it| _ = steering.insert(it));
        }
        let flow = Flow::new(f, order, |_, inst, flow| {
            let whole = of_gang.shape(f, inst.results[0]);
            match inst.op {
                _ if whole.is_uniform() => whole,
                _ if steering.contains(inst.results[0]) => Shape::Varying,
                Op::Special(Special::ThreadId(1..)) => Shape::UNIFORM,
                Op::Special(
                    Special::ThreadId(0)
                    | Special::ThreadIndex
                    | Special::WarpLane
                    | Special::GangLane,
                ) => Shape::Linear { stride: 1, zeros: lanes.ilog2() },
                Op::Special(_) => Shape::Varying,
                op if op.is_pure() => Shape::of_arithmetic(f, inst, lanes, |it| flow.shape(f, it)),
                _ => Shape::Varying,
            }
        });
        Self { lanes, whole: are_whole.then_some(lanes), flow }
    }

    pub fn shape(&self, f: &Function, value: Value) -> Shape {
        self.flow.shape(f, value)
    }

    pub fn is_scattered(&self, f: &Function, inst: &Inst) -> bool {
        self.flow.is_scattered(f, inst)
    }

    /// The step from one lane of a row to the next, barring a wrap, if it is known.
    pub fn stride(&self, f: &Function, value: Value) -> Option<i64> {
        self.shape(f, value).stride()
    }
}
