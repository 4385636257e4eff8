//! What the code reads from its [`BlockContext`], and what it asks the runtime to do.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::Lanes;
use super::opcodes::{Cast, Intrinsic, Test};
use super::writer::{Memory, Odds, Reg, Ty, Writer};
use crate::ir::{IntOp, Op, Space, Special, Value};
use crate::options::BlockShape;
use crate::runtime::check::Report;
use crate::runtime::{BlockContext, Debugger, Exchange, Service, Trap, WARP};

/// The function's pointer parameters, and what it loads once.
pub struct Context {
    pub block: Reg,
    /// A parameter only if the kernel is resumable.
    pub exchange: Reg,
    /// For collectives that need the runtime but no pause.
    pub own_exchange: Reg,
    pub report: Reg,
    pub shared: Reg,
    pub windows: Reg,
    pub size: [Reg; 3],
    arguments: Reg,
    symbols: Reg,
    local: Reg,
    pub state: Reg,
    service_args: Reg,
}

impl Context {
    pub fn new(w: &Writer, shape: BlockShape, argument_bytes: u64) -> Self {
        let block = w.fresh(Ty::PTR);
        let field = |ty: Ty, offset: usize| w.load(ty, w.offset(block, offset), Memory::Constant);
        let size = [0, 1, 2].map(|axis| match shape {
            BlockShape::Exact(size) | BlockShape::Strip(size) => Ty::I32.of(size[axis].into()),
            BlockShape::Line if axis > 0 => Ty::I32.of(1),
            _ => field(Ty::I32, offset_of!(BlockContext, block) + 4 * axis),
        });
        // Once LLVM may read arguments early, it moves what is computed from them out of the loop
        // over gangs, even from behind a bounds test.
        let arguments = w.value(
            Ty::PTR,
            format_args!(
                "load ptr, {}{}, !dereferenceable !{{i64 {argument_bytes}}}",
                w.offset(block, offset_of!(BlockContext, arguments)),
                Memory::Constant
            ),
        );
        Self {
            block,
            exchange: w.fresh(Ty::PTR),
            own_exchange: w.alloca(Ty::int(8).times(size_of::<Exchange>() as u32)),
            report: w.alloca(Ty::int(8).times(size_of::<Report>() as u32)),
            shared: field(Ty::PTR, offset_of!(BlockContext, shared)),
            windows: field(Ty::PTR, offset_of!(BlockContext, windows)),
            size,
            arguments,
            symbols: field(Ty::PTR, offset_of!(BlockContext, symbols)),
            local: field(Ty::PTR, offset_of!(BlockContext, local)),
            state: field(Ty::PTR, offset_of!(BlockContext, state)),
            service_args: w.alloca(Ty::I64.times(8)),
        }
    }
}

/// One gang's place in its block.
#[derive(Clone, Copy)]
pub struct Gang {
    /// The index of the thread in lane 0.
    pub thread_index: Reg,
    /// Its id, if gangs follow rows.
    pub thread_id: [Reg; 3],
    /// The lanes that hold a thread.
    pub occupied: Reg,
    pub local: Reg,
    pub state: Reg,
}

impl Default for Gang {
    fn default() -> Self {
        let (word, pointer) = (Ty::I32.poison(), Ty::PTR.poison());
        Self {
            thread_index: word,
            thread_id: [word; 3],
            occupied: word,
            local: pointer,
            state: pointer,
        }
    }
}

impl Emitter<'_> {
    pub fn field(&self, ty: Ty, offset: usize) -> Reg {
        self.w.load(ty, self.w.offset(self.context.block, offset), Memory::Constant)
    }

    /// The size of the block's shared memory.
    pub fn shared_bytes(&self) -> Reg {
        let dynamic = self.field(Ty::I32, offset_of!(BlockContext, dynamic_shared_bytes));
        self.w.add(dynamic, self.memory.static_shared_bytes)
    }

    fn gangs_over(&self, threads: Reg) -> Reg {
        self.w.udiv(self.w.add(threads, self.width - 1), self.width)
    }

    pub fn gang_count(&self) -> Reg {
        let (w, [x, y, z]) = (self.w, self.context.size);
        if self.kernel.gangs.follow_rows {
            w.mul(self.gangs_over(x), w.mul(y, z))
        } else {
            self.gangs_over(w.mul(x, w.mul(y, z)))
        }
    }

    pub fn locate_gang(&self, number: Reg) -> Gang {
        let (w, [x, y, z], zero) = (self.w, self.context.size, Ty::I32.of(0));
        let one_row = y.constant() == Some(1) && z.constant() == Some(1);
        let (row, column, row_length) = if self.kernel.gangs.follow_rows && !one_row {
            let per_row = self.gangs_over(x);
            (w.udiv(number, per_row), w.urem(number, per_row), x)
        } else {
            (zero, number, w.mul(x, w.mul(y, z)))
        };
        let first = w.mul(column, self.width);
        let occupied = if self.kernel.gangs.are_full() {
            super::Mask::full(self.width).bits
        } else {
            self.low_bits(w.resize(w.sub(row_length, first), 64, false))
        };
        let area =
            |start: Reg, bytes: u32| w.offset(start, w.mul(w.resize(number, 64, false), bytes));
        let plane =
            if z.constant() == Some(1) { [row, zero] } else { [w.urem(row, y), w.udiv(row, y)] };
        Gang {
            thread_index: w.add(w.mul(row, x), first),
            thread_id: [first, plane[0], plane[1]],
            occupied,
            local: area(self.context.local, self.width * self.memory.local_bytes),
            state: area(self.context.state, self.state.bytes),
        }
    }

    /// The mask of the first `count` lanes, for any signed 64-bit `count`.
    pub fn low_bits(&self, count: Reg) -> Reg {
        let w = self.w;
        let count = w.intrinsic(Intrinsic::Smax, &[count, Ty::I64.of(0)]);
        let below = |count: Reg| w.sub(w.shl(Ty::I64.of(1), count), 1);
        if self.width == 64 {
            return w.select(w.compare(Test::Ugt, count, 63), -1, below(count));
        }
        w.resize(
            below(w.intrinsic(Intrinsic::Smin, &[count, Ty::I64.of(self.width.into())])),
            32,
            false,
        )
    }

    pub fn special(&self, special: Special, result: Value) -> Lanes {
        let (w, context) = (self.w, &self.context);
        let axis_of = |start: usize, axis: u8| self.field(Ty::I32, start + 4 * usize::from(axis));
        let address = |pointer: Reg| w.cast(Cast::Ptrtoint, pointer, Ty::I64);
        Lanes::uniform(match special {
            Special::ThreadId(_) | Special::ThreadIndex | Special::WarpLane | Special::GangLane => {
                return self.thread_position(special, result);
            }
            Special::Column => return Lanes::Linear { base: self.gang.thread_id[0], stride: 1 },
            Special::GangWidth => Ty::I32.of(self.width.into()),
            Special::Area(Space::Local) => address(self.gang.local),
            Special::Area(_) => address(context.shared),
            Special::LocalBytes => Ty::I32.of(self.memory.local_bytes.into()),
            Special::BlockId(axis) => self.block_id(axis),
            Special::BlockSize(axis) => context.size[usize::from(axis)],
            Special::GridSize(axis) => axis_of(offset_of!(BlockContext, grid), axis),
            Special::DynamicShared => Ty::I32.of(self.memory.static_shared_bytes.into()),
            Special::DynamicSharedBytes => {
                self.field(Ty::I32, offset_of!(BlockContext, dynamic_shared_bytes))
            }
            Special::Multiprocessor => {
                self.field(Ty::I32, offset_of!(BlockContext, multiprocessor))
            }
            Special::Multiprocessors => {
                self.field(Ty::I32, offset_of!(BlockContext, multiprocessors))
            }
            Special::AllLocal => address(context.local),
            Special::AllLocalBytes => {
                self.field(Ty::I64, offset_of!(BlockContext, mapped_local_bytes))
            }
            Special::Lookahead => self.field(Ty::I64, offset_of!(BlockContext, lookahead)),
            Special::GridId => self.field(Ty::I64, offset_of!(BlockContext, grid_id)),
            Special::GridWorkspace => self.field(Ty::I64, offset_of!(BlockContext, grid_workspace)),
            Special::FunctionBase => self.field(Ty::I64, offset_of!(BlockContext, function_base)),
            Special::ArgumentAddress(offset) => address(w.offset(context.arguments, offset)),
            Special::Symbol(index) => {
                w.load(Ty::I64, w.offset(context.symbols, 8 * index), Memory::Constant)
            }
        })
    }

    fn thread_position(&self, special: Special, result: Value) -> Lanes {
        let (shape, first) = (self.shape(result), self.gang.thread_index);
        let position = match special {
            Special::ThreadId(axis) if self.kernel.gangs.follow_rows => {
                self.gang.thread_id[usize::from(axis)]
            }
            _ if shape.stride().is_some() => self.position(special, first),
            _ => self.position(special, self.counting(first, 1)),
        };
        super::lanes::from_parts(shape, &[position])
    }

    /// The same for the thread or threads with this index in the block.
    pub fn position(&self, special: Special, index: Reg) -> Reg {
        let w = self.w;
        let [x, y, _] =
            self.context.size.map(|size| index.ty.lanes.map_or(size, |lanes| w.splat(size, lanes)));
        match special {
            Special::ThreadId(0) => w.urem(index, x),
            Special::ThreadId(1) => w.urem(w.udiv(index, x), y),
            Special::ThreadId(_) => w.udiv(index, w.mul(x, y)),
            Special::WarpLane => w.urem(index, WARP),
            Special::GangLane => Ty::I32.of(0),
            _ => index,
        }
    }

    pub fn argument(&self, offset: u32, ty: Ty) -> Lanes {
        Lanes::uniform(self.w.load(
            ty,
            self.w.offset(self.context.arguments, offset),
            Memory::Constant,
        ))
    }

    pub fn service(&self, service: Service, args: &[Value]) -> Lanes {
        let (w, array) = (self.w, self.context.service_args);
        let function = self.field(Ty::PTR, offset_of!(BlockContext, service));
        let call = || {
            let block = self.context.block;
            w.value(
                Ty::I64,
                format_args!("call i64 {function:#}({block}, i32 {}, {array})", service as u32),
            )
        };
        w.store(Ty::I64.times(8).of(0), array, Memory::Private);
        if service == Service::Nanoseconds {
            // The lanes of a warp read the clock at one instant.
            return Lanes::Vector(w.splat(call(), self.width));
        }
        let args: Vec<Reg> = args.iter().map(|&arg| self.vector(arg)).collect();
        Lanes::Vector(self.collect_lanes(Ty::I64, |lane| {
            for (index, &arg) in args.iter().enumerate() {
                w.store(w.extract(arg, lane), w.offset(array, 8 * index), Memory::Private);
            }
            call()
        }))
    }

    pub fn trap_if(&self, condition: Value, trap: Trap, offset: u32) {
        let (w, after) = (self.w, self.w.label());
        // Each part of a conjunction is only computed if those before it hold somewhere.
        let parts = self.facts.definitions[condition].filter(|it| it.op == Op::Int(IntOp::And));
        let mut culprits = self.mask.bits;
        for &part in parts.map_or(&[condition][..], |it| &it.args) {
            let suspected = w.label();
            culprits = w.and(self.bits(part), culprits);
            w.branch(w.eq(culprits, 0), Odds::NearlyAlways, after, suspected);
            w.start(suspected);
        }
        self.trap(trap, offset);
        w.start(after);
    }

    /// Reports a trap, and returns to the runtime.
    pub fn trap(&self, trap: Trap, offset: u32) {
        let w = self.w;
        self.show_line(offset, true);
        self.stop_if(Debugger::Present, || ());
        let fields = [
            (offset_of!(BlockContext, trap), trap as u32),
            (offset_of!(BlockContext, trap_offset), offset),
        ];
        for (field, value) in fields {
            w.store(Ty::I32.of(value.into()), w.offset(self.context.block, field), Memory::Private);
        }
        w.line(format_args!("ret {}", if self.kernel.lockstep { "void" } else { "i32 0" }));
        w.at(None);
    }
}
