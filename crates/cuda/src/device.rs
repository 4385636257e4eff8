//! The GPUs of this machine.

use std::ffi::CStr;
use std::path::Path;
use std::sync::{Arc, Weak};

use gantry_abi::Dim3;
use gantry_device::{Context, Device, DeviceInfo, Result};
use parking_lot::Mutex;

use crate::context::CudaContext;
use crate::driver::{self, Driver, call};
use crate::scope::Scope;

/// Why there is no GPU to use.
#[derive(Clone, Debug)]
pub enum Unavailable {
    /// There is no driver, or it has no GPU. That is an ordinary state.
    Absent(String),
    /// There may well be a GPU, but its driver does not work.
    Failed(String),
}

/// Loads the driver and lists its GPUs, of which there is at least one. Call it once.
pub fn devices() -> std::result::Result<Vec<CudaDevice>, Unavailable> {
    let driver = &*Box::leak(Box::new(driver::open()?));
    let specialize = match std::env::var_os("GANTRY_SPECIALIZE") {
        Some(text) if text == "0" => false,
        Some(text) if text != "1" && !text.is_empty() => {
            let reason = format!("GANTRY_SPECIALIZE is `{}`, but must be 0 or 1", text.display());
            return Err(Unavailable::Failed(reason));
        }
        _ => true,
    };
    let open = |ordinal| {
        Gpu::new(driver, ordinal, specialize)
            .map(|gpu| CudaDevice { gpu: Box::leak(Box::new(gpu)), primary: Mutex::default() })
            .map_err(|error| Unavailable::Failed(format!("GPU {ordinal} does not answer: {error}")))
    };
    (0..driver.count).map(open).collect()
}

/// What the contexts of one GPU share.
pub struct Gpu {
    pub driver: &'static Driver,
    /// The `CUdevice`.
    pub handle: i32,
    pub info: DeviceInfo,
    /// Whether kernels get aligned twins.
    pub specialize: bool,
    pub scopes: Mutex<Vec<Weak<Scope>>>,
}

/// An NVIDIA GPU.
pub struct CudaDevice {
    gpu: &'static Gpu,
    /// The last use of the driver's primary context.
    primary: Mutex<Option<Arc<Scope>>>,
}

fn attribute(driver: &Driver, device: i32, number: i32) -> Result<i32> {
    let mut value = 0;
    // SAFETY: it writes one integer.
    driver.check(unsafe { call!(driver, cuDeviceGetAttribute(&mut value, number, device)) })?;
    Ok(value)
}

impl Gpu {
    pub fn attribute(&self, number: i32) -> Result<u32> {
        attribute(self.driver, self.handle, number).map(|value| value as u32)
    }

    fn new(driver: &'static Driver, ordinal: i32, specialize: bool) -> Result<Self> {
        let (mut handle, mut name, mut uuid, mut memory_bytes) = (0, [0; 256], [0; 16], 0);
        // SAFETY: each writes no more than its place holds.
        unsafe {
            driver.check(call!(driver, cuDeviceGet(&mut handle, ordinal)))?;
            driver.check(call!(driver, cuDeviceGetName(name.as_mut_ptr(), 255, handle)))?;
            driver.check(call!(driver, cuDeviceGetUuid_v2(&mut uuid, handle)))?;
            driver.check(call!(driver, cuDeviceTotalMem_v2(&mut memory_bytes, handle)))?;
        }
        let get = |number| attribute(driver, handle, number).map(|value| value as u32);
        let info = DeviceInfo {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            uuid,
            compute_capability: (get(75)?, get(76)?),
            multiprocessors: get(16)?,
            clock_khz: get(13)?,
            memory_bytes,
            cache_bytes: get(38)?.into(),
            warp_size: get(10)?,
            max_block_threads: get(1)?,
            max_block: Dim3::new(get(2)?, get(3)?, get(4)?),
            max_grid: Dim3::new(get(5)?, get(6)?, get(7)?),
            shared_bytes_per_block: get(8)?,
            shared_bytes_per_block_opt_in: get(97)?.max(get(8)?),
            shared_bytes_per_multiprocessor: get(81)?,
            threads_per_multiprocessor: get(39)?,
            blocks_per_multiprocessor: get(106)?,
            registers_per_block: get(12)?,
            constant_bytes: get(9)?,
        };
        Ok(Self { driver, handle, info, specialize, scopes: Mutex::default() })
    }
}

impl CudaDevice {
    /// The driver's file.
    pub fn driver_path(&self) -> &'static Path {
        &self.gpu.driver.path
    }

    /// Whether it runs machine code. gantry's own driver needs PTX.
    pub fn takes_cubins(&self) -> bool {
        !self.gpu.driver.is_gantry
    }

    /// Whether its kernels can be given access to the memory of `peer`.
    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        let (Gpu { driver, handle, .. }, mut can) = (self.gpu, 0);
        // SAFETY: it writes one integer.
        let outcome =
            unsafe { call!(driver, cuDeviceCanAccessPeer(&mut can, *handle, peer.gpu.handle)) };
        driver.check(outcome).map(|()| can != 0)
    }

    /// A device attribute that describes the hardware. Those that announce a part of the driver's
    /// interface give `None`, since whether gantry has that part is another matter.
    pub fn hardware_attribute(&self, number: i32) -> Option<i32> {
        match number {
            17 | 18 | 20 | 32 | 35 => {} // Time limit, integration, compute mode, ECC and TCC.
            33 | 34 | 50 | 84 | 85 | 139 | 140 => {} // Its place on the bus and on its board.
            36 | 37 | 40 | 87 | 111 => {} // Memory, copy engines and reserved shared memory.
            86 | 88 | 89 | 91 | 100 | 101 => {} // How it shares memory with the host.
            14 | 21..=30 | 42 | 43 | 45..=49 | 51..=74 | 77 => {} // Textures and surfaces.
            _ => return None,
        }
        attribute(self.gpu.driver, self.gpu.handle, number).ok()
    }
}

impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn memory(&self) -> Result<(u64, u64)> {
        // The driver answers only within a context, and opening one takes memory and time.
        let open = self.gpu.scopes.lock().iter().filter_map(Weak::upgrade).collect::<Vec<_>>();
        if let Some(bytes) = open.iter().find_map(|scope| scope.if_open(|| scope.memory())) {
            return bytes;
        }
        let scope = Scope::private(self.gpu)?;
        let bytes = scope.memory();
        scope.close();
        bytes
    }

    fn create_context(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(CudaContext::new(Scope::private(self.gpu)?)))
    }

    fn open_primary_context(&self) -> Result<Arc<dyn Context>> {
        let mut primary = self.primary.lock();
        // A reset must end the old one, although stale handles may keep its object alive.
        primary.take().inspect(|old| old.close());
        let scope = primary.insert(Scope::primary(self.gpu)?);
        Ok(Arc::new(CudaContext::new(scope.clone())))
    }
}
