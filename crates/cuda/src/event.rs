//! Events.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use gantry_device::{Error, Event, Result};

use crate::driver::Handle;
use crate::scope::{Scope, attempt, within};

pub struct CudaEvent {
    pub scope: Arc<Scope>,
    pub handle: Handle,
}

impl CudaEvent {
    pub fn new(scope: Arc<Scope>) -> Result<Self> {
        let mut handle = Handle::NULL;
        // SAFETY: it writes one handle.
        unsafe { within!(scope, cuEventCreate(&mut handle, 0))? };
        Ok(Self { scope, handle })
    }

    pub fn of(event: &dyn Event) -> Result<&Self> {
        let foreign = || Error::Unsupported("a GPU cannot use an event of the CPU device".into());
        (event as &dyn Any).downcast_ref().ok_or_else(foreign)
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. The driver keeps the event while work needs it.
        let _ =
            self.scope.if_open(|| unsafe { attempt!(self.scope, cuEventDestroy_v2(self.handle)) });
    }
}

// A context waits for all its work before it ends.
impl Event for CudaEvent {
    fn is_complete(&self) -> Result<bool> {
        let scope = &self.scope;
        // SAFETY: the handle is live.
        let query = || scope.is_ready(unsafe { attempt!(scope, cuEventQuery(self.handle)) });
        scope.if_open(query).unwrap_or(Ok(true))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        let wait = || unsafe { within!(self.scope, cuEventSynchronize(self.handle)) };
        self.scope.if_open(wait).unwrap_or(Ok(()))
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration> {
        let (start, mut milliseconds) = (Self::of(earlier)?.handle, 0.0);
        // SAFETY: both handles are live, and it writes one number.
        unsafe { within!(self.scope, cuEventElapsedTime(&mut milliseconds, start, self.handle))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}
