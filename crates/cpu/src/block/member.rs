//! One block of a running cluster.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::{io, mem};

use gantry_count::{Meter, Surroundings};
use gantry_interpreter::Machine;
use gantry_jit::Body;
use gantry_os::Fenced;
use gantry_simt::runtime::check::Report;
use gantry_simt::runtime::convoy::Leg;
use gantry_simt::runtime::service::asynchronous::RANK_SHIFT;
use gantry_simt::runtime::{BlockContext, Debugger, Resume, RunBlock, Schedule};

use super::area::Area;
use super::frame::Multiprocessor;
use super::reach::{Circumstances, Windows};
use super::scheduler::{Scheduler, Stop};
use super::{Failure, Grid, collective, registers, tiers};
use crate::cluster::Cluster;
use crate::context::Scope;
use crate::services;

/// A launch that writes more than this, and reads as much, leaves little of it in the cache.
const CACHED_OUTPUT_BYTES: u64 = 12 << 20;

/// The context that generated code sees, followed by what the services that it calls need.
#[repr(C)]
pub struct Call {
    pub block: BlockContext,
    pub scope: *const Scope,
    pub grid: *const Grid,
    pub cluster: *mut Cluster,
    /// The block's place in its cluster.
    pub rank: u32,
    pub windows: Windows,
    /// Left by a service, to explain the trap or the crash that follows.
    pub failure: Option<Failure>,
    pub machine: Box<Machine>,
    pub meter: Meter,
}

/// [`BlockContext::check`].
unsafe extern "C" fn observe(block: *mut BlockContext, report: *mut Report) {
    // SAFETY: every context is the start of a `Call`, and the report is the waiting kernel's own.
    let (call, report) = unsafe { (&mut *block.cast::<Call>(), &mut *report) };
    // SAFETY: nothing else uses the cluster while one of its blocks runs.
    if let Some(observer) = unsafe { &mut (*call.cluster).memory.observer } {
        observer.hear(call.rank, report);
    }
}

/// [`BlockContext::measure`].
unsafe extern "C" fn measure(block: *mut BlockContext, report: *const Report) {
    // SAFETY: as above.
    let (call, report) = unsafe { (&mut *block.cast::<Call>(), &*report) };
    let ([x, y, z], [width, height, _]) =
        (call.block.block_id.map(u64::from), call.block.grid.map(u64::from));
    call.meter.measure(report, (z * height + y) * width + x);
}

/// Where a block's memory is, that its frame provides.
pub struct Placement {
    pub rank: u32,
    pub shared: Range<u64>,
    pub arguments: Range<u64>,
    pub on: Multiprocessor,
}

pub struct Member {
    pub call: Call,
    pub local: Area,
    state: Area,
    pub scheduler: Scheduler,
}

impl Default for Member {
    fn default() -> Self {
        let block = BlockContext {
            arguments: null(),
            symbols: null(),
            shared: null_mut(),
            local: null_mut(),
            mapped_local_bytes: 0,
            state: null_mut(),
            function_base: 0,
            grid_workspace: 0,
            grid_id: 0,
            service: services::serve,
            collective: collective::serve,
            matrix: services::serve_matrix,
            matrix_instructions: null(),
            check: observe,
            targets: null(),
            reach: registers::reach_entry(),
            windows: null_mut(),
            check_windows: null(),
            measure,
            counters: null_mut(),
            totals: null_mut(),
            cached_bytes: 0,
            lookahead: 0,
            leg: Leg::Alone,
            shortcut_pause: 0,
            strip_blocks: 1,
            has_predecessor: 0,
            has_successor: 0,
            block_id: [0; 3],
            grid: [0; 3],
            block: [0; 3],
            dynamic_shared_bytes: 0,
            multiprocessor: 0,
            multiprocessors: 0,
            trap: None,
            trap_offset: 0,
            debugger: Debugger::Absent,
            request: Default::default(),
        };
        let call = Call {
            block,
            scope: null(),
            grid: null(),
            cluster: null_mut(),
            rank: 0,
            windows: Windows::default(),
            failure: None,
            machine: Box::default(),
            meter: Meter::default(),
        };
        let (local, state, scheduler) = Default::default();
        Self { call, local, state, scheduler }
    }
}

impl Member {
    /// The memory that it holds for itself.
    pub fn bytes(&self) -> usize {
        self.local.bytes() + self.state.bytes() + self.call.machine.bytes()
    }

    pub fn prepare(&mut self, grid: &Grid, scope: &Scope, place: Placement) -> io::Result<()> {
        let (code, block) = (&*grid.code, &mut self.call.block);
        block.symbols = code.symbols.as_ptr();
        block.matrix_instructions = code.layout.matrix_instructions.as_ptr();
        (block.shared, block.arguments) = (place.shared.start as _, place.arguments.start as _);
        block.local = self.local.reserve(code.layout.local_area(grid.block), Fenced::new)?;
        block.mapped_local_bytes = self.local.bytes() as u64;
        let state_bytes = code.layout.state_area(grid.block) * grid.convoy_blocks() as usize;
        block.state = self.state.reserve(state_bytes, Fenced::new)?;
        (block.leg, block.lookahead) = (Leg::Alone, grid.lookahead_alone());
        (block.strip_blocks, block.has_predecessor, block.has_successor) = (1, 0, 0);
        block.function_base = code.program.function_base;
        block.grid_workspace = grid.workspace.as_ref().map_or(0, |it| it.0.as_ptr() as u64);
        // What a launch's earlier blocks have found out holds for its later ones.
        if block.grid_id != grid.id || block.cached_bytes > 0 {
            block.cached_bytes = CACHED_OUTPUT_BYTES.div_ceil(grid.clusters());
        }
        block.grid_id = grid.id;
        block.grid = grid.shape;
        block.block = grid.block;
        block.dynamic_shared_bytes = grid.dynamic_shared_bytes;
        block.multiprocessor = (place.on.number + place.rank) % scope.device.multiprocessors;
        block.multiprocessors = scope.device.multiprocessors;
        block.trap = None;
        let is_debugged = scope.process.settings.debug && gantry_jit::is_debugged();
        block.debugger = if is_debugged { Debugger::Present } else { Debugger::Absent };
        if let Some(counts) = &code.counts {
            let first = place.shared.start - (u64::from(place.rank) << RANK_SHIFT);
            let last = first + (u64::from(grid.blocks_per_cluster() - 1) << RANK_SHIFT);
            let surroundings = Surroundings {
                shared: first..last + (place.shared.end - place.shared.start),
                private: [self.local.range(), place.arguments.clone()],
            };
            block.counters = self.call.meter.prepare(code.serial, &counts.tally, surroundings);
        }
        let workspace_bytes = if grid.is_cooperative() { 8 } else { 0 };
        let circumstances = Circumstances {
            code: code.serial,
            context: scope.spaces.owner.serial,
            edition: scope.process.map.edition(),
            shared: place.shared,
            local: self.local.range(),
            arguments: place.arguments,
            workspace: block.grid_workspace..block.grid_workspace + workspace_bytes,
        };
        block.windows = self.call.windows.prepare(circumstances, code.layout.sites.len());
        (self.call.scope, self.call.rank, self.call.failure) = (scope, place.rank, None);
        if let Schedule::Resumable { max_suspensions } = code.layout.schedule {
            self.scheduler.prepare(grid.threads(), max_suspensions);
        }
        Ok(())
    }

    /// Puts every thread at the start of the kernel.
    ///
    /// # Safety
    /// It is prepared for `grid`.
    #[inline]
    pub unsafe fn begin(&mut self, grid: &Grid) {
        let (layout, call) = (&grid.code.layout, &mut self.call);
        let reserved = &layout.reserved_shared;
        if !reserved.is_empty() {
            // SAFETY: the range lies in the block's shared memory.
            unsafe {
                call.block.shared.add(reserved.start as usize).write_bytes(0, reserved.len())
            };
        }
        if layout.schedule != Schedule::Lockstep {
            self.scheduler.restart();
        }
    }

    /// Runs until all threads wait or have exited. Returns whether the block is over.
    ///
    /// # Safety
    /// It is prepared for `grid`, and its call leads to its cluster.
    #[inline]
    pub unsafe fn advance(&mut self, grid: &Grid) -> Result<bool, Stop> {
        let context = (&raw mut self.call).cast::<BlockContext>();
        // SAFETY: the schedule says which type the entry has.
        unsafe {
            let (run_block, resume): (RunBlock, Resume) = match &grid.code.body {
                Body::Compiled(code) => (
                    mem::transmute::<usize, RunBlock>(code.entry),
                    mem::transmute::<usize, Resume>(code.entry),
                ),
                Body::Interpreted(..) => (tiers::run_block, tiers::resume),
            };
            if grid.code.layout.schedule == Schedule::Lockstep {
                run_block(context);
                (*context).trap.map_or(Ok(true), |trap| Err(Stop::Trap(trap)))
            } else {
                self.scheduler.run(resume, context)
            }
        }
    }
}
