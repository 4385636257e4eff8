//! Host functions. The driver forbids its own callbacks to call it, and a host function may do
//! so merely by dropping a buffer. Each therefore runs on a thread that the callback waits for.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gantry_device::{HostFunction, Result};

use crate::driver::{Driver, Handle};
use crate::scope::{Health, Scope, within};
use crate::status::{self, Status};

const STACK_BYTES: usize = 8 << 20;

/// Of all contexts, since one's queue can wait for another's event.
static PENDING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether any host function is queued or running.
pub fn any_pending() -> bool {
    PENDING.load(Ordering::Acquire) > 0
}

pub fn is_running_here() -> bool {
    IS_RUNNING.get()
}

/// It holds nothing whose drop would call the driver, once the function is taken out.
struct Pending {
    function: Option<HostFunction>,
    driver: &'static Driver,
    health: Arc<Health>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.fetch_sub(1, Ordering::Release);
    }
}

pub fn enqueue(scope: &Scope, stream: Handle, function: HostFunction) -> Result<()> {
    PENDING.fetch_add(1, Ordering::Relaxed);
    let (driver, health) = (scope.driver, scope.health.clone());
    let pending = Box::into_raw(Box::new(Pending { function: Some(function), driver, health }));
    // SAFETY: the driver calls back exactly once, unless it refuses. Unlike `cuLaunchHostFunc`,
    // this calls back after a fault too.
    unsafe {
        within!(scope, cuStreamAddCallback(stream, callback, pending.cast(), 0))
            .inspect_err(|_| drop(Box::from_raw(pending)))
    }
}

/// # Safety
/// `data` is a boxed [`Pending`], which this takes over.
unsafe extern "C" fn callback(_stream: Handle, status: Status, data: *mut c_void) {
    // SAFETY: the caller's contract.
    let mut pending = unsafe { Box::from_raw(data.cast::<Pending>()) };
    let mut run = || pending.run(status);
    let builder = std::thread::Builder::new().name("gantry-host-fn".into()).stack_size(STACK_BYTES);
    let ran = std::thread::scope(|scope| builder.spawn_scoped(scope, &mut run).map(|it| it.join()));
    if ran.is_err() {
        run();
    }
}

impl Pending {
    fn run(&mut self, status: Status) {
        let Some(function) = self.function.take() else { return };
        if status != status::SUCCESS {
            // Whatever the code, the work before the function was not done.
            let lost = || self.driver.lost(status);
            self.health.keep(self.driver.fault(status).unwrap_or_else(lost));
        }
        IS_RUNNING.set(true);
        // The panic hook has told the user. The queue must go on.
        let _ = catch_unwind(AssertUnwindSafe(|| function(self.health.fault())));
        IS_RUNNING.set(false);
    }
}
