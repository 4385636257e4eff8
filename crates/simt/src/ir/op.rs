//! The operations.
#![expect(missing_docs, reason = "bytecode shares the arithmetic, whose names say what it does")]

use serde::{Deserialize, Serialize};

use super::Slot;
use crate::runtime::{Collective, Service, Trap};

/// What an instruction does. A result's type is that of the first operand unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Assigns a value. None is left in SSA form.
    Copy,
    Int(IntOp),
    Compare(IntTest),
    /// `(condition, if true, if false)`
    Select,
    /// Widens to the result's type.
    Extend {
        signed: bool,
    },
    Truncate,
    /// Arithmetic on 32- or 64-bit floats, rounded to nearest.
    Float(FloatOp),
    /// An `f32` fused multiply-add with another rounding. It is expanded, except for AVX-512.
    DirectedFma(Rounding),
    /// Arithmetic that ptxas may fuse. None is left after [`crate::passes::normalize::fuse`].
    Loose(Loose),
    /// Gives its `f32` operand. None is left after [`crate::passes::normalize::nans`].
    Nan(Nan),
    FloatCompare(FloatTest),
    /// Between IEEE formats, rounded to nearest: 16 and 32 bits, or 32 and 64.
    FloatResize,
    IntToFloat {
        signed: bool,
    },
    /// Toward zero. Out of range, the result is some integer.
    FloatToInt {
        signed: bool,
    },
    /// From an `f32` to the nearest `s32` in range. A NaN gives 0.
    FloatToWord(Rounding),
    Special(Special),
    /// The kernel argument at this offset.
    Argument(u32),
    /// Turns a 32-bit shared or local offset into an address.
    ToGeneric(Space),
    FromGeneric(Space),
    /// `(address)`: reads one adjacent element for each result.
    Load(Access),
    /// `(address, elements...)`
    Store(Access),
    /// `(address, operand)`, or `(address, expected, new)`. Gives the old contents.
    ///
    /// An exchange with two results moves 128 bits, and each operand is then two values, low first.
    Atomic(AtomicOp, Space),
    /// `(address, distance)`: hints that memory so far beyond the address will be wanted.
    Prefetch,
    Fence(Fence),
    /// Made only for LLVM, by [`crate::passes::optimize::shortcuts`] and [`crate::passes::optimize::whole_gangs`].
    Shortcut(Shortcut),
    /// Takes and gives 64-bit values.
    Service(Service),
    /// The lanes that run this instruction together.
    ActiveLanes,
    /// Whether this is the lowest of those lanes.
    Elect,
    /// The operand as the lowest of those lanes has it, or the one that a second operand names.
    FirstLane,
    /// `(value, lane)`: leaves one lane of the result with this number. Both operands are uniform.
    Deposit(u32),
    /// That result. Both are made only for LLVM, by [`crate::passes::optimize::lane_loops`].
    Collect(u32),
    /// `(members, value, operand)`, among lanes that are all here.
    Collective(Collective),
    /// `(members, value, operand)`: hands the runtime the operands of the yield that follows.
    Offer,
    /// As `Offer`, but a whole warp does the collective at once, and does not yield.
    Meet(Collective),
    /// The result of the last `Offer` or `Meet`.
    Receive,
    /// Takes and gives the words that the instruction says, in all lanes of a warp at once.
    Matrix(gantry_tensor::Instruction),
    /// Reports to the runtime from the site with this index. See [`crate::passes::instrument::check`].
    Check(u32),
    /// `(condition)`: adds the threads in which it holds to the [counter](crate::runtime::count) with this index.
    Count(u32),
    /// `(condition, address)`: the lanes in which it holds make a request at that counter's site.
    Measure(u32),
    /// `(condition)`: as a branch to a trap, but the analyses see no control flow.
    TrapIf(Trap),
    /// None is left after [`crate::passes::normalize::pending`].
    Pending(Pending),
    /// `(shared offset, token)`: whether an `mbarrier` has left the token's phase. None is left after
    /// [`crate::passes::normalize::phases`].
    PhaseTest,
    /// Made only for [`crate::passes::instrument::check`], which leaves none.
    Tell(Tell),
    /// Calls the body with this index. None is left once calls are resolved.
    Call(u32),
    Save(Slot),
    Restore(Slot),
}

impl Op {
    /// Whether the result depends on nothing but the operands and the thread. These never fail.
    pub fn is_pure(self) -> bool {
        matches!(
            self,
            Self::Copy
                | Self::Int(_)
                | Self::Compare(_)
                | Self::Select
                | Self::Extend { .. }
                | Self::Truncate
                | Self::Float(_)
                | Self::DirectedFma(_)
                | Self::Loose(_)
                | Self::Nan(_)
                | Self::FloatCompare(_)
                | Self::FloatResize
                | Self::IntToFloat { .. }
                | Self::FloatToInt { .. }
                | Self::FloatToWord(_)
                | Self::Special(_)
                | Self::Argument(_)
                | Self::ToGeneric(_)
                | Self::FromGeneric(_)
        )
    }

    /// Whether it can tell which lanes of a warp run it together.
    pub fn sees_lanes(self) -> bool {
        match self {
            Self::Load(access) | Self::Store(access) => access.volatile,
            _ => matches!(self, Self::ActiveLanes | Self::Matrix(_)),
        }
    }

    /// Whether it must run even if nothing uses its results.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => access.volatile,
            Self::Matrix(instruction) => instruction.has_effect(),
            Self::ActiveLanes | Self::Receive | Self::Restore(_) => false,
            Self::Elect | Self::FirstLane => false,
            _ => !self.is_pure(),
        }
    }
}

/// Integer arithmetic. It wraps, a shift by the width or more shifts everything out, and a
/// division by zero gives all ones, with the dividend as its remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    MulHigh { signed: bool },
    Div { signed: bool },
    Rem { signed: bool },
    Min { signed: bool },
    Max { signed: bool },
    And,
    Or,
    Xor,
    Shl,
    Shr { signed: bool },
    CountOnes,
    LeadingZeros,
    ReverseBits,
}

impl IntOp {
    pub fn is_commutative(self) -> bool {
        use IntOp::*;
        matches!(self, Add | Mul | MulHigh { .. } | Min { .. } | Max { .. } | And | Or | Xor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntTest {
    Equal,
    Less { signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Sqrt,
    Neg,
    Abs,
    /// Replaces a subnormal with a zero of the same sign. All other bits stay, a NaN's too.
    Flush,
    /// The lesser or greater, with -0 below +0. A NaN loses.
    Extreme {
        greater: bool,
    },
    /// `(value, bound)`. A value that is NaN stays so.
    AtLeast,
    AtMost,
    /// Clamps to `[+0, 1]`, with NaN going to 0.
    Saturate,
    ToIntegral(Rounding),
}

/// A `mul`, `add`, `sub` or `neg` of PTX that names no rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loose {
    pub op: FloatOp,
    /// Whether its values hold two elements each.
    pub is_pair: bool,
    /// Otherwise the elements have the IEEE format of their size.
    pub is_bfloat: bool,
    pub flush: bool,
    pub saturate: bool,
    /// The same for instructions that ptxas keeps in one basic block.
    pub stretch: u32,
}

/// What is known of a value's bits if it is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nan {
    /// They are the GPU's, whatever the operand's are.
    Canonical,
    /// They do not matter.
    Ignored,
}

/// All but `Unordered` are false if an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatTest {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Unordered,
}

/// Numbered as [`Service::FmaF64`] takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Nearest = 0,
    Zero = 1,
    Down = 2,
    Up = 3,
}

/// What a thread knows without reading memory. Addresses have 64 bits, and the rest 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadId(u8),
    /// The thread's place in its block, with x varying fastest.
    ThreadIndex,
    /// The thread's x in its grid. Made only for LLVM, by [`crate::passes::optimize::strips`].
    Column,
    /// The thread's place in its warp.
    WarpLane,
    /// The thread's place in its gang.
    GangLane,
    GangWidth,
    /// The address of the block's shared memory or of the gang's local memory.
    Area(Space),
    /// The size of one thread's local memory.
    LocalBytes,
    /// The address of all gangs' local memory, and the size of its mapping.
    AllLocal,
    AllLocalBytes,
    BlockId(u8),
    BlockSize(u8),
    GridSize(u8),
    /// The offset at which dynamic shared memory starts.
    DynamicShared,
    DynamicSharedBytes,
    Multiprocessor,
    Multiprocessors,
    /// See [`BlockContext::lookahead`](crate::runtime::BlockContext::lookahead).
    Lookahead,
    GridId,
    GridWorkspace,
    FunctionBase,
    /// The address of the kernel argument at this offset.
    ArgumentAddress(u32),
    /// The address of the layout's symbol with this index.
    Symbol(u32),
}

impl Special {
    /// Whether two threads of a block can have different values.
    pub fn varies_in_block(self) -> bool {
        use Special::*;
        matches!(
            self,
            ThreadId(_) | ThreadIndex | Column | WarpLane | GangLane | Area(Space::Local)
        )
    }
}

/// Shared and local memory are reached by 32-bit offsets, the others by host addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    /// Offsets count from the thread's memory until [`crate::passes::normalize::addresses`], then from the gang's.
    Local,
}

impl Space {
    pub fn address_type(self) -> super::Type {
        match self {
            Self::Generic | Self::Global => super::Type::I64,
            Self::Shared | Self::Local => super::Type::I32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// Whether another thread may be using the same bytes.
    pub volatile: bool,
    /// What the address must be a multiple of, or a GPU would fault.
    pub align: u8,
}

impl Access {
    /// One that is gantry's own, or whose alignment is tested in another way.
    pub const fn plain(space: Space) -> Self {
        Self { space, volatile: false, align: 1 }
    }

    pub fn aligned(space: Space, bytes: u32) -> Self {
        Self { align: bytes as u8, ..Self::plain(space) }
    }

    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }
}

/// How a gang chooses its way. Each result is the same in all lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shortcut {
    /// `(condition)`: whether all lanes are active and pass a bound, as nearly all gangs' do.
    IsWhole,
    /// `(condition)`: whether all lanes are active and pass. In doubt it says no.
    IsFull,
    /// Whether to try one.
    IsOpen,
    /// `(conditions...)`: whether all guesses hold in all active lanes.
    Holds,
    /// None is to be tried for a while.
    Close,
}

/// What the checks need to know, and the code does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tell {
    /// `(whether it stays in flight)`: the next store starts a `cp.async`.
    CopyStarts,
    /// `(whether it had passed, shared offset)`: an `mbarrier` was tested.
    PhaseSeen,
}

/// What a thread does with its list of asynchronous operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pending {
    /// `(shared offset, words...)`: adds a store.
    Copy,
    /// Makes a group of those that are in none.
    Commit,
    /// Finishes all but so many of the latest groups, or with no number everything.
    Wait(Option<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    /// `Add`, `Min`, `Max`, `And`, `Or` or `Xor`.
    Int(IntOp),
    Exchange,
    CompareExchange,
    /// Counts up to the operand, then starts again from 0.
    Increment,
    /// Counts down to 0, then starts again from the operand.
    Decrement,
    /// `flush` drops subnormals, except in shared memory.
    FloatAdd {
        flush: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fence {
    /// Among one block's threads, which share a processor: only the compiler is held back.
    Block,
    AcquireRelease,
    Sequential,
}
