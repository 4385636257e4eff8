//! The memory of allocation nodes.

use std::sync::Arc;

use gantry_device::{self as backend, Address, MemoryKind};
use parking_lot::Mutex;

use crate::error::refuse;
use crate::raw::retired::Resource;
use crate::raw::{Allocation, AllocationKind, Context, Queue, RawErrorKind, allocations};
use crate::{Error, ErrorKind, Result};

/// The memory of an allocation node. Its address is the same in every launch.
pub struct GraphMemory {
    context: Arc<Context>,
    address: Address,
    bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Set from a launch of its node until it is freed, so that it outlives its graph.
    alive: Option<Arc<GraphMemory>>,
    /// Follows all work of its last life.
    freed_at: Option<Arc<dyn backend::Event>>,
}

impl GraphMemory {
    /// Sets device memory aside for an [`Operation::Allocate`](super::Operation::Allocate).
    pub fn new(context: &Arc<Context>, bytes: u64) -> Result<Arc<Self>> {
        context.check()?;
        if bytes == 0 {
            refuse!(ErrorKind::InvalidValue, "an allocation node needs at least one byte");
        }
        let address = context.allocate_unregistered(bytes, MemoryKind::Device)?;
        let memory =
            Arc::new(Self { context: context.clone(), address, bytes, state: Mutex::default() });
        let allocation =
            Allocation::new(context, AllocationKind::Graph, MemoryKind::Device, address, bytes);
        Allocation { graph_memory: Arc::downgrade(&memory), ..allocation }.insert();
        Ok(memory)
    }

    /// Its first byte.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Its owner.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(super) fn is_alive(&self) -> bool {
        self.state.lock().alive.is_some()
    }

    pub(super) fn begin_life(self: &Arc<Self>, queue: &Queue) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(event) = &state.freed_at {
            queue.backend.wait(&**event)?;
        }
        state.alive = Some(self.clone());
        Ok(())
    }

    /// Ends its life; `after` follows the work that uses it, unless all of that is over.
    pub(in crate::raw) fn free(&self, after: Option<Arc<dyn backend::Event>>) -> Result<()> {
        let mut state = self.state.lock();
        if state.alive.take().is_none() {
            return Err(self.not_alive());
        }
        state.freed_at = after;
        Ok(())
    }

    pub(super) fn not_alive(&self) -> Error {
        let message = format!(
            "cannot free {:#x}: its graph has not run since it was last freed",
            self.address
        );
        Error::new(RawErrorKind::InvalidPointer, message)
    }

    /// Ends its life, if it has one, when all work is over.
    pub(in crate::raw) fn end_life(&self) {
        self.state.lock().alive = None;
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        allocations::remove(self.address, |_| true);
        let memory =
            Resource::Memory { address: self.address, bytes: self.bytes, kind: MemoryKind::Device };
        let after = self.state.get_mut().freed_at.take().into_iter().collect();
        // SAFETY: nothing else frees it, and it is not alive, so `freed_at` follows its uses.
        unsafe { self.context.retired.add(memory, after, None) }
    }
}
