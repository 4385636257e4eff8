//! The one checked launch. With one device it takes no lock and, unless it fails or is captured,
//! allocates nothing.

use std::sync::atomic::Ordering;

use gantry_abi::{Dim3, LocalLayout};
use gantry_device::Launch;
use gantry_device::launch::{Misfit, check_dynamic_shared};

use crate::kernel::MAX_PARAM_BYTES;
use crate::{
    Arguments, Error, ErrorKind, Kernel, KernelCall, Policy, Queue, Result, capture, refuse,
};

/// Parameter lists up to this size, which is nearly all, are packed in a small stack frame.
const SHORT_LIST_BYTES: usize = 256;

/// How many threads a launch has, and what they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Dynamic shared memory for each block. Local arguments come after it.
    pub dynamic_shared_bytes: u64,
    /// Whether all blocks must be resident at once.
    pub cooperative: bool,
    /// Blocks in a cluster, unless the kernel says so itself or has none.
    pub cluster: Option<Dim3>,
    /// A multiple of that, which the device may use instead.
    pub preferred_cluster: Option<Dim3>,
    /// Whether it may start before the kernel ahead of it has ended, and waits for that itself.
    pub may_overlap: bool,
}

impl Shape {
    /// An ordinary launch with no dynamic shared memory.
    pub fn new(grid: Dim3, block: Dim3) -> Self {
        Self {
            grid,
            block,
            dynamic_shared_bytes: 0,
            cooperative: false,
            cluster: None,
            preferred_cluster: None,
            may_overlap: false,
        }
    }

    #[inline(always)]
    pub(crate) fn launch<'a>(&'a self, arguments: &'a [u8]) -> Launch<'a> {
        Launch {
            grid: self.grid,
            block: self.block,
            dynamic_shared_bytes: self.dynamic_shared_bytes.try_into().unwrap_or(u32::MAX),
            cooperative: self.cooperative,
            cluster: self.cluster.as_ref(),
            preferred_cluster: self.preferred_cluster.as_ref(),
            may_overlap: self.may_overlap,
            arguments,
        }
    }
}

impl Kernel {
    /// Checks a launch against the device's limits and the kernel's signature, by the rules of the
    /// module's [`Policy`], then queues or captures it. The arguments are copied.
    ///
    /// # Safety
    /// The kernel may do anything with its arguments, which meet the terms of their variant.
    pub unsafe fn launch(
        &self,
        queue: &Queue,
        shape: &Shape,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let launch = || {
            queue.context().check()?;
            self.check_runs_on(queue)?;
            // SAFETY: the caller's contract.
            unsafe {
                self.checked(
                    shape,
                    arguments,
                    #[inline(always)]
                    |shape, packed| {
                        if capture::record_launch(queue, || self.call(shape, packed))? {
                            return Ok(());
                        }
                        self.submit(queue, shape, packed)
                    },
                )
            }
        };
        launch().map_err(|error| capture::note_refusal(queue, self.refused(error)))
    }

    /// Checks a launch as [`launch`](Self::launch) does, and keeps it for a graph.
    ///
    /// # Safety
    /// The arguments meet the terms of their variant.
    pub unsafe fn prepare(&self, shape: &Shape, arguments: Arguments<'_>) -> Result<KernelCall> {
        self.context().check()?;
        // SAFETY: the caller's contract.
        unsafe { self.checked(shape, arguments, |shape, packed| Ok(self.call(shape, packed))) }
            .map_err(|error| self.refused(error))
    }

    /// Says that `error` stopped a launch of this kernel.
    #[cold]
    pub fn refused(&self, error: Error) -> Error {
        error.during_use_of(&self.declaration().name, |kernel| format!("launch {kernel}"))
    }

    fn call(&self, shape: &Shape, packed: &[u8]) -> KernelCall {
        KernelCall {
            kernel: self.clone(),
            shape: *shape,
            arguments: packed.into(),
            hints: Default::default(),
        }
    }

    #[inline]
    pub(crate) fn check_runs_on(&self, queue: &Queue) -> Result<()> {
        queue.context().check_owns(self.context(), "the kernel")?;
        self.module().check()
    }

    /// Runs every check, then hands `action` the final shape and the arguments in the C layout.
    ///
    /// # Safety
    /// The arguments meet the terms of their variant.
    #[inline(always)]
    unsafe fn checked<T>(
        &self,
        shape: &Shape,
        arguments: Arguments<'_>,
        action: impl FnOnce(&Shape, &[u8]) -> Result<T>,
    ) -> Result<T> {
        self.check_shape(shape)?;
        let mut locals = LocalLayout::after(self.check_dynamic_shared(shape.dynamic_shared_bytes)?);
        // A packed buffer has the final layout already.
        if let Arguments::Packed(buffer) = arguments {
            return self.with_packed(shape, self.cut_buffer(buffer)?, locals, action);
        }
        with_scratch(self.signature().param_bytes() as usize, |packed| {
            // SAFETY: the caller's contract.
            unsafe { arguments.pack(self, packed, &mut locals)? };
            self.with_packed(shape, packed, locals, action)
        })
    }

    /// The checks that need the arguments in their final layout, and then `action`.
    #[inline(always)]
    fn with_packed<T>(
        &self,
        shape: &Shape,
        packed: &[u8],
        locals: LocalLayout,
        action: impl FnOnce(&Shape, &[u8]) -> Result<T>,
    ) -> Result<T> {
        self.check_promises(packed)?;
        let limit = self.context().device().info().shared_bytes_per_block_opt_in;
        let dynamic = locals
            .finish(self.declaration().static_shared_bytes, limit)
            .map_err(|error| Error::new(ErrorKind::SharedMemory, error.to_string()))?;
        // The shape was written field by field a moment ago, and copying it would wait for that.
        let grown;
        let shape = if shape.dynamic_shared_bytes == dynamic.into() {
            shape
        } else {
            grown = Shape { dynamic_shared_bytes: dynamic.into(), ..*shape };
            &grown
        };
        if shape.cooperative {
            self.check_cooperative(shape)?;
        }
        action(shape, packed)
    }

    /// # Safety
    /// The shape and arguments came out of [`checked`](Self::checked), and the kernel may run.
    #[inline(always)]
    pub(crate) unsafe fn submit(
        &self,
        queue: &Queue,
        shape: &Shape,
        arguments: &[u8],
    ) -> Result<()> {
        let resolved;
        let shape = if self.involves_clusters(shape) {
            resolved = self.for_backend(shape)?;
            &resolved
        } else {
            shape
        };
        // SAFETY: the caller's contract.
        Ok(unsafe { queue.backend.launch(&self.state().backend, &shape.launch(arguments)) }?)
    }

    #[inline(always)]
    pub(crate) fn check_shape(&self, shape: &Shape) -> Result<()> {
        if self.involves_clusters(shape) {
            return self.check_clustered_extents(shape);
        }
        self.check_extents(&shape.grid, &shape.block)
    }

    #[inline(always)]
    pub(crate) fn check_extents(&self, grid: &Dim3, block: &Dim3) -> Result<()> {
        let device = self.context().device().info();
        Ok(device.check_shape(self.declaration(), grid, block, || self.registers_for(block))?)
    }

    #[inline]
    fn registers_for(&self, block: &Dim3) -> u32 {
        if self.state().needs.get().is_none() {
            self.state().backend.foresee_launch(*block);
        }
        self.needs().registers
    }

    /// The most dynamic shared memory that a launch may have now. Only CUDA makes callers opt in.
    #[inline]
    pub(crate) fn dynamic_shared_limit(&self) -> u32 {
        match self.module().policy() {
            Policy::Cuda => self.state().max_dynamic_shared_bytes.load(Ordering::Relaxed),
            Policy::Rust | Policy::Offload => self.dynamic_shared_ceiling(),
        }
    }

    #[inline(always)]
    fn check_dynamic_shared(&self, bytes: u64) -> Result<u32> {
        let Err(misfit) = check_dynamic_shared(bytes, self.dynamic_shared_limit()) else {
            return Ok(bytes as u32);
        };
        let (error, ceiling) = (Error::from(misfit), self.dynamic_shared_ceiling());
        Err(match self.declaration().static_shared_bytes {
            _ if bytes <= ceiling.into() => error.note(format!("raise the kernel's MaxDynamicSharedMemorySize attribute first; it can go up to {ceiling}")),
            0 => error,
            fixed => error.note(format!("its shared variables take another {fixed} bytes")),
        })
    }

    pub(crate) fn check_cooperative(&self, shape: &Shape) -> Result<()> {
        // A GPU's driver answers for itself.
        if self.declaration().services.launches && !self.context().device().is_gpu() {
            refuse!(ErrorKind::Unsupported, "a kernel that launches kernels cannot be cooperative");
        }
        let (blocks, most) = self.blocks_and_room(shape)?;
        if blocks > most {
            let message = format!(
                "all {blocks} blocks of a cooperative launch must be resident at once, and the device holds {most}"
            );
            return Err(Error::new(ErrorKind::CooperativeTooLarge, message)
                .note("size the grid by the kernel's occupancy"));
        }
        Ok(())
    }
}

#[doc(hidden)]
impl From<Misfit> for Error {
    #[cold]
    fn from(misfit: Misfit) -> Self {
        let error = |kind| Self::new(kind, misfit.to_string());
        match misfit {
            Misfit::Empty { .. } | Misfit::Extent { .. } | Misfit::Threads { .. } => {
                error(ErrorKind::InvalidShape)
            }
            Misfit::RequiredBlock { .. } | Misfit::Bounds { .. } => error(ErrorKind::LaunchBounds),
            Misfit::SharedMemory { .. } => error(ErrorKind::SharedMemory),
            Misfit::Registers { .. } => error(ErrorKind::TooManyRegisters)
                .note("launch smaller blocks, or make the kernel fit with `__launch_bounds__`"),
        }
    }
}

/// Runs `action` on `bytes` zeroed bytes of stack.
#[inline]
fn with_scratch<T>(bytes: usize, action: impl FnOnce(&mut [u8]) -> T) -> T {
    #[inline(never)]
    fn long<T>(bytes: usize, action: impl FnOnce(&mut [u8]) -> T) -> T {
        action(&mut [0; MAX_PARAM_BYTES][..bytes])
    }
    if bytes <= SHORT_LIST_BYTES {
        action(&mut [0; SHORT_LIST_BYTES][..bytes])
    } else {
        long(bytes, action)
    }
}
