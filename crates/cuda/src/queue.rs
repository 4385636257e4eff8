//! Queues, which are the driver's streams.

use std::sync::Arc;

use gantry_device::{
    Event, Extent, HostFunction, Kernel, Launch, Pitched, Queue, QueueOrder, Result,
};

use crate::driver::Handle;
use crate::event::CudaEvent;
use crate::host_function;
use crate::kernel::CudaKernel;
use crate::scope::{Scope, attempt, within};
use crate::texture::Direction;

pub struct CudaQueue {
    pub scope: Arc<Scope>,
    pub stream: Handle,
}

impl CudaQueue {
    pub fn legacy(scope: Arc<Scope>) -> Self {
        Self { scope, stream: Handle::LEGACY_STREAM }
    }

    pub fn new(scope: Arc<Scope>, order: QueueOrder, priority: i32) -> Result<Self> {
        let (mut stream, non_blocking) =
            (Handle::NULL, u32::from(order == QueueOrder::Independent));
        // SAFETY: it writes one handle, and clamps the priority.
        unsafe { within!(scope, cuStreamCreateWithPriority(&mut stream, non_blocking, priority))? };
        Ok(Self { scope, stream })
    }

    /// Passes on the outcome of queueing work, part of which may be queued even after a failure.
    #[inline]
    fn queued(&self, outcome: Result<()>) -> Result<()> {
        self.scope.deferred.note_work();
        outcome
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        if self.stream != Handle::LEGACY_STREAM {
            // SAFETY: this is the handle's last use. The driver lets the stream's work finish.
            let destroy = || unsafe { attempt!(self.scope, cuStreamDestroy_v2(self.stream)) };
            let _ = self.scope.if_open(destroy);
        }
    }
}

impl Queue for CudaQueue {
    unsafe fn launch(&self, kernel: &Arc<dyn Kernel>, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's contract. The core has checked that the kernel is of this context.
        unsafe { CudaKernel::of(kernel).launch(&self.scope, self.stream, launch)? };
        self.queued(Ok(()))
    }

    unsafe fn copy(&self, to: Pitched, from: Pitched, extent: Extent) -> Result<()> {
        let copy = || {
            self.scope.carry(from, extent, Direction::FromMirror, self.stream)?;
            // SAFETY: the caller's contract.
            unsafe { self.copy_in_order(to, from, extent)? };
            self.scope.carry(to, extent, Direction::ToMirror, self.stream)
        };
        self.queued(copy())
    }

    unsafe fn fill(&self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()> {
        // SAFETY: the caller's contract.
        let filled = unsafe { self.fill_rows(to, pattern, extent) };
        self.queued(
            filled.and_then(|()| self.scope.carry(to, extent, Direction::ToMirror, self.stream)),
        )
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.queued(host_function::enqueue(&self.scope, self.stream, function))
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let event = CudaEvent::of(event)?.handle;
        // SAFETY: both handles are live.
        unsafe { within!(self.scope, cuEventRecord(event, self.stream)) }
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let event = CudaEvent::of(event)?;
        // SAFETY: both handles are live.
        let wait =
            || unsafe { within!(self.scope, cuStreamWaitEvent(self.stream, event.handle, 0)) };
        self.queued(event.scope.if_open(wait).unwrap_or(Ok(())))
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        self.scope.is_ready(unsafe { attempt!(self.scope, cuStreamQuery(self.stream)) })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        let wait = || unsafe { within!(self.scope, cuStreamSynchronize(self.stream)) };
        self.scope.if_open(wait).unwrap_or(Ok(()))
    }
}
