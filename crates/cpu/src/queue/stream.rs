//! Operations in order. No thread belongs to a stream: whoever ends one operation starts the next.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use gantry_device::{HostFunction, Launch, QueueOrder, Result};
use gantry_os::{Padded, lock, spin_until};

use crate::block::Grid;
use crate::context::Scope;
use crate::kernel::{CpuKernel, Needs};
use crate::pool::{Job, Work};
use crate::transfer::Transfer;

/// A host that gets this far ahead waits for half of it, so that memory stays bounded.
const MAX_BACKLOG: u64 = 1 << 14;

#[expect(clippy::large_enum_variant, reason = "a box would cost each launch an allocation")]
pub enum Operation {
    /// With its `%gridid`, or 0 if it is no grid.
    Work(Work, u64),
    Call(HostFunction),
    /// Notes the time.
    Stamp(Arc<OnceLock<Instant>>),
    Wait(Position),
    /// Tells the checks something, at once.
    Note(Box<dyn FnOnce() + Send>),
}

impl Operation {
    /// Compiles the kernel if need be.
    pub fn launch(scope: &Scope, kernel: &CpuKernel, launch: &Launch<'_>) -> Result<Self> {
        let needs = Needs {
            cluster: launch.cluster.map(|it| it.to_array()),
            stack_bytes: scope.stack_bytes.load(Ordering::Relaxed),
            allows_strips: true,
            textures: scope.textures_among(launch.arguments),
        };
        let block = launch.block.to_array();
        let mut code = kernel.code(block, &needs)?;
        if code.layout.strips.is_some_and(|it| !it.is_filled(launch.grid.to_array(), block)) {
            code = kernel.code(block, &Needs { allows_strips: false, ..needs })?;
        }
        scope.note_launch_of(kernel.declaration().services);
        let id = scope.launches.fetch_add(1, Ordering::Relaxed) + 1;
        Ok(Self::Work(Work::Grid(Grid::new(code, launch, scope, id)?), id))
    }

    pub fn transfer(transfer: Transfer) -> Self {
        Self::Work(Work::Transfer(transfer), 0)
    }
}

pub struct Stream {
    pub scope: Arc<Scope>,
    pub order: QueueOrder,
    /// Lower goes first, as in CUDA.
    pub priority: i64,
    /// Whether a kernel fills it, rather than the host.
    is_for_children: bool,
    /// The `%gridid` of the current operation while that is a grid with blocks left, or else 0.
    running_grid: AtomicU64,
    state: Padded<Mutex<State>>,
    /// Both counts change only under the lock, and are read without it.
    submitted: Padded<AtomicU64>,
    completed: Padded<AtomicU64>,
    progress: Condvar,
}

#[derive(Default)]
struct State {
    /// Whether an operation has begun and not ended.
    busy: bool,
    backlog: VecDeque<Operation>,
    /// Streams that wait until so many of our operations are complete, the soonest first.
    followers: VecDeque<(u64, Arc<Stream>)>,
    /// Whether it is among its context's [`Streams`](super::Streams).
    is_listed: bool,
    /// How many of our operations the default stream has been made to wait for.
    followed_by_default: u64,
    /// The least count that a sleeping thread waits for.
    wake_at: Option<u64>,
}

/// The point in a stream after its first `count` operations.
#[derive(Clone)]
pub struct Position {
    pub stream: Arc<Stream>,
    count: u64,
}

impl Position {
    pub fn is_reached(&self) -> bool {
        self.stream.has_completed(self.count)
    }

    pub fn wait(&self) {
        self.stream.wait_for(self.count);
    }

    pub fn note_followed_by_default(&self) {
        let mut state = lock(&self.stream.state);
        state.followed_by_default = state.followed_by_default.max(self.count);
    }
}

impl Stream {
    fn empty(scope: Arc<Scope>, order: QueueOrder, priority: i64) -> Self {
        Self {
            scope,
            order,
            priority,
            is_for_children: false,
            running_grid: AtomicU64::new(0),
            state: Padded::default(),
            submitted: Padded::default(),
            completed: Padded::default(),
            progress: Condvar::new(),
        }
    }

    /// Waits reach it through its parent.
    pub fn for_children(scope: &Arc<Scope>, priority: i64) -> Arc<Self> {
        let stream = Self::empty(scope.clone(), QueueOrder::Independent, priority);
        Arc::new(Self { is_for_children: true, ..stream })
    }

    pub fn new(scope: &Arc<Scope>, order: QueueOrder, priority: i32) -> Arc<Self> {
        Arc::new(Self::empty(scope.clone(), order, priority.into()))
    }

    /// Its state, once it is where waits for the whole context will find it.
    fn listed_state(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let state = lock(&self.state);
        if state.is_listed || self.is_for_children {
            return state;
        }
        drop(state);
        let (mut list, mut state) = (self.scope.streams.list(self.order), lock(&self.state));
        if !std::mem::replace(&mut state.is_listed, true) {
            list.push(Arc::downgrade(self));
        }
        state
    }

    /// The end of its work. With none that a wait could miss, the caller takes it off its list.
    pub(super) fn end_or_unlist(self: &Arc<Self>) -> Option<Position> {
        let mut state = lock(&self.state);
        let end = self.unfinished().filter(|end| end.count > state.followed_by_default);
        state.is_listed = end.is_some();
        end
    }

    /// The point after everything submitted so far, unless it has been reached.
    pub fn unfinished(self: &Arc<Self>) -> Option<Position> {
        let count = self.submitted.load(Ordering::Acquire);
        (!self.has_completed(count)).then(|| self.position(count))
    }

    pub fn position(self: &Arc<Self>, count: u64) -> Position {
        Position { stream: self.clone(), count }
    }

    fn has_completed(&self, count: u64) -> bool {
        self.completed.load(Ordering::Acquire) >= count
    }

    fn wait_for(self: &Arc<Self>, count: u64) {
        let is_awaited = || !self.has_completed(count);
        while is_awaited() && self.scope.pool.run_as_guest(self, is_awaited) {}
        if spin_until(|| self.has_completed(count)) {
            return;
        }
        self.scope.pool.offer_core();
        let mut state = lock(&self.state);
        while !self.has_completed(count) {
            state.wake_at = Some(state.wake_at.map_or(count, |earlier| earlier.min(count)));
            state = self.progress.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Returns how many operations the stream has now been given.
    pub fn submit(self: &Arc<Self>, operation: Operation) -> u64 {
        let mut state = self.listed_state();
        let count = self.submitted.load(Ordering::Relaxed) + 1;
        self.submitted.store(count, Ordering::Release);
        if state.busy {
            state.backlog.push_back(operation);
            let is_full = state.backlog.len() as u64 > MAX_BACKLOG;
            drop(state);
            // A worker that waited here might be the one that has to run them.
            if is_full && !self.is_for_children {
                self.wait_for(count - MAX_BACKLOG / 2);
            }
        } else {
            state.busy = true;
            drop(state);
            if self.begin(operation, &mut 0) {
                self.advance(0);
            }
        }
        count
    }

    /// Ends the current operation and starts all that can now start, here and in other streams.
    /// `free_workers` is 1 if the caller is a worker about to look for a job, and else 0.
    pub fn advance(self: &Arc<Self>, mut free_workers: u32) {
        let grid = self.running_grid.swap(0, Ordering::Relaxed);
        let children = self.scope.families.end(grid, self.is_for_children);
        if children.is_some_and(|end| !self.begin(Operation::Wait(end), &mut 0)) {
            return;
        }
        let mut released = Vec::new();
        let mut run = |stream: &Arc<Self>, released: &mut Vec<_>| {
            while stream.complete(released).is_some_and(|it| stream.begin(it, &mut free_workers)) {}
        };
        run(self, &mut released);
        while let Some(stream) = released.pop() {
            run(&stream, &mut released);
        }
    }

    /// Counts the current operation as complete, and takes the next.
    fn complete(&self, released: &mut Vec<Arc<Self>>) -> Option<Operation> {
        let mut state = lock(&self.state);
        let count = self.completed.load(Ordering::Relaxed) + 1;
        while let Some((_, follower)) =
            state.followers.pop_front_if(|(awaited, _)| *awaited <= count)
        {
            released.push(follower);
        }
        let next = state.backlog.pop_front();
        state.busy = next.is_some();
        let must_wake = state.wake_at.take_if(|awaited| *awaited <= count).is_some();
        self.completed.store(count, Ordering::Release);
        drop(state);
        if must_wake {
            self.progress.notify_all();
        }
        next
    }

    /// Starts an operation. Returns `true` if it is over; otherwise whoever ends it will advance.
    fn begin(self: &Arc<Self>, operation: Operation, free_workers: &mut u32) -> bool {
        let process = self.scope.process;
        match operation {
            Operation::Work(work, _) if self.scope.fault().is_some() => {
                work.finish_checks();
                true
            }
            Operation::Work(Work::Library(call), _) if call.routine.may_block() => {
                crate::guard::install();
                let stream = self.clone();
                let run = move |_| {
                    let began = process.profile.begin();
                    gantry_os::with_default_floats(|| call.run(&stream));
                    Work::Library(call).record(&stream, began);
                };
                self.scope.callbacks.run(self.clone(), Box::new(run));
                false
            }
            Operation::Work(work, grid) => {
                crate::guard::install();
                if let Work::Transfer(transfer) = &work
                    && transfer.is_small()
                {
                    let began = process.profile.begin();
                    let outcome = transfer.run(0..transfer.pieces(), process);
                    outcome.unwrap_or_else(|fault| self.scope.fail(fault));
                    work.record(self, began);
                    return true;
                }
                self.running_grid.store(grid, Ordering::Relaxed);
                self.scope.pool.publish(Job::new(self.clone(), work), std::mem::take(free_workers));
                false
            }
            Operation::Call(function) => {
                self.scope.callbacks.run(self.clone(), function);
                false
            }
            Operation::Note(note) => {
                note();
                true
            }
            Operation::Stamp(time) => {
                time.get_or_init(Instant::now);
                true
            }
            Operation::Wait(position) => {
                let mut other = lock(&position.stream.state);
                let is_reached = position.is_reached();
                if !is_reached {
                    let place = other.followers.partition_point(|it| it.0 <= position.count);
                    other.followers.insert(place, (position.count, self.clone()));
                }
                is_reached
            }
        }
    }
}
