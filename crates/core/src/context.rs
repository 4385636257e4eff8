//! Contexts: the owners of memory, modules and queues.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use gantry_device::native::{ContextHint, Handle};
use gantry_device::{self as backend, Limit};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::retired::Retired;
use crate::{
    Device, Error, ErrorKind, Kernel, Module, RawErrorKind, Result, allocations, capture, foreign,
    peer, queue, refuse, unique_id,
};

/// The owner of memory, modules and queues, and the scope of a fault.
///
/// What it owns refers back to it, so it lasts until [`destroy`](Self::destroy) is called.
pub struct Context {
    id: u64,
    device: &'static Device,
    primary: bool,
    flags: AtomicU32,
    destroyed: AtomicBool,
    pub(crate) backend: Arc<dyn backend::Context>,
    pub(crate) retired: Retired,
    /// This context's copy of each library that it has used, by the library's id.
    pub(crate) libraries: Mutex<FxHashMap<u64, Arc<Module>>>,
    /// The kernels that host addresses have been found to stand for.
    pub(crate) shadow_kernels: RwLock<FxHashMap<usize, Kernel>>,
    /// The ids of the contexts whose memory its kernels reach, and why.
    pub(crate) peers: Mutex<Vec<(u64, peer::PeerGrant)>>,
    /// Modules that nothing can name any more, but whose variables may be in queued copies.
    orphans: Mutex<Vec<Arc<Module>>>,
}

impl Context {
    pub(crate) fn new(device: &'static Device, flags: u32, primary: bool) -> Result<Arc<Self>> {
        device.backend.set_ordinal(device.ordinal() as i32);
        let backend = match primary {
            true => device.backend.open_primary_context()?,
            false => device.backend.create_context()?,
        };
        // Without any, those that another library has set stay.
        if flags != 0 {
            backend.hint(ContextHint::Flags(flags))?;
        }
        let context = Self::over(device, backend, flags, primary);
        foreign::note_created(&context)?;
        Ok(context)
    }

    pub(crate) fn over(
        device: &'static Device,
        backend: Arc<dyn backend::Context>,
        flags: u32,
        primary: bool,
    ) -> Arc<Self> {
        peer::note_opened(device);
        Arc::new(Self {
            id: unique_id(),
            device,
            primary,
            flags: flags.into(),
            destroyed: false.into(),
            retired: Retired::new(backend.clone()),
            backend,
            libraries: Mutex::default(),
            shadow_kernels: RwLock::default(),
            peers: Mutex::default(),
            orphans: Mutex::default(),
        })
    }

    /// A number that is never used again.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Its device.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// Whether it is, or was, its device's primary context.
    pub fn is_primary(&self) -> bool {
        self.primary
    }

    /// The caller's flags.
    pub fn flags(&self) -> u32 {
        self.flags.load(Ordering::Relaxed)
    }

    /// Replaces the caller's flags.
    pub fn set_flags(&self, flags: u32) -> Result<()> {
        self.hint(ContextHint::Flags(flags))?;
        self.flags.store(flags, Ordering::Relaxed);
        Ok(())
    }

    /// Passes a wish on to the driver, if there is one.
    pub fn hint(&self, hint: ContextHint) -> Result<()> {
        self.check()?;
        Ok(self.backend.hint(hint)?)
    }

    /// What the driver calls it, if there is one.
    pub fn native(&self) -> Option<Handle> {
        self.backend.native()
    }

    /// Whether it was destroyed or reset.
    #[inline]
    pub fn is_destroyed(&self) -> bool {
        self.destroyed.load(Ordering::Acquire)
    }

    /// Fails if it was destroyed, or if one of its kernels has failed.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_destroyed() {
            refuse!(
                RawErrorKind::ContextDestroyed,
                "the context was destroyed, or its device reset"
            );
        }
        self.fault().map_or(Ok(()), Err)
    }

    /// The failure of one of its kernels, even once it is destroyed.
    #[inline]
    pub fn fault(&self) -> Option<Error> {
        self.backend.fault().map(Error::from)
    }

    /// Fails unless `owner`, the context of `what`, is this one.
    #[inline]
    pub fn check_owns(&self, owner: &Context, what: &str) -> Result<()> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        if owner.is_destroyed() {
            refuse!(
                RawErrorKind::ContextDestroyed,
                "{what} belongs to a context that was destroyed or reset"
            );
        }
        let name = owner.device.selector();
        if std::ptr::eq(self.device, owner.device) {
            refuse!(
                ErrorKind::WrongDevice,
                "{what} belongs to another context, opened separately on device `{name}`"
            );
        }
        refuse!(
            ErrorKind::WrongDevice,
            "{what} belongs to device `{name}`, not `{}`",
            self.device.selector()
        )
    }

    /// Waits for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        capture::check_context_wait(self)?;
        self.wait()
    }

    /// As [`synchronize`](Self::synchronize), for waits that a capture does not forbid.
    pub fn wait(&self) -> Result<()> {
        queue::check_may_wait()?;
        let orphans = std::mem::take(&mut *self.orphans.lock());
        // Even after a fault, so that a caller who goes on to free memory frees it under nothing.
        self.backend.synchronize()?;
        drop(orphans);
        self.retired.collect();
        self.check()
    }

    /// Keeps a module's variables until the next wait for the whole context.
    pub(crate) fn keep_until_idle(&self, module: Arc<Module>) {
        self.orphans.lock().push(module);
    }

    /// Waits for its work, then frees its memory. Its other objects refuse all later calls.
    pub fn destroy(&self) -> Result<()> {
        queue::check_may_wait()?;
        if self.destroyed.swap(true, Ordering::AcqRel) {
            refuse!(RawErrorKind::ContextDestroyed, "the context is already destroyed");
        }
        // A fault ends with its context.
        let _ = self.backend.synchronize();
        capture::abandon_context(self);
        let kernels = std::mem::take(&mut *self.shadow_kernels.write());
        let libraries = std::mem::take(&mut *self.libraries.lock());
        let orphans = std::mem::take(&mut *self.orphans.lock());
        drop((kernels, libraries, orphans));
        for allocation in allocations::remove_all(self) {
            // SAFETY: it has just left the registry, and the context's work is over.
            let _ = unsafe { allocation.release() };
        }
        self.retired.drain();
        Ok(())
    }

    /// Reads a limit.
    pub fn limit(&self, limit: Limit) -> Result<u64> {
        self.check()?;
        Ok(self.backend.limit(limit)?)
    }

    /// Sets a limit for later launches.
    pub fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        self.check()?;
        Ok(self.backend.set_limit(limit, value)?)
    }
}
