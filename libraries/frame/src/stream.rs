//! Hands a call's work to gantry's runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use gantry_routine::{Device, Routine, Runtime, Stop, Worker};

use crate::call::{PANICKED, function};
use crate::failure::{Cause, Failure, Result};
use crate::run::{Outcome, Run};

pub(crate) fn runtime() -> &'static dyn Runtime {
    #[allow(improper_ctypes, reason = "see `gantry_routine`")]
    unsafe extern "C" {
        safe static gantry_runtime_for_libraries: &'static dyn Runtime;
    }
    gantry_runtime_for_libraries
}

/// The thread's current device, whose context is opened if need be.
pub fn current_device() -> Result<Device> {
    runtime().device().map_err(|text| Failure::new(Cause::NoDevice, text))
}

/// For a function whose original allocates or waits, which a capture does not allow.
pub fn check_not_captured() -> Result {
    runtime().check_not_captured(function()).map_err(failed)
}

/// A `cudaStream_t`. The default is the current device's legacy stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stream(pub usize);

type Body = Box<dyn Fn(Run<'_>) -> Outcome + Send + Sync>;

struct Work {
    name: &'static str,
    may_block: bool,
    body: Body,
}

impl Routine for Work {
    fn name(&self) -> &'static str {
        self.name
    }

    fn may_block(&self) -> bool {
        self.may_block
    }

    fn run(&self, worker: &dyn Worker) -> Outcome {
        catch_unwind(AssertUnwindSafe(|| (self.body)(Run(worker))))
            .unwrap_or_else(|_| Err(Stop::Failed(PANICKED.into())))
    }
}

fn work(may_block: bool, body: Body) -> Arc<dyn Routine> {
    Arc::new(Work { name: function(), may_block, body })
}

fn failed(text: String) -> Failure {
    Failure::new(Cause::Execution, text)
}

impl Stream {
    /// Queues or captures the work of the function that this thread is in. A graph repeats it.
    pub fn submit(self, body: impl Fn(Run<'_>) -> Outcome + Send + Sync + 'static) -> Result {
        runtime().submit(self.0, work(false, Box::new(body))).map_err(failed)
    }

    /// The same for work that waits for other streams or processes. It gets a thread of its own.
    pub fn submit_blocking(
        self,
        body: impl Fn(Run<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Result {
        runtime().submit(self.0, work(true, Box::new(body))).map_err(failed)
    }

    /// Queues work and waits for its value. That fails while the stream is being captured.
    pub fn compute<T: Send + 'static>(
        self,
        body: impl Fn(Run<'_>) -> Outcome<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let slot = Arc::new(Mutex::new(None));
        let theirs = slot.clone();
        let body = move |run: Run<'_>| {
            *theirs.lock().unwrap_or_else(PoisonError::into_inner) = Some(body(run)?);
            Ok(())
        };
        runtime().complete(self.0, work(false, Box::new(body))).map_err(failed)?;
        let value = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
        value.ok_or_else(|| failed("an operand is not where the call says it is".into()))
    }
}
