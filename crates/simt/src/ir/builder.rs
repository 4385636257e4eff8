//! Appends instructions to a block.

use std::cell::{Cell, RefCell};

use super::*;
use crate::runtime::Service;

/// Its methods take `&self`, so that calls nest like the expressions that they build.
pub struct Builder<'f> {
    function: RefCell<&'f mut Function>,
    block: Cell<Block>,
    /// The source offset given to new instructions.
    pub offset: Cell<u32>,
}

/// A value, or a literal that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn typed(self, b: &Builder<'_>, ty: Type) -> Value;
}

impl Operand for Value {
    fn typed(self, _: &Builder<'_>, _: Type) -> Value {
        self
    }
}

macro_rules! integer_operands {
    ($($int:ty),*) => {$(
        impl Operand for $int {
            fn typed(self, b: &Builder<'_>, ty: Type) -> Value {
                b.int(ty, self as u64)
            }
        }
    )*};
}
integer_operands!(i32, u32, i64, u64);

impl Operand for f64 {
    fn typed(self, b: &Builder<'_>, ty: Type) -> Value {
        b.real(ty, self)
    }
}

macro_rules! binary_methods {
    ($($name:ident: $op:expr;)*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.binary($op, a, b)
        }
    )*};
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function: RefCell::new(function), block: Cell::new(block), offset: Cell::new(0) }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.borrow().ty(value)
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.function.borrow().constant(value)
    }

    pub fn new_value(&self, ty: Type) -> Value {
        self.function.borrow_mut().new_value(ty)
    }

    pub fn new_block(&self) -> Block {
        self.function.borrow_mut().new_block()
    }

    /// Ends the current block and goes on in `next`.
    pub fn end(&self, end: Terminator, next: Block) {
        self.function.borrow_mut().blocks[self.block.replace(next)].end = end;
    }

    /// Ends the current block. What follows is unreachable until something jumps to it.
    pub fn leave(&self, end: Terminator) {
        self.end(end, self.new_block());
    }

    pub fn fall_into(&self, next: Block) {
        self.end(Terminator::Jump(next.into()), next);
    }

    /// Goes on in a block whose parameters start as `firsts`. Returns it and them.
    pub fn begin_loop<const N: usize>(&self, firsts: [Value; N]) -> (Block, [Value; N]) {
        let (header, params) = (self.new_block(), firsts.map(|it| self.new_value(self.ty(it))));
        self.function.borrow_mut().blocks[header].params = params.into();
        self.end(Terminator::Jump(Edge { to: header, args: firsts.into() }), header);
        (header, params)
    }

    /// Jumps to `target` if `condition` holds, and otherwise goes on in a new block.
    pub fn branch_if(&self, condition: Value, target: Block) {
        let next = self.new_block();
        self.end(Terminator::Branch(condition, [target.into(), next.into()]), next);
    }

    pub fn trap(&self, trap: Trap) {
        self.leave(Terminator::Trap(trap, self.offset.get()));
    }

    pub fn trap_if(&self, condition: Value, trap: Trap) {
        let failed = self.new_block();
        self.function.borrow_mut().blocks[failed].end = Terminator::Trap(trap, self.offset.get());
        self.branch_if(condition, failed);
    }

    /// Traps unless `x` is a multiple of `align`.
    pub fn demand_alignment(&self, x: Value, align: u32, trap: Trap) {
        self.push(Op::TrapIf(trap), &[self.ne(self.and(x, align - 1), 0)], &[]);
    }

    pub fn pause(&self, wait: Wait) {
        let next = self.new_block();
        self.end(Terminator::Yield(Pause { wait, offset: self.offset.get() }, next.into()), next);
    }

    pub fn push(&self, op: Op, args: &[Value], results: &[Value]) {
        let offset = self.offset.get();
        let inst = Inst { op, args: args.into(), results: results.into(), offset };
        self.function.borrow_mut().blocks[self.block.get()].insts.push(inst);
    }

    pub fn emit(&self, op: Op, args: &[Value], ty: Type) -> Value {
        let result = self.new_value(ty);
        self.push(op, args, &[result]);
        result
    }

    pub fn assign(&self, to: Value, from: impl Operand) {
        self.push(Op::Copy, &[from.typed(self, self.ty(to))], &[to]);
    }

    pub fn int(&self, ty: Type, bits: u64) -> Value {
        self.function.borrow_mut().int(ty, bits)
    }

    pub fn word(&self, bits: u32) -> Value {
        self.int(Type::I32, bits.into())
    }

    /// The `f32` or `f64` nearest to `value`.
    pub fn real(&self, ty: Type, value: f64) -> Value {
        self.int(
            ty,
            if ty == Type::I64 { value.to_bits() } else { (value as f32).to_bits().into() },
        )
    }

    pub fn special(&self, special: Special) -> Value {
        use Special::*;
        let wide = matches!(
            special,
            Area(_)
                | AllLocal
                | AllLocalBytes
                | Lookahead
                | GridId
                | GridWorkspace
                | FunctionBase
                | ArgumentAddress(_)
                | Symbol(_)
        );
        self.emit(Op::Special(special), &[], if wide { Type::I64 } else { Type::I32 })
    }

    pub fn unary(&self, op: Op, a: Value) -> Value {
        self.emit(op, &[a], self.ty(a))
    }

    pub fn binary(&self, op: Op, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        let is_test = matches!(op, Op::Compare(_) | Op::FloatCompare(_));
        let (b, result) = (b.typed(self, ty), if is_test { Type::I1 } else { ty });
        // A condition that is known spares the caller the code that it would skip.
        if result == Type::I1
            && let (Some(a), Some(b)) = (self.constant(a), self.constant(b))
            && let Some(bits) = evaluate(op, ty, &[a, b])
        {
            return self.int(result, bits);
        }
        self.emit(op, &[a, b], result)
    }

    binary_methods! {
        add: Op::Int(IntOp::Add);
        sub: Op::Int(IntOp::Sub);
        mul: Op::Int(IntOp::Mul);
        and: Op::Int(IntOp::And);
        or: Op::Int(IntOp::Or);
        xor: Op::Int(IntOp::Xor);
        shl: Op::Int(IntOp::Shl);
        lshr: Op::Int(IntOp::Shr { signed: false });
        ashr: Op::Int(IntOp::Shr { signed: true });
        umin: Op::Int(IntOp::Min { signed: false });
        smin: Op::Int(IntOp::Min { signed: true });
        smax: Op::Int(IntOp::Max { signed: true });
        eq: Op::Compare(IntTest::Equal);
        ult: Op::Compare(IntTest::Less { signed: false });
        slt: Op::Compare(IntTest::Less { signed: true });
        fadd: Op::Float(FloatOp::Add);
        fsub: Op::Float(FloatOp::Sub);
        fmul: Op::Float(FloatOp::Mul);
        fdiv: Op::Float(FloatOp::Div);
        feq: Op::FloatCompare(FloatTest::Equal);
        fne: Op::FloatCompare(FloatTest::NotEqual);
        flt: Op::FloatCompare(FloatTest::Less);
        fle: Op::FloatCompare(FloatTest::LessEqual);
        unordered: Op::FloatCompare(FloatTest::Unordered);
    }

    pub fn not(&self, a: Value) -> Value {
        self.xor(a, -1)
    }

    pub fn neg(&self, a: Value) -> Value {
        self.sub(self.int(self.ty(a), 0), a)
    }

    pub fn ne(&self, a: Value, b: impl Operand) -> Value {
        self.not(self.eq(a, b))
    }

    pub fn less(&self, a: Value, b: impl Operand, signed: bool) -> Value {
        self.binary(Op::Compare(IntTest::Less { signed }), a, b)
    }

    pub fn fgt(&self, a: Value, b: impl Operand) -> Value {
        self.flt(b.typed(self, self.ty(a)), a)
    }

    pub fn is_nan(&self, a: Value) -> Value {
        self.unordered(a, a)
    }

    pub fn fneg(&self, a: Value) -> Value {
        self.unary(Op::Float(FloatOp::Neg), a)
    }

    pub fn fabs(&self, a: Value) -> Value {
        self.unary(Op::Float(FloatOp::Abs), a)
    }

    pub fn fma(&self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let ty = self.ty(a);
        self.emit(Op::Float(FloatOp::Fma), &[a, b.typed(self, ty), c.typed(self, ty)], ty)
    }

    pub fn select(&self, condition: Value, yes: impl Operand, no: Value) -> Value {
        let ty = self.ty(no);
        self.emit(Op::Select, &[condition, yes.typed(self, ty), no], ty)
    }

    /// Extends or truncates to `ty`.
    pub fn resize(&self, a: Value, ty: Type, signed: bool) -> Value {
        match self.ty(a).cmp(&ty) {
            std::cmp::Ordering::Less => self.emit(Op::Extend { signed }, &[a], ty),
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.emit(Op::Truncate, &[a], ty),
        }
    }

    /// Zero-extends or truncates to `ty`.
    pub fn cast(&self, a: Value, ty: Type) -> Value {
        self.resize(a, ty, false)
    }

    /// Joins equal parts into a value of type `ty`, the first lowest.
    pub fn pack(&self, parts: &[Value], ty: Type) -> Value {
        let shifted = parts.iter().zip(0u32..).map(|(&part, index)| match index {
            0 => self.cast(part, ty),
            _ => self.shl(self.cast(part, ty), index * self.ty(part).bits()),
        });
        shifted.reduce(|low, high| self.or(low, high)).unwrap_or_else(|| self.int(ty, 0))
    }

    /// Part number `index` of `whole`, counted from the low end in parts of type `ty`.
    pub fn part(&self, whole: Value, ty: Type, index: u32) -> Value {
        // A shift by nothing would count as a look at a float's bits.
        self.cast(if index == 0 { whole } else { self.lshr(whole, index * ty.bits()) }, ty)
    }

    pub fn load(&self, access: Access, address: Value, ty: Type) -> Value {
        self.emit(Op::Load(access), &[address], ty)
    }

    pub fn store(&self, access: Access, address: Value, value: Value) {
        self.push(Op::Store(access), &[address, value], &[]);
    }

    pub fn service(&self, service: Service, args: &[Value]) -> Value {
        let args: Values = args.iter().map(|&arg| self.cast(arg, Type::I64)).collect();
        self.emit(Op::Service(service), &args, Type::I64)
    }

    /// `operand` as a value of the same type as `model`.
    pub fn like(&self, model: Value, operand: impl Operand) -> Value {
        operand.typed(self, self.ty(model))
    }
}
