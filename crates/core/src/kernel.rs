//! Kernels: their attributes and occupancy.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use gantry_abi::{PointerSpace, Signature};
use gantry_device as backend;
use gantry_device::cluster::ClusterSettings;
use parking_lot::Mutex;

use crate::module::{constant_bytes, not_found, refused_pointer};
use crate::values::Expected;
use crate::{Context, ErrorKind, Module, Policy, Result, refuse, unique_id};

/// The longest parameter list that NVIDIA's devices take.
pub(crate) const MAX_PARAM_BYTES: usize = 32764;

/// A kernel of a loaded module, which it keeps alive. Clones share their attributes.
#[derive(Clone)]
pub struct Kernel {
    module: Arc<Module>,
    index: usize,
}

/// What is worked out once, so that a launch need not.
pub(crate) struct KernelState {
    id: u64,
    pub(crate) backend: Arc<dyn backend::Kernel>,
    pub(crate) needs: OnceLock<backend::KernelInfo>,
    pub(crate) max_dynamic_shared_bytes: AtomicU32,
    pub(crate) cluster_settings: Mutex<ClusterSettings>,
    /// Whether its code asks for clusters, or its settings ever have.
    pub(crate) names_clusters: AtomicBool,
    /// The index and alignment of each global or generic pointer that promises one.
    pub(crate) promises: Box<[(usize, u32)]>,
    pub(crate) warned_of_alignment: AtomicBool,
    /// What each parameter takes, once a typed launch has asked.
    pub(crate) expected: OnceLock<Box<[Expected]>>,
    /// The size of the buffer that clang packs, and where it puts each parameter.
    pub(crate) clang_layout: OnceLock<(usize, Vec<usize>)>,
}

/// What `cudaFuncGetAttributes` reports, beside [`Kernel::needs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelAttributes {
    /// Its shared variables.
    pub static_shared_bytes: u32,
    /// The most dynamic shared memory that a CUDA launch may ask for.
    pub max_dynamic_shared_bytes: u32,
    /// Its module's constant variables.
    pub constant_bytes: u64,
    /// The architecture that its image was compiled for, such as 80.
    pub image_architecture: u32,
    /// The architecture that it runs as.
    pub device_architecture: u32,
}

impl Module {
    /// The kernel with this symbol.
    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Kernel> {
        let image = self.image();
        match image.kernel_index(name) {
            Some(index) => self.kernel_at(index),
            None => Err(not_found(
                "kernel",
                name,
                image.kernels().iter().map(|kernel| kernel.name.clone()),
            )),
        }
    }

    /// The kernel at this index of the image's list.
    pub fn kernel_at(self: &Arc<Self>, index: usize) -> Result<Kernel> {
        self.context().check()?;
        self.check()?;
        let Some(slot) = self.kernels.get(index) else {
            refuse!(ErrorKind::NotFound, "the module has no kernel number {index}");
        };
        if slot.get().is_none() {
            // If another thread was quicker, its state is as good.
            let _ = slot.set(KernelState::new(self, index)?);
        }
        Ok(Kernel { module: self.clone(), index })
    }
}

impl KernelState {
    fn new(module: &Module, index: usize) -> Result<Self> {
        let kernel = &module.image().kernels()[index];
        let mut promises = Vec::new();
        for (position, param) in kernel.signature.params().iter().enumerate() {
            let Some(pointee) = param.pointee() else { continue };
            match pointee.space {
                PointerSpace::Shared if module.policy() == Policy::Rust => continue,
                // There it is global memory that the kernel does not write.
                PointerSpace::Const if module.image().target().is_amd() => {}
                space if space.is_accepted_by_cuda() => {}
                space => return Err(refused_pointer(kernel, position, space)),
            }
            if pointee.align() > 1 && param.size == 8 {
                promises.push((position, pointee.align()));
            }
        }
        let backend = module.backend.kernel(index)?;
        let device = module.context().device().info();
        Ok(Self {
            id: unique_id(),
            backend,
            needs: OnceLock::new(),
            max_dynamic_shared_bytes: device.default_dynamic_shared_bytes(kernel).into(),
            cluster_settings: Mutex::default(),
            names_clusters: (kernel.clusters.required.is_some() || kernel.clusters.are_explicit)
                .into(),
            promises: promises.into(),
            warned_of_alignment: false.into(),
            expected: OnceLock::new(),
            clang_layout: OnceLock::new(),
        })
    }
}

impl Kernel {
    /// A number that only its clones have.
    pub fn id(&self) -> u64 {
        self.state().id
    }

    /// Its module.
    #[inline]
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// Its owner.
    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        self.module.context()
    }

    /// Its name, signature and launch bounds.
    #[inline]
    pub fn declaration(&self) -> &gantry_image::Kernel {
        &self.module.image().kernels()[self.index]
    }

    /// Its parameters.
    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.declaration().signature
    }

    #[inline]
    pub(crate) fn state(&self) -> &KernelState {
        self.module.kernels[self.index]
            .get()
            .expect("`kernel_at` sets the state before it makes a handle")
    }

    /// The offset and size of a parameter, in the layout that a packed buffer must have.
    pub fn parameter(&self, index: usize) -> Result<(usize, usize)> {
        let count = self.signature().params().len();
        if index >= count {
            refuse!(
                ErrorKind::InvalidValue,
                "`{}` has no parameter {index}: it has {count}",
                self.declaration().demangled()
            );
        }
        let range = self.signature().range(index);
        Ok((range.start, range.len()))
    }

    /// Its registers and local memory, and the largest block that those and its bounds allow. The
    /// first call may have to run a compiler.
    #[inline]
    pub fn needs(&self) -> backend::KernelInfo {
        *self.state().needs.get_or_init(|| {
            let (mut needs, declaration) = (self.state().backend.info(), self.declaration());
            let bounds = declaration.max_block.into_iter().chain(declaration.required_block);
            let most_threads = bounds.map(|block| block.volume());
            needs.max_block_threads =
                most_threads.fold(needs.max_block_threads.into(), u64::min) as u32;
            needs
        })
    }

    /// What its image and its settings say.
    pub fn attributes(&self) -> KernelAttributes {
        let (state, image) = (self.state(), self.module.image());
        let (major, minor) = self.context().device().info().compute_capability;
        let device_architecture = 10 * major + minor;
        KernelAttributes {
            static_shared_bytes: self.declaration().static_shared_bytes,
            max_dynamic_shared_bytes: state.max_dynamic_shared_bytes.load(Ordering::Relaxed),
            constant_bytes: constant_bytes(image),
            image_architecture: image.target().sm().unwrap_or(device_architecture),
            device_architecture,
        }
    }

    /// The most dynamic shared memory that a block can have beside the static part.
    pub(crate) fn dynamic_shared_ceiling(&self) -> u32 {
        let device = self.context().device().info();
        device.shared_bytes_per_block_opt_in.saturating_sub(self.declaration().static_shared_bytes)
    }

    /// Passes on to the driver, if there is one, a CUDA function attribute that changes no result.
    pub fn hint(&self, attribute: u32, value: i32) -> Result<()> {
        self.context().check()?;
        Ok(self.state().backend.hint(attribute, value)?)
    }

    /// What the driver calls it, if there is one.
    pub fn native(&self) -> Option<backend::native::Handle> {
        self.state().backend.native()
    }

    /// Sets the most dynamic shared memory that a CUDA launch may ask for.
    pub fn set_max_dynamic_shared_bytes(&self, bytes: i64) -> Result<()> {
        let ceiling = self.dynamic_shared_ceiling();
        let Some(bytes) = u32::try_from(bytes).ok().filter(|&bytes| bytes <= ceiling) else {
            let cause = format!("the device has room for {ceiling}");
            let attempt =
                |kernel: &str| format!("allow {kernel} {bytes} bytes of dynamic shared memory");
            let error = crate::Error::new(ErrorKind::InvalidValue, cause);
            return Err(error.during_use_of(&self.declaration().name, attempt));
        };
        self.state().max_dynamic_shared_bytes.store(bytes, Ordering::Relaxed);
        self.state().backend.set_max_dynamic_shared_bytes(bytes);
        Ok(())
    }

    /// How many blocks one multiprocessor keeps resident; 0 if such a block cannot be launched.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u64) -> Result<u32> {
        self.context().check()?;
        if threads == 0 {
            refuse!(ErrorKind::InvalidValue, "a block needs at least one thread");
        }
        // As in CUDA, launch bounds do not count.
        if dynamic_shared_bytes > self.dynamic_shared_limit().into() {
            return Ok(0);
        }
        Ok(self.state().backend.resident_blocks(threads, dynamic_shared_bytes as u32)?)
    }

    /// The largest block size that keeps the most threads resident, and the grid that fills the
    /// device with it: `(blocks, threads)`. A `limit` of 0 is none.
    pub fn best_block_size(
        &self,
        limit: u32,
        mut dynamic_shared_bytes: impl FnMut(u32) -> u64,
    ) -> Result<(u32, u32)> {
        let device = self.context().device().info();
        let most = self.needs().max_block_threads.min(if limit == 0 { u32::MAX } else { limit });
        let mut best = (0, 0);
        for warps in (1..=most.div_ceil(device.warp_size)).rev() {
            let threads = most.min(warps * device.warp_size);
            let blocks = self.resident_blocks(threads, dynamic_shared_bytes(threads))?;
            if blocks * threads > best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        Ok((best.0 * device.multiprocessors, best.1))
    }

    /// The most dynamic shared memory with which `blocks` blocks stay resident on a multiprocessor.
    pub fn available_dynamic_shared_bytes(&self, blocks: u32, threads: u32) -> Result<u32> {
        if blocks == 0 || self.resident_blocks(threads, 0)? < blocks {
            refuse!(
                ErrorKind::InvalidValue,
                "a multiprocessor cannot keep {blocks} blocks of {threads} threads resident"
            );
        }
        let (mut fits, mut too_much) = (0, self.dynamic_shared_limit() + 1);
        while too_much - fits > 1 {
            let middle = fits.midpoint(too_much);
            *(if self.resident_blocks(threads, middle.into())? >= blocks {
                &mut fits
            } else {
                &mut too_much
            }) = middle;
        }
        Ok(fits)
    }
}
