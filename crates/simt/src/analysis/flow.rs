//! Follows a gang through a function, to find which values its lanes share and where they part.
//!
//! A gang always runs the earliest block, in [`Order`], that may have lanes waiting for it. A
//! uniform branch thus stays a branch, and a divergent one leaves lanes waiting. The parameters of
//! a block vary if lanes can arrive there while others are already waiting.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Order, Shape};
use crate::ir::{Block, Function, Inst, Op, Slot, Space, Special, Value};
use crate::runtime::{Collective, WARP};

/// The threads whose values are compared.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// How many there are in a gang.
    pub width: u32,
    pub thread_id: [Shape; 3],
    pub thread_index: Shape,
}

impl Scope {
    /// All threads of a block, whose ids follow no pattern.
    pub const BLOCK: Self =
        Self { width: 1024, thread_id: [Shape::Varying; 3], thread_index: Shape::Varying };

    /// The shape of an instruction's results.
    pub fn shape(&self, f: &Function, inst: &Inst, of: impl Fn(Value) -> Shape) -> Shape {
        let is_gang = self.width < Self::BLOCK.width;
        let uniform_if = |holds: bool| if holds { Shape::UNIFORM } else { Shape::Varying };
        let uniform_arg = |index: usize| of(inst.args[index]).is_uniform();
        match inst.op {
            Op::Special(Special::ThreadId(axis)) => self.thread_id[usize::from(axis)],
            Op::Special(Special::ThreadIndex) => self.thread_index,
            Op::Special(Special::Column) if is_gang => Shape::Linear { stride: 1, zeros: 0 },
            Op::Special(Special::Column) => Shape::Varying,
            Op::Special(Special::GangLane) if is_gang => Shape::Linear { stride: 1, zeros: 64 },
            Op::Special(Special::WarpLane) if self.width as usize > WARP => Shape::Varying,
            Op::Special(Special::WarpLane | Special::GangLane) => {
                let aligned = self.thread_index.lane_bits(f.ty(inst.results[0]), self.width);
                aligned.map_or(Shape::Varying, |_| self.thread_index)
            }
            Op::Special(Special::Area(Space::Local)) => uniform_if(is_gang),
            Op::Load(access) => uniform_if(uniform_arg(0) && (is_gang || !access.volatile)),
            Op::ActiveLanes | Op::FirstLane | Op::Shortcut(_) => uniform_if(is_gang),
            Op::Collective(Collective::Shuffle) => uniform_if(is_gang && uniform_arg(2)),
            Op::Collective(Collective::Match) => Shape::Varying,
            Op::Collective(_) => uniform_if(is_gang && uniform_arg(0)),
            op if op.is_pure() => Shape::of_arithmetic(f, inst, self.width, of),
            _ => Shape::Varying,
        }
    }
}

/// Blocks, earliest first.
pub type Waiting = SmallVec<[Block; 4]>;

pub struct Flow {
    shapes: SecondaryMap<Value, Option<Shape>>,
    slots: SecondaryMap<Slot, Option<Shape>>,
    /// For each block, the later blocks that may have lanes waiting while it runs.
    pub waiting: SecondaryMap<Block, Waiting>,
    changed: bool,
}

impl Flow {
    /// `rule` gives the shape of an instruction's results from those found so far. The function
    /// must be in [loop form](crate::passes::normalize::loop_form).
    pub fn new(f: &Function, order: &Order, rule: impl Fn(Block, &Inst, &Self) -> Shape) -> Self {
        let mut flow = Self {
            shapes: SecondaryMap::new(),
            slots: SecondaryMap::new(),
            waiting: SecondaryMap::new(),
            changed: true,
        };
        while std::mem::take(&mut flow.changed) {
            for &block in &order.blocks {
                for inst in &f.blocks[block].insts {
                    flow.visit(f, inst, |flow| rule(block, inst, flow));
                }
                flow.leave(f, order, block);
            }
        }
        flow
    }

    pub fn in_scope(f: &Function, order: &Order, scope: &Scope) -> Self {
        Self::new(f, order, |_, inst, flow| scope.shape(f, inst, |value| flow.shape(f, value)))
    }

    pub fn shape(&self, f: &Function, value: Value) -> Shape {
        f.constant(value).map(Shape::of_constant).or(self.shapes[value]).unwrap_or(Shape::Varying)
    }

    /// Whether an instruction reaches memory at places that no one vector covers.
    pub fn is_scattered(&self, f: &Function, inst: &Inst) -> bool {
        let elements = match inst.op {
            Op::Load(_) | Op::Atomic(..) => &inst.results[..],
            Op::Store(_) => &inst.args[1..],
            _ => return false,
        };
        let stride = self.shape(f, inst.args[0]).stride();
        let bytes = elements.iter().map(|&element| i64::from(f.ty(element).bytes())).sum();
        stride != Some(0) && (stride != Some(bytes) || matches!(inst.op, Op::Atomic(..)))
    }

    pub fn slot_shape(&self, slot: Slot) -> Shape {
        self.slots[slot].unwrap_or(Shape::Varying)
    }

    /// Whether lanes may leave `block` by different edges.
    pub fn diverges(&self, f: &Function, block: Block) -> bool {
        let condition = f.blocks[block].end.condition();
        condition.is_some_and(|condition| !self.shape(f, condition).is_uniform())
    }

    /// Whether lanes may be waiting at the target of `block`'s edge number `index` already.
    pub fn merges(&self, f: &Function, block: Block, index: usize) -> bool {
        let edges = f.blocks[block].end.edges();
        let follows_twin = index == 1 && edges[0].to == edges[1].to && self.diverges(f, block);
        follows_twin || self.waiting[block].contains(&edges[index].to)
    }

    /// Whether that holds for any edge from `block` to `target`.
    pub fn merges_at(&self, f: &Function, block: Block, target: Block) -> bool {
        let mut edges = f.blocks[block].end.successors().enumerate();
        edges.any(|(index, to)| to == target && self.merges(f, block, index))
    }

    /// The block that runs after `block` has sent lanes to `targets`, if there is any.
    pub fn next(&self, order: &Order, block: Block, targets: &[Block]) -> Option<Block> {
        let candidates = self.waiting[block].first().into_iter().chain(targets);
        candidates.copied().min_by_key(|&candidate| order.position[candidate])
    }

    fn visit(&mut self, f: &Function, inst: &Inst, rule: impl Fn(&Self) -> Shape) {
        let shape = match inst.op {
            Op::Save(slot) => {
                let saved = self.shape(f, inst.args[0]);
                let kept = match f.slots[slot] {
                    data if data.common && !saved.is_uniform() => Shape::UNIFORM,
                    data if data.common || data.whole => saved,
                    _ => Shape::Varying,
                };
                self.changed |= widen(&mut self.slots[slot], kept);
                return;
            }
            Op::Restore(slot) => self.slot_shape(slot),
            _ if inst.results.is_empty() => return,
            _ => rule(self),
        };
        for &result in &inst.results {
            self.shapes[result] = Some(shape);
        }
    }

    fn leave(&mut self, f: &Function, order: &Order, block: Block) {
        let edges = f.blocks[block].end.edges();
        for (index, edge) in edges.iter().enumerate() {
            let merges = self.merges(f, block, index);
            for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                let shape = if merges { Shape::Varying } else { self.shape(f, arg) };
                let grew = widen(&mut self.shapes[param], shape);
                self.changed |= grew && order.is_back_edge(block, edge.to);
            }
        }
        // The block may be skipped, when it turns out to have no lanes.
        self.pass_on(order, block, &[]);
        let targets: Waiting = edges.iter().map(|edge| edge.to).collect();
        let at_once = if self.diverges(f, block) { 2 } else { 1 };
        for targets in targets.chunks(at_once) {
            self.pass_on(order, block, targets);
        }
    }

    fn pass_on(&mut self, order: &Order, block: Block, targets: &[Block]) {
        let Some(next) = self.next(order, block, targets) else { return };
        let mut waiting = self.waiting[next].clone();
        let before = waiting.len();
        waiting.extend(self.waiting[block].iter().chain(targets).copied().filter(|&b| b != next));
        waiting.sort_by_key(|&waiting| order.position[waiting]);
        waiting.dedup();
        self.changed |= waiting.len() > before && order.is_back_edge(block, next);
        self.waiting[next] = waiting;
    }
}

/// Joins `shape` into `known`, and says whether that changed it.
fn widen(known: &mut Option<Shape>, shape: Shape) -> bool {
    let joined = Some(known.map_or(shape, |known| known.join(shape)));
    std::mem::replace(known, joined) != joined
}
