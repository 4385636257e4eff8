//! Loads and stores, and the tests of their addresses.
//!
//! Whoever launches a kernel vouches for its accesses, and the runtime catches those that fault.

use std::arch::asm;
use std::arch::x86_64::__m128i;
use std::array;
use std::hint::select_unpredictable;
use std::mem::transmute_copy;

use gantry_simt::bytecode::{Address, Base, CHUNK, Register, Step, Type};
use gantry_simt::runtime::reach::{SHARED_BELOW, Window, shared_limit};

use crate::gang::{Gang, Taker, Trapped};
use crate::simd::{self, lanes_where};

/// The [`Taker`] for records of so many elements of a type.
macro_rules! for_records {
    ($function:ident, $ty:ident, $count:ident) => {
        match $ty {
            Type::I1 | Type::I8 => for_records!($function::<u8>, $count),
            Type::I16 => for_records!($function::<u16>, $count),
            Type::I32 => for_records!($function::<u32>, $count),
            Type::I64 => for_records!($function::<u64>, $count),
        }
    };
    ($function:ident::<$element:ty>, $count:ident) => {
        match $count {
            1 => $function::<$element, 1>,
            2 => $function::<$element, 2>,
            4 => $function::<$element, 4>,
            _ => unreachable!("a step moves 1, 2 or 4 elements"),
        }
    };
}

pub fn loader(ty: Type, count: usize) -> Taker {
    for_records!(load, ty, count)
}

pub fn storer(ty: Type, count: usize) -> Taker {
    for_records!(store, ty, count)
}

fn load<E: Element, const N: usize>(gang: &Gang<'_>, step: &Step) -> Result<(), Trapped> {
    let &Step::Load { to, at, .. } = step else { unreachable!("it was chosen for a load") };
    let to = gang.list(to);
    gang.load_records::<E, N>(array::from_fn(|index| to[index]), at);
    Ok(())
}

fn store<E: Element, const N: usize>(gang: &Gang<'_>, step: &Step) -> Result<(), Trapped> {
    let &Step::Store { from, at, .. } = step else { unreachable!("it was chosen for a store") };
    let from = gang.list(from);
    gang.store_records::<E, N>(array::from_fn(|index| from[index]), at);
    Ok(())
}

/// What memory holds, and what a lane holds it as.
trait Element: Copy {
    type Lane: Copy + From<Self>;

    fn of(lane: Self::Lane) -> Self;
}

macro_rules! elements {
    ($($element:ty: $lane:ty),*) => {$(
        impl Element for $element {
            type Lane = $lane;

            #[inline(always)]
            fn of(lane: $lane) -> Self {
                lane as Self
            }
        }
    )*};
}
elements!(u8: u32, u16: u32, u32: u32, u64: u64);

/// Where each lane's bytes are.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    start: u64,
    roots: Roots<'a>,
}

#[derive(Clone, Copy)]
enum Roots<'a> {
    Narrow(&'a [[i32; CHUNK]]),
    Wide(&'a [[u64; CHUNK]]),
}

impl Places<'_> {
    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        match self.roots {
            Roots::Narrow(roots) => self.start.wrapping_add(roots.as_flattened()[lane] as u64),
            Roots::Wide(roots) => self.start.wrapping_add(roots.as_flattened()[lane]),
        }
    }

    /// Calls `visit` with the number and the address of each of `lanes`, lowest first.
    #[inline(always)]
    fn for_each(&self, lanes: u64, mut visit: impl FnMut(usize, u64)) {
        #[inline(always)]
        fn among<T: Copy>(roots: &[[T; CHUNK]], lanes: u64, mut visit: impl FnMut(usize, T)) {
            if lanes != u64::MAX >> (64 - roots.len() * CHUNK) {
                return simd::each(lanes).for_each(|lane| visit(lane, roots.as_flattened()[lane]));
            }
            for (chunk, roots) in roots.iter().enumerate() {
                (0..CHUNK).for_each(|lane| visit(chunk * CHUNK + lane, roots[lane]));
            }
        }
        let mut visit = |lane, root| visit(lane, self.start.wrapping_add(root));
        match self.roots {
            Roots::Narrow(roots) => among(roots, lanes, |lane, root| visit(lane, root as u64)),
            Roots::Wide(roots) => among(roots, lanes, visit),
        }
    }

    /// The lanes whose address passes a test, which is also told the lane.
    #[inline(always)]
    pub fn lanes_where(&self, test: impl Fn(u64, usize) -> bool) -> u64 {
        let test = |root: u64, lane| test(self.start.wrapping_add(root), lane);
        match self.roots {
            Roots::Narrow(roots) => lanes_where(roots, |root, lane| test(root as u64, lane)),
            Roots::Wide(roots) => lanes_where(roots, test),
        }
    }
}

impl Gang<'_> {
    #[inline(always)]
    pub fn places(&self, Address { base, roots, distance }: Address) -> Places<'_> {
        let base = match base {
            // SAFETY: there is a target for each of the layout's pointers.
            Base::Shift(index) => unsafe { (*self.context().targets.add(index as usize)).shift },
            // Choosing without a jump is quicker.
            _ => {
                let shared =
                    select_unpredictable(base == Base::Shared, self.context().shared as u64, 0);
                select_unpredictable(base == Base::Local, self.local as u64, shared)
            }
        };
        let roots = match roots.is_wide() {
            true => Roots::Wide(self.chunks(roots)),
            false => Roots::Narrow(self.chunks(roots)),
        };
        Places { start: base.wrapping_add_signed(distance.into()), roots }
    }

    /// The address that lane 0 would have, if the active lanes' lie `stride` apart.
    #[inline(always)]
    pub fn evenly(&self, places: Places<'_>, stride: u64) -> Option<u64> {
        let lowest = self.lowest();
        let first = places.of(lowest).wrapping_sub(stride.wrapping_mul(lowest as u64));
        let expected = |lane: usize| first.wrapping_add(stride.wrapping_mul(lane as u64));
        let last = self.lanes.ilog2() as usize;
        if places.of(last) != expected(last) {
            return None;
        }
        let even = self.program.simd.run(
            #[inline(always)]
            || places.lanes_where(|at, lane| at == expected(lane)),
        );
        (self.lanes & !even == 0).then_some(first)
    }

    /// Whether every active lane's address is one of the first `count` steps of `align` from `start`.
    pub fn is_among(&self, places: Places<'_>, start: u64, align: u8, count: u64) -> bool {
        let turn = align.ilog2();
        let inside = self.program.simd.run(
            #[inline(always)]
            || places.lanes_where(|at, _| at.wrapping_sub(start).rotate_right(turn) < count),
        );
        self.lanes & !inside == 0
    }

    pub fn reach(&self, to: Register, roots: Register, site: u32) {
        let places = self.places(Address { base: Base::Zero, roots, distance: 0 });
        let align = self.program.layout.sites[site as usize].touches[0].align;
        // SAFETY: there is a window for each site.
        let Window { start, count, shift } = unsafe { *self.context().windows.add(site as usize) };
        if !self.is_among(places, start, align, count) {
            self.ask(site, places);
            return self.each().for_each(|it| self.set(to, it, self.context().request.list[it]));
        }
        let (to, roots) = (self.chunks_mut::<u64>(to), self.chunks::<u64>(roots));
        self.program.simd.run(
            #[inline(always)]
            || {
                let lanes = to.as_flattened_mut().iter_mut().zip(roots.as_flattened());
                lanes.for_each(|(to, root)| *to = root.wrapping_add(shift));
            },
        );
    }

    pub fn bound(&self, roots: Register, site: u32) {
        let places = self.places(Address { base: Base::Zero, roots, distance: 0 });
        let described = &self.program.layout.sites[site as usize];
        let (touch, extent) = (described.touches[0], &described.extent);
        let align = i64::from(touch.align);
        let lowest = -i64::from(SHARED_BELOW) - extent.start;
        let start = lowest + ((-lowest - i64::from(touch.distance)) & (align - 1));
        let room = i64::from(shared_limit(self.shared_bytes())) - extent.end - start + align;
        if !self.is_among(places, start as u64, touch.align, room.max(0) as u64 >> align.ilog2()) {
            self.ask(site, places);
        }
    }

    /// The size of the block's shared memory.
    pub fn shared_bytes(&self) -> u32 {
        self.program.layout.static_shared_bytes + self.context().dynamic_shared_bytes
    }

    /// Has the runtime judge the active lanes' roots. It does not return if it refuses one.
    #[cold]
    fn ask(&self, site: u32, roots: Places<'_>) {
        let reach = self.context().reach;
        // SAFETY: the context is this block's, and the request is complete before the call.
        unsafe {
            let request = &mut (*self.block).request;
            (request.site, request.lanes, request.base) = (site, self.lanes, 0);
            request.thread = if self.program.layout.checks.is_some() { self.thread } else { 0 };
            self.each().for_each(|lane| request.list[lane] = roots.of(lane));
            reach(self.block);
        }
    }

    /// The active lanes that may write so many bytes. In a rehearsal, only the block's own are.
    #[inline(always)]
    pub fn writers(&self, places: Places<'_>, bytes: usize) -> u64 {
        if self.is_rehearsal { self.in_own_memory(places, bytes as u64) } else { self.lanes }
    }

    #[cold]
    fn in_own_memory(&self, places: Places<'_>, bytes: u64) -> u64 {
        let local_bytes = u64::from(self.width()) * u64::from(self.program.layout.local_bytes);
        let within = |start: *mut u8, size: u64| {
            let count = (size + 1).saturating_sub(bytes);
            places.lanes_where(|at, _| at.wrapping_sub(start as u64) < count)
        };
        let shared = within(self.context().shared, self.shared_bytes().into());
        self.lanes & (shared | within(self.local, local_bytes))
    }

    #[inline(always)]
    fn load_records<E: Element, const N: usize>(&self, to: [Register; N], at: Address) {
        let places = self.places(at);
        // Lanes that read one place must agree, even while another block writes it.
        if let Some(place) = self.evenly(places, 0) {
            // SAFETY: it is the kernel's own access.
            let record: [E; N] = unsafe { read_whole(place) };
            let lanes = to.into_iter().zip(record);
            return lanes.for_each(|(to, it)| self.chunks_mut(to).fill([E::Lane::from(it); CHUNK]));
        }
        let mut columns = to.map(|it| self.chunks_mut::<E::Lane>(it).as_flattened_mut());
        places.for_each(self.lanes, |lane, at| {
            // SAFETY: as above.
            let record: [E; N] = unsafe { read_whole(at) };
            columns.iter_mut().zip(record).for_each(|(column, it)| column[lane] = it.into());
        });
    }

    #[inline(always)]
    fn store_records<E: Element, const N: usize>(&self, from: [Register; N], at: Address) {
        let places = self.places(at);
        let mut lanes = self.writers(places, size_of::<[E; N]>());
        // Of the lanes that write one place, others only ever see the last.
        if lanes != 0 && self.evenly(places, 0).is_some() {
            lanes = 1 << lanes.ilog2();
        }
        let columns = from.map(|it| self.chunks::<E::Lane>(it).as_flattened());
        places.for_each(lanes, |lane, at| {
            // SAFETY: it is the kernel's own access.
            unsafe { write_whole(at, columns.map(|column| E::of(column[lane]))) };
        });
    }
}

/// Under `gantry check`, a misaligned access goes on.
#[repr(C, packed)]
struct Unaligned<T>(T);

/// Expands `$access` with `$whole` as a type of `$record`'s size that one instruction moves.
macro_rules! as_whole {
    ($record:ty, |$whole:ident| $access:expr) => {
        as_whole!($record, |$whole| $access; 2: u16, 4: u32, 8: u64, 16: __m128i)
    };
    ($record:ty, |$whole:ident| $access:expr; $($bytes:literal: $ty:ty),*) => {
        match size_of::<$record>() {
            $($bytes => {
                type $whole = Unaligned<$ty>;
                $access
            })*
            1 => {
                type $whole = u8;
                $access
            }
            _ => {
                type $whole = Unaligned<[u64; 4]>;
                $access
            }
        }
    };
}

/// # Safety
/// `T` is numbers of 1, 2, 4, 8, 16 or 32 bytes in all. A fault at the address is caught.
#[inline(always)]
pub unsafe fn read_whole<T>(address: u64) -> T {
    // SAFETY: as the caller promises.
    unsafe { as_whole!(T, |Whole| transmute_copy(&(address as *const Whole).read_volatile())) }
}

/// # Safety
/// As for [`read_whole`], and the kernel may write there.
#[inline(always)]
pub unsafe fn write_whole<T>(address: u64, record: T) {
    // SAFETY: as the caller promises.
    unsafe {
        // A volatile write that may be misaligned would go by way of the stack.
        match size_of::<T>() {
            4 => {
                asm!("mov [{}], {:e}", in(reg) address, in(reg) transmute_copy::<_, u32>(&record), options(nostack, preserves_flags))
            }
            8 => {
                asm!("mov [{}], {}", in(reg) address, in(reg) transmute_copy::<_, u64>(&record), options(nostack, preserves_flags))
            }
            _ => as_whole!(T, |Whole| (address as *mut Whole)
                .write_volatile(transmute_copy(&record))),
        }
    }
}

/// # Safety
/// A fault at the address is caught.
pub unsafe fn read(address: u64, ty: Type) -> u64 {
    // SAFETY: as the caller promises.
    unsafe {
        match ty {
            Type::I1 | Type::I8 => u64::from(read_whole::<u8>(address)) & ty.ones(),
            Type::I16 => read_whole::<u16>(address).into(),
            Type::I32 => read_whole::<u32>(address).into(),
            Type::I64 => read_whole(address),
        }
    }
}
