//! Which devices there are, and which of them the process uses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Device;
use crate::error::{count, refuse};
use crate::{Error, ErrorKind, Result};

const MOST_CPU_DEVICES: usize = 16;

static CHOSEN: OnceLock<Result<&'static [Device]>> = OnceLock::new();
static PINNED_TO_CPU: AtomicBool = AtomicBool::new(false);

/// The devices that `GANTRY_DEVICE` selects, or else the GPUs, or else the CPU. The choice is made
/// once.
pub fn devices() -> Result<&'static [Device]> {
    let choose = || match std::env::var_os("GANTRY_DEVICE") {
        _ if PINNED_TO_CPU.load(Ordering::Relaxed) => cpus(),
        Some(selector) if !selector.is_empty() => select_devices(&selector.to_string_lossy())
            .map_err(|error| error.note("the choice comes from GANTRY_DEVICE")),
        _ => cpus(),
    };
    CHOSEN.get_or_init(choose).clone()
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

/// The devices that `cpu`, `cuda`, `cpu:N` or `cuda:N` names. There is at least one.
pub fn select_devices(selector: &str) -> Result<&'static [Device]> {
    let (kind, index) = match selector.split_once(':') {
        Some((kind, index)) => (kind, index.parse::<usize>().map(Some)),
        None => (selector, Ok(None)),
    };
    let (all, index) = match (kind, index) {
        ("cpu", Ok(index)) => (cpus(), index),
        ("cuda", Ok(index)) => (gpus(), index),
        _ => refuse!(
            ErrorKind::InvalidDevice,
            "`{selector}` is not a device: use `cpu`, `cuda` or `cuda:N`"
        ),
    };
    let chosen = all.and_then(|all| match index {
        None => Ok(all),
        Some(index) => all.get(index..=index).ok_or_else(|| not_among(all)),
    });
    chosen.map_err(|error| error.during(format_args!("use `{selector}`")))
}

fn not_among(all: &[Device]) -> Error {
    let describe = |device: &Device| format!("`{}` is {}", device.selector, device.info.name);
    let message = format!("there is only {} of its kind", count(all.len(), "device"));
    let error =
        all.iter().map(describe).fold(Error::new(ErrorKind::NoDevice, message), Error::note);
    if all[0].is_gpu() { error } else { error.note("GANTRY_CPU_DEVICES=N presents more") }
}

fn cpus() -> Result<&'static [Device]> {
    static CPUS: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    let open = |index| {
        let selector = if index == 0 { "cpu".into() } else { format!("cpu:{index}") };
        let mut device = Device::new(index, selector, Arc::new(gantry_cpu::CpuDevice::new()?));
        device.info.uuid[15] ^= index as u8;
        Ok(device)
    };
    CPUS.get_or_init(|| (0..cpu_count()?).map(open).collect()).as_deref().map_err(Error::clone)
}

fn cpu_count() -> Result<usize> {
    let Some(text) = std::env::var_os("GANTRY_CPU_DEVICES").filter(|text| !text.is_empty()) else {
        return Ok(1);
    };
    match text.to_string_lossy().trim().parse() {
        Ok(count @ 1..=MOST_CPU_DEVICES) => Ok(count),
        _ => refuse!(
            ErrorKind::System,
            "GANTRY_CPU_DEVICES is `{}`, but must be a number from 1 to {MOST_CPU_DEVICES}",
            text.display()
        ),
    }
}

fn gpus() -> Result<&'static [Device]> {
    let error = Error::new(ErrorKind::NoDevice, "this gantry has no back end for NVIDIA GPUs");
    Err(error.note("`cpu` runs the same kernels"))
}

impl Device {
    /// Makes [`devices`] the CPU's, whatever the environment says. It is for a copy of gantry that
    /// serves as another copy's CUDA driver, and must come before any other call.
    pub fn pin_to_cpu() {
        PINNED_TO_CPU.store(true, Ordering::Relaxed);
    }

    /// Its position in [`devices`] or, if it is not there, among the devices of its kind.
    pub fn ordinal(&self) -> usize {
        let chosen = CHOSEN.get().and_then(|chosen| chosen.as_deref().ok()).unwrap_or_default();
        chosen.iter().position(|device| std::ptr::eq(device, self)).unwrap_or(self.index)
    }
}
