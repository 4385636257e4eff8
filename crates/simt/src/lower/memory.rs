//! Loads, stores, addresses and fences.

use std::ops::Range;

use gantry_ptx::{Operand, Type as Ptx};

use super::decode::{BITS, BYTES, Decoder, HALVES, REALS, SIGNED, UNSIGNED};
use super::function::Lowerer;
use super::scope::{Binding, value_type};
use super::{MAX_LOCAL_BYTES, Stack};
use crate::error::Result;
use crate::ir::{Access, Builder, Fence, Op, Space, Type, Value, Values};
use crate::runtime::count::Action;
use crate::runtime::{STACK_ALIGN, Trap};

const STORABLE: &[&[Ptx]] = &[BYTES, BITS, SIGNED, UNSIGNED, REALS, HALVES, &[Ptx::B128]];
const POINTERS: &[&[Ptx]] = &[&[Ptx::U32, Ptx::U64]];

/// The most that one access of the IR moves.
const PIECE_BYTES: u32 = 16;

/// A state space as an instruction names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Named {
    Memory(Space),
    /// The shared memory of any block of the cluster.
    Cluster,
    Const,
    /// The parameters of the function that the instruction is in.
    Param,
    /// The kernel's parameters, even in another function.
    Entry,
}

/// The ordering that an access or a fence asks for.
#[derive(Clone, Copy)]
pub struct Ordering<'m> {
    semantics: Option<&'m str>,
    fence: Fence,
}

impl<'m> Ordering<'m> {
    pub fn take(d: &mut Decoder<'m>) -> Self {
        let semantics = d.any(&["volatile", "relaxed", "acquire", "release", "acq_rel", "sc"]);
        d.any(&["weak", "mmio"]);
        let fence = match d.any(&["cta", "cluster", "gl", "gpu", "sys"]) {
            Some("cta") => Fence::Block,
            _ if semantics == Some("sc") || d.opcode() == "membar" => Fence::Sequential,
            _ => Fence::AcquireRelease,
        };
        Self { semantics, fence }
    }
}

pub fn take_space(d: &mut Decoder<'_>) -> Named {
    let named = d.take(|word| {
        Some(match word {
            "global" => Named::Memory(Space::Global),
            "shared" | "shared::cta" => Named::Memory(Space::Shared),
            "shared::cluster" => Named::Cluster,
            "local" => Named::Memory(Space::Local),
            "const" => Named::Const,
            "param" | "param::func" => Named::Param,
            "param::entry" => Named::Entry,
            _ => return None,
        })
    });
    named.unwrap_or(Named::Memory(Space::Generic))
}

/// Takes the cache hints, and returns how many operands they add.
pub fn take_hints(d: &mut Decoder<'_>) -> usize {
    let policy = usize::from(d.has("L2::cache_hint"));
    let is_hint = |word: &str| (word.starts_with("L1::") || word.starts_with("L2::")).then_some(());
    while d.take(is_hint).is_some() {}
    policy
}

/// Takes the cache hints, and returns the other operands.
pub fn without_hints<'m>(d: &mut Decoder<'m>, count: usize) -> Result<&'m [Operand]> {
    let policy = take_hints(d);
    Ok(&d.exactly(count + policy)?[..count])
}

/// What `ld` and `st` have in common.
struct Transfer<'m> {
    named: Named,
    ordering: Ordering<'m>,
    volatile: bool,
    ty: Ptx,
    count: usize,
    operands: &'m [Operand],
}

impl<'m> Transfer<'m> {
    fn take(d: &mut Decoder<'m>) -> Result<Self> {
        let (named, ordering, count) = (take_space(d), Ordering::take(d), d.vector());
        // Loads that pass the first-level cache are how older code polls.
        let cache = d.any(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
        let volatile = ordering.semantics.is_some() || matches!(cache, Some("cg" | "cv"));
        d.has("nc");
        let (ty, count) = match d.ty(STORABLE)? {
            Ptx::B128 => (Ptx::B64, 2 * count),
            ty => (ty, count),
        };
        if ty.bytes() as usize * count > 2 * PIECE_BYTES as usize {
            return Err(d.invalid("moves more than 32 bytes"));
        }
        Ok(Self { named, ordering, volatile, ty, count, operands: without_hints(d, 2)? })
    }

    fn bytes(&self) -> u32 {
        self.ty.bytes() * self.count as u32
    }

    fn is_wide(&self) -> bool {
        self.bytes() > PIECE_BYTES
    }

    /// Calls `access` for each piece of `data`, with its address and elements. A 256-bit transfer
    /// has two pieces, or more if it passes over the elements that are sinks.
    fn in_pieces(
        &self,
        b: &Builder<'_>,
        data: &Operand,
        (space, address): (Space, Value),
        access: impl Fn(Access, Value, Range<usize>),
    ) {
        let size = self.ty.bytes();
        let sinks = match data {
            Operand::Vector(items) if self.is_wide() => sinks_among(items),
            _ => 0,
        };
        if self.is_wide() {
            b.demand_alignment(address, 2 * PIECE_BYTES, Trap::MisalignedVector);
        }
        let step = if sinks == 0 { self.count.min((PIECE_BYTES / size) as usize) } else { 1 };
        let volatile = self.volatile && space != Space::Local;
        let manner = Access { volatile, ..Access::aligned(space, size * step as u32) };
        for first in (0..self.count).step_by(step).filter(|first| sinks >> first & 1 == 0) {
            let at = if first == 0 { address } else { b.add(address, first as u32 * size) };
            access(manner, at, first..first + step);
        }
    }
}

/// A bit for each `_`.
fn sinks_among(items: &[Operand]) -> u32 {
    items.iter().take(8).rfold(0, |bits, item| bits << 1 | u32::from(*item == Operand::Sink))
}

impl<'m> Lowerer<'m, '_> {
    /// The space and address of `[base+offset]`.
    pub fn address(&mut self, operand: &'m Operand, named: Named) -> Result<(Space, Value)> {
        let (name, offset) = match operand {
            Operand::Address(name, offset) => (name.as_deref(), *offset),
            _ => return Err(self.invalid("an operand here must be an address in brackets")),
        };
        let space = match named {
            Named::Memory(space) => space,
            Named::Cluster => Space::Shared,
            Named::Param if !self.is_kernel() => Space::Local,
            Named::Const | Named::Param | Named::Entry => Space::Global,
        };
        let computed = |this: &Self, address: Value| match named {
            Named::Cluster if this.cluster_blocks() > 1 => {
                (Space::Generic, this.shared_to_generic(address))
            }
            _ if this.holds_arguments(named) => (space, this.argument_to_generic(address)),
            _ if space == Space::Shared => (space, this.in_block(address)),
            _ => (space, address),
        };
        let Some(name) = name else {
            return Ok(computed(self, self.b.int(space.address_type(), offset as u64)));
        };
        let (space, base) = match self.binding(name)? {
            Binding::Register(parts) if parts.len() == 1 && self.b.ty(parts[0]) >= Type::I32 => {
                computed(self, self.b.cast(parts[0], space.address_type()))
            }
            binding => {
                let home = match binding {
                    Binding::Local(_) => Space::Local,
                    Binding::Shared(_) | Binding::DynamicShared => Space::Shared,
                    _ => Space::Global,
                };
                if space != home && space != Space::Generic {
                    return Err(self.invalid(format!("`{name}` is in another state space")));
                }
                (home, self.address_of(name, &binding)?)
            }
        };
        Ok((space, self.b.add(base, offset)))
    }

    /// The binding and byte offset of `[name+offset]`, if it names a parameter.
    fn parameter_at(
        &mut self,
        operand: &'m Operand,
        t: &Transfer<'_>,
    ) -> Result<Option<(Binding, u32)>> {
        let Operand::Address(Some(name), offset) = operand else { return Ok(None) };
        let binding = self.binding(name)?;
        let (Binding::Param { bytes, .. } | Binding::Argument { bytes, .. }) = binding else {
            return Ok(None);
        };
        // Compilers move the last bytes of a struct with an access that runs on into its padding.
        let inside = (0..i64::from(bytes)).contains(offset);
        if !inside || !matches!(t.named, Named::Param | Named::Entry) {
            return Err(self.invalid(format!("the access is outside the parameter `{name}`")));
        }
        Ok(Some((binding, *offset as u32)))
    }

    pub fn load(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let t = Transfer::take(d)?;
        let ty = value_type(t.ty);
        let values: Values =
            if let Some((binding, start)) = self.parameter_at(&t.operands[1], &t)? {
                if let (Binding::Argument { offset, .. }, Type::I64) = (&binding, ty) {
                    self.note_argument(&t.operands[0], offset + start);
                }
                let element = |offset| match &binding {
                    Binding::Param { chunks, .. } => self.read_chunks(chunks, offset, ty),
                    Binding::Argument { offset: base, .. } => {
                        self.b.emit(Op::Argument(base.wrapping_add(offset)), &[], ty)
                    }
                    _ => unreachable!("only parameters are returned"),
                };
                (start..).step_by(ty.bytes() as usize).take(t.count).map(element).collect()
            } else {
                let place = self.address(&t.operands[1], t.named)?;
                self.count_access(t.named, place, Action::Move, t.bytes());
                let values: Values = (0..t.count).map(|_| self.b.new_value(ty)).collect();
                let load = |access, at, piece| self.b.push(Op::Load(access), &[at], &values[piece]);
                self.ordered(t.ordering, || t.in_pieces(&self.b, &t.operands[0], place, load));
                values
            };
        self.write_elements(&t.operands[0], &values, t.ty)
    }

    pub fn store(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let t = Transfer::take(d)?;
        let values = match &t.operands[1] {
            Operand::Vector(items) if items.len() == t.count && t.is_wide() => {
                let mut read = |item| match item {
                    &Operand::Sink => Ok(self.b.int(value_type(t.ty), 0)),
                    _ => self.read_low(item, t.ty),
                };
                items.iter().map(&mut read).collect::<Result<_>>()?
            }
            data => self.read_elements(data, t.ty, t.count)?,
        };
        match self.parameter_at(&t.operands[0], &t)? {
            Some((Binding::Param { chunks, .. }, start)) => {
                for (value, offset) in
                    values.into_iter().zip((start..).step_by(t.ty.bytes() as usize))
                {
                    self.write_chunks(&chunks, offset, value);
                }
            }
            None if t.named != Named::Const && !self.holds_arguments(t.named) => {
                let place = self.address(&t.operands[0], t.named)?;
                self.count_access(t.named, place, Action::Move, t.bytes());
                let store = |access, at, piece: Range<usize>| {
                    self.b.push(Op::Store(access), &[&[at], &values[piece]].concat(), &[])
                };
                self.ordered(t.ordering, || t.in_pieces(&self.b, &t.operands[1], place, store));
            }
            _ => return Err(d.invalid("writes to memory that is read-only")),
        }
        Ok(())
    }

    /// `st.bulk`, which can only clear shared memory.
    pub fn store_zeros(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.require("bulk")?;
        d.has("weak");
        let [start, size, _zero] = d.operands()?;
        let (start, size) = (self.shared_address(d, start)?, self.read_any(size, Ptx::U64)?);
        let b = &self.b;
        b.demand_alignment(size, 8, Trap::MisalignedVector);
        // Any size that a word cannot hold is far outside shared memory.
        let size = b.cast(b.umin(size, u32::MAX - 7), Type::I32);
        let (done, [next, after]) = (b.unary(Op::Copy, b.word(0)), [(); 2].map(|()| b.new_block()));
        b.branch_if(b.eq(size, 0), after);
        b.fall_into(next);
        b.store(Access::aligned(Space::Shared, 8), b.add(start, done), b.int(Type::I64, 0));
        b.assign(done, b.add(done, 8));
        b.branch_if(b.ult(done, size), next);
        b.fall_into(after);
        Ok(())
    }

    /// Only a multicast object gives an address that `multimem` may use, and the CPU makes none.
    /// Libraries keep such code behind a test, so the kernel fails only if a thread gets here.
    pub fn multimem(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.skip_rest();
        self.b.trap(Trap::Multicast);
        Ok(())
    }

    /// The chunks that overlap `bytes` at `offset`, each with its start less `offset`, in bits.
    fn overlapping(
        chunks: &[Value],
        offset: u32,
        bytes: u32,
    ) -> impl Iterator<Item = (Value, i32)> {
        let starts = chunks.iter().copied().zip((0u32..).step_by(8));
        let hit = starts.filter(move |&(_, start)| start < offset + bytes && offset < start + 8);
        hit.map(move |(chunk, start)| (chunk, 8 * (start as i32 - offset as i32)))
    }

    /// Shifts left, or right for a negative count, and resizes to `ty`.
    fn moved(&self, x: Value, count: i32, ty: Type) -> Value {
        let b = &self.b;
        if count < 0 { b.cast(b.lshr(x, -count), ty) } else { b.shl(b.cast(x, ty), count) }
    }

    fn read_chunks(&self, chunks: &[Value], offset: u32, ty: Type) -> Value {
        let pieces = Self::overlapping(chunks, offset, ty.bytes());
        pieces.fold(self.b.int(ty, 0), |all, (chunk, at)| self.b.or(all, self.moved(chunk, at, ty)))
    }

    fn write_chunks(&self, chunks: &[Value], offset: u32, value: Value) {
        let b = &self.b;
        for (chunk, at) in Self::overlapping(chunks, offset, b.ty(value).bytes()) {
            let [bits, mask] = [value, b.like(value, -1)].map(|x| self.moved(x, -at, b.ty(chunk)));
            b.assign(chunk, b.or(b.and(chunk, b.not(mask)), bits));
        }
    }

    /// Puts fences round an access, as its ordering needs.
    pub fn ordered<T>(&self, ordering: Ordering<'_>, access: impl FnOnce() -> T) -> T {
        let fence_for = |side: &str| {
            if ordering.semantics.is_some_and(|asked| asked == side || asked == "acq_rel") {
                self.b.push(Op::Fence(ordering.fence), &[], &[]);
            }
        };
        fence_for("release");
        let result = access();
        fence_for("acquire");
        result
    }

    /// `membar` and `fence`.
    pub fn fence(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let [] = d.operands()?;
        if d.has("proxy") {
            d.has("alias");
        }
        self.b.push(Op::Fence(Ordering::take(d).fence), &[], &[]);
        Ok(())
    }

    /// A sleep may be of any length from 0. The fence marks a loop round it as one that waits.
    pub fn nanosleep(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let ty = d.ty(&[&[Ptx::U32]])?;
        let [time] = d.operands()?;
        self.read(time, ty)?;
        self.b.push(Op::Fence(Fence::Block), &[], &[]);
        Ok(())
    }

    /// Instructions that only steer a GPU's caches and counters.
    pub fn hint(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.skip_rest();
        Ok(())
    }

    /// The policy is opaque, and only ever goes into a hint.
    pub fn createpolicy(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.one_of(&["range", "fractional", "cvt"])?;
        d.require("b64")?;
        d.skip_rest();
        let to = d.instruction.operands.first().ok_or_else(|| d.invalid("lacks a destination"))?;
        self.write(to, self.b.int(Type::I64, 0))
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub fn stack(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        d.has("local");
        let ty = d.ty(POINTERS)?;
        self.unit.stack.has_alloca = true;
        let Stack { top, limit, .. } = self.unit.stack;
        let (to, size, align) = match (d.opcode(), &d.instruction.operands[..]) {
            ("stacksave", [to]) => return self.write(to, self.b.cast(top, value_type(ty))),
            ("stackrestore", [saved]) => {
                let saved = self.read(saved, ty)?;
                self.b.assign(top, self.b.cast(saved, Type::I32));
                return Ok(());
            }
            ("alloca", [to, size]) => (to, self.read(size, ty)?, self.b.word(1)),
            ("alloca", [to, size, align]) => {
                (to, self.read(size, ty)?, self.read(align, Ptx::U32)?)
            }
            _ => return Err(d.invalid("has the wrong number of operands")),
        };
        let b = &self.b;
        let align = b.constant(align).filter(|&align| align.is_power_of_two() && align <= 256);
        let align = align.ok_or_else(|| d.invalid("needs an alignment of at most 256"))? as u32;
        let round_up = |x, align: u32| b.and(b.add(x, align - 1), !(align - 1));
        let start = round_up(top, align);
        let size = b.cast(b.umin(size, 2 * MAX_LOCAL_BYTES), Type::I32);
        b.assign(top, round_up(b.add(start, size), STACK_ALIGN));
        b.trap_if(b.ult(limit, top), Trap::StackOverflow);
        self.write(to, b.cast(start, value_type(ty)))
    }
}
