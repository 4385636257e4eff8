//! A small language of kernels that have no data races, and so exactly one right result.

/// Registers that statements write. Each is stored when a thread ends.
pub const REGISTERS: usize = 6;
/// Words in the input, which is a power of two.
pub const INPUT_WORDS: u32 = 1 << 14;
/// Words of output for each thread: its registers, then what it stores on the way.
pub const OUTPUT_WORDS: usize = 16;
pub const LOCAL_WORDS: u32 = 8;
/// Words that atomics add to. The last is updated under a lock.
pub const COUNTERS: u32 = 8;
/// The value of the kernel's scalar argument.
pub const ARGUMENT: u32 = 3;

pub struct Program {
    pub block: [u32; 3],
    pub blocks: u32,
    pub body: Vec<Statement>,
}

impl Program {
    pub fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn threads(&self) -> u32 {
        self.block_threads() * self.blocks
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(usize),
    Constant(u32),
    ThreadId(usize),
    /// The thread's index in its block, and in the grid.
    Index,
    GlobalIndex,
    Lane,
    BlockId,
    Argument,
    /// The argument again, but read in a way that hides that all threads agree on it.
    Disguised,
    /// The count of the loop at this depth.
    Trip(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    ShrSigned,
    Min,
    /// A divisor of 0 counts as 1.
    Div,
    Rem,
}

#[derive(Clone, Copy, Debug)]
pub enum Test {
    Equal,
    Less,
    LessSigned,
    AtLeast,
    GreaterSigned,
}

#[derive(Clone, Copy, Debug)]
pub struct Condition(pub Test, pub Source, pub Source);

/// `index * step + bias`, extended to 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Offset {
    pub index: Source,
    pub step: i32,
    pub bias: u32,
    pub signed: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Compute(usize, Operation, Source, Source),
    Select(usize, Condition, Source, Source),
    /// Loads elements of a number of bytes at the offset less that of `origin`, in the threads
    /// where that lies in the input, and mixes them.
    Load {
        to: usize,
        at: Offset,
        origin: u32,
        bytes: u32,
        count: u32,
    },
    /// Moves the 64-bit cursor to an offset, or on by some bytes.
    SetCursor(Offset),
    Advance(Source),
    /// Mixes both halves of the cursor into a register.
    ReadCursor(usize),
    /// Stores to one of the thread's further output words.
    Store(usize, Source),
    LocalStore(Source, Source),
    LocalLoad(usize, Source),
    /// Each thread offers a value in shared memory, and reads that of another.
    Exchange {
        to: usize,
        value: Source,
        from: Source,
    },
    /// The same, with threads reaching the barriers from two sides of a branch.
    SplitExchange {
        to: usize,
        value: Source,
        from: Source,
        side: Condition,
    },
    CountBarrier(usize, Condition),
    Shuffle {
        to: usize,
        value: Source,
        lane: Source,
        butterfly: bool,
    },
    Ballot(usize, Condition),
    /// The lanes where the condition holds add up a value among themselves.
    SumWhere(usize, Condition, Source),
    AtomicAdd(Source, Source),
    AddUnderLock(Source),
    /// Calls a recursive function.
    Recurse(usize, Source),
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// Up to three trips. Threads for which `skip` holds enter in the middle.
    Loop {
        depth: usize,
        trips: Source,
        skip: Option<Condition>,
        first: Vec<Statement>,
        second: Vec<Statement>,
    },
    Break(Condition),
    Continue(Condition),
    Exit(Condition),
}
