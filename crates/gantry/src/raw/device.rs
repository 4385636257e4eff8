//! Devices, their selection, and their primary contexts.

use std::sync::{Arc, OnceLock};

use gantry_device::{self as backend, DeviceInfo};
use parking_lot::Mutex;

use super::{Context, RawErrorKind, shadows};
use crate::error::{count, refuse};
use crate::{Error, ErrorKind, Result};

/// A processor that runs kernels. It lasts as long as the process.
pub struct Device {
    ordinal: usize,
    selector: String,
    pub(super) backend: Arc<dyn backend::Device>,
    info: DeviceInfo,
    primary: Mutex<Primary>,
}

#[derive(Default)]
struct Primary {
    context: Option<Arc<Context>>,
    retained: u64,
    flags: u32,
}

/// The devices that `GANTRY_DEVICE` selects. The variable is read once.
pub fn devices() -> Result<&'static [Device]> {
    static SELECTED: OnceLock<Result<&'static [Device]>> = OnceLock::new();
    let select = || match std::env::var_os("GANTRY_DEVICE") {
        Some(selector) if !selector.is_empty() => select_devices(&selector.to_string_lossy())
            .map_err(|error| error.note("the choice comes from GANTRY_DEVICE")),
        _ => cpu_devices(),
    };
    SELECTED.get_or_init(select).clone()
}

/// The device at this position in [`devices`].
pub fn device(ordinal: i64) -> Result<&'static Device> {
    let all = devices()?;
    match usize::try_from(ordinal).ok().and_then(|index| all.get(index)) {
        Some(device) => Ok(device),
        None => refuse!(
            ErrorKind::InvalidDevice,
            "there is no device {ordinal}: this process has {}, numbered from 0",
            count(all.len(), "device")
        ),
    }
}

/// The devices that `cpu`, `cuda` or `cuda:N` names. There is at least one.
pub fn select_devices(selector: &str) -> Result<&'static [Device]> {
    let numbered = |rest: &str| rest.strip_prefix(':').is_some_and(|n| n.parse::<u32>().is_ok());
    if selector == "cpu" {
        cpu_devices()
    } else if selector.strip_prefix("cuda").is_some_and(|rest| rest.is_empty() || numbered(rest)) {
        let message =
            format!("cannot use `{selector}`: this gantry has no back end for NVIDIA GPUs");
        Err(Error::new(ErrorKind::NoDevice, message).note("`cpu` runs the same kernels"))
    } else {
        refuse!(
            ErrorKind::InvalidDevice,
            "`{selector}` is not a device: use `cpu`, `cuda` or `cuda:N`"
        )
    }
}

fn cpu_devices() -> Result<&'static [Device]> {
    static CPU: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    let open = || Ok(vec![Device::new(0, "cpu", Arc::new(gantry_cpu::CpuDevice::new()?))]);
    CPU.get_or_init(open).as_deref().map_err(Error::clone)
}

impl Device {
    fn new(ordinal: usize, selector: &str, backend: Arc<dyn backend::Device>) -> Self {
        let info = backend.info().clone();
        Self { ordinal, selector: selector.into(), backend, info, primary: Mutex::default() }
    }

    /// A device over any back end, outside every list, so that this layer can be measured alone.
    pub fn over(backend: Arc<dyn backend::Device>) -> &'static Self {
        Box::leak(Box::new(Self::new(0, "custom", backend)))
    }

    /// Its position in the list that it came from.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The value of `GANTRY_DEVICE` that selects it.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    /// Its name and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Free and total bytes of its memory.
    pub fn memory(&self) -> Result<(u64, u64)> {
        Ok(self.backend.memory()?)
    }

    /// Opens a context, which lasts until [`Context::destroy`]. The flags are only remembered.
    pub fn create_context(&'static self, flags: u32) -> Result<Arc<Context>> {
        Context::new(self, flags, false)
    }

    /// The primary context, opened if need be. After a reset this is a new object.
    pub fn primary(&'static self) -> Result<Arc<Context>> {
        self.open_primary(0)
    }

    /// As [`primary`](Self::primary), and counts a user.
    pub fn retain_primary(&'static self) -> Result<Arc<Context>> {
        self.open_primary(1)
    }

    fn open_primary(&'static self, users: u64) -> Result<Arc<Context>> {
        let mut primary = self.primary.lock();
        let context = match &primary.context {
            Some(context) => context.clone(),
            None => Context::new(self, primary.flags, true)?,
        };
        primary.context = Some(context.clone());
        primary.retained += users;
        Ok(context)
    }

    /// Counts a user less, and resets the primary context when the last has gone.
    pub fn release_primary(&'static self) -> Result<()> {
        let mut primary = self.primary.lock();
        if primary.retained == 0 {
            refuse!(RawErrorKind::ContextNotRetained, "the primary context is not retained");
        }
        primary.retained -= 1;
        let unused = primary.retained == 0;
        let context = primary.context.take_if(|_| unused);
        drop(primary);
        self.end_primary(context)
    }

    /// Destroys the primary context with all that it holds, its fault included. Users stay counted.
    pub fn reset_primary(&'static self) -> Result<()> {
        super::queue::check_may_wait()?;
        let context = self.primary.lock().context.take();
        self.end_primary(context)
    }

    fn end_primary(&'static self, context: Option<Arc<Context>>) -> Result<()> {
        let Some(context) = context else { return Ok(()) };
        // The host reaches managed variables with no call of ours in between, so they need their
        // new home at once.
        let managed = shadows::managed_in(&context);
        context.destroy()?;
        managed.iter().try_for_each(|program| program.bind_managed(&self.primary()?))
    }

    /// The primary context's flags, and whether it is open.
    pub fn primary_state(&self) -> (u32, bool) {
        let primary = self.primary.lock();
        (primary.flags, primary.context.is_some())
    }

    /// Sets the flags of the primary context, open or not.
    pub fn set_primary_flags(&self, flags: u32) {
        let mut primary = self.primary.lock();
        primary.flags = flags;
        if let Some(context) = &primary.context {
            context.set_flags(flags);
        }
    }
}
