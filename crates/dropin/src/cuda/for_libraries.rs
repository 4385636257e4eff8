//! What the runtime does for the stand-ins of NVIDIA's libraries, which are a shared object apart.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use gantry_core::{MemoryKind, allocation_at, sanitizer};
use gantry_routine::{Device, Routine, Runtime};

use super::context::Current;
use super::stream::Stream;
use super::{device, fatal, status};
use crate::edge::{Address, Api, Call, Failure, Interface, Result, fork, refuse};

#[unsafe(export_name = "gantry_runtime_for_libraries")]
static FOR_LIBRARIES: &dyn Runtime = &ForLibraries;

const CALL: Call = Call { api: Api::Runtime, function: "a library", per_thread_stream: false };

struct ForLibraries;

/// As a call of the runtime, but it leaves the last error alone: the originals have their own.
fn serve<T>(body: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    let _hidden = sanitizer::hide();
    let admitted = || {
        fork::admit(CALL.function)?;
        status::Runtime::admit(CALL.function)?;
        body()
    };
    let outcome = catch_unwind(AssertUnwindSafe(admitted));
    outcome.unwrap_or_else(|_| Err(Failure::panicked())).map_err(|failure| {
        fatal::note(&failure);
        failure.text().into()
    })
}

impl Runtime for ForLibraries {
    fn device(&self) -> std::result::Result<Device, String> {
        serve(|| {
            let device = Current::get(Api::Runtime)?.core.device();
            if device.is_gpu() {
                refuse!("gantry's stand-in runs only on the CPU, and a GPU needs NVIDIA's library");
            }
            let (capability, multiprocessors) =
                (device.info().compute_capability, device.info().multiprocessors);
            Ok(Device { ordinal: device::ordinal(device), capability, multiprocessors })
        })
    }

    fn submit(&self, stream: usize, routine: Arc<dyn Routine>) -> std::result::Result<(), String> {
        serve(|| Ok(Stream::get(Address(stream as _), &CALL)?.run(routine)?))
    }

    fn complete(
        &self,
        stream: usize,
        routine: Arc<dyn Routine>,
    ) -> std::result::Result<(), String> {
        serve(|| Ok(Stream::get(Address(stream as _), &CALL)?.complete(routine)?))
    }

    fn check_not_captured(&self, function: &str) -> std::result::Result<(), String> {
        serve(|| Ok(gantry_core::check_unsafe_call(&format!("`{function}`"))?))
    }

    fn is_device_memory(&self, address: u64) -> bool {
        !fork::is_child()
            && allocation_at(address).is_some_and(|it| it.memory == MemoryKind::Device)
    }
}
