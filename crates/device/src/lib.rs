//! What a back end must provide. Internal to gantry: no stability is promised.
//!
//! The `gantry` crate validates every request once, so a back end may assume valid input, and
//! that objects handed to a context are ones that the same back end made.

mod attributes;
pub mod checks;
pub mod cluster;
mod condition;
mod error;
mod info;
pub mod launch;
pub mod native;
mod occupancy;
pub mod sanitizer;
pub mod sharing;
pub mod tensor_map;
pub mod texture;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use gantry_abi::Dim3;
use gantry_image::{Consumer, Image};

pub use condition::Condition;
pub use error::{Error, Fault, FaultKind, Result};
pub use info::{DeviceInfo, KernelInfo, Limit};
use native::{ContextHint, Driver, Handle, Ownership, QueueHint, Recording};
use sharing::{Backing, Reservation};
use tensor_map::TensorMap;
use texture::{Sampler, Texels};

/// An address that host and device share.
pub type Address = u64;

/// A processor that runs kernels.
pub trait Device: Any + Send + Sync {
    /// Its name and limits.
    fn info(&self) -> &DeviceInfo;

    /// Free and total bytes of device memory.
    fn memory(&self) -> Result<(u64, u64)>;

    /// Tells it the number by which the program knows it, for the contexts opened from now on.
    fn set_ordinal(&self, _ordinal: i32) {}

    /// Opens a context, which starts with no fault and default limits.
    fn create_context(&self) -> Result<Arc<dyn Context>>;

    /// Opens the context that the device shares with other libraries of the process, if it has
    /// such.
    fn open_primary_context(&self) -> Result<Arc<dyn Context>> {
        self.create_context()
    }

    /// Which of a container's images it takes. Only PTX can be linked.
    fn consumer(&self, _for_linking: bool) -> Consumer {
        Consumer::Cpu(self.info().compute_capability)
    }

    /// Whether its kernels can be given access to the memory of `peer`, another device.
    fn can_access(&self, peer: &dyn Device) -> Result<bool> {
        Ok(peer.driver().is_none())
    }

    /// A fact about its hardware that [`info`](Self::info) lacks, such as its place on the PCI bus,
    /// by its number as a CUDA device attribute.
    fn hardware_attribute(&self, _number: i32) -> Option<i32> {
        None
    }

    /// Reserves addresses on a multiple of `align`, in which any device of its kind can map memory.
    fn reserve(&self, _bytes: u64, _align: u64) -> Result<Box<dyn Reservation>> {
        Err(sharing::unsupported())
    }

    /// Counts so much of its memory as used, until the result is dropped.
    fn set_aside(&self, _bytes: u64) -> Result<Box<dyn Any + Send + Sync>> {
        Err(sharing::unsupported())
    }

    /// The vendor's driver that runs its kernels. Only then do its objects have native handles.
    fn driver(&self) -> Option<&'static dyn Driver> {
        None
    }

    /// Borrows a foreign context of this device.
    ///
    /// # Safety
    /// The handle is live while the context is used.
    unsafe fn adopt_context(&self, _handle: Handle) -> Result<Arc<dyn Context>> {
        Err(no_driver())
    }
}

fn no_driver() -> Error {
    Error::Unsupported("this device shares no driver with other libraries".into())
}

/// What an event is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventUse {
    /// Whether it may be asked for its time.
    pub is_timed: bool,
    /// Whether a thread that waits for it should sleep rather than spin.
    pub sleeps: bool,
}

/// Who can reach an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// Kernels and copies.
    Device,
    /// Host memory that kernels reach too.
    Pinned,
    /// Memory that moves to whoever touches it.
    Managed,
}

/// Why a context reaches another's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerGrant {
    /// The program enabled peer access, which does not cover pools.
    Program,
    /// The memory pool with this number was opened to its device.
    Pool(u64),
}

/// How a queue is ordered against its context's [default queue](Context::default_queue).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueOrder {
    /// Each waits for the other's earlier work.
    Blocking,
    /// Neither waits.
    Independent,
}

/// The owner of memory, modules and queues, and the scope of a [`Fault`].
///
/// After a fault, queued kernels, copies and fills are dropped, and every wait returns the fault.
pub trait Context: Any + Send + Sync {
    /// The fault that stopped this context, if any. Cheap enough to ask at every call.
    fn fault(&self) -> Option<Arc<Fault>>;

    /// Allocates `bytes`, which is not 0, on a 256-byte boundary or better.
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Address>;

    /// As [`allocate`](Self::allocate), with CUDA's flags for that kind, which change no result.
    fn allocate_with(&self, bytes: u64, kind: MemoryKind, _flags: u32) -> Result<Address> {
        self.allocate(bytes, kind)
    }

    /// Frees an allocation.
    ///
    /// # Safety
    /// The arguments are those of a live allocation, which no queued work uses.
    unsafe fn free(&self, address: Address, bytes: u64, kind: MemoryKind) -> Result<()>;

    /// Makes a live allocation of device memory part of a file that stays open, without waiting.
    fn export(&self, _address: Address, _bytes: u64) -> Result<Backing> {
        Err(sharing::unsupported())
    }

    /// Makes part of a file an allocation of device memory, which [`free`](Self::free) ends.
    fn import(&self, _backing: Backing) -> Result<Address> {
        Err(sharing::unsupported())
    }

    /// Stops this context, for a failure that one of its host functions has met.
    fn fail(&self, _fault: Fault) {}

    /// Lets kernels set a condition for as long as it lives, and returns what they call it.
    fn add_condition(&self, _condition: &Arc<Condition>) -> Result<u64> {
        Err(Error::Unsupported("gantry has conditional nodes only on the CPU device".into()))
    }

    /// Notes that a live allocation of device memory now belongs to the pool with this number.
    fn set_pool(&self, _address: Address, _bytes: u64, _pool: u64) {}

    /// Notes which part of the memory of `peer` the program has opened to this context, or closed.
    fn set_grant(&self, _peer: &dyn Context, _grant: PeerGrant, _holds: bool) {}

    /// Lets kernels reach host memory, and returns the address that they use for it. If it is
    /// `read_only`, a kernel that writes it faults.
    ///
    /// # Safety
    /// The range stays mapped until it is unregistered.
    unsafe fn register_host(
        &self,
        address: Address,
        bytes: u64,
        read_only: bool,
    ) -> Result<Address>;

    /// Undoes [`register_host`](Self::register_host).
    fn unregister_host(&self, address: Address) -> Result<()>;

    /// Loads an image and initialises its variables. A kernel's code may wait for its first launch.
    fn load(&self, image: &Arc<Image>) -> Result<Arc<dyn Module>>;

    /// As [`load`](Self::load), but the variable at each given index of the image's list lives at
    /// the given address, and is not initialised.
    fn load_sharing(
        &self,
        _image: &Arc<Image>,
        _shared: &[(usize, Address)],
    ) -> Result<Arc<dyn Module>> {
        Err(Error::Unsupported("this device cannot share a module's variables with another".into()))
    }

    /// Makes a texture, or with no sampler a surface, and returns the handle that kernels use.
    fn create_texture(&self, _texels: &Texels, _sampler: Option<&Sampler>) -> Result<u64> {
        Err(Error::Unsupported("gantry has no textures or surfaces on this device".into()))
    }

    /// Destroys a live texture or surface once the work queued so far is over, without waiting.
    fn destroy_texture(&self, _handle: u64) -> Result<()> {
        Err(Error::Unsupported("gantry has no textures or surfaces on this device".into()))
    }

    /// The bytes by which kernels know a tensor. `promotion` is CUDA's wish about the L2 cache.
    fn encode_tensor_map(
        &self,
        map: &TensorMap,
        _promotion: u32,
    ) -> Result<[u8; tensor_map::BYTES]> {
        Ok(map.to_bytes())
    }

    /// Has the driver change the address in a map that it encoded.
    fn move_tensor_map(&self, _map: &mut [u8; tensor_map::BYTES], _to: Address) -> Result<()> {
        Err(no_driver())
    }

    /// CUDA's legacy default stream.
    fn default_queue(&self) -> Arc<dyn Queue>;

    /// Makes a queue. Dropping it neither waits for its work nor cancels it.
    fn create_queue(&self, order: QueueOrder, priority: i32) -> Result<Arc<dyn Queue>>;

    /// Makes an event, which counts as complete until it is first recorded.
    fn create_event(&self, purpose: EventUse) -> Result<Arc<dyn Event>>;

    /// Waits for all work queued so far, also on dropped queues, and prints what kernels printed.
    fn synchronize(&self) -> Result<()>;

    /// Events that together follow all work queued so far, also on dropped queues. A back end that
    /// cannot make them waits for that work instead.
    fn mark_all_queues(&self) -> Result<Vec<Arc<dyn Event>>> {
        self.synchronize().map(|()| Vec::new())
    }

    /// Reads a limit.
    fn limit(&self, limit: Limit) -> Result<u64>;

    /// Sets a limit for later launches.
    fn set_limit(&self, limit: Limit, value: u64) -> Result<()>;

    /// Lets this context's kernels reach the memory of `peer`, a context of a peer device, or ends
    /// that.
    fn set_peer_access(&self, _peer: &dyn Context, _enabled: bool) -> Result<()> {
        Ok(())
    }

    /// Passes a wish on to the driver.
    fn hint(&self, _hint: ContextHint) -> Result<()> {
        Ok(())
    }

    /// What the driver calls it.
    fn native(&self) -> Option<Handle> {
        None
    }

    /// Wraps a foreign queue of this context.
    ///
    /// # Safety
    /// The handle is live while the queue is used.
    unsafe fn adopt_queue(&self, _handle: Handle, _: Ownership) -> Result<Arc<dyn Queue>> {
        Err(no_driver())
    }

    /// Wraps a foreign event.
    ///
    /// # Safety
    /// The handle is live while the event is used.
    unsafe fn adopt_event(&self, _handle: Handle, _: Ownership) -> Result<Arc<dyn Event>> {
        Err(no_driver())
    }

    /// Frees a foreign allocation.
    ///
    /// # Safety
    /// Its owner has let go of it, and no queued work uses it.
    unsafe fn free_foreign(&self, _address: Address, _kind: MemoryKind) -> Result<()> {
        Err(no_driver())
    }
}

/// A loaded image. Queued launches keep it alive.
pub trait Module: Send + Sync {
    /// The kernel at this index of the image's list.
    fn kernel(&self, index: usize) -> Result<Arc<dyn Kernel>>;

    /// The address of the defined global or constant variable at this index of the image's list.
    fn variable(&self, index: usize) -> Result<Address>;
}

/// A kernel of a loaded module, which it keeps alive.
pub trait Kernel: Any + Send + Sync {
    /// What it needs of the device. The first call may have to run a compiler.
    fn info(&self) -> KernelInfo;

    /// Tells it that a launch with such blocks is about to wait for that first call.
    fn foresee_launch(&self, _block: Dim3) {}

    /// Tells it the most dynamic shared memory that it may have when a kernel launches it.
    fn set_max_dynamic_shared_bytes(&self, _bytes: u32) {}

    /// Tells it what holds for its clusters when a kernel launches it.
    fn set_cluster_settings(&self, _settings: cluster::ClusterSettings) {}

    /// How many blocks one multiprocessor keeps resident. A cooperative launch may rely on it.
    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32>;

    /// Asks the driver how many clusters of a launch the device keeps resident.
    fn resident_clusters(&self, _launch: &Launch<'_>) -> Result<u32> {
        Err(no_driver())
    }

    /// Asks the driver for the most blocks that the clusters of a launch could have.
    fn largest_cluster(&self, _launch: &Launch<'_>) -> Result<u32> {
        Err(no_driver())
    }

    /// Passes on a CUDA function attribute that only a driver acts on, and its value.
    fn hint(&self, _attribute: u32, _value: i32) -> Result<()> {
        Ok(())
    }

    /// What the driver calls it.
    fn native(&self) -> Option<Handle> {
        None
    }
}

/// A checked launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Dynamic shared memory for each block.
    pub dynamic_shared_bytes: u32,
    /// Whether all blocks must be resident at once, for grid-wide synchronisation.
    pub cooperative: bool,
    /// Blocks in a cluster, which tile the grid, or `None` for a launch without clusters. A
    /// vendor's driver is given only what the launch itself says, and knows the kernel's wishes.
    pub cluster: Option<&'a Dim3>,
    /// For a driver, the larger cluster that the launch would rather have.
    pub preferred_cluster: Option<&'a Dim3>,
    /// Whether it may start before the kernel ahead of it has ended, and waits with `griddepcontrol`.
    pub may_overlap: bool,
    /// The arguments in the signature's C layout, without tail padding. The back end copies them.
    pub arguments: &'a [u8],
}

/// Rows of bytes, in slices. One row in one slice is a plain range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Bytes in a row.
    pub width: u64,
    /// Rows in a slice.
    pub height: u64,
    /// Slices.
    pub depth: u64,
}

/// Where the rows of an [`Extent`] lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    /// The first byte.
    pub address: Address,
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

/// A function that a queue runs on the host. It is told of a fault that came before it.
pub type HostFunction = Box<dyn FnOnce(Option<Arc<Fault>>) + Send>;

/// Work that runs in order, and without the caller's help.
pub trait Queue: Send + Sync {
    /// Queues a kernel. Code that cannot be compiled is reported here, not later.
    ///
    /// # Safety
    /// The kernel may do anything with its arguments.
    unsafe fn launch(&self, kernel: &Arc<dyn Kernel>, launch: &Launch<'_>) -> Result<()>;

    /// Queues a copy between any two kinds of memory, plain host memory included.
    ///
    /// # Safety
    /// Both sides stay valid until the copy has run.
    unsafe fn copy(&self, to: Pitched, from: Pitched, extent: Extent) -> Result<()>;

    /// Queues a fill of each row with `pattern`, whose length divides the width.
    ///
    /// # Safety
    /// The target stays valid until the fill has run.
    unsafe fn fill(&self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()>;

    /// Queues a host function. It may block for long without holding up other queues.
    fn call(&self, function: HostFunction) -> Result<()>;

    /// Queues the work of a call to one of gantry's stand-ins for NVIDIA's libraries.
    fn run(&self, _routine: Arc<dyn gantry_routine::Routine>) -> Result<()> {
        Err(Error::Unsupported("a GPU needs the vendor's library, not gantry's stand-in".into()))
    }

    /// Makes `event` stand for the work queued so far.
    fn record(&self, event: &dyn Event) -> Result<()>;

    /// Makes later work wait for what `event` stands for now.
    fn wait(&self, event: &dyn Event) -> Result<()>;

    /// Whether all work queued so far is done.
    fn is_idle(&self) -> Result<bool>;

    /// Waits for all work queued so far, and prints what kernels printed.
    fn synchronize(&self) -> Result<()>;

    /// Its checks, if it has any.
    fn checked(&self) -> Option<&dyn checks::CheckedQueue> {
        None
    }

    /// Passes a wish on to the driver.
    fn hint(&self, _hint: QueueHint) -> Result<()> {
        Ok(())
    }

    /// What the driver calls it.
    fn native(&self) -> Option<Handle> {
        None
    }

    /// From now on, what other libraries submit is recorded and does not run. gantry submits nothing.
    fn begin_recording(&self) -> Result<()> {
        Ok(())
    }

    /// Ends that, and returns what they submitted, if anything.
    fn end_recording(&self) -> Result<Option<Arc<dyn Recording>>> {
        Ok(None)
    }

    /// Queues recorded work.
    ///
    /// # Safety
    /// It may do anything with the memory that it was given.
    unsafe fn replay(&self, _work: &dyn Recording) -> Result<()> {
        Err(no_driver())
    }
}

/// A point in a queue.
pub trait Event: Any + Send + Sync {
    /// Whether the queue has passed it.
    fn is_complete(&self) -> Result<bool>;

    /// Waits until the queue has passed it.
    fn synchronize(&self) -> Result<()>;

    /// The time from `earlier` to this event, or 0. Both were recorded and are complete.
    fn since(&self, earlier: &dyn Event) -> Result<Duration>;

    /// What the driver calls it.
    fn native(&self) -> Option<Handle> {
        None
    }
}
