//! A handle and its settings.

use std::sync::{Mutex, PoisonError};

use gantry_dense::C64;
use gantry_library::{Access, Address, Cause, Device, Handle, Handles, Out, Outcome, Result};
use gantry_library::{Run, Stream, current_device, refuse};

use crate::arguments::{Number, Pointer};

static HANDLES: Handles<Mutex<Blas>> = Handles::new("cuBLAS handle");

/// The settings of a handle, as they are when a call is made.
#[derive(Clone, Copy)]
pub struct Blas {
    pub device: Device,
    pub stream: Stream,
    /// By [`Setting`].
    settings: [i32; 5],
}

#[derive(Clone, Copy, Debug)]
pub enum Setting {
    PointerMode,
    MathMode,
    AtomicsMode,
    SmCountTarget,
    EmulationStrategy,
}

/// The bit of the math mode that goes with any other.
const NO_REDUCED_REDUCTION: i32 = 16;

pub fn create(handle: Out<Handle>) -> Result {
    handle.set("handle", Handle(0))?;
    let blas = Blas { device: current_device()?, stream: Stream::default(), settings: [0; 5] };
    handle.set("handle", HANDLES.add(Mutex::new(blas)))
}

pub fn destroy(handle: Handle) -> Result {
    HANDLES.remove(handle).map(drop)
}

pub fn with<T>(handle: Handle, action: impl FnOnce(&mut Blas) -> T) -> Result<T> {
    Ok(action(&mut HANDLES.get(handle)?.lock().unwrap_or_else(PoisonError::into_inner)))
}

pub fn get(handle: Handle, setting: Setting, value: Out<i32>) -> Result {
    value.set("mode", with(handle, |blas| blas.settings[setting as usize])?)
}

pub fn set(handle: Handle, setting: Setting, value: i32) -> Result {
    let is_valid = match setting {
        Setting::PointerMode | Setting::AtomicsMode => matches!(value, 0 | 1),
        Setting::MathMode => matches!(value & !NO_REDUCED_REDUCTION, 0..=4 | 8 | 12),
        Setting::SmCountTarget => value >= 0,
        Setting::EmulationStrategy => matches!(value, 0..=2),
    };
    with(handle, |blas| {
        let is_count = matches!(setting, Setting::SmCountTarget);
        if !is_valid || is_count && value as u32 > blas.device.multiprocessors {
            refuse!("{value} is no valid `{setting:?}`");
        }
        blas.settings[setting as usize] = value;
        Ok(())
    })?
}

/// gantry needs none, but holds it to the rule.
pub fn check_workspace(workspace: Address) -> Result {
    if !workspace.0.is_multiple_of(256) {
        refuse!("the workspace at {workspace:?} is not aligned to 256 bytes");
    }
    Ok(())
}

impl Blas {
    /// For a call that computes.
    pub fn of(handle: Handle) -> Result<Self> {
        let blas = with(handle, |blas| *blas)?;
        let current = current_device().map_err(|it| it.with_cause(Cause::Execution))?.ordinal;
        if current != blas.device.ordinal {
            refuse!(
                Cause::Execution,
                "the handle was made for device {}, and the current device is {current}",
                blas.device.ordinal
            );
        }
        Ok(blas)
    }

    pub fn math_mode(self) -> i32 {
        self.settings[Setting::MathMode as usize] & !NO_REDUCED_REDUCTION
    }

    pub fn numbers_are_on_device(self) -> bool {
        self.settings[Setting::PointerMode as usize] == 1
    }

    pub fn number(self, pointer: Pointer) -> Result<Number> {
        pointer.number(self.numbers_are_on_device())
    }

    /// Has a number computed, and put where the pointer mode says. The host waits for its own.
    pub fn deliver(
        self,
        result: Pointer,
        compute: impl Fn(Run<'_>) -> Outcome<C64> + Send + Sync + 'static,
    ) -> Result {
        let (Pointer { name, place, format }, layout) = (result, result.on_device()?);
        if !self.numbers_are_on_device() {
            return place.set_array(name, &format.encode(self.stream.compute(compute)?));
        }
        self.stream.submit(move |run| {
            let value = compute(run)?;
            layout.open(run, Access::Write).map(|it| it.view().set(0, 0, value))
        })
    }
}
