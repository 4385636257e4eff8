//! From the IR to bytecode, in one pass.

use std::mem::offset_of;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::accesses::operands;
use super::registers::Registers;
use super::{
    Block, Bytecode, CHUNK, Edge, End, Kind, Operation, Position, Region, Register, Span, Step,
    Table,
};
use crate::analysis::Order;
use crate::guards::{Groups, Guards};
use crate::ir::{self, Function, Inst, IntOp, Op, Slot, Space, Special, Terminator, Type};
use crate::lower::position_or_push;
use crate::options::Options;
use crate::pipeline::Memory;
use crate::runtime::reach::Site;
use crate::runtime::{BlockContext, Layout};
use crate::schedule::Scheduled;

type Several = SmallVec<[Register; 4]>;

pub struct Translator<'a> {
    pub f: &'a Function,
    pub memory: &'a Memory,
    pub guards: &'a Guards<'a>,
    pub registers: Registers<'a>,
    pub code: Bytecode,
    pub sites: Vec<Site>,
    /// The accesses of the current block, and the register of each group that has been tested.
    pub groups: Groups,
    pub tested: Vec<Option<Register>>,
    /// What the current block gives back at its end.
    pub borrowed: Vec<Register>,
    order: &'a Order,
    width: u32,
    operations: FxHashMap<Operation, u32>,
    slots: SecondaryMap<Slot, u32>,
    matrix_instructions: Vec<gantry_tensor::Instruction>,
}

pub fn translate(kernel: &Scheduled, memory: Memory, options: &Options) -> (Bytecode, Layout) {
    let (f, width) = (&kernel.function, kernel.gangs.width);
    let order = Order::new(f);
    let guards = Guards::new(f, &order.blocks, &memory, options);
    let (mut slots, mut state_bytes) = (SecondaryMap::new(), 0);
    for (slot, data) in f.slots.iter() {
        slots[slot] = state_bytes;
        state_bytes += width.max(CHUNK as u32) * data.ty.max(Type::I32).bytes();
    }
    let mut t = Translator {
        f,
        memory: &memory,
        guards: &guards,
        registers: Registers::new(f, &order, &guards),
        code: Bytecode::default(),
        sites: Vec::new(),
        groups: Groups::default(),
        tested: Vec::new(),
        borrowed: Vec::new(),
        order: &order,
        width,
        operations: FxHashMap::default(),
        slots,
        matrix_instructions: Vec::new(),
    };
    for (number, region) in kernel.regions.iter().enumerate() {
        let entry = t.code.blocks.len() as u32;
        t.code.regions.push(Region { entry, stage: region.stage as u32 });
        t.registers.begin_region();
        order.region(f, number).iter().for_each(|&block| t.block(block));
    }
    let Translator {
        code,
        sites,
        matrix_instructions,
        registers: Registers { count, constants, .. },
        ..
    } = t;
    let code = Bytecode { constants, registers: count, offset: kernel.offset, ..code };
    let pointers = guards.proofs.pointers;
    (
        code,
        Layout {
            state_bytes,
            matrix_instructions,
            pointers,
            sites,
            ..memory.into_layout(kernel, &order)
        },
    )
}

impl Translator<'_> {
    fn block(&mut self, block: ir::Block) {
        let data = &self.f.blocks[block];
        self.groups = self.guards.group(&data.insts);
        self.tested = vec![None; self.groups.all.len()];
        let steps = self.span(|this| data.insts.iter().for_each(|inst| this.instruction(inst)));
        self.borrowed.drain(..).for_each(|register| self.registers.give_back(register));
        let end = match &data.end {
            Terminator::Jump(edge) | Terminator::Yield(_, edge) => End::Jump(self.edge(edge)),
            Terminator::Branch(condition, edges) => {
                End::Branch(self.registers.of(*condition), edges.each_ref().map(|it| self.edge(it)))
            }
            &Terminator::Suspend(ir::Pause { wait, offset }, point) => {
                End::Suspend { point, wait, offset }
            }
            Terminator::Return | Terminator::Exit => End::Exit,
            &Terminator::Trap(trap, offset) => End::Trap(trap, offset),
        };
        data.end.uses().for_each(|value| self.registers.release(value));
        self.code.blocks.push(Block { steps, end });
    }

    /// The steps that `write` adds.
    fn span(&mut self, write: impl FnOnce(&mut Self)) -> Span {
        let start = self.code.steps.len() as u32;
        write(self);
        Span(start, self.code.steps.len() as u32)
    }

    pub fn list(&mut self, registers: &[Register]) -> Span {
        let start = self.code.lists.len() as u32;
        self.code.lists.extend(registers);
        Span(start, self.code.lists.len() as u32)
    }

    fn edge(&mut self, edge: &ir::Edge) -> Edge {
        let params = &self.f.blocks[edge.to].params;
        let moves = || params.iter().zip(&edge.args).filter(|(param, arg)| param != arg);
        let assigned: FxHashSet<&ir::Value> = moves().map(|(param, _)| param).collect();
        let steps = self.span(|this| {
            // Parameters change all at once, so one that is passed to another is copied first.
            let mut copies = Several::new();
            let mut source = |&arg: &ir::Value| {
                let (from, ty) = (this.registers.of(arg), this.f.ty(arg));
                if !assigned.contains(&arg) {
                    return from;
                }
                let to = this.registers.borrow(ty);
                this.compute(Kind::Resize { signed: false }, [ty, ty], to, &[from]);
                copies.push(to);
                to
            };
            let sources: Several = moves().map(|(_, arg)| source(arg)).collect();
            for ((&param, _), from) in moves().zip(sources) {
                this.code.steps.push(Step::Assign { to: this.registers.of(param), from });
            }
            copies.into_iter().for_each(|copy| this.registers.give_back(copy));
        });
        Edge { to: self.order.position[self.past_empty_blocks(edge.to)], steps }
    }

    /// Lanes meet at a later block as well as at one that only leads there.
    fn past_empty_blocks(&self, mut block: ir::Block) -> ir::Block {
        while let ir::BlockData { insts, end: Terminator::Jump(edge), .. } = &self.f.blocks[block]
            && insts.is_empty()
            && edge.args.is_empty()
            && self.order.position[edge.to] > self.order.position[block]
        {
            block = edge.to;
        }
        block
    }

    fn instruction(&mut self, inst: &Inst) {
        if inst.op.is_pure() && !self.registers.is_used(inst.results[0]) {
            return;
        }
        let args: Several = operands(self.guards, inst).map(|it| self.registers.of(it)).collect();
        let results: Several = inst.results.iter().map(|&it| self.registers.define(it)).collect();
        self.steps_of(inst, &args, &results);
        operands(self.guards, inst).for_each(|value| self.registers.release(value));
        inst.results.iter().for_each(|&value| self.registers.release_if_unused(value));
    }

    fn steps_of(&mut self, inst: &Inst, args: &[Register], results: &[Register]) {
        let (f, to) = (self.f, results.first().copied().unwrap_or_default());
        let (result_type, last_type) =
            (|| f.ty(inst.results[0]), || f.ty(inst.args[inst.args.len() - 1]));
        let mut compute = |kind| self.compute(kind, [last_type(), result_type()], to, args);
        let three = || [args[0], args[1], args[2]];
        let step = match inst.op {
            Op::Int(op) => return compute(Kind::Int(op)),
            Op::Compare(test) => return compute(Kind::Compare(test)),
            Op::Select => return compute(Kind::Select),
            Op::Extend { signed } => return compute(Kind::Resize { signed }),
            Op::Truncate => return compute(Kind::Resize { signed: false }),
            Op::Float(op) => return compute(Kind::Float(op)),
            Op::FloatCompare(test) => return compute(Kind::FloatCompare(test)),
            Op::FloatResize => return compute(Kind::FloatResize),
            Op::IntToFloat { signed } => return compute(Kind::IntToFloat { signed }),
            Op::FloatToInt { signed } => return compute(Kind::FloatToInt { signed }),
            Op::FloatToWord(rounding) => return compute(Kind::FloatToWord(rounding)),
            Op::Special(special) => return self.special(special, to, result_type()),
            Op::Argument(offset) => {
                Step::Fetch { to, ty: result_type(), table: Table::Arguments, offset }
            }
            Op::Load(access) => {
                let (at, ty) = (self.reach(inst, access.space), result_type());
                return self.transfer(at, ty, results, |to, at| Step::Load { to, ty, at });
            }
            Op::Store(access) => {
                let (at, ty) = (self.reach(inst, access.space), last_type());
                return self.transfer(at, ty, &args[1..], |from, at| Step::Store { from, ty, at });
            }
            Op::Atomic(op, space) => {
                let (at, ty) = (self.reach(inst, space), result_type());
                Step::Atomic { op, to: self.list(results), args: self.list(&args[1..]), ty, at }
            }
            Op::Fence(fence) => Step::Fence(fence),
            Op::Service(service) => Step::Service { service, to, args: self.list(args) },
            Op::ActiveLanes => Step::Locate { to, what: Position::ActiveLanes },
            Op::Elect => Step::Locate { to, what: Position::IsFirst },
            Op::FirstLane => Step::FirstLane { to, from: args[0] },
            Op::Collective(kind) => Step::Collective { kind, to, args: three() },
            Op::Offer => Step::Offer(three()),
            Op::Meet(kind) => Step::Meet(kind, three()),
            Op::Receive => Step::Receive { to },
            Op::Matrix(instruction) => {
                let index = position_or_push(&mut self.matrix_instructions, instruction);
                Step::Matrix {
                    index,
                    to: self.list(results),
                    args: self.list(args),
                    offset: inst.offset,
                }
            }
            Op::Check(site) => self.check(site, args, results),
            Op::Count(site) => Step::Count { site, condition: args[0] },
            Op::Measure(site) => self.measure(site, args),
            Op::TrapIf(trap) => Step::TrapIf { condition: args[0], trap, offset: inst.offset },
            Op::Save(slot) => Step::Save { offset: self.slots[slot], from: args[0] },
            Op::Restore(slot) => Step::Restore { to, offset: self.slots[slot] },
            Op::Copy
            | Op::DirectedFma(_)
            | Op::Loose(_)
            | Op::Nan(_)
            | Op::Prefetch
            | Op::PhaseTest
            | Op::Tell(_) => {
                unreachable!("a pass takes out {:?}", inst.op)
            }
            Op::Shortcut(_) | Op::Deposit(_) | Op::Collect(_) => {
                unreachable!("{:?} is only for LLVM", inst.op)
            }
            Op::ToGeneric(_) | Op::FromGeneric(_) | Op::Pending(_) | Op::Call(_) => {
                unreachable!("a pass spells out {:?}", inst.op)
            }
        };
        self.code.steps.push(step);
    }

    fn compute(&mut self, kind: Kind, types: [Type; 2], to: Register, args: &[Register]) {
        let (operation, all) =
            (Operation { kind, from: types[0], to: types[1] }, &mut self.code.operations);
        let operation = *self.operations.entry(operation).or_insert_with(|| {
            all.push(operation);
            all.len() as u32 - 1
        });
        let args = [0, 1, 2].map(|index| args.get(index).copied().unwrap_or_default());
        self.code.steps.push(Step::Compute { operation, to, args });
    }

    fn special(&mut self, special: Special, to: Register, ty: Type) {
        let fetch = |to, table, offset: usize| Step::Fetch { to, ty, table, offset: offset as u32 };
        let field = |offset: usize| fetch(to, Table::Context, offset);
        let along = |start: usize, axis: u8| field(start + 4 * usize::from(axis));
        let locate = |what| Step::Locate { to, what };
        let step = match special {
            Special::ThreadId(axis) => locate(Position::ThreadId(axis)),
            Special::ThreadIndex => locate(Position::ThreadIndex),
            Special::Column => unreachable!("only compiled code runs strips"),
            Special::WarpLane => locate(Position::WarpLane),
            Special::GangLane => locate(Position::GangLane),
            Special::Area(Space::Local) => locate(Position::LocalArea),
            Special::GangWidth => return self.copy_constant(to, self.width),
            Special::LocalBytes => return self.copy_constant(to, self.memory.local_bytes),
            Special::DynamicShared => {
                return self.copy_constant(to, self.memory.static_shared_bytes);
            }
            Special::Area(_) => field(offset_of!(BlockContext, shared)),
            Special::BlockId(axis) => along(offset_of!(BlockContext, block_id), axis),
            Special::BlockSize(axis) => along(offset_of!(BlockContext, block), axis),
            Special::GridSize(axis) => along(offset_of!(BlockContext, grid), axis),
            Special::DynamicSharedBytes => field(offset_of!(BlockContext, dynamic_shared_bytes)),
            Special::Multiprocessor => field(offset_of!(BlockContext, multiprocessor)),
            Special::Multiprocessors => field(offset_of!(BlockContext, multiprocessors)),
            Special::AllLocal => field(offset_of!(BlockContext, local)),
            Special::AllLocalBytes => field(offset_of!(BlockContext, mapped_local_bytes)),
            Special::Lookahead => field(offset_of!(BlockContext, lookahead)),
            Special::GridId => field(offset_of!(BlockContext, grid_id)),
            Special::GridWorkspace => field(offset_of!(BlockContext, grid_workspace)),
            Special::FunctionBase => field(offset_of!(BlockContext, function_base)),
            Special::Symbol(index) => fetch(to, Table::Symbols, 8 * index as usize),
            Special::ArgumentAddress(offset) => {
                let start = self.registers.borrow(ty);
                let offset = self.registers.constant(ty, offset.into());
                let arguments = fetch(start, Table::Context, offset_of!(BlockContext, arguments));
                self.code.steps.push(arguments);
                self.compute(Kind::Int(IntOp::Add), [ty, ty], to, &[start, offset]);
                return self.registers.give_back(start);
            }
        };
        self.code.steps.push(step);
    }

    fn copy_constant(&mut self, to: Register, word: u32) {
        let from = self.registers.constant(Type::I32, word.into());
        self.compute(Kind::Resize { signed: false }, [Type::I32; 2], to, &[from]);
    }
}
