//! Contexts: the owners of memory and queues, and the scope of a fault.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockWriteGuard, Weak};

use gantry_check::{Domain, Purpose};
use gantry_device::sharing::Backing;
use gantry_device::texture::{Sampler, Texels};
use gantry_device::{
    Address, Condition, Context, DeviceInfo, Error, Event, Fault, Limit, MemoryKind, Module,
    PeerGrant, Queue, QueueOrder, Result,
};
use gantry_image::{Image, Services};
use gantry_os::{Padded, PerProcess, Protection, lock};
use gantry_simt::runtime::service::texture::KnownTextures;

use crate::kernel::USUAL_STACK_BYTES;
use crate::memory::{Allocator, Spaces};
use crate::modules::{CpuModule, Modules};
use crate::pool::Pool;
use crate::process::Process;
use crate::program::Program;
use crate::queue::{Callbacks, CpuEvent, CpuQueue, Families, Streams, learn};
use crate::services::{Heap, Output, Textures};

/// CUDA's limit on the local memory of a thread.
const MAX_STACK_BYTES: u64 = 512 << 10;
/// A GPU raises a smaller limit to this.
const LEAST_HEAP_BYTES: u64 = 4 << 20;

static POOL: PerProcess<Pool> = PerProcess::new();
static CALLBACKS: PerProcess<Callbacks> = PerProcess::new();

/// The state of a context. Queued work keeps it alive, and its memory with it.
pub struct Scope {
    this: Weak<Self>,
    pub process: &'static Process,
    /// The process's threads, which all its contexts share.
    pub pool: &'static Pool,
    pub callbacks: &'static Callbacks,
    pub device: DeviceInfo,
    /// The device's number, as the program counts.
    pub ordinal: i32,
    fault: OnceLock<Arc<Fault>>,
    /// Set after the fault. Workers read it before every block, and so do signal handlers.
    pub has_failed: Padded<AtomicBool>,
    pub spaces: Spaces,
    memory: Mutex<Allocator>,
    /// Pinned and managed memory.
    host_memory: Mutex<Allocator>,
    pub modules: Modules,
    pub streams: Streams,
    /// The checks' view of them.
    pub domain: Arc<Domain>,
    pub families: Families,
    pub output: Output,
    pub heap: Mutex<Heap>,
    textures: RwLock<Textures>,
    /// The names and meanings of errors that kernels have asked for.
    pub texts: Mutex<HashMap<&'static CStr, Address>>,
    /// The conditions of graphs, by their handles.
    pub conditions: Mutex<HashMap<u64, Weak<Condition>>>,
    pub stack_bytes: AtomicU32,
    /// Whether a kernel that can print has been launched, and one that can use the heap.
    has_launched_printf: AtomicBool,
    has_launched_malloc: AtomicBool,
    /// The last `%gridid` given out.
    pub launches: AtomicU64,
}

impl Scope {
    /// The allocation of device memory that holds an address.
    pub fn device_block_around(&self, address: Address) -> Option<Range<Address>> {
        lock(&self.memory).block_around(address)
    }

    /// The same for memory of any kind.
    pub fn block_around(&self, address: Address) -> Option<Range<Address>> {
        self.device_block_around(address).or_else(|| lock(&self.host_memory).block_around(address))
    }

    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a scope is made inside an `Arc`")
    }

    /// The textures and surfaces among a launch's arguments, if there are any.
    pub fn textures_among(&self, arguments: &[u8]) -> Option<Box<KnownTextures>> {
        if !self.spaces.owner.has_textures.load(Ordering::Relaxed) {
            return None;
        }
        let found = self.textures.read().unwrap_or_else(PoisonError::into_inner).among(arguments);
        found[0].is_some().then(|| Box::new(found))
    }

    fn textures_mut(&self) -> RwLockWriteGuard<'_, Textures> {
        self.textures.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(&self, bytes: u64) -> Result<Address> {
        lock(&self.memory).allocate(bytes, Purpose::Internal)
    }

    /// Takes back a live allocation.
    pub fn free(&self, address: Address, bytes: u64) {
        lock(&self.memory).free(address, bytes);
    }

    fn allocator(&self, kind: MemoryKind) -> &Mutex<Allocator> {
        if kind == MemoryKind::Device { &self.memory } else { &self.host_memory }
    }

    fn set_pool(&self, address: Address, bytes: u64, pool: Option<u64>) {
        if self.spaces.owner.set_pool(address..address + bytes, pool) {
            self.process.map.note_change();
        }
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        match limit {
            Limit::StackSize => self.stack_bytes.load(Ordering::Relaxed).into(),
            Limit::PrintfBuffer => self.output.capacity.load(Ordering::Relaxed),
            Limit::MallocHeap => lock(&self.heap).capacity(),
            Limit::PendingLaunches => self.families.most_pending.load(Ordering::Relaxed),
        }
    }

    /// Fixes the sizes of what a kernel may use, as its launch does on a GPU.
    pub fn note_launch_of(&self, services: Services) {
        if services.prints {
            self.has_launched_printf.store(true, Ordering::Relaxed);
        }
        if services.uses_heap {
            self.has_launched_malloc.store(true, Ordering::Relaxed);
        }
    }

    pub fn fault(&self) -> Option<&Arc<Fault>> {
        self.has_failed.load(Ordering::Acquire).then(|| self.fault.get()).flatten()
    }

    /// Stops the context. The first fault is the one that is kept.
    pub fn fail(&self, fault: Fault) {
        self.fault.get_or_init(|| Arc::new(fault));
        if let Some(checker) = self.process.checker {
            checker.has_seen_fault.store(true, Ordering::Relaxed);
        }
        if !self.has_failed.swap(true, Ordering::AcqRel) {
            self.pool.stop_blocks_of(self);
        }
    }

    /// Ends a wait: prints what kernels printed, and returns any fault.
    pub fn report(&self) -> Result<()> {
        gantry_device::sanitizer::HOST_FUNCTIONS.acquire();
        self.output.flush();
        self.fault().map_or(Ok(()), |fault| Err(Error::Fault(fault.clone())))
    }
}

pub struct CpuContext {
    scope: Arc<Scope>,
    default_queue: Arc<CpuQueue>,
}

impl CpuContext {
    pub fn new(process: &'static Process, device: DeviceInfo, ordinal: i32) -> Self {
        let spaces = Spaces::new(process, ordinal);
        let allocator =
            |budget, space| Mutex::new(Allocator::new(process, budget, space, &spaces.owner));
        let memory = allocator(&process.budget, &spaces.device);
        let host_memory = allocator(&process.host_budget, &spaces.host);
        let heap = Mutex::new(Heap::new(process, spaces.device.clone()));
        let scope = Arc::new_cyclic(|this| Scope {
            this: this.clone(),
            process,
            pool: POOL
                .get_or_init(|| Pool::new(process.settings.threads, process.settings.timeout)),
            callbacks: CALLBACKS.get_or_init(Callbacks::default),
            device,
            ordinal,
            fault: OnceLock::new(),
            has_failed: Padded::default(),
            spaces,
            memory,
            host_memory,
            modules: Modules::default(),
            streams: Streams::default(),
            domain: Arc::default(),
            families: Families::default(),
            output: Output::default(),
            heap,
            textures: RwLock::default(),
            texts: Mutex::default(),
            conditions: Mutex::default(),
            stack_bytes: AtomicU32::new(USUAL_STACK_BYTES),
            has_launched_printf: false.into(),
            has_launched_malloc: false.into(),
            launches: AtomicU64::new(0),
        });
        Self { default_queue: Arc::new(CpuQueue::legacy(&scope)), scope }
    }

    /// Its state, unless this is a forked child.
    pub fn scope(&self) -> Result<&Arc<Scope>> {
        self.scope.process.check().map(|()| &self.scope)
    }
}

impl Drop for CpuContext {
    fn drop(&mut self) {
        if let Ok(scope) = self.scope() {
            scope.output.flush();
            scope.textures_mut().abandon();
        }
    }
}

impl Context for CpuContext {
    fn fault(&self) -> Option<Arc<Fault>> {
        self.scope.fault().cloned()
    }

    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Address> {
        let purpose = match kind {
            MemoryKind::Device => Purpose::Device,
            MemoryKind::Pinned => Purpose::Pinned,
            MemoryKind::Managed => Purpose::Managed,
        };
        lock(self.scope()?.allocator(kind)).allocate(bytes, purpose)
    }

    unsafe fn free(&self, address: Address, bytes: u64, kind: MemoryKind) -> Result<()> {
        let scope = self.scope()?;
        scope.set_pool(address, bytes, None);
        lock(scope.allocator(kind)).free(address, bytes);
        Ok(())
    }

    fn export(&self, address: Address, bytes: u64) -> Result<Backing> {
        self.scope()?.pool.gate.note_export();
        let exported = lock(&self.scope()?.memory).export(address, bytes);
        exported.map_err(|error| Error::System(format!("cannot export {address:#x}: {error}")))
    }

    fn import(&self, backing: Backing) -> Result<Address> {
        let imported = lock(&self.scope()?.memory).import(backing);
        imported
            .map_err(|error| Error::OutOfMemory(format!("cannot map the shared memory: {error}")))
    }

    fn fail(&self, fault: Fault) {
        self.scope.fail(fault);
    }

    fn add_condition(&self, condition: &Arc<Condition>) -> Result<u64> {
        /// So that a small number is never taken for a handle.
        const FIRST: u64 = 0xC0 << 40;
        let (mut all, handle) =
            (lock(&self.scope()?.conditions), FIRST + gantry_os::serial_number());
        if all.len() == all.capacity() {
            all.retain(|_, condition| condition.strong_count() > 0);
        }
        all.insert(handle, Arc::downgrade(condition));
        Ok(handle)
    }

    fn set_pool(&self, address: Address, bytes: u64, pool: u64) {
        self.scope().iter().for_each(|scope| scope.set_pool(address, bytes, Some(pool)));
    }

    fn set_grant(&self, peer: &dyn Context, grant: PeerGrant, holds: bool) {
        if let (Ok(scope), Some(peer)) = (self.scope(), (peer as &dyn Any).downcast_ref::<Self>()) {
            peer.scope.spaces.owner.set_grant(&scope.spaces.owner, grant, holds);
            scope.process.map.note_change();
        }
    }

    unsafe fn register_host(
        &self,
        address: Address,
        bytes: u64,
        read_only: bool,
    ) -> Result<Address> {
        let (process, range) = (self.scope()?.process, address..address + bytes);
        let obstacle = match gantry_os::protection(range.clone()) {
            Ok(Protection::NoAccess) => Some("not all of them are mapped for reading"),
            Ok(Protection::ReadOnly) if !read_only => {
                Some("the process may only read them, which needs the read-only flag")
            }
            // Without `/proc`, the caller's word must do.
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            let text = format!("cannot register {bytes} bytes at {address:#x}: {obstacle}");
            return Err(Error::InvalidValue(text));
        }
        process.map.register(range.clone(), read_only);
        if let Some(checker) = &process.checker {
            checker.allocations.register(range, Purpose::Registered, None);
        }
        Ok(address)
    }

    fn unregister_host(&self, address: Address) -> Result<()> {
        let process = self.scope()?.process;
        process.map.unregister(address);
        if let Some(checker) = &process.checker {
            checker.allocations.free(address);
        }
        Ok(())
    }

    fn load(&self, image: &Arc<Image>) -> Result<Arc<dyn Module>> {
        self.load_sharing(image, &[])
    }

    fn load_sharing(
        &self,
        image: &Arc<Image>,
        shared: &[(usize, Address)],
    ) -> Result<Arc<dyn Module>> {
        let scope = self.scope()?;
        let program = Program::load(scope.process, &scope.device, &scope.spaces, image, shared)?;
        if let Some(recorder) = &scope.process.counts {
            recorder.add_module(image).map_err(crate::counts::cannot_record)?;
        }
        Ok(scope.modules.add(CpuModule::of(Arc::new(program))))
    }

    fn create_texture(&self, texels: &Texels, sampler: Option<&Sampler>) -> Result<u64> {
        let scope = self.scope()?;
        scope.spaces.owner.has_textures.store(true, Ordering::Relaxed);
        scope.textures_mut().create(scope, texels, sampler)
    }

    fn destroy_texture(&self, handle: u64) -> Result<()> {
        let scope = self.scope()?;
        scope.textures_mut().destroy(scope, handle);
        Ok(())
    }

    fn default_queue(&self) -> Arc<dyn Queue> {
        self.default_queue.clone()
    }

    fn create_queue(&self, order: QueueOrder, priority: i32) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(CpuQueue::new(self.scope()?, &self.default_queue, order, priority)))
    }

    fn create_event(&self, _: gantry_device::EventUse) -> Result<Arc<dyn Event>> {
        Ok(Arc::new(CpuEvent::new(self.scope()?.clone())))
    }

    fn synchronize(&self) -> Result<()> {
        let scope = self.scope()?;
        let end = scope.process.checker.map(|_| scope.domain.end());
        scope.streams.unfinished().iter().for_each(|position| position.wait());
        learn(scope, end.as_ref());
        scope.textures_mut().bury(scope);
        scope.report()
    }

    fn mark_all_queues(&self) -> Result<Vec<Arc<dyn Event>>> {
        let scope = self.scope()?;
        let point = scope.process.checker.map(|_| Arc::new(scope.domain.end()));
        let mut ends = scope.streams.unfinished();
        // To the checks, work that happens to be over still needs an order.
        if ends.is_empty() && point.is_some() {
            ends.push(self.default_queue.start());
        }
        Ok(ends.into_iter().map(|end| Arc::new(CpuEvent::at(end, point.clone())) as _).collect())
    }

    fn limit(&self, limit: Limit) -> Result<u64> {
        Ok(self.scope()?.limit(limit))
    }

    fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        let scope = self.scope()?;
        let too_late = |function: &str| {
            Error::OverLimit(format!(
                "the limit is fixed, since a kernel that can call `{function}` has been launched"
            ))
        };
        match limit {
            _ if value == scope.limit(limit) => {}
            Limit::PrintfBuffer if scope.has_launched_printf.load(Ordering::Relaxed) => {
                return Err(too_late("printf"));
            }
            Limit::MallocHeap if scope.has_launched_malloc.load(Ordering::Relaxed) => {
                return Err(too_late("malloc"));
            }
            Limit::PendingLaunches => scope.families.most_pending.store(value, Ordering::Relaxed),
            Limit::StackSize if value > MAX_STACK_BYTES => {
                return Err(Error::OverLimit(format!(
                    "a stack of {value} bytes is over the limit of {MAX_STACK_BYTES} for a thread"
                )));
            }
            Limit::StackSize => {
                scope.stack_bytes.store((value as u32).next_multiple_of(16), Ordering::Relaxed);
            }
            Limit::PrintfBuffer => scope.output.capacity.store(value, Ordering::Relaxed),
            Limit::MallocHeap => {
                lock(&scope.heap).resize(value.max(LEAST_HEAP_BYTES), &scope.process.budget)?;
            }
        }
        Ok(())
    }
}
