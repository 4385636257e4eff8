//! A gang's registers, and its place in its block.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::slice;

use gantry_simt::bytecode::{CHUNK, Position, Register, Span, Step};
use gantry_simt::runtime::check::{Report, TAINTS};
use gantry_simt::runtime::{BlockContext, Exchange, Trap, WARP};
use gantry_tensor::Tile;

use crate::program::Program;
use crate::simd::{self, lanes_where};

/// A cache line of registers.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Line([u64; 8]);

/// What is handed to the runtime.
pub struct Scratch {
    pub exchange: Exchange,
    pub report: Report,
    /// The operands and results of a matrix instruction.
    pub tiles: Vec<Tile>,
}

impl Default for Scratch {
    fn default() -> Self {
        let (addresses, words, taints) = ([0; WARP], [0; WARP], [0; TAINTS]);
        let (first, stride, local, site, lanes, thread) = Default::default();
        let report = Report { addresses, words, taints, first, stride, local, site, lanes, thread };
        Self { exchange: Exchange::default(), report, tiles: Vec::new() }
    }
}

/// The block is over, and its context says why.
pub struct Trapped(());

/// Takes one kind of step. Choosing it beforehand saves a chain of jumps through tables.
pub type Taker = fn(&Gang<'_>, &Step) -> Result<(), Trapped>;

/// Whoever makes one vouches for all that its steps touch.
pub struct Gang<'a> {
    pub program: &'a Program,
    pub block: *mut BlockContext,
    /// The warp's, if the kernel is resumable.
    pub exchange: *mut Exchange,
    pub scratch: *mut Scratch,
    pub is_rehearsal: bool,
    /// The active lanes. Never none.
    pub lanes: u64,
    /// The index in its block of the thread in lane 0.
    pub thread: u32,
    pub local: *mut u8,
    pub state: *mut u8,
    registers: *mut u8,
    /// The distance between two.
    register_bytes: usize,
    borrowed: PhantomData<(&'a mut [Line], &'a mut Scratch)>,
}

impl<'a> Gang<'a> {
    /// # Safety
    /// Compiled code of the program's layout could be called with the context and the exchange.
    /// There is room for every register.
    pub unsafe fn new(
        program: &'a Program,
        block: *mut BlockContext,
        exchange: *mut Exchange,
        registers: &'a mut [Line],
        scratch: &'a mut Scratch,
        is_rehearsal: bool,
    ) -> Self {
        Self {
            program,
            block,
            exchange,
            scratch,
            is_rehearsal,
            lanes: 1,
            thread: 0,
            local: null_mut(),
            state: null_mut(),
            registers: registers.as_mut_ptr().cast(),
            register_bytes: program.chunks * size_of::<[u64; CHUNK]>(),
            borrowed: PhantomData,
        }
    }

    /// The runtime may change it, so this must not be kept across a call of that.
    #[inline(always)]
    pub fn context(&self) -> &BlockContext {
        // SAFETY: the context is this block's.
        unsafe { &*self.block }
    }

    pub fn width(&self) -> u32 {
        self.program.layout.gang_width
    }

    /// How many gangs the block has.
    pub fn count(&self) -> u32 {
        self.program.layout.gangs(self.context().block)
    }

    /// Becomes the gang with this number, and returns the lanes that hold a thread.
    pub fn move_to(&mut self, number: u32) -> u64 {
        let (layout, width, [x, y, z]) = (&self.program.layout, self.width(), self.context().block);
        let row_length = if layout.gangs_follow_rows { x } else { x * y * z };
        let per_row = divide(row_length + width - 1, width).0;
        let (row, column) = divide(number, per_row);
        let first = column * width;
        self.thread = row * row_length + first;
        let local_bytes = width as usize * layout.local_bytes as usize;
        self.local = self.context().local.wrapping_add(number as usize * local_bytes);
        self.state =
            self.context().state.wrapping_add(number as usize * layout.state_bytes as usize);
        u64::MAX >> (64 - width.min(row_length - first))
    }

    pub fn trap(&self, trap: Trap, offset: u32) -> Trapped {
        // SAFETY: the context is this block's.
        unsafe { ((*self.block).trap, (*self.block).trap_offset) = (Some(trap), offset) };
        Trapped(())
    }

    #[inline(always)]
    pub fn list(&self, span: Span) -> &'a [Register] {
        &self.program.code.lists[span.range()]
    }

    #[inline(always)]
    pub fn place(&self, register: Register) -> *mut u8 {
        self.registers.wrapping_add(register.number() * self.register_bytes)
    }

    /// A register's lanes. `T` must be a number of their size.
    #[inline(always)]
    pub fn chunks<T>(&self, register: Register) -> &[[T; CHUNK]] {
        // SAFETY: there is room for every register, and no step writes one that it reads.
        unsafe { slice::from_raw_parts(self.place(register).cast(), self.program.chunks) }
    }

    /// The same for a step's result.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "a step's operands and results are distinct")]
    pub fn chunks_mut<T>(&self, register: Register) -> &mut [[T; CHUNK]] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.place(register).cast(), self.program.chunks) }
    }

    #[inline(always)]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        match register.is_wide() {
            true => self.chunks::<u64>(register).as_flattened()[lane],
            false => self.chunks::<u32>(register).as_flattened()[lane].into(),
        }
    }

    #[inline(always)]
    pub fn set(&self, register: Register, lane: usize, bits: u64) {
        match register.is_wide() {
            true => self.chunks_mut(register).as_flattened_mut()[lane] = bits,
            false => self.chunks_mut(register).as_flattened_mut()[lane] = bits as u32,
        }
    }

    /// Gives every lane the same.
    pub fn fill(&self, register: Register, bits: u64) {
        self.program.simd.run(
            #[inline(always)]
            || match register.is_wide() {
                true => self.chunks_mut(register).fill([bits; CHUNK]),
                false => self.chunks_mut(register).fill([bits as u32; CHUNK]),
            },
        );
    }

    /// Gives each lane of a register of words its own.
    #[inline(always)]
    pub fn tabulate(&self, register: Register, mut word: impl FnMut(u32) -> u32) {
        let places = self.chunks_mut::<u32>(register).as_flattened_mut();
        places.iter_mut().zip(0..).for_each(|(place, lane)| *place = word(lane));
    }

    /// Makes a predicate of a mask.
    pub fn spread(&self, to: Register, mask: u64) {
        self.program.simd.run(
            #[inline(always)]
            || self.tabulate(to, |lane| (mask >> lane) as u32 & 1),
        );
    }

    /// The active lanes in which a predicate holds.
    pub fn holds(&self, predicate: Register) -> u64 {
        let holds = self.program.simd.run(
            #[inline(always)]
            || lanes_where(self.chunks::<u32>(predicate), |value, _| value != 0),
        );
        self.lanes & holds
    }

    /// The active lanes, lowest first.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = usize> + use<> {
        simd::each(self.lanes)
    }

    #[inline(always)]
    pub fn lowest(&self) -> usize {
        self.lanes.trailing_zeros() as usize
    }

    pub fn locate(&self, to: Register, what: Position) {
        let (first, [x, y, _]) = (self.thread, self.context().block);
        let id = |index: u32, axis: u8| match axis {
            0 => divide(index, x).1,
            1 => divide(divide(index, x).0, y).1,
            _ => divide(divide(index, x).0, y).0,
        };
        match what {
            Position::ThreadId(axis) if self.program.layout.gangs_follow_rows => {
                let (start, step) = (id(first, axis), u32::from(axis == 0));
                self.tabulate(to, |lane| start + step * lane);
            }
            Position::ThreadId(axis) => self.tabulate(to, |lane| id(first + lane, axis)),
            Position::ThreadIndex => self.tabulate(to, |lane| first + lane),
            Position::WarpLane => self.tabulate(to, |lane| (first + lane) % WARP as u32),
            Position::GangLane => self.tabulate(to, |lane| lane),
            Position::LocalArea => self.fill(to, self.local as u64),
            Position::ActiveLanes => self.fill(to, self.lanes),
            Position::IsFirst => self.spread(to, 1 << self.lowest()),
        }
    }
}

/// The quotient and the remainder. Most sizes are powers of two, and a division takes as long as a step.
#[inline(always)]
fn divide(number: u32, size: u32) -> (u32, u32) {
    match size & size.wrapping_sub(1) {
        0 => (number >> size.trailing_zeros(), number & (size - 1)),
        _ => (number / size, number % size),
    }
}
