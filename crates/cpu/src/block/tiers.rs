//! Interprets a launch's blocks, until its kernel is compiled.
//!
//! A block ends in the tier that it began in, so a long one must not begin in the interpreter. A
//! launch therefore starts with a *rehearsal* of its first block, which lasts until that block
//! ends or LLVM is done, and which tells whether the rest are worth waiting for LLVM.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, OnceLock};

use gantry_interpreter::{Machine, Run};
use gantry_jit::Body;
use gantry_simt::runtime::{BlockContext, Exchange, Suspension};

use super::{Call, Grid, pointers};
use crate::code::Code;
use crate::context::Scope;
use crate::guard;

/// Where a launch is on its way to compiled code.
pub struct Handover {
    rehearsed: Once,
    /// The same launch with the compiled code, unless that cannot vouch for its pointers.
    successor: OnceLock<Option<Box<Grid>>>,
    /// If the grid is itself a rehearsal, the work that it has done.
    rehearsal: Option<AtomicU64>,
}

impl Default for Handover {
    fn default() -> Self {
        Self { rehearsed: Once::new(), successor: OnceLock::new(), rehearsal: None }
    }
}

impl Grid {
    pub fn is_rehearsal(&self) -> bool {
        self.handover.rehearsal.is_some()
    }

    /// Whether blocks that start now are interpreted.
    pub fn is_interpreted(&self) -> bool {
        matches!(self.code.body, Body::Interpreted(..)) && self.successor().is_none()
    }

    /// The launch as blocks that start now are to run it. `rehearse` runs its argument's first
    /// cluster to the end.
    pub(super) fn current(
        &self,
        scope: &Scope,
        workers: u32,
        rehearse: impl FnOnce(&Self),
    ) -> &Self {
        let Some(upgrade) = self.code.upgrade() else { return self };
        self.handover.rehearsed.call_once(|| {
            // A rehearsal starts no asynchronous operation, and would wait for one in vain.
            if upgrade.ended().is_none() && self.code.layout.requests.is_empty() {
                let mut rehearsal = self.with_code(self.code.clone(), self.targets.clone());
                rehearsal.handover.rehearsal = Some(AtomicU64::new(0));
                rehearsal.checked = None;
                rehearse(&rehearsal);
                let work = rehearsal.handover.rehearsal.map_or(0, AtomicU64::into_inner);
                let workers = self.clusters().min(workers.into());
                upgrade.expect(work.saturating_mul(self.clusters().div_ceil(workers)), workers);
            }
        });
        if let Some(code) = self.code.compiled() {
            self.handover.successor.get_or_init(|| {
                let targets = pointers::targets(code, &self.arguments, scope).ok()?;
                Some(Box::new(self.with_code(code.clone(), targets)))
            });
        }
        self.successor().unwrap_or(self)
    }

    /// The launch as a block that began with this [code](Code::serial) runs it.
    pub(super) fn running(&self, serial: u64) -> &Self {
        self.successor().filter(|it| it.code.serial == serial).unwrap_or(self)
    }

    fn successor(&self) -> Option<&Self> {
        self.handover.successor.get()?.as_deref()
    }

    fn with_code(&self, code: Arc<Code>, targets: pointers::Targets) -> Self {
        let (arguments, workspace) = (self.arguments.clone(), self.workspace.clone());
        let (handover, checked) = (Handover::default(), self.checked.clone());
        Self {
            code,
            targets,
            arguments,
            workspace,
            handover,
            checked,
            counters: OnceLock::new(),
            ..*self
        }
    }
}

/// A [`RunBlock`](gantry_simt::runtime::RunBlock) for any interpreted kernel.
pub unsafe extern "C" fn run_block(block: *mut BlockContext) {
    // SAFETY: the caller would call compiled code with the same.
    unsafe { interpret(block, |machine, run| machine.run_block(run)) }
}

/// A [`Resume`](gantry_simt::runtime::Resume) for the same.
pub unsafe extern "C" fn resume(
    block: *mut BlockContext,
    warp: u32,
    point: u32,
    lanes: u32,
    exchange: *mut Exchange,
    out: *mut Suspension,
) -> u32 {
    // SAFETY: as above.
    unsafe { interpret(block, |it, run| it.resume(run, [warp, point, lanes], exchange, out)) }
}

/// # Safety
/// The context is that of a guarded block of an interpreted grid.
unsafe fn interpret<T>(block: *mut BlockContext, go: impl FnOnce(&mut Machine, Run<'_>) -> T) -> T {
    let call = block.cast::<Call>();
    // SAFETY: every context is the start of a `Call`, whose machine nothing else uses. The job keeps
    // its context and its grid alive.
    let (scope, grid, machine) =
        unsafe { (&*(*call).scope, &*(*call).grid, &mut *(*call).machine) };
    let Body::Interpreted(program, upgrade) = &grid.code.body else {
        unreachable!("compiled code has its own entry")
    };
    let rehearsal = grid.handover.rehearsal.as_ref();
    let pulse = |work| {
        upgrade.iter().for_each(|upgrade| upgrade.spend(work));
        rehearsal.inspect(|total| _ = total.fetch_add(work, Ordering::Relaxed));
        let is_outrun = rehearsal.and(upgrade.as_ref()).is_some_and(|it| it.ended().is_some());
        if is_outrun || scope.has_failed.load(Ordering::Relaxed) {
            // SAFETY: the block is guarded, and a machine holds nothing.
            unsafe { guard::abandon() }
        }
    };
    let outcome =
        go(machine, Run { program, block, is_rehearsal: rehearsal.is_some(), pulse: &pulse });
    pulse(machine.take_work());
    outcome
}
