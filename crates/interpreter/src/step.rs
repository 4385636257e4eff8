//! Takes one step after another.

use std::slice;
use std::sync::atomic::{Ordering, compiler_fence, fence};

use gantry_simt::bytecode::{Fence, Register, Span, Step, Table, Type};
use gantry_simt::runtime::Service;

use crate::gang::{Gang, Taker, Trapped};
use crate::memory;
use crate::program::Program;
use crate::simd::blend;

pub fn taker(step: &Step) -> Taker {
    match *step {
        Step::Load { to, ty, .. } => memory::loader(ty, to.range().len()),
        Step::Store { from, ty, .. } => memory::storer(ty, from.range().len()),
        _ => |gang, step| gang.take(step),
    }
}

impl Gang<'_> {
    /// `takers` has one for each of the program's steps.
    #[inline(always)]
    pub fn run(&mut self, takers: &[Taker], steps: Span, lanes: u64) -> Result<(), Trapped> {
        self.lanes = lanes;
        let Program { code, routines, .. } = self.program;
        for (step, taker) in code.steps[steps.range()].iter().zip(&takers[steps.range()]) {
            match *step {
                Step::Compute { operation, to, args: [a, b, c] } => {
                    let (routine, sizes) = &routines[operation as usize];
                    // SAFETY: the registers have the operation's types, and the routine is for
                    // this processor.
                    unsafe {
                        routine(self.place(to), self.place(a), self.place(b), self.place(c), sizes)
                    }
                }
                Step::Assign { to, from } => self.copy(self.place(to), self.place(from), to),
                _ => taker(self, step)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&self, step: &Step) -> Result<(), Trapped> {
        let saved = |offset: u32| self.state.wrapping_add(offset as usize);
        match *step {
            Step::Compute { .. } | Step::Assign { .. } | Step::Load { .. } | Step::Store { .. } => {
                unreachable!("they are taken elsewhere")
            }
            Step::Save { offset, from } => self.copy(saved(offset), self.place(from), from),
            Step::Restore { to, offset } => self.copy(self.place(to), saved(offset), to),
            Step::Fetch { to, ty, table, offset } => self.fill(to, self.fetch(ty, table, offset)),
            Step::Locate { to, what } => self.locate(to, what),
            Step::Reach { to, roots, site } => self.reach(to, roots, site),
            Step::Bound { roots, site } => self.bound(roots, site),
            Step::Atomic { op, to, args, ty, at } => {
                self.atomic(op, self.list(to), self.list(args), ty, at);
            }
            Step::Fence(Fence::Block) => compiler_fence(Ordering::SeqCst),
            Step::Fence(Fence::AcquireRelease) => fence(Ordering::AcqRel),
            Step::Fence(Fence::Sequential) => fence(Ordering::SeqCst),
            Step::Service { service, to, args } => self.service(service, to, self.list(args)),
            Step::FirstLane { to, from } => self.fill(to, self.get(from, self.lowest())),
            Step::Collective { kind, to, args } => self.collective(kind, to, args),
            Step::Offer(args) => self.offer(args),
            Step::Meet(kind, args) => self.meet(kind, args),
            Step::Receive { to } => self.receive(to),
            Step::Matrix { index, to, args, offset } => {
                self.matrix(index, self.list(to), self.list(args), offset);
            }
            Step::Check { site, args } => self.check(site, self.list(args)),
            Step::CheckAccess { site, at, list } => self.check_access(site, at, self.list(list)),
            Step::Count { site, condition } => self.count_threads(site, condition),
            Step::Measure { site, condition, at } => self.measure(site, condition, at),
            Step::TrapIf { condition, trap, offset } if self.holds(condition) != 0 => {
                return Err(self.trap(trap, offset));
            }
            Step::TrapIf { .. } => {}
        }
        Ok(())
    }

    /// Copies the active lanes between two places that are each `like` a register.
    fn copy(&self, to: *mut u8, from: *const u8, like: Register) {
        #[inline(always)]
        fn of<T: Copy>(gang: &Gang<'_>, to: *mut u8, from: *const u8) {
            let chunks = gang.program.chunks;
            // SAFETY: each is a register or a part of the gang's state, and they are not the same.
            let (to, from) = unsafe {
                (
                    slice::from_raw_parts_mut(to.cast(), chunks),
                    slice::from_raw_parts(from.cast(), chunks),
                )
            };
            blend::<T>(to, from, gang.lanes);
        }
        self.program.simd.run(
            #[inline(always)]
            || if like.is_wide() { of::<u64>(self, to, from) } else { of::<u32>(self, to, from) },
        );
    }

    fn fetch(&self, ty: Type, table: Table, offset: u32) -> u64 {
        let start: *const u8 = match table {
            Table::Context => self.block.cast(),
            Table::Arguments => self.context().arguments,
            Table::Symbols => self.context().symbols.cast(),
        };
        // SAFETY: the table has such a value there.
        unsafe { memory::read(start as u64 + u64::from(offset), ty) }
    }

    fn service(&self, service: Service, to: Register, args: &[Register]) {
        let (serve, mut words) = (self.context().service, [0; 8]);
        if self.is_rehearsal {
            return self.fill(to, 0);
        }
        // SAFETY: the context is this block's.
        let call = |words: &[u64; 8]| unsafe { serve(self.block, service, words) };
        if service == Service::Nanoseconds {
            // The lanes of a warp read the clock at one instant.
            return self.fill(to, call(&words));
        }
        for lane in self.each() {
            words.iter_mut().zip(args).for_each(|(word, &arg)| *word = self.get(arg, lane));
            self.set(to, lane, call(&words));
        }
    }
}
