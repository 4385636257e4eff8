//! The compiler's own form of a kernel: what one thread does, in a few dozen operations.
//!
//! Values are plain bits; an operation says whether it reads them as integers or floats. The
//! lowering assigns a value as often as PTX assigns a register. [`crate::passes::normalize::ssa`] then gives
//! each value one definition, with block parameters where paths meet.

mod builder;
mod evaluate;
mod op;
mod set;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use builder::Builder;
pub use evaluate::evaluate;
pub use op::*;
pub use set::Set;

use crate::runtime::{Trap, Wait};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// Memory that carries a value from one region to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

pub type Definitions<'f> = SecondaryMap<Value, Option<&'f Inst>>;
pub type Values = SmallVec<[Value; 4]>;

/// The size of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Type {
    I1,
    I8,
    I16,
    I32,
    I64,
}

#[expect(missing_docs, reason = "the names say it")]
impl Type {
    pub fn of_bytes(bytes: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|ty| ty.bytes() == bytes)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 => 32,
            Self::I64 => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The low bits of `bits` as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    /// Where in the PTX source it came from.
    pub offset: u32,
}

impl Inst {
    pub fn copy(to: Value, from: Value) -> Self {
        Self { op: Op::Copy, args: [from][..].into(), results: [to][..].into(), offset: 0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub to: Block,
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, args: Vec::new() }
    }
}

/// A place where a thread lets others run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub wait: Wait,
    pub offset: u32,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch(Value, [Edge; 2]),
    /// A jump with a pause on the way.
    Yield(Pause, Edge),
    /// What a yield becomes once the kernel is cut into regions. It names the next region.
    Suspend(Pause, u32),
    /// Leaves a device function. None is left once calls are resolved.
    Return,
    #[default]
    Exit,
    Trap(Trap, u32),
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) | Self::Yield(_, edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) | Self::Yield(_, edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            _ => &mut [],
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = Block> + '_ {
        self.edges().iter().map(|edge| edge.to)
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        let args = self.edges().iter().flat_map(|edge| edge.args.iter().copied());
        self.condition().into_iter().chain(args)
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Self::Branch(condition, _) = self {
            *condition = map(*condition);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub end: Terminator,
}

impl BlockData {
    pub fn is_empty(&self) -> bool {
        self.params.is_empty() && self.insts.is_empty()
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> + '_ {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.end.uses())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub ty: Type,
    /// Whether a gang's lanes always fill it together, so that it can keep the value's shape.
    pub whole: bool,
    /// Whether all threads of a block in lockstep fill it alike, so that one copy serves them all.
    pub common: bool,
}

#[derive(Clone, Copy, Debug)]
struct ValueData {
    ty: Type,
    constant: Option<u64>,
}

/// A kernel, with everything that it calls.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The first block of each region. There is one until the kernel is cut.
    pub entries: Vec<Block>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The size of each [symbol](Special::Symbol), or 0 where that is not known.
    pub symbol_bytes: Vec<u64>,
    values: PrimaryMap<Value, ValueData>,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Function {
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// A block that takes the same parameters as `to` and passes them on.
    pub fn new_forwarder(&mut self, to: Block) -> Block {
        let like = self.blocks[to].params.clone();
        let params: Vec<Value> = like.into_iter().map(|param| self.new_like(param)).collect();
        let end = Terminator::Jump(Edge { to, args: params.clone() });
        self.blocks.push(BlockData { params, insts: Vec::new(), end })
    }

    /// Copies blocks, with new values for those that they define. Returns the copy of each.
    pub fn copy_blocks(&mut self, blocks: &[Block]) -> FxHashMap<Block, Block> {
        let copies: FxHashMap<Block, Block> =
            blocks.iter().map(|&b| (b, self.new_block())).collect();
        let defined: Vec<Value> =
            blocks.iter().flat_map(|&b| self.blocks[b].definitions()).collect();
        let new: FxHashMap<Value, Value> =
            defined.into_iter().map(|v| (v, self.new_like(v))).collect();
        let rename = |value: Value| new.get(&value).copied().unwrap_or(value);
        for &block in blocks {
            let mut data = self.blocks[block].clone();
            let operands =
                data.insts.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.results));
            operands.chain(&mut data.params).for_each(|value| *value = rename(*value));
            data.end.map_uses(rename);
            for edge in data.end.edges_mut() {
                edge.to = copies.get(&edge.to).copied().unwrap_or(edge.to);
            }
            self.blocks[copies[&block]] = data;
        }
        copies
    }

    /// Moves the instructions from `index` on, and the terminator, to a new block that follows.
    pub fn split(&mut self, block: Block, index: usize) -> Block {
        let insts = self.blocks[block].insts.split_off(index);
        let end = std::mem::take(&mut self.blocks[block].end);
        let rest = self.blocks.push(BlockData { params: Vec::new(), insts, end });
        self.blocks[block].end = Terminator::Jump(rest.into());
        rest
    }

    /// The instruction that gives each value of these blocks.
    pub fn definitions(&self, blocks: &[Block]) -> Definitions<'_> {
        let mut all = Definitions::new();
        for inst in blocks.iter().flat_map(|&block| &self.blocks[block].insts) {
            inst.results.iter().for_each(|&result| all[result] = Some(inst));
        }
        all
    }

    /// `x` and `c`, if `value` is `x op c` for a constant `c`.
    pub fn with_constant(
        &self,
        definitions: &Definitions<'_>,
        op: IntOp,
        value: Value,
    ) -> Option<(Value, u64)> {
        let inst = definitions[value].filter(|inst| inst.op == Op::Int(op))?;
        Some((inst.args[0], self.constant(inst.args[1])?))
    }

    /// Each parameter that `block` passes something to, with what it passes.
    pub fn passed_by(&self, block: Block) -> impl Iterator<Item = (Value, Value)> {
        let edges = self.blocks[block].end.edges().iter();
        edges.flat_map(|edge| {
            self.blocks[edge.to].params.iter().copied().zip(edge.args.iter().copied())
        })
    }

    /// Points the edges that go from `from` to `old` at `new`.
    pub fn redirect(&mut self, from: Block, old: Block, new: Block) {
        for edge in self.blocks[from].end.edges_mut().iter_mut().filter(|edge| edge.to == old) {
            edge.to = new;
        }
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, constant: None })
    }

    pub fn new_like(&mut self, value: Value) -> Value {
        self.new_value(self.ty(value))
    }

    /// Constants are values that need no definition.
    pub fn int(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.ones();
        let data = ValueData { ty, constant: Some(bits) };
        *self.constants.entry((ty, bits)).or_insert_with(|| self.values.push(data))
    }

    /// How many have ever been made.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.values[value].constant
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.constant(value).is_some()
    }
}
