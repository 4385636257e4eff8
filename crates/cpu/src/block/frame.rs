//! Everything that a running cluster owns. It lives off the worker's stack, so it can be parked.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use gantry_check::Observer;
use gantry_os::Fenced;
use gantry_simt::runtime::service::asynchronous::RANK_SHIFT;
use gantry_simt::runtime::totals::Totals;
use gantry_simt::runtime::{AREA_ALIGN, BlockContext, SHARED_SLACK};

use super::area::Area;
use super::member::{Member, Placement};
use super::scheduler::Stop;
use super::turns::Turns;
use super::{Failure, Grid, deadlock};
use crate::cluster::Cluster;
use crate::context::Scope;
use crate::guard::{self, Crash, Stoppable};
use crate::pool::Job;
use crate::transfer::Stores;

/// A worker among all of them, which decides `%smid`.
#[derive(Clone, Copy)]
pub struct Multiprocessor {
    pub number: u32,
    pub count: u32,
}

pub enum Progress {
    /// The clusters are over, or will never run because of a fault.
    Finished,
    /// The cluster of this number waits for something outside itself. The ones before it are over.
    Polling(u64),
}

/// The room for arguments that a frame starts with, which is what most GPUs allow.
const ARGUMENT_BYTES: usize = 4096;

/// Shared addresses are 32-bit offsets, so a guard of that size catches every wild one.
fn map_shared(bytes: usize) -> io::Result<Fenced> {
    if gantry_os::address_space_is_limited() {
        return Fenced::new(bytes);
    }
    Fenced::with_guard(bytes, 1 << 32).or_else(|_| Fenced::new(bytes))
}

#[derive(Default)]
pub struct Frame {
    /// That of each rank, and then the arguments.
    shared: Area,
    /// By rank. There may be more than the cluster has.
    members: Vec<Member>,
    cluster: Cluster,
    /// The rank that runs, or ran last.
    running: usize,
    /// The serial number of the code that it is prepared for.
    code: u64,
}

impl Frame {
    /// Whether it is small enough to hold on to while there is no work.
    pub fn is_worth_keeping(&self) -> bool {
        self.members.iter().map(Member::bytes).sum::<usize>() <= 16 << 20
    }

    /// Runs clusters of `job`, whose grid this is, in order until one has to wait.
    pub fn start(
        &mut self,
        job: &Job,
        grid: &Grid,
        multiprocessor: Multiprocessor,
        totals: impl FnOnce(&Grid) -> *mut Totals,
        clusters: Range<u64>,
    ) -> Progress {
        let grid = grid.current(&job.stream.scope, multiprocessor.count, |rehearsal| {
            let mut progress = self.begin(job, rehearsal, multiprocessor, null_mut(), 0..1);
            while let Progress::Polling(cluster) = progress {
                progress = self.resume(job, rehearsal, cluster);
            }
        });
        self.begin(job, grid, multiprocessor, totals(grid), clusters)
    }

    fn begin(
        &mut self,
        job: &Job,
        grid: &Grid,
        multiprocessor: Multiprocessor,
        totals: *mut Totals,
        clusters: Range<u64>,
    ) -> Progress {
        let scope = &*job.stream.scope;
        (self.running, self.code) = (0, grid.code.serial);
        self.members.resize_with(
            self.members.len().max(grid.blocks_per_cluster() as usize),
            Member::default,
        );
        self.members.iter_mut().for_each(|member| member.call.block.totals = totals);
        self.members[0].call.block.block_id = grid.block_id(clusters.start, 0);
        match self.prepare(grid, scope, multiprocessor) {
            Ok(()) => self.run(job, grid, clusters, false),
            Err(error) => self.fail(grid, scope, Failure::NoMemory(error)),
        }
    }

    /// Goes on with the cluster that was [polling](Progress::Polling) in this frame.
    pub fn resume(&mut self, job: &Job, grid: &Grid, cluster: u64) -> Progress {
        self.run(job, grid.running(self.code), cluster..cluster + 1, true)
    }

    fn prepare(&mut self, grid: &Grid, scope: &Scope, on: Multiprocessor) -> io::Result<()> {
        let (layout, blocks) = (&grid.code.layout, grid.blocks_per_cluster());
        let used = layout.static_shared_bytes + grid.dynamic_shared_bytes;
        let each =
            scope.device.shared_bytes_per_multiprocessor.max(used) as usize + 2 * SHARED_SLACK;
        let start_of = |rank: u32| (rank as usize) << RANK_SHIFT;
        let shared_bytes = (start_of(blocks - 1) + each).next_multiple_of(AREA_ALIGN);
        let argument_bytes = grid.arguments.len().max(1).next_multiple_of(ARGUMENT_BYTES);
        let area = self.shared.reserve(shared_bytes + argument_bytes, map_shared)?;
        let arguments = area.wrapping_add(shared_bytes);
        // SAFETY: the area has room for them, and no block is running in it.
        unsafe { arguments.copy_from(grid.arguments.as_ptr(), grid.arguments.len()) };
        let first = area.wrapping_add(SHARED_SLACK);
        self.cluster.prepare(first, blocks, used);
        self.cluster.products.prepare(scope.device.model());
        let span = |start: *mut u8, bytes: usize| start as u64..(start as usize + bytes) as u64;
        for (member, rank) in self.members.iter_mut().zip(0..blocks) {
            let edges = [SHARED_SLACK - 1, 2 * SHARED_SLACK + used as usize - 1];
            self.shared.map_in(edges.map(|offset| start_of(rank) + offset));
            let shared = span(first.wrapping_add(start_of(rank)), used as usize);
            let arguments = span(arguments, argument_bytes);
            member.prepare(grid, scope, Placement { rank, shared, arguments, on })?;
        }
        let contexts = self.members.iter_mut().map(|member| &mut member.call.block);
        match &grid.checked {
            Some(launch) => Observer::prepare(&mut self.cluster.memory.observer, launch, contexts),
            None => self.cluster.memory.observer = None,
        }
        Ok(())
    }

    fn run(&mut self, job: &Job, grid: &Grid, clusters: Range<u64>, is_started: bool) -> Progress {
        self.attempt(job, grid, clusters, is_started).unwrap_or_else(|failure| {
            let failure = self.blame_block(job, grid, failure);
            self.fail(grid, &job.stream.scope, failure)
        })
    }

    fn attempt(
        &mut self,
        job: &Job,
        grid: &Grid,
        clusters: Range<u64>,
        is_started: bool,
    ) -> Result<Progress, Failure> {
        let (scope, mut stopped) = (&*job.stream.scope, None);
        let members = &mut self.members[..grid.blocks_per_cluster() as usize];
        self.cluster.job = job;
        let cluster = &raw mut self.cluster;
        for Member { call, .. } in members.iter_mut() {
            (call.grid, call.block.targets, call.cluster) = (grid, grid.targets.as_ptr(), cluster);
        }
        let stoppable = Stoppable {
            text: grid.code.text().unwrap_or_default(),
            is_stopped: &*scope.has_failed,
        };
        // SAFETY: the frame is prepared for this grid, whose launcher vouches for the kernel.
        // Generated code and the scheduler hold nothing, and a copy that faults only leaks its data.
        let outcome = unsafe {
            let mut turns = Turns::new(grid, members, cluster, &mut self.running);
            guard::run_stoppable(stoppable, || {
                stopped = turns.run_clusters(scope, clusters.clone(), is_started)
            })
        };
        if self.members.iter().any(|member| member.call.block.cached_bytes == 0) {
            Stores::Streaming.finish();
        }
        if let Some(counts) = &grid.code.counts {
            let members = &mut self.members[..grid.blocks_per_cluster() as usize];
            members.iter_mut().for_each(|member| member.call.meter.empty_into(&counts.tally));
        }
        let failure = match outcome.map(|()| stopped) {
            Ok(None) => {
                self.cluster.memory.observe(Observer::rest);
                return Ok(Progress::Finished);
            }
            Ok(Some((cluster, Stop::Polling))) => return Ok(Progress::Polling(cluster)),
            Ok(Some((_, Stop::Deadlock))) => {
                let waiters = deadlock::survey(&self.members, &self.cluster.memory);
                self.running = waiters.first().map_or(0, |it| it.rank);
                Failure::Deadlock(waiters)
            }
            Ok(Some((_, Stop::NoSuchBarrier(number)))) => Failure::NoSuchBarrier(number),
            Ok(Some((_, Stop::Misuse(misuse)))) => {
                self.running = misuse.site.rank as usize;
                Failure::Misuse(misuse)
            }
            Ok(Some((_, Stop::Trap(trap)))) => {
                Failure::Trap(trap, self.members[self.running].call.block.trap_offset)
            }
            Err(crash) => self.explain(crash.as_the_program_sees_it(scope.process)),
        };
        Err(self.members[self.running].call.failure.take().unwrap_or(failure))
    }

    /// After a strip has failed, runs its blocks alone, so that the fault names the right one. That
    /// repeats stores, so only a like failure counts, and no memory may be readable afterwards.
    fn blame_block(&mut self, job: &Job, grid: &Grid, failure: Failure) -> Failure {
        let BlockContext { block_id: first, strip_blocks, .. } = self.members[0].call.block;
        if strip_blocks <= 1 {
            return failure;
        }
        if job.stream.scope.process.map.is_shared_with_host() {
            return Failure::OfStrip(Box::new(failure), strip_blocks);
        }
        let ids = std::iter::successors(Some(first), |&id| Some(grid.cluster_after(id)));
        for id in ids.take(strip_blocks as usize) {
            let context = &mut self.members[0].call.block;
            (context.block_id, context.trap) = (id, None);
            match self.attempt(job, grid, 0..1, false) {
                Err(again) if again.is_like(&failure) => return again,
                _ => {}
            }
        }
        self.members[0].call.block.block_id = first;
        Failure::OfStrip(Box::new(failure), strip_blocks)
    }

    fn explain(&self, crash: Crash) -> Failure {
        let Crash::Access(Some(address)) = crash else { return Failure::Crash(crash) };
        let member = &self.members[self.running];
        if self.shared.offset_of(address).is_some() {
            Failure::OutsideShared(address.wrapping_sub(member.call.block.shared as u64) as i32)
        } else if member.local.offset_of(address).is_some() {
            Failure::OutsideLocal
        } else {
            Failure::Crash(crash)
        }
    }

    fn fail(&mut self, grid: &Grid, scope: &Scope, failure: Failure) -> Progress {
        if grid.is_rehearsal() {
            return Progress::Finished;
        }
        let (call, finding) = (&mut self.members[self.running].call, failure.as_finding());
        let fault = failure.into_fault(grid, call.block.block_id);
        if let Some(finding) = finding {
            self.cluster.memory.observe(|it| it.note_failure(call.rank, finding, &fault.details));
        }
        scope.fail(fault);
        Progress::Finished
    }
}
